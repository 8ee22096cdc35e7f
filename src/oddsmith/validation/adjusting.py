"""Learns a fit's calibration and threshold out of fold, and applies them."""

import math
from collections.abc import Callable
from dataclasses import replace

import msgspec
import numpy as np
from scipy.special import logit

from oddsmith.design.reweighting import in_population
from oddsmith.design.sampling import Population
from oddsmith.errors import OddsmithError, require_choice
from oddsmith.measures.calibrators import Isotonic, Linear, intrinsic
from oddsmith.measures.predictions import Predictions
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Threshold
from oddsmith.model.scoring.averages import design_averages, with_averages
from oddsmith.model.scoring.known_outcomes import intrinsic_predictions
from oddsmith.threads import single_threaded_blas
from oddsmith.validation.adjustment import Adjustment, Recalibration, check_share
from oddsmith.validation.resampling import Resampler


def out_of_fold(fitted: FitResult) -> Predictions:
    """The recipe's held-out predictions, before any adjustment."""
    if fitted.refit_holdout:
        return intrinsic_predictions(*fitted.refit_holdout())
    resampler = Resampler(fitted, Adjustment(None, None, Threshold()), fitted.record.recipe.seed)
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
    """With a curve of the kind asked for, still to be learnt."""
    require_choice("calibrate", method, ("platt", "isotonic", "none", None))
    current = Adjustment.of(fitted)
    curve, population = (None, None) if method == "none" else (current.curve, current.population)
    if method == "isotonic":
        curve = Isotonic([], [])
    elif method == "platt" or (method is None and prevalence is None):
        curve = Linear("platt", 0.0)
    if prevalence is not None:
        prevalence = check_share("prevalence", prevalence)
        population = Population(prevalence, float(logit(prevalence) - logit(_event_rate(fitted))))
    return Adjustment(curve, population, current.threshold)


def with_threshold(fitted: FitResult, threshold: Threshold) -> Adjustment:
    return replace(Adjustment.of(fitted), threshold=threshold)


def apply_adjustment(
    fitted: FitResult, adjustment: Adjustment, predictions: Callable[[], Predictions]
) -> FitResult:
    """The adjusted fit, without the validated figures that it outdates. `predictions` gives `out_of_fold`'s."""
    fitted.record.family.require("calibration")
    if adjustment.is_learnt:
        adjustment = adjustment.learn(predictions())
    if adjustment.threshold.rule == "precision" and (target := adjustment.threshold.target):
        best = adjustment.apply(predictions()).ranking.precision.max()
        if best < target:  # Rounded down, so that it can be asked for.
            raise OddsmithError("precision_out_of_reach", target=target, best=math.floor(best * 1000) / 1000)
    calibration = intrinsic(fitted.record.calibration) + adjustment.calibration
    fitted = replace(fitted, sample=fitted.sample.with_sampling(population=adjustment.population))
    fitted = _with_population_averages(fitted)
    return fitted.with_record(calibration=calibration, threshold=adjustment.threshold, validated=None)


def _with_population_averages(fitted: FitResult) -> FitResult:
    """Or with the sample's again, where there is no longer a population."""
    record, population = fitted.unadjusted or fitted.record, fitted.sample.sampling.population
    fitted = replace(fitted, unadjusted=record if population else None)
    if population:
        # As a difference, since the rows of a streamed fit are only a sample of those that were averaged.
        moves = [
            design_averages(record, in_population(sample, population)) - design_averages(record, sample)
            for sample in (fit.sample for fit in fitted.imputed or [fitted])
        ]
        rows = in_population(fitted.sample, population)
        record = with_averages(record, record.averages + np.mean(moves, axis=0), rows)
    findings = [
        msgspec.structs.replace(finding, values={"shifts": record.blanks.labels})
        if record.blanks and finding.code == "telling_blanks"
        else finding
        for finding in fitted.record.findings
        if not (population and finding.code == "update_seems_sampled")
    ]
    return fitted.with_record(averages=record.averages, blanks=record.blanks, findings=findings)
