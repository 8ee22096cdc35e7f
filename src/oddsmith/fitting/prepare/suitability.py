"""Tells from a column's name and values whether it is fit to be a predictor without being asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.findings import Finding
from oddsmith.fitting.prepare.column_names import (
    is_named_as_date,
    is_named_as_identifier,
    is_named_as_index,
    is_named_as_quantity,
    is_named_as_time,
)
from oddsmith.fitting.prepare.identifiers import is_identifier, may_name_units
from oddsmith.fitting.prepare.profiles import (
    FEW_LEVELS,
    ColumnProfile,
    NumberSpan,
    Watchlist,
    glance,
    has_few_levels,
)
from oddsmith.tables.levels import is_compound, numbers_of
from oddsmith.tables.table import Table

Unfit: TypeAlias = Literal[
    "date", "identifier", "free_text", "empty", "unlabelled", "row_index", "serial_date"
]
NUMBERING: tuple[Unfit, ...] = ("identifier", "row_index")

# Prose is longer than this on average, in bytes or in gaps between words.
_PROSE_BYTES, _PROSE_GAPS = 40, 3
# A shorter run of numbers that starts elsewhere than 0 or 1 is more likely years or ages, one row each.
_LEAST_COUNTED, _LONG_RUN = 10, 200
# An index repeats where so many tables, at most, were stacked before it was saved.
_MOST_STACKED = 4
_FIRST_CELLS = 50
_LEAST_LABELLED = 5  # In fewer rows a category can differ in each by chance.
_DIGITS = frozenset([*range(10), None])
# R's row names start within so many of their mean gaps of zero. Coordinates and amounts start anywhere.
_MOST_GAPS_AT_START = 20
# Such as C123 or A/5 21171, but not an amount in a currency, such as CAD 500.
_CODE, _AMOUNT = r"^\s*[A-Z][A-Z0-9./ _-]*[0-9][A-Z]*\s*$", r"^\s*[A-Z]{3} ?[0-9.]+\s*$"
# Fewer different codes than this, in number or as a share of the cells, may be slips.
_LEAST_CODES, _LEAST_CODE_SHARE = 3, 0.05
# A spreadsheet's days from 1913 to 2064, and dates written as 20240131.
_DATE_NUMBERS = ((5_000, 60_000), (19_000_101, 21_001_231))
# Under a name that says less, only days from 2000 to 2036.
_RECENT_DATE_NUMBERS = ((36_526, 50_000), _DATE_NUMBERS[1])


@dataclass(frozen=True)
class Verdicts:
    """Why columns are left out. `suspect` ones are kept, as the doubt is slight or the safeguards are off."""

    unfit: dict[str, Unfit]
    suspect: dict[str, Unfit]


@dataclass(frozen=True)
class Screen:
    """What the first rows settle about the automatic predictors, and what to watch in all the rows for the rest.

    Attributes:
        plain: Those that are unfit by their name or type.
        is_alone: Whether there is but one predictor. A column that counts the rows is then all that there is.
        leading: The columns that stand where an index is saved.
    """

    automatic: list[str]
    plain: dict[str, Unfit]
    watchlist: Watchlist
    is_alone: bool
    leading: list[str]

    @staticmethod
    def of(
        table: Table, automatic: list[str], others: list[str], *, is_alone: bool, is_whole: bool
    ) -> "Screen":
        """Of the `others`, which are named or unused, it matters only whether they are identifiers."""
        plain = {name: why for name in automatic if (why := plain_reason(table, name))}
        doubtful = [name for name in automatic if name not in plain]
        texts = [name for name in doubtful if table.types[name].kind == "text" and name not in table.faults]
        varied = [name for name in texts if not has_few_levels(table.frame[name])]
        codes = [name for name in doubtful if _is_mixed_code(table, name)]
        numbers = [name for name in doubtful if table.frame[name].dtype.is_numeric()]
        indices = [name for name in numbers if is_named_as_index(name)]
        spanned = [
            name for name in numbers if _may_be_dates(table.frame[name]) or _may_count_rows(table.frame[name])
        ]
        watchlist = Watchlist(
            units=[name for name in (*automatic, *others) if may_name_units(table, name, is_whole=is_whole)],
            counted=varied + codes + indices,
            spanned=[name for name in spanned if name not in indices],
            glanced=[] if is_whole else [name for name in texts if name not in varied],
        )
        return Screen(automatic, plain, watchlist, is_alone, _leading_columns(list(table.types)))

    def without_unlabelled_columns(self, table: Table, target: str) -> "Screen":
        """Some columns have values only where the outcome has none, as does the reason for leaving a trial."""
        has_outcome = _has_value(table.frame[target])
        if has_outcome.all() or not has_outcome.any():
            return self
        names = [name for name in self.automatic if name not in self.plain]
        blank = [name for name in names if not (_has_value(table.frame[name]) & has_outcome).any()]
        return replace(self, plain=self.plain | dict.fromkeys(blank, "unlabelled"))

    def without_row_labels(self, table: Table) -> "Screen":
        """Text that differs in every row, in a table so short that its levels would pass for a category's."""
        count = len(table.frame)
        if not _LEAST_LABELLED <= count <= FEW_LEVELS:
            return self
        names = [name for name in self.automatic if name not in self.plain and name not in table.faults]
        texts = [name for name in names if table.types[name].kind == "text"]
        labels = [name for name in texts if table.frame[name].n_unique() == count]
        return replace(self, plain=self.plain | dict.fromkeys(labels, "identifier"))

    def verdicts(self, profiles: Mapping[str, ColumnProfile], *, safeguards: bool) -> Verdicts:
        unfit: dict[str, Unfit] = {}
        suspect: dict[str, Unfit] = {}
        doubtful: dict[str, Unfit] = {}
        for name in self.automatic:
            profile = profiles.get(name)
            if why := self.plain.get(name) or (profile and self._reason_in_values(name, profile)):
                unfit[name] = why
            elif profile and not self.is_alone and (why := self._suspicion(name, profile)):
                suspect[name] = why
            elif profile and _may_yet_be_dates(name, profile.span):
                doubtful[name] = "serial_date"
        return Verdicts(unfit | suspect, doubtful) if safeguards else Verdicts(unfit, suspect | doubtful)

    def _reason_in_values(self, name: str, profile: ColumnProfile) -> Unfit | None:
        if profile.wording.bytes:
            return _unfit_text(name, profile)
        return "identifier" if not self.is_alone and _counts_rows(profile) else None

    def _suspicion(self, name: str, profile: ColumnProfile) -> Unfit | None:
        span = profile.span
        if name in self.watchlist.units and is_identifier(name, profile):
            return "identifier"
        is_date = _are_named_dates(name, span) and not is_named_as_quantity(name)
        if is_date or (is_named_as_time(name) and _are_recent_dates(span)):
            return "serial_date"
        return "row_index" if is_named_as_index(name) and self._is_saved_index(name, profile) else None

    def _is_saved_index(self, name: str, profile: ColumnProfile) -> bool:
        """It may have gaps and be in any order. `X` and `index` also name quantities, so they must show more."""
        span, is_first = profile.span, name in self.leading
        if not (span.is_whole and span.low >= 0 and profile.cells == profile.rows >= _LEAST_COUNTED):
            return False
        if name.startswith("X"):
            starts_low = span.low <= _MOST_GAPS_AT_START * (span.high - span.low) / profile.rows
            return is_first and starts_low and not profile.values.repeats
        if profile.values.repeats:
            return is_first and profile.distinct >= max(FEW_LEVELS, profile.rows / _MOST_STACKED)
        return is_first or (profile.rows > _LONG_RUN and not name.startswith("column_"))


