"""The report says what is true of each kind of fit."""

import itertools
import math
import re

import numpy as np
import polars as pl
import pytest

import oddsmith
from tests.report.reading import german, prose, workbook
from tests.support import BUNDLED, DATA, GERMAN, HARD_CASES, command, reference
from tests.synthetic import FEATURES, loans

GAPPY = loans().with_columns(pl.when(pl.int_range(pl.len()) % 3 > 0).then("age"))
REVIEWS = loans().with_columns(
    review=pl.format("{} service {}", pl.col("y").replace_strict({0: "slow", 1: "kind"}), "branch")
)

# The table, the options, what the report must say, and what it must not.
KINDS = {
    "firth": (
        {"method": "firth"},
        ["Firth's penalised likelihood", "penalised profile likelihood", "(FLIC)"],
        ["Wald"],
    ),
    "frequency": (
        {"weights": "count", "weight_type": "frequency"},
        [f"fitted on {loans()['count'].sum():,} individuals"],
        [],
    ),
    "sampling": (
        {"weights": "survey", "weight_type": "sampling"},
        ["design-based", "Counts are unweighted", "Log pseudo-likelihood", "sums of weights"],
        ["AIC"],
    ),
    "clusters": (
        {"cluster": "branch"},
        ["60 clusters by branch", "cluster-robust", "one side of each split"],
        ["AIC"],
    ),
    "trials": (
        {"target": "events", "trials": "trials"},
        ["the event counted in events", f"individuals; {loans()['events'].sum()} "],
        [],
    ),
    "offset": ({"offset": "prior"}, ["prior was an offset"], []),
    "imputed": (
        {"data": GAPPY, "imputations": 3},
        ["imputed 3 times", "missing at random"],
        ["Log-likelihood"],
    ),
    "dropped": (
        {"data": GAPPY, "missing": "drop"},
        [f"Left out: predictor missing {GAPPY['age'].null_count()}"],
        [],
    ),
    "selected": ({"select": "aic"}, ["backward elimination", "are optimistic", "may be overstated"], []),
    "lasso": (
        {"penalty": oddsmith.Penalty("lasso", 0.03)},
        ["no intervals or p-values", "shrunk to zero"],
        ["Wald", "AIC"],
    ),
    "ridge": ({"penalty": oddsmith.Penalty("ridge", 0.01)}, ["approximate posterior intervals"], ["Wald"]),
    "softmax": ({"target": "grade", "multiclass": "softmax"}, ['rather than "a"', "Mean F1"], ["Threshold"]),
    "ovr": ({"target": "grade", "multiclass": "ovr"}, ["against all the others"], ["rather than"]),
    "text": (
        {"data": REVIEWS, "text": "review", "penalty": oddsmith.Penalty("ridge", 0.01)},
        ['go most with y = 1: "kind'],
        [],
    ),
    "curves": (
        {"features": None, "formula": "y ~ spline(age, 3) + region * plan"},
        ["splines were used for age", "included for region:plan"],
        [],
    ),
    "intercept": ({"features": None, "formula": "y ~ 1"}, ["from no predictor"], ["Strongest"]),
}


@pytest.mark.thorough
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_fit_is_described_as_what_it_is(kind, tmp_path):
    options, said, unsaid = KINDS[kind]
    fit = oddsmith.fit(**{"data": loans(), "target": "y", "features": FEATURES} | options)
    fit.validate(folds=2)
    found, text = workbook(fit, tmp_path)
    assert [phrase for phrase in said if phrase not in text] == []
    assert [phrase for phrase in unsaid if phrase in text] == []
    assert ("p" in found["Coefficients"][0]) == ("penalty" not in options)
    assert max(map(len, found.values())) < 150
    assert not re.search(r"\b(nan|None|inf)\b", text)
    chinese = workbook(fit, tmp_path, language="zh")[1]
    assert not re.search(r"\b(the|of|and|with|is)\b", chinese)


