from functools import cache

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import integrate, stats
from scipy.special import expit

import oddsmith
from oddsmith import OddsmithError
from tests.design_data import design_data
from tests.support import reference

R = reference("designs")
CASES = {
    "herds": {"formula": "y ~ period", "trials": "size"},
    "contraception": {"formula": "y ~ age + urban + livch"},
    "bacteria": {"formula": "y ~ trt + week"},
    "children": {"formula": "y ~ age + smoke"},
}


@cache
def fit_case(name):
    return oddsmith.fit(design_data(name), random_intercept="group", **CASES[name])


def grouped(groups, size, sd, seed=0):
    rng = np.random.default_rng(seed)
    group, x = np.repeat(np.arange(groups), size), rng.normal(size=groups * size)
    chance = expit(x + sd * rng.normal(size=groups)[group])
    return pl.DataFrame({"group": group, "x": x, "y": rng.binomial(1, chance)})


def over_groups(log_odds, sd):
    return integrate.quad(lambda z: expit(log_odds + sd * z) * stats.norm.pdf(z), -12, 12, epsabs=0)[0]


@pytest.mark.parametrize("name", CASES)
def test_equals_glmer(name):
    """Its errors come from a Hessian by finite differences."""
    fit, expected = fit_case(name), R[name]
    np.testing.assert_allclose(fit.coefficients()["estimate"], expected["estimate"], atol=2e-5)
    np.testing.assert_allclose(fit.coefficients()["std_error"], expected["std_error"], rtol=2e-4)
    figures = fit.statistics()
    names = {
        "random_sd": "sd",
        "random_sd_low": "sd_low",
        "random_sd_high": "sd_high",
        "random_statistic": "statistic",
    }
    assert [figures[name] for name in names] == pytest.approx(
        [expected[name] for name in names.values()], abs=2e-4
    )
    assert figures["random_p_value"] == pytest.approx(stats.chi2.sf(expected["statistic"], 1) / 2, rel=1e-3)
    assert figures["icc"] == pytest.approx(
        expected["sd"] ** 2 / (expected["sd"] ** 2 + np.pi**2 / 3), abs=1e-5
    )
    assert figures["median_odds_ratio"] == pytest.approx(np.exp(0.95387 * expected["sd"]), rel=1e-4)
    effects = fit.random_effects().filter(pl.col("group").is_in(expected["groups"])).sort("group")
    np.testing.assert_allclose(effects["estimate"], expected["effects"], atol=1e-4)
    np.testing.assert_allclose(effects["std_error"], expected["effect_errors"], atol=1e-4)


def test_a_large_table_gives_what_its_copies_give():
    long = design_data("contraception").join(pl.DataFrame({"copy": range(144)}), how="cross")
    long = long.with_columns(group=pl.col("group") * 144 + pl.col("copy"))
    table = oddsmith.fit(long, random_intercept="group", **CASES["contraception"]).coefficients()
    np.testing.assert_allclose(table["estimate"], R["contraception"]["estimate"], atol=2e-5)
    np.testing.assert_allclose(12 * table["std_error"], R["contraception"]["std_error"], rtol=2e-4)


def test_the_likelihood_is_exact_where_laplace_is_far_off():
    data = grouped(40, 4, 5.0)
    fit = oddsmith.fit(data, "y", random_intercept="group")
    (intercept, slope), figures = fit.coefficients()["estimate"], fit.statistics()
    z = np.linspace(-9, 9, 4001)[:, None]
    log_odds = intercept + slope * data["x"].to_numpy() + figures["random_sd"] * z
    by_group = expit((2 * data["y"].to_numpy() - 1) * log_odds).reshape(len(z), 40, 4).prod(axis=2)
    exact = np.log(np.trapezoid(by_group * stats.norm.pdf(z), z, axis=0)).sum()
    assert figures["log_likelihood"] == pytest.approx(exact, abs=1e-4) and figures["random_sd"] > 3


