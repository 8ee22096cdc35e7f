"""Charts of how the predicted probability moves with the predictors."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.variables import Variable, as_numbers
from oddsmith.errors import OddsmithError
from oddsmith.inference.effects.predictors import Setting, as_column
from oddsmith.inference.effects.risks import risk_curve
from oddsmith.measures.subsampling import some_rows
from oddsmith.messages import Language, say
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.report.charts import canvas, scales
from oddsmith.report.document import Chart
from oddsmith.report.effect_choice import Effects, event_text, telling_words, value_text
from oddsmith.report.formats import sentences

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_CURVES = 6
_MESH, _MOST_DOTS = 90, 600
_KEY_ROOM = 1.6


def labeller(variable: Variable) -> scales.Labeller:
    return partial(value_text, variable) if variable.type.kind == "date" else scales.plain


def curved_names(effects: Effects) -> list[str]:
    return [name for name in effects.numbers if not effects.is_two_valued(name)]


def _numbers(effects: Effects, names: str | Sequence[str]) -> list[str]:
    variables = effects.predictors.chosen(names)
    if wrong := [own.name for own in variables if own.role != "number"]:
        raise OddsmithError(f'"{wrong[0]}" is a category, and this chart is of numbers. See plot.forest().')
    return [own.name for own in variables]


def effect_chart(effects: Effects, language: Language, names: str | Sequence[str] | None = None) -> Chart:
    """By default, of the leading numeric variables."""
    record, every = effects.fitted.record, curved_names(effects)
    chosen = every[:_MOST_CURVES] if names is None else _numbers(effects, names)
    if not chosen:
        raise OddsmithError("The model has no numeric predictor to draw a curve for. See plot.forest().")
    event = (
        event_text(record, language)
        if record.outcome.link == "binary"
        else say("report.each_class", language)
    )
    notes = [
        say("chart.effects.caption", language, event=event),
        say("chart.effects.band", language, level=f"{100 * effects.level:g}") if record.uncertainty else "",
        say("chart.leading", language, shown=len(chosen), count=len(every))
        if len(every) > _MOST_CURVES
        else "",
    ]
    return Chart(
        say("chart.effects", language), partial(_draw_effects, effects, chosen), sentences(notes, language)
    )


def _typical(effects: Effects) -> dict[str, Setting]:
    return {name: effects.predictors.typical(name) for name in effects.predictors.names}


def _draw_effects(effects: Effects, names: list[str]) -> "Figure":
    typical, outcome = _typical(effects), effects.fitted.record.outcome
    classes = [] if outcome.link == "binary" else outcome.classes[: len(canvas.SERIES)]
    figure, panels = canvas.grid(
        len(names), columns=2 if len(names) == 4 else 3, key=_KEY_ROOM if classes else 0
    )
    for axes, name in zip(panels, names, strict=True):
        held = {other: value for other, value in typical.items() if other != name}
        curve = risk_curve(effects.fitted, name, at=held, points=40, level=effects.level)
        parts = curve.partition_by("class") if classes else [curve]
        lines = [_curve(axes, own, colour) for own, colour in zip(parts, canvas.SERIES, strict=False)]
        values = as_numbers(effects.glanced.columns[name])
        rug = np.unique(np.nanquantile(values, np.linspace(0, 1, 41), method="nearest"))
        axes.plot(rug, 0 * rug, marker=2, linestyle="", color=canvas.MUTED, markersize=4, markeredgewidth=0.6)
        axes.margins(x=0.02)
    top = min(1.0, max(axes.get_ylim()[1] for axes in panels))
    for axes, name in zip(panels, names, strict=True):
        axes.set_ylim(0, 1.01 * top)
        scales.tick(axes, labeller(effects.variable(name)), scales.share)
        canvas.title(axes, name)
    if classes:
        scales.key_beside(max(panels, key=lambda own: own.bbox.x1), lines, classes, _KEY_ROOM)
    return figure


def _curve(axes: "Axes", curve: pl.DataFrame, colour: str) -> Any:
    values, probability, low, high = curve.select("value", "probability", "ci_low", "ci_high").to_numpy().T
    axes.fill_between(values, low, high, color=colour, alpha=0.14, linewidth=0)
    return axes.plot(values, probability, color=colour)[0]


def boundary_chart(effects: Effects, language: Language, names: Sequence[str]) -> Chart:
    """Whatever `names` lacks of two is taken from the leading numeric variables."""
    asked = _numbers(effects, names)
    chosen = list(dict.fromkeys([*asked, *curved_names(effects), *effects.numbers]))[:2]
    if len(chosen) < 2 or len(set(asked)) < len(asked):
        raise OddsmithError("A decision boundary needs two different numeric predictors of the model.")
    draw = partial(_draw_boundary, effects, chosen)
    return Chart(say("chart.boundary", language), draw, say("chart.boundary.caption", language))


def _mesh_probabilities(effects: Effects, mesh: dict[str, Floats]) -> Floats:
    """By class, with the other variables at their typical values."""
    scorer, sample, count = Scorer(effects.fitted.record), effects.glanced, _MESH**2
    typical = _typical(effects)
    columns = {
        name: mesh[name].ravel() if name in mesh else as_column(variable, [typical.get(name, "")] * count)
        for name, variable in scorer.design.variables.items()
    }
    offset = (
        None if sample.offset is None else np.full(count, np.average(sample.offset, weights=sample.weights))
    )
    return scorer.probabilities(scorer.scores(columns, count, offset).log_odds).reshape(-1, _MESH, _MESH)


def _draw_boundary(effects: Effects, names: list[str]) -> "Figure":
    record, variables = effects.fitted.record, [effects.variable(name) for name in names]
    mesh = np.meshgrid(*(np.linspace(own.low or 0.0, own.high or 0.0, _MESH) for own in variables))
    chances = _mesh_probabilities(effects, dict(zip(names, mesh, strict=True)))
    if len(chances) == 1:
        chances = np.array([np.full_like(chances[0], record.threshold.value), chances[0]])
    figure, axes = canvas.single(*names, width=6.2, height=4.2, right=_KEY_ROOM)
    sample = effects.glanced.take(some_rows(len(effects.glanced), _MOST_DOTS))
    points, dots = np.array([sample.columns[name] for name in names]), []
    for index, colour in enumerate(canvas.SERIES[: len(chances)]):
        lead = chances[index] - np.delete(chances, index, axis=0).max(axis=0)
        if lead.max() > 0:
            axes.contourf(*mesh, lead, [0, 2], colors=[colour], alpha=0.13)
        if lead.min() < 0 < lead.max():
            axes.contour(*mesh, lead, [0], colors=[canvas.INK], linewidths=1.0)
        own = points[:, np.round(sample.outcome) == index]
        dots += axes.plot(
            *own, "o", color=colour, markersize=3.2, markeredgewidth=0, alpha=0.75, clip_on=False
        )
    scales.tick(axes, *map(labeller, variables))
    scales.key_beside(axes, dots, record.outcome.classes[: len(dots)], _KEY_ROOM)
    return figure


def words_chart(record: Record, language: Language) -> Chart:
    if not record.design.has_text:
        raise OddsmithError("The model has no free text. Name such columns with text= (--text).")
    return Chart(
        say("chart.words", language),
        partial(_draw_words, record, language),
        say("chart.words.caption", language),
    )


def _draw_words(record: Record, language: Language) -> "Figure":
    most = 15 if record.outcome.link == "binary" else 8
    parts = telling_words(record, most).partition_by("class")[:12]
    if not parts:
        return canvas.blank(canvas.NARROW, 0.2)
    figure, panels = canvas.grid(len(parts), columns=2, height=0.19 * most + 0.7, left=1.45)
    colours = (canvas.ORANGE, canvas.BLUE) if record.outcome.link == "binary" else (canvas.BLUE,) * len(parts)
    for axes, own, colour in zip(panels, parts, colours, strict=False):
        axes.barh(range(len(own)), own["estimate"].abs().to_numpy(), 0.7, color=colour)
        axes.set_yticks(range(len(own)), [canvas.fitted(word, 1.3) for word in own["word"]], color=canvas.INK)
        axes.tick_params(axis="y", length=0)
        axes.set_ylim(most - 0.5, -0.5)
        scales.tick(axes, y=None)
        canvas.title(axes, event_text(record, language, own["class"][0]))
    return figure
