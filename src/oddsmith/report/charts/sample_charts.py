"""A scorecard's samples in charts: KS, the spread of scores, bad rates by band, and weights of evidence over time."""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl

from oddsmith.messages import Language, say
from oddsmith.report.charts import canvas, scales, theme
from oddsmith.report.charts.scorecard_charts import bin_label
from oddsmith.report.charts.theme import Axes, Figure
from oddsmith.report.document import Chart, keyed_chart
from oddsmith.scorecards.scored_rows import ScoredRows

_KEY_ROOM = 1.7
_MOST_TICKS = 6
_MOST_SAMPLES = 6
# The axis of scores leaves out this share of the rows at either end.
_TAIL = 0.002


def ks_chart(samples: Mapping[str, ScoredRows], language: Language) -> Chart:
    """`samples` have both outcomes, and are named in the reader's language."""
    return keyed_chart(
        "ks_curves", partial(_draw_ks, dict(list(samples.items())[:_MOST_SAMPLES]), language), language
    )


def _draw_ks(samples: Mapping[str, ScoredRows], language: Language) -> Figure:
    figure, grid = canvas.grid(len(samples), height=2.9, bottom=0.55)
    limits = np.quantile(np.concatenate([rows.scores for rows in samples.values()]), [_TAIL, 1 - _TAIL])
    for axes, (name, rows) in zip(grid, samples.items(), strict=False):
        scores, places = np.unique(rows.scores, return_inverse=True)
        running = rows.sums(places, len(scores))[:2].cumsum(axis=1)
        goods, bads = running / running[:, -1:]
        for shares, key, colour in ((bads, "bads", theme.ORANGE), (goods, "goods", theme.BLUE)):
            axes.plot(
                scores, shares, color=colour, drawstyle="steps-post", label=say(f"lending.{key}", language)
            )
        widest = int(np.abs(bads - goods).argmax())
        axes.vlines(scores[widest], goods[widest], bads[widest], color=theme.INK, linewidth=1.0)
        values = {"sample": name, "ks": abs(bads - goods)[widest], "score": int(scores[widest])}
        canvas.title(axes, say("chart.ks_curves.panel", language, **values))
        canvas.label(axes, say("chart.ks_curves.x", language, **values), "")
        axes.set(xlim=(limits[0] - 1, limits[1] + 1), ylim=(0, 1.02))
        axes.yaxis.set_major_formatter(scales.share)
        axes.locator_params(nbins=5)
    grid[0].legend(loc="upper left", borderpad=0.1, handlelength=1)
    return figure


def band_charts(bands: Mapping[str, pl.DataFrame], language: Language) -> list[Chart]:
    """`bands` have the same edges."""
    draws = {"band_shares": "share", "band_rates": "bad_rate"}
    return [
        keyed_chart(key, partial(_draw_bands, bands, name, language), language) for key, name in draws.items()
    ]


def _draw_bands(bands: Mapping[str, pl.DataFrame], figure_name: str, language: Language) -> Figure:
    y_label = say("column.share" if figure_name == "share" else "lending.bad_rate", language)
    figure, axes = canvas.single_axes(
        say("lending.score", language), y_label, width=canvas.WIDE, height=2.7, right=_KEY_ROOM
    )
    width, bars = 0.8 / len(bands), []
    for place, (table, colour) in enumerate(zip(bands.values(), theme.SERIES, strict=False)):
        middles = np.arange(len(table)) + 0.1 + width * (place + 0.5)
        bars.append(axes.bar(middles, table[figure_name].fill_null(0.0), width, color=colour))
    edges = next(iter(bands.values()))["low"].drop_nulls()
    axes.set_xticks(range(1, len(edges) + 1), list(map(str, edges)))
    axes.set_xlim(0, len(edges) + 1)
    axes.yaxis.set_major_formatter(scales.share)
    axes.locator_params(axis="y", nbins=5)
    scales.key_beside(axes, bars, list(bands)[: len(bars)], _KEY_ROOM)
    return figure


def evidence_chart(evidence: pl.DataFrame, term: str, language: Language) -> Chart:
    """A line for each bin across the parts of an `evidence_table`."""
    return Chart(term, partial(_draw_evidence, evidence.filter(term=term), language))


def _draw_evidence(evidence: pl.DataFrame, language: Language) -> Figure:
    figure, axes = canvas.single_axes("", "WoE", height=2.6, right=1.45, left=0.62)
    parts = evidence["part"].unique(maintain_order=True)
    by_bin = evidence.sort("points", maintain_order=True).partition_by("bin", as_dict=True)
    lines = [
        axes.plot(rows["woe"].to_numpy(), color=colour, marker="o", markersize=2.5, linewidth=1.1)[0]
        for rows, colour in zip(by_bin.values(), theme.SERIES, strict=False)
    ]
    axes.axhline(0, color=theme.RULE, linewidth=0.8, zorder=0)
    _name_parts(axes, parts)
    scales.key_beside(axes, lines, [bin_label(name, language) for (name,) in by_bin][: len(lines)], 1.45)
    return figure


def _name_parts(axes: Axes, parts: pl.Series) -> None:
    step = math.ceil(len(parts) / _MOST_TICKS)
    names = [canvas.fit_text(name.partition(" ~ ")[0], 0.75) for name in parts[::step]]
    axes.set_xticks(range(0, len(parts), step), names, rotation=30, ha="right", rotation_mode="anchor")
    axes.set_xlim(-0.4, len(parts) - 0.6)
    axes.locator_params(axis="y", nbins=5)
