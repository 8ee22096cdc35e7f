"""The rows that were used and left out, and the predictors by outcome."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from oddsmith.arrays import Bools, Floats
from oddsmith.design.sample import Sample
from oddsmith.design.variables import Variable, as_labels, as_numbers, is_among
from oddsmith.inference.missing_pattern import missing_pattern
from oddsmith.messages import join
from oddsmith.model.fitted import FitResult
from oddsmith.model.scoring.value_text import value_text
from oddsmith.report.document import Facts, ReportBlock, TableBlock, TableColumn
from oddsmith.report.effect_choice import Effects, split_leading, used_variables
from oddsmith.report.formats import ABSENT, count, number, percent
from oddsmith.report.sections.estimates import further_table
from oddsmith.report.study import Study
from oddsmith.threads import map_threaded

LEFT_OUT = (
    "outside_subpopulation",
    "uninformative_sets",
    "zero_weight",
    "missing_outcome",
    "other_outcomes",
    "rows_dropped",
)
_MOST_VARIABLES, _MOST_LEVELS, _MOST_CLASSES, _MOST_PATTERNS = 60, 12, 4, 15

_TextCells: TypeAlias = tuple[str, ...]


class _Weights(NamedTuple):
    """Each row's part in all the cases and in each class: as counted, and as weighted for shares and means."""

    counted: Floats
    weighted: Floats


def data_blocks(study: Study, effects: Effects) -> list[ReportBlock]:
    fitted = effects.fitted
    blocks: list[ReportBlock] = [Facts([*_row_counts(study), *_roles(study, fitted)])]
    if effects.ranking:
        blocks.append(_description(study, effects))
    has_gaps = any(variable.had_gaps for variable in fitted.plan.variables.values())
    if has_gaps and "missing_pattern" not in study.tables:
        patterns = missing_pattern(fitted).head(_MOST_PATTERNS)
        table = further_table("missing_pattern", patterns, study.language)
        is_weighted = effects.predictors.sample.sampling.sampling_weights is not None
        blocks.append(replace(table, note=study.say("data.weighted.patterns")) if is_weighted else table)
    return blocks


def _row_counts(study: Study) -> Iterator[tuple[str, str]]:
    record, statistics = study.record, study.record.statistics
    yield study.say("data.rows_read"), count(statistics.rows_read)
    for finding in record.findings:
        if finding.code in LEFT_OUT:
            yield study.say(f"data.{finding.code}"), count(finding.values["rows"])
    yield study.say("data.rows_used"), count(statistics.rows_used)
    if statistics.individuals != statistics.rows_used:
        yield study.say("data.individuals"), count(statistics.individuals)
    for name, cases in zip(_class_names(study), statistics.class_counts, strict=True):
        yield name, _part(study, cases, cases, statistics.individuals)


def _class_names(study: Study) -> list[str]:
    outcome = study.record.outcome
    if study.record.recipe.has_shares:
        return [study.say("data.non_events"), study.say("data.events")]
    return [f"{outcome.column} = {name}" for name in outcome.classes]


def _roles(study: Study, fitted: FitResult) -> Iterator[tuple[str, str]]:
    recipe = study.record.recipe
    yield from ((study.say(f"data.{role}"), name) for role, name in recipe.roles.items() if role != "target")
    used = set(used_variables(study.record))
    left_out = (finding.columns for finding in study.record.findings if finding.code == "column_left_out")
    dropped = [name for name in fitted.plan.variables if name not in used and name not in recipe.auxiliary]
    if unused := [*recipe.exclude, *chain(*left_out), *dropped]:
        yield study.say("data.unused"), join(unused, study.language)


def _description(study: Study, effects: Effects) -> TableBlock:
    sample, total = effects.fitted.sample, len(effects.ranking)
    reweighted = effects.predictors.sample
    weights = _Weights(
        _by_class(study, sample, sample.individuals), _by_class(study, reweighted, reweighted.weights)
    )

    def describe(name: str) -> list[_TextCells]:
        variable = effects.variable(name)
        rows = (_level_rows if variable.levels else _number_rows)(study, variable, sample, weights)
        return [(name, *row) for row in rows]

    leading = set(effects.ranking[:_MOST_VARIABLES])
    names = [name for name in effects.predictors.names if name in leading]
    terms, levels, *figures = zip(*chain(*map_threaded(describe, names)), strict=True)
    headings = [study.say("data.all"), *_class_names(study)]
    columns = [TableColumn(study.say("column.term"), terms), TableColumn(study.say("column.level"), levels)]
    columns += [TableColumn(name, cells, "number") for name, cells in zip(headings, figures, strict=False)]
    note = study.sentences(
        study.say("data.note"),
        study.say("data.weighted") if sample.sampling.sampling_weights is not None else "",
        study.say("data.weighted.population") if sample.sampling.population else "",
        study.say("checks.sampled", rows=len(sample)) if effects.fitted.is_sampled else "",
        study.say("chart.leading", shown=len(names), count=total) if len(names) < total else "",
    )
    return TableBlock(study.say("data.title"), columns, note, grouped=1)


