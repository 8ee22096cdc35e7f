"""Text that a spreadsheet would run as a formula: its apostrophe in a CSV file, and the way back."""

import polars as pl

from oddsmith.tables.table import Cells

# Each matches text that has apostrophes in front already, so that one can always be taken off again.
_FORMULA = r"^'*(?:[\t\r]|\s*[-=+@＝＋－＠])"
# Signed numbers, and the dashes that stand for a missing one, cannot run anything.
_HARMLESS = r"^'*\s*(?:[-+][$€£¥]?[0-9.,][0-9.,' ]*(?:[eE][-+]?[0-9]+)?\s?[%€]?|-+|\+|-inf)\s*$"
# Every file of scores has these columns. In any other file an apostrophe is the user's own.
_SCORE_COLUMNS = ("decision", "notes")


def _could_run(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)


def escape_formulas(text: pl.Expr) -> pl.Expr:
    return pl.when(_could_run(text)).then(text.str.replace("^", "'")).otherwise(text)


def _unescape(text: pl.Expr) -> pl.Expr:
    return pl.when(_could_run(text)).then(text.str.strip_prefix("'")).otherwise(text)


def restore_formulas(cells: Cells) -> Cells:
    """The cells as they were before they were written with their scores."""
    headers = cells.frame.columns
    if cells.separator is None or not all(name in headers for name in _SCORE_COLUMNS):
        return cells
    names = pl.select(_unescape(pl.lit(pl.Series(headers)))).to_series()
    renamed = dict(zip(headers, names, strict=True)) if names.is_unique().all() else {}
    return cells.map_frames(lambda frame: frame.with_columns(_unescape(pl.col(pl.String))).rename(renamed))
