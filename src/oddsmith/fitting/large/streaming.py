"""Reads the data once into a scratch file of parsed parts, from which it is fitted."""

import mmap
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any, TypeVar

from oddsmith.errors import OddsmithError, system_reason
from oddsmith.fitting.large.parts import Part, Survey, read_until_borne_out, survey_table
from oddsmith.fitting.large.stored_rows import StoredRows, prepare_parts, refuse_what_needs_memory
from oddsmith.fitting.prepare.roles import code_columns
from oddsmith.fitting.prepare.training import Conclusions, Setup, Training
from oddsmith.memory import batch_bytes
from oddsmith.messages import Message
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Source
from oddsmith.model.scoring.inputs import with_progress
from oddsmith.progress import announce
from oddsmith.tables.batches import check_stamps, stamps, table_batches, whole_precedent
from oddsmith.tables.precedent import Precedent, with_settled_types
from oddsmith.tables.types import ReadOptions

T = TypeVar("T")


class ScratchStore:
    """The file has no name, so the system reclaims it however the process ends.

    Arrays are written as they lie in memory and mapped back one part at a time; only the small objects
    around them are pickled, and those stay in memory.
    """

    def __init__(self) -> None:
        with _explain_write_errors():
            self._file = tempfile.TemporaryFile(prefix="oddsmith-", buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._parts: list[tuple[bytes, int, list[slice]]] = []
        self._rows = self.passes = 0

    def append(self, part: Part) -> None:
        buffers: list[pickle.PickleBuffer] = []
        shell, spans = pickle.dumps(part, protocol=5, buffer_callback=buffers.append), []
        start = self._skip_to(mmap.ALLOCATIONGRANULARITY)
        with _explain_write_errors():
            for buffer in buffers:
                first, content = self._skip_to(64) - start, buffer.raw()
                spans.append(slice(first, first + len(content)))
                while content:
                    content = content[self._file.write(content) :]
        self._parts.append((shell, start, spans))
        self._rows += len(part.sample)

    def _skip_to(self, multiple: int) -> int:
        return self._file.seek(-self._file.tell() % multiple, 1)

    def _read(self) -> Iterator[Part]:
        self.passes += 1
        report, done = partial(announce, "pass", total=self._rows, unit="rows", number=self.passes + 1), 0
        report(done)
        for shell, start, spans in self._parts:
            mapped = mmap.mmap(self._file.fileno(), spans[-1].stop, offset=start, access=mmap.ACCESS_READ)
            part: Part = pickle.loads(shell, buffers=[memoryview(mapped)[span] for span in spans])
            yield part
            done += len(part.sample)
            report(done)

    def fold(self, function: Callable[[Part], T], combine: Callable[[T, T], T]) -> T:
        return reduce(combine, map(function, self._read()))


@contextmanager
def _explain_write_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OddsmithError(
            "scratch_failed", folder=tempfile.gettempdir(), reason=system_reason(error)
        ) from error


def prepare_stream(
    data: Any, recipe: Recipe, reading: ReadOptions | None, memory: int, size: int | None
) -> Training:
    refuse_what_needs_memory(recipe, Message("place.stream", size=(size or 0) / 1e6, memory=memory / 1e6))
    versions, source = stamps(data), Source(reading=reading)
    options: dict[str, Any] = {"as_text": code_columns(recipe), "batch_bytes": batch_bytes(memory)}

    def read(precedent: Precedent | None, known: Conclusions | None) -> tuple[Setup, Survey, ScratchStore]:
        nonlocal source
        setup, survey, store = None, None, ScratchStore()
        tables = table_batches(data, reading, **options, precedent=precedent)
        for table in with_progress(tables, size):
            setup = setup or Setup.of(table, recipe, known)
            part, part_survey = survey_table(table, setup, survey)
            survey = part_survey if survey is None else survey + part_survey
            if part_survey.rows:
                store.append(part)
        assert setup is not None and survey is not None
        source = Source(table.source, reading=reading)
        return setup, survey, store

    setup, survey, store = with_settled_types(
        lambda precedent: read_until_borne_out(partial(read, precedent)),
        partial(whole_precedent, data, reading, **options),
    )
    return prepare_parts(setup, StoredRows(store, survey, memory, partial(check_stamps, versions)), source)
