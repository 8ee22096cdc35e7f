"""Bytes into UTF-8 text."""

import codecs
import io
import mmap
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.tables.paths import check_unchanged, stamp
from oddsmith.tables.types import ReadOptions, option

_CANDIDATES = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "cp1252"]
# A piece holds at least the header and the first rows, and the last piece at least the footer.
_LEAST_LINES = 200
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

    def line_count(self) -> int:
        content = np.frombuffer(self.content, np.uint8)
        return int(np.count_nonzero(content == ord("\n")) or np.count_nonzero(content == ord("\r")))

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


def _find_encoding(content: bytes) -> str:
    from charset_normalizer import from_bytes

    best = from_bytes(content, cp_isolation=_CANDIDATES, threshold=0.5, preemptive_behaviour=False).best()
    if best is None:
        raise OddsmithError(
            "It is not text in UTF-8, UTF-16, GBK or cp1252. If it is text, name its encoding, as in "
            f"{option('encoding', 'big5')}."
        )
    return best.encoding


def _encoding_findings(encoding: str) -> list[Finding]:
    name = codecs.lookup(encoding).name.upper().replace("GB18030", "GBK (GB18030)").replace("CP", "cp")
    return [] if name == "UTF-8" else [Finding("encoding", "info", [], {"encoding": name})]


def decoded(content: bytes, encoding: str | None) -> Text:
    found = encoding or _find_encoding(content)
    try:
        return Text(content.decode(found).encode(), [] if encoding else _encoding_findings(found))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise _undecodable(found, f"line {line}") from error


def _undecodable(encoding: str, where: str) -> OddsmithError:
    return OddsmithError(
        f"Near {where} it is not valid {encoding}. Name its encoding, as in {option('encoding', 'gbk')}."
    )


def text_pieces(
    file: IO[bytes] | io.BufferedIOBase, size: int, options: ReadOptions
) -> Iterator[tuple[Text, bool]]:
    """Runs of whole rows of about `size` bytes, each with whether it is the last."""
    least = _LEAST_LINES + (options.header_row or 0) + options.skip_rows + (options.footer_rows or 0)
    ready = coming = b""
    findings: list[Finding] = []
    for block, found in _utf8_blocks(file, max(size, 1 << 12), options.encoding):
        coming, findings = coming + block, found
        if not _has_lines(coming, least):
            continue
        if ready:
            end = _end_of_rows(ready, options.quotes)
            yield Text(ready[:end], findings), False
            coming = ready[end:] + coming
        ready, coming = coming, b""
    yield Text(ready + coming, findings), True


def _has_lines(content: bytes, count: int) -> bool:
    return re.match(rb"(?:[^\r\n]*+(?:\r\n?+|\n)){%d}" % count, content) is not None


def _end_of_rows(content: bytes, quotes: bool) -> int:
    """The last line end outside quotes; after a stray quote, as in 5", simply the last."""
    newline = b"\n" if b"\n" in content else b"\r"
    last = end = content.rfind(newline)
    inside = quotes and b'"' in content and content.count(b'"', 0, end) % 2
    while inside and end > 0:
        earlier = content.rfind(newline, 0, end)
        inside ^= content.count(b'"', earlier + 1, end) % 2
        end = earlier
    return (end if end > len(content) // 2 else last) + 1


def _utf8_blocks(
    file: IO[bytes] | io.BufferedIOBase, size: int, encoding: str | None
) -> Iterator[tuple[bytes, list[Finding]]]:
    """ASCII is the same in all the encodings but UTF-16, so the first other block decides."""
    decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
    findings: list[Finding] = []
    while block := file.read(size):
        if decoder is None and not (block.isascii() and may_be_utf8(block)):
            # Some more, in case the first such character is at the very end.
            block += file.read(1 << 12)
            encoding = _encoding_of_block(block)
            decoder, findings = codecs.getincrementaldecoder(encoding)(), _encoding_findings(encoding)
        try:
            yield decoder.decode(block).encode() if decoder else block, findings
        except UnicodeDecodeError as error:
            raise _undecodable(str(encoding), f"byte {file.tell() - len(block) + error.start:,}") from error


def _encoding_of_block(block: bytes) -> str:
    if block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or not may_be_utf8(block):
        return _find_encoding(block[: len(block) // 2 * 2])
    lines = block[: block.rfind(b"\n") + 1] or block
    try:
        lines.decode()
    except UnicodeDecodeError:
        return _find_encoding(lines)
    return "utf-8"
