import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import oddsmith
from oddsmith.tables.edits import EditGuard
from oddsmith.tables.load import load_table

EDITS = {
    "scale": lambda x: np.multiply(x, 2, out=x),
    "negate": lambda x: np.negative(x, out=x),
    "shuffle": lambda x: np.random.default_rng(0).shuffle(x),
    "one cell": lambda x: x.put(7, 5000),
}


def arrays(rows=3000):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    return {"x": x, "y": (rng.logistic(size=rows) < x) * 1.0}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("rows", [50, 3063, 20_420])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
def test_any_edit_is_noticed(edit, rows, dtype):
    x = (100 * arrays(rows)["x"]).astype(dtype)
    guard = EditGuard(load_table(pl.DataFrame({"x": x})))
    guard.check()
    EDITS[edit](x)
    with pytest.raises(oddsmith.OddsmithError, match="changed in place"):
        guard.check()


@pytest.mark.parametrize(
    "method", ["marginal_effects", "diagnostics", "validate", "validation", "influence", "vif"]
)
def test_what_needs_the_rows_is_refused_and_scoring_is_not(method):
    columns = arrays()
    fit = oddsmith.fit(pl.DataFrame(columns), "y")
    expected = fit.predict({"x": 1.0})
    columns["x"] *= -3
    with pytest.raises(oddsmith.OddsmithError, match="changed in place since the fit: x"):
        getattr(fit, method)()
    assert fit.predict({"x": 1.0}).equals(expected)


def test_a_nullable_column_that_is_edited_through_its_values():
    frame = pd.DataFrame(arrays()).astype("Float64")
    fit = oddsmith.fit(frame, "y")
    frame["x"].array[:1000] = 5
    try:  # Older versions of pandas hand over a copy.
        assert fit.marginal_effects().equals(oddsmith.fit(arrays(), "y").marginal_effects())
    except oddsmith.OddsmithError as error:
        assert error.code == "table_edited"


def test_an_ordinary_assignment_and_a_pickle_change_nothing():
    frame = pd.DataFrame(arrays())
    fit, expected = oddsmith.fit(frame, "y"), oddsmith.fit(arrays(), "y").marginal_effects()
    frame.loc[:999, "x"] = 5
    assert fit.marginal_effects().equals(expected)
    assert pickle.loads(pickle.dumps(fit)).marginal_effects().equals(expected)
