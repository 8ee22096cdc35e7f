"""The commands that come before a scorecard is built, and after."""

from contextlib import ExitStack
from pathlib import Path

import oddsmith
from oddsmith.api.card_pages import TablesPage
from oddsmith.api.checks import TABLE_FORMATS
from oddsmith.api.keywords import Unseen
from oddsmith.cli.card_flags import BinFlags, ScreenFlags, set_policy
from oddsmith.cli.destinations import fresh_file, named_file, report_file, table_file
from oddsmith.cli.flags import (
    DataFile,
    FileOrDash,
    GeneralFlags,
    Many,
    ModelFile,
    ReadFlags,
    split_pairs,
)
from oddsmith.cli.output import ALARM, note, note_written, show, show_json
from oddsmith.cli.recipe_flags import CandidateFlags
from oddsmith.errors import OddsmithError
from oddsmith.files import DASH
from oddsmith.messages import say

_MISMATCHES_SHOWN = 20


def screen(
    file: DataFile,
    /,
    *,
    data: CandidateFlags = CandidateFlags(),
    date: str | None = None,
    limits: ScreenFlags = ScreenFlags(),
    binning: BinFlags = BinFlags(),
    out: FileOrDash = None,
    reading: ReadFlags = ReadFlags(),
    general: GeneralFlags = GeneralFlags(),
) -> None:
    written = table_file(out, general, [file, binning.bins or file], TABLE_FORMATS) if out else None
    keywords = data.keywords() | limits.keywords() | binning.keywords() | reading.keywords()
    page = TablesPage({"screening": oddsmith.screen(file, date=date, **keywords)})
    if written:
        with written.write() as path:
            page.save("screening", path)
    _show(page, general, out)


def bins(
    file: DataFile,
    /,
    *,
    data: CandidateFlags = CandidateFlags(),
    date: str | None = None,
    out_of_time: str | None = None,
    holdout: float | None = None,
    seed: int = 0,
    binning: BinFlags = BinFlags(),
    out: FileOrDash = None,
    reading: ReadFlags = ReadFlags(),
    general: GeneralFlags = GeneralFlags(),
) -> None:
    inputs = [file, binning.bins or file]
    written = table_file(out, general, inputs, TABLE_FORMATS) if out else fresh_file("oddsmith-bins.csv")
    keywords = data.keywords() | binning.keywords() | reading.keywords()
    with written.write() as path:
        table = oddsmith.learn_bins(
            file, out=path, date=date, out_of_time=out_of_time, holdout=holdout, seed=seed, **keywords
        )
    if general.json:
        show_json({"bins": table, "out": written.path})
    note_written(written.path)


def strategy(
    model: ModelFile,
    file: DataFile,
    /,
    *,
    score_cutoff: int | None = None,
    bands: int = 10,
    grades: Many = None,
    old_score: str | None = None,
    old_cutoff: float | None = None,
    by: str | None = None,
    reference: str | None = None,
    reason_codes: str | None = None,
    save: Path | None = None,
    out: Path | None = None,
    unseen: Unseen = "error",
    reading: ReadFlags = ReadFlags(),
    general: GeneralFlags = GeneralFlags(),
) -> None:
    needs = [("--old-cutoff", old_cutoff, "--old-score", old_score), ("--reference", reference, "--by", by)]
    for flag, value, other, needed in [*needs, ("--reason-codes", reason_codes, "--save", save)]:
        if value is not None and needed is None:
            raise OddsmithError("flag_needs_flag", flag=flag, other=other)
    if file == "-" and (grades or old_score or by):
        raise OddsmithError("strategy_needs_file")
    report = report_file(out, general, [model, file, reason_codes]) if out else None
    saved = named_file(save, force=general.force, inputs=[file, reason_codes]) if save else None
    card, keywords = oddsmith.load(model), {"unseen": unseen, **reading.keywords()}
    set_policy(card, score_cutoff, reason_codes)
    tables = {"bands": card.bands(file, bands, **keywords)}
    if grades:
        tables["grades"] = card.grades(file, _grades(grades), **keywords)
    if old_score:
        tables["swap_sets"] = card.swap_sets(file, old_score, old_cutoff=old_cutoff, **keywords)
    if by:
        tables["groups"] = card.approval_by_group(file, by, reference=reference, **keywords)
    page = TablesPage(tables, card.cutoff)
    with ExitStack() as writes:
        if report:
            page.report(writes.enter_context(report.write()))
        if saved:
            card.save(writes.enter_context(saved.write()))
    _show(page, general, out, save)


def _grades(texts: list[str]) -> dict[str, int | None]:
    """The lowest needs no score."""
    grades: dict[str, int | None] = {}
    for text in texts:
        name, _, low = text.partition("=")
        try:
            grades[name] = int(low) if low else None
        except ValueError:
            raise OddsmithError("flag_takes_pairs", flag="--grades", example="A=620", value=text) from None
    return grades


def verify(
    model: ModelFile,
    file: DataFile,
    /,
    *,
    columns: Many = None,
    tolerance: float = 1e-6,
    out: FileOrDash = None,
    reading: ReadFlags = ReadFlags(),
    general: GeneralFlags = GeneralFlags(),
) -> int:
    written = table_file(out, general, [model, file], TABLE_FORMATS) if out else None
    names = dict(split_pairs("--columns", columns, "score=engine_score"))
    result = oddsmith.load(model).verify(file, names, tolerance=tolerance, **reading.keywords())
    if written:
        with written.write() as path:
            TablesPage({"mismatches": result.mismatches}).save("mismatches", path)
    if general.json:
        show_json({"agrees": result.agrees, **vars(result), "out": out})
    elif not (result.agrees or out == DASH):
        show(TablesPage({"mismatches": result.mismatches.head(_MISMATCHES_SHOWN)}).summary())
        if len(result.mismatches) > _MISMATCHES_SHOWN and not out:
            note(say("cli.more_mismatches", shown=_MISMATCHES_SHOWN, count=len(result.mismatches)))
    note(repr(result), style=None if result.agrees else "red")
    note_written(out)
    return 0 if result.agrees else ALARM


def _show(page: TablesPage, general: GeneralFlags, *written: Path | None) -> None:
    if general.json:
        show_json({**page.tables, "written": list(filter(None, written))})
    elif DASH not in written:
        show(page.summary())
    note_written(*written)
