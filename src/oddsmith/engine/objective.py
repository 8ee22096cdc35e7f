"""What a Newton-type solver sees: a function of the coefficients, never the rows."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import scipy.linalg

from oddsmith.arrays import Floats

# Below this `hessian_cost`, forming the Hessian at every step costs less than the extra steps without it.
CHEAP_HESSIAN = 0.5


class Evaluation(NamedTuple):
    loss: float
    gradient: Floats
    hessian: Floats | None


class Objective(Protocol):
    """A loss to minimise: a negative log-likelihood summed over the rows, with any penalty."""

    @property
    def scale(self) -> Floats:
        """Coefficient times scale is in log-odds, so steps can be judged whatever the units."""

    @property
    def hessian_cost(self) -> float:
        """The extra time of an evaluation with the Hessian, in evaluations without."""

    def evaluate(self, coefficients: Floats, hessian: bool) -> Evaluation: ...


@dataclass(frozen=True)
class Restriction:
    """`inner` on the plane origin + directions @ z, as a function of z."""

    inner: Objective
    origin: Floats
    directions: Floats
    scale: Floats

    @property
    def hessian_cost(self) -> float:
        return self.inner.hessian_cost

    def point(self, coordinates: Floats) -> Floats:
        return self.origin + self.directions @ coordinates

    def project(self, hessian: Floats) -> Floats:
        return self.directions.T @ hessian @ self.directions

    def evaluate(self, coefficients: Floats, hessian: bool) -> Evaluation:
        loss, gradient, curvature = self.inner.evaluate(self.point(coefficients), hessian)
        curvature = None if curvature is None else self.project(curvature)
        return Evaluation(loss, gradient @ self.directions, curvature)


def restrict(objective: Objective, constraints: Floats, origin: Floats) -> Restriction:
    """Hold `constraints @ coefficients` (independent rows) at its value at `origin`, which becomes z = 0."""
    count, width = constraints.shape
    order = scipy.linalg.qr(constraints / objective.scale, mode="r", pivoting=True)[1]
    solved, free = order[:count], np.sort(order[count:])
    directions = np.zeros((width, len(free)))
    directions[free, np.arange(len(free))] = 1.0
    directions[solved] = -np.linalg.solve(constraints[:, solved], constraints[:, free])
    return Restriction(objective, origin, directions, objective.scale[free])
