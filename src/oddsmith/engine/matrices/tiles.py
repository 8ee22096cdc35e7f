"""The products of a large matrix under NumPy and BLAS: its numbers are written out, some rows at a time."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.matrices.protocol import Matrix

T = TypeVar("T")

# In short tiles the threads wait for each other between NumPy's calls, and long ones leave the cache.
_TILE_CELLS = 1_000_000
_FEWEST_ROWS, _MOST_ROWS = 2048, 32_768


def tile_rows(width: int, cells: int = _TILE_CELLS) -> int:
    """For a tile that holds `width` values of each row, and about so many `cells` at most."""
    return min(max(min(cells, _TILE_CELLS) // width, _FEWEST_ROWS), _MOST_ROWS)


@dataclass(frozen=True)
class Tiles:
    """`write_out` gives some of the `count` rows as a matrix, `longest` of them at most."""

    write_out: Callable[[slice], Matrix]
    count: int
    longest: int

    def map(self, function: Callable[[slice, Matrix], T]) -> Iterator[T]:
        """`function` of each tile and its rows. One tile is freed before the next is written."""
        count = max(1, self.count)
        step = -(-count // -(-count // self.longest))
        for start in range(0, count, step):
            rows = slice(start, min(start + step, self.count))
            yield function(rows, self.write_out(rows))

    def matvec(self, coefficients: Floats) -> Floats:
        return np.concatenate(list(self.map(lambda _, tile: tile.matvec(coefficients))), axis=-1)

    def transpose_matvec(self, values: Floats) -> Floats:
        return np.asarray(sum(self.map(lambda rows, tile: tile.transpose_matvec(values[..., rows]))))

    def gram(self, weights: Floats) -> Floats:
        return np.asarray(sum(self.map(lambda rows, tile: tile.gram(weights[rows]))))

    def row_quadratic(self, form: Floats) -> Floats:
        return np.concatenate(list(self.map(lambda _, tile: tile.row_quadratic(form))))


class TiledMatrix(Matrix):
    """A kind that may have to write out its rows for each product. A pass can write them once for all."""

    @abstractmethod
    def tiles(self, *, gram: bool = False) -> Tiles | None:
        """None where a pass, with or without a Gram matrix, need not write them out."""


def tiles_of(matrix: Matrix, *, gram: bool) -> Tiles | None:
    return matrix.tiles(gram=gram) if isinstance(matrix, TiledMatrix) else None
