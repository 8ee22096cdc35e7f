"""The Hessian without its matrix: products with it, approximate inverses, and conjugate gradients."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import iadd

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.matrices.array import ArrayMatrix
from oddsmith.engine.matrices.by_column import ColumnMatrix
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.matrices.sparse import SparseMatrix
from oddsmith.engine.problem import Problem
from oddsmith.engine.route import review_route
from oddsmith.engine.rows import Block, MemoryRows, block_slices
from oddsmith.engine.solvers import costs
from oddsmith.engine.solvers.preconditioners import (
    Inverse,
    RowDraw,
    by_class,
    diagonal_inverse,
    draw_rows,
    gram_inverse,
)
from oddsmith.threads import map_in_order, map_threaded, single_threaded_blas

_STREAMED_SAMPLE = 50_000  # Rows in memory that stand for a file, which each product would read again.
MOST_FACTOR_CELLS = 20_000_000  # 160 MB for the factors of all the equations.
_WIDEST_SPARSE_BLOCK = 600  # A wider factor costs more to apply than the sparse rows do.
_CUBE_PER_BYTE = 10_000  # A factor whose width cubed is this many times the rows' bytes costs some 60 passes.
_NARROW = 200  # Columns whose factor costs next to nothing, so that neither few rows nor precision matter.
_SHORT_ROWS = 2  # With more columns than this to a row, a Gram matrix is mostly its ridge.
_ALIKE_VARIANCES = 2  # Equations whose variances are within this factor, as at the start, share a factor.
# Rows drawn for a Gram matrix: at least and at most so many to a column, and between those what costs
# `_GRAM_PASSES` passes. One that takes only `_FREE_PRODUCTS` is always afforded.
_FEWEST_DRAWS, _MOST_DRAWS, _GRAM_PASSES, _FREE_PRODUCTS = 3, 400, 40, 10_000_000
_ROUNDING_DECREMENT = 1e-8  # Of a negligible one. A flat direction would magnify that gradient without limit.
_LEAST_REDUCTION = 10  # Conjugate gradients cut even a negligible decrement by this factor, to measure it.
_LEAST_THREADED = 500_000  # Nanoseconds, for both products.
_SQUARED_CELLS = 40_000  # They stay in cache.
_MOST_PRODUCTS = 1000  # An unfinished step still descends.


@dataclass(frozen=True)
class Curvature:
    """The Hessian at a point. `variances` is the weighted p (1 - p), with a row for each row of coefficients."""

    problem: Problem
    rows: MemoryRows
    probabilities: Floats
    variances: Floats

    @staticmethod
    def at(problem: Problem, point: Floats) -> "Curvature":
        rows = problem.rows if isinstance(problem.rows, MemoryRows) else problem.rows.sample(_STREAMED_SAMPLE)
        probabilities, variances = rows.by_row(partial(problem.loss.probabilities_and_variances, point))
        return Curvature(problem, rows, probabilities, variances)

    @property
    def matrix(self) -> Matrix:
        return self.rows.whole.matrix

    @cached_property
    def _parts(self) -> list[tuple[Block, slice]]:
        return list(zip(self.rows.blocks, block_slices(self.matrix), strict=True))

    def _sum_blocks(self, function: Callable[[Block, slice], Floats]) -> Floats:
        return np.asarray(sum(map_in_order(lambda part: function(*part), self._parts)))

    def hessian_product(self, vector: Floats) -> Floats:
        """For a vector that is already projected."""
        problem = self.problem

        def block_product(block: Block, rows: slice) -> Floats:
            probabilities, variances = self.probabilities[:, rows], self.variances[:, rows]
            return problem.loss.hessian_product(block, probabilities, variances, vector)

        return problem.project(self._sum_blocks(block_product) + problem.tiled_ridge * vector)

    @cached_property
    def column_squares(self) -> Floats:
        """Each column's curvature by itself, summed over the equations."""
        return np.asarray(self.moments(self.variances.sum(axis=0))[1])

    def moments(self, variances: Floats) -> Floats:
        """The first row and the diagonal of the Gram matrix under these weights."""
        if _is_quick(self.rows, 1):
            return moments(self.matrix, variances)
        return reduce(iadd, _map_parts(lambda part, at: moments(part, variances[at]), self.rows))

    @property
    def has_blocks(self) -> bool:
        """Whether a Gram matrix for each class is worth forming."""
        count, width = self.rows.shape
        if isinstance(self.matrix, SparseMatrix):
            return width <= _WIDEST_SPARSE_BLOCK
        # Codes make a pass cheap however many levels there are, unless it reads a file.
        has_cheap_passes = isinstance(self.matrix, ColumnMatrix) and self.rows is self.problem.rows
        if has_cheap_passes and width**3 > max(
            _WIDEST_SPARSE_BLOCK**3, _CUBE_PER_BYTE * count * self.matrix.row_bytes
        ):
            return False
        fits_memory = self.problem.equations * width**2 <= MOST_FACTOR_CELLS
        return fits_memory and width <= max(_SHORT_ROWS * count, _NARROW)

    def preconditioner(self) -> Inverse:
        """An approximate inverse that treats the classes as independent."""
        problem, matrix = self.problem, self.matrix
        if self.has_blocks:
            return self.by_class(
                lambda one: gram_inverse(problem, matrix, _informative_rows(one, matrix.shape[1]))
            )
        return self.by_class(lambda one: diagonal_inverse(problem, *self.moments(one)))

    def by_class(self, invert: Callable[[Floats], Inverse], *, threaded: bool = True) -> Inverse:
        """`invert` takes the variances of one equation."""
        problem, variances = self.problem, self.variances
        if len(variances) > 1 and (variances.max(axis=0) <= _ALIKE_VARIANCES * variances.min(axis=0)).all():
            return by_class(problem, [invert(variances.mean(axis=0))] * len(variances))
        return by_class(problem, map_threaded(invert, variances, threaded=threaded))

    def newton_step(
        self,
        gradient: Floats,
        inverse: Inverse,
        accuracy: float,
        negligible: float,
        most_products: int = _MOST_PRODUCTS,
    ) -> Floats:
        """Conjugate gradients, until the decrement left is `accuracy` of the whole, or is `negligible`."""
        step, residual = np.zeros_like(gradient), -gradient
        direction = inverse(residual)
        left = first = float(residual @ direction)
        if first <= _ROUNDING_DECREMENT * negligible:
            return direction
        for _ in range(most_products):
            product = self.hessian_product(direction)
            if not (bend := float(direction @ product)) > 0:
                return step if step.any() else direction
            step += left / bend * direction
            residual = residual - left / bend * product
            scaled = inverse(residual)
            before, left = left, float(residual @ scaled)
            if left <= max(accuracy * first, min(negligible, first / _LEAST_REDUCTION)):
                break
            direction = scaled + left / before * direction
        return step


