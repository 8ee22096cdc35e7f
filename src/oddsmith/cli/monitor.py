"""`oddsmith monitor`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from oddsmith.api.model import load
from oddsmith.cli.destinations import check_writable, fresh
from oddsmith.cli.flags import DataFile, Force, Json, LanguageFlag, Memory, ModelFile, ReadFlags
from oddsmith.cli.output import ALARM, note, show, show_json
from oddsmith.messages import say
from oddsmith.monitor.periods import Every
from oddsmith.progress import announce
from oddsmith.report.display import report_format


def monitor(
    model: ModelFile,
    file: DataFile,
    /,
    *,
    by: Annotated[str | None, Parameter(help="A column of dates, to judge each period too.")] = None,
    every: Annotated[Every | None, Parameter(help="The length of a period. By default, a month.")] = None,
    weights: Annotated[
        str | None,
        Parameter(help="A column that counts identical rows, in place of the model's own weights."),
    ] = None,
    refit: Annotated[
        bool, Parameter(help="On an alarm, fit a challenger to these rows and write it beside the model.")
    ] = False,
    out: Annotated[
        Path | None,
        Parameter(
            alias="--report",
            help="Write a report: a .html, .docx or .xlsx file, or a folder for monitor.html.",
        ),
    ] = None,
    language: LanguageFlag = "en",
    memory: Memory = None,
    json: Json = False,
    force: Force = False,
    reading: ReadFlags = ReadFlags(),
) -> int:
    report = None if out is None else _report_path(out, force, [model, file])
    result = load(model).monitor(
        file, by=by, every=every, weights=weights, refit=refit, read=reading.options(), memory=memory
    )
    challenger = None
    if result.challenger is not None:
        current = Path(model).expanduser()
        challenger = fresh(str(current.with_name(f"{current.stem}-challenger.json")))
        result.challenger.save(challenger)
    if report is not None:
        announce("report")
        result.report(report, language)
    if json:
        show_json(result.to_dict() | {"report": report, "challenger": challenger}, language)
    else:
        show(result.summary(language))
    if written := [path for path in (report, challenger) if path]:
        note(say("cli.wrote", language, paths=written))
    return ALARM if result.alarm else 0


def _report_path(out: Path, force: bool, inputs: list[str]) -> Path:
    path = check_writable(
        out / "monitor.html" if out.is_dir() or not out.suffix else out, force=force, inputs=inputs
    )
    report_format(path)
    return path
