"""CSV and its relatives.

polars parses a file whenever the result can be proved right. Anything else goes row by row through the `csv`
module, which is slower, but follows Excel's rules for quotes and can name the line that is wrong.
"""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.messages import Message
from oddsmith.tables.comments import comment_lines
from oddsmith.tables.headers import TOP_ROWS, Header, data_cells, empty_rows, find_header
from oddsmith.tables.numbers import EXACT_INTEGERS, narrow
from oddsmith.tables.paths import Stamp
from oddsmith.tables.spellings import PADDING
from oddsmith.tables.table import Cells
from oddsmith.tables.text_files import Text, as_utf8, line_spans, name_undecodable_line, text_of_file
from oddsmith.tables.typed import ReadRequest
from oddsmith.tables.types import DecimalMark, ReadOptions
from oddsmith.threads import map_in_order, map_threaded

_Dtypes: TypeAlias = dict[str, type[pl.DataType]]

# In order of preference: a comma inside a field of the others is far commoner than the reverse.
_SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar"}
_ALIASES = {"\\t": "\t", "space": " "} | {name: separator for separator, name in _SEPARATORS.items()}
_INTEGERS = re.compile(r"(?:(?:-?(?:0|[1-9][0-9]{0,14})|NA)?\n)*")
_FLOATS = re.compile(r"(?:(?:-?[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?|NA)?\n)*")
_DECIMAL_POINT = re.compile(r"\.(?![0-9]{3}\n)|^-?0\.", re.MULTILINE)
_WITH_COMMA = re.compile(r"^\W*[0-9.]+,[0-9]+\W*$", re.MULTILINE)
_SPACED_NUMBER = re.compile(r"(^| )-?[0-9.,]+( |\r?$)", re.MULTILINE)
_NA_FIELD = re.compile(rb"NA(?![A-Za-z])")
_OTHER_FORMAT = re.compile(
    r'(?i)\s*(?:(?P<JSON>(?:\[\s*)?\{\s*")|(?P<HTML><(?:!doctype|html|table)\b)|(?P<XML><\?xml))'
)
_SCANNED_BYTES = 1 << 17
_LONGEST_FIELD = 1 << 24
_BLOCKS_IN_A_TASK = 64
_CELLS_AT_ONCE = 500_000
# The share of the first rows that a separator must split alike. Spaces are everywhere, so they need nearly all.
_JUDGED_ROWS, _LEAST_EVENNESS, _LEAST_SPACE_EVENNESS = 40, 0.3, 0.95
# Uneven rows this near the end may be notes. Others are looked for only so far past the first.
_MOST_NOTE_ROWS, _MOST_ROWS_PAST_RAGGED = 5, 1000


@dataclass(frozen=True)
class CsvDialect:
    """How the rows of a file, or of one piece of it, are written."""

    separator: str
    options: ReadOptions
    header: Header
    skip_lines: int
    least_fields: int
    dtypes: _Dtypes  # As far as the first rows show them. Fields beyond these must be empty.
    regular: bool  # Whether the first rows are ones that polars reads correctly.
    first_line: int = 1

    def with_required_types(self, request: ReadRequest) -> "CsvDialect":
        """With text for every column that polars could not be left to read as the request wants it."""
        required = request.required_types(self.dtypes)
        textual = [name for name, kind in required.items() if kind.kind != "number" or kind.decimal == ","]
        return replace(self, dtypes=self.dtypes | dict.fromkeys(textual, pl.String))


def read_delimited(text: Text, request: ReadRequest) -> Cells:
    decoded = as_utf8(text, request)
    return PieceParser(decoded, request).parse(decoded, True, request)


def read_delimited_file(file: Stamp, request: ReadRequest) -> Cells:
    """A large one is parsed span by span where it can be, which spares the time and memory of holding its text."""
    if spans := line_spans(file, request):
        start = Text(file.read_span(spans[0]), file=file)
        parser = PieceParser(start, request)
        if (frame := _parse_spans(file, spans, parser.dialect)) is not None:
            return replace(parser.parse(start, True, request, frame), text_bytes=file.size)
    return read_delimited(text_of_file(file), request)


