"""`fit(X, y)`: the outcome, and the other columns with a role, given as arrays in place of names."""

from os import PathLike
from typing import Any

import msgspec

from oddsmith.errors import OddsmithError
from oddsmith.messages import Option
from oddsmith.model.fitted import FitResult
from oddsmith.model.recipe import ROLES
from oddsmith.model.record import Record
from oddsmith.model.scoring.inputs import check_array
from oddsmith.tables.beside import with_arrays, with_column
from oddsmith.tables.frames import array_width, is_sequence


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