def test_a_known_group_has_its_effect_and_a_new_one_the_average():
    fit, expected = fit_case("children"), R["children"]
    rows = pl.DataFrame(
        {"age": [0, 0, 0, 60], "smoke": 0, "group": [int(expected["groups"][0]), 9999, None, 9999]}
    )
    intercept, age, _ = fit.coefficients()["estimate"]
    sd, scores = fit.statistics()["random_sd"], fit.predict(rows)
    assert scores["probability"][0] == pytest.approx(expit(intercept + expected["effects"][0]), rel=1e-4)
    averages = [over_groups(intercept + age * years, sd) for years in (0, 0, 60)]
    assert scores["probability"][1:].to_list() == pytest.approx(averages, rel=1e-8)
    assert ["averaged" in note for note in scores["notes"]] == [False, True, True, True]
    assert fit.predict({"age": 0, "smoke": 0})["probability"].item() == pytest.approx(averages[0], rel=1e-8)


def test_effects_are_averaged_over_the_groups():
    fit = fit_case("children")
    (intercept, age, smoke), sd = fit.coefficients()["estimate"], fit.statistics()["random_sd"]
    risks = [
        [over_groups(intercept + age * years + smoke * on, sd) for years in range(-2, 2)] for on in (0, 1)
    ]
    assert fit.marginal_effects(columns="smoke")["estimate"].item() == pytest.approx(
        np.diff(risks, axis=0).mean()
    )


def test_tests_refit_the_variance():
    data, fit = design_data("bacteria"), fit_case("bacteria")
    for formula, test in (("y ~ week", fit.term_tests().filter(term="trt")), ("y ~ 1", fit.model_test())):
        smaller = oddsmith.fit(data, formula=formula, random_intercept="group").statistics()["log_likelihood"]
        assert test["statistic"].item() == pytest.approx(
            2 * (fit.statistics()["log_likelihood"] - smaller), abs=1e-4
        )


def test_a_variance_of_zero_is_the_plain_fit():
    data = grouped(30, 20, 0.0, seed=1).with_columns(level=pl.col("group") % 2)
    data = data.with_columns(
        y=pl.when(pl.col("level") == 1).then(pl.col("x") > -1).otherwise("y")
        ^ (pl.int_range(600) % 20 == 0).cast(int)
    )
    fit = oddsmith.fit(data, "y", random_intercept="group")
    plain = oddsmith.fit(data, "y", exclude="group", safeguards=False).coefficients()
    np.testing.assert_allclose(fit.coefficients()["std_error"], plain["std_error"], rtol=1e-6)
    figures = fit.statistics()
    assert (figures["random_sd"], figures["random_sd_low"], figures["random_p_value"]) == (0, 0, 1)
    assert figures["random_sd_high"] > 0 and "no_group_variance" in [found.code for found in fit.findings]
    # Without the level the groups do differ, so its test must leave the boundary.
    smaller = oddsmith.fit(data, "y", exclude="level", random_intercept="group").statistics()
    gain = figures["log_likelihood"] - smaller["log_likelihood"]
    assert smaller["random_sd"] > 0
    assert fit.term_tests("lr").filter(term="level")["statistic"].item() == pytest.approx(2 * gain, abs=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"group": pl.col("group") % 2}, r"too few groups \(2\)"),
        ({"group": pl.int_range(pl.len())}, "a single case"),
        ({"y": pl.col("group") % 2}, "same outcome throughout"),
        ({"y": (pl.col("group") % 2) | (pl.int_range(pl.len()) == 0).cast(int)}, "same outcome throughout"),
        ({"x": pl.col("y") + pl.col("x") / 10}, "separation"),
    ],
)
def test_bad_groups_are_refused(change, message):
    with pytest.raises(OddsmithError, match=message):
        oddsmith.fit(grouped(100, 8, 1.0).with_columns(**change), "y", random_intercept="group")


