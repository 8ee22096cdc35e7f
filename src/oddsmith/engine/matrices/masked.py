"""A matrix with some columns read as zero, which is how coefficients that are held leave a problem."""

from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.matrices.protocol import Matrix


def mask_columns(matrix: Matrix, mask: Floats) -> Matrix:
    """`mask` is 0 for those columns and 1 for the others."""
    return (
        DenseMatrix(matrix.values * mask) if isinstance(matrix, DenseMatrix) else MaskedMatrix(matrix, mask)
    )


@dataclass(frozen=True)
class MaskedMatrix(Matrix):
    inner: Matrix
    mask: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return self.inner.shape

    @property
    def row_bytes(self) -> int:
        return self.inner.row_bytes

    @property
    def gram_cost(self) -> float:
        return self.inner.gram_cost

    def __getitem__(self, rows: slice | Ints) -> "MaskedMatrix":
        return MaskedMatrix(self.inner[rows], self.mask)

    def matvec(self, coefficients: Floats) -> Floats:
        return self.inner.matvec(coefficients * self.mask)

    def transpose_matvec(self, values: Floats) -> Floats:
        return self.inner.transpose_matvec(values) * self.mask

    def gram(self, weights: Floats) -> Floats:
        return self.inner.gram(weights) * np.outer(self.mask, self.mask)

    def row_quadratic(self, form: Floats) -> Floats:
        return self.inner.row_quadratic(form * np.outer(self.mask, self.mask))

    def dense(self, columns: Ints | None = None) -> Floats:
        return self.inner.dense(columns) * (self.mask if columns is None else self.mask[columns])
