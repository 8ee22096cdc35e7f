"""Effects on the scale of probability: average marginal effects, and risk over a variable's range."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import expit

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.factors import Curve, Factor
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Coefficient
from oddsmith.design.variables import Values, Variable, as_numbers, is_among
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.precision import TINY
from oddsmith.engine.rows import add
from oddsmith.errors import OddsmithError
from oddsmith.inference.coefficients import term_table
from oddsmith.inference.effects.interpolation import node_count, nodes_and_weights
from oddsmith.inference.effects.known_prevalence import with_known_prevalence
from oddsmith.inference.effects.odds_ratios import design_rows
from oddsmith.inference.effects.predictors import Predictors, as_column, centred_matrix, is_estimable
from oddsmith.inference.intervals.delta_method import delta_columns
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.model.scoring.recalibration import calibrated_limits, intercept_shift
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.model.scoring.wald_limits import has_skewed_limits, skewed_limits
from oddsmith.tables.levels import Labels
from oddsmith.threads import map_in_order, single_threaded_blas

# A central difference over this share of a standard deviation is good to about ten digits.
_NUDGE = 2e-5
_BLOCK_ROWS = 16_384
_MOST_POINTS = 10_000
# A number with no more values than this has its curve drawn at those values.
_FEW_VALUES = 10


def has_errors(record: Record) -> bool:
    """Probabilities draw on every equation, so their errors need one covariance for all."""
    has_covariance = record.uncertainty is not None and record.family.supports("likelihood")
    return has_covariance and not record.design.has_text


def _needs_gradients(record: Record) -> bool:
    """Without errors, they still show which effects rest on dropped columns."""
    return has_errors(record) or (bool(record.aliased) and not record.design.has_text)


def marginal_effects(
    fitted: FitResult, *, columns: str | Sequence[str] | None = None, level: float = 0.95
) -> pl.DataFrame:
    """A slope for a number, and a difference for a level or for the `step` between a number's only two values."""
    record = fitted.record
    record.family.require("absolute_risk")
    if record.recipe.binning:
        raise OddsmithError("marginal_effects_of_steps")
    predictors = Predictors(fitted)
    sample = predictors.complete_sample
    variables = predictors.select(columns)
    numbers = [variable for variable in variables if variable.role == "number"]
    ends = {found.name: (found.low, found.high) for found in numbers if predictors.is_two_valued(found.name)}
    nudges = {
        found.name: _NUDGE * predictors.deviation(found.name) for found in numbers if found.name not in ends
    }
    names = [Coefficient(found.name, label) for found in variables for label in found.levels[1:] or (None,)]
    shares = sample.row_weights / sample.row_weights.sum()
    scorer = Scorer(record, as_fitted=True)
    gradient_size = record.coefficients.size + len(record.nuisance) if _needs_gradients(record) else 0
    classes = len(record.family.probability_columns)
    shifts = {found.name: _LevelShifts.of(record, predictors, found) for found in variables}

    def sums(rows: Ints) -> tuple[Floats, ...]:
        block = _Scenarios(scorer, predictors, sample.take(rows), shares[rows])
        by_variable = (
            block.effects(found, nudges.get(found.name), shifts[found.name]) for found in variables
        )
        return tuple(np.reshape(effects, (-1, classes, 1 + gradient_size)) for effects in by_variable)

    with single_threaded_blas():
        blocks = np.array_split(np.arange(len(sample)), -(-len(sample) // _BLOCK_ROWS))
        totals = reduce(add, map_in_order(sums, blocks))
    by_class = [sparse.csr_array((0, 1 + gradient_size))]
    for place in range(classes):
        for variable, total in zip(variables, totals, strict=True):
            effects = total[:, place]
            if variable.stand_in is not None:
                effects = effects / (shares @ ~_is_code(variable, sample.columns[variable.name]))
            by_shift = shifts[variable.name]
            by_class.append(by_shift.effects(effects) if by_shift else sparse.csr_array(effects))
    rows = sparse.vstack(by_class, "csr")
    is_unknown = np.tile(_rests_on(record.aliased_main_effects, record, names), classes)
    is_unknown |= ~np.isfinite(rows.sum(axis=1))
    if gradient_size:
        is_unknown |= ~is_estimable(fitted, rows[:, 1 : 1 + record.coefficients.size])
    rows.data[np.repeat(is_unknown, np.diff(rows.indptr))] = 0.0
    estimates, gradients = rows[:, :1].toarray()[:, 0], rows[:, 1:] if has_errors(record) else None
    figures = delta_columns(with_known_prevalence(fitted), estimates, gradients, level)
    figures = {name: np.where(is_unknown, np.nan, values) for name, values in figures.items()}
    if record.on_bound:  # Its size was given, so there is nothing to test.
        is_held = _rests_on(record.on_bound, record, names)
        figures |= {name: np.where(is_held, np.nan, figures[name]) for name in figures if name != "estimate"}
    pairs = np.array([ends.get(name.term, (None, None)) for name in names] * classes, np.float64)
    low, high = pairs.reshape(-1, 2).T
    return term_table(names, record.family.labels, {"step": high - low, "from": low} | figures)


def _is_code(variable: Variable, values: Values) -> Bools:
    """A number's effect is averaged over the other rows, since a code cannot be nudged."""
    return is_among(as_numbers(values), variable.indicated.values())


def _rests_on(places: list[int], record: Record, names: Sequence[Coefficient]) -> Bools:
    """Whether each level, or with no level a number's slope, rests on one of these columns."""
    dropped = set()
    for place in places:
        column = record.design.term_at(place).columns[0]
        dropped |= {Coefficient(column, None), Coefficient(column, record.design.coefficients[place].level)}
    return np.array([name in dropped for name in names], bool)


@dataclass(frozen=True)
class _LevelShifts:
    """For a category whose levels only shift the log-odds, and are so many that their mean risks are interpolated.

    Attributes:
        places: Of the levels' coefficients. The first level may have none.
        weights: For each level, on the values at the `nodes`.
    """

    places: range
    nodes: Floats
    weights: Floats

    @staticmethod
    def of(record: Record, predictors: Predictors, variable: Variable) -> "_LevelShifts | None":
        term, *others = predictors.terms_with(variable.name)
        if others or len(term.factors) > 1 or not term.is_coded or len(record.coefficients) > 1:
            return None
        places = record.design.spans[term.name]
        shifts = np.pad(record.coefficients[0, places], (len(variable.levels) - len(places), 0))
        return _LevelShifts(places, *nodes_and_weights(shifts)) if node_count(shifts) < len(shifts) else None

    def effects(self, at_nodes: Floats) -> Any:
        """Sparse rows of each level's effect and gradient, from one class's mean risk and gradient at each node."""
        used = np.flatnonzero(at_nodes.any(axis=0))
        changes = (self.weights[1:] - self.weights[0]) @ at_nodes[:, used]
        count, width = len(changes), at_nodes.shape[1]
        rows, columns, values = (
            [np.repeat(np.arange(count), len(used))],
            [np.tile(used, count)],
            [changes.ravel()],
        )
        if width > 1:  # A level's own coefficient moves its rows as the intercept does.
            slopes = self.weights @ at_nodes[:, 1]
            rows.append(np.arange(count))
            columns.append(1 + np.array(self.places[-count:]))
            values.append(slopes[1:])
            if len(self.places) > count:
                rows.append(np.arange(count))
                columns.append(np.full(count, 1 + self.places.start))
                values.append(np.full(count, -slopes[0]))
        cells = np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))
        return sparse.csr_array(cells, (count, width))


