"""The nomogram: a ruler of points for each predictor, and one from their total to the probability."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.terms import Term
from oddsmith.design.variables import Variable
from oddsmith.errors import OddsmithError
from oddsmith.inference.effects.predictors import Setting, as_column
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.model.scoring.value_text import value_text
from oddsmith.report.charts import canvas, scales, theme
from oddsmith.report.charts.theme import Figure
from oddsmith.report.document import Chart
from oddsmith.report.typesetting import Typesetter
from oddsmith.studies.column_groups import few_values

MOST_RULERS = 30
_POINTS = 100
# A baseline counts the two values, and what is below and above them.
_RANGES_OF_A_FLAG = 4
_CURVE_STEPS, _TICKS, _PARTNER_TICKS = 400, 10, 3
_RISKS = (0.5, 0.1, 0.9, 0.3, 0.7, 0.01, 0.99, 0.05, 0.95, 0.2, 0.8, 0.4, 0.6, 0.001, 0.999, 0.02, 0.005)
# In inches.
_WIDTH, _ROW, _WIDEST_NAME, _RIGHT, _TICK, _LINE = 7.6, 0.46, 2.3, 0.55, 0.045, 0.125
_TICK_FONT = theme.FONT_SIZE - 1.5


class Ruler(NamedTuple):
    """Labels at their points, on a line between `ends`. Every level is labelled, but a number's ticks may give way."""

    name: str
    marks: list[tuple[float, str]]
    ends: tuple[float, float]
    needs_every_label: bool = False


@dataclass(frozen=True)
class Nomogram:
    """A case's log-odds, before calibration, are `origin` plus its total points times `per_point`."""

    rulers: list[Ruler]
    origin: float
    per_point: float
    most_points: float


def nomogram_chart(record: Record, fitted: FitResult | None, words: Typesetter) -> Chart:
    """Without the rows, only a number from 0 to 1 that the baseline counts by value is known to be a flag."""
    listed = few_values(record.design, fitted.sample) if fitted else _flags(record)
    rule = nomogram(record, words, listed)
    has_choices = any("\n" in ruler.name for ruler in rule.rulers)
    caption = words.sentences(
        words.say("nomogram.caption"), words.say("nomogram.choices") if has_choices else ""
    )
    outcome = words.outcome(record)
    return Chart(
        words.say("nomogram.title", outcome=outcome), partial(_draw, record, rule, words, outcome), caption
    )


def _flags(record: Record) -> dict[str, list[float]]:
    summaries = record.baseline.columns if record.baseline else {}
    return {
        name: [0.0, 1.0]
        for name, variable in record.design.variables.items()
        if (variable.low, variable.high) == (0, 1)
        and name in summaries
        and summaries[name].by_value
        and summaries[name].ordinary == _RANGES_OF_A_FLAG
    }


def nomogram(record: Record, words: Typesetter, discrete: Mapping[str, Sequence[float]]) -> Nomogram:
    """Predictors that interact share their rulers, of which there is one for each setting of all but the first."""
    scorer = Scorer(record, as_fitted=True)
    design = scorer.design
    if record.family.event is None or not record.family.supports("absolute_risk"):
        raise OddsmithError("no_absolute_risk")
    if design.has_text or record.recipe.binning or design.offset or record.groups is not None:
        raise OddsmithError("no_nomogram")
    groups = [list(_rulers(scorer, terms, words, discrete)) for terms in _interacting(design.terms)]
    ranges = [
        (min(ruler.ends[0] for ruler in group), max(ruler.ends[1] for ruler in group)) for group in groups
    ]
    widest = max((high - low for low, high in ranges), default=0.0)
    if not widest > 0:
        raise OddsmithError("no_nomogram")
    per_point, rulers = widest / _POINTS, []
    for group, (low, high) in zip(groups, ranges, strict=True):
        for ruler in group if high > low else ():
            marks = [((value - low) / per_point, label) for value, label in ruler.marks]
            start, end = ((value - low) / per_point for value in ruler.ends)
            rulers.append(ruler._replace(marks=marks, ends=(start, end)))
    if len(rulers) > MOST_RULERS:
        raise OddsmithError("nomogram_too_large", most=MOST_RULERS)
    origin = float(scorer.baseline[0]) + sum(low for low, _ in ranges)
    if record.blanks:
        # What scoring adds to a row that has no blank.
        shifts = record.blanks.columns.values()
        origin += record.blanks.intercept[0] - sum(shift.share * shift.log_odds[0] for shift in shifts)
    return Nomogram(rulers, origin, per_point, sum(high - low for low, high in ranges) / per_point)


