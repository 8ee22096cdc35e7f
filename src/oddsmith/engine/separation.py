"""Decides whether a direction exists along which the likelihood rises for ever, and names its columns.

Such a direction puts every row's own class at least level with each other class, and some row's strictly ahead
(Albert and Anderson, 1984). Single columns are tried first, by counts and ranges. A linear programme settles the
rest; it starts with few rows and takes in those that break its answer, so it needs only passes over the blocks.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.engine.layout import Layout
from oddsmith.engine.rows import Block, Rows
from oddsmith.engine.softmax import with_reference
from oddsmith.errors import ConvergenceError

_BROKEN = 1e-9
_AHEAD = 1e-6


@dataclass(frozen=True)
class PureLevel:
    """A class never occurs in a level. `place` is the level's column within the group; None is the reference."""

    group: range
    place: int | None
    absent_class: int


@dataclass(frozen=True)
class Separation:
    """Levels and numeric columns that each separate alone or, failing those, columns that do so together."""

    levels: tuple[PureLevel, ...] = ()
    columns: tuple[int, ...] = ()
    together: bool = False
    # Whether one of those levels' terms or one of those columns, by itself, leaves no row in doubt.
    complete: bool = False
    # Otherwise the optimum exists on paper, but beyond what floating point can resolve.
    exact: bool = True


def find_separation(rows: Rows, layout: Layout, classes: int, estimated: Bools) -> Separation | None:
    """`estimated` marks the columns that are not aliased."""
    levels, by_levels = _pure_levels(rows, layout, classes, estimated)
    columns, by_columns = _dividing_columns(rows, layout, classes, estimated)
    if levels or columns:
        return Separation(levels, columns, complete=by_levels or by_columns)
    direction = separating_direction(rows, layout.scale, classes, estimated)
    if direction is None:
        return None
    reach = np.abs(direction * layout.scale).max(axis=0)[1:]
    return Separation(
        (), tuple(int(column) + 1 for column in np.flatnonzero(reach > 1e-7 * reach.max())), True
    )


def is_complete(rows: Rows, by_class: Floats) -> bool:
    """Whether these diverging coefficients put every row on its own side."""
    return not rows.fold(partial(_rows_not_ahead, by_class))


def _rows_not_ahead(by_class: Floats, block: Block) -> int:
    return int((_leads(by_class, block)[0] <= 0).sum())


def _present(block: Block, classes: int) -> Bools:
    """(K, n): the classes that occur in each row. A row of several trials can hold both."""
    if classes == 2:
        present = np.array([block.outcome < 1, block.outcome > 0])
    else:
        present = block.outcome == np.arange(classes)[:, None]
    return present if block.weights is None else present & (block.weights > 0)


def _pure_levels(
    rows: Rows, layout: Layout, classes: int, estimated: Bools
) -> tuple[tuple[PureLevel, ...], bool]:
    if not layout.groups:
        return (), False
    counts = rows.fold(partial(_class_counts, classes))
    found, complete = [], False
    for group in layout.groups:
        own = counts[:, group.start : group.stop]
        cells = np.column_stack([own, counts[:, 0] - own.sum(axis=1)])
        used = (cells.sum(axis=0) > 0) & estimated[group.start : group.stop].any()
        for place, absent in np.argwhere(((cells == 0) & used).T):
            found.append(PureLevel(group, None if place == len(group) else int(place), int(absent)))
        complete |= bool(((cells > 0).sum(axis=0) <= 1).all())
    return tuple(found), complete


def _class_counts(classes: int, block: Block) -> Floats:
    return block.matrix.transpose_matvec(_present(block, classes).astype(np.float64))


def _dividing_columns(
    rows: Rows, layout: Layout, classes: int, estimated: Bools
) -> tuple[tuple[int, ...], bool]:
    """Numeric columns on which one class lies wholly to one side of the others."""
    columns = layout.numeric[estimated[layout.numeric]]
    negated_lows, highs = rows.fold(partial(_class_extremes, columns, classes), _greater)
    gaps = np.full(len(columns), -np.inf)
    for own in range(classes):
        others = np.arange(classes) != own
        above, below = (
            -negated_lows[own] - highs[others].max(axis=0),
            -negated_lows[others].max(axis=0) - highs[own],
        )
        gaps = np.max([gaps, above, below], axis=0)
    return tuple(columns[gaps >= 0].tolist()), classes == 2 and bool((gaps > 0).any())


