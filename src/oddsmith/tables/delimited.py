"""CSV and its relatives.

polars parses a file whenever the result can be proved right. Anything else goes row by row through the `csv`
module, which is slower, but follows Excel's rules for quotes and can name the line that is wrong.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.tables.headers import TOP_ROWS, Header, data_cells, empty_rows, find_header
from oddsmith.tables.numbers import narrowed
from oddsmith.tables.spellings import PADDING
from oddsmith.tables.table import Cells
from oddsmith.tables.text_files import Text
from oddsmith.tables.typed import Request
from oddsmith.tables.types import ReadOptions, option
from oddsmith.threads import each

# In order of preference: a comma inside a field of the others is far commoner than the reverse.
_SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar"}
_ALIASES = {"\\t": "\t", "space": " "} | {name: separator for separator, name in _SEPARATORS.items()}
_INTEGERS = re.compile(r"(?:(?:-?(?:0|[1-9][0-9]{0,14})|NA)?\n)*")
_FLOATS = re.compile(r"(?:(?:-?[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?|NA)?\n)*")
_DECIMAL_POINT = re.compile(r"\.(?![0-9]{3}\n)|^-?0\.", re.MULTILINE)
_WITH_COMMA = re.compile(r"^\W*[0-9.]+,[0-9]+\W*$", re.MULTILINE)
_NA_FIELD = re.compile(rb"NA(?![A-Za-z])")
_OTHER_FORMAT = re.compile(
    r'(?i)\s*(?:(?P<JSON>(?:\[\s*)?\{\s*")|(?P<HTML><(?:!doctype|html|table)\b)|(?P<XML><\?xml))'
)
_SCANNED_BYTES = 1 << 17
_CELLS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Dialect:
    """How the rows of one file are written.

    Attributes:
        lines: How many lines come before the data.
        least: How many fields a row must have.
        dtypes: Each column's type as far as the first rows show it. Fields beyond these must be empty.
        regular: Whether the first rows are ones that polars reads correctly.
    """

    separator: str
    options: ReadOptions
    header: Header
    lines: int
    least: int
    dtypes: dict[str, type[pl.DataType]]
    regular: bool

    def requiring(self, request: Request) -> "Dialect":
        """With text for every column that polars could not be left to read as the request wants it."""
        textual = {
            name: pl.String
            for name, kind in request.required(self.dtypes).items()
            if kind.kind != "number" or kind.decimal == ","
        }
        return replace(self, dtypes=self.dtypes | textual)


def read_delimited(text: Text, request: Request) -> Cells:
    dialect = find_dialect(text, request)
    cells = parse_rows(text, dialect, skip=dialect.lines, footer=request.options.footer_rows or 0)
    cells = replace(cells, findings=text.findings + dialect.header.findings)
    return data_cells(cells, dialect.header, request.options.footer_rows)


def find_dialect(text: Text, request: Request) -> Dialect:
    options = request.options
    top = text.top(TOP_ROWS + (options.header_row or 0) + options.skip_rows)
    if other := _OTHER_FORMAT.match(top):
        raise OddsmithError(f"It holds {other.lastgroup}, not rows of fields. Save the table as CSV or xlsx.")
    announced = re.match(r'"?sep=(.)"?\s*\n', top)
    if announced:
        top = "\n" + top[announced.end() :]
    separator = _given_separator(options) or (announced[1] if announced else _find_separator(top, options))
    reader = _reader(io.StringIO(top, newline=""), separator, options, strict=False)
    rows, ends = [], [0]
    for row in reader:
        rows.append(row)
        ends.append(reader.line_num)
    if len(rows) > 2 and len(top) < len(text.content) - 3 and not announced:
        rows.pop()  # It may have been cut inside a quoted field.
    header = find_header(rows, options)
    if separator != "," and not options.separator:
        name = _SEPARATORS.get(separator, "space" if separator == " " else "other")
        header = replace(header, findings=[Finding("separator", "info", [], {}, name), *header.findings])
    start = min(header.start + options.skip_rows, len(rows))
    body = [row for row in rows[start:] if any(row)]
    names = _trimmed(header.names)
    least = len(names) or Counter(len(_trimmed(row)) for row in body or [[""]]).most_common(1)[0][0]
    lengths = Counter(map(len, body))
    usual = lengths.most_common(1)[0][0] if body else least
    # Data under no name is a column only where the header has an empty cell for it.
    width = max(least, min(usual, len(header.names) or usual - (separator == " " and least < usual)))
    dtypes = _dtypes([header.name(column) for column in range(width)], body, separator, options)
    oddities = ["\r[^\n]", re.escape(separator) + ' +"', *(["  |^ |\n "] if separator == " " else [])]
    regular = len(lengths) == 1 and usual >= width and not re.search("|".join(oddities), top)
    if regular:
        dtypes |= {header.name(column): pl.Null for column in range(width, usual)}
    return Dialect(separator, options, header, ends[start], least, dtypes, regular).requiring(request)


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((at for at, cell in enumerate(row, 1) if cell.strip(PADDING)), default=0)]


def _given_separator(options: ReadOptions) -> str | None:
    separator = _ALIASES.get(options.separator or "", options.separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise OddsmithError(f'The separator must be one character, "tab" or "space", not {separator!r}.')
    return separator


def _reader(lines: Any, separator: str, options: ReadOptions, *, strict: bool) -> Any:
    quote = '"' if options.quotes else None
    return csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=strict)


def _find_separator(top: str, options: ReadOptions) -> str:
    """The one that splits the most rows alike. `csv.Sniffer` is misled by titles and by decimal commas."""

    def evenness(separator: str) -> float:
        rows = islice(_reader(io.StringIO(top, newline=""), separator, options, strict=False), 40)
        widths = Counter(len(_trimmed(row) if separator == " " else row) for row in rows if any(row))
        return max((count / widths.total() for width, count in widths.items() if width > 1), default=0)

    present = [separator for separator in _SEPARATORS if separator in top]
    if present == [","] and "," in top.partition("\n")[0]:
        return ","
    scores = {separator: evenness(separator) for separator in present}
    best = max(scores, key=scores.__getitem__, default=",")
    if (
        scores.get(best, 0) < 1
        and " " in top
        and evenness(" ") > 0.95
        and re.search(r"(?m)(^| )-?[0-9.,]+( |\r?$)", top)
    ):
        return " "
    return best if scores.get(best, 0) >= 0.3 else ","


def _dtypes(
    names: list[str], rows: list[list[str]], separator: str, options: ReadOptions
) -> dict[str, type[pl.DataType]]:
    """Numbers for columns whose first rows are plain numbers, and text for all that need a closer look."""
    dtypes: dict[str, type[pl.DataType]] = dict.fromkeys(names, pl.String)
    columns = ["\n".join(cells) + "\n" for cells in zip(*rows, strict=False)]
    points_likely = separator == "," and not any(
        _WITH_COMMA.search(joined) for joined in columns if "," in joined
    )
    for name, joined in zip(names, columns, strict=False):
        if _INTEGERS.fullmatch(joined):
            dtypes[name] = pl.Int64 if joined.strip("NA\n") else pl.String
        elif options.decimal != "," and _FLOATS.fullmatch(joined) and "." in joined:
            dtypes[name] = pl.Float64 if points_likely or _DECIMAL_POINT.search(joined) else pl.String
    return dtypes


def parse_rows(text: Text, dialect: Dialect, *, skip: int = 0, first_line: int = 1, footer: int = 0) -> Cells:
    """Every row of `text` after `skip` lines, empty ones too. The last `footer` rows may have any shape."""

    def texts() -> pl.DataFrame:
        frame = _quickly(text, dialect, skip, {}) if dialect.regular else None
        return _row_by_row(text, dialect, skip, first_line, footer) if frame is None else frame

    frame = _with_numbers(text, dialect, skip) if dialect.regular else None
    cells = Cells(texts()) if frame is None else Cells(frame, original=texts)
    offset = dialect.options.skip_rows
    return replace(
        cells,
        separator=dialect.separator,
        decimal="." if pl.Float64 in dialect.dtypes.values() else None,
        places=np.arange(cells.frame.height) + offset + 1 if offset else None,
    )


def _with_numbers(text: Text, dialect: Dialect, skip: int) -> pl.DataFrame | None:
    """The rows with polars' own reading of the columns of numbers, if those go on as they began."""
    floats = {name: pl.Float64 for name, dtype in dialect.dtypes.items() if dtype == pl.Float64}
    whole = [name for name, dtype in dialect.dtypes.items() if dtype == pl.Int64]
    if not floats and not whole:
        return None
    if whole and _has_leading_zeros(text, dialect.separator):
        frame = _quickly(text, dialect, skip, floats)
        return None if frame is None else _with_plain_integers(frame, whole)
    frame = _quickly(text, dialect, skip, dict.fromkeys(whole, pl.Int64) | floats)
    if frame is None and whole and dialect.separator == "," and dialect.options.decimal != ",":
        # Counts that go on as 1.5 are common. In other files a late 1.500 could be a whole number.
        frame = _quickly(text, dialect, skip, dict.fromkeys(whole, pl.Float64) | floats)
        frame = None if frame is None else frame.with_columns(narrowed(frame[name]) for name in whole)
    return frame


