"""A measure with its 95% interval, which comes from how far each case moves it (the delta method)."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.measures.predictions import Z_95, Predictions

UNIT = (0.0, 1.0)
UNBOUNDED = (-math.inf, math.inf)


class Estimate(NamedTuple):
    """A value with its 95% limits. NaN stands for what is undefined."""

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
        lower_stretch: How many times as far the interval reaches down, for a value that is the best of many.
    """

    value: float
    influence: Callable[[], Floats] | None = None
    bounds: tuple[float, float] = UNIT
    out_of: float | None = None
    model_variance: Callable[[], float] | None = None
    lower_stretch: float = 1.0

    def estimate(self, predictions: Predictions, stands_for: float = 1.0) -> Estimate:
        """Where the value comes from more cases than `predictions` holds, each of these `stands_for` several."""
        value = self.value
        if self.influence is None or math.isnan(value):
            return Estimate(value)
        if self.model_variance is not None and predictions.sampling.is_simple:
            variance = self.model_variance()
        else:
            variance = predictions.variance(self.influence()) * stands_for
        error = math.sqrt(variance)
        critical = float(critical_value(0.95, predictions.sampling.df))
        if self.out_of is None or math.isnan(error):
            limits = value + critical * error * np.array([-self.lower_stretch, 1])
            low, high = np.clip(limits, *self.bounds).tolist()
            return Estimate(value, low, high, error)
        if 0 < value < 1 and variance > 0:
            size = value * (1 - value) / variance
        else:
            size = self.out_of * predictions.individuals / predictions.weights.sum()
        low, high = wilson(value, size * (Z_95 / critical) ** 2)
        return Estimate(value, float(low), float(high), error)


UNDEFINED = Statistic(math.nan)


def wilson(share: Any, size: Any) -> tuple[Any, Any]:
    """Wilson's score interval for a share of `size` independent individuals."""
    pull = Z_95**2 / size
    reach = np.sqrt(pull * np.maximum(share * (1 - share), 0.0) + pull**2 / 4)
    low, high = (share + pull / 2 - reach) / (1 + pull), (share + pull / 2 + reach) / (1 + pull)
    return np.clip(low, 0.0, share), np.clip(high, share, 1)


def critical_value(level: float, df: Any = None) -> Any:
    """The two-sided normal quantile or, with degrees of freedom, Student's."""
    if not 0 < level < 1:
        raise OddsmithError("invalid_confidence_level", value=repr(level))
    return -(ndtri((1 - level) / 2) if df is None else stdtrit(df, (1 - level) / 2))
