"""The true Hessian of a few columns: those whose curvature is greatest beside their penalty.

Only among such columns can a direction be far flatter than the diagonal suggests, as the difference of two
timestamps is. In the others the penalty itself keeps the curvature up.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.by_column import ColumnMatrix
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.matrices.sparse import SparseMatrix, sparse_matrix, to_csr
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.problem import ElasticNet, Problem
from oddsmith.engine.softmax import softmax_hessian
from oddsmith.engine.solvers.curvature import Curvature
from oddsmith.engine.solvers.preconditioners import Inverse, damped_factor, inverse_from

_TILE_CELLS = 4_000_000  # Of the chosen columns, written out at a time.
# A Hessian squares the columns, so a smaller Cholesky pivot is largely rounding or damping. The rows still show the
# curvature in that direction, down to a further share, below which the columns are aliased.
UNRESOLVED_PIVOT, _LEAST_MEASURED = 1e-11, 1e-9
_MOST_MEASURED = 30  # Such directions, each of which costs a pass.


@dataclass(frozen=True)
class ExactBlock:
    """`columns` are in order, begin with the intercept, and are taken in every equation."""

    curvature: Curvature
    point: Floats
    columns: Ints

    @staticmethod
    def heaviest(curvature: Curvature, point: Floats, wanted: Bools, size: int) -> "ExactBlock":
        """Of the `wanted` columns, as many as make `size` coefficients."""
        problem = curvature.problem
        columns, room = np.flatnonzero(wanted[1:]) + 1, max(1, size // problem.equations - 1)
        if len(columns) > room:
            penalty = (problem.ridge + problem.lasso**2)[columns]  # Both are in the units of a curvature.
            weight = curvature.column_squares[columns] / np.where(penalty > 0, penalty, 1.0)
            if penalty.any():  # Only the block can prove anything of a column that the penalty spares.
                weight[penalty == 0] = np.inf
            columns = np.sort(columns[np.argpartition(-weight, room)[:room]])
        return ExactBlock(curvature, point, np.append(0, columns))

    @property
    def is_whole(self) -> bool:
        return len(self.columns) == self.curvature.problem.width

    @cached_property
    def places(self) -> Ints:
        """Of its coefficients, among all."""
        problem = self.curvature.problem
        return (np.arange(problem.equations)[:, None] * problem.width + self.columns).ravel()

    @cached_property
    def problem(self) -> Problem:
        """Its columns' penalty and constraints. The rows are still those of all the columns."""
        whole, columns = self.curvature.problem, self.columns
        penalty = ElasticNet(whole.ridge[columns], whole.lasso[columns])
        bounds = whole.bounds and whole.bounds.take(columns)
        return replace(
            whole, layout=Layout.of_scale(whole.layout.scale[columns]), penalty=penalty, bounds=bounds
        )

    @cached_property
    def hessian(self) -> Floats:
        problem, columns = self.curvature.problem, self.columns
        if self.is_whole:
            return problem.hessian(self.point)
        matrix = self.curvature.matrix
        rows = matrix.shape[0] if isinstance(matrix, SparseMatrix) else _TILE_CELLS // len(columns)
        summed = sum(self._of_rows(slice(first, first + rows)) for first in range(0, matrix.shape[0], rows))
        likelihood = Evaluation(0.0, np.zeros(len(self.places)), np.asarray(summed))
        hessian = self.problem.from_likelihood(self.point[self.places], likelihood).hessian
        return np.asarray(hessian)

    def solve(self, vector: Floats) -> Floats:
        """Its inverse times its part of `vector`, and zero elsewhere."""
        return self._inverse(vector)

    @cached_property
    def _inverse(self) -> Inverse:
        return self.inverse_among(np.arange(len(self.places)))

    def inverse_among(self, free: Ints) -> Inverse:
        """As `solve`, with all but these of its coefficients held."""
        problem, places = self.curvature.problem, self.places[free]
        gram = self.hessian[np.ix_(free, free)]
        lower = damped_factor(gram)
        inverse = inverse_from(lower)

        def widen(values: Floats) -> Floats:
            out = np.zeros(problem.size)
            out[places] = values
            return problem.project(out)

        pivots = lower.diagonal() ** 2 / gram.diagonal()
        weak = np.flatnonzero(pivots < UNRESOLVED_PIVOT)
        if not len(weak):
            return lambda vector: widen(inverse(vector[places]))
        weak = weak[np.argsort(-gram.diagonal()[weak])[:_MOST_MEASURED]]
        # The factor gives each of these directions a curvature of 1, which the rows correct.
        units = (np.arange(len(free))[:, None] == weak).astype(np.float64)
        directions = solve_triangular(lower, units, lower=True, trans="T", check_finite=False)
        products = np.array([self.curvature.hessian_product(widen(one))[places] for one in directions.T])
        bends, mixtures = np.linalg.eigh(products @ directions)
        is_real = bends > _LEAST_MEASURED
        axes, corrections = directions @ mixtures[:, is_real], 1 / bends[is_real] - 1
        return lambda vector: widen(inverse(vector[places]) + axes @ (corrections * (vector[places] @ axes)))

    def _of_rows(self, rows: slice) -> Floats:
        curvature = self.curvature
        block = curvature.rows.whole[rows]
        block = replace(block, matrix=self._narrow(block.matrix))
        if curvature.problem.equations == 1:
            return block.matrix.gram(curvature.variances[0, rows])
        return softmax_hessian(block, curvature.probabilities[:, rows])

    def _narrow(self, matrix: Matrix) -> Matrix:
        if len(self.columns) == 1:
            return DenseMatrix(np.ones((matrix.shape[0], 1)))
        if isinstance(matrix, ColumnMatrix):
            matrix = sparse_matrix(to_csr(matrix, self.curvature.problem.layout))
        if isinstance(matrix, SparseMatrix):
            return sparse_matrix(matrix.csr[:, self.columns[1:] - 1])
        return DenseMatrix(matrix.dense(self.columns))
