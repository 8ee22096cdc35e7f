"""One compiled pass over separate columns for the Bernoulli likelihood.

A tile of rows stays in cache from its linear predictor to its Gram matrix, which takes 40% off the time of
doing those steps one after another on a whole block.
"""

import math

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.bernoulli_terms import RowFloats, bernoulli_terms
from oddsmith.engine.kernels import column_kernels
from oddsmith.engine.kernels.column_kernels import Numbers, aligned_zeros, gram_space
from oddsmith.engine.kernels.jit import inline, kernel, strict_kernel

_TILE_BYTES = 400_000
_EXP_SERIES = np.array([1 / math.factorial(power) for power in range(13, -1, -1)])
_ATANH_SERIES = np.array([2 / power for power in range(35, 0, -2)])
# log 2 in two parts, the first short enough that its multiples are exact (Cody and Waite).
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10


@inline
def _polynomial(series: Floats, value: float) -> float:
    """Of an even number of terms, highest first. Odd and even powers are summed apart, to halve the wait for each."""
    square, odd, even = value * value, series[0], series[1]
    for index in range(2, len(series), 2):
        odd, even = odd * square + series[index], even * square + series[index + 1]
    return odd * value + even  # type: ignore[no-any-return]


@strict_kernel
def _exp(value: float) -> float:
    """For values up to 0, to the last digit or two. Numba's calls libm, and so cannot be vectorised."""
    value = max(value, -708.0)
    halvings = np.floor(value * (1 / math.log(2)) + 0.5)
    rest = (value - halvings * _LOG_2_HIGH) - halvings * _LOG_2_LOW
    return _polynomial(_EXP_SERIES, rest) * np.int64((np.int64(np.int32(halvings)) + 1023) << 52).view(
        np.float64
    )


@strict_kernel
def _log1p(value: float) -> float:
    """For values from 0 to 1, as 2 atanh(value / (2 + value))."""
    ratio = value / (2.0 + value)
    return _polynomial(_ATANH_SERIES, ratio * ratio) * ratio


_bernoulli = inline(bernoulli_terms)


@strict_kernel
def weighted_terms(
    log_odds: Floats, outcome: Floats, weights: Floats, loss: Floats, residual: Floats, variance: Floats
) -> None:
    for i in range(len(log_odds)):
        terms = _bernoulli(log_odds[i], outcome[i], _exp, _log1p)
        loss[i] = weights[i] * terms[0]
        residual[i] = weights[i] * terms[1]
        variance[i] = weights[i] * terms[2]


@kernel
def sweep(
    source: Numbers,
    codes: Ints,
    coefficients: tuple[float, Floats, Floats],
    start: int,
    by_row: RowFloats,
    hessian: bool,
) -> tuple[float, float, Floats, Floats, Floats, Floats]:
    """The loss; the gradient by intercept, number and slot; each row's weighted variance; the numbers' Gram matrix.

    The coefficients come likewise. Rows without an offset or weights have an empty array for them.
    """
    intercept, slopes, by_slot = coefficients
    offset, outcome, weights = by_row
    numbers = len(source[0])
    rows = min(4096, max(256, _TILE_BYTES // (8 * numbers + 8) // 256 * 256))
    tile, gram = gram_space(numbers if hessian else 0)
    spare, variances = aligned_zeros(3, rows), np.empty(len(outcome))
    ones = np.ones(rows)
    dots, by_number, slot_sums = np.zeros(len(slopes)), np.zeros(len(slopes)), np.zeros(len(by_slot))
    total = by_intercept = 0.0
    for first in range(0, len(outcome), rows):
        last = min(first + rows, len(outcome))
        count, variance = last - first, variances[first:last]
        log_odds, loss, residual = spare[0, :count], spare[1, :count], spare[2, :count]
        for i in range(count):
            log_odds[i] = intercept + offset[first + i] if len(offset) else intercept
        column_kernels.add_matvec(source, slopes, start + first, log_odds)
        column_kernels.add_slot_values(codes, by_slot, start + first, log_odds)
        weight = weights[first:last] if len(weights) else ones
        weighted_terms(log_odds, outcome[first:last], weight, loss, residual, variance)
        for i in range(count):
            total += loss[i]
            by_intercept += residual[i]
        column_kernels.transpose_matvec(source, residual, start + first, dots)
        for j in range(len(dots)):
            by_number[j] += dots[j]
        if len(codes):
            column_kernels.scatter(codes, residual, start + first, slot_sums)
        if hessian:
            column_kernels.add_numeric_gram(source, variance, start + first, tile, gram)
    return total, by_intercept, by_number, slot_sums, variances, gram
