import numpy as np
import polars as pl
import pytest
from scipy.optimize import brentq, minimize
from scipy.special import expit, log_expit, logsumexp, ndtri
from scipy.stats import chi2

import oddsmith
from oddsmith.engine.solvers import newton
from oddsmith.inference.intervals import profile_search, whitened_loss
from tests.support import HARD_CASES, r_data

LIMITS = ["ci_low", "ci_high"]


def rise_at(loss, best, place, value):
    """The profiled loss by a general-purpose optimiser."""
    found = minimize(lambda rest: loss(np.insert(rest, place, value)), np.delete(best, place), tol=1e-7)
    return found.fun - loss(best)


def separated(seed, rows=40):
    x = np.random.default_rng(seed).standard_normal(rows)
    return pl.DataFrame({"x": x, "y": x > 0.2})


@pytest.mark.parametrize("seed", range(6))
def test_firth_limits_and_tests_under_complete_separation(seed):
    """Firth's loss is not convex here, so the other coefficient is searched over a grid."""
    data = separated(seed)
    x, sign = data["x"].to_numpy(), 2.0 * data["y"].to_numpy() - 1

    def loss(intercept, slope):
        log_odds = np.reshape(intercept, (-1, 1)) + np.reshape(slope, (-1, 1)) * x
        weights = expit(log_odds) * expit(-log_odds)
        spread = (weights * (x - (weights @ x / weights.sum(axis=1))[:, None]) ** 2).sum(axis=1)
        return -log_expit(sign * log_odds).sum(axis=1) - np.log(weights.sum(axis=1) * spread) / 2

    table = oddsmith.fit(data, "y").coefficients(level=0.9)

    def ratio(place, value):
        grid = np.linspace(-250, 250, 1001)
        for width in (1.0, 0.002):
            losses = loss(value, grid) if place == 0 else loss(grid, value)
            grid = grid[losses.argmin()] + np.linspace(-width, width, 1001)
        return 2 * (losses.min() - loss(*table["estimate"])[0])

    for place, row in enumerate(table.iter_rows(named=True)):
        assert [ratio(place, row[limit]) for limit in LIMITS] == pytest.approx(
            [ndtri(0.95) ** 2] * 2, abs=1e-4
        )
        assert row["p_value"] == pytest.approx(chi2.sf(ratio(place, 0.0), 1), rel=1e-3)


def test_a_lone_intercept_has_the_binomial_limits():
    fit = oddsmith.fit(pl.DataFrame({"y": [1] * 3 + [0] * 17, "x": np.arange(20) % 3}), formula="y ~ 1")

    def excess(p):
        return 2 * (3 * np.log(0.15 / p) + 17 * np.log(0.85 / (1 - p))) - ndtri(0.975) ** 2

    limits = expit(fit.coefficients(interval="profile").select(LIMITS).row(0))
    assert limits == pytest.approx([brentq(excess, 1e-6, 0.15), brentq(excess, 0.15, 0.999)], rel=1e-7)


def test_multinomial_limits():
    data = r_data("MASS", "housing")
    options = {"weights": "Freq", "weight_type": "frequency", "multiclass": "softmax"}
    table = oddsmith.fit(data, "Sat", features="Cont", **options).coefficients(interval="profile")
    matrix = np.column_stack([np.ones(len(data)), data["Cont"] == "High"])
    observed = data["Sat"].cast(pl.String).replace_strict({"Low": 0, "Medium": 1, "High": 2}).to_numpy()

    def loss(coefficients):
        scores = matrix @ np.vstack([[0, 0], coefficients.reshape(2, 2)]).T
        return data["Freq"].to_numpy() @ (logsumexp(scores, axis=1) - scores[np.arange(len(data)), observed])

    for place, limit in enumerate(table["ci_high"]):
        assert 2 * rise_at(loss, table["estimate"].to_numpy(), place, limit) == pytest.approx(
            3.841459, abs=1e-4
        )


def test_limits_follow_a_change_of_origin_and_scale():
    data = pl.read_csv(HARD_CASES / "year-and-square.csv")
    target = next(name for name in data.columns if data[name].n_unique() == 2)
    year, square = sorted(
        (name for name in data.columns if data[name].min() > 1000), key=lambda name: data[name].min()
    )
    centred = data.with_columns(pl.col(year) - 2000, ((pl.col(year) - 2000) ** 2).alias(square))
    raw, tame = (
        oddsmith.fit(rows, target, features=[year, square]).coefficients(interval="profile")
        for rows in (data, centred)
    )
    assert raw.select(LIMITS).row(2) == pytest.approx(tame.select(LIMITS).row(2), rel=1e-6)


