"""The two ends of a column of numbers, in a form that can be taken in batches and merged."""

from dataclasses import dataclass, replace

import numpy as np

from oddsmith.arrays import Floats

TAIL_VALUES = 16
_GLANCE_ROWS = 1024
# Up to this many rows a sort costs no more than a glance and what may follow it.
_SORTED_ROWS = 4096
# An extreme is counted if it lies this far past the values at a glance, as a share of their range.
_FAR_PAST = 0.25


@dataclass(frozen=True)
class Tails:
    """The lowest and highest distinct values with their counts, and the count and sum of those between.

    Unless it `is_whole`, it is of a thin sample of the rows and the column's extremes.
    """

    values: Floats
    counts: Floats
    inner_count: float = 0.0
    inner_total: float = 0.0
    is_whole: bool = True

    @staticmethod
    def of(values: Floats, repeats: Floats | None = None) -> "Tails":
        if repeats is None:
            distinct, counts = np.unique(values, return_counts=True)
        else:
            distinct, places = np.unique(values, return_inverse=True)
            counts = np.bincount(places, repeats, len(distinct))
        kept = ~np.isnan(distinct) & (counts > 0)
        return _without_middle(distinct[kept], counts[kept].astype(np.float64))

    @staticmethod
    def at_a_glance(values: Floats, repeats: Floats | None, low: float, high: float) -> "Tails":
        """Reads a long column again only to count an extreme that stands out."""
        if len(values) <= _SORTED_ROWS or low > high:
            return Tails.of(values, repeats)
        low, high = _as_typed(np.array([low, high], values.dtype)).tolist()
        step = len(values) // _GLANCE_ROWS | 1
        glance = Tails.of(values[::step], None if repeats is None else repeats[::step])
        seen = glance.values[(glance.values > low) & (glance.values < high)]
        reach = _FAR_PAST * (seen[-1] - seen[0]) if len(seen) else 0.0

        def count(extreme: float) -> float:
            if len(seen) and np.abs(seen - extreme).min() <= reach:
                return 1.0
            is_extreme = values == extreme
            return float(np.count_nonzero(is_extreme) if repeats is None else repeats[is_extreme].sum())

        often_seen = glance.values[glance.counts > 1]
        extremes = [extreme for extreme in dict.fromkeys((low, high)) if extreme not in often_seen]
        ends = Tails(np.array(extremes), np.array([*map(count, extremes)]), is_whole=False)
        return glance + ends

    def __add__(self, other: "Tails") -> "Tails":
        counts = np.concatenate([self.counts, other.counts])
        ends = Tails.of(np.concatenate([self.values, other.values]), counts)
        inner_count = ends.inner_count + self.inner_count + other.inner_count
        inner_total = ends.inner_total + self.inner_total + other.inner_total
        return Tails(ends.values, ends.counts, inner_count, inner_total, self.is_whole and other.is_whole)

    def __neg__(self) -> "Tails":
        return Tails(-self.values[::-1], self.counts[::-1], self.inner_count, -self.inner_total)

    def without(self, codes: list[float]) -> "Tails":
        kept = ~np.isin(self.values, codes)
        return replace(self, values=self.values[kept], counts=self.counts[kept])

    @property
    def count(self) -> float:
        return self.inner_count + float(self.counts.sum())

    @property
    def mean(self) -> float:
        return (self.inner_total + float(self.values @ self.counts)) / self.count


def _without_middle(values: Floats, counts: Floats) -> Tails:
    if len(values) <= 2 * TAIL_VALUES:
        return Tails(_as_typed(values), counts)
    middle = slice(TAIL_VALUES, -TAIL_VALUES)
    ends = np.r_[:TAIL_VALUES, -TAIL_VALUES:0]
    total = float(np.einsum("i,i->", values[middle], counts[middle]))
    return Tails(_as_typed(values[ends]), counts[ends], float(counts[middle].sum()), total)


def _as_typed(values: Floats) -> Floats:
    """A float32 counts as the decimal that it prints as, so that a code of 999.9 is the same in either precision."""
    return values.astype(str).astype(np.float64) if values.dtype == np.float32 else values
