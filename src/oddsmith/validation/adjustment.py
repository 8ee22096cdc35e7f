"""What is done to a fit's predictions afterwards: recalibration, a population rate and a threshold."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import logit

from oddsmith.design.sampling import Population
from oddsmith.errors import OddsmithError, require_choice
from oddsmith.measures import thresholds
from oddsmith.measures.calibration import isotonic, platt
from oddsmith.measures.calibrators import Calibrator, Isotonic, Linear
from oddsmith.measures.predictions import Predictions
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record, Threshold
from oddsmith.model.scoring.known_outcomes import added_calibration, apply_decision_rule

Recalibration: TypeAlias = Literal["platt", "isotonic", "none"]
Costs: TypeAlias = Sequence[float] | Mapping[str, float]


@dataclass(frozen=True)
class Adjustment:
    """What `calibrate` and `set_threshold` have asked for."""

    curve: Calibrator | None
    population: Population | None
    threshold: Threshold

    @staticmethod
    def of(fitted: FitResult) -> "Adjustment":
        return Adjustment(
            calibration_curve(fitted.record), fitted.sample.sampling.population, fitted.record.threshold
        )

    @property
    def calibration(self) -> list[Calibrator]:
        shift = Linear("prevalence", self.population.shift) if self.population else None
        return [own for own in (self.curve, shift) if own is not None]

    @property
    def is_learnt(self) -> bool:
        """Whether it depends on out-of-fold predictions, and so must be learnt again in each resample."""
        return self.curve is not None or self.threshold.rule in ("recall", "precision", "youden")

    def applied(self, scored: Predictions) -> Predictions:
        """To training rows, which are weighted to the population's event rate if the predictions are."""
        if self.population:
            scored = scored.with_sampling(population=self.population).in_population()
        return apply_decision_rule(scored, self.calibration, self.threshold)

    def learnt(self, out_of_fold: Predictions) -> "Adjustment":
        """The same kind of adjustment, from these predictions."""
        if not 0 < np.count_nonzero(out_of_fold.classes) < len(out_of_fold):
            raise OddsmithError("The held-out rows have only one class, so nothing can be learnt from them.")
        curve = self.curve and (isotonic if isinstance(self.curve, Isotonic) else platt)(out_of_fold)
        calibrated, rule, target = replace(self, curve=curve), self.threshold.rule, self.threshold.target
        if rule not in ("recall", "precision", "youden"):
            return calibrated
        ranking = calibrated.applied(out_of_fold).ranking
        if target is None:
            value = thresholds.for_youden(ranking)
        else:
            value = (thresholds.for_recall if rule == "recall" else thresholds.for_precision)(ranking, target)
        return replace(calibrated, threshold=Threshold(value, rule, target))

    def check_reached(self, out_of_fold: Predictions) -> None:
        if self.threshold.rule == "precision" and self.threshold.target:
            best = self.applied(out_of_fold).ranking.precision.max()
            if best < self.threshold.target:
                raise OddsmithError(
                    f"No threshold reaches a precision of {self.threshold.target:g} on held-out rows; the "
                    f"best is {math.floor(best * 1000) / 1000:g}. Ask for less with precision= (--precision)."
                )

    def recalibrated(
        self, method: Recalibration | None, prevalence: float | None, rate: float
    ) -> "Adjustment":
        """With a curve of the kind asked for, still to be learnt. `rate` is that of the training rows."""
        require_choice("calibrate", method, ("platt", "isotonic", "none", None))
        method = "platt" if method is None and prevalence is None else method
        blanks: dict[str, Calibrator] = {"platt": Linear("platt", 0.0), "isotonic": Isotonic([], [])}
        curve, population = (
            (None, None) if method == "none" else (blanks.get(method or "", self.curve), self.population)
        )
        if prevalence is not None:
            prevalence = check_share("prevalence", prevalence)
            population = Population(prevalence, float(logit(prevalence) - logit(rate)))
        return Adjustment(curve, population, self.threshold)


def check_share(option: str, value: object, *, up_to_one: bool = False) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < 1 + 1e-15 * up_to_one:
        raise OddsmithError(
            f"{option} (--{option.replace('_', '-')}) must be a share between 0 and 1, such as 0.2, not "
            f"{value!r}."
        )
    return float(value)


def threshold_rule(
    value: float | None = None,
    costs: Costs | None = None,
    recall: float | None = None,
    precision: float | None = None,
    youden: bool = False,
) -> Threshold:
    """A rule that needs predictions has no value yet."""
    if sum(own is not None for own in (value, costs, recall, precision, youden or None)) != 1:
        raise OddsmithError(
            "Give exactly one rule for the threshold: a value (--threshold), costs= (--costs), recall= "
            "(--recall), precision= (--precision) or youden=True (--youden)."
        )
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
        named = isinstance(costs, Mapping) and len(costs) == 2
        false_alarm, miss = map(float, (costs["fp"], costs["fn"]) if named else costs)  # type: ignore[call-overload]
    except (KeyError, TypeError, ValueError):
        false_alarm = miss = math.nan
    if isinstance(costs, str) or not (0 < false_alarm < math.inf and 0 < miss < math.inf):
        raise OddsmithError(
            "costs takes two numbers above zero, for a false alarm and for a missed event: costs=(1, 5) or "
            f'{{"fp": 1, "fn": 5}} (--costs 1 5), not {costs!r}.'
        )
    return false_alarm, miss


def calibration_curve(record: Record) -> Calibrator | None:
    """Platt's line or the isotonic curve, if the model has one."""
    added = added_calibration(record)
    return next(
        (step for step in added if not (isinstance(step, Linear) and step.reason == "prevalence")), None
    )
