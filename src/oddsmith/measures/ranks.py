"""Measures of how well the events are ranked above the non-events. Ties count as half right."""

import math

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.measures.predictions import Z_95, Predictions
from oddsmith.measures.uncertainty import UNDEFINED, Statistic

# Kolmogorov's 95% point is 1.358, where the gap at one fixed cut has a standard error of at most 0.5.
_WIDEST_OF_ALL_CUTS = 1.358 / 0.5 / Z_95


def _by_case(scored: Predictions, for_events: Floats, for_non_events: Floats) -> Floats:
    return np.concatenate([for_non_events, for_events]).take(
        scored.ranking.ranks + scored.classes.astype(np.intp) * len(for_events)
    )


def _totals(scored: Predictions) -> tuple[float, float]:
    return float(scored.ranking.caught[-1]), float(scored.ranking.false_alarms[-1])


def auc(scored: Predictions) -> Statistic:
    """With the variance of DeLong, DeLong and Clarke-Pearson (1988)."""
    ranking, (events, non_events) = scored.ranking, _totals(scored)
    if not (events and non_events):
        return UNDEFINED
    outranked_by = (ranking.caught - ranking.events / 2) / events
    value = min(1.0, float((ranking.non_events * outranked_by).sum()) / non_events)

    def influence() -> Floats:
        outranks = 1 - (ranking.false_alarms - ranking.non_events / 2) / non_events
        # DeLong takes the sample variance within each class. Clusters bring a correction of their own.
        sizes = np.bincount(scored.classes, scored.counts, 2).tolist()
        lift = [math.sqrt(size / (size - 1)) if size > 1 else math.nan for size in sizes]
        if scored.sampling.clusters is not None:
            lift = [1.0, 1.0]
        return _by_case(
            scored, (outranks - value) * (lift[1] / events), (outranked_by - value) * (lift[0] / non_events)
        )

    return Statistic(value, influence)


def average_precision(scored: Predictions) -> Statistic:
    """The mean, over the events, of the precision at each one's score."""
    ranking, (events, non_events) = scored.ranking, _totals(scored)
    if not (events and non_events):
        return UNDEFINED
    precision = ranking.precision
    value = min(1.0, float((ranking.events * precision).sum()) / events)

    def influence() -> Floats:
        # A case also changes the precision of every event ranked with it or below it.
        reach = ranking.events / (ranking.caught + ranking.false_alarms)
        gain, loss = ((reach * own)[::-1].cumsum()[::-1] for own in (1 - precision, precision))
        return _by_case(scored, (precision + gain - value) / events, -loss / events)

    return Statistic(value, influence, out_of=events)


def kolmogorov_smirnov(scored: Predictions) -> Statistic:
    """The widest gap between the two outcomes' scores."""
    ranking, (events, non_events) = scored.ranking, _totals(scored)
    if not (events and non_events):
        return UNDEFINED
    gaps = ranking.caught / events - ranking.false_alarms / non_events
    cut = int(np.abs(gaps).argmax())

    def influence() -> Floats:
        above = np.arange(len(gaps)) <= cut
        return _by_case(
            scored,
            (above - ranking.caught[cut] / events) / events,
            (ranking.false_alarms[cut] / non_events - above) / non_events,
        )

    return Statistic(abs(float(gaps[cut])), influence, flattery=_WIDEST_OF_ALL_CUTS)
