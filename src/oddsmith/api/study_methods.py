"""The methods of `Fit` that give an article's tables. All of them use the fit's own rows and imputations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl

from oddsmith.api.state import FitState

if TYPE_CHECKING:
    from oddsmith.inference.effects.odds_ratios import Per, Step
    from oddsmith.studies.exposure import AdjustmentSets, SubgroupColumns


class StudyMethods:
    _state: FitState

    def regression_table(self, per: Per = "unit", *, level: float = 0.95) -> pl.DataFrame:
        """Returns each candidate's model by itself, in the `crude_` columns, beside the multivariable model.

        There is a row for each level, the reference too, with its `events` and `rows`, `estimate`, `std_error`,
        `wald`, `odds_ratio`, `ci_low`, `ci_high` and `p_value`. A curve is one row, with its `p_nonlinear`.

        Args:
            per: The step of a straight line, as for `odds_ratios`.

        Examples:
            >>> fit.regression_table({"age": 10}).select("term", "level", "crude_odds_ratio", "odds_ratio")
        """
        from oddsmith.studies.regression_table import regression_table

        return regression_table(self._state.refits(), self._state.fit_with_intervals(), per, level)

    def adjusted(
        self,
        exposure: str,
        sets: AdjustmentSets | None = None,
        *,
        per: Step | None = None,
        level: float = 0.95,
    ) -> pl.DataFrame:
        """Returns the exposure's `odds_ratio`, `ci_low`, `ci_high` and `p_value` in each `model`.

        Args:
            exposure: Its interactions are left out, so that it has one effect in each model.
            sets: All the columns that each model adjusts for, in a list or by the model's name. By default none,
                and then all of this fit's.
            per: The step of a number, as for `odds_ratios`. By default a unit or, on a curve, the quartiles.

        Examples:
            >>> fit.adjusted("sex", [[], ["age"], ["age", "cholesterol"]]).select("model", "odds_ratio")
        """
        from oddsmith.studies.exposure import Exposure

        return Exposure.of(self._state.refits(), exposure).adjusted(sets, per, level)

    def trend(
        self, column: str, groups: int = 4, *, sets: AdjustmentSets | None = None, level: float = 0.95
    ) -> pl.DataFrame:
        """Returns the `odds_ratio` of each quantile group against the lowest, and `p_trend` across their medians.

        Args:
            groups: Ties can leave fewer.
            sets: As for `adjusted`. By default there is one model, with this fit's other columns.

        Examples:
            >>> fit.trend("max_heart_rate").select("range", "events", "rows", "odds_ratio", "p_trend")
        """
        from oddsmith.studies.exposure import Exposure

        return Exposure.of(self._state.refits(), column).trend(groups, sets, level)

    def subgroups(
        self, exposure: str, by: SubgroupColumns, *, per: Step | None = None, level: float = 0.95
    ) -> pl.DataFrame:
        """Returns the exposure's `odds_ratio` at each `level` of each `subgroup`, with `p_interaction`.

        Each column has one model: this fit's other columns, and the exposure's interaction with the groups.

        Args:
            by: Any columns of the table. A number is cut at its median, or where a dict says: `{"age": 65}`.
            per: As for `adjusted`.

        Examples:
            >>> fit.subgroups("exercise_angina", ["sex", "age"]).select("level", "odds_ratio", "p_interaction")
        """
        from oddsmith.studies.exposure import Exposure

        return Exposure.of(self._state.refits(), exposure).subgroups(by, per, level)

    def dose_response(
        self,
        column: str,
        knots: int | Sequence[float] = 4,
        reference: float | None = None,
        *,
        level: float = 0.95,
    ) -> pl.DataFrame:
        """Returns the `odds_ratio` at each `value` of a restricted cubic spline, with `p_overall` and `p_nonlinear`.

        The model is fitted again with the spline and this fit's other columns.

        Args:
            knots: From 3 to 7, at Harrell's percentiles, or their values.
            reference: The value whose odds ratio is 1. By default, the median.

        Examples:
            >>> fit.dose_response("cholesterol", reference=200).select("value", "odds_ratio", "ci_low", "ci_high")
        """
        from oddsmith.studies.dose_response import dose_response
        from oddsmith.studies.exposure import Exposure

        return dose_response(Exposure.of(self._state.refits(), column), knots, reference, level)

    def risk_ratios(self, column: str, *, per: Step | None = None, level: float = 0.95) -> pl.DataFrame:
        """Returns the `risk_ratio` and `risk_difference`, standardised to these rows, with their limits.

        They compare the mean `risk`, were every row at a level, with the `reference_risk`. After sampling by
        outcome they are right only once `calibrate(prevalence=)` has been given.

        Args:
            per: The step by which each row's number is raised, as for `odds_ratios`.

        Examples:
            >>> fit.risk_ratios("sex").select("level", "risk_ratio", "ci_low", "ci_high", "risk_difference")
        """
        from oddsmith.studies.standardisation import risk_ratios

        return risk_ratios(self._state.refits(), self._state.fitted, column, per, level)

    def performance(self, *, bootstrap: int | None = None) -> pl.DataFrame:
        """Returns each `metric` by `sample`: "development", "internal", and any test sets given to `validate`.

        Beside those of `validate` it has `oe_ratio`, `ici`, `positive_lr` and `negative_lr`.

        Args:
            bootstrap: The resamples of the internal validation. By default that is what `validate` last did, or
                else 200 resamples, or cross-validation where the recipe searches or imputes or the data is large.

        Examples:
            >>> fit.performance(bootstrap=20).pivot("sample", index="metric", values="estimate")
        """
        from oddsmith.studies.side_by_side import performance_table

        return performance_table(self._state.results_by_sample(bootstrap))
