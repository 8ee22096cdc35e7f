"""A model written out for other programs."""

from collections.abc import Sequence
from typing import Any, Literal

from oddsmith.api.core import FitCore, ModelCore
from oddsmith.files import FilePath


class ExportingModel(ModelCore):
    def export(
        self,
        format: Literal["sql", "python", "onnx", "pmml"],
        path: FilePath | None = None,
        *,
        dialect: str | None = None,
        table: str | Sequence[str] | None = None,
        keep: str | Sequence[str] | None = None,
    ) -> Any:
        """The model in a form that scores without oddsmith, as `predict(unseen="null")` does.

        Args:
            format: A SQL query, a Python file with no dependencies, an ONNX graph or a PMML document.
            path: A file to write it to as well.
            dialect: For SQL: "sqlite" (the default), "postgres", "duckdb", or another that sqlglot knows.
            table: For SQL: the table or view to score, such as "loans" or "risk.loans"; "data" by default.
                Give a list of the parts if one of them has a dot in it.
            keep: For SQL: columns to give beside the scores, such as the key.

        Returns:
            The text, or bytes for ONNX.
        """
        from oddsmith.export.formats import export_record

        return export_record(self._record, format, path, dialect, table, keep)


class ExportingFit(FitCore):
    pass
