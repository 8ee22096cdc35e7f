"""Have the coefficients changed? The same design is fitted to the new rows, and both covariances count."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from oddsmith.arrays import Floats, Ints
from oddsmith.design.learning import Plan
from oddsmith.design.sample import Sample
from oddsmith.design.terms import INTERCEPT, Design
from oddsmith.design.variables import as_labels, as_numbers
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.symmetric import Symmetric, submatrix
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.fitting.job import Job
from oddsmith.fitting.pipeline import fit_design
from oddsmith.inference.hypotheses import ALL_TERMS, TestResult, hypothesis_table
from oddsmith.measures.subsampling import some_rows
from oddsmith.messages import in_every_language
from oddsmith.model.recipe import SURVEY_ROLES
from oddsmith.model.record import Record, uncentre_covariance
from oddsmith.model.scoring.known_outcomes import intrinsic_scores
from oddsmith.model.scoring.recalibration import population_shift
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.model.scoring.unseen import mask_unseen
from oddsmith.monitor.binning import own_bins
from oddsmith.monitor.rule import SIGNIFICANCE
from oddsmith.monitor.shrinkage import expected_shrinkage
from oddsmith.threads import single_threaded_blas

# Beyond this many values, the test is run on a random sample of the rows.
_MOST_VALUES = 6_000_000
_LEAST_ROWS = 50_000
_LEAST_EVENTS = 10
# With heavy tails, chance alone moves the predictions up to twice as far as the covariances say.
_TIMES_CHANCE = 2.5
_LEAST_MOVE = 0.1  # In log-odds.
_LEAST_PIVOT = 1e-9  # With a smaller one, a covariance may be singular but for rounding.
_TINY, _EPSILON = np.finfo(np.float64).tiny, np.finfo(np.float64).eps
_TEST = {"chi_square": float, "df": int, "p_value": float, "changed": bool}
_SCHEMA = {"term": str, "before": float, "now": float, **_TEST}


@dataclass(frozen=True)
class _CoefficientEstimates:
    """Equations end to end, with intercepts at the average training row. `shrinkage` is a move that is no change."""

    values: Floats
    covariance: Symmetric
    df: float | None
    shrinkage: Floats | float = 0.0

    @staticmethod
    def of(record: Record, positions: Ints, averages: Floats) -> "_CoefficientEstimates":
        assert record.uncertainty is not None
        uncertainty = record.uncertainty
        values = record.centred_coefficients
        away = record.centre.copy()
        away[positions] -= averages
        away[0] = 0.0
        values[:, 0] -= values @ away
        kept = (positions + len(away) * np.arange(len(values))[:, None]).ravel()
        covariance = submatrix(uncentre_covariance(uncertainty.covariance, away), kept)
        df = uncertainty.df if uncertainty.kind in ("cluster", "sampling", "survey") else None
        return _CoefficientEstimates(
            values.ravel()[kept], covariance, None if df is None else float(np.nanmin(df))
        )


def is_testable(record: Record) -> bool:
    return record.uncertainty is not None and record.statistics.method != "penalised"


def coefficient_changes(scorer: Scorer, sample: Sample) -> tuple[pl.DataFrame | None, list[Finding]]:
    """Wald tests: of all the terms together, and then of each, corrected for their number."""
    with single_threaded_blas():
        return _test_changes(scorer, sample)


def _test_changes(scorer: Scorer, sample: Sample) -> tuple[pl.DataFrame | None, list[Finding]]:
    record = scorer.record
    if not is_testable(record):
        return _no_test("penalised" if record.recipe.penalty else "given")
    if record.blanks and record.statistics.imputations:
        return _no_test("blanks")
    if record.family.supports("groups") and sample.sampling.clusters is None:
        return _no_test("groups", column=record.recipe.grouping)
    findings = []
    most = max(_LEAST_ROWS, _MOST_VALUES // max(len(scorer.design.variables), 1))
    if len(sample) > most:
        sample = sample.take(some_rows(len(sample), most, record.recipe.seed))
        findings.append(Finding("outcomes_sampled", "info", [], {"rows": most}, "coefficients"))
    sample = _complete_rows(scorer.design, sample)
    class_counts = record.family.class_totals(sample.outcome, sample.individuals)
    if class_counts.min() < max(scorer.design.width, _LEAST_EVENTS):
        return _no_test(parameters=record.statistics.parameters)
    try:
        refit = _fit_same_design(scorer, sample)
    except OddsmithError as error:
        return _no_test("unfitted", reason=in_every_language(error))
    # The refit knows nothing of a level that the batch lacks, so the intercepts are compared without it.
    is_absent = np.isin(np.arange(scorer.design.width), refit.aliased) & (refit.averages == 0)
    averages = np.where(is_absent, 0.0, scorer.averages)
    before = _CoefficientEstimates.of(record, scorer.positions, averages)
    now = _CoefficientEstimates.of(refit, np.arange(len(scorer.positions)), averages)
    if record.recipe.scaling:
        shrinkage = expected_shrinkage(scorer, before.values, before.covariance.diagonal(), now.values)
        before = replace(before, shrinkage=shrinkage)
    terms = _comparable_places(scorer, refit)
    rows = [{"term": name} | _test_change(before, now, places, len(terms)) for name, places in terms.items()]
    rows.sort(key=lambda row: row.get("p_value", 1.0))
    if terms and record.family.supports("likelihood"):
        every_place = np.concatenate(list(terms.values()))
        rows.insert(0, {"term": ALL_TERMS} | _test_change(before, now, every_place, 1))
    table = pl.DataFrame(rows, _SCHEMA)
    if changed := table.filter("changed")["term"].to_list():
        findings += _change_findings(record, changed, _moves_predictions(record, refit, sample))
    return table, findings


def _no_test(variant: str | None = None, **values: Any) -> tuple[None, list[Finding]]:
    return None, [Finding("coefficients_untested", "info", [], values, variant)]


def _moves_predictions(record: Record, refit: Record, sample: Sample) -> bool:
    """Whether they move materially and beyond chance, by a chi-squared distance that no wild row can swamp."""

    def class_probabilities(model: Record) -> Floats:
        scores = intrinsic_scores(model, sample) + population_shift(model.calibration)
        return np.asarray(np.exp(scores) if model.family.event is None else expit([scores, -scores]))

    before, now = class_probabilities(record), class_probabilities(refit)
    distances = (2 * (now - before) ** 2 / np.maximum(now + before, _TINY)).sum(axis=0)
    rates = np.average(now, axis=1, weights=sample.weights)
    chance = sum(model.statistics.parameters / model.statistics.individuals for model in (record, refit))
    least = _TIMES_CHANCE * chance + _LEAST_MOVE**2 * (1 - rates @ rates) / 2
    return bool(np.average(distances, weights=sample.weights) > least)


def _change_findings(record: Record, changed: list[str], is_material: bool) -> Iterator[Finding]:
    if not is_material:
        yield Finding("coefficients_differ", "info")
        return
    terms = [name for name in changed if name != ALL_TERMS]
    columns = [column for term in record.design.terms if term.name in terms for column in term.columns]
    variant = None if terms else "jointly"
    yield Finding("coefficients_changed", "warning", list(dict.fromkeys(columns)), {"terms": terms}, variant)
    if record.statistics.optimistic:
        yield Finding("coefficients_optimistic", "info")


def _complete_rows(design: Design, sample: Sample) -> Sample:
    """Those with a value for every term."""
    bins = own_bins(design)
    known = np.ones(len(sample), bool)
    columns = mask_unseen(design, sample.columns)
    for name, variable in design.variables.items():
        values = columns[name]
        if name in bins:
            known &= bins[name].places(values, variable) >= 0
        if variable.role == "number":
            numbers = variable.with_stand_in(as_numbers(values))
            known &= ~np.isinf(numbers) if name in bins else np.isfinite(numbers)
        elif name not in bins:
            known &= variable.places(as_labels(values)) >= 0
    return sample if known.all() else sample.take(np.flatnonzero(known))


def _fit_same_design(scorer: Scorer, sample: Sample) -> Record:
    record, design = scorer.record, scorer.design
    plan = Plan(design.variables, [], has_intercept=record.has_intercept)
    job = Job(record.recipe, plan, record.outcome).with_recipe(
        method="firth" if record.statistics.method == "firth" else "auto",
        cluster=None if sample.sampling.clusters is None else record.recipe.cluster,
        **dict.fromkeys(SURVEY_ROLES),  # Leaving out the strata can only widen the errors.
    )
    return fit_design(job, design, replace(sample, sampling=sample.sampling.normalise())).record


def _comparable_places(scorer: Scorer, refit: Record) -> dict[str, Ints]:
    """Each term's places among the estimates, where both fits estimate the same thing.

    A level that is absent only loses its coefficient. Any other column that the new rows alias changes the
    meaning of those that it repeats, and of the intercept. The intercept of rows that were sampled by outcome
    is not the population's.
    """
    design = scorer.design
    dropped_before = np.isin(scorer.positions, scorer.record.aliased)
    dropped_now = np.isin(np.arange(design.width), refit.aliased)
    has_intercept = (
        refit.has_intercept
        and refit.family.supports("absolute_risk")
        and not population_shift(scorer.record.calibration)
    )
    spans = {INTERCEPT: range(1)} | design.spans if has_intercept else design.spans
    if len(aliased_once := np.flatnonzero((dropped_now != dropped_before) & (refit.averages != 0))):
        aliases = [finding for finding in refit.findings if finding.code == "aliased"]
        repeated = {name for finding in aliases for name in finding.values["repeats"]}
        redefined = {design.coefficients[place].term for place in aliased_once}
        redefined |= {coefficient.term for coefficient in design.coefficients if str(coefficient) in repeated}
        spans = {name: span for name, span in design.spans.items() if name not in redefined}
    kept = {name: np.array(span)[~(dropped_before | dropped_now)[span]] for name, span in spans.items()}
    equations = design.width * np.arange(len(refit.coefficients))[:, None]
    return {name: (places + equations).ravel() for name, places in kept.items() if len(places)}


def _test_change(
    before: _CoefficientEstimates, now: _CoefficientEstimates, places: Ints, tests: int
) -> dict[str, Any]:
    """A row of the table."""
    size = len(places)
    row: dict[str, Any] = {"df": size}
    if size == 1:
        row |= {"before": before.values[places[0]], "now": now.values[places[0]]}
    covariance = submatrix(before.covariance, places) + submatrix(now.covariance, places)
    df = min((fit.df for fit in (before, now) if fit.df is not None), default=None)
    errors = np.sqrt(covariance.diagonal())
    if (df is not None and df <= size) or not errors.all():
        return row
    chi_square = _squared_distance((now.values - before.values - before.shrinkage)[places], covariance)
    result = TestResult("wald", chi_square, size)
    if df is not None:  # Hotelling's test, since the covariance rests on few clusters.
        result = TestResult("wald_f", chi_square * (df - size + 1) / (df * size), size, df - size + 1)
    p_value = min(1.0, hypothesis_table([result])["p_value"].fill_null(1.0).item() * tests)
    return row | {"chi_square": chi_square, "p_value": p_value, "changed": p_value < SIGNIFICANCE}


def _squared_distance(change: Floats, covariance: Symmetric) -> float:
    """Unlike `joint_wald_test` it takes a generalised inverse where need be, as sandwiches may be singular."""
    if (factor := cholesky(covariance)) and factor.smallest_pivot() > _LEAST_PIVOT:
        return float(change @ factor.solve(change))
    errors = np.sqrt(covariance.diagonal())
    z, correlation = change / errors, np.asarray(covariance) / np.outer(errors, errors)
    return float(z @ np.linalg.pinv(correlation, hermitian=True, rtol=len(z) * _EPSILON) @ z)
