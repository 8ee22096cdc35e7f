"""Firth's (1993) penalised likelihood: the Bernoulli loss less half the log determinant of the information."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.binary import Binary, bernoulli
from oddsmith.engine.cholesky import factorised
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.rows import Block

# With this many rows to a coefficient the penalty's curvature is too small to repay a second Gram matrix.
_AMPLE_ROWS = 500


@dataclass(frozen=True)
class Firth:
    """The Hessian given is an approximation, so solve with `exact_hessian=False`."""

    likelihood: Binary

    @property
    def scale(self) -> Floats:
        return self.likelihood.scale

    @property
    def hessian_cost(self) -> float:
        return 0.0

    def evaluate(self, coefficients: Floats, hessian: bool) -> Evaluation:
        loss, gradient, information = self.likelihood.evaluate(coefficients, True)
        assert information is not None
        factor = factorised(information)
        if factor is None:
            return Evaluation(np.inf, gradient, information)
        count, width = self.likelihood.rows.shape
        augment = hessian and count < _AMPLE_ROWS * width
        pull, extra = self.likelihood.rows.fold(
            partial(_penalty_sums, coefficients, factor.inverse(), augment)
        )
        curvature = information if extra is None else information + extra
        return Evaluation(loss - factor.log_determinant() / 2, gradient + pull, curvature)


def _penalty_sums(
    coefficients: Floats, covariance: Floats, augment: bool, block: Block
) -> tuple[Floats, Floats | None]:
    """The penalty acts as if each row gained half its leverage in events and half in non-events."""
    _, from_half, variance = bernoulli(block.linear_predictor(coefficients), np.full(len(block), 0.5))
    leverage = block.weighted(variance) * np.maximum(block.matrix.row_quadratic(covariance), 0.0)
    return (
        block.matrix.transposed_times(leverage * from_half),
        block.matrix.gram(leverage * variance) if augment else None,
    )
