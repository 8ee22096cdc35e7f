"""Compiled loops over compressed rows.

Coefficients begin with the intercept; the `out` of a transposed product leaves it out. A stack of vectors
has them side by side, so that a stored value meets them all in one cache line.
"""

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.bernoulli_terms import RowFloats
from oddsmith.engine.kernels.jit import kernel, strict_kernel
from oddsmith.engine.kernels.lanes import LANES, prefetch
from oddsmith.engine.kernels.sweep_kernels import weighted_terms

_ONE, _TWO, _THREE, _FOUR, _SOON = (np.uint64(number) for number in (1, 2, 3, 4, 24))
_AHEAD = 1024
_TILE_ROWS = 32


@strict_kernel
def sparse_dot(data: Floats, columns: Ints, start: int, stop: int, slopes: Floats) -> float:
    """Unrolled by hand: left to reorder the sum, LLVM uses gather instructions, which are slower."""
    first = second = third = fourth = 0.0
    at, end = np.uint64(start), np.uint64(stop)
    while at + _FOUR <= end:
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
def sparse_axpy(data: Floats, columns: Ints, start: int, stop: int, factor: float, out: Floats) -> None:
    """Four are read before any is written: a read that follows a scattered write must wait for its address."""
    at, end = np.uint64(start), np.uint64(stop)
    while at + _FOUR <= end:
        a, b, c, d = columns[at], columns[at + _ONE], columns[at + _TWO], columns[at + _THREE]
        first, second = out[a] + data[at] * factor, out[b] + data[at + _ONE] * factor
        third, fourth = out[c] + data[at + _TWO] * factor, out[d] + data[at + _THREE] * factor
        out[a], out[b], out[c], out[d] = first, second, third, fourth
        at += _FOUR
    while at < end:
        out[columns[at]] += data[at] * factor
        at += _ONE


@kernel
def _fetch_ahead(data: Floats, columns: Ints, start: int, stop: int) -> None:
    """Rows are too short and uneven for the processor to see far enough ahead by itself."""
    for at in range(np.int64(start) + _AHEAD, np.int64(stop) + _AHEAD, 2 * LANES):
        prefetch(data, at)
        prefetch(data, at + LANES)
        prefetch(columns, at)


@kernel
def _interleave(vector: Floats) -> tuple[Floats, Floats]:
    """A copy of the slopes and room for sums, interleaved so that a column's two share a cache line."""
    pairs = np.zeros((len(vector) - 1, 2))
    for j in range(len(pairs)):
        pairs[j, 0] = vector[j + 1]
    return pairs[:, 0], pairs[:, 1]


@kernel
def _prepend(first: float, rest: Floats) -> Floats:
    out = np.empty(len(rest) + 1)
    out[0] = first
    for j in range(len(rest)):
        out[j + 1] = rest[j]
    return out


@kernel
def matvec(data: Floats, columns: Ints, bounds: Ints, coefficients: Floats) -> Floats:
    out, slopes = np.empty(len(bounds) - 1), coefficients[1:]
    for row in range(len(out)):
        _fetch_ahead(data, columns, bounds[row], bounds[row + 1])
        out[row] = coefficients[0] + sparse_dot(data, columns, bounds[row], bounds[row + 1], slopes)
    return out


@kernel
def add_transpose_matvec(data: Floats, columns: Ints, bounds: Ints, values: Floats, out: Floats) -> None:
    for row in range(len(values)):
        sparse_axpy(data, columns, bounds[row], bounds[row + 1], values[row], out)


@kernel
def sweep(
    data: Floats, columns: Ints, bounds: Ints, coefficients: Floats, by_row: RowFloats
) -> tuple[float, Floats]:
    """The Bernoulli loss and its gradient in one read. `base`, the offset, becomes the weighted variance."""
    base, outcome, weights = by_row
    (slopes, sums), spare = _interleave(coefficients), np.empty((3, _TILE_ROWS))
    total_loss = by_intercept = 0.0
    for first in range(0, len(base), _TILE_ROWS):
        last = min(first + _TILE_ROWS, len(base))
        edges, variance, count = bounds[first : last + 1], base[first:last], last - first
        log_odds, loss, residual = spare[0, :count], spare[1, :count], spare[2, :count]
        for i in range(count):
            _fetch_ahead(data, columns, edges[i], edges[i + 1])
            log_odds[i] = (
                coefficients[0] + variance[i] + sparse_dot(data, columns, edges[i], edges[i + 1], slopes)
            )
        weighted_terms(log_odds, outcome[first:last], weights[first:last], loss, residual, variance)
        for i in range(count):
            total_loss += loss[i]
            by_intercept += residual[i]
        add_transpose_matvec(data, columns, edges, residual, sums)
    return total_loss, _prepend(by_intercept, sums)


@kernel
def gram_matvec(data: Floats, columns: Ints, bounds: Ints, weights: Floats, vector: Floats) -> Floats:
    (slopes, sums), total = _interleave(vector), 0.0
    for row in range(len(weights)):
        _fetch_ahead(data, columns, bounds[row], bounds[row + 1])
        value = weights[row] * (vector[0] + sparse_dot(data, columns, bounds[row], bounds[row + 1], slopes))
        total += value
        sparse_axpy(data, columns, bounds[row], bounds[row + 1], value, sums)
    return _prepend(total, sums)


@kernel
def add_moments(data: Floats, columns: Ints, bounds: Ints, weights: Floats, out: Floats) -> None:
    for row in range(len(weights)):
        _fetch_ahead(data, columns, bounds[row], bounds[row + 1])
        weight = weights[row]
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
