"""How large a significant change must be to warn, and to raise the alarm."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

DriftStatus: TypeAlias = Literal["alarm", "warning", "stable", "too_small"]

# For each family of tests: the columns with the score, and the measures of performance.
SIGNIFICANCE = 0.01
LEAST_ROWS = 50


class Limits(NamedTuple):
    warning: float
    alarm: float


LIMITS = {
    "psi": Limits(0.10, 0.25),
    # Factors in the odds of 1.3 and 1.65, or 7 and 14 points where 20 double the odds.
    "log_odds": Limits(0.25, 0.5),
    "out_of_range": Limits(0.001, 0.01),
    # The share of the rows that would have held a code which has all but gone.
    "recoded": Limits(0.01, 0.01),
}


def grades(**sizes: float) -> dict[str, DriftStatus]:
    """The status by each measure of size that reaches a limit."""
    reached = {name: size for name, size in sizes.items() if size >= LIMITS[name].warning}
    return {name: "alarm" if size >= LIMITS[name].alarm else "warning" for name, size in reached.items()}


def worst(statuses: Iterable[DriftStatus]) -> DriftStatus:
    found = set(statuses)
    return "alarm" if "alarm" in found else "warning" if found else "stable"
