"""Symmetric matrices that are zero outside a fixed pattern of cells, as are the Gram matrices of sparse rows.

Columns that share no row with each other are diagonal among themselves, whichever terms they belong to. These
`levels` are eliminated in time that goes by their cells, which leaves a dense factorisation of the `border` alone.
If what they leave is still sparse, it has an `inner` pattern with levels of its own.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Floats, Ints

# A column that meets more than this share of the others costs more to eliminate sparsely than it saves.
_MOST_NEIGHBOURS = 0.1
# Where a dense factor with its inverse takes the cube of its columns: a cell or a pair, and the Python of a round.
_CELL_WORK, _ROUND_WORK = 400, 2e7
MOST_STORED_PAIRS = 8_000_000  # Each takes 12 or 16 bytes, and three times that while they are found.
_MOST_CONGRUENCES = 4  # Kept at a time: those of the searches that run side by side.


def pair_counts(rows: Any) -> Ints:
    """In each row of a CSR matrix. A value makes a pair with itself too."""
    lengths = np.diff(rows.indptr).astype(np.intp)
    return np.asarray(lengths * (lengths + 1) // 2)


def row_pairs(rows: Any) -> tuple[Ints, Ints]:
    """Each value of a CSR matrix goes with those of its row up to itself: how many they are, and their places."""
    row_starts = np.repeat(rows.indptr[:-1], np.diff(rows.indptr))
    partners = np.arange(1, rows.nnz + 1) - row_starts
    return partners, np.arange(partners.sum()) + np.repeat(
        row_starts + partners - partners.cumsum(), partners
    )


def rows_key(rows: Any) -> bytes:
    """Of a CSR matrix, by which to remember a result."""
    return b"".join(part.tobytes() for part in (rows.indptr, rows.indices, rows.data))


class _Corner(NamedTuple):
    """The lower triangle of the border with itself: places among a matrix's values, and `_in_corner`."""

    numbers: Ints
    cells: Ints


class _CrossPairs(NamedTuple):
    """The `row_pairs` of the levels' cells with the border, and the cell of the corner that each pair fills in."""

    bounds: Ints
    earlier: Ints
    cells: Ints

    def triangle(self, values: Floats) -> Any:
        """A value for each pair, as a sparse matrix with a row and a column for each of the levels' cells."""
        return self._by_later(values, self.earlier, len(self.bounds) - 1)

    def fill(self, later: Floats, earlier: Floats, size: int) -> Floats:
        """For each of the corner's cells, the sum of its pairs' products. Both have a value for each level's cell."""
        return np.asarray(later @ self._by_later(earlier.take(self.earlier), self.cells, size))

    def _by_later(self, values: Floats, columns: Ints, width: int) -> Any:
        from scipy import sparse

        return sparse.csr_array((values, columns, self.bounds), (len(self.bounds) - 1, width))


