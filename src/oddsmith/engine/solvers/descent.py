"""L-BFGS and Newton-CG, both preconditioned, for a smooth objective too wide for its Hessian."""

from collections.abc import Callable
from dataclasses import dataclass, field

from oddsmith.arrays import Floats
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.problem import Limits, Penalised, Result
from oddsmith.engine.solvers.curvature import Curvature, Inverse, damped_inverse
from oddsmith.engine.solvers.line_search import Secants, line_search

_REMEMBERED_NUMBERS = 1_000_000


def descend(
    problem: Penalised, point: Floats, limits: Limits, direction: Callable[[Floats, Evaluation], Floats]
) -> Result:
    """Follow `direction`, an approximate Newton step, until its decrement is negligible."""
    here = problem.evaluate(point, False)
    history, last = [here.loss], 0.0
    for _ in range(limits.most_iterations):
        step = direction(point, here)
        slope = problem.slope(point, here.gradient, step)
        last, before = -slope, last
        if limits.is_last_step(problem, here.loss, last, before) and problem.is_modelled(
            step, last, here.loss
        ):
            return Result(point + step, True, [*history, here.loss + slope / 2])
        if (found := line_search(problem, point, here.loss, step, slope)) is None:
            break
        point, here = point + found[0], found[1]
        history.append(here.loss)
        if here.loss <= 1e-9 * history[0] and problem.is_unpenalised:
            break  # The classes are separated, and the loss would fall for ever.
    return Result(point, False, history)


def damped_newton(problem: Penalised, start: Floats, limits: Limits) -> Result:
    """For a Hessian that is singular to working precision. Along its flat directions any point will do."""

    def direction(point: Floats, here: Evaluation) -> Floats:
        hessian = problem.evaluate(point, True).hessian
        assert hessian is not None
        return -problem.project(damped_inverse(hessian)(here.gradient))

    return descend(problem, start, limits, direction)


def newton_cg(problem: Penalised, start: Floats, limits: Limits) -> Result:
    def direction(point: Floats, here: Evaluation) -> Floats:
        curvature = Curvature.at(problem, point)
        inverse = curvature.preconditioner()
        # The nearer the optimum, the truer the quadratic model and the more it repays an exact solution.
        distance = max(0.0, float(here.gradient @ inverse(here.gradient))) / max(here.loss, 1e-300)
        accuracy = min(0.03, max(distance, 1e-6))
        return curvature.newton_step(here.gradient, inverse, accuracy, limits.enough(problem, here.loss) / 10)

    return descend(problem, start, limits, direction)


def lbfgs(problem: Penalised, start: Floats, limits: Limits) -> Result:
    return descend(problem, start, limits, _QuasiNewton(problem).direction)


@dataclass
class _QuasiNewton:
    """Secant corrections to a preconditioner that is renewed when the fit has moved on."""

    problem: Penalised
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
