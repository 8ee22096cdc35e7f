"""Discrimination and calibration on new outcomes, against what the model did when it was built."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import astuple
from scipy import special

from oddsmith.findings import Finding
from oddsmith.measures.concordance import expected_concordance
from oddsmith.measures.metrics import headline_metrics
from oddsmith.measures.predictions import Z_95, Predictions
from oddsmith.measures.uncertainty import Estimate
from oddsmith.model.record import Record
from oddsmith.model.scoring.case_control import rates_if_sampled
from oddsmith.monitor.binning import own_bins
from oddsmith.monitor.rule import LEAST_ROWS, SIGNIFICANCE

# What counts as material: a fall in AUC, a factor in the odds of the event, and a slope further from 1.
AUC_FALL, ODDS_FACTOR, SLOPE_CHANGE = 0.05, 1.25, 0.25
# In each class, for the AUC and the slope, whose tests are asymptotic.
_LEAST_EVENTS = 10
# A probability of exactly 0 or 1 would leave the count of events with no variance.
_SUREST = 1e-12
# An AUC within these has a distance between the classes that is finite and above zero.
_AUC_RANGE = (0.5001, 0.9999)
_TINY = np.finfo(np.float64).tiny

_LIMITS = {"ci_low": float, "ci_high": float}
_TEST = {"p_value": float, "alarm": bool}
_METRICS = {"metric": str, "estimate": float, **_LIMITS, "reference": float, "case_mix": float, **_TEST}
_EVENTS = {"class": str, "observed": float, "expected": float, "ratio": float, **_LIMITS, **_TEST}


@dataclass(frozen=True)
class PerformanceDrift:
    """The measures beside their references, and the events observed beside those expected."""

    metrics: pl.DataFrame
    events: pl.DataFrame
    event_rate: float
    findings: list[Finding]

    @property
    def is_tested(self) -> bool:
        """Whether there were outcomes enough to test discrimination."""
        return bool(self.metrics["p_value"].count())


class _MetricChange(NamedTuple):
    """A row of a table, with the probability of a change as far in one direction. NaN where there is no test."""

    row: dict[str, Any]
    tail: float = math.nan
    is_material: bool = False
    sides: int = 1


def judge_performance(
    record: Record, predictions: Predictions, share: float, batches: int
) -> PerformanceDrift:
    """`predictions` are for this `share` of the rows with outcomes. `batches` are judged together."""
    by_class = _by_class(record, predictions)
    estimates = headline_metrics(predictions)
    tests = batches * (len(by_class) + len(estimates.keys() - {"brier"}))

    def verdict(change: _MetricChange) -> dict[str, Any]:
        tail = _allow_for_clusters(change.tail, record, predictions)
        if math.isnan(tail) or predictions.individuals < LEAST_ROWS:
            return change.row | {"alarm": False}
        p_value = float(np.clip(tail * change.sides * tests, _TINY, 1.0))
        return change.row | {"p_value": p_value, "alarm": bool(change.is_material and p_value < SIGNIFICANCE)}

    references = _references(record)
    event_rate = float(np.average(predictions.classes == 1, weights=predictions.weights))
    has_events = np.sort(np.bincount(predictions.classes, predictions.counts, 2))[-2] >= _LEAST_EVENTS
    metrics, events, findings = [], [], []
    for name, estimate in estimates.items():
        reference = references.get(name)
        row = verdict(_metric_change(name, estimate, reference, has_events))
        values = {key: row.get(key) for key in ("estimate", "reference")}
        if name == "auc" and reference is not None and has_events and by_class:
            slope = references["calibration_slope"].expected if "calibration_slope" in references else 1.0
            areas = [_case_mix_auc(of_class, min(slope, 1.0)) for of_class in by_class.values()]
            areas = [expected_concordance(predictions)] if predictions.scale == "ordered" else areas
            values["expected"] = expected = min(reference.expected, float(np.mean(areas)))
            has_fallen = row["alarm"]
            row = verdict(_metric_change(name, estimate, replace(reference, expected=expected), has_events))
            row["case_mix"] = float(np.mean(areas))
            if has_fallen and not row["alarm"]:
                findings.append(Finding("auc_case_mix", "info", [], values))
        metrics.append(row)
        if row["alarm"]:
            findings.append(Finding("performance_fell", "serious", [], values, name))
    for name, of_class in by_class.items():
        events.append(row := verdict(_event_change(name, of_class, record.statistics.individuals, share)))
        if row["alarm"]:
            values = {key: row[key] for key in ("class", "observed", "expected")}
            rates = rates_if_sampled(record, event_rate)
            variant = "sampled" if rates else None
            findings.append(
                Finding("events_off", "serious", [record.outcome.column], values | rates, variant)
            )
    tables = pl.DataFrame(metrics, _METRICS).fill_nan(None), pl.DataFrame(events, _EVENTS).fill_nan(None)
    return PerformanceDrift(*tables, event_rate, findings)


def _by_class(record: Record, predictions: Predictions) -> dict[str, Predictions]:
    if not record.family.supports("absolute_risk"):
        return {}
    if (event := record.family.event) is not None:
        return {event: predictions}
    return {name: predictions.against_the_rest(place) for place, name in enumerate(record.family.classes)}


def design_effect(record: Record, predictions: Predictions) -> float:
    """How many times the clusters multiply the variance of the count of events, about what the model expects."""
    if not predictions.sampling.df:
        return 1.0
    ratios = [1.0]
    for of_class in _by_class(record, predictions).values():
        residuals = of_class.classes - of_class.probabilities
        if independent := of_class.with_sampling(clusters=None).variance(residuals):
            ratios.append(of_class.variance(residuals) / independent)
    return max(ratios)


def _allow_for_clusters(tail: float, record: Record, predictions: Predictions) -> float:
    """A variance from a few clusters is itself uncertain. Rows that name none are taken to cluster as in training."""
    assert record.baseline is not None
    z = special.ndtri(np.maximum(tail, _TINY))
    if (clusters := predictions.sampling.clusters) is None:
        return float(special.ndtr(z / math.sqrt(record.baseline.design_effect)))
    sizes = np.bincount(clusters, predictions.weights)
    df = sizes.sum() ** 2 / (sizes @ sizes) - 1
    return float(special.stdtr(df, z)) if df > 0 else math.nan


@dataclass(frozen=True)
class _Reference:
    """A measure when the model was built. New rows should give `expected`, which is below an apparent value."""

    value: float
    expected: float
    std_error: float
    is_apparent: bool


def reference_kind(record: Record) -> str:
    return "validated" if record.validated or (record.baseline and record.baseline.held_out) else "apparent"


def _references(record: Record) -> dict[str, _Reference]:
    assert record.baseline is not None
    validated = record.validated.metrics if record.validated else {}
    stored = {name: astuple(metric) for name, metric in validated.items()} or record.baseline.metrics
    expected = {name: value for name, (value, _, _) in stored.items()}
    is_apparent = reference_kind(record) == "apparent"
    if is_apparent and "auc" in expected:
        expected["auc"], shrinkage = _without_optimism(expected["auc"], record)
        expected["calibration_slope"] = expected.get("calibration_slope", 1.0) * shrinkage
    references = {}
    for name, (value, low, high) in stored.items():
        std_error = 0.0 if low is None or high is None else (high - low) / (2 * Z_95)
        references[name] = _Reference(value, expected[name], std_error, is_apparent)
    return references


def _without_optimism(apparent: float, record: Record) -> tuple[float, float]:
    """The AUC and the calibration slope to expect on new rows, were the scores normal in each class.

    Each parameter adds 1/events + 1/non-events to the squared distance between the classes, and nothing real.
    """
    statistics = record.statistics
    distance = math.sqrt(2) * float(special.ndtri(np.clip(apparent, *_AUC_RANGE)))
    by_class = np.array(statistics.class_counts)
    bins = sum(len(column.bins) - 1 for column in own_bins(record.design).values())
    parameters = bins + statistics.parameters / len(record.coefficients)
    noise = np.mean(1 / by_class + 1 / (by_class.sum() - by_class)) * parameters
    # Squared, because maximum likelihood also inflates what is real, by about as much again.
    shrinkage = max(0.0, 1 - float(noise) / distance**2) ** 2
    return float(special.ndtr(distance * shrinkage / math.sqrt(2))), shrinkage


def _case_mix_auc(predictions: Predictions, slope: float) -> float:
    """The AUC that these rows would give if the model were as right as when it was built, with this `slope`.

    Rows that are more alike are harder to tell apart, however good the model. It is also known as the model-based
    concordance.
    """
    ranking = predictions.ranking
    sizes = ranking.events + ranking.non_events
    centre = special.logit(np.clip(sizes @ special.expit(ranking.scores) / sizes.sum(), _SUREST, 1 - _SUREST))
    log_odds = centre + max(slope, 0.0) * (ranking.scores - centre)
    events = sizes * np.clip(special.expit(log_odds), _SUREST, 1 - _SUREST)
    non_events = sizes - events
    return float((events.cumsum() - events / 2) @ non_events / (events.sum() * non_events.sum()))


def _metric_change(
    name: str, estimate: Estimate, reference: _Reference | None, has_events: bool
) -> _MetricChange:
    """A one-sided test, but not of the Brier score, which moves with the event rate even if the model is right."""
    row = {"metric": name, "estimate": estimate.value, "ci_low": estimate.low, "ci_high": estimate.high}
    if reference is None:
        return _MetricChange(row)
    row["reference"] = reference.value
    error = math.hypot(estimate.std_error, reference.std_error)
    if name == "brier" or not has_events or not error:
        return _MetricChange(row)
    if name == "auc":
        worsening = reference.expected - estimate.value
        material = AUC_FALL
    else:
        worsening = abs(estimate.value - 1) - abs(reference.expected - 1)
        # An apparent slope is 1 by construction, and with heavy tails the true one can be as low as 0.6.
        material = 2 * SLOPE_CHANGE if reference.is_apparent else SLOPE_CHANGE
    return _MetricChange(row, float(special.ndtr(-worsening / error)), worsening >= material)


def _event_change(name: str, predictions: Predictions, trained_on: float, share: float) -> _MetricChange:
    """Observed against expected, as Poisson counts of the rarer outcome scaled to their actual variance."""
    weights, classes = predictions.weights, predictions.classes
    probabilities = np.clip(predictions.probabilities, _SUREST, 1 - _SUREST)
    total = float(weights.sum())
    observed, expected = float((weights * classes).sum()), float((weights * probabilities).sum())
    variance = predictions.with_sampling(clusters=None).variance(np.sqrt(probabilities * (1 - probabilities)))
    if predictions.sampling.clusters is not None:
        residuals = classes - probabilities - (observed - expected) / total
        variance = float(np.maximum(variance, predictions.variance(residuals)))
    unit = variance / expected
    low = special.gammaincinv(observed / unit, 0.025) if observed else 0.0
    high = special.gammaincinv(observed / unit + 1, 0.975)
    row = {"class": name, "observed": observed / share, "expected": expected / share}
    row |= {"ratio": observed / expected, "ci_low": low * unit / expected, "ci_high": high * unit / expected}
    seen, due = (observed, expected) if 2 * expected <= total else (total - observed, total - expected)
    # The model's own event rate was estimated too.
    unit = variance * (1 + predictions.individuals / trained_on) / due
    count, mean = seen / unit, due / unit
    tail = special.gammainc(count, mean) if seen > due else special.gammaincc(count + 1, mean)
    odds = observed * (total - expected), expected * (total - observed)
    return _MetricChange(row, float(tail), max(odds) >= ODDS_FACTOR * min(odds), sides=2)