def _has_value(column: pl.Series) -> pl.Series:
    return column.is_not_nan().fill_null(False) if column.dtype.is_float() else column.is_not_null()


def plain_reason(table: Table, name: str) -> Unfit | None:
    """This never raises a column's fault: only using the column does."""
    kind, column = table.types[name].kind, table.frame[name]
    if kind == "date":
        return "date"
    if kind == "text" and name not in table.faults:
        return None
    if kind != "boolean" and is_named_as_identifier(name):
        return "identifier"
    if is_compound(column.dtype):
        return None if column.count() else "empty"
    if name in table.faults:
        return None
    is_empty = ((first := column[0]) is None or first != first) and np.isnan(numbers_of(column)).all()
    return "empty" if is_empty and name not in table.filled_elsewhere else None


def verdict_findings(verdicts: Verdicts) -> list[Finding]:
    nameless = [name for name, why in verdicts.unfit.items() if why in NUMBERING and not name.strip()]
    named = {name: why for name, why in verdicts.unfit.items() if name not in nameless}
    findings = [Finding("column_left_out", "info", nameless, variant="nameless")] if nameless else []
    findings += [
        Finding("column_left_out", "warning" if why == "free_text" else "info", names, variant=why)
        for why, names in _by_reason(named).items()
    ]
    for why, names in _by_reason(verdicts.suspect).items():
        if why == "serial_date":
            findings.append(Finding("possible_dates", "warning", names))
        else:
            findings.append(Finding("doubtful_predictor", "warning", names, variant=why))
    return findings


