"""The products of a large matrix under NumPy and BLAS: its numbers are written out, some rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.matrices.protocol import Matrix

# A block of rows makes one tile. In smaller ones the threads wait for each other between NumPy's calls.
_TILE_CELLS = 1_000_000
_FEWEST_ROWS, _MOST_ROWS = 2048, 32_768


@dataclass(frozen=True)
class Tiles:
    """`write_out` gives some of the `count` rows as a matrix that holds `width` values for each."""

    write_out: Callable[[slice], Matrix]
    count: int
    width: int

    def __iter__(self) -> Iterator[tuple[slice, Matrix]]:
        most = min(max(_TILE_CELLS // self.width, _FEWEST_ROWS), _MOST_ROWS)
        count = max(1, self.count)
        step = -(-count // -(-count // most))
        for start in range(0, count, step):
            rows = slice(start, min(start + step, self.count))
            yield rows, self.write_out(rows)

    def matvec(self, coefficients: Floats) -> Floats:
        return np.concatenate([tile.matvec(coefficients) for _, tile in self], axis=-1)

    def transpose_matvec(self, values: Floats) -> Floats:
        return np.asarray(sum(tile.transpose_matvec(values[..., rows]) for rows, tile in self))

    def gram(self, weights: Floats) -> Floats:
        return np.asarray(sum(tile.gram(weights[rows]) for rows, tile in self))

    def row_quadratic(self, form: Floats) -> Floats:
        return np.concatenate([tile.row_quadratic(form) for _, tile in self])
