"""No method that writes loses a file, or shows one to more people than before."""

import os
import stat
from functools import cache
from pathlib import Path

import pytest

import oddsmith
from oddsmith.files import atomic_write
from tests.synthetic import FEATURES, loans

ROWS = loans().select(*FEATURES, "y")
WRITERS = {
    "model.json": lambda model, path: model.save(path),
    "model.sql": lambda model, path: model.export("sql", path),
    "points.xlsx": lambda model, path: model.save_points(path),
    "scores.csv": lambda model, path: model.score_file(ROWS, path),
    "scores.parquet": lambda model, path: model.score_file(ROWS, path),
    "report.xlsx": lambda model, path: model.report(path, model.evaluate(ROWS)),
    "why.csv": lambda model, path: model.explain_rows(ROWS, [1]).save_contributions(path),
    "why.html": lambda model, path: model.explain_rows(ROWS, [1]).report(path),
}


@cache
def card():
    return oddsmith.scorecard(ROWS, "y")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    card().save("saved.json")
    return tmp_path


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize("name", WRITERS)
def test_a_replaced_file_keeps_its_mode_and_its_link(folder, name):
    real = folder / "elsewhere" / "old"
    real.parent.mkdir()
    real.touch()
    real.chmod(0o640)
    os.utime(real, (0, 0))
    Path(name).symlink_to(real)
    WRITERS[name](card(), name)
    assert (Path(name).readlink(), mode(real)) == (real, 0o640)
    assert real.stat().st_size > 0 and real.stat().st_mtime > 0
    assert list(real.parent.iterdir()) == [real]


def test_a_private_file_is_private_while_it_is_written():
    Path("private").touch(0o600)
    with atomic_write("private") as scratch:
        scratch.write_text("secret")
        assert mode(scratch) == 0o600


def test_a_new_file_has_the_usual_mode():
    Path("usual").touch()
    assert mode("saved.json") == mode("usual")


def test_a_pipe_is_never_replaced():
    os.mkfifo("pipe.json")
    with pytest.raises(oddsmith.OddsmithError, match="is a device"):
        card().save("pipe.json")
    assert Path("pipe.json").is_fifo()


@pytest.mark.parametrize("out", ["in.xlsx", "new/../in.xlsx", "link.xlsx", "hard.xlsx"])
@pytest.mark.parametrize(
    "write",
    [
        lambda model, out: model.score_file("in.xlsx", out),
        lambda model, out: model.score_file("in*.xlsx", out),
        lambda model, out: model.report(out, model.evaluate("in.xlsx")),
        lambda model, out: model.monitor("in.xlsx").report(out),
        lambda model, out: oddsmith.fit("in.xlsx", "y").report(out),
        lambda model, out: oddsmith.fit("in.xlsx", "y").calibrate(prevalence=0.1).save(out),
        lambda model, out: oddsmith.fit("in.xlsx", "y").score_file(ROWS, out),
        lambda model, out: oddsmith.scorecard("in.xlsx", "y").save_points(out),
        lambda model, out: model.explain_rows("in.xlsx").head().report(out),
        lambda model, out: model.explain_rows("in.xlsx").save_contributions(out),
    ],
)
def test_no_method_writes_over_its_data(write, out):
    ROWS.write_excel("in.xlsx")
    Path("link.xlsx").symlink_to("in.xlsx")
    Path("hard.xlsx").hardlink_to("in.xlsx")
    before = Path("in.xlsx").read_bytes()
    with pytest.raises(oddsmith.OddsmithError, match="is an input"):
        write(oddsmith.load("saved.json"), out)
    assert (Path(out).resolve().read_bytes(), Path("new").exists()) == (before, False)


def test_a_report_spares_the_test_file():
    ROWS.write_excel("test.xlsx")
    fit = oddsmith.fit(ROWS, "y")
    fit.validate(test="test.xlsx")
    with pytest.raises(oddsmith.OddsmithError, match="is an input"):
        fit.report("test.xlsx")


def test_a_loaded_model_is_replaced_only_by_itself():
    model = oddsmith.load("saved.json")
    with pytest.raises(oddsmith.OddsmithError, match="is an input"):
        model.export("sql", "saved.json")
    model.save("saved.json")


def test_scores_that_were_evaluated_can_be_written_again():
    model = oddsmith.load("saved.json")
    for _ in range(2):
        model.score_file(ROWS, "scores.csv")
        model.evaluate("scores.csv")
