"""`model.plot` and `fit.plot`. Each method returns a matplotlib figure that pyplot knows nothing about."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.messages import Language
from oddsmith.model.scoring.inputs import Unseen, table_for
from oddsmith.model.scoring.predictor import accept_rows
from oddsmith.report.charts import diagnostic_charts, shapes
from oddsmith.report.charts.canvas import draw_figure
from oddsmith.report.charts.forest import forest_charts
from oddsmith.report.charts.performance_charts import performance_chart
from oddsmith.report.charts.scorecard_charts import bin_charts, cutoff_chart
from oddsmith.report.charts.waterfall import waterfall_chart
from oddsmith.report.effect_choice import Effects
from oddsmith.validation.result import Validation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from oddsmith.api.fit_result import Fit
    from oddsmith.api.model import Model


class ModelPlots:
    """The charts that need no training rows.

    A chart of performance takes a `result` from `evaluate` or `validate`, or else a fit's own validation.
    """

    def __init__(self, model: "Model") -> None:
        self._model = model

    def roc(self, result: Validation | None = None, *, language: Language = "en") -> "Figure":
        """Events caught against non-events flagged."""
        return self._performance("roc", result, language)

    def precision_recall(self, result: Validation | None = None, *, language: Language = "en") -> "Figure":
        """The share of flags that are right against the share of events caught."""
        return self._performance("precision_recall", result, language)

    def calibration(self, result: Validation | None = None, *, language: Language = "en") -> "Figure":
        """The observed event rate against the predicted probability, with a band."""
        return self._performance("calibration", result, language)

    def gains(self, result: Validation | None = None, *, language: Language = "en") -> "Figure":
        """Events caught against the share of all cases flagged."""
        return self._performance("gains", result, language)

    def threshold(self, result: Validation | None = None, *, language: Language = "en") -> "Figure":
        """Recall, precision and specificity at each threshold."""
        return self._performance("trade_off", result, language)

    def decision_curve(self, result: Validation | None = None, *, language: Language = "en") -> "Figure":
        """The net benefit at each threshold, beside flagging everyone or no one."""
        return self._performance("decision", result, language)

    def _performance(self, name: str, result: Validation | None, language: Language) -> "Figure":
        result = getattr(self._model, "validation", None) if result is None else result
        if not isinstance(result, Validation):
            raise OddsmithError(
                "This chart needs measured rows: pass it the result of evaluate(data) or validate()."
            )
        return draw_figure(performance_chart(name, result, language))

    def waterfall(
        self, data: Any, row: int | None = None, *, unseen: Unseen = "error", language: Language = "en"
    ) -> "Figure":
        """How each term takes one case from the average log-odds to its own.

        Args:
            data: One case as a dict, or anything else that `predict` takes.
            row: Which of several rows, from 0 as in `explain`.
            unseen: "error", or "average" to score a level that the model never saw as average.
            language: "en" or "zh".
        """
        scorer, table = self._model._predictor.scorer, table_for(self._model._record, data, None)
        if row is not None:
            if row not in range(len(table.frame)):
                raise OddsmithError(
                    f"There is no row {row!r}. Rows count from 0, and there are {len(table.frame):,}."
                )
            table = table.take(np.array([row]))
        return draw_figure(waterfall_chart(scorer, accept_rows(scorer, table, unseen), language))

    def words(self, *, language: Language = "en") -> "Figure":
        """The words of a free-text column that go most with each class."""
        return draw_figure(shapes.words_chart(self._model._record, language))

    def bins(self, column: str | None = None, *, language: Language = "en") -> "Figure":
        """A scorecard column's bins, with their sizes and bad rates. By default, the most informative."""
        charts = bin_charts(self._model._record, language)
        name = next(iter(charts), "") if column is None else column
        if name not in charts:
            raise unknown_name("card_column", name, charts)
        return draw_figure(charts[name])

    def __repr__(self) -> str:
        return f"<Charts: {', '.join(name for name in dir(self) if not name.startswith('_'))}>"


class FitPlots(ModelPlots):
    """Every chart of the report."""

    _model: "Fit"

    def forest(
        self, columns: str | Sequence[str] | None = None, *, level: float = 0.95, language: Language = "en"
    ) -> "Figure":
        """Odds ratios by variable, with numbers on a round step. By default, of the leading 40."""
        effects = self._effects(level)
        names = None if columns is None else [own.name for own in effects.predictors.chosen(columns)]
        if not (charts := forest_charts(effects, language, names, paged=False)):
            raise OddsmithError(
                "The model has no predictor with an odds ratio. For free text, see plot.words()."
            )
        return draw_figure(charts[0])

    def effects(
        self, columns: str | Sequence[str] | None = None, *, level: float = 0.95, language: Language = "en"
    ) -> "Figure":
        """The predicted probability over each numeric column's range. By default, of the leading six."""
        return draw_figure(shapes.effect_chart(self._effects(level), language, columns))

    def boundary(self, x: str | None = None, y: str | None = None, *, language: Language = "en") -> "Figure":
        """Which class is decided over two numeric columns. By default, the leading two."""
        return draw_figure(shapes.boundary_chart(self._effects(), language, [own for own in (x, y) if own]))

    def partial_residuals(
        self, terms: str | Sequence[str] | None = None, *, language: Language = "en"
    ) -> "Figure":
        """Each numeric term's shape beside the shape in the data. By default, of the six most curved."""
        fit, names = self._model, [terms] if isinstance(terms, str) else terms
        panels = (
            fit.diagnostics().partial_residuals if names is None else list(map(fit.partial_residuals, names))
        )
        return draw_figure(diagnostic_charts.residual_chart(fit._record, panels, language))

    def influence(self, *, language: Language = "en") -> "Figure":
        """Cook's distance against leverage, with the most influential rows numbered."""
        rows = self._model.diagnostics().influence
        # Where there is none, asking for it outright gives the reason.
        return draw_figure(
            diagnostic_charts.influence_chart(self._model.influence(100) if rows is None else rows, language)
        )

    def convergence(self, *, language: Language = "en") -> "Figure":
        """How the loss fell at each of the solver's iterations."""
        return draw_figure(diagnostic_charts.convergence_chart(self._model._fitted.history, language))

    def path(self, *, language: Language = "en") -> "Figure":
        """The held-out loss and the coefficients at each strength of a cross-validated penalty."""
        return draw_figure(diagnostic_charts.path_chart(self._effects(), language))

    def cutoffs(self, *, language: Language = "en") -> "Figure":
        """A scorecard's approval rate against its bad rate."""
        return draw_figure(cutoff_chart(self._model.cutoffs(), language))

    def _effects(self, level: float = 0.95) -> Effects:
        return Effects(self._model._state.with_intervals(), level)
