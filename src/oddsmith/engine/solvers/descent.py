"""L-BFGS and Newton-CG, both preconditioned, for a smooth objective too wide for its Hessian."""

from collections.abc import Callable
from dataclasses import dataclass, field

from oddsmith.arrays import Floats
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.problem import Problem
from oddsmith.engine.solvers.curvature import Curvature, Inverse, damped_inverse
from oddsmith.engine.solvers.line_search import Secants, line_search
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import Stopping, is_quadratic

_REMEMBERED_NUMBERS = 1_000_000


def descend(
    problem: Problem, point: Floats, stopping: Stopping, direction: Callable[[Floats, Evaluation], Floats]
) -> Solution:
    """Follow `direction`, an approximate Newton step, until its decrement is negligible."""
    here = problem.evaluate(point, False)
    history, last = [here.loss], 0.0
    for _ in range(stopping.max_iterations):
        step = direction(point, here)
        slope = problem.slope(point, here.gradient, step)
        last, before = -slope, last
        if stopping.is_last_step(problem, here.loss, last, before) and is_quadratic(
            problem, step, last, here.loss
        ):
            return Solution.after([*history, here.loss + slope / 2], point + step, converged=True)
        if (found := line_search(problem, point, here.loss, step, slope)) is None:
            break
        point, here = point + found[0], found[1]
        history.append(here.loss)
        if here.loss <= 1e-9 * history[0] and problem.is_unpenalised:
            break  # The classes are separated, and the loss would fall for ever.
    return Solution.after(history, point)


def damped_newton(problem: Problem, start: Floats, stopping: Stopping) -> Solution:
    """For a Hessian that is singular to working precision. Along its flat directions any point will do."""

    def direction(point: Floats, here: Evaluation) -> Floats:
        hessian = problem.evaluate(point, True).hessian
        assert hessian is not None
        return -problem.project(damped_inverse(hessian)(here.gradient))

    return descend(problem, start, stopping, direction)


def newton_cg(problem: Problem, start: Floats, stopping: Stopping) -> Solution:
    def direction(point: Floats, here: Evaluation) -> Floats:
        curvature = Curvature.at(problem, point)
        inverse = curvature.preconditioner()
        # The nearer the optimum, the truer the quadratic model and the more it repays an exact solution.
        distance = max(0.0, float(here.gradient @ inverse(here.gradient))) / max(here.loss, 1e-300)
        accuracy = min(0.03, max(distance, 1e-6))
        return curvature.newton_step(
            here.gradient, inverse, accuracy, stopping.enough(problem, here.loss) / 10
        )

    return descend(problem, start, stopping, direction)


def lbfgs(problem: Problem, start: Floats, stopping: Stopping) -> Solution:
    return descend(problem, start, stopping, _QuasiNewton(problem).direction)


@dataclass
class _QuasiNewton:
    """Secant corrections to a preconditioner that is renewed when the fit has moved on."""

    problem: Problem
    secants: Secants = field(default_factory=Secants)
    inverse: Inverse | None = None
    last: tuple[Floats, Floats] | None = None
    renewed_at_loss: float = 0.0
    age: int = 0
    has_blocks: bool = False

    def direction(self, point: Floats, here: Evaluation) -> Floats:
        if self.last is not None:
            self.secants.learn(point - self.last[0], here.gradient - self.last[1])
            del self.secants.pairs[: -min(20, max(5, _REMEMBERED_NUMBERS // len(point)))]
        self.last, self.age = (point, here.gradient), self.age + 1
        # Renewal costs the secants, which new blocks repay sooner than a new diagonal does.
        least_age, least_fall = (3, 1.03) if self.has_blocks else (4, 1.1)
        moved = self.age >= least_age and self.renewed_at_loss > least_fall * here.loss
        if self.inverse is None or moved or self.age > 30:
            if moved:
                self.secants.pairs.clear()
            self.inverse = None  # Frees the old factors before the new ones are made.
            curvature = Curvature.at(self.problem, point)
            self.inverse, self.has_blocks = curvature.preconditioner(), curvature.has_blocks
            self.renewed_at_loss, self.age = here.loss, 0
        inverse, factor = self.inverse, 1.0
        if self.secants.pairs:
            _, change, product = self.secants.pairs[-1]
            factor = product / max(float(change @ inverse(change)), 1e-300)
        return self.secants.step(here.gradient, lambda vector: factor * inverse(vector))
