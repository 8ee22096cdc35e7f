"""What is printed with the coefficients is true of them."""

import json
import re

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import oddsmith
from tests.report.reading import prose, workbook
from tests.support import DATA, command
from tests.synthetic import FEATURES, loans

NUMBER = r"(-?\d+\.\d+)"


def log_odds_of_the_table(fit, frame):
    estimates = dict(fit.coefficients().select("term", "estimate").iter_rows())
    return estimates.pop("(Intercept)") + sum(
        slope * frame[name].to_numpy() for name, slope in estimates.items()
    )


@pytest.mark.parametrize("curve", [None, "platt", "isotonic"])
@pytest.mark.parametrize("options", [{"class_weight": {1: 5}}, {"method": "firth"}])
def test_the_note_leads_from_the_table_to_the_prediction(options, curve, tmp_path):
    frame = loans()
    fit = oddsmith.fit(frame, "y", features=["age", "prior"], **options).calibrate(curve, prevalence=0.1)
    fit.validate(folds=2)
    sheets, text = workbook(fit, tmp_path)
    log_odds = log_odds_of_the_table(fit, frame)
    for step in text.split("To the log-odds that it gives, ")[1].split("\n")[0].split("; then "):
        if "isotonic" in step:
            log_odds = np.interp(log_odds, *np.array(sheets["Isotonic calibration"][1:]).T)
        else:
            shift, *slope = map(float, re.findall(NUMBER, step))
            log_odds = shift + np.prod(slope) * log_odds
    assert expit(log_odds) == pytest.approx(fit.predict(frame)["probability"].to_numpy(), abs=2e-3)


def test_the_note_covers_what_scoring_adds_for_blanks():
    frame = pl.read_csv(DATA / "traps" / "informative-missing.csv")
    fit = oddsmith.fit(frame, "y")
    note = prose(fit.summary())
    always, blank = (float(re.search(f"add {NUMBER} {where}", note)[1]) for where in ("in every", "where"))
    complete = frame.drop_nulls()
    found = expit(log_odds_of_the_table(fit, complete) + always)
    assert found == pytest.approx(fit.predict(complete)["probability"].to_numpy(), abs=1e-4)
    assert blank > 2


def test_a_plain_fit_needs_no_such_note():
    assert "does not give a prediction" not in prose(oddsmith.fit(loans(), "y", features=FEATURES).summary())


def test_p_values_beside_profile_intervals_are_called_walds():
    fit = oddsmith.fit(loans(), "y", features=FEATURES)
    assert fit.coefficients(interval="profile")["p_value"].equals(fit.coefficients()["p_value"])
    assert "Its p-values, and the intervals of other effects, are Wald's" in prose(
        fit.summary(interval="profile")
    )


def test_a_penalised_softmax_gives_odds_ratios_only_of_differences(tmp_path):
    fit = oddsmith.fit(
        loans(), "grade", features=["age"], multiclass="softmax", penalty=oddsmith.Penalty("ridge", 0.01)
    )
    table = fit.coefficients()
    assert table["odds_ratio"].null_count() == len(table)
    assert "Odds ratio" not in prose(fit.summary()).split("Every class has")[0]
    first, second = fit.predict({"age": [40, 41]}).select("^probability_.*$").to_numpy()
    expected = (second[1:] / second[0]) / (first[1:] / first[0])
    for ratios in (fit.odds_ratios(), fit.contrast("age"), fit.contrast("age@b - age@a", "age@c - age@a")):
        assert ratios["odds_ratio"].to_numpy() == pytest.approx(expected)
    assert fit.contrast("age@b")["odds_ratio"].item() is None


def test_columns_that_repeat_one_term_are_named_in_one_true_sentence():
    frame = loans().select(
        "y", "age", phone=pl.when(pl.col("count") > 1).then(pl.lit("Yes")).otherwise(pl.lit("No"))
    )
    extras = {
        name: pl.when(pl.col("phone") == "No").then(pl.lit("no phone")).otherwise(loans()[source])
        for name, source in (("lines", "plan"), ("area", "region"))
    }
    (finding,) = (
        found for found in oddsmith.fit(frame.with_columns(**extras), "y").findings if found.code == "aliased"
    )
    assert finding.statement("en") == (
        "Dropped lines = no phone, area = no phone, which can be worked out exactly from phone."
    )


@pytest.mark.parametrize("prevalence", [None, 0.05])
def test_weighted_descriptions_count_whole_cases(prevalence, tmp_path):
    frame = loans().with_columns(age=pl.when(pl.int_range(pl.len()) % 20 == 0).then(-999).otherwise("age"))
    fit = oddsmith.fit(frame, "y", features=FEATURES, weights="survey", weight_type="sampling")
    y, weights = frame["y"].to_numpy(), frame["survey"].to_numpy()
    rate = np.average(y, weights=weights)
    if prevalence:
        fit.calibrate(prevalence=prevalence)
        weights = weights * np.where(y, prevalence / rate, (1 - prevalence) / (1 - rate))
    fit.validate(folds=2)
    sheets, text = workbook(fit, tmp_path)
    cells = {row[:2]: row[2] for row in sheets["The predictors, by outcome"]}
    for column, level in (("plan", "pro"), ("age", -999)):
        rows = (frame[column] == level).to_numpy()
        assert cells[column, str(level)] == f"{rows.sum()} ({np.average(rows, weights=weights):.1%})"
    real = frame["age"].to_numpy() > 0
    assert cells["age", "Mean ± SD"].startswith(
        f"{np.average(frame['age'].filter(real), weights=weights[real]):.1f} ±"
    )
    assert (
        "population in which 5.0% do" if prevalence else f"sampling weights, the rate is {rate:.1%}"
    ) in text


def test_a_cards_bad_rates_are_of_the_population():
    bins = (
        oddsmith.scorecard(loans(), "y", features=FEATURES)
        .calibrate(prevalence=0.05)
        .bins()
        .filter(term="age")
    )
    assert (bins["share"] * bins["event_rate"]).sum() == pytest.approx(0.05)
    assert bins["cases"].sum() == len(loans())


def test_the_command_line_takes_effects_after_the_prevalence(capsys, tmp_path):
    loans().select("age", "y").write_csv(tmp_path / "loans.csv")
    flags = ["--target", "y", "--prevalence", "0.05", "--effects", "marginal", "--no-report", "--json"]
    output = command(capsys, "fit", tmp_path / "loans.csv", *flags, "--out", tmp_path / "out")[1]
    expected = oddsmith.fit(tmp_path / "loans.csv", "y").calibrate(prevalence=0.05).marginal_effects()
    assert json.loads(output)["marginal_effects"][0]["estimate"] == pytest.approx(expected["estimate"].item())
