"""A form in the HTML report that scores one case in the browser, from the description that exports use."""

import datetime as dt
import math
from collections.abc import Iterable
from importlib.resources import files
from typing import Any

import msgspec

from oddsmith.arrays import Floats
from oddsmith.design.bins import Bins
from oddsmith.design.factors import Number, Spline
from oddsmith.design.variables import MISSING_LEVEL
from oddsmith.export.description import Description, describe, trace_calibration, trace_probabilities
from oddsmith.export.graph import Node, apply, topological_order, total
from oddsmith.export.input_columns import InputColumn
from oddsmith.inference.coefficients import is_symmetric
from oddsmith.measures.uncertainty import critical_value
from oddsmith.messages import Language, say
from oddsmith.model.record import Record
from oddsmith.model.scoring.inputs import usual_range
from oddsmith.model.scoring.predictor import Predictor
from oddsmith.model.scoring.recalibration import intercept_shift, widens_intervals
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.report.document import Html, Paragraph, Section
from oddsmith.report.effect_choice import DAY
from oddsmith.report.formats import escape_unprintable, exact, percent

_LEVEL = 0.95
# Beyond these a form is no use, and the page grows too large.
_MOST_FIELDS = 200
_MOST_COEFFICIENTS = 2_500
# An interval needs the whole covariance matrix in the page.
_MOST_FOR_INTERVALS = 150
_MOST_BYTES = 650_000
_WORDS = ("missing", "needed", "unreadable", "far", "new_code", "unscored", "to", "term", "total")


def calculator_section(record: Record, language: Language) -> Section:
    """The report's section with the form or, where there can be none, with the reason."""

    def section(*blocks: Html | Paragraph) -> Section:
        return Section("calculator", say("calculator.title", language), blocks)

    def omission(reason: str) -> Section:
        # The empty markup keeps the section out of Word and Excel, which never have a calculator.
        return section(Paragraph(say(f"calculator.{reason}", language), aside=True), Html(""))

    scorer = Scorer(record)
    if scorer.design.has_text:
        return omission("has_text")
    if len(scorer.design.variables) > _MOST_FIELDS or scorer.coefficients.size > _MOST_COEFFICIENTS:
        return omission("too_large")
    covariance = scorer.covariance if scorer.design.width <= _MOST_FOR_INTERVALS else None
    # Outside a string JSON has no "<", so this leaves nothing that could end the script element.
    data = msgspec.json.encode(_page_data(describe(record), covariance, language)).replace(b"<", rb"\u003c")
    if len(data) > _MOST_BYTES:
        return omission("too_large")
    style = (files("oddsmith.report") / "calculator.css").read_text(encoding="utf-8")
    script = (files("oddsmith.report") / "calculator.js").read_text(encoding="utf-8")
    markup = (
        f'<style>{style}</style><div class="calc"><script type="application/json">{data.decode()}</script>'
        f"<noscript>{say('calculator.no_script', language)}</noscript><script>{script}</script></div>"
    )
    notes = [
        say("calculator.symmetric" if is_symmetric(record) else "calculator.contributions_note", language)
    ]
    if record.equation_labels and (reference := record.family.reference_class(len(record.coefficients))):
        notes.append(say("calculator.against", language, reference=escape_unprintable(reference)))
    if covariance is None and scorer.covariance is not None:
        notes.append(say("calculator.no_interval", language))
    introduction = Paragraph(say("calculator.introduction", language))
    return section(introduction, Html(markup), *(Paragraph(note, aside=True) for note in notes))


def _page_data(description: Description, covariance: Floats | None, language: Language) -> dict[str, Any]:
    scorer = description.scorer
    limits = [] if covariance is None else _trace_interval(description, covariance)
    rows = _contributions(description, language)
    parts = [node for _, row in rows for node in row]
    lists = _Lists()
    nodes, places = _encode_graph(description, [*description.results, *limits, *parts], lists)
    cards = _cards(description, places, language)
    if limits:
        detail = say("calculator.interval", language, level=_LEVEL)
        cards[0] |= {"limits": [places[limit] for limit in limits], "detail": detail}
    headings = scorer.record.equation_labels or [say("calculator.contribution", language)]
    words = {word: say(f"calculator.{word}", language) for word in _WORDS}
    if is_symmetric(scorer.record):
        words["total"] = say("calculator.total.symmetric", language)
    return {
        "nodes": nodes,
        "fields": [_field(scorer, source, lists, language) for source in description.inputs],
        "lists": list(lists),
        "cards": cards,
        "headings": list(map(escape_unprintable, headings)),
        "baseline": {"name": say("calculator.baseline", language), "values": scorer.baseline.tolist()},
        "rows": [{"name": escape_unprintable(name), "nodes": [*map(places.get, row)]} for name, row in rows],
        "words": words,
        "separator": say("list.separator", language),
    }


def _trace_interval(description: Description, covariance: Floats) -> list[Node]:
    """The confidence limits of the event's probability."""
    scorer = description.scorer
    columns: list[Node] = []
    for name, term in description.terms.items():
        columns += term.columns(scorer.averages[scorer.design.spans[name]])
    centred = [column - centre for column, centre in zip(columns, scorer.centre[1:].tolist(), strict=True)]
    triangle = [row[: place + 1] for place, row in enumerate(covariance.tolist())]
    variance = apply("maximum", apply("quadratic", 1.0, *centred, data=triangle), 0.0)
    margin = float(critical_value(_LEVEL, Predictor(scorer).df)) * apply(
        "sqrt", total([variance, *description.blank_variances])
    )
    (log_odds,) = description.log_odds
    record, ends = scorer.record, (log_odds - margin, log_odds + margin)
    limits = [trace_probabilities(record, [end])[0] for end in ends]
    if not widens_intervals(record):
        return limits
    # As in `calibrated_limits`, the interval holds the one that the coefficients alone give.
    plain, shift = msgspec.structs.replace(record, calibration=[]), intercept_shift(record.calibration)
    low, high = (trace_probabilities(plain, [end + shift])[0] for end in ends)
    return [apply("minimum", limits[0], low), apply("maximum", limits[1], high)]


