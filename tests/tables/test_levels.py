import datetime as dt

import numpy as np
import polars as pl
import pytest

from oddsmith.errors import OddsmithError
from oddsmith.tables.levels import label_of, labels_of, numbers_of, spelling_variants


@pytest.mark.parametrize(
    ("values", "label"),
    [
        ([1, 1.0, "1", " 1 ", "1.0", "１", np.int8(1), np.float32(1)], "1"),
        ([0.1, np.float32(0.1), "0.1"], "0.1"),
        ([True, np.True_, "TRUE", "true"], "true"),
        ([None, float("nan"), "", " \u3000", np.datetime64("NaT")], None),
        ([dt.date(2024, 1, 31), dt.datetime(2024, 1, 31), np.datetime64("2024-01-31")], "2024-01-31"),
        (["São Paulo", "Sa\u0303o\xa0Paulo "], "São Paulo"),
        (["007"], "007"),
    ],
)
def test_one_name_for_one_value(values, label):
    assert {label_of(value) for value in values} == {label}


@pytest.mark.parametrize("rows", [1, 50, 40_000])
@pytest.mark.parametrize(
    ("named", "dtype"),
    [
        ({"b": "b", " b": "b", "A": "A", " ": None, None: None}, pl.String),
        ({f"v{n}": f"v{n}" for n in range(9_000)} | {None: None}, pl.String),
        ({"b": "b", "a": "a", None: None}, pl.Categorical),
        ({"b": "b", "a": "a"}, pl.Categorical),
        ({-100: "-100", 100: "100", 9: "9"}, pl.Int8),
        ({200: "200", 3: "3"}, pl.UInt8),
        ({10**12: "1000000000000", 2: "2", None: None}, pl.Int64),
        ({0.0: "0", 1.0: "1"}, pl.Float64),
        ({0.0: "0", 1.0: "1", float("nan"): None}, pl.Float64),
        ({0.1: "0.1", 2.0: "2", None: None}, pl.Float32),
        ({True: "true", False: "false"}, pl.Boolean),
        ({True: "true", None: None}, pl.Boolean),
        ({dt.date(2024, 1, 31): "2024-01-31", None: None}, pl.Date),
        ({None: None}, pl.Null),
    ],
)
def test_labels(named, dtype, rows):
    picks = np.random.default_rng(rows).integers(0, len(named), rows)
    expected = np.array(list(named.values()), object)[picks].tolist()
    labels = labels_of(pl.Series(list(named), dtype=dtype).gather(picks))
    assert labels.names == tuple(sorted(set(expected) - {None}))
    assert np.array([*labels.names, None], object)[labels.codes].tolist() == expected
    assert labels.codes.dtype == (np.int8 if len(labels.names) < 128 else np.int16)


def test_a_declared_order_is_kept():
    labels = labels_of(pl.Series(["high", None, "low"], dtype=pl.Enum(["low", "mid", "high"])))
    assert (labels.names, labels.codes.tolist(), labels.declared) == (
        ("low", "mid", "high"),
        [2, -1, 0],
        True,
    )


def test_rare_spellings_join_the_commonest():
    merged, findings = spelling_variants("plan", {"Basic": 90, "basic": 6, "BASIC": 4, "NA": 5, "None": 9})
    assert merged == {"basic": "Basic", "BASIC": "Basic"}
    assert "basic → Basic" in findings[0].message
    assert findings[1].values == {"words": ["NA"]}


def test_the_spellings_of_a_rare_level_are_counted_and_not_named():
    merged, (common, rare) = spelling_variants("x", {"Rome": 90, "rome": 1, "Ann Lee": 1, "ANN LEE": 1})
    assert (len(merged), common.values, rare.values) == (2, {"pairs": ["rome → Rome"]}, {"count": 1})
    assert "1 in all" in rare.text("en")


def test_common_spellings_need_a_decision():
    counts = {"AA": 25, "Aa": 50, "aa": 25}
    with pytest.raises(OddsmithError, match="letter_case="):
        spelling_variants("genotype", counts)
    assert spelling_variants("genotype", counts, letter_case="keep") == ({}, [])
    assert spelling_variants("genotype", counts, letter_case="merge")[0] == {"AA": "Aa", "aa": "Aa"}


def test_numbers():
    np.testing.assert_array_equal(numbers_of(pl.Series([1, None])), [1, np.nan])
    assert numbers_of(pl.Series([True, False])).tolist() == [1, 0]
    assert numbers_of(pl.Series([1], dtype=pl.Float32)).dtype == np.float32
    assert numbers_of(pl.Series([dt.date(1970, 1, 2)])).tolist() == [86_400]
    assert numbers_of(pl.Series([dt.datetime(1970, 1, 1, 0, 1)])).tolist() == [60]
    with pytest.raises(OddsmithError, match="holds text"):
        numbers_of(pl.Series(["a"]))


@pytest.mark.parametrize(
    ("counts", "merged"),
    [
        ({"MIT press": 2, "MIT Press": 1}, {"MIT Press": "MIT press"}),
        ({"Male": 50, "male": 40, "MALE": 30}, {"male": "Male", "MALE": "Male"}),
        ({"Rome": 50, "Rome.": 1, "rome,": 1}, {"Rome.": "Rome", "rome,": "Rome"}),
        (
            {"Acme Inc.": 5, "Acme Inc": 4, "Acme  Inc.": 3},
            {"Acme Inc": "Acme Inc.", "Acme  Inc.": "Acme Inc."},
        ),
        ({"As Good as It Gets": 2, "As Good As It Gets": 1}, {"As Good As It Gets": "As Good as It Gets"}),
        ({"LaBelle": 2, "Labelle": 1}, {"Labelle": "LaBelle"}),
        ({"北京": 9, "北京。": 1}, {"北京。": "北京"}),
        ({"A": 50, "A-": 1, "A+": 1, ".": 1, "..": 1, "1.5": 9, "15": 1}, {}),
    ],
)
def test_spellings_of_one_name(counts, merged):
    assert spelling_variants("x", counts)[0] == merged


@pytest.mark.parametrize("names", [("AABB", "aabb"), ("Co", "CO"), ("Grade A", "Grade a"), ("mPa", "MPa")])
def test_symbols_are_not_plainly_one_name(names):
    with pytest.raises(OddsmithError, match="letter_case="):
        spelling_variants("x", dict.fromkeys(names, 9))
