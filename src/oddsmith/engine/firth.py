"""Firth's (1993) penalised likelihood: the Bernoulli loss less half the log determinant of the information.

With P the hat matrix, h its diagonal, v = p (1 - p) and u = (p - 1/2) x, the Hessian is

    information + sum_i h_i v_i x_i x_i' - sum_ij P_ij² (u_i - u_j) (u_i - u_j)'.

The last sum costs the square of the rows. Over any subset of them it leaves a matrix that is too stiff, never too
soft, and nearly all of it comes from the few rows that lie along a separating boundary.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from oddsmith.arrays import Floats
from oddsmith.engine.bernoulli import bernoulli
from oddsmith.engine.cholesky import Cholesky, cholesky
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.by_column import keeps_codes
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.matrices.pairs import PairMatrix, gram_pattern, sparse_rows
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.pattern import MOST_STORED_PAIRS, pair_counts
from oddsmith.engine.problem import Problem
from oddsmith.engine.rows import Block, MemoryRows, OneBlock, add
from oddsmith.engine.symmetric import Symmetric

# With this many rows to a coefficient the penalty's curvature is too small to repay a second Gram matrix.
AMPLE_ROWS = 500
_VANISHED = 1e-100  # With a pivot this small, products of the covariance would overflow.
# Where the loss is not convex, the first of these shares of the pairs' sum that leaves a positive definite matrix.
_PAIR_SHARES = (1.0, 0.97, 0.8, 0.5)
# More than its time: secant corrections do the most near the optimum, and a new Hessian without pairs adds little.
_STIFF_HESSIAN_COST = 4.0
# In operations at the speed of BLAS: the Python around an evaluation, a row's exponentials, and a pair of its codes.
_CALL_WORK, _ROW_WORK, _CODED_PAIR_WORK = 3e6, 1500, 30
SMALL_WORK = 1e7  # Below this an evaluation is mostly Python, so a Hessian or a better start saves little.
# Likewise: a row's stored pair of values, a pair that an eliminated column fills in, and the Python around them.
_STORED_PAIR_WORK, _FILLED_PAIR_WORK, _SPARSE_CALL_WORK = 150, 300, 5e7
_PROBED_ROWS = 200
_CODES_UNDER_NUMPY = 2  # Times their work on the kernels.
_MOST_WRITTEN_CELLS = 1_500_000  # A larger matrix is shared among threads as it is.
_LEAST_HALVED_WORK = 2e8  # Of an evaluation, for half of each pass to repay handing it to a thread.


class _PairedRows(NamedTuple):
    """Rows of the design, with how much each can add to the sum over pairs, its p - 1/2 and its weighted v."""

    values: Floats
    importance: Floats
    above_half: Floats
    variance: Floats


class _Halves(MemoryRows):
    """Rows that are few enough for one block, but whose Gram matrices take long enough to share."""

    @cached_property
    def blocks(self) -> list[Block]:
        middle = len(self.whole) // 2
        return [self.whole[:middle], self.whole[middle:]]


_PenaltySums = tuple[Floats, Symmetric | None, _PairedRows | None]


@dataclass(frozen=True)
class Firth:
    """Firth's `Objective`. Its Hessian has the pairs among `paired` rows, and is exact if those are all."""

    likelihood: Problem
    paired: int = 0

    @property
    def scale(self) -> Floats:
        return self.likelihood.scale

    @property
    def hessian_cost(self) -> float:
        return 0.0 if self.paired or evaluation_work(self.likelihood) < SMALL_WORK else _STIFF_HESSIAN_COST

    def evaluate(self, coefficients: Floats, hessian: bool) -> Evaluation:
        loss, gradient, information = self.likelihood.evaluate(coefficients, True)
        assert information is not None
        factor = cholesky(information)
        if factor is None or factor.smallest_root() < _VANISHED:
            return Evaluation(np.inf, gradient, information)
        # The pairs would fill in the zeros between an absorbed category's levels.
        rows, paired = self.likelihood.rows, self.paired if hessian and isinstance(factor, Cholesky) else 0
        count, width = rows.shape
        # With stored pairs the search rescales its Hessian, and the information, already factorised, does as well.
        is_stiffened = count < AMPLE_ROWS * width and not has_stored_pairs(self.likelihood)
        augment = bool(paired) or (hessian and is_stiffened)
        in_block = partial(_penalty_sums, coefficients, factor.inverse(), augment, paired)
        pull, extra, chosen = rows.fold(in_block, partial(_add_penalty_sums, paired))
        curvature = information if extra is None else information + extra
        if chosen is not None and isinstance(factor, Cholesky):
            curvature = _less_pairs(np.asarray(curvature), _sum_over_pairs(chosen, factor))
        return Evaluation(
            loss - factor.log_determinant() / 2, gradient + pull, curvature if hessian else None
        )


def with_pseudo_counts(block: Block, leverage: Floats) -> Block:
    """The penalty acts as if each row gained half its leverage in events and half in non-events."""
    weights = block.row_weights() + leverage
    events = block.weigh(block.outcome) + leverage / 2
    outcome = np.divide(events, weights, out=np.zeros(len(block)), where=weights > 0)
    return replace(block, outcome=outcome, weights=weights)


def likelihood_work(problem: Problem) -> float:
    """About how many arithmetic operations the plain loss and its gradient take."""
    return problem.rows.shape[0] * (_ROW_WORK + 4.0 * _full_columns(problem))


