"""Charts of how a model did on rows that it had not seen."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.messages import Language, say
from oddsmith.report.charts import canvas, scales, theme
from oddsmith.report.charts.theme import Axes, Figure
from oddsmith.report.document import Chart, keyed_chart
from oddsmith.report.formats import decimal, round_percent, sentences
from oddsmith.validation.curves import Curves
from oddsmith.validation.result import Validation

_DOT: dict[str, Any] = {"color": theme.ORANGE, "markersize": 6, "markeredgecolor": "white", "clip_on": False}
_KEY_ROOM = 1.15
_FOR_SEVERAL_CLASSES = ("roc", "precision_recall", "calibration", "gains")


def performance_charts(result: Validation, language: Language) -> list[Chart]:
    names = _FOR_SEVERAL_CLASSES if result.record.family.labels else _DRAWERS
    return [performance_chart(name, result, language) for name in names]


def performance_chart(name: str, result: Validation, language: Language) -> Chart:
    if not (classes := result.record.family.labels):
        return keyed_chart(name, partial(_draw, name, result, language), language)
    if name not in _FOR_SEVERAL_CLASSES:
        raise OddsmithError("chart_no_threshold", charts=_FOR_SEVERAL_CLASSES)
    notes = [say("chart.by_class", language)]
    if len(classes) > len(theme.SERIES):
        notes.append(say("chart.classes_cut", language, count=len(theme.SERIES)))
    draw = partial(_draw_classes, name, result, language)
    return Chart(say(f"chart.{name}", language), draw, sentences(notes, language))


def _axes(name: str, language: Language, **margins: float) -> tuple[Figure, Axes]:
    x_label, y_label = canvas.axis_labels(name, language)
    figure, axes = canvas.single_axes(x_label, y_label, **margins)
    axes.set(xlim=(0, 1), ylim=(0, 1.01))
    return figure, axes


def _draw(name: str, result: Validation, language: Language) -> Figure:
    assert result.curves is not None
    figure, axes = _axes(name, language, top=0.54)
    _DRAWERS[name](axes, result, result.curves)
    scales.tick(axes, scales.share, scales.plain if name == "decision" else scales.share)
    auc, average = map(decimal, _values(result, "auc", "average_precision"))
    values = {"auc": auc, "average": average, "threshold": round_percent(result.record.threshold.value)}
    lines, keys = axes.get_legend_handles_labels()
    scales.key_above(axes, lines, [say(f"chart.key.{key}", language, **values) for key in keys])
    return figure


def _draw_classes(name: str, result: Validation, language: Language) -> Figure:
    outcome, counts = result.record.outcome, result.record.statistics.class_counts
    commonest = sorted(np.argsort(-np.array(counts), kind="stable")[: len(theme.SERIES)])
    figure, axes = _axes(name, language, right=_KEY_ROOM, height=3.0)
    if name != "precision_recall":
        axes.plot([0, 1], [0, 1], **theme.GUIDE)
    names = [outcome.classes[index] for index in commonest]
    axes.set_prop_cycle(color=theme.SERIES)
    lines = [axes.plot(*_line(name, result.class_curves(label)), linewidth=1.3)[0] for label in names]
    scales.tick(axes, scales.share, scales.share)
    scales.key_beside(axes, lines, names, _KEY_ROOM)
    return figure


def _line(name: str, curves: Curves) -> Any:
    if name == "calibration":
        return curves.reliability["predicted", "observed"].to_numpy().T
    operating = curves.operating.with_columns(false_alarms=1 - pl.col("specificity"))
    across = {"roc": "false_alarms", "precision_recall": "recall", "gains": "flagged"}[name]
    return operating[across, "precision" if across == "recall" else "recall"].to_numpy().T


def _values(result: Validation, *names: str) -> list[float]:
    return [result.estimates[name].value for name in names]


def _roc(axes: Axes, result: Validation, curves: Curves) -> None:
    specificity, recall = _values(result, "specificity", "recall")
    axes.fill_between(*_line("roc", curves), color=theme.BLUE, alpha=0.08, linewidth=0)
    axes.plot(*_line("roc", curves), label="auc", color=theme.BLUE)
    axes.plot([0, 1], [0, 1], label="guessing", **theme.GUIDE)
    axes.plot(1 - specificity, recall, "o", label="threshold", **_DOT)


def _precision_recall(axes: Axes, result: Validation, curves: Curves) -> None:
    rate, recall, precision = _values(result, "event_rate", "recall", "precision")
    line = _line("precision_recall", curves)
    axes.set_ylim(0, min(1.01, 1.2 * np.nanmax([*line[1], precision, 1e-9])))
    axes.plot(*line, label="average", color=theme.BLUE)
    axes.plot([0, 1], [rate, rate], label="guessing", **theme.GUIDE)
    if not np.isnan(precision):
        axes.plot(recall, precision, "o", label="threshold", **_DOT)


def _calibration(axes: Axes, result: Validation, curves: Curves) -> None:
    """The scale stops where the predictions do, which for a rare event is far short of 100%."""
    columns = ("predicted", "observed", "ci_low", "ci_high")
    band, groups = (curve.select(columns).to_numpy().T for curve in (curves.reliability, curves.groups))
    top = min(1.0, max(1.1 * groups[3].max(), min(1.05 * band[0].max(), 3 * groups[0].max())))
    axes.set(xlim=(0, top), ylim=(0, 1.01 * top))
    axes.fill_between(band[0], band[2], band[3], color=theme.BLUE, alpha=0.14, linewidth=0)
    axes.plot(band[0], band[1], label="smoothed", color=theme.BLUE)
    axes.plot([0, top], [0, top], label="perfect", **theme.GUIDE)
    axes.plot(groups[0], groups[1], "o", label="groups", color=theme.INK, markersize=3.5, clip_on=False)


def _gains(axes: Axes, result: Validation, curves: Curves) -> None:
    (rate,) = _values(result, "event_rate")
    axes.plot(*_line("gains", curves), label="model", color=theme.BLUE, zorder=3)
    axes.plot([0, 1], [0, 1], label="guessing", **theme.GUIDE)
    axes.plot([0, rate, 1], [0, 1, 1], label="perfect", color=theme.RULE, linewidth=1.2)


def _trade_off(axes: Axes, result: Validation, curves: Curves) -> None:
    operating, threshold = curves.operating[1:], result.record.threshold.value
    top = min(1.0, 1.1 * curves.decision["threshold"][-1])
    axes.set_xlim(0, top)
    for name, colour in (("recall", theme.BLUE), ("precision", theme.GREEN), ("specificity", theme.MUTED)):
        axes.plot(operating["threshold"].to_numpy(), operating[name].to_numpy(), label=name, color=colour)
    if threshold <= top:
        axes.axvline(threshold, label="threshold", color=theme.ORANGE, linewidth=1.1)


def _decision(axes: Axes, result: Validation, curves: Curves) -> None:
    thresholds, benefit, everyone = curves.decision["threshold", "net_benefit", "flag_all"].to_numpy().T
    top = everyone[0] or 1.0
    axes.set(xlim=(0, thresholds[-1]), ylim=(-0.2 * top, 1.08 * top))
    axes.plot(thresholds, benefit, label="model", color=theme.BLUE, zorder=3)
    axes.plot(thresholds, everyone, label="everyone", color=theme.ORANGE, linewidth=1.1)
    axes.plot([0, thresholds[-1]], [0, 0], label="no_one", **theme.GUIDE)


# Each labels the lines that belong in the key by their phrases under `chart.key`.
_DRAWERS: dict[str, Callable[[Axes, Validation, Curves], None]] = {
    "roc": _roc,
    "calibration": _calibration,
    "precision_recall": _precision_recall,
    "gains": _gains,
    "trade_off": _trade_off,
    "decision": _decision,
}
