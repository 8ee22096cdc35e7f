from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

import oddsmith
from oddsmith.design.tallies import Distribution
from oddsmith.fitting.impute import imputation
from oddsmith.studies.dose_response import harrell_knots
from tests.studies.samples import SURVEY, R, pima, ratio

FULL = ["glu", "bmi", "age", "parity"]


@pytest.fixture(scope="module")
def fit():
    return oddsmith.fit(pima(), "y", features=FULL)


def test_models_one_to_three_as_r(fit):
    table = fit.adjusted("bmi", [[], "age", ["glu", "age", "parity"]], per=5)
    assert [ratio(table, model=model) for model in "123"] == [pytest.approx(row) for row in R["adjusted"]]


def test_a_covariate_from_outside_the_fit_and_a_survey():
    survey = oddsmith.fit(pima(), "y", features="bmi", **SURVEY)
    assert ratio(survey.adjusted("bmi", {"Age": "age"}), model="Age") == pytest.approx(R["survey_adjusted"])


def test_every_model_has_the_rows_of_the_fit():
    data = pima("Pima.tr2")
    dropped = oddsmith.fit(data, "y", features=["glu", "skin"], missing="drop")
    alone = oddsmith.fit(data.drop_nulls("skin"), "y", features="glu").odds_ratios()
    assert ratio(dropped.adjusted("glu"), model="1")[0] == pytest.approx(alone["odds_ratio"].item())


def test_the_regression_table_as_r(fit):
    table = fit.regression_table()
    many = table.filter(level="c many").row(0, named=True)
    for prefix, case in (("crude_", "crude"), ("", "adjusted")):
        estimate, error, z, p_value = R["coefficients"][case]
        ours = [many[prefix + name] for name in ("estimate", "std_error", "wald", "p_value")]
        assert ours == pytest.approx([estimate, error, z**2, p_value])
    none = pima().filter(parity="a none")
    assert table.filter(kind="reference").select("events", "rows").row(0) == (none["y"].sum(), len(none))


def test_a_spline_is_one_row_with_the_tests_of_rms():
    first, *inner, last = R["dose_response"]["knots"]
    formula = f"y ~ spline(bmi, knots={inner}, boundary={[first, last]}) + glu + age + parity"
    (row,) = oddsmith.fit(pima(), formula=formula).regression_table().filter(term="bmi").rows(named=True)
    assert (row["kind"], row["df"], row["odds_ratio"]) == ("curve", 3, None)
    expected = [R["dose_response"]["wald"], *R["dose_response"]["p"]]
    assert [row["wald"], row["p_value"], row["p_nonlinear"]] == pytest.approx(expected, rel=1e-5)


def test_a_candidate_that_selection_dropped_has_only_its_crude_row():
    table = oddsmith.fit(pima(), "y", features=["glu", "bmi", "bp"], select="p").regression_table()
    assert table.filter(term="bp").select(pl.col("crude_odds_ratio", "odds_ratio").is_null()).row(0) == (
        False,
        True,
    )


def test_the_trend_as_r(fit):
    table, expected = fit.trend("bmi"), R["trend"]
    assert (table["rows"].to_list(), table["events"].to_list()) == (expected["rows"], expected["events"])
    assert ratio(table) == pytest.approx(expected["top"])
    assert table["p_trend"].to_list() == pytest.approx([expected["p"]] * 4)


def test_subgroups_as_r(fit):
    table, expected = fit.subgroups("bmi", {"parity": None, "age": 30}), R["subgroups"]
    assert ratio(table, subgroup="parity") == pytest.approx(expected["many"])
    assert ratio(table, level=">30") == pytest.approx(expected["older"])
    assert table["p_interaction"].to_list() == pytest.approx(
        [expected["p_parity"]] * 3 + [expected["p_age"]] * 2
    )
    assert ratio(fit.subgroups("bmi", "older")) == pytest.approx(expected["older"])
    assert table.filter(subgroup="age")["rows"].sum() == 332


def test_the_dose_response_as_rms(fit):
    table, expected = fit.dose_response("bmi", reference=25), R["dose_response"]
    assert table.filter("is_knot")["value"].to_list() == pytest.approx(expected["knots"])
    assert ratio(table, is_knot=True) == pytest.approx(expected["last_knot"], rel=1e-5)
    assert table.select("p_overall", "p_nonlinear").row(0) == pytest.approx(expected["p"], rel=1e-5)
    assert ratio(table, value=25) == [1, 1, 1]


@pytest.mark.parametrize(
    ("case", "column", "count"),
    [
        ("three", pl.col("bmi"), 3),
        ("seven", pl.col("bmi"), 7),
        ("few_rows", pl.col("bmi").head(60), 4),
        ("floor", pl.col("ped").clip(0.25), 4),
        ("ceiling", pl.col("ped").clip(None, 0.8), 5),
    ],
)
def test_knots_as_rms(case, column, count):
    values = pima().select(column).to_series().to_numpy()
    assert harrell_knots(Distribution.of(values), count) == pytest.approx(R["knots"][case])


