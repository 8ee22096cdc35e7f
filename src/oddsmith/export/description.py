"""The one description of how a model scores a row, from which every export is written."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.design.factors import LARGEST
from oddsmith.errors import OddsmithError
from oddsmith.export.graph import LOWEST_EXPONENT, Node, apply, as_node, choose, step_function, total, within
from oddsmith.export.input_columns import InputColumn
from oddsmith.export.tracing import NEGLIGIBLE_EXPONENT, TermNodes, Tracer
from oddsmith.families.family import Arithmetic
from oddsmith.measures.calibrators import Calibrator, Isotonic
from oddsmith.model.blanks import BlankShift
from oddsmith.model.record import Record
from oddsmith.model.scoring.points import Points, points_of
from oddsmith.model.scoring.predictor import Predictor
from oddsmith.model.scoring.scorer import Scorer

# Databases limit the columns of a query, so beyond this many the terms are not steps of their own.
_MOST_NAMED_TERMS = 400
# A threshold that was searched for is some rows' very probability, and rounding must not put them below it.
_THRESHOLD_SLACK = 1e-12
# Doubles hold every whole number up to this.
_MOST_POINTS = 1e15


@dataclass(frozen=True)
class Output:
    """A column of results. With `labels`, the value is a place among them."""

    name: str
    value: Node
    labels: list[Any] | None = None
    is_whole: bool = False


@dataclass(frozen=True)
class Description:
    """A model as one graph, from its input columns to its outputs.

    Attributes:
        contributions: By term, for each equation.
        log_odds: For each equation, with the offset and any group's effect, but before calibration.
        blank_variances: What the log-odds for each column's being blank add to a row's variance.
        points: A scorecard's, by column.
    """

    scorer: Scorer
    inputs: list[InputColumn]
    outputs: list[Output]
    terms: dict[str, TermNodes]
    contributions: dict[str, list[Node]]
    offset: Node | None
    log_odds: list[Node]
    blank_variances: list[Node]
    points: dict[str, Node]

    @property
    def results(self) -> list[Node]:
        return [output.value for output in self.outputs]


def describe(record: Record) -> Description:
    scorer = Scorer(record)
    design = scorer.design
    for term in design.terms:
        if term.is_text:
            raise OddsmithError("export_free_text", column=term.name)
    tracer = Tracer(design)
    terms = {term.name: tracer.trace(term) for term in design.terms}
    contributions = {name: _contributions(scorer, tracer, name, term) for name, term in terms.items()}
    parts = list(contributions.values())
    offset = None
    if design.offset:
        usable = within(tracer.columns[design.offset.name].value, LARGEST)
        offset = apply("flush", usable, data=10.0**NEGLIGIBLE_EXPONENT).with_name("x_offset")
        parts.append([offset] * len(scorer.baseline))
    log_odds = [total(addends).with_name("log_odds") for addends in zip(scorer.baseline, *parts, strict=True)]
    if record.groups is not None:
        final = _in_group(record, tracer, log_odds[0])
        contributions[str(record.recipe.random_intercept)], log_odds = [final - log_odds[0]], [final]
    probabilities = [value.with_name("p") for value in trace_probabilities(record, log_odds)]
    outputs = list(map(Output, record.family.probability_columns, probabilities))
    score, earned = _score(points_of(record), tracer, offset) if record.recipe.scaling else (None, {})
    if record.family.supports("absolute_risk"):
        decision = trace_decision(record, probabilities, score).with_name("decided")
        outputs.append(Output("decision", decision, Predictor(scorer).classes.to_list()))
    if score:
        outputs.append(Output("score", score, is_whole=True))
    inputs = [column.input for column in tracer.columns.values()]
    return Description(
        scorer,
        inputs,
        outputs,
        terms,
        contributions,
        offset,
        log_odds,
        _blank_variances(scorer, tracer),
        earned,
    )


def _contributions(scorer: Scorer, tracer: Tracer, name: str, term: TermNodes) -> list[Node]:
    span = scorer.design.spans[name]
    values = [term.contribution(slopes, scorer.averages[span]) for slopes in scorer.coefficients[:, span]]
    for column, shift in scorer.blank_shifts.get(name, {}).items():
        blank = _centred_blank(tracer, column, shift)
        values = [value + log_odds * blank for value, log_odds in zip(values, shift.log_odds, strict=True)]
    is_few = len(values) * len(scorer.design.terms) <= _MOST_NAMED_TERMS
    return [value.with_name(f"term_{name}") for value in values] if is_few else values


def _in_group(record: Record, tracer: Tracer, log_odds: Node) -> Node:
    """As `Scorer.in_groups`."""
    assert record.groups is not None and record.design.group is not None
    effect = tracer.columns[record.design.group.name].by_level(record.groups.effects.tolist())
    (average,) = record.family.over_groups([log_odds], _NodeArithmetic())
    # Times zero, a missing score stays missing whatever `minimum` made of it.
    return choose([(apply("is_missing", effect), average + 0.0 * log_odds)], log_odds + effect).with_name(
        "in_group"
    )


def _centred_blank(tracer: Tracer, column: str, shift: BlankShift) -> Node:
    return choose([(tracer.columns[column].is_gap, 1 - shift.share)], -shift.share)


def _blank_variances(scorer: Scorer, tracer: Tracer) -> list[Node]:
    shifts = [item for by_column in scorer.blank_shifts.values() for item in by_column.items()]
    blanks = [(shift, _centred_blank(tracer, column, shift)) for column, shift in shifts]
    return [shift.variances[0] * blank * blank for shift, blank in blanks]


def trace_decision(record: Record, probabilities: list[Node], score: Node | None) -> Node:
    """The place of the class that is decided: by the threshold where there is an event, or else the likeliest."""
    if record.family.event is None:
        highest = apply("maximum", *probabilities)
        return choose([(apply("at_most", highest, p), place) for place, p in enumerate(probabilities)])
    if score and (cutoff := record.threshold.cutoff) is not None:
        return step_function(score, [cutoff], [1, 0])
    threshold = record.threshold.value
    if record.threshold.rule in ("recall", "precision", "youden"):
        threshold *= 1 - _THRESHOLD_SLACK
    return step_function(probabilities[0], [threshold], [0, 1])


def _score(points: Points, tracer: Tracer, offset: Node | None) -> tuple[Node, dict[str, Node]]:
    """The whole, and each column's part."""
    earned = {}
    for card_column in points.columns:
        variable, bins = card_column.variable, card_column.bins
        column = tracer.columns[variable.name]
        is_average = variable.had_gaps and not bins.has_missing_bin
        gap = [(column.is_gap, card_column.unknown)] if is_average else []
        earned[variable.name] = choose(gap, column.by_bin(bins, card_column.points))
    parts = [*earned.values(), *([offset_points(points, offset)] if offset else [])]
    return total([points.base, *parts]).with_name("points"), earned


