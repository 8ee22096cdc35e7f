"""Dates as people spell them, with or without a time of day."""

import polars as pl

from oddsmith.tables.spellings import DATE, MONTHS, plain_column
from oddsmith.tables.types import DateOrder

_MONTHS = {name: number for number, name in enumerate(MONTHS, 1)}
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
# As in POSIX, 69 is 1969 and 68 is 2068.
_FIRST_YEAR_OF_CENTURY = 1969
# Only whole names and their usual short forms, so that "Marketing 2018" is no month.
_NAMED_MONTH = (
    r"(?i)^(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?:[-/. ]|\. )?([0-9]{4})$"
)
_SHORT_DATE = r"^(\d{4})(?:[-/.年](\d{1,2})月?|(\d{2})(\d{2})?)$"


def iso_dates(texts: pl.Series) -> pl.Series | None:
    """The quick case: every cell is like 2024-01-31, or every cell is like 2024-01-31 12:00:00."""
    if not texts.count() or not texts.str.contains("^[0-9]{4}-").all():
        return None
    first = texts.drop_nulls()[0]
    if len(first) <= len("2024-01-31"):
        dates = texts.str.to_date("%Y-%m-%d", strict=False)
    else:
        form = f"%Y-%m-%d{'T' if 'T' in first else ' '}%H:%M:%S%.f"
        dates = texts.str.to_datetime(form, strict=False, time_unit="us", cache=False)
    return dates if dates.null_count() == texts.null_count() else None


def short_dates(texts: pl.Series) -> pl.Series:
    """From 2024-03, 2024年3月, 202403 and 20240315, with a month as its first day. Any other text gives a null."""
    parts = texts.str.extract_groups(_SHORT_DATE).struct.unnest()
    spelled = pl.concat_str("1", pl.coalesce("2", "3"), pl.col("4").fill_null("1"), separator="-")
    return parts.select(spelled.str.to_date("%Y-%m-%d", strict=False)).to_series()


def dates_by_order(texts: pl.Series) -> tuple[pl.Series, dict[DateOrder, pl.Series]]:
    """Which cells are filled, and their dates under each order that a long year or a name leaves open."""
    cells = plain_column(texts).str.replace(_NAMED_MONTH, "1 ${1} ${2}")  # A month stands for its first day.
    parts = cells.str.extract_groups(DATE).struct.unnest()
    dates = parts.select(_day(order).alias(order) for order in _ORDERS)
    if parts["hour"].count():
        dates = dates.cast(pl.Datetime("us")).select(pl.all() + parts.select(_time()).to_series())
    return cells.is_not_null(), {order: dates[order].alias(texts.name) for order in _ORDERS}


def _day(order: DateOrder) -> pl.Expr:
    first, middle, last = pl.col("first"), pl.col("middle"), pl.col("last")
    first_named, middle_named = first.str.contains("^[A-Za-z]"), middle.str.contains("^[A-Za-z]")
    year_last = last.str.len_bytes() == 4
    separated = pl.col("gap").is_not_null() & pl.col("other_gap").is_not_null()
    year_first = ~first_named & ((first.str.len_bytes() == 4) | (~year_last & pl.lit(order == "ymd")))
    month_first = first_named | (~middle_named & pl.lit(order == "mdy"))
    day_first = middle_named | pl.lit(order == "dmy")
    ymd = _iso_text(first, middle, last)
    mdy, dmy = _iso_text(last, first, middle), _iso_text(last, middle, first)
    iso_text = pl.when(year_first).then(ymd).when(month_first).then(mdy).when(day_first).then(dmy)
    return pl.when(separated | middle_named).then(iso_text).str.to_date("%Y-%m-%d", strict=False)


def _iso_text(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    number = year.cast(pl.Int32, strict=False)
    in_century = (number + 2000 - _FIRST_YEAR_OF_CENTURY) % 100 + _FIRST_YEAR_OF_CENTURY
    digits = year.str.len_bytes()
    full_year = pl.when(digits == 4).then(number).when(digits == 2).then(in_century)
    named = month.str.head(3).str.to_lowercase().replace_strict(_MONTHS, default=None)
    month_number = pl.coalesce(named, month.cast(pl.Int64, strict=False))
    return pl.concat_str(full_year, month_number, day, separator="-")


def _time() -> pl.Expr:
    """The time of day, in UTC where a zone is given; null when there is no such time."""
    groups = ("hour", "minute", "second", "zone", "zone_minute")
    hour, minute, second, zone, zone_minute = (pl.col(name).cast(pl.Float64).fill_null(0) for name in groups)
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half == "am").then(hour % 12).when(half == "pm").then(hour % 12 + 12).otherwise(hour)
    seconds = (hour - zone) * 3600 + (minute - zone.sign() * zone_minute) * 60 + second
    valid = (hour < 24) & (minute < 60) & (second < 61)
    return pl.when(valid).then((seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us")))
