"""What Newton-type solvers share: a line search, and L-BFGS's memory of recent steps."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from scipy.linalg.blas import daxpy, ddot, dscal, idamax

from oddsmith.arrays import Floats
from oddsmith.engine.objective import Evaluation, Objective
from oddsmith.engine.precision import LOSS_ROUNDING, TINY

SUFFICIENT_DECREASE = 1e-4  # Armijo's constant, at its customary value.
_SHORTEST_SHARE, _LONGEST_SHARE = 0.1, 0.5  # Each retry is clearly shorter, but not uselessly so.
_MOST_TRIES = 50  # By then the step is in the last digit of the first.


@dataclass
class Secants:
    """Steps and the changes in gradient that they caused, which correct an approximate inverse Hessian."""

    pairs: list[tuple[Floats, Floats, float]] = field(default_factory=list)

    def learn(self, step: Floats, change: Floats) -> None:
        if (product := float(step.dot(change))) > 0:
            self.pairs.append((step, change, product))

    def step(self, gradient: Floats, solve: Callable[[Floats], Floats]) -> Floats:
        """L-BFGS's two loops around `solve`, which must return an array of its own. BLAS adds in place."""
        direction, shares = -gradient, []
        for step, change, product in reversed(self.pairs):
            shares.append(ddot(step, direction) / product)
            direction = daxpy(change, direction, a=-shares[-1])
        direction = solve(direction)
        for (step, change, product), share in zip(self.pairs, reversed(shares), strict=True):
            direction = daxpy(step, direction, a=share - ddot(change, direction) / product)
        return direction

    def scaled_step(self, gradient: Floats, solve: Callable[[Floats], Floats]) -> Floats:
        """With `solve` scaled to agree with the last secant."""
        if not self.pairs:
            return solve(-gradient)
        _, change, product = self.pairs[-1]
        factor = product / max(float(change.dot(solve(change))), TINY)
        return self.step(gradient, lambda vector: dscal(factor, solve(vector)))


def line_search(
    objective: Objective, point: Floats, loss: float, step: Floats, slope: float, hessian: bool = False
) -> tuple[Floats, Evaluation] | None:
    """Shorten the step until the loss falls enough (Armijo's rule), allowing for rounding in the loss.

    `slope` is the change that the whole step would make if the loss were linear.
    """
    for _ in range(_MOST_TRIES):
        there = objective.evaluate(point + step, hessian)
        rise = there.loss - loss
        if rise <= SUFFICIENT_DECREASE * min(slope, 0.0) + LOSS_ROUNDING * max(1.0, abs(loss)):
            return step, there
        share = shorter_share(slope, rise)
        step, slope = step * share, slope * share
    return None


def shorter_share(slope: float, rise: float) -> float:
    """Of a step that failed, by the minimum of a parabola."""
    minimum = -slope / (2 * (rise - slope)) if slope < rise < math.inf else 0.0
    return min(_LONGEST_SHARE, max(_SHORTEST_SHARE, minimum))


def longest(values: Floats) -> float:
    flat = values.reshape(-1)
    return abs(float(flat[idamax(flat)]))
