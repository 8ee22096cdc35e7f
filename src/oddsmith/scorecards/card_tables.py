"""The bins and points of a scorecard. All of it comes from the record, so a loaded model has it too."""

import itertools
from typing import Any

import polars as pl

from oddsmith.model.record import Record
from oddsmith.model.scoring.points import ColumnPoints, points_of

UNKNOWN = "(Unknown)"

_POINTS = pl.Schema(
    {
        "term": pl.String(),
        "bin": pl.String(),
        "points": pl.Int64(),
        "woe": pl.Float64(),
        "kind": pl.String(),
        "low": pl.Float64(),
        "high": pl.Float64(),
        "levels": pl.List(pl.String),
    }
)


def points_table(record: Record) -> pl.DataFrame:
    """The base points, each column's bins and its points for an unknown value, and any offset's rule."""
    points = points_of(record)
    rows: list[dict[str, Any]] = [{"term": "(Base)", "points": points.base, "kind": "base"}]
    for column in points.columns:
        name = column.variable.name
        by_bin = zip(
            column.bins.names(column.variable), column.points, column.bins.bins, _rules(column), strict=True
        )
        rows += [
            {"term": name, "bin": label, "points": earned, "woe": counts.woe, **rule}
            for label, earned, counts, rule in by_bin
        ]
        rows.append({"term": name, "bin": UNKNOWN, "points": column.unknown, "kind": "unknown"})
    if offset := record.design.offset:
        rows.append({"term": "(Offset)", "bin": f"{offset.name} × {points.per_offset!r}", "kind": "offset"})
    return pl.DataFrame(rows, _POINTS)


def _rules(column: ColumnPoints) -> list[dict[str, Any]]:
    """What each bin holds, for programs."""
    bins = column.bins
    rules: list[dict[str, Any]]
    if column.variable.role == "category":
        rules = [{"kind": "levels", "levels": levels} for levels in bins.members(column.variable)]
    else:
        limits = itertools.pairwise([None, *bins.cuts, None])
        rules = [{"kind": "range", "low": low, "high": high} for low, high in limits]
    rules += [{"kind": "special", "low": special, "high": special} for special in bins.specials]
    return [*rules, {"kind": "missing"}] if bins.has_missing_bin else rules


def by_level(points: pl.DataFrame) -> pl.DataFrame:
    """The points table for a spreadsheet, with a row for each level of a group."""
    return points.explode("levels").select(
        "term", pl.coalesce("levels", "bin").alias("bin"), "points", "kind", "low", "high"
    )


def bins_table(record: Record) -> pl.DataFrame:
    """A row for each bin, with its counts, its weight of evidence and its points."""
    columns = points_of(record).columns
    bins = [counts for column in columns for counts in column.bins.bins]
    events, cases = pl.col("events"), pl.col("cases")
    return (
        pl.DataFrame(
            {
                "term": [column.variable.name for column in columns for _ in column.points],
                "bin": [name for column in columns for name in column.bins.names(column.variable)],
                "cases": [counts.events + counts.non_events for counts in bins],
                "events": [counts.events for counts in bins],
                "non_events": [counts.non_events for counts in bins],
                "woe": [counts.woe for counts in bins],
                "information_value": [part for column in columns for part in column.bins.information_values],
                "points": [earned for column in columns for earned in column.points],
            }
        )
        .insert_column(3, (cases / cases.sum().over("term")).alias("share"))
        .insert_column(6, pl.when(cases > 0).then(events / cases).alias("event_rate"))
    )


def information_table(record: Record) -> pl.DataFrame:
    """A row for each column, the most informative first."""
    columns = points_of(record).columns
    return pl.DataFrame(
        {
            "term": [column.variable.name for column in columns],
            "bins": [len(column.points) for column in columns],
            "information_value": [sum(column.bins.information_values) for column in columns],
            "fewest_points": [min(column.points) for column in columns],
            "most_points": [max(column.points) for column in columns],
        }
    ).sort("information_value", descending=True, maintain_order=True)
