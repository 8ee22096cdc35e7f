"""Writes an estimation down as a record."""

from dataclasses import replace

import msgspec
import numpy as np

from oddsmith.arrays import Floats
from oddsmith.findings import Finding
from oddsmith.fitting.estimate import (
    Estimation,
    covariance_kind,
    find_overdispersion,
    rate_correction,
    with_dispersion,
)
from oddsmith.fitting.group_record import with_groups
from oddsmith.fitting.model_matrix import ModelMatrix, column_sums
from oddsmith.inference.validity import likelihood_obstacle
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import FORMAT, Record, Statistics
from oddsmith.version import __version__


def record_fit(matrix: ModelMatrix, estimation: Estimation) -> FitResult:
    job = matrix.job
    if job.recipe.penalty and not job.quick:
        estimation = _allow_for_dependence(matrix, estimation)
    weighting = [Finding("class_weighted", "info")] if job.recipe.class_weight else []
    record = Record(
        format=FORMAT,
        package_version=__version__,
        outcome=job.outcome,
        design=matrix.design,
        coefficients=matrix.layout.uncentre_intercepts(estimation.centred),
        has_intercept=matrix.layout.has_intercept,
        aliased=estimation.aliased,
        on_bound=estimation.on_bound,
        centre=matrix.layout.centre,
        averages=_averages(matrix) if matrix.averages is None else matrix.averages,
        uncertainty=estimation.uncertainty,
        calibration=rate_correction(matrix, estimation),
        statistics=_statistics(matrix, estimation),
        findings=estimation.findings + weighting,
        recipe=job.recipe,
    )
    if estimation.optima and matrix.family.loss.nuisance:
        optimum = estimation.optima[0]
        record = msgspec.structs.replace(
            record, nuisance=optimum.problem.nuisance(optimum.coefficients).tolist()
        )
    if matrix.family.supports("groups"):
        record = with_groups(record, matrix, estimation.optima[0])
    sample = matrix.sample
    if job.recipe.trials and not estimation.dispersion:
        sample = sample.with_sampling(has_binomial_trials=True)
    fitted = FitResult(record, job.plan, sample, estimation.optima, procedure=job.procedure)
    return replace(fitted, history=estimation.history, path=estimation.path)


def _allow_for_dependence(matrix: ModelMatrix, estimation: Estimation) -> Estimation:
    """A ridge's posterior takes the rows for independent, so it goes where they were found not to be."""
    if dispersion := find_overdispersion(
        matrix, estimation.centred, int(np.count_nonzero(estimation.centred))
    ):
        estimation = with_dispersion(matrix, estimation, dispersion)
    if covariance_kind(matrix) == "model" and not estimation.dispersion:
        return estimation
    findings = [finding for finding in estimation.findings if finding.code != "posterior_intervals"]
    return replace(estimation, uncertainty=None, findings=findings)


def _averages(matrix: ModelMatrix) -> Floats:
    sums: Floats = matrix.rows.fold(column_sums)
    return sums / float(sums[0]) + matrix.layout.centre


def _null_loss(matrix: ModelMatrix) -> float:
    if not matrix.layout.has_intercept:  # As in R, the null model then has no coefficient at all.
        return matrix.family.loss.evaluate(matrix.rows, np.zeros(matrix.layout.width), False).loss
    if matrix.job.quick and matrix.family.supports(
        "groups"
    ):  # It would take a refit, and no resample reads it.
        return 0.0
    factors, totals = matrix.class_factors, matrix.totals.class_weights
    totals = totals if factors is None else totals * factors
    return matrix.family.loss_without_terms(
        matrix.weighted_rows, totals, has_offset=bool(matrix.job.recipe.offset)
    )


def _statistics(matrix: ModelMatrix, estimation: Estimation) -> Statistics:
    recipe, totals, firth_loss = matrix.job.recipe, matrix.totals, estimation.firth_loss
    if recipe.penalty:
        parameters = int(np.count_nonzero(estimation.centred))
    else:
        parameters = sum(optimum.problem.size for optimum in estimation.optima)
    is_clustered = matrix.sample.sampling.clusters is not None and not matrix.family.supports("groups")
    is_independent = not (is_clustered or estimation.dispersion)
    df = estimation.uncertainty.df if estimation.uncertainty and recipe.is_survey else None
    return Statistics(
        method="penalised" if recipe.penalty else "ml" if firth_loss is None else "firth",
        rows_read=totals.rows,
        rows_used=totals.rows,
        observations=totals.observations,
        class_counts=totals.class_counts.tolist(),
        parameters=parameters,
        log_likelihood=totals.constant - estimation.loss,
        null_log_likelihood=totals.constant - _null_loss(matrix),
        saturated_log_likelihood=totals.constant + totals.saturated,
        penalised_log_likelihood=None if firth_loss is None else totals.constant - firth_loss,
        has_likelihood=is_independent and likelihood_obstacle(recipe, matrix.family) is None,
        iterations=max(0, len(estimation.history) - 1),
        strength=estimation.strength,
        clusters=estimation.clusters,
        design_df=None if df is None else float(df[0]),
        dispersion=estimation.dispersion,
    )
