"""Charts of whether the model suits its rows, and of how it was reached."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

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
from oddsmith.report.charts import canvas, scales
from oddsmith.report.charts.shapes import labeller
from oddsmith.report.document import Chart
from oddsmith.report.effect_choice import Effects
from oddsmith.report.formats import count

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_DOTS = 300
_NAMED_ROWS = 5
_NAMED_PATHS, _MOST_PATHS = 8, 60
_FAINT: dict[str, Any] = {"color": "#9aa5b1", "markersize": 2.7, "markeredgewidth": 0}


def residual_chart(record: Record, panels: Sequence[PartialResiduals], language: Language) -> Chart:
    curved = [own for own in panels if own.curve is not None]
    if not curved:
        raise OddsmithError(
            "Partial residuals are drawn for numeric terms of a binary model, and here there is none."
        )
    draw = partial(_draw_residuals, record, curved)
    return Chart(say("chart.residuals", language), draw, say("chart.residuals.caption", language))


def _draw_residuals(record: Record, panels: list[PartialResiduals]) -> "Figure":
    figure, grid = canvas.grid(len(panels), columns=2 if len(panels) == 4 else 3)
    for axes, panel in zip(grid, panels, strict=True):
        assert panel.curve is not None
        x, line, smooth, low, high = (
            panel.curve.select("x", "fitted", "smooth", "ci_low", "ci_high").to_numpy().T
        )
        # Working residuals have very long tails, which would flatten the curves that matter.
        bottom, top = min(line.min(), smooth.min()) - 2.5, max(line.max(), smooth.max()) + 2.5
        points = panel.points[some_rows(len(panel.points), _MOST_DOTS)].filter(
            pl.col("residual").is_between(bottom, top)
        )
        axes.plot(points["x"].to_numpy(), points["residual"].to_numpy(), "o", **_FAINT)
        axes.fill_between(x, low, high, color=canvas.ORANGE, alpha=0.18, linewidth=0, zorder=2)
        axes.plot(x, line, color=canvas.BLUE)
        axes.plot(x, smooth, color=canvas.ORANGE, linestyle=(0, (3, 1.2)))
        axes.set_ylim(bottom, top)
        scales.tick(axes, labeller(record.design.variables[panel.column]))
        canvas.title(axes, panel.term)
    return figure


def influence_chart(influence: pl.DataFrame, language: Language) -> Chart:
    """`influence` starts with the greatest Cook's distance."""
    draw = partial(_draw_influence, influence.drop_nulls(["leverage", "cooks_distance"]), language)
    return Chart(say("chart.influence", language), draw, say("chart.influence.caption", language))


def _draw_influence(influence: pl.DataFrame, language: Language) -> "Figure":
    figure, axes = canvas.single(say("column.leverage", language), say("column.cooks_distance", language))
    points = influence.select("leverage", "cooks_distance").to_numpy()
    axes.plot(*points[_NAMED_ROWS:].T, "o", **_FAINT)
    axes.plot(*points[:_NAMED_ROWS].T, "o", color=canvas.ORANGE, markersize=4.5)
    reach = points[np.isfinite(points).all(axis=1)].max(axis=0, initial=1e-12) * 1.12
    axes.set(xlim=(0, reach[0]), ylim=(0, reach[1]))
    scales.tick(axes)
    taken: list[Floats] = []
    for row, point in zip(influence["row"][:_NAMED_ROWS], points, strict=False):
        spot = point / reach * canvas.inches(axes)
        if np.isfinite(spot).all() and all((np.abs(spot - other) > (0.9, 0.19)).any() for other in taken):
            side = "right" if point[0] > reach[0] / 2 else "left"
            at = point[0] + reach[0] * (-0.02 if side == "right" else 0.02)
            axes.text(at, point[1], count(row), ha=side, va="center", size=canvas.FONT_SIZE - 1)
            taken.append(spot)
    return figure


def convergence_chart(history: Sequence[float], language: Language) -> Chart:
    if len(history) < 2:
        raise OddsmithError("This fit kept no history of its iterations, so there is none to draw.")
    draw = partial(_draw_convergence, np.array(history), language)
    return Chart(say("chart.convergence", language), draw, say("chart.convergence.caption", language))


