"""The penalised objective on a small dense matrix, in as few calls as will serve.

Classes are taken against the first, so that two are the same case as many. Nothing guards the odds against
overflow, which shows as a loss that is not finite.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.problem import Problem
from oddsmith.engine.rows import Block

_LEAST_SINGLE_PRODUCTS = 300_000  # A smaller Hessian takes no time in double precision either.
_SINGLE_ROUNDING = 1e-7
_MOST_BLUR = 0.05  # Single precision then hardly slows the steps.
# OpenBLAS takes up to so many products without packing them, which for a few classes is twice as fast.
_MOST_UNPACKED, _FEWEST_PAIRS = 1_000_000, 8


class Fitted(NamedTuple):
    """At a point. The arrays have a row for each class but the first, and `residuals` are unweighted."""

    point: Floats
    log_odds: Floats
    probabilities: Floats
    residuals: Floats
    loss: float


class SmallObjective:
    """For a problem with a free intercept and a penalty on every slope, which for many classes is a ridge.

    Attributes:
        squares: Each column's unweighted sum of them.
        stiffness: A bound on the loss's curvature in any direction, over the penalty's.
        blur: A bound on the share of the curvature in any direction that `hessian` may round away.
    """

    def __init__(self, problem: Problem, block: Block) -> None:
        assert isinstance(block.matrix, DenseMatrix)
        self.problem, self.block, self.values = problem, block, block.matrix.values
        self.others = others = problem.loss.classes - 1
        self.ridge, self.shares = np.diag(problem.ridge), block.outcome[None]
        if others > 1:  # This is the ridge of coefficients that have been shifted to sum to zero.
            among = np.eye(others) - 1 / (others + 1)
            self.ridge = (among[:, None, :, None] * self.ridge[:, None]).reshape(others * problem.width, -1)
            self.shares = problem.loss.class_shares(block.outcome)[1:]
        self.events = block.weigh(self.shares)
        self.squares = np.einsum("ij,ij->j", self.values, self.values)
        penalty = problem.ridge + problem.lasso**2 if problem.has_lasso else problem.ridge
        heaviest = 1.0 if block.weights is None else float(block.weights.max())
        self.stiffness = heaviest * others / 4 * float(self.squares[1:].dot(1 / penalty[1:]))
        self.blur, self._rough = _SINGLE_ROUNDING * self.stiffness, self.values
        is_long = len(self.values) * len(self.ridge) ** 2 > _LEAST_SINGLE_PRODUCTS
        if is_long and self.blur < _MOST_BLUR and not problem.has_lasso:
            self._rough = self.values.astype(np.float32)
        else:
            self.blur = 0.0

    def at(self, point: Floats, log_odds: Floats) -> Fitted:
        odds = np.exp(log_odds)
        totals = (odds[0] if self.others == 1 else np.add.reduce(odds)) + 1.0
        odds /= totals
        loss = float(np.add.reduce(self.block.weigh(np.log(totals, out=totals))))
        loss += float(self.ridge.dot(point).dot(point)) / 2 - float(np.vdot(self.events, log_odds))
        if self.problem.has_lasso:
            loss += float(self.problem.lasso.dot(np.abs(point)))
        return Fitted(point, log_odds, odds, odds - self.shares, loss)

    def log_odds(self, point: Floats) -> Floats:
        return np.asarray(point.reshape(self.others, -1).dot(self.values.T))

    def gradient(self, here: Fitted) -> Floats:
        return np.asarray(
            self.block.weigh(here.residuals).dot(self.values).ravel() + self.ridge.dot(here.point)
        )

    def hessian(self, here: Fitted, empirical: float) -> Floats:
        """The share `empirical` of each row's variance is replaced by the square of its residual."""
        if self.others == 1:
            probabilities, residuals = here.probabilities[0], here.residuals[0]
            variances = probabilities * (1 - probabilities)
            if empirical:
                variances += empirical * (residuals * residuals - variances)
            weights = self.block.weigh(variances).astype(self._rough.dtype, copy=False)
            return DenseMatrix(self._rough).gram(weights) + self.ridge
        probabilities = here.probabilities.astype(self._rough.dtype, copy=False)
        covariances = -_pair_products(probabilities)
        covariances[_pair_places(self.others).diagonal()] += probabilities
        if empirical:
            residuals = here.residuals.astype(self._rough.dtype, copy=False)
            covariances += empirical * (_pair_products(residuals) - covariances)
        if self.block.weights is not None:
            covariances *= self.block.weights
        products, places = self._column_pairs
        step = max(_FEWEST_PAIRS, _MOST_UNPACKED // covariances.size)
        sums = [products[first : first + step].dot(covariances.T) for first in range(0, len(products), step)]
        return np.asarray(np.concatenate(sums).take(places) + self.ridge)

    @cached_property
    def _column_pairs(self) -> tuple[Floats, Ints]:
        """Formed once, they give every pair of classes its block in one product. With each cell's place in that."""
        classes, columns = _pair_places(self.others), _pair_places(self.problem.width)
        places = columns[:, None] * (classes[-1, -1] + 1) + classes[:, None, :, None]
        return _pair_products(np.ascontiguousarray(self._rough.T)), places.reshape(self.ridge.shape)


def _pair_products(rows: Floats) -> Floats:
    """Each row times itself and each before it."""
    out, start = np.empty((len(rows) * (len(rows) + 1) // 2, rows.shape[1]), rows.dtype), 0
    for count, row in enumerate(rows, 1):
        np.multiply(rows[:count], row, out=out[start : start + count])
        start += count
    return out


def _pair_places(count: int) -> Ints:
    """Where `_pair_products` puts that of any two rows."""
    order = np.arange(count)
    lower = order.cumsum()[:, None] + order
    return np.asarray(np.maximum(lower, lower.T))
