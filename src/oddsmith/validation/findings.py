"""The faults that show only on held-out rows. Each must be both beyond chance and large enough to matter."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from scipy.special import chdtrc, expit, logit

from oddsmith.findings import Finding
from oddsmith.measures.estimates import Estimate
from oddsmith.measures.metrics import Key
from oddsmith.model.record import Record

_SLOPES = (0.85, 1.2)
_LEVEL = 0.2  # In log-odds.
# Errors in the probabilities, as a share of the rarer outcome's rate.
_MATERIAL_LINE = 0.04
_MATERIAL_SHAPE = 0.08
_RARE = 1 / 3


def performance_findings(
    record: Record, estimates: Mapping[Key, Estimate], groups: pl.DataFrame | None
) -> list[Finding]:
    """`groups` are those of the reliability curve, which only a binary model has."""
    area, findings = estimates["auc"], []
    if area.low <= 0.5 and record.design.terms:
        findings.append(Finding("no_discrimination", "warning", values=_figures(area)))
    if groups is not None and 0 < estimates["event_rate"].value < 1:
        findings += _miscalibration(estimates, groups)
    return findings + _missed_class(record, estimates)


def _figures(estimate: Estimate) -> dict[str, float]:
    return {"estimate": estimate.value, "low": estimate.low, "high": estimate.high}


def _miscalibration(estimates: Mapping[Key, Estimate], groups: pl.DataFrame) -> list[Finding]:
    slope, level, rate = (
        estimates[own] for own in ("calibration_slope", "calibration_intercept", "event_rate")
    )
    predicted, observed, shares, sizes = groups.select("predicted", "observed", "share", "size").to_numpy().T
    predicted, rarer = np.clip(predicted, 1e-9, 1 - 1e-9), min(rate.value, 1 - rate.value)
    findings = []
    if abs(level.value) > _LEVEL and abs(level.value) > 2.6 * level.std_error:
        rates = {"observed": rate.value, "predicted": estimates["mean_probability"].value}
        findings.append(Finding("miscalibrated", "warning", values=rates, variant="level"))
    # Where predictions hardly vary, their slope may be anything and matters not at all.
    centred = logit(predicted) - logit(shares @ predicted)
    moved = shares @ np.abs(expit(logit(predicted) + (slope.value - 1) * centred) - predicted)
    extreme, timid = slope.value < _SLOPES[0] and slope.high < 1, slope.value > _SLOPES[1] and slope.low > 1
    if (extreme or timid) and moved > _MATERIAL_LINE * rarer:
        findings.append(
            Finding("miscalibrated", "warning", [], _figures(slope), "extreme" if extreme else "timid")
        )
    # Half an event of slack keeps one surprise in a group that expects almost none from deciding the test.
    gaps = np.abs(observed - predicted)
    statistic = (np.maximum(gaps * sizes - 0.5, 0.0) ** 2 / (sizes * predicted * (1 - predicted) + 0.5)).sum()
    if not findings and shares @ gaps > _MATERIAL_SHAPE * rarer and chdtrc(len(groups), statistic) < 0.001:
        worst = int(gaps.argmax())
        rates = {"observed": float(observed[worst]), "predicted": float(predicted[worst])}
        findings.append(Finding("miscalibrated", "warning", values=rates, variant="shape"))
    return findings


def _missed_class(record: Record, estimates: Mapping[Key, Estimate]) -> list[Finding]:
    """A threshold that the user chose is their own affair."""
    if record.outcome.link != "binary" or record.threshold.rule != "default":
        return []
    rate = estimates["event_rate"].value
    rare = int(rate < 0.5)
    share, recall = min(rate, 1 - rate), estimates["recall", rare].value
    if not (share <= _RARE and recall < 0.5):
        return []
    values = {"name": record.outcome.classes[rare], "share": share, "recall": recall}
    return [
        Finding(
            "rare_class_missed", "warning", [record.outcome.column], values, None if rare else "non_event"
        )
    ]