class PieceParser:
    """Carries the row and line numbers, and the columns in use, from one piece of a file to the next."""

    def __init__(self, first: Text, request: ReadRequest) -> None:
        with name_undecodable_line(first):
            self.dialect = _find_dialect(first, request.options).with_required_types(request)
        self.rows = request.options.skip_rows

    def parse(
        self, text: Text, is_last: bool, request: ReadRequest, parsed: pl.DataFrame | None = None
    ) -> Cells:
        dialect = self.dialect.with_required_types(request)
        footer = dialect.options.footer_rows if is_last else 0
        with name_undecodable_line(text, dialect.first_line):
            cells = _parse_rows(text, dialect, footer or 0, parsed)
        cells = replace(cells, places=cells.row_numbers + self.rows) if self.rows else cells
        cells = replace(cells, text_bytes=len(text.content))
        self.rows += cells.frame.height
        cells = data_cells(cells, dialect.header, footer, part=dialect.first_line > 1 or not is_last)
        if not is_last:
            header = replace(dialect.header, names=cells.frame.columns)
            next_line = dialect.first_line + text.line_count()
            self.dialect = replace(self.dialect, header=header, skip_lines=0, first_line=next_line)
        return cells


def _find_dialect(text: Text, options: ReadOptions) -> CsvDialect:
    comments = 0 if options.header_row else comment_lines(text, _SEPARATORS)
    top = text.top(comments + TOP_ROWS + (options.header_row or 0) + options.skip_rows)
    is_cut = len(top.encode()) < len(text.content) - len(codecs.BOM_UTF8)
    if other := _OTHER_FORMAT.match(top):
        raise OddsmithError("not_delimited", format=other.lastgroup)
    if announced := re.match(r'"?sep=(.)"?\s*\n', top):
        top = "\n" + top[announced.end() :]
    if comments:
        top = "\n" * comments + "".join(io.StringIO(top, newline="").readlines()[comments:])
    separator = _separator_option(options) or (announced[1] if announced else _find_separator(top, options))
    reader = _reader(io.StringIO(top, newline=""), separator, options, strict=False)
    rows = []
    ends = [0]
    for row in reader:
        rows.append(row)
        ends.append(reader.line_num)
    if len(rows) > 2 and is_cut:
        rows.pop()  # It may have been cut inside a quoted field.
    header = find_header(rows, options)
    if comments:
        finding = Finding("comment_lines", "info", [], {"count": comments})
        header = replace(header, findings=[finding, *header.findings])
    if separator != "," and not options.separator:
        name = _SEPARATORS.get(separator, "space" if separator == " " else "other")
        header = replace(header, findings=[Finding("separator", "info", [], {}, name), *header.findings])
    start = min(header.start + options.skip_rows, len(rows))
    body = [row for row in rows[start:] if any(row)]
    least = len(_trim_row(header.names))
    least = least or Counter(len(_trim_row(row)) for row in body or [[""]]).most_common(1)[0][0]
    lengths = Counter(map(len, body))
    usual = lengths.most_common(1)[0][0] if body else least
    # Data under no name is a column only where the header has an empty cell for it. A last space adds none.
    most = len(header.names) or (usual - 1 if separator == " " else usual)
    width = max(least, min(usual, most))
    dtypes = _dtypes([header.name(column) for column in range(width)], body, separator, options)
    oddities = ["\r[^\n]", re.escape(separator) + ' +"', *(["  |^ |\n "] if separator == " " else [])]
    regular = len(lengths) == 1 and usual >= width and not re.search("|".join(oddities), top)
    if regular:
        dtypes |= {header.name(column): pl.Null for column in range(width, usual)}
    return CsvDialect(separator, options, header, ends[start], least, dtypes, regular)


def _trim_row(row: list[str]) -> list[str]:
    return row[: max((at for at, cell in enumerate(row, 1) if cell.strip(PADDING)), default=0)]


