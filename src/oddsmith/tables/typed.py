"""Gives every column of a table its type, from its values or as a model stored it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import msgspec
import polars as pl

from oddsmith.findings import Finding
from oddsmith.tables.levels import labels_of, numbers_of
from oddsmith.tables.spellings import PADDING
from oddsmith.tables.table import Cells, Table, match_names, resolve_name
from oddsmith.tables.text_columns import BOOLEAN, DATE, NUMBER, TEXT, Context, Reading, read_texts
from oddsmith.tables.types import ColumnType, ReadOptions
from oddsmith.threads import each

_SAMPLE = 64
_THREADED_FROM = 20_000


@dataclass(frozen=True)
class Request:
    """How the caller wants a table read. The names in it need not be spelled exactly as the headers are."""

    options: ReadOptions
    types: Mapping[str, ColumnType]
    as_text: Collection[str]

    def required(self, headers: Collection[str]) -> dict[str, ColumnType]:
        """The types that are not to be worked out, by header."""
        known = dict.fromkeys(headers)
        required = dict.fromkeys(match_names(self.as_text, known).values(), TEXT)
        required |= {resolve_name(name, known): TEXT for name in self.options.text_columns}
        required |= {resolve_name(name, known): NUMBER for name in self.options.number_columns}
        return required | {
            header: self.types[name] for name, header in match_names(self.types, known).items()
        }


def typed_table(cells: Cells, request: Request, source: str | None) -> Table:
    columns = cells.frame.get_columns()
    required = request.required(cells.frame.columns)
    context = Context(
        request.options,
        cells.place,
        separator=cells.separator,
        comma_likely=cells.separator == ";",
        typed_source=cells.typed_source and any(column.dtype.is_numeric() for column in columns),
    )
    contexts = [replace(context, stored=required[c.name]) if c.name in required else context for c in columns]
    costly = cells.frame.height >= _THREADED_FROM and pl.String in cells.frame.dtypes
    readings = each(lambda pair: _read_column(*pair), zip(columns, contexts, strict=True), threaded=costly)
    if marks := {reading.decimal for reading in readings} - {None} | {cells.decimal} - {None}:
        mark = marks.pop() if len(marks) == 1 else None
        readings = [
            _read_column(column, replace(own, decimal=mark, comma_likely=mark is None))
            if reading.doubtful
            else reading
            for column, own, reading in zip(columns, contexts, readings, strict=True)
        ]
    by_name = dict(zip(cells.frame.columns, readings, strict=True))
    unchanged = all(reading.values is column for reading, column in zip(readings, columns, strict=True))
    return Table(
        frame=cells.frame if unchanged else pl.DataFrame({name: r.values for name, r in by_name.items()}),
        types={name: reading.type for name, reading in by_name.items()},
        findings=cells.findings + _findings(by_name),
        faults={name: reading.fault for name, reading in by_name.items() if reading.fault},
        source=source,
        cells=cells,
    )


def _findings(readings: dict[str, Reading]) -> list[Finding]:
    """One finding for all the columns that were read in the same way."""
    groups: dict[tuple[str, str, str | None], list[str]] = {}
    for name, reading in readings.items():
        for note in reading.notes:
            unit = reading.type.unit if note == "unit" else ""
            groups.setdefault((note, unit, reading.type.date_order), []).append(name)
    return [
        Finding(
            "column_read_as",
            "info",
            names,
            {"unit": unit} if unit else {"order": order} if order else {},
            note,
        )
        for (note, unit, order), names in groups.items()
    ]


def _read_column(column: pl.Series, context: Context) -> Reading:
    words = context.options.missing_values + (context.stored.missing if context.stored else ())
    if not words:
        return _read_values(column, context)
    words = tuple(dict.fromkeys(words))
    reading = _read_values(_without(column, words), context)
    values = _without(reading.values, words) if reading.values.dtype != column.dtype else reading.values
    return replace(reading, values=values, type=msgspec.structs.replace(reading.type, missing=words))


def _without(column: pl.Series, words: tuple[str, ...]) -> pl.Series:
    """The column with null in place of the user's own words and numbers for missing."""
    if column.dtype.is_numeric():
        declared = pl.Series(words).cast(pl.Float64, strict=False).drop_nulls().to_list()
        missing = column.cast(pl.Float64).is_in(declared)
    elif column.dtype in (pl.String, pl.Enum, pl.Categorical):
        missing = column.cast(pl.String).str.strip_chars(PADDING).is_in([word.strip() for word in words])
    else:
        return column
    return column.clone().scatter(missing.arg_true(), None) if missing.any() else column


def _read_values(column: pl.Series, context: Context) -> Reading:
    dtype, stored = column.dtype, context.stored
    if dtype == pl.String:
        if stored and stored.kind == "text":
            return Reading(column, TEXT)
        sample = [] if stored else column.gather_every(len(column) // _SAMPLE + 1).to_list()
        return read_texts(column, sample, context)
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        fault = (
            f'Column "{column.name}" holds {dtype} values, not single numbers, words or dates. '
            "Split it into such columns, or leave it out."
        )
        return Reading(column, TEXT, fault)
    own = _own_reading(column)
    if stored is None or stored.kind == own.type.kind:
        return own
    if stored.kind == "number" and dtype == pl.Boolean:
        return Reading(column.cast(pl.Int8), NUMBER)
    if stored.kind == "text" and dtype != pl.Null:
        # Left as it is: `labels_of` names the values, faster than it could from text.
        return Reading(column, TEXT)
    labels = labels_of(column)
    names = pl.Series(column.name, [*labels.names, None], pl.String)
    return _read_values(names.gather(labels.codes), context)


def _own_reading(column: pl.Series) -> Reading:
    dtype = column.dtype
    if dtype in (pl.Decimal, pl.Duration, pl.Null, pl.Float16):
        return Reading(pl.Series(column.name, numbers_of(column), nan_to_null=True), NUMBER)
    if dtype.is_numeric():
        return Reading(column, NUMBER)
    if dtype == pl.Boolean:
        return Reading(column, BOOLEAN)
    return Reading(column, DATE if dtype in (pl.Date, pl.Datetime) else TEXT)
