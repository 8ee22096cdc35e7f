"""An option that could change nothing is named: in a note if it is harmless, and otherwise in an error."""

import io
from pathlib import Path

import pytest

import oddsmith
from oddsmith.errors import OddsmithWarning
from tests.support import command
from tests.synthetic import FEATURES, loans

ROWS = loans().select(*FEATURES, "y")
ON_ROWS = ["plain.json", "loans.csv"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.write_csv("loans.csv")
    oddsmith.fit(ROWS, "y").save("plain.json")
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [
        (["score", *ON_ROWS, "--toward", "event"], "--toward"),
        (["score", *ON_ROWS, "--level", "0.9", "--no-intervals"], "--level"),
        (["score", *ON_ROWS, "--sheet", "2"], "--sheet"),
        *(
            ([name, "plain.json", "-", "--memory", "1GB"], "--memory")
            for name in ("score", "evaluate", "monitor")
        ),
    ],
)
def test_a_harmless_flag(capsys, monkeypatch, arguments, flag):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path("loans.csv").read_bytes())))
    status, _, error = command(capsys, *arguments)
    assert (status, error.count(f"{flag} was ignored")) == (0, 1)


@pytest.mark.parametrize(
    "arguments",
    [
        ["score", *ON_ROWS, "--out", "-"],
        *([name, *ON_ROWS] for name in ("score", "explain", "evaluate", "monitor")),
        ["fit", "loans.csv", "--target", "y", "--no-report"],
        ["export", "plain.json", "--format", "sql"],
    ],
)
def test_force_is_only_a_permission(capsys, arguments):
    Path("oddsmith-scores.csv").write_text("earlier")
    assert command(capsys, *arguments, "--force")[0] == 0
    assert Path("oddsmith-scores.csv").read_text() == "earlier"


def test_a_tilde_may_start_the_name_of_a_file(capsys):
    Path("loans.csv").rename("~loans.csv")
    assert command(capsys, "score", "plain.json", "~loans.csv", "--out", "~scores.csv")[0] == 0
    assert Path("~scores.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [
        (["score", *ON_ROWS, "--out", "~nouser/x.csv"], "home folder"),
        (["score", "~nouser/m.json", "loans.csv"], "home folder"),
        (["score", "plain.json", "~nouser/x.csv"], "home folder"),
        (["fit", "loans.csv", "--target", "y", "--out", "~nouser/x"], "home folder"),
        (["monitor", *ON_ROWS, "--every", "week"], "--every"),
        (["export", "plain.json", "--format", "pmml", "--keep", "id"], "--keep"),
        (["export", "plain.json", "--format", "onnx", "--out", "-", "--json"], "--json"),
    ],
)
def test_a_flag(capsys, folder, arguments, flag):
    status, out, error = command(capsys, *arguments)
    assert (status, out, flag in error) == (2, "", True)
    assert {path.name for path in folder.iterdir()} == {"loans.csv", "plain.json"}


@pytest.mark.parametrize(
    ("call", "keyword"),
    [
        (lambda model: model.predict(ROWS.row(0, named=True), level=0.9, intervals=False), "level"),
        (lambda model: model.predict_batches(ROWS, toward="event"), "toward"),
        (lambda model: model.score_file(ROWS, "out.csv", toward="event"), "reasons=True"),
        (lambda model: model.summary(model.evaluate(ROWS), level=0.9), "level"),
        (lambda model: model.report("out.html", model.evaluate(ROWS), interval="profile"), "interval"),
    ],
)
def test_a_keyword(call, keyword):
    with pytest.warns(OddsmithWarning, match=keyword) as caught:
        call(oddsmith.load("plain.json"))
    assert caught[0].filename == __file__


def test_an_empty_dialect():
    with pytest.raises(oddsmith.OddsmithError, match="dialect"):
        oddsmith.load("plain.json").export("sql", dialect="")


@pytest.mark.parametrize(
    "options",
    [
        {"target": "y", "penalty": oddsmith.Penalty("lasso", 0.01)},
        {"target": "plan", "multiclass": "softmax"},
    ],
)
def test_a_level_for_a_model_without_intervals(options):
    with pytest.warns(OddsmithWarning, match="level was ignored"):
        oddsmith.fit(ROWS, **options).predict(ROWS, level=0.9)


def test_a_dash_sends_onnx_to_standard_output(capsysbinary):
    status, out, _ = command(capsysbinary, "export", "plain.json", "--format", "onnx", "--out", "-")
    assert (status, out) == (0, oddsmith.load("plain.json").export("onnx"))