def _separator_option(options: ReadOptions) -> str | None:
    separator = _ALIASES.get(options.separator or "", options.separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise OddsmithError("invalid_separator", value=separator)
    return separator


def _reader(lines: Any, separator: str, options: ReadOptions, *, strict: bool) -> Any:
    # The default limit would refuse a whole file over one long document. It can only be set for the process.
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_FIELD))
    quote = '"' if options.quotes else None
    return csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=strict)


def _find_separator(top: str, options: ReadOptions) -> str:
    """The one that splits the most rows alike. `csv.Sniffer` is misled by titles and by decimal commas."""

    def evenness(separator: str) -> float:
        rows = islice(_reader(io.StringIO(top, newline=""), separator, options, strict=False), _JUDGED_ROWS)
        widths = Counter(len(_trim_row(row) if separator == " " else row) for row in rows if any(row))
        return max((count / widths.total() for width, count in widths.items() if width > 1), default=0)

    top = top.lstrip("\n")
    present = [separator for separator in _SEPARATORS if separator in top]
    if present == [","] and "," in top.partition("\n")[0]:
        return ","
    scores = {separator: evenness(separator) for separator in present}
    best = max(scores, key=scores.__getitem__, default=",")
    score = scores.get(best, 0)
    if score < 1 and " " in top and evenness(" ") > max(_LEAST_SPACE_EVENNESS, score):
        unquoted = re.sub(r'"[^"]*"', "_", top) if options.quotes else top
        if _SPACED_NUMBER.search(unquoted):
            return " "
    return best if score >= _LEAST_EVENNESS else ","


def _dtypes(names: list[str], rows: list[list[str]], separator: str, options: ReadOptions) -> _Dtypes:
    """Numbers for columns whose first rows are plain numbers, and text for all that need a closer look."""
    dtypes: _Dtypes = dict.fromkeys(names, pl.String)
    columns = ["\n".join(cells) + "\n" for cells in zip(*rows, strict=False)]
    with_commas = (joined for joined in columns if "," in joined)
    points_likely = separator == "," and not any(map(_WITH_COMMA.search, with_commas))
    for name, joined in zip(names, columns, strict=False):
        if _INTEGERS.fullmatch(joined):
            dtypes[name] = pl.Int64 if joined.strip("NA\n") else pl.String
        elif options.decimal != "," and _FLOATS.fullmatch(joined) and "." in joined:
            dtypes[name] = pl.Float64 if points_likely or _DECIMAL_POINT.search(joined) else pl.String
    return dtypes


def _parse_rows(text: Text, dialect: CsvDialect, footer: int, frame: pl.DataFrame | None) -> Cells:
    """Every row below any header, empty ones too, unless `frame` has them. The last `footer` may have any shape."""

    def texts(text: Text) -> pl.DataFrame:
        frame = _parse_quickly(text, dialect, {}) if dialect.regular else None
        return _parse_slowly(text, dialect, footer) if frame is None else frame

    again = text.on_demand()
    if frame is None:
        frame = _parse_with_numbers(text, dialect)
    cells = Cells(texts(text)) if frame is None else Cells(frame, original=lambda: texts(again()))
    findings = text.findings + dialect.header.findings
    decimal: DecimalMark | None = "." if pl.Float64 in dialect.dtypes.values() else None
    return replace(
        cells, findings=findings, decimal=decimal, separator=dialect.separator, encoding=text.encoding
    )


def _parse_spans(file: Stamp, spans: list[range], dialect: CsvDialect) -> pl.DataFrame | None:
    """None if a span ends within quotes, or is not read as the first is."""

    def parse(span: range) -> pl.DataFrame | None:
        text = Text(file.read_span(span))
        if dialect.options.quotes and text.count(b'"') % 2:
            return None
        return _parse_with_numbers(text, replace(dialect, skip_lines=0) if span.start else dialect)

    frames: list[pl.DataFrame] = []
    for frame in map_in_order(parse, spans):
        if frame is None or (frames and frame.schema != frames[0].schema):
            return None
        frames.append(frame)
    return pl.concat(frames)


