"""Rough times of the solvers' parts, in nanoseconds on one core, by which one method is chosen over another.

Only their ratios matter. Work is counted and never timed, so a problem takes the same route in every run.
"""

from oddsmith.arrays import Ints
from oddsmith.engine.matrices.by_column import ColumnMatrix
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.matrices.sparse import SparseMatrix

_ITERATION, _FACTOR, _SCIPY_CALLS = 60_000, 50_000, 400_000  # What Python takes, whatever the size.
_PRODUCT_CALLS = 12_000
_ROW_TERMS = 12  # A row's loss and its derivatives, in one equation.
_COEFFICIENT = 25  # L-BFGS's reading of its secants.
SECANT = 1.2  # One coefficient of one of them.
# A byte of the matrix in both products: with one vector; and with a stack of them, at least and for each.
_DENSE_BYTE, _SPARSE_BYTE = (0.025, 0.06, 0.006), (0.1, 0.1, 0.05)
_COPIED_CELL = 1.0
_PRODUCT, _FACTORED_PRODUCT = 0.012, 0.04  # A multiplication and addition in single precision.
IN_DOUBLE_PRECISION = 2
_SPARSE_VALUE, _SPARSE_PRODUCT = 10, 1.8  # In SciPy's product of two matrices.
# Up to so many coefficients, the few steps that a Hessian takes repay forming and factorising it.
WIDEST_NEWTON = 500
_LARGEST_CACHED = 64_000_000  # Bytes of a matrix, past which reading it twice in a step costs twice.


def is_cached(matrix: Matrix) -> bool:
    return matrix.shape[0] * matrix.row_bytes < _LARGEST_CACHED


def both_products(matrix: Matrix, equations: int) -> float:
    alone, least, each = _SPARSE_BYTE if isinstance(matrix, SparseMatrix | ColumnMatrix) else _DENSE_BYTE
    return matrix.shape[0] * matrix.row_bytes * (alone if equations == 1 else least + each * equations)


def partial_product(matrix: Matrix, columns: Ints, equations: int) -> float:
    """Of the Hessian among these columns, once they have been copied out, with a vector."""
    count = matrix.shape[0]
    if isinstance(matrix, SparseMatrix):
        bounds = matrix.by_column.indptr
        size, (alone, least, each) = 12 * int((bounds[columns] - bounds[columns - 1]).sum()), _SPARSE_BYTE
    else:
        size, (alone, least, each) = 8 * count * len(columns), _DENSE_BYTE
    return _PRODUCT_CALLS + equations * count + size * (alone if equations == 1 else least + each * equations)


def orthant_step(matrix: Matrix, columns: Ints) -> float:
    """One step of orthant-wise L-BFGS in one equation, which makes twice the calls of a plain one."""
    return 2 * (_ITERATION + partial_product(matrix, columns, 1)) + _ROW_TERMS * matrix.shape[0]


def iteration(matrix: Matrix, equations: int) -> float:
    """One step of L-BFGS."""
    count, width = matrix.shape
    return (
        _ITERATION
        + both_products(matrix, equations)
        + equations * (_ROW_TERMS * count + _COEFFICIENT * width)
    )


def dense_gram(rows: float, width: float) -> float:
    """Of rows that are written out for it."""
    return rows * width * (_COPIED_CELL + _PRODUCT * width / 2)


def stored_gram(matrix: Matrix, rows: float, width: int) -> float:
    """Of rows as they are stored, which is the dearer way unless they are mostly zeros or codes."""
    count = matrix.shape[0]
    if isinstance(matrix, SparseMatrix):
        values = matrix.values.nnz / max(1, matrix.values.shape[0])
        return float(_SCIPY_CALLS + rows * values * (_SPARSE_VALUE + _SPARSE_PRODUCT * values) + 3 * width**2)
    if isinstance(matrix, ColumnMatrix):
        return _SCIPY_CALLS + (1 + matrix.gram_cost) * both_products(matrix, 1) * rows / count + 3 * width**2
    return float("inf")


def factor(size: float) -> float:
    return _FACTOR + size**2 * (2 * _COPIED_CELL + _FACTORED_PRODUCT * size / 6)
