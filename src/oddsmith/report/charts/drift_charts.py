"""Charts of how a batch differs from the baseline, and of how periods differ from one another."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.messages import Language, phrases, say
from oddsmith.monitor.drift import Drift, points_tables
from oddsmith.monitor.performance_drift import reference_kind
from oddsmith.monitor.rule import LIMITS
from oddsmith.report.charts import canvas, scales, theme
from oddsmith.report.charts.drift_bins import BinShares, bin_shares, column_shares
from oddsmith.report.charts.theme import Axes, Figure
from oddsmith.report.document import Chart

_MOST_BARS, _MOST_PANELS, _MOST_LINES, _MOST_LEVELS = 12, 5, 5, 8
_MOST_TICKS, _MOST_PERIOD_TICKS = 13, 7
_KEY_ROOM = 1.9
_PAIRED_BARS = (("baseline", -0.2, theme.RULE), ("batch", 0.2, theme.BLUE))
_COLOURS = {"alarm": theme.RED, "warning": theme.ORANGE}


def monitor_phrase(key: str, drift: Drift, language: Language, **values: Any) -> str:
    """In a scorecard's own words, where it has any."""
    is_reworded = drift.record.recipe.scaling and f"{key}.card" in phrases()
    return say(f"{key}.card" if is_reworded else key, language, **values)


def _chart(key: str, draw: Any, language: Language) -> Chart:
    title, caption = say(f"monitor.chart.{key}", language), say(f"monitor.caption.{key}", language)
    return Chart(title, partial(draw, language), caption)


def population(drift: Drift, language: Language) -> Iterator[Chart]:
    if len(columns := drift.whole.population.columns):
        chart = _chart("causes", partial(_draw_causes, columns.head(_MOST_BARS)), language)
        yield replace(chart, caption=monitor_phrase("monitor.caption.causes", drift, language))
    yield _chart("shares", partial(_draw_shares, drift), language)


def trends(drift: Drift, periods: pl.DataFrame, language: Language) -> Iterator[Chart]:
    yield _chart("psi", partial(_psi_trend, drift, periods), language)
    if periods["mean_probability"].count():
        chart = _chart("risk", partial(_risk_trend, drift, periods), language)
        yield replace(chart, caption=monitor_phrase("monitor.caption.risk", drift, language))
    if "ks" in periods and periods["ks"].count():
        yield _chart("ks", partial(_ks_trend, drift, periods), language)
    if "auc" in periods and periods["auc"].count():
        yield _chart("auc", partial(_auc_trend, drift, periods), language)


def _draw_causes(columns: pl.DataFrame, language: Language) -> Figure:
    change = "points_change" if "points_change" in columns else "log_odds_change"
    heading = say(f"monitor.heading.{change}", language)
    figure, axes = canvas.single_axes(heading, width=canvas.WIDE, height=0.9 + 0.24 * len(columns), left=2.2)
    places = np.arange(len(columns))
    colours = [_COLOURS.get(status, theme.RULE) for status in columns["status"]]
    axes.barh(places, columns[change].to_numpy(), 0.66, color=colours)
    axes.set_yticks(places, [canvas.fit_text(name, 2.0) for name in columns["column"]])
    axes.set_ylim(len(columns) - 0.5, -0.5)
    axes.axvline(0, color=theme.MUTED, linewidth=0.8)
    return figure


def _draw_shares(drift: Drift, language: Language) -> Figure:
    baseline, tally, population = drift.record.baseline, drift.whole.tally, drift.whole.population
    assert baseline is not None
    leading = sorted(population.columns["column"], key=lambda name: name != population.cause)[:_MOST_PANELS]
    panels = [(name, column_shares(drift, tally, name, language)) for name in leading]
    if (bands := points_tables(drift).get("bands")) is not None:
        names, by_band = bands["band"].to_list(), bands["share_baseline", "share_batch"].to_numpy().T
        panels.append((say("monitor.table.score", language), BinShares(names, names, by_band, False)))
    elif len(baseline.scores) == 1:
        scores = bin_shares(baseline.scores[0], tally.scores[0], language)
        panels.append((say("monitor.chart.log_odds", language), scores))
    figure, grid = canvas.grid(max(len(panels), 1), columns=3, height=2.6, bottom=0.95)
    for axes, (name, bins) in zip(grid, panels, strict=False):
        labels, shares = _shown_bins(bins)
        places = np.arange(len(labels))
        for heights, (key, side, colour) in zip(shares, _PAIRED_BARS, strict=True):
            axes.bar(places + side, heights, 0.4, color=colour, label=say(f"monitor.chart.{key}", language))
        step = math.ceil(len(labels) / _MOST_TICKS)
        ticks = [canvas.fit_text(label, 1.0) for label in labels[::-step]]
        axes.set_xticks(places[::-step], ticks, rotation=55, ha="right", rotation_mode="anchor")
        _as_percent(axes)
        canvas.title(axes, name)
    if panels:
        figure.legend(*grid[0].get_legend_handles_labels(), loc="lower right", ncols=2, borderpad=0)
    return figure


