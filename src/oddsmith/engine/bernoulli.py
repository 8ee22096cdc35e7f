"""The Bernoulli likelihood: loss = sum(w * (log(1 + exp(eta)) - y * eta)), with eta = X b + offset."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine import kernels
from oddsmith.engine.bernoulli_terms import bernoulli_terms
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.matrices.protocol import LossSums
from oddsmith.engine.matrices.tiles import tiles_of
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.route import use_kernels
from oddsmith.engine.rows import Block, Rows, add


class Bernoulli(NamedTuple):
    """Unweighted values for each row. `residual` is p - y, and `variance` is p (1 - p)."""

    loss: Floats
    residual: Floats
    variance: Floats


def bernoulli(log_odds: Floats, outcome: Floats) -> Bernoulli:
    return Bernoulli(*bernoulli_terms(log_odds, outcome, np.exp, np.log1p))


def weighted_bernoulli(log_odds: Floats, block: Block) -> Bernoulli:
    """Times the block's weights, for one or several log-odds of each row."""
    if isinstance(block.matrix, DenseMatrix) or not use_kernels("column", rows=log_odds.size):
        return Bernoulli(*map(block.weigh, bernoulli(log_odds, block.outcome)))
    weights = np.ones(len(block)) if block.weights is None else block.weights
    outcome, weights = (np.require(values, np.float64, ["C", "W"]) for values in (block.outcome, weights))
    terms = np.empty((3, *log_odds.shape))
    for values, *out in zip(np.atleast_2d(log_odds), *terms.reshape(3, -1, len(block)), strict=True):
        kernels.sweep.weighted_terms(values, outcome, weights, *out)
    return Bernoulli(*terms)


def _block_sums(coefficients: Floats, hessian: bool, block: Block) -> LossSums:
    matrix = block.matrix
    if tiles := tiles_of(matrix, gram=hessian):
        of_part = partial(_block_sums, coefficients, hessian)
        return reduce(add, tiles.map(lambda rows, tile: of_part(replace(block[rows], matrix=tile))))
    if sums := matrix.bernoulli_sums(coefficients, (block.offset, block.outcome, block.weights), hessian):
        return sums
    loss, residual, variance = bernoulli(block.linear_predictor(coefficients), block.outcome)
    total, gradient = float(block.weigh(loss).sum()), matrix.transpose_matvec(block.weigh(residual))
    return total, gradient, matrix.compact_gram(block.weigh(variance)) if hessian else None


@dataclass(frozen=True)
class BernoulliLoss:
    """The `Loss` of two classes. A row's outcome is its share of events."""

    classes = 2
    equations = 1
    is_symmetric = False
    max_variance = 0.25
    nuisance = 0

    def with_reference(self) -> "BernoulliLoss":
        return self

    def for_penalty(self) -> "BernoulliLoss":
        return self

    def class_shares(self, outcome: Floats) -> Floats:
        return np.array([1 - outcome, outcome])

    def class_totals(self, outcome: Floats, weights: Floats | None) -> Floats:
        if weights is None:
            events = outcome.sum()
            return np.array([len(outcome) - events, events])
        return np.array([((1 - outcome) * weights).sum(), (outcome * weights).sum()])

    def null_parameters(self, class_totals: Floats) -> Floats:
        return np.asarray(np.log(class_totals[1:] / class_totals[0]))

    def evaluate(self, rows: Rows, coefficients: Floats, hessian: bool) -> Evaluation:
        return Evaluation(*rows.fold(partial(_block_sums, coefficients, hessian)))

    def hessian_cost(self, rows: Rows) -> float:
        return rows.gram_cost

    def row_terms(self, coefficients: Floats, block: Block) -> tuple[Floats, Floats]:
        loss, residual, _ = bernoulli(block.linear_predictor(coefficients), block.outcome)
        return loss, residual[None]

    def probabilities_and_variances(self, coefficients: Floats, block: Block) -> Floats:
        _, residual, variance = bernoulli(block.linear_predictor(coefficients), block.outcome)
        return np.array([[residual + block.outcome], [block.weigh(variance)]])

    def hessian_product(self, block: Block, shares: Floats, variances: Floats, vector: Floats) -> Floats:
        return block.matrix.gram_matvec(variances[0], vector)


BERNOULLI = BernoulliLoss()
