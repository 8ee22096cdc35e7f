"""Excel workbooks: which sheet holds the data, and each cell as it is stored."""

import logging
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Ints
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.findings import Finding
from oddsmith.tables.headers import TOP_ROWS, data_cells, find_header
from oddsmith.tables.numbers import narrow
from oddsmith.tables.table import Cells, check_columns, match_names
from oddsmith.tables.typed import ReadRequest
from oddsmith.tables.types import ReadOptions
from oddsmith.tables.xlsx_archive import MergedRange, inspect_archive

# A sheet with fewer cells than this share of the largest is a cover or a note.
_NOTE_SHARE = 0.25

# It warns of every empty column, which Python would print.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


def read_workbook(content: bytes, request: ReadRequest) -> Cells:
    import fastexcel

    merged: dict[str, list[MergedRange]] = {}
    if content.startswith(b"PK"):
        content, merged = inspect_archive(content)
    try:
        book = fastexcel.read_excel(content)
        sheet, findings = _choose_sheet(book, request.options)
        cells = _sheet_cells(book, sheet, merged.get(sheet.name, []), request.options)
    except fastexcel.FastExcelError as error:
        raise OddsmithError("workbook_unreadable", reason=str(error).splitlines()[0]) from error
    return replace(cells, findings=findings + cells.findings)


def _load(book: Any, sheet: str | int, **settings: Any) -> Any:
    return book.load_sheet(sheet, header_row=None, schema_sample_rows=None, **settings)


def _choose_sheet(book: Any, options: ReadOptions) -> tuple[Any, list[Finding]]:
    """The sheet that was asked for; else the first visible one, unless it is a mere note beside a table."""
    names: list[str] = book.sheet_names
    if (wanted := options.sheet) is not None:
        numbered = {str(number): name for number, name in enumerate(names, 1)}
        if str(wanted) == "0" and "0" not in names:
            raise OddsmithError("sheet_zero")
        name = match_names([wanted], names).get(wanted) if isinstance(wanted, str) else None
        if not (name := name or numbered.get(str(wanted))):
            raise unknown_name("sheet", str(wanted), names)
        return _load(book, name, skip_rows=0, dtypes="string"), []
    sheets = [_load(book, name, skip_rows=0, dtypes="string") for name in names]
    filled = [sheet for sheet in sheets if sheet.height and sheet.visible == "visible"] or sheets[:1]
    largest = max(sheet.height * sheet.width for sheet in filled)
    chosen = next(sheet for sheet in filled if sheet.height * sheet.width >= _NOTE_SHARE * largest)
    others = [sheet.name for sheet in filled if sheet is not chosen]
    values = {"sheet": chosen.name, "others": others}
    return chosen, [Finding("sheet", "warning", [], values)] if others else []


def _sheet_cells(book: Any, sheet: Any, merged: list[MergedRange], options: ReadOptions) -> Cells:
    check_columns(sheet.width)
    texts = sheet.to_polars()
    top = texts.head(TOP_ROWS + (options.header_row or 0)).fill_null("").rows()
    header = find_header(top, options)
    start = header.start + options.skip_rows
    texts = texts.slice(start)
    texts.columns = [header.name(column) for column in range(texts.width)]
    frame, stored_numbers = _stored_cells(book, sheet.name, start, texts) if texts.height else (texts, {})
    places = np.arange(frame.height) + options.skip_rows + 1
    cells = Cells(frame, header.findings, places=places, typed_source=True, stored_numbers=stored_numbers)
    names = {column.absolute_index: header.name(column.index) for column in sheet.selected_columns}
    return data_cells(_fill_merged(cells, merged, names, start), header, options.footer_rows)


def _fill_merged(cells: Cells, merged: list[MergedRange], names: dict[int, str], start: int) -> Cells:
    """A cell that is merged down several rows of data shows its value in each, but stores it in the first."""
    sources: dict[str, Ints] = {}
    for column, first, last in merged:
        if first >= start and column in names:
            rows = sources.setdefault(names[column], np.arange(cells.frame.height))
            rows[first - start : last - start + 1] = first - start
    if not sources:
        return cells
    frame = cells.frame.with_columns(cells.frame[name].gather(rows) for name, rows in sources.items())
    stored = {
        name: mask[sources[name]] if name in sources else mask for name, mask in cells.stored_numbers.items()
    }
    finding = Finding("merged_cells", "info", list(sources))
    return replace(cells, frame=frame, stored_numbers=stored, findings=[*cells.findings, finding])


def _stored_cells(
    book: Any, sheet: str, start: int, texts: pl.DataFrame
) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    """Numbers, dates and booleans where a column has only those, and which cells of the others are numbers."""
    stored = _load(book, sheet, skip_rows=start).to_polars().get_columns()
    loaded = cache(lambda dtype: _load(book, sheet, skip_rows=start, dtypes=dtype).to_polars())
    columns, stored_numbers = [], {}
    for position, (column, text) in enumerate(zip(stored, texts.get_columns(), strict=True)):
        if column.dtype == pl.String or column.count() < text.count():
            column = text
            if (rounded := text.str.contains(r"^-?(0|[0-9]+\.[0-9]+)$")).any():
                # fastexcel's text for a number is rounded. Only a stored number has a truth value.
                exact = loaded("float").to_series(position)
                changed = (rounded & (text.cast(pl.Float64, strict=False) != exact)).fill_null(False)
                column = exact.cast(pl.String).zip_with(changed, text)
                stored_numbers[text.name] = loaded("boolean").to_series(position).is_not_null()
        columns.append(narrow(column).alias(text.name))
    return pl.DataFrame(columns), stored_numbers
