"""The likelihood of groups that each have a normal intercept, by adaptive Gauss-Hermite quadrature.

A group's intercept is sd * z, with z standard normal. The loss is even in sd, the one nuisance parameter, so a
variance of zero is an ordinary minimum and needs no bound.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy.special import roots_hermitenorm

from oddsmith.arrays import Floats
from oddsmith.engine.bernoulli import weighted_bernoulli
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.grouped_rows import Runs, centred_scores, group_modes, score_covariance
from oddsmith.engine.loss import OneEquationLoss
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.rows import Block, Rows

# The nodes need only be centred to this many standard deviations. The last step leaves about its square.
_CENTRED, _EXACT_MODE = 0.03, 1e-6
# A search that began at zero would stay there, even where that is a saddle.
_LEAST_START = 0.2
# Wide enough for a posterior whose one tail is the prior's, though its peak is several times narrower.
_FARTHEST_NODE = 24.0
_MOST_NODES = 513


@cache
def _nodes(count: int) -> tuple[Floats, Floats]:
    """(nodes, 1) places, and log weights for an integrand that includes exp(-z² / 2)."""
    places, weights = roots_hermitenorm(count)
    kept = np.abs(places) < _FARTHEST_NODE
    places, weights = places[kept, None], weights[kept, None] / weights.sum()
    return places, np.log(weights) + places**2 / 2


@dataclass(frozen=True)
class RandomInterceptLoss(OneEquationLoss):
    """On `GroupedRows`. A row's weight is its number of trials."""

    nodes: int = 5  # Enough for large groups. Small ones with a wide spread need a hundred or more.
    nuisance = 1

    def finer(self) -> "RandomInterceptLoss | None":
        return RandomInterceptLoss(2 * self.nodes - 1) if self.nodes < _MOST_NODES else None

    def null_parameters(self, class_totals: Floats) -> Floats:
        return np.append(super().null_parameters(class_totals), _LEAST_START)

    def restart(self, coefficients: Floats) -> Floats:
        return np.append(coefficients[:-1], max(abs(coefficients[-1]), _LEAST_START))

    def evaluate(self, rows: Rows, coefficients: Floats, hessian: bool) -> Evaluation:
        loss, gradient, curvature = rows.fold(partial(self._block_sums, coefficients, hessian))
        if curvature is not None and (slopes := cholesky(curvature[:-1, :-1])):
            # The loss is convex in all but sd. Away from the optimum, this keeps its step downhill and in scale.
            left = curvature[-1, -1] - curvature[-1, :-1] @ slopes.solve(curvature[-1, :-1])
            if left <= 0:
                curvature[-1, -1] += max(-left, abs(gradient[-1] / (coefficients[-1] or 1.0))) - left
        return Evaluation(loss, gradient, curvature)

    def _block_sums(
        self, coefficients: Floats, hessian: bool, block: Block
    ) -> tuple[float, Floats, Floats | None]:
        matrix, runs, sd = block.matrix, Runs.of(block.groups), float(coefficients[-1])
        log_odds = block.linear_predictor(coefficients[:-1])
        modes, precisions = group_modes(log_odds, block, runs, _CENTRED, sd=sd)
        places, log_weights = _nodes(self.nodes)
        z = modes + places / np.sqrt(precisions)
        losses, residuals, variances = weighted_bernoulli(log_odds + runs.by_row(sd * z), block)
        logs = log_weights - z**2 / 2 - runs.sums(losses)
        highest = logs.max(axis=0)
        shares = np.exp(logs - highest)
        totals = shares.sum(axis=0)
        shares /= totals
        loss = float((np.log(precisions) / 2 - highest - np.log(totals)).sum())

        row_shares, sd_scores = runs.by_row(shares), z * runs.sums(residuals)
        means, sd_means = np.einsum("qn,qn->n", row_shares, residuals), (shares * sd_scores).sum(axis=0)
        gradient = np.append(matrix.transpose_matvec(means), sd_means.sum())
        if not hessian:
            return loss, gradient, None
        cross = matrix.transpose_matvec(np.einsum("qn,qn->n", runs.by_row(shares * z), variances))[None]
        last = (shares * z**2 * runs.sums(variances)).sum()
        within = np.block(
            [[matrix.gram(np.einsum("qn,qn->n", row_shares, variances)), cross.T], [cross, last]]
        )
        scores = np.dstack([centred_scores(matrix, runs, residuals, means), sd_scores - sd_means])
        return loss, gradient, within - score_covariance(scores, shares)


def conditional_modes(coefficients: Floats, block: Block) -> Floats:
    """(3, groups): each group's likeliest intercept, its standard deviation given the parameters, and its size."""
    runs, sd = Runs.of(block.groups), float(coefficients[-1])
    modes, precisions = group_modes(
        block.linear_predictor(coefficients[:-1]), block, runs, _EXACT_MODE, sd=sd
    )
    return np.array([sd * modes, sd / np.sqrt(precisions), runs.sums(block.row_weights())])
