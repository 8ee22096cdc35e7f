"""`model.plot` and `fit.plot`. Each method returns a matplotlib figure."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from oddsmith.api.keywords import ColumnNames
from oddsmith.api.state import FitState, ModelState
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.language import resolve_language
from oddsmith.messages import Language
from oddsmith.model.scoring.inputs import Unseen, table_for
from oddsmith.model.scoring.predictor import accept_rows
from oddsmith.report.charts import diagnostic_charts, shapes
from oddsmith.report.charts.canvas import draw_for_user
from oddsmith.report.charts.caterpillar import caterpillar_chart
from oddsmith.report.charts.confusion import confusion_chart
from oddsmith.report.charts.forest import forest_charts
from oddsmith.report.charts.nomogram import nomogram_chart
from oddsmith.report.charts.overlays import overlay_chart
from oddsmith.report.charts.performance_charts import performance_chart
from oddsmith.report.charts.scorecard_charts import bin_charts, cutoff_chart
from oddsmith.report.charts.waterfall import waterfall_chart
from oddsmith.report.effect_choice import Effects
from oddsmith.report.typesetting import Typesetter
from oddsmith.validation.result import Validation

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ModelPlots:
    """The charts that need no training rows.

    A chart of performance takes a `result` from `evaluate` or `validate`, or else a fit's own validation.
    Each chart draws on `ax` if that is given: matplotlib axes, or one for each of its panels.

    Examples:
        >>> figure = fit.plot.roc(fit.evaluate("heart_disease.csv"))
    """

    def __init__(self, state: ModelState) -> None:
        self._state = state

    def roc(
        self,
        result: Validation | Mapping[str, Validation] | None = None,
        *,
        language: Language | None = None,
        ax: Any = None,
    ) -> Figure:
        """Returns a figure of sensitivity against 1 - specificity. Several results, by name, are drawn together.

        Examples:
            >>> figure = fit.plot.roc()
        """
        return self._performance("roc", result, language, ax)

    def precision_recall(
        self, result: Validation | None = None, *, language: Language | None = None, ax: Any = None
    ) -> Figure:
        """Returns a figure of the share of flags that are right against the share of events caught.

        Examples:
            >>> figure = fit.plot.precision_recall()
        """
        return self._performance("precision_recall", result, language, ax)

    def calibration(
        self, result: Validation | None = None, *, language: Language | None = None, ax: Any = None
    ) -> Figure:
        """Returns a figure of the observed event rate against the predicted probability, with a band.

        Examples:
            >>> figure = fit.plot.calibration(language="zh")
        """
        return self._performance("calibration", result, language, ax)

    def gains(
        self, result: Validation | None = None, *, language: Language | None = None, ax: Any = None
    ) -> Figure:
        """Returns a figure of events caught against the share of all cases flagged.

        Examples:
            >>> figure = fit.plot.gains()
        """
        return self._performance("gains", result, language, ax)

    def threshold(
        self, result: Validation | None = None, *, language: Language | None = None, ax: Any = None
    ) -> Figure:
        """Returns a figure of recall, precision and specificity at each threshold.

        Examples:
            >>> figure = fit.plot.threshold()
        """
        return self._performance("trade_off", result, language, ax)

    def decision_curve(
        self,
        result: Validation | Mapping[str, Validation] | None = None,
        *,
        language: Language | None = None,
        ax: Any = None,
    ) -> Figure:
        """Returns a figure of the net benefit at each threshold, beside treating all or none.

        Several models' results on the same rows, by name, are drawn together.

        Examples:
            >>> figure = fit.plot.decision_curve()
        """
        return self._performance("decision", result, language, ax)

    def nomogram(
        self, *, labels: Mapping[str, str] | None = None, language: Language | None = None, ax: Any = None
    ) -> Figure:
        """Returns a figure with a ruler of points for each predictor, and one from their total to the probability.

        Args:
            labels: What to print for a column or a level, as in `Paper`.

        Examples:
            >>> figure = fit.plot.nomogram(labels={"max_heart_rate": "Maximum heart rate"})
        """
        words = Typesetter(resolve_language(language), labels or {})
        return draw_for_user(nomogram_chart(self._state.record, self._state.fitted, words), ax)

    def confusion(
        self, result: Validation | None = None, *, language: Language | None = None, ax: Any = None
    ) -> Figure:
        """Returns a figure of the confusion matrix: how many of each actual class were decided to be each class.

        Counts are averaged over any repeats, and rounded. Each percentage is of the actual class.

        Examples:
            >>> figure = fit.plot.confusion()
        """
        return draw_for_user(confusion_chart(self._result(result), resolve_language(language)), ax)

    def _performance(
        self,
        name: str,
        result: Validation | Mapping[str, Validation] | None,
        language: Language | None,
        ax: Any,
    ) -> Figure:
        language = resolve_language(language)
        if isinstance(result, Mapping):
            return draw_for_user(overlay_chart(name, result, language), ax)
        return draw_for_user(performance_chart(name, self._result(result), language), ax)

    def _result(self, result: Validation | None) -> Validation:
        self._state.record.family.require("absolute_risk")
        if result is None:
            result = self._state.validation()
        if not isinstance(result, Validation):
            raise OddsmithError("chart_needs_result")
        return result

    def waterfall(
        self,
        data: Any,
        row: int | None = None,
        *,
        unseen: Unseen = "error",
        language: Language | None = None,
        ax: Any = None,
    ) -> Figure:
        """Returns a figure of how each term takes one case from the average log-odds to its own.

        Args:
            data: One case as a dict, or anything else that `predict` takes.
            row: Which of several rows, from 0 as in `explain`.
            unseen: "error", or "average" to score a level that the model never saw as average.

        Examples:
            >>> figure = fit.plot.waterfall("heart_disease.csv", row=1)
        """
        scorer = self._state.predictor.scorer
        table = table_for(scorer.record, data, None)
        if row is not None:
            if row not in range(len(table.frame)):
                raise OddsmithError("no_row_index", row=repr(row), rows=len(table.frame))
            table = table.take(np.array([row]))
        inputs = accept_rows(scorer, table, unseen)
        return draw_for_user(waterfall_chart(scorer, inputs, resolve_language(language)), ax)

    def random_effects(
        self, level: float = 0.95, *, language: Language | None = None, ax: Any = None
    ) -> Figure:
        """Returns a caterpillar plot: the groups of a random intercept in order, each with its interval.

        Examples:
            >>> by_age = oddsmith.fit("heart_disease.csv", "disease", features="sex", random_intercept="age")
            >>> figure = by_age.plot.random_effects()
        """
        return draw_for_user(caterpillar_chart(self._state.record, level, resolve_language(language)), ax)

    def words(self, *, language: Language | None = None, ax: Any = None) -> Figure:
        """Returns a figure of the words of a free-text column that go most with each class.

        Examples:
            >>> loans = oddsmith.fit("german_credit.csv", "creditability", event="bad", text="credit_history")
            >>> figure = loans.plot.words()
        """
        return draw_for_user(shapes.words_chart(self._state.record, resolve_language(language)), ax)

    def bins(self, column: str | None = None, *, language: Language | None = None, ax: Any = None) -> Figure:
        """Returns a figure of the sizes and bad rates of a scorecard column's bins. By default, the most informative.

        Examples:
            >>> figure = oddsmith.scorecard("heart_disease.csv", "disease").plot.bins("thal")
        """
        charts = bin_charts(self._state.record, resolve_language(language))
        name = next(iter(charts), "") if column is None else column
        if name not in charts:
            raise unknown_name("card_column", name, charts)
        return draw_for_user(charts[name], ax)

    def __repr__(self) -> str:
        return f"<Charts: {', '.join(name for name in dir(self) if not name.startswith('_'))}>"


class FitPlots(ModelPlots):
    """Every chart of the report.

    Examples:
        >>> fit.plot.forest().savefig("forest.png")
    """

    _state: FitState

    def forest(
        self,
        columns: ColumnNames | None = None,
        *,
        level: float = 0.95,
        language: Language | None = None,
        ax: Any = None,
    ) -> Figure:
        """Returns a figure of odds ratios by variable, with numbers on a round step. By default, of the leading 40.

        Examples:
            >>> figure = fit.plot.forest(["age", "chest_pain"])
        """
        effects = self._effects(level)
        names = None if columns is None else [chosen.name for chosen in effects.predictors.select(columns)]
        charts = forest_charts(effects, resolve_language(language), names, paged=False)
        if not charts:
            raise OddsmithError("no_odds_ratio_to_draw")
        return draw_for_user(charts[0], ax)

    def effects(
        self,
        columns: ColumnNames | None = None,
        *,
        level: float = 0.95,
        language: Language | None = None,
        ax: Any = None,
    ) -> Figure:
        """Returns a figure of the probability over each numeric column's range. By default, of the leading six.

        Examples:
            >>> figure = fit.plot.effects("age")
        """
        return draw_for_user(
            shapes.effect_chart(self._effects(level), resolve_language(language), columns), ax
        )

    def boundary(
        self, x: str | None = None, y: str | None = None, *, language: Language | None = None, ax: Any = None
    ) -> Figure:
        """Returns a figure of which class is decided over two numeric columns. By default, the leading two.

        Examples:
            >>> figure = fit.plot.boundary("age", "max_heart_rate")
        """
        axes = [column for column in (x, y) if column]
        return draw_for_user(shapes.boundary_chart(self._effects(), resolve_language(language), axes), ax)

    def partial_residuals(
        self, terms: ColumnNames | None = None, *, language: Language | None = None, ax: Any = None
    ) -> Figure:
        """Returns a figure of each numeric term's shape beside that of the data. By default, of the six most curved.

        Examples:
            >>> figure = fit.plot.partial_residuals("age")
        """
        if terms is None:
            panels = self._state.diagnostics().partial_residuals
        else:
            names = [terms] if isinstance(terms, str) else terms
            panels = [self._state.examination.partial_residuals(name) for name in names]
        chart = diagnostic_charts.residual_chart(self._state.record, panels, resolve_language(language))
        return draw_for_user(chart, ax)

    def influence(self, *, language: Language | None = None, ax: Any = None) -> Figure:
        """Returns a figure of Cook's distance against leverage, with the most influential rows numbered.

        Examples:
            >>> figure = fit.plot.influence()
        """
        rows = self._state.diagnostics().influence
        if rows is None:  # Asking for them outright gives the reason.
            rows = self._state.influence(top=None)
        return draw_for_user(diagnostic_charts.influence_chart(rows, resolve_language(language)), ax)

    def convergence(self, *, language: Language | None = None, ax: Any = None) -> Figure:
        """Returns a figure of how the loss fell at each of the solver's iterations.

        Examples:
            >>> figure = fit.plot.convergence()
        """
        chart = diagnostic_charts.convergence_chart(self._state.fitted.history, resolve_language(language))
        return draw_for_user(chart, ax)

    def path(self, *, language: Language | None = None, ax: Any = None) -> Figure:
        """Returns a figure of the held-out loss and the coefficients at each strength of a cross-validated penalty.

        Examples:
            >>> figure = oddsmith.fit("heart_disease.csv", "disease", penalty="ridge").plot.path()
        """
        return draw_for_user(diagnostic_charts.path_chart(self._effects(), resolve_language(language)), ax)

    def cutoffs(self, *, language: Language | None = None, ax: Any = None) -> Figure:
        """Returns a figure of a scorecard's approval rate against its bad rate.

        Examples:
            >>> figure = oddsmith.scorecard("heart_disease.csv", "disease").plot.cutoffs()
        """
        return draw_for_user(cutoff_chart(self._state.cutoffs(), resolve_language(language)), ax)

    def _effects(self, level: float = 0.95) -> Effects:
        return Effects(self._state.fit_with_intervals(), level)
