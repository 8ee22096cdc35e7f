"""`oddsmith explain`."""

from typing import Annotated

from cyclopts import Parameter

import oddsmith
from oddsmith.api.checks import TABLE_FORMATS
from oddsmith.api.keywords import Unseen
from oddsmith.cli.destinations import check_writable, is_standard_output
from oddsmith.cli.flags import DataFile, FileOrDash, GeneralFlags, ModelFile, ReadFlags
from oddsmith.cli.output import note, show, show_json
from oddsmith.messages import say

_PAGE_FORMATS = (".html", ".docx")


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
    is_printed = is_standard_output(out, general.json)
    if out and not is_printed:
        suffixes = TABLE_FORMATS + _PAGE_FORMATS
        out = check_writable(out, force=general.force, inputs=[model, file], suffixes=suffixes)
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
    if out and not is_printed:
        note(say("cli.wrote", paths=[out]))
