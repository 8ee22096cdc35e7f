import numpy as np
import pytest
from scipy.special import expit, logit

from oddsmith.measures import thresholds
from oddsmith.measures.calibration import isotonic, platt
from oddsmith.measures.predictions import Predictions
from oddsmith.measures.smoothing import bin_means, loess


def drawn(truth, rows=40_000):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(0, 2, rows)
    return Predictions(log_odds, (rng.random(rows) < expit(truth(log_odds))).astype(np.int8))


def test_platt_finds_the_true_line():
    line = platt(drawn(lambda x: 0.5 * x - 1))
    assert (line.intercept, line.slope) == pytest.approx((-1, 0.5), abs=0.03)


def test_isotonic_finds_a_true_curve():
    at = np.linspace(-3, 3, 13)
    fitted = isotonic(drawn(lambda x: 2 * np.tanh(x))).apply(at)
    assert expit(fitted) == pytest.approx(expit(2 * np.tanh(at)), abs=0.04)


@pytest.mark.parametrize("learn", [platt, isotonic])
@pytest.mark.parametrize("scores", [np.linspace(-3, 3, 40), np.linspace(3, -3, 40), np.zeros(40)])
def test_a_calibrator_never_falls_and_is_never_certain(learn, scores):
    calibrator = learn(Predictions(scores, (np.arange(40) >= 25).astype(np.int8)))
    probabilities = expit(calibrator.apply(np.linspace(-3, 3, 50)))
    assert (np.diff(probabilities) >= 0).all() and 1e-6 < probabilities[0] <= probabilities[-1] < 1 - 1e-6


def test_thresholds_fall_between_the_scores_that_the_rule_divides():
    probabilities = np.array([0.9, 0.8, 0.7, 0.6, 0.4, 0.3, 0.2, 0.1])
    ranking = Predictions(logit(probabilities), np.array([1, 0, 1, 1, 0, 0, 1, 0])).ranking
    assert 0.4 < thresholds.for_recall(ranking, 0.75) < 0.6
    assert 0.1 < thresholds.for_recall(ranking, 1.0) < 0.2
    assert 0.3 < thresholds.for_precision(ranking, 0.6) < 0.4
    assert 0.4 < thresholds.for_youden(ranking) < 0.6


def test_the_smoother_reproduces_a_line_and_follows_the_weights():
    x = np.linspace(0, 1, 1000)
    trusted = np.arange(1000) % 2 == 0
    smooth = loess(x, 3 * x + 50 * ~trusted, np.where(trusted, 1.0, 1e-12))
    assert smooth.y == pytest.approx(3 * smooth.x, abs=1e-6)


def test_equal_values_share_a_bin():
    x = np.repeat([0.0, 1.0, 2.0], [70, 20, 10])
    assert bin_means(x, x, np.ones(100), 10).weights.tolist() == [70, 20, 10]
