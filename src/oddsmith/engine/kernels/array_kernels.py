"""Compiled loops over the rows of a C-ordered array.

Several rows go through each loop together, so that what they share stays in registers. Past the last row or
vector a loop repeats it, with a weight of zero or into spare room.
"""

from typing import Any

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.bernoulli_terms import RowFloats
from oddsmith.engine.kernels import lanes
from oddsmith.engine.kernels.column_kernels import aligned_zeros
from oddsmith.engine.kernels.jit import inline, kernel
from oddsmith.engine.kernels.lanes import LANES, add_to, broadcast, load, multiply_add, prefetch, subtract
from oddsmith.engine.kernels.sweep_kernels import weighted_terms

# A tile of rows is read twice, the second time from the nearest cache, while the next is fetched.
_TILE_CELLS = 2048
_STACK_ROWS = 16
_STACK_COLUMNS = 256
_PREFETCHING_VECTORS = 6  # The loops for so many vectors fetch all of the next rows.


@inline
def _four_places(values: Floats, first: int) -> tuple[int, int, int, int]:
    """Where four rows begin, counted flat."""
    last, width = len(values) - 1, values.shape[1]
    second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    return first * width, second * width, third * width, fourth * width


@inline
def _four_weights(weights: Floats, first: int) -> tuple[float, float, float, float]:
    count = len(weights)
    return (
        weights[first],
        weights[first + 1] if first + 1 < count else 0.0,
        weights[first + 2] if first + 2 < count else 0.0,
        weights[first + 3] if first + 3 < count else 0.0,
    )


