"""Charts of how a model did on rows that it had not seen."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.messages import Language, say
from oddsmith.report.charts import canvas, scales, theme
from oddsmith.report.document import Chart, keyed_chart
from oddsmith.report.formats import decimal, round_percent, sentences
from oddsmith.validation.curves import Curves
from oddsmith.validation.result import Validation

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_GUIDE: dict[str, Any] = {"color": theme.MUTED, "linewidth": 0.9, "linestyle": theme.DASHES}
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


def _axes(name: str, language: Language, **margins: float) -> tuple["Figure", "Axes"]:
    figure, axes = canvas.single_axes(
        say(f"chart.{name}.x", language), say(f"chart.{name}.y", language), **margins
    )
    axes.set(xlim=(0, 1), ylim=(0, 1.01))
    return figure, axes


def _draw(name: str, result: Validation, language: Language) -> "Figure":
    assert result.curves is not None
    figure, axes = _axes(name, language, top=0.54)
    keyed = _DRAWERS[name](axes, result, result.curves)
    scales.tick(axes, scales.share, scales.plain if name == "decision" else scales.share)
    values = {
        "auc": decimal(result.estimates["auc"].value),
        "average": decimal(result.estimates["average_precision"].value),
        "threshold": round_percent(result.record.threshold.value),
    }
    scales.key_above(
        axes, list(keyed.values()), [say(f"chart.key.{key}", language, **values) for key in keyed]
    )
    return figure


def _draw_classes(name: str, result: Validation, language: Language) -> "Figure":
    outcome, counts = result.record.outcome, result.record.statistics.class_counts
    commonest = sorted(np.argsort(-np.array(counts), kind="stable")[: len(theme.SERIES)])
    figure, axes = _axes(name, language, right=_KEY_ROOM, height=3.0)
    if name != "precision_recall":
        axes.plot([0, 1], [0, 1], **_GUIDE)
    names = [outcome.classes[index] for index in commonest]
    lines = []
    for label, colour in zip(names, theme.SERIES, strict=False):
        lines += axes.plot(*_line(name, result.class_curves(label)), color=colour, linewidth=1.3)
    scales.tick(axes, scales.share, scales.share)
    scales.key_beside(axes, lines, names, _KEY_ROOM)
    return figure


def _line(name: str, curves: Curves) -> Any:
    across, up = {
        "roc": ("false_alarms", "recall"),
        "precision_recall": ("recall", "precision"),
        "gains": ("flagged", "recall"),
        "calibration": ("predicted", "observed"),
    }[name]
    operating = curves.operating.with_columns(false_alarms=1 - pl.col("specificity"))
    return (curves.reliability if name == "calibration" else operating).select(across, up).to_numpy().T


def _values(result: Validation, *names: str) -> list[float]:
    return [result.estimates[name].value for name in names]


def _roc(axes: "Axes", result: Validation, curves: Curves) -> dict[str, Any]:
    specificity, recall = _values(result, "specificity", "recall")
    axes.fill_between(*_line("roc", curves), color=theme.BLUE, alpha=0.08, linewidth=0)
    return {
        "auc": axes.plot(*_line("roc", curves), color=theme.BLUE)[0],
        "guessing": axes.plot([0, 1], [0, 1], **_GUIDE)[0],
        "threshold": axes.plot(1 - specificity, recall, "o", **_DOT)[0],
    }


def _precision_recall(axes: "Axes", result: Validation, curves: Curves) -> dict[str, Any]:
    rate, recall, precision = _values(result, "event_rate", "recall", "precision")
    line = _line("precision_recall", curves)
    axes.set_ylim(0, min(1.01, 1.2 * np.nanmax([*line[1], precision, 1e-9])))
    keyed = {
        "average": axes.plot(*line, color=theme.BLUE)[0],
        "guessing": axes.plot([0, 1], [rate, rate], **_GUIDE)[0],
    }
    if not np.isnan(precision):
        keyed["threshold"] = axes.plot(recall, precision, "o", **_DOT)[0]
    return keyed


def _calibration(axes: "Axes", result: Validation, curves: Curves) -> dict[str, Any]:
    """The scale stops where the predictions do, which for a rare event is far short of 100%."""
    band, groups = (
        curve.select("predicted", "observed", "ci_low", "ci_high").to_numpy().T
        for curve in (curves.reliability, curves.groups)
    )
    top = min(1.0, max(1.1 * groups[3].max(), min(1.05 * band[0].max(), 3 * groups[0].max())))
    axes.set(xlim=(0, top), ylim=(0, 1.01 * top))
    axes.fill_between(band[0], band[2], band[3], color=theme.BLUE, alpha=0.14, linewidth=0)
    return {
        "smoothed": axes.plot(band[0], band[1], color=theme.BLUE)[0],
        "perfect": axes.plot([0, top], [0, top], **_GUIDE)[0],
        "groups": axes.plot(groups[0], groups[1], "o", color=theme.INK, markersize=3.5, clip_on=False)[0],
    }


def _gains(axes: "Axes", result: Validation, curves: Curves) -> dict[str, Any]:
    (rate,) = _values(result, "event_rate")
    return {
        "model": axes.plot(*_line("gains", curves), color=theme.BLUE, zorder=3)[0],
        "guessing": axes.plot([0, 1], [0, 1], **_GUIDE)[0],
        "perfect": axes.plot([0, rate, 1], [0, 1, 1], color=theme.RULE, linewidth=1.2)[0],
    }


def _trade_off(axes: "Axes", result: Validation, curves: Curves) -> dict[str, Any]:
    operating, threshold = curves.operating[1:], result.record.threshold.value
    top = min(1.0, 1.1 * curves.decision["threshold"][-1])
    axes.set_xlim(0, top)
    keyed = {
        name: axes.plot(operating["threshold"].to_numpy(), operating[name].to_numpy(), color=colour)[0]
        for name, colour in (("recall", theme.BLUE), ("precision", theme.GREEN), ("specificity", theme.MUTED))
    }
    if threshold <= top:
        keyed["threshold"] = axes.axvline(threshold, color=theme.ORANGE, linewidth=1.1)
    return keyed


def _decision(axes: "Axes", result: Validation, curves: Curves) -> dict[str, Any]:
    thresholds, benefit, everyone = curves.decision["threshold", "net_benefit", "flag_all"].to_numpy().T
    top = everyone[0] or 1.0
    axes.set(xlim=(0, thresholds[-1]), ylim=(-0.2 * top, 1.08 * top))
    return {
        "model": axes.plot(thresholds, benefit, color=theme.BLUE, zorder=3)[0],
        "everyone": axes.plot(thresholds, everyone, color=theme.ORANGE, linewidth=1.1)[0],
        "no_one": axes.plot([0, thresholds[-1]], [0, 0], **_GUIDE)[0],
    }


# Each draws its chart and returns what belongs in the key.
_DRAWERS: dict[str, Callable[["Axes", Validation, Curves], dict[str, Any]]] = {
    "roc": _roc,
    "calibration": _calibration,
    "precision_recall": _precision_recall,
    "gains": _gains,
    "trade_off": _trade_off,
    "decision": _decision,
}
