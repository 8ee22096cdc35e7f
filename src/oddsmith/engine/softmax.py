"""The multinomial likelihood: each class has a row of coefficients, but for any reference, whose log-odds are 0."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.rows import Block, Rows


def log_softmax(scores: Floats) -> Floats:
    """Log probabilities from (K, n) scores."""
    shifted = scores - scores.max(axis=0)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=0)))


def with_reference(scores: Floats) -> Floats:
    return np.vstack([np.zeros(scores.shape[1]), scores])


def _block_sums(by_class: Floats, hessian: bool, block: Block) -> tuple[float, Floats, Floats | None]:
    logs = log_softmax(with_reference(block.matrix.matvec(by_class)))
    loss, probabilities, residuals = _row_terms(logs, block.outcome)
    gradient = block.matrix.transpose_matvec(block.weigh(residuals[1:])).ravel()
    curvature = softmax_hessian(block, probabilities[1:]) if hessian else None
    return float(block.weigh(loss).sum()), gradient, curvature


def softmax_hessian(block: Block, probabilities: Floats) -> Floats:
    count, width = len(probabilities), block.matrix.shape[1]
    out = np.empty((count, width, count, width))
    for first, share in enumerate(probabilities):
        out[first, :, first] = block.matrix.gram(block.weigh(share * (1 - share)))
        for second in range(first):
            cross = -block.matrix.gram(block.weigh(share * probabilities[second]))
            out[first, :, second] = out[second, :, first] = cross
    return out.reshape(count * width, -1)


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
            curvature = _with_first(_with_first(curvature.reshape(self.classes - 1, width, -1, width), 0), 2)
            curvature = curvature.reshape(by_class.size, -1)
        return Evaluation(loss, _with_first(gradient.reshape(-1, width), 0).ravel(), curvature)

    def hessian_cost(self, rows: Rows) -> float:
        return rows.gram_cost * self.classes / 2

    def row_terms(self, coefficients: Floats, block: Block) -> tuple[Floats, Floats]:
        loss, _, residuals = _row_terms(self._log_probabilities(coefficients, block), block.outcome)
        return loss, residuals[-self.equations :]

    def probabilities_and_variances(self, coefficients: Floats, block: Block) -> Floats:
        logs = self._log_probabilities(coefficients, block)[-self.equations :]
        probabilities = np.exp(logs)
        return np.array([probabilities, block.weigh(-probabilities * np.expm1(logs))])

    def hessian_product(self, block: Block, shares: Floats, variances: Floats, vector: Floats) -> Floats:
        change = block.matrix.matvec(vector.reshape(self.equations, -1))
        change -= (shares * change).sum(axis=0)
        return block.matrix.transpose_matvec(block.weigh(shares * change)).ravel()

    def _log_probabilities(self, coefficients: Floats, block: Block) -> Floats:
        log_odds = block.matrix.matvec(coefficients.reshape(self.equations, -1))
        return log_softmax(log_odds if self.is_symmetric else with_reference(log_odds))


def _with_first(values: Floats, axis: int) -> Floats:
    return np.concatenate([-values.sum(axis=axis, keepdims=True), values], axis=axis)


def _row_terms(log_probabilities: Floats, outcome: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's unweighted loss, and the (classes, n) probabilities and residuals p - y."""
    observed = outcome.astype(np.intp), np.arange(len(outcome))
    probabilities = np.exp(log_probabilities)
    residuals = probabilities.copy()
    residuals[observed] = np.expm1(log_probabilities[observed])
    return -log_probabilities[observed], probabilities, residuals
