"""Methods that use no curvature: gradient descent, SAG, SAGA, and coordinate ascent on the dual.

Their steps say little about the distance left, so a Newton step measures it before they stop.
"""

from collections.abc import Callable

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine import kernels
from oddsmith.engine.matrices.array import ArrayMatrix
from oddsmith.engine.matrices.sparse import SparseMatrix
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.precision import TINY, reciprocal
from oddsmith.engine.problem import Problem, require_finite_sums
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.engine.solvers.block_newton import bounded_step
from oddsmith.engine.solvers.certificate import quick_excess
from oddsmith.engine.solvers.curvature import Curvature
from oddsmith.engine.solvers.proximal import Finish, working_set_step
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import Stopping

_BLOWN_UP = 1e100  # Log-odds past which the next evaluation could overflow.
_LAST_DIGITS = 1e-14  # Of the loss. So small a change is no progress, whatever the tolerance.
_CHECK_SPACING = 8  # A Newton step is dear, so after one that fails the search runs an eighth longer.
_CHECK_ACCURACY = 1e-2  # Two digits of the decrement tell whether to stop.
_POWER_ITERATIONS = 20  # Steps are stable up to twice the safe length, so a rough eigenvalue will do.
_SAGA_STEP = 0.5  # Of SAG's step, since SAGA's unbiased gradient is the noisier.


def _iterate(
    problem: Problem, point: Floats, stopping: Stopping, advance: Callable[[Floats, Evaluation], Floats]
) -> Solution:
    here = problem.evaluate(point, False)
    history, next_check = [here.loss], 0
    for iteration in range(stopping.max_iterations):
        point = advance(point, here)
        if not np.abs(point * problem.scale).max() < _BLOWN_UP:
            return Solution.at(np.nan_to_num(point), [*history, np.inf])
        here = problem.evaluate(point, False)
        history.append(here.loss)
        enough = stopping.enough(problem, here.loss)
        is_due = iteration >= next_check or iteration == stopping.max_iterations - 1
        if is_due and abs(history[-2] - here.loss) <= enough + _LAST_DIGITS * here.loss:
            if decrement(problem, point, here, stopping) <= enough and _is_proven(
                problem, point, here, stopping
            ):
                return Solution.at(point, history, "converged")
            next_check = iteration + 1 + iteration // _CHECK_SPACING
    return Solution.at(point, history)


def decrement(problem: Problem, point: Floats, here: Evaluation, stopping: Stopping) -> float:
    """Twice what Newton's step would gain: the squared distance left, in standard errors."""
    if not problem.is_smooth:
        step = working_set_step(problem, stopping, Finish(), point, here)
    else:
        curvature = Curvature.at(problem, point)
        negligible = _CHECK_ACCURACY * stopping.enough(problem, here.loss)
        step = curvature.newton_step(here.gradient, curvature.preconditioner(), _CHECK_ACCURACY, negligible)
    return -problem.slope(point, here.gradient, step)


def _is_proven(problem: Problem, point: Floats, here: Evaluation, stopping: Stopping) -> bool:
    if quick_excess(problem, stopping, point, here) <= 1:
        return True
    return bounded_step(problem, stopping, point, here).proves(problem, stopping, point, here)


def _whole(problem: Problem) -> Block:
    assert isinstance(problem.rows, MemoryRows)
    return problem.rows.whole


def gradient_descent(
    problem: Problem, start: Floats, stopping: Stopping, learning_rate: float | None
) -> Solution:
    """Steps of `learning_rate` times the gradient per unit of weight; by default, the longest that is always safe."""
    if learning_rate is None:
        rate = 1 / _steepest_curvature(problem)
    else:
        rate = learning_rate / float(_whole(problem).row_weights().sum())
    return _iterate(problem, start, stopping, lambda point, here: point - rate * here.gradient)


def _steepest_curvature(problem: Problem) -> float:
    """By power iteration at zero, where the Hessian of K classes is at least 2 / K of its greatest."""
    curvature = Curvature.at(problem, np.zeros(problem.size))
    vector = problem.project(np.random.default_rng(0).standard_normal(problem.size))
    for _ in range(_POWER_ITERATIONS):
        vector = curvature.hessian_product(vector / max(float(np.linalg.norm(vector)), TINY))
    return max(float(np.linalg.norm(vector)), TINY) * problem.loss.classes / 2


