"""The one description of how a model scores a row, from which every export is written."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.design.factors import LARGEST
from oddsmith.errors import OddsmithError
from oddsmith.export.graph import Node, apply, choose, node, steps, total, within
from oddsmith.export.input_columns import Input
from oddsmith.export.tracing import LOWEST_EXPONENT, Traced, Tracer, column_of
from oddsmith.measures.calibrators import Calibrator, Isotonic
from oddsmith.model.record import Record
from oddsmith.model.scoring.points import Points, points_of
from oddsmith.model.scoring.predictor import Predictor
from oddsmith.model.scoring.scorer import Scorer

# Databases limit the columns of a query, so beyond this many the terms are not steps of their own.
_MOST_NAMED_TERMS = 400
# A threshold that was searched for is some rows' very probability, and rounding must not put them below it.
_THRESHOLD_SLACK = 1e-12
_NEGLIGIBLE = 1e-20
_MOST_POINTS = 1e15


@dataclass(frozen=True)
class Output:
    """With `labels`, the value is a place among them."""

    name: str
    value: Node
    labels: list[Any] | None = None
    is_whole: bool = False


@dataclass(frozen=True)
class Description:
    """Attributes:
    contributions: By term, for each equation.
    log_odds: For each equation, with the offset but before calibration.
    """

    scorer: Scorer
    inputs: list[Input]
    outputs: list[Output]
    terms: dict[str, Traced]
    contributions: dict[str, list[Node]]
    offset: Node | None
    log_odds: list[Node]

    @property
    def results(self) -> list[Node]:
        return [output.value for output in self.outputs]


def describe(record: Record) -> Description:
    scorer = Scorer(record)
    design = scorer.design
    for term in design.terms:
        if term.is_text:
            raise OddsmithError(
                f'The free text in "{term.name}" cannot be exported: no format can split it into words '
                "as the model does. Score with predict (oddsmith score), or fit without text= (--text)."
            )
    tracer = Tracer(design)
    terms = {term.name: tracer.traced(term) for term in design.terms}
    contributions = {name: _contributions(scorer, name, traced) for name, traced in terms.items()}
    inputs, offset = [column.input for column in tracer.columns.values()], None
    if design.offset:
        inputs.append(Input(design.offset))
        offset = apply("flush", within(column_of(inputs[-1]).value, LARGEST), data=_NEGLIGIBLE).named(
            "x_offset"
        )
    log_odds = []
    for equation, baseline in enumerate(scorer.baseline):
        parts = [baseline, *(own[equation] for own in contributions.values()), *([offset] if offset else [])]
        log_odds.append(total(parts).named("log_odds"))
    labels = Predictor(scorer).classes.to_list()
    outputs = (_binary if record.outcome.link == "binary" else _multiclass)(record, log_odds, labels)
    if record.recipe.scaling:
        outputs.append(Output("score", _score(points_of(record), tracer, offset), is_whole=True))
    return Description(scorer, inputs, outputs, terms, contributions, offset, log_odds)


def _contributions(scorer: Scorer, name: str, traced: Traced) -> list[Node]:
    span = scorer.design.spans[name]
    values = [traced.contribution(slopes, scorer.averages[span]) for slopes in scorer.coefficients[:, span]]
    is_few = len(values) * len(scorer.design.terms) <= _MOST_NAMED_TERMS
    return [own.named(f"term_{name}") for own in values] if is_few else values


def _binary(record: Record, log_odds: list[Node], labels: list[Any]) -> list[Output]:
    probability = expit(calibrate(log_odds[0], record.calibration)).named("p")
    threshold = record.threshold.value
    if record.threshold.rule in ("recall", "precision", "youden"):
        threshold *= 1 - _THRESHOLD_SLACK
    decision = steps(probability, [threshold], [0, 1]).named("decided")
    return [Output("probability", probability), Output("decision", decision, labels)]


def _score(points: Points, tracer: Tracer, offset: Node | None) -> Node:
    parts = []
    for own in points.columns:
        column = tracer.columns[own.variable.name]
        is_average = own.variable.had_gaps and not own.bins.has_missing_bin
        gap = [(apply("is_missing", column.value), own.unknown)] if is_average else []
        parts.append(choose(gap, column.by_bin(own.bins, own.points)))
    if offset:
        parts.append(apply("floor", within(points.per_offset * offset + 0.5, _MOST_POINTS)))
    return total([points.base, *parts]).named("points")


def _multiclass(record: Record, log_odds: list[Node], labels: list[Any]) -> list[Output]:
    classes = record.outcome.classes
    if record.outcome.link == "ovr":
        log_odds = list(map(_log_expit, log_odds))
    elif len(log_odds) < len(classes):
        log_odds = [node(0.0), *log_odds]
    highest = apply("maximum", *log_odds)
    weights = [_exp_of_negative(own - highest) for own in log_odds]
    whole = total(weights)
    probabilities = [(own / whole).named("p") for own in weights]
    best = apply("maximum", *probabilities)
    decision = choose([(apply("at_most", best, own), place) for place, own in enumerate(probabilities)])
    return [
        *(Output(f"probability_{name}", own) for name, own in zip(classes, probabilities, strict=True)),
        Output("decision", decision.named("decided"), labels),
    ]


def calibrate(log_odds: Node, calibrators: Sequence[Calibrator]) -> Node:
    for own in calibrators:
        log_odds = _interpolated(log_odds, own) if isinstance(own, Isotonic) else own.apply(log_odds)
        log_odds = log_odds.named("calibrated")
    return log_odds


def _interpolated(x: Node, curve: Isotonic) -> Node:
    knots, values = np.array(curve.knots), np.array(curve.values)
    widths = np.diff(knots)
    slopes = np.divide(np.diff(values), widths, out=np.zeros(len(widths)), where=widths > 0)
    start, level = (steps(x, knots, [own[0], *own]) for own in (knots, values))
    return level + steps(x, knots, [0.0, *slopes, 0.0]) * (x - start)


def expit(log_odds: Node) -> Node:
    return 1.0 / (1.0 + apply("exp", -1.0 * _clipped(log_odds)))


def _log_expit(x: Node) -> Node:
    return apply("minimum", x, 0.0) - apply("log", 1.0 + _exp_of_negative(-1.0 * apply("abs", x)))


def _exp_of_negative(x: Node) -> Node:
    return apply("exp", choose([(apply("less", x, LOWEST_EXPONENT), LOWEST_EXPONENT)], x))


def _clipped(x: Node) -> Node:
    low, high = LOWEST_EXPONENT, -LOWEST_EXPONENT
    return choose([(apply("less", x, low), low), (apply("less", high, x), high)], x)
