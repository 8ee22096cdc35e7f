import numpy as np
import pytest
import statsmodels.api as sm

import oddsmith
from tests.support import GERMAN, HARD_CASES, assert_matches_r, hard_cases, reference
from tests.synthetic import FEATURES, loans

LOANS = loans()


def test_goodness_matches_r(german):
    r, test = reference("german_goodness"), german.hosmer_lemeshow()
    expected = r["hosmer_lemeshow"]
    assert (test.statistic, test.df, test.p_value) == pytest.approx(
        [expected[name] for name in ("chisq", "df", "p")], rel=1e-8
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
    assert apparent["auc"] == pytest.approx(
        [area[name] for name in ("auc", "lower", "upper", "se")], rel=1e-8
    )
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


@pytest.mark.parametrize("options", [{"select": "aic"}, {"penalty": oddsmith.Penalty("lasso", 0.05)}, None])
def test_events_per_coefficient_are_counted_on_the_candidates(options):
    rng = np.random.default_rng(0)
    columns = {f"x{place}": rng.normal(size=300) for place in range(20)}
    table = columns | {"y": (rng.logistic(size=300) < columns["x0"] - 1).astype(int)}
    fit = oddsmith.fit(table, "y", **options) if options else oddsmith.scorecard(table, "y")
    assert fit.statistics()["parameters"] < 21
    assert fit.diagnostics().events_per_coefficient == pytest.approx(table["y"].sum() / 20)
    assert ("few_events" in [finding.code for finding in fit.findings]) == ("penalty" not in (options or {}))


def test_hosmer_lemeshow_refuses_a_saturated_model():
    """Each level's fitted events equal its observed ones, so the statistic is 0 whatever the data."""
    outcomes = [int(row < events) for events in (5, 10, 15, 20) for row in range(30)]
    table = {"dose": np.repeat([1, 2, 3, 4], 30), "y": outcomes}
    saturated = oddsmith.fit(table, "y", categorical="dose")
    with pytest.raises(oddsmith.OddsmithError, match="nothing left to test"):
        saturated.hosmer_lemeshow()
    assert saturated.diagnostics().hosmer_lemeshow is None
    assert oddsmith.fit(table, "y").hosmer_lemeshow().df == 2
