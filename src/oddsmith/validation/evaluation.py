"""Measures a finished model on other rows, in bounded memory."""

from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np

from oddsmith.arrays import Bools, Ints
from oddsmith.design.sample import Sample
from oddsmith.design.variables import is_missing
from oddsmith.engine.conditional import informative_rows
from oddsmith.errors import OddsmithError, require_choice
from oddsmith.findings import Finding
from oddsmith.fitting.prepare.extraction import cluster_keys, sample_with_outcomes, types_with_outcome
from oddsmith.fitting.prepare.repeats import keys_in_new_rows
from oddsmith.measures.metrics import Sums, measure
from oddsmith.measures.predictions import Predictions
from oddsmith.measures.subsampling import Reservoir
from oddsmith.memory import Memory
from oddsmith.model.record import Record
from oddsmith.model.scoring.inputs import Unseen, refuse_unknown, remarks_on, tables_for
from oddsmith.model.scoring.known_outcomes import final_predictions
from oddsmith.model.scoring.recalibration import population_shift, shifts_of
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.tables.levels import labels_of
from oddsmith.tables.table import Table, match_names
from oddsmith.tables.types import ReadOptions
from oddsmith.validation.result import Split, Validation
from oddsmith.validation.split_columns import (
    SubgroupCodes,
    subgroup_codes,
    with_dependent_trials,
)

# Of data that comes in batches, at most this many scores are kept for the measures that need a ranking.
MOST_KEPT = 1_500_000


def evaluate(
    record: Record,
    data: Any,
    by: str | None,
    unseen: Unseen,
    read: ReadOptions | None,
    memory: Memory = None,
    *,
    sampled_alike: bool = False,
) -> Validation:
    require_choice("unseen", unseen, get_args(Unseen))
    if sampled_alike and not any(step.reason == "prevalence" for step in shifts_of(record.calibration)):
        raise OddsmithError("sampled_alike_needs_prevalence")
    test = _TestSet(record, by, unseen, sampled_alike)
    for table in tables_for(record, data, read, memory, types_with_outcome(record)):
        if len(table.frame):
            test.add(table)
    return test.result()


def labelled_rows(record: Record, table: Table, unseen: Unseen) -> tuple[Sample, list[Finding]]:
    """The rows that `evaluate` would measure, with its findings on the others."""
    test = _TestSet(record, None, unseen, False)
    sample, rows = test.admit(table)
    if not len(rows):
        raise OddsmithError("test_has_no_outcomes", column=record.outcome.column)
    return sample.take(rows), test.findings()


