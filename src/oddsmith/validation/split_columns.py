"""Columns that divide the rows for a validation: subgroups, dates and clusters."""

from datetime import date, datetime
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.sample import Sample
from oddsmith.errors import OddsmithError
from oddsmith.fitting.prepare.training import MOST_SUBGROUPS
from oddsmith.messages import where
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.tables.dates import short_dates
from oddsmith.tables.levels import Labels, label_of, labels_of, numbers_of
from oddsmith.tables.table import Table

# Of the rows, those that are held out by date unless the user says otherwise.
LATEST_SHARE = 0.25
# The code of each subgroup that has been met so far, by its name or by None for a blank.
SubgroupCodes: TypeAlias = dict[str | None, int]


def training_column(fitted: FitResult, name: str) -> pl.Series:
    """Any column of the user's table, for the rows that were fitted."""
    assert fitted.table is not None
    return values_for(fitted.table, fitted.sample, fitted.table.column(name))


def values_for(table: Table, sample: Sample, column: pl.Series) -> pl.Series:
    """Of a value for each row of the table, those of the sample's rows."""
    return column if sample.places is None else column.gather(_places_in(table, sample))


def training_places(fitted: FitResult) -> Ints:
    """Where the rows that were fitted are in the user's table."""
    assert fitted.table is not None
    return _places_in(fitted.table, fitted.sample)


def _places_in(table: Table, sample: Sample) -> Ints:
    places, places_read = sample.row_numbers, table.cells.places
    return places - 1 if places_read is None else places_read.searchsorted(places)


def subgroup_codes(column: str, labels: Labels, known: SubgroupCodes) -> Ints:
    """Codes that hold from one batch to the next, as `known` takes in new names."""
    names = [*labels.names, None]
    lookup = np.zeros(len(names), np.int16)
    for code in np.flatnonzero(np.bincount(labels.codes.astype(np.intp) % len(names))):
        lookup[code] = known.setdefault(names[code], len(known))
        if len(known) > MOST_SUBGROUPS:
            raise OddsmithError("too_many_subgroups", column=column, most=MOST_SUBGROUPS)
    return lookup[labels.codes]


def rows_from(written: pl.Series, sample: Sample, cutoff: Any, share: float) -> tuple[Bools, str]:
    """The rows from the cutoff on, by default about the latest `share`, and the first of their dates."""
    name = written.name
    column = _in_order(written, name)
    times = numbers_of(column)
    if (blank := np.isnan(times)).any():
        raise OddsmithError("date_blank", column=name, row=where(sample.row_numbers[blank.argmax()]))
    start = _start_of_latest(times, sample, share) if cutoff is None else _as_time(cutoff, column)
    is_later = times >= start
    if is_later.all() or not is_later.any():
        first, last = str(written[int(times.argmin())]), str(written[int(times.argmax())])
        raise OddsmithError("cutoff_outside_dates", column=name, first=first, last=last)
    return is_later, str(label_of(written[int(np.where(is_later, times, np.inf).argmin())]))


def _in_order(column: pl.Series, name: str) -> pl.Series:
    """As dates or numbers. Months such as 2024-03 are read as text, and become their first days."""
    if column.dtype.is_temporal() or column.dtype.is_numeric():
        return column
    labels = labels_of(column)
    dates = short_dates(pl.Series(name, labels.names, pl.String))
    if dates.has_nulls():
        raise OddsmithError("date_has_no_order", column=name)
    return dates.extend_constant(None, 1).gather(labels.codes).alias(name)


def _start_of_latest(times: Floats, sample: Sample, share: float) -> float:
    """The time from which the individuals are as near to this share as equal times allow."""
    distinct, place = np.unique(times, return_inverse=True)
    if len(distinct) == 1:
        return float(distinct[0])
    running = np.bincount(place, sample.individuals).cumsum()
    return float(distinct[np.abs(running[:-1] / running[-1] - (1 - share)).argmin() + 1])


def _as_time(cutoff: Any, column: pl.Series) -> float:
    """The cutoff on the scale of the column's numbers."""
    try:
        if not column.dtype.is_temporal():
            return float(cutoff)
        moment = cutoff
        if not isinstance(cutoff, date):
            moment = short_dates(pl.Series([str(cutoff)])).item() or datetime.fromisoformat(str(cutoff))
    except (TypeError, ValueError):
        code = "cutoff_not_a_date" if column.dtype.is_temporal() else "cutoff_not_a_number"
        raise OddsmithError(code, column=column.name, value=repr(cutoff)) from None
    series = pl.Series([moment])
    if (zone := getattr(column.dtype, "time_zone", None)) and getattr(moment, "tzinfo", None) is None:
        series = series.cast(pl.Datetime).dt.replace_time_zone(zone)
    return float(numbers_of(series)[0])


def cluster_names(fitted: FitResult) -> dict[int, str]:
    """The name of each cluster, by the number of its first row."""
    sample, column = fitted.sample, fitted.record.recipe.grouping
    assert column is not None and sample.sampling.clusters is not None
    firsts = np.unique(sample.sampling.clusters, return_index=True)[1]
    names = training_column(fitted, column).gather(firsts)
    return {
        int(row): str(label_of(name)) for row, name in zip(sample.row_numbers[firsts], names, strict=True)
    }


def with_dependent_trials(record: Record, sample: Sample, row_numbers: Ints | None = None) -> Sample:
    """Where a row's trials vary together, or its label is soft, each row is a cluster, by default coded from 0."""
    if not (record.statistics.dispersion or (record.recipe.soft_labels and sample.sampling.clusters is None)):
        return sample
    return sample.with_sampling(clusters=np.arange(len(sample)) if row_numbers is None else row_numbers)
