import datetime as dt

import openpyxl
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
    assert "decimal mark" in str(load_table(path).faults["x"])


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
