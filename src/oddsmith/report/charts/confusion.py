"""The confusion matrix as a chart."""

from functools import partial

import numpy as np

from oddsmith.messages import Language, say
from oddsmith.report.charts import canvas, theme
from oddsmith.report.charts.theme import Figure
from oddsmith.report.document import Chart
from oddsmith.report.formats import round_percent
from oddsmith.validation.result import Validation

_SIDE, _CELL, _WIDEST_SIDE, _WIDEST_LABEL = 2.6, 0.45, 7.0, 1.5  # Inches.
_MOST_WITH_SHARES, _MOST_WITH_COUNTS = 5, 20  # Classes. With more, a cell has no room.
_DARK = 0.7  # From this share, a cell needs white text.


def confusion_chart(result: Validation, language: Language) -> Chart:
    return Chart(say("confusion.title", language), partial(_draw, result, language))


def _draw(result: Validation, language: Language) -> Figure:
    """Each cell is shaded by its share of the actual class, so that a rare class's errors show."""
    from matplotlib.colors import LinearSegmentedColormap

    record, size = result.record, len(result.record.outcome.classes)
    counts = result.confusion["count"].to_numpy().reshape(size, size)
    totals = counts.sum(axis=1, keepdims=True)
    shares = np.divide(counts, totals, out=np.zeros_like(counts), where=totals > 0)
    names = [canvas.fit_text(name, _WIDEST_LABEL) for name in record.outcome.classes]
    side, widest = min(max(_SIDE, _CELL * size), _WIDEST_SIDE), max(map(canvas.text_width, names))
    is_upright = widest > side / size
    left, bottom = 0.5 + widest, canvas.BOTTOM_MARGIN + (widest if is_upright else 0.0)
    figure = canvas.blank_figure(left + side + 0.2, bottom + side + 0.15)
    axes = canvas.add_axes(figure, left, bottom, side, side)
    colours = LinearSegmentedColormap.from_list("share", ["white", theme.BLUE])
    axes.imshow(shares, cmap=colours, vmin=0, vmax=1, aspect="auto")
    axes.set_xticks(range(size), names, rotation=90 if is_upright else 0)
    axes.set_yticks(range(size), names)
    axes.tick_params(length=0)
    decided = say("chart.confusion.decided", language)
    if record.family.event is not None:
        decided = say("chart.confusion.decided_at", language, threshold=round_percent(record.threshold.value))
    axes.set(xlabel=decided, ylabel=say("column.actual", language))
    for row, column in np.ndindex(size, size) if size <= _MOST_WITH_COUNTS else ():
        share = shares[row, column]
        text = f"{counts[row, column]:,.0f}" + (f"\n{share:.0%}" if size <= _MOST_WITH_SHARES else "")
        axes.text(column, row, text, ha="center", va="center", color="white" if share > _DARK else theme.INK)
    return figure
