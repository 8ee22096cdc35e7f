"""A weighted local straight line, whose cost does not grow with the rows once they are in order."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats

_BINS = 200
_POINTS = 60


class BinMeans(NamedTuple):
    """Weighted means of x and y, and the total weight."""

    x: Floats
    y: Floats
    weights: Floats


class Smooth(NamedTuple):
    """`sizes` is the weight of a plain mean that would be as precise as each fitted value."""

    x: Floats
    y: Floats
    sizes: Floats


def bin_means(x: Floats, y: Floats, weights: Floats, count: int) -> BinMeans:
    """At most `count` bins of about equal weight. `x` must ascend; equal values share a bin."""
    running = weights.cumsum()
    lasts = x[running.searchsorted(running[-1] * (np.arange(1, count) / count - 1e-12))]
    starts = np.unique([0, *x.searchsorted(lasts, side="right")])
    totals, xs, ys = (
        np.add.reduceat(own, starts[starts < len(x)]) for own in (weights, weights * x, weights * y)
    )
    kept = totals > 0
    return BinMeans(xs[kept] / totals[kept], ys[kept] / totals[kept], totals[kept])


def loess(x: Floats, y: Floats, weights: Floats) -> Smooth:
    """Loess of degree 1. `x` must ascend. Weights are precisions: the more, the narrower the span."""
    bins = bin_means(x, y, weights, _BINS)
    if len(bins.x) <= 5:
        return Smooth(*bins)
    total = bins.weights.sum()
    at = np.interp(np.linspace(0, 1, _POINTS // 2), np.linspace(0, 1, len(bins.x)), bins.x)
    at = np.unique([*at, *np.linspace(bins.x[0], bins.x[-1], _POINTS // 2)])
    gaps = bins.x - at[:, None]
    order = np.abs(gaps).argsort(axis=1)
    span = np.clip(2.2 * total**-0.2, 0.1, 0.75)
    farthest = np.maximum((bins.weights[order].cumsum(axis=1) < span * total).sum(axis=1), 3)
    reach = 1.001 * np.abs(gaps[np.arange(len(at)), order[np.arange(len(at)), farthest]])
    gaps /= reach[:, None]
    kernel = bins.weights * np.maximum(1 - np.abs(gaps) ** 3, 0.0) ** 3
    kernel /= kernel.sum(axis=1, keepdims=True)
    centre = (kernel * gaps).sum(axis=1, keepdims=True)
    spread = (kernel * (gaps - centre) ** 2).sum(axis=1, keepdims=True)
    shares = kernel * (1 - centre * (gaps - centre) / (spread + 1e-9))
    return Smooth(at, (shares * bins.y).sum(axis=1), 1 / (shares**2 / bins.weights).sum(axis=1))