def _with_plain_integers(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Converts those of the columns that hold only integers, with no zero in front."""
    cell = pl.first()
    padded = cell.str.starts_with("0") & (cell.str.len_bytes() > 1)
    queries = [
        frame[[name]].lazy().select(pl.when(~padded).then(cell.cast(pl.Int64, strict=False)))
        for name in names
    ]
    columns = (converted.to_series() for converted in pl.collect_all(queries))
    return frame.with_columns(column for column in columns if column.count() == frame[column.name].count())


def _quickly(
    text: Text, dialect: Dialect, skip: int, numeric: Mapping[str, type[pl.DataType]]
) -> pl.DataFrame | None:
    if not dialect.separator.isascii():
        return None
    has_na = bool(numeric) and _NA_FIELD.search(text.content, 0, _SCANNED_BYTES) is not None
    try:
        frame = pl.read_csv(
            text.source(),
            has_header=False,
            skip_lines=skip,
            separator=dialect.separator,
            quote_char='"' if dialect.options.quotes and _opens_quotes(text, dialect.separator) else None,
            schema={name: numeric.get(name, pl.String) for name in dialect.dtypes},
            null_values=dict.fromkeys(numeric, "NA") if has_na else None,
            glob=False,
        )
    except pl.exceptions.PolarsError:
        return None
    spare = [name for name, dtype in dialect.dtypes.items() if dtype == pl.Null]
    if any(frame[name].count() for name in spare) or _has_short_rows(frame, text, dialect.separator, skip):
        return None
    if has_na and empty_rows(frame):
        return None  # A row of NA is data, and can no longer be told from an empty one.
    return frame.drop(spare) if spare else frame


def _opens_quotes(text: Text, separator: str) -> bool:
    """If no field starts with a quote, then one such as that of 5" is an ordinary character."""
    opening = rb'"(?<![^\r\n \xbf%b]")' % re.escape(separator.encode())  # A byte-order mark ends in BF.
    first = text.content.find(b'"')
    return first >= 0 and re.compile(opening).search(text.content, first) is not None


def _has_short_rows(frame: pl.DataFrame, text: Text, separator: str, skip: int) -> bool:
    """polars fills a short row with nulls. Counting the separators shows whether there was one."""
    if not frame.to_series(-1).null_count():
        return False
    start = 0
    for _ in range(skip):
        start = text.content.find(b"\n", start) + 1
    found = sum(int(np.count_nonzero(block == ord(separator))) for block in _blocks(text, start, 0))
    if text.content.find(b'"', start) >= 0:
        quoted = frame.select(
            pl.col(pl.String).str.count_matches(separator, literal=True).cast(pl.Int64).sum()
        )
        found -= sum(quoted.row(0)) if quoted.width else 0
    gaps = frame.width - 1
    return found != gaps * frame.height and found != gaps * (frame.height - len(empty_rows(frame)))


def _has_leading_zeros(text: Text, separator: str) -> bool:
    """Whether any field starts like 007, which polars would read as 7."""
    mark = separator.encode()[0]

    def holds_one(blocks: list[Any]) -> bool:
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
    return any(each(holds_one, [blocks[at : at + 64] for at in range(0, len(blocks), 64)]))


def _blocks(text: Text, start: int, overlap: int) -> Iterator[Any]:
    content = np.frombuffer(text.content, np.uint8)
    return (content[at : at + _SCANNED_BYTES + overlap] for at in range(start, len(content), _SCANNED_BYTES))


def _row_by_row(text: Text, dialect: Dialect, skip: int, first_line: int, footer: int) -> pl.DataFrame:
    names = [name for name, dtype in dialect.dtypes.items() if dtype != pl.Null]
    schema = dict.fromkeys(names, pl.String)
    rows = _even_rows(text, dialect, len(names), skip, first_line, footer)
    frames = [pl.DataFrame(schema=schema)]
    while some := list(islice(rows, _CELLS_AT_ONCE // len(names))):
        frames.append(pl.DataFrame(dict(zip(names, zip(*some, strict=True), strict=True)), schema=schema))
    return pl.concat(frames).select(pl.all().replace("", None))


def _even_rows(
    text: Text, dialect: Dialect, width: int, skip: int, first_line: int, footer: int
) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(
        io.BytesIO(text.content), "utf-8-sig" if first_line == 1 else "utf-8", newline=""
    )
    reader = _reader(islice(lines, skip, None), dialect.separator, dialect.options, strict=True)
    line = first_line + skip
    ragged: list[tuple[int, int]] = []
    rows_since = 0
    try:
        for row in reader:
            if len(row) != width:
                used = len(_trimmed(row))
                if used > width or (used and len(row) < dialect.least):
                    ragged.append((line, used if used > width else len(row)))
                row = row[:width] + [""] * (width - len(row))
            rows_since += bool(ragged) and any(row)
            if rows_since > footer + 1000:
                break
            line = first_line + skip + reader.line_num
            yield row
    except csv.Error as error:
        raise OddsmithError(
            f"The row that starts on line {line} has a quote that is not closed properly ({error}). "
            "Correct it; or, if quotes are ordinary characters in this file, pass quotes=False (--no-quotes)."
        ) from error
    if ragged and rows_since > footer:
        raise OddsmithError(_ragged_message(ragged, dialect, rows_since))


def _ragged_message(ragged: list[tuple[int, int]], dialect: Dialect, rows_since: int) -> str:
    (line, fields), *others = ragged
    lines = ", ".join(str(line) for line, _ in others[:5])
    also = f" Other uneven lines: {lines}." if others else ""
    if rows_since <= 5:
        advice = f"If the last rows are notes, leave them out with {option('footer_rows', rows_since)}."
    else:
        advice = "If the layout was misjudged, pass separator= (--separator) or header_row= (--header-row)."
    return (
        f"The row on line {line} has {fields} field{'s' * (fields != 1)}, but the table has {dialect.least} "
        f"columns.{also} Correct the file: a field that holds {dialect.separator!r} needs double "
        f"quotes. {advice}"
    )
