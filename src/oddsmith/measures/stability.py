"""How far the shares of some cells differ between two samples, and whether chance could explain that."""

import numpy as np
from scipy import special

from oddsmith.arrays import Floats, Ints

LEAST_SHARE = 1e-4
_LEAST_EXPECTED = 5.0  # Cochran's rule for the cells of a chi-squared test.


def sum_by_group(cells: Floats, groups: Ints) -> Floats:
    """Adds up the first cells by group, and keeps the rest."""
    return np.array([np.r_[np.bincount(groups, side[: len(groups)]), side[len(groups) :]] for side in cells])


def pool_small_cells(totals: Floats, least: float) -> Ints:
    """Groups of cells with at least this total. They depend on the margins alone, so they bias no test."""
    groups = np.empty(len(totals), np.intp)
    group, held = 0, 0.0
    order = np.argsort(totals, kind="stable")
    for cell, total in zip(order.tolist(), totals[order].tolist(), strict=True):
        groups[cell] = group
        held += total
        if held >= least:
            group, held = group + 1, 0.0
    return np.minimum(groups, max(group - 1, 0))


def stability_parts(shares: Floats, sizes: Floats) -> Floats:
    """Each cell's part of the PSI of (2, cells) shares from samples of (2, 1) sizes.

    An empty bin counts as half a row or LEAST_SHARE, but never as more than the same bin opposite.
    """
    floor = np.minimum(np.maximum(0.5 / sizes, LEAST_SHARE), shares[::-1])
    before, after = np.where(shares > 0, shares, floor)
    return np.asarray(special.rel_entr(after, before) + special.rel_entr(before, after))


def stability_index(shares: Floats, sizes: Floats) -> float:
    return float(stability_parts(shares, sizes).sum())


def stability_of_counts(before: Floats, after: Floats) -> float:
    cells = np.array([before, after], np.float64)
    sizes = cells.sum(axis=1, keepdims=True)
    return stability_index(cells / sizes, sizes)


def homogeneity_test(cells: Floats) -> tuple[float, float]:
    """Pearson's chi-square and its p-value, with cells joined until each expects enough rows."""
    sizes = cells.sum(axis=1)
    least = _LEAST_EXPECTED * sizes.sum() / sizes.min()
    cells = sum_by_group(cells, pool_small_cells(cells.sum(axis=0), least))
    if cells.shape[1] == 1:
        return 0.0, 1.0
    expected = np.outer(sizes, cells.sum(axis=0)) / sizes.sum()
    statistic = float(((cells - expected) ** 2 / expected).sum())
    return statistic, float(special.chdtrc(cells.shape[1] - 1, statistic))