def _interacting(terms: Sequence[Term]) -> list[list[Term]]:
    groups: list[list[Term]] = []
    for term in terms:
        linked = [group for group in groups if any({*term.columns} & {*other.columns} for other in group)]
        place = groups.index(linked[0]) if linked else len(groups)
        groups = [group for group in groups if group not in linked]
        groups.insert(place, [*itertools.chain(*linked), term])
    return groups


def _rulers(
    scorer: Scorer, terms: list[Term], words: Typesetter, discrete: Mapping[str, Sequence[float]]
) -> Iterator[Ruler]:
    """In log-odds."""
    variables = [
        scorer.design.variables[name]
        for name in dict.fromkeys(name for term in terms for name in term.columns)
    ]
    listed: dict[str, Sequence[Setting]] = {
        found.name: found.levels or discrete.get(found.name, ()) for found in variables
    }
    main = max(variables, key=lambda found: len(listed[found.name]) or math.inf)
    partners = [found for found in variables if found is not main]
    choices = [
        [*(listed[found.name] or _ticks(found, _PARTNER_TICKS)), *found.indicated] for found in partners
    ]
    if math.prod(map(len, choices)) > MOST_RULERS:
        raise OddsmithError("nomogram_too_large", most=MOST_RULERS)

    def log_odds(values: Sequence[Setting], held: Sequence[Setting]) -> Floats:
        settings = {
            name: [_any_value(other)] * len(values) for name, other in scorer.design.variables.items()
        }
        settings |= {found.name: [value] * len(values) for found, value in zip(partners, held, strict=True)}
        settings[main.name] = list(values)
        columns = {
            name: as_column(scorer.design.variables[name], column) for name, column in settings.items()
        }
        shares = [share[0] for term, share in scorer.contributions(columns, len(values)) if term in terms]
        return np.asarray(np.sum(shares, axis=0))

    def label(variable: Variable, value: Setting) -> str:
        is_number = not isinstance(value, str) and variable.type.kind == "number"
        return words.level_name(
            variable.name, scales.plain(float(value)) if is_number else value_text(variable, value)
        )

    for held in itertools.product(*choices):
        where = [
            f"{words.name(found.name)} = {label(found, value)}"
            for found, value in zip(partners, held, strict=True)
        ]
        name = "\n".join(
            [words.heading(main.name), *([words.say("where", settings=words.listed(where))] if where else [])]
        )
        if not listed[main.name]:
            grid = np.linspace(main.low or 0.0, main.high or 0.0, _CURVE_STEPS)
            curve = log_odds(grid.tolist(), held)
            stretches = _monotone_stretches(curve)
            for first, last in stretches:
                ticks = _ticks(main, _TICKS, (grid[first], grid[last]))
                marks = [
                    (float(at), label(main, tick))
                    for tick, at in zip(ticks, log_odds(ticks, held), strict=True)
                ]
                low, high = sorted((float(curve[first]), float(curve[last])))
                ends = (value_text(main, float(grid[place]), 3) for place in (first, last))
                yield Ruler(f"{name}\n{words.span(*ends)}" if stretches[1:] else name, marks, (low, high))
        if singles := [*listed[main.name], *main.indicated]:
            at = log_odds(singles, held)
            marks = [(float(value), label(main, single)) for value, single in zip(at, singles, strict=True)]
            title = name if listed[main.name] else words.say("bracket", main=name, aside=words.say("codes"))
            yield Ruler(title, marks, (float(at.min()), float(at.max())), needs_every_label=True)


def _any_value(variable: Variable) -> Setting:
    return variable.levels[0] if variable.levels else variable.low or 0.0


def _ticks(variable: Variable, count: int, ends: tuple[float, float] | None = None) -> list[float]:
    low, high = ends or (variable.low or 0.0, variable.high or 0.0)
    is_whole = float(variable.low or 0).is_integer() and float(variable.high or 0).is_integer()
    ticks = scales.round_values((low, high), count, is_whole and high - low > 1)
    return [tick for tick in ticks if tick not in variable.codes] or [low, high]


def _monotone_stretches(curve: Floats) -> list[tuple[int, int]]:
    """A curve that turns would double back over its own ruler, so each stretch gets one."""
    signs = np.sign(np.diff(curve).round(12))
    moving = np.flatnonzero(signs)
    turns = moving[1:][np.diff(signs[moving]) != 0]
    return list(itertools.pairwise([0, *turns.tolist(), len(curve) - 1]))


