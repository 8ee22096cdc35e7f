"""Flags that several commands share. The help of every flag is in `locales/*/help.toml`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar, dataclass_transform

from cyclopts import Group, Parameter, Token

from oddsmith.api.checks import TABLE_SUFFIXES
from oddsmith.api.keywords import EVERY_COLUMN, DateOrder, DecimalMark, Percent
from oddsmith.errors import OddsmithError
from oddsmith.files import expand_home
from oddsmith.messages import Language

MODEL_NAME = "model.json"
COMMAS = re.compile("[,，]")
Flags = TypeVar("Flags")

# In the order of the help, which is that of the work.
_TITLES = (
    *("outcome", "predictors", "sampling", "gaps", "shrinkage", "screening", "bins", "scorecard"),
    *("estimation", "checks", "decisions", "inference", "paper", "output", "reading", "general"),
)
_PANELS = {title: Group(title, sort_key=place) for place, title in enumerate(_TITLES)}


def _model_file(_: type, tokens: Sequence[Token]) -> str:
    path = expand_home(tokens[0].value)
    if path.suffix.lower() in TABLE_SUFFIXES:
        raise OddsmithError("data_for_model", path=str(path))
    return str(path / MODEL_NAME if path.is_dir() else path)


def _check_level(_: type, level: float) -> None:
    if not 0 < level < 1:
        raise OddsmithError("level_flag", level=level)


DataFile = Annotated[str, Parameter(allow_leading_hyphen=True)]
ModelFile = Annotated[str, Parameter(converter=_model_file)]
FileOrDash = Annotated[Path | None, Parameter(allow_leading_hyphen=True)]
ConfidenceLevel = Annotated[float, Parameter(validator=_check_level)]
MULTIPLE = Parameter(consume_multiple=True)
Many = Annotated[list[str] | None, MULTIPLE]


def in_panel(title: str) -> Parameter:
    """Annotates a flag with its panel of the help, whose title is the phrase `help.group.TITLE`."""
    return Parameter(group=_PANELS[title])


@dataclass_transform(frozen_default=True, kw_only_default=True)
def flag_group(title: str) -> Callable[[type[Flags]], type[Flags]]:
    """Makes a frozen dataclass whose fields are flags. They share this panel, unless `in_panel` names another."""
    parameter = Parameter(name="*", group=_PANELS[title])
    return lambda flags: parameter(dataclass(frozen=True, kw_only=True)(flags))


@flag_group("general")
class GeneralFlags:
    """What every command takes. `language` is here for the help alone: `run` takes it before parsing."""

    language: Language | None = None
    json: bool = False
    force: bool = False


@flag_group("reading")
class ReadFlags:
    """Overrides for what is otherwise worked out from the file."""

    encoding: str | None = None
    separator: str | None = None
    no_quotes: bool = False
    sheet: str | None = None
    header_row: int | None = None
    skip_rows: int | None = None
    footer_rows: int | None = None
    decimal: DecimalMark | None = None
    percent: Percent | None = None
    date_order: DateOrder | None = None
    missing_values: Many = None
    number_columns: Many = None
    text_columns: Many = None
    no_value_labels: bool = False

    def keywords(self) -> dict[str, Any]:
        """Those that were given. A switch such as `--no-quotes` becomes `quotes=False`."""
        flags = asdict(self) | {"missing_values": self.missing_values and _by_column(self.missing_values)}
        switches = {name.removeprefix("no_"): False for name in flags if flags[name] is True}
        return switches | {name: value for name, value in flags.items() if not isinstance(value, bool | None)}


def _by_column(texts: list[str]) -> list[str] | dict[str, list[str]]:
    """Words for every column, and COLUMN=WORD,WORD for one. The sign in a word such as <=5 names no column."""
    words: dict[str, list[str]] = {}
    for text in texts:
        pair = re.fullmatch(r"([^=]*[^<>=])=(.*)", text)
        column, values = (pair[1], pair[2].split(",")) if pair else (EVERY_COLUMN, [text])
        words.setdefault(column, []).extend(values)
    return words[EVERY_COLUMN] if words.keys() == {EVERY_COLUMN} else words


def split_pairs(flag: str, texts: list[str] | None, example: str) -> list[tuple[str, str]]:
    """NAME=VALUE arguments as names and values."""
    pairs = []
    for text in texts or ():
        name, has_value, value = text.partition("=")
        if not has_value:
            raise OddsmithError("flag_takes_pairs", flag=flag, example=example, value=text)
        pairs.append((name, value))
    return pairs
