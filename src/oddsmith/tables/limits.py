"""Detection limits, such as `<5`, in a column of measurements."""

import math


def limit_number(limit: str) -> float:
    """The number that stands for a limit: the nearest float past it, which no measurement is."""
    return math.nextafter(float(limit[1:]), -math.inf if limit[0] in "<≤" else math.inf)
