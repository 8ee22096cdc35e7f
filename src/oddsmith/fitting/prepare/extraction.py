"""Takes the columns that a recipe uses out of a table, and checks their values."""

from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np

from oddsmith.arrays import Bools, Floats
from oddsmith.design.factors import LARGEST, Function, apply_function
from oddsmith.design.learning import Plan
from oddsmith.design.sample import Sample
from oddsmith.design.tallies import Range
from oddsmith.design.variables import THREADED_ROWS, Columns, as_numbers, is_missing, read_columns
from oddsmith.errors import OddsmithError, list_text
from oddsmith.fitting.prepare.outcome import class_indices, missing_advice
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Outcome, Record
from oddsmith.model.scoring.inputs import read_inputs, stored_types
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.tables.levels import Labels, labels_of, numbers_of
from oddsmith.tables.table import Table, match_names
from oddsmith.tables.types import ColumnType
from oddsmith.threads import each


@dataclass(frozen=True)
class Extract:
    """Every row of a table. Without trials, `sample.outcome` is not yet set and `labels` has the target's values.

    `gaps` marks the missing values of each predictor that has any. `cluster_names` goes with `sample.clusters`.
    """

    sample: Sample
    labels: Labels | None
    gaps: dict[str, Bools]
    cluster_names: tuple[str, ...] = ()
    ranges: dict[str, Range] = field(default_factory=dict)

    @property
    def has_weight(self) -> Bools:
        weights = self.sample.weights
        return np.ones(len(self.sample), bool) if weights is None else weights > 0

    @property
    def has_outcome(self) -> Bools:
        return ~np.isnan(self.sample.outcome) if self.labels is None else self.labels.codes >= 0

    @property
    def is_incomplete(self) -> Bools:
        incomplete = np.zeros(len(self.sample), bool)
        for gaps in self.gaps.values():
            incomplete |= gaps
        return incomplete

    def with_outcome(self, outcome: Outcome) -> Sample:
        """The outcome is NaN where it is missing or belongs to no class."""
        return (
            self.sample
            if self.labels is None
            else replace(self.sample, outcome=class_indices(outcome, self.labels))
        )


def extract(table: Table, plan: Plan, recipe: Recipe) -> Extract:
    columns = read_columns(table, plan.variables)
    gaps, ranges = _examined(table, columns)
    for factor in {factor for term in plan.terms for factor in term if factor.function}:
        _check_domain(table, factor.column, as_numbers(columns[factor.column]), factor.function)
    offset = _required_numbers(table, recipe.offset, "offset") if recipe.offset else None
    gathered = _with_roles(table, recipe, Sample(columns, np.empty(len(table.frame)), offset=offset))
    return replace(gathered, gaps=gaps, ranges=ranges)


def _examined(table: Table, columns: Columns) -> tuple[dict[str, Bools], dict[str, Range]]:
    """One pass over each column finds its gaps, its infinities and its range."""

    def examine(name: str) -> tuple[Bools | None, Range | None]:
        values = columns[name]
        if not isinstance(values, np.ndarray):
            return is_missing(values) if isinstance(values, Labels) and values.codes.min() < 0 else None, None
        span, gaps = Range.of(values, table_cells=len(values) * len(columns)), None
        if np.isnan(span.low):
            span, gaps = Range.of_present(values), is_missing(values)
        if span.high > LARGEST or span.low < -LARGEST:
            advice = "Replace it with a real value, or leave the cell blank."
            _refuse(
                table,
                name,
                np.abs(values, dtype=np.float64) > LARGEST,
                values,
                f"is infinite or too large. {advice}",
            )
        return gaps, span

    found = dict(zip(columns, each(examine, columns, threaded=len(table.frame) > THREADED_ROWS), strict=True))
    return (
        {name: gaps for name, (gaps, _) in found.items() if gaps is not None},
        {name: span for name, (_, span) in found.items() if span is not None},
    )


def _refuse(table: Table, name: str, wrong: Bools, values: Floats, problem: str) -> None:
    if wrong.any():
        rows = np.flatnonzero(wrong)
        where = f"row {table.place(rows[0])}" + (f" and {len(rows) - 1:,} more" if len(rows) > 1 else "")
        value = "a blank" if np.isnan(values[rows[0]]) else f"{values[rows[0]]:g}"
        raise OddsmithError(f'Column "{name}" has {value} ({where}), which {problem}')