def _draw_convergence(history: Floats, language: Language) -> "Figure":
    figure, axes = canvas.single(say("chart.convergence.x", language), say("chart.convergence.y", language))
    rounding = 1e-16 * max(abs(history[-1]), 1.0)
    powers = np.log10(np.maximum(history[:-1] - history.min(), rounding))
    axes.plot(powers, "o-", color=canvas.BLUE, markersize=4)
    axes.set(
        xlim=(-0.3, max(1, len(powers) - 1) + 0.3),
        ylim=(math.floor(powers.min()) - 2, math.ceil(powers.max()) + 2),
    )
    scales.tick(axes, y=lambda power: f"1e{power:z.0f}", whole=True)
    return figure


def path_chart(effects: Effects, language: Language) -> Chart:
    if effects.fitted.path is None:
        raise OddsmithError(
            "There is a path only where a penalty's strength was cross-validated. Fit with penalty= "
            "(--penalty) and no strength."
        )
    draw = partial(_draw_path, effects, effects.fitted.path, language)
    return Chart(say("chart.path", language), draw, say("chart.path.caption", language))


def _spreads(effects: Effects) -> Floats:
    """Each design column's standard deviation, which puts all the paths on one scale."""
    record, sample = effects.fitted.record, effects.glanced
    spreads, encoded = np.zeros(record.design.width), encode(record.design, sample.columns, len(sample))
    for term, values in zip(record.design.terms, encoded.terms, strict=True):
        span = record.design.spans[term.name]
        means = record.averages[span]
        if term.is_coded:
            spreads[span] = np.sqrt(np.abs(means * (1 - means)))
        else:
            spreads[span] = (
                np.sqrt(values.power(2).mean(axis=0)) if term.is_text else np.nanstd(values, axis=1)
            )
    return spreads


def _draw_path(effects: Effects, path: PenaltyPath, language: Language) -> "Figure":
    record, figure = effects.fitted.record, canvas.blank(canvas.WIDE, 3.1)
    loss, slopes = canvas.placed(figure, 0.68, 0.52, 2.1, 2.43), canvas.placed(figure, 3.62, 0.52, 2.6, 2.43)
    loss.plot(path.strengths, path.loss, color=canvas.BLUE)
    lines, names = _plot_paths(slopes, record, path, _spreads(effects))
    for axes, name in ((loss, "loss"), (slopes, "slopes")):
        canvas.label(axes, say("chart.path.x", language), say(f"chart.path.{name}", language))
        axes.axvline(
            record.statistics.strength or 0.0, color=canvas.INK, linewidth=0.9, linestyle=(0, (4, 3))
        )
        scales.tick(axes, x=None)
        scales.log_tick(axes, path.strengths.min() / 1.2, path.strengths.max() * 1.2)
    scales.key_beside(slopes, lines, names, canvas.WIDE - 6.22)
    return figure


def _plot_paths(
    axes: "Axes", record: Record, path: PenaltyPath, spreads: Floats
) -> tuple[list[Any], list[str]]:
    """The largest at the chosen strength, of which the first few are named."""
    sizes = np.abs(record.coefficients + 1e-6 * path.coefficients[-1]) * spreads
    largest = np.argsort(-sizes.ravel(), kind="stable")[: min(_MOST_PATHS, np.count_nonzero(sizes))]
    equations, places = np.unravel_index(largest, sizes.shape)
    paths = path.coefficients[:, equations, places] * spreads[places]
    rest = np.vstack([paths[:, _NAMED_PATHS:], np.full(len(largest[_NAMED_PATHS:]), np.nan)])
    axes.plot(
        np.tile([*path.strengths, np.nan], rest.shape[1]), rest.T.ravel(), color=canvas.RULE, linewidth=0.7
    )
    lines, names = [], []
    for own, equation, place, colour in zip(
        paths.T[:_NAMED_PATHS], equations, places, canvas.SERIES, strict=False
    ):
        lines += axes.plot(path.strengths, own, color=colour, linewidth=1.3)
        prefix = "" if record.outcome.link == "binary" else f"{record.equations[equation]}: "
        names.append(f"{prefix}{record.design.coefficients[place]}")
    return lines, names
