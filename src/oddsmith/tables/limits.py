"""Detection limits, such as `<5`, in a column of measurements."""

import math
from collections.abc import Sequence

import polars as pl

from oddsmith.tables.levels import label_of
from oddsmith.tables.spellings import plain_column

LIMIT_SIGN = r"^(<=|>=|=<|=>|[<>≤≥≦≧⩽⩾]) ?"
ANY_SIGN = "[<>≤≥≦≧⩽⩾＜＞﹤﹥]"
_CANONICAL_SIGNS = dict.fromkeys(["<=", "=<", "≦", "⩽"], "≤") | dict.fromkeys([">=", "=>", "≧", "⩾"], "≥")
_MOST_PLACES = 4


def limit_number(limit: str) -> float:
    """The number that stands for a limit: the nearest float past it, which no measurement is."""
    return math.nextafter(float(limit[1:]), -math.inf if is_lower(limit) else math.inf)


def is_lower(limit: str) -> bool:
    return limit[0] in "<≤"


def limit_spellings(limit: str) -> list[str]:
    """The usual ways of typing it, for formats that can only look text up."""
    signs = {"<": ["<", "＜"], ">": [">", "＞"], "≤": ["≤", "<=", "≦"], "≥": ["≥", ">=", "≧"]}[limit[0]]
    padded = [limit[1:], *(f"{float(limit[1:]):.{places}f}" for places in range(1, _MOST_PLACES + 1))]
    numbers = dict.fromkeys([*padded, *(number[1:] for number in padded if number.startswith("0."))])
    exact = [number for number in numbers if float(number) == float(limit[1:])]
    return [f"{sign}{space}{number}" for sign in signs for space in ("", " ") for number in exact]


def implied_limit(limit: str, known: Sequence[str]) -> str | None:
    """The limit itself if it is known, or else the nearest known one that it lies within: `<5` for `<3`."""
    sign = -1 if is_lower(limit) else 1
    alike = (other for other in known if is_lower(other) == is_lower(limit))
    wider = [other for other in alike if sign * limit_number(other) <= sign * limit_number(limit)]
    return limit if limit in known else max(wider, key=lambda other: sign * limit_number(other), default=None)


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
