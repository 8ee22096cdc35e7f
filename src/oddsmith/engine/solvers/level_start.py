"""Where to begin a search with an absorbed category, for whose levels no sample of the rows can stand."""

from functools import partial

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.bernoulli import bernoulli
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.problem import Problem
from oddsmith.engine.rows import Block
from oddsmith.engine.symmetric import DiagonalLowRank

_MOST_EXPLAINED = 0.6  # Beyond this R², the discriminant's step overshoots unless the columns are normal.
_LONGEST_MOVE = 1.0  # In log-odds. A level that has far to go is left to the safeguarded search.


def discriminant_start(
    problem: Problem, null: Floats, hessian: DiagonalLowRank, weight: float
) -> Floats | None:
    """The linear discriminant's coefficients, and then a step for each level by itself. None if they fit badly.

    A fit leaves about 1 - R² of the variance that the `null` model has, so Newton's first step is that much too short.
    """
    if (factor := cholesky(hessian)) is None:
        return None
    at_null = problem.evaluate(null, False)
    step = factor.solve(at_null.gradient)
    point: Floats = null - step / (1 - min(float(at_null.gradient @ step) / weight, _MOST_EXPLAINED))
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
