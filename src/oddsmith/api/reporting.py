from collections.abc import Mapping
from typing import TYPE_CHECKING

import polars as pl

from oddsmith.api.core import FitCore, ModelCore
from oddsmith.files import FilePath
from oddsmith.locales import Language

if TYPE_CHECKING:
    from oddsmith.report.output import Display


def _doc(self, language, tables):
    from oddsmith.report.document import Document, Findings, Section
    from oddsmith.report.tables import table_of

    tables = tables or {"coefficients": self.coefficients()}
    blocks = [*(table_of(own, language, key) for key, own in tables.items()), Findings(self.findings)]
    return Document(self._record.outcome.column, [Section("summary", "", blocks)], language)


class ReportingModel(ModelCore):
    def summary(self, *, language: Language = "en", tables: Mapping[str, pl.DataFrame] | None = None) -> "Display":
        from oddsmith.report.output import Display

        return Display(_doc(self, language, tables))


class ReportingFit(FitCore):
    def report(self, path: FilePath, *, language: Language = "en", tables: Mapping[str, pl.DataFrame] | None = None) -> None:
        from oddsmith.report.output import write_document

        write_document(_doc(self, language, tables), path)
