"""Maps from a model's log-odds to calibrated log-odds. Both rise, so they carry interval limits too."""

from typing import Any, Literal, TypeAlias

import msgspec
import numpy as np

from oddsmith.arrays import Floats

Reason: TypeAlias = Literal["firth", "class_weight", "platt", "prevalence"]
_PART_OF_THE_FIT = ("firth", "class_weight")


class Linear(msgspec.Struct, frozen=True, tag="linear", tag_field="kind"):
    """A straight line in log-odds."""

    reason: Reason
    intercept: float
    slope: float = 1.0

    def apply(self, log_odds: Any) -> Any:
        return self.intercept + self.slope * log_odds


class Isotonic(msgspec.Struct, frozen=True, tag="isotonic", tag_field="kind"):
    """Straight lines between (knot, value) pairs in log-odds, level beyond the ends."""

    knots: list[float]
    values: list[float]

    def apply(self, log_odds: Floats) -> Floats:
        return np.interp(log_odds, self.knots, self.values)


Calibrator: TypeAlias = Linear | Isotonic


def apply_calibration(log_odds: Floats, calibrators: list[Calibrator]) -> Floats:
    for calibrator in calibrators:
        log_odds = calibrator.apply(log_odds)
    return log_odds


def intrinsic(calibrators: list[Calibrator]) -> list[Calibrator]:
    """Those that are part of the fit, which come first, as against those that the user added."""
    return [step for step in calibrators if isinstance(step, Linear) and step.reason in _PART_OF_THE_FIT]
