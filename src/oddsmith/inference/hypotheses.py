"""Tests of the whole model and of each term, by Wald's statistic or the likelihood ratio."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from scipy import sparse

from oddsmith.arrays import Floats, Ints
from oddsmith.design.terms import Term
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.objective import dense_if_narrow
from oddsmith.engine.optimum import Optimum
from oddsmith.engine.symmetric import Symmetric, as_array, block_diagonal, congruence, submatrix
from oddsmith.errors import require_choice
from oddsmith.inference.cluster_sizes import FEW_CLUSTERS, affords_jackknife, joint_test_df, size_spread
from oddsmith.inference.coefficients import p_columns, result_table
from oddsmith.inference.covariance import jackknife_uncertainty
from oddsmith.inference.distributions import chi_square_log_p, f_log_p
from oddsmith.inference.intervals.delta_method import estimates_by_set
from oddsmith.inference.margins import higher_order_terms
from oddsmith.inference.pooling import complete_df_by_function, d1_df, plus_added_covariance
from oddsmith.inference.validity import ratio_test_obstacle, require_likelihood, require_unpenalised
from oddsmith.messages import Option
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record, uncentre_covariance
from oddsmith.progress import track
from oddsmith.threads import single_threaded_blas

Test: TypeAlias = Literal["auto", "wald", "lr"]
_RowLabels: TypeAlias = dict[str, list[str]]

ALL_TERMS = "(All terms)"
# Rows times coefficients times refits, beyond which "auto" takes Wald's test, which needs no refit.
_MOST_REFIT_WORK = 2e8
# A joint test on the plain sandwich needs so many equal clusters for each constraint, and more in proportion to
# the squared coefficient of variation of their sizes. With fewer, it rejected 9% to 19% of true hypotheses.
_EQUAL_CLUSTERS, _MORE_IF_UNEQUAL, _AMPLE_CLUSTERS = 5, 30, 100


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
    if record.uncertainty and record.uncertainty.df is not None:
        return False  # F allows for few degrees of freedom, and a ratio's chi-squared does not.
    work = record.statistics.rows_used * record.coefficients.size * refits
    return ratio_test_obstacle(record) is None and not fitted.is_sampled and work <= _MOST_REFIT_WORK


def joint_wald_test(estimates: Floats, covariance: Symmetric, df: float | None = None) -> TestResult:
    """That the estimates are all zero: by F, given the covariance's `df`. NaN where the covariance is singular."""
    count = len(estimates)
    if (factor := cholesky(covariance)) is None:
        return TestResult("wald" if df is None else "wald_f", np.nan, count)
    chi_square = float(estimates @ factor.solve(estimates))
    if df is None:
        return TestResult("wald", chi_square, count)
    return TestResult("wald_f", chi_square / count, count, df)


def wald_test(fitted: FitResult, constraints: Any) -> TestResult:
    """That `constraints @ centred coefficients` is zero. After imputation, this is the D1 test."""
    uncertainty = fitted.record.uncertainty
    assert uncertainty is not None
    count = constraints.shape[0]
    df = (
        None
        if uncertainty.df is None
        else float(complete_df_by_function(fitted.complete.record, constraints).min())
    )
    estimates = constraints @ fitted.record.centred_coefficients.ravel()
    covariance = _covariance_of(constraints, uncertainty.covariance)
    by_set = estimates_by_set(fitted, constraints) if fitted.imputed and df else None
    within = covariance if by_set is None else plus_added_covariance(covariance, by_set, -1.0)
    is_testable = uncertainty.kind == "cluster" and count <= (df or 0)
    spread = _spread_that_matters(fitted, count) if is_testable else None
    if df is not None and spread is not None:
        df = joint_test_df(df, count, spread)
    if spread is not None and (fitted.record.statistics.clusters or 0) >= FEW_CLUSTERS:
        within = np.mean(
            [np.asarray(_jackknifed(fit, constraints, fitted)) for fit in fitted.imputed or [fitted]], axis=0
        )
    return pooled_wald_test(fitted.record, estimates, within, df, by_set)


def pooled_wald_test(
    record: Record, estimates: Floats, within: Symmetric, df: float | None, by_set: Floats | None
) -> TestResult:
    """As the fit's design asks. After imputation, `by_set` has each set's estimates."""
    count = len(estimates)
    is_clustered = bool(record.uncertainty and record.uncertainty.kind in ("cluster", "survey") and df)
    if is_clustered and count > (df or 0):
        return TestResult("wald_f", np.nan, count)
    test = joint_wald_test(estimates, within, df)
    if is_clustered:
        test = _adjust_for_clusters(test)
    if by_set is None or test.residual_df is None or (factor := cholesky(within)) is None:
        return test
    sets, deviations = len(by_set), (by_set - by_set.mean(axis=0)).T
    increase = (1 + 1 / sets) / (sets - 1) * float(np.sum(deviations * factor.solve(deviations))) / count
    return TestResult(
        "d1", test.statistic / (1 + increase), count, d1_df(increase, count, sets, test.residual_df)
    )


def _covariance_of(constraints: Any, covariance: Symmetric) -> Symmetric:
    used = np.unique(constraints.nonzero()[1])
    return congruence(constraints[:, used], submatrix(covariance, used))


def _adjust_for_clusters(test: TestResult) -> TestResult:
    """Korn and Graubard's adjusted Wald F, which is Hotelling's test on the clusters' scores."""
    if test.residual_df is None:
        return test
    left = test.residual_df - test.df + 1
    return test._replace(statistic=test.statistic * left / test.residual_df, residual_df=left)


