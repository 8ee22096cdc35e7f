"""Firth's (1993) penalised likelihood: the Bernoulli loss less half the log determinant of the information."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.bernoulli import bernoulli
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.problem import Problem
from oddsmith.engine.rows import Block

# With this many rows to a coefficient the penalty's curvature is too small to repay a second Gram matrix.
_AMPLE_ROWS = 500
_VANISHED = 1e-100  # With a pivot this small, products of the covariance would overflow.


@dataclass(frozen=True)
class Firth:
    """Firth's `Objective`. Its Hessian is approximate unless `exact`, which costs a Gram matrix for each column."""

    likelihood: Problem
    exact: bool = False

    @property
    def scale(self) -> Floats:
        return self.likelihood.scale

    @property
    def hessian_cost(self) -> float:
        return 0.0

    def evaluate(self, coefficients: Floats, hessian: bool) -> Evaluation:
        loss, gradient, information = self.likelihood.evaluate(coefficients, True)
        assert information is not None
        factor = cholesky(information)
        if factor is None or factor.lower.diagonal().min() < _VANISHED:
            return Evaluation(np.inf, gradient, information)
        rows, covariance = self.likelihood.rows, factor.inverse()
        count, width = rows.shape
        augment = hessian and count < _AMPLE_ROWS * width and not self.exact
        pull, extra = rows.fold(partial(_penalty_sums, coefficients, covariance, augment))
        if hessian and self.exact:
            trace_term, changes = rows.fold(partial(_curvature_sums, coefficients, covariance))
            relative = covariance @ changes
            extra = (np.einsum("jab,kba->jk", relative, relative, optimize=True) - trace_term) / 2
        curvature = information if extra is None else information + extra
        return Evaluation(loss - factor.log_determinant() / 2, gradient + pull, curvature)


def _curvature_sums(coefficients: Floats, covariance: Floats, block: Block) -> tuple[Floats, Floats]:
    """The trace term of the log determinant's Hessian, and the information's derivative by each coefficient."""
    _, above_half, variance = bernoulli(block.linear_predictor(coefficients), np.full(len(block), 0.5))
    matrix, weights = block.matrix, block.weigh(variance)

    def signed_gram(values: Floats) -> Floats:
        return matrix.gram(np.maximum(values, 0.0)) - matrix.gram(np.maximum(-values, 0.0))

    slopes = -2 * above_half * weights
    changes = [signed_gram(slopes * matrix.matvec(unit)) for unit in np.eye(len(coefficients))]
    return signed_gram(weights * (1 - 6 * variance) * matrix.row_quadratic(covariance)), np.array(changes)


def _penalty_sums(
    coefficients: Floats, covariance: Floats, augment: bool, block: Block
) -> tuple[Floats, Floats | None]:
    """The penalty acts as if each row gained half its leverage in events and half in non-events."""
    _, above_half, variance = bernoulli(block.linear_predictor(coefficients), np.full(len(block), 0.5))
    leverage = block.weigh(variance) * np.maximum(block.matrix.row_quadratic(covariance), 0.0)
    pull = block.matrix.transpose_matvec(leverage * above_half)
    return pull, block.matrix.gram(leverage * variance) if augment else None
