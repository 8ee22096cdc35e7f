"""Learns one column's bins and their weights of evidence."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.bins import Bin, Bins, number_places
from oddsmith.design.sample import Sample
from oddsmith.design.sampling import SamplingDesign
from oddsmith.design.variables import Values, Variable, as_labels, as_numbers, is_among
from oddsmith.model.recipe import Binning
from oddsmith.scorecards import bin_search as search
from oddsmith.scorecards.bin_merges import merge_hosts, places_gaps
from oddsmith.scorecards.binning_options import declared_specials
from oddsmith.tables.levels import Labels
from oddsmith.tables.types import EVERY_COLUMN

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
_TRENDS = {"rising": (1,), "falling": (-1,), "peak": (1,), "valley": (-1,), "free": (0,), None: (1, -1)}
# A bend is worth a finding only if it adds this share of what the trend did to the log-likelihood.
# The trend takes one arm of an even U, which is a little over half of all there is.
_SHARE_OF_TREND = 0.6
# A turn that matters shows in so many cells, and the search costs their square.
_BEND_CELLS = 40
# A smaller design effect is within the error of its estimate from some tens of clusters.
_CLEAR_DESIGN_EFFECT = 1.5
# The rule of three: where fewer events than this are due, chance gives none at all more than once in twenty.
_DUE_EVENTS = 3


@dataclass(frozen=True)
class OutcomeWeights:
    """The rows' outcomes as weights of non-events and of events.

    `worth` turns a class's weight into independent cases (Kish's effective size). Weights that only undo
    the under-sampling of one class thus leave the evidence as it was in the sample.
    """

    sampling: SamplingDesign
    by_class: list[Floats]
    totals: Floats
    worth: Floats

    @staticmethod
    def of(sample: Sample) -> "OutcomeWeights":
        by_class, worth = [1 - sample.outcome, sample.outcome], np.ones(2)
        if (individuals := sample.individuals) is not None:
            by_class = [(side * individuals).round(search.DIGITS) for side in by_class]
        if (weights := sample.sampling.sampling_weights) is not None:
            by_class = [side * weights for side in by_class]
            worth = np.array([side.sum() / (side @ weights) for side in by_class])
        return OutcomeWeights(sample.sampling, by_class, np.array([side.sum() for side in by_class]), worth)

    @cached_property
    def event_rows(self) -> Ints:
        return np.flatnonzero(self.by_class[1])

    @property
    def rarer_cases(self) -> float:
        return float((self.totals * self.worth).min())

    def limits(self, binning: Binning, column: str) -> search.BinLimits:
        total, most = (
            self.totals.sum(),
            _setting(binning, "max_bins", column) or _setting(Binning(), "max_bins", column),
        )
        if (share := _setting(binning, "min_share", column)) is not None:
            return search.BinLimits(share * total, most, self.worth)
        ample = min(_AMPLE_SHARE, _AMPLE_CASES / self.rarer_cases) * total
        return search.BinLimits(min(ample, _LEAST_CASES / self.worth.max()), most, self.worth, ample)

    def counts(self, places: Ints, size: int) -> Floats:
        return _sum_by_group(self.by_class, places.astype(np.intp, copy=False), size)

    def gain(self, counts: Floats) -> float:
        """What these bins add to the log-likelihood."""
        overall = search.log_likelihood(self.totals * self.worth)
        return float(search.log_likelihood(counts * self.worth).sum() - overall)

    def design_effect(self, evidence: Floats) -> float:
        """How many times the clusters multiply the variance of the score test of these values, by row."""
        assert self.sampling.clusters is not None
        (goods, bads), rate = self.by_class, self.totals[1] / self.totals.sum()
        centred = evidence - np.average(evidence, weights=goods + bads)
        scores = centred * (bads * (1 - rate) - goods * rate)
        # The score's own total is signal, and must not pass for the clusters' being alike.
        scores -= (goods + bads) * scores.sum() / self.totals.sum()
        by_cluster, weights = np.bincount(self.sampling.clusters, scores), self.sampling.sampling_weights
        squares = centred**2 * (bads * (1 - rate) ** 2 + goods * rate**2)
        independent = squares.sum() if weights is None else squares @ weights
        return float(by_cluster @ by_cluster / independent) if independent > 0 else 1.0


@dataclass(frozen=True)
class ColumnBins:
    """One column's bins and their counts, with those of a bin that was merged into another moved there.

    Attributes:
        cases: The outcomes, worth less by the `design_effect` where clusters repeat this column's evidence.
        bend: What a clear turn in the risk, which the rule of one direction hid, would add to the log-likelihood.
        shared: The bins whose rows other columns single out too.
    """

    bins: Bins
    counts: Floats
    cases: OutcomeWeights
    bend: float = 0.0
    shared: tuple[int, ...] = ()
    design_effect: float = 1.0

    @property
    def filled(self) -> int:
        return int(self.counts.any(axis=1).sum())

    @property
    def freedom(self) -> float:
        """The rates that were learnt, each counted as often as clusters repeat its error."""
        return (self.filled - len(self.shared) - 1) * self.design_effect


def _setting(binning: Binning, option: str, column: str) -> Any:
    by_column = binning.by_column(option)
    return by_column.get(column, by_column.get(EVERY_COLUMN))


def bin_column(
    variable: Variable, values: Values, cases: OutcomeWeights, binning: Binning, *, quick: bool
) -> ColumnBins:
    def learn(cases: OutcomeWeights) -> ColumnBins:
        if variable.role == "category":
            return _bin_levels(variable, as_labels(values), cases, binning)
        return _bin_numbers(variable, as_numbers(values), cases, binning, quick=quick)

    column = learn(cases)
    if cases.sampling.clusters is not None:
        effect = cases.design_effect(column.bins.evidence(values, variable))
        if effect > _CLEAR_DESIGN_EFFECT:
            column = replace(learn(replace(cases, worth=cases.worth / effect)), design_effect=effect)
    hosts = merge_hosts(column.bins, variable, binning, strict=not quick)
    return _merge(column, hosts) if hosts else column


def _merge(column: ColumnBins, hosts: list[int]) -> ColumnBins:
    """Merged bins keep their own counts, and share the weight of evidence of them all."""
    counts = _sum_by_group(column.counts.T, np.array(hosts), len(hosts))
    pooled = _weigh_evidence(counts, column.bins.ordinary, column.cases)
    pairs = zip(column.bins.bins, hosts, strict=True)
    cells = [msgspec.structs.replace(cell, woe=pooled[host].woe) for cell, host in pairs]
    return replace(column, bins=msgspec.structs.replace(column.bins, bins=cells, hosts=hosts), counts=counts)


def _bin_numbers(
    variable: Variable, numbers: Floats, cases: OutcomeWeights, binning: Binning, *, quick: bool
) -> ColumnBins:
    name, limits = variable.name, cases.limits(binning, variable.name)
    specials = list(dict.fromkeys([*declared_specials(binning, name), *variable.codes]))
    if cases.sampling.weights is None:
        cuts, counts = _count_by_sorting(variable, numbers, specials, cases, binning)
    else:
        is_ordinary = ~is_among(numbers, [np.nan, *specials])
        cuts = _candidates(
            variable, numbers[is_ordinary], cases.sampling.weights[is_ordinary], cases, binning
        )
        missing = len(cuts) + 1 + len(specials)
        counts = cases.counts(number_places(numbers, cuts, specials, missing), missing + 1)
    ranges, others = np.split(counts, [len(cuts) + 1])
    bend = 0.0
    if cuts and name not in binning.cuts:
        trend = _setting(binning, "trends", name) or (None if binning.monotone else "free")
        cost = _FREE_BIN_COST if trend == "free" else _BIN_COST
        turns = trend in ("peak", "valley")
        partitions = [
            search.best_partition(ranges, limits, cost, sign, turns=turns) for sign in _TRENDS[trend]
        ]
        best = max(partitions, key=lambda partition: partition.merit)
        if trend is None and not quick:
            trend_gain = best.merit - float(search.log_likelihood(ranges.sum(axis=0) * cases.worth))
            coarse = np.add.reduceat(ranges, range(0, len(ranges), math.ceil(len(ranges) / _BEND_CELLS)))
            bend_gain = search.best_partition(coarse, limits, _FREE_BIN_COST).merit - best.merit
            bend = bend_gain if bend_gain > _SHARE_OF_TREND * trend_gain else 0.0
        cuts = [cuts[start - 1] for start in best.starts]
        ranges = np.add.reduceat(ranges, [0, *best.starts])
    has_gaps = bool(others[-1].any()) or places_gaps(binning, name)
    counts = np.concatenate([ranges, others if has_gaps else others[:-1]])
    bins = _weigh_evidence(counts, len(ranges), cases)
    return ColumnBins(Bins(name, bins, cuts, specials, has_missing_bin=has_gaps), counts, cases, bend)


def _count_by_sorting(
    variable: Variable, numbers: Floats, specials: list[float], cases: OutcomeWeights, binning: Binning
) -> tuple[list[float], Floats]:
    """The candidate cuts and their counts, for rows of one case each. The sort that the quantiles need does both."""

    def divide(values: Floats) -> tuple[Floats, list[int]]:
        """The ordinary values in order, and the count of each special value and of the gaps."""
        ordered = np.sort(values)
        ordered, others = ordered[: ordered.searchsorted(ordered.dtype.type(np.nan))], []
        gaps = len(values) - len(ordered)
        for special in specials:
            is_special = is_among(ordered, [special])
            others.append(int(np.count_nonzero(is_special)))
            ordered = ordered[~is_special]
        return ordered, [*others, gaps]

    of_all, of_events = divide(numbers), divide(numbers[cases.event_rows])
    cuts = _candidates(variable, of_all[0], None, cases, binning)
    with np.errstate(over="ignore"):
        limits = np.array(cuts, numbers.dtype)
    rows, events = (
        np.concatenate([np.diff(ordered.searchsorted(limits), prepend=0, append=len(ordered)), others])
        for ordered, others in (of_all, of_events)
    )
    return cuts, np.column_stack([rows - events, events]).astype(np.float64)


def _candidates(
    variable: Variable, numbers: Floats, weights: Floats | None, cases: OutcomeWeights, binning: Binning
) -> list[float]:
    """From the ordinary values, which are in order unless they have weights."""
    if variable.name in binning.cuts:
        return binning.cuts[variable.name]
    least_share = _setting(binning, "min_share", variable.name)
    asked = 1 / least_share if least_share else 0
    supported = round(cases.rarer_cases / _CASES_PER_CANDIDATE)
    count = math.ceil(min(_MOST_CANDIDATES, max(_LEAST_CANDIDATES, asked, supported)))
    halvings = 0 if least_share else _TAIL_HALVINGS
    unit = _DAY_SECONDS if variable.type.kind == "date" else 1
    values = numbers if unit == 1 else numbers / unit
    return [cut * unit for cut in search.candidate_cuts(values, weights, count, halvings, is_sorted=True)]


def _bin_levels(variable: Variable, labels: Labels, cases: OutcomeWeights, binning: Binning) -> ColumnBins:
    size = len(variable.levels)
    lookup = variable.lookup(labels)
    counts = cases.counts(np.where(lookup < 0, size, lookup)[labels.codes], size + 1)
    levels, gaps = counts[:-1], counts[-1:]
    groups = np.full(size, -1)
    for group, names in enumerate(binning.groups.get(variable.name, [])):
        groups[[variable.level_index[name] for name in names]] = group
    if (is_free := groups < 0).any():
        groups[is_free] = (
            groups.max() + 1 + _group_levels(levels[is_free], cases.limits(binning, variable.name))
        )
    groups = np.unique(groups, return_inverse=True)[1]  # A resample may have none of a group's levels.
    grouped = _sum_by_group(levels.T, groups)
    has_gaps = bool(gaps.any()) or places_gaps(binning, variable.name)
    counts = np.concatenate([grouped, gaps]) if has_gaps else grouped
    bins = _weigh_evidence(counts, len(grouped), cases)
    return ColumnBins(
        Bins(variable.name, bins, groups=groups.tolist(), has_missing_bin=has_gaps), counts, cases
    )


def _sum_by_group(by_class: Iterable[Floats], groups: Ints, size: int = 0) -> Floats:
    return np.column_stack([np.bincount(groups, side, size) for side in by_class]).astype(np.float64)


def _group_levels(counts: Floats, limits: search.BinLimits) -> Ints:
    """Each level's group, the safest first."""
    units = np.arange(len(counts))
    cost = _FEW_LEVELS_COST if len(counts) <= limits.most else _BIN_COST
    if len(counts) > max(_MANY_LEVELS, limits.most):
        pooled = np.where(search.reliable_levels(counts * limits.worth), units, -1)
        units = np.unique(pooled, return_inverse=True)[1]
        counts = _sum_by_group(counts.T, units)
    sizes = counts.sum(axis=1)
    order = np.argsort((counts[:, 1] / sizes).round(search.RATE_DIGITS), kind="stable")
    firsts = np.arange(len(order))
    if len(order) > _MOST_CANDIDATES:
        before = (sizes[order].cumsum() - sizes[order]) / sizes.sum() + search.TOLERANCE
        firsts = np.unique(np.floor(before * _MOST_CANDIDATES), return_index=True)[1]
    cells = np.add.reduceat(counts[order], firsts)
    starts = search.best_partition(cells, limits, cost).starts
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
    all_events, no_events = is_absent[:, 0] & ~is_empty, is_absent[:, 1] & ~is_empty
    riskiest, safest = woe[is_mixed].max(initial=0.0), woe[is_mixed & is_ordinary].min(initial=0.0)
    woe[all_events] = np.maximum(woe[all_events], riskiest)
    woe[no_events & is_ordinary] = np.minimum(woe[no_events & is_ordinary], safest)
    if safest < 0:
        # A few harmless gaps must not earn the best points, from which every other row's reasons are measured.
        due = shares[:, 0] * math.exp(safest) * cases.totals[1] * cases.worth[1]
        is_chance = no_events & ~is_ordinary & (due < _DUE_EVENTS)
        woe[is_chance] = np.maximum(woe[is_chance], safest)
    empty, filled = np.flatnonzero(is_ordinary & is_empty), np.flatnonzero(is_ordinary & ~is_empty)
    if len(empty) and len(filled):
        woe[empty] = np.interp(empty, filled, woe[filled])
    non_events, events = counts.T.tolist()
    return list(map(Bin, woe.tolist(), events, non_events))
