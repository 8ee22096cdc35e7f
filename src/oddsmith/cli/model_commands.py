"""The commands that use a saved model."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import oddsmith
from oddsmith.api.checks import TABLE_FORMATS, ExportFormat, export_formats
from oddsmith.api.keywords import Every, Toward, Unseen
from oddsmith.cli.destinations import fresh_file, named_file, report_file, table_file
from oddsmith.cli.flags import ConfidenceLevel, DataFile, FileOrDash, GeneralFlags, Many, ModelFile, ReadFlags
from oddsmith.cli.output import ALARM, note, note_written, show, show_bytes, show_json
from oddsmith.errors import OddsmithError
from oddsmith.files import DASH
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
    toward: Toward = "auto",
    unseen: Unseen = "error",
    level: ConfidenceLevel = 0.95,
    no_intervals: bool = False,
    memory: str | None = None,
    reading: ReadFlags = ReadFlags(),
    general: GeneralFlags = GeneralFlags(),
) -> None:
    saved = oddsmith.load(model)
    scores = (
        table_file(out, general, [model, file], TABLE_FORMATS) if out else fresh_file("oddsmith-scores.csv")
    )
    keywords = {"reasons": reasons, "toward": toward, "unseen": unseen, "level": level, **reading.keywords()}
    with scores.write() as path:
        result = saved.score_file(file, path, intervals=not no_intervals, memory=memory, **keywords)
    for finding in result.findings:
        note(finding.message)
    if result.renamed:
        note(say("cli.renamed", columns=result.renamed))
    if general.json:
        show_json({"rows": result.rows, "rows_with_notes": result.rows_with_notes, "out": scores.path})
    note(say("cli.scored", rows=result.rows, noted=result.rows_with_notes))
    note_written(scores.path)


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
    written = table_file(out, general, [model, file], TABLE_FORMATS + _PAGE_FORMATS) if out else None
    explanation = saved.explain_rows(file, row, unseen=unseen, **reading.keywords())
    is_page = out.suffix.lower() in _PAGE_FORMATS if out else not general.json
    if is_page and not row:
        explanation = explanation.head()
    if written:
        with written.write() as path:
            (explanation.report if is_page else explanation.save_contributions)(path)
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
    sampled_alike: bool = False,
    compare: ModelFile | None = None,
    out: Path | None = None,
    unseen: Unseen = "error",
    memory: str | None = None,
    reading: ReadFlags = ReadFlags(),
    general: GeneralFlags = GeneralFlags(),
) -> None:
    if compare and file == "-":
        raise OddsmithError("compare_needs_file")
    report = report_file(out, general, [model, file, compare]) if out else None
    saved = oddsmith.load(model)
    rival = oddsmith.load(compare) if compare else None
    keywords: dict[str, Any] = {"by": by, "sampled_alike": sampled_alike, "unseen": unseen, "memory": memory}
    keywords |= reading.keywords()
    result = saved.evaluate(file, **keywords)
    tables = {"paired_comparison": result.compare(rival.evaluate(file, **keywords))} if rival else {}
    if report:
        with report.write() as path:
            saved.report(path, result, tables=tables)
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
    maturity: int | None = None,
    as_of: str | None = None,
    refit: bool = False,
    out: Annotated[Path | None, Parameter(alias="--report")] = None,
    memory: str | None = None,
    reading: ReadFlags = ReadFlags(),
    general: GeneralFlags = GeneralFlags(),
) -> int:
    if out and (out.is_dir() or not out.suffix):
        out /= "monitor.html"
    report = report_file(out, general, [model, file]) if out else None
    keywords = {"by": by, "every": every, "weights": weights, "refit": refit, **reading.keywords()}
    keywords |= {"maturity": maturity, "as_of": as_of}
    result = oddsmith.load(model).monitor(file, memory=memory, **keywords)
    challenger = None
    if result.challenger is not None:
        beside = fresh_file(Path(model).with_name(f"{Path(model).stem}-challenger.json"))
        with beside.write() as path:
            result.challenger.save(path)
        challenger = beside.path
    if report:
        announce("report")
        with report.write() as path:
            result.report(path)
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
    format = format or _implied_format(out, dialect)
    written = None
    if out and out != DASH:
        written = named_file(out, force=general.force, inputs=[model])
    elif format == "onnx" and out is None:
        written = fresh_file("oddsmith-model.onnx")
    elif format == "onnx" and general.json:
        raise OddsmithError("json_and_dash")
    for_sql: dict[str, Any] = {"dialect": dialect, "table": table, "keep": keep}
    saved = oddsmith.load(model)
    with written.write() if written else nullcontext() as path:
        content = saved.export(format, path, **for_sql)
    out = written.path if written else None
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
