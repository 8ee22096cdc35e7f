import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

import oddsmith
from tests.monitor.books import book, by_name, finding
from tests.support import BUNDLED


def test_the_test_of_coefficients_is_walds_on_both_fits(model, training):
    batch = book(3000, 1, slope=0.6)
    names = ["noise", "age", "debt", "plan_plus", "plan_pro"]
    old, new = (frame.to_dummies("plan")[names].to_numpy() for frame in (training, batch))
    first, second = (
        sm.Logit(frame["y"].to_numpy(), sm.add_constant(values - old.mean(axis=0))).fit(disp=0)
        for frame, values in ((training, old), (batch, new))
    )
    change, covariance = second.params - first.params, first.cov_params() + second.cov_params()
    result = model.monitor(batch)
    rows = by_name(result.coefficients, "term")
    for term, places in {"(All terms)": range(6), "(Intercept)": [0], "debt": [3], "plan": [4, 5]}.items():
        expected = change[places] @ np.linalg.solve(covariance[np.ix_(places, places)], change[places])
        assert (rows[term]["chi_square"], rows[term]["df"]) == pytest.approx(
            (expected, len(places)), rel=1e-6
        )
    assert (rows["debt"]["before"], rows["debt"]["now"]) == pytest.approx((first.params[3], second.params[3]))
    assert finding(result, "coefficients_changed").columns == ["debt"]


@pytest.mark.parametrize(("absent", "tested"), [("pro", 5), ("basic", 3)])
def test_only_coefficients_that_keep_their_meaning_are_compared(model, absent, tested):
    table = model.monitor(book(20_000, 1).filter(pl.col("plan") != absent)).coefficients
    assert table["df"][0] == tested
    assert not table["changed"].any()


def test_heavy_tails_are_not_taken_for_changed_coefficients():
    emails = pl.read_csv(BUNDLED / "spambase.csv", infer_schema_length=None)
    for seed in range(2):
        emails = emails.sample(fraction=1, shuffle=True, seed=seed)
        assert oddsmith.fit(emails[:2300], "type", event="spam").monitor(emails[2300:]).status == "stable"


def test_with_few_clusters_the_test_is_hotellings():
    before, now = (book(2000, seed).with_columns(site=pl.int_range(2000) % 20) for seed in (0, 1))
    row = oddsmith.fit(before, "y", cluster="site").monitor(now).coefficients.row(0, named=True)
    assert row["df"] == 6
    assert row["p_value"] == pytest.approx(stats.f.sf(row["chi_square"] * 14 / (19 * 6), 6, 14))


@pytest.mark.parametrize("plans", [["basic"], ["plus"], ["pro"], ["basic", "plus"], ["plus", "pro"]], ids=str)
@pytest.mark.parametrize("formula", ["y ~ debt + age + plan", "y ~ debt * plan + age"])
def test_a_level_that_the_batch_lacks_is_not_a_changed_coefficient(formula, plans):
    def rows(seed, slope=1.0):
        plan = book(8000, seed)["plan"]
        intercept = plan.replace_strict({"basic": 0.0, "plus": -1.5, "pro": -3.0}).to_numpy()
        return book(8000, seed, intercept=intercept, slope=slope)

    fit, is_kept = oddsmith.fit(rows(2), formula=formula), pl.col("plan").is_in(plans)
    assert not fit.monitor(rows(3).filter(is_kept)).coefficients["changed"].any()
    if "*" not in formula:
        assert "debt" in fit.monitor(rows(3, slope=0).filter(is_kept)).coefficients.filter("changed")["term"]
