"""A measure with its 95% interval, which comes from how far each case moves it (the delta method)."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.measures.predictions import Z_95, Predictions

UNIT = (0.0, 1.0)
UNBOUNDED = (-math.inf, math.inf)


class Estimate(NamedTuple):
    """NaN stands for what is undefined."""

    value: float
    low: float = math.nan
    high: float = math.nan
    std_error: float = math.nan


class Statistic(NamedTuple):
    """A value whose interval is worked out only if it is wanted.

    Attributes:
        influence: How far one unit of weight in each case moves the value.
        bounds: The values that it can take.
        out_of: For a share, the weight that it is a share of. It then gets Wilson's interval.
        model_variance: Used instead of the influence where the individuals are independent.
        flattery: How many times as far the interval reaches down, for a value that is the best of many.
    """

    value: float
    influence: Callable[[], Floats] | None = None
    bounds: tuple[float, float] = UNIT
    out_of: float | None = None
    model_variance: Callable[[], float] | None = None
    flattery: float = 1.0

    def estimate(self, scored: Predictions, stands_for: float = 1.0) -> Estimate:
        """Where the value comes from more cases than `scored` holds, each of these `stands_for` several."""
        value = self.value
        if self.influence is None or math.isnan(value):
            return Estimate(value)
        if self.model_variance is not None and scored.sampling.is_simple:
            variance = self.model_variance()
        else:
            variance = scored.variance(self.influence()) * stands_for
        error, critical = math.sqrt(variance), scored.critical
        if self.out_of is None or math.isnan(error):
            low, high = np.clip(
                value + critical * error * np.array([-self.flattery, 1]), *self.bounds
            ).tolist()
            return Estimate(value, low, high, error)
        if 0 < value < 1 and variance > 0:
            size = value * (1 - value) / variance
        else:
            size = self.out_of * scored.individuals / scored.weights.sum()
        low, high = wilson(value, size * (Z_95 / critical) ** 2)
        return Estimate(value, float(low), float(high), error)


UNDEFINED = Statistic(math.nan)


def wilson(share: Any, size: Any) -> tuple[Any, Any]:
    """Wilson's score interval for a share of `size` independent individuals."""
    pull = Z_95**2 / size
    centre, reach = share + pull / 2, np.sqrt(pull * np.maximum(share * (1 - share), 0.0) + pull**2 / 4)
    return np.clip((centre - reach) / (1 + pull), 0.0, share), np.clip(
        (centre + reach) / (1 + pull), share, 1
    )
