import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import softmax

import oddsmith
from oddsmith import OddsmithError
from tests.design_data import design_data
from tests.support import reference

R = reference("designs")
CASES = {
    "infertility": "y ~ spontaneous + induced",
    "retinopathy": "y ~ trt + risk",
    "wheeze": "y ~ age + age:smoke",
    "districts": "y ~ age + urban + livch",
}


def fit_case(name, data=None):
    return oddsmith.fit(design_data(name) if data is None else data, formula=CASES[name], matched="set")


def finding(fit, code):
    return next(found for found in fit.findings if found.code == code)


@pytest.mark.parametrize("name", CASES)
def test_equals_exact_clogit(name):
    fit, expected = fit_case(name, design_data(name).sample(fraction=1, shuffle=True, seed=0)), R[name]
    np.testing.assert_allclose(fit.coefficients()["estimate"], expected["estimate"], rtol=1e-8)
    np.testing.assert_allclose(fit.coefficients()["std_error"], expected["std_error"], rtol=1e-7)
    for figure in ("log_likelihood", "null_log_likelihood"):
        assert fit.statistics()[figure] == pytest.approx(expected[figure], rel=1e-10)
    assert fit.evaluate(design_data(name)).estimates["auc"].value == pytest.approx(expected["concordance"])


@pytest.mark.parametrize("name", ["infertility", "districts"])
def test_a_large_table_gives_what_its_copies_give(name):
    """The long table takes the compiled kernels and a start from samples."""
    data = design_data(name)
    copies = 520_000 // len(data) // (1 if name == "infertility" else 2)
    long = data.join(pl.DataFrame({"copy": range(copies)}), how="cross")
    table = fit_case(name, long.with_columns(set=pl.col("set") * copies + pl.col("copy"))).coefficients()
    np.testing.assert_allclose(table["estimate"], R[name]["estimate"], rtol=1e-8)
    np.testing.assert_allclose(table["std_error"] * copies**0.5, R[name]["std_error"], rtol=1e-7)


def test_one_huge_set_gives_fishers_conditional_odds_ratio():
    counts = [[9000, 5000], [12_000, 14_000]]
    data = pl.DataFrame(
        {"x": np.repeat([1, 1, 0, 0], np.ravel(counts)), "y": np.repeat([1, 0, 1, 0], np.ravel(counts))}
    )
    ratio = oddsmith.fit(data.with_columns(set=1), "y", matched="set").odds_ratios()["odds_ratio"].item()
    assert ratio == pytest.approx(stats.contingency.odds_ratio(counts).statistic, rel=1e-7)


def test_a_column_that_was_matched_closely_keeps_its_digits():
    data = design_data("infertility").with_columns(pl.col("induced") + 1e7 * pl.col("set"))
    np.testing.assert_allclose(
        fit_case("infertility", data).coefficients()["std_error"], R["infertility"]["std_error"]
    )


def test_what_holds_no_information_is_named():
    data = design_data("infertility").filter(~pl.col("set").is_in([4, 9]) | (pl.col("y") == 0))
    fit = oddsmith.fit(data, "y", matched="set")
    assert finding(fit, "uninformative_sets").values == {"rows": 4, "count": 2, "sets": ["4", "9"]}
    assert finding(fit, "constant_within_sets").columns == ["age"]
    assert fit.coefficients()["term"].to_list() == ["spontaneous", "induced"]


def test_scores_are_relative_or_within_the_set():
    data, fit = design_data("infertility"), fit_case("infertility")
    log_odds = data.select("spontaneous", "induced").to_numpy() @ R["infertility"]["estimate"]
    scores = fit.predict(data)
    assert scores.columns == ["odds_ratio", "probability_in_set", "notes"]
    np.testing.assert_allclose(scores["odds_ratio"], np.exp(log_odds - log_odds.mean()))
    in_first = (data["set"] == 1).to_numpy()
    np.testing.assert_allclose(scores.filter(in_first)["probability_in_set"], softmax(log_odds[in_first]))
    assert fit.predict(data.drop("set"))["probability_in_set"].is_null().all()


