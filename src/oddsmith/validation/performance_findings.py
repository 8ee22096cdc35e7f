"""The faults that show only on held-out rows. Each must be both beyond chance and large enough to matter."""

from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
from scipy.special import chdtrc, expit, logit

from oddsmith.arrays import Floats
from oddsmith.findings import Finding
from oddsmith.measures.calibration import rate_shift
from oddsmith.measures.metrics import Estimates
from oddsmith.measures.uncertainty import Estimate
from oddsmith.model.record import Record
from oddsmith.model.scoring.recalibration import population_shift
from oddsmith.validation.scheme import Split

# Calibration within these limits is as good as validation studies usually find. The shift is in log-odds.
_LEAST_SLOPE, _MOST_SLOPE, _MOST_SHIFT = 0.85, 1.2, 0.2
# Errors in the probabilities, as a share of the rarer outcome's rate.
_MATERIAL_LINE = 0.04
_MATERIAL_SHAPE = 0.08
# Stricter than 5%, since every validation runs these tests unasked.
_Z_99, _SHAPE_P_VALUE = 2.576, 0.001
_RARE_SHARE = 1 / 3


class _Groups(NamedTuple):
    """The reliability curve's groups."""

    predicted: Floats
    observed: Floats
    share: Floats
    size: Floats

    @property
    def rarer_rate(self) -> float:
        rate = float(self.share @ self.observed)
        return min(rate, 1 - rate)

    def with_slope(self, slope: float) -> Floats:
        """The predictions with their log-odds stretched so, and moved to the observed rate."""
        log_odds = np.clip(slope * (logit(self.predicted) - logit(self.share @ self.predicted)), -30, 30)
        return np.asarray(expit(log_odds + rate_shift(log_odds, self.observed, self.size)))

    def squared_error(self, predicted: Floats) -> float:
        return float(self.share @ (self.observed - predicted) ** 2)


def performance_findings(
    record: Record, estimates: Estimates, groups: pl.DataFrame | None, split: Split
) -> list[Finding]:
    """`groups` are those of the reliability curve, which only a model of one event has."""
    area = estimates["auc"]
    discriminates = area.low > 0.5
    findings = []
    if area.low <= 0.5 and record.design.terms:
        is_concordance = record.family.scale in ("ordered", "matched")
        variant = "concordance" if is_concordance else "clusters" if split.by_cluster else None
        findings.append(Finding("no_discrimination", "warning", values=_figures(area), variant=variant))
    if groups is not None and 0 < groups["observed"].to_numpy().mean() < 1:
        is_as_given = split.method == "test" and not split.reweighted
        if is_as_given and _seems_sampled(record, estimates["calibration_intercept"]):
            return [*findings, Finding("test_seems_sampled", "warning", values=_rates(estimates))]
        off_level = _off_level(estimates)
        findings += off_level
        # The slope and shape of predictions that rank no better than chance are noise, and past mending.
        if discriminates:
            predicted, *rest = groups.select(_Groups._fields).to_numpy().T
            grouped = _Groups(np.clip(predicted, 1e-9, 1 - 1e-9), *rest)
            off_curve = _off_slope(estimates["calibration_slope"], grouped)
            if not (off_curve or off_level):
                off_curve = _off_shape(grouped)
            findings += off_curve
        if split.method in ("test", "date"):
            findings = list(map(_as_external, findings))
    return findings + (_missed_class(record, estimates) if discriminates else [])


def _as_external(finding: Finding) -> Finding:
    """`calibrate` learns from the training rows as a whole, so it cannot mend what is peculiar to others."""
    if finding.code != "miscalibrated":
        return finding
    return msgspec.structs.replace(finding, variant=f"{finding.variant}.external")


def _seems_sampled(record: Record, level: Estimate) -> bool:
    """Whether the correction to a population's rate is most of what puts the predictions off."""
    shift = population_shift(record.calibration)
    return _is_off(level) and abs(level.value + shift) < abs(level.value) / 2


def _is_off(level: Estimate) -> bool:
    is_beyond_chance = abs(level.value) > _Z_99 * level.std_error and not level.low < 0 < level.high
    return is_beyond_chance and abs(level.value) > _MOST_SHIFT


def _rates(estimates: Estimates) -> dict[str, float]:
    return {"observed": estimates["event_rate"].value, "predicted": estimates["mean_probability"].value}


def _figures(estimate: Estimate) -> dict[str, float]:
    return {"estimate": estimate.value, "low": estimate.low, "high": estimate.high}


def _off_level(estimates: Estimates) -> list[Finding]:
    if not _is_off(estimates["calibration_intercept"]):
        return []
    return [Finding("miscalibrated", "warning", values=_rates(estimates), variant="level")]


def _off_slope(slope: Estimate, groups: _Groups) -> list[Finding]:
    is_extreme = 0 < slope.value < _LEAST_SLOPE and slope.high < 1
    is_timid = slope.value > _MOST_SLOPE and slope.low > 1
    if not (is_extreme or is_timid):
        return []
    before, after = groups.with_slope(1.0), groups.with_slope(slope.value)
    if groups.share @ np.abs(after - before) < _MATERIAL_LINE * groups.rarer_rate:
        return []  # Where predictions hardly vary, the slope may be anything and does not matter.
    if groups.squared_error(after) > groups.squared_error(before):
        return []  # A few wild log-odds dragged it down, and correcting by it would harm all the other rows.
    return [Finding("miscalibrated", "warning", [], _figures(slope), "extreme" if is_extreme else "timid")]


def _off_shape(groups: _Groups) -> list[Finding]:
    predicted, observed, shares, sizes = groups
    gaps = np.abs(observed - predicted)
    # Half an event of slack keeps one surprise in a group that expects almost none from deciding the test.
    squares = np.maximum(gaps * sizes - 0.5, 0.0) ** 2 / (sizes * predicted * (1 - predicted) + 0.5)
    p_value = chdtrc(len(gaps), squares.sum())
    if shares @ gaps < _MATERIAL_SHAPE * groups.rarer_rate or p_value > _SHAPE_P_VALUE:
        return []
    rates = {"observed": float(observed[gaps.argmax()]), "predicted": float(predicted[gaps.argmax()])}
    return [Finding("miscalibrated", "warning", values=rates, variant="shape")]


def _missed_class(record: Record, estimates: Estimates) -> list[Finding]:
    """A rare class that the default threshold misses. A chosen one is the user's affair; a card has a cut-off."""
    if (
        record.recipe.scaling
        or not record.family.supports("calibration")
        or record.threshold.rule != "default"
    ):
        return []
    rate = estimates["event_rate"].value
    rare, share, variant = (1, rate, None) if rate < 0.5 else (0, 1 - rate, "non_event")
    recall = estimates["recall", rare].value
    if not (share <= _RARE_SHARE and recall < 0.5):
        return []
    values = {"name": record.outcome.classes[rare], "share": share, "recall": recall}
    return [Finding("rare_class_missed", "warning", [record.outcome.column], values, variant)]
