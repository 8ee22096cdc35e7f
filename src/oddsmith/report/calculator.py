"""A form in the HTML report that scores one case in the browser, from the description that exports use."""

import datetime as dt
import math
from importlib.resources import files
from typing import Any

import msgspec

from oddsmith.design.bins import Bins
from oddsmith.design.factors import Number, Spline
from oddsmith.export.description import Description, calibrate, describe
from oddsmith.export.graph import Node
from oddsmith.export.input_columns import Input
from oddsmith.export.interactive import encoded, interval
from oddsmith.messages import Language, say
from oddsmith.model.record import Record
from oddsmith.model.scoring.inputs import usual_range
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.report.document import Html, Paragraph, Section
from oddsmith.report.formats import exact, percent, visible

_LEVEL = 0.95
_MOST_FIELDS = 200
_MOST_COEFFICIENTS = 2_500
# An interval needs the whole covariance matrix in the page.
_MOST_FOR_INTERVALS = 150
_MOST_BYTES = 650_000
_WORDS = ("missing", "needed", "unreadable", "far", "unscored", "to", "term", "total")


def calculator_section(record: Record, language: Language) -> Section:
    """Where there can be no calculator, the section says why."""

    def section(*blocks: Html | Paragraph) -> Section:
        return Section("calculator", say("calculator.title", language), blocks)

    def left_out(reason: str) -> Section:
        # The empty markup keeps the section out of Word and Excel, which never have a calculator.
        return section(Paragraph(say(f"calculator.{reason}", language), aside=True), Html(""))

    scorer = Scorer(record)
    if scorer.design.has_text:
        return left_out("has_text")
    if len(scorer.design.variables) > _MOST_FIELDS or scorer.coefficients.size > _MOST_COEFFICIENTS:
        return left_out("too_large")
    has_interval = scorer.covariance is not None and scorer.design.width <= _MOST_FOR_INTERVALS
    # Outside a string JSON has no "<", so this leaves nothing that could end the script element.
    data = msgspec.json.encode(_data(describe(record), has_interval, language)).replace(b"<", rb"\u003c")
    if len(data) > _MOST_BYTES:
        return left_out("too_large")
    style, script = (
        (files("oddsmith.report") / f"calculator.{kind}").read_text(encoding="utf-8")
        for kind in ("css", "js")
    )
    markup = (
        f'<style>{style}</style><div class="calc"><script type="application/json">{data.decode()}</script>'
        f"<noscript>{say('calculator.no_script', language)}</noscript><script>{script}</script></div>"
    )
    notes = [say("calculator.contributions_note", language)]
    if record.outcome.link != "binary" and record.equations != record.outcome.classes:
        notes.append(say("calculator.against", language, reference=record.outcome.classes[0]))
    if scorer.covariance is not None and not has_interval:
        notes.append(say("calculator.no_interval", language))
    introduction = Paragraph(say("calculator.introduction", language))
    return section(introduction, Html(markup), *(Paragraph(note, aside=True) for note in notes))


def _data(description: Description, has_interval: bool, language: Language) -> dict[str, Any]:
    scorer, record = description.scorer, description.scorer.record
    limits = interval(description, _LEVEL) if has_interval else []
    rows = _contributions(description, language)
    parts = [own for _, row in rows for own in row]
    nodes, places = encoded(description, [*description.results, *limits, *parts])
    cards = _cards(description, places, language)
    if limits:
        detail = say("calculator.interval", language, level=_LEVEL)
        cards[0] |= {"limits": [places[own] for own in limits], "detail": detail}
    is_binary = record.outcome.link == "binary"
    headings = [say("calculator.contribution", language)] if is_binary else record.equations
    return {
        "nodes": nodes,
        "fields": [_field(scorer, source, language) for source in description.inputs],
        "cards": cards,
        "headings": list(map(visible, headings)),
        "baseline": {"name": say("calculator.baseline", language), "values": scorer.baseline.tolist()},
        "rows": [{"name": visible(name), "nodes": [places[own] for own in row]} for name, row in rows],
        "words": {word: say(f"calculator.{word}", language) for word in _WORDS},
    }


def _cards(description: Description, places: dict[Node, int], language: Language) -> list[dict[str, Any]]:
    """One for each output: the probabilities, the decision and, for a scorecard, the score."""
    record = description.scorer.record
    outcome, classes = record.outcome, list(map(visible, record.outcome.classes))
    decision: dict[str, Any] = {"title": say("calculator.decision", language), "labels": classes}
    if outcome.link == "binary":
        decision["detail"] = say("calculator.threshold", language, threshold=percent(record.threshold.value))
        classes = [visible(f"{outcome.column} = {outcome.event}")]
    cards: list[dict[str, Any]] = [
        {"title": say("calculator.probability", language, outcome=own)} for own in classes
    ]
    cards += [decision, {"title": say("calculator.score", language), "whole": True}]
    return [
        card | {"name": output.name, "node": places[output.value]}
        for card, output in zip(cards, description.outputs, strict=False)
    ]


def _contributions(description: Description, language: Language) -> list[tuple[str, list[Node]]]:
    rows, log_odds = list(description.contributions.items()), description.log_odds
    if description.offset:
        rows.append((say("calculator.offset", language), [description.offset] * len(log_odds)))
    if calibration := description.scorer.record.calibration:
        change = calibrate(log_odds[0], calibration) - log_odds[0]
        rows.append((say("calculator.calibration", language), [change]))
    return rows


def _field(scorer: Scorer, source: Input, language: Language) -> dict[str, Any]:
    """A list's options hold the very numbers that the description reads."""
    variable = source.variable
    field: dict[str, Any] = {"name": visible(variable.name), "optional": source.allows_gaps}
    if variable.role == "category":
        names = list(variable.level_index)
        options = [(value, visible(name)) for name in names if (value := source.value_of(name)) is not None]
        return field | {"options": options}
    if source.kind == "boolean":
        return field | {"options": [(0, "false"), (1, "true")]}
    if variable.low is None or variable.high is None:
        return field | {"start": "0"}
    ends, start = (float(variable.low), float(variable.high)), _typical(scorer, source)
    if source.kind == "date":
        low, high = (f"{_moment(own):%Y-%m-%d}" for own in ends)
        kind, length = ("datetime-local", 19) if any(own % 86_400 for own in ends) else ("date", 10)
        field |= {"type": kind, "start": _moment(start).isoformat()[:length]}
    else:
        is_whole = all(own.is_integer() for own in ends)
        digits = 0 if is_whole else 2 - math.floor(math.log10(ends[1] - ends[0] or 1))
        low, high = (exact(round(own, digits + 1)) for own in ends)
        field["start"] = repr(round(float(start), digits)).removesuffix(".0")
    hint = say("calculator.range", language, low=low, high=high)
    return field | {"hint": hint, "usual": usual_range(variable)}


def _typical(scorer: Scorer, source: Input) -> float:
    """The training mean where the model holds it, and otherwise the middle of the range."""
    variable = source.variable
    assert variable.low is not None and variable.high is not None
    for term in scorer.design.terms:
        first = term.factors[0]
        if len(term.factors) == 1 and first.column == variable.name:
            if isinstance(first, Number | Spline) and first.function is None:
                return float(scorer.averages[scorer.design.spans[term.name].start])
            if isinstance(first, Bins) and first.cuts:
                return first.cuts[len(first.cuts) // 2]
    return (variable.low + variable.high) / 2


def _moment(seconds: float) -> dt.datetime:
    return dt.datetime(1970, 1, 1) + dt.timedelta(seconds=seconds)
