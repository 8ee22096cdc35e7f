"""Bounds on how far an objective is above its minimum, which owe nothing to a preconditioner.

An approximate Newton step sees no gain along a direction whose curvature it overrates. These bounds use only
curvature that is surely there: the penalty's, and that of columns or rows whose Hessian has been formed.
Each is given as an excess: the bound over what the `Stopping` allows, so that up to 1 is proof.
"""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.precision import TINY
from oddsmith.engine.problem import Problem
from oddsmith.engine.rows import MemoryRows
from oddsmith.engine.solvers.curvature import Curvature, transpose_matvec
from oddsmith.engine.solvers.exact_block import UNRESOLVED_PIVOT, ExactBlock
from oddsmith.engine.solvers.preconditioners import damped_inverse
from oddsmith.engine.solvers.stopping import Stopping

LARGEST_BLOCK = 4000  # Coefficients. Their Hessian takes 128 MB.
# Leaving out rows loosens a bound by their stride, and leaves a poor Hessian unless each column keeps several.
_SHORTEST_STRIDE, _LONGEST_STRIDE, _ROWS_PER_COLUMN = 3, 100, 5


def penalty_excess(
    problem: Problem,
    stopping: Stopping,
    point: Floats,
    here: Evaluation,
    block: ExactBlock | None = None,
    least_ridge: Floats | float = 0.0,
) -> float:
    """By the duality gap, where the intercepts and any `block` are at their best given the rest.

    A ridge bounds the decrement by sum(violation² / ridge). Under a lasso, the gap as a share of the objective
    is at most twice the greatest violation / lasso.
    """
    gradient, lasso = here.gradient, problem.tiled_lasso
    if problem.is_smooth:
        violations = np.abs(gradient)
    elif problem.bounds is None:
        held = np.abs(gradient + lasso * np.sign(point))
        violations = np.where(point == 0, np.maximum(np.abs(gradient) - lasso, 0.0), held)
    else:
        violations = problem.bounds.violations(point, gradient, lasso)
    if block is not None:
        violations[block.places] = 0.0
    elif _has_free_intercept(problem):
        violations[:: problem.width] = 0.0
    is_violated, allowed = violations != 0, stopping.proven_share

    def over(penalty: Floats) -> Floats:
        return np.divide(violations, penalty, out=np.zeros(len(penalty)), where=is_violated)

    with np.errstate(divide="ignore", over="ignore"):
        ridge = problem.tile(np.maximum(problem.ridge, least_ridge))
        by_ridge = float(violations.dot(over(ridge))) / (allowed * max(here.loss, TINY))
        if not problem.has_lasso:
            return by_ridge
        # This bound shrinks only as the distance does, so its square is what compares with a decrement.
        by_lasso = float(over(lasso).max() ** 2) / allowed
    return min(by_ridge, by_lasso)


def block_excess(
    block: ExactBlock, stopping: Stopping, point: Floats, here: Evaluation, least_ridge: Floats | float = 0.0
) -> float:
    """What Newton's step in a block without a lasso would gain, and the penalty's bound on the rest."""
    curvature, step = block.curvature, -block.solve(here.gradient)
    gain = -float(step @ here.gradient) / (stopping.proven_share * max(here.loss, TINY))
    if block.is_whole:
        return gain
    after = here._replace(gradient=here.gradient + curvature.hessian_product(step))
    return gain + penalty_excess(curvature.problem, stopping, point, after, block, least_ridge)


def quick_excess(
    problem: Problem, stopping: Stopping, point: Floats, here: Evaluation, curvature: Curvature | None = None
) -> float:
    """Takes no pass over the rows to fail. To succeed, it moves the intercepts to their best in one more product."""
    excess = penalty_excess(problem, stopping, point, here)
    if excess > 1 or not _has_free_intercept(problem):
        return excess
    curvature = curvature or Curvature.at(problem, point)
    pull, totals = here.gradient[:: problem.width], curvature.variances.sum(axis=1)
    if problem.equations == 1:
        step = -pull / max(totals[0], TINY)
        changes = curvature.variances * step
    else:
        shares = curvature.probabilities
        weighted = curvature.rows.whole.weigh(shares)
        among = -weighted @ shares.T
        np.fill_diagonal(among, totals)
        # A symmetric loss is flat along the intercepts' sum, and has no slope there.
        step = -damped_inverse(among + totals.min() if problem.loss.is_symmetric else among)(pull)
        changes = weighted * (step[:, None] - step @ shares)
    after = here._replace(gradient=here.gradient + transpose_matvec(curvature.rows, changes).ravel())
    gain = -float(step @ pull) / (stopping.proven_share * max(here.loss, TINY))
    return gain + penalty_excess(problem, stopping, point, after)


def sample_excess(problem: Problem, stopping: Stopping, point: Floats, here: Evaluation) -> float:
    """Every row and every pair of classes adds curvature, so some of them, not scaled up, bound the decrement.

    The pairs kept are those with the first class, which leaves a separate Gram matrix for each other class.
    """
    count, width = problem.rows.shape
    stride = min(_LONGEST_STRIDE, count // (_ROWS_PER_COLUMN * width))
    is_cheap = stride >= _SHORTEST_STRIDE and width <= LARGEST_BLOCK
    if not (problem.is_smooth and is_cheap and isinstance(problem.rows, MemoryRows)):
        return np.inf
    some, classes = problem.rows.whole[np.arange(0, count, stride)], problem.loss.classes
    shares = problem.loss.probabilities_and_variances(point, some)[0, 1 - classes :]
    first, free = np.maximum(1 - shares.sum(axis=0), 0.0), slice(0 if problem.intercept else 1, None)
    bound = 0.0
    for share, gradient in zip(shares, problem.by_equation(here.gradient)[1 - classes :], strict=True):
        gram = some.matrix.gram(some.weigh(first * np.abs(share))) + np.diag(problem.ridge / classes)
        factor = cholesky(gram[free, free])
        if factor is None or factor.smallest_pivot() < UNRESOLVED_PIVOT:
            return np.inf
        bound += float(gradient[free] @ factor.solve(gradient[free]))
    return bound / (stopping.proven_share * max(here.loss, TINY))


def _has_free_intercept(problem: Problem) -> bool:
    return problem.intercept and not (problem.ridge[0] or problem.lasso[0])
