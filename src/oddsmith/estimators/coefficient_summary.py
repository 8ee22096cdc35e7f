"""The coefficient table of a fitted estimator, from the rows that it was fitted on."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.sampling import SamplingDesign
from oddsmith.design.terms import INTERCEPT, Coefficient
from oddsmith.engine.bounds import hold_coefficients
from oddsmith.engine.conditioning import Basis, find_basis
from oddsmith.engine.optimum import Optimum
from oddsmith.engine.problem import Problem
from oddsmith.engine.solvers.first_order import decrement
from oddsmith.engine.solvers.newton import newton
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.engine.symmetric import Symmetric
from oddsmith.errors import ConvergenceError, OddsmithError, require_choice
from oddsmith.estimators.arguments import TrainingArrays
from oddsmith.estimators.column_limits import column_names
from oddsmith.estimators.parameters import Strength, settings_of
from oddsmith.estimators.solving import StoredFit, penalty_of, problems_of
from oddsmith.inference.coefficients import odds_ratio_columns, term_table, wald_columns
from oddsmith.inference.covariance import uncertainty_of
from oddsmith.model.recipe import CovarianceKind
from oddsmith.model.record import uncentre_covariance
from oddsmith.threads import single_threaded_blas

_MOST_COEFFICIENTS = 5000  # Their covariance takes 200 MB.
# The rows are the fit's if its coefficients are this near their optimum, with a margin for the solver's estimate.
_LEAST_DISTANCE, _DECREMENT_MARGIN = 1e-5, 10


def summary_table(
    estimator: Any,
    fit: StoredFit,
    coefficients: Floats,
    training: TrainingArrays,
    weight_type: str,
    level: float,
) -> pl.DataFrame:
    require_choice("weight_type", weight_type, ("frequency", "sampling"))
    strength = Strength(fit["C"], fit["l1_ratio"])
    settings = settings_of(estimator, training.classes, [strength])
    kind, observations = _covariance_kind(estimator, training, weight_type)
    frequency = training.sample_weight if weight_type == "frequency" else None
    problems = problems_of(training, settings, SamplingDesign(frequency=frequency))
    penalty = penalty_of(strength, settings, problems[0].width)
    problems = [replace(problem, penalty=penalty) for problem in problems]
    try:
        with single_threaded_blas():
            points = _check_optima(estimator, fit["rows"], coefficients, training, problems)
            parts = [_estimates(*pair, kind, observations) for pair in zip(problems, points, strict=True)]
    except ConvergenceError as error:
        # The engine's own advice names an option of `oddsmith.fit`, which an estimator lacks.
        raise ConvergenceError(f"summary_{error.code}", **error.values) from None
    estimates, errors = np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])
    df = parts[0][2]
    is_tested = problems[0].is_unpenalised
    degrees = None if df is None else np.full(estimates.size, df)
    columns = wald_columns(estimates.ravel(), errors.ravel(), level, degrees, tested=is_tested)
    columns |= odds_ratio_columns(columns) | ({} if degrees is None else {"df": degrees})
    names = [Coefficient(name, None) for name in [INTERCEPT, *column_names(estimator)]]
    classes = settings.family.equation_labels(len(estimates))
    shown = ~np.isnan(estimates)
    shown[:, 0] = estimator.fit_intercept
    table = term_table(names, classes, columns).filter(shown.ravel())
    is_posterior = not is_tested and np.isfinite(errors).any()
    return table.with_columns(interval=pl.lit("approximate posterior")) if is_posterior else table


def _check_optima(
    estimator: Any, rows: int, coefficients: Floats, training: TrainingArrays, problems: list[Problem]
) -> Floats:
    """Each problem's estimates, which are the optimum of the data that they were fitted on and of no other."""
    if len(training.outcome) != rows:
        raise OddsmithError("summary_other_rows", rows=len(training.outcome), expected=rows)
    if not np.array_equal(training.classes, estimator.classes_):
        raise OddsmithError("summary_other_classes", classes=list(map(repr, training.classes.tolist())))
    points = problems[0].layout.centre_intercepts(coefficients).reshape(len(problems), -1)
    stopping = Stopping(distance=max(estimator.tol, _LEAST_DISTANCE))
    for problem, point in zip(problems, points, strict=True):
        here = problem.evaluate(point, False)
        enough = stopping.enough(problem, here.loss)
        if decrement(problem, point, here, stopping) > _DECREMENT_MARGIN * enough:
            raise OddsmithError("summary_other_values")
    return points


def _covariance_kind(
    estimator: Any, training: TrainingArrays, weight_type: str
) -> tuple[CovarianceKind, float]:
    """The kind of covariance that the weights call for, and the number of observations."""
    weights = training.sample_weight
    if weights is not None and weight_type == "sampling":
        return "sampling", float(np.count_nonzero(weights))
    if weights is not None and (weights != np.round(weights)).any():
        raise OddsmithError("summary_fractional_weights")
    observations = len(training.outcome) if weights is None else weights.sum()
    has_likelihood = estimator.class_weight is None and not estimator.soft_labels
    return "model" if has_likelihood else "HC0", float(observations)


def _uncentre(problem: Problem, centred: Floats, covariance: Symmetric | None) -> tuple[Floats, Floats]:
    estimates = problem.layout.uncentre_intercepts(centred)
    if covariance is None:
        return estimates, np.full(estimates.shape, np.nan)
    variances = uncentre_covariance(covariance, problem.layout.centre).diagonal()
    return estimates, np.sqrt(np.maximum(variances, 0.0)).reshape(estimates.shape)


def _estimates(
    problem: Problem, point: Floats, kind: CovarianceKind, observations: float
) -> tuple[Floats, Floats, float | None]:
    """With errors and df. Unpenalised ones are against the first class, as in `oddsmith.fit`, or NaN if aliased."""
    is_held, bounded = problem.box.holds(point), point
    if not problem.is_unpenalised:
        covariance = problem.posterior_covariance(point) if kind == "model" and not is_held.any() else None
        return *_uncentre(problem, problem.by_equation(point), covariance), None
    if problem.size > _MOST_COEFFICIENTS:
        raise OddsmithError("summary_too_wide", count=problem.size, most=_MOST_COEFFICIENTS)
    source = hold_coefficients(problem.source, is_held, point)
    plain = replace(problem.without_penalty(), source=source, bounds=None)
    if problem.intercept:
        plain = replace(plain, conditioning=find_basis(plain.source, plain.layout))
    elif is_held.any():
        free = np.flatnonzero(~is_held)
        plain = replace(plain, conditioning=Basis(plain.width, free, plain.layout.scale[free]))
    basis, point = plain.basis, problem.against_reference(point).ravel()
    if not basis.is_identity:
        # Another solver may have shared a coefficient among aliased columns, so estimate it afresh.
        point = newton(plain, plain.null_start()).require_convergence().coefficients
    uncertainty, _ = uncertainty_of(Optimum(plain, point, plain.hessian(point)), kind, observations)
    centred, held = plain.in_layout(point), np.flatnonzero(is_held)
    centred[:, held] = bounded[held]
    estimates, errors = _uncentre(problem, centred, uncertainty.covariance)
    estimates[:, [place for place in basis.aliased if place not in held]] = np.nan
    errors[:, held] = np.nan
    if uncertainty.df is None:
        return estimates, errors, None
    return estimates, errors, float(uncertainty.df[0]) + (0 if problem.intercept else plain.equations)
