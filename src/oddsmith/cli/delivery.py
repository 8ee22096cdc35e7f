"""What `fit`, `scorecard` and `demo` do with a fit: check it, write it and show it."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from oddsmith.api.fit_result import Fit
from oddsmith.cli.check_flags import CheckFlags
from oddsmith.cli.destinations import check_writable, fresh
from oddsmith.cli.flags import MODEL_NAME, Force, Json, LanguageFlag
from oddsmith.cli.inference_flags import InferenceFlags
from oddsmith.cli.output import note, show, show_json
from oddsmith.errors import OddsmithError
from oddsmith.files import atomic_write
from oddsmith.messages import say
from oddsmith.progress import announce
from oddsmith.report.sections.card import cutoff_display
from oddsmith.scorecards.card_tables import by_level
from oddsmith.tables.types import ReadOptions
from oddsmith.tables.write import write_table

_POINTS = "points.csv"
_FILE_SUFFIXES = (".json", ".html", ".docx", ".xlsx", ".csv")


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

    def destinations(self, default: str, inputs: list[str], *, points: bool = False) -> list[Path]:
        """The model's path, then each report's, then that of a scorecard's points."""
        folder = self.out or fresh(default)
        if (folder.name == "-" or folder.suffix.lower() in _FILE_SUFFIXES) and not folder.exists():
            raise OddsmithError(
                f'--out takes a folder for {MODEL_NAME} and the report, and "{folder}" is not named like one.'
            )
        if self.format and self.no_report:
            raise OddsmithError("--format is that of the report, so it cannot go with --no-report.")
        reports = (
            [] if self.no_report else [f"report.{kind}" for kind in dict.fromkeys(self.format or ["html"])]
        )
        names = [MODEL_NAME, *reports, *[_POINTS] * points]
        return [check_writable(folder / name, force=self.force, inputs=inputs) for name in names]


def deliver(
    fit: Fit,
    paths: list[Path],
    output: OutputFlags,
    checks: CheckFlags,
    inference: InferenceFlags,
    read: ReadOptions | None = None,
) -> None:
    tables = inference.tables(fit)
    checked = checks.apply(fit, validate=not output.no_report, read=read)
    model, *reports = (path for path in paths if path.name != _POINTS)
    points, files = model.with_name(_POINTS), {"model": model, "reports": reports}
    card = {}
    if points in paths:  # Only now, since calibration changes the points.
        apparent = output.no_report and not checked.get("validation")
        card, files["points_file"] = (
            {"points": fit.points(), "cutoffs": fit.cutoffs(apparent=apparent)},
            points,
        )
    shown: dict[str, Any] = {"level": inference.level, "interval": inference.interval, "tables": tables}
    with ExitStack() as whole:  # None of the files appears until all are written.
        for report in reports:
            announce("report")
            fit.report(whole.enter_context(atomic_write(report)), language=output.language, **shown)
        if card:
            write_table([by_level(card["points"])], whole.enter_context(atomic_write(points)))
        fit.save(whole.enter_context(atomic_write(model)))
    if output.json:
        results = {"statistics": fit.statistics(), **tables, **card, **checked, "findings": fit.findings}
        show_json(results | files, output.language)
    else:
        show(fit.summary(language=output.language, **shown))
        if card:
            show(cutoff_display(card["cutoffs"], output.language))
    note(say("cli.wrote", output.language, paths=paths))
    earlier = [*model.parent.glob("report.*"), *model.parent.glob(_POINTS)]
    if stale := [path for path in earlier if path not in paths]:
        note(say("cli.stale", output.language, paths=stale), style="yellow")
