import numpy as np
import pytest
from scipy.special import expit

from oddsmith.measures.calibration import isotonic, platt
from oddsmith.measures.predictions import Predictions


def simulate(truth, rows=40_000):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(0, 2, rows)
    return Predictions(log_odds, (rng.random(rows) < expit(truth(log_odds))).astype(np.int8))


def test_platt_finds_the_true_line():
    line = platt(simulate(lambda x: 0.5 * x - 1))
    assert (line.intercept, line.slope) == pytest.approx((-1, 0.5), abs=0.03)


def test_isotonic_finds_a_true_curve():
    at = np.linspace(-3, 3, 13)
    fitted = isotonic(simulate(lambda x: 2 * np.tanh(x))).apply(at)
    assert expit(fitted) == pytest.approx(expit(2 * np.tanh(at)), abs=0.04)


@pytest.mark.parametrize("learn", [platt, isotonic])
@pytest.mark.parametrize("scores", [np.linspace(-3, 3, 40), np.linspace(3, -3, 40), np.zeros(40)])
def test_a_calibrator_never_falls_and_is_never_certain(learn, scores):
    calibrator = learn(Predictions(scores, (np.arange(40) >= 25).astype(np.int8)))
    probabilities = expit(calibrator.apply(np.linspace(-3, 3, 50)))
    assert (np.diff(probabilities) >= 0).all() and 1e-6 < probabilities[0] <= probabilities[-1] < 1 - 1e-6
