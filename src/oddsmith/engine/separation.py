"""Decides whether a direction exists along which the likelihood rises for ever, and names its columns.

Such a direction puts every row's class at least level with each other class, and some row's strictly ahead
(Albert and Anderson, 1984). Single columns are tried first, by counts and ranges. A linear programme settles the
rest; it starts with few rows and takes in those that break its answer, so it needs only passes over the blocks.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.engine.layout import Layout
from oddsmith.engine.loss import Loss
from oddsmith.engine.precision import TINY
from oddsmith.engine.problem import Problem
from oddsmith.engine.rows import Block
from oddsmith.engine.softmax import with_reference
from oddsmith.errors import ConvergenceError

_BROKEN = 1e-9  # A lead this far below zero is more than the programme's rounding.
_AHEAD = 1e-6  # A smaller sum of leads could be made of that rounding alone.
_NEGLIGIBLE_MOVE = 1e-7  # Of the longest move. The programme leaves no more than this in unused columns.
_LEAST_TAKEN_IN = 200  # Rows in each round, which costs a pass over all of them.
_LARGEST_COST = 1e3  # Heavy tails give totals that the programme's absolute tolerances cannot meet.
_LONGEST_SPARSE = 1e3  # A few columns may have to move much further than all of them together.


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


def find_separation(problem: Problem) -> Separation | None:
    """In the layout's columns."""
    levels, by_levels = pure_levels(problem)
    columns, by_columns = _dividing_columns(problem)
    if levels or columns:
        return Separation(levels, columns, complete=by_levels or by_columns)
    direction = separating_direction(problem, problem.is_estimated)
    if direction is None:
        return None
    return Separation(columns=moving_columns(direction, problem.layout, _NEGLIGIBLE_MOVE), together=True)


def moving_columns(direction: Floats, layout: Layout, least_share: float) -> tuple[int, ...]:
    """The slopes that a direction moves by more than this share of the most, in log-odds."""
    reach = np.abs(direction * layout.scale).max(axis=0)[1:]
    return tuple(int(column) + 1 for column in np.flatnonzero(reach > least_share * reach.max()))


def is_complete(problem: Problem, coefficients: Floats) -> bool:
    """Whether these diverging coefficients put every row on the side of its class."""
    by_class = problem.against_reference(coefficients)
    return not problem.rows.fold(partial(_rows_not_ahead, problem.loss, by_class))


def _rows_not_ahead(loss: Loss, by_class: Floats, block: Block) -> int:
    return int((_leads(loss, by_class, block)[0] <= 0).sum())


def _present(block: Block, loss: Loss) -> Bools:
    """(K, n): the classes that occur in each row. A row of several trials can hold both."""
    present = loss.class_shares(block.outcome) > 0
    return present if block.weights is None else present & (block.weights > 0)


def pure_levels(problem: Problem) -> tuple[tuple[PureLevel, ...], bool]:
    rows, layout, estimated = problem.source, problem.layout, problem.is_estimated
    if not layout.groups:
        return (), False
    counts = rows.fold(partial(_class_counts, problem.loss))
    levels, complete = [], False
    for group in layout.groups:
        by_level = counts[:, group.start : group.stop]
        cells = np.column_stack([by_level, counts[:, 0] - by_level.sum(axis=1)])
        used = (cells.sum(axis=0) > 0) & estimated[group.start : group.stop].any()
        for place, absent in np.argwhere(((cells == 0) & used).T):
            levels.append(PureLevel(group, None if place == len(group) else int(place), int(absent)))
        complete |= bool(((cells > 0).sum(axis=0) <= 1).all())
    return tuple(levels), complete


def _class_counts(loss: Loss, block: Block) -> Floats:
    return block.matrix.transpose_matvec(_present(block, loss).astype(np.float64))


def _dividing_columns(problem: Problem) -> tuple[tuple[int, ...], bool]:
    """Numeric columns on which one class lies wholly to one side of the others, at zero if nothing can move that."""
    numeric, classes = problem.layout.numeric, problem.loss.classes
    columns = numeric[problem.is_estimated[numeric]]
    extremes: Floats = problem.source.fold(partial(_class_extremes, columns, problem.loss), np.maximum)
    negated_lows, highs = extremes
    gaps = np.full(len(columns), -np.inf)
    gap = np.add if problem.layout.spans_constant else np.minimum
    for index in range(classes):
        others = np.arange(classes) != index
        above = gap(-negated_lows[index], -highs[others].max(axis=0))
        below = gap(-negated_lows[others].max(axis=0), -highs[index])
        gaps = np.max([gaps, above, below], axis=0)
    # One gap leaves no row in doubt only where there is one boundary to find.
    has_one_boundary = problem.loss.with_reference().equations == 1
    return tuple(columns[gaps >= 0].tolist()), has_one_boundary and bool((gaps > 0).any())