def code_findings(numbers: list[pl.Series]) -> list[Finding]:
    """On columns that are fitted as straight lines, but may be codes for categories."""
    coded = [column.name for column in numbers if _may_be_codes(column)]
    return [Finding("possible_codes", "info", coded)] if coded else []


def _by_reason(reasons: dict[str, Unfit]) -> dict[Unfit, list[str]]:
    return {
        why: [name for name in reasons if reasons[name] == why] for why in dict.fromkeys(reasons.values())
    }


def _leading_columns(headers: list[str]) -> list[str]:
    """The first columns while they are named as indices. In a file with no header, none is."""
    if headers[1:2] == ["column_2"]:
        return []
    return list(takewhile(is_named_as_index, headers))


def _is_mixed_code(table: Table, name: str) -> bool:
    column = table.frame[name]
    return name in table.faults and not is_compound(column.dtype) and _mixes_digits_and_codes(column)


def _mixes_digits_and_codes(texts: pl.Series) -> bool:
    """Tells ticket numbers, many of which have a prefix, from a quantity with slips, limits or units."""
    cells = glance(texts).drop_nulls()
    if cells.str.contains(r"^[\s-]*[0-9]*[.,][0-9]+\s*$").any():
        return False
    others = cells.filter(~cells.str.contains(r"^\s*[0-9]+\s*$")).unique()
    codes = (others.str.contains(_CODE) & ~others.str.contains(_AMOUNT)).sum()
    return codes >= max(_LEAST_CODES, _LEAST_CODE_SHARE * len(cells), len(others) / 2)


def _unfit_text(name: str, profile: ColumnProfile) -> Unfit | None:
    distinct, cells, wording = profile.distinct, profile.cells, profile.wording
    if distinct <= FEW_LEVELS or distinct < cells / 4:
        return None
    # A Chinese character takes three bytes, and says about as much as three letters.
    if wording.bytes > _PROSE_BYTES * cells or wording.word_gaps >= _PROSE_GAPS * cells:
        return "free_text"
    return "identifier" if distinct > cells / 2 or is_named_as_identifier(name) else None


def _whole_numbers(column: pl.Series) -> Floats:
    """The distinct values at a glance, or none unless all are whole."""
    if not column.dtype.is_numeric() or (isinstance(first := column[0], float) and first % 1 > 0):
        return np.empty(0)
    values = np.unique(numbers_of(glance(column)))
    values = values[~np.isnan(values)]
    return values if np.isfinite(values).all() and (values % 1 == 0).all() else np.empty(0)


def _is_within(least: float, greatest: float, ranges: tuple[tuple[int, int], ...]) -> bool:
    return any(low <= least <= greatest <= high for low, high in ranges)


def _are_named_dates(name: str, span: NumberSpan) -> bool:
    return is_named_as_date(name) and _is_within(span.low, span.high, _DATE_NUMBERS)


def _may_yet_be_dates(name: str, span: NumberSpan) -> bool:
    """`value_date` is one, and `salary_at_hire_date` is not."""
    return _are_named_dates(name, span) or (_are_recent_dates(span) and not is_named_as_quantity(name))


def _are_recent_dates(span: NumberSpan) -> bool:
    return span.low < span.high and _is_within(span.low, span.high, _RECENT_DATE_NUMBERS)


def _may_be_dates(column: pl.Series) -> bool:
    if is_named_as_date(column.name) or (first := column[0]) is None or first != first:
        return is_named_as_date(column.name) or is_named_as_time(column.name)
    return _is_within(float(first), float(first), _RECENT_DATE_NUMBERS)


def _may_count_rows(column: pl.Series) -> bool:
    first = column.head(_FIRST_CELLS).to_list()
    if len(set(first)) < len(first):  # Most columns are cleared by these few.
        return False
    return len(_whole_numbers(column)) == len(glance(column))


def _counts_rows(profile: ColumnProfile) -> bool:
    count = profile.rows
    is_run = count >= _LEAST_COUNTED and profile.cells == count and profile.span.is_run_of(count)
    return is_run and (profile.span.low in (0, 1) or count > _LONG_RUN) and not profile.values.repeats


def _is_digit(cell: float | None) -> bool:
    return cell in _DIGITS or cell != cell


def _may_be_codes(column: pl.Series) -> bool:
    """Whether it holds a few single digits that each recur, as answers to a questionnaire do."""
    if not column.dtype.is_numeric() or not all(map(_is_digit, column.head(_FIRST_CELLS).to_list())):
        return False
    distinct = _whole_numbers(column)
    return bool(3 <= len(distinct) <= min(8, len(column) / 5) and distinct[0] >= 0 and distinct[-1] <= 9)
