"""ROC, decision and calibration curves of several models or samples, drawn over one another."""

import itertools
from collections.abc import Mapping, Sequence
from functools import partial
from string import ascii_uppercase
from typing import Any, Literal, NamedTuple

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.measures.clinical import CalibrationCurve
from oddsmith.measures.metrics import Estimates
from oddsmith.measures.predictions import Predictions
from oddsmith.messages import Language, say
from oddsmith.report.charts import canvas, scales, theme
from oddsmith.report.charts.theme import Axes, Figure
from oddsmith.report.document import Chart, keyed_chart
from oddsmith.report.formats import decimal
from oddsmith.validation.curves import Curves
from oddsmith.validation.result import Validation

# Lines differ in their dashes too, for a journal that prints in grey.
_DASHES = ("solid", (0, (5, 1.5)), (0, (1.5, 1.2)), (0, (5, 1.2, 1.2, 1.2)))
_PANEL_HEIGHT = 4.1
_DRAWN_SHARES = (0.005, 0.995)


class Trace(NamedTuple):
    """One line, with what the key says after its name."""

    name: str
    curves: Curves
    detail: str = ""


def _panels(titles: Sequence[str], labels: tuple[str, str]) -> tuple[Figure, list[Axes]]:
    margins = {"left": canvas.LEFT_MARGIN, "bottom": canvas.BOTTOM_MARGIN}
    figure, panels = canvas.grid(len(titles), columns=2, height=_PANEL_HEIGHT, key=0, **margins)
    for letter, axes, title in zip(itertools.cycle(ascii_uppercase), panels, titles, strict=False):
        canvas.label(axes, *labels)
        canvas.title(axes, f"{letter}  {title}" if titles[1:] else title)
    return figure, panels


def _style(place: int) -> dict[str, Any]:
    return {"color": theme.SERIES[place % len(theme.SERIES)], "linestyle": _DASHES[place % len(_DASHES)]}


def _key(axes: Axes, corner: Literal["lower right", "upper right"], room: float = 2.7) -> None:
    handles, labels = axes.get_legend_handles_labels()
    names = [label.partition("\0") for label in labels]
    texts = [
        canvas.fit_text(name, max(0.8, room - canvas.text_width(detail))) + detail
        for name, _, detail in names
    ]
    axes.legend(
        handles,
        [text.removeprefix(" ") for text in texts],
        loc=corner,
        fontsize=theme.FONT_SIZE - 1,
        borderaxespad=0.2,
    )


def _label(name: str, detail: str = "") -> str:
    """matplotlib would hide a name that starts with an underscore."""
    return f" {name}\0{detail}"


def roc_figure(panels: Mapping[str, Sequence[Trace]], language: Language) -> Figure:
    figure, all_axes = _panels(list(panels), canvas.axis_labels("roc", language))
    for axes, traces in zip(all_axes, panels.values(), strict=True):
        axes.plot([0, 1], [0, 1], **theme.GUIDE)
        for place, trace in enumerate(traces):
            specificity, recall = trace.curves.operating["specificity", "recall"].to_numpy().T
            axes.plot(
                1 - specificity,
                recall,
                label=_label(trace.name, trace.detail),
                linewidth=1.3,
                **_style(place),
            )
        axes.set(xlim=(0, 1), ylim=(0, 1.01))
        scales.tick(axes)
        _key(axes, "lower right")
    return figure


def decision_figure(panels: Mapping[str, Sequence[Trace]], language: Language) -> Figure:
    """The lines of one panel must be of the same rows, since they share that of treating all."""
    figure, all_axes = _panels(list(panels), canvas.axis_labels("decision", language))
    for axes, traces in zip(all_axes, panels.values(), strict=True):
        widest = max((trace.curves.decision for trace in traces), key=lambda table: table["threshold"][-1])
        thresholds, everyone = widest["threshold", "flag_all"].to_numpy().T
        for place, trace in enumerate(traces):
            line = trace.curves.decision["threshold", "net_benefit"].to_numpy().T
            axes.plot(*line, label=_label(trace.name), linewidth=1.3, zorder=3, **_style(place))
        axes.plot(
            thresholds,
            everyone,
            label=_label(say("chart.key.everyone", language)),
            color=theme.MUTED,
            linewidth=1,
        )
        axes.plot([0, thresholds[-1]], [0, 0], label=_label(say("chart.key.no_one", language)), **theme.GUIDE)
        top = everyone[0] or 1.0
        axes.set(xlim=(0, thresholds[-1]), ylim=(-0.15 * top, (1.1 + 0.05 * len(traces)) * top))
        scales.tick(axes)
        _key(axes, "upper right", 1.6)
    return figure


class CalibrationPanel(NamedTuple):
    """The smooth curves of one sample by name, its groups' observed rates, and some lines of figures."""

    predictions: Predictions
    smooths: Mapping[str, CalibrationCurve]
    curves: Curves
    figures: Sequence[str]


def calibration_figure(panels: Mapping[str, CalibrationPanel], language: Language) -> Figure:
    figure, all_axes = _panels(list(panels), canvas.axis_labels("calibration", language))
    for axes, panel in zip(all_axes, panels.values(), strict=True):
        predicted, observed, low, high = (
            panel.curves.groups["predicted", "observed", "ci_low", "ci_high"].to_numpy().T
        )
        first, last = np.quantile(panel.predictions.probabilities, _DRAWN_SHARES)
        grid = np.linspace(first, last, 100)
        top = min(1.0, 1.1 * max(high.max(), grid[-1]))
        axes.plot([0, top], [0, top], label=_label(say("chart.key.perfect", language)), **theme.GUIDE)
        for place, (name, smooth) in enumerate(reversed(list(panel.smooths.items()))):
            inside = grid[(grid >= smooth.predicted[0]) & (grid <= smooth.predicted[-1])]
            axes.plot(
                inside, np.clip(smooth.at(inside), 0, 1), label=_label(name), linewidth=1.3, **_style(place)
            )
        axes.vlines(predicted, low, high, color=theme.INK, linewidth=0.6)
        groups = _label(say("chart.key.groups", language))
        axes.plot(predicted, observed, "o", label=groups, color=theme.INK, markersize=3.2, clip_on=False)
        axes.set(xlim=(0, top), ylim=(0, 1.01 * top))
        scales.tick(axes)
        axes.text(
            0.04,
            0.98,
            "\n".join(panel.figures),
            transform=axes.transAxes,
            va="top",
            size=theme.FONT_SIZE - 1,
            linespacing=1.4,
        )
        _key(axes, "lower right", 1.6)
    return figure


def overlay_chart(name: str, results: Mapping[str, Validation], language: Language) -> Chart:
    """`name` is "roc" or "decision"."""
    is_known = name in ("roc", "decision") and all(
        isinstance(result, Validation) for result in results.values()
    )
    if not (results and is_known):
        raise OddsmithError("chart_needs_result")
    traces = [
        trace_of(str(title), result.curves, result.estimates, language) for title, result in results.items()
    ]
    if name == "decision" and np.ptp([trace.curves.decision["flag_all"][0] for trace in traces]) > 1e-9:
        raise OddsmithError("results_not_paired")
    return keyed_chart(
        name, partial(roc_figure if name == "roc" else decision_figure, {"": traces}, language), language
    )


def trace_of(name: str, curves: Curves | None, estimates: Estimates, language: Language) -> Trace:
    if curves is None:
        raise OddsmithError("no_absolute_risk")
    return Trace(name, curves, say("article.key_auc", language, auc=decimal(estimates["auc"].value)))
