"""A fitted model that still has its rows. Each method imports what it needs, so that fitting starts quickly."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from oddsmith.api.model import Model, Tables
from oddsmith.api.state import FitState
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.inference.coefficients import Interval, coefficient_table, uses_profile
from oddsmith.messages import Language
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.model.scoring.points import scaling_of
from oddsmith.model.scoring.predictor import Predictor
from oddsmith.tables.types import ReadOptions

if TYPE_CHECKING:
    from oddsmith.api.plots import FitPlots
    from oddsmith.diagnostics.goodness import HosmerLemeshow
    from oddsmith.diagnostics.overview import Diagnostics
    from oddsmith.diagnostics.partial import PartialResiduals
    from oddsmith.inference.contrasts import Contrast
    from oddsmith.inference.effects.odds_ratios import Per
    from oddsmith.inference.hypotheses import Test
    from oddsmith.report.document import Document
    from oddsmith.report.study import Study
    from oddsmith.validation.adjustment import Costs, Recalibration
    from oddsmith.validation.result import Validation


class Fit(Model):
    """A `Model` that still has its rows, so it can be tested, validated, calibrated and reported."""

    def __init__(self, fitted: FitResult) -> None:
        self._state = FitState(fitted)

    @property
    def _fitted(self) -> FitResult:
        return self._state.fitted

    @property
    def _predictor(self) -> Predictor:
        return self._state.predictor

    @property
    def findings(self) -> list[Finding]:
        """What was decided for you and what is wrong with the model, the most severe first.

        Faults of calibration and threshold need held-out rows, so they appear once the fit is validated.
        """
        return self._state.findings

    def coefficients(self, level: float = 0.95, interval: Interval | None = None) -> pl.DataFrame:
        """A row for each coefficient: estimate, standard error, test, interval and odds ratio.

        Args:
            level: The confidence level.
            interval: "wald" or "profile". By default Wald's, but for a Firth fit, whose intervals and p-values
                come from the penalised profile likelihood.
        """
        if not uses_profile(self._record, interval):
            return coefficient_table(self._record, level, interval)
        from oddsmith.inference.intervals.profile import with_profile_limits

        fitted = self._state.with_intervals() if level == 0.95 else self._fitted
        return coefficient_table(with_profile_limits(fitted, level).record, level, interval)

    def model_test(self, test: Test = "auto") -> pl.DataFrame:
        """Test all the terms together against a model with none.

        Args:
            test: "lr" for the likelihood ratio or "wald". By default the former wherever it is valid.
        """
        from oddsmith.inference.hypotheses import model_test

        return model_test(self._fitted, test)

    def term_tests(self, test: Test = "auto") -> pl.DataFrame:
        """Type II tests: each term after all the others, except the interactions that contain it.

        Args:
            test: "lr" for the likelihood ratio or "wald". By default the former where it is valid and quick.
        """
        from oddsmith.inference.hypotheses import term_tests

        return term_tests(self._fitted, test)

    def compare(self, other: Fit | str, test: Test = "auto") -> pl.DataFrame:
        """Test the larger of two nested models against the smaller.

        Args:
            other: Another fit to the same rows, or a formula over this fit's predictors, such as ". - age".
            test: "lr" for the likelihood ratio or "wald". By default the former where it is valid and quick.
        """
        from oddsmith.fitting.variants import with_formula
        from oddsmith.inference.nesting import nested_test

        if not isinstance(other, Fit | str):
            raise OddsmithError(
                f"compare takes a Fit, which has its rows, or a formula, not a {type(other).__name__}."
            )
        fitted = with_formula(self._fitted, other) if isinstance(other, str) else other._fitted
        return nested_test(self._fitted, fitted, test)

    def contrast(self, *contrasts: Contrast, level: float = 0.95) -> pl.DataFrame:
        """Estimate and test sums of coefficients.

        Args:
            contrasts: Each like "plan[pro] - plan[plus]" or "10 * age", or a dict of weights by name. With
                several classes, "age@CLASS" names one class's coefficient.
            level: The confidence level.
        """
        from oddsmith.inference.contrasts import contrast_table

        return contrast_table(self._fitted, contrasts, level)

    def joint_test(self, *contrasts: Contrast, test: Test = "auto") -> pl.DataFrame:
        """Test that all the contrasts, written as for `contrast`, are zero."""
        from oddsmith.inference.contrasts import joint_test

        return joint_test(self._fitted, contrasts, test)

    def odds_ratios(
        self,
        per: Per = "unit",
        *,
        columns: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
    ) -> pl.DataFrame:
        """The odds ratio for a step in each number, and for each level against its reference.

        Args:
            per: The step: "unit", "sd", "iqr" or a number, for all columns or in a dict by column.
            columns: Only these predictors.
            at: Values for the variables that a predictor interacts with, and where a step on a curve starts.
                By default there is a row for each of their levels, and numbers are at their medians.
            level: The confidence level.
        """
        from oddsmith.inference.effects.odds_ratios import odds_ratios

        return odds_ratios(self._state.with_intervals(), per, columns=columns, at=at, level=level)

    def crude_odds_ratios(self, per: Per = "unit", *, level: float = 0.95) -> pl.DataFrame:
        """Each predictor's odds ratio by itself, beside the adjusted one that `odds_ratios` gives."""
        from oddsmith.diagnostics.confounding_table import crude_odds_ratios

        return crude_odds_ratios(self._state.with_intervals(), per, level=level)

    def marginal_effects(
        self, *, columns: str | Sequence[str] | None = None, level: float = 0.95
    ) -> pl.DataFrame:
        """The change in probability, averaged over the rows: per unit of a number, or from the reference level."""
        from oddsmith.inference.effects.risks import marginal_effects

        return marginal_effects(self._fitted, columns=columns, level=level)

    def risk_curve(
        self, column: str, *, at: Mapping[str, Any] | None = None, points: int = 50, level: float = 0.95
    ) -> pl.DataFrame:
        """The predicted probability, with its band, over a predictor's range or levels.

        Args:
            column: The predictor that moves.
            at: Values for the others. By default, their medians and commonest levels.
            points: How many values to take across the training range.
            level: The confidence level.
        """
        from oddsmith.inference.effects.risks import risk_curve

        return risk_curve(self._fitted, column, at=at, points=points, level=level)

    def missing_pattern(self) -> pl.DataFrame:
        """Which predictors are missing together, in how many rows, and the event rate among those rows."""
        from oddsmith.inference.missing_pattern import missing_pattern

        return missing_pattern(self._fitted)

    def validate(
        self,
        *,
        folds: int | None = None,
        repeats: int | None = None,
        bootstrap: int | None = None,
        test_size: float | None = None,
        test: Any = None,
        date: str | None = None,
        cutoff: Any = None,
        by: str | None = None,
        seed: int | None = None,
        read: ReadOptions | None = None,
    ) -> Validation:
        """Measure the whole procedure on rows that it has not seen; by default, by cross-validation.

        The model stays fitted to all its rows. The result goes into the report, findings and model file.

        Args:
            folds: By default 10, or 5 for much data or a costly recipe.
            repeats: Of the cross-validation. By default up to 5, where the data is small.
            bootstrap: Correct the apparent measures for optimism with this many resamples instead.
            test_size: Hold out this share of the rows instead; with `date`, the latest.
            test: Measure on this file or table instead.
            date: Train on the earlier rows by this column, and measure on the latest quarter of them.
            cutoff: The first value of `date` that is held out, such as "2024-07-01".
            by: A column whose values each get their own measures.
            seed: By default, the fit's own.
            read: Overrides for reading `test`.
        """
        options = {name: value for name, value in locals().items() if name != "self"}
        from oddsmith.validation.scheme import Scheme

        return self._state.validate(Scheme(**options))

    @property
    def validation(self) -> Validation | None:
        """The last validation, or else the default. None, with a finding, if the rows cannot support one."""
        return self._state.default_validation()

    def calibrate(self, method: Recalibration | None = None, *, prevalence: float | None = None) -> Self:
        """Correct the probabilities that `predict` gives, in place. The coefficients stay as they are.

        Args:
            method: "platt" (the default) or "isotonic", learnt on out-of-fold predictions; "none" undoes all.
            prevalence: The event rate of the population, where the training rows were sampled by outcome.
                Given alone, it is the only correction made.
        """
        from oddsmith.validation.validate import with_calibration

        self._state.adjust(with_calibration(self._fitted, method, prevalence))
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
        """Set the probability from which `predict` decides the event, in place, by one of these rules.

        Args:
            value: The threshold itself.
            costs: Of a false alarm and of a missed event, as `(1, 5)` or `{"fp": 1, "fn": 5}`.
            recall: The share of the events to catch, on out-of-fold predictions.
            precision: The share of the flagged rows that should be events, likewise.
            youden: Take the greatest sum of recall and specificity, likewise.
        """
        from oddsmith.validation.adjustment import threshold_rule
        from oddsmith.validation.validate import with_threshold

        self._state.adjust(
            with_threshold(self._fitted, threshold_rule(value, costs, recall, precision, youden))
        )
        return self

    def cutoffs(self, at: Sequence[int] | None = None, *, apparent: bool = False) -> pl.DataFrame:
        """What approving every score at or above a cut-off would do, by the last validation's predictions.

        Args:
            at: The cut-offs. By default, up to 20 round scores.
            apparent: Use the training rows' own scores, which needs no validation but flatters the scorecard.

        Returns:
            `cutoff`, `approval_rate`, the `bad_rate` of the approved, the `refused_bad_rate`, the share of
            all `bads_refused`, and the `basis`: "out-of-fold", "held-out" or "apparent".
        """
        from oddsmith.scorecards.cutoffs import cutoff_table

        scaling_of(self._record)  # Refuses any other model before it is validated.
        return cutoff_table(self._fitted, None if apparent else self.validation, at)

    def diagnostics(self) -> Diagnostics:
        """Every diagnostic that applies to this fit, at a size that does not grow with the rows."""
        return self._state.examination.diagnostics(self._state.apparent)

    def vif(self) -> pl.DataFrame:
        """Each term's generalised variance inflation factor; for a single column, the ordinary VIF."""
        from oddsmith.diagnostics.collinearity import vif_table

        return vif_table(self._fitted)

    def linearity(self) -> pl.DataFrame:
        """A test of each straight-line term against a spline. Large data is tested on a random sample."""
        from oddsmith.diagnostics.linearity import linearity_table

        return linearity_table(self._state.examination.bends())

    def partial_residuals(self, term: str) -> PartialResiduals:
        """A term's partial residuals for every row, their weighted smooth, and its test of linearity."""
        return self._state.examination.partial_residuals(term)

    def influence(self, top: int | None = None) -> pl.DataFrame:
        """Leverage, Cook's distance and residuals by `row` of your table, from 1; or only the `top` few."""
        from oddsmith.diagnostics.influence import Influence

        influence = Influence.of(self._fitted)
        return influence.table(None if top is None else influence.strongest(top))

    def hosmer_lemeshow(self, groups: int = 10) -> HosmerLemeshow:
        """The test of observed against expected events on the training rows. Ties can leave fewer groups."""
        from oddsmith.diagnostics.goodness import hosmer_lemeshow

        return hosmer_lemeshow(self._record, self._state.apparent, groups)

    def pseudo_r2(self) -> dict[str, float]:
        """McFadden's, Cox and Snell's, Nagelkerke's and, for two classes, Tjur's."""
        from oddsmith.diagnostics.goodness import pseudo_r2

        return pseudo_r2(self._record, self._state.apparent)

    @property
    def plot(self) -> FitPlots:
        """Charts as matplotlib figures, such as `fit.plot.forest()` and `fit.plot.roc()`."""
        from oddsmith.api.plots import FitPlots

        return FitPlots(self)

    def _stored(self) -> Record:
        return self._state.completed()

    def _with_baseline(self) -> Record:
        return self._state.with_baseline()

    def _summary(self, study: Study) -> Document:
        from oddsmith.report.summary import summary_document

        return summary_document(study, self._fitted)

    def _report(
        self, language: Language, level: float, interval: Interval | None, tables: Tables | None
    ) -> Document:
        from oddsmith.report.full import Evidence, report_document

        validation = self.validation
        self._stored()
        cutoffs = self.cutoffs(apparent=validation is None) if self._record.recipe.scaling else None
        evidence = Evidence(self._fitted, self.diagnostics(), validation, self._state.scheme, cutoffs)
        return report_document(self._study(language, level, interval, tables), evidence)
