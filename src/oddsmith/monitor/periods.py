"""Divides rows by the day, week, month, quarter or year of a date column."""

from collections.abc import Iterator

import numpy as np

from oddsmith.design.sample import Sample
from oddsmith.errors import OddsmithError
from oddsmith.tables.calendar_periods import Every, periods_of
from oddsmith.tables.table import Table

_MOST_PERIODS = 1_000


def divide_by_period(
    sample: Sample, table: Table, by: str | None, every: Every | None
) -> Iterator[tuple[str | None, Sample]]:
    """Each period's rows. Those with no date come under None."""
    labels = None if by is None else periods_of(table, by, every)
    if labels is None or not len(sample):
        yield None, sample
        return
    check_period_count(len(labels.names), by)
    codes = labels.codes[sample.row_numbers - 1]
    ends = np.bincount(codes.astype(np.intp) + 1, minlength=len(labels.names) + 1).cumsum()
    by_period = zip([None, *labels.names], np.split(codes.argsort(kind="stable"), ends[:-1]), strict=True)
    yield from ((name, sample.take(rows)) for name, rows in by_period if len(rows))


def check_period_count(count: int, by: str | None) -> None:
    if count > _MOST_PERIODS:
        raise OddsmithError("too_many_periods", column=by, limit=_MOST_PERIODS)
