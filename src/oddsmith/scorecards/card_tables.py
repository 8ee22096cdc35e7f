"""The bins and points of a scorecard. All of it comes from the record, so a loaded model has it too."""

import itertools
from typing import Any

import polars as pl

from oddsmith.model.record import Record
from oddsmith.model.scoring.points import ColumnPoints, points_of

BASE, OFFSET, UNKNOWN = "(Base)", "(Offset)", "(Unknown)"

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
    rows: list[dict[str, Any]] = [{"term": BASE, "points": points.base, "kind": "base"}]
    for own in points.columns:
        name = own.variable.name
        by_bin = zip(own.bins.names(own.variable), own.points, own.bins.bins, _rules(own), strict=True)
        rows += [
            {"term": name, "bin": label, "points": earned, "woe": counted.woe, **rule}
            for label, earned, counted, rule in by_bin
        ]
        rows.append({"term": name, "bin": UNKNOWN, "points": own.unknown, "kind": "unknown"})
    if offset := record.design.offset:
        rows.append({"term": OFFSET, "bin": f"{offset.name} × {points.per_offset!r}", "kind": "offset"})
    return pl.DataFrame(rows, _POINTS)


def _rules(own: ColumnPoints) -> list[dict[str, Any]]:
    """What each bin holds, for programs."""
    bins = own.bins
    rules: list[dict[str, Any]]
    if own.variable.role == "category":
        rules = [{"kind": "levels", "levels": levels} for levels in bins.members(own.variable)]
    else:
        limits = itertools.pairwise([None, *bins.cuts, None])
        rules = [{"kind": "range", "low": low, "high": high} for low, high in limits]
    rules += [{"kind": "special", "low": special, "high": special} for special in bins.specials]
    return rules + [{"kind": "missing"}] * bins.has_missing_bin


def by_level(points: pl.DataFrame) -> pl.DataFrame:
    """The points table for a spreadsheet, with a row for each level of a group."""
    return points.explode("levels").select(
        "term", pl.coalesce("levels", "bin").alias("bin"), "points", "kind", "low", "high"
    )


def bins_table(record: Record) -> pl.DataFrame:
    columns = points_of(record).columns
    counted = [counts for own in columns for counts in own.bins.bins]
    events, cases = pl.col("events"), pl.col("cases")
    return (
        pl.DataFrame(
            {
                "term": [own.variable.name for own in columns for _ in own.points],
                "bin": [name for own in columns for name in own.bins.names(own.variable)],
                "cases": [counts.events + counts.non_events for counts in counted],
                "events": [counts.events for counts in counted],
                "non_events": [counts.non_events for counts in counted],
                "woe": [counts.woe for counts in counted],
                "information_value": [part for own in columns for part in own.bins.information_values],
                "points": [earned for own in columns for earned in own.points],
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
            "term": [own.variable.name for own in columns],
            "bins": [len(own.points) for own in columns],
            "information_value": [sum(own.bins.information_values) for own in columns],
            "fewest_points": [min(own.points) for own in columns],
            "most_points": [max(own.points) for own in columns],
        }
    ).sort("information_value", descending=True, maintain_order=True)
