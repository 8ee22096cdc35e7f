"""Compressed sparse rows behind an intercept that is never stored. The columns are not centred."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine import kernels
from oddsmith.engine.bernoulli_terms import row_floats
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.matrices.protocol import LossSums, Matrix, RowValues
from oddsmith.engine.matrices.tiles import Tiles, tile_rows
from oddsmith.engine.route import is_large, use_kernels
from oddsmith.threads import map_threaded, thread_count

_MOST_DEALERS = 8  # Each thread that turns rows into columns needs a count of every column.
# Newton's method needs every column's scale. The solvers for wider matrices hardly use them.
_WIDEST_MEASURED = 1500
_SAMPLED_VALUES = 100_000
_PROBED_ROWS = 15
_DENSE_ABOVE = 0.12  # With more of the cells stored, BLAS forms a Gram matrix sooner from them all.
# SciPy takes as long over a stored value as BLAS over eight cells, and below this share the saving repays the search.
_COMPRESSED_BELOW = 0.05
_LEAST_SPARSE_NUMBERS = 500  # With fewer, a fit's few Gram matrices take less time than compressing a table.
_COMPARED_CELLS = 250_000  # At a time, so that the search takes no memory to speak of.
_PASSES_TO_TURN = 100  # On turning rows into columns, the kernels save as much as on so many products.
_PASSES_FOR_MOMENTS = 8  # Likewise. SciPy needs a squared copy of the values, and two reads.
_LEAST_THREADED_PAIRS = 150_000  # Products, which take SciPy over a millisecond.
# Times its range. Such a column all but repeats the intercept, and a Gram matrix loses digits.
_FAR_FROM_ZERO = 4


def sparse_matrix(values: Any, *, in_any_order: bool = False) -> "SparseMatrix":
    """A SciPy matrix as columns 1 onwards. Canonical CSR of float32 or float64 is used where it lies.

    `in_any_order` spares sorting each row, as a vectoriser's would need, which costs some twenty passes. Where a cell
    is then stored twice, `moments` and `squares` are only approximate.
    """
    from scipy import sparse

    rows = sparse.csr_array(values, dtype=np.float32 if values.dtype == np.float32 else np.float64)
    if not in_any_order and not (values if values.format == "csr" else rows).has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return SparseMatrix(rows, 0, rows.shape[0])


def centre_full_columns(matrix: "SparseMatrix") -> tuple["SparseMatrix", Floats]:
    """With the centres taken off. A column far from zero in every row, such as a date, is moved in a copy."""
    values, centre = matrix.csr, np.zeros(matrix.shape[1])
    starts = np.arange(_PROBED_ROWS) * (matrix.shape[0] - 1) // (_PROBED_ROWS - 1)
    probe = [slice(*values.indptr[start : start + 2]) for start in starts.tolist()]
    columns, numbers = (
        np.concatenate([part[row] for row in probe]) for part in (values.indices, values.data)
    )
    full = np.flatnonzero(np.bincount(columns) == _PROBED_ROWS)
    is_full = np.isin(columns, full)
    if not (numbers[is_full] != 1).any():
        return matrix, centre
    seen = numbers[is_full][np.argsort(columns[is_full], kind="stable")].reshape(-1, _PROBED_ROWS).T
    middles, ranges = np.median(seen, axis=0), np.ptp(seen, axis=0)
    is_far = (ranges > 0) & (np.abs(middles) > _FAR_FROM_ZERO * ranges)
    if is_far.any():
        values = sparse_matrix(values).csr
        is_far &= np.bincount(values.indices)[full] == matrix.shape[0]
    if not is_far.any():
        return matrix, centre
    centre[full[is_far] + 1] = middles[is_far]
    moved = type(values)(
        (values.data - centre[1:][values.indices], values.indices, values.indptr), values.shape
    )
    return SparseMatrix(moved, 0, matrix.shape[0]), centre


def compress(values: Floats, centre: Floats) -> "SparseMatrix | None":
    """An array less its `centre`, if that leaves few values, as of indicators or counts, standardised or not."""
    from scipy import sparse

    count, width = values.shape
    probe = values[:: count // _PROBED_ROWS | 1]
    if np.count_nonzero(probe != centre) > _COMPRESSED_BELOW * probe.size:
        return None
    step, room, places = max(1, _COMPARED_CELLS // width), 2 * _COMPRESSED_BELOW * values.size, []
    for first in range(0, count, step):
        places.append(np.flatnonzero(values[first : first + step] != centre) + first * width)
        if (room := room - len(places[-1])) < 0:  # The probe was not typical.
            return None
    cells = np.concatenate(places)
    rows = cells // width
    columns, bounds = cells - rows * width, cells.searchsorted(np.arange(count + 1) * width)
    kind = np.int32 if max(len(cells), count, width) < 2**31 else np.int64
    stored = values[rows, columns] - centre[columns], columns.astype(kind), bounds.astype(kind)
    return SparseMatrix(sparse.csr_array(stored, values.shape), 0, count)


def to_csr(matrix: Matrix, layout: Layout) -> Any:
    """All but the intercept as a SciPy CSR matrix, with no group of indicators written out on the way."""
    from scipy import sparse

    if isinstance(matrix, SparseMatrix):
        return matrix.csr
    longest = tile_rows(1 + len(layout.numeric) + len(layout.groups))
    tiles = Tiles(matrix.__getitem__, matrix.shape[0], longest)
    return sparse.vstack(list(tiles.map(lambda _, tile: _tile_to_csr(tile, layout))), "csr")


def _tile_to_csr(matrix: Matrix, layout: Layout) -> Any:
    from scipy import sparse

    numbers = matrix.dense(layout.numeric).T
    columns, rows = np.divmod(np.flatnonzero(numbers != 0), matrix.shape[0])
    cells = [(numbers[columns, rows], rows, layout.numeric[columns])]
    for group in layout.groups:
        # With each indicator's position as its coefficient, a row's product is the position of its 1.
        positions = np.zeros(layout.width)
        positions[group.start : group.stop] = group
        found = matrix.matvec(positions).astype(np.intp)
        rows = np.flatnonzero(found)
        cells.append((np.ones(len(rows)), rows, found[rows]))
    values, rows, columns = map(np.concatenate, zip(*cells, strict=True))
    places = rows.astype(np.int32), columns.astype(np.int32) - 1
    return sparse.csr_array((values, places), shape=(matrix.shape[0], layout.width - 1))


def has_sparse_numbers(matrix: Matrix, layout: Layout) -> bool:
    """Whether they are many, and nearly all at their centres, as are counts of codes or of words."""
    if len(layout.numeric) < _LEAST_SPARSE_NUMBERS:
        return False
    probe = matrix[np.arange(0, matrix.shape[0], matrix.shape[0] // _PROBED_ROWS | 1)].dense(layout.numeric)
    return bool(np.count_nonzero(probe) <= _COMPRESSED_BELOW * probe.size)


def sparse_layout(matrix: "SparseMatrix") -> Layout:
    """A column's scale is the size of its typical stored value."""
    values, width = matrix.values, matrix.shape[1]
    if width <= _WIDEST_MEASURED and (values.data == 1).all():  # Indicators.
        return Layout.of_scale(np.ones(width))
    stride = 1 if width <= _WIDEST_MEASURED else values.nnz // _SAMPLED_VALUES | 1
    columns, sizes = values.indices[::stride] + 1, np.abs(values.data[::stride])
    totals, counts = np.bincount(columns, sizes, width), np.bincount(columns, sizes > 0, width)
    return Layout(np.zeros(width), np.divide(totals, counts, out=np.ones(width), where=totals > 0))


