import pandas as pd
import polars as pl
import pyreadstat
import pytest

from oddsmith.errors import OddsmithError
from oddsmith.tables.load import load_table, read
from oddsmith.tables.types import ColumnType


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
