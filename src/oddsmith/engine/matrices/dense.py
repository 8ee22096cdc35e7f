"""The plainest kind of matrix: a two-dimensional array under BLAS."""

from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Floats, Ints

# Rows are weighted so many at a time, since a longer copy would leave the cache and fault on fresh pages.
_SCALED_ROWS, _SCALED_CELLS = 2048, 160_000


def _gram(values: Floats) -> Floats:
    return values.T @ values  # NumPy sees the shared buffer and calls syrk.


@dataclass(frozen=True)
class DenseMatrix:
    values: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    @property
    def row_bytes(self) -> int:
        return self.values.itemsize * self.shape[1]

    @property
    def gram_cost(self) -> float:
        return self.shape[1] / 25

    def __getitem__(self, rows: slice | Ints) -> "DenseMatrix":
        return DenseMatrix(self.values[rows])

    def matvec(self, coefficients: Floats) -> Floats:
        return coefficients @ self.values.T

    def transpose_matvec(self, values: Floats) -> Floats:
        return values @ self.values

    def gram(self, weights: Floats) -> Floats:
        roots, step = np.sqrt(weights)[:, None], max(_SCALED_ROWS, _SCALED_CELLS // max(1, self.shape[1]))
        total = _gram(self.values[:step] * roots[:step])
        for start in range(step, len(roots), step):
            total += _gram(self.values[start : start + step] * roots[start : start + step])
        return total

    def row_quadratic(self, form: Floats) -> Floats:
        return np.asarray(np.einsum("ji,ji->i", form @ self.values.T, self.values.T))

    def dense(self, columns: Ints | None = None) -> Floats:
        return self.values if columns is None else self.values[:, columns]
