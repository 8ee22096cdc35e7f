"""Finds the table among the rows of a file: its header, its names, and the rows that are not data."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.tables.spellings import MISSING_WORDS, PADDING, is_figure
from oddsmith.tables.table import Cells, check_columns
from oddsmith.tables.types import ReadOptions

TOP_ROWS = 100
# Titles seldom take more rows than this, and the last of the top rows are surely data.
_MOST_TITLE_ROWS = 12
_SURE_ROWS = 30
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|[合总總小]\s*[计計]|总和|汇总)\s*[:：]?")


@dataclass(frozen=True)
class Header:
    """`names` has a name for each column, or "" for none. The data starts at row `start`, from 0."""

    names: list[str]
    start: int
    findings: list[Finding]

    def name(self, position: int) -> str:
        """A column's name, made up if it has none."""
        if position < len(self.names) and self.names[position]:
            return self.names[position]
        name = f"column_{position + 1}"
        while name in self.names:
            name += "_"
        return name


def find_header(top: Sequence[Sequence[str]], options: ReadOptions) -> Header:
    """`top` holds the first rows of the file, empty ones too."""
    rows = [[cell.strip(PADDING) for cell in row] for row in top]
    filled = [number for number, row in enumerate(rows) if any(row)]
    if not filled:
        raise OddsmithError("file_empty")
    check_columns(max(map(len, rows)))
    if options.header_row == 0:
        return Header([], filled[0], [])
    if options.header_row is not None:
        if options.header_row - 1 not in filled:
            raise OddsmithError("header_row_empty", row=options.header_row)
        return Header(_names(rows, options.header_row - 1), options.header_row, [])
    at, headed = _first_table_row([rows[number] for number in filled], filled)
    number = filled[at]
    if headed:
        findings = [Finding("title_rows", "info", [], {"row": number + 1})] if at else []
        return Header(_names(rows, number), number + 1, findings)
    if at:
        raise OddsmithError("header_too_short", line=filled[at - 1] + 1, data_line=number + 1)
    return Header([], number, [Finding("no_header", "warning")])


