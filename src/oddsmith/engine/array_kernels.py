"""Compiled loops over the rows of a C-ordered array. Importing this module loads Numba.

Several rows go through each loop together, so that what they share stays in registers. Past the last row or
vector a loop repeats it, with a weight of zero or with its result written twice.
"""

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.kernels import LANES, TILE_ROWS, add_tile_gram, aligned_zeros, compiled


@compiled
def _four_rows(values: Floats, first: int) -> tuple[Floats, Floats, Floats, Floats]:
    last = len(values) - 1
    return (
        values[min(first, last)],
        values[min(first + 1, last)],
        values[min(first + 2, last)],
        values[min(first + 3, last)],
    )


@compiled
def _four_weights(weights: Floats, first: int) -> tuple[float, float, float, float]:
    count = len(weights)
    return (
        weights[first] if first < count else 0.0,
        weights[first + 1] if first + 1 < count else 0.0,
        weights[first + 2] if first + 2 < count else 0.0,
        weights[first + 3] if first + 3 < count else 0.0,
    )


@compiled
def times(values: Floats, centre: Floats, slopes: Floats) -> Floats:
    count, last = len(values), len(values) - 1
    out, quarter = np.empty(count), (count + 3) // 4
    # Rows from four distant places keep more reads from memory in flight than four neighbours would.
    for i0 in range(quarter):
        i1, i2, i3 = min(i0 + quarter, last), min(i0 + 2 * quarter, last), min(i0 + 3 * quarter, last)
        s0 = s1 = s2 = s3 = 0.0
        for j in range(len(slopes)):
            middle, slope = centre[j], slopes[j]
            s0 += (values[i0, j] - middle) * slope
            s1 += (values[i1, j] - middle) * slope
            s2 += (values[i2, j] - middle) * slope
            s3 += (values[i3, j] - middle) * slope
        out[i0], out[i1], out[i2], out[i3] = s0, s1, s2, s3
    return out


@compiled
def transposed(values: Floats, centre: Floats, weights: Floats) -> Floats:
    out = np.zeros(len(centre))
    for i in range(0, len(values), 4):
        x0, x1, x2, x3 = _four_rows(values, i)
        w0, w1, w2, w3 = _four_weights(weights, i)
        for j in range(len(out)):
            c = centre[j]
            out[j] += (x0[j] - c) * w0 + (x1[j] - c) * w1 + (x2[j] - c) * w2 + (x3[j] - c) * w3
    return out


@compiled
def times_stack(values: Floats, centre: Floats, slopes: Floats) -> Floats:
    out, last = np.empty((len(slopes) + 2, len(values) + 3)), len(slopes) - 1
    for i in range(0, len(values), 4):
        x0, x1, x2, x3 = _four_rows(values, i)
        for k in range(0, len(slopes), 3):
            a, b, c = slopes[k], slopes[min(k + 1, last)], slopes[min(k + 2, last)]
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = 0.0
            for j in range(len(centre)):
                y0, y1, y2, y3 = x0[j] - centre[j], x1[j] - centre[j], x2[j] - centre[j], x3[j] - centre[j]
                a0, a1, a2, a3 = a0 + a[j] * y0, a1 + a[j] * y1, a2 + a[j] * y2, a3 + a[j] * y3
                b0, b1, b2, b3 = b0 + b[j] * y0, b1 + b[j] * y1, b2 + b[j] * y2, b3 + b[j] * y3
                c0, c1, c2, c3 = c0 + c[j] * y0, c1 + c[j] * y1, c2 + c[j] * y2, c3 + c[j] * y3
            out[k, i], out[k, i + 1], out[k, i + 2], out[k, i + 3] = a0, a1, a2, a3
            out[k + 1, i], out[k + 1, i + 1], out[k + 1, i + 2], out[k + 1, i + 3] = b0, b1, b2, b3
            out[k + 2, i], out[k + 2, i + 1], out[k + 2, i + 2], out[k + 2, i + 3] = c0, c1, c2, c3
    return out[: len(slopes), : len(values)]


@compiled
def transposed_stack(values: Floats, centre: Floats, weights: Floats) -> Floats:
    width, last = len(centre), len(weights) - 1
    out = aligned_zeros(len(weights) + 2, (width + LANES - 1) // LANES * LANES)
    for i in range(0, len(values), 4):
        x0, x1, x2, x3 = _four_rows(values, i)
        for k in range(0, len(weights), 3):
            a0, a1, a2, a3 = _four_weights(weights[k], i)
            b0, b1, b2, b3 = _four_weights(weights[min(k + 1, last)], i)
            c0, c1, c2, c3 = _four_weights(weights[min(k + 2, last)], i)
            a, b, c = out[k], out[k + 1], out[k + 2]
            for j in range(width):
                y0, y1, y2, y3 = x0[j] - centre[j], x1[j] - centre[j], x2[j] - centre[j], x3[j] - centre[j]
                a[j] += a0 * y0 + a1 * y1 + a2 * y2 + a3 * y3
                b[j] += b0 * y0 + b1 * y1 + b2 * y2 + b3 * y3
                c[j] += c0 * y0 + c1 * y1 + c2 * y2 + c3 * y3
    return out[: len(weights), :width]


@compiled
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


@compiled
def gram(values: Floats, centre: Floats, roots: Floats) -> Floats:
    """The lower triangle, with weights roots², padded to a multiple of four."""
    size = (len(centre) + 4) // 4 * 4
    tile, out = aligned_zeros(size, TILE_ROWS + LANES), np.zeros((size, size))
    for first in range(0, len(roots), TILE_ROWS):
        count = min(TILE_ROWS, len(roots) - first)
        for i in range(0, count, 4):
            x0, x1, x2, x3 = _four_rows(values, first + i)
            w0, w1, w2, w3 = _four_weights(roots, first + i)
            tile[0, i], tile[0, i + 1], tile[0, i + 2], tile[0, i + 3] = w0, w1, w2, w3
            for j in range(len(centre)):
                c = centre[j]
                y0, y1, y2, y3 = (x0[j] - c) * w0, (x1[j] - c) * w1, (x2[j] - c) * w2, (x3[j] - c) * w3
                tile[j + 1, i], tile[j + 1, i + 1], tile[j + 1, i + 2], tile[j + 1, i + 3] = y0, y1, y2, y3
        add_tile_gram(tile, count, out)
    return out


@compiled
def gather(values: Floats, centre: Floats, rows: Ints, factors: Floats, tile: Floats) -> None:
    """Each row of the tile becomes a chosen row, centred and behind its intercept, times its factor."""
    for i in range(len(rows)):
        source, target, factor = values[rows[i]], tile[i, 1:], factors[i]
        tile[i, 0] = factor
        for j in range(len(centre)):
            target[j] = (source[j] - centre[j]) * factor
