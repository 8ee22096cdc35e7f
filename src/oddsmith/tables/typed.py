"""Gives every column of a table its type, from its values or as a model stored it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import msgspec
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.tables.levels import is_compound, labels_of, numbers_of
from oddsmith.tables.spellings import PADDING
from oddsmith.tables.table import Cells, Table, match_names, resolve_name
from oddsmith.tables.text_columns import BOOLEAN, DATE, NUMBER, TEXT, ColumnContext, TypedColumn, read_texts
from oddsmith.tables.types import ColumnType, ReadOptions
from oddsmith.threads import map_threaded

_THREADED_FROM = 20_000


@dataclass(frozen=True)
class ReadRequest:
    """How the caller wants a table read. The names in it need not be spelled exactly as the headers are."""

    options: ReadOptions
    types: Mapping[str, ColumnType]
    as_text: Collection[str]

    def required_types(self, headers: Collection[str]) -> dict[str, ColumnType]:
        """The types that are not to be worked out, by header."""
        known = dict.fromkeys(headers)
        required = dict.fromkeys(match_names(self.as_text, known).values(), TEXT)
        required |= {resolve_name(name, known): TEXT for name in self.options.text_columns}
        required |= {resolve_name(name, known): NUMBER for name in self.options.number_columns}
        stored = match_names(self.types, known)
        return required | {header: self.types[name] for name, header in stored.items()}


def typed_table(cells: Cells, request: ReadRequest, source: str | None) -> Table:
    columns = cells.frame.get_columns()
    names = cells.frame.columns
    required = request.required_types(names)
    typed_source = cells.typed_source and any(column.dtype.is_numeric() for column in columns)
    comma_likely = cells.separator == ";"
    context = ColumnContext(request.options, cells.place, cells.separator, typed_source, comma_likely)
    contexts = [replace(context, stored=required[name]) if name in required else context for name in names]
    costly = cells.frame.height >= _THREADED_FROM and pl.String in cells.frame.dtypes
    pairs = zip(columns, contexts, strict=True)
    readings = map_threaded(lambda pair: _read_column(*pair), pairs, threaded=costly)
    if marks := {reading.decimal for reading in readings} - {None} | {cells.decimal} - {None}:
        mark = marks.pop() if len(marks) == 1 else None
        for at in (at for at, reading in enumerate(readings) if reading.doubtful):
            informed = replace(contexts[at], decimal=mark, comma_likely=mark is None)
            readings[at] = _read_column(columns[at], informed)
    by_name = dict(zip(names, readings, strict=True))
    unchanged = all(reading.values is column for reading, column in zip(readings, columns, strict=True))
    frame = cells.frame if unchanged else pl.DataFrame({name: by_name[name].values for name in names})
    types = {name: reading.type for name, reading in by_name.items()}
    faults = {name: reading.fault for name, reading in by_name.items() if reading.fault}
    return Table(frame, types, cells.findings + _findings(by_name), faults, source, cells)


def _findings(readings: dict[str, TypedColumn]) -> list[Finding]:
    """One finding for all the columns that were read in the same way."""
    groups: dict[tuple[str, str, str | None], Finding] = {}
    for name, reading in readings.items():
        order = reading.type.date_order
        for note in reading.notes:
            unit = reading.type.unit if note == "unit" else ""
            values = {"unit": unit} if unit else {"order": order} if order else {}
            finding = Finding("column_read_as", "info", [], values, note)
            groups.setdefault((note, unit, order), finding).columns.append(name)
    return list(groups.values())


def _read_column(column: pl.Series, context: ColumnContext) -> TypedColumn:
    words = context.options.missing_values + (context.stored.missing if context.stored else ())
    if not words:
        return _read_values(column, context)
    words = tuple(dict.fromkeys(words))
    reading = _read_values(_blank_out(column, words), context)
    values = reading.values if reading.values.dtype == column.dtype else _blank_out(reading.values, words)
    return replace(reading, values=values, type=msgspec.structs.replace(reading.type, missing=words))


def _blank_out(column: pl.Series, words: tuple[str, ...]) -> pl.Series:
    """The column with null in place of the words and numbers that the user declared missing."""
    if column.dtype.is_numeric():
        declared = pl.Series(words).cast(pl.Float64, strict=False).drop_nulls().to_list()
        missing = column.cast(pl.Float64).is_in(declared)
    elif column.dtype in (pl.String, pl.Enum, pl.Categorical):
        missing = column.cast(pl.String).str.strip_chars(PADDING).is_in([word.strip() for word in words])
    else:
        return column
    return column.clone().scatter(missing.arg_true(), None) if missing.any() else column


def _read_values(column: pl.Series, context: ColumnContext) -> TypedColumn:
    dtype, stored = column.dtype, context.stored
    if dtype == pl.String:
        return read_texts(column, context)
    if is_compound(dtype):
        fault = OddsmithError("compound_values", columns=[column.name], dtype=str(dtype))
        return TypedColumn(column, TEXT, fault)
    native = _read_by_dtype(column)
    if stored is None or stored.kind == native.type.kind:
        return native
    if stored.kind == "number" and dtype == pl.Boolean:
        return TypedColumn(column.cast(pl.Int8), NUMBER)
    if stored.kind == "text" and dtype != pl.Null:
        # Left as it is: `labels_of` names the values, faster than it could from text.
        return TypedColumn(column, TEXT)
    labels = labels_of(column)
    names = pl.Series(column.name, [*labels.names, None], pl.String)
    return _read_values(names.gather(labels.codes), context)


def _read_by_dtype(column: pl.Series) -> TypedColumn:
    dtype = column.dtype
    if dtype in (pl.Decimal, pl.Duration, pl.Null, pl.Float16):
        return TypedColumn(pl.Series(column.name, numbers_of(column), nan_to_null=True), NUMBER)
    if dtype in (pl.Date, pl.Datetime):
        return TypedColumn(column, DATE)
    if dtype == pl.Boolean:
        return TypedColumn(column, BOOLEAN)
    return TypedColumn(column, NUMBER if dtype.is_numeric() else TEXT)
