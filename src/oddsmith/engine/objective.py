"""What a Newton-type solver sees: a function of the coefficients, never the rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.linalg

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.symmetric import Symmetric, as_array, congruence

# Below this `hessian_cost`, forming the Hessian at every step costs less than the extra steps without it.
CHEAP_HESSIAN = 0.5
_WIDEST_DENSE = 200


class Evaluation(NamedTuple):
    loss: float
    gradient: Floats
    hessian: Symmetric | None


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
    """`inner` on the plane origin + directions @ z, as a function of z. The directions may be sparse."""

    inner: Objective
    origin: Floats
    directions: Any
    free: Ints  # The coefficients that z stands for.

    @property
    def scale(self) -> Floats:
        return self.inner.scale[self.free]

    @property
    def hessian_cost(self) -> float:
        return self.inner.hessian_cost

    def point(self, coordinates: Floats) -> Floats:
        return np.asarray(self.origin + self.directions @ coordinates)

    def project(self, hessian: Symmetric) -> Symmetric:
        return congruence(self.directions.T, hessian)

    def evaluate(self, coefficients: Floats, hessian: bool) -> Evaluation:
        loss, gradient, curvature = self.inner.evaluate(self.point(coefficients), hessian)
        curvature = None if curvature is None else self.project(curvature)
        return Evaluation(loss, gradient @ self.directions, curvature)


def restrict(objective: Objective, constraints: Any, origin: Floats) -> Restriction:
    """Hold `constraints @ coefficients` (independent rows, dense or sparse) at its value at `origin`, where z = 0."""
    from scipy import sparse

    count, width = constraints.shape
    used = np.unique(constraints.nonzero()[1])
    solved, slopes = used, np.empty((count, 0))
    if len(used) > count:  # Otherwise they hold each coefficient that they name.
        block = as_array(constraints[:, used])
        order = scipy.linalg.qr(block / objective.scale[used], mode="r", pivoting=True)[1]
        solved, slopes = (
            used[order[:count]],
            -np.linalg.solve(block[:, order[:count]], block[:, np.sort(order[count:])]),
        )
    free = np.delete(np.arange(width), solved)
    moving = np.flatnonzero(np.isin(free, used))
    rows = np.append(free, np.repeat(solved, len(moving)))
    columns = np.append(np.arange(len(free)), np.tile(moving, count))
    directions = sparse.coo_array(
        (np.append(np.ones(len(free)), slopes), (rows, columns)), (width, len(free))
    )
    return Restriction(objective, origin, dense_if_narrow(directions), free)


def dense_if_narrow(rows: Any) -> Any:
    """Of a sparse array. Beyond some width, constraints and directions are nearly all zeros, and stay sparse."""
    return rows.tocsr() if max(rows.shape) > _WIDEST_DENSE else rows.toarray()
