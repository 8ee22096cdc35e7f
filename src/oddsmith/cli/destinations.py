"""Where output goes: to a fresh name by default, over a file only when forced, and never over an input."""

import itertools
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

from oddsmith.errors import OddsmithError, list_text
from oddsmith.tables.paths import part_paths


def fresh(name: str) -> Path:
    """`name`, or the first of name-2, name-3, ... that does not exist."""
    path = Path(name)
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(own for own in itertools.chain([path], numbered) if not own.exists())


def is_standard_output(path: Path, json: bool) -> bool:
    if str(path) == "-" and json:
        raise OddsmithError("--json and --out - would both write to standard output. Give --out a file.")
    return str(path) == "-"


def check_writable(
    path: Path, *, force: bool, inputs: Iterable[str | Path | None], suffixes: Collection[str] = ()
) -> Path:
    """Called before the work starts, so that none of it is wasted."""
    path = path.expanduser()
    if suffixes and path.suffix.lower() not in suffixes:
        raise OddsmithError(
            f'Cannot tell the format of "{path}". End the name in one of {list_text(suffixes)}.'
        )
    try:
        _check_replaceable(path, force, inputs)
        tempfile.TemporaryFile(dir=next(own for own in path.absolute().parents if own.exists())).close()
    except OSError as error:
        raise OddsmithError(f'Cannot write "{path}": {error.strerror}. Choose another --out.') from None
    return path


def _check_replaceable(path: Path, force: bool, inputs: Iterable[str | Path | None]) -> None:
    if file := next(filter(Path.is_file, path.parents), None):
        raise OddsmithError(f'Cannot write "{path}", because "{file}" is a file. Choose another --out.')
    if not path.exists():
        return
    sources = (part for source in inputs if source not in (None, "-") for part in part_paths(source))
    if any(path.samefile(source) for source in sources):
        raise OddsmithError(f'"{path}" is an input, and is never written over. Choose another --out.')
    if not path.is_file():
        raise OddsmithError(
            f'"{path}" is a {"folder" if path.is_dir() else "device"}. Give --out the name of a file.'
        )
    if not force:
        raise OddsmithError(f'"{path}" already exists. Choose another --out, or pass --force to replace it.')
