"""Parts that stay on Dask workers. Dask schedules the work, and recomputes whatever a lost worker held."""

import operator
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate, compress
from typing import Any, TypeVar

from oddsmith.errors import OddsmithError
from oddsmith.files import expand_home
from oddsmith.fitting.large.parts import Part, Survey, read_until_borne_out, survey_table
from oddsmith.fitting.large.stored_rows import StoredRows, prepare_parts, refuse_what_needs_memory
from oddsmith.fitting.large.workers import FileCopies, await_workers, distributed, result_of
from oddsmith.fitting.prepare.roles import code_columns
from oddsmith.fitting.prepare.training import Conclusions, Setup, Training
from oddsmith.memory import batch_bytes
from oddsmith.messages import Message
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Source
from oddsmith.progress import announce
from oddsmith.tables.batches import frame_precedent, table_batches, table_shares, whole_precedent
from oddsmith.tables.precedent import Precedent, with_settled_types
from oddsmith.tables.table import Table
from oddsmith.tables.types import ReadOptions

T = TypeVar("T")

# Workers add up this many results at a time, so the client receives few however many shares there are.
_FAN_IN = 32
# What a worker holds: its share's parts, and their survey.
WorkerParts = tuple[list[Part], Survey | None]
# Gives the tables of one piece of the data.
_Read = Callable[[Any], Iterator[Table]]


@dataclass
class ClusterStore:
    client: Any
    shares: list[Any]
    rows: list[int]
    passes: int = 0

    def fold(self, function: Callable[[Part], T], combine: Callable[[T, T], T]) -> T:
        self.passes += 1
        futures = self.client.map(partial(_fold_share, function, combine), self.shares, pure=False)
        report = partial(announce, "pass", unit="rows", number=self.passes + 1)
        return _combine(self.client, futures, combine, self.rows, report)


def _fold_share(function: Callable[[Part], T], combine: Callable[[T, T], T], share: WorkerParts) -> T:
    return reduce(combine, map(function, share[0]))


def _combine(
    client: Any,
    futures: list[Any],
    combine: Callable[[T, T], T],
    sizes: list[int],
    report: Callable[..., None],
) -> T:
    while len(futures) > _FAN_IN:
        starts = range(0, len(futures), _FAN_IN)
        futures = [client.submit(reduce, combine, futures[at : at + _FAN_IN], pure=False) for at in starts]
        sizes = [sum(sizes[at : at + _FAN_IN]) for at in starts]
    results: list[T] = []
    report(0, sum(sizes))
    for future, done in zip(futures, accumulate(sizes), strict=True):
        results.append(result_of(client, future))
        report(done, sum(sizes))
    return reduce(combine, results)


@contextmanager
def connect_client(address: str) -> Iterator[Any]:
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OddsmithError("scheduler_unreachable", address=address, reason=str(error)) from None
    with client:
        yield client


def prepare_on_cluster(
    data: Any, recipe: Recipe, reading: ReadOptions | None, memory: int, client: Any
) -> Training:
    refuse_what_needs_memory(recipe, Message("place.cluster"))
    client = _ready_client(client)
    options: dict[str, Any] = {"as_text": code_columns(recipe), "batch_bytes": batch_bytes(memory)}
    copies = None

    def on_worker(function: Callable[..., T], data: Any, **more: Any) -> T:
        result: T = result_of(client, client.submit(function, data, reading, **more, pure=False))
        return result

    if hasattr(data, "to_delayed"):
        partitions = client.compute(data.to_delayed())
        frames = (result_of(client, partition) for partition in partitions)
        whole = partial(whole_precedent, frames, reading, **options)
    elif isinstance(data, str | os.PathLike) and data != "-":
        data = expand_home(data).absolute()
        copies = FileCopies.on(client, data)
        whole = partial(on_worker, whole_precedent, data, **options)
    else:
        raise OddsmithError("cluster_needs_files")

    def load(precedent: Precedent | None) -> tuple[Setup, Survey, ClusterStore]:
        read: _Read
        if copies:
            pieces, read = (
                on_worker(table_shares, data, **options, precedent=precedent),
                partial(_share_tables, copies),
            )
        else:
            firsts = (
                on_worker(frame_precedent, partition, as_text=options["as_text"]) for partition in partitions
            )
            precedent = precedent or next(filter(None, firsts), None)
            pieces, read = partitions, partial(_partition_tables, reading, options, precedent)
        return read_until_borne_out(partial(_load, client, read, pieces, recipe))

    setup, survey, store = with_settled_types(load, whole)

    def check_source() -> None:
        if copies:
            copies.check(client)

    source = Source(data.name if copies else None, reading=reading)
    return prepare_parts(setup, StoredRows(store, survey, memory, check_source), source)


def _load(
    client: Any, read: _Read, pieces: list[Any], recipe: Recipe, known: Conclusions | None
) -> tuple[Setup, Survey, ClusterStore]:
    setup = _setup(client, read, pieces, recipe, known)
    shares = client.map(partial(_load_share, read, setup), pieces, range(len(pieces)), pure=False)
    surveys = client.map(operator.itemgetter(1), shares, pure=False)
    counts = client.map(_rows, surveys, pure=False)
    report = partial(announce, "reading", unit="parts")
    survey = _combine(client, surveys, _add_surveys, [1] * len(shares), report)
    assert survey is not None
    rows = result_of(client, client.submit(list, counts, pure=False))
    return setup, survey, ClusterStore(client, list(compress(shares, rows)), list(filter(None, rows)))


def _ready_client(client: Any) -> Any:
    try:
        client = distributed.default_client() if client is None else client
    except ValueError:
        raise OddsmithError("dask_needs_client") from None
    if not isinstance(client, distributed.Client):
        raise OddsmithError("not_a_client", kind=type(client).__name__)
    await_workers(client, "no_workers")
    return client


def _setup(client: Any, read: _Read, pieces: list[Any], recipe: Recipe, known: Conclusions | None) -> Setup:
    """From the first piece that has rows."""
    for index, piece in enumerate(pieces, 1):
        first = client.submit(_first_setup, read, piece, recipe, known, index == len(pieces), pure=False)
        if (setup := result_of(client, first)) is not None:
            break
    assert isinstance(setup, Setup)
    return setup


def _first_setup(
    read: _Read, piece: Any, recipe: Recipe, known: Conclusions | None, is_last: bool
) -> Setup | None:
    table = next(read(piece))
    return Setup.of(table, recipe, known) if len(table.frame) or is_last else None


def _share_tables(copies: FileCopies, share: Any) -> Iterator[Table]:
    tables: Iterator[Table] = copies.local(share)()
    return tables


def _partition_tables(
    reading: ReadOptions | None, options: dict[str, Any], precedent: Precedent | None, frame: Any
) -> Iterator[Table]:
    return table_batches(iter([frame]), reading, **options, precedent=precedent)


def _load_share(read: _Read, setup: Setup, piece: Any, index: int) -> WorkerParts:
    parts, survey = [], None
    for table in read(piece):
        try:
            part, part_survey = (
                survey_table(table, setup, survey, index) if len(table.frame) else (None, None)
            )
        except OddsmithError as error:
            place = table.source or Message("place.partition", index=index)
            raise OddsmithError("in_part", part=place, error=error) from None
        survey = _add_surveys(survey, part_survey)
        if part is not None and len(part.sample):
            parts.append(part)
    return parts, survey


def _add_surveys(first: Survey | None, second: Survey | None) -> Survey | None:
    return first + second if first and second else first or second


def _rows(survey: Survey | None) -> int:
    return survey.rows if survey else 0