def test_an_effect_is_the_odds_ratio_of_r_on_a_round_step(tmp_path):
    rows = workbook(german(), tmp_path)[0]["Odds ratios"]
    reported = {row[0]: row[1:] for row in rows}
    from_r = {row["term"]: row for row in reference("german_fit")["coefficients"]}
    for term, step in (("age_in_years", 10), ("duration_in_month", 10), ("credit_amount", 2000)):
        estimate, reach = from_r[term]["coef"], 1.959964 * from_r[term]["se"]
        assert reported[term][0] == f"per {step}"
        assert reported[term][1:4] == pytest.approx(np.exp(step * (estimate + np.array([0, -reach, reach]))))


@pytest.mark.parametrize(
    ("counts", "sentence"),
    [
        # Woolf's limits: ln OR ± 1.96 sqrt(1/a + 1/b + 1/c + 1/d).
        ((100, 100, 200, 100), "odds 50% lower (95% CI 28% to 65%)."),
        ((1000, 1000, 1000, 1500), "odds 50% higher (95% CI 33% to 69%)."),
        ((100, 100, 100, 400), "odds 4.0 times as high (95% CI 2.8 to 5.7)."),
        (
            (100, 100, 100, 105),
            "None of the leading predictors has an association that stands clear of chance.",
        ),
    ],
)
def test_sentences_state_the_odds_of_a_two_by_two_table(counts, sentence):
    table = {"arm": ["a", "a", "b", "b"], "y": [0, 1, 0, 1], "n": list(counts)}
    assert sentence in prose(oddsmith.fit(table, "y", weights="n", weight_type="frequency").summary())


def test_the_level_reaches_every_interval_of_an_effect(tmp_path):
    found, text = workbook(german(), tmp_path, level=0.9)
    estimate, error = (
        german().coefficients().filter(term="age_in_years").select("estimate", "std_error").row(0)
    )
    low = next(row[3] for row in found["Odds ratios"] if row[0] == "age_in_years")
    assert low == pytest.approx(math.exp(10 * (estimate - 1.644854 * error)))
    assert "odds 82% lower (90% CI" in text


def test_the_description_of_the_data_matches_the_file(tmp_path):
    rows = workbook(german(), tmp_path)[0]["The predictors, by outcome"]
    bad = pl.read_csv(GERMAN).filter(creditability="bad")
    by_name = {row[:2]: row[-1] for row in rows}
    assert (
        by_name["age_in_years", ""] == f"{bad['age_in_years'].mean():.1f} ± {bad['age_in_years'].std():.1f}"
    )
    assert by_name["housing", "rent"] == "70 (23.3%)" and len(bad.filter(housing="rent")) == 70


def test_an_effect_that_a_finding_undermines_says_so():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    table = {"x": x, "y": (rng.logistic(size=2000) < x + x**2 - 1).astype(int)}
    assert "cast doubt on them: x." in prose(oddsmith.fit(table, "y").summary())


def test_noise_is_not_called_a_model():
    rng = np.random.default_rng(0)
    fit = oddsmith.fit({"x": rng.normal(size=300), "y": rng.integers(0, 2, 300)}, "y")
    assert "Not yet measured" in prose(fit.summary())
    fit.validate()
    assert "do not rely on its predictions" in prose(fit.summary())


def test_calibration_and_the_threshold_are_stated(tmp_path):
    fit = oddsmith.fit(loans(), "y", features=FEATURES).calibrate("platt").set_threshold(costs=(4, 1))
    text = workbook(fit, tmp_path)[1]
    assert "Platt scaling" in text
    assert "80%, since a false alarm costs 4 times as much as a missed event" in text


def test_what_a_streamed_fit_takes_from_a_sample_says_so(tmp_path):
    loans(60_000).select(*FEATURES, "y").write_parquet(tmp_path / "loans.parquet")
    fit = oddsmith.fit(tmp_path / "loans.parquet", "y", memory="4MB")
    text = workbook(fit, tmp_path)[1]
    assert "fitted on 60,000 rows" in text
    assert text.count("From a random sample of") >= 2


