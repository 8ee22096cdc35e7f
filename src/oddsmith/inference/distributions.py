"""Tail probabilities as natural logarithms, which stay finite where the probability itself rounds to zero."""

import math

import numpy as np
from scipy import special

from oddsmith.arrays import Floats
from oddsmith.engine.precision import TINY


def two_sided_log_p(statistic: Floats, df: Floats | None = None) -> Floats:
    """For a normal statistic or, with degrees of freedom, Student's t."""
    size = np.abs(statistic)
    if df is None:
        return np.asarray(math.log(2) + special.log_ndtr(-size))
    return f_log_p(size**2, np.ones_like(size), df)


def chi_square_log_p(statistic: Floats, df: Floats) -> Floats:
    shape, half = np.asarray(df) / 2, np.maximum(statistic, 0.0) / 2
    with np.errstate(all="ignore"):
        tail = special.gammaincc(shape, half)
        far = (shape - 1) * np.log(half) - half - special.gammaln(shape) - np.log1p(-(shape - 1) / (half + 1))
        return np.asarray(np.where(tail < TINY, far, np.log(tail)))


def f_log_p(statistic: Floats, df: Floats, residual_df: Floats) -> Floats:
    """`residual_df` must be finite."""
    with np.errstate(all="ignore"):
        a, b, ratio = residual_df / 2, df / 2, df * np.maximum(statistic, 0.0) / residual_df
        tail = special.fdtrc(df, residual_df, np.maximum(statistic, 0.0))
        # The first term of the incomplete beta function's continued fraction.
        front = -a * np.log1p(ratio) - b * np.log1p(1 / ratio) - np.log(a) - special.betaln(a, b)
        far = front - np.log1p(-(a + b) / (a + 1) / (1 + ratio))
        return np.asarray(np.where(tail < TINY, far, np.log(tail)))


def p_value(log_p: Floats) -> Floats:
    """Never exactly zero: below the smallest normal float, that float is given as a bound."""
    return np.clip(np.exp(log_p), np.finfo(np.float64).tiny, 1.0)
