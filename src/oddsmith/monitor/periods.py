"""Divides rows by the day, week, month, quarter or year of a date column."""

import re
from typing import Literal, TypeAlias, get_args

import numpy as np
import polars as pl

from oddsmith.arrays import Ints
from oddsmith.errors import OddsmithError, require_choice
from oddsmith.tables.levels import Labels, labels_of
from oddsmith.tables.table import Table

Every: TypeAlias = Literal["day", "week", "month", "quarter", "year"]

MOST_PERIODS = 1_000
_FORMATS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "quarter": "%Y-Q%q", "year": "%Y"}
# Such as 2024-03, 2024年3月, 202403 and 20240315, which the reader takes for text or numbers.
_SHORT_DATE = r"^(\d{4})(?:[-/.年](\d{1,2})月?|(\d{2})(\d{2})?)$"


def check_every(by: str | None, every: Every | None) -> None:
    if every is not None:
        require_choice("every", every, get_args(Every))
        if by is None:
            raise OddsmithError("every= (--every) needs a column of dates: name it with by= (--by).")


def periods_of(table: Table, by: str, every: Every | None) -> Labels:
    """Dates go by month unless told otherwise. Without `every`, any other column's values are the periods."""
    column = table.column(by)
    if column.dtype not in (pl.Date, pl.Datetime):
        if every is None:
            return labels_of(column)
        column = _short_dates(labels_of(column), by, table)
    days = labels_of(column.dt.date().to_physical())
    names = (
        pl.Series(days.names, dtype=pl.String)
        .cast(pl.Int32)
        .cast(pl.Date)
        .dt.strftime(_FORMATS[every or "month"])
    )
    periods = labels_of(names)
    return Labels(np.append(periods.codes, -1)[days.codes], periods.names)


def _short_dates(labels: Labels, by: str, table: Table) -> pl.Series:
    parts = pl.Series([*labels.names, None], dtype=pl.String).str.extract_groups(_SHORT_DATE).struct.unnest()
    spelled = pl.concat_str("1", pl.coalesce("2", "3"), pl.col("4").fill_null("1"), separator="-")
    dates = parts.select(spelled.str.to_date("%Y-%m-%d", strict=False)).to_series().gather(labels.codes)
    if len(strays := np.flatnonzero(dates.is_null().to_numpy() & (labels.codes >= 0))):
        raise OddsmithError(
            f'Column "{by}" should hold dates, but has "{labels.names[labels.codes[strays[0]]]}" (row '
            f"{table.place(strays[0])}). To take each of its values as a period, leave out every= (--every)."
        )
    return dates


def rows_by_period(codes: Ints, names: tuple[str, ...]) -> dict[str | None, Ints]:
    """Rows with no date come under None."""
    order = np.argsort(codes, kind="stable")
    ends = np.cumsum(np.bincount(codes.astype(np.intp) + 1, minlength=len(names) + 1))
    named: zip[tuple[str | None, Ints]] = zip([None, *names], np.split(order, ends[:-1]), strict=True)
    return {name: rows for name, rows in named if len(rows)}


def check_period_count(count: int, by: str) -> None:
    if count > MOST_PERIODS:
        raise OddsmithError(
            f'Column "{by}" gives more than {MOST_PERIODS:,} periods, which is the limit. If it holds dates, '
            'choose longer periods, such as every="month" (--every month).'
        )


def in_time_order(names: list[str]) -> list[str]:
    """Numbers within names count as numbers, so that week 9 comes before week 10."""
    return sorted(
        names,
        key=lambda name: [
            int(own) if place % 2 else own for place, own in enumerate(re.split(r"([0-9]+)", name))
        ],
    )
