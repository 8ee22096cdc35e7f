"""Bytes into UTF-8 text."""

import codecs
import mmap
import re
from dataclasses import dataclass, field
from pathlib import Path

from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.tables.paths import check_unchanged, stamp
from oddsmith.tables.types import option

_CANDIDATES = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "cp1252"]
_HEAD_BYTES = 1 << 16
_MAPPED_FROM = 1 << 22


@dataclass(frozen=True)
class Text:
    """UTF-8 content. A large file stays on disk, where polars reads it without a copy."""

    content: bytes | mmap.mmap
    findings: list[Finding] = field(default_factory=list)
    file: tuple[Path, tuple[int, int]] | None = None

    def source(self) -> bytes | Path:
        if self.file is None:
            return bytes(self.content)
        check_unchanged(*self.file)
        return self.file[0]

    def top(self, lines: int) -> str:
        """The first whole lines."""
        ends = re.compile(rb"(?:[^\r\n]*+(?:\r\n?|\n|\Z)){1,%d}" % lines).match(self.content)
        return ends[0].decode("utf-8-sig") if ends else ""


def text_of_file(path: Path) -> Text:
    version = stamp(path)
    if version[0] < _MAPPED_FROM:
        return Text(path.read_bytes())
    with path.open("rb") as file:
        return Text(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), file=(path, version))


def may_be_utf8(content: bytes | mmap.mmap) -> bool:
    """UTF-16 can be valid UTF-8 by accident, but then it has a NUL in its first characters."""
    return b"\0" not in content[:4]


def find_encoding(content: bytes) -> str:
    from charset_normalizer import from_bytes

    best = from_bytes(content, cp_isolation=_CANDIDATES, threshold=0.5, preemptive_behaviour=False).best()
    if best is None:
        raise OddsmithError(
            "It is not text in UTF-8, UTF-16, GBK or cp1252. If it is text, name its encoding, as in "
            f"{option('encoding', 'big5')}."
        )
    return best.encoding


def encoding_findings(encoding: str) -> list[Finding]:
    name = codecs.lookup(encoding).name.upper().replace("GB18030", "GBK (GB18030)").replace("CP", "cp")
    return [] if name == "UTF-8" else [Finding("encoding", "info", [], {"encoding": name})]


def decoded(content: bytes, encoding: str | None) -> Text:
    found = encoding or find_encoding(content)
    try:
        return Text(content.decode(found).encode(), [] if encoding else encoding_findings(found))
    except UnicodeDecodeError as error:
        raise undecodable(found, content.count(b"\n", 0, error.start) + 1) from error


def undecodable(encoding: str, line: int) -> OddsmithError:
    return OddsmithError(
        f"Near line {line} it is not valid {encoding}. Name its encoding, as in {option('encoding', 'gbk')}."
    )
