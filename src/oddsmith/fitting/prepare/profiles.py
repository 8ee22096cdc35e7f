"""What tells an identifier from a predictor, as summaries that add up over batches.

They do not depend on how the rows are divided, so a fit in memory, streamed or on Dask decides alike.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import polars as pl

from oddsmith.arrays import Ints, add_fields
from oddsmith.tables.keys import BLANK, KEY_COUNT, cell_keys
from oddsmith.tables.levels import numbers_of
from oddsmith.tables.spellings import PADDING

GLANCE = 2000
FEW_LEVELS = 20
# Past this many values, those with the lowest keys stand for all.
_MOST_KEYS = 1 << 16
_SPARE = 1.1
_WORDING_CELLS = 500
_LAST_KEY = np.uint64(KEY_COUNT - 1)
# A UUID, a digest, the number of a card or of a Chinese identity card, or an e-mail address.
_OPAQUE = r"^\s*([0-9a-fA-F-]{24,}|[0-9]{15,}[Xx]?|[^@\s]+@[^@\s]+)\s*$"
# Such as P0001 or CUST-00017.
_SERIAL = r"^\s*\p{L}+[ _-]?[0-9]{3,}\s*$"


def glance(column: pl.Series, cells: int = GLANCE) -> pl.Series:
    return column if len(column) <= cells else column[_evenly_spaced(len(column), cells)]


@lru_cache(maxsize=16)
def _evenly_spaced(rows: int, cells: int) -> pl.Series:
    return row_positions(np.arange(0, rows, rows // cells + 1))


def row_positions(rows: Ints) -> pl.Series:
    """Indexing by these is direct, where `gather` and `gather_every` each plan a query."""
    return pl.Series(rows, dtype=pl.get_index_type())


def has_few_levels(texts: pl.Series) -> bool:
    """At a glance, which clears most columns; one with thousands of real levels needs a full count."""
    if isinstance(texts.dtype, pl.Enum) and len(texts.dtype.categories) <= FEW_LEVELS:
        return True
    cells = glance(texts)
    return (distinct := cells.n_unique()) <= FEW_LEVELS or distinct < cells.count() / 4


@dataclass(frozen=True)
class KeySample:
    """The lowest keys of a column in order, with their rows: a random sample of its values, or all of them.

    `partners` has, for other columns, the least and the greatest key that stands beside each.
    """

    keys: Ints
    counts: Ints
    partners: dict[str, tuple[Ints, Ints]]

    @staticmethod
    def of(
        keys: Ints,
        partners: Mapping[str, Ints],
        earlier: "KeySample | None" = None,
        repeats: Ints | None = None,
    ) -> "KeySample":
        """Keys that an `earlier` batch's sample could not take are passed over. A row counts `repeats` times."""
        is_kept = keys != BLANK
        if earlier and len(earlier.keys) == _MOST_KEYS:
            is_kept &= keys <= earlier.keys[-1]
        if len(keys) > 2 * _MOST_KEYS:  # Where few values repeat, the lowest are among few rows.
            is_low = is_kept & (keys < np.uint64(int(_SPARE * _MOST_KEYS * KEY_COUNT / len(keys))))
            if (
                len((sample := KeySample._of_rows(keys, partners, is_low.nonzero()[0], repeats)).keys)
                == _MOST_KEYS
            ):
                return sample
        return KeySample._of_rows(keys, partners, is_kept.nonzero()[0], repeats)

    @staticmethod
    def _of_rows(keys: Ints, partners: Mapping[str, Ints], rows: Ints, repeats: Ints | None) -> "KeySample":
        if not partners and repeats is None:
            distinct, counts = np.unique(keys[rows], return_counts=True)
            return KeySample(distinct[:_MOST_KEYS], counts[:_MOST_KEYS], {})
        beside = {name: values[rows] for name, values in partners.items()}
        spans = {name: (np.where(ends == BLANK, _LAST_KEY, ends), ends) for name, ends in beside.items()}
        row_counts = np.ones(len(rows), np.int64) if repeats is None else repeats[rows]
        return KeySample(keys[rows], row_counts, spans)._merge_equal_keys()

    def _merge_equal_keys(self) -> "KeySample":
        if not len(self.keys):
            return self
        order = self.keys.argsort(kind="stable")
        keys = self.keys[order]
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))

        def by_key(function: np.ufunc, values: Ints) -> Ints:
            return np.asarray(function.reduceat(values[order], starts)[:_MOST_KEYS])

        partners = {
            name: (by_key(np.minimum, least), by_key(np.maximum, greatest))
            for name, (least, greatest) in self.partners.items()
        }
        return KeySample(keys[starts[:_MOST_KEYS]], by_key(np.add, self.counts), partners)

    def __add__(self, other: "KeySample") -> "KeySample":
        partners = {
            name: (np.append(least, other.partners[name][0]), np.append(greatest, other.partners[name][1]))
            for name, (least, greatest) in self.partners.items()
        }
        keys, counts = np.append(self.keys, other.keys), np.append(self.counts, other.counts)
        return KeySample(keys, counts, partners)._merge_equal_keys()

    @property
    def repeats(self) -> bool:
        return bool(self.counts.max(initial=0) > 1)

    def distinct(self, cells: int) -> float:
        """Among so many cells."""
        if len(self.keys) < _MOST_KEYS:
            return len(self.keys)
        return min(cells, _MOST_KEYS * KEY_COUNT / float(self.keys[-1]))

    def is_nested_in(self, name: str) -> bool:
        """Whether no value stands beside two values of that column."""
        least, greatest = self.partners[name]
        return bool((least >= greatest).all())


