"""Newton's method for a penalised fit on a small dense matrix, where calls cost more than arithmetic does.

It takes only problems that behave well, and so does without the other solvers' safeguards: at any sign of trouble
it gives up, and they begin afresh.
"""

import math

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.conditioning import is_well_conditioned
from oddsmith.engine.loss import scores_each_class
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.precision import LOSS_ROUNDING
from oddsmith.engine.problem import Problem
from oddsmith.engine.rows import MemoryRows
from oddsmith.engine.solvers.exact_block import UNRESOLVED_PIVOT
from oddsmith.engine.solvers.line_search import SUFFICIENT_DECREASE, Secants, longest, shorter_share
from oddsmith.engine.solvers.pivoting import pivoted_minimum
from oddsmith.engine.solvers.preconditioners import regular_inverse
from oddsmith.engine.solvers.small_objective import Fitted, SmallObjective
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import QUADRATIC_REACH, Stopping, is_uphill

_WIDEST = 200  # Coefficients.
_MOST_PAIR_CELLS = 3_000_000  # Of the products of every two columns, which many classes need.
_MOST_STEPS, _MOST_TRIES = 30, 6
# Residuals near 0 are rounded here. That tells only beside a wild value, or where the classes are all but separated.
_WILD_SQUARE = 1e6  # A column's mean, in its typical values.
_LEAST_LOSS = 1e-4  # Of the first.
# A rare level with many events has little variance at first, and Newton's step would overshoot. Its squared residuals
# do not understate it, so they have this share in the Hessian while a step still gains that share of the loss.
_EMPIRICAL_SHARE, _LARGE_GAIN = 0.35, 0.05
_LEAST_UNEXPLAINED = 0.3  # The first step is lengthened by 1 / (1 - R²), as the linear discriminant's is.
# A Hessian is renewed once the typical row's log-odds have moved so far for each step that it costs, or so far in all.
_DRIFT_PER_STEP, _MOST_DRIFT = 0.17, 0.17
_MOST_SHIFT = 1.0  # Once any row's have moved further, it proves nothing,
_SLOW_RATE = 0.1  # and is renewed if a decrement is more than this share of the last.
_STEP_PRODUCTS, _CELL_PRODUCTS, _ROW_PRODUCTS = 400_000, 8, 100  # What a step costs, in those of a Hessian.


def suits_direct_newton(problem: Problem) -> bool:
    rows, loss = problem.rows, problem.loss
    if not isinstance(rows, MemoryRows) or problem.size > _WIDEST or problem.bounds is not None:
        return False
    if not isinstance(rows.whole.matrix, DenseMatrix) or rows.whole.offset is not None:
        return False
    has_few_pairs = rows.shape[0] * problem.width**2 <= 2 * _MOST_PAIR_CELLS
    if not scores_each_class(loss) or (problem.equations > 1 and (problem.has_lasso or not has_few_pairs)):
        return False
    penalty = problem.ridge + problem.lasso
    return problem.intercept and not penalty[0] and 0 < int(np.count_nonzero(penalty)) == problem.width - 1


def direct_newton(problem: Problem, stopping: Stopping) -> Solution | None:
    """None where it gives up."""
    assert isinstance(problem.rows, MemoryRows)
    block = problem.rows.whole
    with np.errstate(all="ignore"):
        objective = SmallObjective(problem, block)
        totals = problem.loss.class_totals(block.outcome, block.weights).tolist()
        is_tame = (objective.squares / problem.layout.scale**2).max() < _WILD_SQUARE * len(block)
        if not (is_tame and min(totals) > 0):
            return None
        start = np.zeros(len(objective.ridge))
        start[:: problem.width] = [math.log(total) - math.log(totals[0]) for total in totals[1:]]
        log_odds = start[:: problem.width, None].repeat(len(block), axis=1)
        return _search(objective, objective.at(start, log_odds), sum(totals), stopping)


