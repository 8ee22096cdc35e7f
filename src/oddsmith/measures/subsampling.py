"""Seeded samples of rows, which bound the work and the memory however many rows there are."""

from dataclasses import dataclass, field
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.sample import Sample


def some_rows(count: int, most: int, seed: int = 0) -> Ints:
    """The positions of at most `most` of the rows, in order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False, shuffle=False))


def balanced_rows(sample: Sample, most: int, seed: int) -> tuple[Ints, Floats]:
    """At most so many rows, as evenly from each class as can be, and the share that is taken of each class."""
    if sample.sampling.trials is not None:  # A row then holds both classes.
        return some_rows(len(sample), most, seed), np.full(2, min(1.0, most / len(sample)))
    random = np.random.default_rng(seed)
    classes = max(2, int(sample.outcome.max()) + 1)
    members = [np.flatnonzero(sample.outcome == index) for index in range(classes)]
    chosen, shares = [], np.ones(classes)
    # The rarest first, so that the others can use the room that they leave.
    for done, index in enumerate(np.argsort(list(map(len, members)), kind="stable")):
        count = min(len(members[index]), most // (classes - done))
        chosen.append(random.choice(members[index], count, replace=False, shuffle=False))
        most -= count
        shares[index] = count / len(members[index]) if count else 1.0
    return np.sort(np.concatenate(chosen)), shares


class _Divisible(Protocol):
    def __len__(self) -> int: ...

    def take(self, rows: Ints, /) -> Self: ...


HeldRows = TypeVar("HeldRows", bound=_Divisible)


@dataclass
class Reservoir(Generic[HeldRows]):
    """Rows that come in pieces, each held with the same chance, `share`."""

    random: np.random.Generator
    share: float = 1.0
    pieces: list[HeldRows] = field(default_factory=list)

    def add(self, piece: HeldRows, most: float) -> None:
        self.pieces.append(piece if self.share == 1 else self._thin(piece, self.share))
        while sum(map(len, self.pieces)) > most:
            self.share /= 2
            self.pieces = [self._thin(held, 0.5) for held in self.pieces]

    def _thin(self, piece: HeldRows, share: float) -> HeldRows:
        return piece.take(np.flatnonzero(self.random.random(len(piece)) < share))
