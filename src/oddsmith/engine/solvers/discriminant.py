"""A start for two classes from the linear discriminant, which is the optimum where they are normal with one covariance.

Newton's first step from the intercept alone is least squares over the outcome's whole variance. The discriminant
divides by the variance that is left, and so goes further by 1 / (1 - R²).
"""

import math

from oddsmith.engine.bernoulli import BERNOULLI
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.problem import Problem, require_finite_sums
from oddsmith.engine.rows import MemoryRows
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.symmetric import plus_diagonal

_LEAST_UNEXPLAINED = 0.25  # Where less is left, it is the ridge and not the data that ends the step.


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
    point /= max(1 - explained / (events + others), _LEAST_UNEXPLAINED)
    point[0] += math.log(events / others)
    return Solution.at(point, [])