class _Lists(dict[tuple[float, ...], int]):
    """Each distinct list of numbers once, since most columns have the same unseen codes."""

    def place(self, numbers: Iterable[float]) -> int:
        return self.setdefault(tuple(numbers), len(self))


def _encode_graph(
    description: Description, results: list[Node], lists: _Lists
) -> tuple[list[Any], dict[Node, int]]:
    """[operation, places of the operands, data] for each node, or a constant's number; and each one's place.

    The data of an input is its place among the description's inputs.
    """
    inputs = {source.name: place for place, source in enumerate(description.inputs)}
    places = {node: place for place, node in enumerate(topological_order(results))}

    def encode(node: Node) -> Any:
        call = [node.operation, [places[operand] for operand in node.operands]]
        match node.operation:
            case "constant":
                return None if node.is_null else node.data
            case "input":
                return [*call, inputs[node.data.name]]
            case "lookup":
                return [*call, [lists.place(node.data), lists.place(node.data.values())]]
        return call if node.data is None else [*call, node.data]

    return list(map(encode, places)), places


def _cards(description: Description, places: dict[Node, int], language: Language) -> list[dict[str, Any]]:
    """One for each output: the probabilities, the decision and, for a scorecard, the score."""
    record = description.scorer.record
    family = record.family
    outcomes = family.labels or [f"{record.outcome.column} = {family.event}"]
    titles = [say("calculator.probability", language, outcome=escape_unprintable(name)) for name in outcomes]
    cards: list[dict[str, Any]] = [{"title": title} for title in titles]
    labels = list(map(escape_unprintable, family.classes))
    cards.append({"title": say("calculator.decision", language), "labels": labels})
    if family.event is not None:
        cards[-1]["detail"] = say("calculator.threshold", language, threshold=percent(record.threshold.value))
    if record.recipe.scaling:
        cards.append({"title": say("calculator.score", language), "whole": True})
    pairs = zip(cards, description.outputs, strict=True)
    return [card | {"name": output.name, "node": places[output.value]} for card, output in pairs]


def _contributions(description: Description, language: Language) -> list[tuple[str, list[Node]]]:
    rows = list(description.contributions.items())
    log_odds = description.log_odds
    if description.offset:
        rows.append((say("calculator.offset", language), [description.offset] * len(log_odds)))
    if calibration := description.scorer.record.calibration:
        changes = [trace_calibration(equation, calibration) - equation for equation in log_odds]
        rows.append((say("calculator.calibration", language), changes))
    return rows


def _field(scorer: Scorer, source: InputColumn, lists: _Lists, language: Language) -> dict[str, Any]:
    """One control of the form. A list's options hold the very numbers that the description reads."""
    variable = source.variable
    field: dict[str, Any] = {"name": escape_unprintable(variable.name), "optional": source.allows_gaps}
    if variable.role == "category":
        levels = [level for level in variable.level_index if not level == variable.gap_level == MISSING_LEVEL]
        options = [(source.value_of(level), escape_unprintable(level)) for level in levels]
        return field | {"options": [(value, level) for value, level in options if value is not None]}
    if source.kind == "boolean":
        return field | {"options": [(0, "false"), (1, "true")]}
    if variable.low is None or variable.high is None:
        return field | {"start": "0"}
    ends = float(variable.low), float(variable.high)
    start = _typical_value(scorer, variable.name, sum(ends) / 2)
    if source.kind == "date":
        low, high = (f"{_moment(end):%Y-%m-%d}" for end in ends)
        if any(end % DAY for end in ends):
            field |= {"type": "datetime-local", "start": _moment(start).isoformat(timespec="seconds")}
        else:
            field |= {"type": "date", "start": _moment(start).date().isoformat()}
    else:
        is_whole = all(end.is_integer() for end in ends)
        digits = 0 if is_whole else 2 - math.floor(math.log10(ends[1] - ends[0] or 1))
        low, high = (exact(round(end, digits + 1)) for end in ends)
        field["start"] = repr(round(float(start), digits)).removesuffix(".0")
    hint = say("calculator.range", language, low=low, high=high)
    codes = [(variable.number_text(code), code) for code in variable.codes]
    if codes:
        hint = say("calculator.codes", language, range=hint, codes=[name for name, _ in codes])
    return field | {
        "hint": hint,
        "usual": usual_range(variable),
        "codes": codes,
        "unseen": lists.place(variable.unseen_codes),
    }


def _typical_value(scorer: Scorer, column: str, otherwise: float) -> float:
    """The training mean or the middle cut, where the model holds one."""
    for term in scorer.design.terms:
        first = term.factors[0]
        if len(term.factors) == 1 and first.column == column:
            if isinstance(first, Number | Spline) and first.function is None:
                return float(scorer.averages[scorer.design.spans[term.name].start])
            if isinstance(first, Bins) and first.cuts:
                return first.cuts[len(first.cuts) // 2]
    return otherwise


def _moment(seconds: float) -> dt.datetime:
    return dt.datetime(1970, 1, 1) + dt.timedelta(seconds=seconds)
