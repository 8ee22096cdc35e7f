"""Tells whole numbers that were handed out as labels from those that count or measure something."""

from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.fitting.prepare.profiles import KeySample
from oddsmith.tables.keys import whole_numbers_from_keys

LEAST_LONG = 1_000_000
# From these sizes on, a quantity is seldom known to its last digit and yet so even; and from the last, never.
_LONGER, _LONGEST = 10**7, 10**10
# Such numbers differ by under this share of their size, or else run through most of those with as many digits.
_NARROW, _WIDE = 0.05, 5
# Seconds since 1970 for 1989 to 2039 in finer and finer units, and dates such as 20240131 with or without a time.
_TIMES = [
    *((6e8 * unit, 2.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)),
    *((19_000_101 * unit, 21_001_232 * unit) for unit in (1, 1e2, 1e4, 1e6)),
]
# A quantity's rows lie this many times as thick somewhere as they do at its top.
_THINNING = 3
# The share of the variance of the log counts that a curve explains. By chance, 20 values pass it once in 400 times.
_SMOOTH = 0.5
# A count with so many values has holes among its last few.
_MANY_VALUES, _LAST_VALUES, _STRAY_GAP = 200, 10, 1.5
_STRETCHES, _LEAST_IN_STRETCH = 10, 4
# Kolmogorov's statistic at about the 10% level.
_UNEVEN_SPREAD = 1.2
_SMALL_COUNT, _LARGE_COUNT = 100, 10_000
_LATE_START = 5  # Labels start near 1, or at a round number such as 101. Class sizes start anywhere.
# Where even its highest values repeat, as a firm's staff does in a panel, half lie in this share of the range.
_SKEWED = 0.25


def may_be_long_labels(numbers: Floats) -> bool:
    """What any few of them show: they are long, whole and of one length, and are neither round sums nor times."""
    low, high = numbers.min(), numbers.max()
    if not (low >= LEAST_LONG and high < 10 * low and (numbers % 1 == 0).all()):
        return False
    is_round = high < 2**53 and (numbers % 100 == 0).all()
    return not (is_round or any(first <= low <= high <= last for first, last in _TIMES))


@dataclass(frozen=True)
class Numbering:
    """The distinct values of a column of whole numbers in order, or a random sample of them, with their rows."""

    values: Floats
    gaps: Floats
    counts: Ints

    @staticmethod
    def of(sample: KeySample) -> "Numbering":
        numbers = whole_numbers_from_keys(sample.keys)
        numbers = numbers[order := numbers.argsort()]
        gaps = np.diff(numbers.view(np.uint64)).astype(np.float64)
        return Numbering(numbers.astype(np.float64), gaps, sample.counts[order])

    @property
    def is_count(self) -> bool:
        """A count thins out towards its top, where the last labels have as many rows and neighbours as any."""
        low, high = self.values[[0, -1]]
        if low == 0 and high < _SMALL_COUNT and self.counts.min() < self.counts.max():
            return True
        if _LATE_START <= low < _SMALL_COUNT and high < 10 * _SMALL_COUNT:
            return True
        is_of_one_length = low >= _LARGE_COUNT and high < 10 * low
        return self.rows_thin_out() or (not is_of_one_length and self._values_thin_out())

    @property
    def is_plainly_labels(self) -> bool:
        """Whatever the column is called. A population or a total that was joined to each row is long too."""
        if not may_be_long_labels(self.values) or self.rows_thin_out():
            return False
        low, high = self.values[[0, -1]]
        if low >= _LONGEST or np.median(self.gaps) == 1:
            return True
        is_drawn = high > _WIDE * low and self._is_evenly_spread()
        return bool(low >= _LONGER and (high - low < _NARROW * low or is_drawn))

    def rows_thin_out(self) -> bool:
        """Smoothly: the sizes of clinics differ as much, but in no order."""
        if len(self.counts) > _MANY_VALUES and not self._ends_in_strays():
            return False  # The latest loans of a panel have the fewest months.
        logs, ranks = np.log(self.counts), np.linspace(-1, 1, len(self.counts))
        curve = np.polyval(np.polyfit(ranks, logs, 2), ranks)
        return bool(curve.var() > _SMOOTH * logs.var() and curve.max() - curve[-1] > np.log(_THINNING))

    def _ends_in_strays(self) -> bool:
        return bool(np.median(self.gaps) == 1 and self.gaps[-_LAST_VALUES:].mean() > _STRAY_GAP)

    def _values_thin_out(self) -> bool:
        """By medians, which pass over the jumps between blocks of labels."""
        stretches = min(_STRETCHES, len(self.gaps) // _LEAST_IN_STRETCH)
        gaps = [np.median(stretch) for stretch in np.array_split(self.gaps, stretches)]
        rows = [np.median(stretch) for stretch in np.array_split(self.counts[1:], stretches)]
        low, middle, high = np.quantile(self.values, [0, 0.5, 1])
        if rows[-1] > 1 and middle - low > _SKEWED * (high - low):
            return False
        thickness = np.divide(rows, gaps)
        is_thin = gaps[-1] > 1 and thickness.max() >= _THINNING * thickness[-1]
        return bool(is_thin) and not self._is_evenly_spread()

    def _is_evenly_spread(self) -> bool:
        shares = np.append(0, self.gaps.cumsum()) / self.gaps.sum()
        distance = np.abs(shares - np.linspace(0, 1, len(shares))).max()
        return bool(distance * np.sqrt(len(shares)) < _UNEVEN_SPREAD)
