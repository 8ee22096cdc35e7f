"""The drift report, as a document."""

from collections.abc import Iterator

import polars as pl

from oddsmith.design.terms import INTERCEPT
from oddsmith.measures.stability import LEAST_SHARE
from oddsmith.messages import Language, say
from oddsmith.monitor.coefficient_drift import ALL_TERMS
from oddsmith.monitor.drift import Drift, period_table
from oddsmith.monitor.performance_drift import AUC_FALL, ODDS_FACTOR, SLOPE_CHANGE, reference_kind
from oddsmith.monitor.rule import LEAST_ROWS, LIMITS, SIGNIFICANCE
from oddsmith.report import document as blocks
from oddsmith.report.charts import drift_charts as charts
from oddsmith.report.document import Card, Document, ReportBlock, Section, TableBlock, Tone
from oddsmith.report.drift_headline import headline
from oddsmith.report.formats import CellFormat, cell_text, sentences
from oddsmith.report.table_blocks import known_phrases, table_of, translate_codes

_TONES: dict[str, Tone] = {"alarm": "serious", "warning": "warning", "stable": "good", "too_small": "info"}
_FORMATS: dict[str, CellFormat] = {
    **dict.fromkeys(("psi", "score_psi", "cause_psi", "ks", "log_odds_change", "chi_square"), "decimal"),
    **dict.fromkeys(
        ("estimate", "reference", "case_mix", "ratio", "log_odds_shift", "points_change"), "decimal"
    ),
    **dict.fromkeys(("auc", "brier", "log_loss", "log_loss_change"), "decimal"),
    **dict.fromkeys(("probability_baseline", "probability_batch", "mean_probability"), "percent"),
    **dict.fromkeys(("missing_baseline", "missing_batch", "out_of_range_batch"), "percent"),
    **dict.fromkeys(("observed", "expected"), "count"),
}
_CODED = ("status", "metric", "model")
_MINOR = ("ks", "chi_square", "missing_baseline", "missing_batch", "brier", "cause_psi", "points_change")


def drift_document(drift: Drift, comparison: pl.DataFrame | None, language: Language) -> Document:
    """The whole report. `comparison` is that of a refit."""
    refit_note = say("monitor.note.refit", language)
    parts: dict[str, list[ReportBlock]] = {
        "verdict": list(_verdict(drift, language)),
        "periods": list(_periods(drift, language)),
        "columns": list(_columns(drift, language)),
        "outcomes": list(_outcomes(drift, language)),
        "refit": [] if comparison is None else [_table(comparison, language, note=refit_note)],
        "rule": [_rule(drift, language)],
    }
    titles = {key: say(f"monitor.section.{key}", language) for key in parts}
    sections = [Section(key, titles[key], contents) for key, contents in parts.items() if contents]
    rows = {"rows": drift.whole.tally.rows, "trained": drift.record.statistics.rows_used}
    subtitle = say("monitor.subtitle", language, **rows)
    title = say("monitor.title", language, target=drift.record.outcome.column)
    return Document(title, sections, language, f"{drift.source} · {subtitle}" if drift.source else subtitle)


def _table(
    frame: pl.DataFrame, language: Language, title: str = "", note: str = "", **headings: str
) -> TableBlock:
    """A table of the monitor's, with its codes put into words."""
    words = [translate_codes(frame[name], f"monitor.{name}", language) for name in _CODED if name in frame]
    headings = known_phrases("monitor.heading", frame.columns, language) | headings
    frame = frame.with_columns(words)
    return table_of(frame, language, title, formats=_FORMATS, headings=headings, minor=_MINOR, note=note)


def _verdict(drift: Drift, language: Language) -> Iterator[ReportBlock]:
    yield blocks.Verdict(headline(drift, language), _TONES[drift.status])
    columns, score = drift.whole.population.columns, drift.whole.population.score
    alarmed = say("monitor.card.of", language, part=columns["alarm"].sum(), whole=len(columns))
    cards = [Card(say("monitor.card.columns", language), alarmed)]
    cards.append(Card(say("monitor.heading.score_psi", language), cell_text(score["psi"].max(), "decimal")))
    if len(score) == 1:
        was = say("monitor.card.was", language, value=cell_text(score["probability_baseline"][0], "percent"))
        now = cell_text(score["probability_batch"][0], "percent")
        cards.append(Card(say("monitor.heading.mean_probability", language), now, was))
    if drift.periods:
        fired = sum(period.status == "alarm" for period in drift.periods.values())
        share = say("monitor.card.of", language, part=fired, whole=len(drift.periods))
        cards.insert(0, Card(say("monitor.card.periods", language), share))
    yield blocks.Cards(cards)
    if drift.findings:
        yield blocks.Findings(drift.findings)


def _periods(drift: Drift, language: Language) -> Iterator[ReportBlock]:
    if (periods := period_table(drift)) is not None:
        yield _table(periods.drop("alarm"), language, note=say("monitor.note.periods", language))
        yield from charts.trends(drift, periods, language)


def _columns(drift: Drift, language: Language) -> Iterator[ReportBlock]:
    population = drift.whole.population
    columns = population.columns.drop("alarm", "unusable_batch", "new_levels", "vanished_levels")
    if not (columns["missing_baseline"].sum() or columns["missing_batch"].sum()):
        columns = columns.drop("missing_baseline", "missing_batch")
    if not columns["out_of_range_batch"].sum():
        columns = columns.drop("out_of_range_batch")
    if len(columns):
        yield _table(columns, language, note=say("monitor.note.columns", language))
    yield _table(population.score.drop("alarm"), language, say("monitor.table.score", language))
    if drift.whole.tally.weight:
        yield from charts.population(drift, language)


def _outcomes(drift: Drift, language: Language) -> Iterator[ReportBlock]:
    if not (performance := drift.whole.performance):
        return
    reference = say(f"monitor.reference.{reference_kind(drift.record)}", language)
    note = say("monitor.note.metrics", language) if performance.metrics["case_mix"].count() else ""
    yield _table(
        performance.metrics, language, say("monitor.table.metrics", language), note, reference=reference
    )
    yield _table(performance.events, language, say("monitor.table.events", language))
    if drift.coefficients is not None:
        keys = {ALL_TERMS: "monitor.all_terms", INTERCEPT: "coefficients.intercept"}
        names = {term: say(key, language) for term, key in keys.items()}
        table = drift.coefficients.with_columns(pl.col("term").replace(names))
        note = say("monitor.note.coefficients", language)
        yield _table(table, language, say("monitor.table.coefficients", language), note)


def _rule(drift: Drift, language: Language) -> blocks.Paragraph:
    sizes = {
        f"{name}_{status}": size for name, pair in LIMITS.items() for status, size in pair._asdict().items()
    }
    parts = [say("monitor.rule", language, rows=LEAST_ROWS, least=LEAST_SHARE, level=SIGNIFICANCE, **sizes)]
    if drift.whole.performance:
        limits = {"auc": AUC_FALL, "odds": ODDS_FACTOR, "slope": SLOPE_CHANGE}
        parts.append(say("monitor.rule.outcomes", language, **limits))
    return blocks.Paragraph(sentences(parts, language), aside=True)
