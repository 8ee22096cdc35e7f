"""Compiled loops over separate numeric columns and integer codes. Importing this module loads Numba.

Columns arrive as an array of addresses, because Numba cannot cache a function of a list of arrays cheaply.
`like` is any array of the columns' type. Every loop runs over `count` rows from `start`.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from oddsmith.arrays import Floats, Ints

F = TypeVar("F", bound=Callable[..., Any])

TILE_ROWS = 256
LANES = 8


def compiled(function: F) -> F:
    """Sums may be reordered, which lets them vectorise; NaN and infinity keep their meaning."""
    return cast(
        F,
        numba.njit(nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})(
            function
        ),
    )


def _pointer_to(context: Any, address: Any, like: Any) -> Any:
    pointer = numba.types.CPointer(like.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(address, like), generate


def _add_lanes_at(context: Any, target: Any, source: Any) -> Any:
    """Add LANES doubles at one address to those at another. LLVM will not vectorise so short a loop."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), LANES)
        into, out_of = (builder.inttoptr(address, vector.as_pointer()) for address in arguments)
        total = builder.fadd(
            builder.load(into, align=8, typ=vector), builder.load(out_of, align=8, typ=vector)
        )
        builder.store(total, into, align=8)

    return numba.types.void(numba.types.int64, numba.types.int64), generate


_pointer = intrinsic(_pointer_to)
_add_lanes = intrinsic(_add_lanes_at)


@compiled
def _column(addresses: Ints, like: Floats, index: int, start: int, count: int) -> Floats:
    """Past the last column this repeats it, so that loops can take four at a time."""
    address = addresses[min(index, len(addresses) - 1)] + start * like.itemsize
    return numba.carray(_pointer(address, like), count)  # type: ignore[no-any-return]


@compiled
def aligned_zeros(rows: int, columns: int) -> Floats:
    """Rows that start on cache lines (given a multiple of LANES columns) load twice as fast."""
    spare = np.zeros(rows * columns + LANES)
    skip = (-np.int64(spare.ctypes.data) % 64) // 8
    return spare[skip : skip + rows * columns].reshape(rows, columns)


@compiled
def add_products(
    addresses: Ints, like: Floats, centre: Floats, slopes: Floats, start: int, out: Floats
) -> None:
    """out += (X - centre) slopes. `centre` and `slopes` are padded with zeros to a multiple of four."""
    count = len(out)
    for j in range(0, len(addresses), 4):
        x0, x1 = _column(addresses, like, j, start, count), _column(addresses, like, j + 1, start, count)
        x2, x3 = _column(addresses, like, j + 2, start, count), _column(addresses, like, j + 3, start, count)
        c0, c1, c2, c3 = centre[j], centre[j + 1], centre[j + 2], centre[j + 3]
        b0, b1, b2, b3 = slopes[j], slopes[j + 1], slopes[j + 2], slopes[j + 3]
        for i in range(count):
            out[i] += (
                _less(x0[i], c0) * b0 + _less(x1[i], c1) * b1 + _less(x2[i], c2) * b2 + _less(x3[i], c3) * b3
            )


@numba.njit(nogil=True, cache=True, fastmath=False)  # type: ignore[untyped-decorator]
def _less(value: float, centre: float) -> float:
    """Compiled without reordering: moving the centre out of a sum would bring back the cancellation."""
    return value - centre


@compiled
def column_dots(
    addresses: Ints, like: Floats, centre: Floats, values: Floats, start: int, out: Floats
) -> None:
    """out = (X - centre)' values, padded as in `add_products`."""
    count = len(values)
    for j in range(0, len(addresses), 4):
        x0, x1 = _column(addresses, like, j, start, count), _column(addresses, like, j + 1, start, count)
        x2, x3 = _column(addresses, like, j + 2, start, count), _column(addresses, like, j + 3, start, count)
        c0, c1, c2, c3 = centre[j], centre[j + 1], centre[j + 2], centre[j + 3]
        s0 = s1 = s2 = s3 = 0.0
        for i in range(count):
            s0 += _less(x0[i], c0) * values[i]
            s1 += _less(x1[i], c1) * values[i]
            s2 += _less(x2[i], c2) * values[i]
            s3 += _less(x3[i], c3) * values[i]
        out[j], out[j + 1], out[j + 2], out[j + 3] = s0, s1, s2, s3


@compiled
def fill_tile(
    addresses: Ints, like: Floats, centre: Floats, factors: Floats, start: int, tile: Floats
) -> None:
    """Row 0 of the tile becomes `factors`, and row 1 + j becomes factors * (column j - centre)."""
    count = len(factors)
    for i in range(count):
        tile[0, i] = factors[i]
    for j in range(len(addresses)):
        column, target, middle = _column(addresses, like, j, start, count), tile[j + 1], centre[j]
        for i in range(count):
            target[i] = _less(column[i], middle) * factors[i]


