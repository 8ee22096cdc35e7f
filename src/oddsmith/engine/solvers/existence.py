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
_SUSPICIOUS = 8.0
# Too wide for an exact test, such log-odds are taken as separation.
_CERTAIN = 15.0
_WIDEST_TESTED = 1000


def exact_maximum(problem: Problem, attempt: Solution) -> Solution:
    """Start again with aliased columns dropped and nearly collinear ones made orthogonal."""
    try:
        plain, solution = maximise(find_start(problem.without_penalty()))
    except ConvergenceError:
        return replace(attempt, status="stalled")
    point = problem.from_reference(plain.in_layout(solution.coefficients))
    found = Solution.after([*solution.history, solution.loss], point, converged=solution.separation is None)
    return replace(found, aliased=plain.basis.aliased, separation=solution.separation)


def decide_separation(problem: Problem, result: Solution) -> Solution:
    longest = problem.longest_log_odds(result.coefficients)
    if result.converged and longest < _SUSPICIOUS:
        return result
    if problem.size > _WIDEST_TESTED:
        found = Separation() if longest > _CERTAIN or is_complete(problem, result.coefficients) else None
    elif _is_near_optimum(problem, result.coefficients):
        found = None
    elif problem.intercept:
        found = exact_maximum(problem, result).separation
    else:
        slopes = np.arange(problem.layout.width) > 0
        direction = separating_direction(problem, slopes)
        found = None if direction is None else Separation()
    return result if found is None else replace(result, status="diverging", separation=found)


def _is_near_optimum(problem: Problem, point: Floats) -> bool:
    """A short Newton step shows that an optimum exists. A sample's Hessian is near enough to tell."""
    sample = [problem.rows, *subsamples(problem)][-1]
    hessian = replace(problem, source=sample).evaluate(point, True).hessian
    factor = None if hessian is None else cholesky(hessian)
    if factor is None or factor.smallest_pivot() < 1e-8:
        return False
    return bool(np.abs(factor.solve(problem.evaluate(point, False).gradient) * problem.scale).max() < 5e-3)
