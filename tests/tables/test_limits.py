import math

import polars as pl
import pytest

from oddsmith.errors import OddsmithError
from oddsmith.tables.batches import table_batches
from oddsmith.tables.load import load_table
from oddsmith.tables.types import ColumnType, ReadOptions

MEASURED = [f"{number}.25" for number in range(6, 46)]


def below(number):
    return math.nextafter(number, -math.inf)


def above(number):
    return math.nextafter(number, math.inf)


@pytest.mark.parametrize(
    ("cell", "limit", "value"),
    [
        ("<5", "<5", below(5)),
        ("<5.0", "<5", below(5)),
        (" < 0.01", "<0.01", below(0.01)),
        (">1000", ">1000", above(1000)),
        ("≤5", "≤5", below(5)),
        ("<=5", "≤5", below(5)),
        (">= 90", "≥90", above(90)),
        ("＜５", "<5", below(5)),
        ("<-2", "<-2", below(-2)),
    ],
)
@pytest.mark.parametrize("count", [1, 10, 2000])
def test_spellings(cell, limit, value, count):
    table = load_table({"x": [*MEASURED, None, "<NA>", *[cell] * count]})
    assert table.types["x"].limits == (limit,)
    assert table.column("x").to_list() == [*map(float, MEASURED), None, None, *[value] * count]
    assert [finding.values for finding in table.findings] == [{"limit": limit}]


@pytest.mark.parametrize(
    ("form", "cell", "limit"),
    [("{},5", "<0,5", "<0.5"), ("{} mg/L", "<5 mg/L", "<5"), ("{}%", "<1%", "<0.01"), ("${}", ">$99", ">99")],
)
def test_marks_and_units(form, cell, limit):
    table = load_table({"x": [form.format(number) for number in range(6, 46)] + [cell] * 9})
    assert (table.types["x"].limits, table.faults) == ((limit,), {})


@pytest.mark.parametrize(
    "levels",
    [
        ["<5", "5-9", "10-14", "20+"],
        ["0", "1", "2", ">2"],
        ["<=50K", ">50K"],
        ["<30", ">=30"],
        ["<1", "1", ">1"],
        ["< 1 year", "1 year", "2 years", "3 years", "10+ years"],
    ],
)
def test_bands_and_top_categories_stay_categories(levels):
    table = load_table({"x": levels * 30})
    assert (table.types["x"], table.faults) == (ColumnType("text"), {})


def test_other_words_are_still_strays():
    table = load_table({"x": [*MEASURED, "<5", "<LOD", "<"]})
    assert 'has "<LOD" (row 42) and "<" (row 43).' in str(table.faults["x"]).replace('), "', ') and "')


def test_a_column_declared_as_numbers_learns_its_limits():
    table = load_table({"x": ["0", "1", ">1"] * 9}, ReadOptions(number_columns=("x",)))
    assert table.column("x")[:3].to_list() == [0, 1, above(1)]


def test_a_stored_type_allows_only_its_own_limits(saved):
    types = {"x": ColumnType("number", limits=("<5",))}
    for data in ({"x": "< 5"}, pl.DataFrame({"x": ["<5"]}, {"x": pl.Categorical}), saved("x,y\n<5,1\n")):
        (table,) = table_batches(data, types=types)
        assert table.column("x").to_list() == [below(5)]
    for stored in (types, {"x": ColumnType("number")}):
        with pytest.raises(OddsmithError, match=r'should hold numbers, but has "<6" \(row 2\)'):
            load_table({"x": ["7", "<6"]}, types=stored).column("x")
