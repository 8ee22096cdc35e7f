"""Rao's score test that each term has the same effect at every cut between ordered classes.

It takes one pass and no refit, so it also holds where a sparse level would separate a single cut. Under sampling
weights or clusters, the score's own spread takes the place of the information.
"""

from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit

from oddsmith.arrays import Floats, Ints
from oddsmith.design.sampling import Meat
from oddsmith.engine.optimum import Optimum, inverse_information
from oddsmith.engine.precision import TINY
from oddsmith.engine.rows import Block
from oddsmith.errors import OddsmithError
from oddsmith.families.ordinal import Ordinal
from oddsmith.findings import Finding
from oddsmith.inference.covariance import MatrixScores
from oddsmith.inference.hypotheses import ALL_TERMS, TestResult, hypothesis_table, pooled_wald_test
from oddsmith.inference.pooling import complete_data_df
from oddsmith.model.fitted import FitResult
from oddsmith.threads import single_threaded_blas

_MOST_SLOPES = 2000  # Over all the cuts.
# A finding needs both: the test is run unasked, and on enough rows any model fails it.
_LEVEL, _LEAST_MISFIT = 0.01, 0.002


def proportional_odds_test(fitted: FitResult) -> pl.DataFrame:
    record = fitted.record
    record.family.require("order")
    if not is_affordable(fitted):
        raise OddsmithError("too_many_cut_slopes", size=_size(fitted), most=_MOST_SLOPES)
    assert record.uncertainty is not None
    fits = [fit for fit in fitted.imputed or [fitted] if fit.optima]
    with single_threaded_blas():
        by_set = [_departures(fit.optima[0], robust=record.uncertainty.kind != "model") for fit in fits]
    scores, within = (
        np.array([score for score, _ in by_set]),
        np.mean([spread for _, spread in by_set], axis=0),
    )
    columns = np.tile(fits[0].optima[0].problem.basis.kept[1:], len(record.nuisance))
    tested = {name: np.flatnonzero(np.isin(columns, span)) for name, span in record.design.spans.items()}
    tested = {
        name: places
        for name, places in ({ALL_TERMS: np.arange(len(columns))} | tested).items()
        if len(places)
    }
    df = None if record.uncertainty.df is None else complete_data_df(fitted.complete.record)

    def test(places: Ints) -> TestResult:
        by_set = scores[:, places] if fitted.imputed else None
        covariance = within[np.ix_(places, places)]
        return pooled_wald_test(record, scores[:, places].mean(axis=0), covariance, df, by_set)

    table = hypothesis_table(list(map(test, tested.values())), {"term": list(tested)})
    return table.with_columns(
        test=pl.when(pl.col("test") == "wald").then(pl.lit("score")).otherwise(pl.lit("score_f"))
    )


def is_affordable(fitted: FitResult) -> bool:
    return _size(fitted) <= _MOST_SLOPES


def _size(fitted: FitResult) -> int:
    return fitted.record.design.width * (len(fitted.record.outcome.classes) - 1)


def _departures(optimum: Optimum, *, robust: bool) -> tuple[Floats, Floats]:
    """The efficient score, and its covariance, for a slope's differing at each cut from that at the first."""
    problem = optimum.problem
    family = Ordinal([""] * problem.loss.classes, tuple(problem.nuisance(optimum.coefficients)))
    cuts, width = problem.loss.classes - 1, problem.width
    sums = partial(_block_sums, family, optimum.coefficients[:width], robust)
    score, information, meat = problem.rows.fold(sums)
    is_departure = np.outer(np.arange(cuts) > 0, np.arange(width) > 0).ravel()
    shared = np.tile(np.eye(width)[1:], cuts)
    fitted = np.vstack([np.eye(cuts * width)[::width], shared])
    regression = information[is_departure] @ fitted.T @ inverse_information(fitted @ information @ fitted.T)
    efficient = np.eye(cuts * width)[is_departure] - regression @ fitted
    return efficient @ score, efficient @ (meat.matrix if robust else information) @ efficient.T


def _block_sums(
    family: Ordinal, coefficients: Floats, robust: bool, block: Block
) -> tuple[Floats, Floats, Meat]:
    """The score, the expected information and any meat of a model with an equation for each cut."""
    log_odds = block.linear_predictor(coefficients)[None]
    at_cuts = log_odds - np.array([0.0, *family.nuisance])[:, None]
    densities, inverses = (
        expit(at_cuts) * expit(-at_cuts),
        1 / np.maximum(family.probabilities(log_odds), TINY),
    )
    residuals = block.weigh(densities * np.diff(family.class_shares(block.outcome) * inverses, axis=0))
    cuts, width = len(at_cuts), len(coefficients)
    information = np.zeros((cuts, width, cuts, width))
    for cut in range(cuts):
        either_side = inverses[cut] + inverses[cut + 1]
        information[cut, :, cut] = block.matrix.gram(block.weigh(densities[cut] ** 2 * either_side))
    for cut in range(1, cuts):
        between = -block.matrix.gram(block.weigh(densities[cut - 1] * densities[cut] * inverses[cut]))
        information[cut, :, cut - 1] = information[cut - 1, :, cut] = between
    meat = block.sampling.meat(MatrixScores(block.matrix, residuals, cuts)) if robust else Meat()
    return block.matrix.transpose_matvec(residuals).ravel(), information.reshape(cuts * width, -1), meat


def proportional_odds_findings(fitted: FitResult) -> list[Finding]:
    """The terms that fail, with their p-values multiplied by their number."""
    record = fitted.record
    if not record.family.supports("order") or not is_affordable(fitted):
        return []
    tests = proportional_odds_test(fitted).slice(1)
    chi_square = pl.col("statistic") * pl.when(pl.col("residual_df").is_null()).then(1).otherwise("df")
    is_material = chi_square - pl.col("df") > _LEAST_MISFIT * record.statistics.individuals
    failed = (
        tests.filter(pl.col("p_value") * len(tests) < _LEVEL, is_material).sort("log10_p")["term"].to_list()
    )
    columns = list(dict.fromkeys(name for term in failed for name in record.design.term(term).columns))
    return [Finding("odds_not_proportional", "warning", columns, {"terms": failed})] if failed else []
