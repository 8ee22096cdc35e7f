"""How far one distribution has moved from its baseline, and whether chance could explain that.

Both sides are samples, so every test is a two-sample test, on counts scaled to the effective sizes.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from oddsmith.arrays import Floats, Ints
from oddsmith.measures.stability import homogeneity_test, pool_small_cells, stability_index, sum_by_group
from oddsmith.model.baseline import FEW_VALUES, UNUSABLE, Summary


@dataclass(frozen=True)
class DistributionShift:
    """The population stability index of one column or score, and its tests.

    Attributes:
        ks: The largest gap between the two distribution functions, at the baseline's cuts. None for a category.
        p_value: The least of the tests' p-values, times the number of tests.
        cell_p_values: For the share of each code, of unusable values and of gaps, each alone.
        outside_p_value: For a rise in the share that is out of range.
        is_smoothed: Whether some bin was empty on one side only.
    """

    psi: float
    ks: float | None
    chi_square: float
    p_value: float
    cell_p_values: list[float]
    outside_p_value: float
    is_smoothed: bool


def shift_of(
    summary: Summary, counts: Floats, groups: Ints, outside: float, baseline_size: float, size: float
) -> DistributionShift:
    """`outside` is the weight among `counts` that is out of range. The sizes are effective numbers of rows."""
    fine = np.array([summary.counts, counts])
    totals = fine.sum(axis=1, keepdims=True)
    fine /= totals
    shares = sum_by_group(fine, groups)
    sizes = np.array([[baseline_size], [size]])
    cells = shares * sizes
    chi_square, chi_square_p = homogeneity_test(cells)
    by_cell = _exact_p_values(cells)
    p_values = [chi_square_p, by_cell.min() * np.count_nonzero(cells.sum(axis=0))]
    ks = None
    if summary.cuts is not None and fine[:, : summary.ordinary].any(axis=1).all():
        ks, ks_p = _kolmogorov_smirnov(fine[:, : summary.ordinary] * sizes)
        p_values.append(ks_p)
    outside_p = 1.0
    beyond = np.minimum(np.array([[summary.outside], [outside]]) / totals, 1.0)
    if beyond[1, 0] > beyond[0, 0]:
        outside_p = float(_exact_p_values(np.hstack([beyond, 1 - beyond]) * sizes)[0])
        p_values.append(outside_p)
    if summary.cuts is None and shares.shape[1] > FEW_VALUES + 2:
        # A bin for each of hundreds of levels would measure little but noise.
        groups = pool_small_cells(cells[:, :UNUSABLE].sum(axis=0), cells.sum() / FEW_VALUES)
        shares = sum_by_group(shares, groups)
    p_value = float(np.clip(min(p_values) * len(p_values), np.finfo(np.float64).tiny, 1.0))
    is_smoothed = bool((shares.any(axis=0) & ~shares.all(axis=0)).any())
    psi = stability_index(shares, sizes)
    own_cells = by_cell[UNUSABLE - len(summary.codes) :].tolist()
    return DistributionShift(psi, ks, chi_square, p_value, own_cells, outside_p, is_smoothed)


def _exact_p_values(cells: Floats) -> Floats:
    """Two-sided binomial tests of how each cell divides between the samples.

    They see what chi-square must join away: a level that was rare or unknown, and no longer is.
    """
    shares = cells.sum(axis=1, keepdims=True) / cells.sum()
    is_filled = cells > 0
    tails = special.betainc(np.where(is_filled, cells, 1.0), cells[::-1] + 1, shares)
    return np.asarray(np.minimum(2 * np.where(is_filled, tails, 1.0).min(axis=0), 1.0))


def _kolmogorov_smirnov(ranges: Floats) -> tuple[float, float]:
    before, after = np.cumsum(ranges, axis=1)
    distance = float(np.abs(before / before[-1] - after / after[-1]).max())
    return distance, float(special.kolmogorov(distance / math.sqrt(1 / before[-1] + 1 / after[-1])))
