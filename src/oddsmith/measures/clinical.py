"""The measures that clinical journals add: O:E, the calibration index, likelihood ratios and reclassification."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from oddsmith.arrays import Floats
from oddsmith.measures.lowess import lowess
from oddsmith.measures.predictions import Predictions
from oddsmith.measures.smoothing import bin_means
from oddsmith.measures.uncertainty import UNBOUNDED, UNDEFINED, Estimate, Statistic

# Up to so many distinct predictions are smoothed as they are, and more are first averaged in as many bins.
_MOST_SMOOTHED = 5000
# Probabilities that differ by less are the same, and have not been reclassified.
_UNMOVED = 1e-12


def log_ratios(predictions: Predictions) -> dict[str, Statistic]:
    """The logarithms of observed over expected events, and of the two likelihood ratios at the threshold."""
    events, flagged = predictions.classes.astype(np.float64), (predictions.cells % 2).astype(np.float64)
    others = 1 - events

    def log_ratio(above: list[Floats], below: list[Floats]) -> Statistic:
        """Of a product of totals over another."""
        parts, signs = np.array([*above, *below]), np.repeat([1.0, -1.0], [len(above), len(below)])
        totals = parts @ predictions.weights
        if not totals.all():
            return UNDEFINED
        return Statistic(float(signs @ np.log(totals)), lambda: (signs / totals) @ parts, UNBOUNDED)

    return {
        "oe_ratio": log_ratio([events], [predictions.probabilities]),
        "positive_lr": log_ratio([events * flagged, others], [others * flagged, events]),
        "negative_lr": log_ratio([events * (1 - flagged), others], [others * (1 - flagged), events]),
    }


def exponentiate(estimate: Estimate) -> Estimate:
    return Estimate(*map(math.exp, estimate[:3]))


class CalibrationCurve(NamedTuple):
    """The smoothed observed rate against the predicted probability."""

    predicted: Floats
    observed: Floats

    @staticmethod
    def of(predictions: Predictions, bins: int = _MOST_SMOOTHED) -> "CalibrationCurve":
        order = predictions.ranking.order[::-1]
        x, weights = expit(predictions.scores[order]), predictions.weights[order]
        y = predictions.classes[order].astype(np.float64)
        return CalibrationCurve(
            *lowess(*(bin_means(x, y, weights, bins) if len(x) > bins else (x, y, weights)))
        )

    def at(self, probabilities: Floats) -> Floats:
        return np.asarray(np.interp(probabilities, self.predicted, self.observed))

    def ici(self, predictions: Predictions) -> float:
        """The integrated calibration index: the mean gap between the curve and the predictions."""
        gaps = np.abs(self.at(predictions.probabilities) - predictions.probabilities)
        return float(np.average(gaps, weights=predictions.weights))


def reclassification(
    new: Predictions, old: Predictions, cuts: Sequence[float]
) -> dict[str, tuple[float, float]]:
    """Pencina's NRI and IDI with their variances, for the same cases. Without `cuts`, any move in risk counts."""
    gains = new.probabilities - old.probabilities
    moves = np.sign(np.where(np.abs(gains) < _UNMOVED, 0.0, gains))
    if len(cuts):
        moves = np.sign(np.digitize(new.probabilities, cuts) - np.digitize(old.probabilities, cuts))

    def class_mean(values: Floats, outcome: int, *, bessel: bool = False) -> tuple[float, Floats]:
        chosen = new.classes == outcome
        total = new.weights[chosen].sum()
        mean = float(new.weights[chosen] @ values[chosen] / total)
        size = chosen.sum() if new.counts is None else new.counts[chosen].sum()
        factor = math.sqrt(size / (size - 1)) if bessel and size > 1 and new.sampling.is_simple else 1.0
        return mean, chosen * (values - mean) * (factor / total)

    parts = {
        "nri": [class_mean(moves, 1), class_mean(-moves, 0)],
        "nri_events": [class_mean(moves, 1)],
        "nri_non_events": [class_mean(-moves, 0)],
        "idi": [class_mean(gains, 1, bessel=True), class_mean(-gains, 0, bessel=True)],
    }
    return {
        name: (
            sum(mean for mean, _ in means),
            new.variance(np.sum([influence for _, influence in means], axis=0)),
        )
        for name, means in parts.items()
    }
