"""The Bernoulli likelihood: loss = sum(w * (log(1 + exp(eta)) - y * eta)), with eta = X b + offset."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine import kernels
from oddsmith.engine.bernoulli_terms import RowFloats, bernoulli_terms
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.matrices.protocol import Matrix, compact_gram
from oddsmith.engine.matrices.tiles import Tiles
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.route import use_kernels
from oddsmith.engine.rows import Block, Rows, add
from oddsmith.engine.symmetric import Symmetric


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
    outcome, weights = (np.require(values, np.float64, ["C", "W"]) for values in _by_row(block)[1:])
    terms = np.empty((3, *log_odds.shape))
    for values, *out in zip(np.atleast_2d(log_odds), *terms.reshape(3, -1, len(block)), strict=True):
        kernels.sweep.weighted_terms(values, outcome, weights, *out)
    return Bernoulli(*terms)


def _by_row(block: Block) -> RowFloats:
    offset = np.zeros(len(block)) if block.offset is None else np.array(block.offset, np.float64)
    weights = np.ones(len(block)) if block.weights is None else np.asarray(block.weights, np.float64)
    return offset, np.asarray(block.outcome, np.float64), weights


def _tiles(matrix: Matrix, *, gram: bool) -> Tiles | None:
    """Where a matrix would write out its rows for each product, they are written once for all."""
    return matrix.tiles(gram=gram) if hasattr(matrix, "tiles") else None


def _block_sums(coefficients: Floats, hessian: bool, block: Block) -> tuple[float, Floats, Symmetric | None]:
    matrix = block.matrix
    if tiles := _tiles(matrix, gram=hessian):
        of_part = partial(_block_sums, coefficients, hessian)
        return reduce(add, tiles.map(lambda rows, tile: of_part(replace(block[rows], matrix=tile))))
    # The compiled kinds of matrix can take some or all of these steps in one read of their rows.
    if in_one_read := getattr(matrix, "bernoulli_sums", None):
        return in_one_read(coefficients, (block.offset, block.outcome, block.weights), hessian)  # type: ignore[no-any-return]
    if sweep := getattr(matrix, "sweep", None):
        variances, _, _ = by_row = _by_row(block)
        total, gradient = sweep(np.ascontiguousarray(coefficients), by_row)
        return total, gradient, matrix.gram(variances) if hessian else None
    loss, residual, variance = bernoulli(block.linear_predictor(coefficients), block.outcome)
    total, gradient = float(block.weigh(loss).sum()), matrix.transpose_matvec(block.weigh(residual))
    return total, gradient, compact_gram(matrix, block.weigh(variance)) if hessian else None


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
        if in_one_read := getattr(block.matrix, "gram_matvec", None):
            return np.asarray(in_one_read(variances[0], vector))
        return block.matrix.transpose_matvec(variances[0] * block.matrix.matvec(vector))


BERNOULLI = BernoulliLoss()