@dataclass(frozen=True, eq=False)
class Pattern:
    """`numbers` is a symmetric CSR matrix that counts the cells from 1. A cell has the number of its mirror image."""

    numbers: Any

    @staticmethod
    def of(is_used: Any) -> "Pattern":
        """From a sparse matrix of booleans. The diagonal is always included."""
        from scipy import sparse

        whole_diagonal = sparse.eye_array(is_used.shape[0], dtype=bool)
        lower = sparse.tril(is_used + whole_diagonal, format="csr").astype(np.int32)
        lower.data[:] = np.arange(1, lower.nnz + 1)
        return Pattern(lower.maximum(lower.T))

    @cached_property
    def size(self) -> int:
        return int(self.numbers.data.max())

    @cached_property
    def diagonal(self) -> Ints:
        """The places of these cells among a matrix's values."""
        return np.asarray(self.numbers.diagonal() - 1)

    @cached_property
    def levels(self) -> Ints:
        """Chosen greedily, from the column that meets the fewest others."""
        starts, neighbours = self.numbers.indptr, self.numbers.indices
        degrees = np.diff(starts)
        is_free, levels = degrees <= _MOST_NEIGHBOURS * len(degrees), []
        for column in np.argsort(degrees, kind="stable").tolist():
            if is_free[column]:
                levels.append(column)
                is_free[neighbours[starts[column] : starts[column + 1]]] = False
        return np.sort(np.array(levels, np.intp))

    @cached_property
    def border(self) -> Ints:
        return np.delete(np.arange(len(self.diagonal)), self.levels)

    @cached_property
    def _among_border(self) -> Any:
        return self.numbers[self.border][:, self.border]

    @cached_property
    def inner(self) -> "Pattern | None":
        """That of the border once the levels are eliminated, if another round would repay its cost."""
        if (dense_work := len(self.border) ** 3) <= _ROUND_WORK:
            return None
        meets = self.numbers[self.levels][:, self.border].astype(bool)
        inner = Pattern.of(self._among_border.astype(bool) + meets.T @ meets)
        pairs = int(pair_counts(inner.cross).sum())
        work = _ROUND_WORK + _CELL_WORK * (inner.size + pairs) + len(inner.border) ** 3
        return inner if work < dense_work and pairs <= MOST_STORED_PAIRS else None

    @cached_property
    def corner_diagonal(self) -> Ints:
        every = np.arange(len(self.border))
        return self._in_corner(every, every)

    @cached_property
    def corner(self) -> _Corner:
        block = self._among_border.tocoo()
        rows, columns = block.coords
        is_lower = rows >= columns
        return _Corner(block.data[is_lower] - 1, self._in_corner(rows[is_lower], columns[is_lower]))

    @cached_property
    def cross(self) -> Any:
        """The places among a matrix's values of the levels' cells with the border, as a CSR matrix."""
        block = self.numbers[self.levels][:, self.border].sorted_indices()
        block.data -= 1
        return block

    @cached_property
    def cross_levels(self) -> Ints:
        return np.repeat(np.arange(len(self.levels)), np.diff(self.cross.indptr))

    @cached_property
    def cross_pairs(self) -> _CrossPairs:
        partners, earlier = row_pairs(self.cross)
        columns = self.cross.indices
        cells = self._in_corner(np.repeat(columns, partners), columns[earlier])
        return _CrossPairs(np.append(0, partners.cumsum()), earlier, cells)

    def congruence(self, rows: Any) -> tuple["Pattern", Any]:
        """That of `rows` @ M @ `rows`.T, and the sparse matrix that takes the values of M to its values."""
        from scipy import sparse

        rows = sparse.csr_array(rows)
        if (found := self._congruences.get(key := rows_key(rows))) is None:
            if len(self._congruences) >= _MOST_CONGRUENCES:
                self._congruences.clear()
            found = self._congruences[key] = self._congruence(rows.T.tocsr())
        return found

    @cached_property
    def _congruences(self) -> dict[bytes, tuple["Pattern", Any]]:
        """A search under constraints asks for the same one at every step."""
        return {}

    def _congruence(self, columns: Any) -> tuple["Pattern", Any]:
        from scipy import sparse

        # Each cell goes to every pair of a row that uses its row and a row that uses its column.
        cells = self.numbers.tocoo()
        left = columns[cells.row].tocoo()
        right = columns[cells.col[left.row]].tocoo()
        is_lower = left.col[right.row] >= right.col
        sources = right.row[is_lower]
        targets = left.col[sources], right.col[is_lower]
        pattern = Pattern.of(
            sparse.coo_array((np.ones(len(sources), bool), targets), (columns.shape[1],) * 2)
        )
        places = pattern.numbers[targets] - 1, cells.data[left.row[sources]] - 1
        factors = left.data[sources] * right.data[is_lower]
        return pattern, sparse.csr_array((factors, places), (pattern.size, self.size))

    def _in_corner(self, rows: Ints, columns: Ints) -> Ints:
        """Places among the values on the inner pattern, or else in a Fortran array."""
        if self.inner is not None and len(rows):
            return np.asarray(self.inner.numbers[rows, columns] - 1, np.intp)
        return rows + columns.astype(np.intp) * len(self.border)


@dataclass(frozen=True, eq=False)
class OnPattern:
    """A value for each cell of a pattern. It is only for a search to add, factorise and solve with."""

    pattern: Pattern
    values: Floats

    @staticmethod
    def of(pattern: Pattern, matrix: Floats) -> "OnPattern":
        numbers, values = pattern.numbers.tocoo(), np.empty(pattern.size)
        values[numbers.data - 1] = matrix[numbers.coords]
        return OnPattern(pattern, values)

    def diagonal(self) -> Floats:
        return self.values[self.pattern.diagonal]

    def plus_diagonal(self, added: Floats) -> "OnPattern":
        values = self.values.copy()
        values[self.pattern.diagonal] += added
        return replace(self, values=values)

    def __add__(self, other: "OnPattern") -> "OnPattern":
        return replace(self, values=self.values + other.values)

    def congruence(self, rows: Any) -> "OnPattern":
        """`rows` @ M @ `rows`.T, for sparse rows."""
        pattern, combinations = self.pattern.congruence(rows)
        return OnPattern(pattern, combinations @ self.values)

    def _as_csr(self) -> Any:
        numbers = self.pattern.numbers
        return type(numbers)((self.values[numbers.data - 1], numbers.indices, numbers.indptr), numbers.shape)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        return np.asarray(self._as_csr().toarray())
