"""Chooses the writer for a format, and writes its result."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from oddsmith.errors import OddsmithError, missing_extra, require_choice
from oddsmith.export import ExportFormat
from oddsmith.export.description import describe
from oddsmith.export.pmml import pmml_text
from oddsmith.export.python import python_text
from oddsmith.files import FilePath, atomic_write
from oddsmith.messages import Message, Option
from oddsmith.model.record import Record

EXTENSIONS: dict[str, ExportFormat] = {".sql": "sql", ".py": "python", ".onnx": "onnx"}
EXTENSIONS |= {".pmml": "pmml", ".xml": "pmml"}
# Each extra is named after its format.
_PACKAGES = {"sql": "sqlglot", "onnx": "onnx"}


def export_record(
    record: Record,
    format: ExportFormat,
    path: FilePath | None,
    dialect: str | None,
    table: str | Sequence[str] | None,
    keep: str | Sequence[str] | None,
) -> str | bytes:
    require_choice("format", format, get_args(ExportFormat))
    for name, value in {"dialect": dialect, "table": table, "keep": keep}.items():
        if value is not None and format != "sql":
            raise OddsmithError("export_sql_option", option=Option(name), format=format)
    if path is not None and EXTENSIONS.get(Path(path).suffix.lower(), format) != format:
        raise OddsmithError("export_extension", path=str(path), format=format)
    if format in _PACKAGES and find_spec(_PACKAGES[format]) is None:
        raise missing_extra(Message("export.purpose", format=format), format)
    description = describe(record)
    content: str | bytes
    match format:
        case "python":
            content = python_text(description)
        case "pmml":
            content = pmml_text(description)
        case "onnx":
            from oddsmith.export.onnx import onnx_bytes

            content = onnx_bytes(description)
        case "sql":
            from oddsmith.export.card_sql import card_sql
            from oddsmith.export.sql import sql_text

            keep = [keep] if isinstance(keep, str) else keep or []
            dialect = "sqlite" if dialect is None else dialect
            write = card_sql if record.recipe.scaling else sql_text
            content = write(description, dialect, "data" if table is None else table, keep)
    if path is not None:
        with atomic_write(path) as scratch:
            scratch.write_bytes(content.encode() if isinstance(content, str) else content)
    return content
