"""A two-dimensional array of float32 or float64, used where it lies, behind an intercept that is never stored."""

from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.layout import Layout, centres_and_scales
from oddsmith.engine.matrix import DenseMatrix

_SAMPLED_ROWS = 255
_WIDEST_TILE = 320
_TILE_ROWS = 512


def array_layout(values: Floats) -> Layout:
    centres, scales = centres_and_scales(list(values[:: len(values) // _SAMPLED_ROWS | 1].T))
    return Layout(np.append(0.0, centres), np.append(1.0, scales))


def written_out(values: Floats, centre: Floats) -> Floats:
    """The intercept and the centred columns, in float64."""
    out = np.empty((values.shape[1] + 1, len(values))).T
    out[:, 0] = 1.0
    np.subtract(values, centre, out=out[:, 1:])
    return out


@dataclass(frozen=True)
class ArrayMatrix:
    """The intercept, then `values` less `centre`. Compiled loops serve C order, and BLAS any other."""

    values: Floats
    centre: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1] + 1

    @property
    def row_bytes(self) -> int:
        return self.values.itemsize * self.values.shape[1]

    @property
    def gram_cost(self) -> float:
        return self.shape[1] / 40

    def __getitem__(self, rows: slice | Ints) -> "ArrayMatrix":
        return ArrayMatrix(self.values[rows], self.centre)

    def times(self, coefficients: Floats) -> Floats:
        slopes = np.ascontiguousarray(coefficients[..., 1:])
        if not self.values.flags.c_contiguous:
            return np.asarray(
                slopes @ self.values.T + (coefficients[..., 0] - slopes @ self.centre)[..., None]
            )
        from oddsmith.engine import array_kernels

        multiply = array_kernels.times if slopes.ndim == 1 else array_kernels.times_stack
        out = multiply(self.values, self.centre, slopes)
        out += coefficients[..., :1]
        return out

    def transposed_times(self, values: Floats) -> Floats:
        total = values.sum(axis=-1, keepdims=True)
        if not self.values.flags.c_contiguous:
            return np.concatenate([total, values @ self.values - total * self.centre], axis=-1)
        from oddsmith.engine import array_kernels

        multiply = array_kernels.transposed if values.ndim == 1 else array_kernels.transposed_stack
        return np.concatenate(
            [total, multiply(self.values, self.centre, np.ascontiguousarray(values))], axis=-1
        )

    def moments(self, weights: Floats) -> Floats:
        """The first row and the diagonal of the Gram matrix."""
        from oddsmith.engine import array_kernels

        return array_kernels.moments(np.ascontiguousarray(self.values), self.centre, weights)

    def gram(self, weights: Floats) -> Floats:
        from oddsmith.engine import array_kernels

        size = self.shape[1]
        if size > _WIDEST_TILE:
            return self.gram_of(np.arange(len(weights)), weights, np.float64)
        lower = array_kernels.gram(np.ascontiguousarray(self.values), self.centre, np.sqrt(weights))
        return np.tril(lower[:size, :size]) + np.tril(lower[:size, :size], -1).T

    def gram_of(self, rows: Ints, weights: Floats, kind: type[np.floating]) -> Floats:
        """The Gram matrix of some rows, in the given precision, with only a tile of them copied at a time."""
        from oddsmith.engine import array_kernels

        size, roots = self.shape[1], np.sqrt(weights)
        tile, out = np.empty((max(_TILE_ROWS, size), size), kind), np.zeros((size, size), kind)
        for first in range(0, len(rows), len(tile)):
            part = slice(first, first + len(tile))
            filled = tile[: len(rows[part])]
            array_kernels.gather(self.values, self.centre, rows[part], roots[part], filled)
            out += filled.T @ filled
        return out

    def row_quadratic(self, form: Floats) -> Floats:
        return DenseMatrix(self.dense()).row_quadratic(form)

    def dense(self, columns: Ints | None = None) -> Floats:
        if columns is None:
            return written_out(self.values, self.centre)
        out = self.values[:, columns - 1] - self.centre[columns - 1]
        out[:, columns == 0] = 1.0
        return out
