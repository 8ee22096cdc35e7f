"""The engine's `Rows` over parts that are kept elsewhere and encoded afresh in each pass."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from oddsmith.design.encoding import encode
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design
from oddsmith.engine.layout import Layout
from oddsmith.engine.rows import Block, MemoryRows, add
from oddsmith.fitting.job import Job
from oddsmith.fitting.large.parts import Part
from oddsmith.fitting.model_matrix import block_of

T = TypeVar("T")


class Store(Protocol):
    def fold(self, function: Callable[[Part], T], combine: Callable[[T, T], T]) -> T:
        """One pass: `function` of every part that has rows, combined in order."""


@dataclass(frozen=True)
class Encoder:
    """Makes blocks of a part. Rows whose lots are below `held_out` get no weight."""

    job: Job
    mean_weight: float
    design: Design
    layout: Layout
    held_out: float = 0.0
    conversions: tuple[Callable[[Block], Block], ...] = ()

    def sample(self, part: Part) -> Sample:
        return part.rows(self.job.outcome, self.job.plan, self.mean_weight)

    def block(self, sample: Sample) -> Block:
        return block_of(encode(self.design, sample.columns, len(sample)).matrix(self.layout), sample)

    def fold(self, function: Callable[[Block], T], combine: Callable[[T, T], T], part: Part) -> T:
        block = self.block(self.sample(part))
        if self.held_out:
            block = replace(block, weights=block.weigh((part.lots >= self.held_out).astype(np.float64)))
        for convert in self.conversions:
            block = convert(block)
        return MemoryRows(block).fold(function, combine)


@dataclass(frozen=True)
class PartRows:
    """`drawn` is a random sample of the rows, weighted to stand for all."""

    store: Store
    encoder: Encoder
    count: int
    drawn: MemoryRows

    @property
    def shape(self) -> tuple[int, int]:
        return self.count, self.drawn.shape[1]

    @property
    def gram_cost(self) -> float:
        return 0.0  # A pass costs so much that each should make the most of its rows.

    def fold(self, function: Callable[[Block], T], combine: Callable[[T, T], T] = add) -> T:
        return self.store.fold(partial(self.encoder.fold, function, combine), combine)

    def sample(self, count: int) -> MemoryRows:
        # The best start saves a pass, so the whole sample is used however few rows were asked for.
        return self.drawn

    def map_blocks(self, convert: Callable[[Block], Block]) -> "PartRows":
        encoder = replace(self.encoder, conversions=(*self.encoder.conversions, convert))
        return replace(self, encoder=encoder, drawn=self.drawn.map_blocks(convert))
