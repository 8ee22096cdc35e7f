"""The forest plot: odds ratios grouped by variable, with their reference levels."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.messages import Language, say
from oddsmith.report.charts import canvas, scales
from oddsmith.report.document import Chart, Column, Table
from oddsmith.report.effect_choice import Effects, by_clarity, event_text
from oddsmith.report.formats import sentences, shown
from oddsmith.report.table_blocks import span

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_VARIABLES, _MOST_LEVELS, _MOST_ROWS = 40, 12, 160
_PAGE_ROWS = 44
_ROW, _TOP, _BOTTOM, _INDENT = 0.19, 0.3, 0.52, 0.16
_WIDEST_LOG = math.log(1000)


class Line(NamedTuple):
    """`values` are the odds ratio and its limits, where there are any. `suffix` is never cut from the label."""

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
    chosen = list(names) if names is not None else _leading(effects)
    if not chosen:
        return []
    ratios = effects.ratios(chosen)
    lines = list(_lines(effects, ratios, language))
    left_out = len(effects.ranked) - len(chosen) if names is None else 0
    kind = record.outcome.link
    caption = sentences(
        [
            say(
                f"chart.forest.caption.{kind}",
                language,
                event=event_text(record, language),
                reference=record.outcome.classes[0],
            ),
            say("chart.forest.intervals", language, level=f"{100 * effects.level:g}")
            if record.uncertainty
            else "",
            say("chart.forest.left_out", language, count=left_out) if left_out else "",
        ],
        language,
    )
    heading = say(
        "chart.forest.heading" if record.uncertainty else "column.odds_ratio",
        language,
        level=f"{100 * effects.level:g}",
    )
    pages, title = _pages(lines) if paged else [lines], say("chart.forest", language)
    return [
        Chart(
            say("chart.continued", language, title=title) if number else title,
            partial(_draw, page, lines, heading, language),
            caption if page is pages[-1] else "",
            None if number else _table(effects, ratios, language),
        )
        for number, page in enumerate(pages)
    ]


def _leading(effects: Effects) -> list[str]:
    room, kept = _MOST_ROWS / len(effects.fitted.record.coefficients), set[str]()
    for name in effects.ranked[:_MOST_VARIABLES]:
        room -= 1 + min(len(effects.variable(name).levels), _MOST_LEVELS + 2)
        if room < 0 and kept:
            break
        kept.add(name)
    return [name for name in effects.predictors.names if name in kept]


def _lines(effects: Effects, ratios: pl.DataFrame, language: Language) -> Iterator[Line]:
    if "class" in ratios:
        for (name,), own in ratios.partition_by("class", as_dict=True, include_key=False).items():
            yield Line(event_text(effects.fitted.record, language, str(name)), 0, is_heading=True)
            yield from (line._replace(depth=line.depth + 1) for line in _lines(effects, own, language))
        return
    for own in ratios.partition_by("term"):
        name, levels = own["term"][0], effects.variable(own["term"][0]).levels
        if len(own) == 1 and not levels and own["at"][0] is None:
            row = own.row(0, named=True)
            suffix = say("chart.forest.number", language, change=_change(effects, row, language))
            yield _estimated(name, 0, row, language)._replace(suffix=suffix)
            continue
        yield Line(name, 0, is_heading=True)
        if levels:
            yield Line(levels[0], 1, say("report.reference", language), (1.0, 1.0, 1.0), is_reference=True)
        kept = by_clarity(own.with_row_index()).head(_MOST_LEVELS).sort("index")
        yield from (
            _estimated(_change(effects, row, language), 1, row, language)
            for row in kept.iter_rows(named=True)
        )
        if len(kept) < len(own):
            yield Line(say("chart.forest.more", language, count=len(own) - len(kept)), 1)


def _change(effects: Effects, row: dict[str, Any], language: Language) -> str:
    kind, values = effects.change(row)
    text = say(f"chart.forest.{kind}", language, **values)
    return text if row["at"] is None else say("chart.forest.at", language, change=text, at=row["at"])


def _estimated(label: str, depth: int, row: dict[str, Any], language: Language) -> Line:
    value, low, high = (row[f"odds_ratio{end}"] for end in ("", "_low", "_high"))
    if value is None:
        return Line(label, depth, say("report.not_estimable", language))
    if low is None or high is None:
        return Line(label, depth, shown(value, "ratio"), (value, math.nan, math.nan))
    text = f"{shown(value, 'ratio')}  ({span(low, high, 'ratio', language)})"
    return Line(label, depth, text, (value, low, high))


def _table(effects: Effects, ratios: pl.DataFrame, language: Language) -> Table:
    changes = [_change(effects, row, language) for row in ratios.iter_rows(named=True)]
    values = {name: ratios[name].to_list() for name in ratios.columns}
    references = [next(iter(effects.variable(name).levels), None) for name in values["term"]]
    interval = say("report.interval", language, level=f"{100 * effects.level:g}")
    columns = [
        *(
            Column(say(f"column.{name}", language), values[name])
            for name in ("class", "term")
            if name in values
        ),
        Column(say("column.level", language), changes),
        Column(say("column.odds_ratio", language), values["odds_ratio"], "ratio"),
        Column(interval, values["odds_ratio_low"], "ratio", values["odds_ratio_high"]),
        Column(say("column.reference", language), references),
    ]
    return Table(say("chart.forest", language), columns)


def _pages(lines: list[Line]) -> list[list[Line]]:
    """Of about equal length, and never broken inside a variable."""
    length = len(lines) / math.ceil(len(lines) / _PAGE_ROWS)
    depth, pages = (
        int(any(line.depth == 2 or (line.depth and line.is_heading) for line in lines)),
        [list[Line]()],
    )
    for place, line in enumerate(lines):
        starts_group = line.depth <= depth and not (place and lines[place - 1].is_heading)
        if starts_group and place >= length * len(pages) - 2 and len(lines) - place > 4:
            pages.append([])
        pages[-1].append(line)
    return pages


def _limits(lines: list[Line]) -> tuple[float, float]:
    """Around 1 and every interval, except where a few wild ones would squash the rest."""
    with np.errstate(divide="ignore"):
        logs = np.log([line.values for line in lines if line.values] or [(1.0, 1.0, 1.0)])
    logs = np.clip(logs, -3 * _WIDEST_LOG, 3 * _WIDEST_LOG)
    reach = max(_WIDEST_LOG / 2, 1.2 * float(np.quantile(np.abs(logs[:, 0]), 0.9)))
    low, high = max(min(np.nanmin(logs), -0.02), -reach), min(max(np.nanmax(logs), 0.02), reach)
    return math.exp(low - 0.05 * (high - low)), math.exp(high + 0.05 * (high - low))


def _draw(page: list[Line], lines: list[Line], heading: str, language: Language) -> "Figure":
    left = min(
        3.9, 0.2 + max(canvas.text_width(line.label + line.suffix) + _INDENT * line.depth for line in lines)
    )
    right = 0.2 + max(canvas.text_width(text) for text in (heading, *(line.text for line in lines)))
    height = _ROW * len(page)
    figure = canvas.blank(canvas.WIDE, height + _TOP + _BOTTOM)
    axes = canvas.placed(figure, left, _BOTTOM, canvas.WIDE - left - right, height)
    canvas.label(axes, say("chart.forest.axis", language), "")
    low, high = _limits(lines)
    scales.log_tick(axes, low, high)
    axes.set(ylim=(len(page) - 0.5, -0.5), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x", color=canvas.RULE, linewidth=0.4)
    axes.axvline(1, color=canvas.MUTED, linewidth=0.9)
    _mark(axes, page, low, high)
    rows = canvas.row_transform(axes)
    figure.text(canvas.WIDE - right + 0.15, -1.2, heading, transform=rows, va="center", color=canvas.MUTED)
    for place, line in enumerate(page):
        indent = 0.04 + _INDENT * line.depth
        bold = line.is_heading
        room = (canvas.WIDE - right) / canvas.BOLD if bold else left - 0.08 - canvas.text_width(line.suffix)
        label = canvas.fitted(line.label, room - indent) + line.suffix
        figure.text(indent, place, label, transform=rows, va="center", weight="bold" if bold else "normal")
        if line.text:
            colour = canvas.MUTED if line.is_reference else canvas.INK
            figure.text(
                canvas.WIDE - right + 0.15, place, line.text, transform=rows, va="center", color=colour
            )
    starts = [place for place, line in enumerate(page) if not line.depth]
    canvas.shade_rows(axes, list(zip(starts, [*starts[1:], len(page)], strict=True))[::2])
    return figure


def _mark(axes: "Axes", page: list[Line], low: float, high: float) -> None:
    """Colour is kept for intervals that leave out 1. An arrow shows one that runs off the scale."""
    places = np.array([place for place, line in enumerate(page) if line.values], dtype=int)
    value, lower, upper = np.array([page[place].values for place in places]).reshape(-1, 3).T
    is_reference = np.array([page[place].is_reference for place in places], dtype=bool)
    raises, lowers = np.fmin(lower, value) > 1, np.fmax(upper, value) < 1
    for chosen, colour in (
        (raises, canvas.ORANGE),
        (lowers, canvas.BLUE),
        (~(raises | lowers | is_reference), canvas.MUTED),
    ):
        ends = np.clip([lower, upper, np.full(len(places), np.nan)], low, high)[:, chosen]
        axes.plot(
            ends.T.ravel(), np.repeat(places[chosen], 3), color=colour, linewidth=1.3, solid_capstyle="butt"
        )
        within = chosen & (low <= value) & (value <= high)
        axes.plot(value[within], places[within], "o", color=colour, markersize=4.5)
        for beyond, at, marker in (
            (np.fmin(lower, value) < low, low, "<"),
            (np.fmax(upper, value) > high, high, ">"),
        ):
            if (own := places[chosen & beyond]).size:
                axes.plot(np.full(len(own), at), own, marker, color=colour, markersize=4.5, clip_on=False)
    axes.plot(
        value[is_reference],
        places[is_reference],
        "o",
        color=canvas.MUTED,
        markerfacecolor="white",
        markersize=4.5,
    )
