"""What the engine asks of a matrix, and the plainest kind: a two-dimensional array under BLAS."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from oddsmith.arrays import Floats, Ints


class Matrix(Protocol):
    """n rows by p columns. Where a vector is taken, so is a stack of K vectors, one in each row."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def row_bytes(self) -> int:
        """What one row costs to read, which decides the size of a block."""

    @property
    def gram_cost(self) -> float:
        """Roughly the time of `gram`, in units of `times` plus `transposed_times`."""

    def __getitem__(self, rows: slice | Ints) -> "Matrix": ...

    def times(self, coefficients: Floats) -> Floats:
        """X b: (p,) to (n,), or (K, p) to (K, n)."""

    def transposed_times(self, values: Floats) -> Floats:
        """X' v: (n,) to (p,), or (K, n) to (K, p)."""

    def gram(self, weights: Floats) -> Floats:
        """X' diag(weights) X, for weights that are not negative."""

    def row_quadratic(self, form: Floats) -> Floats:
        """x' form x for each row x, for a symmetric form."""

    def dense(self, columns: Ints | None = None) -> Floats:
        """The columns written out. Meant for one block, or for a few columns."""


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

    def times(self, coefficients: Floats) -> Floats:
        return coefficients @ self.values.T

    def transposed_times(self, values: Floats) -> Floats:
        return values @ self.values

    def gram(self, weights: Floats) -> Floats:
        scaled = self.values * np.sqrt(weights)[:, None]
        return scaled.T @ scaled  # NumPy sees the shared buffer and calls syrk.

    def row_quadratic(self, form: Floats) -> Floats:
        return np.asarray(np.einsum("ji,ji->i", form @ self.values.T, self.values.T))

    def dense(self, columns: Ints | None = None) -> Floats:
        return self.values if columns is None else self.values[:, columns]


def swept(
    matrix: Matrix,
    sweep: Callable[..., tuple[float, Floats]],
    coefficients: Floats,
    outcome: Floats,
    weights: Floats | None,
    offset: Floats | None,
    hessian: bool,
) -> tuple[float, Floats, Floats | None]:
    """The Bernoulli loss, gradient and Hessian, from a compiled sweep that turns offsets into variances."""
    count = len(outcome)
    variances = np.zeros(count) if offset is None else np.array(offset, np.float64)
    by_row = (np.ones(count) if own is None else np.asarray(own, np.float64) for own in (outcome, weights))
    loss, gradient = sweep(np.ascontiguousarray(coefficients), variances, *by_row)
    return loss, gradient, matrix.gram(variances) if hessian else None
