"""Rows for a likelihood that is a sum over groups, and the sums that such likelihoods share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.bernoulli import weighted_bernoulli
from oddsmith.engine.matrices.group_sums import group_sums
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.rows import Block, MemoryRows

# Each row is worked on at several intercepts, so fewer stay in cache than in a plain block.
_BLOCK_ROWS = 25_000
_MOST_MODE_STEPS = 100
_SHORT_RUN = 8  # `reduceat` costs as much to start each run as to add this many rows.


@dataclass(frozen=True)
class GroupedRows(MemoryRows):
    """Each group's rows are adjacent, and in one block."""

    @staticmethod
    def of(block: Block, groups: Ints) -> "GroupedRows":
        block = replace(block, groups=groups)
        firsts = np.sort(groups[Runs.of(groups).starts])
        is_adjacent = (firsts[1:] != firsts[:-1]).all()
        return GroupedRows(block if is_adjacent else block[np.argsort(groups, kind="stable")])

    @cached_property
    def runs(self) -> "Runs":
        return Runs.of(self.whole.groups)

    @cached_property
    def blocks(self) -> list[Block]:
        edges = np.append(self.runs.starts, len(self.whole))
        evenly = np.linspace(0, len(self.whole), 2 * round(len(self.whole) / _BLOCK_ROWS / 2) + 1)
        ends = np.union1d(edges[edges.searchsorted(evenly)], edges[-1]).tolist()
        return [self.whole[start:stop] for start, stop in pairwise(ends)]

    def sample(self, count: int) -> "GroupedRows":
        """Whole groups."""
        if (step := len(self.whole) // count) <= 1:
            return self
        block = self.whole[np.flatnonzero(self.runs.members % step == 0)]
        return GroupedRows(
            replace(block, weights=block.weigh(np.full(len(block), len(self.whole) / len(block))))
        )

    def map_blocks(self, convert: Callable[[Block], Block]) -> "GroupedRows":
        return GroupedRows(convert(self.whole))


@dataclass(frozen=True)
class Runs:
    """Where each group starts among adjacent rows, and how many it has."""

    starts: Ints
    sizes: Ints

    @staticmethod
    def of(groups: Ints | None) -> "Runs":
        assert groups is not None
        starts = np.append(0, np.flatnonzero(groups[1:] != groups[:-1]) + 1)
        return Runs(starts, np.diff(starts, append=len(groups)))

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def members(self) -> Ints:
        return self.by_row(np.arange(len(self)))  # type: ignore[no-any-return]

    def by_row(self, by_group: Any) -> Any:
        return np.repeat(by_group, self.sizes, axis=-1)

    def sums(self, by_row: Any) -> Any:
        if by_row.ndim == 1 and len(by_row) < _SHORT_RUN * len(self):
            return np.bincount(self.members, by_row)
        return np.add.reduceat(by_row, self.starts, axis=-1)


def group_modes(
    log_odds: Floats, block: Block, runs: Runs, tolerance: float, *, sd: float = 1.0, prior: float = 1.0
) -> tuple[Floats, Floats]:
    """Each group's likeliest z, where sd * z is added to its log-odds, and the precision there.

    `prior` is the precision of z beforehand, and `tolerance` is in standard deviations afterwards.
    """
    modes = np.zeros(len(runs))
    for _ in range(_MOST_MODE_STEPS):
        _, residuals, variances = weighted_bernoulli(log_odds + runs.by_row(sd * modes), block)
        precisions = prior + sd**2 * runs.sums(variances) + np.finfo(np.float64).eps
        steps = -(prior * modes + sd * runs.sums(residuals)) / precisions
        # Shortened so, Newton's step never overshoots a logistic loss (Sun and Tran-Dinh, 2019).
        lengths = np.maximum(np.abs(sd * steps), np.finfo(np.float64).tiny)
        modes += steps * (np.log1p(lengths) / lengths)
        if not (steps**2 * precisions).max() > tolerance**2:
            break
    return modes, precisions


def centred_scores(matrix: Matrix, runs: Runs, residuals: Any, means: Floats) -> Any:
    """(nodes, groups, p): each group's score at each intercept, less its mean. `residuals` may be complex."""
    spread = residuals - means
    if not np.iscomplexobj(spread):
        return group_sums(matrix, runs.members, len(runs), spread)
    real, imaginary = (
        group_sums(matrix, runs.members, len(runs), part) for part in (spread.real, spread.imag)
    )
    return real + 1j * imaginary


def score_covariance(scores: Any, shares: Any) -> Floats:
    """Summed over the groups, whose (nodes, groups) `shares` weigh their centred scores.

    The Hessian of a mixture's loss is the mean of its parts' Hessians less this (Louis, 1982).
    """
    scaled = (scores * np.sqrt(shares)[..., None]).reshape(-1, scores.shape[-1])
    return np.asarray((scaled.T @ scaled).real)
