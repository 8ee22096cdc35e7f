"""Round numbers, for steps, ticks and cut points that people read."""

import math
from collections.abc import Sequence


def round_numbers(low: float, high: float, digits: Sequence[int] = (1, 2, 5)) -> list[float]:
    """Each of `digits` times each power of ten that reaches from `low` or below to `high` or above."""
    powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 2)
    # Parsed rather than multiplied, since 3 * 0.1 is not 0.3.
    return [float(f"{digit}e{power}") for power in powers for digit in digits]


def nearest_round(size: float) -> float:
    """The 1, 2 or 5 times a power of ten that is nearest in ratio to a positive `size`."""
    return min(round_numbers(size, size), key=lambda number: abs(math.log(number / size)))


def round_up(size: float) -> float:
    """The least 1, 2 or 5 times a power of ten that is at or above a positive `size`."""
    return next(number for number in round_numbers(size, size) if number >= size)


def roundest_between(low: float, high: float) -> float:
    """The number above `low` and up to `high` that has the fewest digits, the last a 5 if it can be."""
    middle = (low + high) / 2
    coarsest = -math.floor(math.log10(high - low)) - 1
    for places in range(coarsest, coarsest + 3):
        for number in (round(middle, places), round(high, places), round(2 * middle, places) / 2):
            if low < number <= high:
                return number + 0.0
    return high
