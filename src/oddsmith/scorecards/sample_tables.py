"""A scorecard on several samples or periods, side by side, with its training rows as the yardstick."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.measures.metrics import measure
from oddsmith.measures.stability import stability_of_counts
from oddsmith.model.scoring.points import points_of
from oddsmith.scorecards.period_groups import Periods
from oddsmith.scorecards.scored_rows import ScoredRows
from oddsmith.scorecards.strategy import band_edges
from oddsmith.tables.levels import labels_of

_FIGURES: dict[str, Any] = {"rows": int, "bads": int}
_FIGURES |= dict.fromkeys(
    ["bad_rate", "expected_rate", "mean_score", "ks", "gini", "gini_low", "gini_high"], float
)
_FIGURES |= dict.fromkeys(["auc", "psi", "approval_rate"], float)


def performance_table(parts: Mapping[str, ScoredRows], training: ScoredRows, heading: str) -> pl.DataFrame:
    """By the whole score. The PSI is on the training rows' bands. A part that lacks an outcome has no KS or Gini."""
    edges, cutoff = band_edges(training), training.record.threshold.cutoff

    def by_band(rows: ScoredRows) -> Floats:
        return np.asarray(
            rows.sums(np.searchsorted(edges, rows.scores, side="right"), len(edges) + 1).sum(axis=0)
        )

    def figures(rows: ScoredRows) -> dict[str, Any]:
        goods, bads, _ = rows.weights
        weights, known = rows.weights.sum(axis=0), goods + bads
        row = {"rows": round(rows.counts.sum()), "bads": round(rows.counts[1].sum())}
        row["mean_score"] = np.average(rows.scores, weights=weights)
        row["psi"] = None if rows is training else stability_of_counts(by_band(training), by_band(rows))
        if cutoff is not None:
            row["approval_rate"] = np.average(rows.scores >= cutoff, weights=weights)
        if known.any():
            row |= {
                "bad_rate": bads.sum() / known.sum(),
                "expected_rate": np.average(rows.probabilities, weights=known),
            }
        if rows.has_both_outcomes:
            estimates = measure(rows.predictions)
            row |= {name: estimates[name].value for name in ("ks", "gini", "auc")}
            row |= {"gini_low": estimates["gini"].low, "gini_high": estimates["gini"].high}
        return row

    rows = [{heading: name, **figures(part)} for name, part in parts.items()]
    return pl.DataFrame(rows, {heading: str, **_FIGURES}).fill_nan(None)


def by_period(samples: Mapping[str, ScoredRows]) -> tuple[dict[str, ScoredRows], list[list[str]]]:
    """The rows of all the samples by the period that is `beside` each, and the samples that each period draws on."""
    dated = {name: rows for name, rows in samples.items() if rows.beside.count()}
    # Samples that were drawn by outcome cannot share a period with those that were not.
    dated = {name: rows for name, rows in dated.items() if rows.shift == next(iter(dated.values())).shift}
    if not dated:
        return {}, []
    pooled = ScoredRows.concatenate([rows.poolable() for rows in dated.values()])
    periods = Periods.of_labels(labels_of(pooled.beside), np.arange(len(pooled)))
    sources = np.repeat(list(dated), list(map(len, dated.values())))
    members = [np.flatnonzero(periods.codes == code) for code in range(len(periods.names))]
    parts = {name: pooled.take(rows) for name, rows in zip(periods.names, members, strict=True)}
    return parts, [list(dict.fromkeys(sources[rows].tolist())) for rows in members]


def evidence_table(parts: Mapping[str, ScoredRows], training: ScoredRows) -> pl.DataFrame:
    """For each `part`, `term` and `bin`: its `share`, and its `woe` there, which is null if it lacks an outcome.

    With each go the term's `iv` and `csi` in that part, and whether its points rank that part's risks `backwards`.
    """
    tables = []
    for place, column in enumerate(points_of(training.record).columns):
        joined = column.bins.joined(column.variable)
        groups = np.full(len(column.points) + 2, len(joined))  # The last two are for values with no bin.
        for group, members in enumerate(joined.values()):
            groups[members] = group
        points = np.array([column.points[members[0]] for members in joined.values()])
        before = training.sums(groups[training.places[place]], len(joined) + 1).sum(axis=0)
        for name, rows in parts.items():
            sums = rows.sums(groups[rows.places[place]], len(joined) + 1)
            with np.errstate(invalid="ignore", divide="ignore"):
                goods, bads = (sums[:2] / sums[:2].sum(axis=1, keepdims=True))[:, :-1]
                woe = np.where(goods * bads > 0, np.log(bads / goods), np.nan)
            figures = {"share": sums.sum(axis=0)[:-1] / sums.sum(), "woe": woe}
            figures["iv"] = np.nansum((bads - goods) * woe) if rows.has_both_outcomes else np.nan
            figures["csi"] = stability_of_counts(before, sums.sum(axis=0))
            labels = {"part": name, "term": column.variable.name, "bin": list(joined), "points": points}
            tables.append(pl.DataFrame({**labels, **figures, "backwards": bool((bads - goods) @ points > 0)}))
    return pl.concat(tables).fill_nan(None)
