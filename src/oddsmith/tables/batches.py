"""Data larger than memory, read a batch at a time by the same rules as a whole table."""

import gzip
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain, groupby
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.files import expand_home
from oddsmith.messages import Message
from oddsmith.tables.arrow import arrow_cells, frame_of_arrow, open_parquet
from oddsmith.tables.delimited import PieceParser
from oddsmith.tables.frames import frame_cells
from oddsmith.tables.load import file_cells, load_table, read_request, with_partitions
from oddsmith.tables.overrides import check_options
from oddsmith.tables.paths import Stamp, format_of_file, name_in_errors, part_columns, part_paths
from oddsmith.tables.precedent import Precedent
from oddsmith.tables.representative import representative_rows
from oddsmith.tables.table import Cells, Table
from oddsmith.tables.text_files import ByteStream, text_pieces
from oddsmith.tables.typed import ReadRequest, typed_table
from oddsmith.tables.types import ColumnType, ReadOptions

# Rows that have been read but not parsed: how to parse them depends on the batches before.
_Piece: TypeAlias = Callable[[ReadRequest], Cells]
# Each piece with the name of its file, and whether its rows are numbered afresh.
_Pieces: TypeAlias = Iterator[tuple[str, bool, _Piece]]

_THE_DATA = Message("tables.the_data")
_BATCH_BYTES = 64 << 20
_PROBED_BYTES = 1 << 18
_PROBED_ROWS = 1_000
# What a cell takes in polars: a number, or a view of a text.
_NUMBER_BYTES, _TEXT_BYTES = 8, 16
_WORKBOOK_GROWTH = 4
# Each share is a task in every pass over the rows, and a task has a cost of its own.
_BATCHES_IN_A_SHARE = 4


@dataclass(frozen=True)
class _Share:
    """One file, or some row groups of a Parquet file after `before` rows. Calling it reads them."""

    data: Path
    file: Stamp
    request: ReadRequest
    batch_bytes: int
    row_groups: list[int] | None = None
    before: int = 0
    precedent: Precedent | None = None
    is_start: bool = True

    def __call__(self) -> Iterator[Table]:
        file_name = self.file.path.name
        in_part = partial(OddsmithError, "fault_in_part", name=file_name)
        pieces = _file_pieces(self)
        for table in _tables(
            pieces, self.request, file_name, self.precedent, self.before, is_start=self.is_start
        ):
            yield replace(table, faults={name: in_part(cause=fault) for name, fault in table.faults.items()})


def stamps(data: Any) -> list[Stamp]:
    """The present version of each file of `data`."""
    return [Stamp.of(path.absolute()) for path in part_paths(data) if path.is_file()]


def check_stamps(files: list[Stamp]) -> None:
    for file in files:
        file.check()


def estimated_bytes(data: Any) -> int | None:
    """Roughly the memory that the whole table would take; None when it is in memory already."""
    if isinstance(data, pl.LazyFrame):
        return int(data.select(pl.len()).collect().item() * _row_bytes(data.head(_PROBED_ROWS).collect()))
    if not (files := stamps(data)):
        return None
    largest = max(files, key=lambda file: (file.size, file.changed)).path
    with name_in_errors(largest.name):
        return int(_growth(largest) * sum(file.size for file in files))


def _row_bytes(sample: pl.DataFrame) -> float:
    views = _TEXT_BYTES * sample.dtypes.count(pl.String())
    return max(sample.estimated_size() / max(sample.height, 1) + views, _NUMBER_BYTES * sample.width, 1)


def _growth(path: Path) -> float:
    """Bytes in memory for each byte of the file, judged from its start."""
    kind = format_of_file(path)
    if kind == "parquet":
        with open_parquet(path) as file:
            return float(_parquet_row_bytes(file) * file.metadata.num_rows / path.stat().st_size)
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
    batch_bytes: int = _BATCH_BYTES,
    precedent: Precedent | None = None,
) -> Iterator[Table]:
    """Tables of about `batch_bytes` each, and always at least one.

    Without a `precedent`, the first settles the columns and their types, and a later one that may contradict it
    has a fault. What cannot be read in parts (a workbook, standard input, a frame in memory) comes whole. An
    iterator of frames gives a table for each.
    """
    request = read_request(options, types, as_text)
    if pieces := _pieces(data, request, batch_bytes):
        source = None if isinstance(data, pl.LazyFrame | Iterator) else Path(data).name
        yield from _tables(pieces, request, source, precedent)
    else:
        yield load_table(data, options, types=types, as_text=as_text)


