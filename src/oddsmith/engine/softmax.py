"""The multinomial likelihood: each class has a row of coefficients, but for any reference, whose log-odds are 0."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.rows import Block, Rows

_TILE_CELLS = 250_000  # Of the rows as they are copied for each class.
_MOST_SIDE_BY_SIDE = 500  # Coefficients. Wider blocks keep BLAS busy by themselves, in half the products.


def log_softmax(scores: Floats) -> Floats:
    """Log probabilities from (K, n) scores."""
    shifted = scores - scores.max(axis=0)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=0)))


def with_reference(scores: Floats) -> Floats:
    return np.vstack([np.zeros(scores.shape[1]), scores])


def _block_sums(by_class: Floats, hessian: bool, block: Block) -> tuple[float, Floats, Floats | None]:
    loss, probabilities, residuals = softmax_terms(
        with_reference(block.matrix.matvec(by_class)), block.outcome
    )
    gradient = block.matrix.transpose_matvec(block.weigh(residuals[1:])).ravel()
    curvature = softmax_hessian(block, probabilities[1:]) if hessian else None
    return float(block.weigh(loss).sum()), gradient, curvature


def softmax_hessian(block: Block, probabilities: Floats) -> Floats:
    count, width = len(probabilities), block.matrix.shape[1]
    if isinstance(block.matrix, DenseMatrix) and count > 2 and count * width <= _MOST_SIDE_BY_SIDE:
        values, weights, step = block.matrix.values, block.row_weights(), _TILE_CELLS // (count * width)
        tiles = (slice(first, first + step) for first in range(0, len(block), step))
        return np.asarray(
            sum(dense_softmax_hessian(values[at], weights[at], probabilities[:, at]) for at in tiles)
        )
    out = np.empty((count, width, count, width))
    for first, share in enumerate(probabilities):
        out[first, :, first] = block.matrix.gram(block.weigh(share * (1 - share)))
        for second in range(first):
            cross = -block.matrix.gram(block.weigh(share * probabilities[second]))
            out[first, :, second] = out[second, :, first] = cross
    return out.reshape(count * width, -1)


def dense_softmax_hessian(
    values: Floats, weights: Floats, probabilities: Floats, kind: Any = np.float64
) -> Floats:
    """With a copy of the rows for each class, side by side, so that one product gives every pair of classes."""
    count, width = len(probabilities), values.shape[1]
    columns, factors = np.ascontiguousarray(values.T, kind), np.sqrt(weights) * probabilities
    copies = np.multiply(columns, factors.astype(kind, order="C")[:, None], order="C")
    side_by_side = copies.reshape(count * width, -1)
    out: Floats = -(side_by_side @ side_by_side.T)
    # A class's own block is formed apart, since p - p² cancels where p is near 1.
    np.multiply(columns, (weights * probabilities * (1 - probabilities)).astype(kind)[:, None], out=copies)
    classes = np.arange(count)
    out.reshape(count, width, count, width)[classes, :, classes] = (side_by_side @ columns.T).reshape(
        count, width, -1
    )
    return out


@dataclass(frozen=True)
class MultinomialLoss:
    """The `Loss` of several classes. A row's outcome is its class, from 0."""

    classes: int
    is_symmetric: bool = False
    max_variance = 0.5
    nuisance = 0

    @property
    def equations(self) -> int:
        return self.classes if self.is_symmetric else self.classes - 1

    def with_reference(self) -> "MultinomialLoss":
        return MultinomialLoss(self.classes)

    def for_penalty(self) -> "MultinomialLoss":
        return MultinomialLoss(self.classes, is_symmetric=True)

    def class_shares(self, outcome: Floats) -> Floats:
        return np.equal(outcome, np.arange(self.classes)[:, None]).astype(np.float64)

    def class_totals(self, outcome: Floats, weights: Floats | None) -> Floats:
        return np.bincount(outcome.astype(np.intp), weights, self.classes).astype(np.float64)

    def null_parameters(self, class_totals: Floats) -> Floats:
        return np.asarray(np.log(class_totals[1:] / class_totals[0]))

    def evaluate(self, rows: Rows, coefficients: Floats, hessian: bool) -> Evaluation:
        by_class = coefficients.reshape(self.equations, -1)
        if not self.is_symmetric:
            return Evaluation(*rows.fold(partial(_block_sums, by_class, hessian)))
        # The first class's derivatives are minus the sum of the others', so the rows are read for K - 1.
        loss, gradient, curvature = rows.fold(partial(_block_sums, by_class[1:] - by_class[0], hessian))
        width = by_class.shape[1]
        if curvature is not None:
            curvature = with_first(with_first(curvature.reshape(self.classes - 1, width, -1, width), 0), 2)
            curvature = curvature.reshape(by_class.size, -1)
        return Evaluation(loss, with_first(gradient.reshape(-1, width), 0).ravel(), curvature)

    def hessian_cost(self, rows: Rows) -> float:
        return rows.gram_cost * self.classes / 2

    def row_terms(self, coefficients: Floats, block: Block) -> tuple[Floats, Floats]:
        loss, _, residuals = softmax_terms(self._scores(coefficients, block), block.outcome)
        return loss, residuals[-self.equations :]

    def probabilities_and_variances(self, coefficients: Floats, block: Block) -> Floats:
        logs = log_softmax(self._scores(coefficients, block))[-self.equations :]
        probabilities = np.exp(logs)
        return np.array([probabilities, block.weigh(-probabilities * np.expm1(logs))])

    def hessian_product(self, block: Block, shares: Floats, variances: Floats, vector: Floats) -> Floats:
        change = block.matrix.matvec(vector.reshape(self.equations, -1))
        change -= (shares * change).sum(axis=0)
        return block.matrix.transpose_matvec(block.weigh(shares * change)).ravel()

    def _scores(self, coefficients: Floats, block: Block) -> Floats:
        log_odds = block.matrix.matvec(coefficients.reshape(self.equations, -1))
        return log_odds if self.is_symmetric else with_reference(log_odds)


def with_first(values: Floats, axis: int) -> Floats:
    return np.concatenate([-values.sum(axis=axis, keepdims=True), values], axis=axis)


def softmax_terms(scores: Floats, outcome: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's unweighted loss, and the (classes, n) probabilities and residuals p - y."""
    observed = outcome.astype(np.intp) * len(outcome) + np.arange(len(outcome))
    shifted = np.ascontiguousarray(scores - scores.max(axis=0))
    observed_scores = shifted.take(observed)
    probabilities = np.exp(shifted, out=shifted)
    totals = probabilities.sum(axis=0)
    probabilities /= totals
    residuals = probabilities.copy()
    residuals.reshape(-1)[observed] -= 1
    return np.log(totals) - observed_scores, probabilities, residuals
