"""The day, week, month, quarter or year of each row, by a column of dates."""

import re
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.messages import where
from oddsmith.tables.dates import short_dates
from oddsmith.tables.levels import Labels, labels_of
from oddsmith.tables.spellings import MONTHS
from oddsmith.tables.table import Table

Every: TypeAlias = Literal["day", "week", "month", "quarter", "year"]

_FORMATS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "quarter": "%Y-Q%q", "year": "%Y"}
_LAST_YEAR = re.compile(r"^\D*[0-9]{1,2}\D+((?:19|20)[0-9]{2})$")
_MONTH = re.compile(rf"\b({'|'.join(MONTHS)})[a-z]*\b", re.IGNORECASE)


def periods_of(table: Table, by: str, every: Every | None) -> Labels:
    """Each row's period: by default a date's month, and in any other column the value itself."""
    column = table.column(by)
    if every is None and column.dtype not in (pl.Date, pl.Datetime):
        return labels_of(column)
    days = labels_of(dates_of(table, by).to_physical())
    dates = pl.Series(days.names, dtype=pl.String).cast(pl.Int32).cast(pl.Date)
    periods = labels_of(dates.dt.strftime(_FORMATS[every or "month"]))
    return Labels(np.append(periods.codes, -1)[days.codes], periods.names)


def dates_of(table: Table, name: str) -> pl.Series:
    """A month such as 2024-03 stands for its first day."""
    column = table.column(name)
    is_date = column.dtype in (pl.Date, pl.Datetime)
    return (column if is_date else _short_dates(labels_of(column), name, table)).dt.date()


def _short_dates(labels: Labels, by: str, table: Table) -> pl.Series:
    dates = short_dates(pl.Series([*labels.names, None], dtype=pl.String)).gather(labels.codes)
    if len(strays := np.flatnonzero(dates.is_null().to_numpy() & (labels.codes >= 0))):
        value = labels.names[labels.codes[strays[0]]]
        raise OddsmithError("period_not_a_date", column=by, value=value, rows=where(table.place(strays[0])))
    return dates


def period_order(name: str) -> tuple[int, list[str | int]]:
    """A sort key: by any year that ends the name, as in Q3 2024, and with week 9 before week 10 and Mar before Apr."""
    numbered = _MONTH.sub(lambda month: str(MONTHS.index(month[1].lower())), name)
    year, parts = _LAST_YEAR.match(numbered), re.split(r"([0-9]+)", numbered)
    return int(year[1]) if year else 0, [int(part) if place % 2 else part for place, part in enumerate(parts)]
