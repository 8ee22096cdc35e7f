"""Effects on the scale of probability: average marginal effects, and risk over a variable's range."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, logit

from oddsmith.arrays import Floats, Ints
from oddsmith.design.factors import Curve
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Coefficient, Design
from oddsmith.design.variables import Columns, Values, Variable, as_numbers
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.errors import OddsmithError
from oddsmith.inference.coefficients import term_table
from oddsmith.inference.effects.predictors import (
    Predictors,
    as_column,
    centred_matrix,
    is_estimable,
)
from oddsmith.inference.intervals.delta_method import delta_columns
from oddsmith.measures.calibrators import Linear, apply_calibration
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.tables.levels import Labels
from oddsmith.threads import in_order, single_threaded_blas

# A central difference over this share of a standard deviation is good to about ten digits.
_NUDGE = 2e-5
_BLOCK_ROWS = 16_384
_MOST_POINTS = 10_000


def _has_errors(record: Record) -> bool:
    """One-vs-rest probabilities are normalised together, but the covariance between its models is unknown."""
    return record.uncertainty is not None and record.outcome.link != "ovr" and not record.design.has_text


def _risks(scorer: Scorer, log_odds: Floats) -> tuple[Floats, Floats]:
    """Probabilities (classes, rows), and their derivatives by the log-odds (classes, equations, rows)."""
    risks = np.atleast_2d(scorer.probabilities(log_odds))
    if scorer.record.outcome.link == "binary":
        slope = np.prod([own.slope for own in scorer.record.calibration if isinstance(own, Linear)])
        return risks, (slope * risks * (1 - risks))[None]
    own = np.eye(len(risks))[:, -len(log_odds) :, None]
    return risks, risks[:, None] * (own - risks[-len(log_odds) :])


def marginal_effects(
    fitted: FitResult, *, columns: str | Sequence[str] | None = None, level: float = 0.95
) -> pl.DataFrame:
    record, predictors = fitted.record, Predictors(fitted)
    if record.recipe.binning or not all(isinstance(own, Linear) for own in record.calibration):
        raise OddsmithError(
            "Marginal effects are slopes, but bins and isotonic calibration make the probability move in steps. "
            "Use risk_curve() or odds_ratios()."
        )
    variables, sample = predictors.chosen(columns), fitted.complete.sample
    nudges = {own.name: _NUDGE * predictors.deviation(own.name) for own in variables if own.role == "number"}
    names = [Coefficient(own.name, level) for own in variables for level in [*own.levels[1:]] or (None,)]
    weights = sample.row_weights
    total, scorer = weights.sum(), Scorer(record)
    classes = None if record.outcome.link == "binary" else record.outcome.classes
    shape = (len(names), len(classes) if classes else 1, 1 + record.coefficients.size * _has_errors(record))

    def sums(chosen: Ints) -> Floats:
        block = _Scenarios(scorer, predictors, sample.take(chosen), weights[chosen] / total)
        return np.reshape(
            [part for own in variables for part in block.effects(own, nudges.get(own.name))], shape
        )

    with single_threaded_blas():
        blocks = np.array_split(np.arange(len(sample)), -(-len(sample) // _BLOCK_ROWS))
        found = np.vstack(list(sum(in_order(sums, blocks), np.zeros(shape)).swapaxes(0, 1)))
    if _has_errors(record):
        found[~is_estimable(fitted, found[:, 1:])] = np.nan
    found[~np.isfinite(found).all(axis=1)] = np.nan
    return term_table(
        names,
        classes,
        delta_columns(fitted, found[:, 0], found[:, 1:] if _has_errors(record) else None, level),
    )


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
        return centred_matrix(record, record.design, self.sample.columns, len(self.sample))[0]

    def effects(self, variable: Variable, nudge: float | None) -> list[Floats]:
        """For each effect and class: its share of the estimate, followed by that of the gradient."""
        name, record, count = variable.name, self.scorer.record, len(self.sample)
        design = record.design.with_terms(self.predictors.terms_with(name))
        observed, positions = centred_matrix(record, design, self.sample.columns, count)
        coefficients = record.coefficients[:, positions]
        coefficients[:, 0] = 0.0
        others = self.log_odds - observed.matvec(coefficients)

        def mean_risk(values: Values, shares: Floats) -> Floats:
            own = centred_matrix(record, design, self.sample.columns | {name: values}, count)[0]
            risks, slopes = _risks(self.scorer, others + own.matvec(coefficients))
            if not _has_errors(record):
                return (risks @ shares)[:, None]
            slopes = (slopes * shares).reshape(-1, count)
            gradients = self.matrix.transpose_matvec(slopes)
            gradients[:, positions] = own.transpose_matvec(slopes)
            return np.column_stack([risks @ shares, gradients.reshape(len(risks), -1)])

        if nudge is None:
            reference, *rest = (
                mean_risk(Labels(np.zeros(count, np.int8), (level,)), self.shares)
                for level in variable.levels
            )
            return [own - reference for own in rest]
        below, above = _either_side(design, name, as_numbers(self.sample.columns[name]), nudge)
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = self.shares / (above - below)
            return [mean_risk(above, shares) - mean_risk(below, shares)]


def _either_side(design: Design, name: str, values: Floats, nudge: float) -> tuple[Floats, Floats]:
    """Near the edge of a logarithm's or a root's domain, the nudge shrinks with the room that is left."""
    values, nudges = values.astype(np.float64), np.full(len(values), nudge)
    for factor in (own for term in design.terms for own in term.factors if own.column == name):
        if isinstance(factor, Curve) and factor.function not in (None, "exp", "abs"):
            nudges = np.minimum(nudges, _NUDGE * (values + (factor.function == "log1p")))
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
    record, predictors = fitted.record, Predictors(fitted)
    variable, held = predictors.variable(column), predictors.settings(at)
    if variable.name in held:
        raise OddsmithError(
            f'"{variable.name}" is the variable that moves, so it cannot also be held at a value.'
        )
    if not (isinstance(points, int | np.integer) and 2 <= points <= _MOST_POINTS):
        raise OddsmithError(f"points must be a whole number from 2 to {_MOST_POINTS:,}, not {points!r}.")
    values = variable.levels or _grid(predictors, variable, points)
    count, scorer = len(values), Scorer(record)
    columns = {variable.name: as_column(variable, values)}
    for name, own in scorer.design.variables.items():
        if name != variable.name:
            setting = held[name] if name in held else "" if own.role == "text" else predictors.typical(name)
            columns[name] = as_column(own, [setting] * count)
    offset, sample = fitted.sample.offset, fitted.sample
    offset = None if offset is None else np.full(count, np.average(offset, weights=sample.weights))
    log_odds = scorer.scores(columns, count, offset).log_odds
    risks, (low, high) = (
        np.atleast_2d(scorer.probabilities(log_odds)),
        _band(fitted, columns, log_odds, level),
    )
    classes = (
        []
        if record.outcome.link == "binary"
        else [pl.Series("class", np.repeat(record.outcome.classes, count))]
    )
    results = {"probability": risks.ravel(), "ci_low": low, "ci_high": high}
    return pl.DataFrame(
        [
            *classes,
            pl.Series("term", [variable.name] * risks.size),
            pl.Series("level", values * len(risks) if variable.levels else [None] * risks.size, pl.String),
            pl.Series("value", [None] * risks.size if variable.levels else values * len(risks), pl.Float64),
            *(pl.Series(name, own, nan_to_null=True) for name, own in results.items()),
        ]
    )


def _grid(predictors: Predictors, variable: Variable, points: int) -> list[Any]:
    """The training range in even steps, or the values themselves where there are few."""
    distinct = predictors.distribution(variable.name).values
    low, high = variable.low or 0.0, variable.high or 0.0
    grid = (
        np.union1d(distinct, [low, high])
        if len(distinct) <= min(points, 10)
        else np.linspace(low, high, points)
    )
    return list(map(float, grid))


def _band(fitted: FitResult, columns: Columns, log_odds: Floats, level: float) -> tuple[Floats, Floats]:
    """Wald limits on each probability's log-odds, as `predict` gives."""
    record, count = fitted.record, log_odds.shape[1]
    scorer, is_binary = Scorer(record), record.outcome.link == "binary"
    risks, slopes = _risks(scorer, log_odds)
    if is_binary:
        centres, slopes = log_odds, np.ones_like(slopes)
    else:
        risks = np.clip(risks, 1e-300, 1 - 1e-16)
        centres, slopes = logit(risks), slopes / (risks * (1 - risks))[:, None]
    gradients = None
    if _has_errors(record):
        matrix, positions = centred_matrix(record, scorer.design, columns, count)
        rows = np.zeros((count, record.design.width))
        rows[:, positions] = matrix.dense()
        gradients = np.einsum("cer,rp->crep", slopes, rows).reshape(risks.size, -1)
    limits = delta_columns(fitted, centres.ravel(), gradients, level)
    low, high = (expit(apply_calibration(limits[name], record.calibration)) for name in ("ci_low", "ci_high"))
    return low, high
