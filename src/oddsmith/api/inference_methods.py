"""The methods of `Fit` that test and estimate effects."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from oddsmith.api.keywords import ColumnNames
from oddsmith.api.state import FitState

if TYPE_CHECKING:
    from oddsmith.inference.contrasts import Contrast
    from oddsmith.inference.effects.odds_ratios import Per
    from oddsmith.inference.hypotheses import Test


class InferenceMethods:
    _state: FitState

    def model_test(self, test: Test = "auto") -> pl.DataFrame:
        """Test all the terms together against a model with none.

        Args:
            test: "lr" for the likelihood ratio or "wald". By default the former wherever it is valid.

        Returns:
            One row, with the `test`, its `statistic`, `df` and `p_value`.

        Example:
            >>> fit.model_test().select("test", "statistic", "df", "p_value")
        """
        from oddsmith.inference.hypotheses import model_test

        return model_test(self._state.fitted, test)

    def term_tests(self, test: Test = "auto") -> pl.DataFrame:
        """Type II tests: each term after all the others, except the interactions that contain it.

        Args:
            test: "lr" for the likelihood ratio or "wald". By default the former where it is valid and quick.

        Returns:
            A row for each `term`, with the columns of `model_test`.

        Example:
            >>> fit.term_tests("wald").select("term", "p_value")
        """
        from oddsmith.inference.hypotheses import term_tests

        return term_tests(self._state.fitted, test)

    def contrast(self, *contrasts: Contrast, level: float = 0.95) -> pl.DataFrame:
        """Estimate and test sums of coefficients.

        Args:
            contrasts: Each like "plan[pro] - plan[plus]" or "10 * age", or a dict of weights by name. With
                several classes, "age@CLASS" names one class's coefficient.
            level: The confidence level.

        Returns:
            A row for each `contrast`, with its `estimate`, `p_value`, interval and `odds_ratio`.

        Example:
            >>> fit.contrast("10 * age").select("contrast", "estimate", "odds_ratio", "p_value")
        """
        from oddsmith.inference.contrasts import contrast_table

        return contrast_table(self._state.fitted, contrasts, level)

    def joint_test(self, *contrasts: Contrast, test: Test = "auto") -> pl.DataFrame:
        """Test that all the contrasts, written as for `contrast`, are zero.

        Returns:
            One row, with the columns of `model_test`.

        Example:
            >>> fit.joint_test("age", "cholesterol")["p_value"].item()
        """
        from oddsmith.inference.contrasts import joint_test

        return joint_test(self._state.fitted, contrasts, test)

    def odds_ratios(
        self,
        per: Per = "unit",
        *,
        columns: ColumnNames | None = None,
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

        Returns:
            A row for each number and level: `term`, `level`, `step`, `odds_ratio`, its interval and `p_value`.

        Example:
            >>> fit.odds_ratios({"age": 10}).select("term", "level", "step", "odds_ratio", "p_value")
        """
        from oddsmith.inference.effects.odds_ratios import odds_ratios

        return odds_ratios(self._state.fit_with_intervals(), per, columns=columns, at=at, level=level)

    def crude_odds_ratios(self, per: Per = "unit", *, level: float = 0.95) -> pl.DataFrame:
        """Each predictor's odds ratio by itself, beside the adjusted one that `odds_ratios` gives.

        Returns:
            A row for each number and level, with `crude_odds_ratio` and `odds_ratio` and their intervals.

        Example:
            >>> fit.crude_odds_ratios("sd").select("term", "crude_odds_ratio", "odds_ratio")
        """
        from oddsmith.diagnostics.confounding_table import crude_odds_ratios

        return crude_odds_ratios(self._state.fit_with_intervals(), per, level=level)

    def marginal_effects(self, *, columns: ColumnNames | None = None, level: float = 0.95) -> pl.DataFrame:
        """The change in probability, averaged over the rows: per unit of a number, or from the reference level.

        Returns:
            A row for each number and level, with the `estimate`, its standard error, interval and `p_value`.

        Example:
            >>> fit.marginal_effects(columns=["age", "sex"]).select("term", "estimate", "p_value")
        """
        from oddsmith.inference.effects.risks import marginal_effects

        return marginal_effects(self._state.fitted, columns=columns, level=level)

    def risk_curve(
        self, column: str, *, at: Mapping[str, Any] | None = None, points: int = 50, level: float = 0.95
    ) -> pl.DataFrame:
        """The predicted probability, with its band, over a predictor's range or levels.

        Args:
            column: The predictor that moves.
            at: Values for the others. By default, their medians and commonest levels.
            points: How many values to take across the training range.
            level: The confidence level.

        Returns:
            A row for each `value` or `level`, with its `probability`, `ci_low` and `ci_high`.

        Example:
            >>> fit.risk_curve("age", at={"sex": "female"}, points=5).select("value", "probability")
        """
        from oddsmith.inference.effects.risks import risk_curve

        return risk_curve(self._state.fitted, column, at=at, points=points, level=level)

    def missing_pattern(self) -> pl.DataFrame:
        """Which predictors are missing together.

        Returns:
            A row for each set of `missing` columns, with its `rows` and their `event_rate`.

        Example:
            >>> fit.missing_pattern().select("missing", "rows", "event_rate")
        """
        from oddsmith.inference.missing_pattern import missing_pattern

        return missing_pattern(self._state.fitted)
