"""Learns one column's bins and their weights of evidence."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.bins import Bin, Bins, number_places
from oddsmith.design.sample import Sample
from oddsmith.design.variables import Variable
from oddsmith.model.recipe import Binning
from oddsmith.scorecards import bin_search as search
from oddsmith.tables.levels import Labels

# What a further bin must add to the log-likelihood. With the trend fixed, little is lost by fine bins, and
# AIC's cost of 1 gave a lower cross-validated AUC. A bin that is free to turn can follow noise.
_BIN_COST = 0.1
_FREE_BIN_COST = 1.0
# A slight reward, so that a few levels stay apart as far as their sizes allow.
_FEW_LEVELS_COST = -1e-3
# Without a `min_share`, a bin is ample if it is due so many cases of the rarer class, which give its weight of
# evidence a standard error near 0.15. In a small table, where no bin could be, it is ample at this share.
_AMPLE_CASES, _AMPLE_SHARE = 50, 0.05
# However well a thin bin stands out, fewer cases than this say too little about how far.
_LEAST_CASES = 10
# The outermost candidates are an eighth of the others, so that a short tail of high risk can be cut off.
_TAIL_HALVINGS = 3
_LEAST_CANDIDATES = 20
_MOST_CANDIDATES = 200
# More candidate cuts than one for so many cases of the rarer class only fit noise.
_CASES_PER_CANDIDATE = 25
# With more levels than this, those whose rates are mostly chance are pooled first.
_MANY_LEVELS = 12
_DAY_SECONDS = 86_400
_TRENDS = {"rising": (1,), "falling": (-1,), "free": (0,), None: (1, -1)}
# A bend is worth a finding when it adds this much to the log-likelihood, and this share of what the trend did.
# The trend takes one arm of an even U, which is a little over half of all there is.
_CLEAR_BEND, _SHARE_OF_TREND = 12.0, 0.6


class OutcomeWeights:
    """The rows' outcomes as weights of non-events and of events.

    `worth` turns a class's weight into independent cases (Kish's effective size). Weights that only undo
    the under-sampling of one class thus leave the evidence as it was in the sample.
    """

    def __init__(self, sample: Sample, binning: Binning) -> None:
        self.weights = sample.weights
        self.by_class = [1 - sample.outcome, sample.outcome]
        self.worth = np.ones(2)
        if (individuals := sample.individuals) is not None:
            self.by_class = [(side * individuals).round(search.DIGITS) for side in self.by_class]
        if (weights := sample.sampling.sampling_weights) is not None:
            self.by_class = [side * weights for side in self.by_class]
            self.worth = np.array([side.sum() / (side @ weights) for side in self.by_class])
        self.totals = np.array([side.sum() for side in self.by_class])
        self.limits = self._limits(binning)

    @property
    def rarer_cases(self) -> float:
        return float((self.totals * self.worth).min())

    def _limits(self, binning: Binning) -> search.BinLimits:
        total = self.totals.sum()
        if binning.min_share is not None:
            return search.BinLimits(binning.min_share * total, binning.max_bins, self.worth)
        ample = min(_AMPLE_SHARE, _AMPLE_CASES / self.rarer_cases) * total
        return search.BinLimits(
            min(ample, _LEAST_CASES / self.worth.max()), binning.max_bins, self.worth, ample
        )

    def counts(self, places: Ints, size: int) -> Floats:
        return _sum_by_group(self.by_class, places.astype(np.intp, copy=False), size)

    def gain(self, counts: Floats) -> float:
        """What these bins add to the log-likelihood."""
        overall = search.log_likelihood(self.totals * self.worth)
        return float(search.log_likelihood(counts * self.worth).sum() - overall)


@dataclass(frozen=True)
class ColumnBins:
    """One column's bins and their counts. `bends` says that the rule of one direction hid a clear turn.

    `shared` are the bins whose rows other columns single out too.
    """

    bins: Bins
    counts: Floats
    bends: bool = False
    shared: tuple[int, ...] = ()


def bin_numbers(
    variable: Variable, numbers: Floats, cases: OutcomeWeights, binning: Binning, *, quick: bool
) -> ColumnBins:
    name = variable.name
    specials = list(dict.fromkeys([*binning.specials.get(name, []), *variable.codes]))
    cuts = binning.cuts[name] if name in binning.cuts else _candidates(variable, numbers, cases, binning)
    missing = len(cuts) + 1 + len(specials)
    counts = cases.counts(number_places(numbers, cuts, specials, missing), missing + 1)
    ranges, others = np.split(counts, [len(cuts) + 1])
    bends = False
    if cuts and name not in binning.cuts:
        trend = binning.trends.get(name, None if binning.monotone else "free")
        cost = _FREE_BIN_COST if trend == "free" else _BIN_COST
        partitions = [search.best_partition(ranges, cases.limits, cost, sign) for sign in _TRENDS[trend]]
        best = max(partitions, key=lambda partition: partition.merit)
        if trend is None and not quick:
            trend_gain = best.merit - float(search.log_likelihood(ranges.sum(axis=0) * cases.worth))
            bend_gain = search.best_partition(ranges, cases.limits, _FREE_BIN_COST).merit - best.merit
            bends = bend_gain > max(_CLEAR_BEND, _SHARE_OF_TREND * trend_gain)
        cuts = [cuts[start - 1] for start in best.starts]
        ranges = np.add.reduceat(ranges, [0, *best.starts])
    has_gaps = bool(others[-1].any())
    counts = np.concatenate([ranges, others if has_gaps else others[:-1]])
    bins = _weigh_evidence(counts, len(ranges), cases)
    return ColumnBins(Bins(name, bins, cuts, specials, has_missing_bin=has_gaps), counts, bends)


def _candidates(variable: Variable, numbers: Floats, cases: OutcomeWeights, binning: Binning) -> list[float]:
    weights = cases.weights
    is_ordinary = ~np.isnan(variable.quantities(numbers))
    if not is_ordinary.all():
        numbers, weights = numbers[is_ordinary], None if weights is None else weights[is_ordinary]
    asked = 1 / binning.min_share if binning.min_share else 0
    supported = round(cases.rarer_cases / _CASES_PER_CANDIDATE)
    count = math.ceil(min(_MOST_CANDIDATES, max(_LEAST_CANDIDATES, asked, supported)))
    halvings = 0 if binning.min_share else _TAIL_HALVINGS
    unit = _DAY_SECONDS if variable.type.kind == "date" else 1
    values = numbers if unit == 1 else numbers / unit
    return [cut * unit for cut in search.candidate_cuts(values, weights, count, halvings)]


def bin_levels(variable: Variable, labels: Labels, cases: OutcomeWeights, binning: Binning) -> ColumnBins:
    size = len(variable.levels)
    lookup = variable.lookup(labels)
    counts = cases.counts(np.where(lookup < 0, size, lookup)[labels.codes], size + 1)
    levels, gaps = counts[:-1], counts[-1:]
    groups = np.full(size, -1)
    for group, names in enumerate(binning.groups.get(variable.name, [])):
        groups[[variable.level_index[name] for name in names]] = group
    if (is_free := groups < 0).any():
        groups[is_free] = groups.max() + 1 + _group_levels(levels[is_free], cases, binning)
    groups = np.unique(groups, return_inverse=True)[1]  # A resample may have none of a group's levels.
    grouped = _sum_by_group(levels.T, groups)
    has_gaps = bool(gaps.any())
    counts = np.concatenate([grouped, gaps]) if has_gaps else grouped
    bins = _weigh_evidence(counts, len(grouped), cases)
    return ColumnBins(Bins(variable.name, bins, groups=groups.tolist(), has_missing_bin=has_gaps), counts)


def _sum_by_group(by_class: Iterable[Floats], groups: Ints, size: int = 0) -> Floats:
    return np.column_stack([np.bincount(groups, side, size) for side in by_class]).astype(np.float64)


def _group_levels(counts: Floats, cases: OutcomeWeights, binning: Binning) -> Ints:
    """Each level's group, the safest first."""
    units = np.arange(len(counts))
    cost = _FEW_LEVELS_COST if len(counts) <= binning.max_bins else _BIN_COST
    if len(counts) > max(_MANY_LEVELS, binning.max_bins):
        pooled = np.where(search.reliable_levels(counts * cases.worth), units, -1)
        units = np.unique(pooled, return_inverse=True)[1]
        counts = _sum_by_group(counts.T, units)
    sizes = counts.sum(axis=1)
    order = np.argsort((counts[:, 1] / sizes).round(search.RATE_DIGITS), kind="stable")
    firsts = np.arange(len(order))
    if len(order) > _MOST_CANDIDATES:
        before = (sizes[order].cumsum() - sizes[order]) / sizes.sum() + search.TOLERANCE
        firsts = np.unique(np.floor(before * _MOST_CANDIDATES), return_index=True)[1]
    cells = np.add.reduceat(counts[order], firsts)
    starts = search.best_partition(cells, cases.limits, cost).starts
    return np.searchsorted(firsts[starts], np.argsort(order), side="right")[units]


