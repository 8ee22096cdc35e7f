"""Finishes what a quicker method could not prove, by Newton's method with an exact block that grows as needed."""

from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.conditioning import is_well_conditioned
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.problem import Problem
from oddsmith.engine.rows import MemoryRows
from oddsmith.engine.solvers.certificate import LARGEST_BLOCK, block_excess, penalty_excess, quick_excess
from oddsmith.engine.solvers.curvature import Curvature
from oddsmith.engine.solvers.exact_block import UNRESOLVED_PIVOT, ExactBlock
from oddsmith.engine.solvers.line_search import line_search
from oddsmith.engine.solvers.proximal import SWEEPS, Finish, quadratic_minimum, working_set_step
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import Stopping, is_quadratic, is_separated

_FIRST_BLOCK, _GROWTH = 250, 2  # Coefficients. The first costs little more than a pass over the rows.
_SMALL_PROBLEM = 1000  # Coefficients that are taken whole from the start.
_GOOD_PROGRESS = 30  # An excess that falls by less in one step calls for a larger block.
_ACCURACY = 1e-3  # The share of the decrement that conjugate gradients may leave.
_PRODUCTS_WHILE_GROWING = 50  # More than these are better spent on a larger block.
# Where a weak penalty proves nothing and the block can grow no more, columns outside it are taken to keep this
# share of their curvature in every direction.
_ASSUMED_CURVATURE = 1e-6
# In which neither the loss nor the excess reaches a new low. Rounding has the last word.
_MOST_IDLE_STEPS = 10


@dataclass(frozen=True)
class BoundedStep:
    """A step, and the certificate's excess at the point that it leads to, in the quadratic model."""

    step: Floats
    excess: float

    def proves(self, problem: Problem, stopping: Stopping, point: Floats, here: Evaluation) -> bool:
        """Whether the point that it starts from is near enough."""
        decrement = -problem.slope(point, here.gradient, self.step)
        is_small = self.excess <= 1 and abs(decrement) <= stopping.proven_share * here.loss
        return is_small and is_quadratic(problem, self.step, abs(decrement), here.loss)


def block_newton(problem: Problem, point: Floats, stopping: Stopping) -> Solution:
    here = problem.evaluate(point, False)
    history, size = [here.loss], _FIRST_BLOCK
    # Without a penalty only the whole Hessian proves anything, and without the rows only it is exact.
    needs_whole = problem.is_unpenalised or not isinstance(problem.rows, MemoryRows)
    if problem.size <= (LARGEST_BLOCK if needs_whole else _SMALL_PROBLEM):
        size = LARGEST_BLOCK
    least_excess = last_excess = last_decrement = np.inf
    idle = 0
    for _ in range(stopping.max_iterations):
        bounded = bounded_step(problem, stopping, point, here, size)
        step, excess = bounded.step, bounded.excess
        slope = problem.slope(point, here.gradient, step)
        is_proven = bounded.proves(problem, stopping, point, here)
        # Once the distance is bounded, a decrement that no longer halves is the gradient's rounding.
        if is_proven and not stopping.enough(problem, here.loss) < -slope < last_decrement / 2:
            return Solution.at(point + step, [*history, here.loss + slope / 2], "converged")
        if excess > max(1.0, last_excess / _GOOD_PROGRESS):
            size = min(_GROWTH * size, LARGEST_BLOCK)
        if (move := line_search(problem, point, here.loss, step, slope)) is None:
            return Solution.at(point, history, "converged" if is_proven else "stalled")
        step, here = move
        idle = 0 if here.loss < min(history) or excess < least_excess else idle + 1
        last_excess, least_excess, last_decrement = excess, min(excess, least_excess), -slope
        point = point + step
        history.append(here.loss)
        if is_separated(problem, history):
            break
        if idle > _MOST_IDLE_STEPS:
            # Where one class is all but ruled out in some rows, steps stay long and gain nothing. The penalty's
            # bound needs no quadratic to hold over them.
            is_near = excess <= 1 and quick_excess(problem, stopping, point, here) <= 1
            return Solution.at(point, history, "converged" if is_near else "stalled")
    return Solution.at(point, history)


