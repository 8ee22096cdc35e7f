"""The methods of `Model` that score new rows, here or elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Concatenate, Literal, ParamSpec, Protocol, TypeVar, Unpack, overload

import polars as pl

from oddsmith.api.checks import ExportFormat, check_memory, input_files
from oddsmith.api.forks import works_after_fork
from oddsmith.api.keywords import DEFAULT_LEVEL, ColumnNames, Toward, Unseen, merge_reading
from oddsmith.api.state import ModelState
from oddsmith.errors import warn_ignored
from oddsmith.files import FilePath, check_not_input
from oddsmith.language import resolve_language
from oddsmith.memory import Memory
from oddsmith.messages import Language
from oddsmith.model.scoring.contributions import explanation_table
from oddsmith.model.scoring.file_scores import FileScorer, ScoredFile
from oddsmith.model.scoring.inputs import table_for
from oddsmith.model.scoring.predictor import accept_rows
from oddsmith.model.scoring.reasons import REASONS, reason_table
from oddsmith.tables.table import Table
from oddsmith.tables.types import ReadKeywords, ReadOptions

if TYPE_CHECKING:
    from oddsmith.api.row_explanation import Explanation


class _IndexedFrame(Protocol):
    """A pandas frame, known by its attributes, since most type checkers have no stubs for pandas."""

    @property
    def iloc(self) -> Any: ...
    @property
    def columns(self) -> Any: ...


PandasFrame = TypeVar("PandasFrame", bound=_IndexedFrame)
P = ParamSpec("P")


class _RowWiseMethod(Protocol[P]):
    @overload
    def __call__(self, data: PandasFrame, *args: P.args, **kwargs: P.kwargs) -> PandasFrame: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, data: object, *args: P.args, **kwargs: P.kwargs) -> pl.DataFrame: ...


def _typed_like_input(method: Callable[Concatenate[Any, Any, P], Any]) -> _RowWiseMethod[P]:
    """Tells type checkers what `_like_input` does."""
    return method  # type: ignore[return-value]


class ScoringMethods:
    _state: ModelState

    @_typed_like_input
    @works_after_fork
    def predict(
        self,
        data: Any,
        *,
        unseen: Unseen = "error",
        intervals: bool = True,
        level: float = 0.95,
        language: Language | None = None,
        read: ReadOptions | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> Any:
        """Returns a row for each input row, in order: `probability`, its interval, `decision` and `notes`.

        It is a pandas frame with the input's index if pandas went in, and otherwise a polars frame.

        Args:
            data: A path, a table, or one row as a dict. Columns are matched by name.
            unseen: What to do with a level that the model never saw, or a gap in a column that had none:
                stop, score the term as its training average, or leave the row null.
            intervals: Whether to give `ci_low`, `ci_high` and `similar_cases`, the number of cases like this
                one that would estimate its probability as precisely.
            level: The confidence level of the intervals.
            language: The language of the notes.

        Examples:
            >>> fit.predict("heart_disease.csv").columns
            ['probability', 'ci_low', 'ci_high', 'similar_cases', 'decision', 'notes']
        """
        if reading:
            read = merge_reading(read, reading, self.predict)
        predictor = self._state.predictor
        confidence = self._confidence(level, intervals)
        is_one_row = isinstance(data, Mapping) and read is None
        if is_one_row and (row := predictor.score_row(data, confidence)) is not None:
            return row
        language = resolve_language(language)
        table = table_for(self._state.record, data, read)
        inputs = accept_rows(predictor.scorer, table, unseen)
        return _like_input(predictor.table(inputs, confidence, unseen, language), table)

    def predict_batches(
        self,
        data: Any,
        *,
        reasons: bool = False,
        toward: Toward = "auto",
        unseen: Unseen = "error",
        intervals: bool = True,
        level: float = 0.95,
        language: Language | None = None,
        read: ReadOptions | None = None,
        memory: Memory = None,
        **reading: Unpack[ReadKeywords],
    ) -> Iterator[pl.DataFrame]:
        """Returns an iterator of polars frames, which scores data of any size. The options are those of `score_file`.

        Each frame has the input's columns as they were typed, then those of `predict` and any reasons.

        Examples:
            >>> sum(len(batch) for batch in fit.predict_batches("heart_disease.csv", memory="1GB"))
            303
        """
        read = merge_reading(read, reading, self.predict_batches)
        _check_file_options(data, reasons, toward, memory)
        confidence, language = self._confidence(level, intervals), resolve_language(language)
        scorer = FileScorer(
            self._state.predictor, reasons, toward, unseen, confidence, language, read, memory
        )
        return scorer.batches(data)

    def score_file(
        self,
        data: Any,
        out: FilePath,
        *,
        reasons: bool = False,
        toward: Toward = "auto",
        unseen: Unseen = "error",
        intervals: bool = True,
        level: float = 0.95,
        language: Language | None = None,
        read: ReadOptions | None = None,
        memory: Memory = None,
        **reading: Unpack[ReadKeywords],
    ) -> ScoredFile:
        """Write the input's own columns with their scores to a file, whole or not at all, whatever its size.

        Args:
            data: A path, a glob, a folder or a table.
            out: A .csv, .tsv, .xlsx or .parquet file, which is replaced unless it is an input; "-" prints CSV.
            reasons: Whether to add each row's top four reasons.
            toward: As for `reasons`. `unseen`, `intervals` and `level` are as for `predict`.
            language: The language of the notes and reasons.
            memory: Such as "2GB"; by default, half of what is free. Data that would not fit is read in batches.

        Returns:
            The counts of `rows` and `rows_with_notes`, and the `findings` from reading the file.

        Examples:
            >>> fit.score_file("heart_disease.csv", "scores.parquet", reasons=True)
        """
        read = merge_reading(read, reading, self.score_file)
        _check_file_options(data, reasons, toward, memory)
        check_not_input(out, [*input_files(data), *self._state.sources])
        confidence, language = self._confidence(level, intervals), resolve_language(language)
        scorer = FileScorer(
            self._state.predictor, reasons, toward, unseen, confidence, language, read, memory
        )
        return scorer.write(data, out)

    def _confidence(self, level: float, intervals: bool) -> float | None:
        """The level of the intervals, or None for none. A level that could change nothing gets a warning."""
        if level != DEFAULT_LEVEL:
            scorer = self._state.predictor.scorer
            if not intervals:
                warn_ignored("level_without_intervals")
            elif not scorer.record.family.supports("prediction_intervals") or scorer.covariance is None:
                warn_ignored("level_for_model")
        return level if intervals else None

    @_typed_like_input
    @works_after_fork
    def explain(
        self,
        data: Any,
        *,
        unseen: Unseen = "error",
        read: ReadOptions | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> Any:
        """Returns each term's `contribution` to the log-odds of each `row` (from 0), against the training average.

        It has `class` too where there are several. With `(Baseline)`, and `(Offset)`, `(Calibration)` and
        `(Other classes)` where they apply, a row's contributions sum to the log-odds of its probability.

        Examples:
            >>> fit.explain("heart_disease.csv").filter(row=0)
        """
        scorer = self._state.predictor.scorer
        table = table_for(scorer.record, data, merge_reading(read, reading, self.explain))
        contributions = explanation_table(scorer, accept_rows(scorer, table, unseen))
        return _like_input(contributions, table, contributions["row"].to_numpy())

    def explain_rows(
        self,
        data: Any,
        rows: Sequence[int] | None = None,
        *,
        unseen: Unseen = "error",
        read: ReadOptions | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> Explanation:
        """Returns an explanation of some rows of a file for a reader: each one's score, reasons and waterfall chart.

        Args:
            rows: Their numbers, from 1, as messages give them. By default, all. The rest is as for `predict`.

        Examples:
            >>> fit.explain_rows("heart_disease.csv", [2, 5]).report("why.html")
        """
        from oddsmith.api.row_explanation import Explanation
        from oddsmith.model.scoring.numbered_rows import select_rows

        table = table_for(self._state.record, data, merge_reading(read, reading, self.explain_rows))
        inputs = [*input_files(data), *self._state.sources]
        return Explanation(self._state.predictor, select_rows(table, rows), unseen, inputs)

    @_typed_like_input
    @works_after_fork
    def reasons(
        self,
        data: Any,
        count: int = REASONS,
        *,
        toward: Toward = "auto",
        language: Language | None = None,
        unseen: Unseen = "error",
        read: ReadOptions | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> Any:
        """Returns a row for each input row, with the terms that weigh most in plain words, and null once none is left.

        Args:
            count: How many reasons to give. `data` and `unseen` are as for `predict`.
            toward: "decision" for the terms that push toward the row's own decision; "event" for those that
                raise its risk whatever the decision, as an adverse-action notice needs. By default a
                scorecard gives the points lost against each column's best bin, and another model "decision".

        Examples:
            >>> fit.reasons("heart_disease.csv", 2, toward="event").columns
            ['reason_1', 'reason_2']
        """
        language = resolve_language(language)
        scorer = self._state.predictor.scorer
        table = table_for(scorer.record, data, merge_reading(read, reading, self.reasons))
        inputs = accept_rows(scorer, table, unseen)
        return _like_input(reason_table(scorer, inputs, count, toward, language), table)

    @overload
    def export(self, format: Literal["onnx"], path: FilePath | None = None) -> bytes: ...
    @overload
    def export(
        self,
        format: Literal["sql", "python", "pmml"],
        path: FilePath | None = None,
        *,
        dialect: str | None = None,
        table: str | Sequence[str] | None = None,
        keep: ColumnNames | None = None,
    ) -> str: ...
    def export(
        self,
        format: ExportFormat,
        path: FilePath | None = None,
        *,
        dialect: str | None = None,
        table: str | Sequence[str] | None = None,
        keep: ColumnNames | None = None,
    ) -> str | bytes:
        """Returns text, or bytes for ONNX, that scores without oddsmith, as `predict(unseen="null")` does.

        Args:
            format: A SQL query, a Python file with no dependencies, an ONNX graph or a PMML document.
            path: A file to write it to as well.
            dialect: For SQL: "sqlite" (the default), "postgres", "duckdb", or another that sqlglot knows.
            table: For SQL: the table or view to score, such as "loans" or "risk.loans"; "data" by default.
                Give a list of the parts if one of them has a dot in it.
            keep: For SQL: columns to give beside the scores, such as the key.

        Examples:
            >>> source = fit.export("python", "heart_model.py")
        """
        from oddsmith.export.writers import export_record

        if path is not None:
            self._state.check_output(path)
        return export_record(self._state.record, format, path, dialect, table, keep)


def _check_file_options(data: Any, reasons: bool, toward: Toward, memory: Memory) -> None:
    if toward == "event" and not reasons:
        warn_ignored("toward", on=True)
    check_memory(data, memory)


def _like_input(result: pl.DataFrame, table: Table, rows: Any = slice(None)) -> Any:
    """Row-wise results come back as pandas, with the index kept, when pandas went in."""
    return result if table.index is None else result.to_pandas().set_axis(table.index[rows])
