"""One row's way from the average log-odds to its own, term by term."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from oddsmith.design.variables import Values, Variable
from oddsmith.errors import OddsmithError
from oddsmith.messages import Language, say
from oddsmith.model.scoring.contributions import BASELINE, CALIBRATION, OFFSET, OTHER_CLASSES, contributions
from oddsmith.model.scoring.predictor import Inputs
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.report.charts import canvas, scales
from oddsmith.report.document import Chart
from oddsmith.report.effect_choice import event_text, value_text
from oddsmith.report.formats import percent
from oddsmith.tables.levels import Labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_TERMS = 12
_ROW, _RIGHT = 0.27, 1.0
_ADJUSTMENTS = {OFFSET: "offset", CALIBRATION: "calibration", OTHER_CLASSES: "other_classes"}


def waterfall_chart(scorer: Scorer, inputs: Inputs, language: Language) -> Chart:
    """Of the one row in `inputs`. With several classes, it is for the likeliest."""
    if inputs.count != 1:
        raise OddsmithError(
            f"A waterfall is of one row, and {inputs.count:,} were given. Choose one with row=."
        )
    outcome, parts = scorer.record.outcome, contributions(scorer, inputs)
    chosen = int(np.argmax(sum(parts.values())))
    shares = {name: float(own[chosen, 0]) for name, own in parts.items()}
    terms = sorted(scorer.design.terms, key=lambda term: -abs(shares[term.name]))
    shown = terms[: _MOST_TERMS + (len(terms) == _MOST_TERMS + 1)]
    steps = []
    for term in shown:
        variables = [scorer.design.variables[name] for name in dict.fromkeys(term.columns)]
        held = (f"{own.name} = {_value(own, inputs.columns[own.name], language)}" for own in variables)
        steps.append((say("list.separator", language).join(held), shares[term.name]))
    if rest := terms[len(shown) :]:
        steps.append(
            (say("chart.waterfall.rest", language, count=len(rest)), sum(shares[own.name] for own in rest))
        )
    steps += [
        (say(f"chart.waterfall.{key}", language), shares[name])
        for name, key in _ADJUSTMENTS.items()
        if name in shares
    ]
    event = event_text(scorer.record, language, None if outcome.link == "binary" else outcome.classes[chosen])
    return Chart(say("chart.waterfall", language), partial(_draw, shares[BASELINE], steps, event, language))


def _value(variable: Variable, values: Values, language: Language) -> str:
    if isinstance(values, Labels):
        text = values.names[values.codes[0]] if values.codes[0] >= 0 else None
    else:
        text = (
            values[0]
            if variable.role == "text"
            else value_text(variable, values[0])
            if np.isfinite(values[0])
            else None
        )
    return text or say("report.missing", language)


def _draw(baseline: float, steps: list[tuple[str, float]], event: str, language: Language) -> "Figure":
    sizes = np.array([size for _, size in steps])
    ends = baseline + np.concatenate([[0.0], sizes.cumsum()])
    labels = [
        say("chart.waterfall.baseline", language),
        *(own for own, _ in steps),
        say("chart.waterfall.total", language),
    ]
    figures = [percent(expit(baseline)), *(f"{size:+z.2f}" for size in sizes), percent(expit(ends[-1]))]
    left, last = min(4.1, 0.3 + max(map(canvas.text_width, labels))), len(labels) - 1
    figure, axes = canvas.single(width=canvas.WIDE, height=_ROW * len(labels) + 0.67, left=left, right=_RIGHT)
    canvas.label(axes, say("chart.waterfall.x", language, event=event), "")
    colours = [canvas.ORANGE if size > 0 else canvas.BLUE for size in sizes]
    axes.barh(range(1, last), sizes, 0.62, left=ends[:-1], color=colours, zorder=3)
    axes.vlines(ends, range(last), range(1, last + 1), color=canvas.MUTED, linewidth=0.7)
    axes.plot(ends[[0, -1]], [0, last], "D", color=canvas.INK, markersize=6)
    margin = 0.06 * np.ptp(ends) + 0.02
    axes.set(xlim=(ends.min() - margin, ends.max() + margin), ylim=(last + 0.5, -0.5), yticks=[])
    axes.spines["left"].set_visible(False)
    scales.tick(axes, y=None)
    rows = canvas.row_transform(axes)
    for place, (label, text) in enumerate(zip(labels, figures, strict=True)):
        weight = "bold" if place in (0, last) else "normal"
        figure.text(
            0.05, place, canvas.fitted(label, left - 0.15), transform=rows, va="center", weight=weight
        )
        figure.text(canvas.WIDE - 0.08, place, text, transform=rows, va="center", ha="right", weight=weight)
    canvas.shade_rows(axes, [(0, 1), (last, last + 1)])
    return figure
