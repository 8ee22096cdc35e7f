"""Divides rows by the day, week, month, quarter or year of a date column."""

import re
from typing import Literal, TypeAlias, get_args

import numpy as np
import polars as pl

from oddsmith.arrays import Ints
from oddsmith.errors import OddsmithError, require_choice
from oddsmith.messages import where
from oddsmith.tables.levels import Labels, labels_of
from oddsmith.tables.table import Table

Every: TypeAlias = Literal["day", "week", "month", "quarter", "year"]

_MOST_PERIODS = 1_000
_FORMATS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "quarter": "%Y-Q%q", "year": "%Y"}
# Such as 2024-03, 2024年3月, 202403 and 20240315, which the reader takes for text or numbers.
_SHORT_DATE = r"^(\d{4})(?:[-/.年](\d{1,2})月?|(\d{2})(\d{2})?)$"


def check_every(by: str | None, every: Every | None) -> None:
    if every is not None:
        require_choice("every", every, get_args(Every))
        if by is None:
            raise OddsmithError("every_needs_dates")


def periods_of(table: Table, by: str, every: Every | None) -> Labels:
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
    parts = pl.Series([*labels.names, None], dtype=pl.String).str.extract_groups(_SHORT_DATE).struct.unnest()
    spelled = pl.concat_str("1", pl.coalesce("2", "3"), pl.col("4").fill_null("1"), separator="-")
    dates = parts.select(spelled.str.to_date("%Y-%m-%d", strict=False)).to_series().gather(labels.codes)
    if len(strays := np.flatnonzero(dates.is_null().to_numpy() & (labels.codes >= 0))):
        value = labels.names[labels.codes[strays[0]]]
        raise OddsmithError("period_not_a_date", column=by, value=value, rows=where(table.place(strays[0])))
    return dates


def rows_by_period(codes: Ints, names: tuple[str, ...]) -> dict[str | None, Ints]:
    """Rows with no date come under None."""
    order = np.argsort(codes, kind="stable")
    ends = np.cumsum(np.bincount(codes.astype(np.intp) + 1, minlength=len(names) + 1))
    named: zip[tuple[str | None, Ints]] = zip([None, *names], np.split(order, ends[:-1]), strict=True)
    return {name: rows for name, rows in named if len(rows)}


def check_period_count(count: int, by: str | None) -> None:
    if count > _MOST_PERIODS:
        raise OddsmithError("too_many_periods", column=by, limit=_MOST_PERIODS)


def natural_order(name: str) -> list[str | int]:
    """A sort key in which digits count as numbers, so that week 9 comes before week 10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", name))]
