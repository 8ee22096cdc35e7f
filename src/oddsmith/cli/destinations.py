"""Where output goes: to a fresh name by default, over a file only when forced, and never over an input."""

import itertools
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from oddsmith.api.checks import data_files
from oddsmith.cli.flags import GeneralFlags
from oddsmith.errors import OddsmithError, system_reason


def fresh_path(name: str | Path) -> Path:
    """`name`, or the first of name-2, name-3, ... that does not exist."""
    path = Path(name)
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(candidate for candidate in itertools.chain([path], numbered) if not candidate.exists())


def check_table_path(path: Path, general: GeneralFlags, inputs: list[str], suffixes: Sequence[str]) -> Path:
    """A table may also go to standard output, as "-", unless JSON goes there."""
    if str(path) == "-":
        if general.json:
            raise OddsmithError("json_and_dash")
        return path
    if path.suffix.lower() not in suffixes:
        raise OddsmithError("out_suffix", path=str(path.expanduser()), suffixes=suffixes)
    return check_writable(path, force=general.force, inputs=inputs)


def check_writable(path: Path, *, force: bool, inputs: Iterable[str | None]) -> Path:
    """Called before the work starts, so that none of it is wasted."""
    path = path.expanduser()
    try:
        _check_replaceable(path, force, inputs)
        tempfile.TemporaryFile(dir=next(filter(Path.exists, path.absolute().parents))).close()
    except OSError as error:
        raise OddsmithError("out_unwritable", path=str(path), reason=system_reason(error)) from None
    return path


def _check_replaceable(path: Path, force: bool, inputs: Iterable[str | None]) -> None:
    if file := next(filter(Path.is_file, path.parents), None):
        raise OddsmithError("out_within_file", path=str(path), file=str(file))
    if not path.exists():
        return
    if any(path.samefile(part) for source in inputs if source for part in data_files(source)):
        raise OddsmithError("out_is_input", path=str(path))
    if path.is_dir():
        raise OddsmithError("out_is_folder", path=str(path))
    if not path.is_file():
        raise OddsmithError("out_is_device", path=str(path))
    if not force:
        raise OddsmithError("out_exists", path=str(path))
