"""Takes the columns that a recipe uses out of a table, and checks their values."""

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import msgspec
import numpy as np

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.codes import codes_among, is_customary
from oddsmith.design.factors import LARGEST, apply_function
from oddsmith.design.learning import Plan
from oddsmith.design.sample import Sample
from oddsmith.design.sampling import SamplingDesign
from oddsmith.design.specification import FactorSpec
from oddsmith.design.tails import Tails
from oddsmith.design.tallies import Range
from oddsmith.design.variables import THREADED_ROWS, Columns, as_numbers, is_among, is_missing, read_columns
from oddsmith.errors import OddsmithError
from oddsmith.fitting.prepare.outcome import class_indices, missing_advice
from oddsmith.fitting.prepare.survey_design import UnitCount, nest, outside_subpopulation
from oddsmith.messages import Message, where
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Outcome, Record
from oddsmith.model.scoring.inputs import read_inputs, stored_types
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.tables.keys import join_keys, label_keys
from oddsmith.tables.levels import Labels, codes_of, labels_of, numbers_of
from oddsmith.tables.spellings import MISSING_WORDS
from oddsmith.tables.table import Table, match_names
from oddsmith.tables.types import ColumnType
from oddsmith.threads import map_threaded

_OPTIONAL_ROLES = ("weights", "cluster", "strata", "subpopulation", "matched")
_WHOLE_WITHIN = 1e-9
_SHARE_WITHIN = 0.005 + _WHOLE_WITHIN  # A share may have been rounded to two places.


@dataclass(frozen=True)
class Extract:
    """Every row of a table. Without trials, `sample.outcome` is not yet set and `labels` has the target's values.

    Attributes:
        gaps: The missing values of each predictor that has any, unless they get an indicator.
        indicated_gaps: Those that do.
        cluster_names: They go with the clusters' codes.
        target_holds: With trials, "counts" or "shares" of events. Nothing where it could be either.
        strata: A survey's, which is one if it names none, and `population_sizes` those of their rows.
        is_outside: The rows of a survey that are not in its subpopulation.
    """

    sample: Sample
    labels: Labels | None
    gaps: dict[str, Bools]
    cluster_names: tuple[str, ...] = ()
    ranges: dict[str, Range] = field(default_factory=dict)
    indicated_gaps: dict[str, Bools] = field(default_factory=dict)
    target_holds: frozenset[str] = frozenset()
    strata: Labels | None = None
    population_sizes: Floats | None = None
    is_outside: Bools | None = None

    @property
    def has_weight(self) -> Bools:
        weights = self.sample.weights
        has_weight = np.ones(len(self.sample), bool) if weights is None else weights > 0
        return has_weight if self.is_outside is None else has_weight & ~self.is_outside

    def unit_count(self, clusters: Ints | None) -> UnitCount | None:
        return UnitCount.of(self.strata, clusters, self.population_sizes) if self.strata else None

    @property
    def has_outcome(self) -> Bools:
        return ~np.isnan(self.sample.outcome) if self.labels is None else self.labels.codes >= 0

    @property
    def is_incomplete(self) -> Bools:
        return reduce(np.logical_or, self.gaps.values(), np.zeros(len(self.sample), bool))

    def with_outcome(self, outcome: Outcome) -> Sample:
        """The outcome is NaN where it is missing or belongs to no class."""
        if self.labels is None:
            return self.sample
        return replace(self.sample, outcome=class_indices(outcome, self.labels))

    def split_by_gaps(self, sample: Sample, usable: Bools, *, drop: bool) -> tuple[Sample, Sample | None]:
        """Of these rows with their outcomes: the `usable` ones to fit, and any left out only for their gaps."""
        dropped = usable & self.is_incomplete if drop else np.zeros(len(usable), bool)
        kept = usable & ~dropped
        fitted = sample if kept.all() else sample.take(np.flatnonzero(kept))
        return fitted, sample.take(np.flatnonzero(dropped)) if dropped.any() else None


def extract(table: Table, plan: Plan, recipe: Recipe) -> Extract:
    columns = read_columns(table, plan.variables)
    gaps, ranges = _gaps_and_ranges(table, columns)
    offset = _role_numbers(table, recipe.offset, "offset") if recipe.offset else None
    rows = replace(_with_roles(table, recipe, columns, offset), ranges=ranges)
    for factor in {factor for term in plan.terms for factor in term if factor.function}:
        values = as_numbers(columns[factor.column])
        _check_domain(
            table,
            factor,
            values if rows.is_outside is None else np.where(rows.is_outside, np.nan, values),
            recipe,
        )
    if recipe.is_survey:
        rows = _with_strata(rows, table, recipe)
    gaps = {name: is_missing for name, is_missing in gaps.items() if name not in recipe.auxiliary}
    return replace(rows, indicated_gaps=gaps) if recipe.missing == "indicator" else replace(rows, gaps=gaps)


