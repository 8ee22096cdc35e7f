"""Tells rows that were copied, as by a join that fanned out, from rows that are alike by chance."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from oddsmith.arrays import Floats, Ints
from oddsmith.design.variables import Values, take
from oddsmith.fitting.prepare.extraction import Extract
from oddsmith.fitting.prepare.identifiers import LEAST_CLUSTERS
from oddsmith.fitting.prepare.profiles import glance, row_positions
from oddsmith.model.record import Repeats
from oddsmith.tables.keys import (
    BLANK,
    KEY_COUNT,
    cell_keys,
    count_distinct,
    join_keys,
    label_keys,
    number_bits,
    numbers_from_bits,
    quick_row_keys,
)
from oddsmith.tables.levels import Labels, is_compound, labels_of, numbers_of
from oddsmith.tables.table import Table

# Fewer copies than this, in number or as a share of the rows, change a standard error by under 5%.
_LEAST_COPIES, _LEAST_SHARE = 10, 0.05
# Rows must repeat this many times as often as their near neighbours say that they would by chance.
_BEYOND_CHANCE = 3.0
_NEARLY_ALL = 0.9
# So many rows are drawn that the least share of copies would show 20 pairs, and 3 or fewer once in 300,000 times.
_PAIRS_EXPECTED, _PAIRS_BY_CHANCE = 20, 3
_FEWEST_KEPT, _MOST_KEPT, _KEPT_CELLS = 5_000, 20_000, 250_000
# Columns that tell apart this share of the rows at a glance have a million combinations or more.
_NEARLY_UNIQUE = 0.999
# A column with more values than this is too fine for a table to fill its grid.
_MOST_GRID_VALUES = 100
# Up to this share of distinct rows, all may be tied in pairs, and none could be set aside.
_WORTH_THINNING = 0.5
_NEXT_STEP = 1.5  # Between one step of a grid and two.


@dataclass(frozen=True)
class RowSketch:
    """The rows whose witness key is under `ceiling`: a random sample that has all the copies of each of its rows.

    `cells` has a row of keys for each column, and last for the outcome.
    """

    witnesses: Ints
    cells: Ints
    ceiling: int

    def __add__(self, other: "RowSketch") -> "RowSketch":
        witnesses, ceiling = np.append(self.witnesses, other.witnesses), min(self.ceiling, other.ceiling)
        if len(witnesses) > (most := _most_kept(len(self.cells))):
            ceiling = min(ceiling, int(np.partition(witnesses, most)[most]))
        kept = witnesses < np.uint64(ceiling)
        return RowSketch(witnesses[kept], np.hstack([self.cells, other.cells])[:, kept], ceiling)


@dataclass(frozen=True)
class CopySearch:
    """Where to look for copies.

    Attributes:
        modelled: The columns that the fit reads, the outcome aside.
        unused: The table's other columns. They may show that rows of a few discrete predictors are copies.
        witnesses: A few columns that tell most rows apart, so that only they are read in full.
    """

    modelled: list[str]
    unused: list[str]
    numeric: set[str]
    witnesses: list[str]

    @staticmethod
    def of(table: Table, modelled: list[str], unused: Collection[str]) -> "CopySearch | None":
        """None for a few discrete columns, whose rows cannot but repeat."""
        unused = [name for name in unused if not is_compound(table.frame[name].dtype)]
        numeric = {name for name in modelled + unused if table.frame[name].dtype.is_numeric()}
        search = CopySearch(modelled, unused, numeric, [])
        seen = len(glance(table.frame.to_series()))
        joint: Ints = np.zeros(seen, np.uint64)
        counts: list[int] = []
        told_apart = 1
        for name in _finest_first(table, modelled) + _finest_first(table, unused):
            if len(counts) == len(modelled) and not _is_small_grid(counts, len(table.frame)):
                break  # An unused column would part the copies of a join that brought it in.
            keys = _local_keys(glance(table.frame[name]))
            counts.append(count_distinct(keys))
            if name in unused and counts[-1] == seen and _may_be_fresh_index(table, name):
                continue
            wider = join_keys(joint, keys)
            if (distinct := count_distinct(wider)) > told_apart:
                joint, told_apart = wider, distinct
                search.witnesses.append(name)
            if told_apart >= _NEARLY_UNIQUE * seen:
                return search
        return None if _is_small_grid(counts, len(table.frame)) or not search.witnesses else search

    def sketch(self, table: Table, rows: Extract, earlier: RowSketch | None = None) -> RowSketch:
        """Rows that the `earlier` batches' sketch could not take are passed over at once."""
        columns, read = self.modelled + self.unused, rows.sample.columns
        witnesses = quick_row_keys(
            [_numbers_or_labels(read.get(name), table.frame[name]) for name in self.witnesses]
        )
        ceiling = KEY_COUNT * _most_kept(len(columns) + 1) // len(table.frame)
        ceiling = min(ceiling, earlier.ceiling if earlier else KEY_COUNT - 1)
        kept = np.flatnonzero(witnesses < np.uint64(ceiling))
        outcome = _value_keys(take(rows.sample.outcome if rows.labels is None else rows.labels, kept))
        cells = np.array([*(_keys(table, rows, name, kept) for name in columns), outcome])
        return RowSketch(witnesses[kept], cells, ceiling)

    def find(self, sketch: RowSketch) -> Repeats | None:
        """Copies agree on the outcome and on all that is modelled or, where that is too little, on all else too."""
        count, names = len(sketch.witnesses), self.modelled + self.unused
        if not _are_many(count, count_distinct(sketch.witnesses)):
            return None
        *by_column, outcome = (
            join_keys(keys, np.full(count, at + 1, np.uint64)) for at, keys in enumerate(sketch.cells)
        )
        cells = dict(zip(names, by_column, strict=True))
        # A column that differs in every row, as a fresh index does, says nothing against copies.
        shared = [name for name in self.unused if count_distinct(cells[name]) < count]
        # Rows that differ in a witness are not sampled together.
        unseen = self.witnesses if sketch.ceiling < KEY_COUNT - 1 else []
        for columns in (self.modelled, self.modelled + shared) if shared else (self.modelled,):
            varied = [cells[name] for name in columns if name not in unseen]
            if len(columns) == 1 and self._fills_its_grid(columns[0], sketch):
                continue
            if columns and (share := _copied_share([cells[name] for name in columns], outcome, varied)):
                return Repeats("copies", columns, share=round(share, 2))
        return None

    def _fills_its_grid(self, name: str, sketch: RowSketch) -> bool:
        """A lone column has no others to show its neighbours, but rounded numbers have them a step apart."""
        if name not in self.numeric:
            return True
        cells = sketch.cells[(self.modelled + self.unused).index(name)]
        steps = np.diff(np.unique(numbers_from_bits(cells[cells != BLANK])))
        taken = np.count_nonzero(steps < _NEXT_STEP * steps.min(initial=np.inf))
        return bool(_BEYOND_CHANCE * taken >= sketch.ceiling / KEY_COUNT * len(steps))


