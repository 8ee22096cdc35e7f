import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import oddsmith
from tests.support import assert_matches_r, reference
from tests.synthetic import FEATURES, loans

LOANS = loans()


def test_influence_and_partial_residuals_match_r(german):
    r = reference("german_influence")
    same = ("cooks_distance", "pearson", "deviance", "std_pearson", "std_deviance", "working")
    columns = {"probability": "fitted", "leverage": "hat"} | {name: name for name in same}
    assert_matches_r(german.influence(), r["rows"], columns, 1e-7, keys=("row",))
    largest = [row["row"] for row in r["largest_cooks_distance"]]
    assert german.influence(top=len(largest))["row"].to_list() == largest
    for term, expected in r["partial_residuals"].items():
        assert german.partial_residuals(term).points["residual"][:20].to_list() == pytest.approx(
            expected, rel=1e-7
        )


def test_influence_with_trials_matches_statsmodels():
    table = oddsmith.fit(LOANS, "events", trials="trials", features="age").influence()
    counts = LOANS.select("events", pl.col("trials") - pl.col("events")).to_numpy()
    peer = sm.GLM(counts, sm.add_constant(LOANS["age"].to_numpy()), sm.families.Binomial()).fit(tol=1e-12)
    assert table["deviance"].to_list() == pytest.approx(peer.resid_deviance)
    assert table["cooks_distance"].to_list() == pytest.approx(
        peer.get_influence().cooks_distance[0], rel=1e-5
    )


def test_a_weighted_row_has_the_influence_of_one_repeat():
    rows = np.repeat(np.arange(600), LOANS["count"])
    weighted = oddsmith.fit(LOANS, "y", features=FEATURES, weights="count", weight_type="frequency")
    repeated = oddsmith.fit(LOANS[rows], "y", features=FEATURES, safeguards=False)
    table, expected = weighted.influence()[rows].drop("row"), repeated.influence().drop("row")
    assert table.to_numpy() == pytest.approx(expected.to_numpy())
    assert weighted.pseudo_r2() == pytest.approx(repeated.pseudo_r2())
    assert weighted.hosmer_lemeshow().statistic == pytest.approx(repeated.hosmer_lemeshow().statistic)
    assert weighted.linearity()["statistic"].to_list() == pytest.approx(
        repeated.linearity()["statistic"].to_list()
    )
