"""The colours, fonts and settings under which every chart is drawn and saved."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import matplotlib.axes
    import matplotlib.figure

# For annotations: matplotlib is slow to load, and a summary or a workbook draws nothing.
Axes: TypeAlias = "matplotlib.axes.Axes"
Figure: TypeAlias = "matplotlib.figure.Figure"

INK, MUTED, RULE, WASH = "#1c2530", "#5d6875", "#c9d0d8", "#eef1f4"
BLUE, ORANGE, GREEN, RED = "#1f5fa8", "#c8581b", "#1e7d5a", "#b3261e"
SERIES = (BLUE, ORANGE, GREEN, "#8a4fa8", "#b8901a", "#2a9bb5", "#c2477f", "#6b7a1e", "#7a5548", MUTED)
DASHES = (0, (4, 3))
GUIDE: dict[str, Any] = {"color": MUTED, "linewidth": 0.9, "linestyle": DASHES}
FONT_SIZE = 9.0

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
def _first_font(names: tuple[str, ...]) -> tuple[str, ...]:
    from matplotlib.font_manager import fontManager

    known = set(fontManager.get_font_names())
    return tuple(name for name in names if name in known)[:1]


@cache
def _chinese_font() -> tuple[str, ...]:
    """matplotlib lists the fonts once and keeps that list on disk, so it misses any that were installed later."""
    from matplotlib.font_manager import findSystemFonts, fontManager

    if not _first_font(_CHINESE_FONTS):
        listed = {font.fname for font in fontManager.ttflist}
        for path in sorted(set(findSystemFonts()) - listed):
            with suppress(OSError, RuntimeError):  # FreeType cannot read it, or it has no outlines.
                fontManager.addfont(path)
        _first_font.cache_clear()
    return _first_font(_CHINESE_FONTS)


@contextmanager
def chart_style() -> Iterator[None]:
    import matplotlib

    families = [*_first_font(_LATIN_FONTS), "DejaVu Sans", *_chinese_font()]
    with _STYLE_LOCK, matplotlib.rc_context(_STYLE | {"font.family": families}):
        yield


def as_svg(figure: Figure) -> str:
    """Text stays text, so only the reader needs a font for it."""
    stream = io.StringIO()
    with chart_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(stream, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return stream.getvalue()


def as_png(figure: Figure, dpi: int = 200) -> io.BytesIO:
    stream = io.BytesIO()
    with chart_style():
        figure.savefig(stream, format="png", dpi=dpi)
    stream.seek(0)
    return stream
