"""Reads new rows for a model, and finds the values that it cannot score as they stand."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from oddsmith.arrays import Bools, Floats
from oddsmith.design.bins import Bins
from oddsmith.design.factors import LARGEST, Curve, Factor
from oddsmith.design.tallies import Range
from oddsmith.design.terms import Design
from oddsmith.design.variables import (
    MISSING_LEVEL,
    THREADED_ROWS,
    UNSEEN,
    Columns,
    Variable,
    as_labels,
    as_numbers,
    is_among,
    read_columns,
)
from oddsmith.errors import OddsmithError
from oddsmith.memory import Memory, batch_bytes, budget, exceeds
from oddsmith.messages import Language, Message, say, where
from oddsmith.model.record import Record
from oddsmith.model.scoring.unseen import (
    mask_numbers,
    rows_in_empty_cells,
    rows_with_lone_codes,
    unseen_codes_between,
)
from oddsmith.progress import announce
from oddsmith.tables.batches import estimated_bytes, table_batches
from oddsmith.tables.frames import array_width
from oddsmith.tables.levels import Labels, numbers_of
from oddsmith.tables.load import load_table
from oddsmith.tables.table import Table, match_names
from oddsmith.tables.types import ColumnType, ReadOptions
from oddsmith.threads import map_threaded

Unseen: TypeAlias = Literal["error", "average", "null"]
RemarkKind: TypeAlias = Literal[
    "gap", "blank", "far", "pooled", "missing", "unseen", "code", "lone_code", "cell", "invalid", "group"
]

# A number is far outside the training range once it is beyond it by this share of that range.
FAR_OUTSIDE = 0.25


@dataclass(frozen=True)
class Remark:
    """Rows with something to note in one column. Unless it `is_unknown`, they are scored without being asked.

    A "gap" counts as average and a "blank" has log-odds of its own. `partners` are the other columns concerned.
    """

    variable: Variable
    kind: RemarkKind
    rows: Bools
    partners: tuple[str, ...] = ()

    @property
    def is_unknown(self) -> bool:
        return self.kind not in ("gap", "blank", "far", "pooled", "group")

    def note(self, unseen: Unseen, language: Language) -> str:
        variable = self.variable
        values = {
            "column": variable.name,
            "partners": self.partners,
            "low": variable.low,
            "high": variable.high,
        }
        note = say(f"note.{self.kind}", language, **values)
        return say(f"note.as_{unseen}", language, note=note) if self.is_unknown else note


def stored_types(record: Record) -> dict[str, ColumnType]:
    design = record.design
    types = {name: variable.type for name, variable in design.variables.items()}
    return types | {other.name: other.type for other in (design.offset, design.group) if other}


def tables_for(
    record: Record,
    data: Any,
    read: ReadOptions | None = None,
    memory: Memory = None,
    types: Mapping[str, ColumnType] | None = None,
) -> Iterator[Table]:
    """One table or, where that would not fit in `memory`, its batches. `types` adds to the stored ones."""
    check_array(record, data)
    types = stored_types(record) | dict(types or {})
    size = estimated_bytes(data)
    if size is None or not exceeds(size, allowed := budget(memory)):
        yield load_table(data, read, types=types)
    elif record.recipe.matched:  # A batch could end in the middle of a set.
        raise OddsmithError("sets_need_memory")
    else:
        batches = table_batches(data, read, types=types, batch_bytes=batch_bytes(allowed))
        yield from with_progress(batches, size)


def with_progress(tables: Iterator[Table], size: int | None) -> Iterator[Table]:
    """The rows in all are projected from `size`, the estimated bytes of the whole."""
    rows = held = 0
    announce("reading", unit="rows")
    for table in tables:
        rows += table.frame.height
        held += max(int(table.frame.estimated_size()), table.cells.text_bytes)
        yield table
        announce("reading", rows, max(rows, size * rows // held) if size and held else None, "rows")


def table_for(record: Record, data: Any, reading: ReadOptions | None = None) -> Table:
    """The model's stored column types decide how new data is read."""
    check_array(record, data)
    return load_table(data, reading, types=stored_types(record))


def check_array(record: Record, data: Any) -> None:
    """An array's columns go by position, so one more would shift them in silence."""
    count, expected = array_width(data), record.source.array_width
    if count and count != expected:
        raise OddsmithError("array_width" if expected else "array_for_names", count=count, expected=expected)


def read_inputs(design: Design, table: Table) -> tuple[Columns, Floats | None]:
    """The predictors, with any group that the table gives, and the offset."""
    group = design.group
    has_group = group and match_names([group.name], table.types)
    columns = read_columns(table, design.variables | ({group.name: group} if group and has_group else {}))
    if design.offset is None:
        return columns, None
    offset = numbers_of(table.column(design.offset.name)).astype(np.float64)
    if not np.isfinite(offset).all():
        row = table.place(int(np.isfinite(offset).argmin()))
        raise OddsmithError("scoring_offset_missing", column=design.offset.name, rows=where(row))
    return columns, offset


