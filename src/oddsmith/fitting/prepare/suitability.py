"""Tells from a column's name and values whether it is fit to be a predictor without being asked for."""

import re
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.findings import Finding
from oddsmith.tables.levels import numbers_of
from oddsmith.tables.table import Table

Unfit: TypeAlias = Literal["date", "identifier", "free_text", "empty"]

_GLANCE = 2000
_FEW_LEVELS = 20
_NAMED_AS_DATE = re.compile(r"(?i:(^|[\W_])date|date$|_(at|on)$)|Date|日期|时间")
_NAMED_AS_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(unnamed: ?\d+|row[\W_]?(names?|number|no|id)|seqn)$)"
    r"|[a-z]I[Dd]$|[\u4e00-\u9fff](?i:id)$|(编|序|学|工|账|帐|单|卡|证|流水|住院|病案|病历|客户|手机)号码?$"
)


def unfit_reason(table: Table, name: str, *, is_alone: bool) -> Unfit | None:
    """A lone column that counts the rows is kept, since it is all that there is to predict from."""
    kind = table.types[name].kind
    if kind == "date":
        return "date"
    if kind == "text":
        return _unfit_text(table.frame[name])
    if kind == "number" and _NAMED_AS_IDENTIFIER.search(name.strip()):
        return "identifier"
    column = table.column(name)
    if ((first := column[0]) is None or first != first) and np.isnan(numbers_of(column)).all():
        return "empty"
    return "identifier" if not is_alone and _counts_rows(column) else None


def left_out_findings(unfit: dict[str, Unfit]) -> list[Finding]:
    return [
        Finding(
            "column_left_out",
            "warning" if reason == "free_text" else "info",
            [name for name in unfit if unfit[name] == reason],
            variant=reason,
        )
        for reason in dict.fromkeys(unfit.values())
    ]


def _glance(column: pl.Series) -> pl.Series:
    return column if len(column) <= _GLANCE else column.gather_every(len(column) // _GLANCE + 1)


def _unfit_text(column: pl.Series) -> Unfit | None:
    if isinstance(column.dtype, pl.Enum) and len(column.dtype.categories) <= _FEW_LEVELS:
        return None
    # The glance clears most columns; it would take one with thousands of real levels for an identifier.
    for values in (_glance(column), column):
        distinct = values.n_unique()
        if distinct <= _FEW_LEVELS or distinct < values.count() / 4:
            return None
    texts = _glance(column).cast(pl.String).drop_nulls()
    # A Chinese character takes three bytes, and says about as much as three letters.
    if (
        texts.str.len_bytes().to_numpy().mean() > 40
        or texts.str.count_matches(r"\S\s+\S").to_numpy().mean() >= 3
    ):
        return "free_text"
    return "identifier" if distinct > column.count() / 2 or _NAMED_AS_IDENTIFIER.search(column.name) else None


def _whole_numbers(column: pl.Series) -> Floats:
    """The distinct values at a glance, or none unless all are whole."""
    if not column.dtype.is_numeric() or (isinstance(first := column[0], float) and first % 1 > 0):
        return np.empty(0)
    values = np.unique(numbers_of(_glance(column)))
    values = values[~np.isnan(values)]
    return values if np.isfinite(values).all() and (values % 1 == 0).all() else np.empty(0)


def _counts_rows(column: pl.Series) -> bool:
    count = len(column)
    if count < 10 or len(_whole_numbers(column)) < min(count, _GLANCE // 2):
        return False
    values = numbers_of(column)
    low = values.min()
    # A short run from elsewhere is more likely to be years or ages, one row each.
    is_run = values.max() - low == count - 1 and (low in (0, 1) or count > 200)
    return bool(is_run and column.n_unique() == count)


def may_be_codes(column: pl.Series) -> bool:
    distinct = _whole_numbers(column)
    return bool(3 <= len(distinct) <= min(8, len(column) / 5) and distinct[0] >= 0 and distinct[-1] <= 9)


def may_be_serial_date(column: pl.Series) -> bool:
    """Spreadsheets count days from 1900, and show the count when a cell loses its format."""
    is_named = column.dtype.is_numeric() and _NAMED_AS_DATE.search(column.name)
    return bool(is_named and _glance(column).drop_nans().is_between(15_000, 60_000).all())
