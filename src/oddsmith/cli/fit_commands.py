"""The commands that fit a model, and what they then do with it: check it, write it and show it."""

from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import oddsmith
from oddsmith import Fit
from oddsmith.cli.analysis_flags import CheckFlags, InferenceFlags
from oddsmith.cli.destinations import check_writable, fresh_path
from oddsmith.cli.flags import MODEL_NAME, MULTIPLE, DataFile, GeneralFlags, ReadFlags, flag_group
from oddsmith.cli.output import note, note_written, show, show_json
from oddsmith.cli.recipe_flags import DataFlags, ModelFlags, ScorecardFlags
from oddsmith.errors import OddsmithError
from oddsmith.files import atomic_write
from oddsmith.messages import say
from oddsmith.progress import announce

_POINTS_NAME = "points.csv"
_FILE_SUFFIXES = (".json", ".html", ".docx", ".xlsx", ".csv")


@dataclass(frozen=True)
class OutputFiles:
    """Where a fit is written. Only a scorecard has `points`."""

    model: Path
    reports: list[Path]
    points: Path | None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.model, *self.reports, self.points) if path]


@flag_group("output", sort_key=5)
class OutputFlags:
    out: Path | None = None
    format: Annotated[list[Literal["html", "docx", "xlsx"]] | None, MULTIPLE] = None
    no_report: bool = False

    def files(
        self, default: str, inputs: list[str | None], *, force: bool, points: bool = False
    ) -> OutputFiles:
        folder = self.out or fresh_path(default)
        if (folder.name == "-" or folder.suffix.lower() in _FILE_SUFFIXES) and not folder.exists():
            raise OddsmithError("out_takes_folder", path=str(folder))
        if self.format and self.no_report:
            raise OddsmithError("format_without_report")
        formats = [] if self.no_report else list(dict.fromkeys(self.format or ["html"]))

        def path(name: str) -> Path:
            return check_writable(folder / name, force=force, inputs=inputs)

        model = path(MODEL_NAME)
        reports = [path(f"report.{extension}") for extension in formats]
        return OutputFiles(model, reports, path(_POINTS_NAME) if points else None)


def _deliver(
    fit: Fit, files: OutputFiles, checks: CheckFlags, inference: InferenceFlags, read: ReadFlags, json: bool
) -> None:
    tables = inference.tables(fit)
    checks.apply(fit, read)
    # A validation that is asked for by name is shown even without a report.
    validation = fit.validation if files.reports or checks.validation else None
    is_apparent = validation is None
    card = {"points": fit.points(), "cutoffs": fit.cutoffs(apparent=is_apparent)} if files.points else {}
    layout: dict[str, Any] = {"level": inference.level, "interval": inference.interval, "tables": tables}
    _write(fit, files, layout)
    if json:
        results: dict[str, Any] = {"statistics": fit.statistics(), **tables, **card}
        results["validation"] = validation.to_dict() if validation else None
        results |= {"findings": fit.findings, "model": files.model, "reports": files.reports}
        if files.points:
            results["points_file"] = files.points
        show_json(results)
    else:
        show(fit.summary(**layout))
        if files.points:
            show(fit.cutoff_summary(apparent=is_apparent))
    note_written(*files.paths)
    folder = files.model.parent
    earlier = [*folder.glob("report.*"), *folder.glob(_POINTS_NAME)]
    if stale := [path for path in earlier if path not in files.paths]:
        note(say("cli.stale", paths=stale), style="yellow")


def _write(fit: Fit, files: OutputFiles, layout: dict[str, Any]) -> None:
    """None of the files appears until all are written."""
    with ExitStack() as writes:
        for report in files.reports:
            announce("report")
            fit.report(writes.enter_context(atomic_write(report)), **layout)
        if files.points:
            fit.save_points(writes.enter_context(atomic_write(files.points)))
        fit.save(writes.enter_context(atomic_write(files.model)))


def fit(
    file: DataFile,
    /,
    *,
    data: DataFlags = DataFlags(),
    model: ModelFlags = ModelFlags(),
    checks: CheckFlags = CheckFlags(),
    inference: InferenceFlags = InferenceFlags(),
    output: OutputFlags = OutputFlags(),
    reading: ReadFlags = ReadFlags(),
    general: GeneralFlags = GeneralFlags(),
    memory: str | None = None,
    scheduler: str | None = None,
) -> None:
    files = output.files("oddsmith-model", [file, checks.test], force=general.force)
    keywords = data.keywords() | model.keywords() | reading.keywords()
    with oddsmith.connect(scheduler) if scheduler else nullcontext() as client:
        result = oddsmith.fit(file, **keywords, memory=memory, client=client)
        _deliver(result, files, checks, inference, reading, general.json)


def scorecard(
    file: DataFile,
    /,
    *,
    data: DataFlags = DataFlags(),
    card: ScorecardFlags = ScorecardFlags(),
    checks: CheckFlags = CheckFlags(),
    inference: InferenceFlags = InferenceFlags(),
    output: OutputFlags = OutputFlags(),
    reading: ReadFlags = ReadFlags(),
    general: GeneralFlags = GeneralFlags(),
    memory: str | None = None,
) -> None:
    files = output.files("oddsmith-scorecard", [file, checks.test], force=general.force, points=True)
    keywords = data.keywords() | card.keywords() | reading.keywords()
    result = oddsmith.scorecard(file, **keywords, memory=memory)
    _deliver(result, files, checks, inference, reading, general.json)