def _row_arrays(block: Block) -> tuple[Floats, Ints | None, Ints, Floats]:
    """Values, columns, row bounds and centres. Dense rows need no columns, and sparse ones have no centre."""
    matrix = block.matrix
    if isinstance(matrix, SparseMatrix):
        return (*matrix.arrays, np.empty(0))
    assert isinstance(matrix, ArrayMatrix)
    bounds = np.arange(len(block) + 1, dtype=np.uint64) * np.uint64(matrix.values.shape[1])
    return matrix.values.ravel(), None, bounds, matrix.centre


def _step_lengths(problem: Problem, curvatures: Floats) -> Floats:
    lengths = reciprocal(curvatures)
    if not problem.intercept:
        lengths[0] = 0.0
    return lengths


def stochastic_average(
    problem: Problem, start: Floats | None, stopping: Stopping, unbiased: bool, seed: int
) -> Solution:
    """SAG (Schmidt, Le Roux and Bach, 2017) or, when `unbiased`, SAGA (Defazio, Bach and Lacoste-Julien, 2014).

    Each column has its own step length, and long rows are drawn more often instead of shortening every step.
    A step touches only a row's stored values, as in Leblond, Pedregosa and Lacoste-Julien (2017).
    """
    block, rng = _whole(problem), np.random.default_rng(seed)
    matrix, arrays, weights = block.matrix, _row_arrays(block), block.row_weights()
    assert isinstance(matrix, ArrayMatrix | SparseMatrix)
    bend = problem.loss.max_variance
    diagonal = bend * matrix.moments(weights)[1] + problem.ridge
    require_finite_sums(diagonal)
    lengths = _step_lengths(problem, diagonal)
    sizes = bend * weights * kernels.row.row_sizes(arrays, lengths)
    typical = max(float(sizes.mean()), TINY)
    draws = np.maximum(np.ceil(sizes / typical), 1).astype(np.intp)
    pool = np.repeat(np.arange(len(block)), draws)
    lengths *= min(1 / (typical * len(pool)), 1.0) * (_SAGA_STEP if unbiased else 1.0)
    visits = kernels.row.column_visits(arrays, draws, len(lengths))
    spacing = len(pool) / np.maximum(visits, 1)
    memory, total = np.zeros((problem.equations, len(block))), np.zeros((problem.equations, len(lengths)))
    if start is not None:
        start = np.where(visits > 0, problem.by_equation(start), 0.0).ravel()
        observed = problem.loss.class_shares(block.outcome)[-problem.equations :]
        memory[:] = weights * (Curvature.at(problem, start).probabilities - observed)
        total[:] = matrix.transpose_matvec(memory)
    per_row = block.outcome, weights, len(pool) / draws
    reach = lengths * spacing
    per_column = lengths, reach, reach * problem.lasso, 1 / (1 + reach * problem.ridge)

    def advance(point: Floats, here: Evaluation) -> Floats:
        by_class, order = problem.by_equation(point).copy(), pool[rng.integers(len(pool), size=len(block))]
        kernels.row.average_epoch(arrays, order, per_row, per_column, by_class, memory, total, unbiased)
        return problem.project(by_class.ravel())

    return _iterate(problem, problem.null_start() if start is None else start, stopping, advance)


def dual_ascent(problem: Problem, stopping: Stopping, seed: int) -> Solution:
    """Yu, Huang and Lin (2011), for two classes with a ridge on every coefficient."""
    block, rng = _whole(problem), np.random.default_rng(seed)
    arrays, weights = _row_arrays(block), block.row_weights()
    lengths = _step_lengths(problem, problem.ridge)
    per_row = 2 * block.outcome - 1, weights, kernels.row.row_sizes(arrays, lengths), np.zeros(len(block))

    def advance(point: Floats, here: Evaluation) -> Floats:
        point = point.copy()
        kernels.row.dual_epoch(arrays, rng.permutation(len(block)), per_row, lengths, point)
        return point

    return _iterate(problem, np.zeros(problem.size), stopping, advance)
