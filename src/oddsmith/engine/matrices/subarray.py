"""Some rows and columns of an array, read in place, for so few products that a copy would cost more."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.matrices.protocol import Matrix

# For a few vectors, OpenBLAS spends half of its time packing the matrix, unless it is given a short run of rows.
RUN_ROWS = 128
_LEAST_WANTED = 0.25  # Of the rows in the runs that hold any. Fewer are sooner copied than read in place.
_GRAM_ROWS = 768  # Copied at a time, so that they stay in the cache.
# Vectors. So few are sooner multiplied in turn, while a run is in the cache, than packed.
_MOST_ONE_BY_ONE = 5


def _in_groups(stack: Floats) -> Floats:
    """(groups, vectors of a group, length), where each group is one call of BLAS."""
    return stack[:, None] if len(stack) <= _MOST_ONE_BY_ONE else stack[None]


def _by_run(stack: Floats) -> Floats:
    """A view of vectors over all the rows: (runs, groups, vectors of a group, rows of a run)."""
    groups = _in_groups(stack)
    return groups.reshape(*groups.shape[:2], -1, RUN_ROWS).transpose(2, 0, 1, 3)


@dataclass(frozen=True)
class Subarray(Matrix):
    """`values` are finite, in C order and in whole runs. The other cells of a run take part with factors of zero."""

    values: Floats
    rows: Ints
    columns: Ints

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    @property
    def row_bytes(self) -> int:
        return DenseMatrix(self.values).row_bytes

    @property
    def gram_cost(self) -> float:
        return DenseMatrix(self.values).gram_cost

    def __getitem__(self, rows: slice | Ints) -> "Subarray":
        return Subarray(self.values, self.rows[rows], self.columns)

    @cached_property
    def _spans(self) -> list[slice]:
        """Of neighbouring runs that hold the rows, or none if they are thinly scattered."""
        is_used = np.bincount(self.rows // RUN_ROWS) > 0
        if len(self.rows) < _LEAST_WANTED * RUN_ROWS * is_used.sum():
            return []
        edges = np.flatnonzero(np.diff(is_used, prepend=False, append=False))
        return [slice(*span) for span in edges.reshape(-1, 2).tolist()]

    def _runs(self, span: slice) -> Floats:
        """(runs, 1, rows of a run, columns)."""
        return self.values.reshape(-1, 1, RUN_ROWS, self.values.shape[1])[span]

    def matvec(self, coefficients: Floats) -> Floats:
        padded = np.zeros((*coefficients.shape[:-1], self.values.shape[1]))
        padded[..., self.columns] = coefficients
        if not self._spans:
            return padded @ self.values[self.rows].T
        stack = np.atleast_2d(padded)
        products = np.empty((len(stack), len(self.values)))
        for span in self._spans:
            runs = self._runs(span).swapaxes(2, 3)
            np.matmul(_in_groups(stack), runs, out=_by_run(products)[span])
        return products.take(self.rows, axis=1).reshape(*coefficients.shape[:-1], -1)

    def transpose_matvec(self, values: Floats) -> Floats:
        if not self._spans:
            return (values @ self.values[self.rows])[..., self.columns]
        spread = np.zeros((values.size // len(self.rows), len(self.values)))
        for whole, part in zip(spread, np.atleast_2d(values), strict=True):
            whole[self.rows] = part
        sums = np.asarray(sum((_by_run(spread)[span] @ self._runs(span)).sum(axis=0) for span in self._spans))
        return sums[..., self.columns].reshape(*values.shape[:-1], -1)

    def gram(self, weights: Floats) -> Floats:
        gram = np.zeros((self.values.shape[1],) * 2)
        for start in range(0, len(self.rows), _GRAM_ROWS):
            some = self.values[self.rows[start : start + _GRAM_ROWS]]
            some *= np.sqrt(weights[start : start + _GRAM_ROWS, None])
            gram += some.T @ some
        return gram[self.columns][:, self.columns]

    def row_quadratic(self, form: Floats) -> Floats:
        return DenseMatrix(self.dense()).row_quadratic(form)

    def dense(self, columns: Ints | None = None) -> Floats:
        return self.values[self.rows].take(self.columns if columns is None else self.columns[columns], axis=1)
