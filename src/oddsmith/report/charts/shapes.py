"""Charts of how the predicted probability moves with the predictors."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.variables import as_numbers
from oddsmith.errors import OddsmithError
from oddsmith.inference.effects.predictors import as_column
from oddsmith.inference.effects.risks import has_errors, risk_curve
from oddsmith.measures.subsampling import some_rows
from oddsmith.messages import Language, say
from oddsmith.model.record import Record
from oddsmith.model.scoring.recalibration import shifts_of
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.report.charts import canvas, scales, theme
from oddsmith.report.charts.theme import Figure
from oddsmith.report.document import Chart, keyed_chart
from oddsmith.report.effect_choice import Effects, event_text, telling_words
from oddsmith.report.formats import level_text, sentences

_MOST_CURVES, _CURVE_POINTS = 6, 40
_RUG_SHARES = np.linspace(0, 1, 41).tolist()
_MOST_WORD_PANELS = 12
_MESH, _MOST_DOTS = 90, 600
_KEY_ROOM = 1.6


def _numeric_names(effects: Effects, names: str | Sequence[str]) -> list[str]:
    variables = effects.predictors.select(names)
    if wrong := [variable.name for variable in variables if variable.role != "number"]:
        raise OddsmithError("chart_of_category", column=wrong[0])
    return [variable.name for variable in variables]


def effect_chart(effects: Effects, language: Language, names: str | Sequence[str] | None = None) -> Chart:
    """By default, of the leading numeric variables."""
    record, every = effects.fitted.record, effects.continuous
    record.family.require("absolute_risk")
    chosen = every[:_MOST_CURVES] if names is None else _numeric_names(effects, names)
    if not chosen:
        raise OddsmithError("chart_no_numbers")
    event = say("report.each_class", language) if record.family.labels else event_text(record, language)
    notes = [say("chart.effects.caption", language, event=event)]
    if has_errors(record):
        notes.append(say("chart.effects.band", language, level=level_text(effects.level)))
    shifts = shifts_of(record.calibration)
    if len(shifts) < len(record.calibration):
        # A learnt curve would flatten every effect, or lend it steps that are not its own.
        effects = replace(effects, fitted=effects.fitted.with_record(calibration=shifts))
        notes.append(say("chart.effects.uncalibrated", language))
    if names is None and len(every) > len(chosen):
        notes.append(say("chart.leading", language, shown=len(chosen), count=len(every)))
    draw = partial(_draw_effects, effects, chosen, language)
    return Chart(say("chart.effects", language), draw, sentences(notes, language))


def _draw_effects(effects: Effects, names: list[str], language: Language) -> Figure:
    classes = (effects.fitted.record.family.labels or [])[: len(theme.SERIES)]
    figure, panels = canvas.grid(len(names), left=canvas.LEFT_MARGIN, key=_KEY_ROOM if classes else 0)
    for axes, name in zip(panels, names, strict=True):
        held = {other: value for other, value in effects.typical.items() if other != name}
        curve = risk_curve(effects.fitted, name, at=held, points=_CURVE_POINTS, level=effects.level)
        parts = curve.partition_by("class") if classes else [curve]
        lines = []
        for part, colour in zip(parts, theme.SERIES, strict=False):
            values, probability, low, high = part["value", "probability", "ci_low", "ci_high"].to_numpy().T
            axes.fill_between(values, low, high, color=colour, alpha=0.14, linewidth=0)
            lines += axes.plot(values, probability, color=colour)
        rug = np.unique(effects.predictors.quantiles(name, _RUG_SHARES))
        axes.plot(rug, 0 * rug, marker=2, linestyle="", color=theme.MUTED, markersize=4, markeredgewidth=0.6)
        axes.margins(x=0.02)
    top = min(1.0, max(axes.get_ylim()[1] for axes in panels))
    for axes, name in zip(panels, names, strict=True):
        axes.set_ylim(0, 1.01 * top)
        canvas.label(axes, "", say("chart.effects.y", language))
        scales.tick(axes, scales.labeller(effects.variable(name)), scales.share)
        canvas.title(axes, name)
    if classes:
        scales.key_beside(max(panels, key=lambda panel: panel.bbox.x1), lines, classes, _KEY_ROOM)
    return figure


def boundary_chart(effects: Effects, language: Language, names: Sequence[str]) -> Chart:
    """Whatever `names` lacks of two is taken from the leading numeric variables."""
    asked = _numeric_names(effects, names)
    chosen = list(dict.fromkeys([*asked, *effects.continuous, *effects.numbers]))[:2]
    if len(chosen) < 2 or len(set(asked)) < len(asked):
        raise OddsmithError("chart_boundary_columns")
    return keyed_chart("boundary", partial(_draw_boundary, effects, chosen), language)


def _mesh_probabilities(effects: Effects, mesh: dict[str, Floats]) -> Floats:
    """By class, with the other variables at their typical values."""
    scorer, sample = Scorer(effects.fitted.record, as_fitted=True), effects.subsample
    count = _MESH**2
    typical = effects.typical
    columns = {
        name: mesh[name].ravel() if name in mesh else as_column(variable, [typical.get(name, "")] * count)
        for name, variable in scorer.design.variables.items()
    }
    offset = None if sample.offset is None else np.full(count, np.average(sample.offset, 0, sample.weights))
    return scorer.probabilities(scorer.scores(columns, count, offset).log_odds).reshape(-1, _MESH, _MESH)


def _draw_boundary(effects: Effects, names: list[str]) -> Figure:
    record, variables = effects.fitted.record, [effects.variable(name) for name in names]
    mesh = np.meshgrid(*(np.linspace(axis.low or 0.0, axis.high or 0.0, _MESH) for axis in variables))
    chances = _mesh_probabilities(effects, dict(zip(names, mesh, strict=True)))
    if record.family.event is not None:
        # The event's only rival is the threshold.
        chances = np.array([np.full_like(chances[0], record.threshold.value), chances[0]])
    figure, axes = canvas.single_axes(*names, width=6.2, height=4.2, right=_KEY_ROOM)
    sample = effects.subsample.take(some_rows(len(effects.subsample), _MOST_DOTS))
    points = np.array([axis.quantities(as_numbers(sample.columns[axis.name])) for axis in variables])
    dots = []
    for index, colour in enumerate(theme.SERIES[: len(chances)]):
        lead = chances[index] - np.delete(chances, index, axis=0).max(axis=0)
        if lead.max() > 0:
            axes.contourf(*mesh, lead, [0, 2], colors=[colour], alpha=0.13)
        if lead.min() < 0 < lead.max():
            axes.contour(*mesh, lead, [0], colors=[theme.INK], linewidths=1.0)
        x, y = points[:, np.round(sample.outcome) == index]
        dots += axes.plot(x, y, "o", color=colour, markersize=3.2, mew=0, alpha=0.75, clip_on=False)
    scales.tick(axes, *map(scales.labeller, variables))
    scales.key_beside(axes, dots, record.outcome.classes[: len(dots)], _KEY_ROOM)
    return figure


def words_chart(record: Record, language: Language) -> Chart:
    if not record.design.has_text:
        raise OddsmithError("chart_no_text")
    return keyed_chart("words", partial(_draw_words, record, language), language)


def _draw_words(record: Record, language: Language) -> Figure:
    most = 8 if record.equation_labels else 15
    parts = telling_words(record, most).partition_by("class")[:_MOST_WORD_PANELS]
    if not parts:
        return canvas.blank_figure(canvas.NARROW, 0.2)
    figure, panels = canvas.grid(len(parts), columns=2, height=0.19 * most + 0.7, left=1.45)
    for axes, words in zip(panels, parts, strict=True):
        colour = theme.ORANGE if words["class"][0] == record.family.event else theme.BLUE
        axes.barh(range(len(words)), words["estimate"].abs().to_numpy(), 0.7, color=colour)
        labels = [canvas.fit_text(word, 1.3) for word in words["word"]]
        axes.set_yticks(range(len(words)), labels, color=theme.INK)
        axes.tick_params(axis="y", length=0)
        axes.set_ylim(most - 0.5, -0.5)
        scales.tick(axes, y=None)
        canvas.title(axes, event_text(record, language, words["class"][0]))
    return figure
