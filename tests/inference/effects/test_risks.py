import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf

import oddsmith


def test_marginal_effects_go_through_curves_and_interactions(birthwt):
    fit = oddsmith.fit(birthwt, formula="low ~ log(lwt) * C(race) + poly(age, 2)")

    def mean_risk(**columns):
        return fit.predict(birthwt.with_columns(**columns))["probability"].mean()

    expected = [
        (mean_risk(lwt=pl.col("lwt") + 0.001) - mean_risk(lwt=pl.col("lwt") - 0.001)) / 0.002,
        *(mean_risk(race=race) - mean_risk(race=1) for race in (2, 3)),
        (mean_risk(age=pl.col("age") + 0.001) - mean_risk(age=pl.col("age") - 0.001)) / 0.002,
    ]
    assert fit.marginal_effects()["estimate"].to_list() == pytest.approx(expected, rel=1e-6)


def test_multinomial_marginal_effects(birthwt):
    table = oddsmith.fit(birthwt, formula="race ~ age + lwt", multiclass="softmax").marginal_effects()
    expected = smf.mnlogit("race ~ age + lwt", birthwt.to_pandas()).fit(disp=0).get_margeff()
    assert table["class"].to_list() == list("112233")
    assert table["estimate"].to_numpy() == pytest.approx(expected.margeff.T.ravel(), rel=1e-6)
    assert table["std_error"].to_numpy() == pytest.approx(expected.margeff_se.T.ravel(), rel=1e-5)


def test_multinomial_band_of_a_saturated_model_is_the_binomial_one(birthwt):
    curve = oddsmith.fit(birthwt, formula="race ~ C(smoke)", multiclass="softmax").risk_curve("smoke")
    for row in curve.iter_rows(named=True):
        races = birthwt.filter(smoke=int(row["level"]))["race"]
        hits, misses = (races == int(row["class"])).sum(), (races != int(row["class"])).sum()
        upper = hits / misses * np.exp(1.959964 * np.sqrt(1 / hits + 1 / misses))
        assert (row["probability"], row["ci_high"]) == pytest.approx((hits / len(races), upper / (1 + upper)))