@compiled
def add_tile_gram(tile: Floats, count: int, out: Floats) -> None:
    """out += tile tile' on and below the diagonal, four rows by four in registers.

    Up to a few hundred columns this is twice as fast as OpenBLAS's syrk, which spends its time packing.
    """
    for j in range(0, len(tile), 4):
        a0, a1, a2, a3 = tile[j], tile[j + 1], tile[j + 2], tile[j + 3]
        for k in range(0, j + 1, 4):
            b0, b1, b2, b3 = tile[k], tile[k + 1], tile[k + 2], tile[k + 3]
            s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = 0.0
            s20 = s21 = s22 = s23 = s30 = s31 = s32 = s33 = 0.0
            for i in range(count):
                x0, x1, x2, x3, y0, y1, y2, y3 = a0[i], a1[i], a2[i], a3[i], b0[i], b1[i], b2[i], b3[i]
                s00, s01, s02, s03 = s00 + x0 * y0, s01 + x0 * y1, s02 + x0 * y2, s03 + x0 * y3
                s10, s11, s12, s13 = s10 + x1 * y0, s11 + x1 * y1, s12 + x1 * y2, s13 + x1 * y3
                s20, s21, s22, s23 = s20 + x2 * y0, s21 + x2 * y1, s22 + x2 * y2, s23 + x2 * y3
                s30, s31, s32, s33 = s30 + x3 * y0, s31 + x3 * y1, s32 + x3 * y2, s33 + x3 * y3
            sums = (s00, s01, s02, s03, s10, s11, s12, s13, s20, s21, s22, s23, s30, s31, s32, s33)
            for cell in range(16):
                out[j + cell // 4, k + cell % 4] += sums[cell]


@compiled
def numeric_gram(addresses: Ints, like: Floats, centre: Floats, roots: Floats, start: int) -> Floats:
    """The lower triangle of the Gram matrix of the intercept and the numbers, with weights roots²."""
    size = (len(addresses) + 4) // 4 * 4
    tile, out = aligned_zeros(size, TILE_ROWS + LANES), np.zeros((size, size))
    for first in range(0, len(roots), TILE_ROWS):
        factors = roots[first : first + TILE_ROWS]
        fill_tile(addresses, like, centre, factors, start + first, tile)
        add_tile_gram(tile, len(factors), out)
    return out


@compiled
def add_gathered(codes: Ints, by_slot: Floats, start: int, out: Floats) -> None:
    for group in range(len(codes)):
        slots = codes[group, start : start + len(out)]
        for i in range(len(out)):
            out[i] += by_slot[slots[i]]


@compiled
def scatter(codes: Ints, values: Floats, start: int, by_slot: Floats) -> None:
    # Groups innermost: a common level would otherwise make each addition wait for the one before.
    for i in range(len(values)):
        row, value = np.uint64(start + i), values[i]
        for group in range(len(codes)):
            by_slot[codes[group, row]] += value


@compiled
def cross_tabulate(codes: Ints, weights: Floats, start: int, table: Floats) -> None:
    """The weight in each pair of slots from two different groups, below the diagonal."""
    for first in range(0, len(weights), 8 * TILE_ROWS):
        part = weights[first : first + 8 * TILE_ROWS]
        low, high = start + first, start + first + len(part)
        for group in range(1, len(codes)):
            own = codes[group, low:high]
            for other in range(0, group - 2, 3):
                a, b, c = codes[other, low:high], codes[other + 1, low:high], codes[other + 2, low:high]
                for i in range(len(part)):
                    slot, weight = own[i], part[i]
                    table[slot, a[i]] += weight
                    table[slot, b[i]] += weight
                    table[slot, c[i]] += weight
            for other in range(group - group % 3, group):
                a = codes[other, low:high]
                for i in range(len(part)):
                    table[own[i], a[i]] += part[i]


@compiled
def sums_by_slot(
    addresses: Ints, like: Floats, centre: Floats, codes: Ints, weights: Floats, start: int, slots: int
) -> Floats:
    """For each slot, the weighted sums of the intercept and of each number."""
    size = (len(addresses) + LANES) // LANES * LANES
    tile, by_row = aligned_zeros(size, TILE_ROWS + LANES), aligned_zeros(TILE_ROWS, size)
    out = aligned_zeros(slots, size)
    target, source, stride = np.int64(out.ctypes.data), np.int64(by_row.ctypes.data), 8 * size
    for first in range(0, len(weights), TILE_ROWS):
        part = weights[first : first + TILE_ROWS]
        fill_tile(addresses, like, centre, part, start + first, tile)
        for j in range(len(addresses) + 1):
            for i in range(len(part)):
                by_row[i, j] = tile[j, i]
        for group in range(len(codes)):
            own = codes[group, start + first : start + first + len(part)]
            for lane in range(0, stride, 8 * LANES):
                for i in range(len(part)):
                    _add_lanes(target + own[i] * stride + lane, source + i * stride + lane)
    return out


@compiled
def add_code_quadratic(
    codes: Ints, tile: Floats, mixed: Floats, between: Floats, start: int, out: Floats
) -> None:
    """The part of each row's quadratic form that involves its codes."""
    for first in range(0, len(out), 8 * TILE_ROWS):
        part = out[first : first + 8 * TILE_ROWS]
        low, high = start + first, start + first + len(part)
        for group in range(len(codes)):
            own = codes[group, low:high]
            for other in range(group + 1):
                slots, times = codes[other, low:high], 1.0 if other == group else 2.0
                for i in range(len(part)):
                    part[i] += times * between[own[i], slots[i]]
            for j in range(len(tile)):
                numbers, by_slot = tile[j, first : first + len(part)], mixed[j]
                for i in range(len(part)):
                    part[i] += 2.0 * by_slot[own[i]] * numbers[i]
