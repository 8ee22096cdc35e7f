"""A weighted local straight line, whose cost does not grow with the rows once they are in order."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.tallies import Distribution

_BINS = 200
_LEAST_BINS = 6  # Fewer are shown as they are.
_GRID_STEPS = np.linspace(0, 1, 30)
_SAME_POINT = 1e-6  # As a share of the range: far above rounding, and far below what a chart can show.


class WeightedMeans(NamedTuple):
    """Means of y along x. A fitted value's weight is that of a plain mean which would be as precise."""

    x: Floats
    y: Floats
    weights: Floats


def bin_means(x: Floats, y: Floats, weights: Floats, count: int) -> WeightedMeans:
    """At most `count` bins of about equal weight. `x` must ascend; equal values share a bin."""
    # Just short of each share, so that rounding cannot carry an exact one on to the next value.
    lasts = Distribution(x, weights).observed_quantiles(np.arange(1, count) / count - 1e-12)
    starts = np.unique([0, *x.searchsorted(lasts, side="right")])
    starts = starts[starts < len(x)]
    totals, xs, ys = (np.add.reduceat(terms, starts) for terms in (weights, weights * x, weights * y))
    kept = totals > 0
    return WeightedMeans(xs[kept] / totals[kept], ys[kept] / totals[kept], totals[kept])


def loess(x: Floats, y: Floats, weights: Floats) -> WeightedMeans:
    """Loess of degree 1. `x` must ascend. Weights are precisions: the more, the narrower the span."""
    bins = bin_means(x, y, weights, _BINS)
    if len(bins.x) < _LEAST_BINS:
        return bins
    grid = _grid(bins.x)
    gaps = bins.x - grid[:, None]
    gaps /= _bandwidths(np.abs(gaps), bins.weights)[:, None]
    # Beside probabilities of 1e-200, a bin is so many bandwidths away that its cube would overflow.
    np.clip(gaps, -1.0, 1.0, out=gaps)
    kernel = bins.weights * (1 - np.abs(gaps) ** 3) ** 3
    kernel /= kernel.sum(axis=1, keepdims=True)
    centre = (kernel * gaps).sum(axis=1, keepdims=True)
    spread = (kernel * (gaps - centre) ** 2).sum(axis=1, keepdims=True)
    shares = kernel * (1 - centre * (gaps - centre) / (spread + 1e-9))
    return WeightedMeans(grid, (shares * bins.y).sum(axis=1), 1 / (shares**2 / bins.weights).sum(axis=1))


def _grid(x: Floats) -> Floats:
    """Even steps in rank, and those even steps in value that do not fall on one of them."""
    by_rank = np.interp(_GRID_STEPS, np.linspace(0, 1, len(x)), x)
    by_value = np.linspace(x[0], x[-1], len(_GRID_STEPS))
    is_new = np.abs(by_value[:, None] - by_rank).min(axis=1) > _SAME_POINT * (x[-1] - x[0])
    return np.union1d(by_rank, by_value[is_new])


def _bandwidths(distances: Floats, weights: Floats) -> Floats:
    """For each row of distances to the bins, one that just takes in the span's weight, and at least four bins."""
    total = weights.sum()
    span = np.clip(2.2 * total**-0.2, 0.1, 0.75)  # The fifth root balances bias against variance.
    farthest = np.maximum((weights[distances.argsort(axis=1)].cumsum(axis=1) < span * total).sum(axis=1), 3)
    return np.asarray(1.001 * np.sort(distances, axis=1)[np.arange(len(distances)), farthest])