_NO_KEYS = KeySample(np.empty(0, np.uint64), np.empty(0, np.int64), {})


@dataclass(frozen=True)
class NumberSpan:
    """`total` wraps round at 2^64, and is of use only where the numbers are whole."""

    low: float = np.inf
    high: float = -np.inf
    total: int = 0
    is_whole: bool = True

    @staticmethod
    def of(column: pl.Series) -> "NumberSpan":
        """Of a column of numbers with no blanks."""
        if not len(column):
            return NumberSpan()
        low, high = numbers_of(pl.Series([column.min(), column.max()])).tolist()
        whole = column.cast(pl.Int64, strict=False)
        is_whole = column.dtype.is_integer() or bool(whole.eq_missing(column).all())
        return NumberSpan(low, high, int(whole.sum()), is_whole)

    def __add__(self, other: "NumberSpan") -> "NumberSpan":
        low, high = min(self.low, other.low), max(self.high, other.high)
        return NumberSpan(low, high, self.total + other.total, self.is_whole and other.is_whole)

    def is_run_of(self, count: int) -> bool:
        """Whether so many numbers have the ends and the sum of consecutive ones."""
        if not (self.is_whole and self.high - self.low == count - 1):
            return False
        return ((int(self.low) + int(self.high)) * count // 2 - self.total) % KEY_COUNT == 0


@dataclass(frozen=True)
class Wording:
    """Totals over the cells of a text column, estimated from a few hundred of them."""

    bytes: float = 0.0
    word_gaps: float = 0.0
    with_digits: float = 0.0
    opaque: float = 0.0
    serial: float = 0.0

    __add__ = add_fields

    @staticmethod
    def of(texts: pl.Series) -> "Wording":
        cells = glance(texts.drop_nulls(), _WORDING_CELLS).cast(pl.String)
        matches = (cells.str.contains(pattern) for pattern in ("[0-9]", _OPAQUE, _SERIAL))
        measures = (cells.str.len_bytes(), cells.str.count_matches(r"\S\s+\S"), *matches)
        return Wording(*(float(values.sum()) * texts.count() / max(len(cells), 1) for values in measures))


@dataclass(frozen=True)
class ColumnProfile:
    """`cells` are those that are not blank. Text has a `wording`, and numbers a `span`."""

    rows: int
    cells: int
    values: KeySample
    span: NumberSpan
    wording: Wording

    __add__ = add_fields

    @property
    def distinct(self) -> float:
        return self.values.distinct(self.cells)


@dataclass(frozen=True)
class Watchlist:
    """The columns to profile.

    Attributes:
        units: Those that may name a unit. Each is profiled beside the others, to see which are nested.
        counted: Those whose values are counted.
        spanned: Numbers of which only the range matters.
        glanced: Text with few levels so far, whose values are counted in a batch that has many.
    """

    units: Collection[str] = ()
    counted: Collection[str] = ()
    spanned: Collection[str] = ()
    glanced: Collection[str] = ()

    def profile(
        self, frame: pl.DataFrame, earlier: Mapping[str, ColumnProfile] | None = None
    ) -> dict[str, ColumnProfile]:
        units = {name: _without_blank_text(frame[name]) for name in self.units}
        distinct, repeats = _distinct_rows(list(units.values()))
        keys = dict(zip(units, map(cell_keys, distinct), strict=True))

        def profile(name: str) -> ColumnProfile:
            column = units[name] if name in units else frame[name]
            so_far = earlier[name].values if earlier else None
            if name in keys:
                partners = {other: keys[other] for other in keys if other != name}
                return _profile(column, KeySample.of(keys[name], partners, so_far, repeats))
            if name in self.spanned:
                return _profile(column, _NO_KEYS)
            if name in self.glanced and has_few_levels(column):
                return ColumnProfile(len(column), column.count(), _NO_KEYS, NumberSpan(), Wording())
            return _profile(column, KeySample.of(cell_keys(column), {}, so_far))

        return {
            name: profile(name)
            for name in dict.fromkeys([*self.units, *self.counted, *self.spanned, *self.glanced])
        }


def _distinct_rows(columns: list[pl.Series]) -> tuple[list[pl.Series], Ints | None]:
    """With the count of each, where long columns of few levels leave far fewer rows to hash and sort."""
    if not columns or len(columns[0]) <= _MOST_KEYS or not all(map(has_few_levels, columns)):
        return columns, None
    frame = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    *distinct, counts = frame.group_by(frame.columns).len().get_columns()
    return distinct, counts.to_numpy().astype(np.int64)


def _without_blank_text(column: pl.Series) -> pl.Series:
    """Trimming costs as much as all the rest, so it is done only where a glance finds the need."""
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    texts = column.cast(pl.String)
    is_trim = (cells := glance(texts)).str.strip_chars(PADDING).equals(cells)
    return (texts if is_trim else texts.str.strip_chars(PADDING)).replace("", None)


def _profile(column: pl.Series, values: KeySample) -> ColumnProfile:
    profile = ColumnProfile(len(column), column.count(), values, NumberSpan(), Wording())
    if not column.dtype.is_numeric():
        return replace(profile, wording=Wording.of(column)) if profile.cells else profile
    numbers = column.drop_nulls().drop_nans()
    return replace(profile, cells=len(numbers), span=NumberSpan.of(numbers))


def add_profiles(
    first: dict[str, ColumnProfile], second: dict[str, ColumnProfile]
) -> dict[str, ColumnProfile]:
    return {name: profile + second[name] for name, profile in first.items()}
