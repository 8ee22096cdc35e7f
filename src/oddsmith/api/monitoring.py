"""What `Model.monitor` returns."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from oddsmith.api.fit_result import Fit
from oddsmith.files import FilePath
from oddsmith.findings import Finding
from oddsmith.messages import Language
from oddsmith.monitor.drift import Drift, period_columns, period_table
from oddsmith.monitor.population import Status
from oddsmith.report.display import Display, write_document
from oddsmith.report.drift_report import drift_document

if TYPE_CHECKING:
    from oddsmith.monitor.refit import Challenge


class Monitoring:
    """The verdict on a batch. The tables that need outcomes, periods or a refit are None without them."""

    def __init__(self, drift: Drift, challenge: "Challenge | None") -> None:
        self._drift, self._challenge = drift, challenge

    @property
    def alarm(self) -> bool:
        """Whether a column, the score or performance has changed materially and significantly."""
        return self.status == "alarm"

    @property
    def status(self) -> Status:
        """One of "alarm", "warning", "stable" and "too_small"."""
        return self._drift.status

    @property
    def rows(self) -> int:
        """The number of rows that were judged."""
        return self._drift.whole.tally.rows

    @property
    def columns(self) -> pl.DataFrame:
        """A row for each predictor, the likeliest cause of a change in the score first."""
        return self._drift.whole.population.columns

    @property
    def score(self) -> pl.DataFrame:
        """The same for the score: one row, or one for each class."""
        return self._drift.whole.population.score

    @property
    def metrics(self) -> pl.DataFrame | None:
        """AUC, Brier score and calibration slope, beside their validated or apparent `reference`."""
        return None if (own := self._drift.whole.performance) is None else own.metrics

    @property
    def events(self) -> pl.DataFrame | None:
        """Observed against expected events."""
        return None if (own := self._drift.whole.performance) is None else own.events

    @property
    def coefficients(self) -> pl.DataFrame | None:
        """Tests of whether the coefficients have changed, jointly and by term."""
        return self._drift.coefficients

    @cached_property
    def periods(self) -> pl.DataFrame | None:
        """A row for each period."""
        return period_table(self._drift)

    @cached_property
    def period_columns(self) -> pl.DataFrame | None:
        """The `columns` table of each period, one after another."""
        return period_columns(self._drift)

    @property
    def findings(self) -> list[Finding]:
        """Everything that was noticed, the most severe first."""
        return self._drift.findings

    @property
    def comparison(self) -> pl.DataFrame | None:
        """After a refit: the current, recalibrated and challenger models on rows that none was fitted on."""
        return None if self._challenge is None else self._challenge.comparison

    @cached_property
    def challenger(self) -> Fit | None:
        """After a refit: the model's recipe, fitted to all the new rows."""
        return None if self._challenge is None else Fit(self._challenge.fitted)

    def summary(self, language: Language = "en") -> Display:
        """The verdict and its tables, for a terminal or a notebook."""
        return Display(drift_document(self._drift, self.comparison, language))

    def report(self, path: FilePath, language: Language = "en") -> None:
        """Write the summary with its charts, as .html, .docx or .xlsx."""
        write_document(drift_document(self._drift, self.comparison, language), path)

    def to_dict(self) -> dict[str, Any]:
        """Every result by name."""
        names = "alarm status rows columns score metrics events coefficients periods comparison findings"
        return {name: getattr(self, name) for name in names.split()}

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
