"""New rows for monitoring. What would stop scoring is kept here, to be counted."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np
import polars as pl

from oddsmith.arrays import Floats, Ints
from oddsmith.design.factors import Curve, apply_function
from oddsmith.design.sample import Sample
from oddsmith.design.tallies import Range
from oddsmith.design.terms import Design
from oddsmith.design.variables import THREADED_ROWS, UNSEEN, Values, Variable
from oddsmith.fitting.prepare.extraction import sample_with_outcomes
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.tally import MOST_NEW_LEVELS, OTHER_NEW_LEVELS
from oddsmith.tables.dates import dates_by_order
from oddsmith.tables.levels import Labels, numbers_of
from oddsmith.tables.load import load_table
from oddsmith.tables.numbers import spelled
from oddsmith.tables.spellings import plain_column
from oddsmith.tables.table import Table, match_names
from oddsmith.tables.types import ColumnType
from oddsmith.threads import each
from oddsmith.validation.split_columns import cluster_keys

_LARGEST = 1e150


@dataclass(frozen=True)
class Batch:
    """Attributes:
    sample: Its outcome is NaN where unknown. A number that the model cannot use is infinite.
    cluster_keys: A hash of each row's cluster, which is the same in every piece of a file.
    rows: Each row's position in the table; None when no row was left out.
    """

    sample: Sample
    cluster_keys: Ints | None
    rows: Ints | None = None

    def take(self, rows: Ints) -> "Batch":
        return Batch(
            self.sample.take(rows),
            None if self.cluster_keys is None else self.cluster_keys[rows],
            rows if self.rows is None else self.rows[rows],
        )


def header_of(table: Table, name: str | None) -> str | None:
    return None if name is None else match_names([name], table.types).get(name)


def read_batch(scorer: Scorer, table: Table) -> Batch:
    """Rows with no weight are left out."""
    record, design = scorer.record, scorer.design
    table = _mended(design, table)
    if header_of(table, record.recipe.target) is None:
        record, table = _with_blank_outcome(record, table)
    sample = sample_with_outcomes(record, table)
    usable = each(
        lambda name: _usable(design, name, sample.columns[name]),
        design.variables,
        threaded=len(sample) > THREADED_ROWS,
    )
    cluster = header_of(table, record.recipe.cluster)
    keys = None if cluster is None else cluster_keys(table.column(cluster))
    batch = Batch(replace(sample, columns=dict(zip(design.variables, usable, strict=True))), keys)
    weights = sample.weights
    return batch if weights is None or weights.all() else batch.take(np.flatnonzero(weights))


def with_unusable_blank(design: Design, table: Table) -> Table:
    """For a refit, to which such values are missing."""
    table = _mended(design, table)
    names = [table.resolve(name) for name, own in design.variables.items() if own.role == "number"]
    blanked = [
        pl.when(pl.col(name).abs() <= _LARGEST).then(pl.col(name))
        for name in names
        if table.frame[name].dtype.is_float() and (table.frame[name].abs() > _LARGEST).any()
    ]
    return replace(table, frame=table.frame.with_columns(blanked))


def _mended(design: Design, table: Table) -> Table:
    for variable in design.variables.values():
        if variable.role == "number" and table.resolve(variable.name) in table.faults:
            table = _with_strays_infinite(table, variable)
    return table


def _with_column(table: Table, column: pl.Series, like: Table) -> Table:
    faults = {name: fault for name, fault in table.faults.items() if name != column.name}
    return replace(
        table, frame=table.frame.with_columns(column), types=table.types | like.types, faults=faults
    )


def _with_strays_infinite(table: Table, variable: Variable) -> Table:
    """A fault that lies in no one cell, such as an ambiguous decimal mark, is still bad input."""
    name = table.resolve(variable.name)
    texts = table.frame[name]
    if texts.dtype != pl.String or not len(strays := _strays(texts, variable.type).arg_true()):
        return table
    rest = load_table(texts.clone().scatter(strays, None).to_frame(), types={name: variable.type})
    numbers = numbers_of(rest.column(name)).astype(np.float64)
    numbers[strays.to_numpy()] = np.inf
    return _with_column(table, pl.Series(name, numbers), rest)


def _strays(texts: pl.Series, kind: ColumnType) -> pl.Series:
    """The cells that hold something other than what the model stored."""
    if kind.kind == "date":
        filled, dates = dates_by_order(texts)
        return filled & dates[kind.date_order or "ymd"].is_null()
    if kind.kind == "boolean":
        return ~plain_column(texts).str.contains(r"(?i)^(true|false|[01](\.0)?)$").fill_null(True)
    parts = spelled(texts).parts
    is_number = parts["."].is_not_null() | parts[","].is_not_null()
    return parts["filled"] & ~(is_number & parts["unit"].is_in(["", kind.unit]))


def _with_blank_outcome(record: Record, table: Table) -> tuple[Record, Table]:
    recipe = record.recipe
    blank = pl.Series(recipe.target, dtype=pl.Float64).extend_constant(None, table.frame.height)
    recipe = msgspec.structs.replace(recipe, trials=header_of(table, recipe.trials))
    return msgspec.structs.replace(record, recipe=recipe), _with_column(
        table, blank, load_table(blank.to_frame())
    )


def _usable(design: Design, name: str, values: Values) -> Values:
    if isinstance(values, Labels):
        return _with_few_new_levels(design.variables[name], values)
    if isinstance(values, pl.Series):
        return values
    span = Range.of_present(values)
    checked: list[Floats] = [values] if max(-span.low, span.high) > _LARGEST else []
    checked += [
        apply_function(values, factor.function)
        for term in design.terms
        for factor in term.factors
        if factor.column == name and isinstance(factor, Curve) and factor.function
    ]
    for own in checked:
        values = np.where((np.abs(own, dtype=np.float64) <= _LARGEST) | np.isnan(values), values, np.inf)
    return values


def _with_few_new_levels(variable: Variable, labels: Labels) -> Labels:
    """A column that has turned into identifiers would otherwise cost their number for every block of rows."""
    unseen = np.flatnonzero(variable.lookup(labels) == UNSEEN)
    if len(unseen) <= 2 * MOST_NEW_LEVELS:
        return labels
    counts = np.bincount(labels.codes[labels.codes >= 0], minlength=len(labels.names))
    rare = unseen[np.argsort(-counts[unseen], kind="stable")[MOST_NEW_LEVELS:]]
    kept = np.setdiff1d(np.arange(len(labels.names)), rare)
    recode = np.full(len(labels.names) + 1, len(kept))
    recode[kept], recode[-1] = np.arange(len(kept)), -1
    return Labels(recode[labels.codes], (*(labels.names[code] for code in kept), OTHER_NEW_LEVELS))
