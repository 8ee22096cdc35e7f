"""Learns a fit's calibration and threshold out of fold, and applies them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from oddsmith.measures.calibrators import intrinsic
from oddsmith.measures.predictions import Predictions
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Threshold
from oddsmith.model.scoring.known_outcomes import intrinsic_predictions
from oddsmith.threads import single_threaded_blas
from oddsmith.validation.adjustment import Adjustment, Recalibration
from oddsmith.validation.resampling import Resampler

_UNADJUSTED = Adjustment(None, None, Threshold())


def out_of_fold(fitted: FitResult) -> Predictions:
    """The recipe's held-out predictions, before any adjustment."""
    if fitted.is_sampled:
        return intrinsic_predictions(*fitted.holdout)
    resampler = Resampler(fitted, _UNADJUSTED, fitted.record.recipe.seed)
    with single_threaded_blas():
        runs = resampler.cross_validate(*resampler.fold_plan())
    resampler.check_failures()
    return Predictions.pool_repeats(runs)


def _event_rate(fitted: FitResult) -> float:
    record, sample = fitted.record, fitted.sample
    totals = np.array(record.statistics.class_counts)
    if sample.sampling.sampling_weights is not None:  # The record's counts ignore them.
        totals = record.family.class_totals(sample.outcome, sample.weights)
    return float(totals[1] / totals.sum())


def population_rate(fitted: FitResult) -> float | None:
    """The prevalence that the probabilities were corrected to, if any."""
    population = fitted.sample.sampling.population
    return population.event_rate if population else None


def with_calibration(fitted: FitResult, method: Recalibration | None, prevalence: float | None) -> Adjustment:
    return Adjustment.of(fitted).with_calibration(method, prevalence, _event_rate(fitted))


def with_threshold(fitted: FitResult, threshold: Threshold) -> Adjustment:
    return replace(Adjustment.of(fitted), threshold=threshold)


def apply_adjustment(
    fitted: FitResult, adjustment: Adjustment, predictions: Callable[[], Predictions]
) -> FitResult:
    """The adjusted fit, without the validated figures that it outdates. `predictions` gives `out_of_fold`'s."""
    fitted.record.family.require("calibration")
    if adjustment.is_learnt:
        adjustment = adjustment.learn(predictions())
        adjustment.check_precision(predictions())
    calibration = intrinsic(fitted.record.calibration) + adjustment.calibration
    fitted = replace(fitted, sample=fitted.sample.with_sampling(population=adjustment.population))
    return fitted.with_record(calibration=calibration, threshold=adjustment.threshold, validated=None)
