"""Seeded, stratified splits of individuals into folds, a hold-out or a bootstrap resample.

A row may stand for many individuals, through a frequency weight or trials. They are dealt out one by one:
kept whole, a heavy row would swamp one fold, and divided evenly, it would make each fold a copy of the rest.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from oddsmith.arrays import Floats, Ints
from oddsmith.design.sample import Sample

# Past this many individuals they are not written out, and chance alone keeps the classes' shares.
_MOST_DEALT = 2_000_000
# A fold for each of so many units, such that any run of them is divided fairly.
_Deal: TypeAlias = Callable[[int], Ints]
_Seed: TypeAlias = int | Sequence[int]
_ByRow = TypeVar("_ByRow", bound=NDArray[Any] | None)


@dataclass(frozen=True)
class Cases:
    """Rows divided so that each case has one class.

    Attributes:
        rows: The row that each case comes from; None when that is its position.
        classes: Each case's class, from 0.
        counts: How many individuals each case stands for; None means one each.
    """

    rows: Ints | None
    classes: Ints
    counts: Floats | None

    @staticmethod
    def of(
        outcome: Floats, individuals: Floats | None = None, *, shares: bool = False, whole: bool = True
    ) -> "Cases":
        """`outcome` is each row's class or, with `shares`, the share of its individuals that are events."""
        if not shares or individuals is None:
            return Cases(None, outcome.astype(np.int8), individuals)
        events = np.round(outcome * individuals) if whole else outcome * individuals
        counts = np.column_stack([individuals - events, events])
        rows, classes = np.nonzero(counts)
        return Cases(rows, classes.astype(np.int8), counts[rows, classes])

    @staticmethod
    def of_sample(sample: Sample) -> "Cases":
        shares, whole = sample.sampling.trials is not None, not sample.sampling.has_soft_labels
        return Cases.of(sample.outcome, sample.individuals, shares=shares, whole=whole)

    def __len__(self) -> int:
        return len(self.classes)

    @cached_property
    def individuals(self) -> Floats:
        return np.ones(len(self)) if self.counts is None else self.counts

    def by_case(self, by_row: _ByRow) -> _ByRow:
        return by_row if by_row is None or self.rows is None else cast("_ByRow", by_row[..., self.rows])

    def by_row(self, counts: Floats, row_count: int) -> tuple[Floats, Floats]:
        """The outcome and the individuals of each row, were the cases to have these counts."""
        if self.rows is None:
            return self.classes.astype(np.float64), counts
        individuals = np.bincount(self.rows, counts, row_count).astype(np.float64)
        events = np.bincount(self.rows, counts * self.classes, row_count)
        return events / np.maximum(individuals, 1.0), individuals


@dataclass(frozen=True)
class Folds:
    """A split. `assignment` is each case's one fold, or a (folds, cases) table of how its individuals divide."""

    cases: Cases
    count: int
    assignment: Ints

    def held_out_counts(self, fold: int) -> Floats:
        """How many of each case's individuals are in this fold."""
        if self.assignment.ndim == 2:
            return np.asarray(self.assignment[fold], dtype=np.float64)
        return np.where(self.assignment == fold, self.cases.individuals, 0.0)

    def training(self, fold: int) -> Floats:
        """How many of each case's individuals are in the other folds."""
        return np.asarray(self.cases.individuals - self.held_out_counts(fold))


def stratified_folds(cases: Cases, count: int, seed: _Seed, groups: Ints | None = None) -> Folds:
    """`groups` are codes from 0, by case; each stays in one fold, so few groups mean fewer folds."""
    random = np.random.default_rng(seed)
    if groups is not None:
        count = min(count, int(np.count_nonzero(np.bincount(groups))))

    def deal(size: int) -> Ints:
        if groups is None:
            return np.resize(np.arange(count, dtype=np.int32), size)
        # Groups come sorted by size, so a fixed order would always favour the first fold.
        rounds = np.tile(np.arange(count, dtype=np.int32), (-(-size // count), 1))
        return random.permuted(rounds, axis=1).ravel()[:size]

    return Folds(cases, count, _assign(cases, groups, deal, np.full(count, 1 / count), random))


def stratified_holdout(cases: Cases, share: float, seed: int, groups: Ints | None = None) -> Folds:
    """Fold 0 is the `share` held out."""
    random = np.random.default_rng(seed)

    def deal(size: int) -> Ints:
        taken = np.floor(np.arange(size + 1) * share + random.uniform(0.01, 0.99))
        return np.where(np.diff(taken), 0, 1)

    return Folds(cases, 2, _assign(cases, groups, deal, np.array([share, 1 - share]), random))


def _assign(cases: Cases, groups: Ints | None, deal: _Deal, shares: Floats, random: Generator) -> Ints:
    if groups is not None:
        order = _groups_in_order(cases, groups, random)
        by_group = np.zeros(groups.max() + 1, np.int32)
        by_group[order] = deal(len(order))
        return by_group[groups]
    if cases.counts is None:
        return _assign_by_class(cases.classes, deal, random)
    counts = cases.counts.astype(np.int64)
    if counts.sum() > _MOST_DEALT:
        return random.multinomial(counts, shares).T
    case = np.repeat(np.arange(len(cases)), counts)
    fold = _assign_by_class(cases.classes[case], deal, random).astype(np.int64)
    return np.bincount(fold * len(cases) + case, minlength=len(shares) * len(cases)).reshape(len(shares), -1)


def _assign_by_class(classes: Ints, deal: _Deal, random: Generator) -> Ints:
    order = np.argsort(classes, kind="stable")
    cards = deal(len(classes))
    for of_one_class in np.split(cards, np.bincount(classes).cumsum()[:-1]):
        random.shuffle(of_one_class)
    folds = np.empty_like(cards)
    folds[order] = cards
    return folds


def _groups_in_order(cases: Cases, groups: Ints, random: Generator) -> Ints:
    """By their count of the rarest class, then by size, then at random."""
    weights = cases.individuals
    totals = np.bincount(cases.classes, weights)
    rarest = np.where(totals > 0, totals, np.inf).argmin()
    sizes, rare = np.bincount(groups, weights), np.bincount(groups, weights * (cases.classes == rarest))
    shuffled = random.permutation(np.flatnonzero(sizes))
    return shuffled[np.lexsort((-sizes[shuffled], -rare[shuffled]))]


def bootstrap_counts(cases: Cases, seed: _Seed, groups: Ints | None = None) -> Floats:
    """How often each case is drawn when individuals, or whole groups, are resampled with replacement."""
    random = np.random.default_rng(seed)
    if groups is not None:
        present = np.flatnonzero(sizes := np.bincount(groups))
        draws = np.bincount(random.choice(present, len(present)), minlength=len(sizes))
        return draws[groups] * cases.individuals
    if cases.counts is None:
        return np.bincount(random.integers(len(cases), size=len(cases)), minlength=len(cases)).astype(float)
    total = cases.counts.sum()
    return random.multinomial(int(total), cases.counts / total).astype(np.float64)
