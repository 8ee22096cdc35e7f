"""Tables of bounded size from which the charts of performance are drawn."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit, logit

from oddsmith.arrays import Floats, Ints
from oddsmith.measures.predictions import Predictions, Ranking
from oddsmith.measures.smoothing import WeightedMeans, bin_means, loess
from oddsmith.measures.uncertainty import wilson
from oddsmith.result_tables import brief_repr, holds_tables

_POINTS = 120
_GROUPS = 10
_TOP_EVENTS = 0.02  # Above the probability that only this share of the events pass, net benefit is noise.


@holds_tables
@dataclass(frozen=True)
class Curves:
    """The tables behind the charts of a validation.

    Attributes:
        operating: By falling `threshold`: the share `flagged`, `recall`, `specificity`, `precision`, `f1` and
            `lift`. These give the ROC, precision-recall, gains and trade-off curves. The first row flags nothing.
        decision: By rising `threshold`: the model's `net_benefit`, and that of flagging everyone, `flag_all`.
        reliability: The smoothed `observed` rate against the `predicted`, with `ci_low` and `ci_high`.
        groups: The same for up to ten groups of equal size, with each one's `share` of the weight and its
            effective `size`.

    Examples:
        >>> fit.validation.curves.operating.select("threshold", "recall", "specificity")
    """

    operating: pl.DataFrame
    decision: pl.DataFrame
    reliability: pl.DataFrame
    groups: pl.DataFrame

    __repr__ = brief_repr


def curves_of(predictions: Predictions) -> Curves:
    ranking = predictions.ranking
    weights = (ranking.events + ranking.non_events)[::-1]
    predicted, observed = expit(ranking.scores[::-1]), ranking.events[::-1] / weights
    sizes = weights / _design_effect(predictions)
    groups = bin_means(predicted, observed, sizes, _GROUPS)
    grouped = {"share": groups.weights / groups.weights.sum(), "size": groups.weights}
    with np.errstate(divide="ignore", invalid="ignore"):
        smooth = _reliability(loess(predicted, observed, sizes))
        tables = (_operating_points(ranking), _decision(ranking), smooth, _reliability(groups) | grouped)
    return Curves(*(pl.DataFrame(columns, nan_to_null=True) for columns in tables))


def _design_effect(predictions: Predictions) -> float:
    """The weight that carries as much information as one independent individual."""
    if predictions.sampling.is_simple:
        return 1.0
    residuals = predictions.classes - predictions.probabilities
    residuals -= np.average(residuals, weights=predictions.weights)
    plain = float((predictions.weights * residuals**2).sum())
    # Errors can cancel over a whole cluster, as in matched sets, and yet not within one band of risk.
    unclustered = predictions.with_sampling(clusters=None)
    variance = np.fmax(predictions.variance(residuals), unclustered.variance(residuals))
    return float(variance / plain) if plain else 1.0


def _reliability(rates: WeightedMeans) -> dict[str, Floats]:
    observed = np.clip(rates.y, 0.0, 1.0)
    low, high = wilson(observed, rates.weights)
    return {"predicted": rates.x, "observed": observed, "ci_low": low, "ci_high": high}


def _counts_at(ranking: Ranking, thresholds: Floats) -> Ints:
    """How many of the distinct scores reach each threshold."""
    return np.asarray(len(ranking.scores) - ranking.scores[::-1].searchsorted(logit(thresholds)))


def _positives(ranking: Ranking, counts: Ints) -> tuple[Floats, Floats]:
    """The true and the false positives where so many of the distinct scores are flagged."""
    true, false = ranking.true_positives[counts - 1], ranking.false_positives[counts - 1]
    return np.where(counts > 0, true, 0.0), np.where(counts > 0, false, 0.0)


def _operating_points(ranking: Ranking) -> dict[str, Floats]:
    events, non_events = ranking.totals
    steps = np.linspace(0, 1, _POINTS)
    # Even steps in each rate and in the threshold, so that no curve has a long straight stretch.
    by_recall = ranking.true_positives.searchsorted(steps * events) + 1
    by_specificity = ranking.false_positives.searchsorted(steps * non_events) + 1
    by_threshold = _counts_at(ranking, steps[::2])
    counts = np.unique([0, *by_recall, *by_specificity, *by_threshold, len(ranking.scores)])
    caught, false_alarms = _positives(ranking, counts)
    flagged = caught + false_alarms
    return {
        "threshold": np.where(counts > 0, expit(ranking.scores[counts - 1]), 1.0),
        "flagged": flagged / (events + non_events),
        "recall": caught / events,
        "specificity": 1 - false_alarms / non_events,
        "precision": caught / flagged,
        "f1": 2 * caught / (flagged + events),
        "lift": caught / flagged * (events + non_events) / events,
    }


def _decision(ranking: Ranking) -> dict[str, Floats]:
    """Vickers and Elkin's net benefit, up to a little past the probability that only the top few events pass."""
    events, non_events = ranking.totals
    highest = expit(ranking.scores[ranking.true_positives.searchsorted(_TOP_EVENTS * events)])
    thresholds = np.linspace(0, np.clip(1.1 * highest, 1e-9, 0.95), _POINTS // 2 + 1)
    odds = thresholds / (1 - thresholds)
    caught, false_alarms = _positives(ranking, _counts_at(ranking, thresholds))
    net_benefit = (caught - odds * false_alarms) / (events + non_events)
    flag_all = (events - odds * non_events) / (events + non_events)
    return {"threshold": thresholds, "net_benefit": net_benefit, "flag_all": flag_all}
