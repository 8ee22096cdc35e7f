"""The methods of `Fit` that measure it on unseen rows, and turn its probabilities into decisions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack

import polars as pl

from oddsmith.api.array_arguments import with_outcome
from oddsmith.api.checks import input_files
from oddsmith.api.keywords import merge_reading
from oddsmith.api.state import FitState
from oddsmith.language import resolve_language
from oddsmith.messages import Language
from oddsmith.tables.types import ReadKeywords, ReadOptions

if TYPE_CHECKING:
    from oddsmith.report.display import Display
    from oddsmith.validation.adjustment import Costs, Recalibration
    from oddsmith.validation.result import Validation


class ValidationMethods:
    _state: FitState

    def validate(
        self,
        *,
        folds: int | None = None,
        repeats: int | None = None,
        bootstrap: int | None = None,
        test_size: float | None = None,
        test: Any = None,
        sampled_alike: bool = False,
        date: str | None = None,
        cutoff: Any = None,
        by: str | None = None,
        seed: int | None = None,
        read: ReadOptions | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> Validation:
        """Returns the measures of the whole procedure on rows that it has not seen; by default, by cross-validation.

        The model stays fitted to all its rows. The result goes into the report, findings and model file.

        Args:
            folds: By default 10, or 5 for much data or a costly recipe.
            repeats: Of the cross-validation. By default up to 5, where the data is small.
            bootstrap: Correct the apparent measures for optimism with this many resamples instead.
            test_size: Hold out this share of the rows instead; with `date`, the latest.
            test: Measure on this file, table or pair `(X, y)` instead, or on several tables by name:
                `{"test": ..., "oot": ...}`.
            sampled_alike: `test` was sampled by outcome as the training rows were, so weight it to the
                population that `calibrate(prevalence=)` named.
            date: Train on the earlier rows by this column, and measure on the latest quarter of them.
            cutoff: The first value of `date` that is held out, such as "2024-07-01".
            by: A column whose values each get their own measures.
            seed: By default, the fit's own.
            read: Overrides for reading `test`. Each may also be a keyword of its own, such as `encoding`.

        Examples:
            >>> fit.validate(folds=5, repeats=1).metrics.filter(metric="auc")
        """
        read = merge_reading(read, reading, self.validate)
        if isinstance(test, tuple) and len(test) == 2 and not isinstance(test[0], Mapping):
            test = with_outcome(self._state.record, *test)
        options = {name: value for name, value in locals().items() if name not in ("self", "reading")}
        from oddsmith.validation.named_samples import named_tests
        from oddsmith.validation.scheme import Scheme

        options["sampled_alike"] = sampled_alike or None
        result = self._state.validate(Scheme(**options))
        for data in named_tests(test, result.record.outcome.column).values() or [test]:
            self._state.measured_on.update(input_files(data))
        return result

    @property
    def validation(self) -> Validation | None:
        """The last validation, or else the default. None if the rows cannot support one; `validate` says why.

        Reading it leaves the findings and the model file as they are. `validate` and `report` add to them.
        """
        return self._state.validation()

    def calibrate(self, method: Recalibration | None = None, *, prevalence: float | None = None) -> Self:
        """Returns this fit, with the probabilities of `predict` corrected in place. The coefficients stay as they are.

        Args:
            method: "platt" (the default) or "isotonic", learnt on out-of-fold predictions; "none" undoes all.
            prevalence: The event rate of the population, where the training rows were sampled by outcome.
                Given alone, it is the only correction made.

        Examples:
            >>> fit.calibrate(prevalence=0.1).predict("heart_disease.csv")
        """
        from oddsmith.validation.adjusting import with_calibration

        self._state.adjust(with_calibration(self._state.fitted, method, prevalence))
        return self

    def set_threshold(
        self,
        value: float | None = None,
        *,
        costs: Costs | None = None,
        recall: float | None = None,
        precision: float | None = None,
        youden: bool = False,
    ) -> Self:
        """Returns this fit, with the probability from which `predict` decides the event set in place by one rule.

        Args:
            value: The threshold itself.
            costs: Of a false alarm and of a missed event, as `(1, 5)` or `{"fp": 1, "fn": 5}`.
            recall: The share of the events to catch, on out-of-fold predictions.
            precision: The share of the flagged rows that should be events, likewise.
            youden: Take the greatest sum of recall and specificity, likewise.

        Examples:
            >>> fit.set_threshold(costs=(1, 4)).threshold
            0.2
        """
        from oddsmith.validation.adjustment import threshold_rule

        self._state.set_rule(threshold_rule(value, costs, recall, precision, youden))
        return self

    def cutoffs(self, at: Sequence[int] | None = None, *, apparent: bool = False) -> pl.DataFrame:
        """Returns what approving every score at or above a cut-off would do, by the predictions of `validation`.

        It has `cutoff`, `approval_rate`, the `bad_rate` of the approved, the `refused_bad_rate`, the share of
        all `bads_refused`, and the `basis`: "out-of-fold", "held-out" or "apparent".

        Args:
            at: The cut-offs. By default, up to 20 round scores.
            apparent: Use the training rows' own scores, which needs no validation but flatters the scorecard.

        Examples:
            >>> oddsmith.scorecard("heart_disease.csv", "disease").cutoffs([480, 520], apparent=True)
        """
        return self._state.cutoffs(at, apparent=apparent)

    def cutoff_summary(
        self, at: Sequence[int] | None = None, *, apparent: bool = False, language: Language | None = None
    ) -> Display:
        """Returns the table of `cutoffs`, as a page for a terminal or a notebook.

        Examples:
            >>> print(oddsmith.scorecard("heart_disease.csv", "disease").cutoff_summary(apparent=True))
        """
        from oddsmith.report.sections.card import cutoff_display

        return cutoff_display(self.cutoffs(at, apparent=apparent), resolve_language(language))
