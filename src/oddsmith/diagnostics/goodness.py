"""Summaries of how well a fit describes its own rows, from its predictions for them."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit, xlogy

from oddsmith.design.learning import learn_design
from oddsmith.design.tallies import Distribution
from oddsmith.diagnostics.working_fit import NotApplicableError, require_residuals
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding, Severity
from oddsmith.inference.distributions import chi_square_log_p, p_value
from oddsmith.measures.metrics import Sums
from oddsmith.measures.predictions import Predictions
from oddsmith.messages import Message
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.result_tables import brief_repr, holds_tables

_FEW_EVENTS = 10  # For each coefficient: the customary least.
_LEAST_GROUPS, _MOST_GROUPS = 3, 1000


@holds_tables
@dataclass(frozen=True)
class HosmerLemeshow:
    """The Hosmer-Lemeshow test. `table` has the `rows` and the `observed` and `expected` events of each `group`.

    Examples:
        >>> fit.hosmer_lemeshow().table
    """

    statistic: float
    df: int
    p_value: float
    groups: int
    table: pl.DataFrame

    __repr__ = brief_repr


def hosmer_lemeshow(record: Record, predictions: Predictions, groups: int = 10) -> HosmerLemeshow:
    """Groups are cut at quantiles of the probability and closed on the right, so equal ones stay together."""
    require_residuals(record, "hosmer_lemeshow")
    if not isinstance(groups, int | np.integer) or not _LEAST_GROUPS <= groups <= _MOST_GROUPS:
        raise OddsmithError("invalid_groups", least=_LEAST_GROUPS, most=_MOST_GROUPS, value=repr(groups))
    if not predictions.sampling.is_simple:
        raise NotApplicableError("hosmer_lemeshow_sampling", Message("advice.calibration_instead"))
    ranking = predictions.ranking
    rising, events = ranking.scores[::-1], ranking.events[::-1]
    sizes = events + ranking.non_events[::-1]
    cuts = Distribution(rising, sizes).quantiles(np.arange(1, groups) / groups)
    starts = np.unique([0, *rising.searchsorted(cuts[cuts < rising[-1]], side="right")])
    if (groups := len(starts)) < _LEAST_GROUPS:
        raise NotApplicableError("hosmer_lemeshow_ties", Message("advice.calibration_instead"), groups=groups)
    if len(rising) <= record.statistics.parameters:
        raise NotApplicableError("hosmer_lemeshow_saturated")
    by_score = (sizes, events, sizes * expit(rising), sizes * expit(-rising))
    rows, observed, expected, spared = (np.add.reduceat(counts, starts) for counts in by_score)
    statistic = float(((observed - expected) ** 2 * rows / np.maximum(expected * spared, 1e-300)).sum())
    tail = float(p_value(chi_square_log_p(np.array(statistic), np.array(groups - 2))))
    table = {"group": np.arange(1, groups + 1), "rows": rows, "observed": observed, "expected": expected}
    return HosmerLemeshow(statistic, groups - 2, tail, groups, pl.DataFrame(table))


def pseudo_r2(record: Record, predictions: Predictions) -> dict[str, float]:
    """Per individual, so that grouping rows into trials changes nothing. The null model keeps any offset."""
    if not record.family.supports("absolute_risk"):
        return {"mcfadden": 1 - record.statistics.log_likelihood / record.statistics.null_log_likelihood}
    sums = Sums.of(predictions)
    totals = sums.confusion.sum(axis=1)
    loss = sums.totals["log_loss"] / totals.sum()
    null = -float(xlogy(totals, totals / totals.sum()).sum() / totals.sum())
    if record.recipe.offset and not record.recipe.class_weight:
        statistics = record.statistics
        null = loss + (statistics.log_likelihood - statistics.null_log_likelihood) / statistics.individuals
    cox_snell = -math.expm1(2 * (loss - null))
    nagelkerke = cox_snell / -math.expm1(-2 * null)
    figures = {"mcfadden": 1 - loss / null, "cox_snell": cox_snell, "nagelkerke": nagelkerke}
    if record.family.event is not None:
        means = np.bincount(predictions.classes, predictions.weights * predictions.probabilities) / totals
        figures["tjur"] = means[1] - means[0]
    return {name: float(value) for name, value in figures.items()}


def events_per_coefficient(fitted: FitResult) -> float | None:
    """Individuals of the rarest class for each candidate slope of one equation. None where there is none."""
    slopes = candidate_slopes(fitted)
    return _limiting_size(fitted.record) / slopes if slopes > 0 else None


def _limiting_size(record: Record) -> float:
    """Ordered classes share their slopes, so a rare one limits nothing. The most even cut between them does."""
    counts = record.statistics.class_counts
    if not record.family.supports("order"):
        return min(counts)
    return float(np.minimum(np.cumsum(counts), sum(counts) - np.cumsum(counts)).max())


def candidate_slopes(fitted: FitResult) -> int:
    """Those that the outcome ruled out count too, since the search spent events on them."""
    record = fitted.record
    if record.recipe.binning:
        return len(fitted.plan.terms)
    design = record.design
    if record.recipe.select:
        design = learn_design(fitted.plan, fitted.sample, safeguards=record.recipe.safeguards)[0]
    return design.width - (not record.has_intercept) - record.spans_constant - len(record.aliased)


def sparsity_findings(record: Record, ratio: float | None) -> list[Finding]:
    """`ratio` is that of `events_per_coefficient`."""
    if record.recipe.penalty or ratio is None or ratio >= _FEW_EVENTS:
        return []
    rows = _limiting_size(record)
    name = record.outcome.classes[int(np.argmin(record.statistics.class_counts))]
    most = max(1, int(rows // _FEW_EVENTS))
    values = {"ratio": math.floor(ratio * 10) / 10, "rows": rows, "name": name, "most": most}
    severity: Severity = "warning" if ratio < _FEW_EVENTS / 2 else "info"
    variant = "scorecard" if record.recipe.binning else "selected" if record.recipe.select else None
    if not record.family.supports("penalty"):
        variant = "ordered" if record.family.supports("order") else "unpenalised"
    return [Finding("few_events", severity, [], values, variant)]
