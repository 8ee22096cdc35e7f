"""The forest plot: odds ratios grouped by variable, with their reference levels."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.messages import Language, say
from oddsmith.report.charts import canvas, scales, theme
from oddsmith.report.charts.theme import Axes, Figure
from oddsmith.report.document import Chart, TableBlock, TableColumn
from oddsmith.report.effect_choice import Effects, by_clarity, event_text
from oddsmith.report.formats import cell_text, level_text, ratio_with_limits, sentences
from oddsmith.report.table_blocks import span

_MOST_VARIABLES, _MOST_LEVELS, _MOST_ROWS = 40, 12, 160
_PAGE_ROWS = 44
ROW, _TOP, _WIDEST_LEFT, INDENT = 0.19, 0.3, 3.9, 0.16  # Inches.
_PHONE_WIDTH, _PHONE_ROW, _PHONE_MARGIN = 4.4, 0.16, 0.3
_NO_EFFECT = (1.0, 1.0, 1.0)
_WIDEST_LOG = math.log(1000)


class ForestLine(NamedTuple):
    """A row of the plot. `values` are any odds ratio and its limits. `suffix` is never cut from the label."""

    label: str
    depth: int
    text: str = ""
    values: tuple[float, float, float] | None = None
    is_heading: bool = False
    is_reference: bool = False
    suffix: str = ""


def forest_charts(
    effects: Effects, language: Language, names: Sequence[str] | None = None, *, paged: bool = True
) -> list[Chart]:
    """By default the leading variables, in the model's order. Pages share one scale."""
    record = effects.fitted.record
    chosen = list(names) if names is not None else _leading_names(effects)
    if not chosen:
        return []
    ratios = effects.ratios(chosen)
    lines = list(_lines(effects, ratios, language))
    level = level_text(effects.level)
    subject = {"event": event_text(record, language), "reference": record.outcome.classes[0]}
    notes = [say(f"chart.forest.caption.{record.family.name}", language, **subject)]
    heading = say("column.odds_ratio", language)
    if record.uncertainty:
        heading = say("chart.forest.heading", language, level=level)
        notes.append(say("chart.forest.intervals", language, level=level))
    if any(map(effects.predictors.can_turn, chosen)):
        notes.append(say("chart.forest.curves", language))
    if any(effects.variable(name).stand_in is not None for name in chosen):
        notes.append(say("chart.forest.codes", language))
    if names is None and (left_out := len(effects.ranking) - len(chosen)):
        notes.append(say("chart.forest.left_out", language, count=left_out))
    title = say("chart.forest", language)
    pages = _pages(lines) if paged else [lines]
    continued = say("chart.continued", language, title=title)
    charts = [
        Chart(
            continued,
            partial(_draw, page, lines, heading, language),
            draw_narrow=partial(_draw_narrow, page, lines, heading, language),
        )
        for page in pages
    ]
    charts[0] = replace(charts[0], title=title, data=_table(effects, ratios, language))
    charts[-1] = replace(charts[-1], caption=sentences(notes, language))
    return charts


def _leading_names(effects: Effects) -> list[str]:
    room = _MOST_ROWS / len(effects.fitted.record.coefficients)
    kept: set[str] = set()
    for name in effects.ranking[:_MOST_VARIABLES]:
        room -= 1 + min(len(effects.variable(name).levels), _MOST_LEVELS + 2)
        if room < 0 and kept:
            break
        kept.add(name)
    return [name for name in effects.predictors.names if name in kept]


def _lines(effects: Effects, ratios: pl.DataFrame, language: Language) -> Iterator[ForestLine]:
    if "class" in ratios:
        for (name,), of_class in ratios.partition_by("class", as_dict=True, include_key=False).items():
            yield ForestLine(event_text(effects.fitted.record, language, str(name)), 0, is_heading=True)
            yield from (line._replace(depth=line.depth + 1) for line in _lines(effects, of_class, language))
        return
    for contrasts in ratios.partition_by("term"):
        name = contrasts["term"][0]
        levels = effects.variable(name).levels
        if len(contrasts) == 1 and not levels and contrasts["at"][0] is None:
            row = contrasts.row(0, named=True)
            suffix = say("chart.forest.number", language, change=_change(effects, row, language))
            yield _estimate_line(name, 0, row, language)._replace(suffix=suffix)
            continue
        yield ForestLine(name, 0, is_heading=True)
        if levels:
            yield ForestLine(levels[0], 1, say("report.reference", language), _NO_EFFECT, is_reference=True)
        kept = by_clarity(contrasts.with_row_index()).head(_MOST_LEVELS).sort("index")
        for row in kept.iter_rows(named=True):
            yield _estimate_line(_change(effects, row, language), 1, row, language)
        if len(kept) < len(contrasts):
            yield ForestLine(say("chart.forest.more", language, count=len(contrasts) - len(kept)), 1)