def _parse_with_numbers(text: Text, dialect: CsvDialect) -> pl.DataFrame | None:
    """The rows with polars' own reading of the columns of numbers, if those go on as they began."""
    floats: _Dtypes = {name: dtype for name, dtype in dialect.dtypes.items() if dtype == pl.Float64}
    whole = [name for name, dtype in dialect.dtypes.items() if dtype == pl.Int64]
    if not (dialect.regular and (floats or whole)):
        return None
    # Counts that go on as 1.5 are common. In other files a late 1.500 could be a whole number.
    may_have_points = dialect.separator == "," and dialect.options.decimal != ","
    if not (whole and _has_leading_zeros(text, dialect.separator)):
        frame = _parse_quickly(text, dialect, dict.fromkeys(whole, pl.Int64) | floats)
        if frame is not None or not (whole and may_have_points):
            return frame
        frame = _parse_quickly(text, dialect, dict.fromkeys(whole, pl.Float64) | floats)
        if frame is None:
            return None
        if not any((frame[name].abs() >= EXACT_INTEGERS).any() for name in whole):
            return frame.with_columns(narrow(frame[name]) for name in whole)
    if (frame := _parse_quickly(text, dialect, floats)) is None:
        return None
    frame = _with_plain_integers(frame, whole)
    return frame.with_columns(_plain_floats(frame[name]) for name in whole) if may_have_points else frame


def _plain_floats(column: pl.Series) -> pl.Series:
    """Text as polars would have read it for floats, if all of it is numbers with no zero in front."""
    if column.dtype != pl.String or column.str.contains(r"^\W*0[0-9]").any():
        return column
    numbers = column.cast(pl.Float64, strict=False)
    return narrow(numbers) if numbers.count() == column.count() else column


