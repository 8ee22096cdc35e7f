"""A penalty or a bound keeps a coefficient finite. The columns that have neither may still separate the classes."""

from dataclasses import replace
from functools import partial

import numpy as np

from oddsmith.arrays import Ints
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.problem import Problem
from oddsmith.engine.rows import Block, Rows
from oddsmith.engine.solvers.existence import SUSPICIOUS_LOG_ODDS, exact_maximum
from oddsmith.engine.solvers.solution import Solution

_MOST_CELLS = 50_000_000  # The free columns are written out for the test.
_SAMPLED_PER_COLUMN = 200


def decide_free_separation(problem: Problem, solution: Solution) -> Solution:
    """The solution, marked as diverging if those columns alone have no optimum."""
    if np.count_nonzero(problem.ridge[1:] + problem.lasso[1:]) == problem.width - 1:
        return solution
    is_free = (problem.ridge == 0) & (problem.lasso == 0)
    if problem.bounds is not None:
        is_free &= ~problem.bounds.holds(solution.coefficients)
    is_free[0] = True
    columns = np.flatnonzero(is_free)
    if len(columns) == 1:
        return solution
    along_free = solution.coefficients * problem.tile(is_free.astype(np.float64))
    if solution.converged and problem.longest_log_odds(along_free) < SUSPICIOUS_LOG_ODDS:
        return solution
    layout = Layout(problem.layout.centre[columns], problem.layout.scale[columns], (), problem.intercept)

    def maximum_on(rows: Rows) -> Solution:
        if len(columns) * max(rows.shape[0], len(columns) * problem.equations**2) > _MOST_CELLS:
            return solution
        narrow = Problem(rows.map_blocks(partial(_only, columns)), layout, problem.loss.with_reference())
        return exact_maximum(narrow, solution)

    # Where a sample that determines every coefficient is not separated, neither are all the rows.
    sampled = maximum_on(problem.source.sample(_SAMPLED_PER_COLUMN * len(columns)))
    if sampled.converged and not sampled.aliased:
        return solution
    if (separation := maximum_on(problem.source).separation) is None:
        return solution
    separation = replace(separation, columns=tuple(columns[list(separation.columns)].tolist()))
    return replace(solution, status="diverging", separation=separation)


def _only(columns: Ints, block: Block) -> Block:
    return replace(block, matrix=DenseMatrix(block.matrix.dense(columns)), offset=None)
