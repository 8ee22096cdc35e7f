"""A column's extremes beside a thin sample of the rest, which clears most columns of holding a code."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.tails import as_typed

_GLANCE_ROWS = 512
# An extreme is counted in the whole column if it lies this far past the sample, as a share of the sample's range.
FAR_PAST = 0.9
GROUP_GAP = 0.2  # Of a column's range. Several codes at an end leave such a gap inside it.
_LONGEST_TYPED = 12


def is_typed(number: float) -> bool:
    """Whether it is short enough for a person to have typed it."""
    return not number % 1 or len(repr(number)) <= _LONGEST_TYPED


def is_single(number: float) -> bool:
    """Whether a number with a fraction may have come from a float32."""
    return float(np.float32(number)) == number


class End(NamedTuple):
    """A column's highest value, its rows if it stands out, and the next highest value that was seen."""

    extreme: float
    rows: float
    next: float

    def merge(self, other: "End") -> "End":
        extreme = max(self.extreme, other.extreme)
        rows = sum(end.rows for end in (self, other) if end.extreme == extreme)
        others = (value for end in (self, other) for value in (end.extreme, end.next) if value < extreme)
        return End(extreme, rows, max(others, default=-math.inf))


class Glance(NamedTuple):
    """It can be taken in batches and merged.

    Attributes:
        low: The end of the column once it is negated.
        step: The least distance between two values that were seen.
        widest: At least the greatest distance between two neighbouring ones, the extremes aside.
        zeros, others, total: The rows seen that are 0, the other rows seen, and their sum.
    """

    high: End
    low: End
    step: float
    widest: float
    zeros: float
    others: float
    total: float

    def merge(self, other: "Glance") -> "Glance":
        high, low = self.high.merge(other.high), self.low.merge(other.low)
        ends = [(self.high, high), (other.high, high), (self.low, low), (other.low, low)]
        gaps = [
            end.extreme - end.next
            for end, whole in ends
            if -math.inf < end.next < end.extreme < whole.extreme
        ]
        apart = max(-self.low.extreme - other.high.extreme, -other.low.extreme - self.high.extreme)
        widest = max(self.widest, other.widest, *gaps, apart if apart < math.inf else 0.0)
        sums = (mine + theirs for mine, theirs in zip(self[-3:], other[-3:], strict=True))
        return Glance(high, low, min(self.step, other.step), widest, *sums)


def glances_at(
    columns: Sequence[Floats], lows: Floats, highs: Floats, repeats: Floats | None
) -> list[Glance]:
    """All at once, since on a small table the calls would cost more than the arithmetic."""
    if not columns or not len(columns[0]):
        no_end = End(-math.inf, 0.0, -math.inf)
        return [Glance(no_end, no_end, math.inf, 0.0, 0.0, 0.0, 0.0)] * len(columns)
    stride = len(columns[0]) // _GLANCE_ROWS | 1
    seen = np.array([column[::stride] for column in columns], np.float64)
    weights = np.ones(seen.shape[1]) if repeats is None else repeats[::stride]
    known = np.where(np.isnan(seen), 0.0, seen)
    sums = [np.einsum("ci,i->c", values, weights) for values in (seen == 0, known != 0, known)]
    seen.sort(axis=1)
    steps, is_inner = np.diff(seen, axis=1), (seen > lows[:, None]) & (seen < highs[:, None])
    widest = steps.max(axis=1, where=is_inner[:, 1:] & is_inner[:, :-1], initial=0.0)
    step = steps.min(axis=1, where=steps > 0, initial=math.inf)
    below = seen.max(axis=1, where=seen < highs[:, None], initial=-math.inf)
    above = seen.min(axis=1, where=seen > lows[:, None], initial=math.inf)
    # In a column of two values, each extreme is the other's neighbour.
    below, above = np.where(lows < highs, [np.maximum(below, lows), np.minimum(above, highs)], [below, above])
    glances = []
    by_column = np.column_stack([highs, below, lows, above, step, widest, *sums]).tolist()
    for column, (high, next_high, low, next_low, least_step, widest_step, *totals) in zip(
        columns, by_column, strict=True
    ):
        reach = 0.0 if widest_step >= GROUP_GAP * (high - low) else FAR_PAST * (next_high - next_low)
        ends = (
            _end(column, repeats, 1, high, next_high, reach),
            _end(column, repeats, -1, low, next_low, reach),
        )
        glances.append(Glance(*ends, least_step, widest_step, *totals))
    return glances


def _end(
    column: Floats, repeats: Floats | None, sign: int, extreme: float, inner: float, reach: float
) -> End:
    rows = 1.0
    # A measurement in all the digits of a double is no code.
    if extreme not in (0, 1) and abs(extreme - inner) >= reach and (is_typed(extreme) or is_single(extreme)):
        # The same pass finds the true neighbour, which clears a tail that only thins out.
        past = np.flatnonzero(column > inner if sign > 0 else column < inner)
        is_extreme = column[past] == extreme
        rows = float(np.count_nonzero(is_extreme) if repeats is None else repeats[past][is_extreme].sum())
        neighbour = sign * float((sign * column[past][~is_extreme]).max(initial=sign * inner))
        inner = neighbour if abs(neighbour - inner) < reach else inner  # Else it may be a second code.
    if column.dtype == np.float32:
        extreme, inner = as_typed(np.array([extreme, inner], np.float32)).tolist()
    return End(sign * extreme, rows, sign * inner)
