"""How a model did on rows that it had not seen."""

from dataclasses import asdict

import polars as pl

from oddsmith.messages import Language, say
from oddsmith.report.charts.performance_charts import performance_charts
from oddsmith.report.document import Paragraph, ReportBlock, TableBlock, TableColumn
from oddsmith.report.formats import CellFormat, round_percent, sentences
from oddsmith.report.sections.estimates import threshold_text
from oddsmith.report.table_blocks import table_of, translate_codes
from oddsmith.validation.result import Validation

_AT_THRESHOLD = ("accuracy", "majority_rate", "recall", "specificity", "precision", "npv", "f1", "macro_f1")
_OF_SUBGROUPS = {
    "auc",
    "calibration_slope",
    "event_rate",
    "mean_probability",
    "accuracy",
    "recall",
    "precision",
}
_WIDEST_MATRIX, _MOST_CONFUSIONS = 10, 20
_RARE = 0.02


def performance_blocks(result: Validation, language: Language) -> list[ReportBlock]:
    subgroups = [] if result.subgroups is None else [_subgroups(result, result.subgroups, language)]
    return [
        Paragraph(sentences([validation_text(result, language), _troubles(result, language)], language)),
        _metrics(result, language),
        _confusion(result, language),
        _classes(result, language),
        *subgroups,
        *performance_charts(result, language),
    ]


def validation_text(result: Validation, language: Language) -> str:
    split = result.split
    values = asdict(split) | {"rows": result.rows, "count": result.resamples.count}
    kind = "repeated" if split.method == "cross_validation" and split.repeats > 1 else split.method
    if split.is_training:
        return say("summary.apparent", language, rows=result.rows)
    parts = [
        say(f"validation.{'table' if kind == 'test' and not split.source else kind}", language, **values),
        say("validation.whole_recipe", language) if split.method != "test" else "",
        say("validation.grouped", language) if split.grouped else "",
        say("validation.reweighted", language) if split.reweighted else "",
    ]
    return sentences(parts, language)


def _troubles(result: Validation, language: Language) -> str:
    counts = asdict(result.resamples)
    kinds = [kind for kind in ("separated", "lost_level", "failed") if counts[kind]]
    return sentences([say(f"validation.{kind}", language, **counts) for kind in kinds], language)


def _format(result: Validation) -> CellFormat:
    """Three decimals would hide the figures of a rare event."""
    rate = result.estimates.get("event_rate")
    return "number" if rate and min(rate.value, 1 - rate.value) < _RARE else "decimal"


def _metrics(result: Validation, language: Language) -> TableBlock:
    metrics = result.metrics.filter(pl.col("metric") != "calibration_intercept_with_slope")
    if is_apparent := result.split.is_training:
        metrics = metrics.drop("apparent", strict=False)
    names = metrics["metric"]
    key = "measures.decisions" if result.record.family.supports("calibration") else "measures.likeliest"
    decisions = say(key, language, threshold=round_percent(result.record.threshold.value))
    probabilities = say("measures.probabilities", language)
    frame = metrics.select(
        pl.Series("measure", [decisions if name in _AT_THRESHOLD else probabilities for name in names]),
        translate_codes(names, "metric", language),
        pl.exclude("metric"),
        pl.Series("meaning", [say(f"metric.{name}.meaning", language) for name in names]),
    )
    return table_of(
        frame,
        language,
        say("measures.title.apparent" if is_apparent else "measures.title", language),
        formats=dict.fromkeys(("estimate", "apparent"), _format(result)),
        headings={"estimate": say("column.apparent" if is_apparent else "measures.unseen", language)},
        minor=("meaning",),
        note=say("measures.apparent", language) if "apparent" in frame else "",
        grouped=1,
    )


def _confusion(result: Validation, language: Language) -> TableBlock:
    record, names = result.record, result.record.outcome.classes
    cells = result.confusion.with_columns(pl.col("count").round())
    title = say("confusion.title", language)
    notes = [say("confusion.averaged", language)] if result.split.repeats > 1 else []
    if record.family.supports("calibration"):
        notes.insert(0, say("confusion.threshold", language, rule=threshold_text(record, language)))
    if len(names) > _WIDEST_MATRIX:
        wrong = cells.filter(pl.col("actual") != pl.col("predicted"), pl.col("count") > 0)
        worst = wrong.sort("count", descending=True, maintain_order=True).head(_MOST_CONFUSIONS)
        note = sentences([say("confusion.commonest", language), *notes], language)
        return table_of(worst, language, title, formats={"count": "count"}, note=note)
    counts = cells["count"].to_numpy().reshape(len(names), -1)
    columns = [
        TableColumn(say("confusion.decided", language, name=name), decided.tolist(), "count")
        for name, decided in zip(names, counts.T, strict=True)
    ]
    return TableBlock(
        title, [TableColumn(say("column.actual", language), names), *columns], sentences(notes, language)
    )


def _classes(result: Validation, language: Language) -> TableBlock:
    by_metric = result.classes.partition_by("metric", as_dict=True)
    columns = [TableColumn(say("column.class", language), result.record.outcome.classes)]
    for (metric,), figures in by_metric.items():
        value, low, high = (figures[name].to_list() for name in ("estimate", "ci_low", "ci_high"))
        columns.append(TableColumn(say(f"measures.{metric}", language), value, "decimal"))
        columns.append(
            TableColumn(say("report.interval", language, level=95), low, "decimal", high, minor=True)
        )
    return TableBlock(say("measures.by_class", language), columns)


def _subgroups(result: Validation, subgroups: pl.DataFrame, language: Language) -> TableBlock:
    chosen = subgroups.filter(pl.col("metric").is_in(_OF_SUBGROUPS))
    missing = say("report.missing", language)
    names = [
        say("measures.subgroup", language, name=missing if name is None else name, rows=rows)
        for name, rows in chosen.select("subgroup", "rows").iter_rows()
    ]
    metrics = translate_codes(chosen["metric"], "metric", language)
    return table_of(
        chosen.drop("rows").with_columns(metrics, subgroup=pl.Series(names)),
        language,
        say("measures.by_subgroup", language, column=result.split.by),
        formats={"estimate": _format(result)},
        grouped=1,
    )
