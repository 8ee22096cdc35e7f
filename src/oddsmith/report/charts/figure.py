"""The one module that loads matplotlib on import."""

import sys
import threading
from importlib import import_module

from matplotlib.figure import Figure

from oddsmith.report.charts.theme import as_png


class ChartFigure(Figure):
    """A notebook shows a plain `Figure` only once pyplot has been set up; this one shows itself."""

    def _repr_png_(self) -> bytes:
        return as_png(self, dpi=110).getvalue()

    def _ipython_display_(self) -> None:
        """Shown as a cell's value, it must not be shown again with pyplot's figures at the end of the cell."""
        display = import_module("IPython.display").display  # Only IPython calls this, so it is there.
        display({"image/png": self._repr_png_(), "text/plain": repr(self)}, raw=True)
        if (pyplot := sys.modules.get("matplotlib.pyplot")) and "inline" in pyplot.get_backend():
            pyplot.close(self)


def pyplot_figure(width: float, height: float) -> Figure:
    """pyplot keeps it only if the program has imported pyplot, and on the main thread, as windows need."""
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot is None or threading.current_thread() is not threading.main_thread():
        return ChartFigure(figsize=(width, height))
    figure: Figure = pyplot.figure(figsize=(width, height), FigureClass=ChartFigure)
    return figure
