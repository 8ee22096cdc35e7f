import numpy as np
import pytest

from oddsmith.design.sampling import Meat, Population, SamplingDesign

RNG = np.random.default_rng(0)
SCORES, CLUSTERS = RNG.normal(size=(60, 3)), RNG.integers(0, 7, 60) * 1000


def test_a_frequency_weight_gives_the_meat_of_that_many_rows():
    frequency = RNG.integers(0, 4, 60).astype(float)
    repeated = np.repeat(SCORES, frequency.astype(int), axis=0)
    meat = SamplingDesign(frequency=frequency).meat(SCORES * frequency[:, None])
    np.testing.assert_allclose(meat.matrix, repeated.T @ repeated)
    assert meat.clusters is None


@pytest.mark.parametrize("block", [1, 7, 60])
def test_clustered_meat_is_the_same_in_any_blocks(block):
    design = SamplingDesign(clusters=CLUSTERS)
    sums = np.array([SCORES[code == CLUSTERS].sum(axis=0) for code in np.unique(CLUSTERS)])
    blocks = [slice(start, start + block) for start in range(0, 60, block)]
    meat = sum((design[rows].meat(SCORES[rows]) for rows in blocks), Meat())
    np.testing.assert_allclose(meat.matrix, sums.T @ sums * 7 / 6)
    assert (meat.clusters, design.df) == (7, 6)


def test_one_cluster_has_no_variance():
    assert np.isnan(SamplingDesign(clusters=np.zeros(60, int)).meat(SCORES).matrix).all()


def test_rows_are_weighted_to_the_populations_event_rate():
    is_event = np.arange(100) % 2
    design = SamplingDesign(population=Population(0.04, np.log(0.04 / 0.96))).in_population(is_event)
    assert np.average(is_event, weights=design.weights) == pytest.approx(0.04)
