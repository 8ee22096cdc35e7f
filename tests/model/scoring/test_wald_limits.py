"""The limits of a separated fit's predictions reach as far out as the penalised profile likelihood's."""

import math

import polars as pl
import pytest
from scipy.special import logit

import oddsmith


def without_events(rows):
    return pl.DataFrame({"g": ["a"] * 60 + ["b"] * rows, "y": [1] * 20 + [0] * (40 + rows)})


# The intercept and its limits from R: logistf(y ~ g), with b as the reference.
@pytest.mark.parametrize(
    ("rows", "estimate", "low", "high"),
    [(6, -2.56494936, -7.43566451, -0.43027741), (40, -4.3944492, -9.2340481, -2.4491316)],
)
def test_a_level_without_events_gets_about_the_outer_limit_of_logistf(rows, estimate, low, high):
    fit = oddsmith.fit(without_events(rows), "y")
    found = fit.predict({"g": "b"})
    middle, *ends = logit(found.select("probability", "ci_low", "ci_high").row(0))
    assert middle - ends[0] == pytest.approx(estimate - low, rel=0.1)
    assert ends[1] - middle > high - estimate
    curve = fit.risk_curve("g").filter(level="b")
    assert curve.select("ci_low", "ci_high").row(0) == pytest.approx(found.select("ci_low", "ci_high").row(0))


def test_the_limits_are_mirrored_for_the_other_event():
    first, second = (
        oddsmith.fit(without_events(6), "y", event=event).predict({"g": "b"}) for event in (0, 1)
    )
    assert first["ci_high"][0] == pytest.approx(1 - second["ci_low"][0])


def test_without_the_safeguards_the_limits_are_walds():
    found = oddsmith.fit(without_events(6), "y", safeguards=False).predict({"g": "b"})
    probability = 0.5 / 7
    error = 1 / math.sqrt(6 * probability * (1 - probability))
    assert logit(found["ci_high"][0]) - logit(found["ci_low"][0]) == pytest.approx(2 * 1.959964 * error)
