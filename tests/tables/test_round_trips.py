"""A random table, saved in each of the ways that people save one, reads back as the same frame."""

import csv
import datetime as dt
import gzip
import io

import numpy as np
import openpyxl
import polars as pl
import pyreadstat
import pytest
import xlwt
from polars.testing import assert_frame_equal

import oddsmith
from oddsmith.tables.batches import table_batches
from oddsmith.tables.load import load_table, read

pytestmark = pytest.mark.thorough

WESTERN = ["Zürich", "São Paulo", "Besançon", "New York, NY", 'the "Hub"', "None"]
CHINESE = ["北京", "上海", "深圳", "乌鲁木齐"]


def table(seed, cities=WESTERN, rows=None):
    rng = np.random.default_rng(seed)
    rows = rows or int(rng.integers(60, 300))
    frame = pl.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "amount": (rng.normal(size=rows) * 30_000).round(2),
            "city": rng.choice(cities, rows),
            "share": rng.integers(1, 999, rows) / 1000,
            "branch": [f"{code:03}" for code in rng.integers(1, 200, rows)],
            "opened": [dt.date(2020, 1, 1) + dt.timedelta(int(day)) for day in rng.integers(0, 1500, rows)],
            "member": rng.random(rows) < 0.5,
        }
    )
    return frame.with_columns(frame["amount"].scatter(rng.integers(1, rows, 4), None))


def text(frame, spell=None, missing="", **dialect):
    spell = spell or {}
    out = io.StringIO()
    writer = csv.writer(out, **{"lineterminator": "\n"} | dialect)
    writer.writerow(frame.columns)
    for row in frame.iter_rows(named=True):
        writer.writerow(missing if cell is None else spell.get(name, str)(cell) for name, cell in row.items())
    return out.getvalue()


def amounts(spell, **dialect):
    return lambda frame: text(frame, {"amount": spell}, **dialect)


def dates(form):
    return lambda frame: text(frame, {"opened": lambda day: day.strftime(form)})


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def wide(number):
    return "".join(chr(ord(digit) + 0xFEE0) for digit in str(number))