def _greater(first: Floats, second: Floats) -> Floats:
    return np.maximum(first, second)


def _class_extremes(columns: Ints, classes: int, block: Block) -> Floats:
    values = block.matrix.dense(columns)
    by_class = [values[chosen] for chosen in _present(block, classes)]
    return np.array([[(sign * own).max(axis=0, initial=-np.inf) for own in by_class] for sign in (-1, 1)])


def _leads(by_class: Floats, block: Block) -> tuple[Floats, Any]:
    """How far each row's class is ahead of each other class, with the (own, other, row) of each lead."""
    scores = with_reference(block.matrix.matvec(by_class))
    classes = len(scores)
    pairs = np.nonzero(_present(block, classes)[:, None, :] & ~np.eye(classes, dtype=bool)[:, :, None])
    own, other, row = pairs
    return scores[own, row] - scores[other, row], pairs


def _total_lead(classes: int, block: Block) -> Floats:
    """The sum of all leads, as a linear function of the direction."""
    present = _present(block, classes)
    return block.matrix.transpose_matvec((classes * present - present.sum(axis=0))[1:].astype(np.float64))


def _worst_constraints(by_class: Floats, scale: Floats, most: int, block: Block) -> tuple[Floats, Floats]:
    """The lowest leads and their rows as constraints on the scaled direction."""
    leads, pairs = _leads(by_class, block)
    worst = np.argsort(leads)[:most]
    own, other, row = (index[worst] for index in pairs)
    values = block.matrix[row].dense() / scale
    values /= np.maximum(np.abs(values).max(axis=1, keepdims=True), 1e-300)
    signs = np.eye(len(by_class) + 1)[:, 1:]
    constraints = (signs[own] - signs[other])[:, :, None] * values[:, None, :]
    return leads[worst], constraints.reshape(len(worst), by_class.size)


def _lowest(most: int, first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    leads, constraints = np.concatenate([first[0], second[0]]), np.vstack([first[1], second[1]])
    worst = np.argsort(leads)[:most]
    return leads[worst], constraints[worst]


def separating_direction(rows: Rows, scale: Floats, classes: int, estimated: Bools) -> Floats | None:
    """A (K - 1, p) separating direction that uses few columns, or None if there is none."""
    from scipy import optimize, sparse

    total = (rows.fold(partial(_total_lead, classes)) / scale).ravel()
    size, most = len(total), max(200, 2 * len(total))
    reach = np.tile(estimated, classes - 1).astype(float)
    working = sparse.csr_array((0, size))

    def solve(cost: Floats, longest: float, least_total: float) -> Floats:
        """Minimise over direction = up - down, both between 0 and `longest`."""
        nonlocal working
        while True:
            floors = sparse.vstack([working, total[None] / max(1.0, np.abs(total).max())])
            result = optimize.linprog(
                cost,
                A_ub=sparse.hstack([-floors, floors]),
                b_ub=np.append(np.zeros(working.shape[0]), -least_total / max(1.0, np.abs(total).max())),
                bounds=np.column_stack([np.zeros(2 * size), longest * np.tile(reach, 2)]),
                options={"primal_feasibility_tolerance": _BROKEN / 10},
            )
            if result.x is None:
                raise ConvergenceError(
                    f"Could not decide whether the outcome is separated ({result.message}). "
                    'Pass method="firth" (--method firth).'
                )
            direction: Floats = result.x[:size] - result.x[size:]
            by_class = direction.reshape(classes - 1, -1) / scale
            _, worst = rows.fold(partial(_worst_constraints, by_class, scale, most), partial(_lowest, most))
            broken = worst[worst @ direction < -_BROKEN]
            if not len(broken) or total @ direction < _AHEAD:
                return direction
            working = sparse.vstack([working, sparse.csr_array(broken)])

    widest = solve(np.concatenate([-total, total]), 1.0, 0.0)
    if total @ widest < _AHEAD:
        return None
    sparsest = solve(np.ones(2 * size), 1e3, float(total @ widest) / 2)
    return sparsest.reshape(classes - 1, -1) / scale
