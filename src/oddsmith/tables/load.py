"""Any data that a user may pass, as a `Table`."""

import io
import os
import sys
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack
from urllib.parse import unquote

import msgspec
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.files import FilePath
from oddsmith.messages import Message
from oddsmith.tables.arrow import read_parquet
from oddsmith.tables.delimited import read_delimited, read_delimited_file
from oddsmith.tables.frames import frame_cells
from oddsmith.tables.joining import join_parts
from oddsmith.tables.overrides import NO_OVERRIDES, check_options, read_options
from oddsmith.tables.paths import (
    Stamp,
    format_of,
    format_of_file,
    name_in_errors,
    part_columns,
    part_paths,
    unpack,
)
from oddsmith.tables.spellings import PADDING
from oddsmith.tables.statistics_files import read_statistics_file
from oddsmith.tables.table import Cells, Table
from oddsmith.tables.text_files import Text
from oddsmith.tables.typed import ReadRequest, typed_table
from oddsmith.tables.types import ColumnType, ReadKeywords, ReadOptions
from oddsmith.tables.workbooks import read_workbook
from oddsmith.threads import map_threaded

_MOST_FAULTS_SHOWN = 5


def read(path: FilePath, **overrides: Unpack[ReadKeywords]) -> pl.DataFrame:
    """Returns a file as a polars frame of numbers, trimmed text, booleans and dates, with null for missing.

    Args:
        path: A file, a glob, a folder of parts, or "-" for standard input.
        **overrides: Any field of `ReadOptions`, such as `encoding`, `separator`, `sheet` or `header_row`.

    Raises:
        OddsmithError: When the file, or any column of it, cannot be read safely.

    Examples:
        >>> patients = oddsmith.read("heart_disease.csv", missing_values=["?"])
    """
    table = load_table(path, read_options(overrides))
    if faults := list(table.faults.values()):
        lines = [Message("tables.fault_line", fault=fault) for fault in faults[:_MOST_FAULTS_SHOWN]]
        raise faults[0] if len(faults) == 1 else OddsmithError("faulty_columns", *lines, count=len(faults))
    texts = table.frame.select(pl.col(pl.String)).get_columns()
    floats = pl.col(pl.Float32, pl.Float64).fill_nan(None)
    return table.frame.with_columns(*map_threaded(_trim_texts, texts), floats)


def _trim_texts(texts: pl.Series) -> pl.Series:
    """Tried on the distinct values first, since most columns have few and need nothing."""

    def trim(cells: pl.Series) -> pl.Series:
        spaced = cells.str.normalize("NFC").str.replace_all("\xa0", " ", literal=True)
        return spaced.str.strip_chars(PADDING).replace("", None)

    distinct = texts.unique()
    return texts if len(distinct) < len(texts) / 2 and trim(distinct).equals(distinct) else trim(texts)


def read_request(
    options: ReadOptions | None, types: Mapping[str, ColumnType] | None, as_text: Collection[str]
) -> ReadRequest:
    checked = read_options(msgspec.structs.asdict(options)) if options else NO_OVERRIDES
    return ReadRequest(checked, types or {}, as_text)


def load_table(
    data: Any,
    options: ReadOptions | None = None,
    *,
    types: Mapping[str, ColumnType] | None = None,
    as_text: Collection[str] = (),
) -> Table:
    """Read `data`: a path, "-", a glob or folder, a frame, a dict, a list of dicts or a `Table`.

    `types`, as a model stored them, decide how those columns are read. Columns in `as_text` stay as typed.
    """
    request = read_request(options, types, as_text)
    if isinstance(data, Table):
        return _retype(data, request)
    if not isinstance(data, str | os.PathLike):
        check_options(request.options, "frame")
        return typed_table(frame_cells(data, request), request, None)
    if data == "-":
        with name_in_errors(Message("tables.standard_input")):
            cells = _bytes_cells(sys.stdin.buffer.read(), request)
        return typed_table(cells, request, None)
    paths = part_paths(data)
    parts = [with_partitions(file_cells(path, request), path, data) for path in paths]
    cells = parts[0] if len(parts) == 1 else _join_files(parts, paths)
    return typed_table(cells, request, Path(data).name)


def _retype(table: Table, request: ReadRequest) -> Table:
    required = request.required_types(table.frame.columns)
    if all(table.types[name].kind == required[name].kind and name not in table.faults for name in required):
        return table
    cells = replace(table.cells, frame=table.cells.verbatim()[list(required)])
    words = {name: found for name, found in request.missing_words(table.types).items() if name in required}
    options = msgspec.structs.replace(
        request.options, text_columns=(), number_columns=(), missing_values=words
    )
    new = typed_table(cells, ReadRequest(options, required, ()), table.source)
    faults = {name: fault for name, fault in table.faults.items() if name not in required}
    frame = table.frame.with_columns(new.frame.get_columns())
    return replace(table, frame=frame, types=table.types | new.types, faults=faults | new.faults)


def file_cells(path: Path, request: ReadRequest) -> Cells:
    with name_in_errors(path.name):
        kind = format_of_file(path) if path.is_file() else None  # A pipe can be read only once.
        if kind and kind != "gzip":
            check_options(request.options, kind)
        if kind == "statistics":
            return read_statistics_file(path, request)
        if kind == "parquet":
            return read_parquet(Stamp.of(path).read(), request)
        if kind == "text":
            return read_delimited_file(Stamp.of(path), request)
        return _bytes_cells(Stamp.of(path).read() if kind else path.read_bytes(), request)


def _bytes_cells(content: bytes, request: ReadRequest) -> Cells:
    if format_of("", content) == "gzip":
        content = unpack(io.BytesIO(content))
    check_options(request.options, kind := format_of("", content))
    if kind == "workbook":
        return read_workbook(content, request)
    if kind == "parquet":
        return read_parquet(content, request)
    return read_delimited(Text(content), request)


def with_partitions(cells: Cells, path: Path, data: FilePath) -> Cells:
    """Adds the columns that Spark and Hive keep only in the names of folders, such as year=2024."""
    folders = [folder for folder in path.parent.parts if "=" in folder and folder not in Path(data).parts]
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders)
    values = ((name, None if value == "__HIVE_DEFAULT_PARTITION__" else value) for name, value in pairs)
    columns = [pl.lit(value, pl.String).alias(name) for name, value in values if name not in cells.frame]
    return cells.map_frames(lambda frame: frame.with_columns(columns)) if columns else cells


def _join_files(parts: list[Cells], paths: list[Path]) -> Cells:
    names, aligned, last = parts[0].frame.columns, [], 0
    for path, part in zip(paths, parts, strict=True):
        with name_in_errors(path.name):
            part = part.with_headers(part_columns(part.frame.columns, names, paths[0].name))
        aligned.append(replace(part, places=part.row_numbers + last))
        last = aligned[-1].row_numbers.max(initial=last)
    with name_in_errors(Message("tables.the_data")):
        return join_parts(aligned)
