"""Each script shows what its page says, and fits the model that its demo does."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import oddsmith
from tests.support import command

pytestmark = pytest.mark.thorough

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def measures(result):
    return dict(result.metrics.select("metric", "estimate").iter_rows())


def assert_is_the_demo(name, fit, capsys):
    assert command(capsys, "demo", name, "--no-report", "--out", name)[0] == 0
    demo = oddsmith.load(f"{name}/model.json")
    assert demo.threshold == pytest.approx(fit.threshold, rel=1e-4)
    assert np.allclose(
        *(model.coefficients()["estimate"] for model in (demo, fit)), atol=1e-4, equal_nan=True
    )


def test_every_script_is_on_a_page():
    pages = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/examples/*.md"))
    assert not [
        script.name for script in ROOT.glob("examples/*.py") if f"examples/{script.name}" not in pages
    ]


def test_credit_risk(capsys):
    found = run("credit_risk")
    refusing_everyone = 0.7
    assert found["cost_by_costs"] < 0.6 < refusing_everyone < found["cost_at_half"]
    assert found["decision"]["decision"].item() == "bad"
    assert found["reasons"][0].startswith("duration_in_month = 48")
    assert_is_the_demo("credit", found["fit"], capsys)


@pytest.mark.slow
def test_scorecard_project():
    found = run("scorecard_project")
    assert found["candidates"].filter(column="vendor_score")["reason"].item() == "unstable"
    swapped_in, swapped_out = found["swaps"]["bad_rate"][1:3]
    assert swapped_in < swapped_out and found["verification"].agrees
    assert found["watch"].periods["ks"].count() == 6 and not found["watch"].alarm


def test_heart_disease(capsys):
    found = run("heart_disease")
    assert 0.88 < measures(found["validation"])["auc"] < 0.92
    assert found["tests"].sort("p_value")["term"][:2].to_list() == ["主血管数量", "胸痛类型"]
    assert found["odds_ratios"].filter(term="静息血压")["odds_ratio"].item() == pytest.approx(1.28, abs=0.01)
    assert Path("心脏病.docx").exists()
    assert_is_the_demo("heart", found["fit"], capsys)


def test_heart_pipeline_agrees_with_scikit_learn():
    found = run("heart_pipeline")
    ours = found["search"].best_estimator_
    theirs = clone(ours).set_params(logisticregression=LogisticRegression(C=ours[-1].C, tol=1e-10))
    expected = theirs.fit(found["X_train"], found["y_train"]).predict_proba(found["X_test"])
    assert ours.predict_proba(found["X_test"]) == pytest.approx(expected, abs=1e-4)
    assert found["auc"] > 0.9


def test_breast_cancer(capsys):
    found = run("breast_cancer")
    assert "Complete separation" in capsys.readouterr().out
    assert found["tumours"]["diagnosis"].eq("malignant").sum() == 212
    validated = measures(found["validation"])
    assert validated["auc"] > 0.99
    assert validated["recall"] > 0.96
    assert_is_the_demo("breast-cancer", found["fit"], capsys)


def test_email_spam(capsys):
    found = run("email_spam")
    plain, logged = measures(found["plain_result"]), measures(found["logged_result"])
    assert found["comparison"].filter(metric="auc")["ci_low"].item() > 0.005
    assert logged["recall"] > plain["recall"] + 0.05
    assert min(plain["specificity"], logged["specificity"]) > 0.98
    assert_is_the_demo("spam", found["fit"], capsys)


def test_customer_churn():
    found = run("customer_churn")
    assert "aliased" in {finding.code for finding in found["first"].findings}
    assert measures(found["validation"])["auc"] > 0.84
    assert -0.25 < found["effects"].filter(level="Two year")["estimate"].item() < -0.15
    assert found["calls"]["reason_1"].str.startswith("tenure").all()


def test_review_sentiment(capsys):
    assert measures(run("review_sentiment")["result"])["auc"] > 0.86
    liked, disliked = capsys.readouterr().out.splitlines()[-2:]
    assert float(liked.split()[0]) > 0.9
    assert float(disliked.split()[0]) < 0.1


def test_digits(capsys):
    found = run("digits")
    assert min(measures(found[name])["accuracy"] for name in ("softmax_result", "one_vs_rest_result")) > 0.96
    assert found["comparison"].filter(metric="log_loss")["ci_high"].item() < 0
    assert_is_the_demo("digits", found["softmax"], capsys)
    assert_is_the_demo("digits-ovr", found["one_vs_rest"], capsys)


def test_ab_test_recovers_the_truth():
    found = run("ab_test")
    fits = found["alone"], found["adjusted"]
    alone, adjusted = (fit.marginal_effects(columns="page").row(0, named=True) for fit in fits)
    assert all(effect["ci_low"] < found["true_lift"] < effect["ci_high"] for effect in (alone, adjusted))
    assert adjusted["std_error"] < 0.9 * alone["std_error"]
    crude, conditional = (fit.coefficients().row(1, named=True) for fit in fits)
    assert crude["estimate"] < conditional["ci_low"] < found["TRUE_LOG_ODDS_RATIO"] < conditional["ci_high"]
    assert found["by_device"]["p_value"].item() > 0.05


def test_study_designs():
    found = run("study_designs")
    ratios = {name: found[name].odds_ratios()["odds_ratio"] for name in ("ordinal", "matched", "survey")}
    assert [ratios["ordinal"][1], ratios["matched"][0]] == pytest.approx([3.63, 7.29], abs=0.005)
    assert round(ratios["survey"][-1]) == 24
    assert found["ordinal"].proportional_odds_test()["p_value"][0] > 0.05
    assert found["multilevel"].statistics()["icc"] == pytest.approx(0.065, abs=5e-4)
