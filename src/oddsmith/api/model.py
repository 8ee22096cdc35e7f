"""`Model` and `Fit`, which refer to each other, since monitoring a model can give a new fit.

Their methods on each topic are in the `*_methods` files. Each imports what it needs, so that scoring starts quickly.
"""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from typing import IO, TYPE_CHECKING, Any, Literal, TypeAlias, Unpack, overload

import polars as pl

from oddsmith.api.array_arguments import with_outcome
from oddsmith.api.articles import Article, paper_of
from oddsmith.api.card_methods import CardMethods
from oddsmith.api.checks import check_memory, input_files
from oddsmith.api.forks import guard_methods
from oddsmith.api.habits import missing_attribute
from oddsmith.api.inference_methods import InferenceMethods
from oddsmith.api.keywords import Every, Unseen, UpdateMethod, merge_reading
from oddsmith.api.requested_tables import RequestedTables
from oddsmith.api.scoring_methods import DEFAULT_LEVEL, ScoringMethods
from oddsmith.api.state import FitState, ModelState
from oddsmith.api.study_methods import StudyMethods
from oddsmith.api.validation_methods import ValidationMethods
from oddsmith.errors import OddsmithError, warn_ignored
from oddsmith.files import FilePath, real_path
from oddsmith.findings import Finding
from oddsmith.language import resolve_language
from oddsmith.memory import Memory
from oddsmith.messages import Language, Option
from oddsmith.model.file import ModelSource, load_record, model_path, save_record, write_record
from oddsmith.model.record import Record
from oddsmith.report.article.paper import Paper
from oddsmith.scorecards.card_tables import bins_table, by_level, information_table, points_table
from oddsmith.tables.frames import frame_cells
from oddsmith.tables.typed import ReadRequest
from oddsmith.tables.types import ReadKeywords, ReadOptions
from oddsmith.tables.write import write_table

if TYPE_CHECKING:
    from oddsmith.api.monitoring import Monitoring
    from oddsmith.api.plots import FitPlots, ModelPlots
    from oddsmith.inference.coefficients import Interval
    from oddsmith.inference.hypotheses import Test
    from oddsmith.model.fitted import FitResult
    from oddsmith.report.display import Display
    from oddsmith.report.study import Study
    from oddsmith.validation.result import Validation

TablesByTitle: TypeAlias = Mapping[str, pl.DataFrame]


