"""Public data sets, given to the command line without any cleaning."""

import json

import polars as pl
import pytest

from oddsmith.data import HEART_DISEASE_ZH
from tests.support import command, outside_data

pytestmark = pytest.mark.thorough


@pytest.fixture
def fitted(capsys, tmp_path):
    """Runs `fit`, and returns its JSON with the validated AUC and the report's text."""

    def fit(file, flags):
        status, output, notes = command(capsys, "fit", file, *flags.split(), "--out", tmp_path, "--json")
        assert status == 0, notes
        result = json.loads(output)
        auc = next(row["estimate"] for row in result["validation"]["metrics"] if row["metric"] == "auc")
        return result | {"auc": auc, "report": (tmp_path / "report.html").read_text(encoding="utf-8")}

    return fit


def named_by(result, code):
    return [
        column for finding in result["findings"] if finding["code"] == code for column in finding["columns"]
    ]


def test_telco_churn(fitted, capsys, tmp_path):
    file = outside_data("telco_churn.csv")
    result = fitted(file, "--target Churn")
    assert result["statistics"]["rows_used"] == 7043 - 11
    assert named_by(result, "column_left_out") == ["customerID"]
    assert {"MultipleLines", "OnlineSecurity", "StreamingMovies"} <= set(named_by(result, "aliased"))
    assert 0.835 < result["auc"] < 0.855

    assert command(capsys, "score", tmp_path / "model.json", file, "--out", tmp_path / "scored.csv")[0] == 0
    scored = pl.read_csv(tmp_path / "scored.csv", infer_schema=False)
    assert (scored["customerID"][0], scored["probability"].count()) == ("7590-VHVEG", 7043)


def test_german_numeric_asks_which_value_is_the_event(fitted, capsys):
    file = outside_data("german.data-numeric")
    status, _, notes = command(capsys, "fit", file, "--target", "column_25")
    assert (status, '"2" (300 rows)' in notes, "--event" in notes) == (2, True, True)
    result = fitted(file, "--target column_25 --event 2")
    assert (result["statistics"]["rows_used"], len(result["coefficients"])) == (1000, 25)
    assert result["coefficients"][2]["estimate"] > 0  # Longer loans go bad more often.
    assert 0.77 < result["auc"] < 0.81


def test_heart_disease_with_chinese_headers(fitted):
    result = fitted(HEART_DISEASE_ZH, "--target 是否患有心脏病 --language zh")
    assert result["statistics"]["rows_used"] == 303 - 6
    assert {"胸痛类型", "静息心电图结果", "峰值ST段的斜率", "地中海贫血"} <= set(
        named_by(result, "possible_codes")
    )
    assert "主血管数量" in result["report"]
    assert 0.88 < result["auc"] < 0.92


def test_a_file_of_only_text_names_the_flag(capsys):
    status, _, notes = command(capsys, "fit", outside_data("waimai_10k.csv"), "--target", "label")
    assert (status, "--text" in notes) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "flags", "least_auc", "word"),
    [
        ("sms_spam.csv", "--target label --event spam --text text", 0.99, "txt"),
        ("fine_foods.csv.gz", "--target score --event great --text review", 0.86, "delicious"),
        ("waimai_10k.csv", "--target label --text review --language zh", 0.94, "难吃"),
    ],
)
def test_texts(fitted, name, flags, least_auc, word):
    result = fitted(outside_data(name), flags)
    assert result["auc"] > least_auc
    assert word in result["report"]
