"""How a model did on rows that it had not seen."""

from dataclasses import asdict, replace

import polars as pl

from oddsmith.messages import Language, most_specific, say
from oddsmith.model.record import AT_THRESHOLD
from oddsmith.report.charts.performance_charts import performance_charts
from oddsmith.report.document import Paragraph, ReportBlock, TableBlock, TableColumn
from oddsmith.report.formats import CellFormat, round_percent, sentences
from oddsmith.report.sections.estimates import threshold_text
from oddsmith.report.sections.samples import sample_name, samples_table
from oddsmith.report.table_blocks import table_of, translate_codes
from oddsmith.validation.result import Validation

_BY_GROUP = {"auc", "calibration_slope", "event_rate", "mean_probability", "accuracy", "recall", "precision"}
_WIDEST_MATRIX, _MOST_CONFUSIONS = 10, 20
_RARE = 0.02
_TROUBLES = ("separated", "lost_level", "failed")


def performance_blocks(result: Validation, language: Language) -> list[ReportBlock]:
    counts = asdict(result.resamples)
    troubles = [say(f"validation.{kind}", language, **counts) for kind in _TROUBLES if counts[kind]]
    method = Paragraph(sentences([validation_text(result, language), *troubles], language))
    decides = result.record.family.supports("absolute_risk")
    tables = [_metrics(result, language)]
    if decides:
        tables += [_confusion(result, language), _classes(result, language)]
    tables += subgroup_tables(result, language)
    return [
        method,
        *samples_table(result, language),
        *tables,
        *(performance_charts(result, language) if decides else []),
    ]


def subgroup_tables(result: Validation, language: Language) -> list[TableBlock]:
    cluster, tables = result.record.recipe.grouping, []
    if result.clusters is not None and result.split.by != cluster:
        tables.append(_subgroups(result, result.clusters.rename({"cluster": "subgroup"}), cluster, language))
    if result.subgroups is not None:
        tables.append(_subgroups(result, result.subgroups, result.split.by, language))
    return tables


def validation_text(result: Validation, language: Language) -> str:
    split = result.split
    values = asdict(split) | {"rows": result.rows, "count": result.resamples.count}
    if result.samples:
        values["source"] = sample_name(split.source or "", language)
    kind: str = "repeated" if split.method == "cross_validation" and split.repeats > 1 else split.method
    if split.is_training:
        return say("summary.apparent", language, rows=result.rows)
    kind = "table" if kind == "test" and not split.source else kind
    notes = {"whole_recipe": split.method != "test", "grouped": split.grouped, "reweighted": split.reweighted}
    notes["by_cluster"] = split.by_cluster
    keys = [kind, *(key for key, applies in notes.items() if applies)]
    worded = (most_specific(f"validation.{key}", result.record.family.name) for key in keys)
    return sentences([say(key, language, **values) for key in worded], language)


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
    family = result.record.family
    probabilities = say(
        "measures.probabilities" if family.supports("absolute_risk") else "measures.within_sets", language
    )
    measure = pl.Series("measure", [decisions if name in AT_THRESHOLD else probabilities for name in names])
    keys = (most_specific(f"metric.{name}.meaning", family.scale) for name in names)
    meaning = pl.Series("meaning", [say(key, language) for key in keys])
    frame = metrics.select(measure, translate_codes(names, "metric", language), pl.exclude("metric"), meaning)
    title = say("measures.title.apparent" if is_apparent else "measures.title", language)
    formats = dict.fromkeys(("estimate", "apparent"), _format(result))
    headings = {"estimate": say("column.apparent" if is_apparent else "measures.unseen", language)}
    table = table_of(frame, language, title, formats=formats, headings=headings, minor=["meaning"], grouped=1)
    return replace(table, note=say("measures.apparent", language)) if "apparent" in frame else table


def _confusion(result: Validation, language: Language) -> TableBlock:
    record, names = result.record, result.record.outcome.classes
    cells = result.confusion.with_columns(pl.col("count").round())
    title = say("confusion.title", language)
    notes = [say("confusion.averaged", language)] if result.split.repeats > 1 else []
    if result.held_out.sampling.sampling_weights is not None:
        notes.append(say("confusion.weighted", language))
    if record.family.supports("calibration"):
        notes.insert(0, say("confusion.threshold", language, rule=threshold_text(record, language)))
    if len(names) > _WIDEST_MATRIX:
        wrong = cells.filter(pl.col("actual") != pl.col("predicted"), pl.col("count") > 0)
        worst = wrong.sort("count", descending=True, maintain_order=True).head(_MOST_CONFUSIONS)
        note = sentences([say("confusion.commonest", language), *notes], language)
        return table_of(worst, language, title, formats={"count": "count"}, note=note)
    counts = cells["count"].to_numpy().reshape(len(names), -1)
    columns = [TableColumn(say("column.actual", language), names)]
    for name, decided in zip(names, counts.T, strict=True):
        columns.append(TableColumn(say("confusion.decided", language, name=name), decided.tolist(), "count"))
    return TableBlock(title, columns, sentences(notes, language))


def _classes(result: Validation, language: Language) -> TableBlock:
    interval = say("report.interval", language, level=95)
    columns = [TableColumn(say("column.class", language), result.record.outcome.classes)]
    for (metric,), figures in result.classes.partition_by("metric", as_dict=True).items():
        value, low, high = (figures[name].to_list() for name in ("estimate", "ci_low", "ci_high"))
        columns.append(TableColumn(say(f"measures.{metric}", language), value, "decimal"))
        columns.append(TableColumn(interval, low, "decimal", high, minor=True))
    return TableBlock(say("measures.by_class", language), columns)


def _subgroups(
    result: Validation, subgroups: pl.DataFrame, column: str | None, language: Language
) -> TableBlock:
    shown = {"ks", *_BY_GROUP} - set(AT_THRESHOLD) if result.record.recipe.scaling else _BY_GROUP
    chosen = subgroups.filter(pl.col("metric").is_in(shown))
    missing = say("report.missing", language)
    names = [
        say("measures.subgroup", language, name=missing if name is None else name, rows=rows)
        for name, rows in chosen.select("subgroup", "rows").iter_rows()
    ]
    metrics = translate_codes(chosen["metric"], "metric", language)
    frame = chosen.drop("rows").with_columns(metrics, subgroup=pl.Series(names))
    title = say("measures.by_subgroup", language, column=column)
    return table_of(frame, language, title, formats={"estimate": _format(result)}, grouped=1)
