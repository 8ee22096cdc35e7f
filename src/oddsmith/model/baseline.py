"""Compact summaries of the training rows, against which later batches are compared."""

import itertools
import math
from typing import NamedTuple

import msgspec
import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.variables import is_among
from oddsmith.errors import OddsmithError

# Every summary ends with two cells: values that the model cannot use, and missing ones.
UNUSABLE, MISSING = -2, -1
FEW_VALUES = 20
_LEAST_PER_CELL = 5
_SORTED_AT_ONCE = 1 << 14
# A smaller variance is that of rows which are all in one cell.
_NO_VARIANCE = 1e-12


class Cuts(NamedTuple):
    """The cells of a number, as in `Summary`."""

    cuts: list[float]
    by_value: bool
    codes: list[float]


class Moments(msgspec.Struct, frozen=True):
    """The mean and standard deviation of some part of the log-odds, by equation."""

    means: list[float]
    deviations: list[float]

    def __post_init__(self) -> None:
        if len(self.means) != len(self.deviations):
            raise OddsmithError("baseline_inconsistent")


class Summary(msgspec.Struct, frozen=True, omit_defaults=True):
    """The weight in each range of a number, or in each of a category's levels.

    Attributes:
        cuts: A range includes its lower cut. None for a category.
        by_value: Whether the ranges hold one value each, between two for values never seen.
        correlation: How alike the rows of one cluster are, from 0 to 1.
        codes: Numbers that belong to no range. Their cells follow the ranges'.
        outside: The weight far outside the fitted range. Only rows that the fit left out can have any.
        effect: Of the column's part of the log-odds. Format 1 has none.
    """

    counts: list[float]
    cuts: list[float] | None = None
    by_value: bool = False
    correlation: float = 0.0
    codes: list[float] = []
    outside: float = 0.0
    effect: Moments | None = None

    @property
    def ordinary(self) -> int:
        """How many of the cells are ranges or levels."""
        return len(self.counts) + UNUSABLE - len(self.codes)

    @property
    def grid(self) -> Cuts:
        return Cuts(self.cuts or [], self.by_value, self.codes)

    def __post_init__(self) -> None:
        cuts = self.cuts or []
        holds = (
            all(0 <= count < math.inf for count in self.counts)
            and sum(self.counts) > 0
            and (not self.codes if self.cuts is None else self.ordinary == len(cuts) + 1)
            and 0 <= self.outside < math.inf
            and all(low < high for low, high in itertools.pairwise(cuts))
            and 0 <= self.correlation <= 1
        )
        if not holds:
            raise OddsmithError("baseline_inconsistent")


class Size(msgspec.Struct, frozen=True, omit_defaults=True):
    """Sums over individuals: of their weights, of the squares, and of products of two in one cluster."""

    weight: float
    squares: float
    pairs: float = 0.0

    def effective(self, correlation: float = 0.0) -> float:
        """How many independent rows would estimate a share as precisely (Kish)."""
        return self.weight**2 / (self.squares + correlation * self.pairs) if self.weight else 0.0


class ScoreBands(msgspec.Struct, frozen=True):
    """A scorecard's whole scores: the weight in each band, where each band but the first starts, and the extremes."""

    weights: list[float]
    edges: list[int]
    lowest: int
    highest: int

    def __post_init__(self) -> None:
        is_ordered = self.edges == sorted(set(self.edges)) and len(self.weights) == len(self.edges) + 1
        if not (is_ordered and min(self.weights) >= 0 and 0 < sum(self.weights) < math.inf):
            raise OddsmithError("baseline_inconsistent")


