"""Any data that a user may pass, as a `Table`."""

import csv
import io
import os
import sys
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec
import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.files import FilePath
from oddsmith.tables.delimited import read_delimited
from oddsmith.tables.frames import frame_cells
from oddsmith.tables.paths import format_of, format_of_file, part_columns, part_paths, reading, unpacked
from oddsmith.tables.spellings import PADDING
from oddsmith.tables.statistics_files import read_statistics_file
from oddsmith.tables.table import Cells, Table
from oddsmith.tables.text_files import Text, as_utf8, text_of_file
from oddsmith.tables.typed import Request, typed_table
from oddsmith.tables.types import ColumnType, ReadOptions
from oddsmith.tables.workbooks import read_workbook
from oddsmith.threads import each

_NO_OVERRIDES = ReadOptions()


def read(path: FilePath, **overrides: Any) -> pl.DataFrame:
    """A file as a typed polars frame, with text trimmed and null for missing values.

    Args:
        path: A file, a glob, a folder of parts, or "-" for standard input.
        **overrides: Any field of `ReadOptions`, such as `encoding`, `separator`, `sheet` or `header_row`.

    Raises:
        OddsmithError: When the file, or any column of it, cannot be read safely.
    """
    table = load_table(path, read_options(overrides))
    if table.faults:
        raise OddsmithError("\n".join(list(table.faults.values())[:5]))
    texts = table.frame.select(pl.col(pl.String)).get_columns()
    return table.frame.with_columns(*each(_trimmed, texts), pl.col(pl.Float32, pl.Float64).fill_nan(None))


def _trimmed(texts: pl.Series) -> pl.Series:
    """Tried on the distinct values first, since most columns have few and need nothing."""

    def trim(own: pl.Series) -> pl.Series:
        spaced = own.str.normalize("NFC").str.replace_all("\xa0", " ", literal=True)
        return spaced.str.strip_chars(PADDING).replace("", None)

    distinct = texts.unique()
    return texts if len(distinct) < len(texts) / 2 and trim(distinct).equals(distinct) else trim(texts)


def read_options(overrides: Mapping[str, Any]) -> ReadOptions:
    """Keywords checked and made into options. A single word or number may stand for a list of one."""
    fields = {name: value for name, value in overrides.items() if value is not None}
    for name, value in fields.items():
        if name not in ReadOptions.__struct_fields__:
            raise unknown_name("reading_option", name, ReadOptions.__struct_fields__)
        if getattr(_NO_OVERRIDES, name) == ():
            several = isinstance(value, Collection) and not isinstance(value, str)
            fields[name] = [str(item) for item in (value if several else [value]) if item is not None]
    try:
        options = msgspec.convert(fields, ReadOptions)
        "".encode(options.encoding or "utf-8")
    except (msgspec.ValidationError, LookupError) as error:
        raise OddsmithError(f"A reading option is not valid: {str(error).replace('$.', '')}.") from error
    for name in ("header_row", "skip_rows", "footer_rows"):
        if (getattr(options, name) or 0) < 0:
            raise OddsmithError(f"{name} cannot be negative.")
    return options


def checked_request(
    options: ReadOptions | None, types: Mapping[str, ColumnType] | None, as_text: Collection[str]
) -> Request:
    checked = read_options(msgspec.structs.asdict(options)) if options else _NO_OVERRIDES
    return Request(checked, types or {}, as_text)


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
    request = checked_request(options, types, as_text)
    if isinstance(data, Table):
        return _retyped(data, request)
    if not isinstance(data, str | os.PathLike):
        return typed_table(frame_cells(data), request, None)
    if data == "-":
        with reading("standard input"):
            cells = _bytes_cells(sys.stdin.buffer.read(), request)
        return typed_table(cells, request, None)
    paths = part_paths(data)
    parts = [with_partitions(file_cells(path, request), path, data) for path in paths]
    cells = parts[0] if len(parts) == 1 else _joined_parts(parts, paths)
    return typed_table(cells, request, Path(data).name)


