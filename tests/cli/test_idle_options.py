"""An option that could change nothing is refused by name."""

import pytest

import oddsmith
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
        (["score", *ON_ROWS, "--out", "-", "--force"], "--force"),
        *(([name, *ON_ROWS, "--force"], "--force") for name in ("score", "explain", "evaluate", "monitor")),
        *(
            ([name, "plain.json", "-", "--memory", "1GB"], "--memory")
            for name in ("score", "evaluate", "monitor")
        ),
        (["monitor", *ON_ROWS, "--every", "week"], "--every"),
        (["fit", "loans.csv", "--target", "y", "--force"], "--force"),
        (["export", "plain.json", "--format", "sql", "--force"], "--force"),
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
        (lambda model: model.export("sql", dialect=""), "dialect"),
    ],
)
def test_a_keyword(call, keyword):
    with pytest.raises(oddsmith.OddsmithError, match=keyword):
        call(oddsmith.load("plain.json"))


@pytest.mark.parametrize(
    "options",
    [
        {"target": "y", "penalty": oddsmith.Penalty("lasso", 0.01)},
        {"target": "plan", "multiclass": "softmax"},
    ],
)
def test_a_level_for_a_model_without_intervals(options):
    with pytest.raises(oddsmith.OddsmithError, match="level cannot apply"):
        oddsmith.fit(ROWS, **options).predict(ROWS, level=0.9)


def test_a_dash_sends_onnx_to_standard_output(capsysbinary):
    status, out, _ = command(capsysbinary, "export", "plain.json", "--format", "onnx", "--out", "-")
    assert (status, out) == (0, oddsmith.load("plain.json").export("onnx"))