def _change(effects: Effects, row: dict[str, Any], language: Language) -> str:
    kind, values = effects.change(row)
    text = say(f"chart.forest.{kind}", language, **values)
    return text if row["at"] is None else say("chart.forest.at", language, change=text, at=row["at"])


def _estimate_line(label: str, depth: int, row: dict[str, Any], language: Language) -> ForestLine:
    value, low, high = (row[f"odds_ratio{end}"] for end in ("", "_low", "_high"))
    if value is None:
        return ForestLine(label, depth, say("report.not_estimable", language))
    if low is None or high is None:
        return ForestLine(label, depth, cell_text(value, "ratio"), (value, math.nan, math.nan))
    text = f"{ratio_with_limits(value, low, high)[0]}  ({span(low, high, 'ratio', language, value)})"
    return ForestLine(label, depth, text, (value, low, high))


def _table(effects: Effects, ratios: pl.DataFrame, language: Language) -> TableBlock:
    changes = [_change(effects, row, language) for row in ratios.iter_rows(named=True)]
    values = ratios.to_dict(as_series=False)
    references = [next(iter(effects.variable(name).levels), None) for name in values["term"]]
    interval = say("report.interval", language, level=level_text(effects.level))
    names = {name: values[name] for name in ("class", "term") if name in values} | {"level": changes}
    columns = [
        *(TableColumn(say(f"column.{name}", language), texts) for name, texts in names.items()),
        TableColumn(say("column.odds_ratio", language), values["odds_ratio"], "ratio"),
        TableColumn(interval, values["odds_ratio_low"], "ratio", values["odds_ratio_high"]),
        TableColumn(say("column.reference", language), references),
    ]
    return TableBlock(say("chart.forest", language), columns)


def _pages(lines: list[ForestLine]) -> list[list[ForestLine]]:
    """Pages of about equal length, never broken inside a variable."""
    length = len(lines) / math.ceil(len(lines) / _PAGE_ROWS)
    # Under the headings of classes, the variables are one step in.
    depth = 1 if any(line.depth == 2 or (line.depth and line.is_heading) for line in lines) else 0
    pages: list[list[ForestLine]] = [[]]
    for place, line in enumerate(lines):
        starts_group = line.depth <= depth and not (place and lines[place - 1].is_heading)
        if starts_group and place >= length * len(pages) - 2 and len(lines) - place > 4:
            pages.append([])
        pages[-1].append(line)
    return pages


def _limits(lines: list[ForestLine]) -> tuple[float, float]:
    """The ends of the scale: around 1 and every interval, except where a few wild ones would squash the rest."""
    with np.errstate(divide="ignore"):
        logs = np.log([line.values for line in lines if line.values] or [_NO_EFFECT])
    logs = np.clip(logs, -3 * _WIDEST_LOG, 3 * _WIDEST_LOG)
    reach = max(_WIDEST_LOG / 2, 1.2 * float(np.quantile(np.abs(logs[:, 0]), 0.9)))
    low, high = max(min(np.nanmin(logs), -0.02), -reach), min(max(np.nanmax(logs), 0.02), reach)
    return math.exp(low - 0.05 * (high - low)), math.exp(high + 0.05 * (high - low))


def _draw(page: list[ForestLine], lines: list[ForestLine], heading: str, language: Language) -> Figure:
    widest = max(canvas.text_width(line.label + line.suffix) + INDENT * line.depth for line in lines)
    left = min(_WIDEST_LEFT, 0.2 + widest)
    right = 0.2 + max(canvas.text_width(text) for text in (heading, *(line.text for line in lines)))
    height = ROW * len(page)
    figure = canvas.blank_figure(canvas.WIDE, height + _TOP + canvas.BOTTOM_MARGIN)
    axes = canvas.add_axes(figure, left, canvas.BOTTOM_MARGIN, canvas.WIDE - left - right, height)
    canvas.label(axes, say("chart.forest.axis", language), "")
    draw_intervals(axes, page, lines)
    starts = [place for place, line in enumerate(page) if not line.depth]
    write = canvas.text_rows(axes, len(page), list(itertools.pairwise([*starts, len(page)]))[::2])
    edge = canvas.WIDE - right
    write(edge + 0.15, -1.2, heading, color=theme.MUTED)
    for place, line in enumerate(page):
        indent = 0.04 + INDENT * line.depth
        room = edge / canvas.BOLD if line.is_heading else left - 0.08 - canvas.text_width(line.suffix)
        label = canvas.fit_text(line.label, room - indent) + line.suffix
        write(indent, place, label, weight="bold" if line.is_heading else "normal")
        if line.text:
            write(edge + 0.15, place, line.text, color=theme.MUTED if line.is_reference else theme.INK)
    return figure


