"""How predicted log-odds relate to outcomes, and the calibrators that are learnt from that."""

import math

import numpy as np
from scipy.special import expit, logit

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.bernoulli import BERNOULLI
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.problem import Problem
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.engine.solvers.newton import newton
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.measures.calibrators import Isotonic, Linear
from oddsmith.measures.predictions import LEAST_SPREAD, Predictions
from oddsmith.measures.uncertainty import UNBOUNDED, UNDEFINED, Statistic

_EXACT = Stopping()
# The last step is still taken, so the error left is about the square of this.
_QUICK = Stopping(1e-2, final_hessian=False)
# Predictions that run against the outcome are flattened, never reversed.
_LEAST_SLOPE = 1e-3


def _solve(block: Block, stopping: Stopping) -> Solution:
    """The fit from a start that leaves the log-odds as they are: no intercept, and any slope at one."""
    width = block.matrix.shape[1]
    problem = Problem(MemoryRows(block), Layout.of_scale(np.ones(width)), BERNOULLI)
    # On extreme scores the curvature underflows and the step is infinite, which the solution's status reports.
    with np.errstate(over="ignore", invalid="ignore"):
        return newton(problem, np.array([0.0, 1.0][:width]), stopping)


def _regression(scores: Floats, outcome: Floats | Ints, weights: Floats, slope: float | None = None) -> Block:
    """A logistic regression on the log-odds: an intercept with a slope or, given one, an intercept alone."""
    ones = np.ones(len(scores))
    columns, offset = ([ones, scores], None) if slope is None else ([ones], slope * scores)
    return Block(DenseMatrix(np.array(columns).T), np.asarray(outcome, np.float64), weights, offset)


def _coefficients(block: Block, stopping: Stopping = _EXACT) -> list[float]:
    return list(map(float, _solve(block, stopping).require_convergence().coefficients))


def _statistic(block: Block, solution: Solution, place: int) -> Statistic:
    if solution.status != "converged":
        return UNDEFINED

    def covariances() -> Floats:
        return np.asarray(np.linalg.inv(solution.hessian)[place])

    def influence() -> Floats:
        fitted: Floats = expit(block.linear_predictor(solution.coefficients))
        return block.matrix.matvec(covariances()) * (block.outcome - fitted)

    value = float(solution.coefficients[place])
    return Statistic(value, influence, UNBOUNDED, model_variance=lambda: float(covariances()[place]))


def intercept_in_the_large(predictions: Predictions, *, exact: bool = True) -> Statistic:
    """The shift in log-odds that would make the expected events equal the observed."""
    if not 0 < np.count_nonzero(predictions.classes) < len(predictions):
        return UNDEFINED
    block = _regression(predictions.scores, predictions.classes, predictions.weights, 1.0)
    return _statistic(block, _solve(block, _EXACT if exact else _QUICK), 0)


def rate_shift(log_odds: Floats, outcome: Floats, weights: Floats) -> float:
    """The same shift, for bare arrays."""
    return _coefficients(_regression(log_odds, outcome, weights, 1.0), _QUICK)[0]


def recalibrate_log_odds(
    log_odds: Floats, outcome: Floats, weights: Floats | None, offset: Floats | None
) -> Floats:
    """The log-odds under the intercept and slope that fit best beside the offset, where there are any."""
    block = Block(DenseMatrix(np.column_stack([np.ones(len(log_odds)), log_odds])), outcome, weights, offset)
    best = _solve(block, Stopping(1e-4, watch_divergence=True))
    return block.matrix.matvec(best.coefficients) if best.status == "converged" else log_odds


def calibration_line(predictions: Predictions, *, exact: bool = True) -> tuple[Statistic, Statistic]:
    """The intercept and slope fitted together. They are undefined where the scores divide the outcomes."""
    ranking = predictions.ranking
    events, non_events = ranking.events.nonzero()[0], ranking.non_events.nonzero()[0]
    overlap = len(events) and len(non_events) and events[-1] > non_events[0] and non_events[-1] > events[0]
    if not overlap or ranking.scores[0] - ranking.scores[-1] < LEAST_SPREAD:
        return UNDEFINED, UNDEFINED
    block = _regression(predictions.scores, predictions.classes, predictions.weights)
    solution = _solve(block, _EXACT if exact else _QUICK)
    return _statistic(block, solution, 0), _statistic(block, solution, 1)


def platt(predictions: Predictions, slope: float = math.nan) -> Linear:
    """Platt's (1999) line, whose targets stop just short of 0 and 1 to keep it finite under separation.

    Given a `slope`, only the intercept is learnt.
    """
    scores, weights = predictions.scores, predictions.weights
    non_events, events = np.bincount(predictions.classes, predictions.counts, 2)
    targets = np.array([1 / (non_events + 2), (events + 1) / (events + 2)])[predictions.classes]
    if np.ptp(scores) <= LEAST_SPREAD:
        slope = 1.0
    elif math.isnan(slope):
        intercept, slope = _coefficients(_regression(scores, targets, weights))
        if slope >= _LEAST_SLOPE:
            return Linear("platt", intercept, slope)
    slope = max(slope, _LEAST_SLOPE)
    return Linear("platt", _coefficients(_regression(scores, targets, weights, slope))[0], slope)


def isotonic(predictions: Predictions) -> Isotonic:
    """Centred isotonic regression: a knot at the middle of each step, so that ranks between them survive.

    Each step gains one individual at the overall event rate, so that none is exactly 0 or 1.
    """
    from scipy.optimize import isotonic_regression

    ranking = predictions.ranking
    to_individuals = predictions.individuals / predictions.weights.sum()
    events, sizes = ranking.events[::-1], (ranking.events + ranking.non_events)[::-1]
    sums = np.array([events, sizes, sizes * ranking.scores[::-1]]) * to_individuals
    rate = events.sum() / sizes.sum()
    sums = np.add.reduceat(sums, isotonic_regression(sums[0] / sums[1], weights=sums[1]).blocks[:-1], axis=1)
    steps = isotonic_regression((sums[0] + rate) / (sums[1] + 1), weights=sums[1])
    starts = steps.blocks[:-1]
    _, sizes, scores = np.add.reduceat(sums, starts, axis=1)
    knots, values = (scores / sizes).tolist(), logit(steps.x[starts]).tolist()
    return Isotonic(knots, values) if len(knots) > 1 else Isotonic([knots[0], knots[0] + 1], values * 2)
