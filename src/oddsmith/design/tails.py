"""The two ends of a column of numbers, in a form that can be taken in batches and merged."""

from dataclasses import dataclass, replace

import numpy as np

from oddsmith.arrays import Floats

TAIL_VALUES = 24


@dataclass(frozen=True)
class Tails:
    """The lowest and highest distinct values with their counts, and the count and sum of those between."""

    values: Floats
    counts: Floats
    inner_count: float = 0.0
    inner_total: float = 0.0

    @staticmethod
    def of(values: Floats, repeats: Floats | None = None) -> "Tails":
        if repeats is None:
            distinct, counts = np.unique(values, return_counts=True)
        else:
            distinct, places = np.unique(values, return_inverse=True)
            counts = np.bincount(places, repeats, len(distinct))
        kept = ~np.isnan(distinct) & (counts > 0)
        return _without_middle(distinct[kept], counts[kept].astype(np.float64))

    def __add__(self, other: "Tails") -> "Tails":
        counts = np.concatenate([self.counts, other.counts])
        ends = Tails.of(np.concatenate([self.values, other.values]), counts)
        inner_count = ends.inner_count + self.inner_count + other.inner_count
        inner_total = ends.inner_total + self.inner_total + other.inner_total
        return Tails(ends.values, ends.counts, inner_count, inner_total)

    def __neg__(self) -> "Tails":
        return Tails(-self.values[::-1], self.counts[::-1], self.inner_count, -self.inner_total)

    def without(self, codes: list[float]) -> "Tails":
        kept = ~(self.values[:, None] == codes).any(axis=1)
        return replace(self, values=self.values[kept], counts=self.counts[kept])

    @property
    def count(self) -> float:
        return self.inner_count + float(self.counts.sum())

    @property
    def mean(self) -> float:
        return (self.inner_total + float(self.values @ self.counts)) / self.count


def _without_middle(values: Floats, counts: Floats) -> Tails:
    if len(values) <= 2 * TAIL_VALUES:
        return Tails(as_typed(values), counts)
    middle = slice(TAIL_VALUES, -TAIL_VALUES)
    ends = np.roll(np.arange(-TAIL_VALUES, TAIL_VALUES), TAIL_VALUES)
    total = float(np.einsum("i,i->", values[middle], counts[middle]))
    return Tails(as_typed(values[ends]), counts[ends], float(counts[middle].sum()), total)


def as_typed(values: Floats) -> Floats:
    """A float32 counts as the decimal that it prints as, so that a code of 999.9 is the same in either precision."""
    return values.astype(str).astype(np.float64) if values.dtype == np.float32 else values
