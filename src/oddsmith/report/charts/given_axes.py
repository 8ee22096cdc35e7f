"""Drawing on axes that the user made, whose figure has its own size, layout and fonts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.report.charts.theme import WASH, Axes

_LEAST_PLOT_SHARE = 0.2  # Of the axes' width, which the text beside them must leave.


def given_axes(ax: Any) -> list[Axes]:
    import matplotlib.axes

    offered = list(np.ravel(ax))
    if not (offered and all(isinstance(axes, matplotlib.axes.Axes) for axes in offered)):
        raise OddsmithError("not_axes", type=type(ax).__name__)
    return offered


def restyle(axes: Axes) -> None:
    """Its labels were made before the chart's style held, and may lack a font for Chinese or read $ as mathematics."""
    import matplotlib
    from matplotlib.text import Text

    for text in axes.findobj(Text):
        text.set(fontfamily=matplotlib.rcParams["font.family"], parse_math=False)


def make_room(axes: Axes, left: float, right: float) -> None:
    """Narrows the axes by so many inches for text beside them, unless a layout engine will see to that."""
    figure = axes.get_figure(root=True)
    if figure is None or figure.get_layout_engine() is not None or not left + right:
        return
    box, inches = axes.get_position(), axes.bbox.width / figure.dpi
    unit = box.width * min(1 / inches, (1 - _LEAST_PLOT_SHARE) / (left + right))
    axes.set_position((box.x0 + left * unit, box.y0, box.width - (left + right) * unit, box.height))
    axes.set_in_layout(True)  # So that a later `tight_layout` still places it.


def rows_beside(
    axes: Axes, shaded: list[tuple[int, int]], width: float, left: float, right: float
) -> Callable[..., object]:
    """As `canvas.text_rows`, for a chart `width` inches wide with these margins. Its text keeps to the axes' edges."""
    from matplotlib.transforms import offset_copy

    figure = axes.get_figure(root=True)
    for top, end in shaded:
        axes.axhspan(top - 0.5, end - 0.5, color=WASH, linewidth=0, zorder=-1)

    def write(x: float, row: float, text: str, **style: Any) -> object:
        side, beyond = (0, x - left) if x <= left else (1, x - (width - right))
        place = offset_copy(axes.get_yaxis_transform(), figure, x=beyond)
        return axes.text(side, row, text, transform=place, va="center", **style)

    return write