def whole_precedent(
    data: Any,
    options: ReadOptions | None = None,
    *,
    as_text: Collection[str] = (),
    batch_bytes: int = _BATCH_BYTES,
) -> Precedent:
    """The types and faults that the columns would have in memory, from one pass over the data."""
    request = read_request(options, None, as_text)
    first: tuple[str, list[str]] | None = None

    def batches(pieces: _Pieces) -> Iterator[Cells]:
        nonlocal first
        before = last = 0
        for name, afresh, piece in pieces:
            cells = _piece_cells(name, piece, request, first)
            before = last if afresh else before
            if cells.frame.height:
                first, last = first or (name, cells.frame.columns), before + cells.place(-1)
                yield replace(cells, places=cells.row_numbers + before)

    pieces = _pieces(data, request, batch_bytes)
    rows = representative_rows(batches(pieces), batch_bytes) if pieces else None
    table = typed_table(rows, request, None) if rows else load_table(data, options, as_text=as_text)
    return Precedent.of(table, request, first[0] if first else "", is_whole=True)


def frame_precedent(frame: Any, options: ReadOptions | None, *, as_text: Collection[str]) -> Precedent | None:
    """The one that a partition sets for the others, if it has rows."""
    table = load_table(frame, options, as_text=as_text)
    return Precedent.of(table, read_request(options, None, as_text), "") if len(table.frame) else None


def table_shares(
    data: Any,
    options: ReadOptions | None = None,
    *,
    as_text: Collection[str] = (),
    batch_bytes: int = _BATCH_BYTES,
    precedent: Precedent | None = None,
) -> list[Callable[[], Iterator[Table]]]:
    """Readers that can be pickled and run anywhere, any number of times, and together give `table_batches`.

    Each reads one file, or a few batches' worth of a Parquet file's row groups. Rows count within the file.
    """
    request = read_request(options, None, list(as_text))
    if not (shares := [part for share in _file_shares(data, request, batch_bytes) for part in _split(share)]):
        raise OddsmithError("shares_need_files")
    for number, share in enumerate(shares):
        table = next(share())
        if table.frame.height:
            first = precedent or Precedent.of(table, request, share.file.path.name)
            later = (replace(later, precedent=first, is_start=False) for later in shares[number + 1 :])
            return [replace(share, precedent=precedent), *later]
    return [shares[0]]


def _pieces(data: Any, request: ReadRequest, batch_bytes: int) -> _Pieces | None:
    """None for data that cannot be read in parts."""

    def of_files() -> _Pieces:
        yield from chain.from_iterable(map(_file_pieces, shares))
        check_stamps([share.file for share in shares])

    if isinstance(data, pl.LazyFrame | Iterator):
        check_options(request.options, "frame")
        frames = _lazy_frames(data, batch_bytes) if isinstance(data, pl.LazyFrame) else data
        return (("", True, partial(frame_cells, frame)) for frame in frames)
    return of_files() if (shares := _file_shares(data, request, batch_bytes)) else None


def _file_shares(data: Any, request: ReadRequest, batch_bytes: int) -> list[_Share]:
    return [_Share(expand_home(data).absolute(), file, request, batch_bytes) for file in stamps(data)]


