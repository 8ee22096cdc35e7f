"""Coordinate descent on a quadratic model with a lasso and bounds.

A gain is sum(curvature * change²), twice the least that the model can have fallen.
"""

from typing import Any, TypeAlias

import numpy as np
from numba.extending import overload, register_jitable

from oddsmith.arrays import Floats, Ints
from oddsmith.engine import coordinate_sweep
from oddsmith.engine.coordinate_sweep import coordinate_minimum
from oddsmith.engine.kernels.jit import kernel, strict_kernel
from oddsmith.engine.kernels.sparse_kernels import sparse_dot

# The columns' values, rows and bounds; each coordinate's column and class; and each row's weights and shares.
Quadratic: TypeAlias = tuple[Floats, Ints | None, Ints, Ints, Ints, Floats, Floats]
_MOST_SWEEPS = 1000
# Sweeps end once one adds this share of the gain. A step that will be the last is measured the more closely,
# or a slow crawl would pass for arrival.
_SMALL_GAIN, _SMALL_FINAL_GAIN = 2e-2, 1e-3
_FULL_EVERY = 4  # Sweeps. The others pass over the coefficients at zero, most of which stay there.
# A long crawl is among rare columns, so they then also pass over those that gained under this share of the mean
# for each stored value. A visit costs as much as so many values.
_POOR_YIELD, _COLUMN_WORK = 0.3, 10.0


soft_threshold = register_jitable(coordinate_sweep.soft_threshold)
register_jitable(coordinate_minimum)


def _add_multiple(total: Floats, factor: float, values: Floats) -> Any:
    """As a loop, which needs no temporary array."""

    def loop(total: Floats, factor: float, values: Floats) -> None:
        for index in range(len(total)):
            total[index] += factor * values[index]

    return loop


overload(coordinate_sweep.add_multiple)(_add_multiple)
sweep_gram = kernel(coordinate_sweep.sweep_gram)


@kernel
def _row(rows: Ints | None, start: Any, at: Any) -> Any:
    """Full columns have no `rows`, and Numba compiles each test for that away."""
    if rows is None:
        return at - start
    return rows[at]


@kernel
def _dot(data: Floats, rows: Ints | None, start: Any, stop: Any, values: Floats) -> float:
    if rows is not None:
        return sparse_dot(data, rows, start, stop, values)
    total, column = 0.0, data[start:stop]
    for row in range(len(column)):
        total += column[row] * values[row]
    return total


@kernel
def column_moments(model: Quadratic) -> tuple[Floats, Floats]:
    """Each coordinate's second derivative with every intercept, and with itself.

    With two classes `weights` is w p (1 - p). With more it is w p, and `shares`, which is p, couples the classes.
    """
    data, rows, bounds, places, classes, weights, shares = model
    count = len(weights)
    cross, squares = np.zeros((len(places), count)), np.zeros(len(places))
    for c in range(len(places)):
        k, start, stop = classes[c], np.uint64(bounds[places[c]]), np.uint64(bounds[places[c] + 1])
        class_weights, total, square = weights[k], 0.0, 0.0
        for at in range(start, stop):
            value = data[at] * class_weights[_row(rows, start, at)]
            total += value
            square += value * data[at]
        if count > 1:
            for at in range(start, stop):
                value = data[at] * class_weights[_row(rows, start, at)]
                square -= value * data[at] * shares[k, _row(rows, start, at)]
                for other in range(count):
                    cross[c, other] -= value * shares[other, _row(rows, start, at)]
        cross[c, k] += total
        squares[c] = square
    return cross, squares


@strict_kernel
def _weighted_axpy(
    data: Floats, rows: Ints | None, start: Any, stop: Any, factor: float, weights: Floats, out: Floats
) -> None:
    """Four are read before any is written: a read that follows a scattered write must wait for its address."""
    if rows is None:
        column = data[start:stop]
        for row in range(len(column)):
            out[row] += column[row] * factor * weights[row]
    else:
        stored, values = rows[start:stop], data[start:stop]
        for at in range(0, len(stored) - 3, 4):
            i, j, k, m = np.uint64(at), np.uint64(at + 1), np.uint64(at + 2), np.uint64(at + 3)
            a, b, c, d = stored[i], stored[j], stored[k], stored[m]
            out[a], out[b], out[c], out[d] = (
                out[a] + values[i] * factor * weights[a],
                out[b] + values[j] * factor * weights[b],
                out[c] + values[k] * factor * weights[c],
                out[d] + values[m] * factor * weights[d],
            )
        for at in range(len(stored) - len(stored) % 4, len(stored)):
            out[stored[at]] += values[at] * factor * weights[stored[at]]


@kernel
def sweep_columns(model: Quadratic, by_coordinate: tuple[Floats, ...], target: Floats, enough: float) -> None:
    """Moves `target`. `lean` is how far the intercepts follow each coordinate; the rest is as `column_moments`."""
    data, rows, bounds, places, classes, weights, shares = model
    cross, lean, diagonal, slopes, ridge, lasso, low, high = by_coordinate
    count, size = len(weights), len(target)
    moved, mean_moved = np.zeros(weights.shape), np.zeros(weights.shape[1])
    carried, changes, order = np.zeros(count), np.zeros(size), np.arange(size)
    total, state, yields, least_yield = 0.0, 1, np.zeros(size), 0.0
    for sweep in range(_MOST_SWEEPS):
        gain, work = 0.0, 0.0
        for place in range(size):
            # A fresh order each time (Park and Miller's generator): a fixed one is far slower on correlated columns.
            state = state * 48271 % 2147483647
            other = place + state % (size - place)
            c = order[other]
            order[other], order[place] = order[place], c
            if (target[c] == 0 or yields[c] < least_yield) and sweep % _FULL_EVERY:
                continue
            k, start, stop = classes[c], np.uint64(bounds[places[c]]), np.uint64(bounds[places[c] + 1])
            class_weights, class_moved = weights[k], moved[k]
            slope = slopes[c] + ridge[c] * changes[c] + _dot(data, rows, start, stop, class_moved)
            for other in range(count):
                slope -= lean[c, other] * carried[other]
            if count > 1:
                for at in range(start, stop):
                    row = _row(rows, start, at)
                    slope -= data[at] * class_weights[row] * mean_moved[row]
            bend = diagonal[c]
            new = coordinate_minimum(target[c], slope, bend, lasso[c], low[c], high[c])
            change = new - target[c]
            work += stop - start + _COLUMN_WORK
            yields[c] = bend * change * change / (stop - start + _COLUMN_WORK)
            if change == 0:
                continue
            target[c], changes[c] = new, changes[c] + change
            gain += bend * change * change
            for other in range(count):
                carried[other] += change * cross[c, other]
            _weighted_axpy(data, rows, start, stop, change, class_weights, class_moved)
            if count > 1:
                _weighted_axpy(data, rows, start, stop, change, shares[k], mean_moved)
        total += gain
        if sweep >= _FULL_EVERY and sweep % _FULL_EVERY == 0:
            least_yield = _POOR_YIELD * gain / work
        if least_yield and sweep % _FULL_EVERY:
            continue
        if gain <= total * (_SMALL_GAIN if total > enough else _SMALL_FINAL_GAIN):
            break