@dataclass(frozen=True)
class SparseMatrix(Matrix):
    """Rows `start` to `stop` of `values`, so that a block copies nothing."""

    values: Any
    start: int
    stop: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.stop - self.start, self.values.shape[1] + 1

    @property
    def row_bytes(self) -> int:
        return int(12 * self.values.nnz // max(1, self.values.shape[0]) + 8)

    @property
    def gram_cost(self) -> float:
        return self.row_bytes / 60

    @cached_property
    def csr(self) -> Any:
        """These rows as a SciPy matrix."""
        whole = self.values
        if self.shape[0] == whole.shape[0]:
            return whole
        bounds = whole.indptr[self.start : self.stop + 1]
        stored = slice(bounds[0], bounds[-1])
        return _view(
            type(whole),
            (self.shape[0], whole.shape[1]),
            whole.data[stored],
            whole.indices[stored],
            bounds - bounds[0],
        )

    @cached_property
    def halves(self) -> list[tuple["SparseMatrix", slice]]:
        """With their rows, and about as many values in each. They are kept, since SciPy's views take time to make."""
        bounds = self.values.indptr[self.start : self.stop + 1]
        middle = int(bounds.searchsorted(bounds[0] + (bounds[-1] - bounds[0]) // 2))
        return [(self[rows], rows) for rows in (slice(middle), slice(middle, None))]

    @cached_property
    def by_column(self) -> Any:
        """These rows as a SciPy CSC matrix."""
        columns = self._deal_by_column() if self._is_compiled(_PASSES_TO_TURN) else self.csr.tocsc()
        if not self.values.has_canonical_format:
            columns.sum_duplicates()
        return columns

    def _deal_by_column(self) -> Any:
        from scipy import sparse

        count, width = self.shape[0], self.shape[1] - 1
        step = -(-count // min(thread_count(), _MOST_DEALERS))
        parts = [self[first : first + step] for first in range(0, count, step)]
        by_part = map_threaded(lambda part: kernels.sparse.count_columns(*part.arrays[1:], width), parts)
        counts = np.array(by_part)
        bounds = np.append(0, counts.sum(axis=0).cumsum()).astype(self.values.indptr.dtype)
        places = bounds[:-1] + counts.cumsum(axis=0) - counts
        values, rows = np.empty(bounds[-1], self.values.dtype), np.empty(bounds[-1], bounds.dtype)
        map_threaded(
            lambda at: kernels.sparse.deal_by_column(*parts[at].arrays, at * step, places[at], values, rows),
            range(len(parts)),
        )
        return sparse.csc_array((values, rows, bounds), shape=(count, width))

    @cached_property
    def squares(self) -> "SparseMatrix":
        """Each value squared, on the same indices."""
        return SparseMatrix(squared(self.csr), 0, self.shape[0])

    @cached_property
    def _transpose(self) -> Any:
        from scipy import sparse

        rows = self.csr
        return _view(sparse.csc_array, rows.shape[::-1], rows.data, rows.indices, rows.indptr)

    @property
    def arrays(self) -> tuple[Floats, Ints, Ints]:
        """Values, columns and row bounds. Unsigned indices spare compiled loops a test for negative ones."""
        bounds = self.values.indptr[self.start : self.stop + 1]
        return self.values.data, as_unsigned(self.values.indices), as_unsigned(bounds)

    def _is_compiled(self, passes: int = 1, *, gram: bool = False) -> bool:
        """Whether so many reads of the values, or their Gram matrix, go to the kernels."""
        if not is_large(sparse_values=self.values.nnz):
            return False
        products = self._pair_products if gram else 0
        return use_kernels("sparse", sparse_values=passes * self._stored, sparse_products=products)

    @property
    def _stored(self) -> int:
        return int(self.values.indptr[self.stop] - self.values.indptr[self.start])

    @property
    def _pair_products(self) -> int:
        """In a Gram matrix, if the rows are equally long."""
        return self._stored**2 // max(1, self.shape[0])

    def __getitem__(self, rows: slice | Ints) -> "SparseMatrix":
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(self.shape[0])
            return replace(self, start=self.start + start, stop=self.start + stop)
        return SparseMatrix(self.values[rows + self.start], 0, len(rows))

    def matvec(self, coefficients: Floats) -> Floats:
        if not self._is_compiled():
            return np.asarray((self.csr @ coefficients[..., 1:].T).T + coefficients[..., :1])
        multiply = kernels.sparse.matvec if coefficients.ndim == 1 else kernels.sparse.matvec_stack
        return multiply(*self.arrays, np.ascontiguousarray(coefficients.T)).T

    def transpose_matvec(self, values: Floats) -> Floats:
        out = np.zeros((self.shape[1], *values.shape[:-1]))
        out[0] = values.sum(axis=-1)
        if not self._is_compiled():
            out[1:] = self._transpose @ values.T
        else:
            add: Callable[..., None] = kernels.sparse.add_transpose_matvec_stack
            if values.ndim == 1:
                add = kernels.sparse.add_transpose_matvec
            add(*self.arrays, np.ascontiguousarray(values.T), out[1:])
        return out.T

    def bernoulli_sums(self, coefficients: Floats, by_row: RowValues, hessian: bool) -> LossSums | None:
        if not self._is_compiled():
            return None
        variances, _, _ = floats = row_floats(*by_row)
        loss, gradient = kernels.sparse.sweep(*self.arrays, np.ascontiguousarray(coefficients), floats)
        return loss, gradient, self.gram(variances) if hessian else None

    def gram_matvec(self, weights: Floats, vector: Floats) -> Floats:
        if not self._is_compiled():
            return super().gram_matvec(weights, vector)
        return kernels.sparse.gram_matvec(*self.arrays, weights, vector)

    def moments(self, weights: Floats) -> Floats:
        """The first row and the diagonal of the Gram matrix."""
        out = np.zeros((self.shape[1], 2))
        out[0] = weights.sum()
        if not self._is_compiled(_PASSES_FOR_MOMENTS):
            out[1:, 0], out[1:, 1] = self._transpose @ weights, self.squares._transpose @ weights
        else:
            kernels.sparse.add_moments(*self.arrays, weights, out[1:])
        return out.T

    def gram(self, weights: Floats) -> Floats:
        count, width = self.shape
        if self.values.nnz > _DENSE_ABOVE * self.values.shape[0] * width and count:
            return Tiles(lambda rows: DenseMatrix(self[rows].dense()), count, tile_rows(width)).gram(weights)
        out = np.zeros((width, width))
        if not self._is_compiled(gram=True):
            # Each half has a result of its own to write out and add.
            is_shared = self._pair_products > max(_LEAST_THREADED_PAIRS, width**2)
            parts = self.halves if is_shared else [(self, slice(None))]
            for gram in map_threaded(lambda part: part[0]._scipy_gram(weights[part[1]]), parts):
                out[1:, 1:] += gram
        else:
            in_order = self if self.values.has_canonical_format else sparse_matrix(self.csr)
            kernels.sparse.add_lower_gram(*in_order.arrays, weights, out)
            out += np.tril(out, -1).T
        out[0] = out[:, 0] = self.transpose_matvec(weights)
        return out

    def _scipy_gram(self, weights: Floats) -> Floats:
        rows = self.csr
        weighted = rows.data * np.repeat(weights, np.diff(rows.indptr))
        product = self._transpose @ _view(type(rows), rows.shape, weighted, rows.indices, rows.indptr)
        return np.asarray(product.toarray().T)

    def row_quadratic(self, form: Floats) -> Floats:
        inner = self.csr.multiply(self.csr @ form[1:, 1:]).sum(axis=1)
        return np.asarray(inner + 2 * (self.csr @ form[0, 1:]) + form[0, 0])

    def scaled_rows(self, factors: Floats) -> Floats:
        """Written out, each times its factor, in the precision of the factors."""
        rows = self.csr
        values = rows.data.astype(factors.dtype, copy=False) * factors.repeat(np.diff(rows.indptr))
        every: Floats = _view(type(rows), self.shape, values, rows.indices + 1, rows.indptr).toarray()
        every[:, 0] = factors
        return every

    def dense(self, columns: Ints | None = None) -> Floats:
        if columns is None:
            return self.scaled_rows(np.ones(self.shape[0]))
        wanted = np.asarray(columns)
        out = np.ones((self.shape[0], len(wanted)))
        out[:, wanted > 0] = self.csr[:, wanted[wanted > 0] - 1].toarray()
        return out


def _view(kind: Any, shape: tuple[int, int], values: Floats, indices: Ints, bounds: Ints) -> Any:
    """SciPy's constructor would copy arrays that are a small part of longer ones."""
    matrix = kind(shape, dtype=values.dtype)
    matrix.data, matrix.indices, matrix.indptr = values, indices, bounds
    return matrix


def squared(values: Any) -> Any:
    """Each value of an array or of a compressed matrix, whose indices are shared."""
    if isinstance(values, np.ndarray):
        return values**2
    return _view(type(values), values.shape, values.data**2, values.indices, values.indptr)


def as_unsigned(indices: Ints) -> Ints:
    return indices.view(f"u{indices.itemsize}")
