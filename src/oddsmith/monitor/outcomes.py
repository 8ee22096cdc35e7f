"""The rows whose outcome is known, with their scores."""

from dataclasses import dataclass, replace

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.sample import Sample
from oddsmith.measures.calibrators import apply_calibration
from oddsmith.measures.predictions import Predictions
from oddsmith.model.scoring.scorer import Scorer


@dataclass(frozen=True)
class Labelled:
    """`log_odds` is (equations, rows), and `periods` has a code for each row's period."""

    sample: Sample
    log_odds: Floats
    periods: Ints

    def __len__(self) -> int:
        return len(self.sample)

    def take(self, rows: Ints) -> "Labelled":
        return Labelled(self.sample.take(rows), self.log_odds[:, rows], self.periods[rows])

    def without_columns(self) -> "Labelled":
        return replace(self, sample=replace(self.sample, columns={}))

    @staticmethod
    def joined(pieces: list["Labelled"]) -> "Labelled":
        if len(pieces) == 1 and pieces[0].sample.sampling.clusters is None:
            return pieces[0]
        return Labelled(
            Sample.concatenate([replace(own.sample, places=own.sample.row_numbers) for own in pieces]),
            np.hstack([own.log_odds for own in pieces]),
            np.concatenate([own.periods for own in pieces]),
        )


def final_scores(scorer: Scorer, log_odds: Floats) -> Floats:
    """By row, as `Predictions` takes them."""
    return scorer.record.family.scores(apply_calibration(log_odds, scorer.record.calibration))


def judged(scorer: Scorer, sample: Sample, log_odds: Floats) -> Predictions:
    return Predictions.of(sample, final_scores(scorer, log_odds))
