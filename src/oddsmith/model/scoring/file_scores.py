"""A file's own columns with their scores beside them, batch by batch."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from oddsmith.files import FilePath
from oddsmith.findings import Finding
from oddsmith.memory import Memory, budget, exceeds
from oddsmith.messages import Language
from oddsmith.model.scoring.inputs import Unseen, stored_types, tables_for
from oddsmith.model.scoring.predictor import Predictor, accept_rows
from oddsmith.model.scoring.reasons import REASONS, Toward, reason_table
from oddsmith.tables.batches import estimated_bytes
from oddsmith.tables.table import Table, findings_on, match_names
from oddsmith.tables.types import ReadOptions
from oddsmith.tables.write import input_columns, write_table

_REASONED_ROWS = 100_000
# Scoring also holds the cells as they were typed, the scores and the output: so many times what reading takes.
_OUTPUT_GROWTH = 5


@dataclass(frozen=True)
class ScoredFile:
    """What `score_file` did.

    Attributes:
        rows: How many rows were written.
        rows_with_notes: How many of them have something unusual in `notes`.
        renamed: The results whose names the input already had, and which were written with `model_` in front.
        findings: What was decided in reading the file and the model's columns.

    Examples:
        >>> fit.score_file("heart_disease.csv", "scores.csv").rows
        303
    """

    rows: int
    rows_with_notes: int
    renamed: list[str]
    findings: list[Finding]


@dataclass(frozen=True)
class FileScorer:
    """A model and the options of `score_file`. A `level` of None leaves the intervals out."""

    predictor: Predictor
    reasons: bool
    toward: Toward
    unseen: Unseen
    level: float | None
    language: Language
    read: ReadOptions | None
    memory: Memory

    def batches(self, data: Any) -> Iterator[pl.DataFrame]:
        for table in self._tables(data):
            yield _side_by_side(table.cells.verbatim(), pl.concat(self._scores(table)))

    def write(self, data: Any, path: FilePath) -> ScoredFile:
        is_whole = not exceeds(estimated_bytes(data), self._table_budget)
        parts: list[ScoredFile] = []

        def frames() -> Iterator[pl.DataFrame]:
            for table in self._tables(data):
                inputs, findings = input_columns(table, path, whole=is_whole), self._findings(table)
                for scores in self._scores(table):
                    scores = scores.with_columns(pl.col("notes").replace("", None))
                    renamed = [name for name in scores.columns if name in inputs.columns]
                    parts.append(ScoredFile(len(scores), scores["notes"].count(), renamed, findings))
                    yield _side_by_side(inputs[: len(scores)], scores)
                    inputs = inputs[len(scores) :]

        write_table(frames(), path)
        rows = sum(part.rows for part in parts)
        rows_with_notes = sum(part.rows_with_notes for part in parts)
        return ScoredFile(rows, rows_with_notes, parts[0].renamed, parts[0].findings)

    def _tables(self, data: Any) -> Iterator[Table]:
        return tables_for(self.predictor.scorer.record, data, self.read, self._table_budget)

    @cached_property
    def _table_budget(self) -> int:
        """The part of `memory` for reading. Matched sets cannot come in batches, so they may have all of it."""
        allowed = budget(self.memory)
        return allowed if self.predictor.scorer.record.recipe.matched else max(1, allowed // _OUTPUT_GROWTH)

    def _scores(self, table: Table) -> Iterator[pl.DataFrame]:
        """Reasons are long, so they come a part at a time."""
        scorer = self.predictor.scorer
        inputs = accept_rows(scorer, table, self.unseen)
        scores = self.predictor.table(inputs, self.level, self.unseen, self.language)
        if not self.reasons:
            yield scores
            return
        for start in range(0, max(1, inputs.count), _REASONED_ROWS):
            part = inputs.slice(start, min(start + _REASONED_ROWS, inputs.count))
            reasons = reason_table(scorer, part, REASONS, self.toward, self.language)
            yield scores.slice(start, part.count).hstack(reasons)

    def _findings(self, table: Table) -> list[Finding]:
        headers = set(match_names(stored_types(self.predictor.scorer.record), table.types).values())
        return findings_on(table.findings, headers)


def _side_by_side(inputs: pl.DataFrame, scores: pl.DataFrame) -> pl.DataFrame:
    taken = inputs.columns
    return inputs.hstack(scores.rename({name: _free_name(name, taken) for name in scores.columns}))


def _free_name(name: str, taken: list[str]) -> str:
    return _free_name(f"model_{name}", taken) if name in taken else name
