"""A two-dimensional array of float32 or float64, used where it lies, behind an intercept that is never stored."""

from dataclasses import dataclass, replace

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine import kernels
from oddsmith.engine.bernoulli_terms import row_floats
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.dense import DenseMatrix, weighted_sums
from oddsmith.engine.matrices.protocol import LossSums, RowValues
from oddsmith.engine.matrices.tiles import TiledMatrix, Tiles, tile_rows
from oddsmith.engine.route import use_kernels
from oddsmith.threads import map_threaded

_SAMPLED_ROWS = 63
_SEARCHED_CELLS, _FEW_COLUMNS = 500_000, 4
_TILE_ROWS = 1024
_TILE_CELLS = 250_000  # One call writes a tile, so it can be short enough to stay in cache.
_GATHERED_CELLS = 100_000  # Picked out at a time, so that they are centred and scaled in cache.
_LONG_ROW = 256  # Cells. NumPy and BLAS work along so many at full speed.
_MOST_COMPILED_VECTORS = 15  # With more, BLAS is repaid for packing the rows.
_NEAR_ZERO = 300  # Times a column's scale, which costs a product two or three of its sixteen digits.


def array_layout(values: Floats) -> Layout:
    """Medians and half the interquartile ranges of a few rows, or failing that the furthest value."""
    sample = np.sort(values[:: len(values) // _SAMPLED_ROWS | 1].T.astype(np.float64), axis=1)
    count, layout = sample.shape[1], Layout(np.zeros(len(sample) + 1), np.ones(len(sample) + 1))
    centre, scale = layout.centre[1:], layout.scale[1:]
    centre[:], scale[:] = sample[:, count // 2], (sample[:, 3 * count // 4] - sample[:, count // 4]) / 2
    np.copyto(scale, sample[:, -1] - sample[:, 0], where=scale == 0)
    if len(flat := np.flatnonzero(scale == 0)):
        step = max(1, _SEARCHED_CELLS // values.shape[1])
        parts = [values[first : first + step] for first in range(0, len(values), step)]
        # To pick out many columns takes longer than to search them all.
        searched = flat if _FEW_COLUMNS * len(flat) < len(scale) else slice(None)

        def reach_in(part: Floats) -> Floats:
            least, most = _extremes(part[:, searched])
            return np.asarray(np.maximum(most - centre[searched], centre[searched] - least))

        reach = np.zeros(len(scale))
        reach[searched] = np.max(map_threaded(reach_in, parts, threaded=len(parts) > 2), axis=0)
        reach = reach[flat]
        scale[flat] = np.where(reach > 0, reach, 1.0)
    return layout


def _extremes(values: Floats) -> tuple[Floats, Floats]:
    """Each column's least and greatest. Short rows are laid end to end, since NumPy pays for each that it starts."""
    count, width = values.shape
    run = 2 * _LONG_ROW // width
    if run > 1 and count > _LONG_ROW + run and values.flags.c_contiguous:
        whole = count // run * run
        ends = _extremes(values[:whole].reshape(-1, run * width))
        values = np.vstack([np.reshape(ends, (-1, width)), values[whole:]])
    return values.min(axis=0), values.max(axis=0)


def dense_copy(values: Floats, centre: Floats) -> Floats:
    """The intercept and the centred columns, in float64. By column, unless the rows are long and lie together."""
    if values.shape[1] > _LONG_ROW and values.flags.c_contiguous:
        return _fill(np.empty((len(values), values.shape[1] + 1)), values, centre)
    return _fill(np.empty((values.shape[1] + 1, len(values))).T, values, centre)


def _moments(values: Floats, weights: Floats) -> Floats:
    return np.array([weights @ values, weights @ values**2])


def _fill(out: Floats, values: Floats, centre: Floats) -> Floats:
    out[:, 0] = 1.0
    np.subtract(values, centre, out=out[:, 1:])
    return out


@dataclass(frozen=True)
class ArrayMatrix(TiledMatrix):
    """The intercept, then `values` less `centre`.

    Attributes:
        is_near_zero: Whether the centres can be taken off after a product, with no digits lost that matter.
    """

    values: Floats
    centre: Floats
    is_near_zero: bool = False

    @staticmethod
    def of(values: Floats, layout: Layout) -> "ArrayMatrix":
        is_near_zero = bool((np.abs(layout.centre) <= _NEAR_ZERO * layout.scale).all())
        return ArrayMatrix(values, layout.centre[1:], is_near_zero)

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1] + 1

    @property
    def row_bytes(self) -> int:
        return self.values.itemsize * (self.shape[1] - 1)

    @property
    def gram_cost(self) -> float:
        return self.shape[1] / 15

    def __getitem__(self, rows: slice | Ints) -> "ArrayMatrix":
        return replace(self, values=self.values[rows])

    @property
    def suits_blas(self) -> bool:
        """Whether BLAS can take the values where they lie."""
        return self.is_near_zero and self.values.dtype == np.float64 and 8 in self.values.strides

    def _is_compiled(self, vectors: int = 1) -> bool:
        """The kernels serve only C order. They save more where NumPy would copy, or BLAS pack for a stack."""
        if self.suits_blas and vectors > _MOST_COMPILED_VECTORS:
            return False
        unit = "cells_in_place" if self.suits_blas and vectors == 1 else "cells"
        return self.values.flags.c_contiguous and use_kernels("array", **{unit: self.values.size})

    def _tile(self, rows: slice | Ints) -> DenseMatrix:
        chosen = self.values[rows]
        out = np.empty_like(chosen, np.float64, shape=(len(chosen), self.shape[1]))
        return DenseMatrix(_fill(out, chosen, self.centre))

    @property
    def _tiles(self) -> Tiles:
        return Tiles(self._tile, len(self.values), tile_rows(self.shape[1], _TILE_CELLS))

    def tiles(self, *, gram: bool = False) -> Tiles | None:
        return None if (self.suits_blas and not gram) or self._is_compiled() else self._tiles

    def matvec(self, coefficients: Floats) -> Floats:
        slopes = np.ascontiguousarray(coefficients[..., 1:])
        if not self._is_compiled(slopes.size // len(self.centre)):
            if not self.suits_blas:
                return self._tiles.matvec(coefficients)
            intercepts = coefficients[..., 0] - slopes @ self.centre
            return np.asarray(slopes @ self.values.T + intercepts[..., None])
        if slopes.ndim == 2:
            return kernels.array.matvec_stack(self.values, self.centre, slopes) + coefficients[:, :1]
        out = np.full(len(self.values), coefficients[0])
        kernels.array.add_matvec(self.values, self.centre, slopes, out)
        return out

    def bernoulli_sums(self, coefficients: Floats, by_row: RowValues, hessian: bool) -> LossSums | None:
        if not self._is_compiled():
            return None
        variances, _, _ = floats = row_floats(*by_row)
        loss, gradient = kernels.array.sweep(
            self.values, self.centre, np.ascontiguousarray(coefficients), floats
        )
        return loss, gradient, self.gram(variances) if hessian else None

    def transpose_matvec(self, values: Floats) -> Floats:
        total = values.sum(axis=-1, keepdims=True)
        if self._is_compiled(total.size):
            is_stack = values.ndim == 2
            multiply = kernels.array.transpose_matvec_stack if is_stack else kernels.array.transpose_matvec
            products = multiply(self.values, self.centre, np.ascontiguousarray(values))
        elif self.suits_blas:
            products = weighted_sums(values, self.values) - total * self.centre
        else:
            return self._tiles.transpose_matvec(values)
        return np.concatenate([total, products], axis=-1)

    def moments(self, weights: Floats) -> Floats:
        """The first row and the diagonal of the Gram matrix."""
        if self._is_compiled():
            return kernels.array.moments(self.values, self.centre, weights)
        return np.asarray(sum(self._tiles.map(lambda rows, tile: _moments(tile.dense(), weights[rows]))))

    def gram(self, weights: Floats) -> Floats:
        return self.gram_of(np.arange(len(weights)), weights, np.float64)

    def gram_of(self, rows: Ints, weights: Floats, kind: type[np.floating]) -> Floats:
        """The Gram matrix of some rows, in the given precision, with only a tile of them copied at a time."""
        size, roots = self.shape[1], np.sqrt(weights)
        tile = np.empty((min(max(_TILE_ROWS, size), len(rows) or 1), size), kind)
        out = np.zeros((size, size), kind)
        for first in range(0, len(rows), len(tile)):
            part = slice(first, first + len(tile))
            filled = self.scaled_rows(rows[part], roots[part], tile[: len(rows[part])])
            out += weighted_sums(filled.T, filled)
        return out

    def scaled_rows(self, rows: Ints, factors: Floats, out: Floats) -> Floats:
        """Writes some rows to `out`, each times its factor."""
        if use_kernels("array", cells=2 * out.size):
            kernels.array.gather(self.values, self.centre, rows, factors, out)
            return out
        step = max(1, _GATHERED_CELLS // out.shape[1])
        for first in range(0, len(rows), step):
            part = slice(first, first + step)
            filled = _fill(out[part], self.values[rows[part]], self.centre)
            filled *= factors[part, None].astype(out.dtype)
        return out

    def row_quadratic(self, form: Floats) -> Floats:
        return DenseMatrix(self.dense()).row_quadratic(form)

    def dense(self, columns: Ints | None = None) -> Floats:
        if columns is None:
            return dense_copy(self.values, self.centre)
        values, stored = self.values, columns - 1
        chosen = values.take(stored, axis=1) if values.flags.c_contiguous else values[:, stored]
        out = chosen - self.centre[stored]
        out[:, columns == 0] = 1.0
        return out
