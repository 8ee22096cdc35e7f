"""Sparse rows with the products of each row's pairs of values, for a search that needs many Gram matrices."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.matrices.sparse import to_csr
from oddsmith.engine.pattern import OnPattern, Pattern, row_pairs
from oddsmith.engine.symmetric import Symmetric


def sparse_rows(matrix: Matrix, layout: Layout) -> Any:
    """As a CSR matrix, with the intercept."""
    from scipy import sparse

    return sparse.hstack([sparse.csr_array(np.ones((matrix.shape[0], 1))), to_csr(matrix, layout)], "csr")


def gram_pattern(rows: Any) -> Pattern:
    is_stored = rows.astype(bool)
    return Pattern.of(is_stored.T @ is_stored)


@dataclass(frozen=True)
class PairMatrix(Matrix):
    """A Gram matrix and the rows' quadratic forms are each one product with `products`: rows by the pattern's cells."""

    values: Any
    products: Any
    pattern: Pattern

    @staticmethod
    def of(rows: Any, pattern: Pattern) -> "PairMatrix":
        from scipy import sparse

        rows = rows.sorted_indices()
        partners, earlier = row_pairs(rows)
        bounds = np.append(0, partners.cumsum())
        cells = pattern.numbers[np.repeat(rows.indices, partners), rows.indices[earlier]] - 1
        stored = (
            np.repeat(rows.data, partners) * rows.data[earlier],
            cells,
            bounds[rows.indptr].astype(np.int32),
        )
        return PairMatrix(rows, sparse.csr_array(stored, (rows.shape[0], pattern.size)), pattern)

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    @property
    def row_bytes(self) -> int:
        return int(self.values.data.nbytes + self.values.indices.nbytes) // self.shape[0] + 1

    @property
    def gram_cost(self) -> float:
        return float(self.products.nnz / (2 * self.values.nnz))

    @property
    def gram_cells(self) -> int:
        return self.pattern.size

    def __getitem__(self, rows: slice | Ints) -> "PairMatrix":
        return PairMatrix(self.values[rows], self.products[rows], self.pattern)

    def matvec(self, coefficients: Floats) -> Floats:
        return np.asarray(self.values @ coefficients.T).T

    def transpose_matvec(self, values: Floats) -> Floats:
        return np.asarray(values @ self.values)

    def gram(self, weights: Floats) -> Floats:
        return np.asarray(self.compact_gram(weights))

    def compact_gram(self, weights: Floats) -> OnPattern:  # type: ignore[override]
        """Not a whole `Symmetric`: it has only what Newton's method and Firth's penalty ask of one."""
        return OnPattern(self.pattern, weights @ self.products)

    def row_quadratic(self, form: Floats) -> Floats:
        return self.compact_quadratic(form)

    def compact_quadratic(self, form: Symmetric | OnPattern) -> Floats:
        """No row reads the form's cells outside the pattern."""
        form = form if isinstance(form, OnPattern) else OnPattern.of(self.pattern, np.asarray(form))
        with_mirror_images = 2 * form.values
        with_mirror_images[self.pattern.diagonal] /= 2
        return np.asarray(self.products @ with_mirror_images)

    def dense(self, columns: Ints | None = None) -> Floats:
        return np.asarray((self.values if columns is None else self.values[:, columns]).toarray())
