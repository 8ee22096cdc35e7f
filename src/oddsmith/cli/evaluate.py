"""`oddsmith evaluate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from oddsmith.cli.destinations import check_writable
from oddsmith.cli.flags import DataFile, Force, Json, LanguageFlag, Memory, ModelFile, ReadFlags, UnseenFlag
from oddsmith.cli.output import note, show, show_json
from oddsmith.errors import OddsmithError
from oddsmith.messages import say
from oddsmith.model.file import load_record
from oddsmith.report.display import Display, report_format, write_document
from oddsmith.report.results import result_document
from oddsmith.validation import evaluation


def evaluate(
    model: ModelFile,
    file: DataFile,
    /,
    *,
    by: Annotated[str | None, Parameter(help="A column whose values each get their own measures.")] = None,
    compare: Annotated[
        str | None, Parameter(help="Another model.json, to test against this one on the same rows.")
    ] = None,
    out: Annotated[Path | None, Parameter(help="Also write a report: a .html, .docx or .xlsx file.")] = None,
    unseen: UnseenFlag = "error",
    language: LanguageFlag = "en",
    memory: Memory = None,
    json: Json = False,
    force: Force = False,
    reading: ReadFlags = ReadFlags(),
) -> None:
    if compare and file == "-":
        raise OddsmithError("--compare reads the rows twice, so it needs a file rather than standard input.")
    if out:
        report_format(out)
        out = check_writable(out, force=force, inputs=[model, file, compare])
    records = [load_record(path) for path in (model, compare) if path]
    result, *others = (
        evaluation.evaluate(record, file, by=by, unseen=unseen, read=reading.options(), memory=memory)
        for record in records
    )
    tables = {"paired_comparison": result.compare(others[0])} if others else {}
    if out:
        write_document(result_document(result, language, tables), out)
    if json:
        show_json({**result.to_dict(), **tables, "report": out}, language)
    else:
        show(Display(result_document(result, language, tables)))
    if out:
        note(say("cli.wrote", language, paths=[out]))
