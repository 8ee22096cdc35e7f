import math

import pandas as pd
import polars as pl
import pyreadstat
import pytest

import oddsmith
from oddsmith.errors import OddsmithError
from oddsmith.tables.load import load_table, read
from oddsmith.tables.types import ColumnType, ReadOptions


def test_spss_labels_and_declared_missing_values(tmp_path):
    path = tmp_path / "survey.sav"
    pyreadstat.write_sav(
        pd.DataFrame({"grade": [2.0, 1, 9], "age": [30.0, 999, 90]}),
        str(path),
        variable_value_labels={"grade": {1: "低", 2: "high", 9: "refused"}, "age": {90: "90 or more"}},
        missing_ranges={"grade": [9], "age": [999]},
    )
    table = load_table(path)
    assert table.frame.rows() == [("high", 30), ("低", None), (None, 90)]
    assert table.frame["grade"].dtype == pl.Enum(["低", "high"])
    assert [finding.columns for finding in table.findings] == [["grade"], ["age"]]
    assert (
        table.cells.verbatim()["grade"].to_list()
        == read(path, value_labels=False)["grade"].to_list()
        == [2, 1, None]
    )
    assert load_table(table, as_text=["age"]).frame["grade"][0] == "high"


def test_stored_types_decide_on_labels_whatever_the_batch_holds(tmp_path):
    path = tmp_path / "batch.sav"
    pyreadstat.write_sav(
        pd.DataFrame({"sex": [1.0, 3], "age": [90.0, 90]}),
        str(path),
        variable_value_labels={"sex": {1: "male", 2: "female"}, "age": {90: "90 or more"}},
    )
    table = load_table(path, types={"sex": ColumnType("text"), "age": ColumnType("number")})
    assert table.frame.rows() == [("male", 90), ("3", 90)]


def test_stata_labels_and_tagged_missing_values(tmp_path):
    path = tmp_path / "survey.dta"
    pyreadstat.write_dta(
        pd.DataFrame({"sex": [1, 2, "a"]}),
        str(path),
        variable_value_labels={"sex": {1: "male", 2: "female", "a": "not asked"}},
        missing_user_values={"sex": ["a"]},
    )
    assert read(path)["sex"].to_list() == ["male", "female", None]


@pytest.mark.parametrize("suffix", ["sav", "dta", "sas7bdat", "xpt", "parquet"])
def test_a_damaged_file(saved, suffix):
    with pytest.raises(OddsmithError, match=f'Could not read "data.{suffix}"'):
        read(saved("not such a file", f"data.{suffix}"))


def test_a_stata_float_is_the_number_that_was_typed(tmp_path):
    typed = [0.7, 0.1, 1234.56, None]
    frame = pd.DataFrame({"single": pd.Series(typed, dtype="float32"), "exact": [0.699999988079071, 1, 2, 3]})
    frame.to_stata(tmp_path / "data.dta", write_index=False)
    found = read(tmp_path / "data.dta")
    assert (found["single"].to_list(), found["exact"][0]) == (typed, 0.699999988079071)


def test_a_blank_label_does_not_make_its_code_missing(tmp_path):
    labels = {"rating": {1: "poor", 2: "", 3: " ", 4: "good"}}
    pyreadstat.write_sav(
        pd.DataFrame({"rating": [1, 2, 3, 4]}), str(tmp_path / "a.sav"), variable_value_labels=labels
    )
    assert read(tmp_path / "a.sav")["rating"].to_list() == ["poor", "2", "3", "good"]


def test_parts_keep_their_labels(tmp_path):
    for name, codes in {"a": [1, 2], "b": [2, 3]}.items():
        labels = {"size": {1: "S", 2: "M", 3: "L"}}
        pyreadstat.write_sav(
            pd.DataFrame({"size": codes}), str(tmp_path / f"{name}.sav"), variable_value_labels=labels
        )
    assert read(tmp_path)["size"].to_list() == ["S", "M", "M", "L"]


def weighted_file(path):
    """Weighted by `cases`, which follows a string of 20 bytes, and so is the fifth variable record."""
    frame = pd.DataFrame({"town": ["a" * 20, "b"] * 2, "y": [0, 0, 1, 1], "cases": [10, 20, 30, 5]})
    labels, missing = ["Town", "The outcome", "Cases"], {"y": [8, 9]}
    pyreadstat.write_sav(frame, str(path), column_labels=labels, missing_ranges=missing)
    assert load_table(path).cells.weight_by is None
    content = bytearray(path.read_bytes())
    content[76:80] = (5).to_bytes(4, "little")
    path.write_bytes(content)
    return path


def test_weight_by_must_be_given_a_role(tmp_path):
    table = load_table(weighted_file(tmp_path / "a.sav"))
    table.check_weight_by(["y", "cases"])
    with pytest.raises(OddsmithError, match=r'weighted by "cases".*weights="cases"'):
        table.check_weight_by(["y"])


def test_an_old_stata_file_is_scored_in_the_encoding_of_training(tmp_path):
    pd.DataFrame({"sex": ["男".encode("gbk").decode("latin1")]}).to_stata(tmp_path / "old.dta", version=114)
    pd.DataFrame({"sex": ["男"]}).to_stata(tmp_path / "new.dta", version=118)
    types = load_table(tmp_path / "old.dta", ReadOptions(encoding="gbk")).types
    for name in ("old.dta", "new.dta"):
        assert load_table(tmp_path / name, types=types).column("sex").to_list() == ["男"]


def test_a_weighted_file_is_not_fitted_without_its_weights(tmp_path):
    path = weighted_file(tmp_path / "a.sav")
    with pytest.raises(OddsmithError, match="WEIGHT BY"):
        oddsmith.fit(path, "y")
    fit = oddsmith.fit(path, "y", weights="cases", weight_type="frequency")
    assert fit.coefficients()["estimate"][1] == pytest.approx(math.log((5 / 20) / (30 / 10)))
