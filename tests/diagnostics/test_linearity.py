import polars as pl
import pytest
import statsmodels.api as sm

import oddsmith
from tests.synthetic import loans

LOANS = loans()


def test_the_test_of_linearity_is_raos():
    # With three values, the spline is the same model as a level for each.
    data = LOANS.select("y", "age", step=pl.col("count").cast(float) ** 2)
    x = sm.add_constant(data.drop("y").to_numpy())
    peer = sm.GLM(data["y"].to_numpy(), x, sm.families.Binomial()).fit(tol=1e-12)
    statistic, p_value = peer.score_test(exog_extra=(x[:, 2:] == 4).astype(float))
    row = oddsmith.fit(data, "y").linearity().row(1, named=True)
    assert (row["statistic"], row["df"], row["p_value"]) == pytest.approx(
        (statistic.item(), 1, p_value.item())
    )


def test_with_clusters_the_test_uses_the_sandwich_with_its_small_sample_factor():
    data = LOANS.select("y", "branch", step=pl.col("count").cast(float) ** 2)
    fit = oddsmith.fit(data, "y", cluster="branch")
    p, x = fit.predict(data)["probability"].to_numpy(), sm.add_constant(data["step"].to_numpy())
    added = sm.WLS((x[:, 1] == 4).astype(float), x, p * (1 - p)).fit().resid
    scores = data.with_columns(score=added * (data["y"].to_numpy() - p)).group_by("branch").sum()["score"]
    variance = (scores**2).sum() * len(scores) / (len(scores) - 1)
    assert fit.linearity()["statistic"][0] == pytest.approx(scores.sum() ** 2 / variance)
