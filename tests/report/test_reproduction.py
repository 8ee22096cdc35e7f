"""The command and the Python in a report really make its model again."""

import json
import shlex
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest

import oddsmith
from tests.report.reading import sheets, workbook
from tests.support import GERMAN, command, require
from tests.synthetic import FEATURES, loans

NAME = "it's my $data.csv"
AWKWARD = {"age": "-age; `rm`", "income": '收入 "$HOME"', "region": "re\x07gion'\\"}


def plain():
    return oddsmith.fit(NAME, "y", features=FEATURES)


def awkward_names():
    loans().select(*FEATURES, "y").rename(AWKWARD).write_csv(NAME)
    names = [*AWKWARD.values(), "plan"]
    return oddsmith.fit(
        NAME, "y", event=0, features=names, reference={names[2]: "west"}, expected_signs={names[0]: "+"}
    )


def many_options():
    loans().write_csv(NAME, separator=";", decimal_comma=True)
    read = oddsmith.ReadOptions(separator=";", decimal=",", quotes=False, missing_values=("-99", "none"))
    options = {
        "weights": "survey",
        "weight_type": "sampling",
        "cluster": "branch",
        "offset": "prior",
        "seed": 3,
    }
    fit = oddsmith.fit(
        NAME, formula="y ~ spline(age, 3) + region * plan", pool_rare=0.01, read=read, **options
    )
    fit.calibrate("isotonic", prevalence=0.07).set_threshold(costs=(3, 7)).validate(test_size=0.3, by="plan")
    return fit


def penalised():
    penalty = oddsmith.Penalty("elasticnet", 0.01, 0.3)
    fit = oddsmith.fit(NAME, "y", features=FEATURES, penalty=penalty, class_weight={1: 2.5})
    fit.set_threshold(0.3).validate(folds=3, repeats=2)
    return fit


def scorecard():
    binning = oddsmith.Binning(
        max_bins=4,
        monotone=False,
        cuts={"age": [30, 50.5]},
        specials={"age": [18]},
        groups={"region": [["east", "west"]]},
    )
    card = oddsmith.scorecard(
        NAME, "y", features=FEATURES, binning=binning, scaling=oddsmith.Scaling(500, 20, 40)
    )
    card.set_threshold(youden=True).validate(test=NAME)
    return card


def saved(fit, path):
    fit.save(path)
    return json.loads(path.read_text(encoding="utf-8"))


@pytest.mark.thorough
@pytest.mark.parametrize("make", [plain, awkward_names, many_options, penalised, scorecard])
def test_both_ways_give_the_same_model_file(make, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    loans().write_csv(NAME)
    fit = make()
    text = workbook(fit, tmp_path)[1]
    shell, python = (
        text.split("holds the data:\n")[1].split("\nThe fingerprint is")[0].split("\nIn Python:\n")
    )
    original = saved(fit, tmp_path / "original.json")
    assert original["source"]["fingerprint"] in text

    exec(python, namespace := {})
    assert saved(namespace["fit"], tmp_path / "again.json") == original

    # A real shell splits the words; this process runs them.
    script = 'oddsmith() { printf "%s\\0" "$@"; }\n' + shell
    words = subprocess.run(
        [require(shutil.which("bash"), "bash")], input=script.encode(), capture_output=True, check=True
    )
    status, _, errors = command(
        capsys, *words.stdout.decode().split("\0")[:-1], "--format", "xlsx", "--out", "again"
    )
    assert status == 0, errors
    assert json.loads((tmp_path / "again" / "model.json").read_text(encoding="utf-8")) == original


def test_no_command_is_offered_that_would_not_work(tmp_path):
    frame = loans().select("age", "y", pl.col("plan").alias("a=b"))
    frame.write_csv(tmp_path / "loans.csv")
    for fit in (
        oddsmith.fit(frame, "y"),
        oddsmith.fit(tmp_path / "loans.csv", "y", reference={"a=b": "pro"}),
    ):
        text = workbook(fit, tmp_path)[1]
        assert "oddsmith fit" not in text and "oddsmith.fit(" in text
        assert str(tmp_path) not in text


def test_numpy_numbers_are_written_as_plain_ones(tmp_path):
    fit = oddsmith.fit(GERMAN, "creditability", event="bad", features=["age_in_years"])
    fit.validate(folds=np.int64(3))
    fit.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "folds=3" in page
    assert "--folds 3" in page


def test_the_tests_and_effects_are_asked_for_again(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    loans().select(*FEATURES, "y").write_csv("loans.csv")
    asked = "--tests wald --effects odds marginal --per age=10 --risk-curve age --at plan=pro --level 0.9"
    asked += " --contrast age 'plan[pro] - plan[plus]' --compare-to '. - age' --interval profile --folds 2"

    def report(words, folder):
        assert command(capsys, *shlex.split(words), "--format", "xlsx", "--out", folder)[0] == 0
        return sheets(tmp_path / folder / "report.xlsx")

    first = report(f"fit loans.csv --target y {asked}", "first")
    text = "\n".join(" ".join(filter(None, row)) for row in first["Report"])
    shell, python = (
        text.split("holds the data:\n")[1].split("\nThe fingerprint is")[0].split("\nIn Python:\n")
    )
    assert report(shell.replace("\\\n", "").removeprefix("oddsmith"), "again") == first
    assert 'fit.term_tests(test="wald")' in python and "fit.marginal_effects(level=0.9)" in python
    exec(python, {})
