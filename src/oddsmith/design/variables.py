"""The columns that a model reads, and their values in memory."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import chain, repeat
from typing import Literal, TypeAlias

import msgspec
import numpy as np
import polars as pl

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.tallies import LevelTally
from oddsmith.tables.levels import Labels, datetime_of, label_of, labels_of, numbers_of, recode
from oddsmith.tables.limits import is_lower, limit_number
from oddsmith.tables.table import Table
from oddsmith.tables.types import ColumnType
from oddsmith.threads import map_threaded

Role: TypeAlias = Literal["number", "category", "text"]
# Numbers have NaN for missing; free text stays a series, in which null is an empty document.
Values: TypeAlias = Floats | Labels | pl.Series
Columns: TypeAlias = Mapping[str, Values]

MISSING = -1
UNSEEN = -2
MISSING_LEVEL = "(Missing)"
NO_SUCH_LEVEL = "\0"  # No level can hold a null character.
THREADED_ROWS = 50_000


class Variable(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    """A column that a model reads.

    Attributes:
        levels: They start with the reference.
        merged: The level of each other spelling.
        pooled_level: The level of every other value. Rare levels are not named, as they may be people's names.
        codes: Numbers that are not quantities, such as -999. `low` and `high` leave them out.
        unseen_codes: Those that training did not have, and which are therefore not scored as quantities.
        shared_codes: Each code that only ever came with another column's, that column, and its code.
        bound_codes: Each code that only ever came with some levels, or one value, of another column: the code,
            that column, and those levels or that value.
        gap_level: Where gaps are not imputed, the level that they count as or the name of their indicator.
        stand_in: The number that a curve is given in place of a code, or of such a gap.
    """

    name: str
    role: Role
    type: ColumnType
    had_gaps: bool = False
    low: float | None = None
    high: float | None = None
    levels: list[str] = []
    merged: dict[str, str] = {}
    pooled_level: str | None = None
    codes: list[float] = []
    unseen_codes: list[float] = []
    shared_codes: list[tuple[float, str, float]] = []
    bound_codes: list[tuple[float, str, list[str] | float]] = []
    gap_level: str | None = None
    stand_in: float | None = None

    @cached_property
    def level_index(self) -> dict[str, int]:
        index = {level: place for place, level in enumerate(self.levels)}
        return index | {name: index[level] for name, level in self.merged.items() if level in index}

    @cached_property
    def _folded_index(self) -> dict[str, int]:
        folded: dict[str, int] = {}
        for name, place in self.level_index.items():
            folded[name.casefold()] = place if folded.get(name.casefold(), place) == place else UNSEEN
        return folded

    def lookup(self, labels: Labels) -> Ints:
        """For each of the labels' codes, and last for -1, its place in `levels`, UNSEEN or MISSING."""
        places = self.lookup_named(labels)
        if self.pooled_level:
            places[(places == UNSEEN) & (np.array([*labels.names, ""], object) != NO_SUCH_LEVEL)] = (
                self.place_of(self.pooled_level)
            )
        return places

    def lookup_named(self, labels: Labels) -> Ints:
        """As `lookup`, but UNSEEN for whatever would be pooled."""
        gap = self.level_index[self.gap_level] if self.gap_level else MISSING
        if not self.merged and list(labels.names) == self.levels:
            return np.append(np.arange(len(self.levels)), gap)
        places = np.array([*map(self.level_index.get, labels.names, repeat(UNSEEN)), gap])
        for code in np.flatnonzero(places == UNSEEN).tolist():
            places[code] = self._folded_index.get(labels.names[code].casefold(), UNSEEN)
        return places

    def level_counts(self, tally: LevelTally) -> Floats:
        """The rows of each level, from a tally of the column as it was read."""
        places = self.lookup(Labels(np.empty(0, np.intp), tuple(tally.counts)))
        counts = np.array([*tally.counts.values(), tally.gaps])
        return np.bincount(places[places >= 0], counts[places >= 0], len(self.levels)).astype(np.float64)

    def place_of(self, level: str) -> int:
        return self.level_index[level]

    def places(self, labels: Labels) -> Ints:
        return self.lookup(labels)[labels.codes]

    @cached_property
    def indicated(self) -> dict[str, float]:
        """A number's codes by their names and, as NaN, any gaps that are not imputed."""
        codes = {self.number_text(code): code for code in self.codes}
        return codes | {self.gap_level: math.nan} if self.gap_level and self.role == "number" else codes

    def quantities(self, numbers: Floats) -> Floats:
        """With NaN for each code."""
        return np.where(is_among(numbers, self.codes), np.nan, numbers) if self.codes else numbers

    def with_stand_in(self, numbers: Floats) -> Floats:
        if self.stand_in is None:
            return numbers
        return np.where(is_among(numbers, self.indicated.values()), np.float64(self.stand_in), numbers)

    @cached_property
    def outer_limits(self) -> tuple[float, float]:
        """The detection limits below and above all measurements, or infinity. What is past one counts as it."""
        limits = {limit: code for limit in self.type.limits if (code := limit_number(limit)) in self.codes}
        below = [code for limit, code in limits.items() if is_lower(limit) and code < (self.low or 0.0)]
        above = [code for limit, code in limits.items() if not is_lower(limit) and code > (self.high or 0.0)]
        return min(below, default=-math.inf), max(above, default=math.inf)

    def number_text(self, number: float) -> str:
        """One of its numbers in full: `12`, `0.5`, a limit such as `<5` or, for a date, `2024-01-31`."""
        for limit in self.type.limits:
            if number == limit_number(limit):
                return limit
        return str(label_of(datetime_of(number) if self.type.kind == "date" else number))


