"""From log-odds to probabilities in the graph: the calibration, and then the steps that the family takes."""

from collections.abc import Sequence

import numpy as np

from oddsmith.export.graph import LOWEST_EXPONENT, Node, apply, as_node, choose, step_function, total
from oddsmith.families.family import Arithmetic
from oddsmith.measures.calibrators import Calibrator, Isotonic
from oddsmith.model.record import Record


class _NodeArithmetic(Arithmetic):
    """On a list with a node for each equation. No exponential can overflow or underflow."""

    def expit(self, log_odds: list[Node]) -> list[Node]:
        return [1.0 / (1.0 + apply("exp", -1.0 * _clip(x))) for x in log_odds]

    def log_expit(self, log_odds: list[Node]) -> list[Node]:
        return [
            apply("minimum", x, 0.0) - apply("log", 1.0 + _exp_of_negative(-1.0 * apply("abs", x)))
            for x in log_odds
        ]

    def with_reference(self, log_odds: list[Node]) -> list[Node]:
        return [as_node(0.0), *log_odds]

    def softmax(self, scores: list[Node]) -> list[Node]:
        highest = apply("maximum", *scores)
        weights = [_exp_of_negative(score - highest) for score in scores]
        denominator = total(weights)
        return [weight / denominator for weight in weights]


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


def _clip(x: Node) -> Node:
    low, high = LOWEST_EXPONENT, -LOWEST_EXPONENT
    return choose([(apply("less", x, low), low), (apply("less", high, x), high)], x)
