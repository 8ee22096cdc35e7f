"""Estimates a posed design and writes the result down as a record."""

import numpy as np
from scipy.special import xlogy

from oddsmith.arrays import Floats
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design
from oddsmith.engine.rows import Block
from oddsmith.engine.solvers.maximum_likelihood import intercept_only
from oddsmith.findings import Finding
from oddsmith.fitting.estimate import Estimation, likelihood_estimate
from oddsmith.fitting.job import Job, ModelMatrix, check_spread, model_matrix
from oddsmith.fitting.penalised import penalised_estimate
from oddsmith.measures.calibrators import Calibrator, Linear
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import FORMAT, Record, Statistics, uncentre
from oddsmith.version import __version__


def fit_design(job: Job, design: Design, sample: Sample) -> FitResult:
    """Fit a design that is already learnt to rows that have no gaps."""
    return fit_posed(model_matrix(job, design, sample))


def fit_posed(posed: ModelMatrix) -> FitResult:
    job, centre = posed.job, posed.layout.centre
    if not job.quick:
        check_spread(posed.design, posed.layout)
    estimate = penalised_estimate(posed) if job.recipe.penalty else likelihood_estimate(posed)
    findings = list(estimate.findings)
    if job.recipe.class_weight:
        findings.append(Finding("class_weighted", "info"))
    record = Record(
        format=FORMAT,
        package_version=__version__,
        outcome=job.outcome,
        design=posed.design,
        coefficients=uncentre(estimate.centred, centre),
        aliased=estimate.aliased,
        centre=centre,
        averages=_averages(posed) if posed.averages is None else posed.averages,
        uncertainty=estimate.uncertainty,
        calibration=_true_rate(posed, estimate),
        statistics=_statistics(posed, estimate),
        findings=findings,
        recipe=job.recipe,
    )
    return FitResult(
        record,
        job.plan,
        posed.sample,
        estimate.solved,
        history=estimate.history,
        path=estimate.path,
        procedure=job.procedure,
    )


def _averages(posed: ModelMatrix) -> Floats:
    sums: Floats = posed.rows.fold(column_sums)
    return sums / float(sums[0]) + posed.layout.centre


def column_sums(block: Block) -> Floats:
    return block.matrix.transpose_matvec(block.weigh(np.ones(len(block))))


def _true_rate(posed: ModelMatrix, estimate: Estimation) -> list[Calibrator]:
    """Class weights and Firth's penalty both move the mean prediction off the event rate. This moves it back."""
    if not posed.job.recipe.class_weight and estimate.firth_loss is None:
        return []
    shift = float(intercept_only(posed.rows, estimate.centred[0]).coefficients[0])
    return [Linear("class_weight" if posed.job.recipe.class_weight else "firth", shift)]


def _null_loss(posed: ModelMatrix) -> float:
    if posed.job.recipe.offset:
        return intercept_only(posed.weighted_rows).loss
    factors, totals = posed.class_factors, posed.totals.class_weights
    totals = totals if factors is None else totals * factors
    cells = np.concatenate([totals, totals.sum() - totals]) if posed.job.outcome.link == "ovr" else totals
    return -float(xlogy(cells, cells / totals.sum()).sum())


def _statistics(posed: ModelMatrix, estimate: Estimation) -> Statistics:
    recipe, totals, uncertainty = posed.job.recipe, posed.totals, estimate.uncertainty
    pseudo = recipe.weight_type == "sampling" or recipe.class_weight or posed.job.outcome.link == "ovr"
    clustered = uncertainty is not None and uncertainty.kind == "cluster"
    return Statistics(
        method="penalised" if recipe.penalty else "ml" if estimate.firth_loss is None else "firth",
        rows_read=totals.rows,
        rows_used=totals.rows,
        observations=totals.observations,
        class_counts=totals.class_counts.tolist(),
        parameters=int(np.count_nonzero(estimate.centred))
        if recipe.penalty
        else len(estimate.centred) * (posed.design.width - len(estimate.aliased)),
        log_likelihood=totals.constant - estimate.loss,
        null_log_likelihood=totals.constant - _null_loss(posed),
        saturated_log_likelihood=totals.constant + totals.saturated,
        penalised_log_likelihood=None
        if estimate.firth_loss is None
        else totals.constant - estimate.firth_loss,
        has_likelihood=not (pseudo or recipe.penalty),
        iterations=max(0, len(estimate.history) - 1),
        strength=estimate.strength,
        clusters=int(uncertainty.df[0]) + 1
        if clustered and uncertainty and uncertainty.df is not None
        else None,
    )


def with_findings(fitted: FitResult, earlier: list[Finding]) -> FitResult:
    return fitted.with_record(findings=earlier + fitted.record.findings) if earlier else fitted
