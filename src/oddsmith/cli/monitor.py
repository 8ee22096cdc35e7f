"""`oddsmith monitor`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import oddsmith
from oddsmith.api.checks import check_report_path
from oddsmith.api.monitoring import Every
from oddsmith.cli.destinations import check_writable, fresh_path
from oddsmith.cli.flags import DataFile, GeneralFlags, ModelFile, ReadFlags
from oddsmith.cli.output import ALARM, note, show, show_json
from oddsmith.messages import say
from oddsmith.progress import announce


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
    result = oddsmith.load(model).monitor(
        file, by=by, every=every, weights=weights, refit=refit, memory=memory, **reading.keywords()
    )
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
    if paths := [path for path in (out, challenger) if path]:
        note(say("cli.wrote", paths=paths))
    return ALARM if result.alarm else 0
