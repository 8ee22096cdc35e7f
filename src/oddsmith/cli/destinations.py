"""Where output goes: to a fresh name by default, over a file only when forced, and never over an input.

A name is checked before the work, so that none of it is wasted, and claimed after it, since another run may have
taken the name meanwhile.
"""

import itertools
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from oddsmith.api.checks import check_report_path, input_files
from oddsmith.cli.flags import GeneralFlags
from oddsmith.errors import OddsmithError, system_reason
from oddsmith.files import DASH, atomic_write, check_not_input, check_regular, expand_home, real_path


@dataclass
class Destination:
    """A file to write. If a `path` that was numbered from `stem` is taken meanwhile, it moves on to the next."""

    path: Path
    force: bool = False
    stem: Path | None = None

    def write(self) -> AbstractContextManager[Path]:
        """Gives the path to write to."""
        if self.path == DASH:
            return nullcontext(self.path)
        return atomic_write(self.path, None if self.force else self._claim)

    def _claim(self) -> Path:
        for candidate in _numbered(self.stem) if self.stem else [real_path(self.path)]:
            with suppress(FileExistsError):
                candidate.touch(exist_ok=False)
                self.path = candidate if self.stem else self.path
                return candidate
        raise OddsmithError("out_exists", path=str(self.path))


def _numbered(path: Path) -> Iterator[Path]:
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))


def fresh_path(name: str | Path) -> Path:
    """`name`, or the first of name-2, name-3, ... that does not exist."""
    return next(itertools.filterfalse(os.path.lexists, _numbered(Path(name))))


def fresh_file(name: str | Path) -> Destination:
    path = fresh_path(name)
    _check_folder(path)
    return Destination(path, stem=Path(name))


@contextmanager
def fresh_folder(name: str) -> Iterator[Path]:
    """Makes a folder that no other run has, and removes it if nothing is written there."""
    for folder in _numbered(Path(name)):
        with suppress(FileExistsError):
            folder.mkdir()
            break
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()


def table_file(path: Path, general: GeneralFlags, inputs: list[str], suffixes: Sequence[str]) -> Destination:
    """A table may also go to standard output, as "-", unless JSON goes there."""
    if path == DASH:
        if general.json:
            raise OddsmithError("json_and_dash")
        return Destination(path)
    if path.suffix.lower() not in suffixes:
        raise OddsmithError("out_suffix", path=str(expand_home(path)), suffixes=suffixes)
    return named_file(path, force=general.force, inputs=inputs)


def report_file(out: Path, general: GeneralFlags, inputs: list[str | None]) -> Destination:
    report = named_file(out, force=general.force, inputs=inputs)
    check_report_path(out)
    return report


def named_file(path: Path, *, force: bool, inputs: Iterable[str | None]) -> Destination:
    path = expand_home(path)
    with _as_unwritable(path):
        _check_replaceable(path, force, list(filter(None, inputs)))
    _check_folder(path)
    return Destination(path, force)


@contextmanager
def _as_unwritable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OddsmithError("out_unwritable", path=str(path), reason=system_reason(error)) from None


def _check_folder(path: Path) -> None:
    with _as_unwritable(path):
        tempfile.TemporaryFile(dir=next(filter(Path.exists, real_path(path).parents))).close()


def _check_replaceable(path: Path, force: bool, inputs: list[str]) -> None:
    if file := next(filter(Path.is_file, path.parents), None):
        raise OddsmithError("out_within_file", path=str(path), file=str(file))
    check_regular(path)
    if not real_path(path).exists():
        return
    check_not_input(path, (part for source in inputs for part in input_files(source)))
    if not force:
        raise OddsmithError("out_exists", path=str(path))
