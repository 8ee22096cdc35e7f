"""The new rows whose outcome is known, with their scores."""

from dataclasses import dataclass, replace

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.sample import Sample


@dataclass(frozen=True)
class LabelledRows:
    """Rows with their (equations, rows) log-odds, and a code for the period of each."""

    sample: Sample
    log_odds: Floats
    periods: Ints

    def __len__(self) -> int:
        return len(self.sample)

    def take(self, rows: Ints) -> "LabelledRows":
        return LabelledRows(self.sample.take(rows), self.log_odds[:, rows], self.periods[rows])

    @staticmethod
    def concatenate(pieces: list["LabelledRows"]) -> "LabelledRows":
        if len(pieces) == 1 and pieces[0].sample.sampling.clusters is None:
            return pieces[0]
        return LabelledRows(
            Sample.concatenate([replace(piece.sample, places=None) for piece in pieces]),
            np.hstack([piece.log_odds for piece in pieces]),
            np.concatenate([piece.periods for piece in pieces]),
        )