def lacks_copies(table: Table, modelled: list[str]) -> bool:
    """Clears most whole tables from a few of their rows: a share f of the rows holds f² of the pairs of copies."""
    count = len(table.frame)
    size = min(count, math.ceil(math.sqrt(_PAIRS_EXPECTED * count / _LEAST_SHARE)))
    rows: Ints = np.sort(np.random.default_rng(0).choice(count, size, replace=False, shuffle=False))
    positions = row_positions(rows)
    keys: Ints = np.zeros(size, np.uint64)
    for name in _finest_first(table, modelled):
        keys = join_keys(keys, _local_keys(table.frame[name][positions]))
        if (distinct := count_distinct(keys)) >= len(keys) - _PAIRS_BY_CHANCE:
            return True
        if distinct > _WORTH_THINNING * len(keys):
            is_tied = _others_alike(keys) > 0
            rows, keys = rows[is_tied], keys[is_tied]
            positions = row_positions(rows)
    return False


def _may_be_fresh_index(table: Table, name: str) -> bool:
    """One that was added after the copying. R and pandas often hold its whole numbers as floats."""
    column = glance(table.frame[name])
    has_fractions = column.dtype.is_float() and (column % 1 > 0).any()
    return not has_fractions and lacks_copies(table, [name])


def _finest_first(table: Table, names: list[str]) -> list[str]:
    """As far as their types tell."""
    dtypes = table.frame.schema
    return sorted(names, key=lambda name: (not dtypes[name].is_float(), not dtypes[name].is_numeric()))


