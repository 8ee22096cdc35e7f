"""Files are written whole or not at all, with the permissions that they had, and never over an input."""

import os
import shutil
import stat
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from oddsmith.errors import OddsmithError, system_reason

FilePath: TypeAlias = str | PathLike[str]

# Standard input or output.
DASH = Path("-")
_OWNER_ONLY = 0o600


def expand_home(path: FilePath) -> Path:
    """With ~ or ~user as that home folder. A name such as ~old.csv is only a name."""
    expanded = Path(os.path.expanduser(path))  # noqa: PTH111
    first, *rest = expanded.parts or [""]
    if rest and first.startswith("~") and not Path(first).exists():
        raise OddsmithError("no_such_home", path=str(path), home=first)
    return expanded


def real_path(path: FilePath) -> Path:
    """The file that a write to `path` reaches: through links, and out of folders that do not exist yet."""
    return Path(os.path.realpath(expand_home(path)))


def check_not_input(path: FilePath, inputs: Iterable[Path]) -> None:
    """An input of "-" is whatever standard input was redirected from."""
    for source in inputs:
        with suppress(OSError):  # One of the two is not there, or is no file.
            read = os.fstat(sys.stdin.fileno()) if source == DASH else source.stat()
            if os.path.samestat(read, real_path(path).stat()):
                raise OddsmithError("out_is_input", path=str(path))


def check_regular(path: FilePath) -> None:
    """Only a file can be replaced by another."""
    target = real_path(path)
    if target.is_dir():
        raise OddsmithError("out_is_folder", path=str(path))
    # Asked of the name as given, since a link such as /dev/stdout may lead to a pipe that has no name.
    if expand_home(path).exists() and not target.is_file():
        raise OddsmithError("out_is_device", path=str(path))


@contextmanager
def atomic_write(path: FilePath, claim: Callable[[], Path] | None = None) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place once the block has succeeded.

    `claim` is called at that moment, and gives the name in the same folder that it takes instead.
    """
    named = expand_home(path)
    target = real_path(named)
    scratch = target.parent / f".{uuid.uuid4().hex}{named.suffix}"
    try:
        check_regular(named)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            is_replacing = claim is None and target.exists()
            if is_replacing:
                scratch.touch(_OWNER_ONLY)
            yield scratch
            if is_replacing:
                _copy_access(target, scratch)
            scratch.replace(claim() if claim else target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise OddsmithError("write_failed", path=str(named), reason=system_reason(error)) from error
    except OddsmithError as error:
        if error.values.get("path") != str(scratch):
            raise
        raise OddsmithError(error.code, **error.values | {"path": str(named)}) from error


def _copy_access(old: Path, new: Path) -> None:
    """The owner, group, mode and access list, as far as the system allows and never for more people."""
    with suppress(FileNotFoundError):  # It was removed meanwhile.
        before = old.stat()
        if hasattr(os, "chown"):
            for owner, group in ((-1, before.st_gid), (before.st_uid, -1)):
                with suppress(OSError):
                    os.chown(new, owner, group)
        written = new.stat()
        with suppress(PermissionError):  # Some file systems have no modes.
            shutil.copystat(old, new)
            os.utime(new, ns=(written.st_atime_ns, written.st_mtime_ns))
            if written.st_gid != before.st_gid:
                new.chmod(stat.S_IMODE(before.st_mode) & ~stat.S_IRWXG)
