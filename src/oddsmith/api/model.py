"""`Model` and `Fit`, which refer to each other, since monitoring a model can give a new fit.

Their methods on each topic are in the `*_methods` files. Each imports what it needs, so that scoring starts quickly.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

import polars as pl

from oddsmith.api.diagnostic_methods import DiagnosticMethods
from oddsmith.api.inference_methods import InferenceMethods
from oddsmith.api.keywords import ReadKeywords, Unseen, merge_reading
from oddsmith.api.scoring_methods import ScoringMethods
from oddsmith.api.state import FitState, ModelState
from oddsmith.api.validation_methods import ValidationMethods
from oddsmith.errors import OddsmithError
from oddsmith.files import FilePath
from oddsmith.findings import Finding
from oddsmith.language import resolve_language
from oddsmith.memory import Memory
from oddsmith.messages import Language
from oddsmith.model.file import load_record, save_record
from oddsmith.model.record import Record
from oddsmith.tables.types import ReadOptions
from oddsmith.tables.write import write_table

if TYPE_CHECKING:
    from oddsmith.api.monitoring import Every, Monitoring
    from oddsmith.api.plots import FitPlots, ModelPlots
    from oddsmith.inference.coefficients import Interval
    from oddsmith.inference.hypotheses import Test
    from oddsmith.model.fitted import FitResult
    from oddsmith.report.display import Display
    from oddsmith.report.study import Study
    from oddsmith.validation.result import Validation

TablesByTitle: TypeAlias = Mapping[str, pl.DataFrame]


class Model(ScoringMethods):
    """A fitted model: everything that needs no training rows. Get one from `oddsmith.load`.

    Example:
        >>> fit.save("model.json")
        >>> oddsmith.load("model.json").predict("heart_disease.csv")
    """

    def __init__(self, record: Record) -> None:
        self._state = ModelState(record)

    @property
    def _record(self) -> Record:
        return self._state.record

    def __repr__(self) -> str:
        statistics = self._record.statistics
        size = f"{statistics.parameters:,} coefficients, {statistics.rows_used:,} rows"
        return f"<{type(self).__name__} of {self._record.outcome.column!r}: {size}>"

    def summary(
        self,
        result: Validation | None = None,
        *,
        language: Language | None = None,
        level: float = 0.95,
        interval: Interval | None = None,
        tables: TablesByTitle | None = None,
    ) -> Display:
        """The model on one screen.

        Args:
            result: From `evaluate` or `validate`, to show that instead of the model.
            language: "en" or "zh". By default, as `set_language` or the locale chose.
            level: The confidence level of the coefficients and effects.
            interval: As for `coefficients`.
            tables: Further tables to show, by title.

        Returns:
            A page that reads well printed, at the prompt and in a notebook.

        Example:
            >>> print(fit.summary())
        """
        from oddsmith.report.display import Display
        from oddsmith.report.results import result_document

        language = resolve_language(language)
        if result is not None:
            return Display(result_document(result, language, tables))
        return Display(self._state.summary(self._study(language, level, interval, tables)))

    def coefficients(self, level: float = 0.95, interval: Interval | None = None) -> pl.DataFrame:
        """The table of coefficients.

        Args:
            level: The confidence level.
            interval: "wald" or "profile". By default Wald's, but for a Firth fit, whose intervals and p-values
                come from the penalised profile likelihood. A saved model keeps only those, at 0.95.

        Returns:
            A row for each coefficient: `term`, `level`, `estimate`, `std_error`, test, interval and `odds_ratio`.

        Example:
            >>> fit.coefficients().select("term", "level", "estimate", "std_error", "odds_ratio")
        """
        return self._state.coefficients(level, interval)

    def statistics(self) -> dict[str, Any]:
        """The facts of the fit as a whole.

        Returns:
            The `method`, the counts of rows, the log-likelihoods, `aic` and `bic`, by name.

        Example:
            >>> fit.statistics()["rows_used"]
            297
        """
        from oddsmith.inference.statistics import model_statistics

        return model_statistics(self._record)

    @property
    def findings(self) -> list[Finding]:
        """What was decided for you and what is wrong with the model, the most severe first.

        Faults of calibration and threshold need held-out rows, so they appear after `validate` or `report`.

        Example:
            >>> [finding.message for finding in fit.findings]
        """
        return self._state.findings()

    @property
    def threshold(self) -> float:
        """The probability from which `predict` decides the event.

        Example:
            >>> fit.threshold
            0.5
        """
        return self._record.threshold.value

    def evaluate(
        self,
        data: Any,
        *,
        by: str | None = None,
        unseen: Unseen = "error",
        read: ReadOptions | None = None,
        memory: Memory = None,
        **reading: Unpack[ReadKeywords],
    ) -> Validation:
        """Measure the model, with its calibration and threshold, on rows whose outcomes are known.

        Args:
            data: A path, a glob, a folder or a table, with the predictors and the outcome.
            by: A column whose values each get their own measures.
            unseen: What to do with a level that the model never saw, or a gap in a column that had none:
                stop, score the term as its training average, or leave the row out.
            read: Overrides for reading a file. Each may also be a keyword of its own, such as `encoding`.
            memory: Such as "2GB". Data that would not fit in it is read in batches.

        Returns:
            The measures, with their intervals, in `metrics`, and the curves and the confusion table.

        Example:
            >>> fit.evaluate("heart_disease.csv", by="sex").subgroups
        """
        from oddsmith.validation.evaluation import evaluate

        read = merge_reading(read, reading, self.evaluate)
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
        **reading: Unpack[ReadKeywords],
    ) -> Monitoring[Fit]:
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

        Example:
            >>> fit.monitor("heart_disease.csv").alarm
            False
        """
        from oddsmith.api.monitoring import Monitoring
        from oddsmith.monitor.run import MonitorOptions, monitor

        request = MonitorOptions(
            by, every, weights, refit, merge_reading(read, reading, self.monitor), memory
        )
        drift, challenge = monitor(self._state.record_with_baseline(), data, request)
        if challenge is None:
            return Monitoring(drift)
        return Monitoring(drift, challenge.comparison, Fit(challenge.fitted))

    def points(self) -> pl.DataFrame:
        """A scorecard's whole points, which add up to the `score` that `predict` gives. Higher is safer.

        Returns:
            A row for the base points and for each bin: `term`, `bin`, `points` and `woe`. For programs,
            `kind`, `low` (included), `high` (excluded) and `levels` say what the bin holds. The bin
            `(Unknown)` is for a value that is scored as average.

        Example:
            >>> oddsmith.scorecard("heart_disease.csv", "disease").points()
        """
        from oddsmith.scorecards.card_tables import points_table

        return points_table(self._record)

    def save_points(self, path: FilePath) -> None:
        """Write `points` for a spreadsheet, with a row for each level, as .csv, .tsv, .xlsx or .parquet.

        Returns:
            Nothing.

        Example:
            >>> oddsmith.scorecard("heart_disease.csv", "disease").save_points("points.csv")
        """
        from oddsmith.scorecards.card_tables import by_level

        write_table([by_level(self.points())], path)

    def bins(self) -> pl.DataFrame:
        """A scorecard's bins.

        Returns:
            A row for each `term` and `bin`, with its counts, `event_rate`, `woe` and information value.

        Example:
            >>> oddsmith.scorecard("heart_disease.csv", "disease").bins().select("term", "bin", "event_rate", "woe")
        """
        from oddsmith.scorecards.card_tables import bins_table

        return bins_table(self._record)

    def information_values(self) -> pl.DataFrame:
        """How much each of a scorecard's columns tells.

        Returns:
            A row for each, the most informative first, with its `information_value` and range of points.

        Example:
            >>> oddsmith.scorecard("heart_disease.csv", "disease").information_values()["information_value"]
        """
        from oddsmith.scorecards.card_tables import information_table

        return information_table(self._record)

    @property
    def plot(self) -> ModelPlots:
        """The charts that need no training rows, as matplotlib figures.

        Example:
            >>> figure = fit.plot.waterfall("heart_disease.csv", row=0)
        """
        from oddsmith.api.plots import ModelPlots

        return ModelPlots(self._state)

    def report(
        self,
        path: FilePath,
        result: Validation | None = None,
        *,
        language: Language | None = None,
        level: float = 0.95,
        interval: Interval | None = None,
        tables: TablesByTitle | None = None,
    ) -> None:
        """Write a report as .html, .docx or .xlsx. A fit that has not been validated is validated first.

        Args:
            path: Its extension chooses the format. A file that is there already is replaced.
            result: From `evaluate` or `validate`, to report on that alone. A loaded model needs one.
            language: "en" or "zh". By default, as `set_language` or the locale chose.
            level: The confidence level of the coefficients and effects.
            interval: As for `coefficients`.
            tables: Further tables to include, by title.

        Returns:
            Nothing.

        Example:
            >>> fit.report("report.html", language="zh")
        """
        from oddsmith.report.display import report_format, write_document
        from oddsmith.report.results import result_document

        language = resolve_language(language)
        report_format(path)
        if result is not None:
            write_document(result_document(result, language, tables), path)
            return
        from oddsmith.report.full import report_document

        evidence = self._state.evidence()
        write_document(report_document(self._study(language, level, interval, tables), evidence), path)

    def save(self, path: FilePath) -> None:
        """Write the model as JSON, which holds no training rows.

        Returns:
            Nothing.

        Example:
            >>> fit.save("model.json")
        """
        save_record(self._state.record_for_file(), path)

    def _study(
        self, language: Language, level: float, interval: Interval | None, tables: TablesByTitle | None
    ) -> Study:
        from oddsmith.report.study import Study

        findings = self.findings
        tables = dict(tables or {})
        if "coefficients" not in tables:
            tables["coefficients"] = self.coefficients(level, interval)
        return Study(self._record, findings, tables, language, level, interval)


