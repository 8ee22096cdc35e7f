"""Excel workbooks: which sheet holds the data, and each cell as it is stored."""

import io
import logging
import zipfile
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.findings import Finding
from oddsmith.tables.headers import TOP_ROWS, data_cells, find_header
from oddsmith.tables.numbers import narrow
from oddsmith.tables.paths import check_unpacked
from oddsmith.tables.table import Cells, check_columns, match_names
from oddsmith.tables.typed import ReadRequest
from oddsmith.tables.types import ReadOptions

# A sheet with fewer cells than this share of the largest is a cover or a note.
_NOTE_SHARE = 0.25

# It warns of every empty column, which Python would print.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


def read_workbook(content: bytes, request: ReadRequest) -> Cells:
    import fastexcel

    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_unpacked(sum(member.file_size for member in archive.infolist()))
    try:
        book = fastexcel.read_excel(content)
        sheet, findings = _choose_sheet(book, request.options)
        cells = _sheet_cells(book, sheet, request.options)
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


def _sheet_cells(book: Any, sheet: Any, options: ReadOptions) -> Cells:
    check_columns(sheet.width)
    texts = sheet.to_polars()
    top = texts.head(TOP_ROWS + (options.header_row or 0)).fill_null("").rows()
    header = find_header(top, options)
    start = header.start + options.skip_rows
    texts = texts.slice(start)
    texts.columns = [header.name(column) for column in range(texts.width)]
    frame = _stored_cells(book, sheet.name, start, texts) if texts.height else texts
    places = np.arange(frame.height) + options.skip_rows + 1
    cells = Cells(frame, header.findings, places=places, typed_source=True)
    return data_cells(cells, header, options.footer_rows)


def _stored_cells(book: Any, sheet: str, start: int, texts: pl.DataFrame) -> pl.DataFrame:
    """Numbers, dates and booleans where a column has only those. fastexcel's text for a number is rounded."""
    stored = _load(book, sheet, skip_rows=start).to_polars().get_columns()
    floats: pl.DataFrame | None = None
    columns = []
    for position, (column, text) in enumerate(zip(stored, texts.get_columns(), strict=True)):
        if column.dtype == pl.String or column.count() < text.count():
            column = text
            if (rounded := text.str.contains(r"^-?(0|[0-9]+\.[0-9]+)$")).any():
                if floats is None:
                    floats = _load(book, sheet, skip_rows=start, dtypes="float").to_polars()
                exact = floats.to_series(position)
                changed = (rounded & (text.cast(pl.Float64, strict=False) != exact)).fill_null(False)
                column = exact.cast(pl.String).zip_with(changed, text)
        columns.append(narrow(column).alias(text.name))
    return pl.DataFrame(columns)
