"""The methods of `Fit` that draw on its own rows: tests, effects and diagnostics."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from oddsmith.api.keywords import ColumnNames
from oddsmith.api.state import FitState

if TYPE_CHECKING:
    from oddsmith.diagnostics.goodness import HosmerLemeshow
    from oddsmith.diagnostics.overview import Diagnostics
    from oddsmith.diagnostics.partial import PartialResiduals
    from oddsmith.inference.contrasts import Contrast
    from oddsmith.inference.effects.odds_ratios import Per
    from oddsmith.inference.hypotheses import Test


class InferenceMethods:
    _state: FitState

    def model_test(self, test: Test = "auto") -> pl.DataFrame:
        """Returns one row, which tests all the terms together against a model with none.

        Args:
            test: "lr" for the likelihood ratio or "wald". By default the former wherever it is valid.

        Examples:
            >>> fit.model_test().select("test", "statistic", "df", "p_value")
        """
        from oddsmith.inference.hypotheses import model_test

        return model_test(self._state.fitted, test)

    def term_tests(self, test: Test = "auto") -> pl.DataFrame:
        """Returns a Type II test for each term: after all the others, except the interactions that contain it.

        Args:
            test: "lr" for the likelihood ratio or "wald". By default the former where it is valid and quick.

        Examples:
            >>> fit.term_tests("wald").select("term", "p_value")
        """
        from oddsmith.inference.hypotheses import term_tests

        return term_tests(self._state.fitted, test)

    def proportional_odds_test(self) -> pl.DataFrame:
        """Returns a score test that an ordinal fit's effects are the same at every cut: for all terms, then each.

        Examples:
            >>> graded = oddsmith.fit("heart_disease.csv", "major_vessels", features="age", multiclass="ordinal")
            >>> graded.proportional_odds_test().select("term", "p_value")
        """
        from oddsmith.inference.proportional_odds import proportional_odds_test

        return proportional_odds_test(self._state.fitted)

    def contrast(self, *contrasts: Contrast, level: float = 0.95) -> pl.DataFrame:
        """Returns a row for each sum of coefficients, with its estimate, test, interval and odds ratio.

        Args:
            contrasts: Each like "plan[pro] - plan[plus]" or "10 * age", or a dict of weights by name. With
                several classes, "age@CLASS" names one class's coefficient.

        Examples:
            >>> fit.contrast("10 * age").select("contrast", "estimate", "odds_ratio", "p_value")
        """
        from oddsmith.inference.contrasts import contrast_table

        return contrast_table(self._state.fitted, contrasts, level)

    def joint_test(self, *contrasts: Contrast, test: Test = "auto") -> pl.DataFrame:
        """Returns one row like that of `model_test`, which tests that all the contrasts (see `contrast`) are zero.

        Examples:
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
        """Returns the odds ratio, interval and p-value of a step in each number, and of each level to its reference.

        Args:
            per: The step: "unit", "sd", "iqr" or a number, for all columns or in a dict by column.
            columns: Only these predictors.
            at: Values for the variables that a predictor interacts with, and where a step on a curve starts.
                By default there is a row for each of their levels, and numbers are at their medians.

        Examples:
            >>> fit.odds_ratios({"age": 10}).select("term", "level", "step", "odds_ratio", "p_value")
        """
        from oddsmith.inference.effects.odds_ratios import odds_ratios

        return odds_ratios(self._state.fit_with_intervals(), per, columns=columns, at=at, level=level)

    def crude_odds_ratios(self, per: Per = "unit", *, level: float = 0.95) -> pl.DataFrame:
        """Returns each predictor's odds ratio by itself, beside the adjusted one of `odds_ratios`, with intervals.

        Examples:
            >>> fit.crude_odds_ratios("sd").select("term", "crude_odds_ratio", "odds_ratio")
        """
        from oddsmith.diagnostics.confounding_table import crude_odds_ratios

        return crude_odds_ratios(self._state.fit_with_intervals(), per, level=level)

    def marginal_effects(self, *, columns: ColumnNames | None = None, level: float = 0.95) -> pl.DataFrame:
        """Returns the change in probability, averaged over the rows: per unit of a number, or from the reference level.

        A number with two values has the difference that the `step` `from` the lower makes. The average is of the
        population after `calibrate(prevalence=)`. Platt and isotonic calibration change nothing.

        Examples:
            >>> fit.marginal_effects(columns=["age", "sex"]).select("term", "estimate", "p_value")
        """
        from oddsmith.inference.effects.risks import marginal_effects

        return marginal_effects(self._state.fitted, columns=columns, level=level)

    def risk_curve(
        self, column: str, *, at: Mapping[str, Any] | None = None, points: int = 50, level: float = 0.95
    ) -> pl.DataFrame:
        """Returns the predicted probability, with `ci_low` and `ci_high`, over a predictor's range or levels.

        Args:
            column: The predictor that moves.
            at: Values for the others. By default, their medians and commonest levels.
            points: How many values to take across the training range.

        Examples:
            >>> fit.risk_curve("age", at={"sex": "female"}, points=5).select("value", "probability")
        """
        from oddsmith.inference.effects.risks import risk_curve

        return risk_curve(self._state.fitted, column, at=at, points=points, level=level)

    def missing_pattern(self) -> pl.DataFrame:
        """Returns a row for each set of predictors that are missing together.

        Examples:
            >>> fit.missing_pattern().select("missing", "rows", "event_rate")
        """
        from oddsmith.inference.missing_pattern import missing_pattern

        return missing_pattern(self._state.fitted)

    def diagnostics(self) -> Diagnostics:
        """Returns every diagnostic, at a size that does not grow with the rows. One that does not apply is None.

        Examples:
            >>> fit.diagnostics().events_per_coefficient
        """
        return self._state.diagnostics()

    def vif(self) -> pl.DataFrame:
        """Returns each term's generalised variance inflation factor, and the same adjusted for its `df`.

        Examples:
            >>> fit.vif().select("term", "df", "gvif", "gvif_adjusted")
        """
        from oddsmith.diagnostics.collinearity import vif_table

        return vif_table(self._state.fitted)

    def linearity(self) -> pl.DataFrame:
        """Returns a test of each straight-line term against a spline. Large data is tested on a random sample.

        Examples:
            >>> fit.linearity().select("term", "p_value", "departure")
        """
        from oddsmith.diagnostics.linearity import linearity_table

        return linearity_table(self._state.examination.linearity_tests())

    def partial_residuals(self, term: str) -> PartialResiduals:
        """Returns a term's partial residuals and their weighted smooth, which show its shape in the data.

        Examples:
            >>> fit.partial_residuals("age").curve
        """
        return self._state.examination.partial_residuals(term)

    def influence(self, top: int | None = None) -> pl.DataFrame:
        """Returns leverage, Cook's distance and residuals by `row`, from 1: of all, or the `top` most influential.

        Examples:
            >>> fit.influence(top=5).select("row", "leverage", "cooks_distance")
        """
        return self._state.influence(top)

    def hosmer_lemeshow(self, groups: int = 10) -> HosmerLemeshow:
        """Returns the test of observed against expected events on the training rows. Ties can leave fewer groups.

        Examples:
            >>> fit.hosmer_lemeshow().df
            8
        """
        from oddsmith.diagnostics.goodness import hosmer_lemeshow

        return hosmer_lemeshow(self._state.record, self._state.apparent, groups)

    def pseudo_r2(self) -> dict[str, float]:
        """Returns McFadden's, Cox and Snell's, Nagelkerke's and, for two classes, Tjur's, each by its name.

        Examples:
            >>> fit.pseudo_r2()["nagelkerke"]
        """
        from oddsmith.diagnostics.goodness import pseudo_r2

        return pseudo_r2(self._state.record, self._state.apparent)
