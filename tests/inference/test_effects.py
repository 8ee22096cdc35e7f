import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf

import oddsmith
from oddsmith import OddsmithError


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


def test_marginal_effects_go_through_curves_and_interactions(birthwt):
    fit = oddsmith.fit(birthwt, formula="low ~ log(lwt) * C(race) + poly(age, 2)")

    def mean_risk(**columns):
        return fit.predict(birthwt.with_columns(**columns))["probability"].mean()

    expected = [
        (mean_risk(lwt=pl.col("lwt") + 0.001) - mean_risk(lwt=pl.col("lwt") - 0.001)) / 0.002,
        *(mean_risk(race=race) - mean_risk(race=1) for race in (2, 3)),
        (mean_risk(age=pl.col("age") + 0.001) - mean_risk(age=pl.col("age") - 0.001)) / 0.002,
    ]
    assert fit.marginal_effects()["estimate"].to_list() == pytest.approx(expected, rel=1e-6)


def test_multinomial_marginal_effects(birthwt):
    table = oddsmith.fit(birthwt, formula="race ~ age + lwt", multiclass="softmax").marginal_effects()
    theirs = smf.mnlogit("race ~ age + lwt", birthwt.to_pandas()).fit(disp=0).get_margeff()
    assert table["class"].to_list() == list("112233")
    assert table["estimate"].to_numpy() == pytest.approx(theirs.margeff.T.ravel(), rel=1e-6)
    assert table["std_error"].to_numpy() == pytest.approx(theirs.margeff_se.T.ravel(), rel=1e-5)


def test_multinomial_band_of_a_saturated_model_is_the_binomial_one(birthwt):
    curve = oddsmith.fit(birthwt, formula="race ~ C(smoke)", multiclass="softmax").risk_curve("smoke")
    for row in curve.iter_rows(named=True):
        races = birthwt.filter(smoke=int(row["level"]))["race"]
        hits, misses = (races == int(row["class"])).sum(), (races != int(row["class"])).sum()
        upper = hits / misses * np.exp(1.959964 * np.sqrt(1 / hits + 1 / misses))
        assert (row["probability"], row["ci_high"]) == pytest.approx((hits / len(races), upper / (1 + upper)))


def test_frequency_weights_equal_repeated_rows(birthwt):
    counts = 1 + np.arange(len(birthwt)) % 3
    formula = "low ~ log(lwt) + age * C(race)"
    weighted = oddsmith.fit(
        birthwt.with_columns(n=counts), formula=formula, weights="n", weight_type="frequency"
    )
    repeated = oddsmith.fit(birthwt[np.repeat(np.arange(len(birthwt)), counts)], formula=formula)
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
        "points must be": lambda: german.risk_curve("age_in_years", points=1),
        "level must lie": lambda: german.marginal_effects(level=95),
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


def test_an_interaction_that_was_dropped_whole_is_passed_over(birthwt):
    data = birthwt.filter((pl.col("ht") == 0) | (pl.col("ui") == 0))
    fit = oddsmith.fit(data, formula="low ~ ht * ui")
    assert fit.odds_ratios()["odds_ratio"].to_list() == pytest.approx(
        fit.coefficients()["odds_ratio"][1:].to_list()
    )
