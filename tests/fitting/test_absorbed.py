"""A category of many levels is absorbed, and every result is that of the whole matrices."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy.special import expit
from scipy.stats import norm

import oddsmith
from oddsmith.engine import layout, objective
from oddsmith.inference.effects import risks
from oddsmith.inference.intervals import profile

LEVELS, ROWS = 90, 3600
PLAIN = ["x", "town", "kind", "z"]


@pytest.fixture(autouse=True)
def absorb_fewer_levels(monkeypatch):
    monkeypatch.setattr(layout, "_LEAST_ABSORBED", 50)
    monkeypatch.setattr(objective, "_WIDEST_DENSE", 50)


def towns(seed=0):
    rng = np.random.default_rng(seed)
    town, kind, (x, z) = np.arange(ROWS) % LEVELS, rng.integers(0, 3, ROWS), rng.normal(size=(2, ROWS))
    log_odds = 0.5 * x - 0.3 * z + 0.2 * kind + 0.4 * np.sin(town)
    y = rng.binomial(1, expit(log_odds))
    return pl.DataFrame(
        {
            "x": 100 + x,
            "town": [f"t{code:02}" for code in town],
            "kind": np.array(list("abc"))[kind],
            "z": z,
            "gappy": np.where(rng.random(ROWS) < 0.1, np.nan, z),
            "region": [f"r{code % 4}" for code in town],
            "height": np.cos(town),
            "nearly": np.cos(town) + 1e-4 * rng.normal(size=ROWS),
            "county": town % 45,
            "state": town % 10,
            "lot": np.arange(ROWS) % (LEVELS * 10),
            "day": rng.integers(0, 120, ROWS),
            "weight": rng.uniform(1, 3, ROWS),
            "y": y,
            "rare": np.where(town % 10 == 3, 0, y),
            "grade": y + rng.binomial(1, 0.5, ROWS),
        }
    )


CASES = {
    "plain": {},
    "no intercept": {"features": None, "formula": "y ~ 0 + town + x + z"},
    "interaction of others": {"features": None, "formula": "y ~ x * kind + town"},
    "HC3": {"covariance": "HC3"},
    "sampling weights": {"weights": "weight", "weight_type": "sampling"},
    "survey": {"weights": "weight", "weight_type": "sampling", "strata": "region", "cluster": "lot"},
    "clusters within levels": {"cluster": "lot"},
    "levels within clusters": {"cluster": "county"},
    "levels within few clusters": {"cluster": "state"},
    "crossed clusters": {"cluster": "day"},
    "imputed": {"features": ["x", "town", "gappy"], "imputations": 3},
    "coarser category first": {"features": ["region", "town", "x"]},
    "level's own number last": {"features": ["x", "town", "height"]},
    "nearly its own number": {"features": ["nearly", "town", "x"]},
    "one against the rest": {"target": "grade", "multiclass": "ovr"},
    "ordinal": {"target": "grade", "multiclass": "ordinal"},
    "ordinal within clusters": {"target": "grade", "multiclass": "ordinal", "cluster": "lot"},
    "separated": {"target": "rare", "covariance": "HC0"},
    "separated within clusters": {"target": "rare", "cluster": "county"},
}


def results(options):
    options = {"target": "y", "features": PLAIN} | options
    fit = oddsmith.fit(towns(), **options)
    new = towns(1).filter(pl.col("town") != "t07")
    unseen = new.head(200).with_columns(town=pl.when(pl.col("z") > 1).then(pl.lit("new")).otherwise("town"))
    return {
        "coefficients": fit.coefficients(),
        "tests": fit.term_tests(),
        "wald": fit.term_tests(test="wald"),
        "effects": fit.marginal_effects(),
        "curve": fit.risk_curve("town"),
        "rows": fit.predict(unseen, unseen="average"),
        "row": fit.predict(new.row(5, named=True)),
        "inflation": fit.diagnostics().vif,
        "drift": fit.monitor(new).coefficients,
    }


@pytest.mark.thorough
@pytest.mark.parametrize("case", CASES)
def test_results_are_those_of_whole_matrices(case, monkeypatch):
    absorbed = results(CASES[case])
    monkeypatch.setattr(layout, "_LEAST_ABSORBED", np.inf)
    monkeypatch.setattr(objective, "_WIDEST_DENSE", np.inf)
    monkeypatch.setattr(risks, "node_count", lambda _: np.inf)
    for name, whole in results(CASES[case]).items():
        if whole is None:
            assert absorbed[name] is None
        else:
            assert_frame_equal(absorbed[name], whole, rel_tol=1e-6, abs_tol=1e-9)


def test_estimates_and_effects_are_those_of_statsmodels():
    formulas = pytest.importorskip("statsmodels.formula.api")
    theirs = formulas.logit("y ~ x + z + town", towns().to_pandas()).fit(disp=False, tol=1e-12)
    fit = oddsmith.fit(towns(), "y", features=["town", "x", "z"])
    assert_allclose(fit.coefficients()["estimate"], theirs.params, rtol=1e-7, atol=1e-9)
    assert_allclose(fit.coefficients()["std_error"], theirs.bse, rtol=1e-6)
    risk = [theirs.predict(towns().to_pandas().assign(town=town)).mean() for town in ("t00", "t01", "t89")]
    assert_allclose(
        fit.marginal_effects()["estimate"].gather([0, 88]), np.subtract(risk[1:], risk[0]), rtol=1e-8
    )


def test_a_level_with_a_hump_in_its_loss_leaves_no_limits_to_the_slow_search(monkeypatch):
    monkeypatch.setattr(profile, "UNASKED_WORK", 0.0)
    pair = pl.DataFrame({"town": ["two", "two"], "z": [-12.0, 12.0], "rare": [1, 0]})
    table = pl.concat([towns().select(pair.columns), pair], how="vertical_relaxed")
    levels = oddsmith.fit(table, "rare").coefficients().filter(term="town")
    assert levels["ci_low"].null_count() <= 1


def test_an_ordinal_model_names_the_levels_that_separate():
    table = towns().with_columns(grade=pl.when(pl.col("town") == "t13").then(0).otherwise("grade"))
    with pytest.raises(oddsmith.OddsmithError, match="t13") as caught:
        oddsmith.fit(table, "grade", features=PLAIN, multiclass="ordinal")
    assert caught.value.code.startswith("separated")


def test_streaming_needs_no_room_for_the_square_of_the_levels(tmp_path):
    rng, town = np.random.default_rng(0), np.arange(45_000) % 1500
    table = pl.DataFrame({"town": [f"t{code}" for code in town], "x": rng.normal(size=len(town))})
    table.with_columns(y=rng.integers(0, 2, len(town))).write_parquet(path := tmp_path / "towns.parquet")
    streamed = oddsmith.fit(path, "y", memory="1MB")
    assert "streamed" in [finding.code for finding in streamed.findings]
    assert_frame_equal(streamed.coefficients(), oddsmith.fit(path, "y").coefficients(), rel_tol=1e-6)


def test_the_file_holds_the_covariance_in_parts(tmp_path):
    fit, path = oddsmith.fit(towns(), "y", features=PLAIN), tmp_path / "model.json"
    fit.save(path)
    parts = json.loads(path.read_text())["uncertainty"]["covariance"]
    assert np.shape(parts["factors"]) == (LEVELS - 1, 5)
    assert_frame_equal(oddsmith.load(path).predict(towns(1)), fit.predict(towns(1)))
    assert_frame_equal(oddsmith.load(path).coefficients(), fit.coefficients())


@pytest.mark.parametrize(
    "damage",
    [
        {"levels": [2] * (LEVELS - 1)},
        {"levels": list(range(50, 49 + LEVELS))},
        {"levels": [0.5]},
        {"on_levels": [1.0]},
        {"factors": []},
        {"core": [[1.0]]},
        {"other": []},
    ],
)
def test_parts_that_do_not_fit_are_refused(damage, tmp_path):
    oddsmith.fit(towns(), "y", features=PLAIN).save(path := tmp_path / "model.json")
    model = json.loads(path.read_text())
    model["uncertainty"]["covariance"] |= damage
    with pytest.raises(oddsmith.OddsmithError) as caught:
        oddsmith.load(json.dumps(model))
    assert caught.value.code == "model_damaged"


def test_selection_by_aic_weighs_the_absorbed_levels_too():
    formulas = pytest.importorskip("statsmodels.formula.api")
    offered = ["x", "town", "z", "weight"]
    subsets = [["x", "z", *extra] for extra in ([], ["town"], ["weight"], ["town", "weight"])]
    aics = [
        formulas.logit("y ~ " + "+".join(terms), towns().to_pandas()).fit(disp=False).aic for terms in subsets
    ]
    chosen = oddsmith.fit(towns(), "y", features=offered, select="aic").coefficients()["term"][1:]
    assert set(chosen) == set(subsets[np.argmin(aics)])


def firth_loss(design, outcome, coefficients):
    """With its gradient, from Firth's (1993) definition."""
    log_odds = design @ coefficients
    risks = expit(log_odds)
    information = design.T * (risks * (1 - risks)) @ design
    leverages = risks * (1 - risks) * (design @ np.linalg.inv(information) * design).sum(axis=1)
    loss = np.sum(np.logaddexp(0, log_odds) - outcome * log_odds) - np.linalg.slogdet(information)[1] / 2
    return loss, (risks - outcome + leverages * (risks - 0.5)) @ design


