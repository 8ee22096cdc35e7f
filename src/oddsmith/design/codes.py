"""Tells a code among numbers, such as -999, from a measurement. The outcome plays no part.

A code is a repeated value at an end of its column, detached from the rest. How much evidence that takes depends on
whether it is a number that people use as a code.
"""

import math
import re

import numpy as np

from oddsmith.design.glances import FAR_PAST, GROUP_GAP, End, Glance, is_single, is_typed
from oddsmith.design.tails import Tails

_MOST_AT_AN_END = 10
_NEIGHBOURS = 10
_LEAST_REPEATS = 3
# As a log-likelihood ratio against a tail that thins out evenly.
_LEAST_EVIDENCE = 8.0
# Gaps, as multiples of the range of the rest: for an unusual code that piles up, for one that does not, and
# for a customary one that stands in only two rows.
_WIDE_GAP, _VAST_GAP, _PAIR_GAP = 1.0, 5.0, 3.0
_PILE = 5.0  # Times as many rows as any neighbouring value has.
# A tail is heavy where the greatest value is this many times as far from the mean as the least is.
_HEAVY_TAIL = 8.0
# The rest is far from 0 if its least value is this share of its mean. Where most rows are 0 it must be far indeed.
_FAR_FROM_ZERO, _FAR_FROM_MOSTLY_ZERO = 0.22, 0.9
_STEPS_FROM_ZERO = 4
_LEAST_MEASURED = 8  # Distinct values. With fewer, a 0 or an unusual number may be one more dose or grade.
_GLANCE_MARGIN = 0.6  # A thin sample only estimates the mean.
_LEAST_EVEN = 4  # Distinct values that show a scale to be evenly spaced.
_LONGEST_SCALE = 20
# A 0 or a -1 that is close to the rest could be a measurement, so it takes this many rows and this share.
_LEAST_CLOSE, _LEAST_CLOSE_SHARE = 5, 0.002

# Such as 99, 998, 9996, 888, 77, 999.9 and 99.99.
_CUSTOMARY = re.compile(r"9+[6-9]|99+[05]|8{2,}|7{2,}|6{3,}|9+\.9+|8+\.8+")
_NINES = tuple(10**digits - 1 for digits in range(2, 10))
_NEW_POSITIVE = (*_NINES, 888, 997, 998, 999.9, 8888, 9997, 9998)
_NEW_NEGATIVE = (-1, -7, -8, -9, -98, *(-code for code in _NEW_POSITIVE))


def codes_among(tails: Tails) -> list[float]:
    """The column's codes, in rising order."""
    codes: list[float] = []
    while found := _outermost_codes(tails.without(codes)):
        codes += found
        if len(codes) >= 2 * _MOST_AT_AN_END:
            break
    return sorted(map(_before_widening, codes))


def may_hold_codes(glance: Glance) -> bool:
    """Whether a thin sample leaves enough doubt to count the whole column's ends."""
    if glance.high.extreme <= -glance.low.extreme:
        return False
    spread = glance.high.extreme + glance.low.extreme
    is_repeated = max(glance.high.rows, glance.low.rows) > 1
    if is_repeated and glance.widest >= max(GROUP_GAP * spread, _LEAST_EVEN * glance.step):
        return True
    return _is_doubtful(glance.high, 1, glance) or _is_doubtful(glance.low, -1, glance)


def _is_doubtful(end: End, sign: int, glance: Glance) -> bool:
    gap, value = end.extreme - end.next, sign * end.extreme
    if end.extreme > 0 and value not in (7, 8) and is_customary(value):
        return True
    if gap <= 2 * glance.step:
        return False
    if value != 0:
        return end.rows > 1 and gap >= FAR_PAST * (glance.high.next + glance.low.next)
    share = _FAR_FROM_MOSTLY_ZERO if glance.zeros > 2 * glance.others else _FAR_FROM_ZERO
    return gap * glance.others >= _GLANCE_MARGIN * share * abs(glance.total)


def new_codes(low: float, high: float) -> list[float]:
    """The commonest codes that would stand detached from a column with this range."""
    span = high - low
    codes = [code for code in _NEW_NEGATIVE if low >= 0 or (code <= -98 and low - code > _WIDE_GAP * span)]
    # A count that starts at 1 may yet be 0.
    if low != 1 and low >= _FAR_FROM_ZERO * (low + high) / 2 and low > span / 4:
        codes.append(0)
    codes += [code for code in _NEW_POSITIVE if code - high > _WIDE_GAP * span]
    return sorted(map(float, codes))


def _before_widening(code: float) -> float:
    """999.9, for the double that a float32 column was widened to."""
    return float(str(np.float32(code))) if not is_typed(code) and is_single(code) else code


def is_customary(value: float) -> bool:
    if value % 1 == 0 and (-9 <= value <= -1 or 7 <= value <= 9):
        return True
    # Seven digits, so that a float32 reads as it was typed.
    return bool(_CUSTOMARY.fullmatch(f"{abs(value):.0f}" if value % 1 == 0 else f"{abs(value):.7g}"))


def _outermost_codes(tails: Tails) -> list[float]:
    if len(tails.values) < 3:
        return []
    for sign, upward in ((1, tails), (-1, -tails)):
        if count := _customary_at_top(upward, sign) or _unusual_at_top(upward):
            return [sign * value + 0.0 for value in upward.values[-count:].tolist()]
    return _negative_codes(tails) or ([0.0] if _zero_at_top(tails) or _zero_at_top(-tails) else [])


