"""What `fit`, `scorecard` and `demo` do with a fit: check it, write it and show it."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
from cyclopts import Group, Parameter

from oddsmith.api.fit import Fit
from oddsmith.cli.check_flags import CheckFlags
from oddsmith.cli.destinations import check_writable, fresh
from oddsmith.cli.flags import Force, Json, LanguageFlag
from oddsmith.cli.inference_flags import InferenceFlags
from oddsmith.cli.output import note, show, show_json
from oddsmith.files import written_whole
from oddsmith.locales import say
from oddsmith.progress import announce
from oddsmith.tables.types import ReadOptions

_MODEL = "model.json"


@Parameter(name="*", group=Group("Output", sort_key=5))
@dataclass(frozen=True, kw_only=True)
class OutputFlags:
    """Where and how the results are written.

    Attributes:
        out: The folder for model.json and the report. By default, a fresh one.
        format: The report's formats. By default, html.
        no_report: Skip the report and the validation.
    """

    out: Path | None = None
    format: Annotated[list[Literal["html", "docx", "xlsx"]] | None, Parameter(consume_multiple=True)] = None
    no_report: bool = False
    language: LanguageFlag = "en"
    json: Json = False
    force: Force = False

    def destinations(self, default: str, inputs: list[str]) -> list[Path]:
        """The model's path, then each report's."""
        folder = self.out or fresh(default)
        reports = (
            [] if self.no_report else [f"report.{kind}" for kind in dict.fromkeys(self.format or ["html"])]
        )
        return [check_writable(folder / name, force=self.force, inputs=inputs) for name in (_MODEL, *reports)]


def deliver(
    fit: Fit,
    paths: list[Path],
    output: OutputFlags,
    checks: CheckFlags,
    inference: InferenceFlags,
    read: ReadOptions | None = None,
    **further: pl.DataFrame,
) -> None:
    """`further` tables are shown after the summary."""
    tables = inference.tables(fit) | further
    checked = checks.apply(fit, validate=not output.no_report, read=read)
    model, *reports = paths
    with ExitStack() as whole:  # None of the files appears until all are written.
        for report in reports:
            announce("Writing the report")
            fit.report(whole.enter_context(written_whole(report)), language=output.language, tables=tables)
        fit.save(whole.enter_context(written_whole(model)))
    if output.json:
        files = {"model": model, "reports": reports}
        show_json(
            {"statistics": fit.statistics(), **tables, **checked, "findings": fit.findings, **files},
            output.language,
        )
    else:
        show(fit.summary(language=output.language, tables=tables))
    note(say("cli.wrote", output.language, paths=paths))
    if stale := [path for path in model.parent.glob("report.*") if path not in reports]:
        note(say("cli.stale", output.language, paths=stale), style="yellow")
