"""Tables of bounded size from which the charts of performance are drawn."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit, logit

from oddsmith.arrays import Floats, Ints
from oddsmith.measures.predictions import Predictions, Ranking
from oddsmith.measures.smoothing import bin_means, loess
from oddsmith.measures.uncertainty import wilson

_POINTS = 120
_GROUPS = 10


@dataclass(frozen=True)
class Curves:
    """Attributes:
    operating: By falling `threshold`: the share `flagged`, `recall`, `specificity`, `precision`, `f1` and
        `lift`. These give the ROC, precision-recall, gains and trade-off curves. The first row flags nothing.
    decision: By rising `threshold`: the model's `net_benefit`, and that of flagging everyone, `flag_all`.
    reliability: The smoothed `observed` rate against the `predicted`, with `ci_low` and `ci_high`.
    groups: The same for up to ten groups of equal size, with each one's `share` of the weight and its
        effective `size`.
    """

    operating: pl.DataFrame
    decision: pl.DataFrame
    reliability: pl.DataFrame
    groups: pl.DataFrame


def curves_of(scored: Predictions) -> Curves:
    ranking = scored.ranking
    weights = (ranking.events + ranking.non_events)[::-1]
    rising = expit(ranking.scores[::-1]), ranking.events[::-1] / weights, weights / _design_effect(scored)
    groups = bin_means(*rising, _GROUPS)
    sizes = {"share": groups.weights / groups.weights.sum(), "size": groups.weights}
    with np.errstate(divide="ignore", invalid="ignore"):
        return Curves(
            _operating(ranking),
            _decision(ranking),
            _table(_observed(*loess(*rising))),
            _table(_observed(*groups) | sizes),
        )


def _table(columns: dict[str, Floats]) -> pl.DataFrame:
    return pl.DataFrame(columns, nan_to_null=True)


def _design_effect(scored: Predictions) -> float:
    """The weight that carries as much information as one independent individual."""
    if scored.sampling.is_simple:
        return 1.0
    residuals = scored.classes - scored.probabilities
    residuals -= np.average(residuals, weights=scored.weights)
    plain = float((scored.weights * residuals**2).sum())
    # Errors can cancel over a whole cluster, as in matched sets, and yet not within one band of risk.
    variance = np.fmax(scored.variance(residuals), scored.with_sampling(clusters=None).variance(residuals))
    return float(variance / plain) if plain else 1.0


def _observed(predicted: Floats, observed: Floats, sizes: Floats) -> dict[str, Floats]:
    observed = np.clip(observed, 0.0, 1.0)
    low, high = wilson(observed, sizes)
    return {"predicted": predicted, "observed": observed, "ci_low": low, "ci_high": high}


def _flagged_at(ranking: Ranking, thresholds: Floats) -> Ints:
    """How many of the distinct scores reach each threshold."""
    return np.asarray(len(ranking.scores) - ranking.scores[::-1].searchsorted(logit(thresholds)))


def _up_to(running: Floats, counts: Ints) -> Floats:
    return np.where(counts > 0, running[counts - 1], 0.0)


def _operating(ranking: Ranking) -> pl.DataFrame:
    events, non_events = ranking.caught[-1], ranking.false_alarms[-1]
    steps = np.linspace(0, 1, _POINTS)
    # Even steps in each rate and in the threshold, so that no curve has a long straight stretch.
    along = [
        running.searchsorted(steps * running[-1]) + 1 for running in (ranking.caught, ranking.false_alarms)
    ]
    counts = np.unique(np.concatenate([*along, _flagged_at(ranking, steps[::2]), [0, len(ranking.scores)]]))
    caught, false_alarms = _up_to(ranking.caught, counts), _up_to(ranking.false_alarms, counts)
    flagged = caught + false_alarms
    return _table(
        {
            "threshold": np.where(counts > 0, expit(ranking.scores[counts - 1]), 1.0),
            "flagged": flagged / (events + non_events),
            "recall": caught / events,
            "specificity": 1 - false_alarms / non_events,
            "precision": caught / flagged,
            "f1": 2 * caught / (flagged + events),
            "lift": caught / flagged * (events + non_events) / events,
        }
    )


def _decision(ranking: Ranking) -> pl.DataFrame:
    """Vickers and Elkin's net benefit, up to the probability that only the top few events pass."""
    events, total = ranking.caught[-1], ranking.caught[-1] + ranking.false_alarms[-1]
    highest = expit(ranking.scores[ranking.caught.searchsorted(0.02 * events)])
    thresholds = np.linspace(0, np.clip(1.1 * highest, 1e-9, 0.95), _POINTS // 2 + 1)
    counts, odds = _flagged_at(ranking, thresholds), thresholds / (1 - thresholds)
    benefit = _up_to(ranking.caught, counts) - odds * _up_to(ranking.false_alarms, counts)
    everyone = events - odds * (total - events)
    return _table({"threshold": thresholds, "net_benefit": benefit / total, "flag_all": everyone / total})
