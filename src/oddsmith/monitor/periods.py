"""Divides rows by the day, week, month, quarter or year of a date column."""

import re
from collections.abc import Iterator
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from oddsmith.design.sample import Sample
from oddsmith.errors import OddsmithError
from oddsmith.messages import where
from oddsmith.tables.dates import short_dates
from oddsmith.tables.levels import Labels, labels_of
from oddsmith.tables.table import Table

Every: TypeAlias = Literal["day", "week", "month", "quarter", "year"]

_MOST_PERIODS = 1_000
_FORMATS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "quarter": "%Y-Q%q", "year": "%Y"}


def _periods_of(table: Table, by: str, every: Every | None) -> Labels:
    """Each row's period: by default a date's month, and in any other column the value itself."""
    column = table.column(by)
    if column.dtype not in (pl.Date, pl.Datetime):
        if every is None:
            return labels_of(column)
        column = _short_dates(labels_of(column), by, table)
    days = labels_of(column.dt.date().to_physical())
    dates = pl.Series(days.names, dtype=pl.String).cast(pl.Int32).cast(pl.Date)
    periods = labels_of(dates.dt.strftime(_FORMATS[every or "month"]))
    return Labels(np.append(periods.codes, -1)[days.codes], periods.names)


def _short_dates(labels: Labels, by: str, table: Table) -> pl.Series:
    dates = short_dates(pl.Series([*labels.names, None], dtype=pl.String)).gather(labels.codes)
    if len(strays := np.flatnonzero(dates.is_null().to_numpy() & (labels.codes >= 0))):
        value = labels.names[labels.codes[strays[0]]]
        raise OddsmithError("period_not_a_date", column=by, value=value, rows=where(table.place(strays[0])))
    return dates


def divide_by_period(
    sample: Sample, table: Table, by: str | None, every: Every | None
) -> Iterator[tuple[str | None, Sample]]:
    """Each period's rows. Those with no date come under None."""
    labels = None if by is None else _periods_of(table, by, every)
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


def natural_order(name: str) -> list[str | int]:
    """A sort key in which digits count as numbers, so that week 9 comes before week 10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", name))]