def _retyped(table: Table, request: Request) -> Table:
    required = request.required(table.frame.columns)
    if all(
        table.types[name].kind == wanted.kind and name not in table.faults
        for name, wanted in required.items()
    ):
        return table
    cells = replace(table.cells, frame=table.as_typed()[list(required)])
    options = msgspec.structs.replace(request.options, text_columns=(), number_columns=())
    new = typed_table(cells, Request(options, required, ()), table.source)
    faults = {name: fault for name, fault in table.faults.items() if name not in required}
    frame = table.frame.with_columns(new.frame.get_columns())
    return replace(table, frame=frame, types=table.types | new.types, faults=faults | new.faults)


def file_cells(path: Path, request: Request) -> Cells:
    with reading(path.name):
        if not path.is_file():  # A pipe, which can be read only once.
            return _bytes_cells(path.read_bytes(), request)
        match format_of_file(path):
            case "statistics":
                return read_statistics_file(path, request)
            case "parquet":
                return frame_cells(pl.read_parquet(path, glob=False))
            case "text":
                return _text_cells(text_of_file(path), request)
            case _:
                return _bytes_cells(path.read_bytes(), request)


def _bytes_cells(content: bytes, request: Request) -> Cells:
    if format_of("", content) == "gzip":
        content = unpacked(io.BytesIO(content))
    match format_of("", content):
        case "workbook":
            return read_workbook(content, request)
        case "parquet":
            return frame_cells(pl.read_parquet(content))
        case _:
            return _text_cells(Text(content), request)


def _text_cells(text: Text, request: Request) -> Cells:
    try:
        with as_utf8(text, request.options.encoding) as decoded:
            return read_delimited(decoded, request)
    except csv.Error as error:
        raise OddsmithError(f"It does not look like a table ({error}).") from error


def with_partitions(cells: Cells, path: Path, data: FilePath) -> Cells:
    """Adds the columns that Spark and Hive keep only in the names of folders, such as year=2024."""
    named = set(Path(data).parts)
    pairs = (
        map(unquote, folder.split("=", 1))
        for folder in path.parent.parts
        if "=" in folder and folder not in named
    )
    columns = [
        pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String).alias(name)
        for name, value in pairs
        if name not in cells.frame.columns
    ]
    if not columns:
        return cells
    return replace(
        cells,
        frame=cells.frame.with_columns(columns),
        original=lambda: cells.as_typed().with_columns(columns),
    )


def _joined_parts(parts: list[Cells], paths: list[Path]) -> Cells:
    """Parts are joined before their columns are typed, so that all of them are read in one way."""
    headers = []
    for path, part in zip(paths, parts, strict=True):
        with reading(path.name):
            headers.append(part_columns(part.frame.columns, parts[0].frame.columns, paths[0].name))

    def aligned(frames: list[pl.DataFrame]) -> list[pl.DataFrame]:
        pairs = zip(frames, headers, strict=True)
        return [
            pl.DataFrame({name: frame[own[name]] for name in parts[0].frame.columns}) for frame, own in pairs
        ]

    def original() -> pl.DataFrame:
        return pl.concat(aligned([part.as_typed() for part in parts]), how="vertical_relaxed")

    frames = aligned([part.frame for part in parts])
    alike = all(frame.schema == frames[0].schema for frame in frames)
    findings = {msgspec.json.encode(finding): finding for part in parts for finding in part.findings}
    marks = {part.decimal for part in parts} - {None}
    return replace(
        parts[0],
        frame=pl.concat(frames) if alike else original(),
        findings=list(findings.values()),
        original=original,
        places=_running_places(parts),
        decimal=marks.pop() if marks else None,
    )


def _running_places(parts: list[Cells]) -> Any:
    places, before = [], 0
    for part in parts:
        own = np.arange(1, part.frame.height + 1) if part.places is None else part.places
        places.append(own + before)
        before += int(own[-1]) if len(own) else 0
    return np.concatenate(places)
