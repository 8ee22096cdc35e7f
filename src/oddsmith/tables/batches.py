"""Data larger than memory, read a batch at a time by the same rules as a whole table."""

import gzip
import io
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain, groupby
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.tables.delimited import Dialect, find_dialect, parse_rows
from oddsmith.tables.frames import frame_cells
from oddsmith.tables.headers import data_cells
from oddsmith.tables.load import checked_request, file_cells, load_table, with_partitions
from oddsmith.tables.paths import check_unchanged, format_of_file, part_columns, part_paths, reading, stamp
from oddsmith.tables.table import Cells, Table
from oddsmith.tables.text_columns import LEADING_ZERO
from oddsmith.tables.text_files import Text, text_pieces
from oddsmith.tables.typed import Request, typed_table
from oddsmith.tables.types import ColumnType, ReadOptions, option

# Rows that have been read but not parsed: how to parse them depends on the batches before.
_Piece: TypeAlias = Callable[[Request], Cells]
Stamps: TypeAlias = dict[Path, tuple[int, int]]

_PROBED_BYTES = 1 << 18
_PROBED_ROWS = 1_000
# What a cell takes in polars: a number, or a view of a text.
_NUMBER_BYTES, _TEXT_BYTES = 8, 16
_WORKBOOK_GROWTH = 4
# Each share is a task in every pass over the rows, and a task has a cost of its own.
_BATCHES_IN_A_SHARE = 4


@dataclass(frozen=True)
class _First:
    """What the first batch settled, and the name of its file."""

    name: str
    dtypes: dict[str, pl.DataType]
    types: dict[str, ColumnType]
    findings: list[Finding]


@dataclass(frozen=True)
class _Share:
    """One file, or some row groups of a Parquet file after `before` rows. Calling it reads them."""

    data: Path
    path: Path
    version: tuple[int, int]
    request: Request
    batch_bytes: int
    row_groups: list[int] | None = None
    before: int = 0
    first: _First | None = None

    def __call__(self) -> Iterator[Table]:
        name = self.path.name
        for table in _tables(_file_pieces(self), self.request, name, self.first, self.before):
            yield replace(table, faults={key: f'In "{name}": {fault}' for key, fault in table.faults.items()})


def stamps(data: Any) -> Stamps:
    """The present version of each file of `data`."""
    return {path.absolute(): stamp(path) for path in part_paths(data) if path.is_file()}


def check_stamps(versions: Stamps) -> None:
    for path, version in versions.items():
        check_unchanged(path, version)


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
    if isinstance(data, pl.LazyFrame):
        yield from _tables((("", True, piece) for piece in _lazy_pieces(data, batch_bytes)), request, None)
    elif versions := stamps(data):
        shares = _file_shares(data, versions, request, batch_bytes)
        yield from _tables(chain.from_iterable(map(_file_pieces, shares)), request, Path(data).name)
        check_stamps(versions)
    else:
        yield load_table(data, options, types=types, as_text=as_text)


def table_shares(
    data: Any,
    options: ReadOptions | None = None,
    *,
    as_text: Collection[str] = (),
    batch_bytes: int = 64 << 20,
) -> list[Callable[[], Iterator[Table]]]:
    """Readers that can be pickled and run anywhere, any number of times, and together give `table_batches`.

    Each reads one file, or a few batches' worth of a Parquet file's row groups. Rows count within the file.
    """
    request = checked_request(options, None, list(as_text))
    if not (versions := stamps(data)):
        raise OddsmithError("To be read by several workers, the data must be a file, a glob or a folder.")
    shares = [part for share in _file_shares(data, versions, request, batch_bytes) for part in _split(share)]
    for number, share in enumerate(shares):
        table = next(share())
        if table.frame.height:
            first = _First(share.path.name, dict(table.frame.schema), table.types, table.findings)
            return [share, *(replace(later, first=first) for later in shares[number + 1 :])]
    return [shares[0]]


def _file_shares(data: Any, versions: Stamps, request: Request, batch_bytes: int) -> list[_Share]:
    root = Path(data).expanduser().absolute()
    return [_Share(root, path, version, request, batch_bytes) for path, version in versions.items()]


