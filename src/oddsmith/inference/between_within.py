"""Degrees of freedom for a random intercept among few groups, by the between-within rule.

What is the same throughout a group is known from the groups alone, whose variance is itself poorly known.
"""

import msgspec
import numpy as np

from oddsmith.arrays import Bools
from oddsmith.design.terms import Design
from oddsmith.engine.grouped_rows import GroupedRows
from oddsmith.engine.optimum import Optimum
from oddsmith.engine.problem import Problem
from oddsmith.errors import OddsmithError
from oddsmith.model.record import Uncertainty

# From this many groups, normal intervals cover well enough.
FEW_GROUPS = 40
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
    problem = optimum.problem
    block, count = _grouped(problem).whole, len(_grouped(problem).runs)
    if count >= FEW_GROUPS:
        return uncertainty
    is_between = _is_between(problem)
    between = count - np.count_nonzero(is_between & problem.is_estimated)
    cases = block.row_weights().sum()
    within = max(between, cases - count - np.count_nonzero(~is_between & problem.is_estimated))
    df = np.append(np.where(is_between, between, within), between)
    return msgspec.structs.replace(uncertainty, df=df.astype(float))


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
