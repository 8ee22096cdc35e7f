"""A scorecard's sections of the report and of the summary."""

from dataclasses import replace

import polars as pl

from oddsmith.measures.calibrators import Isotonic
from oddsmith.messages import Language, say
from oddsmith.model.record import Record
from oddsmith.model.scoring.points import points_of, scaling_of
from oddsmith.model.scoring.recalibration import population_shift
from oddsmith.report.charts.scorecard_charts import bin_charts, cutoff_chart
from oddsmith.report.display import Display
from oddsmith.report.document import Document, Paragraph, ReportBlock, Section, TableBlock
from oddsmith.report.formats import CellFormat, exact, sentences, shorten
from oddsmith.report.sections.strategy_tables import bins_in_words
from oddsmith.report.table_blocks import table_of
from oddsmith.scorecards.card_tables import UNKNOWN, bins_table

MOST_CHARTS = 20
_WIDEST_SUMMARY_BIN = 110
_RATES = ("share", "event_rate", "approval_rate", "bad_rate", "refused_bad_rate", "bads_refused")
_FORMATS: dict[str, CellFormat] = {
    **dict.fromkeys(_RATES, "percent"),
    **dict.fromkeys(("woe", "information_value"), "decimal"),
    **dict.fromkeys(("cases", "events", "non_events"), "count"),
}


def points_blocks(record: Record, language: Language) -> list[ReportBlock]:
    return [Paragraph(_scale(record, language)), _points(record, language)]


def bin_blocks(record: Record, language: Language) -> list[ReportBlock]:
    charts = list(bin_charts(record, language).values())
    cut = say("scorecard.charts_cut", language, shown=MOST_CHARTS) if len(charts) > MOST_CHARTS else ""
    guide = Paragraph(sentences([say("scorecard.charts_note", language), cut], language), aside=True)
    return [guide, *charts[:MOST_CHARTS]]


def cutoff_blocks(cutoffs: pl.DataFrame, language: Language) -> list[ReportBlock]:
    return [cutoff_chart(cutoffs, language), _cutoffs(cutoffs, language)]


def scorecard_summary(record: Record, language: Language) -> list[ReportBlock]:
    """The points, which need no rows, with long groups of levels cut short."""
    return [_points(record, language, _WIDEST_SUMMARY_BIN), Paragraph(_scale(record, language))]


def cutoff_display(cutoffs: pl.DataFrame, language: Language) -> Display:
    return Display(Document("", [Section("cutoffs", "", [_cutoffs(cutoffs, language)])], language))


def _scale(record: Record, language: Language) -> str:
    scaling, points = scaling_of(record), points_of(record)
    scale = {name: exact(getattr(scaling, name)) for name in scaling.__struct_fields__}
    parts = [say("scorecard.scale", language, base=points.base, event=record.family.event, **scale)]
    if offset := record.design.offset:
        parts.append(say("scorecard.offset", language, column=offset.name, multiplier=points.per_offset))
    if any(isinstance(calibrator, Isotonic) for calibrator in record.calibration):
        parts.append(say("scorecard.isotonic", language))
    elif record.calibration:
        parts.append(say("scorecard.calibrated", language))
    return sentences(parts, language)


def _points(record: Record, language: Language, widest: int | None = None) -> TableBlock:
    """A column's points for an unknown value are shown only where they are not 0."""
    points = points_of(record)
    by_term = bins_table(record).partition_by("term", as_dict=True)
    parts = [pl.DataFrame({"term": say("scorecard.base", language), "bin": "", "points": points.base})]
    for column in sorted(points.columns, key=lambda column: min(column.points) - column.best):
        name = column.variable.name
        parts.append(by_term[name,])
        if column.unknown:
            parts.append(pl.DataFrame({"term": name, "bin": UNKNOWN, "points": column.unknown}))
    frame = pl.concat(parts, how="diagonal_relaxed").with_columns(bins_in_words(language))
    if widest:
        frame = frame.with_columns(bin=pl.Series([shorten(name, widest) for name in frame["bin"]]))
    counts = ("cases", "share") if widest else ("cases", "share", "non_events", "events")
    frame = frame.select("term", "bin", "points", *counts, "event_rate", "woe", "information_value")
    keys = {"term": "term", "event_rate": "bad_rate", "non_events": "goods", "events": "bads"}
    headings = {name: say(f"lending.{key}", language) for name, key in keys.items()}
    notes = [say("scorecard.points_note", language)]
    if any(finding.code.startswith("shared_bin") for finding in record.findings):
        notes.append(say("scorecard.shared_note", language))
    if record.recipe.weight_type == "sampling":
        if (
            not points.columns[0].bins.bins[0].unweighted
        ):  # A model file of format 1 has only weighted counts.
            headings["cases"] = say("column.cases.weighted", language)
        notes.append(say("scorecard.weighted", language))
    if population_shift(record.calibration):
        notes.append(say("scorecard.weighted.population", language))
    minor = ("cases", "non_events", "information_value")
    table = table_of(frame, language, formats=_FORMATS, headings=headings, minor=minor, grouped=1)
    return replace(table, title=say("table.points", language), note=sentences(notes, language))


def _cutoffs(cutoffs: pl.DataFrame, language: Language) -> TableBlock:
    notes = [say("scorecard.cutoff_note", language), say(f"scorecard.basis.{cutoffs['basis'][0]}", language)]
    title = say("table.cutoffs", language)
    return table_of(cutoffs.drop("basis"), language, title, formats=_FORMATS, note=sentences(notes, language))
