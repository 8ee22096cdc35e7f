"""The sentences on the strongest associations are true."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from scipy.stats import chi2

import oddsmith
from oddsmith.report.sections.associations import _amounts
from tests.report.reading import prose, workbook
from tests.support import BUNDLED, DATA, r_data


def associations(fit):
    return prose(fit.summary()).split("Strongest associations")[1].split("Performance")[0]


def simulate(log_odds, rows=800, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=rows), "g": rng.choice(["a", "b"], rows)})
    return frame.assign(y=(rng.logistic(size=rows) < log_odds(frame.x, frame.g)).astype(int))


def ratio_p(frame, larger, smaller):
    first, second = (smf.logit(formula, frame).fit(disp=0) for formula in (larger, smaller))
    return chi2.sf(2 * (first.llf - second.llf), first.df_model - second.df_model)


@pytest.mark.parametrize(
    ("sign", "shape"), [(1, "a U-shaped curve. The odds fall"), (-1, "an inverted U-shaped")]
)
def test_a_curve_is_described_by_its_shape_and_two_tests(sign, shape):
    frame = simulate(lambda x, g: sign * (0.5 * x**2 - 0.5))
    text = associations(oddsmith.fit(frame, formula="y ~ poly(x, 3)"))
    assert f"x: {shape}" in text
    assert abs(float(re.search(r"to (\S+), then", text)[1])) < 0.3
    cubic = "y ~ x + I(x**2) + I(x**3)"
    overall, nonlinear = (ratio_p(frame, cubic, smaller) for smaller in ("y ~ 1", "y ~ x"))
    assert f"Overall p = {overall:.1e}; for non-linearity, p = {nonlinear:.1e}." in text


def test_the_forest_plot_shows_both_arms_of_a_u(tmp_path):
    fit = oddsmith.fit(simulate(lambda x, g: x**2 - 1), formula="y ~ spline(x, 3)")
    fit.validate(folds=2)
    rows = workbook(fit, tmp_path)[0]["Odds ratios"][1:]
    assert len(rows) == 2 and all(low > 1 for _, _, _, low, *_ in rows)


def test_a_straight_line_under_a_spline_seldom_gets_a_turn():
    frames = (simulate(lambda x, g: 0.6 * x, 400, seed) for seed in range(20))
    texts = [associations(oddsmith.fit(frame, formula="y ~ spline(x, 4)")) for frame in frames]
    assert sum("a rising curve" in text for text in texts) >= 18


def test_no_subgroup_is_picked_out_of_an_interaction_that_is_not_significant():
    trial = r_data("medicaldata", "indo_rct").select(
        "rx", "gender", y=(pl.col("outcome") == "1_yes").cast(int)
    )
    text = associations(oddsmith.fit(trial, formula="y ~ rx * gender"))
    p = ratio_p(trial.to_pandas(), "y ~ rx * gender", "y ~ rx + gender")
    assert "where" not in text and f"the interaction is not significant (p = {p:.3f})" in text
    # The model is saturated, so each sex has the log odds ratio of its own table.
    rates = trial.group_by("gender", "rx").agg(pl.len(), pl.mean("y")).sort("gender", "rx")
    by_sex = np.diff(np.log(rates["y"] / (1 - rates["y"])).to_numpy().reshape(2, 2)).ravel()
    mean = np.average(by_sex, weights=rates["len"].to_numpy().reshape(2, 2).sum(axis=1))
    assert f"odds {1 - np.exp(mean):.0%} lower" in text


def test_a_subgroup_comes_with_the_p_value_of_its_interaction():
    frame = simulate(lambda x, g: x * (g == "b"))
    text = associations(oddsmith.fit(frame, formula="y ~ x * g"))
    assert "where g = b" in text
    assert f"It differs with g (interaction p = {ratio_p(frame, 'y ~ x * g', 'y ~ x + g'):.1e})" in text


def test_levels_that_differ_only_from_each_other_are_still_an_association():
    table = {"g": list("aabbcc"), "y": [0, 1] * 3, "n": [6, 6, 130, 70, 70, 130]}
    text = associations(oddsmith.fit(table, "y", weights="n", weight_type="frequency"))
    assert "g: its groups differ as a whole" in text


def test_one_level_of_many_is_not_picked_out_by_chance():
    rng = np.random.default_rng(0)
    tables = ({"g": rng.choice(list("abcdefghijkl"), 600), "y": rng.integers(0, 2, 600)} for _ in range(30))
    assert sum("None of the leading" in associations(oddsmith.fit(table, "y")) for table in tables) >= 25


def test_figures_that_the_findings_call_unreliable_are_not_quoted():
    frame = simulate(lambda x, g: x + (g == "b"))
    frame["near"] = frame.x + np.random.default_rng(1).normal(0, 0.25, len(frame))
    text = associations(oddsmith.fit(frame, "y"))
    assert text.split()[:2] == ["•", "g,"] and text.count("•") == 1
    assert "cast doubt on them: x, near" in text


def test_numbers_that_may_be_category_codes_are_given_no_step():
    text = associations(oddsmith.fit(BUNDLED / "heart_disease_zh.csv", "是否患有心脏病"))
    assert "地中海贫血, each" not in text and "地中海贫血" in text.split("may be codes for categories")[1]


@pytest.mark.parametrize(
    ("trap", "label"),
    [("sentinel-minus-999", "code -999 against"), ("informative-missing", "missing against")],
)
def test_the_forest_plot_says_what_a_code_is_set_against(trap, label):
    fit = oddsmith.fit(DATA / "traps" / f"{trap}.csv", "y", missing="indicator")
    assert any(text.get_text().startswith(label) for text in fit.plot.forest().texts)


def test_a_level_too_rare_to_trust_is_not_the_one_quoted():
    table = {"g": list("aabbcc"), "y": [0, 1] * 3, "n": [950, 50, 900, 100, 2, 6]}
    text = associations(oddsmith.fit(table, "y", weights="n", weight_type="frequency"))
    assert 'g, "b" against "a": odds 2.1 times as high' in text


def test_the_effect_curves_are_not_those_of_a_learnt_calibration():
    fit = oddsmith.fit(simulate(lambda x, g: x), "y")
    before = fit.plot.effects().axes[0].lines[0].get_ydata()
    assert fit.calibrate("isotonic").plot.effects().axes[0].lines[0].get_ydata() == pytest.approx(before)


@pytest.mark.parametrize(("formula", "first"), [("y ~ g + x:g", "x"), ("y ~ h:g", "h")])
def test_an_interaction_without_its_margins_is_tested_apart_from_them(formula, first):
    frame = simulate(lambda x, g: 1.5 * np.sign(x) + (g == "b"))
    frame["h"] = np.where(frame.x > 0, "high", "low")
    frame["x"] = np.sign(frame.x)
    p = ratio_p(frame, f"y ~ {first} * g", f"y ~ {first} + g")
    assert f"not significant (p = {p:.3f})" in associations(oddsmith.fit(frame, formula=formula))


@pytest.mark.parametrize(
    ("ratios", "way", "texts"),
    [
        ([1.0104, 1.0081, 1.0127], "higher", ["1.0%", "0.8%", "1.3%"]),
        ([0.97, 0.9733, 0.9667], "lower", ["3.0%", "2.7%", "3.3%"]),
        ([0.2, 0.6, 0.001], "lower", ["80%", "40%", ">99%"]),
    ],
)
def test_a_change_in_the_odds_and_its_limits_share_their_places(ratios, way, texts):
    assert _amounts(ratios, way) == texts
