"""Tables as the user receives them: shown whole, and as pandas if that was asked for.

Within oddsmith every table stays a plain polars frame, so they are changed only on the way to an outside caller.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from types import FunctionType
from typing import Any, Literal, TypeAlias, TypeVar, get_args

import polars as pl

from oddsmith.errors import require_choice

Library: TypeAlias = Literal["polars", "pandas"]
C = TypeVar("C", bound=type)

_MOST_ROWS_SHOWN = 200  # A longer table, such as one of words, would bury the notebook.
_LONGEST_TEXT = 100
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

    def _repr_html_(self, **keywords: Any) -> str:
        with self._settings():
            return super()._repr_html_(**keywords)

    def _settings(self) -> pl.Config:
        rows: dict[str, Any] = {"tbl_rows": -1} if self.height <= _MOST_ROWS_SHOWN else {}
        return pl.Config(tbl_cols=-1, tbl_width_chars=-1, fmt_str_lengths=_LONGEST_TEXT, **rows)


def _whole(table: pl.DataFrame) -> pl.DataFrame:
    whole = table.clone()
    whole.__class__ = WholeTable
    return whole


def for_caller(value: Any, *, is_data: bool = False) -> Any:
    """`value` as the caller of the function that calls this should have it. Rows of data are shown as polars likes."""
    if not isinstance(value, pl.DataFrame) or (is_data and _preference.library == "polars"):
        return value
    if sys._getframe(2).f_globals.get("__name__", "").partition(".")[0] in _INSIDE:
        return value
    return value.to_pandas() if _preference.library == "pandas" else _whole(value)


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
