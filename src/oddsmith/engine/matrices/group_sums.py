"""Weighted sums of a matrix's rows within groups, for which no category is written out whole."""

from typing import Any

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.matrices.protocol import Matrix

# A matrix with no faster way is written out for this many cells at a time.
_CELLS = 1_000_000
_CACHED_CELLS = 200_000  # Fewer stay in cache, which pays unless each part then has more sums than rows.
# Up to so many groups, a product with their indicators is the quicker.
_FEW_GROUPS = 12


def group_sums(matrix: Matrix, groups: Ints, count: int, weights: Floats) -> Floats:
    """(k, count, p), from (k, n) weights and each row's group among `count`."""
    if (sums := matrix.quick_group_sums(groups, count, weights)) is not None:
        return sums
    rows, width = matrix.shape
    if count <= _FEW_GROUPS:
        by_group = weights[:, None] * (groups == np.arange(count)[:, None])
        return matrix.transpose_matvec(by_group.reshape(-1, rows)).reshape(-1, count, width)
    from scipy import sparse

    total = np.zeros((len(weights) * count, width))
    step = max(1, min(_CELLS // width, max(_CACHED_CELLS // width, len(total))))
    for start in range(0, rows, step):
        part = slice(start, start + step)
        places = groups[part, None] + count * np.arange(len(weights))
        starts = np.arange(len(places) + 1) * len(weights)
        membership = sparse.csc_array(
            (weights[:, part].T.ravel(), places.ravel(), starts), (len(total), len(places))
        )
        total += membership @ matrix[part].dense()
    return total.reshape(-1, count, width)


def sparse_group_sums(matrix: Any, groups: Ints, count: int, weights: Floats) -> Any:
    """(count, p), from (n,) weights. Only a matrix with an absorbed category has them."""
    return matrix.sparse_group_sums(groups, count, weights)
