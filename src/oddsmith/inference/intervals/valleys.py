"""Profile limits where Firth's penalised likelihood has several peaks, which are valleys of the loss."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.peaks import BRIEF_CLIMB
from oddsmith.inference.intervals.allowance import AllowanceSpentError
from oddsmith.inference.intervals.profile_search import EXACT, ROUGH, Goals, ProfilePoints, search
from oddsmith.inference.intervals.profile_walk import walk
from oddsmith.inference.intervals.whitened_loss import WhitenedLoss

# A limit this many times as distant as Wald's is far, and other valleys are sought at these multiples of the estimate.
_FAR = 1.1
_MULTIPLES = (1.0, 2.2, 5.0)
_BORROWED = 3  # So many more starts come from where other limits lie.
STARTS = len(_MULTIPLES) + _BORROWED


def farthest_valley(space: WhitenedLoss, goals: Goals, found: ProfilePoints) -> ProfilePoints:
    """Under complete separation Firth's loss has several valleys, and a limit is the farthest point of any.

    The valleys run outwards from the estimate. So at each far limit, a lower loss is sought from multiples
    of the estimate and from the other far limits, which show valleys in other directions. The search goes on
    from wherever one is found. Limits that the allowance does not last for are NaN.
    """
    if not space.has_valleys:
        return found
    reach = np.einsum("ij,ij->i", goals.directions, found.points)
    far = np.flatnonzero(reach > _FAR * np.sqrt(2 * goals.rise))
    # A function's two limits go one after the other, since one is of no use alone.
    far = far[np.argsort(far % max(1, len(reach) // 3), kind="stable")]
    for done, index in enumerate(far):
        try:
            others = found.points[far[far != index]]
            found.points[index] = _beyond_valleys(
                space, goals[index : index + 1], found.points[index], others
            )
        except AllowanceSpentError:
            found.points[far[done:]] = np.nan
            break
    return found


def _beyond_valleys(space: WhitenedLoss, goal: Goals, point: Floats, others: Floats) -> Floats:
    """For one goal, a point that is further out than `point` and no higher, or else that one."""
    optimum, estimate, direction = space.optimum, space.optimum.coefficients, goal.directions[0]
    constraint = space.constraint(direction)
    across = constraint / optimum.objective.scale**2
    value = constraint @ estimate + direction @ point
    guesses = np.vstack([np.outer(_MULTIPLES, estimate), space.coefficients(others)])
    guesses += np.outer(value - guesses @ constraint, across / (constraint @ across))
    starts = [*guesses[: len(_MULTIPLES)], *_most_promising(space, goal, point, guesses[len(_MULTIPLES) :])]
    solutions = [
        space.charge(optimum.constrained_minimum(constraint[None], start, BRIEF_CLIMB)) for start in starts
    ]
    best = min(solutions, key=lambda solution: solution.loss)
    if best.loss - optimum.loss < goal.rise[0] - BRIEF_CLIMB.step**2:
        start = space.point(best.coefficients)[None]
        points, rise = search(space.exactly, goal, start, EXACT)
        if not np.isnan(rise[0]) and points[0] @ direction > point @ direction:
            return np.asarray(points[0])
    return point


def _most_promising(space: WhitenedLoss, goal: Goals, point: Floats, guesses: Floats) -> Floats:
    """Those whose loss is lowest for their squared distance from `point`, as in another valley it would be."""
    if len(guesses) <= _BORROWED:
        return guesses
    excess = space.firth_rise(space.point(guesses)) - goal.rise[0]
    distances = np.square((guesses - space.coefficients(point)) * space.optimum.objective.scale).sum(axis=1)
    return guesses[np.argsort(excess / np.maximum(distances, EXACT), kind="stable")[:_BORROWED]]


def in_one_valley(
    space: WhitenedLoss, goal: Goals, zero: float, points: Floats, rise: float
) -> tuple[float, float]:
    """The distance to a limit, and the rise at a `zero` on its side, from the `points` where their searches ended.

    If the interval and the test disagree, one has found a lower valley, and the other goes on from there.
    """
    optimum, direction, allowed = space.optimum, goal.directions[0], goal.rise[0]
    reach = float(points[0] @ direction)
    if rise < allowed and reach < zero - ROUGH:
        reach = float(walk(space, direction, allowed, np.nan, points[1])[0] @ direction)
    elif rise > allowed and reach > zero + ROUGH:
        constraint = space.constraint(direction)[None]
        value = float(constraint[0] @ optimum.coefficients) + zero
        start = optimum.nearest(space.coefficients(points[0]), constraint, value)
        rise = min(rise, space.charge(optimum.constrained_minimum(constraint, start)).loss - optimum.loss)
    return reach, rise
