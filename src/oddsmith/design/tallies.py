"""What a design is learnt from: summaries of columns that can be taken in batches and merged."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.glances import Glance
from oddsmith.tables.levels import Labels
from oddsmith.tables.order import natural_order

MOST_DISTINCT = 2**17
# `bincount` waits on each addition to a count, so a comparison for each level is faster.
_MOST_COMPARED_LEVELS = 8
_PIECE_ROWS = 100_000  # Codes are widened to be counted, and so many stay in cache.


def _gap_and_level_counts(labels: Labels, repeats: Floats | None) -> Floats:
    if repeats is None and len(labels.names) <= _MOST_COMPARED_LEVELS:
        codes = range(-1, len(labels.names))
        return np.array([np.count_nonzero(labels.codes == code) for code in codes], np.float64)
    counts = np.zeros(len(labels.names) + 1)
    step = max(_PIECE_ROWS, len(counts))
    for start in range(0, len(labels.codes), step):
        rows = slice(start, start + step)
        places = np.add(labels.codes[rows], 1, dtype=np.intp)
        counts += np.bincount(places, None if repeats is None else repeats[rows], len(counts))
    return counts


@dataclass(frozen=True)
class LevelTally:
    """Rows in each level that occurs, in the column's declared order if it has one."""

    counts: dict[str, float]
    declared: tuple[str, ...] = ()
    gaps: float = 0.0

    @staticmethod
    def of(labels: Labels, repeats: Floats | None = None) -> "LevelTally":
        counts = _gap_and_level_counts(labels, repeats)
        by_level = zip(labels.names, counts[1:].tolist(), strict=True)
        occurring = {name: float(count) for name, count in by_level if count}
        return LevelTally(occurring, labels.names if labels.declared else (), float(counts[0]))

    def __add__(self, other: "LevelTally") -> "LevelTally":
        counts = Counter(self.counts) + Counter(other.counts)
        declared = tuple(dict.fromkeys(self.declared + other.declared))
        return LevelTally(dict(counts), declared, self.gaps + other.gaps)

    def levels_in_order(self) -> list[str]:
        declared = [name for name in self.declared if name in self.counts]
        return declared + natural_order(self.counts.keys() - set(declared))

    def merge(self, merged: dict[str, str]) -> "LevelTally":
        counts: dict[str, float] = {}
        for name, count in self.counts.items():
            counts[merged.get(name, name)] = counts.get(merged.get(name, name), 0.0) + count
        return LevelTally(counts, self.declared, self.gaps)

    def with_gaps_as(self, level: str | None) -> "LevelTally":
        if not (level and self.gaps):
            return self
        return LevelTally(self.counts | {level: self.counts.get(level, 0.0) + self.gaps}, self.declared)


@dataclass(frozen=True)
class Range:
    """The least, greatest and sum of a column. NaN limits mean that it has a gap."""

    low: float
    high: float
    total: float

    @staticmethod
    def of(values: Floats) -> "Range":
        with np.errstate(all="ignore"):
            total = float(np.einsum("i->", values, dtype=np.float64))
        return Range(float(values.min(initial=np.inf)), float(values.max(initial=-np.inf)), total)

    @staticmethod
    def of_present(values: Floats) -> "Range":
        whole = Range.of(values)
        return Range.of(values[~np.isnan(values)]) if math.isnan(whole.low) else whole

    def __add__(self, other: "Range") -> "Range":
        return Range(min(self.low, other.low), max(self.high, other.high), self.total + other.total)


@dataclass(frozen=True)
class Distribution:
    """Distinct values with their counts.

    Past MOST_DISTINCT values, as few low bits are cleared as bring them under it. That depends on neither the
    order of the rows nor their batches, so a streamed fit finds the very same knots.
    """

    values: Floats
    counts: Floats
    cleared_bits: int = 0

    @staticmethod
    def of(
        values: Floats, repeats: Floats | None = None, cleared_bits: int = 0, *, exact: bool = False
    ) -> "Distribution":
        """An `exact` one keeps every value, as quantiles that are printed must."""
        present = np.isfinite(values)
        values = values[present].astype(np.float64) + 0.0  # Makes -0.0 the same bits as 0.0.
        counts: Floats
        if repeats is None:
            values, counts = np.sort(values), np.ones(len(values))
        else:
            order = np.argsort(values)
            values, counts = values[order], repeats[present][order]
        while True:
            values = (values.view(np.int64) >> cleared_bits << cleared_bits).view(np.float64)
            starts = np.flatnonzero(np.diff(values, prepend=-np.inf))
            values, counts = values[starts], np.add.reduceat(counts, starts) if len(starts) else counts
            if exact or len(values) <= MOST_DISTINCT:
                return Distribution(values, counts, cleared_bits)
            # Neighbours stay apart until the highest bit in which they differ is cleared.
            differences = values[1:].view(np.uint64) ^ values[:-1].view(np.uint64)
            cleared_bits = int(np.partition(differences, -MOST_DISTINCT)[-MOST_DISTINCT]).bit_length()

    def __add__(self, other: "Distribution") -> "Distribution":
        values = np.concatenate([self.values, other.values])
        counts = np.concatenate([self.counts, other.counts])
        return Distribution.of(values, counts, max(self.cleared_bits, other.cleared_bits))

    def observed_quantiles(self, shares: Sequence[float] | Floats) -> Floats:
        """R's type 1: values that occur, so that a whole number stays whole."""
        ends = np.cumsum(self.counts)
        return np.asarray(self.values[np.searchsorted(ends, np.asarray(shares) * ends[-1])])

    def quantiles(self, shares: Floats) -> Floats:
        """R's type 7, as if each value were written out as often as it counts."""
        ends = np.cumsum(self.counts)
        ranks = shares * (ends[-1] - 1)
        below, above = self.values[np.searchsorted(ends, [np.floor(ranks), np.ceil(ranks)], side="right")]
        return np.asarray(below + (above - below) * (ranks % 1))


Tally: TypeAlias = LevelTally | Range


@dataclass(frozen=True)
class ColumnStats:
    """Summaries, without any codes that are already known.

    `columns` and `glances` are by variable, and `curves` by the name of what a spline or polynomial is taken of.
    """

    columns: dict[str, Tally]
    curves: dict[str, Distribution]
    glances: dict[str, Glance]

    def __add__(self, other: "ColumnStats") -> "ColumnStats":
        columns = {name: tally + other.columns[name] for name, tally in self.columns.items()}  # type: ignore[operator]
        curves = {name: curve + other.curves[name] for name, curve in self.curves.items()}
        glances = {name: glance.merge(other.glances[name]) for name, glance in self.glances.items()}
        return ColumnStats(columns, curves, glances)

    def __or__(self, newer: "ColumnStats") -> "ColumnStats":
        return ColumnStats(self.columns | newer.columns, self.curves | newer.curves, self.glances)
