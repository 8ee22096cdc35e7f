"""Charts of whether the model suits its rows, and of how it was reached."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.encoding import encode
from oddsmith.diagnostics.partial import PartialResiduals
from oddsmith.errors import OddsmithError
from oddsmith.measures.subsampling import some_rows
from oddsmith.messages import Language, say
from oddsmith.model.fitted import PenaltyPath
from oddsmith.model.record import Record
from oddsmith.report.charts import canvas, scales, theme
from oddsmith.report.charts.theme import Axes, Figure
from oddsmith.report.document import Chart, keyed_chart
from oddsmith.report.effect_choice import Effects
from oddsmith.report.formats import count

_MOST_DOTS = 300
_NAMED_ROWS = 5
_LABEL_GAP, _LABEL_HEIGHT = 0.04, 0.19  # Inches.
_INFLUENCE = ("leverage", "cooks_distance")
# In log-odds. Working residuals have very long tails, which would flatten the curves that matter; and so would
# the smoother where it crosses a gap in the data, which its band gives away.
_RESIDUAL_ROOM, _WIDEST_BAND = 2.5, 10.0
_NAMED_PATHS, _MOST_PATHS = 8, 60
_FAINT: dict[str, Any] = {"color": "#9aa5b1", "markersize": 2.7, "markeredgewidth": 0}


def residual_chart(record: Record, panels: Sequence[PartialResiduals], language: Language) -> Chart:
    if not (curved := [panel for panel in panels if panel.curve is not None]):
        raise OddsmithError("chart_no_residuals")
    return keyed_chart("residuals", partial(_draw_residuals, record, curved, language), language)


def _draw_residuals(record: Record, panels: list[PartialResiduals], language: Language) -> Figure:
    figure, grid = canvas.grid(len(panels), left=canvas.LEFT_MARGIN)
    for axes, panel in zip(grid, panels, strict=True):
        assert panel.curve is not None
        x, line, smooth, low, high = panel.curve["x", "fitted", "smooth", "ci_low", "ci_high"].to_numpy().T
        smooth, low, high = np.where(high - low > _WIDEST_BAND, np.nan, [smooth, low, high])
        bottom, top = np.nanmin([line, smooth]) - _RESIDUAL_ROOM, np.nanmax([line, smooth]) + _RESIDUAL_ROOM
        points = panel.points[some_rows(len(panel.points), _MOST_DOTS)]
        points = points.filter(pl.col("residual").is_between(bottom, top))
        axes.plot(points["x"].to_numpy(), points["residual"].to_numpy(), "o", **_FAINT)
        axes.fill_between(x, low, high, color=theme.ORANGE, alpha=0.18, linewidth=0, zorder=2)
        axes.plot(x, line, color=theme.BLUE, label=say("chart.key.model", language))
        axes.plot(
            x, smooth, color=theme.ORANGE, linestyle=(0, (3, 1.2)), label=say("chart.key.data", language)
        )
        axes.set_ylim(bottom, top)
        canvas.label(axes, "", say("chart.residuals.y", language))
        scales.tick(axes, scales.labeller(record.design.variables[panel.column]))
        canvas.title(axes, panel.column)  # The axis is in its units, whatever the term's function.
    grid[0].legend(
        loc="upper center", ncols=2, borderaxespad=0.15, frameon=True, edgecolor="none", framealpha=0.85
    )
    return figure


def influence_chart(influence: pl.DataFrame, language: Language) -> Chart:
    """Cook's distance against leverage. `influence` starts with the greatest distance."""
    return keyed_chart("influence", partial(_draw_influence, influence, language), language)


def _draw_influence(influence: pl.DataFrame, language: Language) -> Figure:
    influence = influence.drop_nulls(_INFLUENCE)
    figure, axes = canvas.single_axes(*(say(f"column.{name}", language) for name in _INFLUENCE))
    points = influence.select(_INFLUENCE).to_numpy()
    axes.plot(*points[_NAMED_ROWS:].T, "o", **_FAINT)
    axes.plot(*points[:_NAMED_ROWS].T, "o", color=theme.ORANGE, markersize=4.5)
    reach = points[np.isfinite(points).all(axis=1)].max(axis=0, initial=1e-12) * 1.12
    axes.set(xlim=(0, reach[0]), ylim=(0, reach[1]))
    scales.tick(axes)
    _number_rows(axes, list(map(count, influence["row"][:_NAMED_ROWS])), points[:_NAMED_ROWS], reach)
    return figure


