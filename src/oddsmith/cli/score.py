"""`oddsmith score`."""

import oddsmith
from oddsmith.api.checks import TABLE_FORMATS
from oddsmith.api.keywords import Toward, Unseen
from oddsmith.cli.destinations import check_writable, fresh_path, is_standard_output
from oddsmith.cli.flags import ConfidenceLevel, DataFile, FileOrDash, GeneralFlags, ModelFile, ReadFlags
from oddsmith.cli.output import note, show_json
from oddsmith.messages import say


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
    out = out or fresh_path("oddsmith-scores.csv")
    is_printed = is_standard_output(out, general.json)
    if not is_printed:
        out = check_writable(out, force=general.force, inputs=[model, file], suffixes=TABLE_FORMATS)
    result = saved.score_file(
        file,
        out,
        reasons=reasons,
        toward=toward,
        unseen=unseen,
        intervals=not no_intervals,
        level=level,
        memory=memory,
        **reading.keywords(),
    )
    for finding in result.findings:
        note(finding.message)
    if result.renamed:
        note(say("cli.renamed", columns=result.renamed))
    if general.json:
        show_json({"rows": result.rows, "rows_with_notes": result.rows_with_notes, "out": out})
    note(say("cli.scored", rows=result.rows, noted=result.rows_with_notes))
    if not is_printed:
        note(say("cli.wrote", paths=[out]))
