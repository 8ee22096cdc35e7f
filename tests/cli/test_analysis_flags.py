import json

import pytest

import oddsmith
from tests.support import GERMAN, command, reference

FIT = ("--target", "creditability", "--event", "bad")


@pytest.fixture
def files(tmp_path):
    german = oddsmith.read(GERMAN)
    german[:700].write_csv(tmp_path / "train.csv")
    german[700:].write_csv(tmp_path / "test.csv")
    terms = reference("german_holdout")["paired_delong"]["other_terms"]
    for name, features in [("full", None), ("small", terms)]:
        fit = oddsmith.fit(german[:700], "creditability", event="bad", features=features)
        fit.save(tmp_path / f"{name}.json")
    return tmp_path


def test_evaluate_prints_r_s_figures_as_json(files, capsys):
    oddsmith.load(files / "small.json").save(files / "rival" / "model.json")
    arguments = files / "full.json", files / "test.csv", "--compare", files / "rival", "--by", "housing"
    status, out, _ = command(capsys, "evaluate", *arguments, "--json")
    result, r = json.loads(out), reference("german_holdout")
    assert (status, result["rows"], result["subgroups"][0]["subgroup"]) == (0, 300, "for free")
    assert result["metrics"][0]["estimate"] == pytest.approx(r["discrimination"]["auc"])
    assert result["paired_comparison"][0]["p_value"] == pytest.approx(r["paired_delong"]["p"])


def test_evaluate_writes_a_report_in_chinese_and_never_over_one(files, capsys):
    arguments = "evaluate", files / "full.json", files / "test.csv", "--out", files / "report.html"
    status, out, _ = command(capsys, *arguments, "--language", "zh")
    assert (
        status == 0
        and "0.80" in out
        and "过于极端。校准斜率为" in (files / "report.html").read_text(encoding="utf-8")
    )
    status, _, error = command(capsys, *arguments)
    assert status == 2 and "--force" in error


@pytest.mark.parametrize("costs", [("1", "4"), ("1,4",), ("fn=4", "fp=1")])
def test_fit_keeps_what_the_flags_ask(costs, files, capsys):
    flags = "--calibrate", "platt", "--costs", *costs, "--test", files / "test.csv", "--no-report", "--json"
    status, out, _ = command(capsys, "fit", files / "train.csv", *FIT, *flags, "--out", files / "out")
    result, model = json.loads(out)["validation"], oddsmith.load(files / "out" / "model.json")
    assert (status, result["method"], result["threshold"], model.threshold) == (0, "test", 0.2, 0.2)
    assert result["metrics"] == model.evaluate(files / "test.csv").metrics.to_dicts()
    assert "miscalibrated" not in [finding.code for finding in model.findings]


def test_no_report_skips_the_default_validation(tmp_path, capsys):
    _, out, _ = command(capsys, "fit", GERMAN, *FIT, "--no-report", "--json", "--out", tmp_path)
    assert json.loads(out)["validation"] is None


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--costs", "5"), "two numbers"),
        (("--recall", "0.8", "--youden"), "exactly one rule"),
        (("--folds", "5", "--bootstrap", "100"), "different ways"),
        (("--prevalence", "5"), "between 0 and 1"),
        (("--test", "absent.csv"), "absent.csv"),
    ],
)
def test_bad_flags_are_refused_before_the_data_is_read(flags, message, tmp_path, capsys):
    status, _, error = command(
        capsys, "fit", tmp_path / "unread.csv", *FIT, *flags, "--out", tmp_path / "out"
    )
    assert status == 2 and message in error and not (tmp_path / "out").exists()
