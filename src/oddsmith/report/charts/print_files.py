"""A figure as a journal takes it: pixels at 300 dpi, and vectors."""

import io
import warnings
from weakref import WeakKeyDictionary

from oddsmith.report.charts.theme import Figure, as_png, chart_style

_PRINT_DPI = 300
# An article's figure goes both into its Word file and into a file of its own.
_IMAGES: "WeakKeyDictionary[Figure, bytes | None]" = WeakKeyDictionary()


def legible_png(figure: Figure, dpi: int) -> bytes | None:
    """None where this computer has no font for some of its characters."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Glyph .* missing from font")
            return as_png(figure, dpi).getvalue()
    except UserWarning:
        return None


def print_png(figure: Figure) -> bytes | None:
    if figure not in _IMAGES:
        _IMAGES[figure] = legible_png(figure, _PRINT_DPI)
    return _IMAGES[figure]


def as_pdf(figure: Figure) -> bytes:
    stream = io.BytesIO()
    with chart_style():
        figure.savefig(stream, format="pdf", metadata={"CreationDate": None})
    return stream.getvalue()
