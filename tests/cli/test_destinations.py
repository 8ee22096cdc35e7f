"""Commands that meet another run, their own input, a private file or a full disk."""

import json
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from oddsmith.api.model import Model
from tests.support import command
from tests.synthetic import loans

FIT = ["fit", "loans.csv", "--target", "y", "--no-report"]
SCORE = ["score", "saved.json", "loans.csv"]
NAMED = [
    ([*FIT, "--out", "out"], "out/model.json", "coefficients"),
    (["scorecard", *FIT[1:], "--out", "out"], "out/model.json", "coefficients"),
    ([*SCORE, "--out", "out.csv"], "out.csv", "score_file"),
    (["explain", *SCORE[1:], "--out", "out.csv"], "out.csv", "explain_rows"),
    (["evaluate", *SCORE[1:], "--out", "out.xlsx"], "out.xlsx", "evaluate"),
    (["monitor", *SCORE[1:], "--out", "out.xlsx"], "out.xlsx", "monitor"),
    (["export", "saved.json", "--out", "out.py"], "out.py", "export"),
]

pytestmark = pytest.mark.usefixtures("folder")


def files(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def rival_writes(monkeypatch, method, name):
    """Another run writes `name` while this one is in a method of the model."""
    original = getattr(Model, method)

    def interleaved(*arguments, **keywords):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("rival")
        return original(*arguments, **keywords)

    monkeypatch.setattr(Model, method, interleaved)


@pytest.mark.parametrize(
    ("arguments", "method", "taken", "written"),
    [
        (FIT, "coefficients", "oddsmith-model/model.json", "oddsmith-model-2/model.json"),
        (SCORE, "score_file", "oddsmith-scores.csv", "oddsmith-scores-2.csv"),
        (
            ["export", "saved.json", "--format", "onnx"],
            "export",
            "oddsmith-model.onnx",
            "oddsmith-model-2.onnx",
        ),
    ],
)
def test_a_fresh_name_that_another_run_takes_moves_on(
    capsys, monkeypatch, folder, arguments, method, taken, written
):
    rival_writes(monkeypatch, method, taken)
    status, out, _ = command(capsys, *arguments, "--json")
    assert (status, Path(taken).read_text()) == (0, "rival")
    assert written in json.loads(out).values()
    assert files(folder) == {"loans.csv", "saved.json", taken, written}


@pytest.mark.parametrize(("arguments", "name", "method"), NAMED)
def test_a_given_name_that_another_run_takes_is_refused(capsys, monkeypatch, folder, arguments, name, method):
    rival_writes(monkeypatch, method, name)
    status, _, error = command(capsys, *arguments)
    assert (status, Path(name).read_text()) == (2, "rival")
    assert f'"{name}" already exists' in error
    assert files(folder) == {"loans.csv", "saved.json", name}


@pytest.mark.parametrize(("arguments", "name"), [case[:2] for case in NAMED])
def test_force_keeps_the_mode_and_writes_through_a_link(capsys, folder, arguments, name):
    real = folder / "private"
    real.touch(0o600)
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).symlink_to(real)
    assert command(capsys, *arguments, "--force")[0] == 0
    assert (Path(name).is_symlink(), real.stat().st_mode & 0o777) == (True, 0o600)
    assert real.stat().st_size > 0


@pytest.mark.parametrize("name", ["score", "explain"])
@pytest.mark.parametrize(
    ("data", "out"), [("loans.csv", "new/../loans.csv"), ("-", "loans.csv"), (".", "loans.csv")]
)
def test_the_input_is_known_by_any_name(capsys, monkeypatch, name, data, out):
    before = Path("loans.csv").read_bytes()
    with Path("loans.csv").open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        status, _, error = command(capsys, name, "saved.json", data, "--out", out, "--force")
    assert (status, "is an input" in error, Path("loans.csv").read_bytes()) == (2, True, before)


@pytest.mark.parametrize(
    ("arguments", "name", "most_bytes"),
    [
        ([*SCORE, "--out", "out.xlsx"], "out.xlsx", 20_000),  # While the rows are written.
        (
            ["score", "saved.json", "one.csv", "--out", "out.xlsx"],
            "out.xlsx",
            4_000,
        ),  # While they are packed.
        ([*SCORE, "--out", "out.parquet"], "out.parquet", 4_000),
        (FIT, "oddsmith-model/model.json", 1_000),
    ],
)
def test_a_full_disk_gets_one_line_and_leaves_nothing(monkeypatch, folder, arguments, name, most_bytes):
    loans().head(1).write_csv("one.csv")
    monkeypatch.setenv("TMPDIR", str(folder))
    before = set(folder.iterdir())
    run = subprocess.run(
        [sys.executable, "-B", "-m", "oddsmith", *arguments],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)),
    )
    *_, last = run.stderr.splitlines()
    assert (run.returncode, "Traceback" in run.stderr) == (2, False)
    assert last.startswith(f'Error: Could not write "{name}"')
    assert set(folder.iterdir()) == before
