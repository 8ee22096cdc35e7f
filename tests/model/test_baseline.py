import numpy as np
import pytest

from oddsmith.model.baseline import Size, Summary, cluster_correlation, learn_cuts, range_counts


@pytest.mark.parametrize("scale", [1e-30, 1e-3, 1, 1e9, 1e140])
@pytest.mark.parametrize("count", [3, 12, 60, 5000])
def test_cuts_are_never_values_and_cells_hold_several_rows(scale, count):
    values = np.random.default_rng(count).normal(5, 1, count) * scale
    grid = learn_cuts(values, None, [])
    assert not set(grid.cuts) & set(values)
    assert range_counts(values, grid, None)[:-2].min() >= min(5, count)
    assert len(grid.cuts) < 100


def test_few_values_get_a_cell_each_and_one_beyond_each_end():
    cuts, by_value, _ = learn_cuts(np.repeat([0.0, 1.0, 2.0], [50, 30, 20]), None, [])
    assert by_value
    assert cuts == [-0.5, 0.5, 1.5, 2.5]


def test_a_weight_equals_repeated_rows():
    random = np.random.default_rng(0)
    values, counts = random.normal(size=40_000).round(2), random.integers(1, 4, 40_000)
    values[:3] = np.nan, np.inf, -np.inf
    repeated = np.repeat(values, counts)
    grid = learn_cuts(repeated, None, [])
    assert learn_cuts(values, counts.astype(float), []) == grid
    expected = [
        *np.histogram(repeated[np.isfinite(repeated)], [-99, *grid.cuts, 99])[0],
        counts[1:3].sum(),
        counts[0],
    ]
    assert range_counts(repeated, grid, None).tolist() == expected
    assert range_counts(values, grid, counts.astype(float)).tolist() == expected


@pytest.mark.parametrize("shared", [0.0, 0.5, 1.0])
def test_the_correlation_within_clusters_is_recovered(shared):
    random, clusters = np.random.default_rng(0), np.repeat(np.arange(2000), 10)
    separate, common = random.integers(4, size=20_000), random.integers(4, size=2000)[clusters]
    # Two rows both copy their cluster's level with probability `shared`.
    cells = np.where(random.random(20_000) < shared**0.5, common, separate)
    found = cluster_correlation(cells, False, np.ones(20_000), clusters, Size(20_000, 20_000, 180_000))
    assert found == pytest.approx(shared, abs=0.02)


@pytest.mark.parametrize(
    "fields",
    [
        ([1, -1, 0], None),
        ([0, 0, 0], None),
        ([1, 1, 0], [0.0]),
        ([1, 1, 1, 0, 0], [1.0, 0.0]),
        ([1], None, False, 2),
    ],
)
def test_a_damaged_summary_is_refused(fields):
    with pytest.raises(ValueError, match="inconsistent drift baseline"):
        Summary(*fields)
