import datetime as dt
import pickle

import polars as pl
import pytest

from oddsmith.errors import OddsmithError
from oddsmith.messages import audience
from oddsmith.tables.load import load_table, read
from oddsmith.tables.types import ColumnType, ReadOptions

MANY = [str(number) for number in range(100, 160)]


def column(cells, stored=None, **options):
    table = load_table({"x": cells}, ReadOptions(**options), types={"x": stored} if stored else None)
    return table.column("x").to_list()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1.234", "0,5"], [1234, 0.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["$1,234", "12"], [1234, 12]),
        (["1,23,456", "7"], [123456, 7]),
        (["12.3%", "0", "1e1%", "-"], [0.123, 0, 0.1, None]),
        (["1,5E-3", "inf"], [0.0015, float("inf")]),
        (["01.5", "02"], [1.5, 2]),
        (["TRUE", " false", "NA"], [True, False, None]),
        (["1700000000000000000"], [1700000000000000000]),
        (["13/01/2024", "01/02/2024"], [dt.date(2024, 1, 13), dt.date(2024, 2, 1)]),
        (["1/31/99", "NULL"], [dt.date(1999, 1, 31), None]),
        (["1/31/2024 12:05 AM"], [dt.datetime(2024, 1, 31, 0, 5)]),
        (["2024-01-31T10:00:00.5+05:30"], [dt.datetime(2024, 1, 31, 4, 30, 0, 500_000)]),
        (["31-Jan-24", "01-Feb-99"], [dt.date(2024, 1, 31), dt.date(1999, 2, 1)]),
    ],
)
def test_read(cells, values):
    assert column(cells) == values


@pytest.mark.parametrize(
    "cells",
    [
        ["0", "1", "2", "3+"] * 10,
        ["1", "2", "5more"] * 10,
        ["36 months", "60 months"] * 10,
        ["1st", "2nd", "3rd"],
        ["3G", "4G", "5G"],
        ["1级", "2级"],
        ["1-3", "4-6", "10-12"],
        ["(0,19]", "(19,39]"],
        ["1.2.10", "1.3.11"],
        ["007", "12", "NA"],
        ["true", "false", "maybe"],
        ["None", "NA", "full"],
        ["10:30", "11:45"],
        ["A11", "A12"],
        [f"{number}-VHVEG" for number in MANY],
        [f"10.0.{number}.1" for number in MANY],
        [f"{number}{letter}" for number, letter in zip(MANY, "ABCDEFGHIJKL" * 5, strict=True)],
        [f"138 {number}0 {number}1" for number in MANY],
    ],
    ids=lambda cells: cells[-1],
)
def test_words_stay_words(cells):
    assert column(cells) == cells


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*MANY, "~100"], r'"~100" \(row 61\).*missing_values='),
        ([*MANY, *["~5"] * 100], r'"~5" \(row 61\).* and 95 more'),
        (["1", "2"] * 50 + ["two"], r'"two" \(row 101\)'),
        ([*MANY, "5 kg"], r'"5 kg" \(row 61\)'),
        ([*MANY, "1.2万"], r'"1.2万" \(row 61\)'),
        ([f"{number} kg" for number in MANY] + ["7 lb"], r'numbers in kg, but has "7 lb"'),
        ([f"${number}" for number in MANY] + ["€7"], "€7"),
        ([f"{number}%" for number in MANY] + ["0.5"], '"0.5"'),
        ([f"{number}.5" for number in MANY] + ["1,5"], '"1,5"'),
        (["1,234", "12"], r'"1,234" \(row 1\).*decimal='),
        (["01/02/2024", "03/04/2024"], "date_order="),
        (["13/01/2024", "01/13/2024", "14/01/2024"], r'"01/13/2024" \(row 2\)'),
        (["2024-01-31", "2024-02-30", "2024-02-01"], "2024-02-30"),
    ],
)
def test_faults(cells, message):
    with pytest.raises(OddsmithError, match=message):
        column(cells)


def test_a_fault_stops_only_its_own_column():
    table = load_table({"x": [*MANY, "~100"], "y": range(61)})
    assert table.column("y").sum() == 1830
    assert (table.types["x"].kind, table.frame["x"].dtype) == ("number", pl.String)
    assert load_table(table, as_text=["x"]).column("x")[-1] == "~100"


def test_options_settle_faults():
    assert column(["1,234"], decimal=",") == [1.234]
    assert column(["1,234"], decimal=".") == [1234]
    assert column(["1.234"], decimal=",") == [1234]
    assert column(["01/02/2024"], date_order="mdy") == [dt.date(2024, 1, 2)]
    assert column(["12%"], percent="whole") == [12]
    assert column([*MANY, ">100"], missing_values=(">100",))[-2:] == [159, None]


