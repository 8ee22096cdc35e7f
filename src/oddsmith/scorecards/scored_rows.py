"""Rows as a scorecard sees them: a bin in each column, a whole score and, where it is known, an outcome."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, get_args

import numpy as np
import polars as pl

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.sample import Sample
from oddsmith.design.sampling import SamplingDesign
from oddsmith.errors import OddsmithError, require_choice
from oddsmith.fitting.prepare.extraction import cluster_keys, sample_with_outcomes, types_with_outcome
from oddsmith.fitting.prepare.repeats import keys_in_new_rows
from oddsmith.fitting.prepare.unlabelled import with_outcome_column
from oddsmith.measures.predictions import Predictions
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.model.scoring.inputs import Unseen, refuse_unknown, remarks_on, tables_for
from oddsmith.model.scoring.points import log_odds_at, points_of, scaling_of
from oddsmith.model.scoring.recalibration import population_shift
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.scorecards.period_groups import period_names
from oddsmith.tables.table import Table
from oddsmith.tables.types import ReadOptions
from oddsmith.validation.named_samples import tests_by_name
from oddsmith.validation.result import TRAINING
from oddsmith.validation.scheme import Scheme
from oddsmith.validation.split_columns import values_for

# From a table to a further value for each of its rows, such as a group or an old score.
Beside = Callable[[Table], pl.Series]


@dataclass(frozen=True)
class ScoredRows:
    """By row.

    Attributes:
        places: (columns, rows) bins, negative for a value that has none.
        outcome: The share of bads, or NaN where that is not known.
        shift: The log of the weight of a bad, where the rows were sampled by outcome.
    """

    record: Record
    places: Ints
    scores: Ints
    probabilities: Floats
    outcome: Floats
    sampling: SamplingDesign
    shift: float = 0.0
    beside: pl.Series = field(default_factory=pl.Series)

    @staticmethod
    def of(record: Record, sample: Sample, shift: float = 0.0) -> "ScoredRows":
        points, scorer = points_of(record), Scorer(record)
        places = np.array([column.places(sample.columns) for column in points.columns], np.int16)
        scores = points.total(places, len(sample), sample.offset)
        risks = scorer.probabilities(scorer.scores(sample.columns, len(sample), sample.offset).log_odds)[0]
        return ScoredRows(record, places, scores, risks, sample.outcome, sample.sampling, shift)

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, rows: Ints) -> "ScoredRows":
        arrays = self.places[:, rows], self.scores[rows], self.probabilities[rows], self.outcome[rows]
        beside = self.beside.gather(rows) if len(self.beside) else self.beside
        return ScoredRows(self.record, *arrays, self.sampling[rows], self.shift, beside)

    @staticmethod
    def concatenate(parts: list["ScoredRows"]) -> "ScoredRows":
        names = ("places", "scores", "probabilities", "outcome")
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts], axis=-1) for name in names
        }
        sampling = SamplingDesign.concatenate([part.sampling for part in parts])
        return replace(parts[0], **arrays, sampling=sampling, beside=pl.concat(part.beside for part in parts))

    def poolable(self) -> "ScoredRows":
        """With every kind of weight spelt out, and no clusters, so that samples of any design can be pooled."""
        ones, sampling = np.ones(len(self)), self.sampling
        factors = ones if sampling.sampling_weights is None else sampling.sampling_weights
        counts = ones if sampling.individuals is None else sampling.individuals
        return replace(self, sampling=SamplingDesign(trials=counts, sampling_weights=factors))

    @cached_property
    def counts(self) -> Floats:
        """(3, rows) goods, bads and those with no outcome, counted whole."""
        is_known = ~np.isnan(self.outcome)
        bads = np.where(is_known, self.outcome, 0.0)
        individuals = self.sampling.individuals
        shares = np.array([is_known - bads, bads, ~is_known])
        return shares if individuals is None else (shares * individuals).round()

    @cached_property
    def weights(self) -> Floats:
        """The same, with any sampling weights and population's bad rate."""
        weights = self.counts * np.array([[1.0], [math.exp(self.shift)], [1.0]])
        return np.asarray(
            weights if (factors := self.sampling.sampling_weights) is None else weights * factors
        )

    @property
    def has_both_outcomes(self) -> bool:
        return bool(self.counts[:2].any(axis=1).all())

    def sums(self, groups: Ints, size: int, *, weighted: bool = True) -> Floats:
        """(3, groups) of `weights` or of `counts`."""
        return np.array(
            [np.bincount(groups, side, size) for side in (self.weights if weighted else self.counts)]
        )

    def effective_size(self, part: Floats, whole: Floats, count: float) -> float:
        """Of the ratio of two weights by row: how many independent cases, of the `count`, would be as precise."""
        rate = part.sum() / whole.sum()
        if (self.sampling.is_simple and not self.shift) or not 0 < rate < 1:
            return count
        variance = float(self.sampling.meat(((part - rate * whole) / whole.sum())[:, None]).matrix[0, 0])
        return min(count, rate * (1 - rate) / variance) if variance > 0 else count

    @cached_property
    def predictions(self) -> Predictions:
        """Of the rows with outcomes, ranked by the whole score and not by the model's own log-odds."""
        known = np.flatnonzero(~np.isnan(self.outcome))
        sample = Sample({}, self.outcome[known], replace(self.sampling[known], population=None))
        predictions = Predictions.of(sample, log_odds_at(self.scores[known], scaling_of(self.record)))
        return predictions.with_odds_shifted(self.shift) if self.shift else predictions


