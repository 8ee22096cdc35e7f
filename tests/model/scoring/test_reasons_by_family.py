"""Reasons and drift reports of the families that have no threshold."""

import numpy as np
import polars as pl

import oddsmith


def rows(seed):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, 900))
    latent = pl.Series(x - 0.5 * z + rng.logistic(size=900))
    frame = pl.DataFrame({"x": x, "z": z, "latent": latent, "set": np.arange(900) // 3})
    grade = (latent > -1).cast(int) + (latent > 1).cast(int)
    return frame.with_columns(grade=grade, case=(pl.col("latent") == pl.max("latent").over("set")).cast(int))


def test_an_ordinal_models_reasons_say_which_way_the_class_moves():
    fit = oddsmith.fit(rows(0), "grade", features=["x", "z"], multiclass="ordinal")
    new = pl.DataFrame({"x": [2.0, -2.0], "z": [1.0, -1.0]})
    high, low = fit.reasons(new, 2).rows()
    assert high[0].startswith("x = 2:") and "a higher grade" in high[0] and high[1] is None
    assert low[0].startswith("x = -2:") and low[1] is None
    assert fit.reasons(new, 1, toward="event")["reason_1"][1].startswith("z = -1:")


def test_matched_sets_have_reasons_and_a_drift_report_without_probabilities(tmp_path):
    fit = oddsmith.fit(rows(0), "case", features=["x", "z"], matched="set")
    assert fit.reasons(rows(0).head(3).with_columns(x=-2.0, z=0.0))["reason_1"][0].startswith("x = -2:")
    watch = fit.monitor(rows(1).with_columns(half=pl.col("set") // 150), by="half")
    watch.report(tmp_path / "drift.html")
    assert "Mean probability" not in repr(watch) and "Observed and expected" not in repr(watch)


def test_a_wild_value_has_no_wild_factor():
    fit = oddsmith.fit(rows(0), "case", features="x")
    reasons = fit.reasons(pl.DataFrame({"x": [40.0, 1e6]}), 1)["reason_1"]
    assert reasons.str.ends_with("over a million times the average").all()