def _number_rows(axes: Axes, numbers: list[str], points: Floats, reach: Floats) -> None:
    """Each number to the right of its dot, or else to the left, where it is clear of the others and of their dots."""
    size = np.array(canvas.inches(axes))
    spots = points / reach * size
    taken = [(x, x, y) for x, y in spots]
    for number, (x, y) in zip(numbers, spots, strict=True):
        width = canvas.text_width(number)
        for left in (x + _LABEL_GAP, x - _LABEL_GAP - width):
            right = left + width
            is_clear = all(
                end < left or right < start or abs(y - row) > _LABEL_HEIGHT for start, end, row in taken
            )
            if is_clear and left >= 0 and right <= size[0]:
                middle = np.array([left + width / 2, y]) / size * reach
                axes.text(middle[0], middle[1], number, ha="center", va="center", size=theme.FONT_SIZE - 1)
                taken.append((left, right, y))
                break


def convergence_chart(history: Sequence[float], language: Language) -> Chart:
    if len(history) < 2:
        raise OddsmithError("chart_no_history")
    return keyed_chart("convergence", partial(_draw_convergence, np.array(history), language), language)


def _draw_convergence(history: Floats, language: Language) -> Figure:
    figure, axes = canvas.single_axes(*canvas.axis_labels("convergence", language))
    rounding = 1e-16 * max(abs(history[-1]), 1.0)
    powers = np.log10(np.maximum(history[:-1] - history.min(), rounding))
    axes.plot(powers, "o-", color=theme.BLUE, markersize=4)
    axes.set_xlim(-0.3, max(1, len(powers) - 1) + 0.3)
    axes.set_ylim(math.floor(powers.min()) - 2, math.ceil(powers.max()) + 2)
    scales.tick(axes, y=lambda power: f"1e{power:z.0f}", whole=True)
    return figure


def path_chart(effects: Effects, language: Language) -> Chart:
    if effects.fitted.path is None:
        raise OddsmithError("chart_no_path")
    return keyed_chart("path", partial(_draw_path, effects, effects.fitted.path, language), language)


def _spreads(effects: Effects) -> Floats:
    """Each design column's standard deviation, which puts all the paths on one scale."""
    record, sample = effects.fitted.record, effects.subsample
    encoded = encode(record.design, sample.columns, len(sample))
    spreads = np.zeros(record.design.width)
    for term, values in zip(record.design.terms, encoded.terms, strict=True):
        span = record.design.spans[term.name]
        means = record.averages[span]
        if term.is_coded:
            spreads[span] = np.sqrt(np.abs(means * (1 - means)))
        elif term.is_text:
            spreads[span] = np.sqrt(values.power(2).mean(axis=0))
        else:
            spreads[span] = np.nanstd(values, axis=1)
    return spreads


def _draw_path(effects: Effects, path: PenaltyPath, language: Language) -> Figure:
    figure = canvas.blank_figure(canvas.WIDE, 3.1)
    loss = canvas.add_axes(figure, canvas.LEFT_MARGIN, canvas.BOTTOM_MARGIN, 2.1, 2.43)
    slopes = canvas.add_axes(figure, 3.72, canvas.BOTTOM_MARGIN, 2.5, 2.43)
    loss.plot(path.strengths, path.loss, color=theme.BLUE)
    lines, names = _plot_paths(slopes, effects, path)
    chosen = effects.fitted.record.statistics.strength or 0.0
    for axes, name in ((loss, "loss"), (slopes, "slopes")):
        canvas.label(axes, say("chart.path.x", language), say(f"chart.path.{name}", language))
        axes.axvline(chosen, color=theme.INK, linewidth=0.9, linestyle=theme.DASHES)
        scales.tick(axes, x=None)
        scales.log_tick(axes, path.strengths.min() / 1.2, path.strengths.max() * 1.2)
    scales.key_beside(slopes, lines, names, canvas.WIDE - 6.22)
    return figure


def _plot_paths(axes: Axes, effects: Effects, path: PenaltyPath) -> tuple[list[Any], list[str]]:
    """Plots the paths that are largest at the chosen strength, and returns the first few with their names."""
    record, spreads = effects.fitted.record, _spreads(effects)
    sizes = np.abs(record.coefficients + 1e-6 * path.coefficients[-1]) * spreads
    largest = np.argsort(-sizes.ravel(), kind="stable")[: min(_MOST_PATHS, np.count_nonzero(sizes))]
    equations, places = np.unravel_index(largest, sizes.shape)
    paths = path.coefficients[:, equations, places] * spreads[places]
    axes.plot(path.strengths, paths[:, _NAMED_PATHS:], color=theme.RULE, linewidth=0.7)
    axes.set_prop_cycle(color=theme.SERIES)
    lines = axes.plot(path.strengths, paths[:, :_NAMED_PATHS], linewidth=1.3)
    names = [str(record.design.coefficients[place]) for place in places[:_NAMED_PATHS]]
    if labels := record.equation_labels:
        names = [f"{labels[equation]}: {name}" for equation, name in zip(equations, names, strict=False)]
    return lines, names
