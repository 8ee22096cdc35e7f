"""Tests of the whole model and of each term, by Wald's statistic or the likelihood ratio."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from oddsmith.arrays import Floats, Ints
from oddsmith.design.terms import Term
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.optimum import Optimum
from oddsmith.errors import require_choice
from oddsmith.inference.coefficients import p_columns
from oddsmith.inference.distributions import chi_square_log_p, f_log_p
from oddsmith.inference.intervals.delta_method import estimates_by_set
from oddsmith.inference.margins import higher_order_terms
from oddsmith.inference.pooling import added_covariance, complete_data_df, d1_df
from oddsmith.inference.validity import ratio_test_obstacle, require_likelihood, require_unpenalised
from oddsmith.messages import Option
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.progress import track
from oddsmith.threads import single_threaded_blas

Test: TypeAlias = Literal["auto", "wald", "lr"]

# Rows times coefficients times refits, beyond which "auto" takes Wald's test, which needs no refit.
_MOST_REFIT_WORK = 2e8


class TestResult(NamedTuple):
    """The statistic is chi-squared or, where there is a `residual_df`, F."""

    test: Literal["wald", "lr", "penalised_lr", "wald_f", "d1"]
    statistic: float
    df: int
    residual_df: float | None = None


def uses_likelihood(fitted: FitResult, test: Test, refits: int = 1) -> bool:
    record = fitted.record
    require_choice("tests", test, ("auto", "wald", "lr"))
    require_unpenalised(record, "test")
    if test == "lr":
        require_likelihood(record, "ratio_test", Option("tests", "wald"))
    if test != "auto":
        return test == "lr"
    work = record.statistics.rows_used * record.coefficients.size * refits
    return ratio_test_obstacle(record) is None and not fitted.is_sampled and work <= _MOST_REFIT_WORK


def wald_test(fitted: FitResult, constraints: Floats, values: Floats | float = 0.0) -> TestResult:
    """That `constraints @ centred coefficients` equals `values`. NaN where the covariance cannot support it."""
    uncertainty, count = fitted.record.uncertainty, len(constraints)
    assert uncertainty is not None
    used = np.flatnonzero(constraints.any(axis=0))
    gaps = constraints @ fitted.record.centred_coefficients.ravel() - values
    covariance = constraints[:, used] @ uncertainty.covariance[np.ix_(used, used)] @ constraints[:, used].T
    added = added_covariance(estimates_by_set(fitted, constraints)) if fitted.imputed else None
    factor = cholesky(covariance if added is None else covariance - added)
    df = None if uncertainty.df is None else complete_data_df(fitted.complete.record)
    if factor is None or (uncertainty.kind == "cluster" and count > (df or 0)):
        return TestResult("wald" if df is None else "wald_f", np.nan, count)
    statistic = float(gaps @ factor.solve(gaps))
    if df is None:
        return TestResult("wald", statistic, count)
    if added is None:
        return TestResult("wald_f", statistic / count, count, df)
    increase = float(np.trace(factor.solve(added))) / count
    return TestResult(
        "d1", statistic / count / (1 + increase), count, d1_df(increase, count, len(fitted.imputed), df)
    )


def ratio_test(optimum: Optimum, constraints: Floats, given: Floats | None = None) -> TestResult:
    """That the constraints are zero, in the model where those `given` are zero already."""

    def loss(held: Floats) -> float:
        return (
            optimum.minimum_at_zero(optimum.in_basis(held)).require_convergence().loss
            if len(held)
            else optimum.loss
        )

    given = constraints[:0] if given is None else given
    with single_threaded_blas():
        statistic = max(0.0, 2 * (loss(np.vstack([constraints, given])) - loss(given)))
    return TestResult("penalised_lr" if optimum.is_firth else "lr", statistic, len(constraints))


def results_table(results: Sequence[TestResult], **labels: Sequence[str]) -> pl.DataFrame:
    statistic, df, residual_df = (
        np.array([own[field] for own in results], np.float64) for field in (1, 2, 3)
    )
    log_p = np.where(
        np.isnan(residual_df), chi_square_log_p(statistic, df), f_log_p(statistic, df, residual_df)
    )
    numbers = {
        "statistic": statistic,
        "df": df.astype(np.int64),
        "residual_df": residual_df,
        **p_columns(log_p),
    }
    texts = labels | {"test": [own.test for own in results]}
    return pl.DataFrame(
        [
            *(pl.Series(name, values, pl.String) for name, values in texts.items()),
            *(pl.Series(name, values, nan_to_null=True) for name, values in numbers.items()),
        ]
    )


def separate_models(record: Record) -> list[range]:
    """The equations that are tested together: all of them, except under one-vs-rest."""
    count = len(record.coefficients)
    return [range(own, own + 1) for own in range(count)] if record.outcome.link == "ovr" else [range(count)]


def class_labels(record: Record, each: int) -> dict[str, list[str]]:
    return (
        {"class": [own for own in record.equations for _ in range(each)]}
        if record.outcome.link == "ovr"
        else {}
    )


def positions_of(record: Record, terms: Sequence[Term], equations: range) -> Ints:
    """Where the terms' estimated coefficients are, with the equations end to end."""
    aliased, design = set(record.aliased), record.design
    own = np.array(
        [place for term in terms for place in design.spans[term.name] if place not in aliased], np.intp
    )
    return np.concatenate([equation * record.coefficients.shape[1] + own for equation in equations])


