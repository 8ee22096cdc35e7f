"""L-BFGS and Newton-CG, both preconditioned, for a smooth objective too wide for its Hessian."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from oddsmith.arrays import Floats
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.precision import TINY
from oddsmith.engine.problem import Problem
from oddsmith.engine.solvers.certificate import quick_excess, sample_excess
from oddsmith.engine.solvers.curvature import Curvature
from oddsmith.engine.solvers.line_search import Secants, line_search
from oddsmith.engine.solvers.schedule import Schedule
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import Stopping, is_quadratic, is_separated

# For a proof, a search runs as long again as it has, and these few steps more, unless the bound is this far off.
_LEAST_EXTRA_STEPS, _HOPELESS_EXCESS = 3, 1e8
_DISTANT_EXCESS = 100  # The steps to work this off cost more than a bound from a sample of the rows.
# The share of the decrement that conjugate gradients may leave, far from the optimum and near it.
_ROUGHEST_SOLVE, _FINEST_SOLVE = 0.03, 1e-6
_SOLVE_MARGIN = 10  # Their error must be this much smaller than the decrement at which the search stops.
# L-BFGS keeps as many secants as stay in cache, within the customary range.
_REMEMBERED_NUMBERS, _FEWEST_SECANTS, _MOST_SECANTS = 1_000_000, 5, 20


def descend(
    problem: Problem, point: Floats, stopping: Stopping, direction: Callable[[Floats, Evaluation], Floats]
) -> Solution:
    """Follow `direction`, an approximate Newton step, until its decrement is negligible and a bound agrees.

    Where the bound does not soon agree, the solution is "unproven".
    """
    here = problem.evaluate(point, False)
    history, decrement, arrival = [here.loss], 0.0, 0
    for iteration in range(1, stopping.max_iterations + 1):
        step = direction(point, here)
        slope = problem.slope(point, here.gradient, step)
        decrement, before = -slope, decrement
        is_last = stopping.is_last_step(problem, here.loss, decrement, before)
        if is_last and not arrival and is_quadratic(problem, step, decrement, here.loss):
            if not stopping.needs_proof:
                return Solution.at(point + step, [*history, here.loss + slope / 2], "converged")
            arrival = iteration
        if (move := line_search(problem, point, here.loss, step, slope)) is None:
            return Solution.at(point, history, "unproven" if arrival else "stalled")
        step, here = move
        point = point + step
        history.append(here.loss)
        if is_separated(problem, history):
            break
        if arrival:
            excess = quick_excess(problem, stopping, point, here)
            if excess > _DISTANT_EXCESS and iteration == arrival:
                excess = min(excess, sample_excess(problem, stopping, point, here))
            if excess <= 1:
                return Solution.at(point, history, "converged")
            if excess > _HOPELESS_EXCESS or iteration >= 2 * arrival + _LEAST_EXTRA_STEPS:
                return Solution.at(point, history, "unproven")
    return Solution.at(point, history)


def newton_cg(problem: Problem, start: Floats, stopping: Stopping) -> Solution:
    def direction(point: Floats, here: Evaluation) -> Floats:
        curvature = Curvature.at(problem, point)
        inverse = curvature.preconditioner()
        # The nearer the optimum, the truer the quadratic model and the more it repays an exact solution.
        distance = max(0.0, float(here.gradient @ inverse(here.gradient))) / max(here.loss, TINY)
        accuracy = min(_ROUGHEST_SOLVE, max(distance, _FINEST_SOLVE))
        negligible = stopping.enough(problem, here.loss) / _SOLVE_MARGIN
        return curvature.newton_step(here.gradient, inverse, accuracy, negligible)

    return descend(problem, start, stopping, direction)


def lbfgs(problem: Problem, start: Floats, stopping: Stopping) -> Solution:
    return descend(problem, start, stopping, _QuasiNewton(problem).direction)


@dataclass
class _QuasiNewton:
    """Secant corrections to a preconditioner that is renewed when the fit has moved on."""

    problem: Problem
    secants: Secants = field(default_factory=Secants)
    schedule: Schedule = field(default_factory=Schedule)
    last: tuple[Floats, Floats] | None = None

    def direction(self, point: Floats, here: Evaluation) -> Floats:
        if self.last is not None:
            self.secants.learn(point - self.last[0], here.gradient - self.last[1])
            remembered = min(_MOST_SECANTS, max(_FEWEST_SECANTS, _REMEMBERED_NUMBERS // len(point)))
            del self.secants.pairs[:-remembered]
        self.last = point, here.gradient
        curvature_here = partial(Curvature.at, self.problem, point)
        return self.schedule.direction(here.gradient, here.loss, self.secants, curvature_here)
