"""Bytes into UTF-8 text, whole or in runs of rows."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, pairwise
from typing import IO, TypeAlias

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.tables.paths import Stamp
from oddsmith.tables.typed import ReadRequest

ByteStream: TypeAlias = IO[bytes] | io.BufferedIOBase

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_CODE_PAGES = ("gb18030", "big5", "cp932", "cp949", "cp1250", "cp1251", "cp1252")
_USUAL_NAMES = {"gb18030": "GBK (GB18030)", "big5hkscs": "Big5", "cp932": "Shift JIS (cp932)"}
_BLOCK, _MOST_BLOCKS = 1 << 15, 512
# These bytes are no part of a character in any code page. In UTF-16 they stand beside a zero, and part nothing.
_BETWEEN_WORDS = re.compile(rb"(?<!\0)[\r\n\t,; ](?!\0)")
# All but the first digit of a number, which may belong to the character before it.
_LATER_DIGITS = re.compile(rb"(?<=[0-9])[0-9.]+")
# A word or two fit cp1250 as well as the far commoner cp1252. These tip a close call, and no clear one.
_WESTERN_WORDS = b"the de la"
# Latin-1 and Chinese in UTF-8. Its other characters arise by chance in double-byte text: GBK's 女 is also Ů.
_PLAINLY_UTF8 = re.compile(rb"[\xc2\xc3\xe0-\xf4]")
# A piece holds at least the header and the first rows, and the last piece at least the footer.
_LEAST_LINES = 200
_LEAST_BYTES = 1 << 12
# A smaller file is kept in memory for the case that its text is needed again.
_READ_AGAIN_FROM = 1 << 22
_SPAN_BYTES = 12 << 20  # The memory of one is still small enough to be reused for the next.


@dataclass(frozen=True)
class Text:
    """UTF-8 content, with its file if that is large. It may then be only the start of the file."""

    content: bytes
    findings: list[Finding] = field(default_factory=list)
    file: Stamp | None = None
    encoding: str | None = None  # What it was decoded from, unless that is UTF-8.

    def on_demand(self) -> Callable[[], "Text"]:
        """Gives the text later, without holding a large file in memory meanwhile."""
        file = self.file
        return partial(Text, self.content) if file is None else lambda: Text(file.read())

    def count(self, byte: bytes) -> int:
        """Several times as fast as `bytes.count`, and other threads run meanwhile."""
        if byte not in self.content:
            return 0
        return int(np.count_nonzero(np.frombuffer(self.content, np.uint8) == ord(byte)))

    def line_count(self) -> int:
        return self.count(b"\n") or self.count(b"\r")

    def top(self, lines: int) -> str:
        """The first whole lines."""
        ends = re.compile(rb"(?:[^\r\n]*+(?:\r\n?|\n|\Z)){1,%d}" % lines).match(self.content)
        return ends[0].decode("utf-8-sig") if ends else ""


def text_of_file(file: Stamp) -> Text:
    return Text(file.read(), file=file if file.size >= _READ_AGAIN_FROM else None)


def line_spans(file: Stamp, request: ReadRequest) -> list[range]:
    """The bytes of a large UTF-8 file in runs of whole lines, of which the first shows its layout. Else none."""
    if file.size <= 2 * _SPAN_BYTES:
        return []
    with file.path.open("rb") as stream:
        if codecs.lookup(_encoding(stream, request)[0]).name != "utf-8":
            return []
        stream.seek(0)
        if not all(stream.readline(_SPAN_BYTES).endswith(b"\n") for _ in range(_least_lines(request))):
            return []
        cuts = [0]
        while (near := max(stream.tell(), cuts[-1] + _SPAN_BYTES)) < file.size - _SPAN_BYTES // 2:
            stream.seek(near)
            if not stream.readline(_SPAN_BYTES).endswith(b"\n"):
                return []
            cuts.append(stream.tell())
    return [range(start, stop) for start, stop in pairwise([*cuts, file.size]) if stop > start]


def _least_lines(request: ReadRequest) -> int:
    options = request.options
    return _LEAST_LINES + (options.header_row or 0) + options.skip_rows + (options.footer_rows or 0)


def _words_to_judge(file: ByteStream) -> bytes:
    """The distinct words beyond ASCII in the first block that has any. Digits and repeats would drown them."""
    blocks = iter(lambda: file.read(_BLOCK) + file.readline(_BLOCK), b"")
    block = next((block for block in islice(blocks, _MOST_BLOCKS) if not _is_ascii(block)), b"")
    words = _BETWEEN_WORDS.split(block)[: -1 if len(block) == 2 * _BLOCK else None]
    distinct = dict.fromkeys(_LATER_DIGITS.sub(b"", word) for word in words if not _is_ascii(word))
    return b"\n".join([*distinct, _WESTERN_WORDS]) if distinct else b""


def _is_ascii(content: bytes) -> bool:
    return content.isascii() and b"\0" not in content


def _guess_encoding(words: bytes) -> str:
    import chardet

    guess = chardet.detect(words, include_encodings=_UNICODE + _CODE_PAGES, compat_names=False)
    return guess["encoding"] or "utf-8"


def _follows_training(trained: str, guess: str, words: bytes) -> bool:
    """Unicode shows itself, while code pages are told apart more surely by training than by a few new rows."""
    if codecs.lookup(trained).name in _UNICODE:
        return False
    if guess == "utf-8" and len("女".encode(trained, "ignore")) == 2:
        return not _PLAINLY_UTF8.search(words)
    return guess not in _UNICODE or not words


def _encoding(file: ByteStream, request: ReadRequest) -> tuple[str, list[Finding]]:
    """The one that is given; else that of training, unless the file is plainly Unicode; else the guess."""
    if request.options.encoding:
        return request.options.encoding, []
    words = _words_to_judge(file)
    encoding, variant = _guess_encoding(words) if words else "utf-8", ""
    if (trained := request.trained_encoding) and _follows_training(trained, encoding, words):
        encoding, variant = trained, "trained"
    name = codecs.lookup(encoding).name
    if name.startswith("utf-8"):
        return "utf-8", []
    shown = _USUAL_NAMES.get(name, name.upper().replace("CP", "cp"))
    return encoding, [Finding("encoding", "info", [], {"encoding": shown}, variant)]


def as_utf8(text: Text, request: ReadRequest) -> Text:
    """UTF-8 is not gone through beforehand: a byte that it does not allow shows up as it is parsed."""
    encoding, findings = _encoding(io.BytesIO(text.content), request)
    if codecs.lookup(encoding).name == "utf-8":
        return text
    with name_undecodable_line(text, encoding=encoding):
        return Text(str(text.content, encoding).encode(), findings, encoding=encoding)


@contextmanager
def name_undecodable_line(text: Text, first_line: int = 1, encoding: str = "utf-8") -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        line = str(text.content, encoding, "replace").partition("\ufffd")[0].count("\n") + first_line
        raise OddsmithError("undecodable_line", encoding=encoding, line=line) from error


def text_pieces(file: ByteStream, size: int, request: ReadRequest) -> Iterator[tuple[Text, bool]]:
    """Runs of whole rows of about `size` bytes, each with whether it is the last."""
    encoding, findings = _encoding(file, request)
    piece = partial(Text, findings=findings, encoding=None if encoding == "utf-8" else encoding)
    file.seek(0)
    ready = coming = b""
    for block in _utf8_blocks(file, max(size, _LEAST_BYTES), encoding):
        coming += block
        if not re.match(rb"(?:[^\r\n]*+(?:\r\n?+|\n)){%d}" % _least_lines(request), coming):
            continue
        if ready:
            end = _end_of_rows(ready, request.options.quotes)
            yield piece(ready[:end]), False
            coming = ready[end:] + coming
        ready, coming = coming, b""
    yield piece(ready + coming), True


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
