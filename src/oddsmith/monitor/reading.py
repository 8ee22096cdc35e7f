"""New rows for monitoring. What would stop scoring is kept here, to be counted."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.factors import LARGEST, Curve, apply_function
from oddsmith.design.sample import Sample
from oddsmith.design.tallies import Range
from oddsmith.design.terms import Design
from oddsmith.design.variables import THREADED_ROWS, UNSEEN, Values, Variable, is_among
from oddsmith.fitting.prepare.extraction import cluster_keys, sample_with_outcomes
from oddsmith.fitting.prepare.repeats import keys_in_new_rows
from oddsmith.fitting.prepare.unlabelled import with_column, with_outcome_column
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.tally import MOST_NEW_LEVELS, OTHER_NEW_LEVELS
from oddsmith.tables.dates import dates_by_order
from oddsmith.tables.levels import Labels, numbers_of
from oddsmith.tables.load import load_table
from oddsmith.tables.numbers import number_spellings
from oddsmith.tables.spellings import plain_column
from oddsmith.tables.table import Table, match_names
from oddsmith.tables.types import ColumnType
from oddsmith.threads import map_threaded


def header_of(table: Table, name: str | None) -> str | None:
    return None if name is None else match_names([name], table.types).get(name)


def read_batch(scorer: Scorer, table: Table) -> Sample:
    """The rows that have any weight, numbered by their position in `table`.

    An unknown outcome is NaN, and a number that the model cannot use is infinite. Clusters are coded by a hash,
    which is the same in every piece of a file.
    """
    record, design = scorer.record, scorer.design
    table = _mark_strays(design, table)
    record, table = with_outcome_column(record, table)
    sample = sample_with_outcomes(record, table)
    mark = partial(_mark_unusable, design, sample)
    columns = map_threaded(mark, design.variables, threaded=len(sample) > THREADED_ROWS)
    sample = replace(sample, columns=dict(zip(design.variables, columns, strict=True)), places=None)
    # Not copies: a broken feed makes rows alike, and as one cluster they could raise no alarm.
    if record.repeats and record.repeats.kind == "identifier":
        sample = sample.with_sampling(clusters=keys_in_new_rows(record.repeats, table))
    elif (keys := cluster_keys(record.recipe, table)) is not None:
        sample = sample.with_sampling(clusters=keys)
    elif record.recipe.matched:  # Outcomes say nothing outside their sets.
        sample = replace(sample, outcome=np.full(len(sample), np.nan))
    weights = sample.weights
    return sample if weights is None or weights.all() else sample.take(np.flatnonzero(weights))


def blank_unusable(design: Design, table: Table) -> Table:
    """The table for a refit, to which values that the model cannot use are missing."""
    table = _mark_strays(design, table)
    names = [table.resolve(name) for name, variable in design.variables.items() if variable.role == "number"]
    floats = [table.frame[name] for name in names if table.frame[name].dtype.is_float()]
    wild = [pl.col(column.name) for column in floats if (column.abs() > LARGEST).any()]
    blanked = [pl.when(column.abs() <= LARGEST).then(column) for column in wild]
    return replace(table, frame=table.frame.with_columns(blanked))


def _mark_strays(design: Design, table: Table) -> Table:
    """Makes them infinite. A fault that lies in no one cell, such as an ambiguous decimal mark, is still bad input."""
    for variable in design.variables.values():
        if variable.role != "number" or (name := table.resolve(variable.name)) not in table.faults:
            continue
        texts = table.frame[name]
        if texts.dtype == pl.String and len(strays := _strays(texts, variable.type).arg_true()):
            rest = load_table(texts.clone().scatter(strays, None).to_frame(), types={name: variable.type})
            numbers = numbers_of(rest.column(name)).astype(np.float64)
            numbers[strays.to_numpy()] = np.inf
            table = with_column(table, pl.Series(name, numbers), rest)
    return table


def _strays(texts: pl.Series, kind: ColumnType) -> pl.Series:
    """The cells that hold something other than what the model stored."""
    if kind.kind == "date":
        filled, dates = dates_by_order(texts)
        return filled & dates[kind.date_order or "ymd"].is_null()
    if kind.kind == "boolean":
        return ~plain_column(texts).str.contains(r"(?i)^(true|false|[01](\.0)?)$").fill_null(True)
    parts = number_spellings(texts).parts
    is_number = parts["."].is_not_null() | parts[","].is_not_null()
    return parts["filled"] & ~(is_number & parts["unit"].is_in(["", kind.unit]))


def _mark_unusable(design: Design, sample: Sample, name: str) -> Values:
    if isinstance(values := sample.columns[name], Labels):
        return _with_few_new_levels(design.variables[name], values)
    if isinstance(values, pl.Series):
        return values
    span = Range.of_present(values)
    checked: list[Floats] = [values] if max(-span.low, span.high) > LARGEST else []
    factors = [factor for term in design.terms for factor in term.factors if factor.column == name]
    functions = [factor.function for factor in factors if isinstance(factor, Curve) and factor.function]
    checked += [apply_function(values, function) for function in functions]
    variable = design.variables[name]
    # A code is not a quantity, so no transform applies to it.
    is_exempt = is_among(values, [np.nan, *variable.codes, *variable.unseen_codes]) if checked else False
    for numbers in checked:
        values = np.where((np.abs(numbers, dtype=np.float64) <= LARGEST) | is_exempt, values, np.inf)
    return values


def _with_few_new_levels(variable: Variable, labels: Labels) -> Labels:
    """Pools the rarer new levels, which in a column of identifiers would slow every block of rows."""
    unseen = np.flatnonzero(variable.lookup(labels) == UNSEEN)
    if len(unseen) <= 2 * MOST_NEW_LEVELS:
        return labels
    counts = np.bincount(labels.codes[labels.codes >= 0], minlength=len(labels.names))
    rare = unseen[np.argsort(-counts[unseen], kind="stable")[MOST_NEW_LEVELS:]]
    kept = np.setdiff1d(np.arange(len(labels.names)), rare)
    recode = np.full(len(labels.names) + 1, len(kept))
    recode[kept] = np.arange(len(kept))
    recode[-1] = -1
    return Labels(recode[labels.codes], (*(labels.names[code] for code in kept), OTHER_NEW_LEVELS))
