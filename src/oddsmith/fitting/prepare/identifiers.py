"""Finds the identifier whose rows belong together, such as a patient's visits."""

import re
from collections.abc import Mapping

import msgspec
import numpy as np
import polars as pl

from oddsmith.fitting.prepare.column_names import is_named_as_index, is_named_as_measure, unit_naming
from oddsmith.fitting.prepare.numbering import LEAST_LONG, Numbering, may_be_long_labels
from oddsmith.fitting.prepare.profiles import ColumnProfile, Watchlist, Wording, has_few_levels
from oddsmith.model.record import Repeats
from oddsmith.tables.levels import is_compound, numbers_of
from oddsmith.tables.load import load_table
from oddsmith.tables.table import Table

LEAST_CLUSTERS = 20
# The share of the cells that must have a form for the column to have it.
_NEARLY_ALL = 0.9
# Years of school and sizes of families stay under this, and some of them are many times as common as others.
_SMALL_COUNT, _UNEVEN = 40, 10
# Numbers that were handed out in turn fill this much of their range. Amounts leave more gaps.
_DENSE = 0.25
# With more values than this for each cell, the repeats may be namesakes, or numbers that agree by chance.
_FEW_REPEATS = 0.8
_FIRST_CELLS = 20
_DIGITS_OR_AT = re.compile(r"[0-9]{3}|@|[0-9a-fA-F-]{24}")


def may_name_units(table: Table, name: str, *, is_whole: bool = True) -> bool:
    """From its name and first rows, and at a glance where no more rows follow."""
    column, kind = table.frame[name], table.types[name].kind
    if kind in ("date", "boolean") or is_compound(column.dtype) or is_named_as_index(name):
        return False
    if unit_naming(name) is not None:
        return True
    if column.dtype.is_numeric():
        return _has_long_numbers(column) and not is_named_as_measure(name)
    return column.dtype == pl.String and _has_form_of_identifier(column, is_whole=is_whole)


def _has_long_numbers(column: pl.Series) -> bool:
    if (first := column[0]) is not None and first < LEAST_LONG:
        return False
    cells = (column if first is not None and first == first else column.drop_nulls().drop_nans()).head(
        _FIRST_CELLS
    )
    numbers = numbers_of(cells)
    return bool(len(numbers)) and may_be_long_labels(numbers[~np.isnan(numbers)])


def _has_form_of_identifier(texts: pl.Series, *, is_whole: bool) -> bool:
    """Clears most text at no cost: words, and a few levels."""
    cells = set(texts.head(_FIRST_CELLS).to_list()) - {None} or set(texts.drop_nulls().head(_FIRST_CELLS))
    if not cells or not all(_DIGITS_OR_AT.search(cell) for cell in cells):
        return False
    wording, least = Wording.of(pl.Series(list(cells))), _NEARLY_ALL * len(cells)
    return wording.opaque >= least or (wording.serial >= least and not (is_whole and has_few_levels(texts)))


def is_identifier(name: str, profile: ColumnProfile) -> bool:
    """Whether it names 20 or more units. No form of the values is enough to make one of a state or an age."""
    naming, wording, span = unit_naming(name), profile.wording, profile.span
    if profile.distinct < LEAST_CLUSTERS:
        return False
    if naming == "certain" or (naming == "numbered" and wording.bytes):
        return span.is_whole
    if wording.bytes:
        least = _NEARLY_ALL * profile.cells
        is_serial = wording.serial >= least and profile.distinct > profile.cells / 2
        is_coded = naming is not None and wording.with_digits >= least
        return naming in ("person", "name") or is_coded or is_serial or wording.opaque >= least
    if not span.is_whole:
        return False
    if naming is None:
        return _repeats_often(profile) and Numbering.of(profile.values).is_plainly_labels
    if naming == "ambiguous":
        return not (_is_quantity(profile) or Numbering.of(profile.values).rows_thin_out())
    return naming != "numbered" or not Numbering.of(profile.values).is_count


def _repeats_often(profile: ColumnProfile) -> bool:
    return profile.distinct <= _FEW_REPEATS * profile.cells


def _is_stand_in(name: str, profile: ColumnProfile) -> bool:
    """A name, or a number that is known by its length alone, serves only where no other identifier repeats."""
    naming = unit_naming(name)
    return naming == "name" or (naming is None and not profile.wording.bytes)


def _is_quantity(profile: ColumnProfile) -> bool:
    """A quantity's values thin out towards its ends, where an identifier's have about as many rows as any."""
    counts, span = profile.values.counts, profile.span
    if span.high <= _SMALL_COUNT:
        return bool(span.low < 0 or counts.max() > _UNEVEN * counts.min())
    return bool(counts.min() == 1 and profile.distinct < _DENSE * (span.high - span.low + 1))


def index_levels(table: Table) -> Table:
    """Those of a pandas index that are named as units, as a panel's often is."""
    names = getattr(table.index, "names", ())
    named = [name for name in names if isinstance(name, str) and names.count(name) == 1 and unit_naming(name)]
    return load_table(table.index.to_frame(index=False)[named] if named else pl.DataFrame())


def repeated_index(table: Table) -> Repeats | None:
    if table.index is None or not any(table.index.names):
        return None
    levels = index_levels(table)
    units = [name for name in levels.types if may_name_units(levels, name)]
    repeats = repeated_identifiers(Watchlist(units).profile(levels.frame))
    return repeats and msgspec.structs.replace(repeats, in_index=True)


def repeated_identifiers(profiles: Mapping[str, ColumnProfile]) -> Repeats | None:
    """`profiles` are of the columns that may name units."""
    names = [
        name for name, profile in profiles.items() if profile.values.repeats and is_identifier(name, profile)
    ]
    sure = [name for name in names if not _is_stand_in(name, profiles[name])]
    if not (names := sure or [name for name in names if _repeats_often(profiles[name])]):
        return None

    def outside(coarse: str) -> list[str]:
        return [name for name in names if name != coarse and not profiles[name].values.is_nested_in(coarse)]

    names.sort(key=lambda name: profiles[name].distinct)
    coarsest = min(names, key=lambda name: len(outside(name)))
    columns = [coarsest, *(name for name in names if name != coarsest)]
    has_blanks = profiles[coarsest].cells < profiles[coarsest].rows
    return Repeats("identifier", columns, has_blanks=has_blanks, crossed=outside(coarsest))
