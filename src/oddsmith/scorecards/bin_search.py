"""Where to cut a sequence of counts. Counts are arrays of (cells, 2): non-events, then events."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.measures.rounding import roundest_between

# Weighted sums differ in their last digits with the order of the rows, and that must decide nothing.
DIGITS = 9
TOLERANCE = 10.0**-DIGITS
# A rate is smaller than a weight, and a log-likelihood is larger.
RATE_DIGITS, _MERIT_DIGITS = DIGITS + 3, DIGITS - 3
_SAME_RATE = 10.0**-RATE_DIGITS
# Among k levels, chance seldom gives one a gain in log-likelihood of more than log(k) plus this.
_BEYOND_CHANCE = 2
# The same for a thin bin, with a wider margin since every column has its chance. A flag needs about p < 0.002.
_THIN_BIN_MARGIN = 4


@dataclass(frozen=True)
class BinLimits:
    """The `least` weight in a bin, the `most` bins, and the cases that a unit of each class's weight is `worth`.

    A bin under the `ample` weight is thin: it must differ from its neighbours by more than chance would.
    """

    least: float
    most: int
    worth: Floats
    ample: float = 0.0


@dataclass(frozen=True)
class Partition:
    """Bins, as the first cells of all but the first, and their penalised log-likelihood."""

    starts: Ints
    merit: float


def log_likelihood(counts: Floats) -> Floats:
    """Of each cell at its own event rate."""
    total = counts[..., 0] + counts[..., 1]
    parts = xlogy(counts, counts)
    return np.asarray(parts[..., 0] + parts[..., 1] - xlogy(total, total))


def best_partition(
    counts: Floats, limits: BinLimits, penalty: float, trend: int = 0, *, turns: bool = False
) -> Partition:
    """The runs of cells with the highest log-likelihood less `penalty` for each, by dynamic programming.

    With a `trend` of 1 the event rate rises from run to run, and with -1 it falls. If it `turns`, it then
    goes the other way, from wherever that fits best.
    """
    running = np.concatenate([np.zeros((1, 2)), counts.cumsum(axis=0)])
    sizes = running.sum(axis=1)
    least = limits.least * (1 - TOLERANCE)
    allowed = np.flatnonzero((sizes >= least) & (sizes[-1] - sizes >= least))
    edges = np.concatenate([[0], allowed, [len(counts)]])
    if turns:
        edges = edges[_unimodal_edges(running[edges], trend, limits.worth)]
    elif trend:
        edges = edges[_convex_hull(sizes[edges], trend * running[edges, 1])]
    spans = np.maximum(running[edges] - running[edges, None], 0.0)
    merits = log_likelihood(spans * limits.worth).round(_MERIT_DIGITS) - penalty
    weights = spans[..., 0] + spans[..., 1]
    merits[weights < limits.ample * (1 - TOLERANCE)] -= math.log(len(counts)) + _THIN_BIN_MARGIN
    best = merits[0].copy()
    merit, chosen = best[-1], 0
    is_small = weights < least
    merits[is_small] = best[is_small[0]] = -np.inf
    choices = []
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
    x, y = sizes.tolist(), events.tolist()
    kept, rates = [0], [-math.inf]  # The rate is that of the run which ends at the edge.
    for edge in range(1, len(x)):
        if x[edge] == x[kept[-1]]:
            continue
        while (rate := (y[edge] - y[kept[-1]]) / (x[edge] - x[kept[-1]])) <= rates[-1] + _SAME_RATE:
            kept.pop()
            rates.pop()
        kept.append(edge)
        rates.append(rate)
    return kept


def _unimodal_edges(running: Floats, trend: int, worth: Floats) -> Ints:
    """The edges of two isotonic regressions in opposite directions, which meet where their likelihood is highest."""
    sizes, events = running.sum(axis=1), trend * running[:, 1]

    def edges_for(turn: int) -> Ints:
        second = turn + np.array(_convex_hull(sizes[turn:], -events[turn:]))
        return np.union1d(_convex_hull(sizes[: turn + 1], events[: turn + 1]), second)

    def merit(edges: Ints) -> float:
        spans = np.maximum(np.diff(running[edges], axis=0), 0.0)
        return float(log_likelihood(spans * worth).sum().round(_MERIT_DIGITS))

    return max(map(edges_for, range(len(running))), key=merit)


def candidate_cuts(
    values: Floats, weights: Floats | None, count: int, halvings: int = 0, *, is_sorted: bool = False
) -> list[float]:
    """The roundest number between each pair of `count` quantiles, and on either side of a much-tied value.

    Further quantiles cut each tail in half, `halvings` times.
    """
    if not len(values):
        return []
    tails = 0.5 ** np.arange(1, halvings + 1) / count
    shares = np.r_[tails[::-1], np.arange(1, count) / count, 1 - tails] + TOLERANCE
    if weights is None:
        values = values if is_sorted else np.sort(values)
        quantiles = values[(shares * len(values)).astype(np.intp)]
    else:
        order = np.argsort(values)
        values, ends = values[order], weights[order].cumsum()
        quantiles = values[np.searchsorted(ends, shares * ends[-1], side="right")]
    tied = quantiles[1:][quantiles[1:] == quantiles[:-1]]
    beside = [np.searchsorted(values, tied) - 1, np.searchsorted(values, tied, side="right")]
    edges = np.unique(np.concatenate([quantiles, values.take(np.concatenate(beside), mode="clip")]))
    # Through `str`, so that a float32 is taken at its own shortest digits.
    shortest = edges.tolist() if edges.dtype == np.float64 else [float(str(edge)) for edge in edges]
    return list(map(roundest_between, shortest, shortest[1:]))


def reliable_levels(cases: Floats) -> Bools:
    """Which levels have a rate that says more about the level than about chance.

    Sorting many small levels by their rates and cutting the list finds a pattern in pure noise. A level is
    reliable if it stands out beyond the most that chance gives among so many, or if the variance between the
    other levels exceeds its own sampling variance: from there on, using its rate helps on new rows.
    """
    total = cases.sum(axis=0)
    gain = log_likelihood(cases) + log_likelihood(np.maximum(total - cases, 0.0)) - log_likelihood(total)
    stands_out = gain > math.log(len(cases)) + _BEYOND_CHANCE
    rest = cases[~stands_out]
    if not rest.sum(axis=0).all():
        return stands_out
    sizes = rest.sum(axis=1)
    rate = rest[:, 1].sum() / rest.sum()
    information = sizes * rate * (1 - rate)
    by_chance = information * (1 - sizes / sizes.sum())
    # The method of moments, less a standard error so that noise seldom passes for variance.
    std_error = np.sqrt((2 * by_chance**2 + by_chance).sum())
    excess = ((rest[:, 1] - sizes * rate) ** 2 - by_chance).sum() - std_error
    return np.asarray(stands_out | (cases.sum(axis=1) * rate * (1 - rate) * excess > by_chance @ by_chance))