def _weigh_evidence(counts: Floats, ordinary: int, cases: OutcomeWeights) -> list[Bin]:
    """Weights of evidence, of which the first `ordinary` are for ranges or groups.

    A bin that lacks a class is lent half a case of it, with as much of the other class as goes with that at
    the overall odds. So it is finite, on the right side of zero, and further out the larger the bin is.
    """
    shares = counts / cases.totals
    is_absent = counts == 0
    lent = np.where(is_absent, 0.5 / (cases.totals * cases.worth), 0.0).sum(axis=1)
    woe = np.log((shares[:, 1] + lent) / (shares[:, 0] + lent))
    is_mixed, is_empty = ~is_absent.any(axis=1), is_absent.all(axis=1)
    is_ordinary = np.arange(len(counts)) < ordinary
    # Nothing is riskier than events alone. A few harmless gaps, though, do not earn the safest score.
    all_events, no_events = is_absent[:, 0] & ~is_empty, is_absent[:, 1] & ~is_empty & is_ordinary
    woe[all_events] = np.maximum(woe[all_events], woe[is_mixed].max(initial=0.0))
    woe[no_events] = np.minimum(woe[no_events], woe[is_mixed & is_ordinary].min(initial=0.0))
    empty, filled = np.flatnonzero(is_ordinary & is_empty), np.flatnonzero(is_ordinary & ~is_empty)
    if len(empty) and len(filled):
        woe[empty] = np.interp(empty, filled, woe[filled])
    non_events, events = counts.T.tolist()
    return list(map(Bin, woe.tolist(), events, non_events))
