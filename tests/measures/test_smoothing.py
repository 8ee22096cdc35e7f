import numpy as np
import pytest

from oddsmith.measures.smoothing import bin_means, loess


def test_the_smoother_reproduces_a_line_and_follows_the_weights():
    x = np.linspace(0, 1, 1000)
    trusted = np.arange(1000) % 2 == 0
    smooth = loess(x, 3 * x + 50 * ~trusted, np.where(trusted, 1.0, 1e-12))
    assert smooth.y == pytest.approx(3 * smooth.x, abs=1e-6)


def test_equal_values_share_a_bin():
    x = np.repeat([0.0, 1.0, 2.0], [70, 20, 10])
    assert bin_means(x, x, np.ones(100), 10).weights.tolist() == [70, 20, 10]


@pytest.mark.parametrize("seed", range(5))
def test_rounding_does_not_change_the_grid(seed):
    x = np.arange(59) / 10
    noise = np.random.default_rng(seed).normal(0, 1e-15, 59)
    assert loess(x + noise, x, np.ones(59)).x == pytest.approx(np.linspace(0, 5.8, 30))


def test_an_outlier_does_not_cost_the_grid_its_points_among_the_rest():
    x = np.append(np.linspace(0, 1, 99), 1e9)
    assert np.count_nonzero(loess(x, x, np.ones(100)).x <= 1) == 29


@pytest.mark.filterwarnings("error")
def test_the_vanishing_probabilities_of_a_separated_fit_do_not_overflow():
    x = np.append(np.linspace(1e-200, 2e-200, 900), np.linspace(0.5, 1, 100))
    assert loess(x, np.ones(1000), np.ones(1000)).y == pytest.approx(1.0)
