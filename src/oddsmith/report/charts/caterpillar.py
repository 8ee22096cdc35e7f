"""The groups of a random intercept, from lowest to highest, each with its interval."""

from functools import partial

import numpy as np
import polars as pl

from oddsmith.inference.random_intercept import random_effects
from oddsmith.messages import Language, say
from oddsmith.model.record import Record
from oddsmith.report.charts import canvas, scales, theme
from oddsmith.report.charts.theme import Figure
from oddsmith.report.document import Chart
from oddsmith.report.formats import level_text, sentences

_MOST_NAMED, _MOST_DRAWN = 40, 400
_ROW, _WIDEST_LEFT = 0.17, 2.0


def caterpillar_chart(record: Record, level: float, language: Language) -> Chart:
    groups = random_effects(record, level).sort("estimate", maintain_order=True).with_row_index("rank", 1)
    column = record.recipe.random_intercept
    notes = [say("chart.groups.caption", language, column=column, level=level_text(level))]
    if len(groups) > _MOST_DRAWN:
        notes.append(say("chart.groups.thinned", language, count=len(groups), shown=_MOST_DRAWN))
        groups = groups[np.linspace(0, len(groups) - 1, _MOST_DRAWN).round().astype(int)]
    return Chart(say("chart.groups", language), partial(_draw, groups, language), sentences(notes, language))


def _draw(groups: pl.DataFrame, language: Language) -> Figure:
    ranks, value, low, high = groups["rank", "odds_ratio", "odds_ratio_low", "odds_ratio_high"].to_numpy().T
    x_label, is_named = say("chart.groups.axis", language), len(groups) <= _MOST_NAMED
    if is_named:
        left = min(_WIDEST_LEFT, 0.3 + max(map(canvas.text_width, groups["group"])))
        figure, axes = canvas.single_axes(x_label, height=_ROW * len(groups) + 1.0, left=left)
        axes.set_yticks(ranks, [canvas.fit_text(name, left - 0.2) for name in groups["group"]])
    else:
        figure, axes = canvas.single_axes(x_label, say("chart.groups.rank", language))
    scales.log_tick(axes, min(low.min(), 1.0) / 1.1, max(high.max(), 1.0) * 1.1)
    axes.set_ylim(0, ranks[-1] + 1)
    axes.axvline(1, color=theme.MUTED, linewidth=0.9)
    colours = np.select([low > 1, high < 1], [theme.ORANGE, theme.BLUE], theme.MUTED)
    axes.hlines(ranks, low, high, colors=colours.tolist(), linewidth=1.2 if is_named else 0.5)
    axes.scatter(value, ranks, 14 if is_named else 3, colours.tolist(), zorder=3)
    return figure
