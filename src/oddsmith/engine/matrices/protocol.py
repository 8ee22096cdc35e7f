"""What the engine asks of a matrix."""

from abc import abstractmethod
from typing import TypeAlias

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.symmetric import Symmetric

# Each row's offset, outcome and weight, where the rows have them.
RowValues: TypeAlias = tuple[Floats | None, Floats, Floats | None]
# A loss, its gradient and perhaps its Hessian.
LossSums: TypeAlias = tuple[float, Floats, Symmetric | None]


class Matrix:
    """n rows by p columns. Where a vector is taken, so is a stack of K vectors, one in each row.

    It is not an `ABC`, whose `isinstance` would show in the time of a small fit.
    """

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @property
    @abstractmethod
    def row_bytes(self) -> int:
        """What one row costs to read, which decides the size of a block."""

    @property
    @abstractmethod
    def gram_cost(self) -> float:
        """Roughly the time of `gram`, in units of `matvec` plus `transpose_matvec`."""

    @abstractmethod
    def __getitem__(self, rows: slice | Ints) -> "Matrix": ...

    @abstractmethod
    def matvec(self, coefficients: Floats) -> Floats:
        """X b: (p,) to (n,), or (K, p) to (K, n)."""

    @abstractmethod
    def transpose_matvec(self, values: Floats) -> Floats:
        """X' v: (n,) to (p,), or (K, n) to (K, p)."""

    @abstractmethod
    def gram(self, weights: Floats) -> Floats:
        """X' diag(weights) X, for weights that are not negative."""

    @abstractmethod
    def row_quadratic(self, form: Floats) -> Floats:
        """x' form x for each row x, for a symmetric form."""

    @abstractmethod
    def dense(self, columns: Ints | None = None) -> Floats:
        """The columns written out. Meant for one block, or for a few columns."""

    # A kind of matrix overrides those of the rest that it can do better.

    @property
    def gram_cells(self) -> int:
        """How many its `compact_gram` stores."""
        return self.shape[1] ** 2

    def compact_gram(self, weights: Floats) -> Symmetric:
        """As `gram`, without the zeros between the levels of an absorbed category."""
        return self.gram(weights)

    def compact_quadratic(self, form: Symmetric) -> Floats:
        """As `row_quadratic`, for a form that is stored as `compact_gram` is."""
        return self.row_quadratic(np.asarray(form))

    def gram_matvec(self, weights: Floats, vector: Floats) -> Floats:
        """X' diag(weights) X vector."""
        return self.transpose_matvec(weights * self.matvec(vector))

    def bernoulli_sums(self, coefficients: Floats, by_row: RowValues, hessian: bool) -> LossSums | None:
        """In one compiled read of the rows, or None where there is no such kernel or it is not in use."""
        return None

    def quick_group_sums(self, groups: Ints, count: int, weights: Floats) -> Floats | None:
        """As `group_sums`, or None where the rows must be written out for that."""
        return None