def bounded_step(
    problem: Problem, stopping: Stopping, point: Floats, here: Evaluation, size: int = LARGEST_BLOCK
) -> BoundedStep:
    """Newton's step, exact in a block of up to `size` coefficients."""
    curvature = Curvature.at(problem, point)
    can_grow = size < min(LARGEST_BLOCK, problem.size)
    least_ridge = 0.0 if can_grow else _ASSUMED_CURVATURE * curvature.column_squares
    if not problem.is_smooth:
        block, step = _lasso_step(curvature, stopping, point, here, size)
        after = here._replace(gradient=here.gradient + curvature.hessian_product(step))
        return BoundedStep(step, penalty_excess(problem, stopping, point + step, after, block, least_ridge))
    block = ExactBlock.heaviest(curvature, point, np.ones(problem.width, bool), size)
    if block.is_whole:
        return BoundedStep(-block.solve(here.gradient), 0.0)
    rough = curvature.preconditioner()
    limit = {"most_products": _PRODUCTS_WHILE_GROWING} if can_grow else {}
    step = curvature.newton_step(here.gradient, lambda v: rough(v) + block.solve(v), _ACCURACY, 0.0, **limit)
    after = here._replace(gradient=here.gradient + curvature.hessian_product(step))
    return BoundedStep(step, block_excess(block, stopping, point + step, after, least_ridge))


def _lasso_step(
    curvature: Curvature, stopping: Stopping, point: Floats, here: Evaluation, size: int
) -> tuple[ExactBlock, Floats]:
    """Coordinate descent, and from there the model's minimum over the heaviest columns in play."""
    problem, lasso = curvature.problem, curvature.problem.tiled_lasso
    target: Floats = point + working_set_step(problem, stopping, Finish(), point, here)
    slopes = here.gradient + curvature.hessian_product(problem.project(target - point))
    in_play = problem.by_equation((point != 0) | (target != 0) | (np.abs(slopes) > lasso)).any(axis=0)
    block = ExactBlock.heaviest(curvature, point, np.asarray(in_play), size)
    at = block.places
    target[at] = quadratic_minimum(block.problem, block.hessian, slopes[at], target[at], SWEEPS)
    if problem.bounds is None and is_beyond_its_hessian(block.problem, block.hessian):
        target = _face_minimum(block, here.gradient, target)
        target[at] = block.problem.least_penalised(target[at])
    return block, problem.project(target - point)


def is_beyond_its_hessian(problem: Problem, hessian: Floats) -> bool:
    """Whether rounding in the Hessian could hide a direction that is worth its penalty."""
    penalty = problem.tile(problem.ridge + problem.lasso**2)
    is_heavy = (penalty > 0) & (hessian.diagonal() * UNRESOLVED_PIVOT > penalty)
    among = is_heavy | (penalty == 0)
    return bool(is_heavy.any()) and not is_well_conditioned(hessian[np.ix_(among, among)], UNRESOLVED_PIVOT)


def _face_minimum(block: ExactBlock, gradient: Floats, target: Floats) -> Floats:
    """Newton's step from `target` with its signs held, by the rows' curvature and not the Hessian's alone."""
    curvature, problem = block.curvature, block.curvature.problem
    lasso = problem.tiled_lasso
    slopes = gradient + curvature.hessian_product(problem.project(target - block.point))
    is_free = ((target != 0) | (np.abs(slopes) >= lasso))[block.places] & (block.hessian.diagonal() > 0)
    pull = slopes + lasso * np.where(target != 0, np.sign(target), -np.sign(slopes))
    while len(face := np.flatnonzero(is_free)):
        step = -block.inverse_among(face)(pull)
        if problem.slope(target, slopes, step) + step @ curvature.hessian_product(step) / 2 <= 0:
            return target + step
        # Crossing zero costs more than the step gains, so those that cross are held.
        crosses = ((lasso > 0) & (step != 0) & (target * (target + step) <= 0))[block.places]
        if not crosses[face].any():
            break
        is_free &= ~crosses
    return target
