"""Every export honours the safeguards."""

import polars as pl
import pytest

from tests.export.engines import assert_same
from tests.export.safeguard_cases import CASES


@pytest.mark.thorough
@pytest.mark.parametrize("name", CASES)
def test_scores_as_predict_does(engine, name):
    model, rows = CASES[name]()
    assert_same(engine(model, rows), model.predict(rows, unseen="null", intervals=False))


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres", "mariadb", "python"], indirect=True)
def test_limits_as_they_are_typed(engine):
    model, _ = CASES["limits"]()
    rows = pl.DataFrame({"x": ["<-1", "< -1", ">5.0", ">5.000", "0.5", None], "z": 0.3})
    assert_same(engine(model, rows), model.predict(rows, unseen="null", intervals=False))
