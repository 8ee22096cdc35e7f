"""The best fit under linear constraints, found from the free fit without touching the design."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.objective import Objective, Restriction, restrict
from oddsmith.engine.solvers.maximum_likelihood import null_start, solve_firth
from oddsmith.engine.solvers.newton import Solution, Stopping, newton
from oddsmith.inference.covariance import inverse_information
from oddsmith.model.fitted import FitResult, Solved

# The loss is wrong by the square of the last step, so this leaves it exact to about twelve digits.
_STOPPING = Stopping(tolerance=1e-6, final_hessian=False)
_BURST, _SETTLED = 8, 1e-7


@dataclass(frozen=True)
class Peak:
    """An objective and its minimum. A Firth objective keeps the whole design's penalty under any constraint."""

    solved: Solved
    objective: Objective
    is_firth: bool = False

    @staticmethod
    def of(fitted: FitResult) -> "Peak":
        solved, is_firth = fitted.solved[0], fitted.record.statistics.method == "firth"
        return Peak(solved, solved.problem.firth() if is_firth else solved.problem.likelihood(), is_firth)

    @cached_property
    def loss(self) -> float:
        return self.objective.evaluate(self.solved.coefficients, False).loss

    @cached_property
    def covariance(self) -> Floats:
        return inverse_information(self.solved.information)

    def in_solver_terms(self, weights: Floats) -> Floats:
        """Rows of weights on the record's centred coefficients, as weights on the solver's."""
        return weights if self.solved.problem.basis.is_identity else weights @ self.solved.to_centred

    def moved(self, point: Floats, constraints: Floats, values: Floats | float) -> Floats:
        """The point nearest to `point`, as the information measures it, where the constraints take `values`."""
        along = constraints @ self.covariance
        return point + np.linalg.solve(along @ constraints.T, values - constraints @ point) @ along

    def held(self, constraints: Floats, origin: Floats, stopping: Stopping = _STOPPING) -> Solution:
        """The minimum with `constraints @ coefficients` held as at `origin`."""
        plane = restrict(self.objective, constraints, origin)
        start = np.zeros(len(plane.scale))
        if self.is_firth:
            found = self._firth_minimum(plane, start, stopping)
        else:
            found = newton(plane, start, stopping, hessian=plane.project(self.solved.information))
        return replace(found, coefficients=plane.point(found.coefficients))

    def _firth_minimum(self, plane: Restriction, start: Floats, stopping: Stopping) -> Solution:
        """With wild values, rounding keeps the coefficients moving long after the loss has settled."""
        burst = replace(stopping, most_iterations=_BURST)
        for _ in range(stopping.most_iterations // _BURST):
            found = solve_firth(self.solved.problem, start, burst, lambda own: replace(plane, inner=own))
            if found.status == "converged" or len(found.history) == 1:
                break
            if found.history[-_BURST // 2 :][0] - found.loss < _SETTLED:
                return replace(found, status="converged")
            start = found.coefficients
        return found

    def at_zero(self, constraints: Floats) -> Solution:
        """The minimum where every constraint is zero."""
        problem = self.solved.problem
        start = self.moved(self.solved.coefficients, constraints, 0.0)
        distance = (shift := start - self.solved.coefficients) @ self.solved.information @ shift
        if self.is_firth or distance > 100:
            # So far out, the quadratic's guess can be worse than no slopes at all.
            flat = self.moved(null_start(problem.rows, problem.classes), constraints, 0.0)
            start = min(start, flat, key=lambda point: self.objective.evaluate(point, False).loss)
        return self.held(constraints, start)
