"""A maximum of the likelihood with the information there, and the best fits under linear constraints."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.cholesky import cholesky, solve
from oddsmith.engine.firth import Firth, has_stored_pairs, in_quickest_form
from oddsmith.engine.loss import OneEquationLoss, is_settled
from oddsmith.engine.objective import Objective, Restriction, dense_if_narrow, restrict
from oddsmith.engine.pattern import rows_key
from oddsmith.engine.problem import Problem
from oddsmith.engine.solvers.maximum_likelihood import solve_firth
from oddsmith.engine.solvers.newton import newton
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.engine.symmetric import Symmetric, as_array, congruence
from oddsmith.errors import ConvergenceError

# The loss is wrong by the square of the last step, so this leaves it exact to about twelve digits.
_STOPPING = Stopping(step=1e-6, final_hessian=False)
# Firth's search is looked at after so many iterations, and is done if their second half gained less than this.
_BURST, _NO_GAIN = 8, 1e-7
# With stored pairs the search is not done in bursts, and this leaves about as little gain.
_SPARSE_STEP = 1e-4
# In squared standard errors. So far out, the quadratic's guess can be worse than no slopes at all.
_FAR = 100


def inverse_information(information: Symmetric) -> Symmetric:
    if (factor := cholesky(information)) is None:
        raise ConvergenceError("singular_information")
    return factor.inverse()


@dataclass(frozen=True)
class Optimum:
    """The estimates and information, in the problem's basis. Under constraints, Firth's penalty stays whole."""

    problem: Problem
    coefficients: Floats
    information: Symmetric
    is_firth: bool = False

    @cached_property
    def quick_problem(self) -> Problem:
        """The same likelihood, for many of Firth's evaluations."""
        return in_quickest_form(self.problem) if self.is_firth else self.problem

    @property
    def objective(self) -> Objective:
        return Firth(self.quick_problem) if self.is_firth else self.problem

    @cached_property
    def loss(self) -> float:
        return self.objective.evaluate(self.coefficients, False).loss

    @cached_property
    def covariance(self) -> Symmetric:
        return inverse_information(self.information)

    @property
    def to_layout(self) -> Any:
        """Maps these coefficients to those of the layout's columns, end to end, and then the nuisance."""
        from scipy import sparse

        by_equation = [self.problem.basis.sparse_matrix] * self.problem.equations
        return dense_if_narrow(sparse.block_diag([*by_equation, np.eye(self.problem.loss.nuisance)], "csr"))

    def in_basis(self, weights: Any) -> Any:
        """Rows of weights on the layout's coefficients, as weights on these. They may leave out the nuisance.

        Here and below, rows may be dense or sparse.
        """
        problem = self.problem
        if absent := problem.equations * problem.layout.width + problem.loss.nuisance - weights.shape[1]:
            weights = np.pad(as_array(weights), [(0, 0), (0, absent)])
        return weights if problem.basis.is_identity else weights @ self.to_layout

    def nearest(self, point: Floats, constraints: Any, values: Floats | float) -> Floats:
        """The point nearest to `point`, as the information measures it, where the constraints take `values`."""
        multipliers = solve(congruence(constraints, self.covariance), values - constraints @ point)
        return np.asarray(point + self.covariance @ (multipliers @ constraints))

    def constrained_minimum(
        self, constraints: Any, origin: Floats, stopping: Stopping = _STOPPING
    ) -> Solution:
        """With `constraints @ coefficients` held as at `origin`."""
        plane = restrict(self.objective, constraints, origin)
        start = np.zeros(len(plane.scale))
        loss = self.problem.loss
        finer = loss.finer() if isinstance(loss, OneEquationLoss) else None
        if self.is_firth:
            solution = self._firth_minimum(plane, start, stopping)
        else:
            # Under too coarse a rule the gradient is not the loss's, and a search only crawls.
            brief = replace(stopping, max_iterations=_BURST) if finer else stopping
            solution = newton(plane, start, brief, hessian=plane.project(self.information))
        solution = replace(solution, coefficients=plane.point(solution.coefficients))
        if finer is None:
            return solution
        # The rule that was enough at the optimum may not be here.
        problem = replace(self.problem, loss=finer)
        if solution.converged and is_settled(
            solution.loss, problem.evaluate(solution.coefficients, False).loss
        ):
            return solution
        return replace(self, problem=problem).constrained_minimum(
            constraints, solution.coefficients, stopping
        )

    def minimum_at_zero(self, constraints: Any) -> Solution:
        """With every constraint at zero."""
        start = self.nearest(self.coefficients, constraints, 0.0)
        shift = start - self.coefficients
        is_far = shift @ self.information @ shift > _FAR
        if self.is_firth or is_far or not math.isfinite(self._loss_near_bounds(start)):
            flat = self.nearest(self.problem.null_start(), constraints, 0.0)
            start = min(start, flat, key=lambda point: self.objective.evaluate(point, False).loss)
        if isinstance(self.problem.loss, OneEquationLoss):
            start = self.problem.loss.restart(start)
        return self.constrained_minimum(constraints, start)

    @cached_property
    def _losses_at_zero(self) -> dict[bytes, float]:
        return {}

    def loss_at_zero(self, constraints: Any) -> float:
        """That of `minimum_at_zero`. It is kept, since a summary and a report ask for the same tests."""
        from scipy import sparse

        key = rows_key(sparse.csr_array(constraints))
        if key not in self._losses_at_zero:
            self._losses_at_zero[key] = self.minimum_at_zero(constraints).require_convergence().loss
        return self._losses_at_zero[key]

    def _loss_near_bounds(self, point: Floats) -> float:
        """Only nuisance parameters can leave their domain, so without them the rows are spared."""
        return self.objective.evaluate(point, False).loss if self.problem.loss.nuisance else 0.0

    def _firth_minimum(self, plane: Restriction, start: Floats, stopping: Stopping) -> Solution:
        """With wild values, rounding keeps the coefficients moving long after the loss has settled."""
        if has_stored_pairs(self.quick_problem):
            enough = replace(stopping, step=max(stopping.step, _SPARSE_STEP))
            solution = newton(plane, start, enough, exact_hessian=False, rescale=True)
            if solution.converged:
                return solution
            start = solution.coefficients
        burst = replace(stopping, max_iterations=_BURST)
        for _ in range(stopping.max_iterations // _BURST):
            solution = solve_firth(self.problem, start, burst, plane)
            if solution.converged or not solution.iterations:
                break
            if solution.history[-_BURST // 2 :][0] - solution.loss < _NO_GAIN:
                return replace(solution, status="converged")
            start = solution.coefficients
        return solution