class Fit(InferenceMethods, ValidationMethods, DiagnosticMethods, Model):
    """A `Model` that still has its rows, so it can be tested, validated, calibrated and reported.

    Example:
        >>> oddsmith.fit("heart_disease.csv", target="disease", features=["age", "sex"])
        <Fit of 'disease': 3 coefficients, 303 rows>
    """

    _state: FitState

    def __init__(self, fitted: FitResult) -> None:
        self._state = FitState(fitted)

    @property
    def _fitted(self) -> FitResult:
        return self._state.fitted

    def compare(self, other: Fit | str, test: Test = "auto") -> pl.DataFrame:
        """Test the larger of two nested models against the smaller.

        Args:
            other: Another fit to the same rows, or a formula over this fit's predictors, such as ". - age".
            test: "lr" for the likelihood ratio or "wald". By default the former where it is valid and quick.

        Returns:
            One row, with the columns of `model_test`.

        Example:
            >>> fit.compare(". - age - sex")["p_value"].item()
        """
        from oddsmith.fitting.variants import with_formula
        from oddsmith.inference.nesting import nested_test

        if not isinstance(other, Fit | str):
            raise OddsmithError("compare_needs_fit", given=type(other).__name__)
        fitted = with_formula(self._fitted, other) if isinstance(other, str) else other._fitted
        return nested_test(self._fitted, fitted, test)

    @property
    def plot(self) -> FitPlots:
        """Every chart of the report, as matplotlib figures.

        Example:
            >>> figure = fit.plot.forest()
        """
        from oddsmith.api.plots import FitPlots

        return FitPlots(self._state)


def load(path: FilePath) -> Model:
    """Open a model file. Nothing in it is evaluated.

    Returns:
        The model, which scores exactly as it did when it was saved.

    Example:
        >>> fit.save("model.json")
        >>> model = oddsmith.load("model.json")
    """
    return Model(load_record(path))
