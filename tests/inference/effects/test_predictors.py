import numpy as np
import polars as pl
import pytest

import oddsmith
from oddsmith import OddsmithError


def test_frequency_weights_equal_repeated_rows(birthwt):
    counts = 1 + np.arange(len(birthwt)) % 3
    formula = "low ~ log(lwt) + age * C(race)"
    weighted = oddsmith.fit(
        birthwt.with_columns(n=counts), formula=formula, weights="n", weight_type="frequency"
    )
    repeated = oddsmith.fit(
        birthwt[np.repeat(np.arange(len(birthwt)), counts)], formula=formula, safeguards=False
    )
    for ask in (
        lambda fit: fit.odds_ratios("sd")["ci_low"],
        lambda fit: fit.marginal_effects()["ci_low"],
        lambda fit: fit.risk_curve("lwt")["ci_low"],
        lambda fit: fit.crude_odds_ratios("iqr")["crude_low"],
        lambda fit: fit.term_tests()["statistic"],
    ):
        assert ask(weighted).to_list() == pytest.approx(ask(repeated).to_list(), rel=1e-6)


def test_bad_requests(german):
    requests = {
        "no predictor": lambda: german.odds_ratios({"agee": 10}),
        "has levels and no step": lambda: german.odds_ratios({"housing": 2}),
        "cannot be zero": lambda: german.odds_ratios(0),
        "must be a number": lambda: german.odds_ratios("stdev"),
        'no level of "housing"': lambda: german.risk_curve("age_in_years", at={"housing": "tent"}),
        "cannot also be held": lambda: german.risk_curve("housing", at={"housing": "own"}),
        "points option must be": lambda: german.risk_curve("age_in_years", points=1),
        "level option must lie": lambda: german.marginal_effects(level=95),
    }
    for message, request in requests.items():
        with pytest.raises(OddsmithError, match=message):
            request()


@pytest.mark.parametrize("empty", [(1, 0), (2, 1)])
def test_an_empty_cell_leaves_its_effects_null(birthwt, empty):
    data = birthwt.filter((pl.col("race") != empty[0]) | (pl.col("smoke") != empty[1]))
    fit = oddsmith.fit(data, formula="low ~ C(race) * C(smoke) + age")
    ratios = fit.odds_ratios(columns="smoke")
    assert ratios.filter(pl.col("odds_ratio").is_null())["at"].to_list() == [f"race = {empty[0]}"]
    assert fit.marginal_effects().filter(term="smoke")["estimate"].item() is None
    assert fit.marginal_effects().filter(term="age")["estimate"].item() < 0


KINDS = {
    "plain": ("low", {}),
    "firth": ("low", {"method": "firth"}),
    "softmax": ("visits", {"multiclass": "softmax"}),
    "ovr": ("visits", {"multiclass": "ovr"}),
}


def fit_kind(kind, data, terms):
    target, options = KINDS[kind]
    visits = np.arange(len(data)) % 3
    return oddsmith.fit(data.with_columns(visits=visits), formula=f"{target} ~ {terms}", **options)


def assert_null_just_where(table, is_unknown):
    figures = table.select(pl.selectors.float()).drop("step", "from", "value", strict=False)
    unknown = table.select(is_unknown).to_series()
    assert unknown.any()
    assert figures.filter(unknown).count().row(0) == (0,) * figures.width
    assert not figures.filter(~unknown).to_series().has_nulls()


@pytest.mark.parametrize("kind", KINDS)
def test_an_aliased_level_is_null_in_every_table(birthwt, kind):
    fit = fit_kind(kind, birthwt.with_columns(third=pl.col("race") == 3), "third + C(race) + age")
    is_aliased = pl.col("level").eq_missing("3")
    assert fit.coefficients().filter(is_aliased).is_empty()
    for table in (fit.odds_ratios(), fit.marginal_effects(), fit.risk_curve("race")):
        assert_null_just_where(table, is_aliased)


@pytest.mark.parametrize("kind", KINDS)
def test_an_empty_cell_is_null_in_every_table(birthwt, kind):
    data = birthwt.filter((pl.col("race") != 2) | (pl.col("smoke") != 1))
    fit = fit_kind(kind, data, "C(race) * C(smoke) + age")
    assert_null_just_where(fit.odds_ratios(columns="smoke"), pl.col("at") == "race = 2")
    assert_null_just_where(fit.marginal_effects(columns=["smoke", "age"]), pl.col("term") == "smoke")
    assert_null_just_where(fit.risk_curve("smoke", at={"race": 2}), pl.col("level") == "1")
