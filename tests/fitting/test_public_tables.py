"""Kinds of real table that a plain fit must not refuse."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit

import oddsmith
from oddsmith.fitting.impute import imputation
from tests.support import r_data


def test_powers_of_a_trend_that_divides_the_outcome_solve_firths_equations():
    """Near the year of the change, which alone is in doubt, the powers are all but collinear."""
    data = r_data("wooldridge", "fertil3").select("pill", "t", "tsq", "tcu", "pe", "gfr").cast(pl.Float64)
    estimates = (
        oddsmith.fit(data, "pill", features=data.columns[1:])
        .coefficients(interval="wald")["estimate"]
        .to_numpy()
    )
    design = np.column_stack([np.ones(len(data)), data.drop("pill").to_numpy()])
    fitted = expit(design @ estimates)
    basis, triangle = np.linalg.qr(design * np.sqrt(fitted * (1 - fitted))[:, None])
    score = (data["pill"].to_numpy() - fitted + (basis**2).sum(axis=1) * (0.5 - fitted)) @ design
    assert np.abs(np.linalg.solve(triangle.T, score)).max() < 1e-5


def test_such_powers_are_fitted_in_every_imputed_set():
    statistics = oddsmith.fit(r_data("wooldridge", "fertil3"), "pill").statistics()
    assert (statistics["method"], statistics["rows_used"]) == ("firth", 72)


@pytest.mark.parametrize("reason", ["moved", 1.5])
def test_a_column_with_values_only_where_the_outcome_has_none_is_left_out(reason):
    has_left = pl.int_range(pl.len()) % 10 == 0
    data = r_data("MASS", "birthwt").select(
        "age", low=pl.when(~has_left).then("low"), why=pl.when(has_left).then(pl.lit(reason))
    )
    fit = oddsmith.fit(data, "low")
    assert fit.coefficients().equals(oddsmith.fit(data.drop("why"), "low").coefficients())
    assert [found.columns for found in fit.findings if found.variant == "unlabelled"] == [["why"]]
    with pytest.raises(oddsmith.OddsmithError, match="no values in the rows that can be fitted"):
        oddsmith.fit(data, "low", features=["age", "why"])


def test_a_narrow_category_is_not_blamed_for_too_many_columns():
    numbers = np.random.default_rng(0).normal(size=(12, 30))
    data = pl.DataFrame(numbers).with_columns(kind=pl.Series(list("abc") * 4), y=pl.Series([0, 1] * 6))
    with pytest.raises(oddsmith.OddsmithError, match="Choose fewer"):
        oddsmith.fit(data, "y")


def test_the_row_names_of_a_short_table_are_no_category():
    cars = r_data("datasets", "mtcars").select("am", "mpg").head(20)
    named = oddsmith.fit(cars.with_columns(car=pl.Series(list("abcdefghijklmnopqrst"))), "am")
    assert named.coefficients().equals(oddsmith.fit(cars, "am").coefficients())
    assert [found.columns for found in named.findings if found.code == "column_left_out"] == [["car"]]


def test_sets_that_each_lack_another_coefficient_are_pooled_without_any_of_them(monkeypatch):
    """In each set one of the flags comes out the same as the complete column `c`."""
    rng = np.random.default_rng(0)
    x, (a, b, c) = rng.normal(size=300), rng.integers(0, 2, (3, 300)).astype(float)
    y = (rng.random(300) < expit(x + c)).astype(int)

    def known_sets(_, sample, *_arguments, **_keywords):
        for columns in ({"a": c, "b": b}, {"a": a, "b": c}):
            yield replace(sample, columns=sample.columns | columns)

    monkeypatch.setattr(imputation, "completed_sets", known_sets)
    blank = np.where(np.arange(300) % 3, 0.0, np.nan)
    fit = oddsmith.fit({"x": x, "c": c, "a": a + blank, "b": b + blank, "y": y}, "y", imputations=2)
    expected = sm.Logit(y, np.column_stack([np.ones(300), x, c])).fit(disp=0)
    assert fit.coefficients()["estimate"].to_numpy() == pytest.approx(expected.params)
    assert [found.columns for found in fit.findings if "aliased" in found.code] == [["a", "b"]]


def test_a_fold_that_lacks_every_value_of_a_column_is_counted_as_failed():
    """Few patients needed a third attempt, and the other gaps are imputed from that column too."""
    validation = oddsmith.fit(r_data("medicaldata", "laryngoscope"), "gender").validate(repeats=5)
    assert 0 < validation.resamples.failed < validation.resamples.count / 4
