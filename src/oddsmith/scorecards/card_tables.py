"""The bins and points of a scorecard. All of it comes from the record, so a loaded model has it too."""

import itertools
import math
from typing import Any

import polars as pl
from msgspec.structs import asdict

from oddsmith.design.bins import Bins
from oddsmith.design.variables import Variable
from oddsmith.model.card_record import Candidate
from oddsmith.model.record import Record
from oddsmith.model.scoring.points import ColumnPoints, points_of
from oddsmith.model.scoring.recalibration import population_shift

UNKNOWN = "(Unknown)"

_POINTS: dict[str, Any] = {"term": pl.String, "bin": pl.String, "points": pl.Int64, "woe": pl.Float64}
_POINTS |= {"kind": pl.String, "low": pl.Float64, "high": pl.Float64, "levels": pl.List(pl.String)}
_SCREENING: dict[str, Any] = {"column": str, "missing": float, "iv": float, "bins": int, "psi": float}
_SCREENING |= {"correlate": str, "correlation": float, "reason": str}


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


def bin_rules(bins: Bins, variable: Variable) -> list[dict[str, Any]]:
    """What each bin holds, for programs: its `kind`, with its `low` and `high` or its `levels`."""
    rows: list[dict[str, Any]]
    if variable.role == "category":
        rows = [{"kind": "levels", "levels": levels} for levels in bins.members(variable)]
    else:
        limits = itertools.pairwise([None, *bins.cuts, None])
        rows = [{"kind": "range", "low": low, "high": high} for low, high in limits]
    rows += [{"kind": "special", "low": special, "high": special} for special in bins.specials]
    return [*rows, {"kind": "missing"}] if bins.has_missing_bin else rows


def _bin_rows(column: ColumnPoints) -> list[dict[str, Any]]:
    bins, variable = column.bins, column.variable
    by_bin = zip(bin_rules(bins, variable), bins.names(variable), bins.bins, column.points, strict=True)
    return [
        rule | {"term": variable.name, "bin": name, "points": earned, "woe": cell.woe}
        for rule, name, cell, earned in by_bin
    ]


def information_values(bins: Bins) -> list[float]:
    """Each bin's part of the column's own IV.

    A code or gap that columns share has a fitted weight of evidence, or none, so its part comes from its counts.
    """
    events, non_events = sum(cell.events for cell in bins.bins), sum(cell.non_events for cell in bins.bins)
    parts = bins.information_values
    for place, cell in enumerate(bins.bins[bins.ordinary :], bins.ordinary):
        bads, goods = cell.events / events, cell.non_events / non_events
        if bads and goods and not bins.is_merged(place):
            parts[place] = (bads - goods) * math.log(bads / goods)
    return parts


def _count_rows(column: ColumnPoints) -> list[dict[str, Any]]:
    """With the bins that were merged as one."""
    bins, information, rows = column.bins, information_values(column.bins), []
    for name, places in bins.joined(column.variable).items():
        cells = [bins.bins[place] for place in places]
        row = {
            "term": column.variable.name,
            "bin": name,
            "woe": cells[0].woe,
            "points": column.points[places[0]],
        }
        row["events"], row["non_events"] = sum(c.events for c in cells), sum(c.non_events for c in cells)
        row["counted"] = [sum(side) for side in zip(*(cell.counted for cell in cells), strict=True)]
        rows.append(row | {"information_value": sum(information[place] for place in places)})
    return rows


def by_level(points: pl.DataFrame) -> pl.DataFrame:
    """The points table for a spreadsheet, with a row for each level of a group."""
    name = pl.coalesce("levels", "bin").alias("bin")
    return points.explode("levels").select("term", name, "points", "kind", "low", "high")


def bins_table(record: Record) -> pl.DataFrame:
    """A row for each bin, with its counts, its weight of evidence and its points.

    Counts are unweighted. The `share` and the `event_rate` take any sampling weights and population's event rate.
    """
    rows = [row for column in points_of(record).columns for row in _count_rows(column)]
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


def information_table(record: Record, by: str = "information_value") -> pl.DataFrame:
    """A row for each column, by default the most informative first."""
    columns = points_of(record).columns
    table = {
        "term": [column.variable.name for column in columns],
        "bins": [len(column.bins.joined(column.variable)) for column in columns],
        "information_value": [sum(information_values(column.bins)) for column in columns],
        "fewest_points": [min(column.points) for column in columns],
        "most_points": [column.best for column in columns],
        "range": [column.best - min(column.points) for column in columns],
    }
    return pl.DataFrame(table).sort(by, descending=True, maintain_order=True)


def screening_table(candidates: list[Candidate]) -> pl.DataFrame:
    """Those that stay come first, and then the most informative."""
    table = pl.DataFrame(list(map(asdict, candidates)), _SCREENING).with_columns(
        kept=pl.col("reason").is_null()
    )
    table = table.sort("kept", "iv", descending=True, nulls_last=True, maintain_order=True)
    return table.select(pl.exclude("reason"), "reason")
