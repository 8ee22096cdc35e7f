"""The Hessian without its matrix: products with it, approximate inverses, and conjugate gradients."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.matrices.array import ArrayMatrix
from oddsmith.engine.matrices.by_column import ColumnMatrix
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.matrices.sparse import SparseMatrix
from oddsmith.engine.precision import CANCELLATION, TINY, reciprocal
from oddsmith.engine.problem import Problem, require_finite_sums
from oddsmith.engine.rows import Block, MemoryRows, block_slices
from oddsmith.threads import map_in_order, map_threaded

Inverse: TypeAlias = Callable[[Floats], Floats]

_STREAMED_SAMPLE = 50_000  # Rows in memory that stand for a file, which each product would read again.
_MOST_FACTOR_CELLS = 20_000_000  # 160 MB for the factors of all the equations.
_WIDEST_SPARSE_BLOCK = 600  # A wider factor costs more to apply than the sparse rows do.
_CUBE_PER_BYTE = 10_000  # A factor whose width cubed is this many times the rows' bytes costs some 60 passes.
_NARROW = 200  # Columns whose factor costs next to nothing, so that neither few rows nor precision matter.
_SHORT_ROWS = 2  # With more columns than this to a row, a Gram matrix is mostly its ridge.
_ALIKE_VARIANCES = 2  # Equations whose variances are within this factor, as at the start, share a factor.
# Rows drawn for a Gram matrix: at least and at most so many to a column, and between those what costs
# `_GRAM_PASSES` passes. One that takes only `_FREE_PRODUCTS` is always afforded.
_FEWEST_DRAWS, _MOST_DRAWS, _GRAM_PASSES, _FREE_PRODUCTS = 2, 400, 40, 10_000_000
_LEAST_SINGLE_PIVOT, _LEAST_DOUBLE_PIVOT = 1e-4, 1e-15  # Smaller ones are lost in that precision's rounding.
_FIRST_DAMPING, _DAMPING_GROWTH = 1e-14, 10  # From the last digits, and gently: it slows flat directions.
_ROUNDING_DECREMENT = 1e-8  # Of a negligible one. A flat direction would magnify that gradient without limit.
_LEAST_REDUCTION = 10  # Conjugate gradients cut even a negligible decrement by this factor, to measure it.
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

        return problem.project(self._sum_blocks(block_product) + problem.tile(problem.ridge) * vector)

    @cached_property
    def column_squares(self) -> Floats:
        """Each column's curvature by itself, summed over the equations."""
        variances = self.variances.sum(axis=0)
        return np.asarray(self._sum_blocks(lambda block, rows: moments(block.matrix, variances[rows]))[1])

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
        fits_memory = self.problem.equations * width**2 <= _MOST_FACTOR_CELLS
        return fits_memory and width <= max(_SHORT_ROWS * count, _NARROW)

    def preconditioner(self) -> Inverse:
        """An approximate inverse that treats the classes as independent."""
        problem, variances = self.problem, self.variances
        invert = self._block_inverse if self.has_blocks else self._diagonal_inverse
        has_several = problem.equations > 1
        if has_several and (variances.max(axis=0) <= _ALIKE_VARIANCES * variances.min(axis=0)).all():
            inverses = [invert(variances.mean(axis=0))] * problem.equations
        else:
            inverses = map_threaded(invert, variances)

        def inverse(vector: Floats) -> Floats:
            parts = zip(inverses, problem.by_equation(vector), strict=True)
            return problem.project(np.concatenate([solve(part) for solve, part in parts]))

        return inverse

    def _diagonal_inverse(self, variances: Floats) -> Inverse:
        """Exact if the columns, once centred, were uncorrelated."""
        sums, squares = self._sum_blocks(lambda block, rows: moments(block.matrix, variances[rows]))
        require_finite_sums(squares)
        total = max(sums[0] + self.problem.ridge[0], TINY)
        means = sums / total if self.problem.intercept else np.zeros_like(sums)
        spreads = np.maximum(squares - means * sums, CANCELLATION * squares) + self.problem.ridge
        means[0], spreads[0] = 0.0, total
        factors = reciprocal(spreads, TINY)

        def inverse(vector: Floats) -> Floats:
            out: Floats = (vector - means * vector[0]) * factors
            out[0] -= means @ out
            return out

        return inverse

    def _block_inverse(self, variances: Floats) -> Inverse:
        matrix, problem = self.matrix, self.problem
        chosen, weights, row_weight = _informative_rows(variances, matrix.shape[1])

        def complete(gram: Floats) -> Floats:
            # A column that the sample all but missed may still hold about one sampled row's worth.
            unseen = row_weight * problem.layout.scale**2
            if not problem.intercept:
                gram[0, 1:] = gram[1:, 0] = 0.0
            np.fill_diagonal(gram, np.maximum(gram.diagonal(), unseen) + problem.ridge)
            return gram

        if isinstance(matrix, ArrayMatrix) and matrix.shape[1] > _NARROW:
            gram = complete(matrix.gram_of(chosen, weights, np.float32))
            if (rough := _factor(gram, _LEAST_SINGLE_PIVOT)) is not None:
                return inverse_from(rough)
        return damped_inverse(complete(matrix[chosen].gram(weights)))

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
    # An indicator is its own square.
    numbers = matrix.store.layout.numeric if isinstance(matrix, ColumnMatrix) else None
    squares = sums.copy()
    squares[slice(None) if numbers is None else numbers] = weights @ matrix.dense(numbers) ** 2
    return np.array([sums, squares])


def _informative_rows(variances: Floats, width: int) -> tuple[Ints, Floats, float]:
    """Rows drawn at even steps of their summed variance, their weights, and the weight of one draw."""
    count = len(variances)
    affordable = min(_MOST_DRAWS * width, _GRAM_PASSES * count // width)
    draws = max(_FEWEST_DRAWS * width, affordable, _FREE_PRODUCTS // width**2)
    running = np.cumsum(variances)
    if draws >= count or not running[-1] > 0:
        return np.arange(count), variances, 0.0
    share = running[-1] / draws
    chosen = np.unique(np.searchsorted(running, (np.arange(draws) + 0.5) * share))
    return chosen, np.maximum(variances[chosen], share), float(share)


def damped_inverse(gram: Floats) -> Inverse:
    return inverse_from(damped_factor(gram))


def damped_factor(gram: Floats) -> Floats:
    """A Cholesky factor, with no more added to the diagonal, in place, than it takes to find one."""
    require_finite_sums(gram)
    damping = _FIRST_DAMPING
    while (lower := _factor(gram.copy(), _LEAST_DOUBLE_PIVOT)) is None:
        diagonal = gram.diagonal()
        np.fill_diagonal(gram, diagonal * (1 + damping) + TINY + np.where(diagonal <= 0, damping, 0.0))
        damping *= _DAMPING_GROWTH
    return lower


def _factor(gram: Floats, least_pivot: float) -> Floats | None:
    """Overwrites `gram`. None where the columns before some column leave less than `least_pivot` of it."""
    diagonal = gram.diagonal().copy()
    lower, failed = get_lapack_funcs("potrf", (gram,))(gram.T, lower=1, clean=0, overwrite_a=1)
    return None if failed or not (lower.diagonal() ** 2 > least_pivot * diagonal).all() else lower


def inverse_from(lower: Floats) -> Inverse:
    solve = get_blas_funcs("trsv", (lower,))
    return lambda vector: np.asarray(solve(lower, solve(lower, vector, lower=1), lower=1, trans=1), float)
