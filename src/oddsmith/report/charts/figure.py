"""The one module that loads matplotlib on import."""

from matplotlib.figure import Figure

from oddsmith.report.charts.theme import as_png


class ChartFigure(Figure):
    """A notebook shows a plain `Figure` only once pyplot has been set up; this one shows itself."""

    def _repr_png_(self) -> bytes:
        return as_png(self, dpi=110).getvalue()
