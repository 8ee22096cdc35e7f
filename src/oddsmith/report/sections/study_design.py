"""What a report adds for a random intercept and for an ordinal outcome."""

import polars as pl

from oddsmith.inference.proportional_odds import is_affordable, proportional_odds_test
from oddsmith.inference.random_intercept import spread_statistics
from oddsmith.model.fitted import FitResult
from oddsmith.report.document import TableBlock, TableColumn
from oddsmith.report.formats import p_relation
from oddsmith.report.sections.estimates import further_table
from oddsmith.report.study import Study

_SPREADS = ("random_sd", "random_variance", "icc", "median_odds_ratio")


def design_tables(study: Study, fitted: FitResult | None) -> list[TableBlock]:
    if study.record.groups is not None:
        return [_group_spread(study)]
    if fitted is None or "proportional_odds" in study.tables or not study.record.family.supports("order"):
        return []
    tests = proportional_odds_test(fitted) if is_affordable(fitted) else pl.DataFrame()
    return [further_table("proportional_odds", tests, study.language)] if len(tests) else []


def _group_spread(study: Study) -> TableBlock:
    figures = spread_statistics(study.record)
    value, low, high = ([figures[name + end] for name in _SPREADS] for end in ("", "_low", "_high"))
    columns = [
        TableColumn("", [study.say(f"spread.{name}") for name in _SPREADS]),
        TableColumn(study.say("column.estimate"), value, "decimal"),
        TableColumn(study.say("report.interval", level=95), low, "decimal", high),
    ]
    p_text = p_relation(figures["random_p_value"])
    note = study.say("table.group_spread.note", count=figures["groups"], p=p_text)
    return TableBlock(
        study.say("table.group_spread", column=study.record.recipe.random_intercept), columns, note
    )
