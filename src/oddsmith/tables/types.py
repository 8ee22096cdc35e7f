"""How a column was read, and the overrides that say how to read a file."""

import datetime as dt
from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias, TypedDict

import msgspec

ColumnKind: TypeAlias = Literal["number", "text", "boolean", "date"]
DecimalMark: TypeAlias = Literal[".", ","]
DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]
Percent: TypeAlias = Literal["fraction", "whole"]
MissingValues: TypeAlias = str | float | dt.date | Sequence[str | float | dt.date]

EVERY_COLUMN = "*"


class ColumnType(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is needed to read a single new value as the whole column was read.

    Attributes:
        decimal: The decimal mark of numbers that were spelled as text.
        grouped: Whether those numbers had thousands separators.
        unit: The sign or word beside each number, such as `%`, `$` or `kg`.
        percent: Whether `12%` stood for 0.12 or for 12.
        date_order: The order of dates such as 01/02/2024.
        missing: Further words that the user declared to be missing values.
        encoding: The encoding of the file, if the user gave it or it is not UTF-8.
        limits: The detection limits among its numbers, such as `<5`. Each is read as its `limit_number`.
    """

    kind: ColumnKind
    decimal: DecimalMark = "."
    grouped: bool = False
    unit: str = ""
    percent: Percent | None = None
    date_order: DateOrder | None = None
    missing: tuple[str, ...] = ()
    encoding: str | None = None
    limits: tuple[str, ...] = ()


class ReadOptions(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Overrides for what is otherwise worked out from the file.

    Attributes:
        encoding: The text encoding, such as utf-8, gbk, big5 or cp1252.
        separator: The character between fields, or "tab" or "space".
        quotes: Whether double quotes enclose fields; if not, they are ordinary characters.
        sheet: The name of the worksheet, or its number from 1.
        header_row: The row that holds the column names, from 1; 0 when there are no names.
        skip_rows: How many rows to leave out straight below the header, such as a row of units.
        footer_rows: How many rows to leave out at the end; 0 keeps a row that looks like totals.
        decimal: The decimal mark, "." or ",".
        percent: Whether 12% is read as 0.12 ("fraction") or as 12 ("whole").
        date_order: The order of dates such as 01/02/2024: "dmy", "mdy" or "ymd".
        missing_values: Further words or numbers that mean a missing value, in any column; or a mapping
            from columns to their own, in which "*" stands for every column.
        number_columns: Columns to read as numbers, even if they look like codes.
        text_columns: Columns to keep as text, exactly as typed.
        value_labels: Whether codes in SPSS, Stata and SAS files are replaced by their labels.

    Examples:
        >>> options = oddsmith.ReadOptions(separator=",", missing_values=("-99",))
        >>> fit = oddsmith.fit("heart_disease.csv", target="disease", read=options)
    """

    encoding: str | None = None
    separator: str | None = None
    quotes: bool = True
    sheet: str | int | None = None
    header_row: int | None = None
    skip_rows: int = 0
    footer_rows: int | None = None
    decimal: DecimalMark | None = None
    percent: Percent | None = None
    date_order: DateOrder | None = None
    missing_values: tuple[str, ...] | dict[str, tuple[str, ...]] = ()
    number_columns: tuple[str, ...] = ()
    text_columns: tuple[str, ...] = ()
    value_labels: bool = True


class ReadKeywords(TypedDict, total=False):
    """The fields of `ReadOptions`, which every call that reads a file also takes singly."""

    encoding: str | None
    separator: str | None
    quotes: bool
    sheet: str | int | None
    header_row: int | None
    skip_rows: int | None
    footer_rows: int | None
    decimal: DecimalMark | None
    percent: Percent | None
    date_order: DateOrder | None
    missing_values: MissingValues | Mapping[str, MissingValues] | None
    number_columns: str | Sequence[str] | None
    text_columns: str | Sequence[str] | None
    value_labels: bool