def test_a_code_in_the_exposure_changes_no_curve_or_group():
    coded = pima().with_columns(bmi=pl.when(pl.col("site") < 3).then(-999).otherwise("bmi"))
    with_code, without = (
        oddsmith.fit(data, "y", features="bmi") for data in (coded, coded.filter(pl.col("bmi") > 0))
    )
    for table, test in (
        (lambda fit: fit.trend("bmi"), "p_trend"),
        (lambda fit: fit.dose_response("bmi"), "p_nonlinear"),
    ):
        ours, expected = (
            table(fit).select("odds_ratio", "ci_high", test).row(-1) for fit in (with_code, without)
        )
        assert ours == pytest.approx(expected)


@pytest.mark.parametrize(
    ("case", "formula", "column", "per", "options"),
    [
        ("flag", "y ~ older * glu + bmi", "older", None, {}),
        ("number", "y ~ older * glu + bmi", "bmi", 5, {}),
        ("survey", "y ~ older + glu + bmi", "older", None, SURVEY),
    ],
)
def test_risk_ratios_as_marginaleffects(case, formula, column, per, options):
    table = oddsmith.fit(pima(), formula=formula, **options).risk_ratios(column, per=per)
    log_ratio, ratio_error, difference, error = R["risk_ratios"][case]
    reach = np.array([0, -1, 1]) * (stats.t.ppf(0.975, 39) if options else stats.norm.ppf(0.975))
    assert ratio(table, "risk_ratio") == pytest.approx(np.exp(log_ratio + reach * ratio_error), rel=1e-5)
    ours = table.select(pl.selectors.starts_with("risk_difference")).row(0)
    assert ours == pytest.approx(difference + reach * error, rel=1e-4)


def test_with_the_imputations_of_mice_everything_pools_as_mice(monkeypatch):
    expected = R["imputed"]

    def sets_of_mice(design, sample, *_, **__):
        for place in range(5):
            columns = {name: sample.columns[name].astype(np.float64) for name in ("bp", "skin")}
            for name, values in columns.items():
                values[np.isnan(values)] = expected[name][place]
            yield replace(sample, columns=sample.columns | columns)

    monkeypatch.setattr(imputation, "completed_sets", sets_of_mice)
    fit = oddsmith.fit(
        pima("Pima.tr2"), "y", features=["older", "glu", "bp", "skin"], imputations=5, safeguards=False
    )
    assert ratio(fit.adjusted("skin", ["bp"])) == pytest.approx(expected["adjusted"])
    assert ratio(fit.risk_ratios("older"), "risk_ratio") == pytest.approx(expected["risk_ratio"], rel=1e-5)
    # The statistic is the same, but mice takes Reiter's degrees of freedom.
    assert fit.dose_response("skin")["p_overall"][0] == pytest.approx(expected["p_overall"], abs=0.005)


@pytest.mark.parametrize("kept_cells", [0, 10**9])
def test_the_last_model_is_the_fit_itself_whether_or_not_it_kept_its_imputations(monkeypatch, kept_cells):
    monkeypatch.setattr(imputation, "_MOST_KEPT_CELLS", kept_cells)
    fit = oddsmith.fit(pima("Pima.tr2"), "y", features=["glu", "bp", "skin"], imputations=8)
    expected = (
        fit.odds_ratios(columns="skin").select("odds_ratio", "odds_ratio_low", "odds_ratio_high").row(0)
    )
    assert ratio(fit.adjusted("skin")) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (lambda fit: fit.trend("parity"), "exposure_not_continuous"),
        (lambda fit: fit.trend("bmi", 1), "invalid_quantiles"),
        (lambda fit: fit.dose_response("bmi", 9), "invalid_knots"),
        (lambda fit: fit.dose_response("bmi", reference=900), "outside_exposure"),
        (lambda fit: fit.subgroups("bmi", "bmi"), "subgroup_is_exposure"),
        (lambda fit: fit.subgroups("bmi", {"age": 200}), "subgroup_empty"),
        (lambda fit: fit.adjusted("bmi", [["y"]]), "column_has_role"),
        (lambda fit: fit.adjusted("bmj"), "unknown_name"),
        (
            lambda _: oddsmith.fit(pima("Pima.tr2"), "y", features="glu").adjusted("glu", ["skin"]),
            "gaps_outside_fit",
        ),
        (
            lambda _: oddsmith.fit(pima(), "y", features=FULL, penalty="ridge").adjusted("bmi"),
            "needs_unpenalised",
        ),
        (
            lambda _: oddsmith.fit(pima(), "parity", features="age", multiclass="softmax").trend("age"),
            "no_article",
        ),
    ],
)
def test_refusals(fit, call, code):
    with pytest.raises(oddsmith.OddsmithError) as caught:
        call(fit)
    assert caught.value.code == code


def test_knots_that_are_given_are_used_as_they_are(fit):
    table = fit.dose_response("bmi", knots=R["dose_response"]["knots"], reference=25)
    assert ratio(table, is_knot=True) == pytest.approx(R["dose_response"]["last_knot"], rel=1e-5)


def test_without_an_intercept_each_level_is_still_against_the_first():
    table = oddsmith.fit(pima(), formula="y ~ 0 + parity").regression_table()
    risks = pima().group_by("parity").agg(pl.col("y").mean()).sort("parity")["y"]
    odds = risks / (1 - risks)
    assert table["odds_ratio"][1:].to_list() == pytest.approx((odds[1:] / odds[0]).to_list())
