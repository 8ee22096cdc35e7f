"""Where a name leaves it open, the values tell an identifier from a count or an amount."""

import numpy as np
import polars as pl
import pytest

import oddsmith
from tests.synthetic import loans

ROWS, UNITS = 1200, 120
RANDOM = np.random.default_rng(0)
CLEAN = loans(ROWS)["income", "y"]
UNIT = np.sort(np.append(np.arange(UNITS), RANDOM.integers(0, UNITS, ROWS - UNITS)))

COUNTS = {
    "class size": 15 + np.arange(len(UNIT)) * 7 % 31,
    "geometric": RANDOM.geometric(0.15, ROWS) - 1,
    "from one": RANDOM.geometric(0.08, ROWS),
    "bell": RANDOM.poisson(60, ROWS),
    "wide bell": RANDOM.normal(900, 200, ROWS).round(),
    "long tail": RANDOM.lognormal(4, 1.2, ROWS).round() + 1,
    "mostly distinct": RANDOM.lognormal(9, 1, ROWS).round(),
    "even from zero": RANDOM.integers(0, 30, ROWS),
    "capped": RANDOM.geometric(0.12, ROWS).clip(1, 25),
    "with a code": np.where(UNIT % 20, RANDOM.geometric(0.1, ROWS), -999),
    "of a firm": RANDOM.lognormal(6, 1, UNITS).round()[UNIT],
}
LABELS = {
    "from zero": UNIT,
    "few": UNIT % 24 + 1,
    "uneven": RANDOM.choice(30, ROWS, p=RANDOM.dirichlet(np.full(30, 2))) + 1,
    "fewer rows for the latest": np.repeat(np.arange(1, 301), 7 - np.arange(300) * 7 // 300)[:ROWS],
    "blocks": UNIT // 25 * 1000 + UNIT % 25 + 1,
    "drawn": RANDOM.choice(50_000, UNITS, replace=False)[UNIT],
    "long": 20_230_000_000 + UNIT**3,
    "text": pl.Series([f"L{unit}" for unit in UNIT]),
}
LONG_LABELS = {
    "telephone": 13_800_000_000 + RANDOM.choice(10**9, UNITS)[UNIT],
    "in turn": 1_000_001 + UNIT,
    "narrow": (15_600_000 + RANDOM.choice(200_000, UNITS, replace=False)[UNIT]) * 1.0,
    "drawn": RANDOM.integers(10**7, 10**8, UNITS)[UNIT],
    "18 digits": 110_101_199_003_070_000 + 7 * UNIT,
    "blank at first": pl.Series(13_800_000_000 + 131 * UNIT).scatter(0, None),
}
LONG_QUANTITIES = {
    "epoch": 1_700_000_000 + 86_401 * UNIT,
    "milliseconds": 1_700_000_000_000 + 86_401 * UNIT,
    "stamp": 20_240_101_000_000 + UNIT,
    "residents": RANDOM.lognormal(17, 1, UNITS).round()[UNIT],
    "money_supply": (2e7 * 1.005**UNIT).round(),
    "limit": 10_000_000 + 1000 * UNIT,
    "total_assets": 50_000_000_000 + 131 * UNIT**3,
    "latitude": 40_700_000 + 131 * UNIT,
    "reading": 50_000_000 + RANDOM.choice(10**6, ROWS),
}


def fit_with(name, values, **others):
    return oddsmith.fit(CLEAN.with_columns(pl.Series(name, values), **others), "y")


def assert_is_predictor(fit, name):
    assert name in fit.coefficients()["term"] and "clusters" not in fit.statistics()


def assert_is_cluster(name, values):
    fit, values = fit_with(name, values), pl.Series(values)
    assert name not in fit.coefficients()["term"]
    assert fit.statistics()["clusters"] == values.drop_nulls().n_unique() + values.null_count()


@pytest.mark.parametrize("shape", COUNTS)
def test_a_count_under_a_numbered_name(shape):
    assert_is_predictor(fit_with("loan_num", COUNTS[shape]), "loan_num")


@pytest.mark.parametrize("name", ["card_no", "childNr", "order_number", "patient_num", "客户数", "child"])
def test_other_names_of_counts(name):
    assert_is_predictor(fit_with(name, COUNTS["from one"], loan_num=COUNTS["geometric"]), name)


@pytest.mark.parametrize("shape", LABELS)
def test_labels_under_a_numbered_name(shape):
    assert_is_cluster("loan_num", LABELS[shape])


@pytest.mark.parametrize("name", ["eid", "RID", "借据号", "证件号码", "patient_id_num"])
def test_short_and_chinese_names(name):
    assert_is_cluster(name, UNIT + 1)


@pytest.mark.parametrize("shape", LONG_LABELS)
def test_long_labels_need_no_name(shape):
    assert_is_cluster("who", LONG_LABELS[shape])


@pytest.mark.parametrize("name", LONG_QUANTITIES)
def test_long_quantities_stay(name):
    assert_is_predictor(fit_with(name, LONG_QUANTITIES[name]), name)


@pytest.mark.parametrize("name", ["name", "Full Name", "姓名"])
def test_names_that_repeat_but_not_namesakes(name):
    assert_is_cluster(name, [f"张{chr(0x4E00 + unit)}" for unit in UNIT])
    namesakes = fit_with(name, [f"张{chr(0x4E00 + row % 1150)}" for row in range(ROWS)])
    assert "clusters" not in namesakes.statistics()


def test_a_named_identifier_goes_before_a_long_number():
    fit = fit_with("who", 13_800_000_000 + np.arange(ROWS) % 31, patient_id=UNIT)
    assert fit.statistics()["clusters"] == UNITS


@pytest.mark.parametrize("memory", [None, "30kB"])
def test_a_file_is_judged_alike_in_batches(tmp_path, memory):
    data = CLEAN.with_columns(loan_num=np.sort(COUNTS["from one"]), who=LONG_LABELS["telephone"])
    data.write_csv(tmp_path / "rows.csv")
    fit = oddsmith.fit(tmp_path / "rows.csv", "y", memory=memory)
    assert "loan_num" in fit.coefficients()["term"] and fit.statistics()["clusters"] == UNITS
