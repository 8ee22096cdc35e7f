import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import oddsmith
from oddsmith.diagnostics.confounding import confounding_findings
from tests.support import GERMAN

# Charig and others (1986), the textbook case of Simpson's paradox.
STONES = pl.DataFrame(
    {
        "treatment": ["open", "open", "puncture", "puncture"],
        "size": ["small", "large", "small", "large"],
        "cured": [81, 192, 234, 55],
        "patients": [87, 263, 270, 80],
    }
)


def confounded_table(seed=0, rows=2000, strength=0.85):
    rng = np.random.default_rng(seed)
    severity, age, noise = rng.standard_normal((3, rows))
    dose = strength * severity + 0.1 * strength * age + 0.5 * noise
    died = rng.random(rows) < expit(2 * severity - 0.7 * dose + 0.5 * age)
    return pl.DataFrame({"dose": dose, "age": age, "severity": severity, "died": died})


def findings(*arguments, **options):
    return confounding_findings(oddsmith.fit(*arguments, **options)._fit_result)


def test_simpsons_paradox_in_a_table():
    fit = oddsmith.fit(STONES, "cured", trials="patients")
    (finding,) = confounding_findings(fit._fit_result)
    assert (finding.code, finding.columns) == ("confounding", ["treatment", "size"])
    assert "treatment = puncture goes with higher odds, but after adjustment with lower" in finding.message
    row = fit.crude_odds_ratios().row(0, named=True)
    assert row["crude_odds_ratio"] == pytest.approx((289 / 61) / (273 / 77))
    assert np.log(row["crude_high"] / row["crude_odds_ratio"]) == pytest.approx(
        1.959964 * np.sqrt(1 / 289 + 1 / 61 + 1 / 273 + 1 / 77)
    )
    assert row["odds_ratio"] < 1


def test_the_covariate_that_moves_it_most_is_named():
    (finding,) = findings(confounded_table(), "died")
    assert (finding.severity, finding.columns) == ("warning", ["dose", "severity"])
    assert "severity" in finding.text("zh")


def test_noise_does_not_flip():
    rng = np.random.default_rng(0)
    for _ in range(20):
        values = rng.standard_normal((300, 15)) + 0.5 * rng.standard_normal((300, 1))
        assert not findings(pl.DataFrame(values).with_columns(y=rng.random(300) < 0.4), "y")
    assert not findings(GERMAN, "creditability", event="bad")


def test_expected_signs():
    found = findings(confounded_table(), "died", expected_signs={"dose": "+", "age": "+", "severity": "+"})
    assert [finding.columns for finding in found if finding.code == "unexpected_sign"] == [
        ["dose", "severity"]
    ]
    (alone,) = findings(confounded_table(), "died", features="severity", expected_signs={"severity": "-"})
    assert "No covariate" in alone.message


@pytest.mark.parametrize(
    ("formula", "name"),
    [
        ("died ~ spline(severity, 3) + age", "severity"),
        ("died ~ severity * age", "severity"),
        ("died ~ exp(severity)", "exp(severity)"),
    ],
)
def test_expected_signs_of_curves_and_interactions(formula, name):
    codes = [
        [
            finding.code
            for finding in findings(confounded_table(), formula=formula, expected_signs={name: sign})
        ]
        for sign in "+-"
    ]
    assert codes == [[], ["unexpected_sign"]]


def test_several_flips_make_one_finding():
    first, second = confounded_table(), confounded_table(1)
    data = first.with_columns(
        second.drop("died").rename(lambda name: f"later_{name}"), died=first["died"] & second["died"]
    )
    (finding,) = findings(data, "died")
    assert {finding.values["effect"], *finding.values["others"]} == {"dose", "later_dose"}
    assert "also changes" in finding.message


def test_a_flip_too_small_to_matter_is_passed_over():
    """The odds ratio is 1.02 by itself and 0.96 within each size, on enough patients to be sure of both."""
    patients = np.array([51, 49, 49, 51]) * 100_000
    cured = (patients * expit(np.array([-1.25, 1.25, -1.29, 1.21]))).round()
    assert not findings(STONES.with_columns(patients=patients, cured=cured), "cured", trials="patients")