@dataclass
class _TestSet:
    """Scores one batch after another, and keeps count of the rows that it could not take as they were."""

    record: Record
    by: str | None
    unseen: Unseen
    sampled_alike: bool
    kept: Reservoir[Predictions] = field(default_factory=lambda: Reservoir(np.random.default_rng(0)))
    sums: Sums | None = None
    individuals: float = 0.0
    source: str | None = None
    subgroups: SubgroupCodes = field(default_factory=dict)
    unlabelled_rows: int = 0
    unknown_rows: int = 0
    unknown_columns: dict[str, None] = field(default_factory=dict)
    absent_columns: list[str] = field(default_factory=list)
    is_training: bool = False

    def admit(self, table: Table) -> tuple[Sample, Ints]:
        """Every row, and those that can be measured."""
        sample = self._sample(table)
        self.source = table.source
        roles = [
            name for role, name in self.record.recipe.roles.items() if role not in ("fpc", "random_intercept")
        ]
        self.absent_columns = [name for name in roles if name not in match_names(roles, table.types)]
        return sample, np.flatnonzero(self._usable_rows(sample, table))

    def add(self, table: Table) -> None:
        record = self.record
        sample, rows = self.admit(table)
        subgroups = None
        if self.by:
            subgroups = subgroup_codes(self.by, labels_of(table.column(self.by).gather(rows)), self.subgroups)
        if not len(rows):
            return
        sample = sample if len(rows) == len(sample) else sample.take(rows)
        if len(table.frame) == record.statistics.rows_read:
            self.is_training = _is_training(record, sample)
        predictions = final_predictions(record, sample, subgroups)
        if self.sampled_alike:
            predictions = predictions.with_odds_shifted(population_shift(record.calibration))
        self.sums = Sums.of(predictions) if self.sums is None else self.sums + Sums.of(predictions)
        self.individuals += predictions.individuals
        most = MOST_KEPT * len(predictions) / predictions.scores.size
        self.kept.add(predictions, most if self.kept.pieces else np.inf)

    def _sample(self, table: Table) -> Sample:
        """With its clusters keyed alike in every batch. An identifier that the user did not name may be blank."""
        record, repeats = self.record, self.record.repeats
        sample = sample_with_outcomes(record, table)
        if repeats:
            return sample.with_sampling(clusters=keys_in_new_rows(repeats, table))
        if (keys := cluster_keys(record.recipe, table)) is not None:
            return sample.with_sampling(clusters=keys)
        if record.recipe.matched:
            raise OddsmithError("measures_need_sets", column=record.recipe.matched)
        return with_dependent_trials(record, sample, table.places)

    def _usable_rows(self, sample: Sample, table: Table) -> Bools:
        usable = ~np.isnan(sample.outcome)
        self.unlabelled_rows += int((~usable).sum())
        if sample.weights is not None:
            usable &= sample.weights > 0
        remarks = [
            replace(remark, rows=marked)
            for remark in remarks_on(Scorer(self.record).design, sample.columns, len(sample))
            if remark.is_unknown and (marked := remark.rows & usable).any()
        ]
        if not remarks:
            return usable
        if self.unseen == "error":
            refuse_unknown(remarks, sample.columns, table)
        unknown: Bools = np.any([remark.rows for remark in remarks], axis=0)
        self.unknown_rows += int(unknown.sum())
        self.unknown_columns |= dict.fromkeys(remark.variable.name for remark in remarks)
        return usable if self.unseen == "average" else usable & ~unknown

    def findings(self) -> list[Finding]:
        findings = []
        if rows := self.unlabelled_rows:
            findings.append(Finding("test_unlabelled", "info", [self.record.outcome.column], {"rows": rows}))
        if rows := self.unknown_rows:
            columns = list(self.unknown_columns)
            findings.append(Finding("test_unseen", "warning", columns, {"rows": rows}, self.unseen))
        if self.absent_columns:
            findings.append(Finding("test_lacks_columns", "warning", self.absent_columns))
        return findings

    def result(self) -> Validation:
        if self.sums is None:
            raise OddsmithError("test_has_no_outcomes", column=self.record.outcome.column)
        findings = self.findings()
        predictions = Predictions.concatenate(self.kept.pieces)
        names = tuple(self.subgroups)
        split = Split("test", source=self.source, is_training=self.is_training, by=self.by, subgroups=names)
        split = replace(split, reweighted=self.sampled_alike)
        whole = (self.sums, self.individuals) if self.kept.share < 1 else None
        estimates = measure(predictions, self.sums)
        return Validation(self.record, split, [predictions], estimates, whole=whole, remarks=findings)


def _is_training(record: Record, sample: Sample) -> bool:
    """Only the training rows have, to the last digits, the mean log-odds that the record holds."""
    scorer = Scorer(record)
    weights = sample.row_weights
    if len(sample) > record.statistics.rows_used:
        weights = np.where(np.any(list(map(is_missing, sample.columns.values())), axis=0), 0.0, weights)
        if record.recipe.matched and (sets := sample.sampling.clusters) is not None:
            kept = np.flatnonzero(weights)
            weights[kept] *= informative_rows(
                sample.outcome[kept], np.unique(sets[kept], return_inverse=True)[1]
            )
    if record.statistics.method == "given" or not (scorer.design.terms and weights.any()):
        return False
    log_odds = scorer.equation_log_odds(sample.columns, len(sample))
    # The averages are of the population where one was given, but not in a model file of format 1.
    in_population = weights * (1 + sample.outcome * np.expm1(population_shift(record.calibration)))
    means = (np.average(log_odds, axis=1, weights=counted) for counted in (weights, in_population))
    return any(np.allclose(mean, scorer.baseline, rtol=0, atol=1e-9) for mean in means)