def _draw_narrow(page: list[ForestLine], lines: list[ForestLine], heading: str, language: Language) -> Figure:
    """Each name and its figures on one row, and its interval on the next."""
    rows: list[ForestLine] = []
    for line in page:
        has_interval = line.values is not None and not line.is_reference
        rows += [
            line._replace(values=None),
            *([ForestLine("", 1, values=line.values)] if has_interval else []),
        ]
    width, height = _PHONE_WIDTH, _PHONE_ROW * len(rows)
    figure = canvas.blank_figure(width, height + _TOP + canvas.BOTTOM_MARGIN)
    axes = canvas.add_axes(figure, _PHONE_MARGIN, canvas.BOTTOM_MARGIN, width - 2 * _PHONE_MARGIN, height)
    canvas.label(axes, say("chart.forest.axis", language), "")
    draw_intervals(axes, rows, lines)
    axes.grid(False)
    starts = [place for place, line in enumerate(rows) if not line.depth]
    write = canvas.text_rows(axes, len(rows), list(itertools.pairwise([*starts, len(rows)]))[::2])
    write(width - 0.04, -1.2, heading, color=theme.MUTED, ha="right")
    for place, line in enumerate(rows):
        indent = 0.04 + INDENT * line.depth / 2
        room = width - indent - 0.12 - canvas.text_width(line.text + line.suffix)
        if line.label:
            label = canvas.fit_text(line.label, room / canvas.BOLD if line.is_heading else room) + line.suffix
            write(indent, place, label, weight="bold" if line.is_heading else "normal")
        if line.text:
            write(
                width - 0.04,
                place,
                line.text,
                color=theme.MUTED if line.is_reference else theme.INK,
                ha="right",
            )
    return figure


def draw_intervals(axes: Axes, page: list[ForestLine], lines: list[ForestLine]) -> None:
    """Those of the `page`, a row each, on a scale that suits all the `lines`."""
    low, high = _limits(lines)
    scales.log_tick(axes, low, high)
    axes.grid(axis="x", color=theme.RULE, linewidth=0.4)
    axes.axvline(1, color=theme.MUTED, linewidth=0.9)
    _mark(axes, page, low, high)


def _mark(axes: Axes, page: list[ForestLine], low: float, high: float) -> None:
    """Colour is kept for intervals that leave out 1. An arrow shows one that runs off the scale."""
    places = np.array([place for place, line in enumerate(page) if line.values], dtype=int)
    value, lower, upper = np.array([page[place].values for place in places]).reshape(-1, 3).T
    is_reference = np.array([page[place].is_reference for place in places], dtype=bool)
    least, most = np.fmin(lower, value), np.fmax(upper, value)
    unclear = ~((lower > 1) | (upper < 1) | is_reference)
    mark = partial(axes.plot, markersize=4.5)
    for chosen, colour in ((lower > 1, theme.ORANGE), (upper < 1, theme.BLUE), (unclear, theme.MUTED)):
        # One line broken by NaNs is much quicker to draw than one for each interval.
        ends = np.clip([lower, upper, np.full(len(places), np.nan)], low, high)[:, chosen].T.ravel()
        axes.plot(ends, np.repeat(places[chosen], 3), color=colour, linewidth=1.3, solid_capstyle="butt")
        within = chosen & (low <= value) & (value <= high)
        mark(value[within], places[within], "o", color=colour)
        for beyond, edge, arrow in ((least < low, low, "<"), (most > high, high, ">")):
            if (rows := places[chosen & beyond]).size:
                mark(np.full(len(rows), edge), rows, arrow, color=colour, clip_on=False)
    mark(value[is_reference], places[is_reference], "o", color=theme.MUTED, markerfacecolor="white")
