import json
import sys

import numpy as np
import polars as pl
import pytest

import oddsmith
from tests.export.cases import case, training
from tests.export.engines import assert_same
from tests.support import command

FORMATS = {"sql": "sql", "python": "py", "onnx": "onnx", "pmml": "pmml"}


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case("awkward_text")[0].save("model.json")
    return oddsmith.load("model.json")


def content(exported):
    return exported if isinstance(exported, bytes) else exported.encode()


@pytest.mark.parametrize(("format", "extension"), FORMATS.items())
def test_fit_file_and_command_give_the_same_export(saved, capsys, tmp_path, format, extension):
    exported = content(case("awkward_text")[0].export(format))
    assert content(saved.export(format, f"a.{extension}")) == exported
    assert command(capsys, "export", "model.json", "--out", f"b.{extension}")[:2] == (0, "")
    assert [(tmp_path / f"{name}.{extension}").read_bytes() for name in "ab"] == [exported] * 2


def test_text_goes_to_standard_output_and_onnx_to_a_fresh_file(saved, capsys, tmp_path):
    flags = ["--format", "sql", "--dialect", "postgresql", "--table", "t", "--keep", "id", "day"]
    query = saved.export("sql", dialect="postgres", table="t", keep=["id", "day"])
    assert command(capsys, "export", "model.json", *flags) == (0, query, "")
    for name in ("oddsmith-model.onnx", "oddsmith-model-2.onnx"):
        assert (
            json.loads(command(capsys, "export", "model.json", "--format", "onnx", "--json")[1])["path"]
            == name
        )
        assert (tmp_path / name).read_bytes() == saved.export("onnx")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Give --format"),
        (["--out", "a.txt"], "Give --format"),
        (["--out", "old.sql"], "already exists"),
        (["--format", "sql", "--out", "model.json", "--force"], "is an input"),
        (["--format", "sql", "--out", "a.onnx"], "another format"),
        (["--out", "a.py", "--table", "t"], "only to the format"),
        (["--out", "a.sql", "--dialect", "postgress"], 'Did you mean "postgres"'),
        (["--out", "a.sql", "--table", "a..b"], "must be a name"),
        (["--out", "a.sql", "--keep", "Decision"], 'cannot carry "Decision"'),
    ],
)
def test_bad_flags_write_nothing(saved, capsys, tmp_path, flags, message):
    (tmp_path / "old.sql").write_text("earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, out, error = command(capsys, "export", "model.json", *flags)
    assert (status, out) == (2, "")
    assert message in error
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(("format", "package"), [("sql", "sqlglot"), ("onnx", "onnx")])
def test_a_missing_package_names_its_extra(monkeypatch, format, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(
        oddsmith.OddsmithError, match=rf'"{format}" needs the extra.*pip install "{package}>=[\d.]+"$'
    ):
        case("plain")[0].export(format)


def test_free_text_is_refused_by_name():
    frame = training().with_columns(remark=pl.concat_str("colour", "size", separator=" "))
    fit = oddsmith.fit(frame, "y", features="x", text="remark", penalty=oddsmith.Penalty("ridge", 0.1))
    for format in FORMATS:
        with pytest.raises(oddsmith.OddsmithError, match='free text in "remark"'):
            fit.export(format)


@pytest.mark.parametrize(("format", "level"), [("pmml", "bl\x07ue"), ("sql", "bl\0ue")])
def test_a_character_that_the_format_cannot_hold_is_refused(format, level):
    fit = oddsmith.fit(
        training().with_columns(pl.col("colour").replace("blue", level)), "y", features="colour"
    )
    with pytest.raises(oddsmith.OddsmithError, match=r"cannot hold.*bl\\x0"):
        fit.export(format)


@pytest.mark.parametrize("engine", ["onnx", "pmml"], indirect=True)
def test_a_result_named_like_a_column_is_numbered(engine):
    frame = training().rename({"x": "probability"})
    fit = oddsmith.fit(frame, "y", features="probability")
    (result,) = engine(fit, frame.head(1))
    assert result["probability_2"] == pytest.approx(fit.predict(frame)["probability"][0], abs=1e-9)


def test_an_infinite_code_gives_null_and_spares_the_others(engine):
    frame = training().with_columns(pl.col("code").cast(pl.Float64).replace(30, np.inf))
    fit = oddsmith.fit(frame, formula="y ~ C(code)")
    with_unseen = fit.predict(pl.DataFrame({"code": [1.0, 2.0, 7.0]}), unseen="null", intervals=False)
    assert_same(engine(fit, pl.DataFrame({"code": [1.0, 2.0, np.inf]})), with_unseen)
