"""Chooses the writer for a format, and writes its result."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from oddsmith.errors import OddsmithError, require_choice
from oddsmith.export.description import describe
from oddsmith.files import FilePath, atomic_write
from oddsmith.model.record import Record

Format: TypeAlias = Literal["sql", "python", "onnx", "pmml"]

EXTENSIONS: dict[str, Format] = {
    ".sql": "sql",
    ".py": "python",
    ".onnx": "onnx",
    ".pmml": "pmml",
    ".xml": "pmml",
}
# Each extra is named after its format.
_PACKAGES = {"sql": "sqlglot", "onnx": "onnx"}


def export_record(
    record: Record,
    format: Format,
    path: FilePath | None,
    dialect: str | None,
    table: str | Sequence[str] | None,
    keep: str | Sequence[str] | None,
) -> str | bytes:
    require_choice("format", format, get_args(Format))
    for name, value in {"dialect": dialect, "table": table, "keep": keep}.items():
        if value is not None and format != "sql":
            raise OddsmithError(f'{name} (--{name}) applies only to the format "sql", not to "{format}".')
    if path is not None and EXTENSIONS.get(Path(path).suffix.lower(), format) != format:
        raise OddsmithError(f'"{path}" is named like another format than "{format}". Change one of the two.')
    if format in _PACKAGES and find_spec(_PACKAGES[format]) is None:
        raise OddsmithError(
            f'The format "{format}" needs the package {_PACKAGES[format]}: pip install "oddsmith[{format}]".'
        )
    content = _content(record, format, dialect, table, [keep] if isinstance(keep, str) else keep or [])
    if path is not None:
        with atomic_write(path) as scratch:
            scratch.write_bytes(as_bytes(content))
    return content


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _content(
    record: Record,
    format: Format,
    dialect: str | None,
    table: str | Sequence[str] | None,
    keep: Sequence[str],
) -> str | bytes:
    description = describe(record)
    match format:
        case "sql":
            from oddsmith.export.sql import sql_text

            return sql_text(description, dialect or "sqlite", "data" if table is None else table, keep)
        case "onnx":
            from oddsmith.export.onnx import onnx_bytes

            return onnx_bytes(description)
        case "pmml":
            from oddsmith.export.pmml import pmml_text

            return pmml_text(description)
        case "python":
            from oddsmith.export.python import python_text

            return python_text(description)
