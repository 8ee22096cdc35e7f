"""A lasso among some columns, by L-BFGS with the signs held and each value stopped at zero (Andrew and Gao, 2007).

It needs only products with those columns, so SciPy and BLAS can do it where coordinate descent needs compiled loops.
It follows the loss itself: over one step a rare column's curvature can change a hundredfold, which no quadratic shows.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.matrices.sparse import SparseMatrix, squared
from oddsmith.engine.solvers.curvature import Curvature
from oddsmith.engine.solvers.line_search import Secants, longest, shorter_share

_MOST_STEPS = 100  # An unfinished search still descends.
_MOST_TRIES = 50  # By then the step is in the last digit of the first.
_SECANTS = 4  # More were measured to spare no time.
_LONGEST_MOVE = 20.0  # In log-odds. Any further, and a probability near 1 could round to nothing.
_LEAST_DECREASE = 0.1  # Of what the slope promised.
_LAST_STEPS = 3  # Progress is judged over so many, since that of one is erratic.
# The search ends once they add this share of its gain: while columns are still entering, and after that.
_SMALL_GAIN, _SMALL_SETTLED_GAIN, _FEW_ENTERING = 0.05, 3e-3, 0.05
_SETTLED_EFFORT = 4  # Steps to reach the second share, for each that the first took beyond the fewest.


@dataclass(frozen=True)
class WorkingSet:
    """Some slopes, each of which is in one of `classes` and at one of `places` in `values`."""

    values: Any
    transpose: Any
    classes: Ints
    places: Ints
    curvature: Curvature

    @staticmethod
    def of(curvature: Curvature, classes: Ints, columns: Ints) -> "WorkingSet":
        matrix, wanted, places = curvature.matrix, columns, np.arange(len(columns))
        if curvature.problem.equations > 1:
            wanted, places = np.unique(columns, return_inverse=True)
        if isinstance(matrix, SparseMatrix):
            values = matrix.by_column[:, wanted - 1].astype(np.float64, copy=False)
        else:
            values = matrix.dense(wanted)
        return WorkingSet(values, values.T, classes, places, curvature)

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """The Hessian's (slopes, equations) with the intercepts, and its diagonal. `weights` are as for the kernels."""
        probabilities, variances = self.curvature.probabilities, self.curvature.variances
        by_intercept = [weights]
        if len(weights) > 1:
            pairs = zip(np.eye(len(weights)), probabilities, strict=True)
            by_intercept = [weights * (unit[:, None] - shares) for unit, shares in pairs]
        cross = np.array([self.transpose_matvec(by_row) for by_row in by_intercept]).T
        return cross, (squared(self.transpose) @ variances.T)[self.places, self.classes]

    def rough_hessian(self) -> Floats:
        """The loss's, of one equation's intercept and slopes, in single precision."""
        variances = self.curvature.variances[0]
        roots, size = np.sqrt(variances, dtype=np.float32), len(self.places) + 1
        out = np.empty((size, size), np.float32)
        if isinstance(values := self.values, np.ndarray):
            scaled = np.multiply(values, roots[:, None], dtype=np.float32)
            out[1:, 1:] = scaled.T @ scaled
        else:
            stored = np.multiply(values.data, roots[values.indices], dtype=np.float32)
            scaled = type(values)((stored, values.indices, values.indptr), values.shape)
            out[1:, 1:] = (scaled.T @ scaled).toarray()
        out[0, 0] = variances.sum()
        out[0, 1:] = out[1:, 0] = self.transpose @ variances
        return out

    def matvec(self, slopes: Floats) -> Floats:
        """(slopes,) to (equations, n)."""
        if (equations := self.curvature.problem.equations) == 1:
            return np.asarray(self.values @ slopes)[None]
        by_column = np.zeros((self.values.shape[1], equations))
        by_column[self.places, self.classes] = slopes
        return np.ascontiguousarray((self.values @ by_column).T)

    def transpose_matvec(self, by_row: Floats) -> Floats:
        if len(by_row) == 1:
            return np.asarray(self.transpose @ by_row[0])
        return np.asarray((self.transpose @ by_row.T)[self.places, self.classes])


class Coordinates(NamedTuple):
    """The slopes of a working set and then the intercepts, which also follow each slope by its row of `lean`.

    `factors` are the reciprocals of their curvatures, or 0 to hold one. `ridge` restrains the move from `point`.
    """

    point: Floats
    gradient: Floats
    factors: Floats
    ridge: Floats
    lasso: Floats
    lean: Floats


def has_few_entering(slopes: Floats) -> bool:
    return bool(len(slopes) - np.count_nonzero(slopes) <= _FEW_ENTERING * len(slopes))


def orthant_minimum(columns: WorkingSet, coordinates: Coordinates) -> tuple[Floats, int]:
    """The point at which the objective is roughly least, and the steps that a settled search is likely to take."""
    point, gradient, factors, ridge, lasso, lean = coordinates
    block, probabilities, size = columns.curvature.rows.whole, columns.curvature.probabilities, len(lean)
    is_settled = has_few_entering(point[:size])
    small_gain, is_free = _SMALL_SETTLED_GAIN if is_settled else _SMALL_GAIN, lasso == 0
    secants, gained = Secants(), [0.0] * _LAST_STEPS
    step: Floats = np.zeros(len(point))
    learnt = step
    for _ in range(_MOST_STEPS):
        held = lasso * np.sign(np.where(point, point, (np.abs(gradient) > lasso) * -gradient))
        is_moving = np.logical_or(held, is_free).astype(np.float64)
        pull = (gradient + held) * is_moving
        secants.learn(step, learnt * is_moving)
        del secants.pairs[:-_SECANTS]
        step = _within_orthant(
            point, secants.scaled_step(pull, (factors * is_moving).__mul__) * is_moving, held
        )
        if not (slope := float(pull.dot(step))) < 0:  # Stopping at zero can turn the secants' step uphill.
            secants.pairs.clear()
            step = _within_orthant(point, -factors * pull, held)
            slope = float(pull.dot(step))
        change = columns.matvec(step[:size])
        change += (step[size:] - step[:size].dot(lean))[:, None]
        share = _LONGEST_MOVE / max(longest(change), _LONGEST_MOVE)
        for _ in range(_MOST_TRIES):
            if share < 1:
                step, change, slope = share * step, share * change, share * slope
            # Written in the change alone, so that the last steps keep their digits beside the whole loss.
            growths = probabilities * np.expm1(change)
            growth = growths[0] if len(growths) == 1 else growths.sum(axis=0)
            rise = block.weigh(np.log1p(growth)).sum() - np.vdot(block.weigh(probabilities), change)
            rise = float(rise + slope + (learnt := ridge * step).dot(step) / 2)
            if rise <= _LEAST_DECREASE * slope:
                break
            share = shorter_share(slope, rise)
        else:
            break
        point = point + step
        gained.append(gained[-1] - rise)
        if gained[-1] - gained[-1 - _LAST_STEPS] <= small_gain * gained[-1]:
            break
        shifts = (growths - probabilities * growth) / (1 + growth)
        probabilities, residuals = probabilities + shifts, block.weigh(shifts)
        totals = residuals.sum(axis=1)
        learnt[:size] += columns.transpose_matvec(residuals) - lean.dot(totals)
        learnt[size:] += totals
        gradient = gradient + learnt
    steps = len(gained) - _LAST_STEPS
    return point, steps if is_settled else _SETTLED_EFFORT * (steps - _LAST_STEPS - 1)


def _within_orthant(point: Floats, step: Floats, signs: Floats) -> Floats:
    return np.where((point + step) * signs < 0, -point, step)
