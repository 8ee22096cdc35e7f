"""The columns that a model reads, and their values in memory."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Literal, TypeAlias

import msgspec
import numpy as np
import polars as pl

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.tables.levels import Labels, datetime_of, label_of, labels_of, numbers_of, recode
from oddsmith.tables.limits import limit_number
from oddsmith.tables.table import Table
from oddsmith.tables.types import ColumnType
from oddsmith.threads import map_threaded

Role: TypeAlias = Literal["number", "category", "text"]
# Numbers have NaN for missing; free text stays a series, in which null is an empty document.
Values: TypeAlias = Floats | Labels | pl.Series
Columns: TypeAlias = Mapping[str, Values]

MISSING = -1
UNSEEN = -2
THREADED_ROWS = 50_000


class Variable(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    """A column that a model reads.

    `levels` start with the reference. `merged` maps other spellings and pooled levels to their level.
    `codes` are numbers that are not quantities, such as -999. `low` and `high` leave them out.
    """

    name: str
    role: Role
    type: ColumnType
    had_gaps: bool = False
    low: float | None = None
    high: float | None = None
    levels: list[str] = []
    merged: dict[str, str] = {}
    codes: list[float] = []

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
        exact, folded = self.level_index, self._folded_index
        places = [exact.get(name, folded.get(name.casefold(), UNSEEN)) for name in labels.names]
        return np.array([*places, MISSING])

    def places(self, labels: Labels) -> Ints:
        return self.lookup(labels)[labels.codes]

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
        return numbers_of(series) if variable.role == "number" else labels_of(series)

    values = map_threaded(read, variables.values(), threaded=len(table.frame) > THREADED_ROWS)
    return dict(zip(variables, values, strict=True))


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
