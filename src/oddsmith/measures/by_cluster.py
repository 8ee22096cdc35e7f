"""Measures within each of a few large clusters, and their pooled values.

Holding out a cluster with many events lowers the intercept that predicts it. Taken together, such predictions run
against the outcome, and look like those of a model that is overfitted or worse than chance.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.measures.calibration import calibration_line, intercept_in_the_large
from oddsmith.measures.metrics import Estimates, MetricKey, bounds_of, measure
from oddsmith.measures.predictions import LEAST_SPREAD, Z_95, Predictions
from oddsmith.measures.uncertainty import Estimate, critical_value

_FEW_CLUSTERS = 30
# A large cluster has this many individuals, of whom this many are outside its commonest class.
_LEAST_SIZE, _LEAST_RARER = 50, 5
_LEAST_SHARE_IN_LARGE = 0.75
# The measures that compare one case's score with another's.
_WITHIN = ("auc", "gini", "average_precision", "ks", "calibration_slope")


def split_by_cluster(predictions: Predictions) -> list[Predictions]:
    """Each cluster's cases, as independent of one another."""
    clusters = predictions.sampling.clusters
    assert clusters is not None
    independent = predictions.with_sampling(clusters=None)
    return [independent.take(np.flatnonzero(clusters == code)) for code in np.unique(clusters)]


def has_few_large_clusters(predictions: Predictions) -> bool:
    if (df := predictions.sampling.df) is None or df + 1 >= _FEW_CLUSTERS:
        return False
    large = [part.individuals for part in split_by_cluster(predictions) if _is_large(part)]
    return len(large) > 1 and sum(large) >= _LEAST_SHARE_IN_LARGE * predictions.individuals


def _is_large(cluster: Predictions) -> bool:
    """One whose cases all have the same score has no ranking of its own."""
    counts = np.bincount(cluster.classes, cluster.counts)
    is_ranked = np.ptp(cluster.scores, axis=-1).max() > LEAST_SPREAD
    return bool(is_ranked and counts.sum() >= _LEAST_SIZE and counts.sum() - counts.max() >= _LEAST_RARER)


def measure_by_cluster(predictions: Predictions) -> Estimates:
    """Every measure, with those of ranking and slope pooled from each cluster's own."""
    parts = split_by_cluster(predictions)
    each = [measure(part) for part in parts]
    weights = np.array([_pairs_per_case(part) for part in parts])
    estimates = measure(predictions)
    for key in estimates:
        if (key if isinstance(key, str) else key[0]) in _WITHIN:
            estimates[key] = _pool(key, [cluster[key] for cluster in each], weights)
    return estimates


def pooled_slope(predictions: Predictions) -> float:
    """The calibration slope within clusters. NaN if none has one."""
    slopes = [calibration_line(part)[1].estimate(part) for part in split_by_cluster(predictions)]
    return _pool("calibration_slope", slopes, np.ones(len(slopes))).value


def _pairs_per_case(cluster: Predictions) -> float:
    """Van Elteren's weight for a stratum: its pairs of different classes, over its size."""
    totals = np.bincount(cluster.classes, cluster.weights)
    return float(totals.sum() - totals @ totals / totals.sum())


def _pool(key: MetricKey, clusters: Sequence[Estimate], weights: Floats) -> Estimate:
    """A weighted mean, whose interval is the wider of those from the noise within clusters and the spread between."""
    values, _, _, errors = np.array(clusters).T
    if key == "calibration_slope":  # A small cluster's slope may be anything, so it counts by its precision.
        weights = np.divide(1, errors**2, out=np.zeros(len(errors)), where=errors > 0)
    if not (known := np.isfinite(values + errors) & (weights > 0)).any():
        return Estimate(math.nan)
    values, errors, shares = values[known], errors[known], weights[known] / weights[known].sum()
    mean, error = float(shares @ values), math.hypot(*(shares * errors))
    reach = Z_95 * error
    if len(values) > 1:
        between = math.sqrt((shares**2 / (1 - shares)) @ (values - mean) ** 2)
        reach, error = max(reach, critical_value(0.95, len(values) - 1) * between), max(error, between)
    low, high = np.clip([mean - reach, mean + reach], *bounds_of(key)).tolist()
    return Estimate(mean, low, high, error)


def at_own_rates(predictions: Predictions) -> Predictions:
    """With each cluster's log-odds moved to its own event rate. One with a single outcome is left out."""
    parts = split_by_cluster(predictions)
    shifts = [intercept_in_the_large(part).value for part in parts]
    moved = [replace(part, scores=part.scores + shift) for part, shift in zip(parts, shifts, strict=True)]
    return Predictions.concatenate([part for part in moved if np.isfinite(part.scores).all()])