def moments(matrix: Matrix, weights: Floats) -> Floats:
    """The first row and the diagonal of the Gram matrix."""
    if isinstance(matrix, ArrayMatrix | SparseMatrix):
        return matrix.moments(weights)
    sums = matrix.transpose_matvec(weights)
    if isinstance(matrix, DenseMatrix):
        squares = np.zeros_like(sums)
        for rows, columns, part in _squared_tiles(matrix.values):
            squares[columns] += weights[rows] @ part
        return np.array([sums, squares])
    # An indicator is its own square.
    numbers = matrix.store.layout.numeric if isinstance(matrix, ColumnMatrix) else None
    squares, values = sums.copy(), matrix.dense(numbers)
    squares[slice(None) if numbers is None else numbers] = weights @ (values * values)
    return np.array([sums, squares])


def _is_quick(rows: MemoryRows, equations: int) -> bool:
    """Whether a product is over before threads would have been handed their parts."""
    return costs.both_products(rows.whole.matrix, equations) < _LEAST_THREADED


def _parts(rows: MemoryRows) -> list[tuple[Matrix, slice]]:
    """The matrix in pieces for the threads, with their rows."""
    matrix = rows.whole.matrix
    if len(rows.blocks) > 1:
        return list(zip((block.matrix for block in rows.blocks), block_slices(matrix), strict=True))
    # Long rows make one large block, for the sake of its Gram matrix.
    if isinstance(matrix, SparseMatrix):
        return list(matrix.halves)
    middle = matrix.shape[0] // 2
    return [(matrix[part], part) for part in (slice(middle), slice(middle, matrix.shape[0]))]