@dataclass(frozen=True)
class _Scenarios:
    """Some rows, on which one variable at a time is given other values. `shares` are their weights in the mean."""

    scorer: Scorer
    predictors: Predictors
    sample: Sample
    shares: Floats

    @cached_property
    def log_odds(self) -> Floats:
        return self.scorer.scores(self.sample.columns, len(self.sample), self.sample.offset).log_odds

    @cached_property
    def matrix(self) -> Matrix:
        record = self.scorer.record
        return centred_matrix(record, record.design, self.sample.columns, len(self.sample))

    def effects(self, variable: Variable, nudge: float | None, shifts: _LevelShifts | None) -> list[Floats]:
        """For each effect and class: its share of the estimate, followed by that of the gradient.

        A number without a `nudge` has two values. Given `shifts`, these are the mean risks at their nodes.
        """
        record = self.scorer.record
        columns, count = self.sample.columns, len(self.sample)
        design = record.design.with_terms(self.predictors.terms_with(variable.name))
        positions = record.positions(design)
        coefficients = record.coefficients[:, positions]
        coefficients[:, 0] = 0.0
        other_terms = self.log_odds - centred_matrix(record, design, columns, count).matvec(coefficients)
        family, shift, equations = record.family, intercept_shift(record.calibration), len(coefficients)

        def mean_risk(values: Values, shares: Floats) -> Floats:
            scenario = centred_matrix(record, design, columns | {variable.name: values}, count)
            return mean_at(other_terms + scenario.matvec(coefficients), shares, scenario)

        def mean_at(log_odds: Floats, shares: Floats, scenario: Matrix | None = None) -> Floats:
            risks = family.risks(log_odds, shift)
            if not _needs_gradients(record):
                return (risks @ shares)[:, None]
            slopes = (
                family.risk_slopes(log_odds, shift)
                if has_errors(record)
                else np.ones((len(risks), equations, count))
            )
            by_equation = (slopes[:, :equations] * shares).reshape(-1, count)
            gradients = self.matrix.transpose_matvec(by_equation)
            gradients[:, positions[1:]] = scenario.transpose_matvec(by_equation)[:, 1:] if scenario else 0.0
            return np.column_stack(
                [risks @ shares, gradients.reshape(len(risks), -1), slopes[:, equations:] @ shares]
            )

        if shifts:
            return [mean_at(other_terms + node, self.shares) for node in shifts.nodes]
        if variable.levels:
            codes = np.zeros(count, np.int8)
            risks = [mean_risk(Labels(codes, (level,)), self.shares) for level in variable.levels]
            return [risk - risks[0] for risk in risks[1:]]
        numbers = as_numbers(columns[variable.name])
        if nudge is None:
            shares = np.where(_is_code(variable, numbers), 0.0, self.shares)
            low, high = (np.full(count, end, np.float64) for end in (variable.low, variable.high))
            return [mean_risk(high, shares) - mean_risk(low, shares)]
        factors = self.predictors.factors_of(variable.name)
        below, above = _either_side(factors, variable.with_stand_in(numbers).astype(np.float64), nudge)
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = np.where(_is_code(variable, numbers), 0.0, self.shares / (above - below))
            return [mean_risk(above, shares) - mean_risk(below, shares)]


