"""What the engine asks of a matrix."""

from typing import Any, Protocol

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.symmetric import Symmetric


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


def compact_gram(matrix: Matrix, weights: Floats) -> Symmetric:
    """As `gram`, without the zeros between the levels of an absorbed category."""
    gram: Symmetric = getattr(matrix, "compact_gram", matrix.gram)(weights)
    return gram


def row_quadratic(matrix: Matrix, form: Symmetric) -> Floats:
    """A matrix that has a `compact_gram` takes its form compact too."""
    taken: Any = form if hasattr(matrix, "compact_gram") else np.asarray(form)
    return matrix.row_quadratic(taken)
