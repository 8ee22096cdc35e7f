"""Runs each export in the program that it is meant for, from a model and rows to rows of results."""

import datetime as dt
import json
import math
import pickle
import sqlite3
import subprocess
import sys
from contextlib import closing

import duckdb
import numpy as np
import polars as pl
import pytest

TABLE = "the \"new\" 'rows' 表"
# Every connection is in a zone that no row is in.
ZONE = "America/St_Johns"
_POSTGRES_TYPES = {
    pl.String: "text",
    pl.Boolean: "boolean",
    pl.Int64: "bigint",
    pl.Float32: "real",
    pl.Float64: "double precision",
    pl.Date: "date",
    pl.Datetime: "timestamp",
}
_MYSQL_TYPES = _POSTGRES_TYPES | {pl.Float32: "float", pl.Datetime: "datetime(6)"}


def quote(name, mark='"'):
    return mark + name.replace(mark, 2 * mark) + mark


def run_query(cursor, model, dialect):
    cursor.execute(model.export("sql", dialect=dialect, table=TABLE, keep="row"))
    names = [column[0] for column in cursor.description]
    rows = sorted(
        (dict(zip(names, row, strict=True)) for row in cursor.fetchall()), key=lambda row: row["row"]
    )
    assert [row.pop("row") for row in rows] == list(range(len(rows)))
    return rows


def with_row_numbers(frame):
    return frame.with_columns(row=pl.int_range(pl.len()))


def column_list(frame, types, zoned, mark='"'):
    return ", ".join(
        f"{quote(name, mark)} {zoned if getattr(dtype, 'time_zone', None) else types[dtype.base_type()]}"
        for name, dtype in frame.schema.items()
    )


def in_sqlite(model, frame):
    frame = with_row_numbers(frame)
    columns = ", ".join(f"{quote(name)} COLLATE NOCASE" for name in frame.columns)
    rows = [[str(cell) if isinstance(cell, dt.date) else cell for cell in row] for row in frame.rows()]
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE {quote(TABLE)} ({columns})")
        connection.executemany(f"INSERT INTO {quote(TABLE)} VALUES ({', '.join('?' * frame.width)})", rows)
        return run_query(connection.cursor(), model, "sqlite")


def in_duckdb(model, frame):
    frame = with_row_numbers(frame)
    columns = ", ".join(
        f"{quote(name)}{' COLLATE NOCASE' if dtype == pl.String else ''} AS {quote(name)}"
        for name, dtype in frame.schema.items()
    )
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute(f"SET TimeZone = '{ZONE}'")
        connection.register("frame", frame.to_arrow())
        connection.execute(f"CREATE TABLE {quote(TABLE)} AS SELECT {columns} FROM frame")
        return run_query(connection, model, "duckdb")


def in_postgres(connection, model, frame):
    frame = with_row_numbers(frame)
    columns = column_list(frame, _POSTGRES_TYPES, "timestamptz")
    with connection.transaction(force_rollback=True):
        connection.execute(f"SET TIME ZONE '{ZONE}'")
        connection.execute(f"CREATE TEMPORARY TABLE {quote(TABLE)} ({columns})")
        with connection.cursor().copy(f"COPY {quote(TABLE)} FROM STDIN") as copy:
            for row in frame.rows():
                copy.write_row(row)
        return run_query(connection.cursor(), model, "postgres")


def in_mariadb(connection, model, frame):
    """In a table that the catalogue lists, unlike a temporary one, and so in a database for this process."""
    frame = with_row_numbers(frame).fill_nan(None)
    table, columns = quote(TABLE, "`"), column_list(frame, _MYSQL_TYPES, "timestamp(6) NULL", "`")
    # It cannot store infinity. The largest number that it can is as unusable.
    frame = frame.with_columns(pl.col(pl.Float64).clip(-sys.float_info.max, sys.float_info.max))
    frame = frame.with_columns(pl.col(pl.Datetime(time_zone="*")).dt.convert_time_zone("UTC"))
    with connection.cursor() as cursor:
        cursor.execute("SET time_zone = '+00:00'")
        cursor.execute(f"DROP TABLE IF EXISTS {table}")
        cursor.execute(f"CREATE TABLE {table} ({columns}) ENGINE = MyISAM")
        cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * frame.width)})", frame.rows())
        cursor.execute("SET time_zone = '+08:00'")
        return run_query(cursor, model, "mysql")


def in_python(folder, model, frame):
    """In an interpreter that can see no installed package."""
    model.export("python", folder / "exported.py")
    script = "import exported, json, pickle, sys; rows = pickle.load(sys.stdin.buffer); "
    script += "print(json.dumps(list(map(exported.predict, rows))))"
    command = [sys.executable, "-S", "-E", "-B", "-c", script]
    rows = pickle.dumps(frame.to_dicts())
    return json.loads(
        subprocess.run(command, input=rows, stdout=subprocess.PIPE, cwd=folder, check=True).stdout
    )


def in_seconds(frame):
    dates = [column for column in frame.get_columns() if column.dtype.is_temporal()]
    return frame.with_columns((column.dt.epoch("us") / 1e6) for column in dates)


def in_onnx(model, frame):
    import onnx
    import onnxruntime

    content, frame = model.export("onnx"), in_seconds(frame)
    onnx.checker.check_model(content, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    feed = {
        tensor.name: np.array(frame[tensor.name].fill_null("").to_list(), object)
        if tensor.type == "tensor(string)"
        else frame[tensor.name].cast(pl.Float64).to_numpy()
        for tensor in session.get_inputs()
    }
    names = [output.name for output in session.get_outputs()]
    columns = [
        [None if cell == "" else cell for cell in values.tolist()] for values in session.run(None, feed)
    ]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def in_pmml(model, frame):
    import pypmml

    scorer = pypmml.Model.fromString(model.export("pmml"))
    rows = in_seconds(frame).fill_nan(None).to_dicts()
    # One call, as JSON, in which a number too large for a double stands for infinity.
    return json.loads(scorer.predict(json.dumps(rows).replace("Infinity", "1e999")))


def in_jpmml(model, frame):
    """The reference scorer, which is stricter than pypmml."""
    from jpmml_evaluator import make_evaluator

    scorer = make_evaluator(model.export("pmml").encode(), backend="py4j")
    fields = {field.getName() for field in scorer.getInputFields()}
    rows = in_seconds(frame).fill_nan(None).to_dicts()
    return [scorer.evaluate({name: row[name] for name in fields}) for row in rows]


def assert_same(results, expected):
    """`expected` is what `predict` gave. An export sees one row at a time, and so no matched set."""
    assert len(results) == len(expected) > 0
    for place, (result, row) in enumerate(zip(results, expected.to_dicts(), strict=True)):
        for name in row.keys() - {"notes", "probability_in_set"}:
            value = None if isinstance(result[name], float) and math.isnan(result[name]) else result[name]
            right = pytest.approx(row[name], abs=1e-9, rel=0) if isinstance(row[name], float) else row[name]
            assert value == right, (place, name, row["notes"])
