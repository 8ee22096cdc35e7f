"""One row's way from the average log-odds to its own, term by term."""

from functools import partial

import numpy as np
from scipy.special import expit

from oddsmith.design.variables import Values, Variable
from oddsmith.errors import OddsmithError
from oddsmith.messages import Language, join, say
from oddsmith.model.scoring.contributions import BASELINE, CALIBRATION, OFFSET, OTHER_CLASSES, contributions
from oddsmith.model.scoring.predictor import Inputs
from oddsmith.model.scoring.scorer import GROUP, Scorer
from oddsmith.model.scoring.value_text import value_text
from oddsmith.report.charts import canvas, scales, theme
from oddsmith.report.charts.theme import Figure
from oddsmith.report.document import Chart
from oddsmith.report.effect_choice import event_text, split_leading
from oddsmith.report.formats import percent
from oddsmith.tables.levels import Labels

_MOST_TERMS = 12
_ROW, _WIDEST_LEFT, _RIGHT = 0.27, 4.1, 1.0  # Inches.
_ADJUSTMENTS = {OFFSET: "offset", GROUP: "group", CALIBRATION: "calibration", OTHER_CLASSES: "other_classes"}


def waterfall_chart(scorer: Scorer, inputs: Inputs, language: Language) -> Chart:
    """The chart of the one row in `inputs`. With several classes, it is for the likeliest."""
    scorer.record.family.require("absolute_risk")
    if inputs.count != 1:
        raise OddsmithError("chart_of_one_row", rows=inputs.count)
    parts = contributions(scorer, inputs)
    likeliest = int(np.argmax(sum(parts.values())))
    shares = {name: float(part[likeliest, 0]) for name, part in parts.items()}
    ranking = sorted(scorer.design.terms, key=lambda term: -abs(shares[term.name]))
    terms, rest = split_leading(ranking, _MOST_TERMS)
    steps = []
    for term in terms:
        variables = [scorer.design.variables[name] for name in dict.fromkeys(term.columns)]
        settings = [_setting(variable, inputs.columns[variable.name], language) for variable in variables]
        steps.append((join(settings, language), shares[term.name]))
    if rest:
        label = say("chart.waterfall.rest", language, count=len(rest))
        steps.append((label, sum(shares[term.name] for term in rest)))
    for name, key in _ADJUSTMENTS.items():
        if name in shares:
            steps.append((say(f"chart.waterfall.{key}", language), shares[name]))
    labels = scorer.record.family.labels
    event = event_text(scorer.record, language, labels[likeliest] if labels else None)
    if labels and scorer.record.family.supports("order"):
        event = say("report.above", language, target=scorer.record.outcome.column, name=labels[0])
    return Chart(say("chart.waterfall", language), partial(_draw, shares[BASELINE], steps, event, language))


def _setting(variable: Variable, values: Values, language: Language) -> str:
    if isinstance(values, Labels):
        text = values.names[values.codes[0]] if values.codes[0] >= 0 else None
    elif variable.role == "text":
        text = values[0]
    else:
        text = value_text(variable, values[0]) if np.isfinite(values[0]) else None
    return f"{variable.name} = {text or say('report.missing', language)}"


def _draw(baseline: float, steps: list[tuple[str, float]], event: str, language: Language) -> Figure:
    sizes = np.array([size for _, size in steps])
    ends = baseline + np.concatenate([[0.0], sizes.cumsum()])
    start, total = say("chart.waterfall.baseline", language), say("chart.waterfall.total", language)
    labels = [start, *(label for label, _ in steps), total]
    figures = [percent(expit(baseline)), *(f"{size:+z.2f}" for size in sizes), percent(expit(ends[-1]))]
    left = min(_WIDEST_LEFT, 0.3 + max(map(canvas.text_width, labels)))
    last = len(labels) - 1
    height = _ROW * len(labels) + 0.67
    x_label = say("chart.waterfall.x", language, event=event)
    figure, axes = canvas.single_axes(x_label, width=canvas.WIDE, height=height, left=left, right=_RIGHT)
    colours = [theme.ORANGE if size > 0 else theme.BLUE for size in sizes]
    axes.barh(range(1, last), sizes, 0.62, left=ends[:-1], color=colours, zorder=3)
    axes.vlines(ends, range(last), range(1, last + 1), color=theme.MUTED, linewidth=0.7)
    axes.plot(ends[[0, -1]], [0, last], "D", color=theme.INK, markersize=6)
    margin = 0.06 * np.ptp(ends) + 0.02
    axes.set_xlim(ends.min() - margin, ends.max() + margin)
    scales.tick(axes, y=None)
    write = canvas.text_rows(axes, len(labels), [(0, 1), (last, last + 1)])
    for place, (label, text) in enumerate(zip(labels, figures, strict=True)):
        weight = "bold" if place in (0, last) else "normal"
        write(0.05, place, canvas.fit_text(label, left - 0.15), weight=weight)
        write(canvas.WIDE - 0.08, place, text, ha="right", weight=weight)
    return figure
