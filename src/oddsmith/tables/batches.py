"""Data larger than memory, read a batch at a time by the same rules as a whole table."""

import gzip
import io
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.tables.columns import LEADING_ZERO
from oddsmith.tables.delimited import Dialect, find_dialect, parse_rows
from oddsmith.tables.frames import frame_cells
from oddsmith.tables.layout import data_cells
from oddsmith.tables.load import checked_request, file_cells, load_table, with_partitions
from oddsmith.tables.paths import check_unchanged, format_of_file, part_columns, part_paths, reading, stamp
from oddsmith.tables.table import Cells, Table
from oddsmith.tables.text_files import Text, text_pieces
from oddsmith.tables.typed import Request, typed_table
from oddsmith.tables.types import ColumnType, ReadOptions, option

__all__ = ["estimated_bytes", "part_paths", "table_batches"]

# Rows that have been read but not parsed: how to parse them depends on the batches before.
_Piece: TypeAlias = Callable[[Request], Cells]

_PROBED_BYTES = 1 << 18
_PROBED_ROWS = 1_000
# What a cell takes in polars: a number, or a view of a text.
_NUMBER_BYTES, _TEXT_BYTES = 8, 16
_WORKBOOK_GROWTH = 4


def estimated_bytes(data: Any) -> int | None:
    """Roughly the memory that the whole table would take; None when it is in memory already."""
    if isinstance(data, pl.LazyFrame):
        return int(data.select(pl.len()).collect().item() * _row_bytes(data.head(_PROBED_ROWS).collect()))
    paths = [path for path in part_paths(data) if path.is_file()]
    if not paths:
        return None
    largest = max(paths, key=stamp)
    with reading(largest.name):
        return int(_growth(largest) * sum(stamp(path)[0] for path in paths))


def _row_bytes(sample: pl.DataFrame) -> float:
    views = _TEXT_BYTES * sample.dtypes.count(pl.String())
    return max(sample.estimated_size() / max(sample.height, 1) + views, _NUMBER_BYTES * sample.width, 1)


def _growth(path: Path) -> float:
    """Bytes in memory for each byte of the file, judged from its start."""
    kind = format_of_file(path)
    if kind == "parquet":
        with _parquet(path) as file:
            return float(_parquet_row_bytes(file) * file.metadata.num_rows / stamp(path)[0])
    if kind not in ("text", "gzip"):
        return _WORKBOOK_GROWTH
    with path.open("rb") as file:
        head = (gzip.GzipFile(fileobj=file) if kind == "gzip" else file).read(4 * _PROBED_BYTES)
        return _text_growth(head) * len(head) / max(file.tell(), 1)


def _text_growth(head: bytes) -> float:
    cells = head.count(b"\n") + max(map(head.count, (b",", b";", b"\t", b"|", b" ")))
    letters = int(np.count_nonzero(np.frombuffer(head, np.uint8) >= ord("A")))
    return max(1.0, (_NUMBER_BYTES * cells + 2 * letters) / max(len(head), 1))


def table_batches(
    data: Any,
    options: ReadOptions | None = None,
    *,
    types: Mapping[str, ColumnType] | None = None,
    as_text: Collection[str] = (),
    batch_bytes: int = 64 << 20,
) -> Iterator[Table]:
    """Tables of about `batch_bytes` each, and always at least one.

    The first settles the columns and their types; a later one that contradicts it has a fault. What cannot
    be read in parts (a workbook, standard input, a frame in memory) comes whole.
    """
    request = checked_request(options, types, as_text)
    paths = part_paths(data)
    pieces: Iterator[tuple[str, bool, _Piece]]
    if isinstance(data, pl.LazyFrame):
        pieces = (("", True, piece) for piece in _lazy_pieces(data, batch_bytes))
    elif paths and all(path.is_file() for path in paths):
        pieces = _file_pieces(data, paths, request, batch_bytes)
    else:
        yield load_table(data, options, types=types, as_text=as_text)
        return
    yield from _tables(pieces, request, Path(data).name if paths else None)


def _tables(
    pieces: Iterator[tuple[str, bool, _Piece]], request: Request, source: str | None
) -> Iterator[Table]:
    """`pieces` come with the name of their file, and whether their rows are numbered afresh."""
    first: Table | None = None
    empty: Table | None = None
    settled, first_name = request, ""
    before = last = 0
    for name, afresh, piece in pieces:
        with reading(name or "the data"):
            cells = piece(settled)
            if first is not None:
                cells = _aligned(cells, part_columns(cells.frame.columns, first.frame.columns, first_name))
        before = last if afresh else before
        own = np.arange(1, cells.frame.height + 1) if cells.places is None else cells.places
        table = typed_table(replace(cells, places=own + before), settled, source)
        if not len(own):
            empty = table
            continue
        last = before + int(own[-1])
        if first is None:
            # Without its rows, which would otherwise stay in memory.
            columns = pl.DataFrame(schema=table.frame.schema)
            first, first_name = replace(table, frame=columns, cells=Cells(columns)), name
            settled = replace(request, types=table.types)
            yield table
        else:
            yield _checked(table, first, request)
    if first is None and empty is not None:
        yield empty


