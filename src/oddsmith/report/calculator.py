"""A form in the HTML report that scores one case in the browser, from the description that exports use."""

from functools import partial
from importlib.resources import files
from typing import Any, TypeAlias

import msgspec
import numpy as np

from oddsmith.arrays import Floats
from oddsmith.export.description import (
    Description,
    describe,
    offset_points,
    trace_calibration,
    trace_probabilities,
)
from oddsmith.export.graph import Node, apply, topological_order, total
from oddsmith.inference.coefficients import is_symmetric
from oddsmith.measures.uncertainty import critical_value
from oddsmith.messages import Language, say
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.model.scoring.points import points_of
from oddsmith.model.scoring.predictor import Predictor
from oddsmith.model.scoring.recalibration import intercept_shift, population_shift, widens_intervals
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.model.scoring.wald_limits import has_skewed_limits, skewed_limits
from oddsmith.report.calculator_fields import SharedLists, form_fields
from oddsmith.report.calculator_reasons import reason_data
from oddsmith.report.document import Html, Paragraph, Section
from oddsmith.report.formats import escape_unprintable, percent

_LEVEL = 0.95
# Beyond these a form is no use, and the page grows too large.
_MOST_FIELDS = 200
_MOST_COEFFICIENTS = 2_500
# An interval needs the whole covariance matrix in the page.
_MOST_FOR_INTERVALS = 150
_MOST_BYTES = 650_000
_FORM_WORDS = (
    "missing",
    "choose",
    "clear",
    "begin",
    "waiting",
    "unreadable",
    "far",
    "impossible",
    "new_code",
)
_RESULT_WORDS = ("doubt", "unscored", "reasons", "no_reasons", "arithmetic", "to", "term")

_TableLines: TypeAlias = list[tuple[str, list[Node]]]


def calculator_section(record: Record, language: Language, fitted: FitResult | None = None) -> Section:
    """The report's section with the form or, where there can be none, with the reason.

    With `fitted`, a number that took few values in its rows is chosen from a list.
    """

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
    has_intervals = scorer.covariance is not None and scorer.design.width <= _MOST_FOR_INTERVALS
    covariance = np.asarray(scorer.covariance) if has_intervals else None
    # Outside a string JSON has no "<", so this leaves nothing that could end the script element.
    data = msgspec.json.encode(_page_data(describe(record), fitted, covariance, language)).replace(
        b"<", rb"\u003c"
    )
    if len(data) > _MOST_BYTES:
        return omission("too_large")
    style = (files("oddsmith.report") / "calculator.css").read_text(encoding="utf-8")
    script = (files("oddsmith.report") / "calculator.js").read_text(encoding="utf-8")
    markup = (
        f'<style>{style}</style><div class="calc"><script type="application/json">{data.decode()}</script>'
        f"<noscript>{say('calculator.no_script', language)}</noscript><script>{script}</script></div>"
    )
    blocks: list[Html | Paragraph] = [Paragraph(say("calculator.introduction", language)), Html(markup)]
    if covariance is None and scorer.covariance is not None:
        blocks.append(Paragraph(say("calculator.no_interval", language), aside=True))
    return section(*blocks)


def _page_data(
    description: Description, fitted: FitResult | None, covariance: Floats | None, language: Language
) -> dict[str, Any]:
    limits = [] if covariance is None else _trace_interval(description, covariance)
    is_card = description.scorer.record.recipe.scaling
    table, rows = (_points_table if is_card else _log_odds_table)(description, language)
    parts = [node for _, row in rows for node in row]
    lists = SharedLists()
    nodes, places = _encode_graph(description, [*description.results, *limits, *parts], lists)
    cards = _cards(description, places, language)
    if limits:
        detail = say("calculator.interval", language, level=_LEVEL)
        cards[0] |= {"limits": [places[limit] for limit in limits], "detail": detail}
    return table | {
        "nodes": nodes,
        "fields": form_fields(description, fitted, lists, language),
        "lists": list(lists),
        "cards": cards,
        "rows": [{"name": escape_unprintable(name), "nodes": [*map(places.get, row)]} for name, row in rows],
        "reasons": reason_data(description, places, language),
        "words": {word: say(f"calculator.{word}", language) for word in (*_FORM_WORDS, *_RESULT_WORDS)},
        "separator": say("list.separator", language),
    }


def _points_table(description: Description, language: Language) -> tuple[dict[str, Any], _TableLines]:
    points = points_of(description.scorer.record)
    rows = [(name, [node]) for name, node in description.points.items()]
    if description.offset:
        rows.append((say("calculator.offset", language), [offset_points(points, description.offset)]))
    table = {
        "inPoints": True,
        "headings": [say("calculator.points", language)],
        "baseline": {"name": say("calculator.base_points", language), "values": [points.base]},
        "total": say("calculator.score", language),
        "notes": [],
    }
    return table, rows


def _log_odds_table(description: Description, language: Language) -> tuple[dict[str, Any], _TableLines]:
    record = description.scorer.record
    notes = [
        say("calculator.symmetric" if is_symmetric(record) else "calculator.contributions_note", language)
    ]
    if record.equation_labels and (reference := record.family.reference_class(len(record.coefficients))):
        notes.append(say("calculator.against", language, reference=escape_unprintable(reference)))
    headings = record.equation_labels or [say("calculator.contribution", language)]
    baseline = description.scorer.baseline + population_shift(record.calibration)
    table = {
        "headings": list(map(escape_unprintable, headings)),
        "baseline": {"name": say("calculator.average_case", language), "values": baseline.tolist()},
        "total": say("calculator.total.symmetric" if is_symmetric(record) else "calculator.total", language),
        "notes": notes,
    }
    return table, _contributions(description, language)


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
    plain, shift = msgspec.structs.replace(record, calibration=[]), intercept_shift(record.calibration)
    if has_skewed_limits(record):
        ends = skewed_limits(
            log_odds, trace_probabilities(plain, [log_odds])[0], margin, partial(apply, "sqrt")
        )
    limits = [trace_probabilities(record, [end])[0] for end in ends]
    if not widens_intervals(record):
        return limits
    # As in `calibrated_limits`, the interval holds the one that the coefficients alone give.
    low, high = (trace_probabilities(plain, [end + shift])[0] for end in ends)
    return [apply("minimum", limits[0], low), apply("maximum", limits[1], high)]


def _encode_graph(
    description: Description, results: list[Node], lists: SharedLists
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
    if (cutoff := record.threshold.cutoff) is not None:
        cards[-1]["detail"] = say("calculator.cutoff", language, cutoff=cutoff)
    elif family.event is not None:
        cards[-1]["detail"] = say("calculator.threshold", language, threshold=percent(record.threshold.value))
    if record.recipe.scaling:
        cards.append({"title": say("calculator.score", language), "whole": True})
    pairs = zip(cards, description.outputs, strict=True)
    return [card | {"name": output.name, "node": places[output.value]} for card, output in pairs]


def _contributions(description: Description, language: Language) -> _TableLines:
    rows = list(description.contributions.items())
    log_odds = description.log_odds
    if description.offset:
        rows.append((say("calculator.offset", language), [description.offset] * len(log_odds)))
    calibration = description.scorer.record.calibration
    shift = population_shift(calibration)
    if len(calibration) > (1 if shift else 0):
        changes = [trace_calibration(equation, calibration) - equation - shift for equation in log_odds]
        rows.append((say("calculator.calibration", language), changes))
    return rows
