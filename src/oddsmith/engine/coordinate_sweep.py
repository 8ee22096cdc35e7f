"""Coordinate descent on a Hessian, with a lasso and bounds, written once for Python and for the kernels.

A gain is sum(curvature * change²), twice the least that the model can have fallen.
"""

from typing import Any

from oddsmith.arrays import Floats

ROUNDING_GAIN = 1e-20  # Of the gain so far. Gains are squares, so this is the tenth digit of the step.


def soft_threshold(value: float, threshold: float) -> float:
    return value - threshold if value > threshold else 0.0 if value >= -threshold else value + threshold


def coordinate_minimum(
    value: float, slope: float, bend: float, lasso: float, low: float, high: float
) -> float:
    """Of the model along one coordinate."""
    free = soft_threshold(value * bend - slope, lasso) / bend if bend > 0 else 0.0
    return low if free < low else high if free > high else free


def add_multiple(total: Floats, factor: float, values: Floats) -> None:
    total += factor * values


def sweep_gram(
    hessian: Floats, slopes: Floats, target: Any, bends: Any, lasso: Any, low: Any, high: Any, sweeps: int
) -> tuple[float, float]:
    """Moves `target`, and keeps `slopes` the model's gradient there. Returns the gain, and the last sweep's.

    `target`, the Hessian's diagonal `bends` and the rest may be lists, which Python reads faster than arrays.
    """
    total = gain = 0.0
    for _ in range(sweeps):
        gain = 0.0
        for j in range(len(target)):
            new = coordinate_minimum(target[j], float(slopes[j]), bends[j], lasso[j], low[j], high[j])
            change = new - target[j]
            if change != 0:
                target[j] = new
                gain += bends[j] * change * change
                add_multiple(slopes, change, hessian[j])
        total += gain
        if gain <= ROUNDING_GAIN * total:
            break
    return total, gain