@kernel
def _padded_zeros(rows: int, width: int) -> Floats:
    """With spare columns, so that whole lanes can be written past `width`."""
    return aligned_zeros(rows, (width // (4 * LANES) + 1) * 4 * LANES)


@kernel
def add_matvec(values: Floats, centre: Floats, slopes: Floats, out: Floats) -> None:
    """out += (values - centre) slopes."""
    width = len(centre)
    ahead = max(4, _TILE_CELLS // width) * width
    for i in range(0, len(values), 4):
        r0, r1, r2, r3 = _four_places(values, i)
        s0 = s1 = s2 = s3 = broadcast(0.0)
        for j in range(0, width, LANES):
            left = width - j
            middle, slope = load(centre, j, left), load(slopes, j, left)
            s0 = multiply_add(subtract(load(values, r0 + j, left), middle), slope, s0)
            s1 = multiply_add(subtract(load(values, r1 + j, left), middle), slope, s1)
            s2 = multiply_add(subtract(load(values, r2 + j, left), middle), slope, s2)
            s3 = multiply_add(subtract(load(values, r3 + j, left), middle), slope, s3)
            prefetch(values, r0 + ahead + 2 * j)
            prefetch(values, r0 + ahead + 2 * j + LANES)
        sums = lanes.total(s0), lanes.total(s1), lanes.total(s2), lanes.total(s3)
        for row in range(min(4, len(values) - i)):
            out[i + row] += sums[row]


@kernel
def _add_transpose_matvec(values: Floats, centre: Floats, weights: Floats, out: Floats) -> None:
    width = len(centre)
    ahead = max(4, _TILE_CELLS // width) * width
    for i in range(0, len(values), 4):
        r0, r1, r2, r3 = _four_places(values, i)
        w0, w1, w2, w3 = _four_weights(weights, i)
        for j in range(0, width, LANES):
            left = width - j
            middle = load(centre, j, left)
            sums = multiply_add(subtract(load(values, r0 + j, left), middle), broadcast(w0), broadcast(0.0))
            sums = multiply_add(subtract(load(values, r1 + j, left), middle), broadcast(w1), sums)
            sums = multiply_add(subtract(load(values, r2 + j, left), middle), broadcast(w2), sums)
            add_to(out, j, multiply_add(subtract(load(values, r3 + j, left), middle), broadcast(w3), sums))
            prefetch(values, r2 + ahead + 2 * j)
            prefetch(values, r2 + ahead + 2 * j + LANES)


@kernel
def transpose_matvec(values: Floats, centre: Floats, weights: Floats) -> Floats:
    out: Floats = _padded_zeros(1, len(centre))[0]
    _add_transpose_matvec(values, centre, weights, out)
    return out[: len(centre)]


@kernel
def sweep(values: Floats, centre: Floats, coefficients: Floats, by_row: RowFloats) -> tuple[float, Floats]:
    """The Bernoulli loss and its gradient in one read. `base`, the offset, becomes the weighted variance."""
    base, outcome, weights = by_row
    rows = max(8, _TILE_CELLS // len(centre) // 8 * 8)
    spare, gradient = aligned_zeros(3, rows), _padded_zeros(1, LANES + len(centre))[0]
    slopes, by_column = coefficients[1:], gradient[LANES:]
    total_loss = by_intercept = 0.0
    for first in range(0, len(values), rows):
        last = min(first + rows, len(values))
        tile, variance, count = values[first:last], base[first:last], last - first
        log_odds, loss, residual = spare[0, :count], spare[1, :count], spare[2, :count]
        for i in range(count):
            log_odds[i] = coefficients[0] + variance[i]
        add_matvec(tile, centre, slopes, log_odds)
        weighted_terms(log_odds, outcome[first:last], weights[first:last], loss, residual, variance)
        for i in range(count):
            total_loss += loss[i]
            by_intercept += residual[i]
        _add_transpose_matvec(tile, centre, residual, by_column)
    gradient[LANES - 1] = by_intercept
    return total_loss, gradient[LANES - 1 : LANES + len(centre)]


@inline
def _four_sums(x0: Any, x1: Any, x2: Any, x3: Any, factor: Any, sums: Any) -> Any:
    return (
        multiply_add(x0, factor, sums[0]),
        multiply_add(x1, factor, sums[1]),
        multiply_add(x2, factor, sums[2]),
        multiply_add(x3, factor, sums[3]),
    )


@inline
def _add_totals(out: Floats, first: int, sums: Any) -> None:
    out[first] += lanes.total(sums[0])
    out[first + 1] += lanes.total(sums[1])
    out[first + 2] += lanes.total(sums[2])
    out[first + 3] += lanes.total(sums[3])


@kernel
def matvec_stack(values: Floats, centre: Floats, slopes: Floats) -> Floats:
    """Four rows by three vectors at a time, along as many columns as the nearest cache holds."""
    width, zero = len(centre), broadcast(0.0)
    out = np.zeros((len(slopes) + 2, len(values) + 3))
    packed = _padded_zeros(len(slopes) + 3, width)  # The centre, and then each vector.
    for j in range(width):
        packed[0, j] = centre[j]
        for k in range(len(slopes)):
            packed[k + 1, j] = slopes[k, j]
    stride, span = packed.shape[1], -(-width // (-(-width // _STACK_COLUMNS) * LANES)) * LANES
    for first in range(0, len(values), _STACK_ROWS):
        ahead = (first + _STACK_ROWS) * width
        for low in range(0, width, span):
            for i in range(first, min(first + _STACK_ROWS, len(values)), 4):
                r0, r1, r2, r3 = _four_places(values, i)
                for k in range(0, len(slopes), 3):
                    a = b = c = (zero, zero, zero, zero)
                    for j in range(low, min(low + span, width), LANES):
                        left, middle, at = width - j, load(packed, j, LANES), (k + 1) * stride + j
                        x0 = subtract(load(values, r0 + j, left), middle)
                        x1 = subtract(load(values, r1 + j, left), middle)
                        x2 = subtract(load(values, r2 + j, left), middle)
                        x3 = subtract(load(values, r3 + j, left), middle)
                        a = _four_sums(x0, x1, x2, x3, load(packed, at, LANES), a)
                        b = _four_sums(x0, x1, x2, x3, load(packed, at + stride, LANES), b)
                        c = _four_sums(x0, x1, x2, x3, load(packed, at + 2 * stride, LANES), c)
                        if k < _PREFETCHING_VECTORS:
                            prefetch(values, ahead)
                            prefetch(values, ahead + LANES)
                            ahead += 2 * LANES
                    _add_totals(out[k], i, a)
                    _add_totals(out[k + 1], i, b)
                    _add_totals(out[k + 2], i, c)
    return out[: len(slopes), : len(values)]


@kernel
def transpose_matvec_stack(values: Floats, centre: Floats, weights: Floats) -> Floats:
    """Thirty-two columns by three vectors at a time, down a few rows."""
    width, last, zero = len(centre), len(weights) - 1, broadcast(0.0)
    out = _padded_zeros(len(weights) + 2, width)
    for first in range(0, len(values), _STACK_ROWS):
        ahead = (first + _STACK_ROWS) * width
        for j in range(0, width, 4 * LANES):
            n0, n1, n2, n3 = width - j, width - j - LANES, width - j - 2 * LANES, width - j - 3 * LANES
            m0, m1 = load(centre, j, n0), load(centre, j + LANES, n1)
            m2, m3 = load(centre, j + 2 * LANES, n2), load(centre, j + 3 * LANES, n3)
            for k in range(0, len(weights), 3):
                a = b = c = (zero, zero, zero, zero)
                second, third = min(k + 1, last), min(k + 2, last)
                for i in range(first, min(first + _STACK_ROWS, len(values))):
                    at = i * width + j
                    x0 = subtract(load(values, at, n0), m0)
                    x1 = subtract(load(values, at + LANES, n1), m1)
                    x2 = subtract(load(values, at + 2 * LANES, n2), m2)
                    x3 = subtract(load(values, at + 3 * LANES, n3), m3)
                    row = np.uint64(i)
                    a = _four_sums(x0, x1, x2, x3, broadcast(weights[k, row]), a)
                    b = _four_sums(x0, x1, x2, x3, broadcast(weights[second, row]), b)
                    c = _four_sums(x0, x1, x2, x3, broadcast(weights[third, row]), c)
                    if k < _PREFETCHING_VECTORS:
                        prefetch(values, ahead)
                        prefetch(values, ahead + LANES)
                        ahead += 2 * LANES
                for place, sums in ((k, a), (k + 1, b), (k + 2, c)):
                    at = place * out.shape[1] + j
                    add_to(out, at, sums[0])
                    add_to(out, at + LANES, sums[1])
                    add_to(out, at + 2 * LANES, sums[2])
                    add_to(out, at + 3 * LANES, sums[3])
    return out[: len(weights), :width]


@kernel
def moments(values: Floats, centre: Floats, weights: Floats) -> Floats:
    out = np.zeros((2, len(centre) + 1))
    sums, squares = out[0, 1:], out[1, 1:]
    for i in range(len(values)):
        weight = weights[i]
        out[0, 0] += weight
        for j in range(len(centre)):
            value = values[i, j] - centre[j]
            sums[j] += weight * value
            squares[j] += weight * value * value
    out[1, 0] = out[0, 0]
    return out


@kernel
def gather(values: Floats, centre: Floats, rows: Ints, factors: Floats, tile: Floats) -> None:
    """Each row of the tile becomes a chosen row, centred and behind its intercept, times its factor."""
    for i in range(len(rows)):
        source, target, factor = values[rows[i]], tile[i, 1:], factors[i]
        tile[i, 0] = factor
        for j in range(len(centre)):
            target[j] = (source[j] - centre[j]) * factor