def _either_side(factors: list[Factor], values: Floats, nudge: float) -> tuple[Floats, Floats]:
    """Near the edge of a logarithm's or a root's domain, the nudge shrinks with the room that is left."""
    nudges = np.full(len(values), nudge)
    for factor in factors:
        if isinstance(factor, Curve) and factor.function not in (None, "exp", "abs"):
            room = values + 1 if factor.function == "log1p" else values
            nudges = np.minimum(nudges, _NUDGE * room)
    return values - nudges, values + nudges


def risk_curve(
    fitted: FitResult,
    column: str,
    *,
    at: Mapping[str, Any] | None = None,
    points: int = 50,
    level: float = 0.95,
) -> pl.DataFrame:
    """The other variables are held `at` the values given, or else at their medians and commonest levels."""
    predictors = Predictors(fitted)
    record, sample = fitted.record, predictors.sample
    record.family.require("absolute_risk")
    variable = predictors.variable(column)
    held = predictors.settings(at)
    if variable.name in held:
        raise OddsmithError("curve_variable_held", column=variable.name)
    if not (isinstance(points, int | np.integer) and 2 <= points <= _MOST_POINTS):
        raise OddsmithError("curve_points", most=_MOST_POINTS, value=repr(points))
    values = variable.levels or _grid(predictors, variable, points)
    count = len(values)
    variables = predictors.design.variables
    fixed = {name: [predictors.held_value(name, held)] * count for name in variables if name != variable.name}
    settings = {name: fixed.get(name, values) for name in variables}
    columns = {name: as_column(other, settings[name]) for name, other in variables.items()}
    offset = sample.offset
    if offset is not None:
        offset = np.full(count, np.average(offset, weights=sample.weights))
    scorer = Scorer(record, as_fitted=True)
    log_odds = scorer.scores(columns, count, offset).log_odds
    names = [Coefficient(variable.name, value if variable.levels else None) for value in values]
    if variable.levels:
        log_odds[:, _rests_on(record.aliased_main_effects, record, names)] = np.nan
    rows = None
    if _needs_gradients(record):
        origin = np.eye(1, record.design.width)
        origin[0, scorer.positions] -= scorer.centre
        rows = (
            design_rows(record.design, scorer.design.terms, settings)
            + sparse.csr_array(origin)[np.zeros(count, int)]
        )
        finite = sparse.csr_array((np.nan_to_num(rows.data), rows.indices, rows.indptr), rows.shape)
        log_odds[:, ~is_estimable(fitted, finite)] = np.nan
    risks = scorer.probabilities(record.family.over_groups(log_odds))
    grid = np.full(risks.size, np.nan) if variable.levels else np.tile(values, len(risks))
    figures = {"value": grid, "probability": risks.ravel(), **_band(fitted, log_odds, rows, level)}
    return term_table(names, record.family.labels, figures)


def _grid(predictors: Predictors, variable: Variable, points: int) -> list[Any]:
    """The training range in even steps, or the values themselves where there are few."""
    distinct = predictors.distribution(variable.name).values
    low, high = variable.low or 0.0, variable.high or 0.0
    has_few = len(distinct) <= min(points, _FEW_VALUES)
    return list(map(float, np.union1d(distinct, [low, high]) if has_few else np.linspace(low, high, points)))


def _band(fitted: FitResult, log_odds: Floats, rows: Any, level: float) -> dict[str, Floats]:
    """The limits of each probability, as `predict` gives them, from the design's sparse `rows`."""
    family = fitted.record.family
    gradients = None
    if rows is not None and has_errors(fitted.record):
        risks = np.clip(family.risks(log_odds), TINY, np.nextafter(1.0, 0.0))
        slopes = family.risk_slopes(log_odds) / (risks * (1 - risks))[:, None]
        by_row, repeated = np.hstack(list(slopes)), sparse.vstack([rows] * len(risks), "csr")
        by_equation = [repeated.multiply(slope[:, None]) for slope in by_row[: len(log_odds)]]
        gradients = sparse.hstack([*by_equation, sparse.csr_array(by_row[len(log_odds) :].T)])
    limits = delta_columns(
        with_known_prevalence(fitted), family.logits(family.over_groups(log_odds)).ravel(), gradients, level
    )
    estimates, ends = limits["estimate"], (limits["ci_low"], limits["ci_high"])
    if has_skewed_limits(fitted.record):
        ends = skewed_limits(estimates, expit(estimates), limits["ci_high"] - estimates)
    low, high = expit(calibrated_limits(np.array(ends), fitted.record))
    return {"ci_low": low, "ci_high": high}
