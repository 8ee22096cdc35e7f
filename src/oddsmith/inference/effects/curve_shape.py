"""Where a curve rises and where it falls, as far as the data can tell."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.factors import Curve, apply_function
from oddsmith.inference.effects.odds_ratios import Change, is_unknown
from oddsmith.inference.effects.overall import OverallEffect
from oddsmith.inference.intervals.delta_method import delta_columns

# The tails are left out, where a curve rests on a few rows.
_SHARES = np.linspace(0.025, 0.975, 39).tolist()
# In log-odds. Without intervals, a smaller move is not worth a word.
_LEAST_MOVE = 0.1
# Of a column's largest weight. A smaller gap from a straight line is rounding.
_STRAIGHT_WITHIN = 1e-9


@dataclass(frozen=True)
class Stretch:
    start: float
    end: float
    rises: bool


@dataclass(frozen=True)
class CurveShape:
    """Of the family's log-odds at `contrast`, the one that varies most. The p-values are base 10 logarithms.

    The `stretches` rise and fall by turns, each by more than chance. There are several only where the curve is
    significantly not a line.
    """

    contrast: int
    stretches: list[Stretch]
    overall_p: float | None
    nonlinear_p: float | None


def curve_shape(effect: OverallEffect, level: float) -> CurveShape | None:
    """None where the data does not decide the curve."""
    fitted, name = effect.fitted, effect.name
    # The extremes come last, and only complete the tests.
    inner = np.unique(effect.predictors.quantiles(name, _SHARES))
    values = np.append(inner, effect.predictors.quantiles(name, [0.0, 1.0]))
    weights = effect.weights([Change(name, float(values[0]), float(value), {}) for value in values])
    if is_unknown(fitted, weights).any():
        return None
    weights = weights.toarray()
    log_odds = effect.contrasts @ fitted.record.coefficients @ weights[: len(inner)].T
    contrast = int(np.ptp(log_odds, axis=1).argmax())
    curve, equations = log_odds[contrast], effect.contrasts[[contrast]]
    overall_p = effect.p_value(weights, equations)
    nonlinear_p = effect.p_value(_off_the_line(effect, values, weights), equations)

    def is_clear(start: int, end: int) -> bool:
        move, gradient = curve[[end]] - curve[start], np.kron(equations, weights[end] - weights[start])
        limits = delta_columns(fitted, move, gradient, level)
        product = float(limits["ci_low"][0] * limits["ci_high"][0])
        return bool(abs(move[0]) > _LEAST_MOVE) if math.isnan(product) else product > 0

    may_turn = nonlinear_p is None or nonlinear_p < math.log10(1 - level)
    turns = np.flatnonzero(np.diff(np.sign(np.diff(curve)))) + 1 if may_turn else np.empty(0, int)
    ends = _clear_ends(curve, [0, *turns.tolist(), len(curve) - 1], is_clear)
    if len(ends) < 2:
        # A trend that the uncertain tails hide may show between the quartiles.
        quartiles = np.minimum(
            inner.searchsorted(effect.predictors.quantiles(name, [0.25, 0.75])), len(inner) - 1
        )
        ends = _clear_ends(curve, quartiles.tolist(), is_clear)
    pairs = itertools.pairwise(ends)
    stretches = [Stretch(float(inner[a]), float(inner[b]), bool(curve[b] > curve[a])) for a, b in pairs]
    return CurveShape(contrast, stretches, overall_p, nonlinear_p)


def _clear_ends(curve: Floats, ends: list[int], is_clear: Callable[[int, int], bool]) -> list[int]:
    """Takes out the smallest unclear stretch until none is left."""
    while unclear := [place for place, pair in enumerate(itertools.pairwise(ends)) if not is_clear(*pair)]:
        place = min(unclear, key=lambda place: abs(curve[ends[place + 1]] - curve[ends[place]]))
        if place == 0:
            ends = ends[1:]
        elif place == len(ends) - 2:
            ends = ends[:-1]
        else:  # Its two neighbours become one.
            ends = ends[:place] + ends[place + 2 :]
    return ends


def _off_the_line(effect: OverallEffect, values: Floats, weights: Floats) -> Floats:
    """What a straight line leaves of the weights. For a spline of log(x), it is straight in log(x)."""
    functions = {
        factor.function for factor in effect.predictors.factors_of(effect.name) if isinstance(factor, Curve)
    }
    operand = apply_function(values, functions.pop() if len(functions) == 1 else None)
    line = operand - operand[0]
    gaps = weights - np.outer(line, line @ weights / (line @ line))
    return np.where(np.abs(gaps).max(axis=0) > _STRAIGHT_WITHIN * np.abs(weights).max(axis=0), gaps, 0.0)
