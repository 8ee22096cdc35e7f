"""Compiled loops over compressed rows. Importing this module loads Numba.

Coefficients begin with the intercept; the `out` of a transposed product leaves it out. A stack of vectors
has them side by side, so that a stored value meets them all in one cache line.
"""

import numba
import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.kernels import compiled

_ONE, _TWO, _THREE, _FOUR = (np.uint64(number) for number in (1, 2, 3, 4))


@numba.njit(nogil=True, cache=True, fastmath={"contract"})  # type: ignore[untyped-decorator]
def stored_dot(data: Floats, columns: Ints, start: int, stop: int, slopes: Floats) -> float:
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


@compiled
def times(data: Floats, columns: Ints, bounds: Ints, coefficients: Floats) -> Floats:
    out, slopes = np.empty(len(bounds) - 1), coefficients[1:]
    for row in range(len(out)):
        out[row] = coefficients[0] + stored_dot(data, columns, bounds[row], bounds[row + 1], slopes)
    return out


@compiled
def add_transposed(data: Floats, columns: Ints, bounds: Ints, values: Floats, out: Floats) -> None:
    for row in range(len(values)):
        value = values[row]
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            out[columns[at]] += data[at] * value


@compiled
def gram_times(data: Floats, columns: Ints, bounds: Ints, weights: Floats, vector: Floats) -> Floats:
    out, total = np.zeros(len(vector)), 0.0
    slopes, by_column = vector[1:], out[1:]
    for row in range(len(weights)):
        value = weights[row] * (vector[0] + stored_dot(data, columns, bounds[row], bounds[row + 1], slopes))
        total += value
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            by_column[columns[at]] += data[at] * value
    out[0] = total
    return out


@compiled
def add_moments(data: Floats, columns: Ints, bounds: Ints, weights: Floats, out: Floats) -> None:
    for row in range(len(weights)):
        weight = weights[row]
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            column, value = columns[at], data[at]
            out[column, 0] += weight * value
            out[column, 1] += weight * value * value


@compiled
def add_lower_gram(data: Floats, columns: Ints, bounds: Ints, weights: Floats, out: Floats) -> None:
    """`out` has a row and a column for the intercept, which are left alone."""
    for row in range(len(weights)):
        start = np.uint64(bounds[row])
        for at in range(start, np.uint64(bounds[row + 1])):
            target, value = out[columns[at] + _ONE], weights[row] * data[at]
            for other in range(start, at + _ONE):
                target[columns[other] + _ONE] += value * data[other]


@compiled
def times_stack(data: Floats, columns: Ints, bounds: Ints, coefficients: Floats) -> Floats:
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


@compiled
def add_transposed_stack(data: Floats, columns: Ints, bounds: Ints, values: Floats, out: Floats) -> None:
    for row in range(len(values)):
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            column, value = columns[at], data[at]
            for k in range(values.shape[1]):
                out[column, k] += value * values[row, k]
