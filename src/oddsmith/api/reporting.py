"""The summary, the report and the charts."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from oddsmith.api.core import FitCore, ModelCore
from oddsmith.errors import OddsmithError
from oddsmith.files import FilePath
from oddsmith.inference.table import Interval
from oddsmith.locales import Language

if TYPE_CHECKING:
    from oddsmith.api.plots import FitPlots, ModelPlots
    from oddsmith.report.document import Document
    from oddsmith.report.output import Display
    from oddsmith.report.study import Study
    from oddsmith.validation.result import Validation

Tables: TypeAlias = Mapping[str, pl.DataFrame]


class ReportingModel(ModelCore):
    @property
    def plot(self: Any) -> "ModelPlots":
        """Charts as matplotlib figures, such as `model.plot.waterfall(case)`."""
        from oddsmith.api.plots import ModelPlots

        return ModelPlots(self)

    def summary(
        self,
        result: "Validation | None" = None,
        *,
        language: Language = "en",
        level: float = 0.95,
        interval: Interval | None = None,
        tables: Tables | None = None,
    ) -> "Display":
        """The model on one screen. It reads well printed, at the prompt and in a notebook.

        Args:
            result: From `evaluate` or `validate`, to show that instead of the model.
            language: "en" or "zh".
            level: The confidence level of the coefficients and effects.
            interval: As for `coefficients`.
            tables: Further tables to show, by title.
        """
        from oddsmith.report.output import Display
        from oddsmith.report.results import result_document

        if result is not None:
            return Display(result_document(result, language, tables))
        return Display(self._summary(self._study(language, level, interval, tables)))

    def report(
        self,
        path: FilePath,
        result: "Validation | None" = None,
        *,
        language: Language = "en",
        level: float = 0.95,
        interval: Interval | None = None,
        tables: Tables | None = None,
    ) -> None:
        """Write a report as .html, .docx or .xlsx. A fit that has not been validated is validated first.

        Args:
            path: Its extension chooses the format. A file that is there already is replaced.
            result: From `evaluate` or `validate`, to report on that alone. A loaded model needs one.
            language: "en" or "zh".
            level: The confidence level of the coefficients and effects.
            interval: As for `coefficients`.
            tables: Further tables to include, by title.
        """
        from oddsmith.report.output import report_format, write_document
        from oddsmith.report.results import result_document

        report_format(path)
        if result is not None:
            write_document(result_document(result, language, tables), path)
        else:
            write_document(self._report(language, level, interval, tables), path)

    def _study(
        self: Any, language: Language, level: float, interval: Interval | None, tables: Tables | None
    ) -> "Study":
        from oddsmith.report.study import Study

        tables, findings = dict(tables or {}), self.findings
        if "coefficients" not in tables:
            tables["coefficients"] = self.coefficients(level, interval)
        return Study(self._record, findings, tables, language, level, interval)

    def _summary(self, study: "Study") -> "Document":
        from oddsmith.report.summary import summary_document

        return summary_document(study)

    def _report(
        self, language: Language, level: float, interval: Interval | None, tables: Tables | None
    ) -> "Document":
        raise OddsmithError(
            "A saved model has no rows to report on. Report on new ones with "
            "report(path, model.evaluate(data)), or see summary()."
        )


class ReportingFit(FitCore, ReportingModel):
    @property
    def plot(self: Any) -> "FitPlots":
        """Charts as matplotlib figures, such as `fit.plot.forest()` and `fit.plot.roc()`."""
        from oddsmith.api.plots import FitPlots

        return FitPlots(self)

    def _summary(self, study: "Study") -> "Document":
        from oddsmith.report.summary import summary_document

        return summary_document(study, self._fitted)

    def _report(
        self: Any, language: Language, level: float, interval: Interval | None, tables: Tables | None
    ) -> "Document":
        from oddsmith.report.full import Evidence, report_document

        validation = self.validation
        self._completed()
        cutoffs = self.cutoffs(apparent=validation is None) if self._record.recipe.scaling else None
        evidence = Evidence(self._fitted, self.diagnostics(), validation, self._scheme, cutoffs)
        return report_document(self._study(language, level, interval, tables), evidence)
