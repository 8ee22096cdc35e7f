"""Approximate inverses of the Hessian: by its diagonal, by a Gram matrix for each class, and by all of it."""

from collections.abc import Callable, Iterator
from functools import cache, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs
from scipy.linalg.blas import daxpy

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.matrices.array import ArrayMatrix
from oddsmith.engine.matrices.dense import WIDEST_IN_PANELS, DenseMatrix
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.matrices.sparse import SparseMatrix
from oddsmith.engine.precision import CANCELLATION, TINY, reciprocal
from oddsmith.engine.problem import Problem, require_finite_sums
from oddsmith.engine.softmax import dense_softmax_hessian
from oddsmith.engine.solvers import costs
from oddsmith.threads import map_in_order

Inverse: TypeAlias = Callable[[Floats], Floats]

_LEAST_SINGLE_PIVOT, _LEAST_DOUBLE_PIVOT = 1e-4, 1e-15  # Smaller ones are lost in that precision's rounding.
_MOST_SINGLE_TRACE = 1e5  # Beside more curvature than this, single precision loses the ridge's.
_LEAST_SINGLE_PRODUCTS = 1_000_000  # A smaller Gram matrix takes no time in double precision either.
_FIRST_DAMPING, _DAMPING_GROWTH = 1e-14, 10  # From the last digits, and gently: it slows flat directions.
_TILE_CELLS = 1_000_000  # Of rows that are written out at a time.
_MOST_COPIED_CELLS = 3_000_000  # Of rows that are written out at once, in single precision.
_LIGHT_SHARE = 0.05  # Of its ridge. A column with less curvature is all but independent of the others.


class RowDraw(NamedTuple):
    """Rows that stand for all in a Gram matrix, their weights, and the weight of one draw. None is every row."""

    rows: Ints | None
    weights: Floats
    share: float


def draw_rows(variances: Floats, share: float) -> RowDraw:
    """A row at every `share` of their summed variance, so that a row with more is sure to be drawn."""
    running = np.cumsum(variances) if share > 0 else np.zeros(1)
    if not running[-1] > share:
        return RowDraw(None, variances, 0.0)
    drawn = (running / share + 0.5).astype(np.intp)
    drawn[1:] -= drawn[:-1].copy()
    rows = (drawn > 0).nonzero()[0]
    return RowDraw(rows, np.maximum(variances[rows], share), share)


def by_class(problem: Problem, inverses: list[Inverse]) -> Inverse:
    """Treats the classes as independent."""
    if len(inverses) == 1 and problem.intercept:
        return inverses[0]

    def inverse(vector: Floats) -> Floats:
        parts = zip(inverses, problem.by_equation(vector), strict=True)
        return problem.project(np.concatenate([solve(part) for solve, part in parts]))

    return inverse


def _around_means(means: Floats, solve: Inverse) -> Inverse:
    """An inverse for the columns as they are, from one for the columns less their means that may overwrite."""

    def inverse(vector: Floats) -> Floats:
        out = solve(daxpy(means, vector.copy(), a=-vector[0]))
        out[0] -= means @ out
        return out

    return inverse


def _means(problem: Problem, sums: Floats) -> tuple[Floats, float]:
    """The columns' means, with 0 for the intercept's, and the intercept's curvature."""
    total = max(float(sums[0]) + problem.ridge[0], TINY)
    means = sums / total if problem.intercept else np.zeros_like(sums)
    means[0] = 0.0
    return means, total


def diagonal_inverse(problem: Problem, sums: Floats, squares: Floats, trust: float = 1.0) -> Inverse:
    """Exact if the columns, once centred, were uncorrelated.

    Where they are not, most directions keep only a share of the diagonal beside their ridge, which is `trust`.
    """
    require_finite_sums(squares)
    means, total = _means(problem, sums)
    spreads = trust * np.maximum(squares - means * sums, CANCELLATION * squares) + problem.ridge
    spreads[0] = trust * total
    factors = reciprocal(spreads, TINY)
    return _around_means(means, lambda vector: np.multiply(vector, factors, out=vector))


