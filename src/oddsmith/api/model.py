"""A fitted model without its rows."""

from collections.abc import Mapping
from typing import Any

from oddsmith.api.checks import ChecksModel
from oddsmith.api.core import like_input
from oddsmith.api.explaining import ExplainingModel
from oddsmith.api.exporting import ExportingModel
from oddsmith.api.inference import InferenceModel
from oddsmith.api.monitoring import MonitoringModel
from oddsmith.api.points import ScorecardModel
from oddsmith.api.reporting import ReportingModel
from oddsmith.files import FilePath
from oddsmith.findings import Finding, ranked
from oddsmith.inference.statistics import model_statistics
from oddsmith.locales import Language
from oddsmith.model.file import load_record, save_record
from oddsmith.model.inputs import Unseen, table_for
from oddsmith.model.prediction import accepted
from oddsmith.tables.types import ReadOptions


class Model(
    InferenceModel,
    ChecksModel,
    ReportingModel,
    MonitoringModel,
    ExportingModel,
    ExplainingModel,
    ScorecardModel,
):
    """A fitted model: everything that needs no training rows. Get one from `oddsmith.load`."""

    @property
    def findings(self) -> list[Finding]:
        """What was decided for you and what is wrong with the model, the most severe first."""
        return ranked(self._record.findings)

    def statistics(self) -> dict[str, Any]:
        """The method, the counts of rows, the log-likelihoods, AIC and BIC."""
        return model_statistics(self._record)

    def predict(
        self,
        data: Any,
        *,
        unseen: Unseen = "error",
        intervals: bool = True,
        level: float = 0.95,
        language: Language = "en",
        read: ReadOptions | None = None,
    ) -> Any:
        """A row for each input row, in order: probability, interval, decision and notes.

        Args:
            data: A path, a table, or one row as a dict. Columns are matched by name.
            unseen: What to do with a level that the model never saw, or a gap in a column that had none:
                stop, score the term as its training average, or leave the row null.
            intervals: Whether to give `ci_low`, `ci_high` and `similar_cases`, the number of cases like this
                one that would estimate its probability as precisely.
            level: The confidence level of the intervals.
            language: The language of the notes.
            read: Overrides for reading a file.

        Returns:
            A pandas frame with the input's index if pandas went in, and otherwise a polars frame.
        """
        predictor, wanted = self._predictor, level if intervals else None
        if isinstance(data, Mapping) and read is None and (row := predictor.one(data, wanted)) is not None:
            return row
        table = table_for(self._record, data, read)
        return like_input(
            predictor.table(accepted(predictor.scorer, table, unseen), wanted, unseen, language), table
        )

    def save(self, path: FilePath) -> None:
        """Write the model as JSON, which holds no training rows."""
        save_record(self._completed(), path)

    def __repr__(self) -> str:
        own = self._record.statistics
        size = f"{own.parameters:,} coefficients, {own.rows_used:,} rows"
        return f"<{type(self).__name__} of {self._record.outcome.column!r}: {size}>"


def load(path: FilePath) -> Model:
    """Open a model file. Nothing in it is evaluated."""
    return Model(load_record(path))
