"""The bins and points of a scorecard. All of it comes from the record, so a loaded model has it too."""

import itertools
import math
from typing import Any

import polars as pl
from msgspec.structs import asdict

from oddsmith.model.record import Record
from oddsmith.model.scoring.points import ColumnPoints, points_of
from oddsmith.model.scoring.recalibration import population_shift

UNKNOWN = "(Unknown)"

_POINTS: dict[str, Any] = {"term": pl.String, "bin": pl.String, "points": pl.Int64, "woe": pl.Float64}
_POINTS |= {"kind": pl.String, "low": pl.Float64, "high": pl.Float64, "levels": pl.List(pl.String)}


def points_table(record: Record) -> pl.DataFrame:
    """The base points, each column's bins and its points for an unknown value, and any offset's rule."""
    points = points_of(record)
    rows: list[dict[str, Any]] = [{"term": "(Base)", "points": points.base, "kind": "base"}]
    for column in points.columns:
        unknown = {"term": column.variable.name, "bin": UNKNOWN, "points": column.unknown, "kind": "unknown"}
        rows += [*_bin_rows(column), unknown]
    if offset := record.design.offset:
        rows.append({"term": "(Offset)", "bin": f"{offset.name} × {points.per_offset!r}", "kind": "offset"})
    return pl.DataFrame(rows, _POINTS)


def _bin_rows(column: ColumnPoints) -> list[dict[str, Any]]:
    """Each bin's name, counts and points, and the rule that tells programs what it holds."""
    bins, variable = column.bins, column.variable
    rows: list[dict[str, Any]]
    if variable.role == "category":
        rows = [{"kind": "levels", "levels": levels} for levels in bins.members(variable)]
    else:
        limits = itertools.pairwise([None, *bins.cuts, None])
        rows = [{"kind": "range", "low": low, "high": high} for low, high in limits]
    rows += [{"kind": "special", "low": special, "high": special} for special in bins.specials]
    rows += [{"kind": "missing"}] if bins.has_missing_bin else []
    by_bin = zip(rows, bins.names(variable), bins.bins, column.points, bins.information_values, strict=True)
    for row, name, counts, earned, information in by_bin:
        row.update(asdict(counts), term=variable.name, bin=name, points=earned, information_value=information)
        row["counted"] = list(counts.counted)
    return rows


def by_level(points: pl.DataFrame) -> pl.DataFrame:
    """The points table for a spreadsheet, with a row for each level of a group."""
    name = pl.coalesce("levels", "bin").alias("bin")
    return points.explode("levels").select("term", name, "points", "kind", "low", "high")


def bins_table(record: Record) -> pl.DataFrame:
    """A row for each bin, with its counts, its weight of evidence and its points.

    Counts are unweighted. The `share` and the `event_rate` take any sampling weights and population's event rate.
    """
    rows = [row for column in points_of(record).columns for row in _bin_rows(column)]
    names = ["term", "bin", "events", "non_events", "counted", "woe", "information_value", "points"]
    events = pl.col("events") * math.exp(population_shift(record.calibration))
    weight, counted = events + pl.col("non_events"), pl.col("counted").list
    return pl.DataFrame(rows, names).select(
        "term",
        "bin",
        counted.sum().alias("cases"),
        (weight / weight.sum().over("term")).alias("share"),
        counted.last().alias("events"),
        counted.first().alias("non_events"),
        pl.when(weight > 0).then(events / weight).alias("event_rate"),
        *names[-3:],
    )


def information_table(record: Record) -> pl.DataFrame:
    """A row for each column, the most informative first."""
    columns = points_of(record).columns
    table = {
        "term": [column.variable.name for column in columns],
        "bins": [len(column.points) for column in columns],
        "information_value": [sum(column.bins.information_values) for column in columns],
        "fewest_points": [min(column.points) for column in columns],
        "most_points": [max(column.points) for column in columns],
    }
    return pl.DataFrame(table).sort("information_value", descending=True, maintain_order=True)