def test_the_slow_way_finds_the_same_limits(monkeypatch):
    quick = oddsmith.fit(separated(0), "y").coefficients()
    monkeypatch.setattr(profile_search, "_MOST_ITERATIONS", 0)
    slow = oddsmith.fit(separated(0), "y").coefficients()
    assert slow.select(*LIMITS, "log10_p").to_numpy() == pytest.approx(
        quick.select(*LIMITS, "log10_p").to_numpy(), rel=1e-5
    )


def test_the_shortcuts_for_large_firth_fits_are_within_a_hundredth_of_a_standard_error(monkeypatch):
    rng = np.random.default_rng(1)
    x, group = (
        rng.lognormal(0, 0.5, 12_000),
        rng.choice(list("abcde"), 12_000, p=[0.6, 0.3, 0.09, 0.009, 0.001]),
    )
    data = pl.DataFrame(
        {"x": x, "group": group, "y": (rng.random(12_000) < expit(0.15 * x - 1.5)) & (group != "e")}
    )
    exact = oddsmith.fit(data, "y").coefficients()
    monkeypatch.setattr(whitened_loss, "_MOST_EXACT_WORK", 0)
    rough = oddsmith.fit(data, "y").coefficients()
    gaps = (
        np.abs((rough.select(LIMITS) - exact.select(LIMITS)).to_numpy())
        / exact.select("std_error").to_numpy()
    )
    assert 1e-7 < gaps.max() < 0.01
    assert rough["p_value"][1:].to_list() == pytest.approx(exact["p_value"][1:].to_list(), rel=0.02)


def test_a_saved_firth_model_gives_the_same_table(tmp_path):
    oddsmith.fit(separated(1), "y").save(tmp_path / "model.json")
    model, fit = oddsmith.load(tmp_path / "model.json"), oddsmith.fit(separated(1), "y")
    assert model.coefficients().equals(fit.coefficients())
    assert model.coefficients(0.9, "wald").equals(fit.coefficients(0.9, "wald"))
    with pytest.raises(oddsmith.OddsmithError, match="need the training rows"):
        model.coefficients(level=0.9)


def test_another_interval_does_not_change_the_default(german):
    before = german.coefficients()
    german.coefficients(interval="profile")
    assert german.coefficients().equals(before)
    with pytest.raises(oddsmith.OddsmithError, match="interval must be"):
        german.coefficients(interval="exact")


def test_a_firth_test_ends_where_only_rounding_keeps_the_search_going(monkeypatch):
    fit = oddsmith.fit(separated(0), "y")
    expected = fit.coefficients()["p_value"][1]
    monkeypatch.setattr(newton, "_is_negligible", lambda *_: False)
    assert fit.term_tests()["p_value"].item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("exact_work", [0, whitened_loss._MOST_EXACT_WORK])
def test_an_aliased_level_has_no_profile(birthwt, monkeypatch, exact_work):
    """The other levels take stored limits, which leaves nothing to search for."""
    monkeypatch.setattr(whitened_loss, "_MOST_EXACT_WORK", exact_work)
    data = birthwt.with_columns(third=pl.col("race") == 3)
    fit = oddsmith.fit(data, formula="low ~ third + C(race)", method="firth")
    limits = fit.coefficients().filter(level="2").select(LIMITS).row(0)
    assert fit.odds_ratios(columns="race").select(LIMITS).rows() == [pytest.approx(limits), (None, None)]


@pytest.mark.thorough
@pytest.mark.parametrize(("states", "is_rough"), [(7, True), (8, False)])
def test_among_several_peaks_a_firth_interval_holds_zero_unless_its_test_rejects_that(
    states, is_rough, monkeypatch
):
    if is_rough:
        monkeypatch.setattr(whitened_loss, "_MOST_EXACT_WORK", 0)
    guns = r_data("AER", "Guns")
    fit = oddsmith.fit(guns.filter(pl.col("state").cast(pl.String).rank("dense") <= states), "law")
    table = fit.coefficients()
    assert (table["p_value"] < 0.05).to_list() == (table["ci_low"] * table["ci_high"] > 0).to_list()
