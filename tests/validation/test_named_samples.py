import json

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import oddsmith
from oddsmith import OddsmithError
from oddsmith.cli.main import run
from tests.support import GERMAN

FEATURES = ["duration_in_month", "age_in_years", "housing"]


@pytest.fixture(scope="module")
def parts():
    frame = pl.read_csv(GERMAN)
    return {"training": frame[:500], "test": frame[500:750], "oot": frame[750:]}


@pytest.fixture
def fit(parts):
    return oddsmith.fit(parts["training"], "creditability", event="bad", features=FEATURES)


def test_each_sample_is_measured_beside_the_training_rows(fit, parts, tmp_path):
    result = fit.validate(test={"test": parts["test"], "oot": parts["oot"].to_pandas()})
    areas = result.by_sample.filter(metric="auc")
    assert areas.select("sample", "rows").rows() == [("training", 500), ("test", 250), ("oot", 250)]
    expected = [
        roc_auc_score(part["creditability"] == "bad", fit.predict(part)["probability"])
        for part in parts.values()
    ]
    assert areas["estimate"].to_list() == pytest.approx(expected)
    assert result.metrics.filter(metric="auc")["estimate"].item() == pytest.approx(expected[-1])
    fit.report(tmp_path / "report.html", language="zh")
    page = (tmp_path / "report.html").read_text()
    assert all(words in page for words in ("训练样本", "跨时间样本", f"{expected[1]:.3f}"))


def test_a_dict_of_columns_is_still_one_test_set(fit, parts):
    assert fit.validate(test=parts["test"].to_dict(as_series=False)).by_sample is None


def test_a_fault_names_its_sample(fit, parts):
    with pytest.raises(OddsmithError, match=r'In the sample "oot".*housing'):
        fit.validate(test={"test": parts["test"], "oot": parts["oot"].drop("housing")})
    with pytest.raises(OddsmithError, match="belongs to rows of the training table"):
        fit.validate(test=parts)


def test_the_command_takes_named_files_and_its_report_repeats_them(parts, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, part in parts.items():
        part.write_csv(f"{name}.csv")
    command = ["fit", "training.csv", "--target", "creditability", "--event", "bad", "--features", *FEATURES]
    assert run([*command, "--samples", "test=test.csv", "oot=oot.csv", "--out", "out", "--json"]) == 0
    table = json.loads(capsys.readouterr().out)["validation"]["by_sample"]
    assert {row["sample"] for row in table} == set(parts)
    assert "--samples test=test.csv" in (tmp_path / "out/report.html").read_text()
