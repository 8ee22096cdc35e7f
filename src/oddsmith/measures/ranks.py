"""Measures of how well the events are ranked above the non-events. Ties count as half right."""

import math

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.measures.predictions import Z_95, Predictions
from oddsmith.measures.uncertainty import UNDEFINED, Statistic

# Kolmogorov's 95% point is 1.358, where the gap at one fixed cut has a standard error of at most 0.5.
_WIDEST_OF_ALL_CUTS = 1.358 / 0.5 / Z_95


def _by_case(predictions: Predictions, for_events: Floats, for_non_events: Floats) -> Floats:
    """Each case's value, from a value for each outcome at each distinct score."""
    places = predictions.ranking.ranks + predictions.classes.astype(np.intp) * len(for_events)
    return np.concatenate([for_non_events, for_events]).take(places)


def auc(predictions: Predictions) -> Statistic:
    """The area under the ROC curve, with the variance of DeLong, DeLong and Clarke-Pearson (1988)."""
    ranking = predictions.ranking
    events, non_events = ranking.totals
    if not (events and non_events):
        return UNDEFINED
    outranked_by = (ranking.true_positives - ranking.events / 2) / events
    value = min(1.0, float((ranking.non_events * outranked_by).sum()) / non_events)

    def influence() -> Floats:
        outranks = 1 - (ranking.false_positives - ranking.non_events / 2) / non_events
        # DeLong takes the sample variance within each class. With clusters, `meat` makes that correction.
        bessel = [1.0, 1.0]
        if predictions.sampling.clusters is None:
            sizes = np.bincount(predictions.classes, predictions.counts, 2).tolist()
            bessel = [math.sqrt(size / (size - 1)) if size > 1 else math.nan for size in sizes]
        for_events = (outranks - value) * (bessel[1] / events)
        return _by_case(predictions, for_events, (outranked_by - value) * (bessel[0] / non_events))

    return Statistic(value, influence)


def average_precision(predictions: Predictions) -> Statistic:
    """The mean, over the events, of the precision at each one's score."""
    ranking = predictions.ranking
    events, non_events = ranking.totals
    if not (events and non_events):
        return UNDEFINED
    precision = ranking.precision
    value = min(1.0, float((ranking.events * precision).sum()) / events)

    def influence() -> Floats:
        # A case also changes the precision of every event ranked with it or below it.
        reach = ranking.events / (ranking.true_positives + ranking.false_positives)
        gain, loss = ((reach * change)[::-1].cumsum()[::-1] for change in (1 - precision, precision))
        return _by_case(predictions, (precision + gain - value) / events, -loss / events)

    return Statistic(value, influence, out_of=events)


def kolmogorov_smirnov(predictions: Predictions) -> Statistic:
    """The widest gap between the distributions of the two outcomes' scores."""
    ranking = predictions.ranking
    events, non_events = ranking.totals
    if not (events and non_events):
        return UNDEFINED
    gaps = np.abs(ranking.youden)
    cut = int(gaps.argmax())

    def influence() -> Floats:
        above = np.arange(len(gaps)) <= cut
        recall, false_rate = ranking.true_positives[cut] / events, ranking.false_positives[cut] / non_events
        return _by_case(predictions, (above - recall) / events, (false_rate - above) / non_events)

    return Statistic(float(gaps[cut]), influence, lower_stretch=_WIDEST_OF_ALL_CUTS)