def read_columns(table: Table, variables: Mapping[str, Variable]) -> dict[str, Values]:
    def read(variable: Variable) -> Values:
        series = table.column(variable.name)
        if variable.role == "text":
            return series.cast(pl.String)
        if variable.role == "category":
            return labels_of(series)
        # In single precision a limit's number would be the limit itself.
        return numbers_of(series).astype(np.float64) if variable.type.limits else numbers_of(series)

    values = map_threaded(read, variables.values(), threaded=len(table.frame) > THREADED_ROWS)
    return dict(zip(variables, values, strict=True))


def code_forms(code: float) -> list[float]:
    """A code such as 999.9, and the other double that a float32 column makes of it."""
    with np.errstate(over="ignore"):
        single = np.float32(code)
    return [code, float(single)] if float(single) != code and float(str(single)) == code else [code]


def is_among(numbers: Floats, codes: Iterable[float]) -> Bools:
    """In either precision. A NaN among the codes finds gaps."""
    found = np.zeros(len(numbers), bool)
    with np.errstate(over="ignore"):
        for form in chain.from_iterable(map(code_forms, codes)):
            found |= np.isnan(numbers) if math.isnan(form) else numbers == form
    return found


def take(values: Values, rows: Ints | slice) -> Values:
    return replace(values, codes=values.codes[rows]) if isinstance(values, Labels) else values[rows]


def is_missing(values: Values) -> Bools:
    if isinstance(values, Labels):
        return values.codes < 0
    return np.isnan(values) if isinstance(values, np.ndarray) else np.zeros(len(values), bool)


def as_numbers(values: Values) -> Floats:
    assert isinstance(values, np.ndarray)
    return values


def as_labels(values: Values) -> Labels:
    assert isinstance(values, Labels)
    return values


def as_text(values: Values) -> pl.Series:
    assert isinstance(values, pl.Series)
    return values


def merge_levels(labels: Labels, merged: Mapping[str, str]) -> Labels:
    """The labels with each name in `merged` replaced."""
    names = [merged.get(name, name) for name in labels.names]
    return recode(labels.codes, names, labels.declared) if merged else labels
