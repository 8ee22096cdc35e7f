import datetime as dt
import zipfile

import openpyxl
import pandas as pd
import pytest

from oddsmith.errors import OddsmithError
from oddsmith.tables.load import load_table, read
from oddsmith.tables.types import ColumnType
from tests.support import HARD_CASES


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook(write_only=True)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def test_text_cells_of_digits_are_codes(workbook):
    assert "010" in read(HARD_CASES / "leading-zero-codes.xlsx")["branch"]
    assert read(workbook(a=[["x", "code"], [1.5, "101"], [2, "205"]]))["code"].to_list() == ["101", "205"]


def test_a_late_word_is_reported(workbook):
    path = workbook(a=[["x", "y"], *([n, 1] for n in range(1500)), [], ["~100", 1]])
    with pytest.raises(OddsmithError, match=r'"~100" \(row 1502\)'):
        read(path)


def test_numbers_among_words_keep_every_digit(workbook):
    numbers = [1.234567890123e-11, -1.5e-12, 0.123456789012345, 123456789012345.0, 3.0, 1e20]
    path = workbook(a=[["x", "y"], *([cell, 1] for cell in [*numbers, "?", "#DIV/0!"])])
    assert read(path)["x"].to_list() == [*numbers, None, None]


def test_words_for_missing_stay_levels(workbook):
    cover = ["None", "NA", "full", "null"]
    assert read(workbook(a=[["cover", "y"], *([word, 1] for word in cover)]))["cover"].to_list() == cover
    one = load_table(workbook(a=[["cover", "y"], ["None", 1]]), types={"cover": ColumnType("text")})
    assert one.frame.row(0) == ("None", 1)


def test_a_number_that_excel_made_a_date_is_reported(workbook):
    path = workbook(a=[["x", "y"], *([n + 0.5, 1] for n in range(40)), [dt.datetime(2024, 5, 1), 1]])
    with pytest.raises(OddsmithError, match=r"2024-05-01.*row 41"):
        read(path)


def test_stored_numbers_are_not_read_by_the_decimal_mark_of_typed_ones(workbook):
    path = workbook(a=[["x", "y"], [1.234, "0,5"], ["?", "1,5"], [2.345, "2,5"]])
    assert read(path).rows() == [(1.234, 0.5), (None, 1.5), (2.345, 2.5)]


@pytest.mark.parametrize("decimal", [None, ","])
def test_only_the_text_of_a_mixed_column_is_parsed(workbook, decimal):
    cells, expected = [1.234, "2,5", 1234, "1.234,5", 0.5, 1.5e-12], [1.234, 2.5, 1234, 1234.5, 0.5, 1.5e-12]
    path = workbook(a=[["x", "y"], *([cell, 1] for cell in cells)])
    for data in (path, {"x": cells}, pd.DataFrame({"x": cells})):
        assert read(data, decimal=decimal)["x"].to_list() == expected


def test_a_mixed_column_is_scored_by_the_same_rule(workbook):
    path = workbook(a=[["x", "y"], [1.234, 1], ["1.234", 1]])
    table = load_table(path, types={"x": ColumnType("number", ",", grouped=True)})
    assert table.column("x").to_list() == [1.234, 1234]


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!"])
def test_a_newer_error_value_is_missing_on_any_sheet(workbook, error):
    path = workbook(data=[["x", "y"], [1.5, 1], ["#N/A", 0], [2, 1], [3, 1]], notes=[["#N/A"]])
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name).replace(b"#N/A", error.encode()) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    assert read(path)["x"].to_list() == [1.5, None, 2, 3]


def test_merged_cells_fill_their_rows_and_no_others(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("data & more")
    rows = [
        ["Title"],
        ["site", "dose", "y"],
        ["east", 1.5, 0],
        [None, None, 1],
        [None, None, 0],
        ["west", 2, 1],
    ]
    for number, row in enumerate([*rows, [None, 3, 0]], 2):
        for column, cell in enumerate(row, 26):
            sheet.cell(number, column, cell)
    for cells in ("Z1:AB1", "Z4:Z6", "AA4:AA5"):
        sheet.merge_cells(cells)
    book.save(tmp_path / "book.xlsx")
    frame = read(tmp_path / "book.xlsx")
    assert frame["site"].to_list() == ["east", "east", "east", "west", None]
    assert frame["dose"].to_list() == [1.5, 1.5, None, 2, 3]


def test_small_counts_with_a_missing_word_are_numbers(workbook):
    assert read(workbook(a=[["x", "y"], [0, 1], ["?", 1], [3, 0]]))["x"].to_list() == [0, None, 3]


def test_sheets(workbook):
    path = workbook(train=[["x"], [1], [2]], test=[["x"], [3], [4], [5]])
    table = load_table(path)
    assert table.frame.height == 2
    assert table.findings[0].values == {"sheet": "train", "others": ["test"]}
    assert read(path, sheet="Test").height == read(path, sheet="2").height == 3
    with pytest.raises(OddsmithError, match='Did you mean "test"'):
        read(path, sheet="tests")


def test_sheets_count_from_one():
    with pytest.raises(OddsmithError, match="count from 1"):
        read(HARD_CASES / "leading-zero-codes.xlsx", sheet=0)
