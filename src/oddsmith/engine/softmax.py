"""The multinomial likelihood against a reference: class 0 has log-odds 0, and each other a row of coefficients."""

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


@dataclass(frozen=True)
class Multinomial:
    """Coefficients are the (K - 1, p) rows laid end to end."""

    rows: Rows
    column_scale: Floats
    classes: int

    @property
    def scale(self) -> Floats:
        return np.tile(self.column_scale, self.classes - 1)

    @property
    def hessian_cost(self) -> float:
        return self.rows.gram_cost * self.classes / 2

    def evaluate(self, coefficients: Floats, hessian: bool) -> Evaluation:
        by_class = coefficients.reshape(self.classes - 1, -1)
        return Evaluation(*self.rows.fold(partial(_block_sums, by_class, hessian)))


def multinomial_terms(by_class: Floats, block: Block) -> tuple[Floats, Floats, Floats]:
    """Each row's unweighted loss, and the (K - 1, n) probabilities and residuals p - y."""
    logs = log_softmax(with_reference(block.matrix.matvec(by_class)))
    observed = block.outcome.astype(np.intp), np.arange(len(block))
    probabilities = np.exp(logs)
    residuals = probabilities.copy()
    residuals[observed] = np.expm1(logs[observed])
    return -logs[observed], probabilities[1:], residuals[1:]


def _block_sums(by_class: Floats, hessian: bool, block: Block) -> tuple[float, Floats, Floats | None]:
    loss, probabilities, residuals = multinomial_terms(by_class, block)
    gradient = block.matrix.transpose_matvec(block.weigh(residuals)).ravel()
    return float(block.weigh(loss).sum()), gradient, _hessian(block, probabilities) if hessian else None


def _hessian(block: Block, probabilities: Floats) -> Floats:
    count, width = len(probabilities), block.matrix.shape[1]
    out = np.empty((count, width, count, width))
    for first, share in enumerate(probabilities):
        out[first, :, first] = block.matrix.gram(block.weigh(share * (1 - share)))
        for second in range(first):
            cross = -block.matrix.gram(block.weigh(share * probabilities[second]))
            out[first, :, second] = out[second, :, first] = cross
    return out.reshape(count * width, -1)
