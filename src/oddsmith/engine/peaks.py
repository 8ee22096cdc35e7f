"""Under complete separation Firth's penalised likelihood has a peak for each of several ways to divide the rows."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.firth import Firth, evaluation_work
from oddsmith.engine.problem import Problem
from oddsmith.engine.solvers.maximum_likelihood import EXACT_FIRTH_STEP, firth_from
from oddsmith.engine.solvers.newton import newton
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import Stopping

_HIGHER = 1e-3  # In log-likelihood. Two brief searches that end on one peak differ by less.
BRIEF_CLIMB = Stopping(step=0.01, final_hessian=False, max_iterations=25)
_MOST_WORK = 1e9  # Of an evaluation for each coefficient. A round of searches takes about twenty times that.
_MOST_ROUNDS = 5
_STEEP = 10.0  # Log-odds for a column's spread. Few rows are then in doubt, and other rows could be instead.


def has_several_peaks(problem: Problem, estimate: Floats) -> bool:
    """Whether the likelihood still rises far beyond Firth's estimate, as it does under complete separation."""
    return problem.evaluate(2 * estimate, False).loss <= problem.evaluate(estimate, False).loss


def highest_peak(problem: Problem, solution: Solution) -> Solution:
    """Climbs again from where each coefficient is zero, which is where its test will look for a peak."""
    if problem.width * evaluation_work(problem) > _MOST_WORK:
        return solution
    is_steep = np.abs(solution.coefficients * problem.scale).max() > _STEEP
    if not (is_steep or has_several_peaks(problem, solution.coefficients)):
        return solution
    for _ in range(_MOST_ROUNDS):
        starts = _with_each_at_zero(problem, solution.coefficients)
        found = (newton(Firth(problem), start, BRIEF_CLIMB, exact_hessian=False) for start in starts)
        best = min(found, key=lambda other: other.loss, default=solution)
        if best.loss > solution.loss - _HIGHER:
            break
        best = firth_from(problem, best.coefficients, Stopping(EXACT_FIRTH_STEP, final_hessian=False))
        if not best.converged:
            break
        solution = best
    return solution


def _with_each_at_zero(problem: Problem, estimate: Floats) -> Floats:
    """A row for each coefficient: the nearest such point, as the information measures it."""
    factor = cholesky(np.asarray(problem.evaluate(estimate, True).hessian))
    if factor is None:
        return np.empty((0, len(estimate)))
    covariance = np.asarray(factor.inverse())
    return np.asarray(estimate - covariance * (estimate / covariance.diagonal())[:, None])
