"""The rows whose outcome is known: all of them or, from a file that comes in pieces, a bounded sample."""

from dataclasses import dataclass, field, replace

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.sample import Sample
from oddsmith.fitting.large.parts import joined
from oddsmith.measures.calibrators import calibrated
from oddsmith.measures.scored import Scored
from oddsmith.model.scoring import Scorer
from oddsmith.validation.predictions import cases_of, unscored


@dataclass(frozen=True)
class Labelled:
    """`log_odds` is (equations, rows), and `periods` has a code for each row's period."""

    sample: Sample
    log_odds: Floats
    periods: Ints

    def take(self, rows: Ints) -> "Labelled":
        return Labelled(self.sample.take(rows), self.log_odds[:, rows], self.periods[rows])

    def without_columns(self) -> "Labelled":
        return replace(self, sample=replace(self.sample, columns={}))


@dataclass
class Reservoir:
    """Every row that it is given has the same chance, `share`, of being held. `most` is None for no limit."""

    most: int | None
    random: np.random.Generator
    share: float = 1.0
    pieces: list[Labelled] = field(default_factory=list)

    def add(self, piece: Labelled) -> None:
        known = ~np.isnan(piece.sample.outcome)
        if self.share < 1:
            known &= self.random.random(len(known)) < self.share
        if known.any():
            self.pieces.append(piece if known.all() else piece.take(np.flatnonzero(known)))
        while self.most is not None and sum(len(own.sample) for own in self.pieces) > self.most:
            self.share /= 2
            self.pieces = [
                own.take(np.flatnonzero(self.random.random(len(own.sample)) < 0.5)) for own in self.pieces
            ]

    def held(self) -> Labelled | None:
        if not self.pieces:
            return None
        samples = [own.sample for own in self.pieces]
        return Labelled(
            samples[0]
            if len(samples) == 1 and samples[0].clusters is None
            else joined([replace(own, places=own.row_numbers) for own in samples]),
            np.hstack([own.log_odds for own in self.pieces]),
            np.concatenate([own.periods for own in self.pieces]),
        )


def final_scores(scorer: Scorer, log_odds: Floats) -> Floats:
    """By row, as `Scored` takes them."""
    if scorer.record.outcome.link == "binary":
        return calibrated(log_odds[0], scorer.record.calibration)
    return scorer.class_log_probabilities(log_odds)


def judged(scorer: Scorer, sample: Sample, log_odds: Floats) -> Scored:
    cases = cases_of(sample)
    return replace(unscored(sample, cases), scores=cases.by_case(final_scores(scorer, log_odds)))
