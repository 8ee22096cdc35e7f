"""A scorecard's batch in points: shares by score band and by bin, the shift in points, and the KS."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from oddsmith.arrays import Floats, Ints
from oddsmith.design.sample import Sample
from oddsmith.measures.predictions import Ranking
from oddsmith.measures.stability import stability_parts, sum_by_group
from oddsmith.model.baseline import ScoreBands, Summary
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.model.scoring.points import ColumnPoints, points_of
from oddsmith.monitor.binning import bin_groups
from oddsmith.scorecards.card_tables import UNKNOWN
from oddsmith.scorecards.scored_rows import training_rows
from oddsmith.scorecards.strategy import band_edges, band_names

# With fewer of either outcome, a KS is mostly noise.
_LEAST_OUTCOMES = 10


def training_bands(fitted: FitResult) -> ScoreBands:
    rows = training_rows(fitted, fitted.sample)
    edges = band_edges(rows)
    weights = rows.sums(np.searchsorted(edges, rows.scores, side="right"), len(edges) + 1).sum(axis=0)
    return ScoreBands(weights.tolist(), edges, int(rows.scores.min()), int(rows.scores.max()))


@dataclass(frozen=True)
class PointsTally:
    """Weights that add up over the pieces of a batch.

    Attributes:
        weights: (3, scores) of the goods, the bads and those with no outcome, at each of the distinct `scores`.
        outcomes: The rows with any goods, and those with any bads.
        bins: By column, the weight in each bin and then in none.
    """

    scores: Ints
    weights: Floats
    outcomes: Ints
    bins: list[Floats]

    @staticmethod
    def of(record: Record, sample: Sample) -> "PointsTally":
        points, weights = points_of(record), sample.row_weights
        places = [column.places(sample.columns) for column in points.columns]
        is_known = ~np.isnan(sample.outcome)
        bads = np.where(is_known, sample.outcome, 0.0)
        shares = np.array([is_known - bads, bads, ~is_known])
        bins = [column.bin_weights(at, weights) for column, at in zip(points.columns, places, strict=True)]
        by_score = _by_score(points.total(places, len(sample), sample.offset), shares * weights)
        return PointsTally(*by_score, np.count_nonzero(shares[:2], axis=1), bins)

    def __add__(self, other: "PointsTally") -> "PointsTally":
        by_score = _by_score(np.r_[self.scores, other.scores], np.hstack([self.weights, other.weights]))
        return PointsTally(
            *by_score, self.outcomes + other.outcomes, list(map(np.add, self.bins, other.bins))
        )

    def by_band(self, edges: list[int]) -> Floats:
        bands = np.searchsorted(edges, self.scores, side="right")
        return np.array([np.bincount(bands, side, len(edges) + 1) for side in self.weights], np.float64)

    def figures(self, cutoff: int | None) -> dict[str, float | None]:
        """`mean_score`, `approval_rate` where there is a cut-off, and `ks` between the goods and the bads."""
        weights, figures = self.weights.sum(axis=0), dict[str, float | None]()
        has_rows = bool(weights.any())
        figures["mean_score"] = float(weights @ self.scores / weights.sum()) if has_rows else None
        if cutoff is not None:
            figures["approval_rate"] = (
                float(weights @ (self.scores >= cutoff) / weights.sum()) if has_rows else None
            )
        figures["ks"] = None
        if self.outcomes.min() >= _LEAST_OUTCOMES:
            risks, classes = np.tile(-self.scores, 2).astype(np.float64), np.repeat([0, 1], len(self.scores))
            figures["ks"] = float(np.abs(Ranking.of(risks, classes, self.weights[:2].ravel()).youden).max())
        return figures


def _by_score(scores: Ints, weights: Floats) -> tuple[Ints, Floats]:
    distinct, places = np.unique(scores, return_inverse=True)
    return distinct, np.array([np.bincount(places, side, len(distinct)) for side in weights], np.float64)


def band_summary(bands: ScoreBands, tally: PointsTally, correlation: float) -> tuple[Summary, Floats]:
    """The bands as a baseline's cells, of which none is unusable or missing, and the batch's weight in each."""
    summary = Summary([*bands.weights, 0.0, 0.0], list(map(float, bands.edges)), True, correlation)
    return summary, np.r_[tally.by_band(bands.edges).sum(axis=0), 0.0, 0.0]


def _shift_columns(before: Floats, now: Floats, sizes: Floats, index: str) -> dict[str, Floats]:
    shares = np.array([before / before.sum(), now / now.sum()])
    return {"share_baseline": shares[0], "share_batch": shares[1], index: stability_parts(shares, sizes)}


def band_shifts(bands: ScoreBands, tally: PointsTally, sizes: Floats) -> pl.DataFrame:
    """`psi` is each band's part of the score's. `sizes` are the effective rows of the baseline and of the batch."""
    goods, bads, unknown = tally.by_band(bands.edges)
    columns = _shift_columns(np.array(bands.weights), goods + bads + unknown, sizes, "psi")
    with np.errstate(invalid="ignore"):
        return pl.DataFrame(
            {"band": band_names(bands.edges), **columns, "bad_rate": bads / (goods + bads)}, nan_to_null=True
        )


def bin_shifts(record: Record, tally: PointsTally, sizes: Floats) -> pl.DataFrame:
    """Each bin's part of its column's `csi` and of the change in the mean score."""
    assert record.baseline is not None
    summaries = record.baseline.columns

    def table(column: ColumnPoints, now: Floats) -> pl.DataFrame:
        summary, bins = summaries[column.variable.name], column.bins
        *binned, unusable, gaps = sum_by_group(np.array([summary.counts]), bin_groups(summary, bins))[0]
        before = np.array([*binned, gaps, unusable] if bins.has_missing_bin else [*binned, gaps + unusable])
        points, columns = (
            np.array([*column.points, column.unknown]),
            _shift_columns(before, now, sizes, "csi"),
        )
        names = {"column": column.variable.name, "bin": [*column.bins.names(column.variable), UNKNOWN]}
        change = (columns["share_batch"] - columns["share_baseline"]) * points + 0.0
        return pl.DataFrame({**names, "points": points, **columns, "points_change": change}).filter(
            before + now > 0
        )

    return pl.concat(map(table, points_of(record).columns, tally.bins))