@pytest.mark.thorough
def test_firths_limits_are_where_the_penalised_likelihood_puts_them():
    """For a separated level, another level and a slope. They are promised to a hundredth of a standard error."""
    table = towns().head(1800)
    found = oddsmith.fit(table, "rare", features=["town", "z"]).coefficients()
    design = np.column_stack(
        [np.ones(len(table)), np.eye(LEVELS)[np.arange(len(table)) % LEVELS, 1:], table["z"]]
    )
    outcome, estimates = table["rare"].to_numpy(), found["estimate"].to_numpy()
    least, gradient = firth_loss(design, outcome, estimates)
    assert np.abs(gradient).max() < 1e-6

    def root_rise(place, value):
        point, free = (
            np.where(np.arange(len(estimates)) == place, value, estimates),
            np.arange(len(estimates)) != place,
        )
        for _ in range(25):
            loss, gradient = firth_loss(design, outcome, point)
            risks = expit(design @ point)
            information = design[:, free].T * (1.5 * risks * (1 - risks)) @ design[:, free]
            point[free] -= np.linalg.solve(information, gradient[free])
        return np.sqrt(2 * (loss - least))

    for place in (3, 4, LEVELS):
        row = found.row(place, named=True)
        roots = [root_rise(place, value) for value in (row["ci_low"], row["ci_high"], 0.0)]
        assert_allclose(roots, norm.isf([0.025, 0.025, row["p_value"] / 2]), atol=0.01)
