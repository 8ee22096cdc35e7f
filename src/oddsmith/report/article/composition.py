"""Chooses the kind of article, and writes it with its figures."""

import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import fields, replace

import polars as pl

from oddsmith.errors import OddsmithError, OddsmithWarning, unknown_name
from oddsmith.messages import Language, Option, say
from oddsmith.model.fitted import FitResult
from oddsmith.report.article.common_tables import characteristics_table
from oddsmith.report.article.groundwork import Groundwork
from oddsmith.report.article.manuscript import Manuscript, outline_table
from oddsmith.report.article.paper import Paper
from oddsmith.report.article.prediction import PredictionArticle
from oddsmith.report.article.risk_factor import RiskFactorArticle
from oddsmith.report.charts.canvas import draw_figure
from oddsmith.report.charts.print_files import as_pdf, print_png
from oddsmith.report.document import Document, Section
from oddsmith.report.sections.estimates import further_table
from oddsmith.report.study import Study
from oddsmith.report.typesetting import Typesetter, fixed, has_unit
from oddsmith.studies.exposure import MOST_QUANTILES, Exposure
from oddsmith.studies.refits import Refits
from oddsmith.studies.standardisation import predicts_alone
from oddsmith.validation.scheme import Scheme

_OF_AN_EXPOSURE = ("sets", "subgroups", "knots", "reference_value")
_OF_A_PREDICTION = ("rivals", "risk_cuts", "resamples")
_MOST_DECIMALS = 6
# Beyond this, the tables are no article's.
_MOST_COEFFICIENTS = 150


def check_paper(paper: Paper) -> None:
    """Refuse the choices that are wrong whatever the fit."""
    plain = Paper()
    given = [
        field.name
        for field in fields(Paper)
        if repr(getattr(paper, field.name)) != repr(getattr(plain, field.name))
    ]
    if idle := [name for name in given if name in (_OF_A_PREDICTION if paper.exposure else _OF_AN_EXPOSURE)]:
        raise OddsmithError(
            "not_with_exposure" if paper.exposure else "needs_exposure", options=list(map(Option, idle))
        )
    if len(paper.risk_cuts) and paper.rivals is None:
        raise OddsmithError("cuts_need_rivals")
    for name, least, most in (("decimals", 1, _MOST_DECIMALS), ("quantiles", 2, MOST_QUANTILES)):
        if (value := getattr(paper, name)) not in range(least, most + 1) or isinstance(value, float):
            raise OddsmithError(
                "invalid_count", option=Option(name), least=least, most=most, value=repr(value)
            )


def compose(
    study: Study, refits: Refits, paper: Paper, scheme: Scheme | None, rivals: Mapping[str, FitResult]
) -> tuple[Document, Manuscript]:
    check_paper(paper)
    if refits.offered.width > _MOST_COEFFICIENTS:
        raise OddsmithError("article_too_large", count=refits.offered.width, most=_MOST_COEFFICIENTS)
    words = Typesetter(study.language, _labels(paper, refits), paper.decimals, study.level)
    manuscript = Manuscript(
        words, findings=[finding for finding in study.findings if finding.severity != "info"]
    )
    ground = Groundwork(study, refits, paper, manuscript)
    if paper.exposure is not None:
        title = RiskFactorArticle(ground, Exposure.of(refits, paper.exposure)).write()
    elif predicts_alone(refits.fitted):
        title = PredictionArticle(ground, scheme, rivals).write()
    elif rivals or paper.resamples:
        raise OddsmithError("no_prediction_article")
    else:
        manuscript.notes.append(words.say("notes.no_prediction"))
        ground.describe_participants()
        manuscript.methods += [ground.model_methods(), ground.closing_methods()]
        manuscript.results.append(
            words.say("results.regression_table", table=ground.add_regression_table()[0])
        )
        title = words.say("title.factors", outcome=ground.outcome)
    manuscript.results += [ground.group_spread(), ground.proportional_odds()]
    for key, frame in study.tables.items():
        if key != "coefficients":
            manuscript.add_table(further_table(key, frame, study.language))
    return manuscript.document(title), manuscript


def _labels(paper: Paper, refits: Refits) -> dict[str, str]:
    """The user's own, over each header that ends in a unit, unless another would then have the same name."""
    assert refits.fitted.table is not None
    headers = refits.fitted.table.frame.columns
    labels = {str(key): str(text) for key, text in paper.labels.items()}
    for key in labels:
        if key not in headers:
            _check_level_label(key, headers, refits)
    measured = {header: header for header in headers if has_unit(header)}
    names = dict(zip(headers, map(Typesetter("en", measured).name, headers), strict=True))
    uses = Counter(names.values())
    return {header: header for header in measured if uses[names[header]] == 1} | labels


def _check_level_label(key: str, headers: list[str], refits: Refits) -> None:
    """A number's values are not checked: they may be written in several ways."""
    column = max((header for header in headers if key.startswith(f"{header}=")), key=len, default=None)
    if column is None:
        raise unknown_name("column", key.partition("=")[0], headers)
    outcome, variable = refits.fitted.record.outcome, refits.offered.variables.get(column)
    levels = outcome.classes if column == outcome.column else variable.levels if variable else []
    if levels and (level := key[len(column) + 1 :]) not in levels:
        raise unknown_name("level", level, levels, column=column)


def figure_files(manuscript: Manuscript) -> dict[str, bytes]:
    """Each figure as a PNG and a PDF, by the name of the file."""
    files: dict[str, bytes] = {}
    left_out = []
    for name, chart in manuscript.figures.items():
        figure = draw_figure(chart)
        if (image := print_png(figure)) is None:
            left_out.append(name)
        else:
            files |= {f"{name}.png": image, f"{name}.pdf": as_pdf(figure)}
    if left_out:
        warnings.warn(say("article.figures_left_out", names=left_out), OddsmithWarning, stacklevel=2)
    return files


def lone_table_one(
    frame: pl.DataFrame, by: str, language: Language, *, is_weighted: bool
) -> tuple[Document, Manuscript]:
    words = Typesetter(language)
    table = characteristics_table(frame, by, words, is_weighted=is_weighted)
    section = Section("table_one", "", [replace(table, title="")])
    return Document(table.title, [section], language, is_article=True), Manuscript(words)


def sample_size_document(frame: pl.DataFrame, language: Language) -> Document:
    words = Typesetter(language)
    rows = [
        [words.say(f"criterion.{criterion}"), "", f"{rows:,}", f"{events:,}", fixed(ratio, 1)]
        for criterion, rows, events, ratio, _ in frame.iter_rows()
    ]
    headings = [words.say(f"size.{key}") for key in ("criterion", "rows", "events", "ratio")]
    table = outline_table("", headings, rows, words.say("size.note", r2=frame["r2"][0]))
    return Document(words.say("size.title"), [Section("tables", "", [table])], language)
