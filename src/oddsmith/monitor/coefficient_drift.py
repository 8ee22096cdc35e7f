"""Have the coefficients changed? The same design is fitted to the new rows, and both covariances count."""

from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
import polars as pl
from scipy.special import expit

from oddsmith.arrays import Floats, Ints
from oddsmith.design.bins import Bins
from oddsmith.design.learning import Plan
from oddsmith.design.sample import Sample
from oddsmith.design.terms import INTERCEPT, Design
from oddsmith.design.variables import as_labels, as_numbers
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.fitting.job import Job
from oddsmith.fitting.pipeline import fit_design
from oddsmith.inference.distributions import chi_square_log_p, f_log_p, p_value
from oddsmith.measures.subsampling import some_rows
from oddsmith.model.record import Record, uncentre_covariance
from oddsmith.model.scoring.known_outcomes import intrinsic_scores
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.population import SIGNIFICANCE
from oddsmith.threads import single_threaded_blas

ALL_TERMS = "(All terms)"
# Beyond this many values, the test is run on a random sample of the rows.
_MOST_VALUES = 6_000_000
_LEAST_ROWS = 50_000
_LEAST_EVENTS = 10
# With heavy tails, chance alone moves the predictions up to twice as far as the covariances say.
_TIMES_CHANCE = 2.5
_LEAST_MOVE = 0.1  # In log-odds.
_SCHEMA: dict[str, Any] = {
    "term": pl.String,
    "before": pl.Float64,
    "now": pl.Float64,
    "chi_square": pl.Float64,
    "df": pl.Int64,
    "p_value": pl.Float64,
    "changed": pl.Boolean,
}


@dataclass(frozen=True)
class _Estimates:
    """Equations end to end, with intercepts at the average training row."""

    values: Floats
    covariance: Floats
    df: float | None

    @staticmethod
    def of(record: Record, positions: Ints, averages: Floats) -> "_Estimates":
        assert record.uncertainty is not None
        uncertainty, values = record.uncertainty, record.centred_coefficients
        away = record.centre.copy()
        away[positions] -= averages
        away[0] = 0.0
        values[:, 0] -= values @ away
        kept = (positions + len(away) * np.arange(len(values))[:, None]).ravel()
        covariance = uncentre_covariance(uncertainty.covariance, away)[np.ix_(kept, kept)]
        df = uncertainty.df if uncertainty.kind in ("cluster", "sampling") else None
        return _Estimates(values.ravel()[kept], covariance, None if df is None else float(np.nanmin(df)))


def is_testable(record: Record) -> bool:
    return record.uncertainty is not None and record.statistics.method != "penalised"


def coefficient_changes(scorer: Scorer, sample: Sample) -> tuple[pl.DataFrame | None, list[Finding]]:
    """Wald tests: of all the terms together, and then of each, corrected for their number."""
    record = scorer.record
    if not is_testable(record):
        return None, [Finding("coefficients_untested", "info", variant="penalised")]
    sample, findings = _rows_to_fit(scorer.design, sample, record.recipe.seed)
    try:
        refitted = _refitted(scorer, sample)
    except OddsmithError as error:
        return None, [Finding("coefficients_untested", "info", [], {"reason": str(error)}, "unfitted")]
    if refitted is None:
        return None, [
            Finding("coefficients_untested", "info", [], {"parameters": record.statistics.parameters})
        ]
    before = _Estimates.of(record, scorer.positions, scorer.averages)
    now = _Estimates.of(refitted, np.arange(len(scorer.positions)), scorer.averages)
    terms = _comparable(scorer, refitted)
    rows = [{"term": name} | _wald(before, now, own, len(terms)) for name, own in terms.items()]
    rows.sort(key=lambda row: row.get("p_value", 1.0))
    # One-vs-rest models have no covariance between their equations.
    if terms and record.outcome.link != "ovr":
        rows.insert(0, {"term": ALL_TERMS} | _wald(before, now, np.concatenate(list(terms.values())), 1))
    table = pl.DataFrame(rows, _SCHEMA)
    if changed := table.filter("changed")["term"].to_list():
        findings += _change_findings(record, changed, _moves_predictions(record, refitted, sample))
    return table, findings


def _moves_predictions(record: Record, refitted: Record, sample: Sample) -> bool:
    """Materially and beyond chance, by a chi-squared distance to which no wild row can add much."""

    def probabilities(own: Record) -> Floats:
        scores = intrinsic_scores(own, sample)
        return np.asarray(expit([scores, -scores]) if scores.ndim == 1 else np.exp(scores))

    before, now = probabilities(record), probabilities(refitted)
    distances = (2 * (now - before) ** 2 / np.maximum(now + before, 1e-300)).sum(axis=0)
    rates = np.average(now, axis=1, weights=sample.weights)
    chance = sum(own.statistics.parameters / own.statistics.individuals for own in (record, refitted))
    least = _TIMES_CHANCE * chance + _LEAST_MOVE**2 * (1 - rates @ rates) / 2
    return bool(np.average(distances, weights=sample.weights) > least)


