"""What a user's type checker sees."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import oddsmith
from oddsmith.tables.types import ReadKeywords

SCRIPT = """
from pathlib import Path
from typing import Any, assert_type

import polars as pl

import oddsmith

class Pandas:  # Stands in for pandas' stubs, which are a package of their own.
    iloc: Any
    columns: Any

fit = oddsmith.fit("loans.csv", target="bad", encoding="gbk", missing_values=[-999])
model = oddsmith.load("model.json")
assert_type(fit.calibrate(), oddsmith.Fit)
assert_type(fit.validate(), oddsmith.Validation)
assert_type(fit.plot, oddsmith.FitPlots)
assert_type(model.predict("new.csv", unseen="null", sheet=2), pl.DataFrame)
assert_type(model.predict({"age": 40}), pl.DataFrame)
assert_type(model.explain(Path("new.csv")), pl.DataFrame)
assert_type(model.reasons(pl.DataFrame(), 2), pl.DataFrame)
assert_type(model.predict(Pandas()), Pandas)
assert_type(model.explain(Pandas()), Pandas)
assert_type(model.reasons(Pandas(), toward="event"), Pandas)
assert_type(next(model.predict_batches("new.csv")), pl.DataFrame)
assert_type(model.export("onnx"), bytes)
assert_type(model.export("sql", dialect="duckdb"), str)
assert_type(model.monitor("new.csv").challenger, oddsmith.Fit | None)
oddsmith.fitt("loans.csv")  # attr-defined
oddsmith.fit("loans.csv", taget="bad")  # call-arg
oddsmith.scorecard("loans.csv", taget="bad")  # call-arg
model.evaluate("new.csv", encodng="gbk")  # call-arg
model.predict("new.csv", unsen="null")  # call-overload
model.predict("new.csv", unseen="skip")  # call-overload
"""


def test_the_reading_keywords_are_the_fields_of_the_options():
    assert tuple(ReadKeywords.__annotations__) == oddsmith.ReadOptions.__struct_fields__


def test_each_public_name_is_imported_only_when_it_is_used():
    script = "import sys, oddsmith; print(*[name for name in sys.modules if name.startswith('oddsmith')])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["oddsmith"]
    assert all(hasattr(oddsmith, name) for name in dir(oddsmith))
    assert not hasattr(oddsmith, "fitt")


@pytest.mark.slow
def test_mypy_sees_the_results_and_catches_slips(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT, encoding="utf-8")
    # From the root, to share the project's settings and cache.
    command = [sys.executable, "-m", "mypy", tmp_path / "script.py"]
    printed = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True).stdout
    errors = re.findall(r"script\.py:(\d+): error: .*\[([\w-]+)\]$", printed, re.MULTILINE)
    lines = enumerate(SCRIPT.splitlines(), 1)
    expected = {(str(number), line.split("# ")[1]) for number, line in lines if ")  # " in line}
    assert set(errors) == expected, printed
