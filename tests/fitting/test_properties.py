"""What a result must not depend on, and which ways of writing the same data must agree."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from scipy.optimize import linprog

import oddsmith
from oddsmith.engine.route import BREAK_EVEN
from tests.synthetic import FEATURES, assert_same_table, loans

SEEDS = range(3)


def table(data, **options):
    return oddsmith.fit(data, options.pop("target", "y"), **{"features": FEATURES} | options).coefficients(
        interval="wald"
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("method", ["ml", "firth"])
def test_order_of_rows_and_columns(seed, method):
    data, rng = loans(seed=seed), np.random.default_rng(seed)
    shuffled = data[rng.permutation(len(data))]
    assert_same_table(
        table(shuffled, features=rng.permutation(FEATURES), method=method), table(data, method=method)
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_units(seed):
    data, rng = loans(seed=seed), np.random.default_rng(seed)
    factor = 10.0 ** rng.integers(-12, 12)
    moved = table(data.with_columns(pl.col("income") * factor, pl.col("age") + 1.7e9))
    back = pl.when(term="income").then(factor).otherwise(1.0)
    assert_same_table(moved.with_columns(pl.col("estimate", "std_error") * back)[1:], table(data)[1:])


def test_thread_count(monkeypatch):
    data, results = loans(200_000), []
    for threads in ("1", "2", "5"):
        monkeypatch.setenv("ODDSMITH_THREADS", threads)
        results.append(table(data, cluster="branch"))
    assert results[0].equals(results[1])
    assert results[0].equals(results[2])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "firth"},
        {"covariance": "HC3"},
        {"cluster": "branch"},
        {"class_weight": "balanced"},
        {"target": "grade", "multiclass": "softmax", "covariance": "HC1"},
        {"features": None, "formula": "y ~ spline(income, 3) + poly(age, 2) * plan"},
    ],
    ids=str,
)
def test_frequency_weights_equal_repeated_rows(seed, options):
    data = loans(300, seed)
    repeated = data[np.repeat(np.arange(len(data)), data["count"])]
    assert_same_table(
        table(data, weights="count", weight_type="frequency", **options),
        table(repeated, **options, safeguards=False),
    )


def test_sampling_weights_have_no_scale():
    data, options = loans(), {"weights": "survey", "weight_type": "sampling", "method": "firth"}
    assert_same_table(table(data.with_columns(pl.col("survey") * 1e6), **options), table(data, **options))


@pytest.mark.parametrize("kind", [pl.DataFrame.to_pandas, pl.DataFrame.to_arrow, pl.DataFrame.lazy])
def test_kinds_of_table(kind):
    assert_same_table(table(kind(loans())), table(loans()))


def test_later_edits_to_the_table_change_nothing(tmp_path):
    data = loans().to_pandas()
    untouched, fit = (
        oddsmith.fit(data.copy(), "y", features=FEATURES),
        oddsmith.fit(data, "y", features=FEATURES),
    )
    data.loc[:, "income"] = 0.0
    data.iloc[:300, data.columns.get_loc("y")] = 1
    fit.save(tmp_path / "edited.json")
    untouched.save(tmp_path / "untouched.json")
    assert (tmp_path / "edited.json").read_bytes() == (tmp_path / "untouched.json").read_bytes()


@pytest.mark.parametrize("sort", [None, "y", "region"])
@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32])
@pytest.mark.usefixtures("both_routes")
def test_a_large_table_equals_statsmodels(monkeypatch, sort, dtype):
    """Large enough to start from a subsample, which misses the rare level."""
    monkeypatch.setitem(BREAK_EVEN, "cells", 0)
    data = loans(40_000).with_columns(pl.col("age", "income").cast(dtype))
    data = data.with_columns(
        plan=pl.when(pl.int_range(pl.len()).is_between(100, 120)).then(pl.lit("rare")).otherwise("plan")
    )
    exact = data.with_columns(pl.col("age", "income").cast(pl.Float64)).to_pandas()
    oracle = smf.logit("y ~ plan + region + age + income", exact).fit(disp=0, tol=1e-13)
    ours = table(data.sort(sort) if sort else data, features=["plan", "region", "age", "income"])
    np.testing.assert_allclose(ours["estimate"], oracle.params, rtol=1e-9)
    np.testing.assert_allclose(ours["std_error"], oracle.bse, rtol=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "firth"},
        {"covariance": "HC3"},
        {"cluster": "branch"},
        {"target": "grade", "multiclass": "softmax"},
    ],
    ids=str,
)
@pytest.mark.usefixtures("both_routes")
def test_columns_in_place_equal_a_dense_copy(monkeypatch, options):
    """With an aliased column and an ill-conditioned one, which both routes must rebase."""
    data = loans(2000).with_columns(
        year=pl.col("age") + 20_000, twice=2 * pl.col("income") + (pl.col("plan") == "pro")
    )
    data, options = (
        data.with_columns(square=pl.col("year") ** 2),
        options | {"features": ["year", "square", "income", "plan", "twice", "region"]},
    )
    dense = table(data, **options)
    monkeypatch.setitem(BREAK_EVEN, "cells", 0)
    assert_same_table(table(data, **options), dense)
    assert "twice" not in dense["term"]


def test_declared_order_sets_the_reference():
    data = loans().to_pandas()
    data["plan"] = pd.Categorical(data["plan"], ["unused", "pro", "basic", "plus"])
    assert table(data).filter(term="plan")["level"].to_list() == ["basic", "plus"]
    assert_same_table(table(data), table(loans(), reference={"plan": "pro"}))


@pytest.mark.parametrize("seed", range(60))
def test_the_verdict_on_separation_is_that_of_a_plain_linear_programme(seed):
    """Small tables with heavy tails and rare levels, of which about two in three are separated."""
    rng = np.random.default_rng(seed)
    rows = rng.choice([15, 40, 200])
    numbers = np.array(
        [
            rng.normal(size=rows),
            rng.standard_cauchy(rows),
            rng.lognormal(0, 3, rows),
            rng.integers(0, 3, rows),
        ]
    )
    group = np.append(np.arange(3), rng.choice(3, rows - 3, p=[0.6, 0.3, 0.1]))
    outcome = rng.logistic(size=rows) < rng.normal(size=4) @ numbers * rng.choice([0.1, 1, 5]) + group - 1
    outcome[:2] = True, False
    signed = (
        np.column_stack([numbers.T / np.abs(numbers).max(axis=1), np.eye(3)[group]])
        * (2 * outcome - 1)[:, None]
    )
    best = linprog(-signed.sum(axis=0), A_ub=-signed, b_ub=np.zeros(rows), bounds=(-1, 1))
    fit = oddsmith.fit(pl.DataFrame(numbers.T).with_columns(group=group, y=outcome), "y", categorical="group")
    assert fit.statistics()["method"] == ("firth" if -best.fun > 1e-6 else "ml")
