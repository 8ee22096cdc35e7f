"""Tables written for people to open: CSV, TSV, Excel and Parquet."""

import codecs
import datetime as dt
import io
import math
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.files import FilePath, atomic_write
from oddsmith.tables.formula_text import escape_formulas
from oddsmith.tables.levels import is_compound
from oddsmith.tables.numbers import numbers_from
from oddsmith.tables.table import Table
from oddsmith.tables.text_columns import LEADING_ZERO
from oddsmith.threads import map_in_order

TABLE_FORMATS = (".csv", ".tsv", ".xlsx", ".parquet")
FORMATS_WITH_NUMBERS = (".xlsx", ".parquet")
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS, _EXCEL_DIGITS = 1_048_576, 16_384, 32_767, 15
# Small pieces use the same memory again, which is faster than touching new pages.
_CELLS_AT_ONCE, _LEAST_ROWS_AT_ONCE = 400_000, 2000
_CODE = f"{LEADING_ZERO}|^[0-9]{{{_EXCEL_DIGITS + 1}}}"


def input_columns(table: Table, path: FilePath) -> pl.DataFrame:
    """The user's columns for an output file: as typed, but plain numbers are numbers where a format has them."""
    verbatim = table.cells.verbatim()
    if Path(path).suffix.lower() not in FORMATS_WITH_NUMBERS:
        return verbatim
    columns = []
    for texts in verbatim.get_columns():
        if texts.dtype == pl.String and table.types[texts.name].kind == "number":
            values = numbers_from(texts)
            if values.count() == texts.count() and not texts.str.contains(_CODE).any():
                columns.append(values)
    return verbatim.with_columns(columns)


def write_table(batches: Iterable[pl.DataFrame], path: FilePath) -> None:
    """Write frames as one table, in the format of the extension; "-" is CSV on standard output."""
    if str(path) == "-":
        sys.stdout.flush()
        _write_rows(batches, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    suffix = Path(path).suffix.lower()
    if suffix not in TABLE_FORMATS:
        raise OddsmithError("unknown_table_format", path=str(path), suffixes=TABLE_FORMATS)
    with atomic_write(path) as scratch:
        if suffix == ".parquet":
            _write_parquet(iter(batches), scratch)
        elif suffix == ".xlsx":
            _write_workbook(batches, scratch)
        else:
            _write_delimited(batches, scratch, "," if suffix == ".csv" else "\t")


def _write_delimited(batches: Iterable[pl.DataFrame], path: Path, separator: str) -> None:
    with path.open("w+b") as file:
        if _write_rows(batches, file, separator):
            return
        # Excel takes a file without a mark to be in the local code page.
        with tempfile.TemporaryFile(dir=path.parent) as content:
            file.seek(0)
            shutil.copyfileobj(file, content)
            file.seek(0)
            file.write(codecs.BOM_UTF8)
            content.seek(0)
            shutil.copyfileobj(content, file)


def _write_rows(batches: Iterable[pl.DataFrame], file: IO[bytes], separator: str) -> bool:
    """Returns whether all that was written is ASCII."""
    only_ascii = True
    for number, batch in enumerate(batches):
        header = [pl.DataFrame({"name": batch.columns}).transpose()] if number == 0 else []
        pieces = [*header, *batch.iter_slices(max(_LEAST_ROWS_AT_ONCE, _CELLS_AT_ONCE // batch.width))]
        for content in map_in_order(partial(_delimited, separator), pieces):
            only_ascii &= content.isascii()
            file.write(content)
    return only_ascii


def _delimited(separator: str, rows: pl.DataFrame) -> bytes:
    content = io.BytesIO()
    escaped = _flatten(rows).with_columns(escape_formulas(pl.col(pl.String)))
    escaped.write_csv(content, include_header=False, separator=separator)
    return content.getvalue()


def _flatten(frame: pl.DataFrame) -> pl.DataFrame:
    """Only what a cell can hold: categories, lists and objects become text, and NaN an empty cell."""

    def flatten(column: pl.Series) -> pl.Series:
        dtype = column.dtype
        if is_compound(dtype) or dtype == pl.Duration:
            texts = [None if cell is None else str(cell) for cell in column.to_list()]
            return pl.Series(texts, dtype=pl.String)
        if dtype in (pl.Enum, pl.Categorical):
            return column.cast(pl.String)
        return column.fill_nan(None) if dtype.is_float() else column

    return pl.DataFrame({column.name: flatten(column) for column in frame.get_columns()})


def _write_parquet(batches: Iterator[pl.DataFrame], path: Path) -> None:
    import pyarrow.parquet as pq

    first = next(batches, pl.DataFrame())
    if objects := [name for name, dtype in first.schema.items() if dtype == pl.Object]:
        raise OddsmithError("objects_in_parquet", column=objects[0])
    schema = first.head(0).to_arrow().schema
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for batch in chain([first], batches):
            writer.write_table(batch.to_arrow().cast(schema))


@contextmanager
def _open_workbook(path: Path) -> Iterator[Any]:
    """Unlike XlsxWriter's own context, it packs nothing after a failure, and leaves none of its scratch files."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        book = Workbook(path, {"constant_memory": True, "use_zip64": True, "tmpdir": folder})
        try:
            yield book
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
        finally:
            for sheet in book.worksheets():
                with suppress(OSError):  # The disk is still full.
                    sheet.row_data_fh.close()


def _write_workbook(batches: Iterable[pl.DataFrame], path: Path) -> None:
    with _open_workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        patterns = {dt.date: "yyyy-mm-dd", dt.datetime: "yyyy-mm-dd hh:mm:ss"}
        formats = {kind: book.add_format({"num_format": pattern}) for kind, pattern in patterns.items()}
        bold = book.add_format({"bold": True})
        written = 0
        for batch in map(_flatten, batches):
            _check_excel_limits(batch, written)
            if not written:
                for column, name in enumerate(batch.columns):
                    sheet.set_column(column, column, min(max(len(name) + 2, 12), 40))
                    sheet.write_string(0, column, name, bold)
                written = 1
            for row, values in enumerate(batch.iter_rows(), written):
                for column, value in enumerate(values):
                    if value is not None:
                        _write_cell(sheet, row, column, value, formats)
            written += batch.height


def _check_excel_limits(batch: pl.DataFrame, written: int) -> None:
    if max(written, 1) + batch.height > _EXCEL_ROWS or batch.width > _EXCEL_COLUMNS:
        raise OddsmithError("excel_too_large", rows=_EXCEL_ROWS - 1, columns=_EXCEL_COLUMNS)
    for column in batch.get_columns():
        if column.dtype == pl.String and (column.str.len_chars() > _EXCEL_CHARACTERS).any():
            raise OddsmithError("excel_text_too_long", column=column.name, most=_EXCEL_CHARACTERS)


def _write_cell(sheet: Any, row: int, column: int, value: Any, formats: dict[type[dt.date], Any]) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, float) and math.isfinite(value):
        sheet.write_number(row, column, _AllDigits(value))
    elif isinstance(value, int) and abs(value) < 10**_EXCEL_DIGITS:
        sheet.write_number(row, column, value)
    elif isinstance(value, dt.date) and value.year > 1900 and not getattr(value, "tzinfo", None):
        sheet.write_datetime(row, column, value, formats[type(value)])
    else:
        sheet.write_string(row, column, str(value))


class _AllDigits(float):
    """XlsxWriter formats a number with 16 digits, and some need 17."""

    def __format__(self, _: str) -> str:
        return float.__repr__(self)