def training_rows(fitted: FitResult, sample: Sample, beside: Beside | None = None) -> ScoredRows:
    """Rows of the training table."""
    rows = ScoredRows.of(fitted.record, sample, population_shift(fitted.record.calibration))
    if not (beside and fitted.table):
        return rows
    return replace(rows, beside=values_for(fitted.table, sample, beside(fitted.table)))


def read_rows(
    record: Record, data: Any, read: ReadOptions | None, unseen: Unseen, beside: Beside | None = None
) -> ScoredRows:
    """In batches where need be, of which little is kept."""
    require_choice("unseen", unseen, get_args(Unseen))
    scaling_of(record)
    parts = []
    for table in tables_for(record, data, read, types=types_with_outcome(record)):
        if len(table.frame):
            sample = sample_with_outcomes(*with_outcome_column(record, table))
            rows = ScoredRows.of(record, sample.with_sampling(clusters=_clusters(record, table)))
            rows = replace(rows, beside=beside(table)) if beside else rows
            parts.append(rows.take(np.flatnonzero(_usable(record, table, sample, unseen))))
    if not sum(map(len, parts)):
        raise OddsmithError("batch_empty")
    return ScoredRows.concatenate(parts)


def _clusters(record: Record, table: Table) -> Ints | None:
    """Keyed alike in every batch."""
    return keys_in_new_rows(record.repeats, table) if record.repeats else cluster_keys(record.recipe, table)


def _usable(record: Record, table: Table, sample: Sample, unseen: Unseen) -> Bools:
    usable = sample.row_weights > 0
    remarks = [] if unseen == "average" else remarks_on(Scorer(record).design, sample.columns, len(sample))
    if unseen == "error":
        refuse_unknown(remarks, sample.columns, table)
    for remark in (remark for remark in remarks if remark.is_unknown):
        usable &= ~remark.rows
    return usable


def card_samples(fitted: FitResult, scheme: Scheme | None) -> dict[str, ScoredRows]:
    """The training rows, those set aside, and any test sets but standard input, which cannot be read again.

    Beside each row is its period.
    """
    record = fitted.record
    beside = partial(period_names, column=record.recipe.date or (scheme.date if scheme else None))
    parts = {TRAINING: fitted.sample} | fitted.set_aside
    samples = {name: training_rows(fitted, sample, beside) for name, sample in parts.items()}
    if scheme is None:
        return samples
    shift = population_shift(record.calibration) if scheme.sampled_alike else 0.0
    for name, data in tests_by_name(fitted, scheme.test).items():
        if not (isinstance(data, str) and data == "-"):
            samples[name] = replace(read_rows(record, data, scheme.read, "average", beside), shift=shift)
    return samples
