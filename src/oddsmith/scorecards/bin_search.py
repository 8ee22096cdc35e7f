"""Where to cut a sequence of counts. Counts are arrays of (cells, 2): non-events, then events."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from oddsmith.arrays import Bools, Floats, Ints

# Weighted sums differ in their last digits with the order of the rows, and that must decide nothing.
DIGITS = 9


@dataclass(frozen=True)
class BinLimits:
    """Attributes:
    least: The least weight in a bin.
    most: The most bins.
    worth: How many independent cases a unit of each class's weight is worth.
    """

    least: float
    most: int
    worth: Floats


@dataclass(frozen=True)
class Partition:
    """`starts` are the first cells of all bins but the first. `merit` is the penalised log-likelihood."""

    starts: Ints
    merit: float


def log_likelihood(counts: Floats) -> Floats:
    """Of each cell at its own event rate."""
    total = counts[..., 0] + counts[..., 1]
    parts = xlogy(counts, counts)
    return np.asarray(parts[..., 0] + parts[..., 1] - xlogy(total, total))


def best_partition(counts: Floats, limits: BinLimits, penalty: float, trend: int = 0) -> Partition:
    """The runs of cells with the highest log-likelihood less `penalty` for each, by dynamic programming.

    With a `trend` of 1 the event rate rises from run to run, and with -1 it falls.
    """
    running = np.concatenate([np.zeros((1, 2)), counts.cumsum(axis=0)])
    sizes, least = running.sum(axis=1), limits.least * (1 - 10.0**-DIGITS)
    allowed = np.flatnonzero((sizes >= least) & (sizes[-1] - sizes >= least))
    edges = np.concatenate([[0], allowed, [len(counts)]])
    if trend:
        edges = edges[_convex_hull(sizes[edges], trend * running[edges, 1])]
    spans = np.maximum(running[edges] - running[edges, None], 0.0)
    merits = log_likelihood(spans * limits.worth).round(DIGITS - 3) - penalty
    best, chosen, choices = merits[0].copy(), 0, []
    merit = best[-1]
    is_small = spans[..., 0] + spans[..., 1] < least
    merits[is_small] = best[is_small[0]] = -np.inf
    for cuts in range(1, min(limits.most, len(edges) - 1)):
        extended = best[:, None] + merits
        choices.append(extended.argmax(axis=0))
        best = extended.max(axis=0)
        if best[-1] > merit:
            merit, chosen = best[-1], cuts
    starts = [len(edges) - 1]
    for choice in reversed(choices[:chosen]):
        starts.append(choice[starts[-1]])
    return Partition(edges[starts[:0:-1]], float(merit))


def _convex_hull(sizes: Floats, events: Floats) -> list[int]:
    """The edges that isotonic regression keeps. Whichever of them are cut at, the rates rise."""
    x, y, kept = sizes.tolist(), events.tolist(), [0]

    def rate(start: int, stop: int) -> float:
        return round(float((y[stop] - y[start]) / (x[stop] - x[start])), DIGITS + 3)

    for edge in range(1, len(x)):
        if x[edge] == x[kept[-1]]:
            continue
        while len(kept) > 1 and rate(kept[-2], kept[-1]) >= rate(kept[-1], edge):
            kept.pop()
        kept.append(edge)
    return kept


def candidate_cuts(values: Floats, weights: Floats | None, count: int) -> list[float]:
    """The roundest number between each pair of `count` quantiles, and on either side of a much-tied value."""
    if not len(values):
        return []
    shares = np.arange(1, count) / count + 10.0**-DIGITS
    if weights is None:
        values = np.sort(values)
        quantiles = values[(shares * len(values)).astype(np.intp)]
    else:
        order = np.argsort(values)
        values, ends = values[order], weights[order].cumsum()
        quantiles = values[np.searchsorted(ends, shares * ends[-1], side="right")]
    tied = quantiles[1:][quantiles[1:] == quantiles[:-1]]
    beside = [np.searchsorted(values, tied) - 1, np.searchsorted(values, tied, side="right")]
    edges = np.unique(np.concatenate([quantiles, values.take(np.concatenate(beside), mode="clip")]))
    # Through `str`, so that a float32 is taken at its own shortest digits.
    shortest = [float(str(edge)) for edge in edges]
    return list(map(roundest, shortest, shortest[1:]))


def roundest(low: float, high: float) -> float:
    """The number above `low` and up to `high` that has the fewest digits, the last a 5 if it can be."""
    middle, coarsest = (low + high) / 2, -math.floor(math.log10(high - low)) - 1
    for digits in range(coarsest, coarsest + 3):
        for number in (round(middle, digits), round(high, digits), round(2 * middle, digits) / 2):
            if low < number <= high:
                return number + 0.0
    return high


def reliable_levels(cases: Floats) -> Bools:
    """Which levels have a rate that says more about the level than about chance.

    Sorting many small levels by their rates and cutting the list finds a pattern in pure noise. A level is
    reliable if it stands out beyond the most that chance gives among so many, or if the variance between the
    other levels exceeds its own sampling variance: from there on, using its rate helps on new rows.
    """
    total = cases.sum(axis=0)
    gain = log_likelihood(cases) + log_likelihood(np.maximum(total - cases, 0.0)) - log_likelihood(total)
    stands_out = gain > math.log(len(cases)) + 2
    rest = cases[~stands_out]
    if not rest.sum(axis=0).all():
        return stands_out
    sizes, rate = rest.sum(axis=1), rest[:, 1].sum() / rest.sum()
    information = sizes * rate * (1 - rate)
    by_chance = information * (1 - sizes / sizes.sum())
    # The method of moments, less a standard error so that noise seldom passes for variance.
    excess = ((rest[:, 1] - sizes * rate) ** 2 - by_chance).sum() - np.sqrt(
        (2 * by_chance**2 + by_chance).sum()
    )
    return np.asarray(stands_out | (cases.sum(axis=1) * rate * (1 - rate) * excess > by_chance @ by_chance))