def _search(objective: SmallObjective, here: Fitted, weight: float, stopping: Stopping) -> Solution | None:
    """`shift` bounds how far any row's log-odds have moved since the Hessian was true, and `drift` is typical."""
    problem, history, most_drift = objective.problem, [here.loss], _most_drift(objective)
    decrement = shift = drift = math.inf
    is_stale, step, gradient = True, here.point, here.point
    for _ in range(min(stopping.max_iterations, _MOST_STEPS)):
        gradient, last_gradient = objective.gradient(here), gradient
        if is_stale:
            is_far = decrement > _LARGE_GAIN * here.loss
            hessian, secants = objective.hessian(here, _EMPIRICAL_SHARE if is_far else 0.0), Secants()
            solve = None if problem.has_lasso else regular_inverse(hessian.copy(), UNRESOLVED_PIVOT)
            shift, drift = math.inf if is_far else 0.0, 0.0
        elif solve:
            secants.learn(step, gradient - last_gradient)
        if solve:
            step = secants.step(gradient, solve)
        elif (
            problem.has_lasso
            and (end := pivoted_minimum(hessian, gradient, here.point, problem.lasso)) is not None
        ):
            step = end - here.point
        else:
            return None
        change = objective.log_odds(step)
        reach = longest(change) * min(objective.others, 2)
        decrement, before = -problem.slope(here.point, gradient, step), decrement
        if is_uphill(decrement, history[0]):
            return None
        if reach < QUADRATIC_REACH and shift <= _MOST_SHIFT:
            # No row's variance has changed by more than the exponential of its move, which bounds what is left.
            left = decrement * (math.expm1(shift + reach / 2) + objective.blur) ** 2
            enough = stopping.enough(problem, here.loss)
            if left <= enough or stopping.is_last_step(problem, here.loss, decrement, before):
                if objective.stiffness * UNRESOLVED_PIVOT > 1 and not is_well_conditioned(
                    hessian, UNRESOLVED_PIVOT
                ):
                    return None
                point = problem.from_reference((here.point + step).reshape(objective.others, -1))
                return Solution.at(point, [*history, here.loss - decrement / 2], "converged")
        length = 1.0
        if solve and len(history) == 1:
            length /= max(1 - decrement / (weight * objective.others), _LEAST_UNEXPLAINED)
        move = _line_search(objective, here, step, change, -decrement, length, LOSS_ROUNDING * history[0])
        if move is None or not move[1].loss > _LEAST_LOSS * history[0]:
            return None
        length, here = move
        history.append(here.loss)
        step, shift = length * step, shift + length * reach
        drift += length * math.sqrt(abs(decrement) / here.loss)
        is_held_up = reach < QUADRATIC_REACH or decrement > _SLOW_RATE * before
        is_stale = drift > most_drift or (shift > _MOST_SHIFT and is_held_up)
    return None


def _most_drift(objective: SmallObjective) -> float:
    count, width = objective.values.shape
    step = _STEP_PRODUCTS + count * (_CELL_PRODUCTS * width + _ROW_PRODUCTS * objective.others)
    return min(_DRIFT_PER_STEP / 3 * count * len(objective.ridge) ** 2 / step, _MOST_DRIFT)


def _line_search(
    objective: SmallObjective,
    here: Fitted,
    step: Floats,
    change: Floats,
    slope: float,
    length: float,
    rounding: float,
) -> tuple[float, Fitted] | None:
    """Armijo's rule, on the `change` in the log-odds that the step makes."""
    for _ in range(_MOST_TRIES):
        if length == 1:
            there = objective.at(here.point + step, here.log_odds + change)
        else:
            there = objective.at(here.point + length * step, here.log_odds + length * change)
        if (rise := there.loss - here.loss) <= SUFFICIENT_DECREASE * length * slope + rounding:
            return length, there
        length *= shorter_share(length * slope, rise)
    return None
