"""Bytes into UTF-8 text, whole or in runs of rows."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import IO, TypeAlias

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.tables.paths import Stamp
from oddsmith.tables.typed import ReadRequest

ByteStream: TypeAlias = IO[bytes] | io.BufferedIOBase

_MARKED = ("utf-8-sig", "utf-16")
_UNMARKED = ("ascii", "utf-8", "utf-16-le", "utf-16-be")
_CODE_PAGES = ("gb18030", "big5", "cp932", "cp949", "cp1250", "cp1251", "cp1252")
_USUAL_NAMES = {"gb18030": "GBK (GB18030)", "big5hkscs": "Big5", "cp932": "Shift JIS (cp932)"}
# chardet ranks encodings on this much. Given more, it names one for later text without having weighed it.
_JUDGED_BYTES = 1 << 14
# A piece holds at least the header and the first rows, and the last piece at least the footer.
_LEAST_LINES = 200
_LEAST_BYTES = 1 << 12
# A smaller file is kept in memory for the case that its text is needed again.
_READ_AGAIN_FROM = 1 << 22


@dataclass(frozen=True)
class Text:
    """UTF-8 content, with its file if that is large."""

    content: bytes
    findings: list[Finding] = field(default_factory=list)
    file: Stamp | None = None

    def on_demand(self) -> Callable[[], "Text"]:
        """Gives the text later, without holding a large file in memory meanwhile."""
        file = self.file
        return partial(Text, self.content) if file is None else lambda: Text(file.read())

    def line_count(self) -> int:
        content = np.frombuffer(self.content, np.uint8)
        return int(np.count_nonzero(content == ord("\n")) or np.count_nonzero(content == ord("\r")))

    def top(self, lines: int) -> str:
        """The first whole lines."""
        ends = re.compile(rb"(?:[^\r\n]*+(?:\r\n?|\n|\Z)){1,%d}" % lines).match(self.content)
        return ends[0].decode("utf-8-sig") if ends else ""


def text_of_file(file: Stamp) -> Text:
    return Text(file.read(), file=file if file.size >= _READ_AGAIN_FROM else None)


def _guess_encoding(head: bytes) -> str:
    """From whole lines, so that no character is cut."""
    import chardet

    lines = head if len(head) < _JUDGED_BYTES else head.rpartition(b"\n")[0] or head
    guess = chardet.detect(lines, include_encodings=_MARKED + _UNMARKED + _CODE_PAGES, compat_names=False)
    return (guess["encoding"] or "ascii").replace("ascii", "utf-8")


def _encoding(head: bytes, request: ReadRequest) -> tuple[str, list[Finding]]:
    """The one that is given; else the one given in training, unless the file has a byte-order mark."""
    if request.options.encoding:
        return request.options.encoding, []
    encoding, variant = _guess_encoding(head), ""
    if request.trained_encoding and encoding not in _MARKED:
        encoding, variant = request.trained_encoding, "trained"
    name = codecs.lookup(encoding).name
    if name.startswith("utf-8"):
        return "utf-8", []
    shown = _USUAL_NAMES.get(name, name.upper().replace("CP", "cp"))
    return encoding, [Finding("encoding", "info", [], {"encoding": shown}, variant)]


def as_utf8(text: Text, request: ReadRequest) -> Text:
    """UTF-8 is not gone through beforehand: a byte that it does not allow shows up as it is parsed."""
    encoding, findings = _encoding(text.content[:_JUDGED_BYTES], request)
    if codecs.lookup(encoding).name == "utf-8":
        return text
    with name_undecodable_line(text, encoding=encoding):
        return Text(str(text.content, encoding).encode(), findings)


@contextmanager
def name_undecodable_line(text: Text, first_line: int = 1, encoding: str = "utf-8") -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        line = str(text.content, encoding, "replace").partition("\ufffd")[0].count("\n") + first_line
        raise OddsmithError("undecodable_line", encoding=encoding, line=line) from error


def text_pieces(file: ByteStream, size: int, request: ReadRequest) -> Iterator[tuple[Text, bool]]:
    """Runs of whole rows of about `size` bytes, each with whether it is the last."""
    options = request.options
    least_lines = _LEAST_LINES + (options.header_row or 0) + options.skip_rows + (options.footer_rows or 0)
    encoding, findings = _encoding(file.read(_JUDGED_BYTES), request)
    file.seek(0)
    ready = coming = b""
    for block in _utf8_blocks(file, max(size, _LEAST_BYTES), encoding):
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


def _utf8_blocks(file: ByteStream, size: int, encoding: str) -> Iterator[bytes]:
    blocks = iter(partial(file.read, size), b"")
    try:
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
        yield from blocks if is_utf8 else map(str.encode, codecs.iterdecode(blocks, encoding))
    except UnicodeDecodeError as error:
        byte = file.tell() - len(error.object) + error.start
        raise OddsmithError("undecodable_byte", encoding=encoding, byte=byte) from error
