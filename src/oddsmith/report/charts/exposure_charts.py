"""The figures of a study of one exposure: its dose-response curve, and its odds ratio in subgroups."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.tallies import Distribution
from oddsmith.design.variables import Variable
from oddsmith.report.charts import canvas, scales, theme
from oddsmith.report.charts.forest import INDENT, ROW, ForestLine, draw_intervals
from oddsmith.report.charts.theme import Figure

_CURVE_WIDTH, _CURVE_HEIGHT = 5.2, 3.8
_BARS = 30
# The histogram takes this share of the height, and the band may reach this far beyond the curve itself.
_BAR_SHARE, _WIDEST_BAND = 0.16, 4.0
_SUBGROUP_WIDTH, _WIDEST_LABEL, _GAP, _TOP = 7.2, 2.3, 0.2, 0.35


def dose_response_figure(
    frame: pl.DataFrame,
    variable: Variable,
    spread: Distribution,
    labels: tuple[str, str],
    tests: str,
) -> Figure:
    values, ratio, low, high = frame["value", "odds_ratio", "ci_low", "ci_high"].to_numpy().T
    figure, axes = canvas.single_axes(*labels, width=_CURVE_WIDTH, height=_CURVE_HEIGHT, top=0.35)
    # On the scale of logarithms, so that a halving looks as large as a doubling.
    reach = np.log(_WIDEST_BAND)
    bottom = max(np.nanmin(np.log(low)), np.nanmin(np.log(ratio)) - reach)
    top = min(np.nanmax(np.log(high)), np.nanmax(np.log(ratio)) + reach)
    room = (top - bottom) * 1.3 * _BAR_SHARE
    axes.fill_between(values, low, high, color=theme.BLUE, alpha=0.15, linewidth=0)
    axes.plot(values, ratio, color=theme.BLUE)
    axes.axhline(1, **theme.GUIDE)
    axes.plot(frame["reference"][0], 1, "o", color=theme.INK, markersize=4.5)
    inside = spread.values[(spread.values >= values[0]) & (spread.values <= values[-1])]
    edges = _bar_edges(inside, values[0], values[-1])
    counts = np.histogram(spread.values, edges, weights=spread.counts)[0]
    heights = _BAR_SHARE * counts / counts.max()
    axes.stairs(heights, edges, fill=True, color=theme.RULE, transform=axes.get_xaxis_transform())
    axes.set_xlim(values[0], values[-1])
    scales.tick(axes, scales.labeller(variable), None)
    axes.set_yscale("log")
    axes.minorticks_off()
    axes.set_ylim(np.exp(bottom - room), np.exp(top + 0.02 * (top - bottom)))
    ticks = scales.log_values(np.exp(bottom), np.exp(top), most=8)
    axes.set_yticks(ticks, list(map(scales.plain, ticks)))
    axes.set_title(tests, weight="normal")
    return figure


def _bar_edges(values: Floats, low: float, high: float) -> Floats:
    """Each bar holds as many of the possible values as the next, so that rounded data makes no comb."""
    grain = np.diff(values).min(initial=high - low)
    width = grain * np.ceil((high - low) / _BARS / grain)
    return np.arange(values.min(initial=high) - grain / 2, high + width, width)


class SubgroupLine(NamedTuple):
    line: ForestLine
    counts: str = ""
    p_value: str = ""


def subgroup_figure(rows: Sequence[SubgroupLine], headings: tuple[str, str, str, str], axis: str) -> Figure:
    """`headings` are those of the names, the counts, the odds ratios and the tests."""
    lines = [row.line for row in rows]
    columns = [[row.counts for row in rows], [line.text for line in lines], [row.p_value for row in rows]]
    counts, ratios, tests = (
        _GAP + max(canvas.BOLD * canvas.text_width(heading), *map(canvas.text_width, texts))
        for heading, texts in zip(headings[1:], columns, strict=True)
    )
    widest = max(canvas.BOLD * canvas.text_width(line.label) + INDENT * line.depth for line in lines)
    names = _GAP + min(_WIDEST_LABEL, max(widest, canvas.BOLD * canvas.text_width(headings[0])))
    width, height = _SUBGROUP_WIDTH, ROW * len(lines)
    figure = canvas.blank_figure(width, height + _TOP + canvas.BOTTOM_MARGIN)
    left, right = names + counts, width - ratios - tests
    axes = canvas.add_axes(figure, left, canvas.BOTTOM_MARGIN, right - left, height)
    canvas.label(axes, axis, "")
    draw_intervals(axes, lines, lines)
    starts = [place for place, line in enumerate(lines) if line.is_heading]
    write = canvas.text_rows(axes, len(lines), list(itertools.pairwise([*starts, len(lines)]))[::2])
    centres = [names + counts / 2 - _GAP / 2, right + ratios / 2, width - tests / 2]
    write(0.04, -1.3, headings[0], weight="bold")
    for centre, heading, texts in zip(centres, headings[1:], columns, strict=True):
        write(centre, -1.3, heading, weight="bold", ha="center")
        for place, text in enumerate(texts):
            if text:
                write(centre, place, text, ha="center")
    for place, line in enumerate(lines):
        indent = 0.04 + INDENT * line.depth
        room = (left if line.is_heading else names) - indent
        label = canvas.fit_text(line.label, room / canvas.BOLD if line.is_heading else room)
        write(indent, place, label, weight="bold" if line.is_heading else "normal")
    return figure