def _class_extremes(columns: Ints, loss: Loss, block: Block) -> Floats:
    values = block.matrix.dense(columns)
    by_class = [values[chosen] for chosen in _present(block, loss)]
    return np.array([[(sign * rows).max(axis=0, initial=-np.inf) for rows in by_class] for sign in (-1, 1)])


def _leads(loss: Loss, by_class: Floats, block: Block) -> tuple[Floats, Any]:
    """How far each row's class is ahead of each other class, with the (observed, other, row) of each lead."""
    scores = with_reference(block.matrix.matvec(by_class))
    pairs = np.nonzero(_present(block, loss)[:, None, :] & ~np.eye(loss.classes, dtype=bool)[:, :, None])
    observed, other, row = pairs
    return scores[observed, row] - scores[other, row], pairs


def _total_lead(loss: Loss, block: Block) -> Floats:
    """The sum of all leads, as a linear function of the direction."""
    present = _present(block, loss)
    net_leads = loss.classes * present - present.sum(axis=0)
    return block.matrix.transpose_matvec(net_leads[1:].astype(np.float64))


def _worst_constraints(
    loss: Loss, by_class: Floats, scale: Floats, most: int, block: Block
) -> tuple[Floats, Floats]:
    """The lowest leads and their rows as constraints on the scaled direction."""
    leads, pairs = _leads(loss, by_class, block)
    worst = np.argsort(leads)[:most]
    observed, other, row = (index[worst] for index in pairs)
    values = block.matrix[row].dense() / scale
    values /= np.maximum(np.abs(values).max(axis=1, keepdims=True), TINY)
    signs = np.eye(len(by_class) + 1)[:, 1:]
    constraints = (signs[observed] - signs[other])[:, :, None] * values[:, None, :]
    return leads[worst], constraints.reshape(len(worst), by_class.size)


def _lowest(most: int, first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    leads, constraints = np.concatenate([first[0], second[0]]), np.vstack([first[1], second[1]])
    worst = np.argsort(leads)[:most]
    return leads[worst], constraints[worst]


def separating_direction(problem: Problem, estimated: Bools) -> Floats | None:
    """A (K - 1, p) separating direction that uses few columns, or None if there is none."""
    from scipy import optimize, sparse

    rows, scale, classes = problem.source, problem.layout.scale, problem.loss.classes
    total = (rows.fold(partial(_total_lead, problem.loss)) / scale).ravel()
    size, most = len(total), max(_LEAST_TAKEN_IN, 2 * len(total))
    reach = np.tile(estimated, classes - 1).astype(float)
    working = sparse.csr_array((0, size))

    def solve(cost: Floats, longest: float, least_total: float) -> Floats:
        """Minimise over direction = up - down, both between 0 and `longest`."""
        nonlocal working
        unit = max(1.0, np.abs(total).max())
        while True:
            floors = sparse.vstack([working, total[None] / unit])
            programme = optimize.linprog(
                cost / max(1.0, np.abs(cost).max() / _LARGEST_COST),
                A_ub=sparse.hstack([-floors, floors]),
                b_ub=np.append(np.zeros(working.shape[0]), -least_total / unit),
                bounds=np.column_stack([np.zeros(2 * size), longest * np.tile(reach, 2)]),
                options={"primal_feasibility_tolerance": _BROKEN / 10},
            )
            if programme.x is None:
                raise ConvergenceError("separation_undecided", reason=programme.message)
            direction: Floats = programme.x[:size] - programme.x[size:]
            by_class = direction.reshape(classes - 1, -1) / scale
            in_block = partial(_worst_constraints, problem.loss, by_class, scale, most)
            _, worst = rows.fold(in_block, partial(_lowest, most))
            broken = worst[worst @ direction < -_BROKEN]
            if not len(broken) or total @ direction < _AHEAD:
                return direction
            working = sparse.vstack([working, sparse.csr_array(broken)])

    widest = solve(np.concatenate([-total, total]), 1.0, 0.0)
    if total @ widest < _AHEAD:
        return None
    sparsest = solve(np.ones(2 * size), _LONGEST_SPARSE, float(total @ widest) / 2)
    return sparsest.reshape(classes - 1, -1) / scale
