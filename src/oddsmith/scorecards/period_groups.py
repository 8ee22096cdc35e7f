"""The periods in which a scorecard's rows fall, few and large enough to be compared."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from oddsmith.arrays import Ints
from oddsmith.design.sample import Sample
from oddsmith.tables.calendar_periods import period_order, periods_of
from oddsmith.tables.levels import Labels
from oddsmith.tables.table import Table, match_names

# In ten bins, chance alone gives two periods of this size a PSI of 0.09.
_LEAST_ROWS = 200
_MOST_PERIODS = 24


@dataclass(frozen=True)
class Periods:
    """`codes` has the place in `names` of each row of the table, or -1 for one with no date."""

    names: list[str]
    codes: Ints
    row_numbers: Ints

    @staticmethod
    def of(table: Table, column: str) -> "Periods":
        """Months, or the column's own values, in order. Small ones are joined to the next."""
        return Periods.of_labels(periods_of(table, column, None), table.places)

    @staticmethod
    def of_labels(labels: Labels, row_numbers: Ints) -> "Periods":
        order = sorted(range(len(labels.names)), key=lambda code: period_order(labels.names[code]))
        sizes = np.bincount(labels.codes[labels.codes >= 0], minlength=len(order))
        least = _LEAST_ROWS if len(order) <= _MOST_PERIODS else max(_LEAST_ROWS, sizes.sum() / _MOST_PERIODS)
        runs: list[list[int]] = []
        held = least
        for code in order:
            if held >= least:
                runs.append([])
                held = 0
            runs[-1].append(code)
            held += sizes[code]
        if held < least and len(runs) > 1:
            runs[-2:] = [runs[-2] + runs[-1]]
        lookup = np.full(len(order) + 1, -1)
        for place, run in enumerate(runs):
            lookup[run] = place
        names = [" ~ ".join(dict.fromkeys([labels.names[run[0]], labels.names[run[-1]]])) for run in runs]
        return Periods(names, lookup[labels.codes], row_numbers)

    def of_rows(self, sample: Sample) -> Ints:
        return np.asarray(self.codes[self.row_numbers.searchsorted(sample.row_numbers)])


def period_names(table: Table, column: str | None) -> pl.Series:
    """Each row's period, which is null throughout where the table has no such column that can be read."""
    header = column and match_names([column], table.types).get(column)
    if not header or header in table.faults:
        return pl.repeat(None, len(table.frame), dtype=pl.String, eager=True)
    labels = periods_of(table, header, None)
    return pl.Series([*labels.names, None], dtype=pl.String).gather(labels.codes.astype(np.int64))