def test_a_scorecard_leads_with_points(tmp_path):
    card = oddsmith.scorecard(loans(), "y", features=FEATURES)
    card.validate(folds=2)
    found, text = workbook(card, tmp_path)
    points = card.points().filter(term="age")["points"]
    assert f"age: {points.max() - points.min()} points, from" in text
    assert "Odds ratios" not in found


def test_a_loaded_model_has_a_summary_and_reports_on_new_rows(tmp_path):
    fit = oddsmith.fit(HARD_CASES / "separation-complete.csv", "y")
    fit.validate(folds=2)
    fit.save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    text = prose(model.summary())
    assert "Complete separation" in text and "Measured by cross-validation on 40 cases" in text
    with pytest.raises(oddsmith.OddsmithError, match="evaluate"):
        model.report(tmp_path / "report.html")
    result = model.evaluate(HARD_CASES / "separation-complete.csv")
    text = prose(model.summary(result))
    assert "Discrimination (AUC) 1.000" in text and "Apparent figures, from the 40 training cases" in text
    assert "unseen cases" not in text


def test_tables_asked_for_on_the_command_line_have_headings_in_words(capsys, tmp_path):
    asked = [
        "--tests",
        "auto",
        "--effects",
        "odds",
        "marginal",
        "crude",
        "--risk-curve",
        "age",
        "--missing-pattern",
    ]
    asked += ["--contrast", "age", "--compare-to", ". - age", "--level", "0.9", "--language", "zh"]
    arguments = ["fit", BUNDLED / "heart_disease.csv", "--target", "disease", "--features", "age", "thal"]
    status, text, _ = command(capsys, *arguments, *asked, "--no-report", "--out", tmp_path)
    lines = text.splitlines()
    headings = [above for above, line in itertools.pairwise(lines) if line.startswith("──")]
    assert status == 0 and len(headings) >= 10
    assert not [heading for heading in headings if re.search("[a-z]{3}|95%", heading)]


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"exclude": "branch"}, id="ml"),
        pytest.param({"formula": "y ~ x + housing * loan"}, id="interaction"),
        pytest.param({"formula": "x_band ~ housing + loan", "multiclass": "softmax"}, id="softmax"),
    ],
)
def test_an_aliased_level_has_no_odds_ratio_and_is_named(options, tmp_path):
    frame = pl.read_csv(DATA / "traps" / "firth-aliased-crash.csv")
    if "multiclass" in options:
        frame = frame.with_columns(x_band=pl.col("x").sign().cast(pl.String))
    fit = oddsmith.fit(frame, None if "formula" in options else "y", **options)
    fit.validate(folds=2)
    assert "and so not shown: loan = u" in prose(fit.summary())
    found, text = workbook(fit, tmp_path)
    assert not re.search(r"\b(nan|None|inf)\b", text.replace("None of the", ""))
    heading, *rows = found["Odds ratios"]
    term, level, ratio = map(heading.index, ("Term", "Level", "Odds ratio"))
    assert {row[ratio] for row in rows if row[term] == "loan" and row[level].startswith("u")} == {None}
    assert "not estimable" in [label.get_text() for label in fit.plot.forest("loan").texts]


def test_a_column_that_was_dropped_whole_is_not_counted_as_a_predictor(tmp_path):
    frame = loans().select("age", "income", "y", total=pl.col("age") + pl.col("income"))
    text = workbook(oddsmith.fit(frame, "y"), tmp_path)[1]
    assert "from 2 predictors" in text and "Columns not in the model total" in text


def test_the_effect_of_a_separated_level_is_put_in_doubt():
    table = {"arm": ["a", "a", "b"], "y": [0, 1, 0], "n": [50, 50, 40]}
    fit = oddsmith.fit(table, "y", weights="n", weight_type="frequency")
    assert "cast doubt on them: arm." in prose(fit.summary())


def test_a_users_table_may_have_any_column_names():
    table = pl.DataFrame({"test": ["ELISA"], "metric": ["auc"], "missing": [3]})
    assert "ELISA AUC 3" in prose(german().summary(tables={"Assays": table}))
