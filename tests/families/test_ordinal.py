import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import oddsmith
from oddsmith import OddsmithError
from tests.design_data import design_data
from tests.support import reference

R = reference("designs")
CASES = {
    "wine": {"formula": "y ~ temp + contact", "safeguards": False},
    "housing": {"formula": "y ~ Infl + Type + Cont", "weights": "count", "weight_type": "frequency"},
    "poverty": {"formula": "y ~ age + gender + religion + country"},
}


def fit_case(name):
    return oddsmith.fit(design_data(name), multiclass="ordinal", **CASES[name])


def graded(rows, seed=0, bend=0.0):
    """Four classes. `bend` is how far the slope of z differs at the highest cut."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=rows), rng.random(rows)
    cuts = np.array([[-1.0], [0.0], [1.5]]) + np.array([[0], [0], [bend]]) * z
    return pl.DataFrame({"x": x, "z": z, "y": (rng.random(rows) < expit(0.8 * x - cuts)).sum(axis=0)})


def codes(fit):
    return [finding.code for finding in fit.findings]


@pytest.mark.parametrize("name", CASES)
def test_equals_clm(name):
    fit, expected = fit_case(name), R[name]
    table = fit.coefficients()
    np.testing.assert_allclose(table["estimate"], expected["estimate"], rtol=1e-8)
    np.testing.assert_allclose(table["std_error"], expected["std_error"], rtol=1e-7)
    thresholds = table.filter(term="(Threshold)")
    assert thresholds["level"].to_list() == [label for label in expected["name"] if "|" in label]
    assert thresholds["odds_ratio"].is_null().all()
    for figure in ("log_likelihood", "aic"):
        assert fit.statistics()[figure] == pytest.approx(expected[figure], rel=1e-10)
    np.testing.assert_allclose(fit.term_tests("lr")["statistic"], expected["ratio_tests"], rtol=1e-6)
    np.testing.assert_allclose(fit.proportional_odds_test()["statistic"], expected["score_tests"], rtol=1e-5)
    predicted = fit.predict(design_data(name).head(3)).select(pl.selectors.starts_with("probability"))
    np.testing.assert_allclose(predicted, expected["first_rows"], rtol=1e-8)
    limits = fit.coefficients(interval="profile").slice(len(thresholds)).select("ci_low", "ci_high")
    np.testing.assert_allclose(limits, expected["profile"], atol=1e-4)


def test_effects_equal_marginaleffects():
    effects = fit_case("wine").marginal_effects(columns="contact")
    np.testing.assert_allclose(effects["estimate"], R["wine"]["effects"], rtol=1e-7)
    np.testing.assert_allclose(effects["std_error"], R["wine"]["effect_errors"], rtol=1e-5)


def test_a_large_table_gives_what_its_counts_give():
    """The long table takes the compiled kernels and a start from samples."""
    data = design_data("housing")
    repeated = data[np.random.default_rng(0).permutation(np.repeat(np.arange(72), 144 * data["count"]))]
    table = oddsmith.fit(
        repeated, formula=CASES["housing"]["formula"], multiclass="ordinal", safeguards=False
    ).coefficients()
    np.testing.assert_allclose(table["estimate"], R["housing"]["estimate"], rtol=1e-8)
    np.testing.assert_allclose(12 * table["std_error"], R["housing"]["std_error"], rtol=1e-7)


def test_streams(tmp_path):
    design_data("poverty").write_parquet(tmp_path / "rows.parquet")
    fit = oddsmith.fit(tmp_path / "rows.parquet", multiclass="ordinal", memory="100kB", **CASES["poverty"])
    assert fit.validation.method == "holdout"
    np.testing.assert_allclose(fit.coefficients()["std_error"], R["poverty"]["std_error"], rtol=1e-7)
    np.testing.assert_allclose(
        fit.proportional_odds_test()["statistic"], R["poverty"]["score_tests"], rtol=1e-5
    )


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["none", "mild", "moderate", "severe"], {}),
        (["无", "轻度", "中度", "重度"], {}),
        (["2", "9", "10", "11"], {}),
        (["d", "a", "c", "b"], {"order": ["d", "a", "c", "b"]}),
        (["d", "a", "c", "b"], {"order": "d,a,c,b"}),
        (pl.Enum(["d", "a", "c", "b", "unused"]), {}),
    ],
)
def test_the_order_is_never_the_alphabets(names, options):
    data = graded(300)
    labels = names.categories.cast(names) if isinstance(names, pl.Enum) else pl.Series(names)
    fit = oddsmith.fit(data.with_columns(y=labels[data["y"]]), "y", multiclass="ordinal", **options)
    expected = oddsmith.fit(data, "y", multiclass="ordinal").coefficients()
    np.testing.assert_allclose(fit.coefficients()["estimate"], expected["estimate"])
    assert fit.coefficients()["level"][0] == f"{labels[0]}|{labels[1]}"


@pytest.mark.parametrize(
    ("order", "message"),
    [
        (None, "order of the classes .* is not known"),
        (["a", "b", "x", "c", "d"], 'has "x"'),
        (["a", "b", "c"], "no place for these values"),
        (["a", "b", "b", "c", "d"], "twice"),
    ],
)
def test_a_doubtful_order_is_refused(order, message):
    data = graded(300)
    with pytest.raises(OddsmithError, match=message):
        oddsmith.fit(
            data.with_columns(y=pl.Series(list("abcd"))[data["y"]]), "y", multiclass="ordinal", order=order
        )


def test_grades_are_steered_to_the_ordinal_model():
    with pytest.raises(OddsmithError, match='multiclass="ordinal"'):
        oddsmith.fit(graded(300), "y")
    assert "ordered_outcome" in codes(oddsmith.fit(graded(300), "y", multiclass="softmax"))


def test_a_term_that_is_not_proportional_is_named():
    assert "odds_not_proportional" not in codes(oddsmith.fit(graded(2000), "y", multiclass="ordinal"))
    fit = oddsmith.fit(graded(2000, bend=2.0), "y", multiclass="ordinal")
    assert [found.columns for found in fit.findings if found.code == "odds_not_proportional"] == [["z"]]


@pytest.mark.parametrize(
    "cause",
    [pl.col("y") + pl.col("z") / 2, (pl.col("y") == 3) & (pl.col("z") > 0.5)],
    ids=["complete", "quasi"],
)
def test_separation_is_named(cause):
    with pytest.raises(OddsmithError, match=r"separation.*leak") as caught:
        oddsmith.fit(graded(200).select("x", "y", leak=cause), "y", multiclass="ordinal")
    assert caught.value.values["columns"] == ["leak"]


def test_columns_that_separate_only_together_are_both_named():
    data = graded(200).select("y", "x", rest=pl.col("y") + pl.col("z") / 2 - 5 * pl.col("x"))
    with pytest.raises(OddsmithError, match="combination of x, rest"):
        oddsmith.fit(data, "y", multiclass="ordinal")


def test_a_level_that_lacks_a_class_is_not_separation():
    data = graded(400).with_columns(low=(pl.col("y") < 2) & (pl.col("z") > 0.5))
    assert oddsmith.fit(data, "y", multiclass="ordinal").coefficients()["std_error"].max() < 1


def test_measures_follow_their_definitions():
    fit, new = oddsmith.fit(graded(500), "y", multiclass="ordinal"), graded(300, 1)
    chances = fit.predict(new).select(pl.selectors.starts_with("probability")).to_numpy()
    y, mean = new["y"].to_numpy(), chances @ np.arange(4)
    found = dict(fit.evaluate(new).metrics.select("metric", "estimate").rows())
    assert found["auc"] == pytest.approx((mean[:, None] > mean)[y[:, None] > y].mean())
    errors = chances.cumsum(axis=1)[:, :3] - (y[:, None] <= np.arange(3))
    assert found["ranked_probability_score"] == pytest.approx((errors**2).mean())
    assert fit.evaluate(graded(500)).estimates["calibration_slope"].value == pytest.approx(1)