class Baseline(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The training rows, as monitoring needs them.

    Attributes:
        cluster_size: The size of the typical training row's cluster, for batches that do not name theirs.
        design_effect: Of the clusters on the count of events, for the same batches.
        scores: Of the log-odds before calibration, or of each class's log-probability.
        contributions: Each term's mean contribution to the log-odds, by equation.
        probabilities: The mean probability, for each of `scores`.
        metrics: With their 95% limits, to stand in where the model was never validated.
        held_out: Whether the scores and metrics come from refits without those rows. If not, they are apparent.
        effect: Of the whole log-odds.
        in_population: Whether the rows are weighted to a population's event rate.
    """

    size: Size
    cluster_size: float = 1.0
    design_effect: float = 1.0
    columns: dict[str, Summary]
    scores: list[Summary]
    contributions: dict[str, list[float]]
    probabilities: list[float]
    metrics: dict[str, tuple[float, float | None, float | None]]
    held_out: bool = False
    effect: Moments | None = None
    in_population: bool = False
    score_bands: ScoreBands | None = None

    def __post_init__(self) -> None:
        size = self.size
        holds = (
            min(size.weight, size.squares, self.cluster_size, self.design_effect) > 0
            and size.pairs >= 0
            and len(self.scores) == len(self.probabilities)
            and all(summary.cuts is not None for summary in self.scores)
        )
        if not holds:
            raise OddsmithError("baseline_inconsistent")


def learn_cuts(values: Floats, weights: Floats | None, codes: list[float]) -> Cuts:
    """Cuts at about every percentile or, with few values, around each.

    So that no training row can be read back, cuts lie between values and each cell holds several rows.
    """
    ordered, running = _sort(np.where(is_among(values, codes), np.nan, values) if codes else values, weights)
    if not len(ordered):
        return Cuts([], False, codes)
    breaks = np.flatnonzero(ordered[1:] != ordered[:-1])
    below, total = (breaks + 1, len(ordered)) if running is None else (running[breaks], running[-1])
    by_value = len(breaks) < FEW_VALUES and total >= _LEAST_PER_CELL * (len(breaks) + 1)
    chosen = np.arange(len(breaks)) if by_value or not len(breaks) else _at_quantiles(below, total)
    kept = breaks[chosen[_thin(below[chosen].tolist(), total)]]
    lower, upper = ordered[kept].astype(np.float64), ordered[kept + 1].astype(np.float64)
    if by_value:
        first, last = float(ordered[0]), float(ordered[-1])
        step = (last - first) / len(breaks) if len(breaks) else max(abs(first), 1.0)
        lower, upper = np.r_[first - step, lower, last], np.r_[first, upper, last + step]
    return Cuts(sorted(set(_round_between(lower, upper).tolist())), bool(by_value), codes)


def _sort(values: Floats, weights: Floats | None) -> tuple[Floats, Floats | None]:
    """The finite values in order, and their running weight."""
    if weights is None:
        ordered = np.sort(values)
        return ordered[ordered.searchsorted(-np.inf, "right") : ordered.searchsorted(np.inf)], None
    rows = np.flatnonzero(np.isfinite(values))
    rows = rows[np.argsort(values[rows])]
    return values[rows], np.cumsum(weights[rows])


def _at_quantiles(below: Floats | Ints, total: float) -> Ints:
    """The nearest break to each quantile. The deciles are always among the quantiles."""
    count = 10 * int(np.clip(total // (10 * _LEAST_PER_CELL), 1, 10))
    targets = np.arange(1, count) * total / count
    after = np.minimum(below.searchsorted(targets.astype(below.dtype)), len(below) - 1)
    before = np.maximum(after - 1, 0)
    return np.unique(np.where(targets - below[before] < below[after] - targets, before, after))


def _thin(below: list[float], total: float) -> list[int]:
    kept = []
    last = 0.0
    for index, weight in enumerate(below):
        if min(weight - last, total - weight) >= _LEAST_PER_CELL:
            kept.append(index)
            last = weight
    return kept


def _round_between(lower: Floats, upper: Floats) -> Floats:
    """A number with few digits in the middle half of each gap."""
    middle = (lower + upper) / 2
    with np.errstate(all="ignore"):
        power = np.floor(np.log10((upper - lower) / 2))
        scale = 10.0 ** np.abs(power)
        rounded = np.where(power < 0, np.round(middle * scale) / scale, np.round(middle / scale) * scale)
    return np.where((lower < rounded) & (rounded <= upper), rounded, upper)


def _cuts_for(values: Floats, grid: Cuts) -> Floats:
    """In the values' own precision, as a scorecard compares them: a float32 0.7 is not below a cut at 0.7."""
    with np.errstate(over="ignore"):
        return np.array(grid.cuts, values.dtype)


def range_cells(values: Floats, grid: Cuts) -> Ints:
    """Each row's cell in a summary with these cuts. Infinities are the unusable values."""
    cells = _cuts_for(values, grid).searchsorted(values, "right")
    for cell, value in enumerate(grid.codes, len(grid.cuts) + 1):
        cells[values == value] = cell
    cells[np.isinf(values)] = len(grid.cuts) + len(grid.codes) + 1
    cells[np.isnan(values)] = len(grid.cuts) + len(grid.codes) + 2
    return cells


def range_counts(values: Floats, grid: Cuts, weights: Floats | None) -> Floats:
    if weights is not None or grid.codes:
        size = len(grid.cuts) + len(grid.codes) + 3
        return np.bincount(range_cells(values, grid), weights, size).astype(np.float64)
    # A vectorised sort of what fits in the cache is several times faster than a search for each value.
    limits = np.concatenate([[-np.finfo(np.float64).max], _cuts_for(values, grid), [np.inf, np.nan]])
    ends = np.zeros(len(limits))
    for start in range(0, len(values), _SORTED_AT_ONCE):
        ends += np.sort(values[start : start + _SORTED_AT_ONCE]).searchsorted(limits)
    counts = np.diff(ends, append=len(values))
    counts[UNUSABLE] += ends[0]
    return counts


def cluster_correlation(cells: Ints, ordered: bool, weights: Floats, clusters: Ints, size: Size) -> float:
    """The share of the variance that rows of one cluster have in common, by the method of moments.

    It is that of the cells' indicators on average or, if `ordered`, of their ranks where that is more.
    """
    if size.pairs <= 0:
        return 0.0
    shares = np.bincount(cells, weights) / size.weight
    totals = np.bincount(clusters, weights)
    _, pair = np.unique(clusters.astype(np.int64) * len(shares) + cells, return_inverse=True)
    crossed = (weights * totals[clusters]) @ shares[cells]
    between = (np.bincount(pair, weights) ** 2).sum() - 2 * crossed + (totals @ totals) * (shares @ shares)
    spreads = [(between, 1 - shares @ shares)]
    if ordered:
        ranks = np.cumsum(shares) - shares / 2 - 0.5
        spreads.append(((np.bincount(clusters, weights * ranks[cells]) ** 2).sum(), shares @ ranks**2))
    ratios = [between / within for between, within in spreads if within > _NO_VARIANCE]
    return float(np.clip((max(ratios, default=0.0) - size.squares) / size.pairs, 0.0, 1.0))
