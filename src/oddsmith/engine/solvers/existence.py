"""Without a penalty there may be no optimum, or many. A solver that merely stops cannot tell; this does."""

from dataclasses import replace

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.problem import Penalised, Result
from oddsmith.engine.separation import Separation, is_complete, separating_direction
from oddsmith.engine.solvers.maximum_likelihood import maximise, subsamples
from oddsmith.errors import ConvergenceError

# Under separation, a solver that has stopped gaining has left some row with longer log-odds than this.
_SUSPICIOUS = 8.0
# Too wide for an exact test, such log-odds are taken as separation.
_CERTAIN = 15.0
_WIDEST_TESTED = 1000


def settled_maximum(problem: Penalised, attempt: Result) -> Result:
    """Start again with aliased columns dropped and nearly collinear ones made orthogonal."""
    try:
        maximum = maximise(problem.rows, problem.layout, problem.classes)
    except ConvergenceError:
        return replace(attempt, converged=False)
    basis, solution = maximum.problem.basis, maximum.solution
    by_class = solution.coefficients.reshape(problem.classes - 1, -1) @ basis.matrix.T
    return Result(
        problem.from_reference(by_class),
        maximum.separation is None,
        [*solution.history, solution.loss],
        aliased=basis.aliased,
        separation=maximum.separation,
    )


def with_separation_decided(problem: Penalised, result: Result) -> Result:
    by_class = problem.against_reference(result.coefficients)
    longest = problem.longest_log_odds(result.coefficients)
    if result.converged and longest < _SUSPICIOUS:
        return result
    if problem.size > _WIDEST_TESTED:
        found = Separation() if longest > _CERTAIN or is_complete(problem.rows, by_class) else None
    elif _is_near_optimum(problem, result.coefficients):
        found = None
    elif problem.intercept:
        found = settled_maximum(problem, result).separation
    else:
        slopes = np.arange(problem.layout.width) > 0
        direction = separating_direction(problem.rows, problem.layout.scale, problem.classes, slopes)
        found = None if direction is None else Separation()
    return result if found is None else replace(result, converged=False, separation=found)


def _is_near_optimum(problem: Penalised, point: Floats) -> bool:
    """A short Newton step shows that an optimum exists. A sample's Hessian is near enough to tell."""
    sample = [problem.rows, *subsamples(problem.rows, problem.classes)][-1]
    hessian = replace(problem, rows=sample).evaluate(point, True).hessian
    factor = None if hessian is None else cholesky(hessian)
    if factor is None or factor.smallest_pivot() < 1e-8:
        return False
    return bool(np.abs(factor.solve(problem.evaluate(point, False).gradient) * problem.scale).max() < 5e-3)
