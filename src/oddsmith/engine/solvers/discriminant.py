"""A start for two classes from the linear discriminant, which is the optimum where they are normal with one covariance.

Newton's first step from the intercept alone is least squares over the outcome's whole variance. The discriminant
divides by the variance that is left, and so goes further by 1 / (1 - R²).
"""

import math
from functools import partial

import numpy as np
from scipy.special import expit

from oddsmith.arrays import Floats
from oddsmith.engine.bernoulli import BERNOULLI, bernoulli
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.problem import Problem, require_finite_sums
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.symmetric import DiagonalLowRank, Symmetric, plus_diagonal

_LEAST_UNEXPLAINED = 0.25  # Where less is left, it is the ridge and not the data that ends the step.
_LEAST_UNEXPLAINED_WITH_LEVELS = 0.4  # With less, the step overshoots unless the columns are normal.
_LONGEST_MOVE = 1.0  # In log-odds. A level that has far to go is left to the safeguarded search.


def _lengthen(step: Floats, explained: float, weight: float, least_unexplained: float) -> Floats:
    return step / max(1 - explained / weight, least_unexplained)


def discriminant_start(problem: Problem) -> Solution | None:
    """None unless the rows are in memory with no offset, and the intercept alone is free of the ridge."""
    rows, ridge = problem.rows, problem.ridge
    if not (isinstance(rows, MemoryRows) and len(rows.blocks) == 1 and problem.loss == BERNOULLI):
        return None
    block, has_intercept = rows.whole, problem.intercept and problem.layout.has_intercept
    if block.offset is not None or not has_intercept or ridge[0] or not ridge[1:].all():
        return None
    others, events = BERNOULLI.class_totals(block.outcome, block.weights).tolist()
    if not (others > 0 and events > 0):
        return None
    share = events / (events + others)
    gram = block.matrix.gram(block.row_weights() * (share * (1 - share)))
    require_finite_sums(gram.diagonal())
    if (factor := cholesky(plus_diagonal(gram, ridge))) is None:
        return None
    scores = block.matrix.transpose_matvec(block.weigh(block.outcome - share))
    point = factor.solve(scores)
    explained = float(point.dot(scores))
    point[0] -= (explained / events - explained / others) / 2  # Midway between the classes' means.
    point = _lengthen(point, explained, events + others, _LEAST_UNEXPLAINED)
    point[0] += math.log(events / others)
    return Solution.at(point, [])


def start_from_gram(problem: Problem, gram: Symmetric) -> tuple[Floats, Symmetric | None]:
    """Where to begin maximum likelihood on rows that are not sampled, and the Hessian there if it comes free."""
    null = problem.null_start()
    if problem.loss != BERNOULLI or not problem.basis.is_identity:
        return null, None
    hessian = gram * expit(null[0]) * expit(-null[0])
    if isinstance(hessian, DiagonalLowRank):
        nearer = _start_with_levels(problem, null, hessian, float(gram.diagonal()[0]))
        return (null, hessian) if nearer is None else (nearer, None)
    return null, hessian


def _start_with_levels(
    problem: Problem, null: Floats, hessian: DiagonalLowRank, weight: float
) -> Floats | None:
    """The discriminant's coefficients, and then a step for each absorbed level by itself. None if they fit badly."""
    if (factor := cholesky(hessian)) is None:
        return None
    at_null = problem.evaluate(null, False)
    step = factor.solve(at_null.gradient)
    point = null - _lengthen(step, float(at_null.gradient @ step), weight, _LEAST_UNEXPLAINED_WITH_LEVELS)
    loss, (gradient, curvature) = problem.rows.fold(partial(_level_sums, point))
    levels = hessian.levels
    if not (loss < at_null.loss and (curvature[levels] > 0).all()):
        return None
    point[levels] -= np.clip(gradient[levels] / curvature[levels], -_LONGEST_MOVE, _LONGEST_MOVE)
    return point


def _level_sums(coefficients: Floats, block: Block) -> tuple[float, Floats]:
    """An indicator is its own square, so its sum of the variances is its curvature."""
    loss, *terms = map(block.weigh, bernoulli(block.linear_predictor(coefficients), block.outcome))
    return float(loss.sum()), block.matrix.transpose_matvec(np.array(terms))
