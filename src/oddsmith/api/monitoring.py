"""What `Model.monitor` returns."""

from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import polars as pl

from oddsmith.files import FilePath, check_not_input
from oddsmith.findings import Finding
from oddsmith.language import resolve_language
from oddsmith.messages import Language
from oddsmith.monitor.drift import Drift, period_columns, period_table, points_tables
from oddsmith.monitor.rule import DriftStatus
from oddsmith.report.display import Display, write_document
from oddsmith.report.document import Document
from oddsmith.report.drift_report import drift_document
from oddsmith.result_tables import holds_tables

# Always `Fit`, which cannot be named here, since it is a model and so imports this class.
ChallengerFit = TypeVar("ChallengerFit")


@holds_tables
class Monitoring(Generic[ChallengerFit]):
    """The verdict on a batch. The tables that need outcomes, periods or a refit are None without them.

    Examples:
        >>> fit.monitor("heart_disease.csv").status
    """

    def __init__(
        self,
        drift: Drift,
        inputs: list[Path],
        comparison: pl.DataFrame | None = None,
        challenger: ChallengerFit | None = None,
    ) -> None:
        self._drift = drift
        self._inputs = inputs
        self._comparison = comparison
        self._challenger = challenger

    @property
    def alarm(self) -> bool:
        """Whether a column, the score or performance has changed materially and significantly."""
        return self.status == "alarm"

    @property
    def status(self) -> DriftStatus:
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
        performance = self._drift.whole.performance
        return None if performance is None else performance.metrics

    @property
    def events(self) -> pl.DataFrame | None:
        """Observed against expected events."""
        performance = self._drift.whole.performance
        return None if performance is None else performance.events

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

    @cached_property
    def bands(self) -> pl.DataFrame | None:
        """A scorecard's share of rows in each score band, then and now, with its part of the `psi`."""
        return points_tables(self._drift).get("bands")

    @cached_property
    def characteristics(self) -> pl.DataFrame | None:
        """The same for each of a scorecard's bins, with its part of the column's `csi` and its `points_change`."""
        return points_tables(self._drift).get("characteristics")

    @property
    def findings(self) -> list[Finding]:
        """Everything that was noticed, the most severe first."""
        return self._drift.findings

    @property
    def comparison(self) -> pl.DataFrame | None:
        """After a refit: the current, recalibrated and challenger models on rows that none was fitted on."""
        return self._comparison

    @property
    def challenger(self) -> ChallengerFit | None:
        """After a refit: a `Fit` of the model's recipe to all the new rows."""
        return self._challenger

    def summary(self, language: Language | None = None) -> Display:
        """Returns the verdict and its tables, as a page for a terminal or a notebook.

        Examples:
            >>> print(fit.monitor("heart_disease.csv").summary("zh"))
        """
        return Display(self._document(language))

    def report(self, path: FilePath, language: Language | None = None) -> None:
        """Write the summary with its charts, as .html, .docx or .xlsx.

        Examples:
            >>> fit.monitor("heart_disease.csv").report("monitor.html")
        """
        check_not_input(path, self._inputs)
        write_document(self._document(language), path)

    def to_dict(self) -> dict[str, Any]:
        """Returns the status, tables and findings by name, as `oddsmith monitor` gives them to programs.

        Examples:
            >>> fit.monitor("heart_disease.csv").to_dict()["alarm"]
            False
        """
        names = "alarm status rows columns score metrics events coefficients periods comparison findings"
        return {name: getattr(self, name) for name in names.split()} | points_tables(self._drift)

    def _document(self, language: Language | None) -> Document:
        return drift_document(self._drift, self.comparison, resolve_language(language))

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
