"""Calls that do not apply to a model, or whose arguments are wrong, say why."""

import pytest

import oddsmith
from oddsmith import OddsmithError
from tests.support import BUNDLED

HEART = BUNDLED / "heart_disease.csv"
FIT = oddsmith.fit(HEART, formula="disease ~ age * sex")
SAVED = oddsmith.Model(FIT._record)


def card():
    return oddsmith.scorecard(HEART, "disease", features="max_heart_rate")


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (lambda: oddsmith.fit(HEART, [0, 1]), "not_a_column_name"),
        (lambda: FIT.hosmer_lemeshow(2), "invalid_groups"),
        (lambda: FIT.influence(top=0), "influence_top"),
        (lambda: FIT.partial_residuals("age:sex"), "partial_needs_one_column"),
        (lambda: FIT.report("paper.docx", style="paper", interval="profile"), "not_for_paper"),
        (lambda: FIT.report("paper.docx", style=oddsmith.Paper(rivals=[SAVED])), "compare_needs_fit"),
        (lambda: FIT.save("."), "out_is_folder"),
        (lambda: SAVED.report("paper.docx", style="paper"), "article_needs_rows"),
        (lambda: SAVED.plot.roc(), "chart_needs_result"),
        (lambda: card().plot.bins("age"), "unknown_name"),
        (lambda: oddsmith.Model(card()._record).bands(), "strategy_needs_rows"),
        (lambda: oddsmith.fit(HEART, formula="disease ~ 1").plot.forest(), "no_odds_ratio_to_draw"),
    ],
)
def test_the_cause_is_named(call, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OddsmithError) as refusal:
        call()
    assert refusal.value.code == code


def test_an_expected_sign_that_names_nothing_in_the_model_is_reported():
    fit = oddsmith.fit(
        HEART,
        "disease",
        features=["max_heart_rate", "cholesterol"],
        select="p",
        expected_signs={"cholesterol": "+"},
    )
    assert "sign_not_checked" in [finding.code for finding in fit.findings]
