"""A file's own columns with their scores beside them, batch by batch."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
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
from oddsmith.tables.write import FORMATS_WITH_NUMBERS, input_columns, write_table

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
        # A column is written as numbers only if it holds them throughout, which no one batch can tell.
        is_batched = exceeds(estimated_bytes(data), self._table_budget)
        needs_types = is_batched and Path(path).suffix.lower() in FORMATS_WITH_NUMBERS
        number_types = _number_types(self._tables(data), path) if needs_types else pl.Schema()
        parts: list[ScoredFile] = []

        def frames() -> Iterator[pl.DataFrame]:
            for table in self._tables(data):
                inputs = (
                    table.cells.verbatim().cast(number_types) if is_batched else input_columns(table, path)
                )
                findings = self._findings(table)
                for scores in self._scores(table):
                    scores = scores.with_columns(pl.col("notes").replace("", None))
                    renamed = [name for name in scores.columns if name in inputs.columns]
                    parts.append(ScoredFile(len(scores), scores["notes"].count(), renamed, findings))
                    yield _side_by_side(inputs[: len(scores)], scores)
                    inputs = inputs[len(scores) :]

        write_table(frames(), path)
        rows = sum(part.rows for part in parts)
        rows_with_notes = sum(part.rows_with_notes for part in parts)
        findings = _first_of_each(finding for part in parts for finding in part.findings)
        return ScoredFile(rows, rows_with_notes, parts[0].renamed, findings)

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


def _number_types(tables: Iterable[Table], path: FilePath) -> pl.Schema:
    """The columns of text that hold plain numbers in every batch, each with a type that takes them all."""
    found: dict[str, set[pl.DataType]] = {}
    for table in tables:
        texts = table.cells.verbatim().select(pl.col(pl.String))
        typed = input_columns(table, path).schema
        for column in texts.get_columns():
            found.setdefault(column.name, set()).update([typed[column.name]] if column.count() else [])
        if all(pl.String() in types for types in found.values()):
            break
    return pl.Schema(
        (name, pl.Int64() if types == {pl.Int64()} else pl.Float64())
        for name, types in found.items()
        if pl.String() not in types
    )


def _first_of_each(findings: Iterable[Finding]) -> list[Finding]:
    first: dict[tuple[str | None, ...], Finding] = {}
    for finding in findings:
        first.setdefault((finding.code, finding.variant, *finding.columns), finding)
    return list(first.values())


def _side_by_side(inputs: pl.DataFrame, scores: pl.DataFrame) -> pl.DataFrame:
    taken = inputs.columns
    return inputs.hstack(scores.rename({name: _free_name(name, taken) for name in scores.columns}))


def _free_name(name: str, taken: list[str]) -> str:
    return _free_name(f"model_{name}", taken) if name in taken else name
