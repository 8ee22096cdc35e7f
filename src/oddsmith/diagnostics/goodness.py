"""Summaries of how well a fit describes its own rows, from its predictions for them."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit, xlogy

from oddsmith.design.tallies import Distribution
from oddsmith.diagnostics.working_fit import NotApplicableError, require_binary
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding, Severity
from oddsmith.inference.distributions import chi_square_log_p, p_value
from oddsmith.measures.metrics import Sums
from oddsmith.measures.predictions import Predictions
from oddsmith.model.record import Record

_FEW_EVENTS = 10


@dataclass(frozen=True)
class HosmerLemeshow:
    """`table` has the `rows` and the `observed` and `expected` events of each `group`."""

    statistic: float
    df: int
    p_value: float
    groups: int
    table: pl.DataFrame


def hosmer_lemeshow(record: Record, scored: Predictions, groups: int = 10) -> HosmerLemeshow:
    """Groups are cut at quantiles of the probability and closed on the right, so equal ones stay together."""
    require_binary(record, "The Hosmer-Lemeshow test")
    if not isinstance(groups, int | np.integer) or not 3 <= groups <= 1000:
        raise OddsmithError(f"groups must be a whole number from 3 to 1,000, not {groups!r}.")
    instead = "Use the calibration slope and curve from validate instead."
    if not scored.sampling.is_simple:
        raise NotApplicableError(
            f"The Hosmer-Lemeshow test is not valid with sampling weights or clusters. {instead}"
        )
    ranking = scored.ranking
    rising, events = ranking.scores[::-1], ranking.events[::-1]
    sizes = events + ranking.non_events[::-1]
    cuts = Distribution(rising, sizes).quantiles(np.arange(1, groups) / groups)
    starts = np.unique([0, *rising.searchsorted(cuts[cuts < rising[-1]], side="right")])
    rows, observed, expected, spared = (
        np.add.reduceat(own, starts) for own in (sizes, events, sizes * expit(rising), sizes * expit(-rising))
    )
    if len(starts) < 3:
        raise NotApplicableError(
            "The Hosmer-Lemeshow test needs three groups of different probabilities, and this model gives "
            f"{len(starts)}. {instead}"
        )
    statistic = float(((observed - expected) ** 2 * rows / np.maximum(expected * spared, 1e-300)).sum())
    tail = float(p_value(chi_square_log_p(np.array(statistic), np.array(len(starts) - 2))))
    table = {"group": np.arange(1, len(starts) + 1), "rows": rows, "observed": observed, "expected": expected}
    return HosmerLemeshow(statistic, len(starts) - 2, tail, len(starts), pl.DataFrame(table))


def pseudo_r2(record: Record, scored: Predictions) -> dict[str, float]:
    """Per individual, so that grouping rows into trials changes nothing. The null model keeps any offset."""
    sums = Sums.of(scored)
    totals = sums.confusion.sum(axis=1)
    loss, null = (
        sums.totals["log_loss"] / totals.sum(),
        -float(xlogy(totals, totals / totals.sum()).sum() / totals.sum()),
    )
    if record.recipe.offset and not record.recipe.class_weight:
        null = (
            loss
            + (record.statistics.log_likelihood - record.statistics.null_log_likelihood)
            / record.statistics.individuals
        )
    cox_snell = -math.expm1(2 * (loss - null))
    figures = {
        "mcfadden": 1 - loss / null,
        "cox_snell": cox_snell,
        "nagelkerke": cox_snell / -math.expm1(-2 * null),
    }
    if scored.is_binary:
        among_non_events, among_events = (
            np.bincount(scored.classes, scored.weights * scored.probabilities) / totals
        )
        figures["tjur"] = among_events - among_non_events
    return {name: float(value) for name, value in figures.items()}


def events_per_coefficient(record: Record) -> float | None:
    """Individuals of the rarest class for each slope of one equation. None where there is no slope."""
    slopes = record.statistics.parameters / len(record.coefficients) - 1
    return min(record.statistics.class_counts) / slopes if slopes > 0 else None


def sparsity_findings(record: Record) -> list[Finding]:
    ratio, counts = events_per_coefficient(record), record.statistics.class_counts
    if record.recipe.penalty or ratio is None or ratio >= _FEW_EVENTS:
        return []
    values = {
        "ratio": math.floor(ratio * 10) / 10,
        "rows": min(counts),
        "name": record.outcome.classes[counts.index(min(counts))],
        "most": max(1, int(min(counts) // _FEW_EVENTS)),
    }
    severity: Severity = "warning" if ratio < _FEW_EVENTS / 2 else "info"
    return [
        Finding("few_events", severity, values=values, variant="scorecard" if record.recipe.binning else None)
    ]
