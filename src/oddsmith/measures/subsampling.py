"""Seeded samples of rows, which bound the work and the memory however many rows there are."""

from dataclasses import dataclass, field
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from oddsmith.arrays import Ints


def some_rows(count: int, most: int, seed: int = 0) -> Ints:
    """The positions of at most `most` of the rows, in order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False, shuffle=False))


class _Rows(Protocol):
    def __len__(self) -> int: ...

    def take(self, rows: Ints, /) -> Self: ...


Piece = TypeVar("Piece", bound=_Rows)


@dataclass
class Reservoir(Generic[Piece]):
    """Rows that come in pieces, each held with the same chance, `share`."""

    random: np.random.Generator
    share: float = 1.0
    pieces: list[Piece] = field(default_factory=list)

    def add(self, piece: Piece, most: float) -> None:
        self.pieces.append(piece if self.share == 1 else self._thinned(piece, self.share))
        while sum(map(len, self.pieces)) > most:
            self.share /= 2
            self.pieces = [self._thinned(own, 0.5) for own in self.pieces]

    def _thinned(self, piece: Piece, share: float) -> Piece:
        return piece.take(np.flatnonzero(self.random.random(len(piece)) < share))
