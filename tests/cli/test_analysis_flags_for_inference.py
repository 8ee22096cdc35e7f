import json

import pytest

from tests.support import GERMAN, command, reference

FIT = ("fit", GERMAN, "--target", "creditability", "--event", "bad", "--no-report")
EVERYTHING = (
    *("--interval", "profile", "--tests", "lr", "--compare-to", ". - purpose", "--missing-pattern"),
    *("--contrast", "housing[rent] - housing[own]", "10 * age_in_years"),
    *("--effects", "odds", "marginal", "crude", "--per", "age_in_years=10"),
    *("--risk-curve", "age_in_years", "housing", "--at", "housing=rent"),
)


def test_every_table_as_json(capsys, tmp_path):
    status, out, _ = command(capsys, *FIT, *EVERYTHING, "--json", "--out", tmp_path / "out")
    result = json.loads(out)
    assert status == 0
    assert result["coefficients"][0]["ci_low"] == pytest.approx(
        reference("german_fit")["coefficients"][0]["profile_lower"], abs=1e-6
    )
    purpose = next(row for row in reference("german_term_tests")["type2"] if row["term"] == "purpose")
    assert result["comparison"][0]["statistic"] == pytest.approx(purpose["lr_chisq"])
    age = next(row for row in result["odds_ratios"] if row["term"] == "age_in_years")
    assert age["odds_ratio"] == pytest.approx(result["contrasts"][1]["odds_ratio"])
    assert [len(result[key]) for key in ("term_tests", "joint_test", "marginal_effects", "risk_curve")] == [
        20,
        1,
        48,
        14,
    ]


@pytest.mark.parametrize(("language", "title"), [("en", "Average marginal effects"), ("zh", "平均边际效应")])
def test_every_table_in_the_summary(capsys, tmp_path, language, title):
    status, out, _ = command(capsys, *FIT, *EVERYTHING, "--language", language, "--out", tmp_path / "out")
    assert status == 0 and title in out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--level", "95"), "between 0 and 1"),
        (("--at", "housing=own"), "--at needs"),
        (("--per", "agee=10"), "no predictor"),
        (("--covariance", "HC1", "--tests", "lr"), "--tests wald"),
    ],
)
def test_a_refusal_writes_nothing(capsys, tmp_path, flags, message):
    status, _, error = command(capsys, *FIT, *flags, "--out", tmp_path / "out")
    assert status == 2 and message in error
    assert not (tmp_path / "out" / "model.json").exists()
