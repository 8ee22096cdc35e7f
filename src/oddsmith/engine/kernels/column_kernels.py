"""Compiled loops over separate numeric columns and integer codes.

Columns arrive as an array of addresses, because Numba cannot cache a function of a list of arrays cheaply.
`Numbers` is those, any array `like` them in type, and their centres. Loops begin at row `start`.
"""

from typing import Any, TypeAlias

import numba
import numpy as np
from numba.extending import intrinsic

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.kernels.jit import kernel, strict_kernel
from oddsmith.engine.kernels.lanes import LANES, add_to, load

Numbers: TypeAlias = tuple[Ints, Floats, Floats]
TILE_ROWS = 256


def _pointer_to(context: Any, address: Any, like: Any) -> Any:
    pointer = numba.types.CPointer(like.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(address, like), generate


_pointer = intrinsic(_pointer_to)


@kernel
def _column(addresses: Ints, like: Floats, index: int, start: int, count: int) -> Floats:
    """Past the last column this repeats it, so that loops can take four at a time."""
    address = addresses[min(index, len(addresses) - 1)] + start * like.itemsize
    return numba.carray(_pointer(address, like), count)  # type: ignore[no-any-return]


@kernel
def aligned_zeros(rows: int, columns: int) -> Floats:
    """Rows that start on cache lines (given a multiple of LANES columns) load twice as fast."""
    spare = np.zeros(rows * columns + LANES)
    skip = (-np.int64(spare.ctypes.data) % 64) // 8
    return spare[skip : skip + rows * columns].reshape(rows, columns)


@kernel
def add_matvec(source: Numbers, slopes: Floats, start: int, out: Floats) -> None:
    """out += (X - centre) slopes. `centre` and `slopes` are padded with zeros to a multiple of four."""
    addresses, like, centre = source
    count = len(out)
    for j in range(0, len(addresses), 4):
        x0, x1 = _column(addresses, like, j, start, count), _column(addresses, like, j + 1, start, count)
        x2, x3 = _column(addresses, like, j + 2, start, count), _column(addresses, like, j + 3, start, count)
        c0, c1, c2, c3 = centre[j], centre[j + 1], centre[j + 2], centre[j + 3]
        b0, b1, b2, b3 = slopes[j], slopes[j + 1], slopes[j + 2], slopes[j + 3]
        for i in range(count):
            out[i] += (
                _minus(x0[i], c0) * b0
                + _minus(x1[i], c1) * b1
                + _minus(x2[i], c2) * b2
                + _minus(x3[i], c3) * b3
            )


@strict_kernel
def _minus(value: float, centre: float) -> float:
    """Moving the centre out of a sum would bring back the cancellation."""
    return value - centre


@kernel
def transpose_matvec(source: Numbers, values: Floats, start: int, out: Floats) -> None:
    """out = (X - centre)' values, padded as in `add_matvec`."""
    addresses, like, centre = source
    count = len(values)
    for j in range(0, len(addresses), 4):
        x0, x1 = _column(addresses, like, j, start, count), _column(addresses, like, j + 1, start, count)
        x2, x3 = _column(addresses, like, j + 2, start, count), _column(addresses, like, j + 3, start, count)
        c0, c1, c2, c3 = centre[j], centre[j + 1], centre[j + 2], centre[j + 3]
        s0 = s1 = s2 = s3 = 0.0
        for i in range(count):
            s0 += _minus(x0[i], c0) * values[i]
            s1 += _minus(x1[i], c1) * values[i]
            s2 += _minus(x2[i], c2) * values[i]
            s3 += _minus(x3[i], c3) * values[i]
        out[j], out[j + 1], out[j + 2], out[j + 3] = s0, s1, s2, s3


@kernel
def fill_tile(source: Numbers, factors: Floats, start: int, tile: Floats) -> None:
    """Row 0 of the tile becomes `factors`, and row 1 + j becomes factors * (column j - centre)."""
    addresses, like, centre = source
    count = len(factors)
    for i in range(count):
        tile[0, i] = factors[i]
    for j in range(len(addresses)):
        column, target, middle = _column(addresses, like, j, start, count), tile[j + 1], centre[j]
        for i in range(count):
            target[i] = _minus(column[i], middle) * factors[i]


@kernel
def add_tile_gram(tile: Floats, count: int, out: Floats) -> None:
    """out += tile tile' on and below the diagonal, three rows by three in registers.

    Up to a few hundred columns this is twice as fast as OpenBLAS's syrk, which spends its time packing.
    Four by four would overflow the sixteen registers of AVX2, and take twice as long there.
    """
    for j in range(0, len(tile), 3):
        a0, a1, a2 = tile[j], tile[j + 1], tile[j + 2]
        for k in range(0, j + 1, 3):
            b0, b1, b2 = tile[k], tile[k + 1], tile[k + 2]
            s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
            for i in range(count):
                x0, x1, x2, y0, y1, y2 = a0[i], a1[i], a2[i], b0[i], b1[i], b2[i]
                s00, s01, s02 = s00 + x0 * y0, s01 + x0 * y1, s02 + x0 * y2
                s10, s11, s12 = s10 + x1 * y0, s11 + x1 * y1, s12 + x1 * y2
                s20, s21, s22 = s20 + x2 * y0, s21 + x2 * y1, s22 + x2 * y2
            sums = (s00, s01, s02, s10, s11, s12, s20, s21, s22)
            for cell in range(9):
                out[j + cell // 3, k + cell % 3] += sums[cell]


@kernel
def gram_space(numbers: int) -> tuple[Floats, Floats]:
    """A tile and a Gram matrix for the intercept and the numbers, padded to a multiple of three."""
    size = (numbers + 3) // 3 * 3
    return aligned_zeros(size, TILE_ROWS + LANES), np.zeros((size, size))


@kernel
def add_numeric_gram(source: Numbers, weights: Floats, start: int, tile: Floats, out: Floats) -> None:
    """Adds the lower triangle of the weighted Gram matrix of the intercept and the numbers."""
    roots = np.empty(TILE_ROWS)
    for first in range(0, len(weights), TILE_ROWS):
        part = weights[first : first + TILE_ROWS]
        for i in range(len(part)):
            roots[i] = np.sqrt(part[i])
        fill_tile(source, roots[: len(part)], start + first, tile)
        add_tile_gram(tile, len(part), out)


@kernel
def add_slot_values(codes: Ints, by_slot: Floats, start: int, out: Floats) -> None:
    for group in range(len(codes)):
        slots = codes[group, start : start + len(out)]
        for i in range(len(out)):
            out[i] += by_slot[slots[i]]


@kernel
def scatter(codes: Ints, values: Floats, start: int, by_slot: Floats) -> None:
    # Groups innermost: a common level would otherwise make each addition wait for the one before.
    for i in range(len(values)):
        row, value = np.uint64(start + i), values[i]
        for group in range(len(codes)):
            by_slot[codes[group, row]] += value


@kernel
def cross_tabulate(codes: Ints, weights: Floats, start: int, table: Floats) -> None:
    """The weight in each pair of slots from two different groups, below the diagonal."""
    for first in range(0, len(weights), 8 * TILE_ROWS):
        part = weights[first : first + 8 * TILE_ROWS]
        low, high = start + first, start + first + len(part)
        for group in range(1, len(codes)):
            slots = codes[group, low:high]
            for other in range(0, group - 2, 3):
                a, b, c = codes[other, low:high], codes[other + 1, low:high], codes[other + 2, low:high]
                for i in range(len(part)):
                    slot, weight = slots[i], part[i]
                    table[slot, a[i]] += weight
                    table[slot, b[i]] += weight
                    table[slot, c[i]] += weight
            for other in range(group - group % 3, group):
                a = codes[other, low:high]
                for i in range(len(part)):
                    table[slots[i], a[i]] += part[i]


@kernel
def sums_by_slot(source: Numbers, codes: Ints, weights: Floats, start: int, slots: int) -> Floats:
    """For each slot, the weighted sums of the intercept and of each number."""
    numbers = len(source[0])
    size = (numbers + LANES) // LANES * LANES
    tile, by_row = aligned_zeros(size, TILE_ROWS + LANES), aligned_zeros(TILE_ROWS, size)
    out = aligned_zeros(slots, size)
    for first in range(0, len(weights), TILE_ROWS):
        part = weights[first : first + TILE_ROWS]
        fill_tile(source, part, start + first, tile)
        for j in range(numbers + 1):
            for i in range(len(part)):
                by_row[i, j] = tile[j, i]
        for group in range(len(codes)):
            row_slots = codes[group, start + first : start + first + len(part)]
            for lane in range(0, size, LANES):
                for i in range(len(part)):
                    add_to(out, row_slots[i] * size + lane, load(by_row, i * size + lane, LANES))
    return out


@kernel
def whole_gram(plain: Floats, sums: Floats, table: Floats, places: Ints, slots: Ints) -> Floats:
    """The Gram matrix in the layout's order. `places` lists the plain columns and then those of `slots`."""
    count = len(places) - len(slots)
    out = np.empty((len(places), len(places)))
    for j in range(count):
        for k in range(j + 1):
            out[places[j], places[k]] = out[places[k], places[j]] = plain[j, k]
    for j in range(len(slots)):
        place = places[count + j]
        for k in range(count):
            out[place, places[k]] = out[places[k], place] = sums[slots[j], k]
        for k in range(j):
            out[place, places[count + k]] = out[places[count + k], place] = table[slots[j], slots[k]]
        out[place, place] = sums[slots[j], 0]
    return out


@kernel
def _add_tile_quadratic(tile: Floats, lower: Floats, out: Floats) -> None:
    for j in range(0, len(tile), 3):
        a0, a1, a2 = tile[j], tile[j + 1], tile[j + 2]
        for k in range(0, j + 1, 3):
            b0, b1, b2 = tile[k], tile[k + 1], tile[k + 2]
            f00, f01, f02 = _three(lower[j], k)
            f10, f11, f12 = _three(lower[j + 1], k)
            f20, f21, f22 = _three(lower[j + 2], k)
            for i in range(len(out)):
                y0, y1, y2 = b0[i], b1[i], b2[i]
                out[i] += (
                    a0[i] * (f00 * y0 + f01 * y1 + f02 * y2)
                    + a1[i] * (f10 * y0 + f11 * y1 + f12 * y2)
                    + a2[i] * (f20 * y0 + f21 * y1 + f22 * y2)
                )


@kernel
def _three(values: Floats, first: int) -> tuple[float, float, float]:
    return values[first], values[first + 1], values[first + 2]


@kernel
def row_quadratic(
    source: Numbers, codes: Ints, form: Floats, plain: Ints, by_slot: Ints, start: int, out: Floats
) -> None:
    """out += x' form x. `plain` and `by_slot` give positions in the form, the latter -1 for no column."""
    tile, lower = gram_space(len(plain) - 1)
    mixed, ones = np.zeros((len(plain), len(by_slot))), np.ones(TILE_ROWS)
    for j in range(len(plain)):
        for k in range(j + 1):
            lower[j, k] = form[plain[j], plain[k]] * (1.0 if j == k else 2.0)
        for slot in range(len(by_slot)):
            place = by_slot[slot]
            if place >= 0:
                mixed[j, slot] = 2.0 * form[plain[j], place] + (form[place, place] if j == 0 else 0.0)
    between = np.zeros((len(by_slot), len(by_slot)))
    for slot in range(len(by_slot)):
        for other in range(slot):
            if min(by_slot[slot], by_slot[other]) >= 0:
                between[slot, other] = 2.0 * form[by_slot[slot], by_slot[other]]
    for first in range(0, len(out), TILE_ROWS):
        part = out[first : first + TILE_ROWS]
        low, high = start + first, start + first + len(part)
        fill_tile(source, ones[: len(part)], low, tile)
        _add_tile_quadratic(tile, lower, part)
        for group in range(len(codes)):
            slots = codes[group, low:high]
            for earlier in range(group):
                others = codes[earlier, low:high]
                for i in range(len(part)):
                    part[i] += between[slots[i], others[i]]
            for j in range(len(plain)):
                numbers, factors = tile[j], mixed[j]
                for i in range(len(part)):
                    part[i] += factors[slots[i]] * numbers[i]
