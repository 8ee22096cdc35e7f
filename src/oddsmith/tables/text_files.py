"""Bytes into UTF-8 text, whole or in runs of rows."""

import codecs
import io
import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.tables.paths import Stamp
from oddsmith.tables.types import ReadOptions

ByteStream: TypeAlias = IO[bytes] | io.BufferedIOBase

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "cp1252"]
# A piece holds at least the header and the first rows, and the last piece at least the footer.
_LEAST_LINES = 200
_LEAST_BYTES = 1 << 12
_MAPPED_FROM = 1 << 22
_BLOCK = 1 << 18


@dataclass(frozen=True)
class Text:
    """UTF-8 content. A large file stays on disk, where polars reads it without a copy."""

    content: bytes | mmap.mmap
    findings: list[Finding] = field(default_factory=list)
    file: Stamp | None = None

    def source(self) -> bytes | Path:
        if self.file is None:
            return bytes(self.content)
        self.file.check()
        return self.file.path

    def line_count(self) -> int:
        content = np.frombuffer(self.content, np.uint8)
        return int(np.count_nonzero(content == ord("\n")) or np.count_nonzero(content == ord("\r")))

    def top(self, lines: int) -> str:
        """The first whole lines."""
        ends = re.compile(rb"(?:[^\r\n]*+(?:\r\n?|\n|\Z)){1,%d}" % lines).match(self.content)
        return ends[0].decode("utf-8-sig") if ends else ""


def text_of_file(path: Path) -> Text:
    if (version := Stamp.of(path)).size < _MAPPED_FROM:
        return Text(path.read_bytes())
    with path.open("rb") as file:
        return Text(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), file=version)


def _encoding_of(content: bytes | mmap.mmap) -> str:
    """UTF-8 is the default, since charset-normalizer takes a lone °C or α in it for Chinese."""
    if _starts_as_utf8(content):
        return "utf-8"
    from charset_normalizer import from_bytes

    matches = from_bytes(bytes(content), cp_isolation=_ENCODINGS, threshold=0.5, preemptive_behaviour=False)
    if (best := matches.best()) is None:
        raise OddsmithError("unknown_encoding")
    return best.encoding


def _starts_as_utf8(content: bytes | mmap.mmap) -> bool:
    """Judged where it first leaves ASCII. UTF-16 can pass by accident, but then it starts with a NUL."""
    values = np.frombuffer(content, np.uint8)
    start = next((at for at in range(0, len(values), _BLOCK) if values[at : at + _BLOCK].max() > 127), 0)
    try:
        codecs.utf_8_decode(content[start : start + 2 * _BLOCK], "strict", start + 2 * _BLOCK >= len(values))
    except UnicodeDecodeError:
        return False
    return b"\0" not in content[:4]


def _encoding_findings(encoding: str) -> list[Finding]:
    name = codecs.lookup(encoding).name.upper().replace("GB18030", "GBK (GB18030)").replace("CP", "cp")
    return [] if name == "UTF-8" else [Finding("encoding", "info", [], {"encoding": name})]


@contextmanager
def as_utf8(text: Text, encoding: str | None) -> Iterator[Text]:
    """UTF-8 is not gone through beforehand: a byte that it does not allow shows up as it is parsed."""
    found = encoding or _encoding_of(text.content)
    try:
        if codecs.lookup(found).name == "utf-8":
            yield text
        else:
            yield Text(str(text.content, found).encode(), [] if encoding else _encoding_findings(found))
    except UnicodeDecodeError as error:
        line = str(text.content, found, "replace").partition("\ufffd")[0].count("\n") + 1
        raise OddsmithError("undecodable_line", encoding=found, line=line) from error


def text_pieces(file: ByteStream, size: int, options: ReadOptions) -> Iterator[tuple[Text, bool]]:
    """Runs of whole rows of about `size` bytes, each with whether it is the last."""
    least_lines = _LEAST_LINES + (options.header_row or 0) + options.skip_rows + (options.footer_rows or 0)
    ready = coming = b""
    findings: list[Finding] = []
    for block, findings in _utf8_blocks(file, max(size, _LEAST_BYTES), options.encoding):
        coming += block
        if not re.match(rb"(?:[^\r\n]*+(?:\r\n?+|\n)){%d}" % least_lines, coming):
            continue
        if ready:
            end = _end_of_rows(ready, options.quotes)
            yield Text(ready[:end], findings), False
            coming = ready[end:] + coming
        ready, coming = coming, b""
    yield Text(ready + coming, findings), True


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


def _utf8_blocks(file: ByteStream, size: int, encoding: str | None) -> Iterator[tuple[bytes, list[Finding]]]:
    """ASCII is the same in all the encodings but UTF-16, so the first other block decides."""
    decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
    findings: list[Finding] = []
    while block := file.read(size):
        if decoder is None and not (block.isascii() and b"\0" not in block[:4]):
            block += _to_end_of_character(file)
            encoding = _encoding_of(block)
            decoder = codecs.getincrementaldecoder(encoding)()
            findings = _encoding_findings(encoding)
        try:
            yield decoder.decode(block).encode() if decoder else block, findings
        except UnicodeDecodeError as error:
            byte = file.tell() - len(block) + error.start
            raise OddsmithError("undecodable_byte", encoding=encoding, byte=byte) from error


def _to_end_of_character(file: ByteStream) -> bytes:
    """Some more of the file. In all the encodings, a character ends at an even place after a byte below "0"."""
    more = bytearray(file.read(_LEAST_BYTES))
    while more and (file.tell() % 2 or more[-1] >= ord("0")) and (byte := file.read(1)):
        more += byte
    return bytes(more)
