"""Dates that a spreadsheet left as numbers, and quantities that only sound like them."""

import numpy as np
import polars as pl
import pytest

import oddsmith


def table(name, values):
    rng = np.random.default_rng(0)
    return pl.DataFrame({"age": rng.integers(18, 30, 300), name: values, "y": rng.integers(0, 2, 300)})


def fate(name, low, high):
    fit = oddsmith.fit(table(name, np.random.default_rng(1).integers(low, high, 300)), "y")
    is_doubted = "possible_dates" in [finding.code for finding in fit.findings]
    return "left out" if name not in fit.coefficients()["term"] else "doubted" if is_doubted else "fitted"


@pytest.mark.parametrize(
    "name", ["order_date", "StartDt", "timestamp", "start", "admission", "Datum", "fecha", "入院时间"]
)
def test_recent_days_under_the_name_of_a_time_are_left_out(name):
    assert fate(name, 44_000, 45_000) == "left out"


@pytest.mark.parametrize("name", ["salary_at_hire_date", "balance_due_date", "income_at"])
def test_an_amount_at_a_date_is_kept(name):
    assert fate(name, 22_000, 59_000) == "doubted"


def test_under_another_name_they_are_doubted_unless_it_is_a_quantitys():
    assert [fate(name, 44_000, 45_000) for name in ("v7", "salary", "salary_month")] == [
        "doubted",
        "fitted",
        "fitted",
    ]


@pytest.mark.parametrize(
    "name",
    ["income_per_month", "steps_per_day", "sales_last_month", "salary_month", "spend_to_date", "运行时间"],
)
def test_a_rate_or_a_duration_is_fitted(name):
    assert fate(name, 5_800, 18_000) == "fitted"