def _with_plain_integers(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Converts those of the columns that hold only integers, with no zero in front."""
    cell = pl.first()
    padded = cell.str.starts_with("0") & (cell.str.len_bytes() > 1)
    integer = pl.when(~padded).then(cell.cast(pl.Int64, strict=False))
    converted = pl.collect_all([frame[[name]].lazy().select(integer) for name in names])
    columns = map(pl.DataFrame.to_series, converted)
    return frame.with_columns(column for column in columns if column.count() == frame[column.name].count())


def _parse_quickly(text: Text, dialect: CsvDialect, numeric: _Dtypes) -> pl.DataFrame | None:
    if not dialect.separator.isascii():
        return None
    has_na = bool(numeric) and _NA_FIELD.search(text.content, 0, _SCANNED_BYTES) is not None
    try:
        frame = pl.read_csv(
            text.content,
            has_header=False,
            skip_lines=dialect.skip_lines,
            separator=dialect.separator,
            quote_char='"' if dialect.options.quotes and _opens_quotes(text, dialect.separator) else None,
            schema={name: numeric.get(name, pl.String) for name in dialect.dtypes},
            null_values=dict.fromkeys(numeric, "NA") if has_na else None,
            glob=False,
        )
    except pl.exceptions.PolarsError:
        return None
    spare = [name for name, dtype in dialect.dtypes.items() if dtype == pl.Null]
    if any(frame[name].count() for name in spare) or _has_short_rows(frame, text, dialect):
        return None
    if has_na and empty_rows(frame):
        return None  # A row of NA is data, and can no longer be told from an empty one.
    return frame.drop(spare) if spare else frame


def _opens_quotes(text: Text, separator: str) -> bool:
    """If no field starts with a quote, then one such as that of 5" is an ordinary character."""
    opening = rb'"(?<![^\r\n \xbf%b]")' % re.escape(separator.encode())  # A byte-order mark ends in BF.
    first = text.content.find(b'"')
    return first >= 0 and re.compile(opening).search(text.content, first) is not None


def _has_short_rows(frame: pl.DataFrame, text: Text, dialect: CsvDialect) -> bool:
    """polars fills a short row with nulls. Counting the separators shows whether there was one."""
    if not frame.to_series(-1).null_count():
        return False
    start = 0
    for _ in range(dialect.skip_lines):
        start = text.content.find(b"\n", start) + 1
    found = sum(int(np.count_nonzero(block == ord(dialect.separator))) for block in _blocks(text, start, 0))
    if text.content.find(b'"', start) >= 0:
        within_fields = pl.col(pl.String).str.count_matches(dialect.separator, literal=True)
        quoted = frame.select(within_fields.cast(pl.Int64).sum())
        found -= sum(quoted.row(0)) if quoted.width else 0
    gaps = frame.width - 1
    return found != gaps * frame.height and found != gaps * (frame.height - len(empty_rows(frame)))


def _has_leading_zeros(text: Text, separator: str) -> bool:
    """Whether any field starts like 007, which polars would read as 7."""
    mark = separator.encode()[0]

    def has_leading_zero(blocks: list[Any]) -> bool:
        for block in blocks:
            found = block[:-2] <= ord(",")
            if mark > ord(","):
                found |= block[:-2] == mark
            found &= block[1:-1] == ord("0")
            found &= block[2:] - ord("0") < 10
            if found.any():
                return True
        return False

    blocks = list(_blocks(text, 0, 2))
    tasks = [blocks[at : at + _BLOCKS_IN_A_TASK] for at in range(0, len(blocks), _BLOCKS_IN_A_TASK)]
    return any(map_threaded(has_leading_zero, tasks))


def _blocks(text: Text, start: int, overlap: int) -> Iterator[Any]:
    content = np.frombuffer(text.content, np.uint8)
    return (content[at : at + _SCANNED_BYTES + overlap] for at in range(start, len(content), _SCANNED_BYTES))


def _parse_slowly(text: Text, dialect: CsvDialect, footer: int) -> pl.DataFrame:
    schema = {name: pl.String for name, dtype in dialect.dtypes.items() if dtype != pl.Null}
    rows = _even_rows(text, dialect, len(schema), footer)
    frames = [pl.DataFrame(schema=schema)]
    while chunk := list(islice(rows, _CELLS_AT_ONCE // len(schema))):
        frames.append(pl.DataFrame(dict(zip(schema, zip(*chunk, strict=True), strict=True)), schema=schema))
    return pl.concat(frames).select(pl.all().replace("", None))


def _even_rows(text: Text, dialect: CsvDialect, width: int, footer: int) -> Iterator[list[str]]:
    encoding = "utf-8-sig" if dialect.first_line == 1 else "utf-8"
    lines = io.TextIOWrapper(io.BytesIO(text.content), encoding, newline="")
    reader = _reader(islice(lines, dialect.skip_lines, None), dialect.separator, dialect.options, strict=True)
    line = first_data_line = dialect.first_line + dialect.skip_lines
    ragged: list[tuple[int, int]] = []
    rows_since = 0
    try:
        for row in reader:
            if len(row) != width:
                used = len(_trim_row(row))
                if used > width or (used and len(row) < dialect.least_fields):
                    ragged.append((line, used if used > width else len(row)))
                row = row[:width] + [""] * (width - len(row))
            if ragged and any(row):
                rows_since += 1
            if rows_since > footer + _MOST_ROWS_PAST_RAGGED:
                break
            line = first_data_line + reader.line_num
            yield row
    except csv.Error as error:
        raise OddsmithError("unclosed_quote", line=line, reason=str(error)) from error
    if ragged and rows_since > footer:
        raise _ragged_error(ragged, dialect, rows_since)


def _ragged_error(ragged: list[tuple[int, int]], dialect: CsvDialect, rows_since: int) -> OddsmithError:
    (line, fields), *others = ragged
    width = dialect.least_fields
    more = Message("tables.other_ragged", lines=[line for line, _ in others[:5]]) if others else None
    quoting = Message("advice.quote_fields", separator=dialect.separator)
    may_be_notes = rows_since <= _MOST_NOTE_ROWS
    layout = Message("advice.footer_notes", rows=rows_since) if may_be_notes else Message("advice.layout")
    found = Message("tables.one_field" if fields == 1 else "tables.fields", count=fields)
    return OddsmithError("ragged_row", more, quoting, layout, line=line, fields=found, width=width)
