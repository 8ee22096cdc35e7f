"""Flags that several commands share."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter, Token

from oddsmith.errors import OddsmithError
from oddsmith.messages import Language
from oddsmith.tables.load import read_options
from oddsmith.tables.paths import TABLE_SUFFIXES
from oddsmith.tables.types import DateOrder, DecimalMark, Percent, ReadOptions

MODEL_NAME = "model.json"


def _model_file(_: type, tokens: Sequence[Token]) -> str:
    path = Path(tokens[0].value).expanduser()
    if path.suffix.lower() in TABLE_SUFFIXES:
        raise ValueError(f'"{path}" is not an oddsmith model but data. Name the model first, then the data.')
    return str(path / MODEL_NAME if path.is_dir() else path)


def _confidence_level(_: type, level: float) -> None:
    if not 0 < level < 1:
        raise ValueError("It must lie between 0 and 1, such as 0.95.")


DataFile = Annotated[
    str,
    Parameter(
        allow_leading_hyphen=True,
        help="A data file, a quoted glob, a folder of parts, or - for standard input.",
    ),
]
ModelFile = Annotated[
    str, Parameter(converter=_model_file, help="A model.json written by fit or scorecard, or its folder.")
]
Level = Annotated[
    float, Parameter(validator=_confidence_level, help="The confidence level of the intervals.")
]
Many = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Force = Annotated[bool, Parameter(help="Replace files that already exist.")]
Json = Annotated[bool, Parameter(help="Print the result as JSON, for programs.")]
LanguageFlag = Annotated[Language, Parameter(help="English, or Simplified Chinese.")]
Memory = Annotated[
    str | None,
    Parameter(
        help="Such as 2GB. Data that would not fit in it is streamed. By default, half of what is free."
    ),
]
UnseenFlag = Annotated[
    Literal["error", "average", "null"],
    Parameter(
        help="For a level that the model never saw: stop, score it as average, or leave the row unscored."
    ),
]


@Parameter(name="*", group=Group("Reading the file", sort_key=9))
@dataclass(frozen=True, kw_only=True)
class ReadFlags:
    """Overrides for what is otherwise worked out from the file.

    Attributes:
        encoding: Such as utf-8, gbk, big5 or cp1252.
        separator: The character between fields, or tab or space.
        no_quotes: Double quotes are ordinary characters.
        sheet: The worksheet's name, or its number from 1.
        header_row: The row of column names, from 1; 0 when there is none.
        skip_rows: Rows to leave out straight below the header.
        footer_rows: Rows to leave out at the end.
        decimal: The decimal mark.
        percent: Whether 12% is 0.12 (fraction) or 12 (whole).
        date_order: The order in dates such as 01/02/2024.
        missing_values: Further words or numbers that mean missing.
        number_columns: Columns to read as numbers, even if they look like codes.
        text_columns: Columns to keep exactly as typed.
        no_value_labels: Keep the codes of an SPSS, Stata or SAS file.
    """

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

    def options(self) -> ReadOptions | None:
        given = {
            name: value for name, value in asdict(self).items() if value is not None and value is not False
        }
        overrides = {
            name.removeprefix("no_"): False if value is True else value for name, value in given.items()
        }
        return read_options(overrides) if overrides else None


def pairs(flag: str, texts: list[str] | None, example: str) -> dict[str, Any] | None:
    """NAME=VALUE arguments as a dict."""
    if wrong := [text for text in texts or () if "=" not in text]:
        raise OddsmithError(f'{flag} takes NAME=VALUE, such as {example}, not "{wrong[0]}".')
    return dict(text.split("=", 1) for text in texts) if texts else None
