import json
import os
import subprocess
import sys
from unittest import mock

import numpy as np
import polars as pl
import pytest

import oddsmith
from tests.support import GERMAN, HARD_CASES, command, reference

QUICK = ["--target", "y", "--no-report"]

pytestmark = pytest.mark.usefixtures("folder")


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_fit_writes_the_model_and_the_report(capsys, folder):
    status, out, _ = command(
        capsys, "fit", GERMAN, "--target", "creditability", "--event", "bad", "--out", "out", "--json"
    )
    result, expected = json.loads(out), reference("german_fit")
    assert status == 0
    assert names(folder / "out") == ["model.json", "report.html"]
    assert result["statistics"]["aic"] == pytest.approx(expected["fit"]["aic"], rel=1e-10)
    assert [row["estimate"] for row in result["coefficients"]] == pytest.approx(
        [row["coef"] for row in expected["coefficients"]]
    )


def test_the_summary_names_the_event_and_never_prints_a_p_of_zero(capsys):
    flags = ["--weights", "count", "--weight-type", "frequency"]
    _, out, _ = command(capsys, "fit", HARD_CASES / "tiny-p-value.csv", *QUICK, *flags)
    assert "y = 1" in out
    assert "0.000 " not in out


def test_fresh_names_and_force(capsys, folder):
    assert [command(capsys, "fit", "loans.csv", *QUICK)[0] for _ in range(2)] == [0, 0]
    assert {"oddsmith-model/model.json", "oddsmith-model-2/model.json"} <= set(names(folder))
    again = ["fit", "loans.csv", *QUICK, "--out", "oddsmith-model"]
    status, _, error = command(capsys, *again)
    assert (status, "--force" in error) == (2, True)
    assert command(capsys, *again, "--force")[0] == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fit", "laons.csv", *QUICK], "loans.csv"),
        (["fit", "loans.csv", "--target", "yy"], 'no column "yy"'),
        (["fit", "loans.csv"], "--target"),
        (["fit", "loans.csv", *QUICK, "--metod", "ml"], "--method"),
        (["fit", "loans.csv", *QUICK, "--reference", "plan"], "NAME=VALUE"),
        (["fit", "loans.csv", *QUICK, "--strength", "1"], "--penalty"),
        (["fit", "loans.csv", *QUICK, "--out", "loans.csv"], "is a file"),
        (["fit", HARD_CASES / "outcome-one-two.csv", "--target", "status"], "Which is the event"),
        (["score", "loans.csv", "loans.csv"], "not an oddsmith model"),
        (["score", "absent.json", "loans.csv"], "absent.json"),
        (["score", "saved.json", GERMAN], 'no column "age"'),
        (["score", "saved.json", "loans.csv", "--out", "loans.csv", "--force"], "never written over"),
        (["score", "saved.json", "loans.csv", "--out", "scores.pdf"], "format"),
        (["score", "saved.json", "loans.csv", "--level", "95"], "between 0 and 1"),
        (["fit", "loans.csv", "y"], "Too many arguments: y"),
        (["fit", "saved.json", *QUICK], "holds JSON"),
        (["fit", "loans.csv", *QUICK, "--out", "model.json"], "takes a folder"),
        (["fit", "loans.csv", *QUICK, "--out=-"], "takes a folder"),
        (["fit", "loans.csv", *QUICK, "--format", "docx"], "--no-report"),
        (["fit", "loans.csv", "--target", "income"], "not for a quantity"),
        (["export", "saved.json", "--format", "sql", "--out", os.devnull, "--force"], "device"),
        (["explain", "saved.json", "absent.csv", "--out", "why.pdf"], ".html"),
        (["explain", "saved.json", "loans.csv", "--out", "-", "--json"], "so does a dash"),
        (["explain", "saved.json", "loans.csv", "--row", "601"], "no row 601"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_message_and_writes_nothing(capsys, folder, arguments, words):
    before = {name: (folder / name).read_bytes() for name in names(folder)}
    status, out, error = command(capsys, *arguments)
    assert (status, out) == (2, "")
    assert words in error
    assert {name: (folder / name).read_bytes() for name in names(folder)} == before


def test_a_folder_that_cannot_be_written_is_refused_before_the_data_is_read(capsys):
    with mock.patch("tempfile.TemporaryFile", side_effect=PermissionError(13, "Permission denied")):
        status, _, error = command(capsys, "fit", "absent.csv", *QUICK)
    assert (status, "Permission denied" in error) == (2, True)


def test_na_among_the_words_of_an_outcome_names_the_option_that_settles_it(capsys, folder):
    words = pl.col("y").replace_strict({0: "no", 1: "yes"}).shift(1, fill_value="NA")
    pl.read_csv("loans.csv").with_columns(words).write_csv("na.csv")
    assert "--missing-values NA" in command(capsys, "fit", "na.csv", *QUICK)[2]
    assert "--multiclass" not in command(capsys, "scorecard", "na.csv", *QUICK)[2]
    assert command(capsys, "fit", "na.csv", *QUICK, "--missing-values", "NA", "--out", "na")[0] == 0
    assert json.loads((folder / "na/model.json").read_bytes())["statistics"]["rows_used"] == 599


def test_a_folder_stands_for_its_model_and_a_dash_for_standard_output(capsys, folder):
    (folder / "saved.json").rename("model.json")
    assert command(capsys, "export", ".", "--dialect", "sqlite", "--out", "-")[1].startswith("SELECT")
    assert command(capsys, "explain", ".", "loans.csv", "--out", "-")[1].startswith("row,term,contribution")
    assert names(folder) == ["loans.csv", "model.json"]


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_an_alarm_outlives_a_closed_pipe(capsys, monkeypatch, flags):
    pl.read_csv("loans.csv").with_columns(pl.col("age") + 30).write_csv("older.csv")
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as unread, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", unread)
        assert command(capsys, "monitor", "saved.json", "older.csv", *flags)[0] == 3


def test_a_full_disk_gets_one_message(capsys):
    with mock.patch("oddsmith.Model.score_file", side_effect=OSError(28, "No space left on device")):
        status, _, error = command(capsys, "score", "saved.json", "loans.csv", "--out", "-")
    assert (status, "No space left" in error) == (2, True)


def test_flags_mirror_the_keywords(capsys):
    flags = ["--features", "age,plan", "region", "--reference", "plan=pro", "--class-weight", "1=3", "--json"]
    rows = json.loads(command(capsys, "fit", "loans.csv", *QUICK, *flags)[1])["coefficients"]
    options = {"features": ["age", "plan", "region"], "reference": {"plan": "pro"}, "class_weight": {1: 3}}
    assert rows == oddsmith.fit("loans.csv", "y", **options).coefficients().to_dicts()


def test_score_keeps_the_columns_as_typed_and_full_precision(capsys, folder):
    (folder / "new.csv").write_text("code,plan,age,income,region,probability\n007, Pro ,40.0,2e4,east,=1+1\n")
    assert command(capsys, "score", "saved.json", "new.csv", "--out", "scores.csv", "--reasons")[0] == 0
    row = pl.read_csv("scores.csv", infer_schema=False).row(0, named=True)
    expected = oddsmith.load("saved.json").predict(
        {"plan": "pro", "age": 40, "income": 2e4, "region": "east"}
    )
    assert [row[name] for name in ("code", "plan", "age", "income", "probability")] == [
        "007",
        " Pro ",
        "40.0",
        "2e4",
        "'=1+1",
    ]
    assert float(row["model_probability"]) == pytest.approx(expected["probability"][0], rel=1e-14)
    assert "odds of y = 1" in row["reason_1"]


def test_an_unseen_level_stops_the_batch_and_stays_text(capsys, folder):
    (folder / "new.csv").write_text("plan,age,income,region\npro,40,2e4,east\n\x1b[2J[red]x,40,2e4,east\n")
    status, _, error = command(capsys, "score", "saved.json", "new.csv", "--out", "scores.csv")
    assert (status, r"\x1b[2J[red]x" in error, (folder / "scores.csv").exists()) == (2, True, False)
    status, out, _ = command(capsys, "score", "saved.json", "new.csv", "--out", "-", "--unseen", "null")
    assert pl.read_csv(out.encode())["probability"].is_null().to_list() == [False, True]


def test_explain(capsys, folder):
    parts = pl.DataFrame(
        json.loads(command(capsys, "explain", "saved.json", "loans.csv", "--row", "5", "--json")[1])[
            "contributions"
        ]
    )
    probability = oddsmith.load("saved.json").predict("loans.csv")["probability"][4]
    assert set(parts["row"]) == {5}
    assert 1 / (1 + np.exp(-parts["contribution"].sum())) == pytest.approx(probability)
    assert f"{probability:.1%}" in command(capsys, "explain", "saved.json", "loans.csv", "--row", "5")[1]
    for name in ("all.csv", "page.html"):
        assert (
            command(capsys, "explain", "saved.json", "loans.csv", "--out", name, "--language", "zh")[0] == 0
        )
    assert len(pl.read_csv("all.csv")) == 600 * 5
    assert (folder / "page.html").read_text(encoding="utf-8").count("<svg") >= 3


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [
        (["--help"], {"sklearn", "numba", "pandas", "matplotlib", "polars", "numpy"}),
        (["fit", "--help"], {"sklearn", "numba", "pandas", "matplotlib"}),
        (
            ["score", "saved.json", "loans.csv"],
            {"sklearn", "numba", "pandas", "matplotlib", "oddsmith.inference"},
        ),
        (["fit", "loans.csv", *QUICK], {"sklearn", "numba", "pandas", "matplotlib"}),
    ],
)
def test_what_is_not_imported(arguments, heavy):
    script = "import sys, oddsmith.cli.main as cli; assert not cli.run(sys.argv[1:]); print(*sys.modules)"
    printed = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    )
    assert not heavy & set(printed.stdout.splitlines()[-1].split())
