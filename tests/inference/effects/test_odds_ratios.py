import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf

import oddsmith


def test_odds_ratios_per_step(birthwt):
    fit = oddsmith.fit(birthwt, formula="low ~ age + lwt")
    slopes = fit.coefficients()[1:]
    by_deviation = np.exp(slopes["estimate"].to_numpy() * [birthwt["age"].std(), birthwt["lwt"].std()])
    assert fit.odds_ratios("sd")["odds_ratio"].to_numpy() == pytest.approx(by_deviation)
    down = fit.odds_ratios({"lwt": -10})
    assert down["step"].to_list() == [1, -10]
    assert down["odds_ratio_low"][1] == pytest.approx(np.exp(-10 * slopes["ci_high"][1]))


def test_an_interaction_gives_an_odds_ratio_within_each_group(birthwt):
    table = oddsmith.fit(birthwt, formula="low ~ lwt * C(race)").odds_ratios(columns="lwt")
    assert table["at"].to_list() == ["race = 1", "race = 2", "race = 3"]
    for race, row in enumerate(table.iter_rows(named=True), 1):
        alone = smf.logit("low ~ lwt", birthwt.filter(race=race).to_pandas()).fit(disp=0)
        assert (row["estimate"], row["std_error"]) == pytest.approx((alone.params["lwt"], alone.bse["lwt"]))


def test_a_step_on_a_logarithm_starts_at_the_median(birthwt):
    fit = oddsmith.fit(birthwt, formula="low ~ log(lwt)")
    slope = fit.coefficients()["estimate"][1]
    assert fit.odds_ratios(10).select("from", "estimate").row(0) == pytest.approx(
        (121, slope * np.log(131 / 121))
    )
    assert fit.odds_ratios(-500)["odds_ratio"].item() is None


def test_an_interaction_that_was_dropped_whole_is_passed_over(birthwt):
    data = birthwt.filter((pl.col("ht") == 0) | (pl.col("ui") == 0))
    fit = oddsmith.fit(data, formula="low ~ ht * ui")
    assert fit.odds_ratios()["odds_ratio"].to_list() == pytest.approx(
        fit.coefficients()["odds_ratio"][1:].to_list()
    )
