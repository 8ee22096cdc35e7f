"""From a table to a fit: prepare the rows, learn the design, estimate, and record.

Each step calls the next. Rows in memory, in a scratch file, on a cluster and in a resample all take them.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from oddsmith.design.learning import learn_design
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design
from oddsmith.fitting.bounded import bounded_estimate
from oddsmith.fitting.empty_cells import note_empty_cells
from oddsmith.fitting.estimate import Estimation, likelihood_estimate
from oddsmith.fitting.impute.imputation import Imputation, plan_imputation
from oddsmith.fitting.impute.telling_blanks import learn_blanks, with_telling_columns
from oddsmith.fitting.job import Job
from oddsmith.fitting.model_matrix import ModelMatrix, TrainingRows, model_matrix
from oddsmith.fitting.named_limits import check_level_names, check_term_names
from oddsmith.fitting.penalised import penalised_estimate
from oddsmith.fitting.prepare.training import Training
from oddsmith.fitting.recording import record_fit
from oddsmith.fitting.repeated_indicators import (
    repeated_however_imputed,
    repeated_indicators,
    without_indicators,
)
from oddsmith.fitting.selection import note_selection, select_terms
from oddsmith.fitting.size_limits import check_spread
from oddsmith.fitting.storage import read_and_prepare
from oddsmith.fitting.unused_options import unused_option_findings
from oddsmith.memory import Memory
from oddsmith.model.fitted import FitResult, Procedure
from oddsmith.model.recipe import Recipe
from oddsmith.tables.types import ReadOptions
from oddsmith.threads import single_threaded_blas


def fit_data(
    data: Any,
    recipe: Recipe,
    reading: ReadOptions | None = None,
    memory: Memory = None,
    client: Any = None,
    procedure: Procedure | None = None,
) -> FitResult:
    """1. Read the data, give each column its role, settle the outcome, and leave out the rows that cannot be used.

    `storage.py` chooses where the rows live. In memory, the work is `prepare_table` in `prepare/training.py`.
    """
    return fit_training(read_and_prepare(data, recipe, reading, memory, client), procedure)


def fit_training(training: Training, procedure: Procedure | None = None) -> FitResult:
    """Steps 2 to 5, and then a note of where the rows came from."""
    check_term_names(training.job.recipe, training.job.plan)
    with single_threaded_blas():
        fitted = training.add_provenance(fit_rows(replace(training.job, procedure=procedure), training.rows))
        fitted = fitted if fitted.imputed else learn_blanks(fitted)
    check_level_names(training.job.recipe, fitted.record.design)
    return fitted.with_findings(unused_option_findings(fitted))


def fit_rows(job: Job, rows: TrainingRows) -> FitResult:
    """2. Learn the design: codes, levels, knots and words. A resample starts here, so all that follows is validated."""
    if job.procedure:  # `scorecards.procedure.fit_scorecard` learns bins instead, and then calls `fit_terms`.
        return job.procedure(job, rows)
    design, findings = learn_design(job.plan, rows, safeguards=job.recipe.safeguards)
    fitted = _fit_without_repeats(job, design, rows).with_findings(findings)
    return learn_blanks(fitted) if fitted.imputed else fitted


def _fit_without_repeats(job: Job, design: Design, rows: TrainingRows) -> FitResult:
    """Starts again without any indicators that repeat other columns, each time with fewer, until none does."""
    offered, imputation, dropped = plan_imputation(job, design, rows)
    repeated, shared = repeated_however_imputed(job, offered, imputation.sample) if imputation else ({}, [])
    if not repeated:
        fitted = fit_terms(job, offered, rows, imputation)
        # Others repeat only with the gaps as they were imputed.
        repeated, shared = repeated_indicators(fitted)
        if not repeated:
            return note_empty_cells(fitted.with_findings(dropped), rows)
    return _fit_without_repeats(job, without_indicators(design, repeated), rows).with_findings(shared)


def fit_terms(
    job: Job, offered: Design, rows: TrainingRows, imputation: Imputation | None = None
) -> FitResult:
    """3. Select among the terms, if asked. With gaps, fit each imputed set and pool the fits."""
    design = select_terms(job, offered, _sets_for_selection(job, imputation) if imputation else [rows])
    fitted = imputation.pool(design, fit_design) if imputation else fit_design(job, design, rows)
    if imputation and job.recipe.safeguards and design.variables.keys() < offered.variables.keys():
        wider = with_telling_columns(fitted, offered)
        fitted = fitted if wider == design else imputation.pool(wider, fit_design)
    return note_selection(fitted, offered)


def _sets_for_selection(job: Job, imputation: Imputation) -> Iterator[Sample]:
    """P-values are pooled over all the sets, as those of the fit will be. Otherwise a few sets vote."""
    return imputation.sets() if job.recipe.select == "p" else imputation.leading_sets()


def fit_design(job: Job, design: Design, rows: TrainingRows) -> FitResult:
    """4. Encode the rows as a model matrix. Stored rows are encoded part by part, in each of the solver's passes."""
    if isinstance(rows, Sample):
        return fit_matrix(model_matrix(job, design, rows))
    return rows.fit(job, design, fit_matrix)  # `StoredRows`, in `large/stored_rows.py`.


def fit_matrix(matrix: ModelMatrix) -> FitResult:
    """5. Estimate, and write the result down as a `Record`, which is the model file."""
    if not matrix.job.quick:
        check_spread(matrix.design, matrix.layout)
    return record_fit(matrix, estimate(matrix))


def estimate(matrix: ModelMatrix) -> Estimation:
    """The family poses a `Problem` for each of its models, and a solver in `engine.solvers` minimises it.

    With a penalty that is `dispatch.solve`. Without, it is `maximum_likelihood.maximise` and, under separation,
    `maximise_firth`; both take their steps by `newton`.
    """
    if matrix.job.recipe.penalty:
        return penalised_estimate(matrix)
    return bounded_estimate(matrix) if matrix.job.recipe.bounds else likelihood_estimate(matrix)
