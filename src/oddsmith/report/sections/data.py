"""The rows that were used and left out, and the predictors by outcome."""

from collections.abc import Iterator

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.sample import Sample
from oddsmith.design.variables import Variable, as_labels, as_numbers
from oddsmith.inference.missing_pattern import missing_pattern
from oddsmith.messages import join
from oddsmith.model.fitted import FitResult
from oddsmith.report.document import Block, Column, Facts, Table
from oddsmith.report.effect_choice import Effects, value_text
from oddsmith.report.formats import ABSENT, count, number, percent, sentences
from oddsmith.report.sections.estimates import further_table
from oddsmith.report.study import Study
from oddsmith.threads import each

_REASONS = ("zero_weight", "missing_outcome", "other_outcomes", "rows_dropped")
_ROLES = ("weights", "trials", "offset", "cluster")
_MOST_VARIABLES, _MOST_LEVELS, _MOST_CLASSES, _MOST_PATTERNS = 60, 12, 4, 15


def data_blocks(study: Study, effects: Effects) -> list[Block]:
    fitted = effects.fitted
    blocks: list[Block] = [Facts([*_row_counts(study), *_roles(study, fitted)])]
    if effects.ranked:
        blocks.append(_description(study, effects))
    if any(own.had_gaps for own in fitted.plan.variables.values()) and "missing_pattern" not in study.tables:
        blocks.append(
            further_table("missing_pattern", missing_pattern(fitted).head(_MOST_PATTERNS), study.language)
        )
    return blocks


def _row_counts(study: Study) -> Iterator[tuple[str, str]]:
    record, statistics = study.record, study.record.statistics
    yield study.say("data.rows_read"), count(statistics.rows_read)
    for finding in record.findings:
        if finding.code in _REASONS:
            yield study.say(f"data.{finding.code}"), count(finding.values["rows"])
    yield study.say("data.rows_used"), count(statistics.rows_used)
    if statistics.individuals != statistics.rows_used:
        yield study.say("data.individuals"), count(statistics.individuals)
    for name, own in zip(_class_names(study), statistics.class_counts, strict=True):
        yield name, study.say("data.part", first=count(own), second=percent(own / statistics.individuals))


def _class_names(study: Study) -> list[str]:
    outcome = study.record.outcome
    if study.record.recipe.trials:
        return [study.say("data.non_events"), study.say("data.events")]
    return [f"{outcome.column} = {name}" for name in outcome.classes]


def _roles(study: Study, fitted: FitResult) -> Iterator[tuple[str, str]]:
    recipe = study.record.recipe
    yield from ((study.say(f"data.{role}"), name) for role in _ROLES if (name := getattr(recipe, role)))
    unused = [
        *recipe.exclude,
        *(name for own in study.record.findings if own.code == "column_left_out" for name in own.columns),
        *(name for name in fitted.plan.variables if name not in study.record.design.variables),
    ]
    if unused:
        yield study.say("data.unused"), join(tuple(unused), study.language)


def _by_class(study: Study, sample: Sample) -> Floats:
    """Each row's weight in all and, unless they are many, in each class."""
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    classes = len(study.record.outcome.classes)
    if study.record.outcome.link == "binary":
        return np.array([weights, weights * (1 - sample.outcome), weights * sample.outcome])
    return np.array(
        [
            weights,
            *(weights * (sample.outcome == own) for own in range(classes if classes <= _MOST_CLASSES else 0)),
        ]
    )


def _description(study: Study, effects: Effects) -> Table:
    fitted, leading = effects.fitted, set(effects.ranked[:_MOST_VARIABLES])
    sample, weights = fitted.sample, _by_class(study, fitted.sample)

    def described(name: str) -> list[tuple[str, ...]]:
        variable = effects.variable(name)
        rows = (_levels if variable.levels else _numbers)(study, variable, sample, weights)
        return [(name, *row) for row in rows]

    names = [name for name in effects.predictors.names if name in leading]
    headings = [
        study.say("column.term"),
        study.say("column.level"),
        study.say("data.all"),
        *_class_names(study),
    ]
    cells = zip(*(row for rows in each(described, names) for row in rows), strict=True)
    notes = [
        study.say("data.note"),
        study.say("data.weighted") if sample.weights is not None else "",
        study.say("checks.sampled", rows=len(sample)) if fitted.is_sampled else "",
        study.say("chart.leading", shown=len(names), count=len(effects.ranked))
        if len(names) < len(effects.ranked)
        else "",
    ]
    columns = [
        Column(heading, own, "text" if place < 2 else "number")
        for place, (heading, own) in enumerate(zip(headings, cells, strict=False))
    ]
    return Table(study.say("data.title"), columns, sentences(notes, study.language), grouped=1)


def _counted(study: Study, label: str, counts: Floats, totals: Floats) -> tuple[str, ...]:
    pairs = zip(counts, totals, strict=True)
    return label, *(
        study.say("data.part", first=count(own), second=percent(own / total)) if total else ABSENT
        for own, total in pairs
    )


def _levels(study: Study, variable: Variable, sample: Sample, weights: Floats) -> Iterator[tuple[str, ...]]:
    labels, size = as_labels(sample.columns[variable.name]), len(variable.levels)
    places = variable.lookup(labels)
    places = np.where(places < 0, size, places)[labels.codes]
    counts = np.array([np.bincount(places, own, size + 1) for own in weights]).T
    order, totals = np.argsort(-counts[:size, 0], kind="stable"), counts.sum(axis=0)
    shown = _MOST_LEVELS + (size == _MOST_LEVELS + 1)
    yield from (
        _counted(study, variable.levels[place], counts[place], totals) for place in np.sort(order[:shown])
    )
    if size > shown:
        yield _counted(
            study,
            study.say("chart.forest.more", count=size - shown),
            counts[order[shown:]].sum(axis=0),
            totals,
        )
    if counts[size, 0]:
        yield _counted(study, study.say("report.missing"), counts[size], totals)


def _numbers(study: Study, variable: Variable, sample: Sample, weights: Floats) -> Iterator[tuple[str, ...]]:
    # Measured from the lowest value, so that the squares of large numbers keep their digits.
    values = as_numbers(sample.columns[variable.name]) - np.float64(variable.low or 0.0)
    gaps = np.isnan(values)
    values[gaps] = 0.0
    totals, missing = weights.sum(axis=1), weights[:, gaps].sum(axis=1)
    with np.errstate(all="ignore"):
        means, squares = (
            np.einsum("ci,i->c", weights, own) / (totals - missing) for own in (values, values**2)
        )
        spreads = np.sqrt(np.maximum(squares - means**2, 0.0) / (1 - 1 / (totals - missing)))
    cells = (
        _mean(variable, mean + (variable.low or 0.0), spread)
        for mean, spread in zip(means, spreads, strict=True)
    )
    yield study.say("data.mean") if missing[0] else "", *cells
    if missing[0]:
        yield _counted(study, study.say("report.missing"), missing, totals)


def _mean(variable: Variable, mean: float, spread: float) -> str:
    if np.isnan(mean):
        return ABSENT
    if variable.type.kind == "date":
        return value_text(variable, mean)
    if not 1e-4 <= spread < 1e9:
        return f"{number(mean)} ± {number(spread, 3)}" if np.isfinite(spread) else number(mean)
    places = max(0, 2 - int(np.floor(np.log10(spread))))
    return f"{mean:z,.{places}f} ± {spread:,.{places}f}"
