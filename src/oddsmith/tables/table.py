"""A table before and after its columns have been given types."""

import copy
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Ints
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.findings import Finding
from oddsmith.tables.types import ColumnType, DecimalMark

_MOST_COLUMNS = 20_000  # Far above real use.


@dataclass(frozen=True)
class Cells:
    """Rows and named columns as a reader found them. Any column may still be text."""

    frame: pl.DataFrame
    findings: list[Finding] = field(default_factory=list)
    original: Callable[[], pl.DataFrame] | None = None  # The rows as typed, where `frame` has lost that.
    places: Ints | None = None  # Each row's number in the source, from 1; None when that is its position.
    typed_source: bool = False  # The source tells text from numbers, so digits held as text may be codes.
    decimal: DecimalMark | None = None  # The mark that the reader has seen in use.
    separator: str | None = None
    encoding: str | None = None  # Of a text file that is not UTF-8.
    text_bytes: int = 0  # Of the text that these rows were parsed from.
    has_layout: bool = False  # The rows were found below a header, as in a text file or a workbook.
    # In columns of text, the cells that the source held as numbers, whose point is the decimal mark.
    stored_numbers: dict[str, pl.Series] = field(default_factory=dict)
    weight_by: str | None = None  # The column by which the file says that its rows are weighted.
    is_sample: bool = False  # These are only some of the rows.
    index: Any = None
    owner: object = None  # Keeps alive whatever guards the memory that `frame` shares.

    def __post_init__(self) -> None:
        for name in self.frame.columns:
            # polars takes such a name for a pattern, even in the methods of a series.
            if name.startswith("^") and name.endswith("$"):
                raise OddsmithError("name_like_pattern", column=name)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the values, and neither the file nor the frame that they came from."""
        return vars(self) | {"original": None, "owner": None}

    def verbatim(self) -> pl.DataFrame:
        """The columns and codes as the user typed them, row for row."""
        return self.original() if self.original else self.frame

    @property
    def row_numbers(self) -> Ints:
        return np.arange(1, self.frame.height + 1) if self.places is None else self.places

    def map_frames(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> "Cells":
        """The cells with one change made both to `frame` and to the verbatim rows."""
        original = (lambda: change(self.verbatim())) if self.original else None
        return replace(self, frame=change(self.frame), original=original)

    def with_headers(self, headers: Mapping[str, str]) -> "Cells":
        """The columns under the names, and in the order, of `headers`, which gives each one's present name."""
        if list(headers) == list(headers.values()) == self.frame.columns:
            return self
        cells = self.map_frames(lambda frame: pl.DataFrame({name: frame[headers[name]] for name in headers}))
        stored = {
            name: self.stored_numbers[header]
            for name, header in headers.items()
            if header in self.stored_numbers
        }
        return replace(cells, stored_numbers=stored)

    def place(self, row: int) -> int:
        return int(row) + 1 if self.places is None else int(self.places[row])

    def take(self, rows: Ints) -> "Cells":
        places = rows.astype(np.int64) + 1 if self.places is None else self.places[rows]
        index = None if self.index is None else self.index[rows]
        stored = {name: cells[rows] for name, cells in self.stored_numbers.items()}
        cells = self.map_frames(lambda frame: frame[rows])
        return replace(cells, places=places, index=index, stored_numbers=stored)


@dataclass(frozen=True)
class Table:
    """Typed columns, with what was decided in reading them.

    In a column of numbers, null and NaN both mean missing. Text is as typed: `labels_of` trims it. A column
    in `faults` stays text in `frame`, while `types` has the kind that it appears to be meant as. Its
    error is raised only by `column`, so a column that is not used never stops a run.
    """

    frame: pl.DataFrame
    types: dict[str, ColumnType]
    findings: list[Finding]
    faults: dict[str, OddsmithError]
    source: str | None
    cells: Cells = field(repr=False)
    filled_elsewhere: frozenset[str] = (
        frozenset()
    )  # Of a batch: columns known to have values in the whole table.

    def __getstate__(self) -> dict[str, Any]:
        """Each column is pickled once, as it was read."""
        return vars(self) | {"cells": replace(self.cells, frame=self.frame)}

    @property
    def index(self) -> Any:
        """The pandas index, when pandas went in."""
        return self.cells.index

    @property
    def places(self) -> Ints:
        return self.cells.row_numbers

    def place(self, row: int) -> int:
        """The data row, from 1, that the user would count in their file."""
        return self.cells.place(row)

    def resolve(self, name: str) -> str:
        """The actual header for a name that the user typed or a model stored."""
        for finding in self.cells.findings:
            index = match_names([name], finding.values["names"]) if finding.code == "pandas_index" else {}
            if index and not match_names([name], self.types):
                raise OddsmithError("column_is_index", column=index[name], columns=[index[name]])
        return resolve_name(name, self.types)

    def column(self, name: str) -> pl.Series:
        name = self.resolve(name)
        if name in self.faults:
            raise copy.copy(self.faults[name])  # A copy, or the table would hold on to the traceback.
        return self.frame.get_column(name)

    def check_weight_by(self, named: Collection[str]) -> None:
        """SPSS applies WEIGHT BY unasked, and does not say which kind of weight it is, so the user must."""
        if (column := self.cells.weight_by) and column not in named:
            raise OddsmithError("weight_by", column=column, columns=[column])

    def take(self, rows: Ints) -> "Table":
        cells = self.cells.take(np.asarray(rows))
        frame = cells.frame if self.frame is self.cells.frame else self.frame[rows]
        return replace(self, frame=frame, cells=cells)


def check_columns(count: int) -> None:
    if count > _MOST_COLUMNS:
        raise OddsmithError("table_too_wide", count=count, most=_MOST_COLUMNS)


def check_names(names: list[str]) -> None:
    check_columns(len(names))
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        raise OddsmithError("duplicate_column", column=name, count=count)


def findings_on(findings: list[Finding], headers: Collection[str | None]) -> list[Finding]:
    """What was decided in reading a file as a whole, or any of these columns."""
    return [found for found in findings if not found.columns or not set(found.columns).isdisjoint(headers)]


def resolve_name(name: str, headers: Collection[str]) -> str:
    if (header := match_names([name], headers).get(name)) is not None:
        return header
    if f"column_{name}" in headers:  # In a file with no header, a column's number names it.
        return f"column_{name}"
    raise unknown_name("column", str(name), headers)


def match_names(names: Iterable[str], headers: Collection[str]) -> dict[str, str]:
    """The header for each name that has one: itself, or the only one that differs just in spaces or case."""
    found = {name: str(name) for name in names}
    absent = [name for name, header in found.items() if header not in headers]
    if not absent:
        return found
    # A header that one name matches exactly cannot also stand for another.
    taken = set(found.values())
    alike: dict[str, list[str]] = {}
    for header in headers:
        if header not in taken:
            alike.setdefault(_fold_name(header), []).append(header)
    for name in absent:
        candidates = alike.pop(_fold_name(found.pop(name)), [])
        if len(candidates) == 1:
            found[name] = candidates[0]
    return found


def _fold_name(name: str) -> str:
    """An apostrophe in front is what keeps a name such as -x from running in a spreadsheet."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().lstrip("'").split())