def selector(positions: Ints, size: int) -> Floats:
    rows = np.zeros((len(positions), size))
    rows[np.arange(len(positions)), positions] = 1.0
    return rows


def model_test(fitted: FitResult, test: Test = "auto") -> pl.DataFrame:
    record, by_likelihood, results = fitted.record, uses_likelihood(fitted, test, refits=0), []
    for equations in separate_models(record):
        positions = positions_of(record, record.design.terms, equations)
        if not len(positions):
            return results_table([])
        if by_likelihood and record.statistics.method == "ml":
            gain = record.statistics.log_likelihood - record.statistics.null_log_likelihood
            results.append(TestResult("lr", 2 * gain, len(positions)))
        else:
            slopes = selector(positions, record.coefficients.size)
            results.append(
                ratio_test(fitted.optima[0], slopes) if by_likelihood else wald_test(fitted, slopes)
            )
    return results_table(results, **class_labels(record, 1))


def term_tests(fitted: FitResult, test: Test = "auto") -> pl.DataFrame:
    """Type II: each term after all the others, except the interactions that contain it."""
    record = fitted.record
    optimum = fitted.optima[0] if uses_likelihood(fitted, test, len(record.design.terms)) else None
    terms = [term for term in record.design.terms if len(positions_of(record, [term], range(1)))]
    above, models, results = higher_order_terms(terms), separate_models(record), []
    for equations in models:
        for term in track(terms, "term_tests", len(terms)):
            own, higher = (positions_of(record, some, equations) for some in ([term], above[term.name]))
            if optimum is None:
                results.append(wald_test(fitted, _unrelated_part(record, own, higher)))
            else:
                results.append(
                    ratio_test(optimum, *(selector(some, record.coefficients.size) for some in (own, higher)))
                )
    labels = class_labels(record, len(terms)) | {"term": [term.name for term in terms] * len(models)}
    return results_table(results, **labels)


def _unrelated_part(record: Record, own: Ints, higher: Ints) -> Floats:
    """The term's coefficients less their regression on the higher terms', which is how R's `car` tests it."""
    assert record.uncertainty is not None
    constraints, covariance = selector(own, record.coefficients.size), record.uncertainty.covariance
    if len(higher):
        factor = cholesky(covariance[np.ix_(higher, higher)])
        constraints[:, higher] = (
            np.nan if factor is None else -factor.solve(covariance[np.ix_(higher, own)]).T
        )
    return constraints
