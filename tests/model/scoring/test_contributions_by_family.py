"""Contributions add up to the log-odds of what `predict` gives, in the families with groups or an order."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import oddsmith

rng = np.random.default_rng(0)
CENTRE, X = np.arange(900) // 30, rng.normal(size=900)
LATENT = X + rng.normal(size=30)[CENTRE] + rng.logistic(size=900)
ROWS = pl.DataFrame({"x": X, "centre": CENTRE, "y": LATENT > 0, "grade": np.digitize(LATENT, [-1, 1])})


def totals(parts):
    return (
        parts.group_by("row", maintain_order=True)
        .agg(pl.col("contribution").sum())["contribution"]
        .to_numpy()
    )


@pytest.mark.parametrize("prevalence", [None, 0.1])
def test_a_random_intercept_is_a_contribution(prevalence):
    fit = oddsmith.fit(ROWS, "y", features="x", random_intercept="centre")
    if prevalence:
        fit.calibrate(prevalence=prevalence)
    for rows in (ROWS, ROWS.select("x")):
        parts = fit.explain(rows)
        assert "(Group)" in parts["term"]
        assert expit(totals(parts)) == pytest.approx(fit.predict(rows)["probability"].to_numpy())


def test_an_ordinal_model_is_explained_by_its_one_equation():
    fit = oddsmith.fit(ROWS, "grade", features="x", multiclass="ordinal")
    parts = fit.explain(ROWS)
    assert "class" not in parts
    # Every cumulative log-odds is that equation, less a threshold.
    assert np.ptp(totals(parts) - logit(fit.predict(ROWS)["probability_2"].to_numpy())) < 1e-9
