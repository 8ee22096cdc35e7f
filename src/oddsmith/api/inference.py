"""Coefficients, tests and effects."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from oddsmith.api.core import FitCore, ModelCore
from oddsmith.errors import OddsmithError
from oddsmith.inference.table import Interval, coefficient_table, uses_profile
from oddsmith.model.fitted import Fitted
from oddsmith.model.record import Record

if TYPE_CHECKING:
    from oddsmith.inference.contrasts import Contrast
    from oddsmith.inference.effects import Per
    from oddsmith.inference.hypotheses import Test


class InferenceModel(ModelCore):
    def coefficients(self, level: float = 0.95, interval: Interval | None = None) -> pl.DataFrame:
        """A row for each coefficient: estimate, standard error, test, interval and odds ratio.

        Args:
            level: The confidence level.
            interval: "wald" or "profile". By default Wald's, but for a Firth fit, whose intervals and p-values
                come from the penalised profile likelihood. A saved model keeps only those, at 0.95.
        """
        return coefficient_table(self._record, level, interval)


class InferenceFit(FitCore):
    def coefficients(self, level: float = 0.95, interval: Interval | None = None) -> pl.DataFrame:
        """A row for each coefficient: estimate, standard error, test, interval and odds ratio.

        Args:
            level: The confidence level.
            interval: "wald" or "profile". By default Wald's, but for a Firth fit, whose intervals and p-values
                come from the penalised profile likelihood.
        """
        if not uses_profile(self._record, interval):
            return coefficient_table(self._record, level, interval)
        from oddsmith.inference.profile import profiled

        fitted = self._with_intervals() if level == 0.95 else self._fitted
        return coefficient_table(profiled(fitted, level).record, level, interval)

    def model_test(self, test: "Test" = "auto") -> pl.DataFrame:
        """Test all the terms together against a model with none.

        Args:
            test: "lr" for the likelihood ratio or "wald". By default the former wherever it is valid.
        """
        from oddsmith.inference.hypotheses import model_test

        return model_test(self._fitted, test)

    def term_tests(self, test: "Test" = "auto") -> pl.DataFrame:
        """Type II tests: each term after all the others, except the interactions that contain it.

        Args:
            test: "lr" for the likelihood ratio or "wald". By default the former where it is valid and quick.
        """
        from oddsmith.inference.hypotheses import term_tests

        return term_tests(self._fitted, test)

    def compare(self, other: "InferenceFit | str", test: "Test" = "auto") -> pl.DataFrame:
        """Test the larger of two nested models against the smaller.

        Args:
            other: Another fit to the same rows, or a formula over this fit's predictors, such as ". - age".
            test: "lr" for the likelihood ratio or "wald". By default the former where it is valid and quick.
        """
        from oddsmith.fitting.variants import with_formula
        from oddsmith.inference.nesting import nested_test

        if not isinstance(other, InferenceFit | str):
            raise OddsmithError(
                f"compare takes a Fit, which has its rows, or a formula, not a {type(other).__name__}."
            )
        fitted = with_formula(self._fitted, other) if isinstance(other, str) else other._fitted
        return nested_test(self._fitted, fitted, test)

    def contrast(self, *contrasts: "Contrast", level: float = 0.95) -> pl.DataFrame:
        """Estimate and test sums of coefficients.

        Args:
            contrasts: Each like "plan[pro] - plan[plus]" or "10 * age", or a dict of weights by name. With
                several classes, "age@CLASS" names one class's coefficient.
            level: The confidence level.
        """
        from oddsmith.inference.contrasts import contrast_table

        return contrast_table(self._fitted, contrasts, level)

    def joint_test(self, *contrasts: "Contrast", test: "Test" = "auto") -> pl.DataFrame:
        """Test that all the contrasts, written as for `contrast`, are zero."""
        from oddsmith.inference.contrasts import joint_test

        return joint_test(self._fitted, contrasts, test)

    def odds_ratios(
        self,
        per: "Per" = "unit",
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
        from oddsmith.inference.effects import odds_ratios

        return odds_ratios(self._with_intervals(), per, columns=columns, at=at, level=level)

    def crude_odds_ratios(self, per: "Per" = "unit", *, level: float = 0.95) -> pl.DataFrame:
        """Each predictor's odds ratio by itself, beside the adjusted one that `odds_ratios` gives."""
        from oddsmith.diagnostics.confounding_table import crude_odds_ratios

        return crude_odds_ratios(self._with_intervals(), per, level=level)

    def marginal_effects(
        self, *, columns: str | Sequence[str] | None = None, level: float = 0.95
    ) -> pl.DataFrame:
        """The change in probability, averaged over the rows: per unit of a number, or from the reference level."""
        from oddsmith.inference.effects_risk import marginal_effects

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
        from oddsmith.inference.effects_risk import risk_curve

        return risk_curve(self._fitted, column, at=at, points=points, level=level)

    def missing_pattern(self) -> pl.DataFrame:
        """Which predictors are missing together, in how many rows, and the event rate among those rows."""
        from oddsmith.inference.missing import missing_pattern

        return missing_pattern(self._fitted)

    def _with_intervals(self) -> Fitted:
        from oddsmith.inference.profile import with_default_intervals

        if (fitted := with_default_intervals(self._fitted)) is not self._fitted:
            self._become(fitted)
        return self._fitted

    def _completed(self) -> Record:
        self._with_intervals()
        return super()._completed()
