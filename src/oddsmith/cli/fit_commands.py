"""The commands that fit a model, and what they then do with it: check it, write it and show it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import oddsmith
from oddsmith import Fit
from oddsmith.api.articles import Article
from oddsmith.api.reported_validation import reported_validation
from oddsmith.api.split_checks import fit_without_splits
from oddsmith.cli.analysis_flags import CheckFlags, InferenceFlags
from oddsmith.cli.card_flags import BinFlags, CardFlags, ScreenFlags, set_policy
from oddsmith.cli.destinations import Destination, fresh_folder, fresh_path, named_file
from oddsmith.cli.flags import MODEL_NAME, MULTIPLE, DataFile, GeneralFlags, ReadFlags, flag_group
from oddsmith.cli.output import note, note_written, show, show_json
from oddsmith.cli.paper_commands import PaperFlags
from oddsmith.cli.recipe_flags import ESTIMATION, DataFlags, ModelFlags
from oddsmith.errors import OddsmithError
from oddsmith.files import expand_home
from oddsmith.messages import say
from oddsmith.progress import announce

_POINTS_NAME = "points.csv"
_FIGURES_NAME = "figures"
_FILE_SUFFIXES = (".json", ".html", ".docx", ".xlsx", ".csv")


@dataclass(frozen=True)
class OutputFiles:
    """Where a fit is written. Only a scorecard has `points`. Without a named folder, one is numbered from `stem`."""

    folder: Path
    formats: list[str]
    has_points: bool
    force: bool
    stem: str | None

    @property
    def model(self) -> Path:
        return self.folder / MODEL_NAME

    @property
    def reports(self) -> list[Path]:
        return [self.folder / f"report.{extension}" for extension in self.formats]

    @property
    def points(self) -> Path | None:
        return self.folder / _POINTS_NAME if self.has_points else None

    @contextmanager
    def claim(self) -> Iterator["OutputFiles"]:
        """These files, in a folder that is now this run's alone unless the user named it."""
        with fresh_folder(self.stem) if self.stem else nullcontext(self.folder) as folder:
            yield replace(self, folder=folder, stem=None)

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.model, *self.reports, self.points) if path]


@flag_group("output")
class OutputFlags:
    out: Path | None = None
    format: Annotated[list[Literal["html", "docx", "xlsx"]] | None, MULTIPLE] = None
    no_report: bool = False

    def files(
        self, default: str, inputs: list[str | None], *, force: bool, points: bool = False
    ) -> OutputFiles:
        folder = expand_home(self.out) if self.out else fresh_path(default)
        if (folder.name == "-" or folder.suffix.lower() in _FILE_SUFFIXES) and not folder.exists():
            raise OddsmithError("out_takes_folder", path=str(folder))
        if self.format and self.no_report:
            raise OddsmithError("format_without_report")
        formats: list[str] = [] if self.no_report else list(dict.fromkeys(self.format or ["html"]))
        files = OutputFiles(folder, formats, points, force, None if self.out else default)
        for path in files.paths:
            named_file(path, force=force, inputs=inputs)
        return files


def _fit(call: Callable[..., Fit], keywords: dict[str, Any], checks: CheckFlags) -> Fit:
    return fit_without_splits(call, keywords, list(filter(None, [checks.date, checks.by])))


def _deliver(
    fit: Fit, files: OutputFiles, checks: CheckFlags, inference: InferenceFlags, read: ReadFlags, json: bool
) -> None:
    tables = inference.tables(fit)
    checks.validate(fit, read)
    validation = reported_validation(fit, has_report=bool(files.reports))
    is_apparent = validation is None
    card = {"points": fit.points(), "cutoffs": fit.cutoffs(apparent=is_apparent)} if files.points else {}
    layout: dict[str, Any] = {"level": inference.level, "interval": inference.interval, "tables": tables}
    with files.claim() as files:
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
    _note_stale([*files.folder.glob("report.*"), *files.folder.glob(_POINTS_NAME)], files.paths)


