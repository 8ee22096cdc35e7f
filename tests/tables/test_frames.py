import datetime as dt
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import oddsmith
from oddsmith.errors import OddsmithError
from oddsmith.tables.levels import labels_of, numbers_of
from oddsmith.tables.load import load_table
from tests.support import GERMAN

COLUMNS = {"x": [1.5, None], "n": [1, 2], "word": ["a", None]}


@pytest.mark.parametrize("make", [dict, pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.table])
def test_every_kind_of_frame(make):
    table = load_table(make(COLUMNS))
    assert table.frame.fill_nan(None).to_dict(as_series=False) == COLUMNS
    assert not table.findings


def test_rows():
    assert load_table({"x": 1, "word": "a"}).frame.rows() == [(1, "a")]
    assert load_table([{"x": 1}, {"x": 2.5, "word": "a"}]).frame.rows() == [(1, None), (2.5, "a")]
    assert load_table(pd.DataFrame(COLUMNS).iloc[0]).frame.rows() == [(1.5, 1, "a")]


def test_pandas_numbers_are_shared_yet_safe_from_edits():
    data = pd.DataFrame(np.ones((100, 2)), columns=["a", "b"], index=range(5, 105))
    data["c"] = pd.Categorical(["u", "v"] * 50)
    table = load_table(data)
    has_copy_on_write = not pd.__version__.startswith("2.")
    assert np.shares_memory(numbers_of(table.column("a")), data["a"].to_numpy()) == has_copy_on_write
    data.loc[5, "a"] = 9
    data.iloc[:, 1] *= 2
    data.loc[5, "c"] = "v"
    assert table.frame.row(0) == (1, 1, "u")
    assert list(table.take(np.array([2])).index) == [7]


def test_a_column_may_have_an_empty_name():
    assert load_table(pd.DataFrame({"": [1.5], "a": [2]})).column("").to_list() == [1.5]


def test_polars_edits_do_not_reach_the_table():
    data = pl.DataFrame({"a": [1.0, 2.0]})
    table = load_table(data)
    data[0, "a"] = 9
    assert table.frame["a"][0] == 1


@pytest.mark.parametrize(
    ("values", "kind", "names"),
    [
        (pd.Categorical(["low", None, "high"], ["low", "mid", "high"]), "text", ["low", None, "high"]),
        (pd.Categorical([2.0, 1.0]), "text", ["2", "1"]),
        (pd.cut([1, 9], [0, 5, 10]), "text", ["(0, 5]", "(5, 10]"]),
        (pd.array([1, None], "Int64"), "number", ["1", None]),
        (pd.array([True, None], "boolean"), "boolean", ["true", None]),
        (np.array([True, np.nan], object), "boolean", ["true", None]),
        (np.array([1, "2.5", None, pd.NA, " "], object), "number", ["1", "2.5", None, None, None]),
        (np.array(["a", 1, np.nan], object), "text", ["a", "1", None]),
        (np.array(["a", np.nan], object), "text", ["a", None]),
        ([Decimal("1.10"), None], "number", ["1.1", None]),
        (np.array([0.5], np.float16), "number", ["0.5"]),
        (pd.arrays.SparseArray([0, 1]), "number", ["0", "1"]),
        (pd.to_datetime(["2024-01-31", None]), "date", ["2024-01-31", None]),
        ([dt.date(2024, 1, 31), None], "date", ["2024-01-31", None]),
        (pd.to_timedelta([90], "s"), "number", ["90"]),
        (pd.period_range("2024-01", periods=1, freq="M"), "text", ["2024-01"]),
        (["1", "2", "1"], "text", ["1", "2", "1"]),
        (["1.5", "2", " "], "number", ["1.5", "2", None]),
        ([None, None], "number", [None, None]),
    ],
)
def test_pandas_columns(values, kind, names):
    table = load_table(pd.DataFrame({"x": values, 7: 0.5}))
    labels = labels_of(table.column("x"))
    assert table.frame.columns == ["x", "7"]
    assert table.types["x"].kind == kind
    assert [labels.names[code] if code >= 0 else None for code in labels.codes] == names


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame])
def test_nested_values_are_a_fault_of_their_column(make):
    table = load_table(make({"tags": [[1], [2, 3]], "x": [1, 2]}))
    assert list(table.faults) == ["tags"]
    assert table.take(np.array([1])).column("x").to_list() == [2]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), 'duplicate column name "1"'),
        (pa.table([[1], [2]], names=["a", "a"]), "duplicate"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        (np.ones((2, 2, 2)), "not ndarray"),
    ],
)
def test_refused(data, message):
    with pytest.raises(OddsmithError, match=message):
        load_table(data)


def test_reading_a_file_loads_no_heavy_library():
    code = (
        "import sys, oddsmith.tables.types; assert 'polars' not in sys.modules;"
        f"from oddsmith.tables.load import read; read({str(GERMAN)!r});"
        "assert not {'pandas', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("count", [126, 127, 128, 255, 256, 32_767])
@pytest.mark.parametrize("gap", [[], [None]])
def test_any_number_of_pandas_categories(count, gap):
    values = [f"k{number}" for number in range(count)] + gap
    assert load_table(pd.DataFrame({"g": pd.Categorical(values)})).column("g").to_list() == values


def test_series_in_a_dict_are_paired_by_their_index():
    x, y = pd.Series([1, 2, 3], list("abc")), pd.Series([30, 10, 20], list("cab"))
    assert load_table({"x": x, "y": y}).frame.rows() == [(1, 10), (2, 20), (3, 30)]
    repeated = pd.Series([1, 2, 3], list("aab"))
    assert load_table({"x": repeated, "y": repeated, "z": [4, 5, 6]}).frame.row(1) == (2, 2, 5)
    for data in (
        {"x": x, "y": y.reset_index(drop=True)},
        {"x": x, "y": y, "z": [4, 5, 6]},
        {"x": x, "y": repeated},
    ):
        with pytest.raises(OddsmithError, match='"x" and "y" have different indexes'):
            load_table(data)


@pytest.mark.parametrize(
    "cell", [["a"], {"a": 1}, np.zeros(3), (1, 2), {1}], ids=lambda cell: type(cell).__name__
)
@pytest.mark.parametrize("name", ["tags", "tag_id"])
def test_a_column_of_collections_is_named_and_can_be_left_out(cell, name):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=99), name: [cell] * 99, "y": rng.integers(0, 2, 99)})
    with pytest.raises(OddsmithError, match=f'"{name}" holds .* values'):
        oddsmith.fit(frame, "y", features=["x", name])
    fit = oddsmith.fit(frame, "y", exclude=name)
    assert len(fit.predict(frame)) == 99
    if name == "tags":
        with pytest.raises(OddsmithError, match="exclude="):
            oddsmith.fit(frame, "y")


@pytest.mark.parametrize(
    "dtype", [pl.String, pl.Categorical, pl.Enum(["a"]), pl.Time, pl.Date, pl.Boolean, pl.Null]
)
def test_a_wholly_empty_column_is_left_out(dtype):
    frame = pl.DataFrame({"x": [1, 2, 3, 5] * 9, "y": [0, 1, 1] * 12}).with_columns(blank=pl.lit(None, dtype))
    assert oddsmith.fit(frame, "y").coefficients()["term"].to_list() == ["(Intercept)", "x"]