def _gaps_and_ranges(table: Table, columns: Columns) -> tuple[dict[str, Bools], dict[str, Range]]:
    """One pass over each column finds its gaps, its infinities and its range."""

    def examine(name: str) -> tuple[Bools | None, Range | None]:
        values = columns[name]
        if not isinstance(values, np.ndarray):
            return is_missing(values) if isinstance(values, Labels) and values.codes.min() < 0 else None, None
        span, gaps = Range.of(values), None
        if np.isnan(span.low):
            span, gaps = Range.of_present(values), is_missing(values)
        if span.high > LARGEST or span.low < -LARGEST:
            _refuse("value_too_large", table, name, values, np.abs(values, dtype=np.float64) > LARGEST)
        return gaps, span

    examined = map_threaded(examine, columns, threaded=len(table.frame) > THREADED_ROWS)
    found = dict(zip(columns, examined, strict=True))
    ranges = {name: span for name, (_, span) in found.items() if span is not None}
    return {name: gaps for name, (gaps, _) in found.items() if gaps is not None}, ranges


def _refuse(
    code: str, table: Table, name: str, values: Floats, is_wrong: Bools, *advice: Message, **more: Any
) -> None:
    if len(rows := np.flatnonzero(is_wrong)):
        value = Message("value.blank") if np.isnan(values[rows[0]]) else f"{values[rows[0]]:g}"
        place = where(table.place(rows[0]), len(rows))
        raise OddsmithError(code, *advice, column=name, value=value, rows=place, **more)


def _check_domain(table: Table, factor: FactorSpec, values: Floats, recipe: Recipe) -> None:
    name, function = factor.column, factor.function
    is_outside = ~(np.abs(apply_function(values, function)) <= LARGEST) & ~np.isnan(values)
    if recipe.safeguards and is_outside.any():
        # A batch may hold too little else to show that a customary code is one.
        outside = Tails.of(values[is_outside])
        customary = filter(is_customary, outside.values[outside.counts > 1].tolist())
        is_outside &= ~is_among(values, [*codes_among(Tails.of(values)), *customary])
    advice = Message("advice.try_spline" if function == "log1p" else "advice.try_log1p", column=name)
    _refuse("outside_domain", table, name, values, is_outside, advice, function=function)


def _role_numbers(table: Table, name: str, role: str, is_unused: Bools | None = None) -> Floats:
    """`role` is the code of the phrase `role.ROLE`."""
    values = numbers_of(table.column(name)).astype(np.float64, copy=False)
    values = values if is_unused is None else np.where(is_unused, 0.0, values)
    _refuse("role_not_finite", table, name, values, ~np.isfinite(values), role=Message(f"role.{role}"))
    return values


def _check_sign(table: Table, name: str, values: Floats, role: str) -> None:
    _refuse("role_negative", table, name, values, values < 0, role=Message(f"role.{role}"))


def _counts(table: Table, name: str, values: Floats, role: str, *advice: Message) -> Floats:
    _check_sign(table, name, values, role)
    with np.errstate(invalid="ignore"):
        is_fraction = np.abs(values - values.round()) > _WHOLE_WITHIN
    _refuse("role_not_whole", table, name, values, is_fraction, *advice, role=Message(f"role.{role}"))
    return values.round()


def _events(table: Table, name: str, trials: Floats) -> tuple[Floats, frozenset[str]]:
    """From their counts or, as R takes them, their shares of the trials; and which of those the column holds."""
    target = numbers_of(table.column(name)).astype(np.float64)
    is_fraction = (target > _WHOLE_WITHIN) & (target < 1 - _WHOLE_WITHIN)
    if is_fraction.any() and not ((target < 0) | (target > 1)).any():
        exact = target * trials
        is_off = np.abs(exact.round() - exact) > _SHARE_WITHIN * trials
        _refuse("share_not_of_trials", table, name, target, is_off)
        return exact.round(), frozenset({"shares"})
    events = _counts(table, name, target, "events")
    return events, frozenset({"counts"} if ((events > 0) & (trials > 1)).any() else ())


