"""Compiled loops that take one row at a time, dense or sparse.

Each begins with the rows: values, columns, row bounds and centres. For dense rows `columns` is None, and Numba
compiles the test for that away. Everything given by column begins with the intercept.
"""

import math
from typing import TypeAlias

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.kernels.coordinate_kernels import soft_threshold
from oddsmith.engine.kernels.jit import kernel
from oddsmith.engine.kernels.lanes import prefetch

RowArrays: TypeAlias = tuple[Floats, Ints | None, Ints, Floats]
_AHEAD = 6  # Rows, which gives memory time to answer.
_ONE = np.uint64(1)


@kernel
def _cell(data: Floats, columns: Ints | None, centre: Floats, start: int, place: int) -> tuple[int, float]:
    """The column and the value at a place in a row."""
    at = np.uint64(place)
    if columns is None:
        return at + _ONE, data[start + at] - centre[at]  # type: ignore[return-value]
    return columns[start + at] + _ONE, np.float64(data[start + at])


@kernel
def _score(data: Floats, columns: Ints | None, bounds: Ints, centre: Floats, row: int, beta: Floats) -> float:
    total, start = beta[0], np.uint64(bounds[row])
    for place in range(np.int64(bounds[row + 1] - start)):
        j, value = _cell(data, columns, centre, start, place)  # type: ignore[arg-type]
        total += value * beta[j]
    return total  # type: ignore[no-any-return]


@kernel
def _fetch(data: Floats, bounds: Ints, soon: int, later: int) -> None:
    """Rows come in random order, so the processor cannot see them coming."""
    prefetch(bounds, later)
    for at in range(np.int64(bounds[soon]), min(np.int64(bounds[soon + 1]), np.int64(bounds[soon]) + 128), 8):
        prefetch(data, at)


@kernel
def _expit(value: float) -> float:
    return 1.0 / (1.0 + math.exp(-value))


@kernel
def row_sizes(arrays: RowArrays, lengths: Floats) -> Floats:
    """sum(lengths * x²) for each row."""
    data, columns, bounds, centre = arrays
    out = np.empty(len(bounds) - 1)
    for row in range(len(out)):
        total, start = lengths[0], np.uint64(bounds[row])
        for place in range(np.int64(bounds[row + 1] - start)):
            j, value = _cell(data, columns, centre, start, place)  # type: ignore[arg-type]
            total += lengths[j] * value * value
        out[row] = total
    return out


@kernel
def column_visits(arrays: RowArrays, draws: Ints, width: int) -> Floats:
    """How many of the draws hold each column."""
    data, columns, bounds, centre = arrays
    out = np.zeros(width)
    for row in range(len(draws)):
        start = np.uint64(bounds[row])
        out[0] += draws[row]
        for place in range(np.int64(bounds[row + 1] - start)):
            out[_cell(data, columns, centre, start, place)[0]] += draws[row]  # type: ignore[arg-type]
    return out


@kernel
def average_epoch(
    arrays: RowArrays,
    order: Ints,
    per_row: tuple[Floats, ...],
    per_column: tuple[Floats, ...],
    by_class: Floats,
    memory: Floats,
    total: Floats,
    unbiased: bool,
) -> None:
    """`memory` is each row's last weighted residual and `total` the gradient that they add up to.

    `rarity` is one over a row's chance of being drawn. `reach` is `lengths` over a column's chance of being met.
    """
    data, columns, bounds, centre = arrays
    outcome, weights, rarity = per_row
    lengths, reach, thresholds, shrinkage = per_column
    count = len(by_class)
    residuals = np.empty(count)
    for turn in range(len(order)):
        row, soon = order[turn], order[min(turn + _AHEAD, len(order) - 1)]
        _fetch(data, bounds, soon, order[min(turn + 2 * _AHEAD, len(order) - 1)])
        prefetch(outcome, soon)
        prefetch(rarity, soon)
        prefetch(memory, soon)
        prefetch(weights, soon)
        highest, shares = -np.inf, 0.0
        for k in range(count):
            residuals[k] = _score(data, columns, bounds, centre, row, by_class[k])
            highest = max(highest, residuals[k])
        if count == 1:
            residuals[0] = _expit(residuals[0]) - outcome[row]
        else:
            for k in range(count):
                residuals[k] = math.exp(residuals[k] - highest)
                shares += residuals[k]
            for k in range(count):
                residuals[k] = residuals[k] / shares - (outcome[row] == k)
        start = np.uint64(bounds[row])
        for k in range(count):
            beta, sums = by_class[k], total[k]
            change = weights[row] * residuals[k] - memory[k, row]
            memory[k, row] += change
            # SAGA counts the news from this row as if every row had it. SAG counts it once.
            news = change * (rarity[row] - 1.0) if unbiased else 0.0
            sums[0] += change
            beta[0] = soft_threshold(beta[0] - lengths[0] * (news + sums[0]), thresholds[0]) * shrinkage[0]
            for place in range(np.int64(bounds[row + 1] - start)):
                j, value = _cell(data, columns, centre, start, place)  # type: ignore[arg-type]
                sums[j] += change * value
                # The average is applied only where a row meets it, but SAGA's news applies as it stands.
                spread = reach[j] * (sums[j] - unbiased * change * value)
                move = spread + unbiased * lengths[j] * (news + change) * value
                beta[j] = soft_threshold(beta[j] - move, thresholds[j]) * shrinkage[j]


@kernel
def dual_epoch(
    arrays: RowArrays, order: Ints, per_row: tuple[Floats, ...], lengths: Floats, point: Floats
) -> None:
    """Each row's dual is its weight times expit(z), where z is minus the margin that this dual would leave."""
    data, columns, bounds, centre = arrays
    signs, weights, sizes, duals = per_row
    for row in order:
        margin = signs[row] * _score(data, columns, bounds, centre, row, point)
        size, weight, old = sizes[row], weights[row], duals[row]
        low, high, z = -margin - size * (weight - old), -margin + size * old, -margin
        for _ in range(100):
            share = _expit(z)
            miss = z + margin + size * (weight * share - old)
            if abs(miss) <= 1e-12 * (1 + abs(z)):
                break
            low, high = (low, z) if miss > 0 else (z, high)
            z -= miss / (1 + size * weight * share * (1 - share))
            z = z if low < z < high else (low + high) / 2
        duals[row] = weight * _expit(z)
        change, start = signs[row] * (duals[row] - old), np.uint64(bounds[row])
        point[0] += change * lengths[0]
        for place in range(np.int64(bounds[row + 1] - start)):
            j, value = _cell(data, columns, centre, start, place)  # type: ignore[arg-type]
            point[j] += change * lengths[j] * value
