import itertools

import numpy as np
import pytest
from scipy.special import xlogy

from oddsmith.measures.rounding import roundest_between
from oddsmith.scorecards.bin_search import BinLimits, best_partition, candidate_cuts


def merit(counts, starts, penalty):
    bins = np.add.reduceat(counts, [0, *starts])
    return xlogy(bins, bins / bins.sum(axis=1, keepdims=True)).sum() - penalty * len(bins)


def cells(seed):
    return np.random.default_rng(seed).integers([1, 0], 30, (9, 2)).astype(float)


@pytest.mark.parametrize("seed", range(10))
def test_finds_what_trying_every_partition_finds(seed):
    counts = cells(seed)
    every = [starts for size in range(4) for starts in itertools.combinations(range(1, 9), size)]
    allowed = [starts for starts in every if np.add.reduceat(counts.sum(axis=1), [0, *starts]).min() >= 40]
    found = best_partition(counts, BinLimits(40, 4, np.ones(2)), 0.5)
    assert tuple(found.starts) in allowed
    assert merit(counts, found.starts, 0.5) == pytest.approx(
        max(merit(counts, starts, 0.5) for starts in allowed)
    )


@pytest.mark.parametrize("trend", [1, -1])
@pytest.mark.parametrize("seed", range(10))
def test_without_other_limits_a_trend_gives_isotonic_regression(seed, trend):
    from scipy.optimize import isotonic_regression

    counts = cells(seed)
    sizes = counts.sum(axis=1)
    blocks = isotonic_regression(counts[:, 1] / sizes, weights=sizes, increasing=trend > 0).blocks
    found = best_partition(counts, BinLimits(1, 9, np.ones(2)), 0.0, trend)
    assert found.starts.tolist() == blocks[1:-1].tolist()


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0, 1, 1),
        (2, 3, 3),
        (12, 18, 15),
        (987.3, 1204.9, 1000),
        (0.1, 0.2, 0.2),
        (0.1234, 0.1262, 0.125),
        (-3.2, 8.1, 0),
        (-12, -7, -10),
        (1e-9, 3e-9, 2e-9),
        (1.0, 1.0000000000000002, 1.0000000000000002),
    ],
)
def test_a_cut_is_the_roundest_number_that_divides_the_same_rows(low, high, expected):
    assert roundest_between(float(low), float(high)) == expected


def test_a_much_tied_value_can_be_cut_off_exactly():
    values = np.concatenate([np.zeros(600), np.linspace(0.37, 5000, 400)])
    assert 0 < candidate_cuts(values, None, 20)[0] <= 0.37
