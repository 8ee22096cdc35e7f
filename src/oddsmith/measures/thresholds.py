"""The probability at which to decide the event, chosen from predictions with known outcomes."""

import numpy as np
from scipy.special import expit

from oddsmith.measures.predictions import Ranking

_SLACK = 1e-12  # Sums of weights are rounded, and a target that is met exactly must count as met.


def for_recall(ranking: Ranking, target: float) -> float:
    """The highest threshold that catches this share of the events."""
    caught = ranking.true_positives
    return _just_below(ranking, int(np.argmax(caught >= (target - _SLACK) * caught[-1])))


def for_precision(ranking: Ranking, target: float) -> float:
    """The lowest threshold with this precision or, where none has it, with the best there is."""
    precision = ranking.precision
    return _just_below(ranking, int(np.flatnonzero(precision >= min(target, precision.max()) - _SLACK)[-1]))


def for_youden(ranking: Ranking) -> float:
    """The threshold with the greatest sum of recall and specificity."""
    return _just_below(ranking, int(ranking.youden.argmax()))


def _just_below(ranking: Ranking, rank: int) -> float:
    """Half way to the next score, so that rounding cannot move a case across it."""
    scores = ranking.scores
    below = scores[rank + 1] if rank + 1 < len(scores) else scores[rank] - 1
    return float(expit((scores[rank] + below) / 2))