def _spread_that_matters(fitted: FitResult, count: int) -> float | None:
    """That of the clusters' sizes, where they are too few for a joint test on the plain sandwich."""
    clusters, optima = fitted.record.statistics.clusters or 0, fitted.complete.optima
    if count == 1 or not optima or clusters >= _AMPLE_CLUSTERS * count:
        return None
    spread = size_spread(optima[0])
    are_few = clusters < count * (_EQUAL_CLUSTERS + _MORE_IF_UNEQUAL * spread)
    return spread if clusters < FEW_CLUSTERS or (are_few and affords_jackknife(optima[0], clusters)) else None


def _jackknifed(fit: FitResult, constraints: Any, pooled: FitResult) -> Symmetric:
    with single_threaded_blas():
        blocks = [jackknife_uncertainty(optimum).covariance for optimum in fit.optima]
    covariance = uncentre_covariance(block_diagonal(blocks), fit.record.centre - pooled.record.centre)
    return _covariance_of(constraints, covariance)


def ratio_test(optimum: Optimum, constraints: Any, given: Any = None) -> TestResult:
    """That the constraints are zero, in the model where those `given` are zero already."""

    def loss(held: Any) -> float:
        if not held.shape[0]:
            return optimum.loss
        return optimum.loss_at_zero(optimum.in_basis(held))

    given = constraints[:0] if given is None else given
    stack = (
        sparse.vstack([constraints, given], "csr")
        if sparse.issparse(constraints)
        else np.vstack([constraints, given])
    )
    with single_threaded_blas():
        statistic = max(0.0, 2 * (loss(stack) - loss(given)))
    return TestResult("penalised_lr" if optimum.is_firth else "lr", statistic, constraints.shape[0])


def constraint_test(fitted: FitResult, constraints: Any, by_likelihood: bool) -> TestResult:
    return ratio_test(fitted.optima[0], constraints) if by_likelihood else wald_test(fitted, constraints)


def hypothesis_table(results: Sequence[TestResult], labels: _RowLabels | None = None) -> pl.DataFrame:
    statistic, df, residual_df = np.array([result[1:] for result in results], np.float64).reshape(-1, 3).T
    is_chi_square = np.isnan(residual_df)
    log_p = np.where(is_chi_square, chi_square_log_p(statistic, df), f_log_p(statistic, df, residual_df))
    numbers = {"statistic": statistic, "df": df.astype(np.int64), "residual_df": residual_df}
    texts = (labels or {}) | {"test": [result.test for result in results]}
    return result_table(texts, numbers | p_columns(log_p))


def model_labels(record: Record, terms: list[str] | None = None) -> _RowLabels:
    """For a test of each of `terms` in each model. Only several models need a `class`."""
    models, classes = record.model_equations, record.equation_labels
    labels: _RowLabels = {}
    if classes and len(models) > 1:
        tests = 1 if terms is None else len(terms)
        labels["class"] = [classes[model[0]] for model in models for _ in range(tests)]
    return labels if terms is None else labels | {"term": terms * len(models)}


def _positions(record: Record, terms: Sequence[Term], equations: range) -> Ints:
    """Where the terms' estimated coefficients are, with the equations end to end."""
    aliased = {*record.aliased, *record.on_bound}
    places = [place for term in terms for place in record.design.spans[term.name] if place not in aliased]
    width = record.design.width
    return np.array([equation * width + place for equation in equations for place in places], np.intp)


def _selector(record: Record, positions: Ints) -> Any:
    count, size = len(positions), record.coefficients.size
    rows = sparse.csr_array((np.ones(count), positions, np.arange(count + 1)), (count, size))
    return dense_if_narrow(rows)


def model_test(fitted: FitResult, test: Test = "auto") -> pl.DataFrame:
    record = fitted.record
    by_likelihood = uses_likelihood(fitted, test, refits=0)
    results = []
    for equations in record.model_equations:
        slopes = _positions(record, record.design.terms, equations)
        if not len(slopes):
            return hypothesis_table([])
        if by_likelihood and record.statistics.method == "ml":
            gain = record.statistics.log_likelihood - record.statistics.null_log_likelihood
            results.append(TestResult("lr", 2 * gain, len(slopes)))
        else:
            results.append(constraint_test(fitted, _selector(record, slopes), by_likelihood))
    return hypothesis_table(results, model_labels(record))


def term_tests(fitted: FitResult, test: Test = "auto") -> pl.DataFrame:
    """Type II: each term after all the others, except the interactions that contain it."""
    record = fitted.record
    by_likelihood = uses_likelihood(fitted, test, len(record.design.terms))
    terms = [term for term in record.design.terms if len(_positions(record, [term], range(1)))]
    interactions = higher_order_terms(terms)

    def term_test(term: Term, equations: range) -> TestResult:
        tested = _positions(record, [term], equations)
        higher = _positions(record, interactions[term.name], equations)
        if by_likelihood:
            return ratio_test(fitted.optima[0], _selector(record, tested), _selector(record, higher))
        return wald_test(fitted, _type_two_constraints(record, tested, higher))

    models = record.model_equations
    results = [term_test(term, model) for model in models for term in track(terms, "term_tests", len(terms))]
    return hypothesis_table(results, model_labels(record, [term.name for term in terms]))


def _type_two_constraints(record: Record, tested: Ints, higher: Ints) -> Any:
    """The term's coefficients less their regression on the higher terms', which is how R's `car` tests it."""
    assert record.uncertainty is not None
    constraints = _selector(record, tested)
    if not len(higher):
        return constraints
    constraints, covariance = as_array(constraints), record.uncertainty.covariance
    factor = cholesky(submatrix(covariance, higher))
    constraints[:, higher] = (
        np.nan if factor is None else -factor.solve((constraints @ covariance)[:, higher].T).T
    )
    return constraints
