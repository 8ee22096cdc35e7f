"""Tables as the user receives them: shown whole, and as pandas if that was asked for.

Within oddsmith every table stays a plain polars frame, so they are changed only on the way to an outside caller.
"""

import html
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from types import FunctionType
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, get_args

import polars as pl

from oddsmith.errors import require_choice
from oddsmith.messages import say

Library: TypeAlias = Literal["polars", "pandas"]
C = TypeVar("C", bound=type)

_MOST_ROWS_SHOWN = 200  # A longer table, such as one of words, would bury the notebook.
_END_ROWS = 5
_LONGEST_TEXT = 100
# A cell has six significant digits, but a small p-value needs fewer, and a large count needs them all.
_SMALL, _LARGE, _LARGEST_WHOLE = 1e-3, 1e5, 1e15
_PANDAS_ATTRIBUTES = {
    "loc",
    "iloc",
    "query",
    "round",
    "set_index",
    "sort_values",
    "style",
    "to_csv",
    "to_excel",
}
_INSIDE = ("oddsmith", "dataclasses")  # `dataclasses.replace` reads the fields of a result on its behalf.


@dataclass
class _Preference:
    library: Library = "polars"


_preference = _Preference()


def set_output(library: Library) -> None:
    """Choose whether tables come back as "polars" frames, the default, or as "pandas" frames, for the process.

    Examples:
        >>> oddsmith.set_output("pandas")
        >>> fit.coefficients().iloc[0]["term"]
        '(Intercept)'
        >>> oddsmith.set_output("polars")
    """
    require_choice("library", library, get_args(Library))
    _preference.library = library


def _staying_whole(method: Callable[..., pl.DataFrame]) -> Any:
    """polars makes its own class of whatever goes through a query."""

    @wraps(method)
    def narrowed(self: pl.DataFrame, *args: Any, **keywords: Any) -> pl.DataFrame:
        return _whole(method(self, *args, **keywords))

    return narrowed


class WholeTable(pl.DataFrame):
    """A polars frame that shows all of its columns and rows, where polars would leave out the middle ones."""

    drop = _staying_whole(pl.DataFrame.drop)
    filter = _staying_whole(pl.DataFrame.filter)
    select = _staying_whole(pl.DataFrame.select)
    sort = _staying_whole(pl.DataFrame.sort)
    with_columns = _staying_whole(pl.DataFrame.with_columns)

    def __str__(self) -> str:
        with self._settings():
            return super().__str__()

    def _repr_html_(self, **_: Any) -> str:
        """polars would quote each text, spell out each null, and let a p-value break at its exponent."""
        heading = _html_row("th", self.columns)
        if self.height <= _MOST_ROWS_SHOWN:
            rows = self.rows()
        else:
            rows = [*self.head(_END_ROWS).rows(), ("…",) * self.width, *self.tail(_END_ROWS).rows()]
        body = "".join(_html_row("td", row) for row in rows)
        size = "" if len(rows) == self.height else f"<small>{self.height:,} × {self.width}</small>"
        return (
            f'<div><table class="dataframe"><thead>{heading}</thead><tbody>{body}</tbody></table>{size}</div>'
        )

    if not TYPE_CHECKING:  # A type checker would take any name for an attribute.

        def __getattr__(self, name):
            if name in _PANDAS_ATTRIBUTES:
                raise AttributeError(say("habit.pandas", name=name))
            return object.__getattribute__(self, name)

    def _settings(self) -> pl.Config:
        rows: dict[str, Any] = {"tbl_rows": -1} if self.height <= _MOST_ROWS_SHOWN else {}
        return pl.Config(tbl_cols=-1, tbl_width_chars=-1, fmt_str_lengths=_LONGEST_TEXT, **rows)


def _html_row(tag: str, values: Iterable[Any]) -> str:
    # Jupyter typesets whatever stands between two dollar signs, unless they are in different elements.
    texts = (html.escape(_cell_text(value)).replace("$", "<span>$</span>") for value in values)
    return "<tr>" + "".join(f'<{tag} style="white-space:nowrap">{text}</{tag}>' for text in texts) + "</tr>"


def _cell_text(value: Any) -> str:
    if isinstance(value, float):
        if 0 < abs(value) < _SMALL:
            return f"{value:.2e}"
        return f"{value:.0f}" if _LARGE <= abs(value) < _LARGEST_WHOLE else f"{value:.6g}"
    text = "" if value is None else str(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def brief_repr(result: Any) -> str:
    """The `__repr__` of a dataclass that holds tables: a line for each field, with only the outline of a table."""
    lines = (f"    {field.name}={_outline(getattr(result, field.name))},\n" for field in fields(result))
    return f"{type(result).__name__}(\n{''.join(lines)})"


def _outline(value: Any) -> str:
    if isinstance(value, pl.DataFrame):
        return f"<{value.height:,} × {value.width}: {', '.join(value.columns)}>"
    if isinstance(value, list):
        return f"[{', '.join(map(_outline, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_outline(member)}" for key, member in value.items()) + "}"
    if is_dataclass(value):
        first = fields(value)[0].name
        return f"{type(value).__name__}({first}={_outline(getattr(value, first))}, ...)"
    return _cell_text(value) if isinstance(value, float) else repr(value)


def _whole(table: pl.DataFrame) -> pl.DataFrame:
    whole = table.clone()
    whole.__class__ = WholeTable
    return whole


def for_caller(value: Any, *, is_data: bool = False) -> Any:
    """`value` as the caller of the function that calls this should have it. Rows of data are shown as polars likes."""
    if not isinstance(value, pl.DataFrame | dict) or (is_data and _preference.library == "polars"):
        return value
    if sys._getframe(2).f_globals.get("__name__", "").partition(".")[0] in _INSIDE:
        return value
    if isinstance(value, pl.DataFrame):
        return _as_preferred(value)
    tables = {key: _as_preferred(table) for key, table in value.items() if isinstance(table, pl.DataFrame)}
    return value | tables if tables else value


def _as_preferred(table: pl.DataFrame) -> Any:
    return table.to_pandas() if _preference.library == "pandas" else _whole(table)


def holds_tables(cls: C) -> C:
    """For a class of results whose attributes are tables, or whose methods return them."""

    def attribute(self: object, name: str) -> Any:
        return for_caller(object.__getattribute__(self, name))

    def for_callers(method: Callable[..., Any]) -> Callable[..., Any]:
        return wraps(method)(lambda *args, **keywords: for_caller(method(*args, **keywords)))

    for name, member in list(vars(cls).items()):
        if isinstance(member, FunctionType) and not name.startswith("_"):
            setattr(cls, name, for_callers(member))
    cls.__getattribute__ = attribute  # type: ignore[method-assign, assignment]
    return cls