def offset_points(points: Points, offset: Node) -> Node:
    return apply("floor", within(points.per_offset * offset + 0.5, _MOST_POINTS))


class _NodeArithmetic(Arithmetic):
    """On a list with a node for each equation. No exponential can overflow or underflow."""

    def expit(self, log_odds: list[Node]) -> list[Node]:
        low, high = LOWEST_EXPONENT, -LOWEST_EXPONENT
        safe = (choose([(apply("less", x, low), low), (apply("less", high, x), high)], x) for x in log_odds)
        return [1.0 / (1.0 + apply("exp", -1.0 * x)) for x in safe]

    def log_expit(self, log_odds: list[Node]) -> list[Node]:
        tails = [apply("log", 1.0 + _exp_of_negative(-1.0 * apply("abs", x))) for x in log_odds]
        return [apply("minimum", x, 0.0) - tail for x, tail in zip(log_odds, tails, strict=True)]

    def with_reference(self, log_odds: list[Node]) -> list[Node]:
        return [as_node(0.0), *log_odds]

    def softmax(self, scores: list[Node]) -> list[Node]:
        highest = apply("maximum", *scores)
        weights = [_exp_of_negative(score - highest) for score in scores]
        denominator = total(weights)
        return [weight / denominator for weight in weights]

    def exp(self, log_odds: list[Node]) -> list[Node]:
        high = -LOWEST_EXPONENT
        return [_exp_of_negative(choose([(apply("less", high, x), high)], x)) for x in log_odds]

    def stack(self, rows: list[Node]) -> list[Node]:
        return rows

    def abs(self, row: Node) -> Node:
        return apply("abs", row)

    def log(self, row: Node) -> Node:
        return apply("log", row)

    def with_sign(self, size: Node, like: Node) -> Node:
        return choose([(apply("less", like, 0.0), -1.0 * size)], size)

    def total(self, rows: Iterable[Node]) -> Node:
        return total(list(rows))


def trace_probabilities(record: Record, log_odds: list[Node]) -> list[Node]:
    """A node for each of the family's `probability_columns`, from one for each equation."""
    calibrated = [trace_calibration(equation, record.calibration) for equation in log_odds]
    return list(record.family.probabilities(calibrated, _NodeArithmetic()))


def trace_calibration(log_odds: Node, calibrators: Sequence[Calibrator]) -> Node:
    for curve in calibrators:
        log_odds = _interpolate(log_odds, curve) if isinstance(curve, Isotonic) else curve.apply(log_odds)
        log_odds = log_odds.with_name("calibrated")
    return log_odds


def _interpolate(x: Node, curve: Isotonic) -> Node:
    widths = np.diff(curve.knots)
    slopes = np.divide(np.diff(curve.values), widths, out=np.zeros(len(widths)), where=widths > 0)
    start, level = (step_function(x, curve.knots, [ends[0], *ends]) for ends in (curve.knots, curve.values))
    return level + step_function(x, curve.knots, [0.0, *slopes, 0.0]) * (x - start)


def _exp_of_negative(x: Node) -> Node:
    return apply("exp", choose([(apply("less", x, LOWEST_EXPONENT), LOWEST_EXPONENT)], x))
