"""Gives every column of a table its type, from its values or as a model stored it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.messages import Option
from oddsmith.tables.formula_text import restore_formulas
from oddsmith.tables.levels import is_compound, labels_of, numbers_of
from oddsmith.tables.missing import blank_out
from oddsmith.tables.table import Cells, Table, match_names, resolve_name
from oddsmith.tables.text_columns import BOOLEAN, DATE, NUMBER, TEXT, ColumnContext, TypedColumn, read_texts
from oddsmith.tables.types import EVERY_COLUMN, ColumnType, ReadOptions
from oddsmith.threads import map_threaded

_THREADED_FROM = 20_000


@dataclass(frozen=True)
class ReadRequest:
    """How the caller wants a table read. The names in it need not be spelled exactly as the headers are."""

    options: ReadOptions
    types: Mapping[str, ColumnType]
    as_text: Collection[str]
    is_same_table: bool = False  # The types were settled on all the rows of this very table.

    @property
    def trained_encoding(self) -> str | None:
        return next((stored.encoding for stored in self.types.values() if stored.encoding), None)

    def required_types(self, headers: Collection[str]) -> dict[str, ColumnType]:
        """The types that are not to be worked out, by header."""
        known = dict.fromkeys(headers)
        texts = {resolve_name(name, known): TEXT for name in self.options.text_columns}
        numbers = {resolve_name(name, known): NUMBER for name in self.options.number_columns}
        if both := texts.keys() & numbers.keys():
            raise OddsmithError("text_and_number", column=min(both))
        stored = self.stored_types(known)
        for header, wanted in (texts | numbers).items():
            if stored.get(header, wanted).kind != wanted.kind:
                raise OddsmithError("type_is_stored", column=header, option=Option(f"{wanted.kind}_columns"))
        return dict.fromkeys(match_names(self.as_text, known).values(), TEXT) | texts | numbers | stored

    def sparing_typed_columns(self, frame: pl.DataFrame) -> "ReadRequest":
        """Codes are text so that 007 keeps its zeros. Dates and booleans have none to lose, so they keep their type."""
        if not self.as_text:
            return self
        headers = match_names(self.as_text, frame.columns).values()
        typed = (pl.Date, pl.Datetime, pl.Boolean)
        return replace(self, as_text=[header for header in headers if frame[header].dtype not in typed])

    def stored_types(self, headers: Collection[str]) -> dict[str, ColumnType]:
        return {header: self.types[name] for name, header in match_names(self.types, headers).items()}

    def missing_words(self, headers: Collection[str]) -> dict[str, tuple[str, ...]]:
        """What the user declares missing, or declared in training, for each header that has any."""
        known = dict.fromkeys(headers)
        declared = self.options.missing_values
        by_name = dict(declared) if isinstance(declared, Mapping) else {EVERY_COLUMN: declared}
        words = dict.fromkeys(known, by_name.pop(EVERY_COLUMN, ()))
        for name, values in by_name.items():
            words[resolve_name(name, known)] += values
        for header, stored in self.stored_types(known).items():
            words[header] += stored.missing
        return {header: tuple(dict.fromkeys(values)) for header, values in words.items() if values}


def typed_table(cells: Cells, request: ReadRequest, source: str | None) -> Table:
    cells = restore_formulas(cells)
    request = request.sparing_typed_columns(cells.frame)
    columns = cells.frame.get_columns()
    names = cells.frame.columns
    required = request.required_types(names)
    typed_source = cells.typed_source and any(column.dtype.is_numeric() for column in columns)
    comma_likely = cells.separator == ";"
    context = ColumnContext(
        request.options,
        cells.place,
        cells.separator,
        typed_source,
        comma_likely,
        cells.has_layout,
        cells.is_sample,
        guessed_encoding=None if request.options.encoding else cells.encoding,
    )
    words, stored = request.missing_words(names), request.stored_types(names)
    contexts = [
        replace(
            context,
            stored=required.get(name),
            is_fixed=name in stored,
            is_same_table=request.is_same_table,
            missing=words.get(name, ()),
            stored_numbers=cells.stored_numbers.get(name),
        )
        if name in required or name in words or name in cells.stored_numbers
        else context
        for name in names
    ]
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
    if encoding := request.options.encoding or cells.encoding:
        types = {name: msgspec.structs.replace(found, encoding=encoding) for name, found in types.items()}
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
            values = {"limit": reading.type.limits[0]} if note == "limits" else values
            finding = Finding("column_read_as", "info", [], values, note)
            groups.setdefault((note, unit, order), finding).columns.append(name)
    return list(groups.values())


def _read_column(column: pl.Series, context: ColumnContext) -> TypedColumn:
    if not (words := context.missing):
        return _read_values(column, context)
    order = context.options.date_order or (context.stored or DATE).date_order
    reading = _read_values(blank_out(column, words, order), context)
    values = reading.values
    if values.dtype != column.dtype:
        values = blank_out(values, words, reading.type.date_order)
    return replace(reading, values=values, type=msgspec.structs.replace(reading.type, missing=words))


def _read_values(column: pl.Series, context: ColumnContext) -> TypedColumn:
    dtype, stored = column.dtype, context.stored
    if dtype == pl.String:
        return read_texts(column, context)
    if is_compound(dtype):
        fault = OddsmithError("compound_values", columns=[column.name], dtype=str(dtype))
        return TypedColumn(column, TEXT, fault)
    if stored is None and dtype in (pl.Enum, pl.Categorical, pl.Time) and not column.count():
        return _read_by_dtype(pl.Series(column.name, [None] * len(column)))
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
    return _read_values(names.gather(labels.codes.astype(np.int32)), context)


def _read_by_dtype(column: pl.Series) -> TypedColumn:
    dtype = column.dtype
    if dtype in (pl.Decimal, pl.Duration, pl.Null, pl.Float16):
        return TypedColumn(pl.Series(column.name, numbers_of(column), nan_to_null=True), NUMBER)
    if dtype in (pl.Date, pl.Datetime):
        return TypedColumn(column, DATE)
    if dtype == pl.Boolean:
        return TypedColumn(column, BOOLEAN)
    return TypedColumn(column, NUMBER if dtype.is_numeric() else TEXT)
