"""The formula that is advised for a curve is the user's own model, with that curve."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import oddsmith


@pytest.mark.parametrize("formula", ["y ~ a * b + log(c)", "a * b + log(c)", "y ~ . - d - c + log(c) + a:b"])
def test_it_keeps_the_other_terms_and_adds_no_column(formula):
    rng = np.random.default_rng(0)
    a, b, c, d = rng.normal(size=(4, 2000))
    y = rng.random(2000) < expit(a * b + 0.5 * b**2 + c - 1)
    data = pl.DataFrame({"a": a, "b": b, "c": np.exp(c), "d": d, "y": y})
    (finding,) = (f for f in oddsmith.fit(data, "y", formula=formula).findings if f.code == "nonlinear")
    curved = oddsmith.fit(data, "y", formula=finding.remedies[0].value)
    assert set(curved.coefficients()["term"]) == {"(Intercept)", "a", "b", "log(c)", "a:b"}
    assert "nonlinear" not in [finding.code for finding in curved.findings]
