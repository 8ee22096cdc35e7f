"""The drift report, as a document."""

from collections.abc import Iterator

import polars as pl

from oddsmith.design.terms import INTERCEPT
from oddsmith.inference.hypotheses import ALL_TERMS
from oddsmith.measures.stability import LEAST_SHARE
from oddsmith.messages import Language, phrases, say
from oddsmith.monitor.drift import Drift, period_table, points_tables
from oddsmith.monitor.performance_drift import AUC_FALL, ODDS_FACTOR, SLOPE_CHANGE, reference_kind
from oddsmith.monitor.rule import LEAST_ROWS, LIMITS, SIGNIFICANCE
from oddsmith.report import document as blocks
from oddsmith.report.charts import drift_charts as charts
from oddsmith.report.document import Card, Document, ReportBlock, Section, TableBlock, Tone
from oddsmith.report.drift_headline import headline
from oddsmith.report.formats import CellFormat, cell_text, sentences
from oddsmith.report.sections.strategy_tables import card_table
from oddsmith.report.table_blocks import known_phrases, table_of, translate_codes

_TONES: dict[str, Tone] = {"alarm": "serious", "warning": "warning", "stable": "good", "too_small": "info"}
_FORMATS: dict[str, CellFormat] = {
    **dict.fromkeys(("psi", "score_psi", "cause_psi", "ks", "log_odds_change", "chi_square"), "decimal"),
    **dict.fromkeys(
        ("estimate", "reference", "case_mix", "ratio", "log_odds_shift", "points_change"), "decimal"
    ),
    **dict.fromkeys(("auc", "brier", "log_loss", "log_loss_change"), "decimal"),
    **dict.fromkeys(
        ("probability_baseline", "probability_batch", "mean_probability", "approval_rate"), "percent"
    ),
    **dict.fromkeys(("missing_baseline", "missing_batch", "out_of_range_batch"), "percent"),
    **dict.fromkeys(("observed", "expected", "mean_score"), "count"),
}
_CODED = ("status", "metric", "model")
_MINOR = ("chi_square", "missing_baseline", "missing_batch", "brier", "cause_psi")


def drift_document(drift: Drift, comparison: pl.DataFrame | None, language: Language) -> Document:
    """The whole report. `comparison` is that of a refit."""
    refit_note = say("monitor.note.refit", language)
    parts: dict[str, list[ReportBlock]] = {
        "verdict": list(_verdict(drift, language)),
        "periods": list(_periods(drift, language)),
        "bands": list(_bands(drift, language)),
        "columns": list(_columns(drift, language)),
        "outcomes": list(_outcomes(drift, language)),
        "refit": [] if comparison is None else [_table(comparison, language, note=refit_note)],
        "rule": [_rule(drift, language)],
    }
    titles = {key: charts.monitor_phrase(f"monitor.section.{key}", drift, language) for key in parts}
    sections = [Section(key, titles[key], contents) for key, contents in parts.items() if contents]
    rows = {"rows": drift.whole.tally.rows, "trained": drift.record.statistics.rows_used}
    subtitle = say("monitor.subtitle", language, **rows)
    title = charts.monitor_phrase("monitor.title", drift, language, target=drift.record.outcome.column)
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
    cards = [Card(charts.monitor_phrase("monitor.card.columns", drift, language), alarmed)]
    cards.append(Card(say("monitor.heading.score_psi", language), cell_text(score["psi"].max(), "decimal")))
    if len(score) == 1 and score["probability_baseline"].count():
        was = say("monitor.card.was", language, value=cell_text(score["probability_baseline"][0], "percent"))
        now = cell_text(score["probability_batch"][0], "percent")
        label = _lending(drift, language).get("mean_probability")
        cards.append(Card(label or say("monitor.heading.mean_probability", language), now, was))
    if points := drift.whole.tally.points:
        formats: dict[str, CellFormat] = {"mean_score": "count", "approval_rate": "percent", "ks": "decimal"}
        figures = points.figures(drift.record.threshold.cutoff).items()
        headings = _lending(drift, language) | {"approval_rate": say("column.approval_rate", language)}
        cards += [
            Card(headings[name], cell_text(value, formats[name]))
            for name, value in figures
            if value is not None
        ]
    if drift.periods:
        fired = sum(period.status == "alarm" for period in drift.periods.values())
        share = say("monitor.card.of", language, part=fired, whole=len(drift.periods))
        cards.insert(0, Card(say("monitor.card.periods", language), share))
    yield blocks.Cards(cards)
    if drift.findings:
        yield blocks.Findings(drift.findings)


def _periods(drift: Drift, language: Language) -> Iterator[ReportBlock]:
    if (periods := period_table(drift)) is not None:
        shown = periods.drop("alarm", *(("brier",) if "ks" in periods else ()), strict=False)
        yield _table(shown, language, note=say("monitor.note.periods", language), **_lending(drift, language))
        yield from charts.trends(drift, periods, language)


def _lending(drift: Drift, language: Language) -> dict[str, str]:
    """A scorecard's headings."""
    names = (key.removeprefix("monitor.lending.") for key in phrases()) if drift.record.recipe.scaling else ()
    return known_phrases("monitor.lending", names, language)


def _bands(drift: Drift, language: Language) -> Iterator[ReportBlock]:
    if not drift.record.recipe.scaling:
        return
    score = drift.whole.population.score.drop(
        "class", "alarm", "log_odds_change", "largest_gap", "chi_square"
    )
    headings = _lending(drift, language) | {"psi": say("monitor.heading.psi", language)}
    yield _table(score, language, say("monitor.table.score", language), **headings)
    if (bands := points_tables(drift).get("bands")) is not None:
        yield card_table(bands, language, note=say("monitor.note.bands", language))


def _columns(drift: Drift, language: Language) -> Iterator[ReportBlock]:
    population = drift.whole.population
    columns = population.columns.drop("alarm", "unusable_batch", "new_levels", "vanished_levels")
    if drift.record.recipe.scaling:
        columns = columns.drop("log_odds_change", "largest_gap", "chi_square")
    if not (columns["missing_baseline"].sum() or columns["missing_batch"].sum()):
        columns = columns.drop("missing_baseline", "missing_batch")
    if not columns["out_of_range_batch"].sum():
        columns = columns.drop("out_of_range_batch")
    if len(columns):
        yield _table(
            columns,
            language,
            note=charts.monitor_phrase("monitor.note.columns", drift, language),
            **_lending(drift, language),
        )
    if not drift.record.recipe.scaling:
        yield _table(population.score.drop("alarm"), language, say("monitor.table.score", language))
    elif (bins := points_tables(drift).get("characteristics")) is not None:
        title, note = (say(f"monitor.{part}.characteristics", language) for part in ("table", "note"))
        yield card_table(bins, language, title, note, grouped=1)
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
    if len(performance.events):
        yield _table(
            performance.events, language, say("monitor.table.events", language), **_lending(drift, language)
        )
    if drift.coefficients is not None:
        keys = {ALL_TERMS: "monitor.all_terms", INTERCEPT: "coefficients.intercept"}
        names = {term: say(key, language) for term, key in keys.items()}
        table = drift.coefficients.with_columns(pl.col("term").replace(names))
        note = say("monitor.note.coefficients", language)
        if drift.record.recipe.scaling:
            note += say("sentence.separator", language) + say("monitor.note.card_coefficients", language)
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
