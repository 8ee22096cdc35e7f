"""A fitted model without its rows. Each method imports what it needs, so that scoring starts quickly."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import polars as pl

from oddsmith.api.keywords import with_overrides
from oddsmith.errors import OddsmithError
from oddsmith.files import FilePath
from oddsmith.findings import Finding, by_severity
from oddsmith.inference.coefficients import Interval, coefficient_table
from oddsmith.inference.statistics import model_statistics
from oddsmith.memory import Memory
from oddsmith.messages import Language
from oddsmith.model.file import load_record, save_record
from oddsmith.model.record import Record
from oddsmith.model.scoring.contributions import explanation_table
from oddsmith.model.scoring.inputs import Unseen, table_for
from oddsmith.model.scoring.predictor import Predictor, accept_rows
from oddsmith.model.scoring.reasons import REASONS, Toward, reason_table
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.tables.table import Table
from oddsmith.tables.types import ReadOptions

if TYPE_CHECKING:
    from oddsmith.api.monitoring import Monitoring
    from oddsmith.api.plots import ModelPlots
    from oddsmith.monitor.periods import Every
    from oddsmith.report.display import Display
    from oddsmith.report.document import Document
    from oddsmith.report.study import Study
    from oddsmith.validation.result import Validation

Tables: TypeAlias = Mapping[str, pl.DataFrame]


class Model:
    """A fitted model: everything that needs no training rows. Get one from `oddsmith.load`."""

    def __init__(self, record: Record) -> None:
        self._loaded = Predictor(Scorer(record))

    @property
    def _predictor(self) -> Predictor:
        return self._loaded

    @property
    def _record(self) -> Record:
        return self._predictor.scorer.record

    def __repr__(self) -> str:
        own = self._record.statistics
        size = f"{own.parameters:,} coefficients, {own.rows_used:,} rows"
        return f"<{type(self).__name__} of {self._record.outcome.column!r}: {size}>"

    def summary(
        self,
        result: Validation | None = None,
        *,
        language: Language = "en",
        level: float = 0.95,
        interval: Interval | None = None,
        tables: Tables | None = None,
    ) -> Display:
        """The model on one screen. It reads well printed, at the prompt and in a notebook.

        Args:
            result: From `evaluate` or `validate`, to show that instead of the model.
            language: "en" or "zh".
            level: The confidence level of the coefficients and effects.
            interval: As for `coefficients`.
            tables: Further tables to show, by title.
        """
        from oddsmith.report.display import Display
        from oddsmith.report.results import result_document

        if result is not None:
            return Display(result_document(result, language, tables))
        return Display(self._summary(self._study(language, level, interval, tables)))

    def coefficients(self, level: float = 0.95, interval: Interval | None = None) -> pl.DataFrame:
        """A row for each coefficient: estimate, standard error, test, interval and odds ratio.

        Args:
            level: The confidence level.
            interval: "wald" or "profile". By default Wald's, but for a Firth fit, whose intervals and p-values
                come from the penalised profile likelihood. A saved model keeps only those, at 0.95.
        """
        return coefficient_table(self._record, level, interval)

    def statistics(self) -> dict[str, Any]:
        """The method, the counts of rows, the log-likelihoods, AIC and BIC."""
        return model_statistics(self._record)

    @property
    def findings(self) -> list[Finding]:
        """What was decided for you and what is wrong with the model, the most severe first."""
        return by_severity(self._record.findings)

    @property
    def threshold(self) -> float:
        """The probability from which `predict` decides the event."""
        return self._record.threshold.value

    def predict(
        self,
        data: Any,
        *,
        unseen: Unseen = "error",
        intervals: bool = True,
        level: float = 0.95,
        language: Language = "en",
        read: ReadOptions | None = None,
        **reading: Any,
    ) -> Any:
        """A row for each input row, in order: probability, interval, decision and notes.

        Args:
            data: A path, a table, or one row as a dict. Columns are matched by name.
            unseen: What to do with a level that the model never saw, or a gap in a column that had none:
                stop, score the term as its training average, or leave the row null.
            intervals: Whether to give `ci_low`, `ci_high` and `similar_cases`, the number of cases like this
                one that would estimate its probability as precisely.
            level: The confidence level of the intervals.
            language: The language of the notes.
            read: Overrides for reading a file. Each may also be a keyword of its own, such as `encoding`.

        Returns:
            A pandas frame with the input's index if pandas went in, and otherwise a polars frame.
        """
        read = with_overrides(read, reading, self.predict) if reading else read
        predictor, wanted = self._predictor, level if intervals else None
        if isinstance(data, Mapping) and read is None and (row := predictor.one(data, wanted)) is not None:
            return row
        table = table_for(self._record, data, read)
        return _like_input(
            predictor.table(accept_rows(predictor.scorer, table, unseen), wanted, unseen, language), table
        )

    def explain(
        self, data: Any, *, unseen: Unseen = "error", read: ReadOptions | None = None, **reading: Any
    ) -> Any:
        """Each term's contribution to each row's log-odds, against the training average.

        Returns:
            A long table of `row` (from 0), `term` and `contribution`, with `class` too where there are
            several. With `(Baseline)`, and `(Offset)`, `(Calibration)` and `(Other classes)` where they apply,
            a row's contributions sum to the log-odds of its probability.
        """
        read = with_overrides(read, reading, self.explain)
        scorer, table = self._predictor.scorer, table_for(self._record, data, read)
        result = explanation_table(scorer, accept_rows(scorer, table, unseen))
        return _like_input(result, table, result["row"].to_numpy())

    def reasons(
        self,
        data: Any,
        count: int = REASONS,
        *,
        toward: Toward = "decision",
        language: Language = "en",
        unseen: Unseen = "error",
        read: ReadOptions | None = None,
        **reading: Any,
    ) -> Any:
        """The terms that weigh most for each row, in plain words, as `reason_1`, `reason_2` and so on.

        Args:
            data: As for `predict`.
            count: How many reasons to give.
            toward: "decision" for the terms that push toward the row's own decision; "event" for those that
                raise its risk whatever the decision, as an adverse-action notice needs.
            language: "en" or "zh".
            unseen: As for `predict`.
            read: Overrides for reading a file. Each may also be a keyword of its own, such as `encoding`.
        """
        read = with_overrides(read, reading, self.reasons)
        scorer, table = self._predictor.scorer, table_for(self._record, data, read)
        return _like_input(
            reason_table(scorer, accept_rows(scorer, table, unseen), count, toward, language), table
        )

    def evaluate(
        self,
        data: Any,
        *,
        by: str | None = None,
        unseen: Unseen = "error",
        read: ReadOptions | None = None,
        memory: Memory = None,
        **reading: Any,
    ) -> Validation:
        """Measure the model, with its calibration and threshold, on rows whose outcomes are known.

        Args:
            data: A path, a glob, a folder or a table, with the predictors and the outcome.
            by: A column whose values each get their own measures.
            unseen: What to do with a level that the model never saw, or a gap in a column that had none:
                stop, score the term as its training average, or leave the row out.
            read: Overrides for reading a file. Each may also be a keyword of its own, such as `encoding`.
            memory: Such as "2GB". Data that would not fit in it is read in batches.
        """
        from oddsmith.validation.evaluation import evaluate

        read = with_overrides(read, reading, self.evaluate)
        return evaluate(self._record, data, by=by, unseen=unseen, read=read, memory=memory)

    def monitor(
        self,
        data: Any,
        *,
        by: str | None = None,
        every: Every | None = None,
        weights: str | None = None,
        refit: bool = False,
        read: ReadOptions | None = None,
        memory: Memory = None,
        **reading: Any,
    ) -> Monitoring:
        """Check new rows for drift and, where they have outcomes, for a fall in performance.

        Args:
            data: A path, a glob, a folder or a table, with the model's predictors.
            by: A column of dates, or of names of periods, to judge each period too.
            every: The length of a period. By default, a month.
            weights: A column that counts identical rows, in place of the model's own weights.
            refit: On an alarm, run the model's recipe on these rows and compare the result with it.
            read: Overrides for reading a file. Each may also be a keyword of its own, such as `encoding`.
            memory: Such as "2GB". Data that would not fit in it is streamed.

        Returns:
            A result with `alarm` and a `columns` table, which prints as a summary.
        """
        from oddsmith.api.monitoring import Monitoring
        from oddsmith.monitor.run import Request, monitor

        read = with_overrides(read, reading, self.monitor)
        return Monitoring(
            *monitor(self._with_baseline(), data, Request(by, every, weights, refit, read, memory))
        )

    def points(self) -> pl.DataFrame:
        """A scorecard's whole points, which add up to the `score` that `predict` gives. Higher is safer.

        Returns:
            A row for the base points and for each bin: `term`, `bin`, `points` and `woe`. For programs,
            `kind`, `low` (included), `high` (excluded) and `levels` say what the bin holds. The bin
            `(Unknown)` is for a value that is scored as average.
        """
        from oddsmith.scorecards.card_tables import points_table

        return points_table(self._record)

    def bins(self) -> pl.DataFrame:
        """A scorecard's bins, with their counts, event rate, weight of evidence and information value."""
        from oddsmith.scorecards.card_tables import bins_table

        return bins_table(self._record)

    def information_values(self) -> pl.DataFrame:
        """Each scorecard column's information value and range of points, the most informative first."""
        from oddsmith.scorecards.card_tables import information_table

        return information_table(self._record)

    @property
    def plot(self) -> ModelPlots:
        """Charts as matplotlib figures, such as `model.plot.waterfall(case)`."""
        from oddsmith.api.plots import ModelPlots

        return ModelPlots(self)

    def report(
        self,
        path: FilePath,
        result: Validation | None = None,
        *,
        language: Language = "en",
        level: float = 0.95,
        interval: Interval | None = None,
        tables: Tables | None = None,
    ) -> None:
        """Write a report as .html, .docx or .xlsx. A fit that has not been validated is validated first.

        Args:
            path: Its extension chooses the format. A file that is there already is replaced.
            result: From `evaluate` or `validate`, to report on that alone. A loaded model needs one.
            language: "en" or "zh".
            level: The confidence level of the coefficients and effects.
            interval: As for `coefficients`.
            tables: Further tables to include, by title.
        """
        from oddsmith.report.display import report_format, write_document
        from oddsmith.report.results import result_document

        report_format(path)
        if result is not None:
            write_document(result_document(result, language, tables), path)
        else:
            write_document(self._report(language, level, interval, tables), path)

    def export(
        self,
        format: Literal["sql", "python", "onnx", "pmml"],
        path: FilePath | None = None,
        *,
        dialect: str | None = None,
        table: str | Sequence[str] | None = None,
        keep: str | Sequence[str] | None = None,
    ) -> Any:
        """The model in a form that scores without oddsmith, as `predict(unseen="null")` does.

        Args:
            format: A SQL query, a Python file with no dependencies, an ONNX graph or a PMML document.
            path: A file to write it to as well.
            dialect: For SQL: "sqlite" (the default), "postgres", "duckdb", or another that sqlglot knows.
            table: For SQL: the table or view to score, such as "loans" or "risk.loans"; "data" by default.
                Give a list of the parts if one of them has a dot in it.
            keep: For SQL: columns to give beside the scores, such as the key.

        Returns:
            The text, or bytes for ONNX.
        """
        from oddsmith.export.writers import export_record

        return export_record(self._record, format, path, dialect, table, keep)

    def save(self, path: FilePath) -> None:
        """Write the model as JSON, which holds no training rows."""
        save_record(self._stored(), path)

    def _stored(self) -> Record:
        """The record as a file holds it. A fit leaves parts of that until they are needed."""
        return self._record

    def _with_baseline(self) -> Record:
        return self._record

    def _study(
        self, language: Language, level: float, interval: Interval | None, tables: Tables | None
    ) -> Study:
        from oddsmith.report.study import Study

        tables, findings = dict(tables or {}), self.findings
        if "coefficients" not in tables:
            tables["coefficients"] = self.coefficients(level, interval)
        return Study(self._record, findings, tables, language, level, interval)

    def _summary(self, study: Study) -> Document:
        from oddsmith.report.summary import summary_document

        return summary_document(study)

    def _report(
        self, language: Language, level: float, interval: Interval | None, tables: Tables | None
    ) -> Document:
        raise OddsmithError(
            "A saved model has no rows to report on. Report on new ones with "
            "report(path, model.evaluate(data)), or see summary()."
        )


def _like_input(result: pl.DataFrame, table: Table, rows: Any = slice(None)) -> Any:
    """Row-wise results come back as pandas, with the index kept, when pandas went in."""
    return result if table.index is None else result.to_pandas().set_axis(table.index[rows])


def load(path: FilePath) -> Model:
    """Open a model file. Nothing in it is evaluated."""
    return Model(load_record(path))
