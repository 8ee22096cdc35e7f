import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import oddsmith
from oddsmith.errors import OddsmithError
from oddsmith.tables.batches import estimated_bytes, table_batches
from oddsmith.tables.levels import labels_of, numbers_of
from oddsmith.tables.load import load_table, read


@pytest.fixture(params=["parquet", "batches", "arrow"])
def load(request, tmp_path):
    def through(table, **options):
        pq.write_table(table, path := tmp_path / "data.parquet")
        assert estimated_bytes(path)
        if request.param == "batches":
            return next(table_batches(path, **options))
        return load_table(table if request.param == "arrow" else path, **options)

    return through


def test_a_pandas_index_is_no_column_unless_it_is_named(load):
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5], "patient": [7, 8, 9]}, index=[0, 5, 6])
    assert load(pa.table(frame)).frame.columns == ["x", "patient"]
    indexed = pa.table(frame.set_index("patient", append=True))
    table = load(indexed)
    assert (table.frame.columns, table.cells.verbatim().columns) == (["x"], ["x", "patient"])
    assert "patient" in table.findings[0].text()
    assert load(indexed, as_text=["patient"]).frame.columns == ["x", "patient"]


def test_a_named_index_stays_in_the_scored_file(tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 3, 5] * 9, "y": [0, 1, 1] * 12}, pd.Index(list("abc") * 12, name="who"))
    frame.to_parquet(tmp_path / "in.parquet")
    fit = oddsmith.fit(tmp_path / "in.parquet", "y")
    assert fit.coefficients()["term"].to_list() == ["(Intercept)", "x"]
    for name in ("out.parquet", "out.csv"):
        fit.score_file(tmp_path / "in.parquet", tmp_path / name)
        assert read(tmp_path / name)["who"].to_list() == list("abc") * 12


@pytest.mark.parametrize("ordered", [True, False])
def test_a_categorical_keeps_its_order(load, ordered):
    column = pd.Categorical(["top", None, "bottom"], ["top", "unused", "bottom"], ordered=ordered)
    labels = labels_of(load(pa.table(pd.DataFrame({"g": column}))).column("g"))
    assert (labels.names, labels.codes.tolist(), labels.declared) == (
        ("top", "unused", "bottom"),
        [0, -1, 2],
        True,
    )


def test_types_that_polars_lacks(load, capfd):
    india = pa.timestamp("ms", "+05:30")
    columns = {
        "amount": pa.array([Decimal("0.7"), None], pa.decimal256(50, 4)),
        "time": pa.array([86_400_000, 0], india),
        "times": pa.array([[1], []], pa.list_(india)),
        "embedding": pa.array([[1.0, 2.0], [3.0, 4.0]], pa.list_(pa.float64(), 2)),
    }
    in_pandas = load_table(pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype))
    for table in (load(pa.table(columns)), in_pandas):
        assert table.column("amount").to_list() == [0.7, None]
        assert numbers_of(table.column("time")).tolist() == [86_400, 0]
        assert {fault.code for fault in table.faults.values()} == {"compound_values"}
        assert list(table.faults) == ["times", "embedding"]
    assert not capfd.readouterr().err


@pytest.mark.parametrize("is_dictionary", [False, True])
@pytest.mark.parametrize("zone", ["UTC+05:30", "+05:30", "GMT+8", "Asia/Kolkata"])
def test_any_time_zone(load, capfd, zone, is_dictionary):
    times = pa.array([86_400_000, 0], pa.timestamp("ms", zone))
    table = load(pa.table({"time": times.dictionary_encode() if is_dictionary else times}))
    assert numbers_of(table.column("time")).tolist() == [86_400, 0]
    assert not capfd.readouterr().err


@pytest.mark.parametrize("memory", [None, "1MB"])
def test_a_categorical_of_numbers_is_fitted_as_in_memory(tmp_path, memory):
    frame = pd.DataFrame({"g": pd.Categorical([5, 10, 20] * 40, ordered=True), "y": [0, 1, 1, 0, 1] * 24})
    frame.to_parquet(path := tmp_path / "in.parquet")
    fit, expected = oddsmith.fit(path, "y", memory=memory), oddsmith.fit(frame, "y")
    assert fit.coefficients()["term"].equals(expected.coefficients()["term"])
    assert fit.predict(path)["probability"].to_list() == pytest.approx([0.6] * 120)
    assert next(fit.predict_batches(path))["g"].dtype == pl.Int64


@pytest.mark.parametrize("memory", [None, "1MB"])
@pytest.mark.parametrize("options", [{"target": "y", "features": ["Age"]}, {"formula": "y ~ age"}])
def test_an_index_that_a_fit_names_is_explained(tmp_path, options, memory):
    frame = pd.DataFrame({"y": [0, 1, 1] * 12}, pd.Index([1.5, 2, 3, 5] * 9, name="age"))
    frame.to_parquet(path := tmp_path / "in.parquet")
    with pytest.raises(OddsmithError, match=r'"age" is the index.*number_columns'):
        oddsmith.fit(path, memory=memory, **options)
    assert oddsmith.fit(path, memory=memory, number_columns="age", **options).predict(path).height == 36


def test_a_matrix_in_a_dict_is_named():
    with pytest.raises(OddsmithError, match='"embedding" holds'):
        read({"embedding": np.zeros((3, 2)), "y": [0, 1, 1]})


def test_a_date_in_one_part_and_a_number_in_another_are_not_one_number(tmp_path):
    pl.DataFrame({"z": [dt.date(2024, 1, day) for day in range(1, 29)]}).write_parquet(tmp_path / "1.parquet")
    pl.DataFrame({"z": [5]}).write_parquet(tmp_path / "2.parquet")
    with pytest.raises(OddsmithError, match='should hold dates, but has "5"'):
        read(tmp_path)


@pytest.mark.parametrize(
    ("log", "name"), [("_delta_log/0.json", "Delta Lake"), ("metadata/v1.metadata.json", "Iceberg")]
)
def test_a_table_with_a_log_of_versions_is_refused(saved, tmp_path, log, name):
    saved("{}", f"lake/{log}")
    part = saved("", "lake/year=2024/part-0.parquet")
    pl.DataFrame({"x": [1]}).write_parquet(part)
    for data in (tmp_path, tmp_path / "lake", part.parent, tmp_path / "lake/*/*.parquet"):
        with pytest.raises(OddsmithError, match=f'lake" is .*{name}'):
            read(data)
    assert read(part).height == 1
