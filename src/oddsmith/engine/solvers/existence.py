"""Without a penalty there may be no optimum, or many. A solver that merely stops cannot tell; this does."""

from dataclasses import replace

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.problem import Problem
from oddsmith.engine.separation import Separation, is_complete, separating_direction
from oddsmith.engine.solvers.maximum_likelihood import find_start, maximise, subsamples
from oddsmith.engine.solvers.solution import Solution
from oddsmith.errors import ConvergenceError

# Under separation, a solver that has stopped gaining has left some row with longer log-odds than this.
SUSPICIOUS_LOG_ODDS = 8.0
_CERTAIN = 15.0  # Too wide for an exact test, such log-odds are taken as separation.
_WIDEST_TESTED = 1000  # Coefficients. The test needs their Hessian, and perhaps a linear programme.
_LEAST_PIVOT = 1e-8  # With a smaller one, a sample's Hessian says nothing about that direction.
_SHORT_STEP = 5e-3  # In log-odds. Under separation Newton's step stays near 1.


def exact_maximum(problem: Problem, attempt: Solution) -> Solution:
    """Start again with aliased columns dropped and nearly collinear ones made orthogonal."""
    try:
        plain, solution = maximise(find_start(problem.without_penalty()))
    except ConvergenceError:
        return replace(attempt, status="stalled")
    point = problem.from_reference(plain.in_layout(solution.coefficients))
    history = [*solution.history, solution.loss]
    maximum = Solution.at(point, history, "converged" if solution.separation is None else "stalled")
    return replace(maximum, aliased=plain.basis.aliased, separation=solution.separation)


def decide_separation(problem: Problem, solution: Solution) -> Solution:
    """The solution, marked as diverging if it has no optimum to reach."""
    if not problem.is_unpenalised:
        return solution
    longest = problem.longest_log_odds(solution.coefficients)
    if solution.converged and longest < SUSPICIOUS_LOG_ODDS:
        return solution
    if problem.size > _WIDEST_TESTED:
        is_separated = longest > _CERTAIN or is_complete(problem, solution.coefficients)
        separation = Separation() if is_separated else None
    elif _is_near_optimum(problem, solution.coefficients):
        separation = None
    elif problem.intercept:
        separation = exact_maximum(problem, solution).separation
    else:
        slopes = np.arange(problem.layout.width) > 0
        separation = None if separating_direction(problem, slopes) is None else Separation()
    return solution if separation is None else replace(solution, status="diverging", separation=separation)


def _is_near_optimum(problem: Problem, point: Floats) -> bool:
    """A short Newton step shows that an optimum exists. A sample's Hessian is near enough to tell."""
    sample = [problem.rows, *subsamples(problem)][-1]
    factor = cholesky(replace(problem, source=sample).hessian(point))
    if factor is None or factor.smallest_pivot() < _LEAST_PIVOT:
        return False
    step = factor.solve(problem.evaluate(point, False).gradient)
    return bool(np.abs(step * problem.scale).max() < _SHORT_STEP)