def _numbers_or_labels(values: Values | None, column: pl.Series) -> Floats | Labels:
    if isinstance(values, np.ndarray | Labels):
        return values
    return numbers_of(column) if column.dtype.is_numeric() else labels_of(column)


def _keys(table: Table, rows: Extract, name: str, chosen: Ints | slice) -> Ints:
    """A predictor's levels are already coded, which spares reading its text again."""
    if (values := rows.sample.columns.get(name)) is not None:
        return _value_keys(take(values, chosen))
    return _column_keys(table.frame[name][chosen])


def _column_keys(column: pl.Series) -> Ints:
    return number_bits(numbers_of(column)) if column.dtype.is_numeric() else cell_keys(column)


def _local_keys(column: pl.Series) -> Ints:
    """Quicker, for counting alone: they may differ on another machine."""
    return _column_keys(column) if column.dtype != pl.String else column.hash().to_numpy()


def _value_keys(values: Values) -> Ints:
    if isinstance(values, Labels):
        return label_keys(values)
    return number_bits(values) if isinstance(values, np.ndarray) else cell_keys(values)


def _most_kept(width: int) -> int:
    return min(_MOST_KEPT, max(_FEWEST_KEPT, _KEPT_CELLS // width))


def _are_many(rows: int, distinct: int) -> bool:
    return rows - distinct >= max(_LEAST_COPIES, _LEAST_SHARE * rows)


def _is_small_grid(value_counts: Iterable[int], rows: int) -> bool:
    cells = 1
    return all(count <= _MOST_GRID_VALUES and (cells := cells * count) <= rows for count in value_counts)


def _copied_share(predictors: list[Ints], outcome: Ints, varied: list[Ints]) -> float:
    """The share of the rows that repeat an earlier one, or zero if chance explains them.

    Rows that are alike by chance have neighbours, which differ in one column alone. Copies need have none.
    """
    patterns: Ints = np.array(predictors).sum(axis=0)
    distinct, first, counts = np.unique(patterns + outcome, return_index=True, return_counts=True)
    if not _are_many(len(outcome), len(distinct)) or count_distinct(patterns) < LEAST_CLUSTERS:
        return 0.0
    if _is_small_grid(map(count_distinct, predictors), len(outcome)):
        return 0.0
    is_repeated = counts > 1
    # In a full grid every row has neighbours, but chance does not repeat every row equally often.
    is_stacked = counts.min() > 1 and (counts == counts.min()).mean() >= _NEARLY_ALL
    for keys in (outcome,) if is_stacked else (outcome, *varied):
        without = distinct - keys[first]
        if count_distinct(without) == len(without):
            continue  # No row has a neighbour in this column.
        alike = _others_alike(keys[first])
        # Its neighbours, times the odds that a row has its value in this column.
        by_chance = _others_alike(without) * alike / np.maximum(len(distinct) - 1 - alike, 1)
        if _BEYOND_CHANCE * max(by_chance.mean(), by_chance[is_repeated].mean()) >= is_repeated.mean():
            return 0.0
    return 1 - len(distinct) / len(outcome)


def _others_alike(keys: Ints) -> Ints:
    _, place, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[place] - 1
