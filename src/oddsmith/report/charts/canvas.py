"""The look that all charts share. Layouts are fixed, in inches: fitting them costs more than drawing."""

import io
import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from oddsmith.report.document import Chart
from oddsmith.report.formats import shortened, visible

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK, MUTED, RULE, WASH = "#1c2530", "#5d6875", "#c9d0d8", "#eef1f4"
BLUE, ORANGE, GREEN, RED = "#1f5fa8", "#c8581b", "#1e7d5a", "#b3261e"
SERIES = (BLUE, ORANGE, GREEN, "#8a4fa8", "#b8901a", "#2a9bb5", "#c2477f", "#6b7a1e", "#7a5548", MUTED)

WIDE, NARROW = 8.4, 4.1
FONT_SIZE = 9.0
# How much wider bold text is.
BOLD = 1.14
_TITLE_ROOM = 0.46
# The widths of characters in the broadest of the usual fonts, as a share of its size.
_ADVANCES = {
    **dict.fromkeys("iljI.,:;'/ |", 0.32),
    **dict.fromkeys("ftr()[]-!", 0.41),
    **dict.fromkeys("_sczJ", 0.54),
    **dict.fromkeys("<>=+#&wGHNOQDU", 0.83),
    **dict.fromkeys("mMW%@…", 1.0),
}

_LATIN_FONTS = ("Arial", "Liberation Sans")
_CHINESE_FONTS = (
    *("PingFang SC", "Microsoft YaHei", "Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC"),
    *("Hiragino Sans GB", "Heiti SC", "SimHei", "WenQuanYi Micro Hei", "WenQuanYi Zen Hei"),
    *("Noto Sans CJK JP", "Arial Unicode MS"),
)
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "text.color": INK,
    "font.size": FONT_SIZE,
    "svg.fonttype": "none",
    "svg.hashsalt": "oddsmith",
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "savefig.bbox": "standard",
    "figure.facecolor": "white",
    "axes.facecolor": "white",
    "axes.edgecolor": RULE,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": FONT_SIZE,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": WASH,
    "xtick.color": RULE,
    "ytick.color": RULE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "xtick.labelsize": FONT_SIZE - 0.5,
    "ytick.labelsize": FONT_SIZE - 0.5,
    "legend.frameon": False,
    "legend.fontsize": FONT_SIZE - 0.5,
    "lines.linewidth": 1.6,
}
# matplotlib reads its settings from one global table.
_STYLE_LOCK = threading.RLock()


@cache
def _installed(names: tuple[str, ...]) -> tuple[str, ...]:
    from matplotlib.font_manager import fontManager

    known = set(fontManager.get_font_names())
    return tuple(name for name in names if name in known)[:1]


@contextmanager
def _styled() -> Iterator[None]:
    import matplotlib

    families = [*_installed(_LATIN_FONTS), "DejaVu Sans", *_installed(_CHINESE_FONTS)]
    with _STYLE_LOCK, matplotlib.rc_context(_STYLE | {"font.family": families}):
        yield


def draw_figure(chart: Chart) -> "Figure":
    """The chart as a figure, in which no text is taken for mathematics."""
    with _styled():
        return chart.draw()


