"""Which files a path, a glob or a folder stands for, and what each one is."""

import csv
import glob
import gzip
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal, NamedTuple, TypeAlias
from zipfile import BadZipFile
from zlib import error as ZlibError

import polars as pl

from oddsmith.errors import OddsmithError, system_reason, unknown_name
from oddsmith.files import expand_home
from oddsmith.messages import Message
from oddsmith.tables.table import match_names
from oddsmith.threads import map_threaded

FileFormat: TypeAlias = Literal["text", "gzip", "workbook", "parquet", "statistics"]

_PART_BYTES = 1 << 24
MOST_UNPACKED_BYTES = 4 << 30  # Far above real use.
STATISTICS_SUFFIXES = (".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt")
TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls", *STATISTICS_SUFFIXES)
# A path that has been made absolute has the scheme further in, with one slash.
_URL = re.compile(r"(?:^|/)([A-Za-z][A-Za-z0-9+.-]+):/")
_VERSIONED_TABLES = {"_delta_log": "Delta Lake", "metadata/*.metadata.json": "Iceberg", ".hoodie": "Hudi"}
_SIGNATURES: dict[bytes, FileFormat] = {
    b"\x1f\x8b": "gzip",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"PAR1\x15": "parquet",
}


def part_paths(data: object) -> list[Path]:
    """The files of a path, glob or folder, with part-2 before part-10; none for anything else."""
    if not isinstance(data, str | os.PathLike) or data == "-":
        return []
    path = expand_home(data)
    if (url := _URL.search(os.fspath(data))) and not os.path.lexists(path):
        raise OddsmithError("url_for_file", scheme=url[1])
    with name_in_errors(path.name):
        if path.is_dir():
            tables = (part for part in path.rglob("*") if part.suffix.lower() in TABLE_SUFFIXES)
            inside = (part.relative_to(path) for part in tables)
            found = [path / part for part in inside if not any(name[0] in "._~" for name in part.parts)]
        elif path.exists():
            return [path]
        else:
            found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    if files := [part for part in found if part.is_file()]:
        _refuse_versioned_tables(files)
        return sorted(files, key=lambda part: re.sub("[0-9]+", lambda digits: digits[0].zfill(20), str(part)))
    if path.is_dir():
        raise OddsmithError("folder_without_tables", path=str(path), suffixes=" ".join(TABLE_SUFFIXES))
    if beside := [str(other) for other in path.parent.glob("*") if other.suffix.lower() in TABLE_SUFFIXES]:
        raise unknown_name("file", str(path), sorted(beside))
    raise OddsmithError("unknown_name", kind=Message("kind.file"), name=str(path))


def _refuse_versioned_tables(files: list[Path]) -> None:
    """Their folders keep the files of deleted and replaced rows, and only a log says which are current."""
    stores = {file.absolute().parent for file in files if file.suffix.lower() == ".parquet"}
    for folder in sorted({above for store in stores for above in (store, *store.parents)}):
        for mark, kind in _VERSIONED_TABLES.items():
            if any(folder.glob(mark)):
                raise OddsmithError("versioned_table", path=str(folder), format=kind)


def format_of(name: str, head: bytes) -> FileFormat:
    """By content where that shows it, since exports often have the wrong extension."""
    suffix = Path(name).suffix.lower()
    if suffix in STATISTICS_SUFFIXES:
        return "statistics"
    found = (kind for signature, kind in _SIGNATURES.items() if head.startswith(signature))
    return next(found, "parquet" if suffix in (".parquet", ".pq") else "text")


def format_of_file(path: Path) -> FileFormat:
    with path.open("rb") as file:
        return format_of(path.name, file.read(8))


def unpack(file: Path | IO[bytes]) -> bytes:
    """The content of a gzip file, which is refused as soon as it proves too large."""
    pieces, size = [], 0
    with gzip.open(file) as stream:
        while piece := stream.read(1 << 24):
            check_unpacked(size := size + len(piece))
            pieces.append(piece)
    return b"".join(pieces)


def check_unpacked(size: int) -> None:
    if size > MOST_UNPACKED_BYTES:
        raise OddsmithError("unpacks_too_large", gigabytes=MOST_UNPACKED_BYTES / 2**30)


class Stamp(NamedTuple):
    """One version of a file."""

    path: Path
    size: int
    changed: int

    @staticmethod
    def of(path: Path) -> "Stamp":
        status = path.stat()
        return Stamp(path, status.st_size, status.st_mtime_ns)

    def check(self) -> None:
        if not self.path.exists() or Stamp.of(self.path) != self:
            raise OddsmithError("file_changed", name=self.path.name)

    def read(self) -> bytes:
        """Given the path, polars would map the file, and the process dies if a mapped file is cut short."""
        self.check()
        content = self.path.read_bytes() if self.size <= _PART_BYTES else self._read_in_parts()
        self.check()
        return content

    def read_span(self, span: range) -> bytes:
        with self.path.open("rb") as file:
            file.seek(span.start)
            content = file.read(len(span))
        self.check()
        return content

    def _read_in_parts(self) -> bytes:
        """Most of the time goes on fresh pages of memory, which threads can take side by side."""
        content = io.BytesIO(bytes(self.size))  # It takes over the bytes and hands them back, with no copy.

        def read_part(start: int) -> None:
            with self.path.open("rb") as file, content.getbuffer()[start : start + _PART_BYTES] as part:
                file.seek(start)
                if file.readinto(part) < len(part):
                    raise OddsmithError("file_changed", name=self.path.name)

        map_threaded(read_part, range(0, self.size, _PART_BYTES))
        return content.getvalue()


def part_columns(columns: list[str], first_columns: list[str], first: str | Message) -> dict[str, str]:
    """This part's header for each column of the first part, which is called `first`."""
    headers = match_names(first_columns, dict.fromkeys(columns))
    lacking = [name for name in first_columns if name not in headers]
    extra = sorted(set(columns) - set(headers.values()))
    if lacking or extra:
        lacks = Message("tables.part_lacks", columns=lacking) if lacking else None
        adds = Message("tables.part_adds", columns=extra) if extra else None
        raise OddsmithError("parts_differ", lacks, adds, first=first)
    return {name: headers[name] for name in first_columns}


@contextmanager
def name_in_errors(name: str | Message) -> Iterator[None]:
    """Puts the name of the file into whatever goes wrong in reading it."""
    try:
        yield
    except OddsmithError as error:
        raise OddsmithError("read_refused", name=name, cause=error) from error
    except csv.Error as error:
        raise OddsmithError("not_table_text", name=name, reason=str(error)) from error
    except (OSError, EOFError, ZlibError, BadZipFile, pl.exceptions.PolarsError) as error:
        first_line = str(error).partition("\n")[0].rstrip(".")
        reason = system_reason(error) if isinstance(error, OSError) and error.errno else first_line
        raise OddsmithError("read_failed", name=name, reason=reason) from error
