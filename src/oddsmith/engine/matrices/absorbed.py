"""A matrix with one category of many levels, whose Gram matrix is never written out."""

import operator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.matrices.group_sums import group_sums
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.matrices.tiles import TiledMatrix, Tiles, tile_rows, tiles_of
from oddsmith.engine.route import use_kernels
from oddsmith.engine.symmetric import Symmetric, arrowhead, cells, submatrix

# Each row's products with its own level are written out for this many cells at a time.
_CELLS = 200_000
_LEVEL_SUMS_COST = 2.5  # Of summing every column by level, in the units of `gram_cost`.


@dataclass(frozen=True)
class AbsorbedMatrix(TiledMatrix):
    """The category's indicators stand at `span`, among the `others`.

    Attributes:
        slots: For each row, 1 plus its column within the span, or 0 if it has none.
    """

    others: Matrix
    span: range
    slots: Ints

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.slots), self.others.shape[1] + len(self.span)

    @property
    def row_bytes(self) -> int:
        return self.others.row_bytes + self.slots.itemsize

    @property
    def gram_cost(self) -> float:
        return self.others.gram_cost + _LEVEL_SUMS_COST

    @property
    def gram_cells(self) -> int:
        return self.shape[1] * self.others.shape[1]

    def __getitem__(self, rows: slice | Ints) -> "AbsorbedMatrix":
        return replace(self, others=self.others[rows], slots=self.slots[rows])

    def tiles(self, *, gram: bool = False) -> Tiles | None:
        """Where the other columns are written out for each product, so that a pass writes them once."""
        if not (tiles := tiles_of(self.others, gram=gram)):
            return None
        # The sums by level count towards the kernels too.
        use_kernels("column", codes=len(self.slots) * self.others.shape[1] if gram else 0)

        def write_out(rows: slice) -> Matrix:
            return AbsorbedMatrix(tiles.write_out(rows), self.span, self.slots[rows])

        # Each tile's sums have a row for every level, so the tiles are as long as any.
        return Tiles(write_out, tiles.count, tile_rows(self.others.shape[1]))

    def _join(self, by_other: Floats, by_level: Floats) -> Floats:
        start = self.span.start
        return np.concatenate([by_other[..., :start], by_level, by_other[..., start:]], axis=-1)

    def matvec(self, coefficients: Floats) -> Floats:
        start, stop = self.span.start, self.span.stop
        by_slot = coefficients[..., start - 1 : stop].copy()
        by_slot[..., 0] = 0.0
        by_other = np.concatenate([coefficients[..., :start], coefficients[..., stop:]], axis=-1)
        return self.others.matvec(by_other) + by_slot.take(self.slots, axis=-1)

    def transpose_matvec(self, values: Floats) -> Floats:
        by_slot: Any = [
            np.bincount(self.slots, vector, len(self.span) + 1) for vector in np.atleast_2d(values)
        ]
        by_level = np.reshape(by_slot, (*values.shape[:-1], len(self.span) + 1))[..., 1:]
        return self._join(self.others.transpose_matvec(values), by_level)

    def gram(self, weights: Floats) -> Floats:
        return np.asarray(self.compact_gram(weights))

    def compact_gram(self, weights: Floats) -> Symmetric:
        if tiles := self.tiles(gram=True):
            return reduce(operator.add, tiles.map(lambda rows, tile: tile.compact_gram(weights[rows])))
        cross = group_sums(self.others, self.slots, len(self.span) + 1, weights[None])[0, 1:]
        levels = np.arange(self.span.start, self.span.stop)
        return arrowhead(levels, cross[:, 0], cross, self.others.gram(weights))

    def quick_group_sums(self, groups: Ints, count: int, weights: Floats) -> Floats:
        slots = len(self.span) + 1
        places = groups.astype(np.intp) * slots + self.slots
        by_slot: Any = np.reshape(
            [np.bincount(places, row, count * slots) for row in weights], (-1, count, slots)
        )
        return self._join(group_sums(self.others, groups, count, weights), by_slot[..., 1:])

    def sparse_group_sums(self, groups: Ints, count: int, weights: Floats) -> Any:
        from scipy import sparse

        by_other, start = group_sums(self.others, groups, count, weights[None])[0], self.span.start
        by_level = sparse.csr_array((weights, (groups, self.slots)), (count, len(self.span) + 1))[:, 1:]
        before, after = map(sparse.csr_array, (by_other[:, :start], by_other[:, start:]))
        return sparse.hstack([before, by_level, after], "csr")

    def row_quadratic(self, form: Floats) -> Floats:
        return self.compact_quadratic(form)

    def compact_quadratic(self, form: Symmetric) -> Floats:
        """No row is in two levels, so the form's cells between levels are never read."""
        span, width = self.span, self.others.shape[1]
        others = np.delete(np.arange(self.shape[1]), slice(span.start, span.stop))
        cross = cells(form, np.arange(span.start, span.stop), others)
        by_slot = np.pad(2 * cross, [(1, 0), (0, 0)])
        by_slot[1:, 0] += form.diagonal()[span.start : span.stop]  # Column 0 is all ones.
        out = self.others.row_quadratic(np.asarray(submatrix(form, others)))
        step = max(1, _CELLS // width)
        for start in range(0, len(out), step):
            rows = slice(start, start + step)
            out[rows] += np.einsum(
                "ij,ij->i", self.others[rows].dense(), by_slot.take(self.slots[rows], axis=0)
            )
        return out

    def dense(self, columns: Ints | None = None) -> Floats:
        wanted, span = np.arange(self.shape[1]) if columns is None else columns, self.span
        is_level = (span.start <= wanted) & (wanted < span.stop)
        others = wanted[~is_level]
        out = np.empty((len(wanted), len(self.slots)))
        out[~is_level] = self.others.dense(np.where(others < span.start, others, others - len(span))).T
        out[is_level] = wanted[is_level, None] - span.start + 1 == self.slots
        return out.T
