"""Firth's method on wide, sparse rows, against its equations and a plain iteration in NumPy."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import oddsmith
from oddsmith.engine import firth
from oddsmith.engine.matrices import sparse
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.matrices.pairs import PairMatrix
from oddsmith.engine.solvers import maximum_likelihood

pytestmark = pytest.mark.thorough


@pytest.fixture(scope="module")
def table_and_design():
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 3, (900, 30)) * (rng.random((900, 30)) < 0.02)
    x, ward, site = rng.normal(size=900), np.arange(900) % 60, rng.integers(0, 3, 900)
    y = (rng.random(900) < expit(x)) & (ward != 7)
    columns = {"x": x, "ward": [f"w{code:02}" for code in ward], "site": [f"s{code}" for code in site]}
    data = pl.DataFrame(columns | {f"n{place}": column for place, column in enumerate(counts.T)} | {"y": y})
    return data, np.column_stack([np.ones(900), x, np.eye(60)[ward, 1:], np.eye(3)[site, 1:], counts])


def penalised_maximum(design, outcome, free):
    """By scoring, with the other coefficients at zero and the penalty whole."""
    coefficients = np.zeros(design.shape[1])
    for _ in range(300):
        fitted = expit(design @ coefficients)
        weighted = design.T * (fitted * (1 - fitted))
        information = weighted @ design
        leverage = (np.linalg.solve(information, weighted).T * design).sum(axis=1)
        score = (outcome - fitted + leverage * (0.5 - fitted)) @ design
        coefficients[free] += np.linalg.solve(information[np.ix_(free, free)], score[free]) / 2
    likelihood = np.log(np.where(outcome, fitted, 1 - fitted)).sum()
    return coefficients, likelihood + np.linalg.slogdet(information)[1] / 2


@pytest.fixture(scope="module")
def expected(table_and_design):
    data, design = table_and_design
    outcome, every = data["y"].to_numpy(), np.arange(design.shape[1])
    coefficients, best = penalised_maximum(design, outcome, every)
    return coefficients, 2 * (best - penalised_maximum(design, outcome, np.delete(every, [61, 62]))[1])


@pytest.mark.parametrize("form", ["pairs", "pairs of sparse numbers", "written out"])
def test_each_form_gives_firths_estimate_and_test(form, table_and_design, expected, monkeypatch):
    kinds, quickest = set(), firth.in_quickest_form

    def note_kind(problem):
        quick = quickest(problem)
        kinds.add((quick is problem, type(quick.source.whole.matrix)))
        return quick

    monkeypatch.setattr(maximum_likelihood, "in_quickest_form", note_kind)
    monkeypatch.setattr(firth, "_SPARSE_CALL_WORK", 0)
    if form != "pairs":
        monkeypatch.setattr(sparse, "_LEAST_SPARSE_NUMBERS", 1)
        monkeypatch.setattr(sparse, "_COMPRESSED_BELOW", 0.2)
    if form == "written out":
        monkeypatch.setattr(firth, "MOST_STORED_PAIRS", 0)
    fit = oddsmith.fit(table_and_design[0], "y", reference={"ward": "w00", "site": "s0"}, safeguards=False)
    assert kinds == {(False, DenseMatrix if form == "written out" else PairMatrix)}
    np.testing.assert_allclose(fit.coefficients(interval="wald")["estimate"], expected[0], atol=1e-6)
    for _ in range(2):  # The second time, the restricted fit is known.
        site = fit.term_tests("lr").filter(term="site")
        assert site["statistic"].item() == pytest.approx(expected[1], abs=1e-6)


def test_stored_pairs_validate_as_plain_rows_do(table_and_design, monkeypatch):
    def held_out(most_pairs):
        monkeypatch.setattr(firth, "MOST_STORED_PAIRS", most_pairs)
        data = table_and_design[0].drop("ward").with_columns(pl.col("y") & (pl.col("n0") == 0))
        return oddsmith.fit(data, "y", safeguards=False).validate(folds=3).metrics["estimate"]

    monkeypatch.setattr(firth, "_SPARSE_CALL_WORK", 0)
    monkeypatch.setattr(firth, "_STORED_PAIR_WORK", 1)
    np.testing.assert_allclose(held_out(10**7), held_out(0), atol=0.01)


def test_maximum_likelihood_on_stored_pairs_solves_the_score_equations(monkeypatch):
    rng = np.random.default_rng(5)
    values = rng.normal(size=(6000, 300)) * (rng.random((6000, 300)) < 0.015)
    outcome = rng.random(6000) < 0.5
    table = {f"x{place}": column for place, column in enumerate(values.T)} | {"y": outcome}
    searches = []
    monkeypatch.setattr(maximum_likelihood, "_LEAST_SPARSE_WIDTH", 0)
    monkeypatch.setattr(
        maximum_likelihood,
        "has_stored_pairs",
        lambda problem: searches.append(firth.has_stored_pairs(problem)) or searches[-1],
    )
    found = oddsmith.fit(pl.DataFrame(table), "y").coefficients()
    assert searches == [True]
    rows = np.column_stack([np.ones(6000), values])
    risks = 1 / (1 + np.exp(-rows @ found["estimate"].to_numpy()))
    np.testing.assert_allclose((outcome - risks) @ rows, 0, atol=1e-6)
    covariance = np.linalg.inv(rows.T * (risks * (1 - risks)) @ rows)
    np.testing.assert_allclose(found["std_error"], np.sqrt(covariance.diagonal()), rtol=1e-6)
