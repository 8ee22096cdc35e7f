"""What the engine asks of a matrix."""

from collections.abc import Callable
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
        """Roughly the time of `gram`, in units of `matvec` plus `transpose_matvec`."""

    def __getitem__(self, rows: slice | Ints) -> "Matrix": ...

    def matvec(self, coefficients: Floats) -> Floats:
        """X b: (p,) to (n,), or (K, p) to (K, n)."""

    def transpose_matvec(self, values: Floats) -> Floats:
        """X' v: (n,) to (p,), or (K, n) to (K, p)."""

    def gram(self, weights: Floats) -> Floats:
        """X' diag(weights) X, for weights that are not negative."""

    def row_quadratic(self, form: Floats) -> Floats:
        """x' form x for each row x, for a symmetric form."""

    def dense(self, columns: Ints | None = None) -> Floats:
        """The columns written out. Meant for one block, or for a few columns."""


def sums_by_sweep(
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
    by_row = (
        np.asarray(outcome, np.float64),
        np.ones(count) if weights is None else np.asarray(weights, np.float64),
    )
    loss, gradient = sweep(np.ascontiguousarray(coefficients), variances, *by_row)
    return loss, gradient, matrix.gram(variances) if hessian else None
