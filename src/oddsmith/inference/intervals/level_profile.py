"""Firth's profiles for all the levels of an absorbed category, in a few passes over the rows.

With d the information of a level's own intercept and S the Schur complement of all those intercepts, the penalty
is -(sum(log d) + log det S) / 2. So each level has a loss of its own, and meets the others only through the slopes,
which one level can hardly move. A level's coefficient is its intercept less the reference's. Its profile keeps
those two losses whole, takes the slopes as normal, and takes log det S to first order. What that leaves out is
measured at each limit.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.engine.bernoulli import bernoulli
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.conditioning import weighted_gram
from oddsmith.engine.matrices.group_sums import sparse_group_sums
from oddsmith.engine.optimum import Optimum
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.engine.symmetric import (
    DiagonalLowRank,
    Symmetric,
    cross_products,
    plus_diagonal,
    plus_low_rank,
    submatrix,
)
from oddsmith.inference.intervals.profile_search import Goals, search

_TOLERANCE = 1e-7
_LEAST_CURVATURE = 0.5  # Of a level's information. It only sets where a search begins.
# The reference's loss is needed at another shift for each level, so it is read from a spline through so many.
_KNOTS = 101
# In log-odds, beyond twice the rise: no limit lies further, as a level's loss climbs by at least a half for each.
_SPARE_REACH = 6.0
# Of a profile, by standard error. It is flatter only beside the estimate, where little is missed.
_LEAST_STEEPNESS = 0.1
# The share of what is allowed for that counts as doubt. Exact searches find errors of about that or less.
_LEFT_OVER = 0.5


@dataclass(frozen=True)
class _LevelRows:
    """Each row's slot (0 for the reference), and its quadratic form in S⁻¹ about its level's mean."""

    slots: Ints
    log_odds: Floats
    outcome: Floats
    weights: Floats
    spread: Floats

    def __getitem__(self, rows: Bools) -> "_LevelRows":
        return _LevelRows(*(values[rows] for values in vars(self).values()))

    def terms(self, shifts: Floats) -> tuple[Floats, Floats, Floats]:
        """With each slot's intercept so shifted: its loss, and each row's score and leverage within its level."""
        log_odds = self.log_odds + shifts[self.slots]
        loss, residual, variance = (self.weights * part for part in bernoulli(log_odds, self.outcome))
        information = np.maximum(np.bincount(self.slots, variance, len(shifts)), np.finfo(float).tiny)
        within = variance * self.spread
        losses = np.bincount(self.slots, loss - within / 2, len(shifts)) - np.log(information) / 2
        leverage = variance / information[self.slots] + within
        return losses, residual + leverage * np.tanh(log_odds / 2) / 2, within


@dataclass(frozen=True)
class LevelProfiles:
    """Around a Firth `optimum`. Arrays by slot have the reference first.

    Attributes:
        curvature: The information with the Hessian of -sum(log d) / 2, whose inverse is `covariance`.
        within: The form that gives each row's `spread`.
    """

    optimum: Optimum
    rows: _LevelRows
    curvature: DiagonalLowRank
    covariance: Symmetric
    within: Symmetric

    @staticmethod
    def of(optimum: Optimum) -> "LevelProfiles | None":
        information, source = optimum.information, optimum.problem.rows
        is_absorbed = isinstance(information, DiagonalLowRank) and optimum.problem.layout.has_intercept
        if not (is_absorbed and isinstance(source, MemoryRows)):
            return None
        assert isinstance(information, DiagonalLowRank)
        levels, whole, by_slot = information.levels, source.whole, _by_slot(information)[:, 0]
        numbering = information.join(np.zeros(len(information.border)), np.arange(1.0, len(levels) + 1))
        slots = source.by_row(lambda block: block.matrix.matvec(numbering)).round().astype(np.intp)
        is_level = np.minimum(numbering, 1.0)
        reference = (np.eye(1, len(numbering))[0] - is_level)[:, None]
        within = plus_diagonal(optimum.covariance, -is_level / by_slot[numbering.astype(np.intp)])
        within = plus_low_rank(within, reference, -np.eye(1) / by_slot[0])
        log_odds = source.by_row(lambda block: block.linear_predictor(optimum.coefficients))
        spread = np.maximum(source.by_row(lambda block: block.matrix.compact_quadratic(within)), 0.0)

        _, above_half, variance = bernoulli(log_odds, np.full(len(whole), 0.5))
        share = whole.weigh(variance) / by_slot[slots]
        more, less = (
            MemoryRows(Block(whole.matrix, whole.outcome, weights)).fold(weighted_gram)
            for weights in (3 * variance * share, share / 2)
        )
        leans = sparse_group_sums(whole.matrix, slots, len(by_slot), share * above_half)
        curvature = information + more - less + cross_products(leans, levels) * 2.0
        if not isinstance(curvature, DiagonalLowRank):
            return None
        # A level of two rows that lie far apart has a hump in its loss. It is stiffened along its own intercept.
        lacking = np.maximum(_LEAST_CURVATURE * by_slot - _by_slot(curvature)[:, 0], 0.0)
        means = sparse_group_sums(whole.matrix, slots, len(by_slot), share * np.sqrt(lacking)[slots])
        curvature += cross_products(means, levels)
        factor = cholesky(curvature)
        if factor is None or not (
            isinstance(curvature, DiagonalLowRank) and len(curvature.levels) == len(levels)
        ):
            return None
        rows = _LevelRows(slots, log_odds, whole.outcome, whole.row_weights(), spread)
        return LevelProfiles(optimum, rows, curvature, factor.inverse(), within)

    @cached_property
    def _by_slot(self) -> Floats:
        return _by_slot(self.curvature)

    @cached_property
    def _at_optimum(self) -> tuple[Floats, Floats, Floats]:
        return self.rows.terms(np.zeros(len(self._by_slot)))

    def _changes(self, whole: Block, rows: _LevelRows, shifts: Floats, start: tuple[Floats, ...]) -> Floats:
        """By slot, since `start`: the loss, the leverage that has moved, and the gradient by the border's columns."""
        losses, scores, within = (now - before for now, before in zip(rows.terms(shifts), start, strict=True))
        gradients = sparse_group_sums(whole.matrix, rows.slots, len(shifts), scores)[:, self.curvature.border]
        return np.column_stack(
            [losses, np.bincount(rows.slots, np.abs(within), len(shifts)), gradients.toarray()]
        )

    @property
    def _whole(self) -> Block:
        rows = self.optimum.problem.rows
        assert isinstance(rows, MemoryRows)
        return rows.whole

    def _reference(self, reach: float) -> Any:
        """The reference's `_changes` as a function of its shift."""
        from scipy.interpolate import CubicSpline

        is_reference, error = self.rows.slots == 0, self._by_slot[0, 0] ** -0.5
        whole, rows = self._whole[np.flatnonzero(is_reference)], self.rows[is_reference]
        knots = error * np.sinh(np.linspace(-1, 1, _KNOTS) * np.arcsinh(reach / error))
        start = rows.terms(np.zeros(1))
        changes = [self._changes(whole, rows, np.array([knot]), start)[0] for knot in knots]
        return CubicSpline(knots, changes, extrapolate=False)

    def profiles(self, critical: float) -> tuple[Floats, Floats]:
        """By level: the distances to each limit with the rise at zero, and their doubt in standard errors."""
        levels, curvatures = self.curvature.levels, self._by_slot[:, 0]
        estimates, count = self.optimum.coefficients[levels], len(levels)
        reference = self._reference(max(critical**2, np.abs(estimates).max()) + _SPARE_REACH)
        means = self._by_slot[:, 1:] / curvatures[:, None]
        among_slopes = np.asarray(submatrix(self.covariance, self.curvature.border[1:]))
        along = (means[0] - means[1:]) @ among_slopes
        # A point is the shifts of the level, of the reference and of the slopes, in these units, and then its slot.
        squares = [
            1 / curvatures[1:],
            np.full(count, 1 / curvatures[0]),
            np.sum(along * (means[0] - means[1:]), axis=1),
        ]
        units = np.sqrt(np.column_stack([*squares, np.zeros(count)])) * [1, -1, 1, 0]
        errors = np.linalg.norm(units, axis=1)

        def evaluate(points: Floats) -> tuple[Floats, Floats]:
            slots = points[:, 3].round().astype(np.intp)
            moves, shifts = points * units[slots - 1], np.full(count + 1, np.nan)
            shifts[slots] = moves[:, 0]
            rows = self.rows if len(slots) == count else self.rows[~np.isnan(shifts[self.rows.slots])]
            losses, scores, _ = rows.terms(np.nan_to_num(shifts))
            of_reference = reference(moves[:, 1])
            rise = (losses - self._at_optimum[0])[slots] + of_reference[:, 0] + points[:, 2] ** 2 / 2
            gradients = np.zeros_like(points)
            gradients[:, 0], gradients[:, 1] = (
                np.bincount(rows.slots, scores, count + 1)[slots],
                of_reference[:, 2],
            )
            gradients *= units[slots - 1]
            gradients[:, 2] = points[:, 2]
            return rise, gradients

        results, doubts = np.empty((2, 3, count))
        for kind, (side, target) in enumerate([(-1, critical**2 / 2), (1, critical**2 / 2), (1, np.nan)]):
            goals = Goals(
                side * units / errors[:, None] * [1, -1, 1, 0], np.full(count, target), -estimates / errors
            )
            start = goals.quadratic_points()
            start[:, 3] = np.arange(1, count + 1)
            points, rise = search(evaluate, goals, start, _TOLERANCE)
            moves = points * units
            of_level = self._changes(self._whole, self.rows, np.append(0, moves[:, 0]), self._at_optimum)[1:]
            of_reference = reference(moves[:, 1])
            pull = sum(
                part[:, 3:] - part[:, 2:3] * mean
                for part, mean in ((of_level, means[1:]), (of_reference, means[0]))
            )
            multiplier = of_level[:, 2]
            missed = np.sum(pull * (multiplier[:, None] * along - pull @ among_slopes / 2), axis=1)
            steepness = np.maximum(np.abs(multiplier) * errors, _LEAST_STEEPNESS)
            reach = np.einsum("ij,ij->i", goals.directions, points)
            results[kind] = (
                np.maximum(rise + missed, 0.0) if np.isnan(target) else (reach - missed / steepness) * errors
            )
            doubt = _LEFT_OVER * (np.abs(missed) + (of_level[:, 1] + of_reference[:, 1]) ** 2) / steepness
            doubts[kind] = np.where(np.isnan(rise + doubt), np.inf, doubt)
        return results, doubts.max(axis=0)


def _by_slot(gram: DiagonalLowRank) -> Floats:
    """Each slot's sums of the border's columns. The reference has what the levels leave of the intercept's."""
    return np.vstack([gram.corner[0] - gram.cross.sum(axis=0), gram.cross])
