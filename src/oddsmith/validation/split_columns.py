"""Columns that only the validation reads: subgroups and dates."""

from datetime import date, datetime
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Bools, Ints
from oddsmith.errors import OddsmithError
from oddsmith.model.fitted import FitResult
from oddsmith.tables.levels import Labels, label_of, labels_of, numbers_of

MOST_SUBGROUPS = 100


def training_column(fitted: FitResult, name: str) -> pl.Series:
    """Any column of the user's table, for the rows that were fitted."""
    table, places = fitted.table, fitted.sample.places
    assert table is not None
    column = table.column(name)
    if places is None:
        return column
    return column.gather(
        places - 1 if table.cells.places is None else table.cells.places.searchsorted(places)
    )


def subgroup_codes(column: str, labels: Labels, known: dict[str | None, int]) -> Ints:
    """Codes that hold from one batch to the next, as `known` takes in new names. None is for a blank."""
    names = [*labels.names, None]
    lookup = np.zeros(len(names), np.int16)
    for code in np.flatnonzero(np.bincount(labels.codes.astype(np.intp) % len(names))):
        lookup[code] = known.setdefault(names[code], len(known))
        if len(known) > MOST_SUBGROUPS:
            raise OddsmithError(
                f'Column "{column}" has more than {MOST_SUBGROUPS} values, which is too many subgroups. '
                "Give by= (--by) a column of categories or bands."
            )
    return lookup[labels.codes]


def training_subgroups(fitted: FitResult, column: str, known: dict[str | None, int]) -> Ints:
    return subgroup_codes(column, labels_of(training_column(fitted, column)), known)


def later_rows(fitted: FitResult, name: str, cutoff: Any, share: float) -> tuple[Bools, str]:
    """The rows from the cutoff on, by default about the latest `share`, and the first of their dates."""
    column = training_column(fitted, name)
    if not (column.dtype.is_temporal() or column.dtype.is_numeric()):
        raise OddsmithError(f'Column "{name}" holds neither dates nor numbers, so it cannot order the rows.')
    times = numbers_of(column)
    if (blank := np.isnan(times)).any():
        raise OddsmithError(
            f'Column "{name}" is blank in row {fitted.sample.row_numbers[blank.argmax()]}, which is then '
            "neither earlier nor later. Fill it in, or remove the row."
        )
    if cutoff is None:
        distinct, place = np.unique(times, return_inverse=True)
        before = np.bincount(place, fitted.sample.individuals).cumsum()
        start = distinct[
            np.abs(before[:-1] / before[-1] - (1 - share)).argmin() + 1 if len(distinct) > 1 else 0
        ]
    else:
        start = _as_time(cutoff, column)
    later = times >= start
    if later.all() or not later.any():
        raise OddsmithError(
            f'"{name}" runs from {column.min()!s} to {column.max()!s}, so one side of the split has no rows. '
            "Give cutoff= (--cutoff) a value between them."
        )
    return later, str(label_of(column.filter(later).min()))


def _as_time(cutoff: Any, column: pl.Series) -> float:
    """On the scale of the column's numbers."""
    try:
        if not column.dtype.is_temporal():
            return float(cutoff)
        moment = cutoff if isinstance(cutoff, date) else datetime.fromisoformat(str(cutoff))
    except (TypeError, ValueError):
        example = "a date such as 2024-07-01" if column.dtype.is_temporal() else "a number"
        raise OddsmithError(
            f'cutoff (--cutoff) must be {example}, as in "{column.name}", not {cutoff!r}.'
        ) from None
    series = pl.Series([moment])
    if (zone := getattr(column.dtype, "time_zone", None)) and getattr(moment, "tzinfo", None) is None:
        series = series.cast(pl.Datetime).dt.replace_time_zone(zone)
    return float(numbers_of(series)[0])


def cluster_keys(clusters: pl.Series) -> Ints:
    """A number for each row's cluster that is the same in every batch."""
    labels = labels_of(clusters)
    return np.asarray(pl.Series(labels.names, dtype=pl.String).hash().to_numpy()[labels.codes])
