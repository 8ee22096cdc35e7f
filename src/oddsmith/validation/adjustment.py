"""What is done to a fit's predictions afterwards: recalibration, a population rate and a threshold."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal, TypeAlias

import numpy as np

from oddsmith.design.sampling import Population
from oddsmith.errors import OddsmithError
from oddsmith.measures.by_cluster import at_own_rates, has_few_large_clusters, pooled_slope
from oddsmith.measures.calibration import isotonic, platt
from oddsmith.measures.calibrators import Calibrator, Isotonic, Linear
from oddsmith.measures.predictions import Predictions
from oddsmith.messages import Option
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record, Threshold
from oddsmith.model.scoring.known_outcomes import added_calibration, apply_decision_rule
from oddsmith.option_text import python_literal

Recalibration: TypeAlias = Literal["platt", "isotonic", "none"]
Costs: TypeAlias = Sequence[float] | Mapping[str, float]

_LEARNT_RULES = ("recall", "precision", "youden")


@dataclass(frozen=True)
class Adjustment:
    """What `calibrate` and `set_threshold` have asked for."""

    curve: Calibrator | None
    population: Population | None
    threshold: Threshold

    @staticmethod
    def of(fitted: FitResult) -> "Adjustment":
        record = fitted.record
        return Adjustment(calibration_curve(record), fitted.sample.sampling.population, record.threshold)

    @property
    def calibration(self) -> list[Calibrator]:
        shift = Linear("prevalence", self.population.shift) if self.population else None
        return [step for step in (self.curve, shift) if step is not None]

    @property
    def is_learnt(self) -> bool:
        """Whether it depends on out-of-fold predictions, and so must be learnt again in each resample."""
        return self.curve is not None or self.threshold.rule in _LEARNT_RULES

    def apply(self, predictions: Predictions) -> Predictions:
        """Adjusts predictions for training rows, and weights those to the population's event rate if one is set."""
        if self.population:
            predictions = predictions.with_sampling(population=self.population).in_population()
        return apply_decision_rule(predictions, self.calibration, self.threshold)

    def learn(self, out_of_fold: Predictions) -> "Adjustment":
        """The same kind of adjustment, from these predictions."""
        if not 0 < np.count_nonzero(out_of_fold.classes) < len(out_of_fold):
            raise OddsmithError("out_of_fold_one_class")
        calibrated = replace(self, curve=self._learn_curve(out_of_fold) if self.curve else None)
        rule, target = self.threshold.rule, self.threshold.target
        if rule not in _LEARNT_RULES:
            return calibrated
        value = calibrated.apply(out_of_fold).ranking.threshold(rule, target)
        return replace(calibrated, threshold=Threshold(value, rule, target))

    def _learn_curve(self, out_of_fold: Predictions) -> Calibrator:
        """Differences between the rates of a few large clusters are no fault of the curve."""
        by_cluster = has_few_large_clusters(out_of_fold)
        if isinstance(self.curve, Isotonic):
            return isotonic(at_own_rates(out_of_fold) if by_cluster else out_of_fold)
        return platt(out_of_fold, pooled_slope(out_of_fold)) if by_cluster else platt(out_of_fold)


def check_share(option: str, value: object, *, up_to_one: bool = False) -> float:
    share = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (0 < share < 1 or (up_to_one and share == 1)):
        raise OddsmithError("invalid_share", option=Option(option, ...), value=python_literal(value))
    return share


def threshold_rule(
    value: float | None = None,
    costs: Costs | None = None,
    recall: float | None = None,
    precision: float | None = None,
    youden: bool = False,
) -> Threshold:
    """The one rule that was given. If it needs predictions, it has no value yet."""
    if sum(rule is not None for rule in (value, costs, recall, precision, youden or None)) != 1:
        raise OddsmithError("threshold_needs_one_rule")
    if value is not None:
        return Threshold(check_share("threshold", value), "given")
    if costs is not None:
        false_alarm, miss = _two_costs(costs)
        return Threshold(false_alarm / (false_alarm + miss), "costs", miss / false_alarm)
    if recall is not None:
        return Threshold(rule="recall", target=check_share("recall", recall, up_to_one=True))
    if precision is not None:
        return Threshold(rule="precision", target=check_share("precision", precision, up_to_one=True))
    return Threshold(rule="youden")


def _two_costs(costs: Costs) -> tuple[float, float]:
    try:
        pair = (costs["fp"], costs["fn"]) if isinstance(costs, Mapping) and len(costs) == 2 else costs
        false_alarm, miss = map(float, pair)
    except (KeyError, TypeError, ValueError):
        false_alarm = miss = math.nan
    if isinstance(costs, str) or not (0 < false_alarm < math.inf and 0 < miss < math.inf):
        raise OddsmithError("invalid_costs", value=repr(costs))
    return false_alarm, miss


def calibration_curve(record: Record) -> Calibrator | None:
    """Platt's line or the isotonic curve, if the model has one."""
    steps = added_calibration(record)
    return next((step for step in steps if isinstance(step, Isotonic) or step.reason == "platt"), None)