def _first_table_row(rows: list[list[str]], numbers: list[int]) -> tuple[int, bool]:
    """The first row that belongs to the table, and whether it holds names. `numbers` are their places."""
    counts = [sum(map(bool, row)) for row in rows]
    usual = max(sorted(counts)[len(counts) * 3 // 4], min(counts[-2:]))
    after_gap = [False, *(after > before + 1 for before, after in pairwise(numbers))]
    if counts[0] >= usual and not any(after_gap[:_MOST_TITLE_ROWS]) and not any(map(is_figure, rows[0])):
        return 0, True
    at = next(number for number, count in enumerate(counts) if count > usual / 2)
    figures = _figure_columns(rows[at + 1 :][-_SURE_ROWS:] or rows[at:])
    # Details of the export, or group names, may fill most of a row above the real header.
    for number in range(at + 1, min(at + _MOST_TITLE_ROWS, len(rows) - 1)):
        fullest = max(counts[at:number])
        fuller = counts[number] > fullest or (after_gap[number] and counts[number] == fullest)
        if fuller and figures and _is_header(rows[number], rows[number + 1 :], figures):
            at = number
    if not figures or any(_is_name(rows[at], column) for column in figures):
        return at, True
    return at, _counts_up([rows[at][column] for column in figures if column < len(rows[at])])


def _is_header(row: list[str], below: list[list[str]], figures: list[int]) -> bool:
    """Tells a header from a data row with a stray word, which has other figures or levels that recur."""
    return not _recurs(row, below) and all(_is_name(row, column) for column in figures)


def _recurs(row: list[str], below: list[list[str]]) -> bool:
    return any(cell and cell == other for later in below for cell, other in zip(row, later, strict=False))


def holds_names(row: list[str], below: list[list[str]]) -> bool:
    """Whether the rows below show this one to be a header."""
    figures = _figure_columns(below)
    return bool(figures) and not any(map(is_figure, row)) and _is_header(row, below, figures)


def holds_data(row: list[str], below: list[list[str]]) -> bool:
    """Whether the rows below show this one to be no header. Names may be figures, but not all of them."""
    has_name = any(_is_name(row, column) for column in _figure_columns(below))
    return _recurs(row, below) or (any(map(is_figure, row)) and not has_name)


def _is_name(row: list[str], column: int) -> bool:
    return column < len(row) and row[column].lower() not in MISSING_WORDS and not is_figure(row[column])


def _figure_columns(rows: list[list[str]]) -> list[int]:
    votes: Counter[int] = Counter()
    for row in rows:
        for column, cell in enumerate(row):
            if cell.lower() not in MISSING_WORDS:
                votes[column] += 1 if is_figure(cell) else -1
    return sorted(column for column, vote in votes.items() if vote >= 0)


def _counts_up(cells: list[str]) -> bool:
    """Names such as 0, 1, 2 or 2023, 2024."""
    cells = [cell for cell in cells if cell]
    if not cells or not all(cell.isascii() and cell.isdigit() for cell in cells):
        return False
    numbers = [int(cell) for cell in cells]
    starts_well = (numbers[0] <= 1 and len(numbers) > 2) or (1900 <= numbers[0] < 2100 and len(numbers) > 1)
    return starts_well and all(after == before + 1 for before, after in pairwise(numbers))


def _names(rows: list[list[str]], number: int) -> list[str]:
    names = rows[number]
    if repeated := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        first, second, *_ = (column for column, name in enumerate(names, 1) if name == repeated[0])
        places = {"line": number + 1, "first": first, "second": second, "below": number + 2}
        raise OddsmithError("duplicate_header", name=repeated[0], **places)
    return names


def _without_empty_rows(cells: Cells, more_follow: bool) -> Cells:
    """In a table of one column, an empty row before the last value is a missing value, and stays."""
    if not (empty := empty_rows(cells.frame)):
        return cells
    kept = np.delete(np.arange(cells.frame.height), empty)
    if cells.frame.width == 1 and len(kept):
        kept = np.arange(cells.frame.height if more_follow else kept[-1] + 1)
    within = int(kept[-1]) + 1 - len(kept) if len(kept) else 0
    findings = [Finding("empty_rows", "info", [], {"rows": within})] if within else []
    return replace(cells.take(kept), findings=cells.findings + findings)


def empty_rows(frame: pl.DataFrame) -> list[int]:
    """Each column narrows down the candidates, so that a full column of numbers ends the search at once."""
    columns = sorted(frame.get_columns(), key=lambda column: (column.dtype == pl.String, column.null_count()))
    rows: pl.Series | None = None
    for column in columns:
        if column.dtype != pl.String and not column.null_count():
            return []
        blank = _is_blank(column if rows is None else column.gather(rows))
        rows = blank.arg_true() if rows is None else rows.filter(blank)
        if rows.is_empty():
            return []
    return [] if rows is None else rows.to_list()


def _without_unnamed_empty_columns(cells: Cells, header: Header) -> Cells:
    named = set(header.names)
    unnamed = [column for column in cells.frame.get_columns() if column.name not in named]
    empty = [column.name for column in unnamed if _is_blank(column).all()]
    made_up = [column.name for column in unnamed if column.name not in empty]
    findings = [Finding("unnamed_columns", "info", made_up)] if made_up and named else []
    if empty:
        cells = cells.map_frames(lambda frame: frame.drop(empty))
        findings.append(Finding("empty_columns", "info", [], {"count": len(empty)}))
    return replace(cells, findings=cells.findings + findings)


def _is_blank(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        return cells.str.strip_chars(PADDING).eq("").fill_null(True)
    return cells.is_null()


def _without_totals(cells: Cells, part: bool) -> Cells:
    """Leaves out a last row that calls itself a total and, unless in a part, has gaps or a column's sum."""
    frame = cells.frame
    if frame.height < 3:
        return cells
    last = frame.row(-1)
    labels = [at for at, cell in enumerate(last) if isinstance(cell, str) and _TOTAL.fullmatch(cell.strip())]
    if not labels or (frame.to_series(labels[0]) == last[labels[0]]).sum() > 1:
        return cells
    if not (part or None in last or any(map(_ends_in_its_sum, frame.get_columns()))):
        return cells
    finding = Finding("totals_row", "warning", [], {"row": cells.place(frame.height - 1)})
    return replace(cells.take(np.arange(frame.height - 1)), findings=[*cells.findings, finding])


def _ends_in_its_sum(column: pl.Series) -> bool:
    numbers = column.cast(pl.String).cast(pl.Float64, strict=False).fill_null(0).to_numpy()
    return bool(np.count_nonzero(numbers) > 2 and np.isclose(numbers[:-1].sum(), numbers[-1], rtol=1e-4))


def data_cells(cells: Cells, header: Header, footer: int | None, *, part: bool = False) -> Cells:
    """The cells below a header, less the rows and columns that are not data. `part` is of a longer file."""
    cells = _without_unnamed_empty_columns(replace(cells, has_layout=True), header)
    cells = _without_empty_rows(cells, part and footer == 0)
    if footer is None:
        return _without_totals(cells, part)
    return cells.take(np.arange(cells.frame.height - footer)) if footer else cells