def _deliver_article(fit: Fit, article: Article, files: OutputFiles, json: bool) -> None:
    announce("report")
    images = article.figure_files()
    with files.claim() as files, ExitStack() as writes:
        folder = files.folder / _FIGURES_NAME
        figures = [folder / name for name in images]
        for path, content in zip(figures, images.values(), strict=True):
            writes.enter_context(Destination(path, files.force).write()).write_bytes(content)
        for path in files.reports:
            article.write_text(writes.enter_context(Destination(path, files.force).write()))
        fit.save(writes.enter_context(Destination(files.model, files.force).write()))
    if json:
        results = {"statistics": fit.statistics(), "coefficients": fit.coefficients(), **article.tables}
        show_json(
            results
            | {"findings": fit.findings, "model": files.model, "reports": files.reports, "figures": figures}
        )
    else:
        show(article.display())
    note_written(*files.paths, folder if figures else None)
    _note_stale([*files.folder.glob("report.*"), *folder.glob("figure-*")], [*files.paths, *figures])


def _note_stale(present: list[Path], written: list[Path]) -> None:
    """What an earlier run left in the folder describes another model."""
    if stale := [path for path in present if path not in written]:
        note(say("cli.stale", paths=stale), style="yellow")


def _write(fit: Fit, files: OutputFiles, layout: dict[str, Any]) -> None:
    """None of the files appears until all are written. The model is first to appear, so it settles a race."""
    with ExitStack() as writes:

        def scratch(path: Path) -> Path:
            return writes.enter_context(Destination(path, files.force).write())

        for report in files.reports:
            announce("report")
            fit.report(scratch(report), **layout)
        if files.points:
            fit.save_points(scratch(files.points))
        fit.save(scratch(files.model))


def fit(
    file: DataFile,
    /,
    *,
    data: DataFlags = DataFlags(),
    model: ModelFlags = ModelFlags(),
    checks: CheckFlags = CheckFlags(),
    inference: InferenceFlags = InferenceFlags(),
    article: PaperFlags = PaperFlags(),
    output: OutputFlags = OutputFlags(),
    reading: ReadFlags = ReadFlags(),
    general: GeneralFlags = GeneralFlags(),
    scheduler: Annotated[str | None, ESTIMATION] = None,
) -> None:
    if paper := article.paper(inference.per if article.style == "paper" or article.exposure else None):
        if output.no_report or inference.interval:
            raise OddsmithError("not_for_paper")
        output, inference = replace(output, format=output.format or ["docx"]), replace(inference, per=None)
    files = output.files("oddsmith-model", [file, *checks.test_files], force=general.force)
    keywords = data.keywords() | model.keywords() | reading.keywords()
    with oddsmith.connect(scheduler) if scheduler else nullcontext() as client:
        result = _fit(partial(oddsmith.fit, file, client=client), keywords, checks)
        checks.adjust(result)
        if paper:
            checks.validate(result, reading)
            written = Article.of(result, paper, None, inference.level, inference.tables(result))
            _deliver_article(result, written, files, general.json)
        else:
            _deliver(result, files, checks, inference, reading, general.json)


def scorecard(
    file: DataFile,
    /,
    *,
    data: DataFlags = DataFlags(),
    limits: ScreenFlags = ScreenFlags(),
    bins: BinFlags = BinFlags(),
    card: CardFlags = CardFlags(),
    checks: CheckFlags = CheckFlags(),
    inference: InferenceFlags = InferenceFlags(),
    output: OutputFlags = OutputFlags(),
    reading: ReadFlags = ReadFlags(),
    general: GeneralFlags = GeneralFlags(),
) -> None:
    files = output.files(
        "oddsmith-scorecard",
        [file, bins.bins, card.reason_codes, *checks.test_files],
        force=general.force,
        points=True,
    )
    keywords = data.keywords() | bins.keywords() | card.keywords(limits, checks) | reading.keywords()
    if checks.date:  # The card sets those rows aside itself, so that it is the very one that is measured.
        checks = replace(checks, date=None, cutoff=None, test_size=None)
    result = _fit(partial(oddsmith.scorecard, file), keywords, checks)
    checks.adjust(result)
    set_policy(result, card.score_cutoff, card.reason_codes)
    _deliver(result, files, checks, inference, reading, general.json)
