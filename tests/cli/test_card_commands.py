import json
import re
import shlex

import polars as pl
import pytest

import oddsmith
from oddsmith.cli.main import run
from oddsmith.report.reproduction import command_text, python_text
from oddsmith.report.table_request import TableRequest
from tests.scorecards.samples import dated_loans


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dated_loans(3000).write_csv("loans.csv")


def test_a_whole_project(capsys, tmp_path):
    def call(line, status=0):
        assert run([*line.split(), "--json"]) == status
        return json.loads(capsys.readouterr().out)

    screened = call("screen loans.csv --target y --date opened --out screen.xlsx")["screening"]
    assert {row["column"]: row["reason"] for row in screened}["vendor"] == "unstable"
    call("bins loans.csv --target y --features age income --max-bins-by age=3 --out bins.csv")
    built = call(
        "scorecard loans.csv --target y --bins bins.csv --keep age --date opened --out card --no-report"
    )
    assert {row["sample"] for row in built["validation"]["by_sample"]} == {"training", "oot"}
    assert built["statistics"]["rows_used"] + built["validation"]["rows"] == 3000
    assert sum(row["term"] == "age" and row["kind"] == "range" for row in built["points"]) == 3
    tables = call(
        "strategy card loans.csv --score-cutoff 520 --grades A=530 B --by home --old-score age --save final.json"
    )
    assert {"bands", "grades", "groups", "swap_sets"} <= tables.keys() and oddsmith.load(
        "final.json"
    ).cutoff == 520
    call("score final.json loans.csv --out scored.csv")
    assert call("verify final.json scored.csv")["agrees"]
    pl.read_csv("scored.csv").with_columns(pl.col("score") + (pl.int_range(pl.len()) == 4)).write_csv(
        "wrong.csv"
    )
    assert [row["row"] for row in call("verify final.json wrong.csv", 3)["mismatches"]] == [5]


def test_a_cutoff_outside_the_scores_writes_nothing(capsys, tmp_path):
    assert run(["scorecard", "loans.csv", "--target", "y", "--score-cutoff", "5", "--out", "card"]) == 2
    assert "outside the scores" in capsys.readouterr().err and not (tmp_path / "card").exists()


def test_the_reports_command_and_python_build_the_same_card():
    binning = {
        "max_bins": {"age": 3},
        "specials": [-999],
        "merges": {"income": {"missing": "nearest", -999: 9000}},
    }
    options = {"date": "opened", "out_of_time": 0.2, "holdout": 0.2, "max_terms": 3, "keep": "income"}
    card = oddsmith.scorecard("loans.csv", "y", binning=binning, screening={"min_iv": 0.02}, **options)
    arguments = card.set_cutoff(515)._record, None, None, TableRequest()
    words = shlex.split(re.sub(r"\\\n", "", command_text(*arguments)))
    assert run([*words[1:], "--no-report", "--out", "again"]) == 0
    exec(python_text(*arguments), names := {})
    for again in (oddsmith.load("again/model.json"), names["fit"]):
        assert again.points().equals(card.points()) and again.cutoff == 515