def gram_inverse(problem: Problem, matrix: Matrix, draw: RowDraw) -> Inverse:
    """For one equation."""
    count, width = len(draw.weights), matrix.shape[1]

    def complete(gram: Floats, columns: slice | Ints = slice(None)) -> Floats:
        if not problem.intercept:
            gram[0, 1:] = gram[1:, 0] = 0.0
        diagonal = gram.reshape(-1)[:: len(gram) + 1]
        diagonal[:] = completed(diagonal, columns)
        return gram

    def completed(squares: Floats, columns: slice | Ints) -> Floats:
        if draw.share:  # A column that the draw all but missed may still hold about one drawn row's worth.
            squares = np.maximum(squares, draw.share * problem.layout.scale[columns] ** 2)
        return squares + problem.ridge[columns]

    def of_heavy_columns(matrix: ArrayMatrix) -> Inverse | None:
        """Columns that are light beside their ridge, as rare ones are in a class's own rows, need only a diagonal."""
        rows = np.arange(count) if draw.rows is None else draw.rows
        scaled = matrix.scaled_rows(rows, np.sqrt(draw.weights), np.empty((count, width), np.float32))
        squares = np.einsum("ij,ij->j", scaled, scaled)
        is_light = squares < _LIGHT_SHARE * problem.ridge
        is_light[0] = False
        heavy, factors = np.flatnonzero(~is_light), reciprocal(completed(squares, slice(None)), TINY)
        if len(heavy) < width:
            scaled = scaled.take(heavy, axis=1)
        if not (solve := regular_inverse(complete(scaled.T @ scaled, heavy), _LEAST_SINGLE_PIVOT)):
            return None

        def inverse(vector: Floats) -> Floats:
            out = vector * factors
            out[heavy] = solve(vector[heavy])
            return out

        return inverse

    if costs.stored_gram(matrix, count, width) < costs.dense_gram(count, width):
        chosen = matrix if draw.rows is None else matrix[draw.rows]
        return damped_inverse(complete(np.ascontiguousarray(chosen.gram(draw.weights))))
    if isinstance(matrix, ArrayMatrix) and width > WIDEST_IN_PANELS and count * width <= _MOST_COPIED_CELLS:
        with np.errstate(over="ignore", invalid="ignore"):
            rough = of_heavy_columns(matrix)
        return rough or damped_inverse(complete(_dense_gram(matrix, draw, np.float64)))
    return _in_least_precision(lambda kind: complete(_dense_gram(matrix, draw, kind)), count * width**2)


def woodbury_inverse(problem: Problem, matrix: Matrix, draw: RowDraw) -> Inverse:
    """The same by a factor as wide as the rows are many. It needs a ridge on every slope."""
    values = _written_out(matrix, slice(None) if draw.rows is None else draw.rows)
    means, total = _means(problem, draw.weights @ values)
    roots = np.append(0.0, problem.ridge[1:] ** -0.5)
    scaled = np.subtract(values, means, out=np.empty_like(values, np.float32), casting="same_kind")
    scaled *= roots.astype(np.float32)
    scaled *= np.sqrt(draw.weights, dtype=np.float32)[:, None]
    if not np.trace(kernel := scaled @ scaled.T) < _MOST_SINGLE_TRACE:
        scaled = (values - means) * roots * np.sqrt(draw.weights)[:, None]
        kernel = scaled @ scaled.T
    kernel.reshape(-1)[:: len(kernel) + 1] += 1
    solve = inverse_from(damped_factor(kernel))

    def inverse(vector: Floats) -> Floats:
        whitened = (vector * roots).astype(scaled.dtype)
        out: Floats = (whitened - solve(scaled @ whitened).astype(scaled.dtype) @ scaled) * roots
        out[0] = vector[0] / total
        return out

    return _around_means(means, inverse)


def softmax_inverse(problem: Problem, matrix: Matrix, probabilities: Floats, draw: RowDraw) -> Inverse:
    """For all the equations of a symmetric loss together. Here `draw.weights` multiply the rows' Hessians."""
    classes, width = problem.equations, matrix.shape[1]
    others, columns = classes - 1, np.arange(width)
    size = others * width
    shares = probabilities[1:] if draw.rows is None else probabilities[1:].take(draw.rows, axis=1)

    def hessian(kind: Any) -> Floats:
        """Against the first class, where coefficients that sum to zero have this ridge."""

        def of_tile(part: slice, rows: slice | Ints) -> Floats:
            return dense_softmax_hessian(
                _written_out(matrix, rows), draw.weights[part], shares[:, part], kind
            )

        out = np.zeros((size, size), kind)
        for part in _map_tiles(of_tile, draw, size):
            out += part
        blocks = out.reshape(others, width, others, width)
        blocks[:, columns, :, columns] += problem.ridge[:, None, None] * (np.eye(others) - 1 / classes)
        if not problem.intercept:
            out[::width] = out[:, ::width] = 0.0
            blocks[:, 0, :, 0] = np.eye(others)
        return out

    solve = _in_least_precision(hessian, len(draw.weights) * size**2)

    def inverse(vector: Floats) -> Floats:
        out = np.zeros((classes, width))
        out.reshape(-1)[width:] = solve(vector[width:])
        out -= np.add.reduce(out) / classes
        return out.reshape(-1)

    return inverse


