"""Flags whose values are parsed here, and the slips in them that are refused before any work."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import oddsmith
from oddsmith.cli.paper_commands import PaperFlags
from tests.support import BUNDLED, command

HEART = BUNDLED / "heart_disease.csv"
FIT = f"fit {HEART.name} --target disease --features age"
CARD = f"scorecard {HEART.name} --target disease"
GIVEN = f"from-coefficients {HEART.name} --target disease --coefficients"


@pytest.fixture(scope="module")
def card():
    return oddsmith.scorecard(HEART, "disease", features=["max_heart_rate", "sex"])


@pytest.fixture
def run(card, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path(HEART.name).write_bytes(HEART.read_bytes())
    card.save("card.json")
    return lambda line: command(capsys, *line.split())


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{FIT} --test a.csv --samples b=b.csv", "--samples"),
        (f"{FIT} --class-weight 1=heavy", "--class-weight"),
        (f"{FIT} --bounds age=low,", "age"),
        (f"{FIT} --style paper --no-report", "--no-report"),
        (f"{FIT} --exposure age --knots few", "--knots"),
        (f"{CARD} --date age --out-of-time 0.2 --test-size 0.3", "--out-of-time"),
        (f"{CARD} --score-cutoff 500 --threshold 0.3", "--score-cutoff"),
        (f"{CARD} --max-bins-by age=few", "age=4"),
        (f"strategy card.json {HEART.name} --reference male", "--by"),
        (f"strategy card.json {HEART.name} --grades A=high", "A=620"),
        ("strategy card.json - --by sex", "standard input"),
        ("evaluate card.json - --compare card.json", "--compare"),
        (f"{GIVEN} age=1 age=2", "--coefficients age"),
        (f"{GIVEN} age=big", '"big"'),
        (f"{GIVEN} age=1 --out given.txt", ".json"),
    ],
)
def test_a_slip_is_named_and_nothing_is_written(run, line, words):
    status, _, error = run(line)
    assert (status, words in error) == (2, True), error
    assert {path.name for path in Path().iterdir()} == {HEART.name, "card.json"}


def test_one_step_serves_every_number_and_an_earlier_report_is_pointed_out(run):
    Path("out").mkdir()
    Path("out/report.html").touch()
    status, out, error = run(f"{FIT} --per 10 --class-weight balanced --no-report --json --out out")
    result = json.loads(out)
    expected = np.exp(10 * result["coefficients"][1]["estimate"])
    assert (status, result["odds_ratios"][0]["odds_ratio"]) == (0, pytest.approx(expected))
    assert "not about this model" in error


def test_an_articles_rivals_and_labels_are_split_at_the_right_sign():
    rivals, labels = ["Basic=age + sex", "spline(age, knots=[50, 60])"], ["sbp=Pressure", "sex=1=Male"]
    labels += ["bmi=BMI >= 30", "arm=Arm (n=20)", "age=>=65=Old (n=9)"]
    paper = PaperFlags(style="paper", rivals=rivals, labels=labels).paper(None)
    assert paper.rivals == {"Basic": "age + sex", rivals[1]: rivals[1]}
    assert paper.labels == {
        "sbp": "Pressure",
        "sex=1": "Male",
        "bmi": "BMI >= 30",
        "arm": "Arm (n=20)",
        "age=>=65": "Old (n=9)",
    }


def test_the_small_commands_print_json(run):
    size = json.loads(run("sample-size --coefficients 24 --prevalence 0.174 --r2 0.288 --json")[1])
    assert size["sample_size"][-1]["rows"] == 662  # Riley et al. (2020).
    table = json.loads(run(f"table-one {HEART.name} --by disease --features age --json")[1])
    assert table["table_one"][0]["1"] == "139"
    oddsmith.fit(HEART, "disease", features="sex").save("sex.json")
    # 114 of 206 men and 25 of 97 women have the disease.
    assert f"{np.log(114 / 92 / (25 / 72)):.6g}" in json.loads(run("equation sex.json --json")[1])["equation"]


def test_a_strategy_is_written_as_a_page_and_saved_with_its_reasons(run):
    Path("codes.csv").write_text("column,code\nsex,S1\nmax_heart_rate,H1\n")
    line = f"strategy card.json {HEART.name} --reason-codes codes.csv --save coded.json --out bands.html"
    assert run(line)[0] == 0 and "<table" in Path("bands.html").read_text(encoding="utf-8")
    assert set(oddsmith.load("coded.json").reasons(HEART)["reason_code_1"]) <= {"S1", "H1", None}


def test_verify_says_how_many_differences_it_does_not_show(run, card):
    next(card.predict_batches(HEART)).with_columns(pl.col("score") + 1).write_csv("scored.csv")
    status, _, error = run("verify card.json scored.csv")
    assert (status, "first 20 of 303" in error) == (3, True)
