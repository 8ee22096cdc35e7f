"""Rows as blocks. Threads, streaming and a cluster are three ways of folding the same function over them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Protocol, TypeVar

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.route import review_route
from oddsmith.threads import map_in_order, single_threaded_blas

T = TypeVar("T")

# A block is read from memory once and from cache after that; smaller ones lose more to Python than they gain.
_BLOCK_BYTES = 6_000_000
_FEWEST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 64, 32_768
# Each block returns a Gram matrix, which must not cost more to clear and add than to fill.
_BYTES_PER_GRAM_CELL, _MOST_WIDENING = 32, 8
_SAMPLE_RUN = 32


@dataclass(frozen=True)
class Block:
    """Some rows. `outcome` is the share of events in each row or, with several classes, the class's index."""

    matrix: Matrix
    outcome: Floats
    weights: Floats | None = None
    offset: Floats | None = None
    # The rows' `SamplingDesign`, which the engine only slices and carries along for the sandwich.
    sampling: Any = None
    # For a likelihood that is a sum over groups, a code for that of each row.
    groups: Ints | None = None

    def __len__(self) -> int:
        return len(self.outcome)

    def __getitem__(self, rows: slice | Ints) -> "Block":
        by_row = self.matrix, self.outcome, self.weights, self.offset, self.sampling, self.groups
        parts: list[Any] = [None if values is None else values[rows] for values in by_row]
        return Block(*parts)

    def row_weights(self) -> Floats:
        return self.weigh(np.ones(len(self)))

    def weigh(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def linear_predictor(self, coefficients: Floats) -> Floats:
        products = self.matrix.matvec(coefficients)
        return products if self.offset is None else products + self.offset


def add(first: Any, second: Any) -> Any:
    """The sum of two numbers, arrays or tuples of them. None stays None."""
    if isinstance(first, tuple):
        return tuple(map(add, first, second))
    return None if first is None else first + second


class Rows(Protocol):
    """All the rows of a problem, wherever they are kept."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def gram_cost(self) -> float:
        """The extra time of a pass that forms a Gram matrix, in passes that do not."""

    def fold(self, function: Callable[[Block], T], combine: Callable[[T, T], T] = add) -> T:
        """`function` of every block, combined in a fixed order so that threads cannot change the result."""

    def sample(self, count: int) -> "MemoryRows":
        """About `count` rows from all over, weighted to stand for all of them."""

    def map_blocks(self, convert: Callable[[Block], Block]) -> "Rows":
        """The same rows with each block changed."""


@dataclass(frozen=True)
class MemoryRows:
    whole: Block

    @property
    def shape(self) -> tuple[int, int]:
        return self.whole.matrix.shape

    @property
    def gram_cost(self) -> float:
        return self.whole.matrix.gram_cost

    @cached_property
    def blocks(self) -> list[Block]:
        slices = block_slices(self.whole.matrix)
        return [self.whole] if len(slices) == 1 else [self.whole[rows] for rows in slices]

    def fold(self, function: Callable[[Block], T], combine: Callable[[T, T], T] = add) -> T:
        review_route()
        with single_threaded_blas():
            if len(self.blocks) == 1:
                return function(self.whole)
            return reduce(combine, map_in_order(function, self.blocks))

    def by_row(self, function: Callable[[Block], Floats]) -> Floats:
        """Per-row results, joined along their last axis."""
        return np.concatenate(self.fold(lambda block: [function(block)]), axis=-1)

    def sample(self, count: int) -> "MemoryRows":
        total, outcome = len(self.whole), self.whole.outcome
        if count >= total:
            return self
        # Short runs at even spacing: single rows would cost a cache line each, long runs would miss sorted levels.
        starts = np.linspace(0, total - _SAMPLE_RUN, max(2, count // _SAMPLE_RUN)).astype(np.intp)
        chosen = (np.maximum(starts, 0)[:, None] + np.arange(min(_SAMPLE_RUN, total))).ravel()
        stands_for = np.full(len(chosen), total / len(chosen))
        # Information comes from the rarer outcome, so where that is scarce all of it is kept.
        sampled_events = np.count_nonzero(outcome[chosen])
        if min(sampled_events, len(chosen) - sampled_events) * total < len(chosen) ** 2 / 2:
            is_rare = (outcome != 0) == (2 * sampled_events < len(chosen))
            rare, common = np.flatnonzero(is_rare), chosen[~is_rare[chosen]]
            chosen = np.concatenate([rare, common])
            stands_for = np.repeat([1.0, (total - len(rare)) / len(common)], [len(rare), len(common)])
        block = self.whole[chosen]
        return MemoryRows(replace(block, weights=block.weigh(stands_for)))

    def map_blocks(self, convert: Callable[[Block], Block]) -> "MemoryRows":
        return MemoryRows(convert(self.whole))


class OneBlock(MemoryRows):
    """A block that must not be divided further, as it may hold groups."""

    @cached_property
    def blocks(self) -> list[Block]:
        return [self.whole]


def block_slices(matrix: Matrix) -> list[slice]:
    """Blocks of equal size, which depends on the matrix alone and never on the number of threads."""
    count = matrix.shape[0]
    rows = min(_BLOCK_BYTES // matrix.row_bytes, _MOST_BLOCK_ROWS)
    widened = min(_BYTES_PER_GRAM_CELL * matrix.gram_cells, _MOST_WIDENING * _BLOCK_BYTES)
    rows = max(rows, _FEWEST_BLOCK_ROWS, widened // matrix.row_bytes)
    blocks = math.ceil(count / rows)
    if blocks > 1:
        blocks += blocks % 2
    rows = max(1, math.ceil(count / max(1, blocks)))
    return [slice(start, start + rows) for start in range(0, max(1, count), rows)]
