"""With more columns than rows, a ridge's solution is a combination of the rows, and is found among those.

Pivoted Cholesky factors X R⁻¹ X' = L L', where R is the ridge. The columns of L under a ridge of 1 then give the
same log-odds at the same penalty, and there are no more of them than rows.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack, solve_triangular

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.array import ArrayMatrix, dense_copy
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.problem import ElasticNet, Problem, require_finite_sums
from oddsmith.engine.rows import MemoryRows
from oddsmith.engine.solvers import costs
from oddsmith.threads import map_in_order

_LEAST_NARROWING = 2.5  # Columns to a row. With fewer, the steps are hardly cheaper.
_MOST_PRICE = 15  # In steps on all the columns. The strongest ridges need about so many.
_TILE_CELLS = 250_000


def is_worth_narrowing(problem: Problem) -> bool:
    assert isinstance(problem.rows, MemoryRows)
    matrix = problem.rows.whole.matrix
    count, width = matrix.shape
    if width < _LEAST_NARROWING * count or not isinstance(matrix, DenseMatrix | ArrayMatrix):
        return False
    kernel = costs.IN_DOUBLE_PRECISION * (costs.dense_gram(width, count) + costs.factor(count))
    return kernel < _MOST_PRICE * costs.iteration(matrix, problem.equations)


@dataclass(frozen=True)
class RowSpace:
    """`narrow` is the same problem in the span of `rows`, whose part of L is `lower`."""

    wide: Problem
    narrow: Problem
    rows: Ints
    lower: Floats

    @staticmethod
    def of(wide: Problem) -> "RowSpace":
        assert isinstance(wide.rows, MemoryRows)
        block = wide.rows.whole
        count, width = block.matrix.shape
        step = max(count, _TILE_CELLS // count)

        def kernel_of(first: int) -> Floats:
            columns = np.arange(first, min(first + step, width))
            scaled = block.matrix.dense(columns)
            scaled *= wide.ridge[columns] ** -0.5
            return scaled @ scaled.T

        kernel = np.asarray(sum(map_in_order(kernel_of, range(1, width, step))))
        require_finite_sums(kernel.diagonal())
        factor, pivots, rank, _ = lapack.dpstrf(kernel.T, lower=1, overwrite_a=1)
        lower = np.tril(factor[:, :rank])
        matrix = DenseMatrix(dense_copy(lower[np.argsort(pivots)], np.zeros(rank)))
        layout = Layout.of_scale(np.append(1.0, np.sqrt((lower**2).mean(axis=0))))
        penalty = ElasticNet.ridge_only(np.append(wide.ridge[0], np.ones(rank)))
        narrow = Problem(
            MemoryRows(replace(block, matrix=matrix)), layout, wide.loss, penalty, wide.intercept
        )
        return RowSpace(wide, narrow, pivots[:rank] - 1, lower[:rank])

    def narrow_point(self, point: Floats) -> Floats:
        """One with the same log-odds."""
        assert isinstance(self.wide.rows, MemoryRows)
        by_equation = self.wide.by_equation(point)
        slopes = np.zeros((len(by_equation), len(self.rows)))
        if by_equation[:, 1:].any():
            log_odds = self.wide.rows.whole.matrix.matvec(by_equation) - by_equation[:, :1]
            slopes = solve_triangular(self.lower, log_odds[:, self.rows].T, lower=True, check_finite=False).T
        return np.hstack([by_equation[:, :1], slopes]).ravel()

    def wide_point(self, point: Floats) -> Floats:
        assert isinstance(self.wide.rows, MemoryRows)
        by_equation, matrix = self.narrow.by_equation(point), self.wide.rows.whole.matrix
        by_row = np.zeros((len(by_equation), matrix.shape[0]))
        by_row[:, self.rows] = solve_triangular(
            self.lower, by_equation[:, 1:].T, "T", True, check_finite=False
        ).T
        slopes = matrix.transpose_matvec(by_row)[:, 1:] / self.wide.ridge[1:]
        return self.wide.project(np.hstack([by_equation[:, :1], slopes]).ravel())
