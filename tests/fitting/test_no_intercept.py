"""Formulas without an intercept, against statsmodels, closed forms and the same model written with one."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit, logit

import oddsmith
from oddsmith.fitting.resample import Refitter
from tests.support import DATA

TRAP = DATA / "traps" / "no-intercept.csv"
FORMULAS = ["y ~ 0 + age", "y ~ 0 + age + sex", "y ~ 0 + age + income"]


@pytest.fixture(scope="module")
def rows():
    return pd.read_csv(TRAP)


def glm(formula, rows, offset=None, **options):
    return smf.glm(formula, rows, family=sm.families.Binomial(), offset=offset).fit(tol=1e-12, **options)


def in_order(table, values):
    names = [term if level is None else f"{term}[{level}]" for term, level in table["term", "level"].rows()]
    assert len(names) == len(values)
    return values[names]


@pytest.mark.parametrize("formula", ["y ~ 0 + sex", "y ~ sex + 0", "y ~ sex - 1", "y ~ -1 + sex"])
def test_the_first_category_keeps_every_level(formula):
    table = oddsmith.fit(TRAP, formula=formula).coefficients()
    assert table["term", "level"].rows() == [("sex", "f"), ("sex", "m")]
    assert_allclose(table["estimate"], [-0.428, 0.164], atol=5e-4)


@pytest.mark.parametrize("formula", [*FORMULAS, "y ~ 0 + sex + sex:age"])
def test_estimates_likelihoods_and_predictions(rows, formula):
    fit, expected = oddsmith.fit(rows, formula=formula), glm(formula, rows)
    table, figures = fit.coefficients(), fit.statistics()
    assert_allclose(np.sort(table["estimate"]), np.sort(expected.params), rtol=1e-7)
    assert_allclose(np.sort(table["std_error"]), np.sort(expected.bse), rtol=1e-6)
    assert figures["aic"] == pytest.approx(expected.aic)
    assert figures["null_deviance"] == pytest.approx(2 * len(rows) * np.log(2))
    test = fit.model_test().row(0, named=True)
    assert test["df"] == len(expected.params)
    assert test["statistic"] == pytest.approx(figures["null_deviance"] - expected.deviance)
    predicted = fit.predict(rows)[["probability", "ci_low", "ci_high"]]
    bands = expected.get_prediction(rows).summary_frame()[["mean", "mean_ci_lower", "mean_ci_upper"]]
    assert_allclose(predicted, bands, rtol=1e-6)


def test_term_tests_and_profile_limits(rows):
    fit = oddsmith.fit(rows, formula="y ~ 0 + age + sex")
    whole = glm("y ~ 0 + age + sex", rows)
    rises = [glm(formula, rows).deviance - whole.deviance for formula in ("y ~ 0 + sex", "y ~ 0 + age")]
    assert_allclose(fit.term_tests("lr")["statistic"], rises, rtol=1e-7)
    assert fit.term_tests("wald")["df"].to_list() == [1, 2]
    for limit in fit.coefficients(interval="profile")["ci_low", "ci_high"].row(0):
        held = glm("y ~ 0 + sex", rows, offset=limit * rows.age)
        assert held.deviance - whole.deviance == pytest.approx(stats.chi2.ppf(0.95, 1))


def test_a_lone_slope_is_tested_against_even_odds(rows):
    fit, whole = oddsmith.fit(rows, formula="y ~ 0 + age"), glm("y ~ 0 + age", rows)

    def rise(slope):
        return 2 * (whole.llf - whole.model.loglike(np.array([slope])))

    assert fit.term_tests("lr")["statistic"][0] == pytest.approx(rise(0.0))
    for limit in fit.coefficients(interval="profile")["ci_low", "ci_high"].row(0):
        assert rise(limit) == pytest.approx(stats.chi2.ppf(0.95, 1))
    with pytest.raises(oddsmith.OddsmithError, match="Intercept"):
        fit.contrast("(Intercept)")


def test_an_offset_and_a_sandwich(rows):
    rows = rows.assign(known=rows.income / 100)
    fit = oddsmith.fit(rows, formula="y ~ 0 + age + sex", offset="known", covariance="HC0")
    expected, table = glm("y ~ 0 + age + sex", rows, rows.known, cov_type="HC0"), fit.coefficients()
    assert_allclose(table["std_error"], in_order(table, expected.bse), rtol=1e-6)
    null = stats.bernoulli.logpmf(rows.y, expit(rows.known)).sum()
    assert fit.statistics()["null_log_likelihood"] == pytest.approx(null)


def test_a_constant_column_is_kept_and_a_repeated_one_is_not(rows):
    rows = rows.assign(one=1.0, months=12 * rows.age)
    table = oddsmith.fit(rows, formula="y ~ 0 + one + age + months").coefficients()
    assert table["term"].to_list() == ["one", "age"]
    assert_allclose(table["estimate"], glm("y ~ age", rows).params, rtol=1e-7)


def test_columns_that_sum_to_one_do_not_repeat_that_category(rows):
    rows = rows.assign(rest=1 - rows.age)
    findings = oddsmith.fit(rows, formula="y ~ 0 + sex + age + rest").findings
    assert [found.values["terms"] for found in findings if found.code == "aliased"] == [["age"]]


def test_a_timestamp_beside_that_category(rows):
    fit = oddsmith.fit(rows.assign(time=1.7e9 + 1000 * rows.age), formula="y ~ 0 + time + sex")
    expected = glm("y ~ sex + age", rows)
    slope = fit.coefficients()["estimate", "std_error"].row(0)
    assert_allclose(slope, [expected.params["age"] / 1000, expected.bse["age"] / 1000], rtol=1e-6)
    low = fit.predict(rows.assign(time=1.7e9 + 1000 * rows.age))["ci_low"]
    assert_allclose(low, expected.get_prediction(rows).summary_frame()["mean_ci_lower"], rtol=1e-4)


@pytest.mark.parametrize(
    ("large", "small"),
    [
        ("y ~ age", "y ~ 0 + age"),
        ("y ~ 0 + age + income", "y ~ 0 + age"),
        ("y ~ 0 + sex + age", "y ~ age"),
        ("y ~ sex + age", "y ~ 0 + sex"),
    ],
)
def test_nested_models(rows, large, small):
    test = oddsmith.fit(rows, formula=large).compare(small).row(0, named=True)
    assert test["df"] == 1
    assert test["statistic"] == pytest.approx(glm(small, rows).deviance - glm(large, rows).deviance)


def test_a_dot_in_a_comparison_brings_no_intercept(rows):
    fit = oddsmith.fit(rows, formula="y ~ 0 + age + income")
    assert fit.compare(". - income").equals(fit.compare("y ~ 0 + age"))
    assert fit.compare(". + 1")["term"].to_list() == ["(Intercept)"]
    with pytest.raises(oddsmith.OddsmithError, match="Intercept"):
        fit.compare("y ~ 1")


@pytest.mark.parametrize("terms", ["sex + age + income", "sex * age"])
@pytest.mark.parametrize("gaps", [False, True])
def test_a_category_in_its_place_changes_no_effect(rows, terms, gaps):
    rows = rows.assign(age=rows.age.mask(gaps & (rows.index % 5 == 0)))
    bare, usual = (oddsmith.fit(rows, formula=f"y ~ {start} + {terms}") for start in (0, 1))
    assert ("imputations" in bare.statistics()) == gaps
    for method in ("odds_ratios", "crude_odds_ratios", "marginal_effects", "vif", "linearity"):
        first, second = (getattr(fit, method)().to_pandas() for fit in (bare, usual))
        pd.testing.assert_frame_equal(first, second, rtol=1e-5)
    assert [found.code for found in bare.findings] == [found.code for found in usual.findings]


def test_confounding_of_that_category_is_still_found():
    rng = np.random.default_rng(0)
    treated = rng.random(3000) < 0.5
    severity = rng.normal(1.5 * treated)
    y = rng.random(3000) < expit(1.5 * severity - 0.8 * treated)
    rows = pd.DataFrame({"arm": np.where(treated, "b", "a"), "severity": severity, "y": y})
    found = {
        finding.code: finding for finding in oddsmith.fit(rows, formula="y ~ 0 + arm + severity").findings
    }
    assert found["confounding"].values == {"effect": "arm = b", "covariate": "severity"}


def test_clusters_that_are_also_a_predictor(rows):
    rows = rows.assign(site=[f"s{index % 6}" for index in rows.index])
    fits = [oddsmith.fit(rows, formula=f"y ~ {start} + sex + site", cluster="site") for start in (0, 1)]
    assert_allclose(*(fit.predict(rows)["ci_low"] for fit in fits), rtol=1e-6)


def test_telling_blanks_bring_no_intercept(rows):
    rows = rows.assign(age=rows.age.mask((rows.y == 1) & (rows.index % 2 == 0)))
    fit = oddsmith.fit(rows, formula="y ~ 0 + age + income")
    assert "telling_blanks" in [finding.code for finding in fit.findings]
    known = rows.dropna()
    log_odds = known[["age", "income"]] @ fit.coefficients()["estimate"].to_numpy()
    assert_allclose(fit.predict(known)["probability"], expit(log_odds))


def test_firth_adds_a_half_to_each_cell_and_no_intercept():
    rows = pd.DataFrame({"g": ["a"] * 20 + ["b"] * 10, "y": [1] * 5 + [0] * 15 + [1] * 10})
    fit = oddsmith.fit(rows, formula="y ~ 0 + g")
    risks = np.array([5.5 / 21, 10.5 / 11])
    assert_allclose(fit.coefficients()["estimate"], logit(risks), rtol=1e-7)
    assert_allclose(fit.predict(rows.iloc[[0, -1]])["probability"], risks, rtol=1e-7)
    assert "re-estimated" not in str(fit.summary())


def test_only_a_gap_at_zero_separates():
    x = np.linspace(-2, 2, 40)
    rows = pd.DataFrame({"x": x, "shifted": x + 3, "y": (x > 0).astype(int)})
    assert oddsmith.fit(rows, formula="y ~ 0 + shifted").statistics()["method"] == "ml"
    fit = oddsmith.fit(rows, formula="y ~ 0 + x")

    def loss(slope):
        risks = expit(slope * x)
        return -stats.bernoulli.logpmf(rows.y, risks).sum() - np.log(risks * (1 - risks) @ x**2) / 2

    best = optimize.minimize_scalar(loss, bounds=(1, 17), options={"xatol": 1e-9})
    estimate, low = fit.coefficients()["estimate", "ci_low"].row(0)
    assert estimate == pytest.approx(best.x, rel=1e-5)
    assert 2 * (loss(low) - best.fun) == pytest.approx(stats.chi2.ppf(0.95, 1))


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("exact", [False, True])
def test_a_resample_has_none_either(rows, formula, exact):
    refitter = Refitter.of(oddsmith.fit(rows, formula=formula)._state.fitted)
    is_drawn = rows.index % 3 > 0
    scores = refitter.scores(is_drawn.astype(float), np.flatnonzero(~is_drawn), exact=exact).scores
    assert_allclose(expit(scores), glm(formula, rows[is_drawn]).predict(rows[~is_drawn]), atol=1e-4)


@pytest.mark.parametrize("formula", FORMULAS[:2])
def test_the_saved_model_its_explanations_and_its_report(rows, formula, tmp_path):
    fit = oddsmith.fit(rows, formula=formula)
    fit.save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    assert model.coefficients().equals(fit.coefficients())
    totals = model.explain(rows).groupby("row")["contribution"].sum()
    assert_allclose(expit(totals), glm(formula, rows).fittedvalues, rtol=1e-7)
    assert "(Intercept)" not in model.monitor(rows).coefficients["term"]
    fit.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "There is no intercept" in page
    assert "(Intercept)" not in page


@pytest.mark.parametrize("formula", FORMULAS[1:])
def test_a_streamed_fit(rows, formula, tmp_path):
    rng, count = np.random.default_rng(0), 60_000
    many = rows.sample(count, replace=True, random_state=0).assign(income=rng.normal(50, 10, count))
    many.to_parquet(tmp_path / "many.parquet", index=False)
    fit = oddsmith.fit(tmp_path / "many.parquet", formula=formula, memory="1MB", safeguards=False)
    expected, table = glm(formula, many), fit.coefficients()
    assert "streamed" in [finding.code for finding in fit.findings]
    assert_allclose(table["estimate"], in_order(table, expected.params), rtol=1e-7)
    assert_allclose(table["std_error"], in_order(table, expected.bse), rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ 0 + age", {"penalty": "ridge"}, "penalty.* needs a model with an intercept"),
        ("y ~ 0 + age", {"select": "aic"}, "select.* needs a model with an intercept"),
        ("y ~ 0 + age", {"class_weight": "balanced"}, "class_weight.* needs a model with an intercept"),
        ("y ~ 0 + age", {"multiclass": "softmax"}, "multiclass.* needs a model with an intercept"),
        ("y ~ 0 + age", {"text": "sex"}, "text.* needs a model with an intercept"),
        ("y ~ 0 + spline(age, 3)", {}, "spline in age needs an intercept"),
        ("y ~ 0 + site + age", {}, "site has only one level"),
        ("y ~ 0 + zero", {}, "nothing to estimate"),
        ("y ~ 0", {}, "nothing to estimate"),
    ],
)
def test_what_needs_an_intercept_is_refused(rows, formula, options, words):
    with pytest.raises(oddsmith.OddsmithError, match=f"(?i){words}"):
        oddsmith.fit(rows.assign(site="a", zero=0.0), formula=formula, **options)
