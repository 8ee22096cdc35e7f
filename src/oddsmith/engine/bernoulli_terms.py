"""One row's Bernoulli loss, residual and variance, written once for NumPy and for the kernels."""

from typing import Any, TypeAlias

import numpy as np

from oddsmith.arrays import Floats

# What a compiled sweep takes of each row: its offset, its outcome and its weight.
RowFloats: TypeAlias = tuple[Floats, Floats, Floats]


def row_floats(offset: Floats | None, outcome: Floats, weights: Floats | None) -> RowFloats:
    """The offset is a copy, which a sweep overwrites with the weighted variances."""
    return (
        np.zeros(len(outcome)) if offset is None else np.array(offset, np.float64),
        np.asarray(outcome, np.float64),
        np.ones(len(outcome)) if weights is None else np.asarray(weights, np.float64),
    )


def bernoulli_terms(log_odds: Any, outcome: Any, exp: Any, log1p: Any) -> tuple[Any, Any, Any]:
    """For arrays under NumPy and for single rows under Numba, each with its own `exp` and `log1p`."""
    # Everything is written in the smaller of p and 1 - p, which neither overflows nor cancels in the tails.
    odds = exp(-np.abs(log_odds))
    larger = 1.0 / (1.0 + odds)
    smaller = odds * larger
    sign = np.copysign(0.5, log_odds)
    miss = (0.5 + sign) - outcome
    return log1p(odds) + miss * log_odds, miss - 2 * sign * smaller, smaller * larger