def _draw(record: Record, chart: Nomogram, words: Typesetter, outcome: str) -> Figure:
    totals = np.linspace(0, chart.most_points, 4 * _CURVE_STEPS)
    risks = Scorer(record).probabilities((chart.origin + chart.per_point * totals)[None])[0]
    # Totals that are all but certain of the event would only squash the rest of the scale.
    stop = min(len(totals) - 1, int(1.1 * risks.searchsorted(max(_RISKS))) + 1)
    to_ruler = _POINTS / totals[stop]
    at_risks = [
        (to_ruler * float(np.interp(risk, risks, totals)), f"{risk:g}")
        for risk in _RISKS
        if risks[0] <= risk <= risks[-1]
    ]
    at_totals = [
        (to_ruler * total, scales.plain(total)) for total in scales.round_values((0, totals[stop]), 14)
    ]
    spanned = [place for place, _ in at_risks] or [0.0]
    rulers = [
        Ruler(
            words.say("points"), [(point, str(point)) for point in range(0, _POINTS + 1, 10)], (0, _POINTS)
        ),
        *chart.rulers,
        Ruler(words.say("total_points"), at_totals, (0, _POINTS)),
        Ruler(words.say("probability_of", outcome=outcome), at_risks, (min(spanned), max(spanned))),
    ]
    lines = [line for ruler in rulers for line in ruler.name.split("\n")]
    overhangs = [canvas.text_width(text) / 2 for ruler in rulers for point, text in ruler.marks if point < 10]
    width = canvas.width_or(_WIDTH)
    widest_name, right = _WIDEST_NAME * width / _WIDTH, min(_RIGHT, _RIGHT * width / _WIDTH)
    left = min(widest_name, max(map(canvas.text_width, lines))) + 0.1 + min(0.6, width / 8, max(overhangs))
    inch = (width - left - right) / _POINTS
    placed = [list(_place_labels(ruler, inch)) for ruler in rulers]
    heights = [
        max(
            _ROW + _LINE * max(0, max((tier for *_, tier in labels), default=0) - 1),
            _LINE * (2 + ruler.name.count("\n")),
        )
        for ruler, labels in zip(rulers, placed, strict=True)
    ]
    figure = canvas.blank_figure(width, sum(heights) + 0.1)
    axes = canvas.add_axes(figure, 0, 0, width, sum(heights) + 0.1)
    axes.set(xlim=(0, width), ylim=(sum(heights) + 0.1, 0))
    axes.set_axis_off()
    strokes: list[Any] = []
    for ruler, labels, top, height in zip(
        rulers, placed, itertools.accumulate(heights, initial=0.05), heights, strict=False
    ):
        y = top + height / 2
        name = "\n".join(canvas.fit_text(line, widest_name) for line in ruler.name.split("\n"))
        axes.text(0.04, y, name, va="center", linespacing=1.1)
        strokes += [(left + inch * end, y) for end in ruler.ends] + [(np.nan, np.nan)]
        for point, text, tier in labels:
            x, side, reach = left + inch * point, 1 if tier % 2 else -1, _TICK + _LINE * (tier // 2)
            strokes += [(x, y), (x, y + side * reach), (np.nan, np.nan)]
            middle = min(x, width - 0.45 * canvas.text_width(text))
            axes.text(middle, y + side * (reach + _LINE / 2), text, ha="center", va="center", size=_TICK_FONT)
    axes.plot(*np.array(strokes).T, color=theme.INK, linewidth=0.7)
    return figure


def _place_labels(ruler: Ruler, inch: float) -> Iterator[tuple[float, str, int]]:
    """Each label's tier: 0 above the line, 1 below, and so on outward. A number with no room is left out."""
    taken: list[list[tuple[float, float]]] = [
        [] for _ in range(len(ruler.marks) if ruler.needs_every_label else 2)
    ]
    marks = (
        ruler.marks
        if ruler.needs_every_label
        else [*ruler.marks[:1], *ruler.marks[1:][-1:], *ruler.marks[1:-1]]
    )
    for point, label in marks:
        text = canvas.fit_text(label, 1.7)
        half = canvas.text_width(text) * _TICK_FONT / theme.FONT_SIZE / 2 + 0.02
        low, high = inch * point - half, inch * point + half
        for tier, spans in enumerate(taken):
            if all(high < start or end < low for start, end in spans):
                spans.append((low, high))
                yield point, text, tier
                break
