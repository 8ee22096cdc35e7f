"""The proportional-odds likelihood of ordered classes.

The one equation gives the log-odds of being above the lowest class. The nuisance parameters are the gaps from
that first cut to each later one. With a and b the log-odds at the cuts below and above a row's class,
expit(a) - expit(b) = expit(a) expit(-b) (1 - exp(b - a)): two Bernoulli terms, and one that its class shares.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.bernoulli import Bernoulli, weighted_bernoulli
from oddsmith.engine.loss import OneEquationLoss
from oddsmith.engine.matrices.group_sums import group_sums
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.rows import Block, Rows
from oddsmith.engine.softmax import MultinomialLoss
from oddsmith.engine.symmetric import Symmetric, bordered


@dataclass(frozen=True)
class CumulativeLoss(OneEquationLoss):
    """A row's outcome is its class, from 0."""

    classes: int

    @property
    def nuisance(self) -> int:
        return self.classes - 2

    def class_shares(self, outcome: Floats) -> Floats:
        return MultinomialLoss(self.classes).class_shares(outcome)

    def class_totals(self, outcome: Floats, weights: Floats | None) -> Floats:
        return MultinomialLoss(self.classes).class_totals(outcome, weights)

    def null_parameters(self, class_totals: Floats) -> Floats:
        above = np.log(class_totals[:0:-1].cumsum()[::-1] / class_totals[:-1].cumsum())
        return np.append(above[0], above[0] - above[1:])

    def evaluate(self, rows: Rows, coefficients: Floats, hessian: bool) -> Evaluation:
        if (np.diff(coefficients[-self.nuisance :], prepend=0.0) <= 0).any():
            size = len(coefficients)
            return Evaluation(np.inf, np.zeros(size), np.eye(size) if hessian else None)
        return Evaluation(*rows.fold(partial(self._block_sums, coefficients, hessian)))

    def row_terms(self, coefficients: Floats, block: Block) -> tuple[Floats, Floats]:
        below, above = self._at_cuts(coefficients, replace(block, weights=None))
        loss, slopes, _ = self._class_terms(coefficients)
        classes, rows = block.outcome.astype(np.intp), np.arange(len(block))
        by_cut = np.zeros((self.classes + 1, len(block)))
        by_cut[classes, rows] = -below.residual - slopes[classes]
        by_cut[classes + 1, rows] = -above.residual + slopes[classes]
        by_cut[1] = below.residual + above.residual
        return below.loss + above.loss + loss[classes], by_cut[1:-1]

    def _at_cuts(self, coefficients: Floats, block: Block) -> tuple[Bernoulli, Bernoulli]:
        """The weighted terms at the cut below each row's class and at that above it, where it has them."""
        gaps = np.concatenate([[0.0, 0.0], coefficients[-self.nuisance :], [0.0]])
        log_odds = block.linear_predictor(coefficients[: -self.nuisance])
        classes = block.outcome.astype(np.intp)

        def terms(cuts: Floats, side: float, without: int) -> Bernoulli:
            weights = block.weigh((classes != without).astype(np.float64))
            sided = Block(block.matrix, np.full(len(block), side), weights)
            return weighted_bernoulli(log_odds - cuts.take(classes), sided)

        return terms(gaps[:-1], 1.0, 0), terms(gaps[1:], 0.0, self.classes - 1)

    def _class_terms(self, coefficients: Floats) -> Floats:
        """For each class, -log(1 - exp(-width)) and its two derivatives. The end classes are infinitely wide."""
        widths = np.concatenate([[np.inf], np.diff(coefficients[-self.nuisance :], prepend=0.0), [np.inf]])
        inside = -np.expm1(-widths)
        slopes = -np.exp(-widths) / inside
        return np.array([-np.log(inside), slopes, -slopes / inside])

    def _block_sums(
        self, coefficients: Floats, hessian: bool, block: Block
    ) -> tuple[float, Floats, Symmetric | None]:
        matrix, classes = block.matrix, block.outcome.astype(np.intp)
        below, above = self._at_cuts(coefficients, block)
        by_class = partial(np.bincount, classes, minlength=self.classes)
        losses, slopes, curvatures = self._class_terms(coefficients) * by_class(block.weights)
        loss = float(below.loss.sum() + above.loss.sum() + losses.sum())
        # A gap is the upper cut of one class, and the lower cut of the next.
        by_gap = (slopes - by_class(above.residual))[1:-1] - (slopes + by_class(below.residual))[2:]
        gradient = np.append(matrix.transpose_matvec(below.residual + above.residual), by_gap)
        if not hessian:
            return loss, gradient, None
        lower, upper = group_sums(matrix, classes, self.classes, np.array([below.variance, above.variance]))
        cross = -upper[1:-1] - lower[2:]
        diagonal = (curvatures + by_class(above.variance))[1:-1] + (curvatures + by_class(below.variance))[2:]
        gaps = np.diag(diagonal) - np.diag(curvatures[2:-1], 1) - np.diag(curvatures[2:-1], -1)
        gram = matrix.compact_gram(below.variance + above.variance)
        return loss, gradient, bordered(gram, np.hstack([cross, gaps]))
