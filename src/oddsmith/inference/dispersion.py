"""Whether counts of events out of trials vary more than the binomial allows."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from oddsmith.arrays import Floats
from oddsmith.engine.rows import Block, Rows

# With rare events the statistic is skewed, and this level keeps false alarms under 5% even there.
_LEVEL = 0.025
# A dispersion that widens the errors by less than a tenth needs stronger evidence.
_SLIGHT, _SLIGHT_LEVEL = 1.2, 0.001
# A row that is all but certain has no spread to compare its residual with.
_LEAST_VARIANCE = 1e-12


class Dispersion(NamedTuple):
    """`ratio` is Pearson's statistic over its `df`, and `correlation` that of two trials in one row."""

    ratio: float
    correlation: float
    df: float


def overdispersion(rows: Rows, coefficients: Floats, parameters: int) -> Dispersion | None:
    """None unless it is significant.

    The test takes from Pearson's statistic the part that single trials give, as Farrington (1996) does. What is
    left has a known variance however few the trials or rare the events.
    """
    count, trials, pearson, paired, paired_df = rows.fold(partial(_block_sums, coefficients)).tolist()
    df = count - parameters
    if df < 1 or paired_df <= 0 or pearson <= df:
        return None
    ratio = pearson / df
    p_value = special.chdtrc(paired_df * df / count, max(paired_df + paired, 0.0))
    if p_value >= (_SLIGHT_LEVEL if ratio < _SLIGHT else _LEVEL):
        return None
    return Dispersion(ratio, (ratio - 1) / (trials / count - 1), df)


def _block_sums(coefficients: Floats, block: Block) -> Floats:
    trials, frequency = block.sampling.trials, block.sampling.frequency
    probability = special.expit(block.linear_predictor(coefficients))
    variance = np.maximum(probability * (1 - probability), _LEAST_VARIANCE)
    residual = block.outcome - probability
    pearson = trials * residual**2 / variance
    paired = np.where(trials > 1, pearson - 1 - (1 - 2 * probability) * residual / variance, 0.0)
    terms = np.array([np.ones(len(block)), trials, pearson, paired, 1 - 1 / trials])
    return np.asarray((terms if frequency is None else terms * frequency).sum(axis=1))
