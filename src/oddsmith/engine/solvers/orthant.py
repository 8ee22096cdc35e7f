"""A quadratic with a lasso, by conjugate gradients with the signs held, and a search that stops each value at zero.

It needs only products with some columns, so SciPy and BLAS can do it where coordinate descent needs compiled loops.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.matrices.sparse import SparseMatrix, squared
from oddsmith.engine.precision import TINY, reciprocal
from oddsmith.engine.solvers.curvature import Curvature

_MOST_ROUNDS = 10  # An unfinished step still descends.
# A round takes few products while signs are changing, since a closer solution would be wasted.
_FIRST_PRODUCTS, _SETTLED_PRODUCTS, _FEW_CROSSINGS, _ACCURACY = 4, 20, 0.01, 1e-2
_MOST_HALVINGS = 50  # By then the step is in the last digit of the first.
# Rounds end once one adds this share of the gain. A step that will be the last is measured the more closely.
_SMALL_GAIN, _SMALL_FINAL_GAIN = 0.2, 1e-3


@dataclass(frozen=True)
class PartialHessian:
    """The loss's Hessian among some slopes, each of which is in one of `classes` and at one of `places` in `values`."""

    values: Any
    transpose: Any
    classes: Ints
    places: Ints
    weights: Floats
    curvature: Curvature

    @staticmethod
    def of(curvature: Curvature, classes: Ints, columns: Ints, weights: Floats) -> "PartialHessian":
        matrix, (wanted, places) = curvature.matrix, np.unique(columns, return_inverse=True)
        if isinstance(matrix, SparseMatrix):
            values = matrix.by_column[:, wanted - 1].astype(np.float64, copy=False)
        else:
            values = matrix.dense(wanted)
        return PartialHessian(values, values.T, classes, places, weights, curvature)

    def moments(self) -> tuple[Floats, Floats]:
        """(slopes, equations) with the intercepts, and the diagonal."""
        cross = [self._gather(self._weigh(unit[:, None])) for unit in np.eye(len(self.weights))]
        squares = squared(self.transpose) @ self.curvature.variances.T
        return np.array(cross).T, squares[self.places, self.classes]

    def product(self, vector: Floats) -> Floats:
        if len(self.weights) == 1:
            return np.asarray(self.transpose @ (self.weights[0] * (self.values @ vector)))
        by_column = np.zeros((self.values.shape[1], len(self.weights)))
        by_column[self.places, self.classes] = vector
        return self._gather(self._weigh((self.values @ by_column).T))

    def _weigh(self, change: Floats) -> Floats:
        """The change in the residuals that this one in the log-odds makes."""
        if len(change) > 1:
            change = change - (self.curvature.probabilities * change).sum(axis=0)
        return self.weights * change

    def _gather(self, by_row: Floats) -> Floats:
        return np.asarray((self.transpose @ by_row.T)[self.places, self.classes])


def orthant_minimum(
    product: Callable[[Floats], Floats],
    diagonal: Floats,
    gradient: Floats,
    point: Floats,
    lasso: Floats,
    enough: float,
) -> Floats:
    """Roughly minimise gradient'd + d'Hd/2 + lasso'|point + d|, and return point + d."""
    target, slopes, total = point, gradient, 0.0
    factors = reciprocal(diagonal, TINY)
    most_products = _FIRST_PRODUCTS
    for _ in range(_MOST_ROUNDS):
        signs = np.sign(np.where(target, target, (np.abs(slopes) > lasso) * -slopes))
        held = lasso * signs
        pull, is_moving = slopes + held, (signs != 0) | (lasso == 0)
        step, change = _conjugate_gradients(product, factors * is_moving, pull, most_products)
        for _ in range(_MOST_HALVINGS):
            moved = target + step
            move, moved_change = step, change
            if len(crossing := (moved * held < 0).nonzero()[0]):
                moved[crossing] = 0.0
                moved_change = product(move := moved - target)
            if (gain := -float(move.dot(2 * pull + moved_change))) >= 0:
                break
            step, change = step / 2, change / 2
        else:
            break
        target, slopes, total = moved, slopes + moved_change, total + gain
        if gain <= total * (_SMALL_GAIN if total > enough else _SMALL_FINAL_GAIN):
            break
        most_products = _FIRST_PRODUCTS if len(crossing) > _FEW_CROSSINGS * len(point) else _SETTLED_PRODUCTS
    return target


def _conjugate_gradients(
    product: Callable[[Floats], Floats], factors: Floats, pull: Floats, most_products: int
) -> tuple[Floats, Floats]:
    """Newton's step and its product, preconditioned by `factors`. Where one is 0, the coefficient is held."""
    step, changed, residual = np.zeros(len(pull)), np.zeros(len(pull)), -pull
    direction = factors * residual
    left = first = float(residual.dot(direction))
    for _ in range(most_products):
        change = product(direction)
        if not (bend := float(direction.dot(change))) > 0:
            break
        step += left / bend * direction
        changed += left / bend * change
        residual = -pull - changed
        scaled = factors * residual
        before, left = left, float(residual.dot(scaled))
        if left <= _ACCURACY * first:
            break
        direction = scaled + left / before * direction
    return step, changed
