import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit

import oddsmith
from tests.support import GERMAN, HARD_CASES, assert_matches_r, hard_cases, reference
from tests.synthetic import FEATURES, loans

LOANS = loans()


@pytest.fixture(scope="module")
def german():
    return oddsmith.fit(GERMAN, "creditability", event="bad")


def test_gvif_matches_car(german):
    names = ("df", "gvif", "gvif_adjusted", "gvif_unweighted")
    rows = reference("german_term_tests")["gvif"]
    assert_matches_r(german.vif(), rows, dict(zip(names, names, strict=True)), 1e-7, keys=("term",))


@pytest.mark.parametrize("options", [{}, {"penalty": oddsmith.Penalty("ridge", 0.1)}])
def test_vif_keeps_its_digits_for_a_year_and_its_square(options):
    data = LOANS.select("y", year=pl.col("age") // 6 + 2000).with_columns(square=pl.col("year") ** 2)
    year, square = data["year"].to_numpy(), data["square"].to_numpy()
    left = np.polynomial.Polynomial.fit(year, square, 1)(year) - square
    expected = square.var() / left.var()
    assert oddsmith.fit(data, "y", **options).vif()["gvif_unweighted"].to_list() == pytest.approx(
        [expected] * 2
    )


def test_exact_repeats_have_no_vif_unless_a_penalty_keeps_them():
    data = LOANS.select("y", "age", "prior", twice=2 * pl.col("age"))
    assert oddsmith.fit(data, "y").vif()["term"].to_list() == ["age", "prior"]
    kept = oddsmith.fit(data, "y", penalty=oddsmith.Penalty("ridge", 0.1)).vif()
    assert kept["gvif"].is_infinite().to_list() == [True, False, True]


def test_influence_and_partial_residuals_match_r(german):
    r = reference("german_influence")
    same = ("cooks_distance", "pearson", "deviance", "std_pearson", "std_deviance", "working")
    columns = {"probability": "fitted", "leverage": "hat"} | {name: name for name in same}
    assert_matches_r(german.influence(), r["rows"], columns, 1e-7, keys=("row",))
    largest = [own["row"] for own in r["largest_cooks_distance"]]
    assert german.influence(top=len(largest))["row"].to_list() == largest
    for term, expected in r["partial_residuals"].items():
        assert german.partial_residuals(term).points["residual"][:20].to_list() == pytest.approx(
            expected, rel=1e-7
        )


def test_influence_with_trials_matches_statsmodels():
    ours = oddsmith.fit(LOANS, "events", trials="trials", features="age").influence()
    counts = LOANS.select("events", pl.col("trials") - pl.col("events")).to_numpy()
    peer = sm.GLM(counts, sm.add_constant(LOANS["age"].to_numpy()), sm.families.Binomial()).fit(tol=1e-12)
    assert ours["deviance"].to_list() == pytest.approx(peer.resid_deviance)
    assert ours["cooks_distance"].to_list() == pytest.approx(peer.get_influence().cooks_distance[0], rel=1e-5)


def test_a_weighted_row_has_the_influence_of_one_repeat():
    rows = np.repeat(np.arange(600), LOANS["count"])
    weighted = oddsmith.fit(LOANS, "y", features=FEATURES, weights="count", weight_type="frequency")
    repeated = oddsmith.fit(LOANS[rows], "y", features=FEATURES)
    ours, expected = weighted.influence()[rows].drop("row"), repeated.influence().drop("row")
    assert ours.to_numpy() == pytest.approx(expected.to_numpy())
    assert weighted.pseudo_r2() == pytest.approx(repeated.pseudo_r2())
    assert weighted.hosmer_lemeshow().statistic == pytest.approx(repeated.hosmer_lemeshow().statistic)
    assert weighted.linearity()["statistic"].to_list() == pytest.approx(
        repeated.linearity()["statistic"].to_list()
    )


def test_goodness_matches_r(german):
    r, test = reference("german_goodness"), german.hosmer_lemeshow()
    expected = r["hosmer_lemeshow"]
    assert (test.statistic, test.df, test.p_value) == pytest.approx(
        [expected[own] for own in ("chisq", "df", "p")], rel=1e-8
    )
    assert_matches_r(
        test.table,
        expected["groups"],
        {"rows": "n", "observed": "observed", "expected": "expected"},
        1e-8,
        keys=("group",),
    )
    assert german.pseudo_r2() == pytest.approx(r["pseudo_r2"], rel=1e-8)
    apparent, area = german.evaluate(GERMAN).estimates, r["discrimination"]
    assert apparent["auc"] == pytest.approx([area[own] for own in ("auc", "lower", "upper", "se")], rel=1e-8)
    assert (apparent["ks"].value, apparent["brier"].value) == pytest.approx(
        (area["ks"], r["brier"]), rel=1e-8
    )


@pytest.mark.parametrize("seed", range(3))
def test_hosmer_lemeshow_keeps_ties_together_in_any_order(seed):
    (case,) = hard_cases("hosmer_lemeshow")
    data = oddsmith.read(HARD_CASES / case["files"]["train"]).sample(fraction=1, shuffle=True, seed=seed)
    test, expected = oddsmith.fit(data, "y").hosmer_lemeshow(), case["expected"]["values"]
    assert {name: getattr(test, name) for name in expected} == pytest.approx(expected, rel=1e-6)


def test_the_null_model_of_pseudo_r2_keeps_the_offset():
    fit = oddsmith.fit(LOANS, "y", features=FEATURES, offset="prior")
    null = sm.GLM(
        LOANS["y"].to_numpy(), np.ones(600), sm.families.Binomial(), offset=LOANS["prior"].to_numpy()
    ).fit()
    assert fit.pseudo_r2()["mcfadden"] == pytest.approx(1 - fit.statistics()["log_likelihood"] / null.llf)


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


def test_the_smooth_of_partial_residuals_shows_the_true_shape():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(-2, 2, (2, 20_000))
    data = pl.DataFrame({"x": x, "z": z, "y": rng.random(20_000) < expit(x + 0.3 * z**2 - 0.4)})
    fit = oddsmith.fit(data, "y")
    line, bowl = fit.partial_residuals("x").curve, fit.partial_residuals("z").curve
    assert np.polyfit(line["x"], line["smooth"], 1)[0] == pytest.approx(1, abs=0.08)
    assert np.polyfit(bowl["x"], bowl["smooth"], 2)[0] == pytest.approx(0.3, abs=0.05)
    overview = fit.diagnostics()
    assert overview.partial_residuals[0].term == "z" and len(overview.partial_residuals[0].points) <= 400
    assert len(overview.influence) <= 600 and overview.influence["row"][0] == fit.influence(1)["row"][0]


@pytest.mark.parametrize(
    ("options", "name", "reason"),
    [
        ({"penalty": oddsmith.Penalty("ridge", 0.1)}, "influence", "without a penalty"),
        ({"cluster": "branch"}, "hosmer_lemeshow", "not valid"),
        ({"target": "grade", "multiclass": "softmax"}, "linearity", "two classes"),
    ],
)
def test_what_does_not_apply_is_refused_alone_and_left_out_of_the_overview(options, name, reason):
    fit = oddsmith.fit(LOANS, **{"target": "y", "features": FEATURES, **options})
    with pytest.raises(oddsmith.OddsmithError, match=reason):
        getattr(fit, name)()
    assert getattr(fit.diagnostics(), name) is None
