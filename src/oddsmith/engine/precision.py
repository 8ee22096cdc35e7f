"""The limits of floating point that the engine allows for."""

import numpy as np

from oddsmith.arrays import Floats

TINY = 1e-300  # Stands in for a zero that would be divided by.
LOSS_ROUNDING = 1e-13  # The relative error of a loss summed over many rows.
CANCELLATION = 1e-12  # Less than this share of a sum of squares, left after centring, is rounding.


def reciprocal(values: Floats, least: float = 0.0) -> Floats:
    """1 / values, and 0 where they are not above `least`."""
    return np.asarray(np.divide(1.0, values, out=np.zeros_like(values), where=values > least))