def _with_roles(table: Table, recipe: Recipe, columns: Columns, offset: Floats | None) -> Extract:
    """Adds the outcome, weights, trials and clusters."""
    sampling, outcome, labels = SamplingDesign(), np.empty(len(table.frame)), None
    is_outside = outside_subpopulation(table, recipe.subpopulation) if recipe.subpopulation else None
    if name := recipe.weights:
        weights = _role_numbers(table, name, "weight", is_outside)
        _check_sign(table, name, weights, "weight")
        if recipe.weight_type == "frequency":
            frequency = _counts(table, name, weights, "frequency", Message("advice.survey_weights"))
            sampling = SamplingDesign(frequency=frequency)
        else:
            sampling = SamplingDesign(sampling_weights=weights)
    holds: frozenset[str] = frozenset()
    if name := recipe.trials:
        trials = _counts(table, name, _role_numbers(table, name, "trials"), "trials")
        events, holds = _events(table, recipe.target, trials)
        _refuse("events_exceed_trials", table, recipe.target, events, events > trials, trials=name)
        sampling, outcome = replace(sampling, trials=trials), events / np.maximum(trials, 1.0)
    elif recipe.soft_labels:
        outcome = numbers_of(table.column(recipe.target)).astype(np.float64)
        _refuse("not_a_probability", table, recipe.target, outcome, (outcome < 0) | (outcome > 1))
        sampling = replace(sampling, trials=np.ones(len(outcome)), has_soft_labels=True)
    else:
        labels = labels_of(table.column(recipe.target))
    cluster_names: tuple[str, ...] = ()
    if name := recipe.grouping:
        # There may be a set for every few rows, and their names are never needed.
        column = table.column(name)
        is_numbered = recipe.matched and column.dtype.is_integer()
        clusters = Labels(codes_of(column), ()) if is_numbered else labels_of(column)
        _refuse_blanks("no_cluster" if recipe.cluster else "no_group", table, name, clusters)
        if recipe.strata:
            clusters = nest(clusters, _strata(table, recipe.strata))
        sampling, cluster_names = replace(sampling, clusters=clusters.codes), clusters.names
    sample = Sample(dict(columns), outcome, sampling, offset, table.cells.places)
    return Extract(sample, labels, {}, cluster_names, target_holds=holds, is_outside=is_outside)


def _refuse_blanks(code: str, table: Table, name: str, labels: Labels) -> None:
    """Among numbered codes NA is a blank too, or its rows would make one group. Among words it may be a name."""
    _refuse(code, table, name, np.broadcast_to(np.nan, len(labels.codes)), labels.codes < 0)
    words = [place for place, label in enumerate(labels.names) if label.lower() in MISSING_WORDS]
    if words and 0 < len(labels.names) - len(words) == sum(map(_is_numbered, labels.names)):
        rows = np.flatnonzero(np.isin(labels.codes, words))
        word, place = labels.names[labels.codes[rows[0]]], where(table.place(rows[0]), len(rows))
        raise OddsmithError(code, column=name, value=f'"{word}"', rows=place)


def _is_numbered(label: str) -> bool:
    return label.lower() not in MISSING_WORDS and any(map(str.isdigit, label))


def _strata(table: Table, name: str) -> Labels:
    _refuse_blanks("no_stratum", table, name, strata := labels_of(table.column(name)))
    return strata


def _with_strata(rows: Extract, table: Table, recipe: Recipe) -> Extract:
    strata = (
        _strata(table, recipe.strata) if recipe.strata else Labels(np.zeros(len(table.frame), np.int8), ("",))
    )
    sizes = _role_numbers(table, recipe.fpc, "fpc") if recipe.fpc else None
    if recipe.fpc and sizes is not None:
        _check_sign(table, recipe.fpc, sizes, "fpc")
    sample = rows.sample.with_sampling(stratum_keys=label_keys(strata))
    return replace(rows, sample=sample, strata=strata, population_sizes=sizes)


def cluster_keys(recipe: Recipe, table: Table) -> Ints | None:
    """For new rows, a number for each one's cluster or group that is the same in every batch, if the table says."""
    names = list(filter(None, [recipe.grouping, recipe.strata]))
    if not recipe.grouping or len(headers := match_names(names, table.types)) < len(names):
        return None
    return reduce(join_keys, (label_keys(labels_of(table.frame[headers[name]])) for name in names))


def types_with_outcome(record: Record) -> dict[str, ColumnType]:
    """The stored types with which to read new rows that have outcomes."""
    return stored_types(record) | {record.outcome.column: record.outcome.type}


def sample_with_outcomes(record: Record, table: Table) -> Sample:
    """Every row of new data for a fitted model, with NaN for a missing outcome.

    Weights and named clusters are used where the table has their columns. Predictors may have gaps and unseen levels.
    """
    recipe = record.recipe
    headers = match_names(recipe.roles.values(), table.types)
    present = {role: headers.get(getattr(recipe, role)) for role in _OPTIONAL_ROLES}
    if recipe.strata and not present["strata"]:  # The clusters' codes mean nothing without their strata.
        present["cluster"] = None
    present["random_intercept"] = (
        None  # A blank is a group that is not known, and `cluster_keys` reads the rest.
    )
    if record.repeats:  # An identifier that was found, not named, may be blank.
        present["cluster"] = None
    columns, offset = read_inputs(Scorer(record).design, table)
    rows = _with_roles(table, msgspec.structs.replace(recipe, **present), columns, offset)
    sample = rows.with_outcome(record.outcome)
    if rows.is_outside is not None:
        sample = sample.with_sampling(frequency=(~rows.is_outside).astype(np.float64))
    strays = np.isnan(sample.outcome) & rows.has_outcome
    if rows.labels is not None and strays.any() and not (recipe.event and recipe.non_event):
        row = int(strays.argmax())
        value = rows.labels.names[rows.labels.codes[row]]
        values = {"column": recipe.target, "value": value, "known": list(record.outcome.members)}
        place = where(table.place(row))
        raise OddsmithError("outcome_unknown", missing_advice([value]), rows=place, **values)
    return sample