def test_what_needs_an_absolute_probability_is_refused():
    fit = fit_case("infertility")
    for call in (
        fit.marginal_effects,
        lambda: fit.risk_curve("induced"),
        lambda: fit.calibrate(prevalence=0.1),
    ):
        with pytest.raises(OddsmithError, match="no absolute probability"):
            call()


@pytest.mark.parametrize("name", ["infertility", "districts"])
@pytest.mark.parametrize("share", [1.0, 0.1], ids=["complete", "quasi"])
def test_separation_is_named(name, share):
    data = design_data(name)
    leak = data["y"] * (np.random.default_rng(0).random(len(data)) < share)
    with pytest.raises(OddsmithError, match=r"separation.*leak") as caught:
        oddsmith.fit(data.with_columns(leak=leak), formula=CASES[name] + " + leak", matched="set")
    assert caught.value.values["columns"] == ["leak"]


def test_a_column_that_was_matched_on_has_no_crude_effect():
    """In pairs, the odds ratio is that of the two kinds of discordant pair."""
    data = design_data("retinopathy").with_columns(odd=pl.col("set") % 2)
    pairs = data.filter(pl.sum("y").over("set") == 1, y=1)
    table = oddsmith.fit(data, formula="y ~ trt + risk + trt:odd", matched="set").crude_odds_ratios()
    crude = dict(table.select("term", "crude_odds_ratio").rows())
    assert crude["trt"] == pytest.approx(pairs["trt"].sum() / (1 - pairs["trt"]).sum())
    assert crude["odd"] is None


def test_the_training_rows_are_known_though_some_sets_were_left_out():
    data, fit = design_data("wheeze"), fit_case("wheeze")
    assert fit.evaluate(data).findings[0].code == "test_is_training"
    assert not fit.evaluate(data.with_columns(smoke=1 - pl.col("smoke"))).split.is_training


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"set": pl.col("y")}, "No set has both"),
        ({"spontaneous": pl.col("set"), "induced": pl.col("age")}, "No predictor varies"),
        ({"set": pl.when(pl.col("set") > 1).then("set")}, "belongs to no set"),
    ],
)
def test_bad_sets_are_refused(change, message):
    with pytest.raises(OddsmithError, match=message):
        fit_case("infertility", design_data("infertility").with_columns(**change))


def test_nested_fits_differ_by_their_likelihoods():
    data = design_data("districts")
    small, large = (
        oddsmith.fit(data, formula=f"y ~ urban + {age}", matched="set") for age in ("age", "spline(age, 3)")
    )
    gain = large.statistics()["log_likelihood"] - small.statistics()["log_likelihood"]
    assert large.compare(small).select("statistic", "df").row(0) == (pytest.approx(2 * gain), 2)


@pytest.mark.parametrize("role", ["matched", "random_intercept", "strata", "cluster"])
def test_rows_marked_na_do_not_make_a_set_of_their_own(role, tmp_path):
    """R writes NA for those who found no match."""
    data = design_data("infertility").with_columns(set=pl.when(pl.col("set") != 2).then("set"))
    data.write_csv(tmp_path / "rows.csv", null_value="NA")
    with pytest.raises(OddsmithError, match=r'"set" has "NA" \(row 2 and 2 more\), which belongs to no'):
        oddsmith.fit(tmp_path / "rows.csv", formula="y ~ induced", **{role: "set"})


def test_na_among_names_is_a_name():
    regions = pl.Series(["NA", "EU", "APAC"]).gather(design_data("infertility")["set"] % 3)
    fit = oddsmith.fit(design_data("infertility").with_columns(set=regions), "y", matched="set")
    assert fit.statistics()["rows_used"] == len(regions)
