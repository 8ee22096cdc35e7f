"""`oddsmith evaluate`."""

from pathlib import Path

import oddsmith
from oddsmith.api.checks import check_report_path
from oddsmith.api.keywords import Unseen
from oddsmith.cli.destinations import check_writable
from oddsmith.cli.flags import DataFile, GeneralFlags, ModelFile, ReadFlags
from oddsmith.cli.output import note, show, show_json
from oddsmith.errors import OddsmithError
from oddsmith.messages import say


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
    if out:
        note(say("cli.wrote", paths=[out]))