def _change_findings(record: Record, changed: list[str], is_material: bool) -> list[Finding]:
    if not is_material:
        return [Finding("coefficients_differ", "info")]
    named = [name for name in changed if name != ALL_TERMS]
    columns = [column for term in record.design.terms if term.name in named for column in term.columns]
    variant = None if named else "jointly"
    finding = Finding(
        "coefficients_changed", "warning", list(dict.fromkeys(columns)), {"terms": named}, variant
    )
    return (
        [finding, Finding("coefficients_optimistic", "info")] if record.statistics.optimistic else [finding]
    )


def _rows_to_fit(design: Design, sample: Sample, seed: int) -> tuple[Sample, list[Finding]]:
    """Those with a value for every term."""
    most, findings = max(_LEAST_ROWS, _MOST_VALUES // max(len(design.variables), 1)), []
    if len(sample) > most:
        sample = sample.take(some_rows(len(sample), most, seed))
        findings.append(Finding("outcomes_sampled", "info", [], {"rows": most}, "coefficients"))
    known = np.ones(len(sample), bool)
    binned = {own.column: own for term in design.terms for own in term.factors if isinstance(own, Bins)}
    for name, variable in design.variables.items():
        values = sample.columns[name]
        if name in binned:
            known &= binned[name].places(values, variable) >= 0
        if variable.role == "number":
            known &= ~np.isinf(as_numbers(values)) if name in binned else np.isfinite(as_numbers(values))
        elif name not in binned:
            known &= variable.places(as_labels(values)) >= 0
    return sample if known.all() else sample.take(np.flatnonzero(known)), findings


def _refitted(scorer: Scorer, sample: Sample) -> Record | None:
    """None where some class has fewer individuals than an equation has coefficients."""
    record, design = scorer.record, scorer.design
    counts = record.family.class_totals(sample.outcome, sample.individuals)
    if counts.min() < max(design.width, _LEAST_EVENTS):
        return None
    recipe = msgspec.structs.replace(
        record.recipe,
        method="firth" if record.statistics.method == "firth" else "auto",
        cluster=None if sample.sampling.clusters is None else record.recipe.cluster,
    )
    sample = replace(sample, sampling=sample.sampling.normalise())
    with single_threaded_blas():
        return fit_design(Job(recipe, Plan(design.variables, []), record.outcome), design, sample).record


def _comparable(scorer: Scorer, refitted: Record) -> dict[str, Ints]:
    """Each term's places among the estimates, where both fits estimate the same thing.

    A level that is absent only loses its coefficient. Any other column that the new rows alias changes the
    meaning of those that it repeats, and of the intercept.
    """
    design = scorer.design
    dropped_before = np.isin(scorer.positions, scorer.record.aliased)
    dropped_now = np.isin(np.arange(design.width), refitted.aliased)
    spans = {INTERCEPT: range(1)} | design.spans
    unsettled = np.flatnonzero((dropped_now != dropped_before) & (refitted.averages != 0))
    if len(unsettled):
        repeated = {
            name for own in refitted.findings if own.code == "aliased" for name in own.values["repeats"]
        }
        tainted = {
            own.term
            for place, own in enumerate(design.coefficients)
            if place in unsettled or str(own) in repeated
        }
        spans = {name: span for name, span in design.spans.items() if name not in tainted}
    kept = {name: np.array(span)[~(dropped_before | dropped_now)[span]] for name, span in spans.items()}
    equations = design.width * np.arange(len(refitted.coefficients))[:, None]
    return {name: (own + equations).ravel() for name, own in kept.items() if len(own)}


def _wald(before: _Estimates, now: _Estimates, places: Ints, tests: int) -> dict[str, Any]:
    size, block = len(places), np.ix_(places, places)
    row: dict[str, Any] = {"df": size}
    if size == 1:
        row |= {"before": before.values[places[0]], "now": now.values[places[0]]}
    covariance = before.covariance[block] + now.covariance[block]
    df = min((own.df for own in (before, now) if own.df is not None), default=None)
    scale = np.sqrt(covariance.diagonal())
    if (df is not None and df <= size) or not scale.all():
        return row
    change = (now.values - before.values)[places] / scale
    statistic = (
        change
        @ np.linalg.pinv(covariance / np.outer(scale, scale), hermitian=True, rtol=size * 2.2e-16)
        @ change
    )
    if df is None:
        log_p = chi_square_log_p(statistic, np.array(size, float))
    else:  # Hotelling's test, since the covariance rests on few clusters.
        log_p = f_log_p(
            statistic * (df - size + 1) / (df * size), np.array(size, float), np.array(df - size + 1)
        )
    corrected = min(1.0, float(p_value(log_p)) * tests)
    return row | {"chi_square": statistic, "p_value": corrected, "changed": corrected < SIGNIFICANCE}
