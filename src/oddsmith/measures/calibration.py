"""How predicted log-odds relate to outcomes, and the calibrators that are learnt from that."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from oddsmith.arrays import Floats
from oddsmith.engine.bernoulli import BERNOULLI
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.problem import Problem
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.engine.solvers.newton import newton
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.measures.calibrators import Isotonic, Linear
from oddsmith.measures.predictions import Predictions
from oddsmith.measures.uncertainty import UNBOUNDED, UNDEFINED, Statistic

_EXACT = Stopping()
# The last step is still taken, so the error left is about the square of this.
_QUICK = Stopping(1e-2, final_hessian=False)
# Predictions that run against the outcome are flattened, never reversed.
_LEAST_SLOPE = 1e-3
_LEAST_SPREAD = 1e-8


def _problem(block: Block) -> Problem:
    return Problem(MemoryRows(block), Layout.of_scale(np.ones(block.matrix.shape[1])), BERNOULLI)


@dataclass(frozen=True)
class _Regression:
    """A logistic regression on the log-odds: an intercept with a slope or, given one, an intercept alone."""

    block: Block
    solution: Solution

    @staticmethod
    def of(
        scores: Floats, outcome: Floats, weights: Floats, slope: float | None, stopping: Stopping
    ) -> "_Regression":
        columns = np.ones((2 if slope is None else 1, len(scores)))
        if slope is None:
            columns[1] = scores
            offset, start = None, np.array([0.0, 1.0])
        else:
            offset, start = slope * scores, np.zeros(1)
        block = Block(DenseMatrix(columns.T), outcome, weights, offset)
        problem = _problem(block)
        return _Regression(block, newton(problem, start, stopping))

    def statistic(self, place: int) -> Statistic:
        if self.solution.status != "converged":
            return UNDEFINED
        block, coefficients = self.block, self.solution.coefficients

        def column() -> Floats:
            return np.asarray(np.linalg.inv(self.solution.hessian)[place])

        def influence() -> Floats:
            fitted: Floats = expit(block.linear_predictor(coefficients))
            return block.matrix.matvec(column()) * (block.outcome - fitted)

        return Statistic(
            float(coefficients[place]), influence, UNBOUNDED, model_variance=lambda: float(column()[place])
        )


def intercept_in_the_large(scored: Predictions, *, exact: bool = True) -> Statistic:
    """The shift in log-odds that would make the expected events equal the observed."""
    if not 0 < np.count_nonzero(scored.classes) < len(scored):
        return UNDEFINED
    outcome = scored.classes.astype(np.float64)
    return _Regression.of(scored.scores, outcome, scored.weights, 1.0, _EXACT if exact else _QUICK).statistic(
        0
    )


def rate_shift(log_odds: Floats, outcome: Floats, weights: Floats) -> float:
    """The same shift, for bare arrays."""
    return float(
        _Regression.of(log_odds, outcome, weights, 1.0, _QUICK).solution.require_convergence().coefficients[0]
    )


def recalibrate_log_odds(
    log_odds: Floats, outcome: Floats, weights: Floats | None, offset: Floats | None
) -> Floats:
    """The log-odds under the intercept and slope that fit best beside the offset, where there are any."""
    block = Block(DenseMatrix(np.column_stack([np.ones(len(log_odds)), log_odds])), outcome, weights, offset)
    best = newton(_problem(block), np.array([0.0, 1.0]), Stopping(1e-4, watch_divergence=True))
    return block.matrix.matvec(best.coefficients) if best.status == "converged" else log_odds


def calibration_line(scored: Predictions, *, exact: bool = True) -> tuple[Statistic, Statistic]:
    """The intercept and slope fitted together. They are undefined where the scores divide the outcomes."""
    ranking = scored.ranking
    events, non_events = ranking.events.nonzero()[0], ranking.non_events.nonzero()[0]
    overlap = len(events) and len(non_events) and events[-1] > non_events[0] and non_events[-1] > events[0]
    if not overlap or ranking.scores[0] - ranking.scores[-1] < _LEAST_SPREAD:
        return UNDEFINED, UNDEFINED
    line = _Regression.of(
        scored.scores, scored.classes.astype(np.float64), scored.weights, None, _EXACT if exact else _QUICK
    )
    return line.statistic(0), line.statistic(1)


def platt(scored: Predictions) -> Linear:
    """Platt's (1999) targets stop just short of 0 and 1, which keeps the line finite under separation."""
    non_events, events = np.bincount(scored.classes, scored.counts, 2)
    targets = np.array([1 / (non_events + 2), (events + 1) / (events + 2)])[scored.classes]
    slope = 1.0
    if np.ptp(scored.scores) > _LEAST_SPREAD:
        intercept, slope = (
            _Regression.of(scored.scores, targets, scored.weights, None, _EXACT)
            .solution.require_convergence()
            .coefficients
        )
        if slope >= _LEAST_SLOPE:
            return Linear("platt", float(intercept), float(slope))
        slope = _LEAST_SLOPE
    shift = (
        _Regression.of(scored.scores, targets, scored.weights, slope, _EXACT)
        .solution.require_convergence()
        .coefficients[0]
    )
    return Linear("platt", float(shift), slope)


def isotonic(scored: Predictions) -> Isotonic:
    """Centred isotonic regression: a knot at the middle of each step, so that ranks between them survive.

    Each step gains one individual at the overall event rate, so that none is exactly 0 or 1.
    """
    from scipy.optimize import isotonic_regression

    ranking, to_individuals = scored.ranking, scored.individuals / scored.weights.sum()
    events, sizes = ranking.events[::-1], (ranking.events + ranking.non_events)[::-1]
    sums = np.array([events, sizes, sizes * ranking.scores[::-1]]) * to_individuals
    rate = events.sum() / sizes.sum()
    sums = np.add.reduceat(sums, isotonic_regression(sums[0] / sums[1], weights=sums[1]).blocks[:-1], axis=1)
    steps = isotonic_regression((sums[0] + rate) / (sums[1] + 1), weights=sums[1])
    starts = steps.blocks[:-1]
    _, sizes, scores = np.add.reduceat(sums, starts, axis=1)
    knots, values = (scores / sizes).tolist(), logit(steps.x[starts]).tolist()
    return Isotonic(knots, values) if len(knots) > 1 else Isotonic([knots[0], knots[0] + 1], values * 2)