def _by_class(study: Study, sample: Sample, weights: Floats | None) -> Floats:
    """Each row's weight in all and, unless they are many, in each class."""
    in_all, family = (np.ones(len(sample)) if weights is None else weights)[None], study.record.family
    if len(family.classes) > _MOST_CLASSES:
        return in_all
    return np.vstack([in_all, in_all * family.class_shares(sample.outcome)])


def _part(study: Study, cases: float, weight: float, total: float) -> str:
    return study.say("data.part", first=count(cases), second=percent(weight / total)) if total else ABSENT


def _count_row(study: Study, label: str, weights: _Weights, rows: Bools) -> _TextCells:
    figures = weights.counted @ rows, weights.weighted @ rows, weights.weighted.sum(axis=1)
    return label, *(_part(study, *by_class) for by_class in zip(*figures, strict=True))


def _level_rows(study: Study, variable: Variable, sample: Sample, weights: _Weights) -> Iterator[_TextCells]:
    labels, size = as_labels(sample.columns[variable.name]), len(variable.levels)
    places = variable.lookup(labels)
    places[-1] = size  # Gaps have a row of their own, whichever level they count as.
    places = np.where(places < 0, size, places)[labels.codes]
    # (counted or weighted, all or class, level).
    sums = np.array([[np.bincount(places, by_row, size + 1) for by_row in kind] for kind in weights])
    by_level, counts = _Weights(*sums), sums[0, 0]

    def row(label: str, chosen: list[int]) -> _TextCells:
        return _count_row(study, label, by_level, np.isin(np.arange(size + 1), chosen))

    kept, rest = split_leading(np.argsort(-counts[:size], kind="stable").tolist(), _MOST_LEVELS)
    for place in sorted(kept):
        if counts[place] or variable.levels[place] != variable.gap_level:
            yield row(variable.levels[place], [place])
    if rest:
        yield row(study.say("chart.forest.more", count=len(rest)), rest)
    if counts[size]:
        yield row(study.say("report.missing"), [size])


def _number_rows(study: Study, variable: Variable, sample: Sample, weights: _Weights) -> Iterator[_TextCells]:
    # Measured from the lowest value, so that the squares of large numbers keep their digits.
    origin = np.float64(variable.low or 0.0)
    numbers = as_numbers(sample.columns[variable.name])
    values = variable.quantities(numbers) - origin
    is_other = np.isnan(values)
    values[is_other] = 0.0
    cases, known = (np.einsum("ci,i->c", kind, ~is_other) for kind in weights)
    others = {variable.number_text(code): code for code in variable.codes} | {
        study.say("report.missing"): np.nan
    }
    with np.errstate(all="ignore"):
        means, squares = (
            np.einsum("ci,i->c", weights.weighted, powers) / known for powers in (values, values**2)
        )
        spreads = np.sqrt(np.maximum(squares - means**2, 0.0) / (1 - 1 / cases))
    cells = (_mean_text(variable, origin + mean, sd) for mean, sd in zip(means, spreads, strict=True))
    yield study.say("data.mean") if is_other.any() else "", *cells
    for label, code in others.items():
        if (rows := is_among(numbers, [code])).any():
            yield _count_row(study, label, weights, rows)


def _mean_text(variable: Variable, mean: float, spread: float) -> str:
    if np.isnan(mean):
        return ABSENT
    if variable.type.kind == "date":
        return value_text(variable, mean)
    if not 1e-4 <= spread < 1e9:
        return f"{number(mean)} ± {number(spread, 3)}" if np.isfinite(spread) else number(mean)
    places = max(0, 2 - int(np.floor(np.log10(spread))))
    return f"{mean:z,.{places}f} ± {spread:,.{places}f}"
