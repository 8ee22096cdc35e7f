"""Columns at the edge of floating point: heavy tails beside separation, and tiny units."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

import oddsmith


def separated(seed):
    """A line through heavy-tailed columns divides the outcome. Two of them may be all but the same."""
    rng = np.random.default_rng(seed)
    count, width = int(rng.choice([200, 1500, 6000])), rng.integers(2, 7)
    draws = [
        lambda: rng.normal(size=count),
        lambda: rng.standard_cauchy(count),
        lambda: np.exp(4 * rng.normal(size=count)),
        lambda: 1.7e9 + 3 * rng.normal(size=count),
        lambda: rng.standard_t(0.7, count),
    ]
    X = np.column_stack([draws[rng.integers(5)]() for _ in range(width)])
    if rng.random() < 0.3:
        X[:, 1] = X[:, 0] + 0.01 * rng.normal(size=count) + 1e6
    scaled = X - np.median(X, axis=0)
    scaled /= np.median(np.abs(scaled), axis=0)
    line = scaled @ (rng.normal(size=width) * (rng.random(width) < 0.8)) + 0.1 * scaled[:, 0]
    return (
        X,
        scaled,
        (line > np.quantile(line, 1 - max(rng.choice([0.002, 0.01, 0.3]), 4 / count))).astype(int),
    )


@pytest.mark.thorough
# The first four stall Firth's method in its rounding, and the others give the linear programme vast costs.
@pytest.mark.parametrize("seed", [97, 156, 166, 331, 170, 245])
def test_separated_heavy_tails_solve_firths_equations(seed):
    X, scaled, y = separated(seed)
    fit = oddsmith.fit({f"x{place}": column for place, column in enumerate(X.T)} | {"y": y}, "y")
    assert "separation" in [finding.code for finding in fit.findings]
    intercept, *slopes = fit.coefficients(interval="wald")["estimate"]
    fitted = expit((X - X[0]) @ slopes + (intercept + X[0] @ slopes))
    roots = np.sqrt(fitted * (1 - fitted))
    design = np.column_stack([np.ones(len(y)), scaled])
    basis, triangle = np.linalg.qr(design * roots[:, None])
    score = (y - fitted + (basis**2).sum(axis=1) * (0.5 - fitted)) @ design
    assert np.abs(np.linalg.solve(triangle.T, score)).max() < 1e-3


def in_units(unit):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 500))
    return {"x": x * unit, "z": z * unit, "y": (rng.random(500) < expit(x)).astype(int)}


@pytest.mark.parametrize(
    ("unit", "formula"), [(1e-160, "y ~ x"), (1e-170, "y ~ x"), (1e-310, "y ~ x"), (1e-80, "y ~ x * z")]
)
def test_units_too_small_to_square_are_refused_by_name(unit, formula):
    with pytest.raises(oddsmith.OddsmithError, match=r'"x(:z)?" differ by only about'):
        oddsmith.fit(in_units(unit), formula=formula)


@pytest.mark.filterwarnings("error")
def test_the_smallest_units_allowed_give_the_same_tests():
    plain = in_units(1.0)
    expected = sm.Logit(plain["y"], sm.add_constant(np.column_stack([plain["x"], plain["z"]]))).fit(disp=0)
    fit = oddsmith.fit(in_units(1e-139), "y")
    np.testing.assert_allclose(fit.coefficients()["p_value"], expected.pvalues, rtol=1e-6)
    assert "aliased" not in [finding.code for finding in fit.findings]
