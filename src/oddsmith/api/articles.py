"""A journal article, which is worked out once and may then be shown, and written in several formats."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from oddsmith.errors import OddsmithError, OddsmithWarning, require_choice
from oddsmith.files import FilePath, atomic_write, expand_home
from oddsmith.language import resolve_language
from oddsmith.messages import Language, say
from oddsmith.report.article.paper import Paper

if TYPE_CHECKING:
    from oddsmith.api.state import FitState, ModelState
    from oddsmith.model.fitted import FitResult
    from oddsmith.report.article.manuscript import Manuscript
    from oddsmith.report.display import Display
    from oddsmith.report.document import Document

# A terminal has no room for these sections of a whole article.
_NOT_SHOWN = ("methods", "tables", "figures", "equation")


def paper_of(style: Literal["full", "paper"] | Paper | None, exposure: str | None) -> Paper | None:
    """The article that these options of `report` ask for, if any."""
    if not isinstance(style, Paper):
        require_choice("style", style, (None, "full", "paper"))
        if style == "full" and exposure is not None:
            raise OddsmithError("exposure_needs_paper")
        return Paper(exposure=exposure) if style == "paper" or exposure is not None else None
    return style if exposure is None else replace(style, exposure=exposure)


@dataclass(frozen=True)
class Article:
    document: Document
    manuscript: Manuscript

    @staticmethod
    def of(
        model: Any,
        paper: Paper,
        language: Language | None = None,
        level: float = 0.95,
        tables: Mapping[str, pl.DataFrame] | None = None,
    ) -> Article:
        from oddsmith.api.state import FitState
        from oddsmith.report.article.composition import compose
        from oddsmith.report.study import Study

        state: ModelState = model._state
        if not isinstance(state, FitState):
            raise OddsmithError("article_needs_rows")
        refits = replace(state.refits(), fitted=state.fit_with_intervals())
        study = Study(
            state.record_with_spread(),
            state.findings_of_fit(),
            tables or {},
            resolve_language(language),
            level,
        )
        return Article(*compose(study, refits, paper, state.scheme, _rival_fits(state, paper.rivals)))

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return self.manuscript.frames

    def display(self) -> Display:
        from oddsmith.report.display import Display

        sections = [section for section in self.document.sections if section.key not in _NOT_SHOWN]
        return Display(replace(self.document, sections=sections))

    def write_text(self, path: FilePath) -> None:
        from oddsmith.report.display import write_document

        write_document(self.document, path)

    def figure_files(self) -> dict[str, bytes]:
        from oddsmith.report.article.composition import figure_files

        return figure_files(self.manuscript)

    def write(self, path: FilePath, folder: FilePath | None) -> None:
        """No figure appears unless the text does."""
        report, files = expand_home(path), self.figure_files()
        folder = expand_home(folder) if folder else report.with_name(f"{report.stem}-figures")
        with ExitStack() as writes:
            for name, content in files.items():
                writes.enter_context(atomic_write(folder / name)).write_bytes(content)
            self.write_text(path)
        if stale := sorted(file.name for file in folder.glob("figure-*") if file.name not in files):
            warnings.warn(
                say("article.stale_figures", folder=str(folder), names=stale), OddsmithWarning, stacklevel=4
            )


def _rival_fits(state: FitState, rivals: Any) -> dict[str, FitResult]:
    from oddsmith.fitting.variants import with_formula

    if rivals is None:
        return {}
    if not isinstance(rivals, Mapping):
        listed = list(rivals) if isinstance(rivals, list | tuple) else [rivals]
        rivals = {
            rival if isinstance(rival, str) else str(number): rival for number, rival in enumerate(listed, 1)
        }
    fits = {}
    for name, rival in rivals.items():
        fitted = (
            with_formula(state.fitted, rival)
            if isinstance(rival, str)
            else getattr(rival, "_fit_result", None)
        )
        if fitted is None:
            raise OddsmithError("compare_needs_fit", given=type(rival).__name__)
        fits[str(name)] = _beside(fitted, state.fitted) if isinstance(rival, str) else fitted
    return fits


def _beside(rival: FitResult, fitted: FitResult) -> FitResult:
    """With the fit's table, and its correction to any population."""
    from oddsmith.validation.adjusting import apply_adjustment, out_of_fold, population_rate, with_calibration

    rival = replace(rival, table=fitted.table).with_record(
        source=fitted.record.source, repeats=fitted.record.repeats
    )
    if (rate := population_rate(fitted)) is None:
        return rival
    return apply_adjustment(rival, with_calibration(rival, None, rate), lambda: out_of_fold(rival))


def table_one_article(
    frame: pl.DataFrame, by: str, *, is_weighted: bool, language: Language | None = None
) -> Article:
    """What `table_one` gave, set as in an article."""
    from oddsmith.report.article.composition import lone_table_one

    return Article(*lone_table_one(frame, by, resolve_language(language), is_weighted=is_weighted))


def sample_size_display(frame: pl.DataFrame, language: Language | None = None) -> Display:
    from oddsmith.report.article.composition import sample_size_document
    from oddsmith.report.display import Display

    return Display(sample_size_document(frame, resolve_language(language)))


def check_choices(paper: Paper) -> None:
    from oddsmith.report.article.composition import check_paper

    check_paper(paper)
