"""Compiled loops over the rows of a C-ordered array.

Several rows go through each loop together, so that what they share stays in registers. Past the last row or
vector a loop repeats it, with a weight of zero or into spare room.
"""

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


@kernel
def matvec_stack(values: Floats, centre: Floats, slopes: Floats) -> Floats:
    """Three rows by three vectors at a time. More would overflow the sixteen registers of AVX2."""
    (count, width), last = values.shape, len(slopes) - 1
    out = np.empty((len(slopes) + 2, count + 2))
    for i in range(0, count, 3):
        a0, a1, a2 = values[i], values[min(i + 1, count - 1)], values[min(i + 2, count - 1)]
        for k in range(0, len(slopes), 3):
            b0, b1, b2 = slopes[k], slopes[min(k + 1, last)], slopes[min(k + 2, last)]
            if k // 3 < 3:  # Each of the first loops fetches one of the next three rows.
                for j in range(0, width, LANES):
                    prefetch(values, (i + 3 + k // 3) * width + j)
            s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
            for j in range(width):
                x0, x1, x2 = a0[j] - centre[j], a1[j] - centre[j], a2[j] - centre[j]
                s00, s01, s02 = s00 + b0[j] * x0, s01 + b0[j] * x1, s02 + b0[j] * x2
                s10, s11, s12 = s10 + b1[j] * x0, s11 + b1[j] * x1, s12 + b1[j] * x2
                s20, s21, s22 = s20 + b2[j] * x0, s21 + b2[j] * x1, s22 + b2[j] * x2
            out[k, i], out[k, i + 1], out[k, i + 2] = s00, s01, s02
            out[k + 1, i], out[k + 1, i + 1], out[k + 1, i + 2] = s10, s11, s12
            out[k + 2, i], out[k + 2, i + 1], out[k + 2, i + 2] = s20, s21, s22
    return out[: len(slopes), :count]


@kernel
def transpose_matvec_stack(values: Floats, centre: Floats, weights: Floats) -> Floats:
    """Eight columns of six rows stay in registers while every vector meets them."""
    count, width = values.shape
    out, factors = _padded_zeros(len(weights), width), np.zeros((len(weights), 6))
    for i in range(0, count, 6):
        r0, r1, r2, r3 = _four_places(values, i)
        r4, r5, _, _ = _four_places(values, min(i + 4, count - 1))
        for k in range(len(weights)):
            for row in range(6):
                factors[k, row] = weights[k, i + row] if i + row < count else 0.0
        for j in range(0, width, LANES):
            left = width - j
            middle = load(centre, j, left)
            x0 = subtract(load(values, r0 + j, left), middle)
            x1 = subtract(load(values, r1 + j, left), middle)
            x2 = subtract(load(values, r2 + j, left), middle)
            x3 = subtract(load(values, r3 + j, left), middle)
            x4 = subtract(load(values, r4 + j, left), middle)
            x5 = subtract(load(values, r5 + j, left), middle)
            for row in range(6):
                prefetch(values, r0 + 6 * (width + j) + row * LANES)
            for k in range(len(weights)):
                sums = multiply_add(x0, broadcast(factors[k, 0]), broadcast(0.0))
                sums = multiply_add(x1, broadcast(factors[k, 1]), sums)
                sums = multiply_add(x2, broadcast(factors[k, 2]), sums)
                sums = multiply_add(x3, broadcast(factors[k, 3]), sums)
                sums = multiply_add(x4, broadcast(factors[k, 4]), sums)
                add_to(out, k * out.shape[1] + j, multiply_add(x5, broadcast(factors[k, 5]), sums))
    return out[:, :width]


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
