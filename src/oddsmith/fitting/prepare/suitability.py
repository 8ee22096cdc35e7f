"""Tells from a column's name and values whether it is fit to be a predictor without being asked for."""

import re
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.findings import Finding
from oddsmith.tables.levels import is_compound, numbers_of
from oddsmith.tables.table import Table

Unfit: TypeAlias = Literal["date", "identifier", "free_text", "empty"]

_GLANCE = 2000
_FEW_LEVELS = 20
# Prose is longer than this on average, in bytes or in gaps between words.
_PROSE_BYTES, _PROSE_GAPS = 40, 3
# A shorter run of numbers that starts elsewhere than 0 or 1 is more likely years or ages, one row each.
_LEAST_COUNTED, _LONG_RUN = 10, 200
# Such as C123 or A/5 21171, but not an amount in a currency, such as CAD 500.
_CODE, _AMOUNT = r"^\s*[A-Z][A-Z0-9./ _-]*[0-9][A-Z]*\s*$", r"^\s*[A-Z]{3} ?[0-9.]+\s*$"
# Fewer different codes than this, in number or as a share of the cells, may be slips.
_LEAST_CODES, _LEAST_CODE_SHARE = 3, 0.05
_SERIAL_DAYS = (15_000, 60_000)  # From 1941 to 2064.
_NAMED_AS_DATE = re.compile(r"(?i:(^|[\W_])date|date$|_(at|on)$)|Date|日期|时间")
_NAMED_AS_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(unnamed: ?\d+|row[\W_]?(names?|number|no|id)|seqn)$)"
    r"|[a-z]I[Dd]$|[\u4e00-\u9fff](?i:id)$|(编|序|学|工|账|帐|单|卡|证|流水|住院|病案|病历|客户|手机)号码?$"
)


def unfit_reason(table: Table, name: str, *, is_alone: bool) -> Unfit | None:
    """Why a column is left out, if it is. This never raises a column's fault: only using the column does.

    A lone column that counts the rows is kept, since it is all that there is to predict from.
    """
    kind = table.types[name].kind
    column = table.frame[name]
    if kind == "date":
        return "date"
    if kind == "text" and name not in table.faults:
        return _unfit_text(column)
    if kind != "boolean" and _NAMED_AS_IDENTIFIER.search(name.strip()):
        return "identifier"
    if is_compound(column.dtype):
        return None if column.count() else "empty"
    if name in table.faults:
        return _unfit_text(column) if _mixes_digits_and_codes(column) else None
    if ((first := column[0]) is None or first != first) and np.isnan(numbers_of(column)).all():
        return "empty"
    return "identifier" if not is_alone and _counts_rows(column) else None


def left_out_findings(unfit: dict[str, Unfit]) -> list[Finding]:
    names = {why: [name for name in unfit if unfit[name] == why] for why in dict.fromkeys(unfit.values())}
    return [
        Finding("column_left_out", "warning" if reason == "free_text" else "info", columns, variant=reason)
        for reason, columns in names.items()
    ]


def doubt_findings(numbers: list[pl.Series], named: set[str], *, is_binned: bool) -> list[Finding]:
    """On columns that are fitted as straight lines, but may not be quantities."""
    coded = [column.name for column in numbers if not is_binned and _may_be_codes(column)]
    serial = [column.name for column in numbers if column.name not in named and _may_be_serial_date(column)]
    findings = [Finding("possible_codes", "info", coded), Finding("possible_dates", "warning", serial)]
    return [finding for finding in findings if finding.columns]


def _glance(column: pl.Series) -> pl.Series:
    return column if len(column) <= _GLANCE else column.gather_every(len(column) // _GLANCE + 1)


def _mixes_digits_and_codes(texts: pl.Series) -> bool:
    """Tells ticket numbers, many of which have a prefix, from a quantity with slips, limits or units."""
    cells = _glance(texts).drop_nulls()
    if cells.str.contains(r"^[\s-]*[0-9]*[.,][0-9]+\s*$").any():
        return False
    others = cells.filter(~cells.str.contains(r"^\s*[0-9]+\s*$")).unique()
    codes = (others.str.contains(_CODE) & ~others.str.contains(_AMOUNT)).sum()
    return codes >= max(_LEAST_CODES, _LEAST_CODE_SHARE * len(cells), len(others) / 2)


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
    is_long = texts.str.len_bytes().to_numpy().mean() > _PROSE_BYTES
    if is_long or texts.str.count_matches(r"\S\s+\S").to_numpy().mean() >= _PROSE_GAPS:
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
    if count < _LEAST_COUNTED or len(_whole_numbers(column)) < min(count, _GLANCE // 2):
        return False
    values = numbers_of(column)
    low = values.min()
    is_run = values.max() - low == count - 1 and (low in (0, 1) or count > _LONG_RUN)
    return bool(is_run and column.n_unique() == count)


def _may_be_codes(column: pl.Series) -> bool:
    """Whether it holds a few single digits that each recur, as answers to a questionnaire do."""
    distinct = _whole_numbers(column)
    return bool(3 <= len(distinct) <= min(8, len(column) / 5) and distinct[0] >= 0 and distinct[-1] <= 9)


def _may_be_serial_date(column: pl.Series) -> bool:
    """Spreadsheets count days from 1900, and show the count when a cell loses its format."""
    is_named = column.dtype.is_numeric() and _NAMED_AS_DATE.search(column.name)
    return bool(is_named and _glance(column).drop_nans().is_between(*_SERIAL_DAYS).all())