def _map_tiles(
    gram_of: Callable[[slice, slice | Ints], Floats], draw: RowDraw, width: int
) -> Iterator[Floats]:
    """For parts of the draw and their rows in the matrix: on threads, unless the results would crowd memory."""
    step = max(width, _TILE_CELLS // width)
    parts = [slice(first, first + step) for first in range(0, len(draw.weights), step)]

    def of_part(part: slice) -> Floats:
        return gram_of(part, part if draw.rows is None else draw.rows[part])

    return map_in_order(of_part, parts) if width**2 <= _TILE_CELLS else map(of_part, parts)


def _written_out(matrix: Matrix, rows: slice | Ints) -> Floats:
    if isinstance(matrix, DenseMatrix):
        by_column = matrix.values.flags.f_contiguous and not isinstance(rows, slice)
        return matrix.values.T.take(rows, axis=1).T if by_column else matrix.values[rows]  # type: ignore[arg-type]
    return matrix[rows].dense()


def _dense_gram(matrix: Matrix, draw: RowDraw, kind: Any) -> Floats:
    if isinstance(matrix, ArrayMatrix):
        return matrix.gram_of(
            np.arange(matrix.shape[0]) if draw.rows is None else draw.rows, draw.weights, kind
        )
    weights = draw.weights.astype(kind)

    def gram_of(part: slice, rows: slice | Ints) -> Floats:
        if isinstance(matrix, SparseMatrix):
            scaled = matrix[rows].scaled_rows(np.sqrt(weights[part]))
        elif matrix.shape[1] <= WIDEST_IN_PANELS:
            return DenseMatrix(_written_out(matrix, rows).astype(kind, copy=False)).gram(weights[part])
        else:
            scaled = _written_out(matrix, rows).astype(kind)
            scaled *= np.sqrt(weights[part, None])
        return scaled.T @ scaled

    return reduce(np.add, _map_tiles(gram_of, draw, matrix.shape[1]))


def _in_least_precision(gram_in: Callable[[Any], Floats], products: int) -> Inverse:
    if products > _LEAST_SINGLE_PRODUCTS:
        with np.errstate(over="ignore", invalid="ignore"):
            if rough := regular_inverse(gram_in(np.float32), _LEAST_SINGLE_PIVOT):
                return rough
    return damped_inverse(gram_in(np.float64))


def damped_inverse(gram: Floats) -> Inverse:
    return inverse_from(damped_factor(gram))


def regular_inverse(gram: Floats, least_pivot: float) -> Inverse | None:
    """Overwrites `gram`. None where some column all but repeats those before it."""
    lower = _factor(gram, least_pivot)
    return None if lower is None else inverse_from(lower)


def damped_factor(gram: Floats) -> Floats:
    """A Cholesky factor, with no more added to the diagonal, in place, than it takes to find one."""
    damping = _FIRST_DAMPING
    while (lower := _factor(gram.copy(), _LEAST_DOUBLE_PIVOT)) is None:
        require_finite_sums(gram)
        diagonal = gram.diagonal()
        np.fill_diagonal(gram, diagonal * (1 + damping) + TINY + np.where(diagonal <= 0, damping, 0.0))
        damping *= _DAMPING_GROWTH
    return lower


@cache
def _routines(kind: Any) -> tuple[Any, Any]:
    return get_lapack_funcs("potrf", dtype=kind), get_blas_funcs("trsv", dtype=kind)


def _factor(gram: Floats, least_pivot: float) -> Floats | None:
    """Overwrites `gram`. None where the columns before some column leave less than `least_pivot` of it."""
    least = least_pivot * gram.diagonal()
    lower, failed = _routines(gram.dtype)[0](gram.T, 1, 0, 1)  # Lower, not cleaned, in place.
    return None if failed or np.count_nonzero(lower.diagonal() ** 2 > least) < len(least) else lower


def inverse_from(lower: Floats) -> Inverse:
    _, solve = _routines(lower.dtype)
    # The stride, offset, lower and transposed go by position: keywords would double a small solve.
    return lambda vector: np.asarray(solve(lower, solve(lower, vector, 1, 0, 1), 1, 0, 1, 1), float)
