"""Clusters of very unequal sizes count for fewer than they are."""

import numpy as np
import pytest
import statsmodels.api as sm

import oddsmith
from benchmarks.simulations.clusters import clustered, rejections


@pytest.mark.thorough
def test_tests_keep_their_level():
    """On the plain sandwich and the plain adjusted F, these rejected 13%, 10% and 28%."""
    assert rejections((40, 15, 1.0, 0.5), 150) == pytest.approx(0.05, abs=0.035)


@pytest.mark.parametrize(("size_spread", "is_jackknifed"), [(0.2, False), (1.0, True)])
def test_only_very_unequal_clusters_leave_the_plain_sandwich(size_spread, is_jackknifed):
    data = clustered(np.random.default_rng(0), 40, 3, size_spread)
    fit = oddsmith.fit(data, "y", cluster="ward", exclude="weight")
    y, wards, columns = data["y"].to_numpy(), data["ward"].to_numpy(), sm.add_constant(data[:, :3].to_numpy())
    peer = sm.Logit(y, columns).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": wards, "use_correction": False}
    )
    errors, tolerance = peer.bse * np.sqrt(40 / 39), 1e-6
    if is_jackknifed:  # By refits in full, which one Newton step comes close to.
        refits = [sm.Logit(y[wards != ward], columns[wards != ward]).fit(disp=0).params for ward in range(40)]
        errors, tolerance = np.sqrt(39 / 40 * ((refits - peer.params) ** 2).sum(axis=0)), 0.02
    assert fit.coefficients()["std_error"].to_numpy() == pytest.approx(errors, rel=tolerance)
    assert ("few_clusters" in [finding.code for finding in fit.findings]) == is_jackknifed
