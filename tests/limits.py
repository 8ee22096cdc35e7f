"""The inputs of tests/data/reference/make_limits.R."""

import numpy as np
import polars as pl

from tests.support import GERMAN, reference

R = reference("limits")
COLUMNS = R["columns"]
BOUNDS = {"duration_in_month": (None, 0.02), "age_in_years": "+", "present_residence_since": (-0.5, 0.5)}
FACTORS = dict(zip(COLUMNS, [0.5, 0, 1, 2, 1.5], strict=True))
SHARES = {"ridge": 0.0, "elasticnet": 0.5, "lasso": 1.0}
HELD, FREE = [1, 3], [0, 2, 4, 5]


def credit():
    data = pl.read_csv(GERMAN)
    row, y = np.arange(1, len(data) + 1), (data["creditability"] == "bad").cast(pl.Int64)
    return data.select(COLUMNS).with_columns(y=y, prior=(row % 7 - 3) / 10, soft=0.7 * y + row % 11 * 0.03)