def _full_columns(problem: Problem) -> int:
    """An absorbed category costs as much as one."""
    absorbed = problem.layout.absorbed
    return problem.width if absorbed is None else problem.layout.width - len(absorbed) + 1


def evaluation_work(problem: Problem) -> float:
    """The same for Firth's. It goes by the shape alone, so that it is one number however the rows are held."""
    count, width, layout = problem.rows.shape[0], _full_columns(problem), problem.layout
    by_row = 3 * width**2
    if keeps_codes(count, width, len(layout.numeric), len(layout.groups)):
        by_row = min(by_row, _CODED_PAIR_WORK * (1 + len(layout.numeric) + len(layout.groups)) ** 2)
    return _CALL_WORK + count * (2 * _ROW_WORK + by_row) + 2.0 * problem.width * width**2


def in_quickest_form(problem: Problem) -> Problem:
    """The same likelihood on a matrix that repays its making over Firth's many evaluations, if there is one."""
    rows = problem.source
    if not isinstance(rows, MemoryRows) or evaluation_work(problem) <= _SPARSE_CALL_WORK:
        return problem
    if (matrix := _with_pairs(problem, rows.whole.matrix) or _written_out(problem)) is None:
        return problem
    is_halved = isinstance(matrix, DenseMatrix) and evaluation_work(problem) >= _LEAST_HALVED_WORK
    source = (_Halves if is_halved else OneBlock)(replace(rows.whole, matrix=matrix))
    return Problem(source, Layout.of_scale(problem.scale), problem.loss)


def has_stored_pairs(problem: Problem) -> bool:
    return isinstance(problem.source, MemoryRows) and isinstance(problem.source.whole.matrix, PairMatrix)


def _with_pairs(problem: Problem, matrix: Matrix) -> PairMatrix | None:
    """A probe of the rows first spares most problems the search for their pattern."""
    count, basis = matrix.shape[0], problem.basis.sparse_matrix
    spare_work = evaluation_work(problem) - _SPARSE_CALL_WORK
    most_pairs = min(spare_work / _STORED_PAIR_WORK, MOST_STORED_PAIRS)
    probe = matrix[np.arange(0, count, count // _PROBED_ROWS | 1)]
    if count * pair_counts(sparse_rows(probe, problem.layout) @ basis).mean() > most_pairs:
        return None
    values = sparse_rows(matrix, problem.layout) @ basis
    if (stored := pair_counts(values).sum()) > most_pairs:
        return None
    pattern = gram_pattern(values)
    filled = pair_counts(pattern.cross).sum()
    work = _STORED_PAIR_WORK * stored + _FILLED_PAIR_WORK * filled + len(pattern.border) ** 3
    return PairMatrix.of(values, pattern) if work <= spare_work and filled <= MOST_STORED_PAIRS else None


def _written_out(problem: Problem) -> DenseMatrix | None:
    """Under NumPy, the pairs of dozens of small categories take longer than BLAS does over their indicators."""
    rows, (count, width) = problem.rows, problem.rows.shape
    assert isinstance(rows, MemoryRows)
    is_near = 3 * count * width**2 <= _CODES_UNDER_NUMPY * evaluation_work(problem)
    is_written = isinstance(rows.whole.matrix, DenseMatrix)
    if not (len(rows.blocks) == 1 if is_written else is_near and count * width <= _MOST_WRITTEN_CELLS):
        return None
    return DenseMatrix(rows.whole.matrix.dense())


def _penalty_sums(
    coefficients: Floats, covariance: Symmetric, augment: bool, paired: int, block: Block
) -> _PenaltySums:
    _, above_half, variance = bernoulli(block.linear_predictor(coefficients), np.full(len(block), 0.5))
    spread, weighted = np.maximum(block.matrix.compact_quadratic(covariance), 0.0), block.weigh(variance)
    leverage = weighted * spread
    pull = block.matrix.transpose_matvec(leverage * above_half)
    extra = block.matrix.compact_gram(leverage * variance) if augment else None
    if not paired:
        return pull, extra, None
    # A row's squares in the hat matrix add up to h, of which h² is its own.
    importance = leverage * (1 - leverage) * spread
    top = np.argsort(-importance)[:paired]
    return (
        pull,
        extra,
        _PairedRows(block.matrix[top].dense(), importance[top], above_half[top], weighted[top]),
    )


def _add_penalty_sums(paired: int, first: _PenaltySums, second: _PenaltySums) -> _PenaltySums:
    pull, extra = add(first[:2], second[:2])
    if first[2] is None or second[2] is None:
        return pull, extra, None
    both = _PairedRows(*map(np.concatenate, zip(first[2], second[2], strict=True)))
    top = np.argsort(-both.importance)[:paired]
    return pull, extra, _PairedRows(*(part[top] for part in both))


def _sum_over_pairs(rows: _PairedRows, information: Cholesky) -> Floats:
    scaled = rows.values.T * np.sqrt(rows.variance)
    whitened = solve_triangular(information.lower, scaled, lower=True, check_finite=False)
    laplacian = whitened.T @ whitened
    laplacian *= -laplacian
    laplacian[np.diag_indices_from(laplacian)] -= laplacian.sum(axis=1)
    pulls = rows.values * rows.above_half[:, None]
    return np.asarray(2 * pulls.T @ (laplacian @ pulls))


def _less_pairs(stiff: Floats, pairs: Floats) -> Floats:
    softer = (stiff - share * pairs for share in _PAIR_SHARES)
    return next((matrix for matrix in softer if cholesky(matrix) is not None), stiff)