def _aligned(cells: Cells, headers: dict[str, str]) -> Cells:
    def aligned(frame: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame({name: frame[header] for name, header in headers.items()})

    return replace(cells, frame=aligned(cells.frame), original=lambda: aligned(cells.as_typed()))


def _checked(table: Table, first: Table, request: Request) -> Table:
    """Adds the faults that show only against the first batch, and drops the findings that it gave."""
    required = request.required(table.frame.columns)
    faults = dict(table.faults)
    for name in first.types.keys() - required.keys():
        if fault := _contradiction(table, first, name):
            faults[name] = fault
    findings = [finding for finding in table.cells.findings if finding not in first.findings]
    return replace(table, types=first.types, faults=faults, findings=findings)


def _contradiction(table: Table, first: Table, name: str) -> str | None:
    as_text = f"If the column holds categories, pass {option('text_columns', [name])}."
    if name in table.faults:
        return f"{table.faults[name]} Its type was settled by the first rows. {as_text}"
    texts, was, now = table.cells.frame[name], first.frame[name].dtype, table.frame[name].dtype
    if texts.dtype != pl.String or not was.is_numeric() or not now.is_numeric():
        return None
    if was.is_integer() and len(rows := texts.str.contains(LEADING_ZERO).arg_true()):
        return (
            f'Column "{name}" was read as numbers, but has the code "{texts[rows[0]]}" '
            f"(row {table.place(rows[0])}). {as_text} If not, pass {option('number_columns', [name])}."
        )
    mark = table.types[name].decimal
    if (
        was.is_float()
        and now.is_float()
        and mark != first.types[name].decimal
        and texts.str.contains(f"[{mark}]").any()
    ):
        return (
            f'Column "{name}" changes its decimal mark in the rows from {table.place(0)} on. Correct the '
            f"file, or pass {option('decimal', mark)} if that is the mark throughout."
        )
    return None


def _lazy_pieces(frame: pl.LazyFrame, batch_bytes: int) -> Iterator[_Piece]:
    with reading("the data"):
        sample = frame.head(_PROBED_ROWS).collect()
        yield partial(_held, sample.clear())
        rows = max(1, int(batch_bytes / _row_bytes(sample)))
        yield from (partial(_held, batch) for batch in frame.collect_batches(chunk_size=rows, lazy=True))


def _held(frame: pl.DataFrame, _: Request) -> Cells:
    return frame_cells(frame)


def _file_pieces(
    data: Any, paths: list[Path], request: Request, batch_bytes: int
) -> Iterator[tuple[str, bool, _Piece]]:
    versions = {path: stamp(path) for path in paths}
    for path in paths:
        with reading(path.name):
            kind = format_of_file(path)
            if kind == "parquet":
                pieces = _parquet_pieces(path, batch_bytes)
            elif kind in ("text", "gzip"):
                pieces = _text_pieces(path, kind == "gzip", request, batch_bytes)
            else:
                pieces = iter([partial(file_cells, path)])
            for number, piece in enumerate(pieces):
                check_unchanged(path, versions[path])
                afresh = number == 0 or kind == "parquet"
                yield path.name, afresh, partial(_partitioned, piece, path, data)
    for path, version in versions.items():
        check_unchanged(path, version)


def _partitioned(piece: _Piece, path: Path, data: Any, request: Request) -> Cells:
    return with_partitions(piece(request), path, data)


def _parquet(path: Path) -> Any:
    """Buffered, so that even one huge row group is read a page at a time."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return pq.ParquetFile(path, memory_map=False, pre_buffer=False, buffer_size=1 << 18)
    except pa.ArrowException as error:
        raise OddsmithError(str(error)) from error


def _parquet_row_bytes(file: Any) -> float:
    head = next(file.iter_batches(_PROBED_ROWS, use_threads=False), None)
    return _row_bytes(pl.DataFrame(head))


def _parquet_pieces(path: Path, batch_bytes: int) -> Iterator[_Piece]:
    with _parquet(path) as file:
        if not file.metadata.num_rows:
            yield partial(_held, pl.DataFrame(file.schema_arrow.empty_table()))
        for batch in file.iter_batches(max(1, int(batch_bytes / _parquet_row_bytes(file)))):
            yield partial(_held, pl.DataFrame(batch))


def _text_pieces(path: Path, packed: bool, request: Request, batch_bytes: int) -> Iterator[_Piece]:
    """Each piece must be parsed before the next is asked for, since rows are numbered as they are parsed."""
    file: IO[bytes] | io.BufferedIOBase
    with gzip.open(path) if packed else path.open("rb") as file:
        size = int(batch_bytes / _text_growth(file.read(_PROBED_BYTES)))
        file.seek(0)
        parser: _Parser | None = None
        for text, is_last in text_pieces(file, size, request.options):
            parser = parser or _Parser(find_dialect(text, request))
            yield partial(parser.parse, text, is_last)


class _Parser:
    """Carries the row and line numbers, and the columns in use, from one piece of a file to the next."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.rows, self.line = dialect.options.skip_rows, 1

    def parse(self, text: Text, is_last: bool, request: Request) -> Cells:
        dialect, options = self.dialect.requiring(request), self.dialect.options
        footer = options.footer_rows if is_last else 0
        skip = dialect.lines if self.line == 1 else 0
        cells = parse_rows(text, dialect, skip=skip, first_line=self.line, footer=footer or 0)
        height = cells.frame.height
        findings = text.findings + dialect.header.findings
        cells = replace(cells, places=np.arange(1, height + 1) + self.rows, findings=findings)
        cells = data_cells(cells, dialect.header, footer, part=self.line > 1 or not is_last)
        self.dialect = replace(self.dialect, header=replace(dialect.header, names=cells.frame.columns))
        self.rows += height
        self.line += text.line_count()
        return cells
