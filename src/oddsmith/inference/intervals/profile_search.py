"""Finds many points on profile likelihoods at once.

Each is Venzon and Moolgavkar's (1988) step to where the gradient is parallel to the profiled direction, with
L-BFGS in place of their Hessian. All the searches advance together, so an iteration is two matrix products.
Coordinates are whitened: the optimum is 0, its information the identity, and one unit a standard error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from oddsmith.arrays import Bools, Floats, Ints

# From a row for each point to the loss above the optimum's, and a row for each gradient.
Evaluate: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]

# Errors allowed in a limit, in standard errors. The rough one is for large Firth fits.
EXACT, ROUGH = 1e-10, 0.01
_MOST_ITERATIONS = 60


@dataclass(frozen=True)
class Goals:
    """Go along each unit direction until the profiled loss has risen by `rise` or, where that is NaN, to `reach`."""

    directions: Floats
    rise: Floats
    reach: Floats

    def __getitem__(self, chosen: Bools | slice) -> "Goals":
        return Goals(self.directions[chosen], self.rise[chosen], self.reach[chosen])

    def quadratic_points(self) -> Floats:
        return self.directions * np.where(np.isnan(self.rise), self.reach, np.sqrt(2 * self.rise))[:, None]


class ProfilePoints(NamedTuple):
    """`rise` is NaN where the search did not settle."""

    points: Floats
    rise: Floats


def _dots(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("...j,...j->...", first, second))


def _inverse_hessian_times(vectors: Floats, pairs: list[tuple[Floats, Floats, Floats]]) -> Floats:
    shares = []
    for step, change, weight in reversed(pairs):
        shares.append(_dots(step, vectors) * weight)
        vectors = vectors - shares[-1][..., None] * change
    for (step, change, weight), share in zip(pairs, reversed(shares), strict=True):
        vectors = vectors + (share - _dots(change, vectors) * weight)[..., None] * step
    return vectors


def _proposal(
    goals: Goals, points: Floats, rise: Floats, gradients: Floats, pairs: list[tuple[Floats, Floats, Floats]]
) -> tuple[Floats, Floats, Floats]:
    """The step that meets each goal on the local quadratic, its squared length, and the rise expected there."""
    along, downhill = _inverse_hessian_times(np.stack([goals.directions, gradients]), pairs)
    spread, decrement = _dots(goals.directions, along), _dots(gradients, downhill)
    to_reach = (goals.reach - _dots(goals.directions, points - downhill)) / spread
    to_rise = np.sqrt(np.maximum(2 * (goals.rise - rise) + decrement, 0.0) / spread)
    slope = np.where(np.isnan(goals.rise), to_reach, to_rise)
    steps = slope[:, None] * along - downhill
    expected = rise + (slope**2 * spread - decrement) / 2
    missed = np.nan_to_num(np.abs(expected - goals.rise))
    return steps, _dots(steps, slope[:, None] * goals.directions - gradients) + missed, expected


def search(evaluate: Evaluate, goals: Goals, points: Floats, tolerance: float) -> ProfilePoints:
    """Stops at a step whose squared length is under `tolerance`, which is then about the error left."""
    found = ProfilePoints(points.copy(), np.full(len(points), np.nan))
    rise, gradients = evaluate(points)
    places: Ints = np.arange(len(points))
    damping: Floats = np.ones(len(points))
    pairs: list[tuple[Floats, Floats, Floats]] = []
    for _ in range(_MOST_ITERATIONS):
        with np.errstate(invalid="ignore"):
            steps, lengths, expected = _proposal(goals, points, rise, gradients, pairs)
        done = lengths < tolerance
        found.points[places[done]], found.rise[places[done]] = (points + steps)[done], expected[done]
        going = ~done & np.isfinite(lengths)
        if not going.any():
            break
        goals, places = goals[going], places[going]
        points, rise, gradients, damping = points[going], rise[going], gradients[going], damping[going]
        pairs = [(step[going], change[going], weight[going]) for step, change, weight in pairs]
        steps = steps[going] * damping[:, None]
        new_rise, new_gradients = evaluate(points + steps)
        taken = new_rise <= np.fmax(rise, 2 * goals.rise) + 1e-9 * (1 + rise)
        changes = np.where(taken[:, None], new_gradients - gradients, 0.0)
        curvature = _dots(steps, changes)
        pairs.append((steps, changes, np.divide(1, curvature, out=np.zeros(len(steps)), where=curvature > 0)))
        points, gradients = np.where(taken[:, None], points + steps, points), gradients + changes
        rise, damping = np.where(taken, new_rise, rise), np.where(taken, 1.0, damping / 3)
    return found
