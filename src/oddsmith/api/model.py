"""`Model` and `Fit`, which share a file because monitoring or updating a model can give a new fit.

Their other methods are, by topic, in the `*_methods` files. Each imports what it needs, so scoring starts quickly.
"""

from __future__ import annotations

from os import PathLike
from typing import IO, TYPE_CHECKING, Any, Literal, Unpack, overload

import polars as pl

from oddsmith.api.array_arguments import with_outcome
from oddsmith.api.card_methods import CardMethods
from oddsmith.api.checks import check_memory, input_files
from oddsmith.api.forks import guard_methods
from oddsmith.api.habits import missing_attribute
from oddsmith.api.inference_methods import InferenceMethods
from oddsmith.api.keywords import Every, Unseen, UpdateMethod, merge_reading
from oddsmith.api.result_methods import ResultMethods
from oddsmith.api.scoring_methods import ScoringMethods
from oddsmith.api.state import FitState, ModelState
from oddsmith.api.study_methods import StudyMethods
from oddsmith.api.validation_methods import ValidationMethods
from oddsmith.errors import OddsmithError
from oddsmith.files import FilePath, real_path
from oddsmith.memory import Memory
from oddsmith.model.file import ModelSource, load_record, model_path, save_record, write_record
from oddsmith.model.record import Record
from oddsmith.tables.types import ReadKeywords, ReadOptions

if TYPE_CHECKING:
    from oddsmith.api.monitoring import Monitoring
    from oddsmith.api.plots import FitPlots, ModelPlots
    from oddsmith.inference.hypotheses import Test
    from oddsmith.model.fitted import FitResult
    from oddsmith.validation.result import Validation


@guard_methods
class Model(ResultMethods, ScoringMethods, CardMethods):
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

    @property
    def plot(self) -> ModelPlots:
        """The charts that need no training rows, as matplotlib figures."""
        from oddsmith.api.plots import ModelPlots

        return ModelPlots(self._state)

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


def load(path: ModelSource) -> Model:
    """Returns the model in a file, which scores exactly as it did when it was saved. Nothing in it is evaluated.

    In place of the path, it takes the file's bytes or the open file.

    Examples:
        >>> fit.save("model.json")
        >>> model = oddsmith.load("model.json")
    """
    return Model(load_record(path), model_path(path))