def test_other_columns_settle_the_mark(saved):
    assert read(saved("a;b\n1.234;0,5\n")).row(0) == (1234, 0.5)
    assert read(saved("a;b\n1.234;0.5\n")).row(0) == (1.234, 0.5)
    assert read(saved('a,b\n1.234,"0,5"\n')).row(0) == (1234, 0.5)
    assert read(saved('a,b\n"1,234",0.5\n')).row(0) == (1234, 0.5)
    assert read(saved("a;b\n" + "1;0,5\n" * 200 + "1.234;0,5\n")).row(-1) == (1234, 0.5)
    for content in ("a;b\n1.234;5\n", 'a,b\n"1,234",1.234\n'):
        with pytest.raises(OddsmithError, match="decimal mark"):
            read(saved(content))


@pytest.mark.parametrize(
    ("stored", "cell", "value"),
    [
        (ColumnType("text"), "007", "007"),
        (ColumnType("text"), "NA", "NA"),
        (ColumnType("number"), "007", 7),
        (ColumnType("number"), " ", None),
        (ColumnType("number"), True, 1),
        (ColumnType("number", missing=("-99",)), -99, None),
        (ColumnType("number", ","), "1,234", 1.234),
        (ColumnType("number", ","), "1.5", 1.5),
        (ColumnType("number", ",", grouped=True), "1.234", 1234),
        (ColumnType("number", grouped=True), "1,234", 1234),
        (ColumnType("number", unit="%", percent="fraction"), "12%", 0.12),
        (ColumnType("number", unit="%", percent="fraction"), "0.12", 0.12),
        (ColumnType("number", unit="%", percent="whole"), "12%", 12),
        (ColumnType("boolean"), 1, True),
        (ColumnType("boolean"), None, None),
        (ColumnType("date"), None, None),
        (ColumnType("date", date_order="mdy"), "01/02/2024", dt.date(2024, 1, 2)),
        (ColumnType("date", date_order="mdy"), "2024-01-02", dt.date(2024, 1, 2)),
    ],
)
def test_stored_types(stored, cell, value):
    assert column([cell], stored) == [value]


@pytest.mark.parametrize(
    ("stored", "cell"),
    [
        (ColumnType("number"), "abc"),
        (ColumnType("number"), "12%"),
        (ColumnType("number"), "1,234"),
        (ColumnType("number", ","), "1.234"),
        (ColumnType("number", unit="kg"), "5 lb"),
        (ColumnType("number", unit="$"), "€5"),
        (ColumnType("boolean"), "2"),
        (ColumnType("date"), 45000),
        (ColumnType("date", date_order="dmy"), "01/31/2024"),
    ],
)
def test_what_contradicts_a_stored_type_is_a_fault(stored, cell):
    with pytest.raises(OddsmithError, match="row 1"):
        column([cell], stored)


def test_a_clean_file_scores_against_a_model_learnt_on_decimal_commas(saved):
    plain, grouped = ({"x": ColumnType("number", ",", grouped)} for grouped in (False, True))
    assert load_table(saved("x,y\n1.234,1\n"), types=plain).column("x")[0] == 1.234
    assert load_table(saved("x,y\n1.234,0.5\n"), types=grouped).column("x")[0] == 1.234
    assert load_table(saved("x;y\n1.234;1\n"), types=grouped).column("x")[0] == 1234
    assert "decimal=" in str(load_table(saved("x,y\n1.234,1\n"), types=grouped).faults["x"])


def test_names_resolve_when_only_one_fits():
    table = load_table({"Age ": [1], "ｉｄ": [2], "aa": [3], "AA": [4]})
    assert [table.resolve(name) for name in ("age", "ID", "AA")] == ["Age ", "ｉｄ", "AA"]
    with pytest.raises(OddsmithError, match='no column "Aa"'):
        table.resolve("Aa")


@pytest.mark.parametrize("cells", [[*MANY, "~100"], ["1,234", "12"], ["01/02/2024"], ["01/02/03"]])
def test_each_remedy_of_a_fault_mends_it_and_is_worded_for_its_reader(cells, saved, monkeypatch):
    path = saved(pl.DataFrame({"x": cells, "y": 1}).write_csv())
    fault = pickle.loads(pickle.dumps(load_table(path))).faults["x"]
    assert len(fault.remedies) >= 2
    for remedy in fault.remedies:
        assert read(path, **{remedy.keyword: remedy.value}).height
    assert "--" not in fault.text("en") and "列“x”" in fault.text("zh")
    monkeypatch.setattr(audience, "command_line", True)
    assert "--" in fault.text("en") and "=" not in fault.text("en")


def test_reading_names_every_faulty_column():
    with pytest.raises(OddsmithError, match=r'2 columns.*\nColumn "a".*\nColumn "b"'):
        read({"a": ["1,234"], "b": ["01/02/2024"]})
