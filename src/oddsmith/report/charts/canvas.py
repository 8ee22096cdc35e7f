"""Figures, axes and the room that text takes. Layouts are fixed, in inches: fitting them costs more than drawing."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

from rich.cells import cell_len

from oddsmith.errors import OddsmithError
from oddsmith.messages import Language, say
from oddsmith.report.charts.given_axes import given_axes, make_room, restyle, rows_beside
from oddsmith.report.charts.theme import FONT_SIZE, Axes, Figure, chart_style
from oddsmith.report.document import Chart
from oddsmith.report.formats import escape_unprintable, shorten

WIDE, NARROW = 8.4, 4.1
# How much wider bold text is.
BOLD = 1.14
_TITLE_ROOM = 0.46
# Room for the ticks and the label of an axis.
LEFT_MARGIN, BOTTOM_MARGIN = 0.68, 0.52
_RIGHT_MARGIN = 0.22
# The widths of characters in the broadest of the usual fonts, as a share of its size.
_ADVANCES = {
    **dict.fromkeys("iljI.,:;'/ |", 0.32),
    **dict.fromkeys("ftr()[]-!", 0.41),
    **dict.fromkeys("_sczJ", 0.54),
    **dict.fromkeys("<>=+#&wGHNOQDU", 0.83),
    **dict.fromkeys("mMW%@…", 1.0),
}


@dataclass
class _Surface:
    """Where a chart for the user goes. `width` and `margins` are those that it would have on a figure of its own."""

    offered: list[Axes] | None
    used: list[Axes] = field(default_factory=list)
    position: Any = None  # Of the first axes, to put back if they turn out to be too few.
    width: float = 0.0
    margins: tuple[float, float] = (0.0, 0.0)


# None within a report.
_surface: ContextVar[_Surface | None] = ContextVar("surface", default=None)


def draw_figure(chart: Chart) -> Figure:
    """The chart as a figure, in which no text is taken for mathematics."""
    with chart_style():
        return chart.draw()


def draw_for_user(chart: Chart, ax: Any) -> Figure:
    """On the user's own axes, one for each panel, or else on a new figure that `plt.show` will show."""
    surface = _Surface(None if ax is None else given_axes(ax))
    token = _surface.set(surface)
    try:
        with chart_style():
            figure = chart.draw()
            for axes in surface.used:
                restyle(axes)
    finally:
        _surface.reset(token)
    return figure


def _given() -> _Surface | None:
    surface = _surface.get()
    return surface if surface and surface.offered else None


def has_fixed_layout() -> bool:
    return _given() is None


def width_or(usual: float) -> float:
    """In inches, that of the user's axes if there are any."""
    surface = _given()
    return inches(surface.offered[0])[0] if surface and surface.offered else usual


def blank_figure(width: float, height: float) -> Figure:
    from oddsmith.report.charts.figure import ChartFigure, pyplot_figure

    if (surface := _given()) and surface.offered:
        surface.width, surface.position = width, surface.offered[0].get_position()
        return cast("Figure", surface.offered[0].get_figure(root=True))
    return pyplot_figure(width, height) if _surface.get() else ChartFigure(figsize=(width, height))


def add_axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    if (surface := _given()) and surface.offered:
        if len(surface.used) == len(surface.offered):
            surface.offered[0].set_position(surface.position)
            surface.offered[0].set_in_layout(True)
            raise OddsmithError("chart_needs_axes", given=len(surface.offered))
        surface.used.append(surface.offered[len(surface.used)])
        surface.margins = left, surface.width - left - width
        if len(surface.offered) == 1:  # The user's figure has the usual margins already.
            extra = max(left - LEFT_MARGIN, 0.0), max(surface.margins[1] - _RIGHT_MARGIN, 0.0)
            make_room(surface.used[0], *extra)
        return surface.used[-1]
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def single_axes(
    x_label: str = "",
    y_label: str = "",
    *,
    width: float = NARROW,
    height: float = 3.3,
    left: float = LEFT_MARGIN,
    right: float = _RIGHT_MARGIN,
    top: float = 0.15,
) -> tuple[Figure, Axes]:
    """A figure with one pair of axes inside the given margins."""
    figure = blank_figure(width, height)
    axes = add_axes(figure, left, BOTTOM_MARGIN, width - left - right, height - BOTTOM_MARGIN - top)
    label(axes, x_label, y_label, left=left)
    return figure, axes


