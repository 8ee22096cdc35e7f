"""Keeps batches to the types that the whole table would have in memory.

The first batch sets a precedent. A later one that might overturn it gets a fault in that column. Only if that
column is then used are the types settled anew, from rows that stand for the whole table, and the batches read again.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import msgspec
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.tables.table import Table
from oddsmith.tables.text_columns import LEADING_ZERO, TEXT, is_money, is_plainly_words
from oddsmith.tables.typed import ReadRequest, typed_table
from oddsmith.tables.types import ColumnType

T = TypeVar("T")

_MOST_KNOWN_VALUES = 1_000
# The errors that other rows of the same column may lift or change.
_PROVISIONAL = (
    "late_fault",
    "late_type",
    "blank_at_first",
    "stray_cells",
    "ambiguous_decimal",
    "ambiguous_dates",
)


@dataclass(frozen=True)
class Precedent:
    """How the columns are read: as in the first batch, which is in the file `name`, or as in the whole table.

    Attributes:
        dtypes: Those of the cells, before they were typed.
        whole_numbers: The columns without a fraction, which a leading zero would make codes.
        codes: The columns that a leading zero has made codes.
        filled: The columns that have any value.
        levels: The values of each column of text that a few more values could make numbers.
    """

    name: str
    types: dict[str, ColumnType]
    findings: list[Finding]
    faults: dict[str, OddsmithError]
    dtypes: pl.Schema
    whole_numbers: set[str]
    codes: set[str]
    levels: dict[str, pl.Series]
    filled: frozenset[str]
    is_whole: bool

    @staticmethod
    def of(table: Table, request: ReadRequest, name: str, *, is_whole: bool = False) -> "Precedent":
        stored, columns = request.stored_types(table.types), table.frame.get_columns()
        faults = {name: fault for name, fault in table.faults.items() if name not in stored}
        whole_numbers = {column.name for column in columns if column.dtype.is_integer() or not column.count()}
        codes = {
            name for found in table.findings if found.variant == "leading_zeros" for name in found.columns
        }
        levels = {
            column.name: column.unique().head(_MOST_KNOWN_VALUES)
            for column in columns
            if column.dtype == pl.String and not is_plainly_words(column)
        }
        filled = frozenset(column.name for column in columns if _has_values(column))
        types, dtypes = table.types | stored, table.cells.frame.schema
        return Precedent(
            name, types, table.findings, faults, dtypes, whole_numbers, codes, levels, filled, is_whole
        )

    def request(self, request: ReadRequest) -> ReadRequest:
        """With every type fixed. A column with a fault stays text, as it does in memory."""
        options = msgspec.structs.replace(request.options, text_columns=(), number_columns=())
        return ReadRequest(options, self.types | dict.fromkeys(self.faults, TEXT), (), self.is_whole)

    def apply(self, table: Table, request: ReadRequest) -> Table:
        """A batch that was read by `self.request(request)`, with the faults that show only beside the precedent."""
        faults, stored = table.faults | self.faults, request.stored_types(table.types)
        if not self.is_whole:
            required = request.required_types(table.types)
            for name in self.types.keys() - stored.keys() - self.faults.keys():
                if name in faults:
                    faults[name] = OddsmithError("late_fault", cause=faults[name], columns=[name])
                elif required.get(name) != TEXT and self._may_overturn(table, name, request):
                    faults[name] = OddsmithError("late_type", columns=[name], row=table.place(0))
        findings = [finding for finding in table.cells.findings if finding not in self.findings]
        findings += self._new_readings(table, stored)
        return replace(
            table, types=self.types, faults=faults, findings=findings, filled_elsewhere=self.filled
        )

    def _new_readings(self, table: Table, stored: Collection[str]) -> Iterator[Finding]:
        """A model's columns are never typed anew, so what a later batch shows of them is said as it comes."""
        said = {(found.variant, name) for found in self.findings for name in found.columns}
        for found in (found for found in table.findings if found.code == "column_read_as"):
            if names := [
                name for name in found.columns if name in stored and (found.variant, name) not in said
            ]:
                yield msgspec.structs.replace(found, columns=names)

    def _may_overturn(self, table: Table, name: str, request: ReadRequest) -> bool:
        cells, was, now = table.cells.frame[name], self.types[name], table.types[name]
        if not cells.count():
            return False
        if table.cells.separator is None and _kind_of(cells.dtype) != _kind_of(self.dtypes[name]):
            return True
        if was.kind == "text":
            return cells.dtype == pl.String and self._may_not_be_text(table, name, request)
        if was.limits or (was.unit and not is_money(was.unit)):
            alone = _own_type(table, name, request)
            if alone is None or (alone.kind, alone.unit) != (was.kind, was.unit):
                return True
            if set(alone.limits) - set(was.limits):
                return True
        if cells.dtype != pl.String:
            return was.decimal == "," and cells.dtype.is_float() and table.cells.separator is not None
        if was.kind == "boolean":
            return _own_type(table, name, request) != was
        if name in self.whole_numbers and cells.str.contains(LEADING_ZERO).any():
            return True
        changes_mark = now.decimal != was.decimal and cells.str.contains("[.,，]").any()
        changes_unit = now.unit not in ("", was.unit)
        return changes_mark or changes_unit or now.grouped > was.grouped or now.date_order != was.date_order

    def _may_not_be_text(self, table: Table, name: str, request: ReadRequest) -> bool:
        texts = table.frame[name]
        if name in self.codes:
            return texts.str.contains("[.,]").any()
        if is_plainly_words(texts):
            return False
        if name not in self.levels or not texts.drop_nulls().is_in(self.levels[name].implode()).all():
            return True
        alone = _own_type(table, name, request)
        return alone is None or alone.kind != "text"


def _has_values(column: pl.Series) -> bool:
    return bool(column.is_not_nan().any() if column.dtype.is_float() else column.count())


def _kind_of(dtype: pl.DataType) -> str:
    return "number" if dtype.is_numeric() else dtype.base_type().__name__


def _own_type(table: Table, name: str, request: ReadRequest) -> ColumnType | None:
    """The type that this batch alone would give the column; None if it would have a fault."""
    words = request.missing_words(table.types).get(name, ())
    numbers = (name,) if name in request.required_types(table.types) else ()
    options = msgspec.structs.replace(
        request.options, text_columns=(), number_columns=numbers, missing_values=words
    )
    alone = typed_table(
        replace(table.cells, frame=table.cells.frame[[name]]), ReadRequest(options, {}, ()), None
    )
    return None if alone.faults else alone.types[name]


def with_settled_types(use: Callable[[Precedent | None], T], whole: Callable[[], Precedent]) -> T:
    """Runs `use` on batches that follow the first or, if a column in use may not do so, the whole table."""
    try:
        return use(None)
    except OddsmithError as error:
        if not _is_provisional(error):
            raise
    return use(whole())


def _is_provisional(error: OddsmithError) -> bool:
    causes = (value for value in error.values.values() if isinstance(value, OddsmithError))
    return error.code in _PROVISIONAL or any(map(_is_provisional, causes))
