"""Discrimination and calibration on new outcomes, against what the model did when it was built."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from oddsmith.design.bins import Bins
from oddsmith.findings import Finding
from oddsmith.measures.calibration import calibration_line
from oddsmith.measures.metrics import measure
from oddsmith.measures.predictions import Z_95, Predictions
from oddsmith.measures.ranks import auc
from oddsmith.measures.uncertainty import Estimate, Statistic
from oddsmith.model.record import Record
from oddsmith.monitor.population import LEAST_ROWS, SIGNIFICANCE
from oddsmith.threads import single_threaded_blas

# What counts as material: a fall in AUC, a factor in the odds of the event, and a slope further from 1.
AUC_FALL, ODDS_FACTOR, SLOPE_CHANGE = 0.05, 1.25, 0.25
# In each class, for the AUC and the slope, whose tests are asymptotic.
_LEAST_EVENTS = 10
_SUREST = 1e-12

_TEST: dict[str, Any] = {"p_value": pl.Float64, "alarm": pl.Boolean}
_METRICS = (
    {"metric": pl.String} | dict.fromkeys(("estimate", "ci_low", "ci_high", "reference"), pl.Float64) | _TEST
)
_EVENTS = (
    {"class": pl.String}
    | dict.fromkeys(("observed", "expected", "ratio", "ci_low", "ci_high"), pl.Float64)
    | _TEST
)


@dataclass(frozen=True)
class Performance:
    metrics: pl.DataFrame
    events: pl.DataFrame
    event_rate: float
    findings: list[Finding]


def headline_metrics(scored: Predictions) -> dict[str, Estimate]:
    if not scored.is_binary:
        every = measure(scored)
        return {name: every[name] for name in ("auc", "brier")}
    errors, weight = (scored.probabilities - scored.classes) ** 2, float(scored.weights.sum())
    brier = float((errors * scored.weights).sum()) / weight
    with single_threaded_blas():
        statistics = {
            "auc": auc(scored),
            "brier": Statistic(brier, lambda: (errors - brier) / weight),
            # The sandwich variance, since a few confident misses move the slope more than its model allows.
            "calibration_slope": calibration_line(scored)[1]._replace(model_variance=None),
        }
        return {name: own.estimate(scored) for name, own in statistics.items()}


def judge_performance(record: Record, scored: Predictions, share: float, batches: int = 1) -> Performance:
    """`scored` holds this `share` of the rows with outcomes. `batches` are judged together."""
    classes = record.outcome.classes
    by_class = (
        {classes[1]: scored}
        if scored.is_binary
        else {name: scored.against_the_rest(place) for place, name in enumerate(classes)}
    )
    tests = batches * (len(by_class) + 1 + scored.is_binary)

    def tested(row: dict[str, Any], p_value: float, is_material: bool) -> dict[str, Any]:
        if math.isnan(p_value) or scored.individuals < LEAST_ROWS:
            return row | {"alarm": False}
        p_value = float(np.clip(p_value * tests, np.finfo(np.float64).tiny, 1.0))
        return row | {"p_value": p_value, "alarm": bool(is_material and p_value < SIGNIFICANCE)}

    references = _references(record)
    sizes = np.bincount(scored.classes, scored.counts, 2)
    enough = np.sort(sizes)[-2] >= _LEAST_EVENTS
    metrics = [
        tested(*_metric(name, estimate, references.get(name), enough))
        for name, estimate in headline_metrics(scored).items()
    ]
    events = [
        tested(*_events(name, own, record.statistics.individuals, share)) for name, own in by_class.items()
    ]
    findings = [
        Finding(
            "performance_fell",
            "serious",
            [],
            {key: row[key] for key in ("estimate", "reference")},
            row["metric"],
        )
        for row in metrics
        if row["alarm"]
    ] + [
        Finding(
            "events_off",
            "serious",
            [record.outcome.column],
            {key: row[key] for key in ("class", "observed", "expected")},
        )
        for row in events
        if row["alarm"]
    ]
    rate = float(np.average(scored.classes == 1, weights=scored.weights))
    tables = (
        pl.DataFrame(rows, schema).fill_nan(None) for rows, schema in ((metrics, _METRICS), (events, _EVENTS))
    )
    return Performance(next(tables), next(tables), rate, findings)


@dataclass(frozen=True)
class _Reference:
    """`due` is what new rows should give, which is less than an apparent value."""

    value: float
    due: float
    std_error: float
    is_apparent: bool


def reference_kind(record: Record) -> str:
    return "validated" if record.validated or (record.baseline and record.baseline.held_out) else "apparent"


def _references(record: Record) -> dict[str, _Reference]:
    assert record.baseline is not None
    stored = record.validated.metrics if record.validated else {}
    found = {
        name: (own.estimate, own.ci_low, own.ci_high) for name, own in stored.items()
    } or record.baseline.metrics
    due = {name: value for name, (value, _, _) in found.items()}
    is_apparent = reference_kind(record) == "apparent"
    if is_apparent and "auc" in due:
        due["auc"], shrinkage = _without_optimism(due["auc"], record)
        due["calibration_slope"] = due.get("calibration_slope", 1.0) * shrinkage
    return {
        name: _Reference(
            value, due[name], 0.0 if low is None or high is None else (high - low) / (2 * Z_95), is_apparent
        )
        for name, (value, low, high) in found.items()
    }


def _without_optimism(apparent: float, record: Record) -> tuple[float, float]:
    """The AUC and the calibration slope to expect on new rows, were the scores normal in each class.

    Each parameter adds 1/events + 1/non-events to the squared distance between the classes, and nothing real.
    """
    statistics = record.statistics
    distance = math.sqrt(2) * float(special.ndtri(np.clip(apparent, 0.5001, 0.9999)))
    by_class = np.array(statistics.class_counts)
    bins = sum(
        len(own.bins) - 1 for term in record.design.terms for own in term.factors if isinstance(own, Bins)
    )
    parameters = bins + statistics.parameters / len(record.coefficients)
    noise = np.mean(1 / by_class + 1 / (by_class.sum() - by_class)) * parameters
    # Squared, because maximum likelihood also inflates what is real, by about as much again.
    shrinkage = max(0.0, 1 - float(noise) / distance**2) ** 2
    return float(special.ndtr(distance * shrinkage / math.sqrt(2))), shrinkage


def _metric(
    name: str, estimate: Estimate, reference: _Reference | None, enough: bool
) -> tuple[dict[str, Any], float, bool]:
    """The row, its one-sided p-value and whether the change is material.

    The Brier score is not tested: it moves with the event rate even where the model is right.
    """
    value = estimate.value
    row = {"metric": name, "estimate": value, "ci_low": estimate.low, "ci_high": estimate.high}
    if reference is None:
        return row, math.nan, False
    row["reference"] = reference.value
    error = math.hypot(estimate.std_error, reference.std_error)
    if name == "brier" or not enough or not error:
        return row, math.nan, False
    if name == "auc":
        worse, material = reference.due - value, AUC_FALL
    else:
        # An apparent slope is 1 by construction, and with heavy tails the true one can be as low as 0.6.
        worse, material = abs(value - 1) - abs(reference.due - 1), SLOPE_CHANGE * (1 + reference.is_apparent)
    return row, float(special.ndtr(-worse / error)), worse >= material


def _events(
    name: str, scored: Predictions, trained_on: float, share: float
) -> tuple[dict[str, Any], float, bool]:
    """Observed against expected, as Poisson counts of the rarer outcome scaled to their actual variance."""
    weights, probabilities = scored.weights, np.clip(scored.probabilities, _SUREST, 1 - _SUREST)
    total = float(weights.sum())
    observed, expected = float((weights * scored.classes).sum()), float((weights * probabilities).sum())
    row = {"class": name, "observed": observed / share, "expected": expected / share}
    spread = (
        weights if scored.sampling.sampling_weights is None else weights * scored.sampling.sampling_weights
    )
    variance = float((spread * probabilities * (1 - probabilities)).sum())
    if scored.sampling.clusters is not None:
        variance = float(
            np.maximum(
                variance, scored.variance(scored.classes - probabilities - (observed - expected) / total)
            )
        )
    unit = variance / expected
    low = special.gammaincinv(observed / unit, 0.025) if observed else 0.0
    high = special.gammaincinv(observed / unit + 1, 0.975)
    row |= {"ratio": observed / expected, "ci_low": low * unit / expected, "ci_high": high * unit / expected}
    seen, due = (observed, expected) if 2 * expected <= total else (total - observed, total - expected)
    # The model's own event rate was estimated too.
    unit = variance * (1 + scored.individuals / trained_on) / due
    tail = (
        special.gammainc(seen / unit, due / unit)
        if seen > due
        else special.gammaincc(seen / unit + 1, due / unit)
    )
    odds = observed * (total - expected), expected * (total - observed)
    return row, 2 * float(tail), max(odds) >= ODDS_FACTOR * min(odds)
