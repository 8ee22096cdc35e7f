"""The search for one point on a profile, where the joint search does not settle."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import ConvergenceError
from oddsmith.inference.intervals.whitened_loss import WhitenedLoss

# A walk gives up at this many standard errors, and its root finder is shown no higher rise than this.
_OUT_OF_REACH, _HIGHEST_RISE = 1e12, 1e6
# The distance grows fast near the estimate, and then gently, so that each fit starts in the valley of the last.
_FIRST_STRIDE, _NEAR_GROWTH, _FAR_GROWTH, _FAR_STRIDE = 0.01, 3, 1.4, 0.2


def walk(
    space: WhitenedLoss, direction: Floats, rise: float, reach: float, origin: Floats | None = None
) -> tuple[Floats, float]:
    """One goal the slow and sure way: a full fit at each step outwards, and then Brent's method.

    It sets out from the optimum, or from an `origin` that is known to lie within the limit.
    """
    from scipy.optimize import brentq

    optimum = space.optimum
    constraint = space.constraint(direction)[None]
    estimate = float(constraint[0] @ optimum.coefficients)
    inside = 0.0 if origin is None else float(origin @ direction)
    visited = {inside: optimum.coefficients if origin is None else space.coefficients(origin)}

    def rise_at(distance: float) -> float:
        """A fit that stalls has still reached its loss, so at worst a limit falls a little short."""
        nearest = sorted(visited, key=lambda known: abs(known - distance))[:2]
        first, second = visited[nearest[0]], visited[nearest[-1]]
        starts = [optimum.nearest(first, constraint, estimate + distance)]
        if len(nearest) > 1:
            # With wild values in a column the valley bends sharply, and only its own points show the way.
            starts.append(first + (second - first) * (distance - nearest[0]) / (nearest[1] - nearest[0]))
        start = min(starts, key=lambda point: optimum.objective.evaluate(point, False).loss)
        solution = space.charge(optimum.constrained_minimum(constraint, start))
        if solution.status == "converged" or solution.loss - optimum.loss < rise:
            visited[distance] = solution.coefficients
        return min(solution.loss - optimum.loss, _HIGHEST_RISE)

    if np.isnan(rise):
        solution = space.charge(optimum.minimum_at_zero(constraint))
        return reach * direction, solution.loss - optimum.loss
    if origin is not None and rise_at(inside) >= rise:
        return origin, rise  # It lies on the limit, to within a rough search's error.
    outside = inside + _FIRST_STRIDE
    while rise_at(outside) < rise:
        inside, outside = outside, min(_NEAR_GROWTH * outside, _FAR_GROWTH * outside + _FAR_STRIDE)
        if outside > _OUT_OF_REACH:
            raise ConvergenceError("profile_out_of_reach")
    return brentq(lambda distance: rise_at(distance) - rise, inside, outside, xtol=1e-9) * direction, rise