def _map_parts(function: Callable[[Matrix, slice], Floats], rows: MemoryRows) -> Iterator[Floats]:
    review_route()
    with single_threaded_blas():
        yield from map_in_order(lambda part: function(*part), _parts(rows))


def _squared_tiles(values: Floats) -> Iterator[tuple[slice, slice, Floats]]:
    """Rows, columns and their squares: a few at a time, since fresh memory for all costs more than the squaring."""
    if not values.flags.c_contiguous and values.flags.f_contiguous:
        yield from ((rows, columns, part.T) for columns, rows, part in _squared_tiles(values.T))
        return
    step = _SQUARED_CELLS // values.shape[1] + 1
    for first in range(0, len(values), step):
        yield slice(first, first + step), slice(None), np.square(values[first : first + step])


def matvec(rows: MemoryRows, stack: Floats) -> Floats:
    """(equations, p) to (equations, n), by blocks on threads."""
    vectors = stack[0] if len(stack) == 1 else stack
    if _is_quick(rows, len(stack)):
        products = rows.whole.matrix.matvec(vectors)
    else:
        products = np.concatenate(list(_map_parts(lambda part, _: part.matvec(vectors), rows)), axis=-1)
    return np.ascontiguousarray(products).reshape(len(stack), -1)


def transpose_matvec(rows: MemoryRows, stack: Floats) -> Floats:
    """(equations, n) to (equations, p), likewise."""
    vectors = stack[0] if len(stack) == 1 else stack
    if _is_quick(rows, len(stack)):
        return rows.whole.matrix.transpose_matvec(vectors).reshape(len(stack), -1)
    products = _map_parts(lambda part, at: part.transpose_matvec(vectors[..., at]), rows)
    return np.reshape(reduce(iadd, products), (len(stack), -1))


def row_lengths(rows: MemoryRows, metrics: Callable[[Floats], Floats]) -> Floats:
    """Each row's sum of squares under each stack of weights that `metrics` makes of the columns' sums of squares."""
    matrix = rows.whole.matrix
    if isinstance(matrix, DenseMatrix):
        weights = metrics(np.einsum("ij,ij->j", matrix.values, matrix.values))
        lengths = np.zeros((len(weights), len(matrix.values)))
        for some, columns, part in _squared_tiles(matrix.values):
            lengths[:, some] += weights[:, columns] @ part.T
        return lengths
    weights = metrics(rows.fold(lambda block: moments(block.matrix, np.ones(len(block))))[1])
    return rows.by_row(partial(_weighted_squares, weights))


def _weighted_squares(weights: Floats, block: Block) -> Floats:
    matrix = block.matrix
    if isinstance(matrix, SparseMatrix):
        return matrix.squares.matvec(weights)
    if isinstance(matrix, ColumnMatrix):  # An indicator is its own square.
        numbers, of_indicators = matrix.store.layout.numeric, weights.copy()
        of_indicators[:, numbers] = 0.0
        return matrix.matvec(of_indicators) + weights[:, numbers] @ (matrix.dense(numbers) ** 2).T
    return weights @ (matrix.dense() ** 2).T


def _informative_rows(variances: Floats, width: int) -> RowDraw:
    count = len(variances)
    affordable = min(_MOST_DRAWS * width, _GRAM_PASSES * count // width)
    draws = max(_FEWEST_DRAWS * width, affordable, _FREE_PRODUCTS // width**2)
    return draw_rows(variances, float(variances.sum()) / draws if draws < count else 0.0)