def as_svg(figure: "Figure") -> str:
    """Text stays text, so only the reader needs a font for it."""
    stream = io.StringIO()
    with _styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(stream, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return stream.getvalue()


def as_png(figure: "Figure", dpi: int = 200) -> io.BytesIO:
    stream = io.BytesIO()
    with _styled():
        figure.savefig(stream, format="png", dpi=dpi)
    stream.seek(0)
    return stream


def blank(width: float, height: float) -> "Figure":
    from oddsmith.report.charts.figure import ChartFigure

    return ChartFigure(figsize=(width, height))


def placed(figure: "Figure", left: float, bottom: float, width: float, height: float) -> "Axes":
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def single(
    x_label: str = "",
    y_label: str = "",
    *,
    width: float = NARROW,
    height: float = 3.3,
    left: float = 0.68,
    right: float = 0.22,
    top: float = 0.15,
) -> tuple["Figure", "Axes"]:
    """A figure with one pair of axes inside the given margins."""
    figure = blank(width, height)
    axes = placed(figure, left, 0.52, width - left - right, height - 0.52 - top)
    label(axes, x_label, y_label, left=left)
    return figure, axes


def grid(
    panels: int,
    *,
    columns: int = 3,
    height: float = 2.15,
    left: float = 0.62,
    bottom: float = 0.38,
    key: float = 0,
) -> tuple["Figure", list["Axes"]]:
    """Small multiples, each `height` tall with its margins and with room above for `title`.

    `key` inches are kept clear at the right.
    """
    columns = min(columns, panels)
    rows, width = math.ceil(panels / columns), NARROW + key if panels == 1 else WIDE
    figure, across = blank(width, rows * height), (width - key) / columns
    corners = [(own % columns * across, (rows - 1 - own // columns) * height) for own in range(panels)]
    size = (across - left - 0.25, height - bottom - _TITLE_ROOM)
    return figure, [placed(figure, x + left, y + bottom, *size) for x, y in corners]


def inches(axes: "Axes") -> tuple[float, float]:
    dpi = axes.figure.dpi
    return axes.bbox.width / dpi, axes.bbox.height / dpi


def fitted(text: str, room: float) -> str:
    """Users' text, made printable and cut to `room` inches."""
    cells = max(4, min(cell_len(visible(text)), int(30 * room)))
    while text_width(cut := shortened(text, cells)) > room and cells > 4:
        cells -= 1
    return cut


def text_width(text: str) -> float:
    """In inches, erring wide, since the reader's font is not known."""
    return FONT_SIZE / 72 * sum(_ADVANCES.get(own) or _advance(own) for own in visible(text))


def _advance(character: str) -> float:
    return (
        1.04 if cell_len(character) > 1 else 0.72 if character.isupper() or not character.isascii() else 0.63
    )


def title(axes: "Axes", text: str) -> None:
    """Of a panel of `grid`, on two lines if need be."""
    text, room = visible(text), (inches(axes)[0] + 0.2) / BOLD
    if text_width(text) > room:
        fits = [place for place in range(1, 60) if text_width(text[:place]) <= room]
        cut = max((place for place in fits[len(fits) // 3 :] if text[place - 1] in " _:"), default=fits[-1])
        text = f"{text[:cut].rstrip()}\n{fitted(text[cut:], room)}"
    axes.set_title(text, linespacing=1.45)


def label(axes: "Axes", x_label: str, y_label: str, *, left: float = 0.68) -> None:
    """Axis labels at fixed places, which spares measuring the ticks. `left` is the margin."""
    width, height = inches(axes)
    middle = sum(axes.get_position().intervalx) / 2
    axes.set_xlabel(fitted(x_label, 2 * min(middle, 1 - middle) * width / axes.get_position().width - 0.1))
    axes.set_ylabel(fitted(y_label, height + 0.25))
    axes.xaxis.set_label_coords(0.5, -0.3 / height)
    axes.yaxis.set_label_coords(-(left - 0.2) / width, 0.5)


def row_transform(axes: "Axes") -> Any:
    """Inches from the figure's left edge across, and the axes' own units up."""
    from matplotlib.transforms import blended_transform_factory

    return blended_transform_factory(axes.figure.dpi_scale_trans, axes.transData)


def shade_rows(axes: "Axes", runs: list[tuple[int, int]]) -> None:
    """A band right across the figure behind each run of rows, given as its start and its stop."""
    from matplotlib.collections import PolyCollection

    bands = [[(0, a - 0.5), (WIDE, a - 0.5), (WIDE, b - 0.5), (0, b - 0.5)] for a, b in runs]
    axes.patch.set_visible(False)
    axes.figure.add_artist(
        PolyCollection(bands, transform=row_transform(axes), facecolor="#f4f6f8", linewidth=0, zorder=-1)
    )