FORMS = {
    "plain": text,
    "mark": lambda frame: text(frame).encode("utf-8-sig"),
    "utf-16": lambda frame: text(frame, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda frame: text(frame).encode("utf-16-le"),
    "cp1252": lambda frame: text(frame).encode("cp1252"),
    "gzip": lambda frame: gzip.compress(text(frame).encode()),
    "windows line ends": lambda frame: text(frame, lineterminator="\r\n"),
    "mac line ends": lambda frame: text(frame, lineterminator="\r"),
    "mixed line ends": lambda frame: text(frame).replace("\n", "\r\n", 9),
    "no last line end": lambda frame: text(frame).rstrip(),
    "bars": lambda frame: text(frame, delimiter="|"),
    "spaces": lambda frame: text(frame, missing="NA", delimiter=" "),
    "all quoted": lambda frame: text(frame, quoting=csv.QUOTE_ALL),
    "declared separator": lambda frame: "sep=;\n" + text(frame, delimiter=";"),
    "decimal commas": lambda frame: text(frame, {"amount": german, "share": german}, delimiter=";"),
    "thousands": amounts("{:,}".format),
    "swiss": amounts(lambda number: f"{number:,}".replace(",", "’")),
    "french": amounts(lambda number: german(number).replace(".", "\u202f") + " €", delimiter=";"),
    "accountants": amounts(lambda number: f"${number:,}" if number > 0 else f"(${-number:,})"),
    "yuan": amounts(lambda number: f"￥{number}"),
    "trailing minus": amounts(lambda number: f"{abs(number)}{'-' * (number < 0)}"),
    "typographic minus": amounts(lambda number: str(number).replace("-", "−")),
    "full width": amounts(wide),
    "padded": amounts(" {} ".format),
    "units": amounts("{} kg".format),
    "percent": lambda frame: text(frame, {"share": "{:.1%}".format}),
    "titles": lambda frame: "Loans\nExported:,2024-01-31\n\n" + text(frame),
    "padded titles": lambda frame: "Loans,,,,,,\n,,,,,,\nA,,B,,C,D,\n" + text(frame),
    "empty rows": lambda frame: text(frame).replace("\n", "\n\n", 3).replace("\n", "\n,,,,,,\n", 1) + " \n\n",
    "empty columns": lambda frame: "".join(f",{line},,\n" for line in text(frame).splitlines()),
    "trailing separators": lambda frame: text(frame).replace("\n", ",\n").replace(",\n", "\n", 1),
    "totals": lambda frame: text(frame) + f"Total,{frame['amount'].sum()},,,,,\n",
    "padded names": lambda frame: text(frame.rename(" {} ".format)),
    **{
        f"missing {word}": lambda f, w=word: text(f, missing=w)
        for word in ("NA", "?", "NULL", " ", "#N/A", ".")
    },
    **{
        f"dates {form}": dates(form)
        for form in (
            "%d/%m/%Y",
            "%m/%d/%Y",
            "%d.%m.%Y",
            "%Y/%m/%d",
            "%Y年%m月%d日",
            "%d %b %Y",
            "%B %d, %Y",
            "%d%b%Y",
        )
    },
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("form", FORMS)
def test_text_forms(saved, form, seed):
    frame = table(seed)
    assert_frame_equal(read(saved(FORMS[form](frame))), frame, check_exact=True)


@pytest.mark.parametrize("form", FORMS)
def test_batches_equal_the_whole(saved, form):
    path = saved(FORMS[form](table(5, rows=900)))
    whole, batches = load_table(path), list(table_batches(path, batch_bytes=10_000))
    assert len(batches) > 2
    assert not any(batch.faults for batch in batches)
    assert_frame_equal(pl.concat(batch.frame for batch in batches), whole.frame, check_exact=True)
    assert_frame_equal(pl.concat(batch.cells.verbatim() for batch in batches), whole.cells.verbatim())
    assert batches[-1].place(batches[-1].frame.height - 1) == whole.place(899)


@pytest.mark.parametrize("form", FORMS)
def test_one_row_reads_as_in_its_batch(saved, form):
    whole = load_table(saved(FORMS[form](table(3))))
    for row in range(3):
        alone = load_table(whole.cells.verbatim().row(row, named=True), types=whole.types)
        assert alone.frame.row(0) == whole.frame.row(row)


@pytest.mark.parametrize("encoding", ["gbk", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("rows", [5, 200])
def test_chinese(saved, encoding, rows):
    frame = table(rows, CHINESE, rows).select(年龄="age", 城市="city")
    assert_frame_equal(read(saved(text(frame).encode(encoding))), frame)


def exact_table(seed):
    frame = table(seed, CHINESE)
    return frame.with_columns(share=np.random.default_rng(seed).random(frame.height).round(14) + 0.0)


@pytest.mark.parametrize("corner", [(0, 0), (3, 2)])
def test_xlsx(tmp_path, corner):
    frame = exact_table(1)
    book = openpyxl.Workbook()
    book.active["A1"] = "Read me"
    sheet = book.create_sheet("数据")
    for row, values in enumerate([frame.columns, *frame.rows()], corner[0] + 1):
        for column, value in enumerate(values, corner[1] + 1):
            sheet.cell(row, column, value)
    book.save(tmp_path / "data.xlsx")
    assert_frame_equal(read(tmp_path / "data.xlsx"), frame, check_exact=True)
    assert_frame_equal(read(tmp_path / "data.xlsx", sheet=2, header_row=corner[0] + 1), frame)


def test_xls(tmp_path):
    frame = exact_table(2).drop("opened")
    book = xlwt.Workbook()
    sheet = book.add_sheet("loans")
    for row, values in enumerate([frame.columns, *frame.rows()]):
        for column, value in enumerate(values):
            sheet.write(row, column, "n/a" if value is None else value)
    book.save(tmp_path / "data.xls")
    assert_frame_equal(read(tmp_path / "data.xls"), frame, check_exact=True)


def test_parquet(tmp_path):
    exact_table(3).write_parquet(tmp_path / "data.parquet")
    assert_frame_equal(read(tmp_path / "data.parquet"), exact_table(3), check_exact=True)


@pytest.mark.parametrize(("suffix", "writer"), [("sav", "sav"), ("dta", "dta"), ("xpt", "xport")])
def test_statistics_files(tmp_path, suffix, writer):
    frame = exact_table(4).drop("member")
    getattr(pyreadstat, f"write_{writer}")(frame, str(tmp_path / f"data.{suffix}"))
    assert_frame_equal(read(tmp_path / f"data.{suffix}"), frame, rel_tol=1e-14, abs_tol=0)


@pytest.mark.parametrize("form", FORMS)
def test_the_same_model_and_scores(saved, form):
    frame = table(7, rows=200)
    settings = {"target": "member", "exclude": ["branch"], "missing": "drop"}
    path = saved(FORMS[form](frame))
    clean, untidy = oddsmith.fit(frame, **settings), oddsmith.fit(path, **settings)
    assert_frame_equal(untidy.coefficients(), clean.coefficients(), rel_tol=1e-10, abs_tol=0)
    expected = clean.predict(frame)["probability"].to_numpy()
    for data in (path, frame):
        np.testing.assert_allclose(untidy.predict(data)["probability"], expected, rtol=1e-10)
