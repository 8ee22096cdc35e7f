"""What effects and intervals take from a model's calibration.

Platt's line and an isotonic curve are learnt from noisy predictions, and their own uncertainty is unknown. The other
steps only move the intercept: back from class weights or Firth's penalty, or on to a population's event rate.
"""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.measures.calibrators import Calibrator, Linear, apply_calibration
from oddsmith.model.record import Record


def shifts_of(calibration: list[Calibrator]) -> list[Linear]:
    """The steps other than a learnt curve."""
    return [step for step in calibration if isinstance(step, Linear) and step.reason != "platt"]


def intercept_shift(calibration: list[Calibrator]) -> float:
    """What is added to the log-odds, apart from any learnt curve."""
    return sum(step.intercept for step in shifts_of(calibration))


def population_shift(calibration: list[Calibrator]) -> float:
    """The part of that which leads to a population's event rate."""
    return sum(step.intercept for step in shifts_of(calibration) if step.reason == "prevalence")


def widens_intervals(record: Record) -> bool:
    """Whether there is a learnt curve to allow for. Without the safeguards it is taken as exact."""
    return record.recipe.safeguards and len(shifts_of(record.calibration)) < len(record.calibration)


def similar_cases_shift(record: Record) -> float:
    """What takes the log-odds to those that `similar_cases` is for. Without the safeguards it is the fitted ones."""
    return intercept_shift(record.calibration) if record.recipe.safeguards else 0.0


def calibrated_limits(limits: Floats, record: Record) -> Floats:
    """From lower and upper log-odds (2, rows). A learnt curve may widen an interval, but never narrows it."""
    calibrated = apply_calibration(limits, record.calibration)
    if not widens_intervals(record):
        return calibrated
    low, high = limits + intercept_shift(record.calibration)
    return np.array([np.minimum(low, calibrated[0]), np.maximum(high, calibrated[1])])
