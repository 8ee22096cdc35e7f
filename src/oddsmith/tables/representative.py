"""Rows that stand for a table too large for memory when its columns' types are settled."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from oddsmith.arrays import Bools
from oddsmith.tables.joining import join_parts
from oddsmith.tables.limits import ANY_SIGN
from oddsmith.tables.table import Cells

_LEAST_ROWS = 10_000
_CELL_BYTES = 16
# A prime that rows seldom repeat by, so that the sample does not fall in step with a pattern.
_THINNING = 11
# A column with more ways of writing a value than this is words.
_MOST_SHAPES = 200


def representative_rows(batches: Iterable[Cells], memory: int) -> Cells:
    """Evenly spaced rows, which keep each column's proportions, and the first row with each shape of cell."""
    shapes: dict[str, set[str]] = defaultdict(set)
    kept: list[tuple[Cells, Bools]] = []
    step = 1
    for cells in batches:
        is_new = np.zeros(cells.frame.height, np.bool_)
        for column in cells.frame.get_columns():
            is_new[_new_shapes(column, shapes[column.name])] = True
        kept.append(_thin(cells, is_new, step))
        most = max(_LEAST_ROWS, memory // (_CELL_BYTES * max(cells.frame.width, 1)))
        while sum(np.count_nonzero(~is_new) for _, is_new in kept) > most:
            step *= _THINNING
            kept = [_thin(cells, is_new, step) for cells, is_new in kept]
    return replace(join_parts([cells for cells, _ in kept]), is_sample=step > 1)


def _thin(cells: Cells, is_new: Bools, step: int) -> tuple[Cells, Bools]:
    rows = np.flatnonzero(is_new | (cells.row_numbers % step == 0))
    thinned = cells.take(rows)
    verbatim = _detach(thinned.verbatim())
    return replace(thinned, frame=_detach(thinned.frame), original=lambda: verbatim), is_new[rows]


def _detach(frame: pl.DataFrame) -> pl.DataFrame:
    """Gathered text holds on to the whole batch's buffers, unless it is copied."""
    texts = (column for column in frame.get_columns() if column.dtype == pl.String)
    return frame.with_columns(pl.Series(column.name, column.to_list(), pl.String) for column in texts)


def _new_shapes(column: pl.Series, known: set[str]) -> list[int]:
    """The first row of each shape that is not yet `known`, to which it is added."""
    if len(known) >= _MOST_SHAPES or not column.count():
        return []
    if column.dtype != pl.String:
        present = column.is_not_nan() if column.dtype.is_float() else column.is_not_null()
        return present.arg_true().head(1).to_list()
    rows = column.arg_unique()
    shapes = _shapes(column.gather(rows))
    firsts = shapes.is_first_distinct() & ~shapes.is_in(known).fill_null(True)
    room = _MOST_SHAPES - len(known)
    known.update(shapes.filter(firsts).head(room))
    return rows.filter(firsts).head(room).to_list()


def _shapes(texts: pl.Series) -> pl.Series:
    """Digits are blurred, but for what bears on a type: a leading zero, a day past 12, three digits, a limit."""
    blurred = (
        texts.str.replace_all("([0-9.,])0", "${1}1")
        .str.replace_all(r"\b(1[3-9]|[23][0-9])\b", "D")
        .str.replace_all("[1-9][0-9]{3,}", "9999")
        .str.replace_all("[1-9]", "9")
        .str.replace_all("90", "99")
    )
    return texts.zip_with(texts.str.contains(ANY_SIGN).fill_null(False), blurred)
