"""`fit(X, y)`: the outcome, and the other columns with a role, given as arrays in place of names."""

from os import PathLike
from typing import Any

import msgspec
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.messages import Option
from oddsmith.model.fitted import FitResult
from oddsmith.model.recipe import ROLES, several
from oddsmith.model.record import Record
from oddsmith.model.scoring.inputs import check_array
from oddsmith.tables.beside import with_arrays, with_column
from oddsmith.tables.frames import array_width, frame_cells, is_sequence
from oddsmith.tables.levels import label_of, match_value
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
    """A column from which the outcome was worked out is no predictor, since it would predict itself.

    A Series keeps its column's name through `frame["y"] == "yes"` or `frame["y"].map(codes)`. `table` and `options`
    are from `name_arrays`, which gave the outcome another name because that one was taken.
    """
    name = options["target"]
    source: Any = outcome.columns[0] if hasattr(outcome, "columns") else getattr(outcome, "name", None)
    if name is outcome or not isinstance(source, str) or source in ("", name):
        return table, options, []
    request = ReadRequest(ReadOptions(), {}, ())
    pairs = frame_cells({"source": table[source], "outcome": table[name]}, request).frame
    if not _determines(pairs):
        return table, options, []
    findings = [Finding("column_left_out", "info", [source], variant="outcome_source")]
    if not _only_renames(pairs):
        # The column may yet identify clusters, and in new rows it must not be read as the outcome.
        excluded = [] if options.get("exclude") is None else several(options["exclude"])
        return table, options | {"exclude": [*excluded, source]}, findings
    table = with_column(table, source, table[name])
    return (
        table[[column for column in table.columns if column != name]],
        options | {"target": source},
        findings,
    )


def _only_renames(pairs: pl.DataFrame) -> bool:
    """Whether each outcome comes from one value, which cannot be taken for another outcome, as in `1 - y` it can."""
    distinct = pairs.unique()
    if distinct["outcome"].is_duplicated().any():
        return False
    labels = {label_of(new) or "": label_of(old) or "" for old, new in distinct.rows()}
    return all(match_value(old, labels) in (None, new) for new, old in labels.items())


def _determines(pairs: pl.DataFrame) -> bool:
    """Whether the outcome is a recoding of the values of the source, or a cut of them."""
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
