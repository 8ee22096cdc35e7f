"""Measures a finished model on other rows, in bounded memory."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from oddsmith.design.sample import Sample
from oddsmith.design.variables import is_missing
from oddsmith.errors import OddsmithError, require_choice
from oddsmith.findings import Finding
from oddsmith.fitting.prepare.extraction import sample_with_outcomes, types_with_outcome
from oddsmith.measures.metrics import Sums, measure
from oddsmith.measures.predictions import Predictions
from oddsmith.measures.subsampling import Reservoir
from oddsmith.memory import Memory
from oddsmith.model.record import Record
from oddsmith.model.scoring.inputs import Unseen, refuse_unknown, remarks_on, tables_for
from oddsmith.model.scoring.known_outcomes import final_predictions
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.tables.levels import labels_of
from oddsmith.tables.table import Table, match_names
from oddsmith.tables.types import ReadOptions
from oddsmith.validation.result import Split, Validation
from oddsmith.validation.split_columns import cluster_keys, subgroup_codes

# Of data that comes in batches, at most this many scores are kept for the measures that need a ranking.
MOST_KEPT = 1_500_000


def evaluate(
    record: Record,
    data: Any,
    *,
    by: str | None = None,
    unseen: Unseen = "error",
    read: ReadOptions | None = None,
    memory: Memory = None,
) -> Validation:
    require_choice("unseen", unseen, ("error", "average", "null"))
    reader, sums, source, individuals = _Reader(record, by, unseen), None, None, 0.0
    kept = Reservoir[Predictions](np.random.default_rng(0))
    for table in tables_for(record, data, read, memory, types_with_outcome(record)):
        source, scored = table.source, reader.scored(table)
        if scored is not None:
            sums = Sums.of(scored) if sums is None else sums + Sums.of(scored)
            individuals += scored.individuals
            kept.add(scored, MOST_KEPT * len(scored) / scored.scores.size if kept.pieces else np.inf)
    if sums is None:
        raise OddsmithError(
            f'There are no rows with a known outcome in "{record.outcome.column}", so there is nothing to '
            "measure."
        )
    sample = Predictions.concatenate(kept.pieces)
    split = Split(
        "test", source=source, is_training=reader.is_training, by=by, subgroups=tuple(reader.subgroups)
    )
    return Validation(
        record,
        split,
        [sample],
        measure(sample, sums),
        whole=(sums, individuals) if kept.share < 1 else None,
        remarks=reader.findings(),
    )


@dataclass
class _Reader:
    """Scores one batch after another, and keeps count of the rows that it could not take as they were."""

    record: Record
    by: str | None
    unseen: Unseen
    subgroups: dict[str | None, int] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    unknown_columns: dict[str, None] = field(default_factory=dict)
    absent_columns: list[str] = field(default_factory=list)
    is_training: bool = False

    def scored(self, table: Table) -> Predictions | None:
        if not len(table.frame):
            return None
        sample, recipe = sample_with_outcomes(self.record, table), self.record.recipe
        usable = ~np.isnan(sample.outcome)
        self.counts["unlabelled"] += int((~usable).sum())
        if sample.weights is not None:
            usable &= sample.weights > 0
        remarks = [
            replace(remark, rows=marked)
            for remark in remarks_on(Scorer(self.record).design, sample.columns, len(sample))
            if remark.is_unknown and (marked := remark.rows & usable).any()
        ]
        if self.unseen == "error":
            refuse_unknown(remarks, sample.columns, table)
        if remarks:
            unknown = np.any([remark.rows for remark in remarks], axis=0)
            self.counts["unknown"] += int(unknown.sum())
            self.unknown_columns |= dict.fromkeys(remark.variable.name for remark in remarks)
            usable &= ~unknown | (self.unseen == "average")
        named = [name for name in (recipe.weights, recipe.cluster) if name]
        self.absent_columns = [name for name in named if name not in match_names(named, table.types)]
        if recipe.cluster and sample.sampling.clusters is not None:
            sample = sample.with_sampling(clusters=cluster_keys(table.column(recipe.cluster)))
        rows, subgroups = np.flatnonzero(usable), None
        if self.by:
            subgroups = subgroup_codes(self.by, labels_of(table.column(self.by).gather(rows)), self.subgroups)
        if not len(rows):
            return None
        sample = sample if usable.all() else sample.take(rows)
        if len(table.frame) == self.record.statistics.rows_read:
            self.is_training = _is_training(self.record, sample)
        return final_predictions(self.record, sample, subgroups)

    def findings(self) -> list[Finding]:
        findings = []
        if rows := self.counts["unlabelled"]:
            findings.append(Finding("test_unlabelled", "info", [self.record.outcome.column], {"rows": rows}))
        if rows := self.counts["unknown"]:
            findings.append(
                Finding("test_unseen", "warning", [*self.unknown_columns], {"rows": rows}, self.unseen)
            )
        if self.absent_columns:
            findings.append(Finding("test_lacks_columns", "warning", self.absent_columns))
        return findings


def _is_training(record: Record, sample: Sample) -> bool:
    """Only the training rows have, to the last digits, the mean log-odds that the record holds."""
    scorer, weights = Scorer(record), sample.row_weights
    if len(sample) > record.statistics.rows_used:
        weights = weights * ~np.any([is_missing(own) for own in sample.columns.values()], axis=0)
    if not (scorer.design.terms and weights.any()):
        return False
    mean = np.average(scorer.scores(sample.columns, len(sample)).log_odds, axis=1, weights=weights)
    return bool(np.allclose(mean, scorer.baseline, rtol=0, atol=1e-9))
