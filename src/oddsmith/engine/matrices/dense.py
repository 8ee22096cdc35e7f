"""The plainest kind of matrix: a two-dimensional array under BLAS."""

from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.threads import blas_multiplies_unpacked

# Rows are weighted so many at a time, since a longer copy would leave the cache and fault on fresh pages.
_SCALED_ROWS, _SCALED_CELLS = 2048, 160_000
# syrk spends its time packing a narrow matrix. OpenBLAS multiplies a few columns by a short run of rows unpacked:
# twice as fast at 20 columns, and a quarter faster at 50. Where it must pack them, syrk is up to a third faster.
WIDEST_IN_PANELS, _PANEL_COLUMNS, _RUN_ROWS = 64, 12, 256
_FEWEST_PANEL_ROWS, _MOST_PANEL_ROWS = 16 * _RUN_ROWS, 64 * _RUN_ROWS
_MOST_UNPACKED = 1_000_000  # Products. So few are multiplied unpacked as they are.
_MOST_LOCKED_CELLS = 500  # NumPy's own threshold.


def weighted_sums(weights: Floats, values: Floats) -> Floats:
    """`weights @ values`, during which other threads can run.

    `@` keeps the interpreter's lock when its result is small, however long the sums. `dot` frees it, but copies
    rows that are part of a larger array. Those are summed in runs, which make a result that is large enough.
    """
    if values.flags.forc:
        return np.asarray(weights.dot(values))
    count, width = values.shape
    runs = _MOST_LOCKED_CELLS // max(1, width * weights.size // max(1, count)) + 1
    if runs == 1 or count < runs * _RUN_ROWS:
        return weights @ values
    length = count // runs
    whole = runs * length
    by_run = weights[..., :whole].reshape(-1, runs, length).transpose(1, 0, 2)
    sums = (by_run @ values[:whole].reshape(runs, length, width)).sum(axis=0)
    return np.asarray(sums.reshape(*weights.shape[:-1], width) + weights[..., whole:] @ values[whole:])


def _gram(values: Floats, weights: Floats) -> Floats:
    if values.size * values.shape[1] <= _MOST_UNPACKED and values.strides[0] == values.itemsize:
        half = weighted_sums(values.T * (weights / 2), values)
        return np.asarray(half + half.T)
    scaled = values * np.sqrt(weights)[:, None]
    return weighted_sums(scaled.T, scaled)  # NumPy sees the shared buffer and calls syrk.


def _gram_in_panels(values: Floats, weights: Floats) -> Floats:
    width, whole = values.shape[1], len(values) // _RUN_ROWS * _RUN_ROWS
    runs = values[:whole].reshape(-1, _RUN_ROWS, width)
    out = _gram(values[whole:], weights[whole:])
    for start in range(0, width, _PANEL_COLUMNS):
        stop = min(start + _PANEL_COLUMNS, width)
        weighted = (values.T[start:stop, :whole] * weights[:whole]).reshape(stop - start, -1, _RUN_ROWS)
        out[start:stop, :stop] += (weighted.transpose(1, 0, 2) @ runs[..., :stop]).sum(axis=0)
    return np.where(np.tri(width, dtype=bool), out, out.T)


@dataclass(frozen=True)
class DenseMatrix(Matrix):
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

    def matvec(self, coefficients: Floats) -> Floats:
        return coefficients @ self.values.T

    def transpose_matvec(self, values: Floats) -> Floats:
        return weighted_sums(values, self.values)

    def gram(self, weights: Floats) -> Floats:
        values, (count, width) = self.values, self.shape
        gram, step = _gram, max(_SCALED_ROWS, _SCALED_CELLS // max(1, width))
        is_narrow_and_long = count >= _FEWEST_PANEL_ROWS and width <= WIDEST_IN_PANELS
        if is_narrow_and_long and values.strides[0] == values.itemsize and blas_multiplies_unpacked():
            gram, step = _gram_in_panels, _MOST_PANEL_ROWS
        total = gram(values[:step], weights[:step])
        for start in range(step, count, step):
            total += gram(values[start : start + step], weights[start : start + step])
        return total

    def row_quadratic(self, form: Floats) -> Floats:
        return np.asarray(np.einsum("ji,ji->i", form @ self.values.T, self.values.T))

    def dense(self, columns: Ints | None = None) -> Floats:
        return self.values if columns is None else self.values[:, columns]