def test_few_groups_give_what_is_constant_in_a_group_few_degrees_of_freedom():
    herds = design_data("herds").with_columns(large=pl.sum("size").over("group") + 1e6)
    fit = oddsmith.fit(herds, formula="y ~ period + large", trials="size", random_intercept="group")
    table = fit.coefficients()
    assert table["df"][1:4].to_list() == [herds["size"].sum() - 15 - 3] * 3
    margins = ((table["ci_high"] - table["estimate"]) / table["std_error"]).gather([0, 4])
    np.testing.assert_allclose(margins, stats.t.ppf(0.975, 13) * np.sqrt(15 / 13))
    np.testing.assert_allclose(table["p_value"], 2 * stats.t.sf(table["z"].abs(), table["df"]))
    np.testing.assert_allclose(fit.odds_ratios({"large": 1})["ci_high"], table["ci_high"][1:])
    assert fit.term_tests()["residual_df"].to_list() == pytest.approx(table["df"][-2:].to_list())


@pytest.mark.parametrize(("groups", "traits"), [(8, 1), (30, 2), (60, 15)])
def test_groups_so_large_that_their_log_odds_are_known_give_the_intervals_of_least_squares(groups, traits):
    rng = np.random.default_rng(groups)
    x, log_odds = rng.normal(size=(groups, traits)), rng.normal(size=groups)
    data = pl.DataFrame(x).with_columns(
        group=np.arange(groups), size=10**6, y=(1e6 * expit(log_odds)).round()
    )
    table = oddsmith.fit(data, "y", trials="size", random_intercept="group").coefficients()
    expected = sm.OLS(log_odds, sm.add_constant(x)).fit().conf_int()
    np.testing.assert_allclose(table.select("ci_low", "ci_high"), expected, atol=1e-3)


@pytest.mark.parametrize(("groups", "are_few"), [(10, True), (50, False)])
def test_groups_are_called_few_only_if_they_are_so_after_imputation_too(groups, are_few, tmp_path):
    data = grouped(groups, 8, 1.0).with_columns(x=pl.when(pl.int_range(pl.len()) % 9 > 0).then("x"))
    oddsmith.fit(data, "y", random_intercept="group", missing="impute", imputations=2).save(
        tmp_path / "m.json"
    )
    summary = " ".join(str(oddsmith.load(tmp_path / "m.json").summary()).split())
    assert ("the groups are few" in summary) == are_few


def test_profile_intervals_allow_for_few_groups_too():
    data = design_data("herds").with_columns(odd=pl.col("group") % 2)
    fit = oddsmith.fit(data, formula="y ~ odd", trials="size", random_intercept="group")
    limits = fit.coefficients(interval="profile").select("ci_low", "ci_high").row(1)
    assert limits == pytest.approx(reference("designs_pooled")["herds_profile"], abs=1e-4)


@pytest.mark.parametrize("groups", [5, 45])
def test_a_predictor_that_names_the_groups_again_is_refused(groups):
    data = grouped(groups, 60, 0.5).with_columns(name=pl.format("ward {}", "group"))
    with pytest.raises(OddsmithError, match=rf"\(name\) already tell all {groups} groups apart"):
        oddsmith.fit(data, formula="y ~ x + name", random_intercept="group")


def test_a_few_large_groups_are_each_ranked_by_themselves():
    """Holding out a group with many events lowers its own predictions, which would pass for poor ranking."""
    data = grouped(4, 200, 2.0, seed=3)
    validation = oddsmith.fit(data, "y", random_intercept="group").validate()
    found = dict(validation.clusters.filter(metric="auc").select("cluster", "estimate").rows())
    for (group,), rows in data.group_by("group"):
        events, others = (rows.filter(y=y)["x"].to_numpy() for y in (1, 0))
        assert found[str(group)] == pytest.approx((events[:, None] > others).mean())


def test_groups_too_few_to_limit_the_spread_give_it_no_upper_limit(tmp_path):
    rows = pl.DataFrame({"group": [1, 2, 3], "arm": [0, 0, 1], "y": [5, 30, 20], "size": [40, 40, 40]})
    fit = oddsmith.fit(rows, "y", trials="size", random_intercept="group")
    fit.save(tmp_path / "model.json")
    figures = oddsmith.load(tmp_path / "model.json").statistics()
    assert (figures["random_sd_high"], figures["icc_high"]) == (np.inf, 1)
    assert "∞" in str(fit.summary())
