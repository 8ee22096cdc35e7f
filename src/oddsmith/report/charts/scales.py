"""Ticks that are chosen to fit, since no layout engine will make room for them."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from oddsmith.design.variables import Variable
from oddsmith.measures.rounding import round_numbers
from oddsmith.model.scoring.value_text import value_text
from oddsmith.report.charts.canvas import fit_text, has_fixed_layout, inches, text_width
from oddsmith.report.charts.theme import Axes

Labeller: TypeAlias = Callable[[float], str]

# In inches: the margin's room for a tick label, how far one may pass either end of its axis, and between two.
_USUAL_LABEL = 0.36
_LEFT_OVERHANG, _RIGHT_OVERHANG = 0.5, 0.22
_LEAST_GAP = 0.12
_DECADE_STRIDES = (2, 3, 5, 10, 20, 50, 100)


def plain(value: float) -> str:
    value = float(f"{value:.12g}")
    if 1e4 <= abs(value) < 1e7:
        return f"{value:,.10g}"
    if value and not 1e-4 <= abs(value) < 1e7:
        mantissa, exponent = f"{value:.9e}".split("e")
        return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"
    return f"{value:z.10g}"


def share(value: float, _position: object = None) -> str:
    """A tick label in per cent. It also serves as a matplotlib formatter."""
    return f"{plain(100 * value)}%"


def labeller(variable: Variable) -> Labeller:
    return partial(value_text, variable) if variable.type.kind == "date" else plain


def tick(axes: Axes, x: Labeller | None = plain, y: Labeller | None = plain, *, whole: bool = False) -> None:
    """Sets round ticks, once all is plotted. `whole` keeps to whole numbers across; None leaves an axis alone."""
    if y is not None:
        values = round_values(axes.get_ylim(), 6 if inches(axes)[1] > 2 else 5)
        labels = list(map(y, values))
        axes.set_yticks(values, labels)
        _give_way(axes, max(map(text_width, labels), default=0.0) - _USUAL_LABEL)
    if x is not None:
        choices = [round_values(axes.get_xlim(), count, whole) for count in (6, 4, 3, 2, 1)]
        _tick_across(axes, choices, x, float)


def log_tick(axes: Axes, low: float, high: float) -> None:
    """A logarithmic scale across, between these limits."""
    axes.set_xscale("log")
    axes.minorticks_off()
    axes.set_xlim(low, high)
    _tick_across(axes, _log_choices(low, high), plain, math.log)


def log_values(low: float, high: float, most: int) -> list[float]:
    """At most so many round numbers for a logarithmic scale."""
    return next((values for values in _log_choices(low, high) if len(values) <= most), [1.0])


def _log_choices(low: float, high: float) -> list[list[float]]:
    """From the finest to the coarsest."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    choices = [round_numbers(low, high, digits) for digits in ((1, 2, 5), (1, 3), (1,))]
    choices += [[10.0**power for power in powers if power % stride == 0] for stride in _DECADE_STRIDES]
    if high / low < 5:
        choices = [round_values((low, high), count) for count in (6, 4, 2)]
    return [[value for value in values if low <= value <= high] for values in choices]


def round_values(limits: tuple[float, float], count: int, whole: bool = False) -> list[float]:
    from matplotlib.ticker import MaxNLocator

    low, high = limits
    slack = 1e-9 * (high - low)
    values = MaxNLocator(count, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high)
    return [0.0 if abs(value) < slack else value for value in values if low - slack <= value <= high + slack]


def _tick_across(
    axes: Axes, choices: list[list[float]], label_of: Labeller, scale: Callable[[float], float]
) -> None:
    """The first choice of values whose labels keep clear of one another."""
    low, high = map(scale, axes.get_xlim())
    width = inches(axes)[0]
    for values in choices:
        extents = {}
        for value in values:
            middle, half = (scale(value) - low) / (high - low) * width, text_width(label_of(value)) / 2
            if middle - half > -_LEFT_OVERHANG and middle + half < width + _RIGHT_OVERHANG:
                extents[value] = middle - half, middle + half
        if all(end + _LEAST_GAP < start for (_, end), (start, _) in itertools.pairwise(extents.values())):
            break
    axes.set_xticks(list(extents), list(map(label_of, extents)))


def _give_way(axes: Axes, extra: float) -> None:
    """Narrows the axes from the left for long tick labels, leaving the axis label where it is."""
    if extra <= 0 or not has_fixed_layout():
        return
    box, width = axes.get_position(), inches(axes)[0]
    across = axes.yaxis.label.get_position()[0]
    shift = box.width * extra / width
    axes.set_position((box.x0 + shift, box.y0, box.width - shift, box.height))
    axes.yaxis.set_label_coords((across * width - extra) / (width - extra), 0.5)


def key_above(axes: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    if not has_fixed_layout():  # The user may want the room above for a title.
        axes.legend(handles, [fit_text(label, inches(axes)[0] - 0.5) for label in labels])
        return
    names = [fit_text(label, inches(axes)[0] / 2 - 0.35) for label in labels]
    legend = partial(axes.legend, borderpad=0.2, handlelength=1.4, handletextpad=0.5, columnspacing=1.2)
    legend(handles, names, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0.5)


def key_beside(axes: Axes, handles: Sequence[Any], labels: Sequence[str], room: float) -> None:
    """A legend in a right margin of `room` inches."""
    names = [fit_text(label, room - 0.42) for label in labels]
    legend = partial(axes.legend, borderpad=0.1, handlelength=1, handletextpad=0.5)
    legend(handles, names, loc="upper left", bbox_to_anchor=(1, 1))
