"""The words, numbers and dates that the user declared to be missing values."""

from typing import get_args

import polars as pl

from oddsmith.tables.dates import dates_by_order
from oddsmith.tables.levels import label_of
from oddsmith.tables.spellings import PADDING
from oddsmith.tables.types import DateOrder


def blank_out(column: pl.Series, words: tuple[str, ...], date_order: DateOrder | None = None) -> pl.Series:
    """The column with null in place of the declared values."""
    dtype, texts = column.dtype, pl.Series(words, dtype=pl.String)
    if dtype.is_numeric():
        # In the column's own precision, or 99.9 would not be found among 32-bit floats.
        precision = pl.Float32 if dtype == pl.Float32 else pl.Float64
        declared = texts.str.strip_chars().cast(precision, strict=False).drop_nulls()
        missing = column.cast(precision).is_in(declared.implode())
    elif dtype in (pl.Date, pl.Datetime):
        missing = _is_declared_date(column, texts, date_order)
    elif dtype in (pl.String, pl.Enum, pl.Categorical, pl.Boolean, pl.Time):
        labels = [label_of(word) or "" for word in words]
        as_floats = [f"{label}.0" for label in labels if label.removeprefix("-").isdigit()]
        spellings = [*(word.strip(PADDING) for word in words), *labels, *as_floats]
        missing = column.cast(pl.String).str.strip_chars(PADDING).is_in(spellings)
    else:
        return column
    return column.clone().scatter(missing.arg_true(), None) if missing.any() else column


def _is_declared_date(column: pl.Series, texts: pl.Series, order: DateOrder | None) -> pl.Series:
    """A date without a time stands for its whole day. One that can be read in two ways needs an order."""
    readings = dates_by_order(texts)[1]
    times = (column.dt.replace_time_zone(None) if column.dtype == pl.Datetime else column).cast(pl.Datetime)
    missing = pl.repeat(False, len(column), eager=True)
    for at, text in enumerate(texts):
        orders = [order] if order else get_args(DateOrder)
        if len(dates := {readings[one].cast(pl.Datetime)[at] for one in orders} - {None}) == 1:
            missing |= (times if ":" in text else times.dt.truncate("1d")) == dates.pop()
    return missing
