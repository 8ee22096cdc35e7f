"""`oddsmith export`."""

from pathlib import Path
from typing import Any

import oddsmith
from oddsmith.api.checks import ExportFormat, export_formats
from oddsmith.cli.destinations import check_writable, fresh_path, is_standard_output
from oddsmith.cli.flags import FileOrDash, GeneralFlags, Many, ModelFile
from oddsmith.cli.output import note, show_bytes, show_json
from oddsmith.errors import OddsmithError
from oddsmith.messages import say


def export(
    model: ModelFile,
    /,
    *,
    format: ExportFormat | None = None,
    out: FileOrDash = None,
    dialect: str | None = None,
    table: str | None = None,
    keep: Many = None,
    general: GeneralFlags = GeneralFlags(),
) -> None:
    if is_standard_output(out):
        out = None
    format = format or _implied_format(out, dialect)
    if out:
        out = check_writable(out, force=general.force, inputs=[model])
    elif format == "onnx":
        out = fresh_path("oddsmith-model.onnx")
    for_sql: dict[str, Any] = {"dialect": dialect, "table": table, "keep": keep}
    content = oddsmith.load(model).export(format, out, **for_sql)
    if general.json:
        show_json({"format": format, "path": out, "text": None if out else content})
    elif out:
        note(say("cli.wrote", paths=[out]))
    else:
        show_bytes(content.encode() if isinstance(content, str) else content)


def _implied_format(out: Path | None, dialect: str | None) -> ExportFormat:
    by_suffix = export_formats()
    if out and out.suffix.lower() in by_suffix:
        return by_suffix[out.suffix.lower()]
    if dialect:
        return "sql"
    raise OddsmithError("format_flag_missing", suffixes=list(by_suffix))