def _step(rest: Tails) -> float:
    """The usual distance between the highest values."""
    highest = rest.values[-_NEIGHBOURS:]
    return float(highest[-1] - highest[0]) / (len(highest) - 1)


def _has_heavy_tail(rest: Tails) -> bool:
    mean = rest.mean
    return len(rest.values) >= _LEAST_MEASURED and rest.values[-1] - mean > _HEAVY_TAIL * (
        mean - rest.values[0]
    )


def _customary_at_top(tails: Tails, sign: int) -> int:
    """How many of the highest values are customary codes. `sign` is -1 where the column has been mirrored."""
    for count in range(1, min(_MOST_AT_AN_END, len(tails.values) - 2) + 1):
        code = tails.values[-count]
        # A positive number at the low end, as 99 is among weights, is no code.
        if code <= 0 or not is_customary(sign * code):
            return 0
        rest = tails.without(tails.values[-count:].tolist())
        gap, span = code - rest.values[-1], rest.values[-1] - rest.values[0]
        rows = tails.counts[-count:].sum()
        if code < 10:
            # A 7 that is itself apart from the scale belongs with the 9.
            is_scale = not (rest.values % 1).any() and span <= len(rest.values) - (rest.values[-1] > 5)
            if is_scale and gap >= 2 and tails.values[-1] == 9 and _is_short_of(rest, rows, gap):
                return count
        elif gap >= _PAIR_GAP * span and not _has_heavy_tail(rest):
            if rows > 1:
                return count
        elif rows >= _LEAST_REPEATS and gap >= span / 10 and gap > 3 * _step(rest):
            evidence = (rows - 1) * math.log(gap / _step(rest))
            is_clear = (
                gap >= _WIDE_GAP * span or gap >= _NEIGHBOURS * _step(rest) or _is_pile(rest, rows, 1.0)
            )
            if evidence >= _LEAST_EVIDENCE and is_clear:
                return count
    return 0


def _is_short_of(scale: Tails, rows: float, gap: float) -> bool:
    """Whether a scale stops too abruptly for the values `gap` beyond it to be its own tail."""
    return bool(
        rows >= _LEAST_REPEATS and scale.counts[-1] >= 5 and rows * math.log(gap) >= _LEAST_EVIDENCE / 2
    )


def _is_pile(rest: Tails, rows: float, times: float) -> bool:
    """Where every value repeats, as a country's does over the years, repeats are no evidence."""
    return bool(rows >= times * rest.counts[-_NEIGHBOURS // 2 :].max())


def _unusual_at_top(tails: Tails) -> int:
    """How many of the highest values are codes, whatever their digits."""
    for count in range(1, min(_MOST_AT_AN_END, len(tails.values) - _LEAST_EVEN) + 1):
        code, rows = tails.values[-count], tails.counts[-count:].min()
        if rows < _LEAST_REPEATS or code == 0:
            break
        rest = tails.without(tails.values[-count:].tolist())
        if _is_detached(rest, rows, code - rest.values[-1]) and len(rest.values) > count:
            return count
    return 0


def _is_detached(rest: Tails, rows: float, gap: float) -> bool:
    span = rest.values[-1] - rest.values[0]
    if gap >= _WIDE_GAP * span and len(rest.values) >= _LEAST_MEASURED and _is_pile(rest, rows, _PILE):
        return not _has_heavy_tail(rest) or gap >= _VAST_GAP * span
    if gap < _VAST_GAP * span or _has_heavy_tail(rest):
        return False
    # Doses that rise tenfold are all gaps.
    return bool(rest.inner_count > 0 or np.diff(rest.values).max() <= span / 2)


def _negative_codes(tails: Tails) -> list[float]:
    """Such as -1 or -9 where nothing else is negative."""
    is_negative = tails.values < 0
    codes = tails.values[is_negative].tolist()
    if not 0 < len(codes) <= _MOST_AT_AN_END or not all(map(is_customary, codes)):
        return []
    rest = tails.without(codes)
    if len(rest.values) < 2 or tails.counts[is_negative].sum() < _LEAST_REPEATS:
        return []
    if {-code for code in codes} == set(rest.values.tolist()) - {0}:  # A scale from -2 to 2, say.
        return []
    if codes[-1] < -1 or rest.values[0] > 0 or (rest.values % 1).any():
        return list(codes)
    # Whole numbers that run on through zero may be a scale, or the thin end of a count.
    is_scale = rest.values[-1] < 5 if len(codes) == 1 else rest.values[-1] <= _LONGEST_SCALE * len(codes)
    least = max(_LEAST_CLOSE * len(codes) ** 2, _LEAST_CLOSE_SHARE * tails.count)
    return [] if is_scale or tails.counts[is_negative].sum() < least else list(codes)


def _zero_at_top(tails: Tails) -> bool:
    """For a column that has been mirrored if it was positive."""
    rest, rows = tails.without([0.0]), tails.counts[-1]
    if tails.values[-1] != 0 or len(rest.values) < _LEAST_MEASURED or rows < _LEAST_REPEATS:
        return False
    gap, least_share = -rest.values[-1], _FAR_FROM_ZERO if rows < rest.count else _FAR_FROM_MOSTLY_ZERO
    if rows < _LEAST_CLOSE and gap < _WIDE_GAP * (rest.values[-1] - rest.values[0]):
        return False
    return bool(gap >= least_share * -rest.mean and gap >= _STEPS_FROM_ZERO * _step(rest))
