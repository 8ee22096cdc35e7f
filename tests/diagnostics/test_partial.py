import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import oddsmith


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
