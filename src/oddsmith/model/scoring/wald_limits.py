"""The confidence limits of a prediction's log-odds, which need no training rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oddsmith.model.record import Record

_WIDEST_MARGIN = 1e6  # In log-odds. It keeps an infinite margin from being multiplied by zero.


def has_skewed_limits(record: Record) -> bool:
    """Firth's estimate stops short of 0 and 1 where the data do not, and so would a symmetric interval."""
    return record.statistics.method == "firth" and record.recipe.safeguards


def skewed_limits(
    log_odds: Any, probability: Any, margin: Any, sqrt: Callable[[Any], Any] = np.sqrt
) -> tuple[Any, Any]:
    """Wald's limits, with the outer one moved to about where the profile likelihood has it. The calculator traces this.

    A binomial's likelihood-ratio limit lies |1 - 2p| margin² / 6 beyond Wald's on the side away from one half,
    and grows as the square of a large margin. This hyperbola does both. The inner limit stays, and errs wide.
    """

    def distance(skewness: Any) -> Any:
        lean = np.maximum(skewness, 0.0) * np.minimum(margin, _WIDEST_MARGIN) / 6
        return margin * (lean + sqrt(lean * lean + 1.0))

    skewness = 2.0 * probability - 1.0
    return log_odds - distance(-1.0 * skewness), log_odds + distance(skewness)
