"""`fit(X, y)`: the outcome, and the other columns with a role, given as arrays in place of names."""

from os import PathLike
from typing import Any

import msgspec

from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.messages import Option
from oddsmith.model.fitted import FitResult
from oddsmith.model.recipe import ROLES
from oddsmith.model.record import Record
from oddsmith.model.scoring.inputs import check_array
from oddsmith.tables.beside import with_arrays, with_column
from oddsmith.tables.frames import array_width, frame_cells, is_sequence
from oddsmith.tables.typed import ReadRequest
from oddsmith.tables.types import ReadOptions


def name_arrays(data: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The data with those arrays in it, and the options with their names."""
    arrays = {
        role: options[role]
        for role in ROLES
        if is_sequence(options.get(role)) or hasattr(options.get(role), "columns")
    }
    if not arrays:
        return data, options
    if isinstance(weights := arrays.get("weights"), list | tuple) and weights and isinstance(weights[0], str):
        raise OddsmithError("replicate_weights")
    if isinstance(data, str | PathLike) or hasattr(data, "npartitions"):
        role, values = next(iter(arrays.items()))
        raise OddsmithError("not_a_column_name", option=Option(role), kind=type(values).__name__)
    data, names = with_arrays(data, {_key(role): values for role, values in arrays.items()})
    return data, options | {role: names[_key(role)] for role in arrays}


def without_outcome_source(
    table: Any, options: dict[str, Any], outcome: Any
) -> tuple[Any, dict[str, Any], list[Finding]]:
    """An outcome that was worked out from a column takes that column's place, since it would predict itself.

    A Series keeps its column's name through `frame["y"] == "yes"` or `frame["y"].map(codes)`. `table` and `options`
    are from `name_arrays`, which gave the outcome another name because that one was taken.
    """
    name = options["target"]
    source: Any = outcome.columns[0] if hasattr(outcome, "columns") else getattr(outcome, "name", None)
    is_renamed = name is not outcome and isinstance(source, str) and source not in ("", name)
    if not (is_renamed and _determines(table[source], table[name])):
        return table, options, []
    table = with_column(table, source, table[name])
    finding = Finding("column_left_out", "info", [source], variant="outcome_source")
    return (
        table[[column for column in table.columns if column != name]],
        options | {"target": source},
        [finding],
    )


def _determines(source: Any, outcome: Any) -> bool:
    """Whether the outcome is a recoding of the values of `source`, or a cut of them."""
    pairs = frame_cells({"source": source, "outcome": outcome}, ReadRequest(ReadOptions(), {}, ())).frame
    values = pairs["source"].n_unique()
    if pairs.n_unique() > values:
        return False
    if values <= len(pairs) / 2:
        return True
    # Values that hardly repeat agree with any outcome, so they must also divide it into ranges, or a band and the rest.
    in_order = pairs.drop_nulls().sort("source")["outcome"]
    return len(in_order.rle()) <= in_order.n_unique() + 1


def note_array(fitted: FitResult, data: Any) -> FitResult:
    """So that only arrays of the same width are scored."""
    if (width := array_width(data)) is None:
        return fitted
    return fitted.with_record(source=msgspec.structs.replace(fitted.record.source, array_width=width))


def with_outcome(record: Record, data: Any, outcome: Any) -> Any:
    """New rows with the outcome that was given beside them, under the model's name for it."""
    check_array(record, data)
    table, names = name_arrays(data, {"target": outcome})
    return with_column(table, record.outcome.column, table[names["target"]])


def _key(role: str) -> str:
    return "y" if role == "target" else role
