"""Seeded loan books whose true model is known."""

import numpy as np
import polars as pl
from scipy.special import expit


def book(rows, seed, *, debt=0.0, age=0.0, slope=1.0, intercept=-1.0):
    """`debt` and `age` shift those columns; `slope` is debt's coefficient. `noise` has none."""
    random = np.random.default_rng(seed)
    columns = {
        "noise": random.normal(size=rows),
        "age": random.normal(age, size=rows),
        "debt": random.normal(debt, size=rows),
        "plan": random.choice(["basic", "plus", "pro"], rows, p=[0.5, 0.3, 0.2]),
    }
    log_odds = intercept + slope * columns["debt"] - 0.3 * columns["age"] + 0.5 * (columns["plan"] == "pro")
    return pl.DataFrame(columns | {"y": (random.random(rows) < expit(log_odds)).astype(int)})


def row_of(result, column):
    return result.columns.row(by_predicate=pl.col("column") == column, named=True)


def finding(result, code):
    (found,) = (finding for finding in result.findings if finding.code == code)
    return found


def codes(result):
    return {finding.code for finding in result.findings}


def by_name(table, key):
    return table.rows_by_key(key, named=True, unique=True)
