"""Tables that a user adds to a summary or a report."""

import datetime as dt

import pandas as pd
import polars as pl
import pytest

import oddsmith
from tests.report.reading import german, prose


@pytest.mark.parametrize(
    ("table", "shown"),
    [
        (pl.DataFrame({"metric": ["cost", None], "test": [7, 8]}), "cost 7"),
        (pl.DataFrame({"metric": ["cost"]}, {"metric": pl.Categorical}), "cost"),
        (pd.DataFrame({"metric": ["cost"], "days": [3]}), "cost 3"),
        (pl.DataFrame({"z": [dt.date(2020, 1, 2)], "p_value": ["<0.001"]}), "2020-01-02 <0.001"),
        (
            pl.DataFrame({"price_low": [1], "price_high": [3], "log10_p": [-2]}),
            "price_low price_high log10_p",
        ),
    ],
)
def test_columns_may_be_named_like_ours(table, shown):
    assert shown in prose(german().summary(tables={"Mine": table}))


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"Mine": pl.DataFrame({"a": [None]})}, '"Mine".*no values'),
        ({"coefficients": {"a": [1]}}, "Choose another"),
    ],
)
def test_a_table_that_cannot_be_shown_is_refused_by_its_title(tables, words):
    with pytest.raises(oddsmith.OddsmithError, match=words):
        german().summary(tables=tables)
