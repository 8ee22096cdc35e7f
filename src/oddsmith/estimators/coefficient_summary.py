"""The coefficient table of a fitted estimator, from the rows that it was fitted on."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.sampling import SamplingDesign
from oddsmith.design.terms import INTERCEPT, Coefficient
from oddsmith.engine.conditioning import find_basis
from oddsmith.engine.optimum import Optimum
from oddsmith.engine.problem import Problem
from oddsmith.engine.solvers.first_order import decrement
from oddsmith.engine.solvers.newton import newton
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.errors import OddsmithError, require_choice
from oddsmith.estimators.alerts import column_names
from oddsmith.estimators.arguments import TrainingArrays
from oddsmith.estimators.parameters import Strength, settings_of
from oddsmith.estimators.solving import StoredFit, penalty_of, problems_of
from oddsmith.inference.coefficients import odds_ratio_columns, term_table, wald_columns
from oddsmith.inference.covariance import uncertainty_of
from oddsmith.model.recipe import CovarianceKind
from oddsmith.model.record import uncentre, uncentre_covariance
from oddsmith.threads import single_threaded_blas

_MOST_COEFFICIENTS = 5000


def summary_table(
    estimator: Any, fit: StoredFit, training: TrainingArrays, weight_type: str, level: float
) -> pl.DataFrame:
    require_choice("weight_type", weight_type, ("frequency", "sampling"))
    _require_optimum(fit)
    strength = Strength(fit["C"], fit["l1_ratio"])
    settings = settings_of(estimator, training.classes, [strength])
    kind, observations = _covariance_kind(estimator, training, weight_type)
    frequency = training.sample_weight if weight_type == "frequency" else None
    problems = problems_of(training, settings, SamplingDesign(frequency=frequency))
    penalty = penalty_of(strength, settings, problems[0].width)
    problems = [replace(problem, penalty=penalty) for problem in problems]
    with single_threaded_blas():
        parts = [
            _unpenalised(problem, point, kind, observations)
            if problem.is_unpenalised
            else _penalised(problem, point, kind)
            for problem, point in _fitted_problems(estimator, fit, training, problems)
        ]
    estimates, errors = np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])
    df, is_tested = parts[0][2], bool(np.isinf(fit["C"]))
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


def _require_optimum(fit: StoredFit) -> None:
    if fit["status"] == "averaged":
        raise OddsmithError(
            "With refit=False the coefficients are no fit's own. Pass refit=True for a summary."
        )
    if fit["status"] == "separated":
        raise OddsmithError(
            "The classes are separated, so the estimates and their errors are infinite. Pass a finite C, or use "
            "oddsmith.fit, which applies Firth's method."
        )
    if fit["status"] == "unconverged":
        raise OddsmithError('The fit did not converge. Raise max_iter, or use solver="auto", and fit again.')


def _fitted_problems(
    estimator: Any, fit: StoredFit, training: TrainingArrays, problems: list[Problem]
) -> list[tuple[Problem, Floats]]:
    """The estimates are the optimum of the data that they were fitted on, and of no other."""
    refusal = "summary needs the X, y and sample_weight that this estimator was fitted on, but"
    if len(training.outcome) != fit["rows"]:
        raise OddsmithError(f"{refusal} these have {len(training.outcome):,} rows, not {fit['rows']:,}.")
    if not np.array_equal(training.classes, estimator.classes_):
        raise OddsmithError(f"{refusal} these have the classes {training.classes.tolist()}.")
    points = problems[0].layout.centre_intercepts(fit["coefficients"]).reshape(len(problems), -1)
    pairs = list(zip(problems, points, strict=True))
    stopping = Stopping(distance=max(estimator.tol, 1e-5))
    for problem, point in pairs:
        here = problem.evaluate(point, False)
        if decrement(problem, point, here, stopping) > 10 * stopping.enough(problem, here.loss):
            raise OddsmithError(f"{refusal} on these the gradient at its coefficients is not zero.")
    return pairs


def _covariance_kind(
    estimator: Any, training: TrainingArrays, weight_type: str
) -> tuple[CovarianceKind, float]:
    """With the number of observations."""
    weights = training.sample_weight
    if weights is not None and weight_type == "sampling":
        return "sampling", float(np.count_nonzero(weights))
    if weights is not None and (weights != np.round(weights)).any():
        raise OddsmithError(
            'sample_weight is not in whole numbers, so it does not count rows. Pass weight_type="sampling".'
        )
    observations = len(training.outcome) if weights is None else weights.sum()
    return "model" if estimator.class_weight is None else "HC0", float(observations)


def _in_own_units(problem: Problem, centred: Floats, covariance: Floats | None) -> tuple[Floats, Floats]:
    estimates = uncentre(centred, problem.layout.centre)
    if covariance is None:
        return estimates, np.full(estimates.shape, np.nan)
    variances = uncentre_covariance(covariance, problem.layout.centre).diagonal()
    return estimates, np.sqrt(np.maximum(variances, 0.0)).reshape(estimates.shape)


def _penalised(problem: Problem, point: Floats, kind: CovarianceKind) -> tuple[Floats, Floats, float | None]:
    covariance = problem.posterior_covariance(point) if kind == "model" else None
    return *_in_own_units(problem, problem.by_equation(point), covariance), None


def _unpenalised(
    problem: Problem, point: Floats, kind: CovarianceKind, observations: float
) -> tuple[Floats, Floats, float | None]:
    """Against the first class, as `oddsmith.fit` reports. An aliased column's estimate is NaN."""
    if problem.size > _MOST_COEFFICIENTS:
        raise OddsmithError(
            f"There are {problem.size:,} coefficients, and standard errors are limited to {_MOST_COEFFICIENTS:,}."
        )
    plain = problem.without_penalty()
    if problem.intercept:
        plain = replace(plain, conditioning=find_basis(plain.source, plain.layout))
    basis, point = plain.basis, problem.against_reference(point).ravel()
    if not basis.is_identity:
        # Another solver may have shared a coefficient among aliased columns, so estimate it afresh.
        point = newton(plain, plain.null_start()).require_convergence().coefficients
    information = plain.evaluate(point, True).hessian
    assert information is not None
    uncertainty, _ = uncertainty_of(Optimum(plain, point, information), kind, observations)
    estimates, errors = _in_own_units(problem, plain.in_layout(point), uncertainty.covariance)
    estimates[:, list(basis.aliased)] = np.nan
    if uncertainty.df is None:
        return estimates, errors, None
    return estimates, errors, float(uncertainty.df[0]) + (0 if problem.intercept else plain.equations)