def _check_domain(table: Table, name: str, values: Floats, function: Function | None) -> None:
    outside = ~(np.abs(apply_function(values, function)) <= LARGEST) & ~np.isnan(values)
    advice = f"Try log1p({name}) or spline({name}, 3)." if function != "log1p" else f"Try spline({name}, 3)."
    _refuse(table, name, outside, values, f"has no finite {function}. {advice}")


def _required_numbers(table: Table, name: str, use: str) -> Floats:
    values = numbers_of(table.column(name)).astype(np.float64, copy=False)
    _refuse(
        table,
        name,
        ~np.isfinite(values),
        values,
        f"cannot be the row's {use}. Fill it in, or remove the row.",
    )
    return values


def _counts(table: Table, name: str, values: Floats, use: str, advice: str = "") -> Floats:
    _refuse(table, name, values < 0, values, f"is negative, and a {use} cannot be.")
    with np.errstate(invalid="ignore"):
        _refuse(
            table,
            name,
            np.abs(values - values.round()) > 1e-9,
            values,
            f"is not a whole number, as a {use} must be.{advice}",
        )
    return values.round()


def _with_roles(table: Table, recipe: Recipe, sample: Sample) -> Extract:
    """Adds the outcome, weights, trials and clusters."""
    by_row: dict[str, Any] = {"places": table.cells.places}
    labels = None
    cluster_names: tuple[str, ...] = ()
    if recipe.weights:
        weights = _required_numbers(table, recipe.weights, "weight")
        _refuse(table, recipe.weights, weights < 0, weights, "is negative, and a weight cannot be.")
        if recipe.weight_type == "frequency":
            advice = ' For survey weights, pass weight_type="sampling" (--weight-type sampling).'
            weights = _counts(table, recipe.weights, weights, "frequency weight", advice)
        by_row[str(recipe.weight_type)] = weights
    if recipe.trials:
        trials = _counts(
            table, recipe.trials, _required_numbers(table, recipe.trials, "trials"), "number of trials"
        )
        events = _counts(
            table,
            recipe.target,
            numbers_of(table.column(recipe.target)).astype(np.float64),
            "count of events",
        )
        _refuse(
            table, recipe.target, events > trials, events, f'is more than the trials in "{recipe.trials}".'
        )
        by_row |= {"trials": trials, "outcome": events / np.maximum(trials, 1.0)}
    else:
        labels = labels_of(table.column(recipe.target))
    if recipe.cluster:
        clusters = labels_of(table.column(recipe.cluster))
        advice = "belongs to no cluster. Fill it in, or remove the row."
        _refuse(table, recipe.cluster, clusters.codes < 0, np.broadcast_to(np.nan, len(sample)), advice)
        by_row["clusters"], cluster_names = clusters.codes, clusters.names
    return Extract(replace(sample, **by_row), labels, {}, cluster_names)


def types_with_outcome(record: Record) -> dict[str, ColumnType]:
    """The stored types with which to read new rows that have outcomes."""
    return stored_types(record) | {record.outcome.column: record.outcome.type}


def sample_with_outcomes(record: Record, table: Table) -> Sample:
    """Every row of new data for a fitted model, with NaN for a missing outcome.

    Weights and clusters are used where the table has their columns. Predictors may have gaps and unseen levels.
    """
    recipe = record.recipe
    present = match_names(filter(None, (recipe.weights, recipe.cluster)), table.types)
    changes = {use: present.get(getattr(recipe, use)) for use in ("weights", "cluster")}
    columns, offset = read_inputs(Scorer(record).design, table)
    blank = Sample(columns, np.empty(len(table.frame)), offset=offset)
    gathered = _with_roles(table, msgspec.structs.replace(recipe, **changes), blank)
    sample = gathered.with_outcome(record.outcome)
    strays = np.isnan(sample.outcome) & gathered.has_outcome
    if gathered.labels is not None and strays.any() and not (recipe.event and recipe.non_event):
        row = int(strays.argmax())
        value = gathered.labels.names[gathered.labels.codes[row]]
        raise OddsmithError(
            f'The outcome "{recipe.target}" has the value "{value}" (row {table.place(row)}), but the model '
            f"knows only {list_text(record.outcome.members)}. {missing_advice([value])}".rstrip()
        )
    return sample
