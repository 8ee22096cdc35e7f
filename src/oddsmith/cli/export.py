"""`oddsmith export`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from oddsmith.cli.destinations import check_writable, fresh
from oddsmith.cli.flags import Force, Json, LanguageFlag, Many, ModelFile
from oddsmith.cli.output import note, show_bytes, show_json
from oddsmith.errors import OddsmithError, list_text
from oddsmith.export.writers import EXTENSIONS, Format, as_bytes, export_record
from oddsmith.messages import say
from oddsmith.model.file import load_record


def export(
    model: ModelFile,
    /,
    *,
    format: Annotated[Format | None, Parameter(help="By default, what the extension of --out says.")] = None,
    out: Annotated[
        Path | None,
        Parameter(allow_leading_hyphen=True, help="The file to write. Without it, text is printed."),
    ] = None,
    dialect: Annotated[
        str | None, Parameter(help="For SQL: sqlite (the default), postgres, duckdb, mysql, tsql and others.")
    ] = None,
    table: Annotated[str | None, Parameter(help="For SQL: the table to score; data by default.")] = None,
    keep: Annotated[
        Many, Parameter(help="For SQL: columns to give beside the scores, such as the key.")
    ] = None,
    force: Force = False,
    json: Json = False,
    language: LanguageFlag = "en",
) -> None:
    out = None if str(out) == "-" else out
    chosen = format or EXTENSIONS.get(out.suffix.lower() if out else "", "sql" if dialect else None)
    if chosen is None:
        raise OddsmithError(
            f"Give --format (sql, python, onnx or pmml), or an --out ending in one of {list_text(EXTENSIONS)}."
        )
    if out is not None:
        out = check_writable(out, force=force, inputs=[model])
    elif chosen == "onnx":
        out = fresh("oddsmith-model.onnx")
    content = export_record(load_record(model), chosen, out, dialect, table, keep)
    if json:
        show_json({"format": chosen, "path": out, "text": None if out else content})
    elif out:
        note(say("cli.wrote", language, paths=[out]))
    else:
        show_bytes(as_bytes(content))