def _shown_bins(bins: BinShares) -> tuple[list[str], Floats]:
    """Of many levels, those that have moved most."""
    if not bins.is_category:
        return bins.ticks, bins.shares
    kept = np.sort(np.argsort(-np.abs(bins.shares[1] - bins.shares[0]), kind="stable")[:_MOST_LEVELS])
    return [bins.labels[place] for place in kept], bins.shares[:, kept]


def _as_percent(axes: Axes) -> None:
    axes.yaxis.set_major_formatter(scales.share)
    axes.locator_params(axis="y", nbins=5)


def _over_periods(periods: pl.DataFrame, y_label: str) -> tuple[Figure, Axes]:
    """Axes with a place for each period, shaded where its alarm fired."""
    figure, axes = canvas.single_axes("", y_label, width=canvas.WIDE, height=2.7, right=_KEY_ROOM)
    step = math.ceil(len(periods) / _MOST_PERIOD_TICKS)
    names = [canvas.fit_text(name, 0.85) for name in periods["period"][::step]]
    axes.set_xticks(range(0, len(periods), step), names)
    axes.set_xlim(-0.5, len(periods) - 0.5)
    for place in periods["alarm"].arg_true():
        axes.axvspan(place - 0.5, place + 0.5, color=theme.RED, alpha=0.08, linewidth=0)
    return figure, axes


def _line(axes: Axes, values: Any, colour: str, label: str) -> None:
    numbers = np.array(list(values), dtype=np.float64)
    axes.plot(numbers, color=colour, marker="o", markersize=3 if len(numbers) < 80 else 1, label=label)


def _add_key(axes: Axes) -> None:
    """The lines are found here, since matplotlib would hide a name that starts with an underscore."""
    lines = [line for line in axes.get_lines() if not str(line.get_label()).startswith("_child")]
    scales.key_beside(axes, lines, [str(line.get_label()) for line in lines], _KEY_ROOM)


def _psi_trend(drift: Drift, periods: pl.DataFrame, language: Language) -> Figure:
    figure, axes = _over_periods(periods, "PSI")
    # A small period's PSI is noise, which would set the scale.
    is_large = pl.col("status") != "too_small"
    tables = [period.population.columns.filter(is_large) for period in drift.periods.values()]
    by_period = [dict(table.select("column", "psi").rows()) for table in tables]
    worst = pl.concat(tables).sort("alarm", "psi", descending=True, maintain_order=True)["column"]
    score_psi = periods.select(pl.when(is_large).then("score_psi")).to_series()
    _line(axes, score_psi, theme.INK, say("monitor.table.score", language))
    for name, colour in zip(worst.unique(maintain_order=True).head(_MOST_LINES), theme.SERIES, strict=False):
        _line(axes, (psi.get(name) for psi in by_period), colour, name)
    for limit, colour in zip(LIMITS["psi"], (theme.ORANGE, theme.RED), strict=True):
        axes.axhline(limit, color=colour, linewidth=0.8, linestyle=":")
    axes.set_ylim(bottom=0)
    _add_key(axes)
    return figure


def _risk_trend(drift: Drift, periods: pl.DataFrame, language: Language) -> Figure:
    assert drift.record.baseline is not None
    figure, axes = _over_periods(periods, "")
    _line(
        axes,
        periods["mean_probability"],
        theme.BLUE,
        monitor_phrase("monitor.heading.mean_probability", drift, language),
    )
    if drift.whole.performance:
        rates = (period.performance and period.performance.event_rate for period in drift.periods.values())
        _line(axes, rates, theme.ORANGE, monitor_phrase("monitor.chart.event_rate", drift, language))
    label = say("monitor.chart.baseline", language)
    axes.axhline(drift.record.baseline.probabilities[0], label=label, **theme.GUIDE)
    axes.set_ylim(bottom=0)
    _as_percent(axes)
    _add_key(axes)
    return figure


def _ks_trend(drift: Drift, periods: pl.DataFrame, language: Language) -> Figure:
    figure, axes = _over_periods(periods, "KS")
    _line(axes, periods["ks"], theme.BLUE, "KS")
    if (validated := drift.record.validated) and "ks" in validated.metrics:
        label = say("monitor.reference.validated", language)
        axes.axhline(validated.metrics["ks"].estimate, label=label, **theme.GUIDE)
    axes.set_ylim(0, 1.15 * axes.get_ylim()[1])
    _add_key(axes)
    return figure


def _auc_trend(drift: Drift, periods: pl.DataFrame, language: Language) -> Figure:
    figure, axes = _over_periods(periods, "AUC")
    performances = (period.performance for period in drift.periods.values())
    rows = [performance.metrics.row(0, named=True) if performance else {} for performance in performances]
    low, high = (np.array([row.get(key) for row in rows], dtype=np.float64) for key in ("ci_low", "ci_high"))
    axes.vlines(range(len(rows)), low, high, color=theme.BLUE, alpha=0.35)
    _line(axes, periods["auc"], theme.BLUE, "AUC")
    _line(
        axes, (row.get("case_mix") for row in rows), theme.ORANGE, say("monitor.heading.case_mix", language)
    )
    if reference := next((row["reference"] for row in rows if row), None):
        label = say(f"monitor.reference.{reference_kind(drift.record)}", language)
        axes.axhline(reference, label=label, **theme.GUIDE)
    _add_key(axes)
    return figure