def grid(
    panels: int,
    *,
    columns: int | None = None,
    height: float = 2.15,
    left: float = 0.62,
    bottom: float = 0.38,
    key: float = 0,
) -> tuple[Figure, list[Axes]]:
    """Small multiples, each `height` tall with its margins and title. `key` inches stay clear at the right."""
    columns = min(columns or (2 if panels == 4 else 3), panels)
    rows = math.ceil(panels / columns)
    width = NARROW + key if panels == 1 else WIDE
    across = (width - key) / columns
    figure = blank_figure(width, rows * height)
    corners = [(place % columns * across, (rows - 1 - place // columns) * height) for place in range(panels)]
    size = (across - left - 0.25, height - bottom - _TITLE_ROOM)
    return figure, [add_axes(figure, x + left, y + bottom, *size) for x, y in corners]


def inches(axes: Axes) -> tuple[float, float]:
    return axes.bbox.width / axes.figure.dpi, axes.bbox.height / axes.figure.dpi


def fit_text(text: str, room: float) -> str:
    """Users' text, made printable and cut to `room` inches."""
    cells = max(4, min(cell_len(escape_unprintable(text)), int(30 * room)))
    while text_width(cut := shorten(text, cells)) > room and cells > 4:
        cells -= 1
    return cut


def text_width(text: str) -> float:
    """The width in inches, erring wide, since the reader's font is not known."""
    return FONT_SIZE / 72 * sum(map(_advance, escape_unprintable(text)))


def _advance(character: str) -> float:
    if cell_len(character) > 1:
        return 1.04
    return _ADVANCES.get(character, 0.72 if character.isupper() or not character.isascii() else 0.63)


def title(axes: Axes, text: str) -> None:
    """Titles a panel of `grid`, on two lines if need be."""
    text = escape_unprintable(text)
    room = (inches(axes)[0] + 0.2) / BOLD
    if text_width(text) > room:
        fits = [place for place in range(1, 60) if text_width(text[:place]) <= room]
        cut = max((place for place in fits[len(fits) // 3 :] if text[place - 1] in " _:"), default=fits[-1])
        text = f"{text[:cut].rstrip()}\n{fit_text(text[cut:], room)}"
    axes.set_title(text, linespacing=1.45)


def label(axes: Axes, x_label: str, y_label: str, *, left: float = LEFT_MARGIN) -> None:
    """Axis labels at fixed places, which spares measuring the ticks. `left` is the margin."""
    if not has_fixed_layout():
        axes.set(xlabel=escape_unprintable(x_label), ylabel=escape_unprintable(y_label))
        return
    width, height = inches(axes)
    middle = sum(axes.get_position().intervalx) / 2
    axes.set_xlabel(fit_text(x_label, 2 * min(middle, 1 - middle) * width / axes.get_position().width - 0.1))
    axes.set_ylabel(fit_text(y_label, height + 0.25))
    axes.xaxis.set_label_coords(0.5, -0.3 / height)
    axes.yaxis.set_label_coords(-(left - 0.2) / width, 0.5)


def text_rows(axes: Axes, count: int, shaded: list[tuple[int, int]]) -> Callable[..., object]:
    """Makes the axes `count` rows, with a band across the figure behind each (start, stop) in `shaded`.

    Returns a function that writes text, given the inches from the figure's left edge and the row.
    """
    from matplotlib.collections import PolyCollection
    from matplotlib.transforms import blended_transform_factory

    axes.set(ylim=(count - 0.5, -0.5), yticks=[])
    axes.spines["left"].set_visible(False)
    if surface := _given():
        return rows_beside(axes, shaded, surface.width, *surface.margins)
    axes.patch.set_visible(False)
    rows = blended_transform_factory(axes.figure.dpi_scale_trans, axes.transData)
    bands = [[(0, top - 0.5), (WIDE, top - 0.5), (WIDE, end - 0.5), (0, end - 0.5)] for top, end in shaded]
    axes.figure.add_artist(PolyCollection(bands, transform=rows, facecolor="#f4f6f8", linewidth=0, zorder=-1))
    return partial(axes.figure.text, transform=rows, va="center")


def axis_labels(key: str, language: Language) -> tuple[str, str]:
    return say(f"chart.{key}.x", language), say(f"chart.{key}.y", language)
