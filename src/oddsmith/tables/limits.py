"""Detection limits, such as `<5`, in a column of measurements."""

import math

import polars as pl

from oddsmith.tables.levels import label_of
from oddsmith.tables.spellings import plain_column

LIMIT_SIGN = r"^(<=|>=|=<|=>|[<>≤≥≦≧⩽⩾]) ?"
ANY_SIGN = "[<>≤≥≦≧⩽⩾＜＞﹤﹥]"
_CANONICAL_SIGNS = dict.fromkeys(["<=", "=<", "≦", "⩽"], "≤") | dict.fromkeys([">=", "=>", "≧", "⩾"], "≥")


def limit_number(limit: str) -> float:
    """The number that stands for a limit: the nearest float past it, which no measurement is."""
    return math.nextafter(float(limit[1:]), -math.inf if limit[0] in "<≤" else math.inf)


def split_signs(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's sign, one of < > ≤ ≥ or null, and the cell without it."""
    rows = texts.str.contains(ANY_SIGN).arg_true()
    signs = texts.clear(len(texts))
    if rows.is_empty():
        return signs, texts
    cells = plain_column(texts.gather(rows))
    found = cells.str.extract(LIMIT_SIGN).replace(_CANONICAL_SIGNS)
    return signs.scatter(rows, found), texts.clone().scatter(rows, cells.str.replace(LIMIT_SIGN, ""))


def limit_texts(signs: pl.Series, numbers: pl.Series) -> pl.Series:
    """The canonical text, such as `<5`, of each row that has a sign; null for the others."""
    bounds = numbers.cast(pl.Float64).zip_with(signs.is_not_null(), pl.Series([None], dtype=pl.Float64))
    names = {bound: label_of(bound) for bound in bounds.drop_nulls().unique() if math.isfinite(bound)}
    return signs + bounds.replace_strict(names, default=None, return_dtype=pl.String).cast(pl.String)