def _split(share: _Share) -> list[_Share]:
    with reading(share.path.name):
        if format_of_file(share.path) != "parquet":
            return [share]
        with _parquet(share.path) as file:
            if file.num_row_groups < 2:
                return [share]
            most = _BATCHES_IN_A_SHARE * share.batch_bytes / _parquet_row_bytes(file)
            sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
    starts = list(accumulate(sizes, initial=0))
    runs = (list(run) for _, run in groupby(range(len(sizes)), lambda group: starts[group] // most))
    return [replace(share, row_groups=run, before=starts[run[0]]) for run in runs]


def _tables(
    pieces: Iterator[tuple[str, bool, _Piece]],
    request: Request,
    source: str | None,
    first: _First | None = None,
    last: int = 0,
) -> Iterator[Table]:
    """`pieces` come with the name of their file, and whether their rows are numbered afresh, after `last`."""
    empty: Table | None = None
    before = 0
    for name, afresh, piece in pieces:
        settled = replace(request, types=first.types) if first else request
        with reading(name or "the data"):
            cells = piece(settled)
            if first:
                cells = _aligned(cells, part_columns(cells.frame.columns, list(first.types), first.name))
        before = last if afresh else before
        own = np.arange(1, cells.frame.height + 1) if cells.places is None else cells.places
        table = typed_table(replace(cells, places=own + before), settled, source)
        if not len(own):
            empty = table
            continue
        last = before + int(own[-1])
        yield _checked(table, first, request) if first else table
        first = first or _First(name, dict(table.frame.schema), table.types, table.findings)
    if first is None and empty is not None:
        yield empty


def _aligned(cells: Cells, headers: dict[str, str]) -> Cells:
    def aligned(frame: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame({name: frame[header] for name, header in headers.items()})

    return replace(cells, frame=aligned(cells.frame), original=lambda: aligned(cells.as_typed()))


def _checked(table: Table, first: _First, request: Request) -> Table:
    """Adds the faults that show only against the first batch, and drops the findings that it gave."""
    required = request.required(table.frame.columns)
    faults = dict(table.faults)
    for name in first.types.keys() - required.keys():
        if fault := _contradiction(table, first, name):
            faults[name] = fault
    findings = [finding for finding in table.cells.findings if finding not in first.findings]
    return replace(table, types=first.types, faults=faults, findings=findings)


def _contradiction(table: Table, first: _First, name: str) -> str | None:
    as_text = f"If the column holds categories, pass {option('text_columns', [name])}."
    if name in table.faults:
        return f"{table.faults[name]} Its type was settled by the first rows. {as_text}"
    texts, was, now = table.cells.frame[name], first.dtypes[name], table.frame[name].dtype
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


def _file_pieces(share: _Share) -> Iterator[tuple[str, bool, _Piece]]:
    path = share.path
    check_unchanged(path, share.version)
    with reading(path.name):
        kind = format_of_file(path)
        if kind == "parquet":
            pieces = _parquet_pieces(path, share.batch_bytes, share.row_groups)
        elif kind in ("text", "gzip"):
            pieces = _text_pieces(path, kind == "gzip", share.request, share.batch_bytes)
        else:
            pieces = iter([partial(file_cells, path)])
        for number, piece in enumerate(pieces):
            check_unchanged(path, share.version)
            yield path.name, number == 0 or kind == "parquet", partial(_partitioned, piece, path, share.data)
    check_unchanged(path, share.version)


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
    """Only columns of varying width are probed, since even one row costs a whole page of each column read."""
    import pyarrow as pa

    varying = [own.name for own in file.schema_arrow if not pa.types.is_primitive(own.type)]
    head = (
        next(file.iter_batches(_PROBED_ROWS, columns=varying, use_threads=False), None) if varying else None
    )
    return _NUMBER_BYTES * (len(file.schema_arrow) - len(varying)) + _row_bytes(pl.DataFrame(head))


def _parquet_pieces(path: Path, batch_bytes: int, row_groups: list[int] | None) -> Iterator[_Piece]:
    with _parquet(path) as file:
        batch = None
        for batch in file.iter_batches(max(1, int(batch_bytes / _parquet_row_bytes(file))), row_groups):
            yield partial(_held, pl.DataFrame(batch))
        if batch is None:
            yield partial(_held, pl.DataFrame(file.schema_arrow.empty_table()))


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