def _split(share: _Share) -> list[_Share]:
    with name_in_errors(share.file.path.name):
        if format_of_file(share.file.path) != "parquet":
            return [share]
        with open_parquet(share.file.path) as file:
            if file.num_row_groups < 2:
                return [share]
            most = _BATCHES_IN_A_SHARE * share.batch_bytes / _parquet_row_bytes(file)
            sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
    starts = list(accumulate(sizes, initial=0))
    runs = (list(run) for _, run in groupby(range(len(sizes)), lambda group: starts[group] // most))
    return [replace(share, row_groups=run, before=starts[run[0]]) for run in runs]


def _tables(
    pieces: _Pieces,
    request: ReadRequest,
    source: str | None,
    precedent: Precedent | None = None,
    last: int = 0,
    *,
    is_start: bool = True,
) -> Iterator[Table]:
    """Rows that are numbered afresh follow row `last`. The table's first batch carries the findings on types."""
    empty: Table | None = None
    before = 0
    for name, afresh, piece in pieces:
        settled = precedent.request(request) if precedent else request
        cells = _piece_cells(
            name, piece, settled, (precedent.name, list(precedent.types)) if precedent else None
        )
        before = last if afresh else before
        table = typed_table(replace(cells, places=cells.row_numbers + before), settled, source)
        if not cells.frame.height:
            empty = table
            continue
        last = table.place(-1)
        if precedent:
            table = precedent.apply(table, request)
            table = replace(table, findings=precedent.findings + table.findings) if is_start else table
        yield table
        precedent, is_start = precedent or Precedent.of(table, request, name), False
    if is_start and empty is not None:
        yield empty


def _piece_cells(
    name: str, piece: _Piece, request: ReadRequest, first: tuple[str, list[str]] | None
) -> Cells:
    """With the columns of the `first` part, which is given by its name and its headers."""
    with name_in_errors(name or _THE_DATA):
        cells = piece(request)
        if first is None:
            return cells
        first_name = first[0] or Message("place.first_partition")
        return cells.with_headers(part_columns(cells.frame.columns, first[1], first_name))


def _lazy_frames(frame: pl.LazyFrame, batch_bytes: int) -> Iterator[pl.DataFrame]:
    with name_in_errors(_THE_DATA):
        sample = frame.head(_PROBED_ROWS).collect()
        yield sample.clear()
        rows = max(1, int(batch_bytes / _row_bytes(sample)))
        yield from frame.collect_batches(chunk_size=rows, lazy=True)


def _file_pieces(share: _Share) -> _Pieces:
    def with_folder_columns(piece: _Piece, request: ReadRequest) -> Cells:
        return with_partitions(piece(request), path, share.data)

    path = share.file.path
    share.file.check()
    with name_in_errors(path.name):
        kind = format_of_file(path)
        check_options(share.request.options, kind)
        if kind == "parquet":
            pieces = _parquet_pieces(path, share.batch_bytes, share.row_groups)
        elif kind in ("text", "gzip"):
            pieces = _text_pieces(path, kind == "gzip", share.request, share.batch_bytes)
        else:
            pieces = iter([partial(file_cells, path)])
        for number, piece in enumerate(pieces):
            share.file.check()
            yield path.name, number == 0 or kind == "parquet", partial(with_folder_columns, piece)
    share.file.check()


def _parquet_row_bytes(file: Any) -> float:
    """Only columns of varying width are probed, since even one row costs a whole page of each column read."""
    import pyarrow as pa

    varying = [field.name for field in file.schema_arrow if not pa.types.is_primitive(field.type)]
    batches = file.iter_batches(_PROBED_ROWS, columns=varying, use_threads=False)
    head = next(batches, None) if varying else None
    return _NUMBER_BYTES * (len(file.schema_arrow) - len(varying)) + _row_bytes(
        frame_of_arrow(head) if head else pl.DataFrame()
    )


def _parquet_pieces(path: Path, batch_bytes: int, row_groups: list[int] | None) -> Iterator[_Piece]:
    with open_parquet(path) as file:
        batch = None
        for batch in file.iter_batches(max(1, int(batch_bytes / _parquet_row_bytes(file))), row_groups):
            yield partial(arrow_cells, batch)
        if batch is None:
            yield partial(arrow_cells, file.schema_arrow.empty_table())


def _text_pieces(path: Path, packed: bool, request: ReadRequest, batch_bytes: int) -> Iterator[_Piece]:
    """Each piece must be parsed before the next is asked for, since rows are numbered as they are parsed."""
    file: ByteStream
    with gzip.open(path) if packed else path.open("rb") as file:
        size = int(batch_bytes / _text_growth(file.read(_PROBED_BYTES)))
        file.seek(0)
        parser: PieceParser | None = None
        for text, is_last in text_pieces(file, size, request):
            parser = parser or PieceParser(text, request)
            yield partial(parser.parse, text, is_last)
