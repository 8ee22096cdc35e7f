"""Degrees of freedom for a random intercept among few groups, by the between-within rule.

What is the same throughout a group is known from the groups alone, whose variance is itself poorly known.
Maximum likelihood also puts that variance too low, by a group for each such coefficient.
"""

import math

import msgspec
import numpy as np
from scipy.special import stdtr, stdtridf, stdtrit

from oddsmith.arrays import Bools
from oddsmith.design.terms import Design
from oddsmith.engine.grouped_rows import GroupedRows
from oddsmith.engine.optimum import Optimum
from oddsmith.engine.problem import Problem
from oddsmith.errors import OddsmithError
from oddsmith.measures.predictions import Z_95
from oddsmith.model.record import Uncertainty

# Normal 95% intervals stand if they would cover this often. With two such coefficients, that takes 40 groups.
_ENOUGH_COVERAGE = 0.9363
_ROUNDING = 1e-9


def require_spare_groups(optimum: Optimum, design: Design, column: str) -> None:
    """With a coefficient for every group the variance comes out as zero, however much they differ."""
    problem = optimum.problem
    count = len(_grouped(problem).runs)
    if problem.width < count:
        return
    positions = np.flatnonzero(_is_between(problem) & problem.is_estimated)
    if len(positions) >= count:
        names = (name for position in positions if position for name in design.term_at(int(position)).columns)
        raise OddsmithError("groups_told_apart", column=column, columns=[*dict.fromkeys(names)], count=count)


def with_between_within_df(uncertainty: Uncertainty, optimum: Optimum) -> Uncertainty:
    """The spread's own place keeps the groups that are to spare, from which profile limits start."""
    problem = optimum.problem
    block, count = _grouped(problem).whole, len(_grouped(problem).runs)
    if _is_nearly_normal(count, count - problem.width):
        return uncertainty
    is_between = _is_between(problem)
    spare = count - int(np.count_nonzero(is_between & problem.is_estimated))
    if _is_nearly_normal(count, spare):
        return uncertainty
    cases = block.row_weights().sum()
    within = max(spare, cases - count - np.count_nonzero(~is_between & problem.is_estimated))
    df = np.append(np.where(is_between, _matching_df(count, spare), within), spare)
    return msgspec.structs.replace(uncertainty, df=df.astype(float))


def _is_nearly_normal(groups: int, spare: int) -> bool:
    """For normal group means, an estimate over its error is sqrt(groups / spare) times t on `spare`."""
    return spare > 0 and 2 * stdtr(spare, Z_95 * math.sqrt(spare / groups)) - 1 >= _ENOUGH_COVERAGE


def _matching_df(groups: int, spare: int) -> float:
    """Of the plain t that has the same 95% limits as that stretched one."""
    return float(stdtridf(0.975, stdtrit(spare, 0.975) * math.sqrt(groups / spare)))


def _grouped(problem: Problem) -> GroupedRows:
    assert isinstance(problem.source, GroupedRows)
    return problem.source


def _is_between(problem: Problem) -> Bools:
    """Noise that sums to zero in each group is orthogonal to a column only if that is constant in each."""
    block, runs = _grouped(problem).whole, _grouped(problem).runs
    noise = np.random.default_rng(0).normal(size=len(block))
    noise -= runs.by_row(runs.sums(noise) / runs.sizes)
    overlap = np.abs(block.matrix.transpose_matvec(noise))
    return np.asarray(overlap <= _ROUNDING * problem.layout.scale * np.sqrt(len(block)))