@guard_methods
class Model(ScoringMethods, CardMethods):
    """A fitted model: everything that needs no training rows. Get one from `oddsmith.load`.

    A method's `read` overrides how a file is read. Each override may also be a keyword of its own, such as `encoding`.

    Examples:
        >>> fit.save("model.json")
        >>> oddsmith.load("model.json").threshold
        0.5
    """

    def __init__(self, record: Record, path: FilePath | None = None) -> None:
        self._state = ModelState(record, [] if path is None else [real_path(path)])

    @property
    def _record(self) -> Record:
        return self._state.record

    if not TYPE_CHECKING:  # A type checker would take any name for an attribute.
        __getattr__ = missing_attribute

    def __repr__(self) -> str:
        statistics = self._record.statistics
        size = f"{statistics.parameters:,} coefficients, {statistics.rows_used:,} rows"
        return f"<{type(self).__name__} of {self._record.outcome.column!r}: {size}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        """IPython shows the summary of a bare model, and its short form inside a list."""
        printer.text(repr(self.summary() if len(printer.stack) == 1 else self))

    def summary(
        self,
        result: Validation | None = None,
        *,
        language: Language | None = None,
        level: float = 0.95,
        interval: Interval | None = None,
        tables: TablesByTitle | None = None,
    ) -> Display:
        """Returns the model on one screen, as a page that reads well printed, at the prompt and in a notebook.

        Args:
            result: From `evaluate` or `validate`, to show that instead of the model.
            level: The confidence level of the coefficients and effects.
            interval: As for `coefficients`.
            tables: Further tables to show, by title.

        Examples:
            >>> print(fit.summary())
        """
        from oddsmith.report.display import Display
        from oddsmith.report.results import result_document

        language, frames = resolve_language(language), _as_frames(tables)
        if result is not None:
            _check_result_options(level, interval)
            return Display(result_document(result, language, frames))
        from oddsmith.report.summary import summary_document

        return Display(summary_document(self._study(language, level, interval, tables), self._state.fitted))

    def coefficients(self, level: float = 0.95, interval: Interval | None = None) -> pl.DataFrame:
        """Returns a row for each coefficient, with its estimate, standard error, test, interval and odds ratio.

        Args:
            interval: "wald" or "profile". By default Wald's, but for a Firth fit, whose intervals and p-values
                come from the penalised profile likelihood. A saved model keeps only those, at 0.95. Any that
                would take long are null until "profile" asks for them.

        Examples:
            >>> fit.coefficients().select("term", "level", "estimate", "std_error", "odds_ratio")
        """
        from oddsmith.inference.coefficients import coefficient_table, uses_profile

        is_profiled = uses_profile(self._record, interval)
        record = (
            self._state.record_with_profile(level, asked=interval is not None)
            if is_profiled
            else self._record
        )
        return coefficient_table(record, level, interval)

    def statistics(self) -> dict[str, Any]:
        """Returns the `method`, the counts of rows, the log-likelihoods, `aic` and `bic`, by name.

        A random intercept adds `random_sd`, `random_variance`, `icc` and `median_odds_ratio`, each with a `_low`
        and a `_high` 95% limit, and `random_p_value`, which tests that the groups do not differ.

        Examples:
            >>> fit.statistics()["rows_used"]
            297
        """
        from oddsmith.inference.statistics import model_statistics

        return model_statistics(self._state.record_with_spread())

    def random_effects(self, level: float = 0.95) -> pl.DataFrame:
        """Returns each `group` of a random intercept: its `rows`, and its effect and odds ratio with their intervals.

        The effects are shrunk towards the typical group, the more so the fewer their rows.

        Examples:
            >>> oddsmith.fit("heart_disease.csv", "disease", features="sex", random_intercept="age").random_effects()
        """
        from oddsmith.inference.random_intercept import random_effects

        return random_effects(self._record, level)

    def equation(self, *, digits: int = 6, language: Language | None = None) -> str:
        """Returns the whole scoring rule as text: the linear predictor with its knots, and any calibration.

        Args:
            digits: The significant digits of each coefficient. Those of a curve get three more.

        Examples:
            >>> print(fit.equation(digits=4))
        """
        from oddsmith.report.equation import equation_text

        return equation_text(self._record, resolve_language(language), digits)

    @property
    def findings(self) -> list[Finding]:
        """What was decided for you and what is wrong with the model, the most severe first.

        Faults of calibration and threshold need held-out rows, so they appear after `validate` or `report`.
        """
        return self._state.findings()

    @property
    def threshold(self) -> float:
        """The probability from which `predict` decides the event."""
        return self._record.threshold.value

    def evaluate(
        self,
        data: Any,
        y: Any = None,
        *,
        by: str | None = None,
        sampled_alike: bool = False,
        unseen: Unseen = "error",
        read: ReadOptions | None = None,
        memory: Memory = None,
        **reading: Unpack[ReadKeywords],
    ) -> Validation:
        """Returns the measures of the model, with its calibration and threshold, on rows whose outcomes are known.

        Args:
            data: A path, a glob, a folder or a table, with the predictors and the outcome.
            y: The outcomes, where they are not in the table.
            by: A column whose values each get their own measures.
            sampled_alike: The rows were sampled by outcome as the training rows were, so weight them to the
                population that `calibrate(prevalence=)` named.
            unseen: What to do with a level that the model never saw, or a gap in a column that had none:
                stop, score the term as its training average, or leave the row out.
            memory: Such as "2GB". Data that would not fit in it is read in batches.

        Examples:
            >>> fit.evaluate("heart_disease.csv", by="sex").subgroups
        """
        from oddsmith.validation.evaluation import evaluate

        read = merge_reading(read, reading, self.evaluate)
        check_memory(data, memory)
        rows = data if y is None else with_outcome(self._record, data, y)
        result = evaluate(self._record, rows, by, unseen, read, memory, sampled_alike=sampled_alike)
        self._state.measured_on.update(input_files(data))
        return result

    def monitor(
        self,
        data: Any,
        *,
        by: str | None = None,
        every: Every | None = None,
        weights: str | None = None,
        maturity: int | None = None,
        as_of: Any = None,
        refit: bool = False,
        read: ReadOptions | None = None,
        memory: Memory = None,
        **reading: Unpack[ReadKeywords],
    ) -> Monitoring[Fit]:
        """Returns a verdict on new rows: on drift and, where they have outcomes, on a fall in performance.

        Args:
            data: A path, a glob, a folder or a table, with the model's predictors.
            by: A column of dates, or of names of periods, to judge each period too.
            every: The length of a period. By default, a month.
            weights: A column that counts identical rows, in place of the model's own weights.
            maturity: The months that must have passed since a row's date in `by` for its outcome to count.
            as_of: The date on which the outcomes were taken. By default, the latest in `by`.
            refit: On an alarm, run the model's recipe on these rows and compare the result with it.
            memory: Such as "2GB". Data that would not fit in it is streamed.

        Examples:
            >>> fit.monitor("heart_disease.csv").alarm
            False
        """
        from oddsmith.api.monitoring import Monitoring
        from oddsmith.monitor.run import MonitorOptions, monitor

        read = merge_reading(read, reading, self.monitor)
        check_memory(data, memory)
        request = MonitorOptions(by, every, weights, refit, read, memory, maturity, as_of)
        drift, challenge = monitor(self._state.record_with_baseline(), data, request)
        inputs = [*input_files(data), *self._state.sources]
        if challenge is None:
            return Monitoring(drift, inputs)
        return Monitoring(drift, inputs, challenge.comparison, Fit(challenge.fitted, data))

    @overload
    def update(self, data: Any, method: Literal["refit"], **options: Any) -> Fit: ...
    @overload
    def update(self, data: Any, method: UpdateMethod = ..., **options: Any) -> Model: ...
    def update(  # type: ignore[misc]
        self,
        data: Any,
        method: UpdateMethod = "intercept",
        *,
        unseen: Unseen = "error",
        read: ReadOptions | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> Model:
        """Returns a new model for the population that these rows stand for. This one is left as it is.

        Args:
            data: A path, a glob, a folder or a table, with the predictors and the outcome.
            method: "intercept" learns a new level of risk, and "slope" also one factor on every coefficient.
                "refit" runs the whole recipe on these rows, and gives a `Fit`.
            unseen: As for `evaluate`. A refit learns new levels instead.

        Examples:
            >>> fit.update("heart_disease.csv", "slope").save("updated.json")
        """
        from oddsmith.updating.update import update

        updated = update(self._record, data, method, unseen, merge_reading(read, reading, self.update))
        if not isinstance(updated, Record):
            return Fit(updated, data)
        model = Model(updated)
        model._state.measured_on.update(input_files(data))
        return model

    def points(self) -> pl.DataFrame:
        """Returns a scorecard's whole points, which add up to the `score` that `predict` gives. Higher is safer.

        There is a row for the base points and for each bin. For programs, `kind`, `low` (included), `high`
        (excluded) and `levels` say what a bin holds. The bin `(Unknown)` is for a value that is scored as average.

        Examples:
            >>> oddsmith.scorecard("heart_disease.csv", "disease").points()
        """
        return points_table(self._record)

    def save_points(self, path: FilePath) -> None:
        """Write `points` for a spreadsheet, with a row for each level, as .csv, .tsv, .xlsx or .parquet.

        Examples:
            >>> oddsmith.scorecard("heart_disease.csv", "disease").save_points("points.csv")
        """
        self._state.check_output(path)
        write_table([by_level(self.points())], path)

    def bins(self) -> pl.DataFrame:
        """Returns a row for each of a scorecard's bins, with its counts, event rate, WoE and information value.

        Examples:
            >>> oddsmith.scorecard("heart_disease.csv", "disease").bins().select("term", "bin", "event_rate", "woe")
        """
        return bins_table(self._record)

    def information_values(self) -> pl.DataFrame:
        """Returns the information value and range of points of a scorecard's columns, the most informative first.

        Examples:
            >>> oddsmith.scorecard("heart_disease.csv", "disease").information_values()["information_value"]
        """
        return information_table(self._record)

    @property
    def plot(self) -> ModelPlots:
        """The charts that need no training rows, as matplotlib figures."""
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
        style: Literal["full", "paper"] | Paper | None = None,
        exposure: str | None = None,
    ) -> None:
        """Write a report as .html, .docx or .xlsx. A fit that has not been validated is validated first.

        The exception is a large Firth fit that is overfitted or slow to refit, as `validation_deferred` says.

        The keywords are those of `summary`.

        Args:
            path: Its extension chooses the format. A file that is there already is replaced, unless the model read it.
            result: From `evaluate` or `validate`, to report on that alone. A loaded model needs one.
            style: "paper", or a `Paper` with your choices, writes a journal article, and its figures beside it.
            exposure: Makes that article a study of this risk factor, rather than of a prediction model.

        Examples:
            >>> fit.report("report.html", language="zh")
        """
        from oddsmith.report.display import report_format, write_document
        from oddsmith.report.results import result_document

        language, frames = resolve_language(language), _as_frames(tables)
        report_format(path)
        self._state.check_output(path)
        if paper := paper_of(style, exposure):
            if result is not None or interval is not None:
                raise OddsmithError("not_for_paper")
            Article.of(self, paper, language, level, frames).write(path, paper.figures)
            return
        if result is not None:
            _check_result_options(level, interval)
            write_document(result_document(result, language, frames), path)
            return
        from oddsmith.report.full import report_document

        evidence = self._state.evidence()
        write_document(report_document(self._study(language, level, interval, tables), evidence), path)

    def save(self, path: FilePath | IO[bytes] | IO[str]) -> None:
        """Write the model as JSON, which holds no training rows, to a path or to an open file such as `io.BytesIO`.

        Examples:
            >>> fit.save("model.json")
        """
        if not isinstance(path, str | PathLike):
            write_record(self._state.record_for_file(), path)
            return
        self._state.check_model_path(path)
        save_record(self._state.record_for_file(), path)

    def _study(
        self, language: Language, level: float, interval: Interval | None, tables: TablesByTitle | None
    ) -> Study:
        from oddsmith.report.study import Study
        from oddsmith.report.table_request import MethodCall, TableRequest

        frames = _as_frames(tables)
        if "coefficients" not in frames:
            frames["coefficients"] = self.coefficients(level, interval)
        findings = self.findings
        options = {"level": level} if level != DEFAULT_LEVEL else {}
        layout: dict[str, Any] = options | ({"interval": interval} if interval else {})
        calls = [MethodCall("coefficients", (), layout)] if layout else []
        if isinstance(tables, RequestedTables):
            layout = {**layout, **tables.options}
            calls += map(MethodCall._make, tables.calls)
        return Study(
            self._state.record_with_spread(),
            findings,
            frames,
            language,
            level,
            interval,
            TableRequest(layout, calls),
        )


@guard_methods
class Fit(InferenceMethods, StudyMethods, ValidationMethods, Model):
    """A `Model` that still has its rows, so it can be tested, validated, calibrated and reported.

    Examples:
        >>> oddsmith.fit("heart_disease.csv", target="disease", features=["age", "sex"]).validation.method
        'cross_validation'
    """

    _state: FitState

    def __init__(self, fitted: FitResult, data: object = None) -> None:
        self._state = FitState(fitted, input_files(data))

    @property
    def _fit_result(self) -> FitResult:
        return self._state.fitted

    def compare(self, other: Fit | str, test: Test = "auto") -> pl.DataFrame:
        """Returns one row like that of `model_test`, which tests the larger of two nested models against the smaller.

        Args:
            other: Another fit to the same rows, or a formula over this fit's predictors, such as ". - age".
            test: "lr" for the likelihood ratio or "wald". By default the former where it is valid and quick.

        Examples:
            >>> fit.compare(". - age - sex")["p_value"].item()
        """
        from oddsmith.fitting.variants import with_formula
        from oddsmith.inference.nesting import nested_test

        if not isinstance(other, Fit | str):
            raise OddsmithError("compare_needs_fit", given=type(other).__name__)
        fitted = with_formula(self._fit_result, other) if isinstance(other, str) else other._fit_result
        return nested_test(self._fit_result, fitted, test)

    @property
    def plot(self) -> FitPlots:
        """Every chart of the report, as matplotlib figures."""
        from oddsmith.api.plots import FitPlots

        return FitPlots(self._state)


def _as_frames(tables: TablesByTitle | None) -> dict[str, pl.DataFrame]:
    frames = {}
    for title, table in (tables or {}).items():
        frame = (
            table
            if isinstance(table, pl.DataFrame)
            else frame_cells(table, ReadRequest(ReadOptions(), {}, ())).frame
        )
        if all(0 < len(column) == column.null_count() for column in frame):
            raise OddsmithError("table_has_no_values", title=title)
        if title == "coefficients" and not {"term", "estimate", "ci_low", "ci_high"} <= set(frame.columns):
            raise OddsmithError("table_title_taken")
        frames[str(title)] = frame
    return frames


def _check_result_options(level: float, interval: Interval | None) -> None:
    """A result has no coefficients, and its own intervals are already worked out."""
    if level != DEFAULT_LEVEL or interval is not None:
        warn_ignored("for_result", option=Option("level" if interval is None else "interval"))


def load(path: ModelSource) -> Model:
    """Returns the model in a file, which scores exactly as it did when it was saved. Nothing in it is evaluated.

    In place of the path, it takes the file's bytes or the open file.

    Examples:
        >>> fit.save("model.json")
        >>> model = oddsmith.load("model.json")
    """
    return Model(load_record(path), model_path(path))
