import codecs
import datetime as dt

import numpy as np
import openpyxl
import polars as pl
import pytest

from oddsmith.errors import OddsmithError
from oddsmith.tables.load import load_table, read
from oddsmith.tables.write import input_columns, write_table


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
def test_batches_read_back_exactly(tmp_path, suffix):
    frame = pl.DataFrame(
        {
            "p": np.random.default_rng(0).random(60) ** 9,
            "城市": ["a,b", "北京", None] * 20,
            "code": ["007", "12", "3"] * 20,
            "day": [dt.date(2024, 1, 31)] * 60,
        }
    )
    write_table(frame.iter_slices(25), tmp_path / f"out.{suffix}")
    assert read(tmp_path / f"out.{suffix}").equals(frame)


def test_formulas_are_escaped_and_numbers_are_not(capsys):
    cells = ["=1+1", "@SUM(A1)", "-2+3", " =x", "-5", "+3.2", "-1,234.5", "-", "a=b"]
    write_table([pl.DataFrame({"=name": cells, "n": -1.5}).with_columns(e=pl.lit("+x", pl.Categorical))], "-")
    out = pl.read_csv(capsys.readouterr().out.encode())
    assert out["'=name"].to_list() == ["'" + cell for cell in cells[:4]] + cells[4:]
    assert out.row(0)[1:] == (-1.5, "'+x")


def test_a_mark_only_where_excel_needs_one(tmp_path):
    path = tmp_path / "out.csv"
    write_table([pl.DataFrame({"a": ["x"]})], path)
    assert path.read_bytes() == b"a\nx\n"
    write_table([pl.DataFrame({"a": ["x"]}), pl.DataFrame({"a": ["是"]})], path)
    assert path.read_bytes() == codecs.BOM_UTF8 + "a\nx\n是\n".encode()


def test_text_is_text_in_a_workbook(tmp_path):
    row = {"=a": "=1+1", "b": "007", "c": 110101199003071234, "d": "{=A1}", "e": float("inf")}
    write_table([pl.DataFrame([row])], tmp_path / "out.xlsx")
    header, cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    assert {cell.data_type for cell in header + cells} == {"s"}
    assert [cell.value for cell in cells] == [str(value) for value in row.values()]


@pytest.mark.parametrize(
    ("frame", "name", "message"),
    [
        (pl.DataFrame({"a": np.zeros(1_048_576)}), "out.xlsx", "1,048,575 rows"),
        (pl.DataFrame({"a": ["x" * 40_000]}), "out.xlsx", "32,767 characters"),
        (pl.DataFrame({"a": [1]}), "out.json", "End the name in"),
    ],
)
def test_refused_with_nothing_left(tmp_path, frame, name, message):
    with pytest.raises(OddsmithError, match=message):
        write_table([frame], tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_failure_keeps_the_old_file(saved, suffix):
    def batches():
        yield pl.DataFrame({"a": [1]})
        raise OddsmithError("stop")

    path = saved("old", f"out.{suffix}")
    with pytest.raises(OddsmithError, match="stop"):
        write_table(batches(), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_plain_numbers_from_a_text_file_are_numbers_where_the_format_has_them(saved):
    table = load_table(saved("a,b,c,d\n1.50,007,5%,?\n2,12,6%,1\n"))
    assert input_columns(table, "out.xlsx").row(0) == (1.5, "007", "5%", "?")
    assert input_columns(table, "out.csv").row(0) == ("1.50", "007", "5%", "?")


def test_text_like_a_workbooks_own_markup_stays_text(tmp_path):
    text = '<r><t>a</t></r></is></c><c r="B2"><f>1+1</f><is><r></r>'
    write_table([pl.DataFrame({"note": [text]})], tmp_path / "out.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values) == [("note",), (text,)]
