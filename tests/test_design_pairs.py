"""Each study design, with each other option, goes through the whole product or is refused with the reason."""

import itertools

import numpy as np
import polars as pl
import pytest

import oddsmith
from oddsmith import OddsmithError
from tests.synthetic import assert_same_table
from tests.test_pairs import OPTIONS, in_sqlite, probabilities, table

DESIGNS = {
    "ordinal": {"target": "stage", "multiclass": "ordinal"},
    "matched": {"matched": "set"},
    "strata": {"strata": "stratum", "subpopulation": "inside"},
    "random_intercept": {"random_intercept": "ward"},
}
_UNPENALISED = {"penalty": "not offered", "text": "not offered", "firth": "Firth", "scorecard": "scorecard"}
_MODELLED = _UNPENALISED | dict.fromkeys(["multiclass", "one_vs_rest"], "Only one of")
_MODELLED |= {"survey": "sampling weights", "clusters": "no clusters", "class_weights": "Class weights"}
_MODELLED |= {"streaming": "in memory"}
REFUSED = {
    "ordinal": _UNPENALISED
    | dict.fromkeys(["calibration", "prevalence", "class_weights"], "two classes")
    | {"trials": "count of events"},
    "matched": _MODELLED
    | dict.fromkeys(["weights", "trials"], "neither weights nor trials")
    | dict.fromkeys(["calibration", "prevalence"], "no absolute probability"),
    "strata": {"weights": "sampling weights", "scorecard": "scorecard"},
    "random_intercept": _MODELLED,
}
PAIRS = [
    (design, option)
    for design, option in itertools.product(DESIGNS, OPTIONS)
    if not (design == "ordinal" and "multiclass" in OPTIONS[option])
]
WORKING = [(design, option) for design, option in PAIRS if option not in REFUSED[design]]


def study(seed, option):
    data, rng = table(seed, (option,)), np.random.default_rng([seed, 3])
    ward = rng.integers(0, 30, len(data))
    # A third of the wards have the outcome more often.
    y = data["y"].to_numpy() | ((ward % 3 == 0) & (rng.random(len(data)) < 0.4))
    return data.with_columns(
        y=y,
        stage=2 * y + rng.integers(0, 2, len(data)),
        set=np.arange(len(data)) // 5,
        ward=ward,
        stratum=pl.col("branch") % 6,
        inside=rng.random(len(data)) < 0.9,
    )


def build(design, option, data, **changes):
    options = {"target": "y", "features": ["age", "region", "plan"]} | DESIGNS[design] | OPTIONS[option]
    if (design, option) == ("strata", "selection"):
        options["select"] = "p"
    fit = (oddsmith.scorecard if option == "scorecard" else oddsmith.fit)(data, **options | changes)
    if option == "prevalence":
        fit.calibrate(prevalence=0.25)
    return fit.calibrate("platt") if option == "calibration" else fit


def scores(frame):
    return frame.select("odds_ratio").to_numpy() if "odds_ratio" in frame else probabilities(frame)


@pytest.mark.parametrize("pair", [pair for pair in PAIRS if pair not in WORKING], ids="+".join)
def test_refused(pair, tmp_path):
    design, option = pair
    study(0, option).write_parquet(tmp_path / "rows.parquet")
    with pytest.raises(OddsmithError, match=REFUSED[design][option]):
        build(design, option, tmp_path / "rows.parquet")


@pytest.mark.parametrize("pair", WORKING, ids="+".join)
def test_works(pair, tmp_path):
    design, option = pair
    data, new = study(0, option), study(1, option)
    data.write_parquet(tmp_path / "rows.parquet")
    fit = build(design, option, tmp_path / "rows.parquet")
    if option == "streaming":
        assert_same_table(fit.coefficients(), build(*pair, data, memory=None).coefficients(), 1e-9)
    if option == "weights":
        copies = data[np.repeat(np.arange(len(data)), data["count"])]
        repeated = build(*pair, copies, weights=None, weight_type=None, safeguards=False)
        assert_same_table(fit.coefficients(), repeated.coefficients(), 1e-6)
    if option not in ("penalty", "text"):
        assert fit.term_tests()["p_value"].min() < 0.01
    if WORKING.index(pair) % 3 == 0:
        fit.validate(**{} if option == "streaming" else {"folds": 3, "repeats": 1})
        fit.report(tmp_path / "report.html", language="zh" if len(option) % 2 else "en")
        assert "age" in (tmp_path / "report.html").read_text(encoding="utf-8")

    fit.save(tmp_path / "model.json")
    model, unmatched = oddsmith.load(tmp_path / "model.json"), new.drop("set")
    assert model.predict(new).equals(fit.predict(new))
    assert model.coefficients().equals(fit.coefficients())
    assert np.isfinite(model.explain(new)["contribution"].to_numpy()).all()
    if option != "text":
        expected = scores(model.predict(unmatched))
        np.testing.assert_allclose(scores(in_sqlite(model.export("sql"), unmatched)), expected, atol=1e-9)
    assert option == "prevalence" or not model.monitor(new).alarm
    assert model.monitor(new.with_columns(pl.col("age") + 25)).alarm
