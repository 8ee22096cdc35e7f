"""How a model did on rows that it had not seen."""

from dataclasses import asdict

import polars as pl

from oddsmith.messages import Language, say
from oddsmith.report.charts.performance_charts import performance_charts
from oddsmith.report.document import Block, Column, Paragraph, Table
from oddsmith.report.formats import Format, round_percent, sentences
from oddsmith.report.sections.estimates import threshold_text
from oddsmith.report.table_blocks import table_of
from oddsmith.validation.result import Validation

_AT_THRESHOLD = ("accuracy", "majority_rate", "recall", "specificity", "precision", "npv", "f1", "macro_f1")
_OF_SUBGROUPS = (
    "auc",
    "calibration_slope",
    "event_rate",
    "mean_probability",
    "accuracy",
    "recall",
    "precision",
)
_WIDEST_MATRIX, _MOST_CONFUSIONS = 10, 20
_RARE = 0.02


def performance_blocks(result: Validation, language: Language) -> list[Block]:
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


def _format(result: Validation) -> Format:
    """Three decimals would hide the figures of a rare event."""
    rate = result.estimates.get("event_rate")
    return "number" if rate and min(rate.value, 1 - rate.value) < _RARE else "decimal"


def _metrics(result: Validation, language: Language) -> Table:
    metrics = result.metrics.filter(pl.col("metric") != "calibration_intercept_with_slope")
    if result.split.is_training:
        metrics = metrics.drop("apparent", strict=False)
    names, is_binary = metrics["metric"].to_list(), result.record.outcome.link == "binary"
    decisions = say(
        "measures.decisions" if is_binary else "measures.likeliest",
        language,
        threshold=round_percent(result.record.threshold.value),
    )
    groups = [
        decisions if name in _AT_THRESHOLD else say("measures.probabilities", language) for name in names
    ]
    frame = metrics.select(
        pl.Series("measure", groups),
        pl.Series("metric", [say(f"metric.{name}", language) for name in names]),
        pl.exclude("metric"),
        pl.Series("meaning", [say(f"metric.{name}.meaning", language) for name in names]),
    )
    return table_of(
        frame,
        language,
        say("measures.title.apparent" if result.split.is_training else "measures.title", language),
        formats=dict.fromkeys(("estimate", "apparent"), _format(result)),
        headings={
            "estimate": say("column.apparent" if result.split.is_training else "measures.unseen", language)
        },
        minor=("meaning",),
        note=say("measures.apparent", language) if "apparent" in frame else "",
        grouped=1,
    )


def _confusion(result: Validation, language: Language) -> Table:
    record, cells, title = result.record, result.confusion, say("confusion.title", language)
    names, cells = record.outcome.classes, cells.with_columns(pl.col("count").round())
    notes = [
        say("confusion.threshold", language, rule=threshold_text(record, language))
        if record.outcome.link == "binary"
        else "",
        say("confusion.averaged", language) if result.split.repeats > 1 else "",
    ]
    if len(names) > _WIDEST_MATRIX:
        wrong = cells.filter(pl.col("actual") != pl.col("predicted"), pl.col("count") > 0)
        worst = wrong.sort("count", descending=True, maintain_order=True).head(_MOST_CONFUSIONS)
        note = sentences([say("confusion.commonest", language), *notes], language)
        return table_of(worst, language, title, formats={"count": "count"}, note=note)
    counts = cells["count"].to_numpy().reshape(len(names), -1)
    columns = [
        Column(say("confusion.decided", language, name=name), own.tolist(), "count")
        for name, own in zip(names, counts.T, strict=True)
    ]
    return Table(title, [Column(say("column.actual", language), names), *columns], sentences(notes, language))


def _classes(result: Validation, language: Language) -> Table:
    by_metric = result.classes.partition_by("metric", as_dict=True)
    columns = [Column(say("column.class", language), result.record.outcome.classes)]
    for (metric,), own in by_metric.items():
        value, low, high = (own[name].to_list() for name in ("estimate", "ci_low", "ci_high"))
        columns.append(Column(say(f"measures.{metric}", language), value, "decimal"))
        columns.append(Column(say("report.interval", language, level=95), low, "decimal", high, minor=True))
    return Table(say("measures.by_class", language), columns)


def _subgroups(result: Validation, subgroups: pl.DataFrame, language: Language) -> Table:
    chosen = subgroups.filter(pl.col("metric").is_in(_OF_SUBGROUPS))
    names = [
        say(
            "measures.subgroup",
            language,
            name=say("report.missing", language) if name is None else name,
            rows=rows,
        )
        for name, rows in chosen.select("subgroup", "rows").iter_rows()
    ]
    return table_of(
        chosen.drop("rows").with_columns(
            subgroup=pl.Series(names),
            metric=pl.Series([say(f"metric.{own}", language) for own in chosen["metric"]]),
        ),
        language,
        say("measures.by_subgroup", language, column=result.split.by),
        formats={"estimate": _format(result)},
        grouped=1,
    )
