"""A scorecard's charts: each column's bins, and approval against bad rate."""

import math
from functools import partial

import polars as pl

from oddsmith.design.variables import MISSING_LEVEL
from oddsmith.messages import Language, say
from oddsmith.model.record import Record
from oddsmith.report.charts import canvas, scales, theme
from oddsmith.report.charts.theme import Figure
from oddsmith.report.document import Chart
from oddsmith.report.formats import percent
from oddsmith.scorecards.card_tables import bins_table, information_table

_ROW_INCHES = 0.25
_WIDEST_LABEL = 1.75
_MOST_LEVELS_NAMED = 3
_LABEL_SPACING = 0.045  # Of the approval rate. Closer labels would overlap.


def bin_charts(record: Record, language: Language) -> dict[str, Chart]:
    """A chart for each column, the widest range of points first."""
    by_term = bins_table(record).partition_by("term", as_dict=True)
    charts = {}
    for name, information in (
        information_table(record, by="range").select("term", "information_value").iter_rows()
    ):
        title = say("scorecard.bin_chart", language, column=name, information=information)
        charts[name] = Chart(title, partial(_draw_bins, by_term[name,], language))
    return charts


def bin_label(name: str, language: Language) -> str:
    """A group that is too long to print keeps its first level, and says how many it has."""
    name = name.replace(MISSING_LEVEL, say("scorecard.missing", language))
    levels = name.split(" | ")
    if len(levels) == 1 or (len(levels) <= _MOST_LEVELS_NAMED and canvas.text_width(name) <= _WIDEST_LABEL):
        return canvas.fit_text(name, _WIDEST_LABEL)
    more = f" | … ({len(levels):,})"
    return canvas.fit_text(levels[0], _WIDEST_LABEL - canvas.text_width(more)) + more


def _draw_bins(bins: pl.DataFrame, language: Language) -> Figure:
    labels = [bin_label(name, language) for name in bins["bin"]]
    rows = range(len(bins))
    height = 0.8 + _ROW_INCHES * max(3, len(bins))
    left = 0.15 + max(map(canvas.text_width, labels))
    x_label = say("scorecard.bad_rate", language)
    figure, axes = canvas.single_axes(x_label, height=height, left=left, right=1.0, top=0.26)
    rates = bins["event_rate"].fill_null(0.0)
    overall = float((bins["share"] * rates).sum())
    axes.barh(
        rows, rates, height=0.62, color=[theme.ORANGE if rate > overall else theme.BLUE for rate in rates]
    )
    axes.axvline(overall, color=theme.INK, lw=0.8, ls="--")
    axes.set_yticks(rows, labels)
    axes.set_ylim(len(bins) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0, labelcolor=theme.INK)
    axes.locator_params(axis="x", nbins=3)
    axes.xaxis.set_major_formatter(scales.share)
    width, beside = canvas.inches(axes)[0], axes.get_yaxis_transform()
    points = [f"{points:+d}" if points else "0" for points in bins["points"]]
    shares = list(map(percent, bins["share"]))
    for inches, heading, texts in ((0.48, "column.share", shares), (0.95, "column.points", points)):
        write = partial(axes.text, 1 + inches / width, ha="right", va="center", transform=beside)
        write(-0.9, say(heading, language), color=theme.MUTED)
        for row, text in enumerate(texts):
            write(row, text)
    return figure


def cutoff_chart(cutoffs: pl.DataFrame, language: Language) -> Chart:
    draw = partial(_draw_cutoffs, cutoffs.drop_nulls("bad_rate"), language)
    caption = say(f"scorecard.basis.{cutoffs['basis'][0]}", language)
    return Chart(say("scorecard.cutoff_chart", language), draw, caption)


def _draw_cutoffs(cutoffs: pl.DataFrame, language: Language) -> Figure:
    labels = say("column.approval_rate", language), say("column.bad_rate", language)
    figure, axes = canvas.single_axes(*labels, width=canvas.WIDE, left=0.8)
    axes.plot(cutoffs["approval_rate"], cutoffs["bad_rate"], color=theme.BLUE, marker="o", markersize=3.5)
    last_labelled = math.inf
    for cutoff, approved, bad in cutoffs.select("cutoff", "approval_rate", "bad_rate").iter_rows():
        if last_labelled - approved > _LABEL_SPACING:
            axes.annotate(str(cutoff), (approved, bad), (-2, 6), textcoords="offset points", ha="center")
            last_labelled = approved
    axes.set_xlim(0, 1.02)
    axes.set_ylim(0, 1.12 * (cutoffs["bad_rate"].to_numpy().max() or 1))
    axes.grid(axis="y")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(scales.share)
    return figure