def usual_range(variable: Variable) -> tuple[float, float]:
    assert variable.low is not None and variable.high is not None
    margin = FAR_OUTSIDE * (variable.high - variable.low)
    return variable.low - margin, variable.high + margin


def remarks_on(design: Design, columns: Columns, count: int, telling: Container[str] = ()) -> list[Remark]:
    """`telling` are the columns whose blanks have log-odds of their own."""
    factors: dict[str, list[Factor]] = {name: [] for name in design.variables}
    for term in design.terms:
        for factor in term.factors:
            factors[factor.column].append(factor)

    def examine(variable: Variable) -> list[Remark]:
        if variable.role == "text":
            return []
        if isinstance(values := columns[variable.name], Labels):
            found = _odd_levels(variable, values)
        else:
            found = _odd_numbers(variable, as_numbers(values), factors[variable.name])
        has_bin = isinstance(bins := factors[variable.name][0], Bins) and bins.has_missing_bin
        if has_bin or variable.gap_level:
            found.pop("missing", None)
        elif variable.had_gaps and "missing" in found:
            found["blank" if variable.name in telling else "gap"] = found.pop("missing")
        return [Remark(variable, kind, rows) for kind, rows in found.items() if rows.any()]

    examined = map_threaded(examine, design.variables.values(), threaded=count > THREADED_ROWS)
    cells = [
        Remark(design.variables[term.categories[0]], "cell", rows, tuple(term.categories[1:]))
        for term, rows in rows_in_empty_cells(design, columns)
    ]
    lone = [
        Remark(design.variables[name], "lone_code", rows, (other,))
        for name, other, rows in rows_with_lone_codes(design, columns)
    ]
    return (
        [remark for remarks in examined for remark in remarks]
        + lone
        + cells
        + _new_groups(design, columns, count)
    )


def _new_groups(design: Design, columns: Columns, count: int) -> list[Remark]:
    if not ((group := design.group) and group.levels):
        return []
    rows = group.places(as_labels(columns[group.name])) < 0 if group.name in columns else np.ones(count, bool)
    return [Remark(group, "group", rows)] if rows.any() else []


def _odd_levels(variable: Variable, labels: Labels) -> dict[RemarkKind, Bools]:
    found: dict[RemarkKind, Bools] = {}
    if labels.codes.min(initial=0) < 0:
        found["missing"] = labels.codes < 0
    is_unseen = variable.lookup_named(labels) == UNSEEN
    if is_unseen.any():
        found["pooled" if variable.pooled_level else "unseen"] = is_unseen[labels.codes]
    return found


def _odd_numbers(variable: Variable, numbers: Floats, factors: list[Factor]) -> dict[RemarkKind, Bools]:
    low, high = usual_range(variable)
    span = Range.of(numbers)
    curves = [factor for factor in factors if isinstance(factor, Curve)]
    is_usual = low <= span.low and span.high <= high and not any(curve.function for curve in curves)
    if is_usual and not unseen_codes_between(variable, span.low, span.high):
        return {}
    missing, is_new_code = np.isnan(numbers), is_among(numbers, variable.unseen_codes)
    numbers = mask_numbers(variable, numbers)
    if variable.codes:
        numbers = np.where(is_among(numbers, variable.codes), variable.low or 0.0, numbers)
    valid = np.isfinite(numbers)
    with np.errstate(all="ignore"):
        for column in (column for curve in curves for column in curve.basis(numbers)):
            valid &= np.abs(column, dtype=np.float64) <= LARGEST
    far = valid & ((numbers < low) | (numbers > high))
    return {"missing": missing, "code": is_new_code, "invalid": ~valid & ~missing & ~is_new_code, "far": far}


def refuse_unknown(remarks: list[Remark], columns: Columns, table: Table) -> None:
    if (remark := next((remark for remark in remarks if remark.is_unknown), None)) is None:
        return
    variable, values = remark.variable, columns[remark.variable.name]
    row = int(remark.rows.argmax())
    details: dict[str, Any] = {"column": variable.name, "rows": where(table.place(row), remark.rows.sum())}
    if remark.kind == "unseen" and isinstance(values, Labels):
        details |= {"level": values.names[values.codes[row]], "levels": variable.levels}
    elif remark.kind == "cell":
        cell = {name: as_labels(columns[name]) for name in (variable.name, *remark.partners)}
        details["cell"] = [
            f"{name} = {[*labels.names, MISSING_LEVEL][labels.codes[row]]}" for name, labels in cell.items()
        ]
    elif remark.kind in ("invalid", "code", "lone_code"):
        details["partners"] = remark.partners
        details |= {"value": float(as_numbers(values)[row]), "low": variable.low, "high": variable.high}
    raise OddsmithError(f"scoring_{remark.kind}", Message("advice.unseen"), **details)
