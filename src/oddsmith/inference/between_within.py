"""Degrees of freedom for a random intercept among few groups, by the between-within rule.

What is the same throughout a group is known from the groups alone, whose variance is itself poorly known.
"""

import msgspec
import numpy as np

from oddsmith.engine.grouped_rows import GroupedRows
from oddsmith.engine.optimum import Optimum
from oddsmith.model.record import Uncertainty

# From this many groups, normal intervals cover well enough.
FEW_GROUPS = 40
_ROUNDING = 1e-9


def with_between_within_df(uncertainty: Uncertainty, optimum: Optimum) -> Uncertainty:
    problem = optimum.problem
    assert isinstance(problem.source, GroupedRows)
    block, runs = problem.source.whole, problem.source.runs
    if len(runs) >= FEW_GROUPS:
        return uncertainty
    # Noise that sums to zero in each group is orthogonal to a column only if that is constant in each.
    noise = np.random.default_rng(0).normal(size=len(block))
    noise -= runs.by_row(runs.sums(noise) / runs.sizes)
    overlap = np.abs(block.matrix.transpose_matvec(noise))
    is_between = overlap <= _ROUNDING * problem.layout.scale * np.sqrt(len(block))
    between = max(1, len(runs) - int(problem.is_estimated[is_between].sum()))
    cases = float(block.row_weights().sum())
    within = max(between, cases - len(runs) - int(problem.is_estimated[~is_between].sum()))
    df = np.append(np.where(is_between, between, within), between)
    return msgspec.structs.replace(uncertainty, df=df.astype(float))
