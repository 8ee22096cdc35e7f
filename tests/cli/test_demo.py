import json
import shlex
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import oddsmith
from oddsmith.cli.demo import DemoName
from tests.support import GERMAN, command, reference


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_default_is_german_credit_with_costs_and_loads_nothing_heavy():
    script = (
        "import sys; from oddsmith.cli.main import run; status = run(['demo']); "
        "sys.exit(status or sorted({'numba', 'sklearn', 'pandas'} & sys.modules.keys()) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert "AUC" in done.stdout
    assert "duration_in_month" in Path("oddsmith-demo/report.html").read_text(encoding="utf-8")
    assert Path("oddsmith-demo/german_credit.csv").read_bytes() == GERMAN.read_bytes()
    model = oddsmith.load("oddsmith-demo/model.json")
    assert model.threshold == pytest.approx(1 / 6)
    assert model.statistics()["log_likelihood"] == pytest.approx(reference("german_fit")["fit"]["loglik"])


@pytest.mark.parametrize("folder", ["my demo", "-x"])
def test_the_command_shown_fits_the_same_model(folder, capsys):
    _, _, notes = command(capsys, "demo", "heart", "--no-report", f"--out={folder}", "--language", "zh")
    assert "心脏病数据" in notes
    assert command(capsys, *shlex.split(notes.splitlines()[-1])[1:], "--no-report", "--out", "again")[0] == 0
    assert Path("again/model.json").read_bytes() == Path(folder, "model.json").read_bytes()


def test_each_run_gets_a_fresh_folder(capsys):
    results = [json.loads(command(capsys, "demo", "--no-report", "--json")[1]) for _ in range(2)]
    assert [Path(result["model"]).parent.name for result in results] == ["oddsmith-demo", "oddsmith-demo-2"]


@pytest.mark.parametrize("name", ["german_credit.csv", "model.json"])
def test_a_file_is_replaced_only_by_force(name, capsys):
    Path(name).write_text("mine")
    status, _, notes = command(capsys, "demo", "--no-report", "--out", ".")
    assert (status, "--force" in notes) == (2, True)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {name: "mine"}
    assert command(capsys, "demo", "--no-report", "--out", ".", "--force")[0] == 0


def test_an_unknown_name_lists_the_examples(capsys):
    status, _, notes = command(capsys, "demo", "titanic")
    assert (status, "breast-cancer" in notes) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize("name", get_args(DemoName)[1:])
def test_every_demo_is_validated_and_reported(name, capsys):
    status, output, _ = command(capsys, "demo", name, "--json")
    result = json.loads(output)
    assert status == 0
    assert next(row["estimate"] for row in result["validation"]["metrics"] if row["metric"] == "auc") > 0.88
    assert "<svg" in Path(result["reports"][0]).read_text(encoding="utf-8")
