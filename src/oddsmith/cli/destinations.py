"""Where output goes: to a fresh name by default, over a file only when forced, and never over an input."""

import itertools
from collections.abc import Iterable
from pathlib import Path

from oddsmith.errors import OddsmithError
from oddsmith.tables.paths import part_paths


def fresh(name: str) -> Path:
    """`name`, or the first of name-2, name-3, ... that does not exist."""
    path = Path(name)
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(own for own in itertools.chain([path], numbered) if not own.exists())


def check_writable(path: Path, *, force: bool, inputs: Iterable[str | Path | None]) -> Path:
    """Called before the work starts, so that none of it is wasted."""
    path = path.expanduser()
    parent = next(own for own in path.absolute().parents if own.exists())
    if not parent.is_dir():
        raise OddsmithError(f'Cannot write "{path}", because "{parent}" is a file. Choose another --out.')
    if not path.exists():
        return path
    sources = (part for source in inputs if source not in (None, "-") for part in part_paths(source))
    if any(path.samefile(source) for source in sources):
        raise OddsmithError(f'"{path}" is an input, and is never written over. Choose another --out.')
    if path.is_dir():
        raise OddsmithError(f'"{path}" is a folder. Give --out the name of a file.')
    if not force:
        raise OddsmithError(f'"{path}" already exists. Choose another --out, or pass --force to replace it.')
    return path
