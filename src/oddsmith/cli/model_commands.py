"""The commands that use a saved model."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import oddsmith
from oddsmith.api.checks import TABLE_FORMATS, ExportFormat, check_report_path, export_formats
from oddsmith.api.keywords import Every, Toward, Unseen
from oddsmith.cli.destinations import check_table_path, check_writable, fresh_path
from oddsmith.cli.flags import ConfidenceLevel, DataFile, FileOrDash, GeneralFlags, Many, ModelFile, ReadFlags
from oddsmith.cli.output import ALARM, note, note_written, show, show_bytes, show_json
from oddsmith.errors import OddsmithError
from oddsmith.messages import say
from oddsmith.progress import announce

_PAGE_FORMATS = (".html", ".docx")


def score(
    model: ModelFile,
    file: DataFile,
    /,
    *,
    out: FileOrDash = None,
    reasons: bool = False,
    toward: Toward = "decision",
    unseen: Unseen = "error",
    level: ConfidenceLevel = 0.95,
    no_intervals: bool = False,
    memory: str | None = None,
    reading: ReadFlags = ReadFlags(),
    general: GeneralFlags = GeneralFlags(),
) -> None:
    saved = oddsmith.load(model)
    out = check_table_path(out or fresh_path("oddsmith-scores.csv"), general, [model, file], TABLE_FORMATS)
    keywords = {"reasons": reasons, "toward": toward, "unseen": unseen, "level": level, **reading.keywords()}
    result = saved.score_file(file, out, intervals=not no_intervals, memory=memory, **keywords)
    for finding in result.findings:
        note(finding.message)
    if result.renamed:
        note(say("cli.renamed", columns=result.renamed))
    if general.json:
        show_json({"rows": result.rows, "rows_with_notes": result.rows_with_notes, "out": out})
    note(say("cli.scored", rows=result.rows, noted=result.rows_with_notes))
    note_written(out)


def explain(
    model: ModelFile,
    file: DataFile,
    /,
    *,
    row: Annotated[list[int] | None, Parameter(consume_multiple=True)] = None,
    out: FileOrDash = None,
    unseen: Unseen = "error",
    reading: ReadFlags = ReadFlags(),
    general: GeneralFlags = GeneralFlags(),
) -> None:
    saved = oddsmith.load(model)
    if out:
        out = check_table_path(out, general, [model, file], TABLE_FORMATS + _PAGE_FORMATS)
    explanation = saved.explain_rows(file, row, unseen=unseen, **reading.keywords())
    is_page = out.suffix.lower() in _PAGE_FORMATS if out else not general.json
    if is_page and not row:
        explanation = explanation.head()
    if out and is_page:
        explanation.report(out)
    elif out:
        explanation.save_contributions(out)
    elif is_page:
        show(explanation.summary())
    if general.json:
        show_json({"contributions": explanation.contributions})
    note_written(out)


def evaluate(
    model: ModelFile,
    file: DataFile,
    /,
    *,
    by: str | None = None,
    compare: str | None = None,
    out: Path | None = None,
    unseen: Unseen = "error",
    memory: str | None = None,
    reading: ReadFlags = ReadFlags(),
    general: GeneralFlags = GeneralFlags(),
) -> None:
    if compare and file == "-":
        raise OddsmithError("compare_needs_file")
    if out:
        check_report_path(out)
        out = check_writable(out, force=general.force, inputs=[model, file, compare])
    saved = oddsmith.load(model)
    rival = oddsmith.load(compare) if compare else None
    keywords = {"by": by, "unseen": unseen, "memory": memory, **reading.keywords()}
    result = saved.evaluate(file, **keywords)
    tables = {"paired_comparison": result.compare(rival.evaluate(file, **keywords))} if rival else {}
    if out:
        saved.report(out, result, tables=tables)
    if general.json:
        show_json({**result.to_dict(), **tables, "report": out})
    else:
        show(saved.summary(result, tables=tables))
    note_written(out)


def monitor(
    model: ModelFile,
    file: DataFile,
    /,
    *,
    by: str | None = None,
    every: Every | None = None,
    weights: str | None = None,
    refit: bool = False,
    out: Annotated[Path | None, Parameter(alias="--report")] = None,
    memory: str | None = None,
    reading: ReadFlags = ReadFlags(),
    general: GeneralFlags = GeneralFlags(),
) -> int:
    if out:
        if out.is_dir() or not out.suffix:
            out /= "monitor.html"
        out = check_writable(out, force=general.force, inputs=[model, file])
        check_report_path(out)
    keywords = {"by": by, "every": every, "weights": weights, "refit": refit, **reading.keywords()}
    result = oddsmith.load(model).monitor(file, memory=memory, **keywords)
    challenger = None
    if result.challenger is not None:
        challenger = fresh_path(Path(model).with_name(f"{Path(model).stem}-challenger.json"))
        result.challenger.save(challenger)
    if out:
        announce("report")
        result.report(out)
    if general.json:
        show_json(result.to_dict() | {"report": out, "challenger": challenger})
    else:
        show(result.summary())
    note_written(out, challenger)
    return ALARM if result.alarm else 0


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
    if str(out) == "-":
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
        note_written(out)
    else:
        show_bytes(content.encode() if isinstance(content, str) else content)


def _implied_format(out: Path | None, dialect: str | None) -> ExportFormat:
    by_suffix = export_formats()
    if out and out.suffix.lower() in by_suffix:
        return by_suffix[out.suffix.lower()]
    if dialect:
        return "sql"
    raise OddsmithError("format_flag_missing", suffixes=list(by_suffix))
