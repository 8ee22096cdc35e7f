"""Compiled loops over compressed rows.

Coefficients begin with the intercept; the `out` of a transposed product leaves it out. A stack of vectors
has them side by side, so that a stored value meets them all in one cache line.
"""

from typing import Any

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.bernoulli_terms import RowFloats
from oddsmith.engine.kernels.jit import inline, kernel, strict_kernel
from oddsmith.engine.kernels.lanes import LANES, prefetch
from oddsmith.engine.kernels.sweep_kernels import weighted_terms

_ONE, _TWO, _THREE, _FOUR, _SOON = (np.uint64(number) for number in (1, 2, 3, 4, 24))
# Stored values. Rows are too short and uneven for the processor to see so far ahead by itself.
_AHEAD = 256
_TILE_ROWS = 16  # The coefficients that they meet are still in the nearest cache when the sums are added.


@inline
def _fetch_ahead(data: Floats, columns: Ints, at: Any) -> None:
    prefetch(data, np.int64(at) + _AHEAD)
    prefetch(columns, np.int64(at) + _AHEAD)


@inline
def _dot(data: Floats, columns: Ints, start: int, stop: int, slopes: Floats) -> float:
    """Unrolled by hand, for strict kernels: left to reorder the sum, LLVM uses gathers, which are slower."""
    first = second = third = fourth = 0.0
    at, end = np.uint64(start), np.uint64(stop)
    while at + _FOUR <= end:
        _fetch_ahead(data, columns, at)
        first += data[at] * slopes[columns[at]]
        second += data[at + _ONE] * slopes[columns[at + _ONE]]
        third += data[at + _TWO] * slopes[columns[at + _TWO]]
        fourth += data[at + _THREE] * slopes[columns[at + _THREE]]
        at += _FOUR
    while at < end:
        first += data[at] * slopes[columns[at]]
        at += _ONE
    return (first + second) + (third + fourth)


@strict_kernel
def sparse_dot(data: Floats, columns: Ints, start: int, stop: int, slopes: Floats) -> float:
    return _dot(data, columns, start, stop, slopes)


@inline
def _axpy(data: Floats, columns: Ints, start: int, stop: int, factor: float, out: Floats) -> None:
    """Each sum is written before the next is read, since a row may store a cell twice."""
    at, end = np.uint64(start), np.uint64(stop)
    while at + _FOUR <= end:
        _fetch_ahead(data, columns, at)
        out[columns[at]] += data[at] * factor
        out[columns[at + _ONE]] += data[at + _ONE] * factor
        out[columns[at + _TWO]] += data[at + _TWO] * factor
        out[columns[at + _THREE]] += data[at + _THREE] * factor
        at += _FOUR
    while at < end:
        out[columns[at]] += data[at] * factor
        at += _ONE


@strict_kernel
def matvec(data: Floats, columns: Ints, bounds: Ints, coefficients: Floats) -> Floats:
    out, slopes = np.empty(len(bounds) - 1), coefficients[1:]
    for row in range(len(out)):
        out[row] = coefficients[0] + _dot(data, columns, bounds[row], bounds[row + 1], slopes)
    return out


@strict_kernel
def add_transpose_matvec(data: Floats, columns: Ints, bounds: Ints, values: Floats, out: Floats) -> None:
    for row in range(len(values)):
        _axpy(data, columns, bounds[row], bounds[row + 1], values[row], out)


@strict_kernel
def sweep(
    data: Floats, columns: Ints, bounds: Ints, coefficients: Floats, by_row: RowFloats
) -> tuple[float, Floats]:
    """The Bernoulli loss and its gradient in one read. `base`, the offset, becomes the weighted variance."""
    base, outcome, weights = by_row
    gradient, spare = np.zeros(len(coefficients)), np.empty((3, _TILE_ROWS))
    slopes, sums, total_loss = coefficients[1:], gradient[1:], 0.0
    for first in range(0, len(base), _TILE_ROWS):
        last = min(first + _TILE_ROWS, len(base))
        edges, variance, count = bounds[first : last + 1], base[first:last], last - first
        log_odds, loss, residual = spare[0, :count], spare[1, :count], spare[2, :count]
        for i in range(count):
            log_odds[i] = coefficients[0] + variance[i] + _dot(data, columns, edges[i], edges[i + 1], slopes)
        weighted_terms(log_odds, outcome[first:last], weights[first:last], loss, residual, variance)
        for i in range(count):
            total_loss += loss[i]
            gradient[0] += residual[i]
            _axpy(data, columns, edges[i], edges[i + 1], residual[i], sums)
    return total_loss, gradient


@strict_kernel
def gram_matvec(data: Floats, columns: Ints, bounds: Ints, weights: Floats, vector: Floats) -> Floats:
    out = np.zeros(len(vector))
    slopes, sums = vector[1:], out[1:]
    for row in range(len(weights)):
        value = weights[row] * (vector[0] + _dot(data, columns, bounds[row], bounds[row + 1], slopes))
        out[0] += value
        _axpy(data, columns, bounds[row], bounds[row + 1], value, sums)
    return out


@kernel
def add_moments(data: Floats, columns: Ints, bounds: Ints, weights: Floats, out: Floats) -> None:
    for row in range(len(weights)):
        weight = weights[row]
        for at in range(np.int64(bounds[row]), np.int64(bounds[row + 1]), LANES):
            _fetch_ahead(data, columns, at)
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            column, value = columns[at], data[at]
            out[column, 0] += weight * value
            out[column, 1] += weight * value * value


@kernel
def count_columns(columns: Ints, bounds: Ints, width: int) -> Ints:
    out = np.zeros(width, np.int64)
    for at in range(np.uint64(bounds[0]), np.uint64(bounds[-1])):
        out[columns[at]] += 1
    return out


@kernel
def deal_by_column(
    data: Floats, columns: Ints, bounds: Ints, first_row: int, places: Ints, values: Floats, rows: Ints
) -> None:
    """Puts each stored value and its row at its column's next place."""
    last = np.uint64(len(columns) - 1)
    for row in range(len(bounds) - 1):
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            soon = places[columns[min(at + _SOON, last)]]
            prefetch(values, soon)
            prefetch(rows, soon)
            place = np.uint64(places[columns[at]])
            places[columns[at]] += 1
            values[place], rows[place] = data[at], first_row + row


@kernel
def add_lower_gram(data: Floats, columns: Ints, bounds: Ints, weights: Floats, out: Floats) -> None:
    """`out` has a row and a column for the intercept, which are left alone."""
    for row in range(len(weights)):
        start = np.uint64(bounds[row])
        for at in range(start, np.uint64(bounds[row + 1])):
            target, value = out[columns[at] + _ONE], weights[row] * data[at]
            for other in range(start, at + _ONE):
                target[columns[other] + _ONE] += value * data[other]


@kernel
def matvec_stack(data: Floats, columns: Ints, bounds: Ints, coefficients: Floats) -> Floats:
    count = coefficients.shape[1]
    out = np.empty((len(bounds) - 1, count))
    for row in range(len(out)):
        for k in range(count):
            out[row, k] = coefficients[0, k]
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            column, value = columns[at] + _ONE, data[at]
            for k in range(count):
                out[row, k] += value * coefficients[column, k]
    return out


@kernel
def add_transpose_matvec_stack(data: Floats, columns: Ints, bounds: Ints, stack: Floats, out: Floats) -> None:
    for row in range(len(stack)):
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            column, value = columns[at], data[at]
            for k in range(stack.shape[1]):
                out[column, k] += value * stack[row, k]
