"""Judges a fit's whole procedure on its own rows, and learns its calibration and threshold out of fold."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from oddsmith.arrays import Ints
from oddsmith.errors import OddsmithError
from oddsmith.measures.calibrators import intrinsic
from oddsmith.measures.folds import Cases, bootstrap_counts, stratified_folds, stratified_holdout
from oddsmith.measures.metrics import (
    Key,
    defined_means,
    mean_estimates,
    measure,
    point_values,
    shift_estimate,
)
from oddsmith.measures.predictions import Predictions
from oddsmith.measures.uncertainty import Estimate
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Threshold
from oddsmith.model.scoring.known_outcomes import intrinsic_predictions
from oddsmith.progress import track
from oddsmith.tables.levels import Labels
from oddsmith.threads import single_threaded_blas
from oddsmith.validation.adjustment import Adjustment, Recalibration
from oddsmith.validation.evaluation import evaluate
from oddsmith.validation.resampling import Resampler
from oddsmith.validation.result import Resamples, Split, Validation
from oddsmith.validation.scheme import Scheme
from oddsmith.validation.split_columns import later_rows, subgroup_codes, training_subgroups

_LATEST_SHARE = 0.25
# These describe the rows rather than judge the model, so they have no optimism.
_DESCRIPTIVE: list[Key] = ["event_rate", "majority_rate", "mean_probability"]
_UNADJUSTED = Adjustment(None, None, Threshold())


def validate(fitted: FitResult, scheme: Scheme) -> Validation:
    record = fitted.record
    if scheme.method == "test":
        return evaluate(record, scheme.test, by=scheme.by, unseen="average", read=scheme.read)
    seed = record.recipe.seed if scheme.seed is None else scheme.seed
    adjustment, names = Adjustment.of(fitted), dict[str | None, int]()
    with single_threaded_blas():
        if fitted.is_sampled:
            runs = [_streamed_holdout(fitted, scheme, adjustment, seed, names)]
            split, resamples, apparent = Split("holdout"), Resamples(1), None
            estimates = measure(runs[0])
        else:
            subgroups = training_subgroups(fitted, scheme.by, names) if scheme.by else None
            resampler = Resampler(fitted, adjustment, seed, subgroups)
            training = adjustment.applied(intrinsic_predictions(record, fitted.sample))
            runs, split, estimates = _resampled(resampler, scheme, training)
            resampler.check_failures()
            resamples = Resamples(**resampler.tally, failed=len(resampler.failures))
            apparent = point_values(training)
    split = replace(split, by=scheme.by, subgroups=tuple(names), reweighted=adjustment.population is not None)
    return Validation(record, split, runs, estimates, apparent, resamples)


def _resampled(
    resampler: Resampler, scheme: Scheme, training: Predictions
) -> tuple[list[Predictions], Split, dict[Key, Estimate]]:
    grouped = resampler.groups is not None
    if scheme.method in ("holdout", "date"):
        run, split = _one_split(resampler, scheme)
        return [run], split, measure(run)
    if scheme.bootstrap:
        # The bootstrap corrects figures but gives no predictions, so a cross-validation gives the curves.
        aside = Resampler(resampler.fitted, resampler.adjustment, resampler.seed, resampler.subgroups)
        runs = aside.cross_validated(*aside.fold_plan(repeats=1))
        split = Split("bootstrap", aside.tally["count"], grouped=grouped)
        return runs, split, _corrected(resampler, scheme.bootstrap, training)
    runs = resampler.cross_validated(*resampler.fold_plan(scheme.folds, scheme.repeats))
    split = Split("cross_validation", resampler.tally["count"] // len(runs), len(runs), grouped)
    return runs, split, mean_estimates([measure(run) for run in runs])


def _corrected(resampler: Resampler, count: int, training: Predictions) -> dict[Key, Estimate]:
    """Efron's optimism: how much better a refit does on its own resample than on the original rows."""
    cases, optimisms = resampler.cases, []
    for index in track(range(count), "bootstrap", count, "resamples"):
        counts = bootstrap_counts(cases, (resampler.seed, index), resampler.groups)
        if (original := resampler.predicted(counts, cases.individuals)) is not None:
            own = point_values(original.with_counts(counts))
            optimisms.append({key: own[key] - value for key, value in point_values(original).items()})
    resampler.check_failures()
    optimism = defined_means(optimisms) | dict.fromkeys(_DESCRIPTIVE, 0.0)
    return {key: shift_estimate(key, own, -optimism[key]) for key, own in measure(training).items()}


def _one_split(resampler: Resampler, scheme: Scheme) -> tuple[Predictions, Split]:
    cases, share = resampler.cases, scheme.test_size or _LATEST_SHARE
    if scheme.date:
        later, start = later_rows(resampler.fitted, scheme.date, scheme.cutoff, share)
        held, split = cases.individuals * cases.by_case(later), Split("date", date=scheme.date, cutoff=start)
    else:
        held = stratified_holdout(cases, share, resampler.seed, resampler.groups).held_out(0)
        split = Split("holdout", grouped=resampler.groups is not None)
    if np.count_nonzero(np.bincount(cases.classes, held)) < 2:
        raise OddsmithError(
            "The held-out rows do not have two classes, so nothing can be measured on them. Hold out more "
            "with test_size= (--test-size), or leave that out to cross-validate."
        )
    run = resampler.predicted(cases.individuals - held, held, exact=True)
    if run is None:
        raise OddsmithError(
            f"The model could not be refitted without the held-out rows. {resampler.failures[0]}"
        )
    return run, split


def _streamed_holdout(
    fitted: FitResult, scheme: Scheme, adjustment: Adjustment, seed: int, names: dict[str | None, int]
) -> Predictions:
    if scheme.method is not None:
        raise OddsmithError(
            "This fit was streamed, so it is validated on a random hold-out of its own size. Leave out the "
            "way of validating, pass test= (--test), or raise memory= (--memory) until the rows fit."
        )
    subgroups: Ints | None = None
    if scheme.by and not isinstance(fitted.sample.columns.get(scheme.by), Labels):
        raise OddsmithError(
            f'A streamed fit keeps only its predictors, and "{scheme.by}" is not a categorical one. Pass '
            "test= (--test) as well, or use evaluate."
        )
    record, held = fitted.holdout
    if scheme.by and isinstance(labels := held.columns[scheme.by], Labels):
        subgroups = subgroup_codes(scheme.by, labels, names)
    scored = intrinsic_predictions(record, held, subgroups)
    if not adjustment.is_learnt:
        return adjustment.applied(scored)
    # The adjustment was learnt on these very rows, so each half is judged by what the other teaches.
    halves = stratified_folds(Cases(None, scored.classes, scored.counts), 2, seed, scored.sampling.clusters)
    first, second = (scored.with_counts(counts) for counts in map(halves.held_out, (0, 1)))
    return Predictions.concatenate(
        [adjustment.learnt(second).applied(first), adjustment.learnt(first).applied(second)]
    )


def out_of_fold(fitted: FitResult) -> Predictions:
    """The recipe's held-out predictions, before any adjustment."""
    if fitted.is_sampled:
        return intrinsic_predictions(*fitted.holdout)
    resampler = Resampler(fitted, _UNADJUSTED, fitted.record.recipe.seed)
    with single_threaded_blas():
        runs = resampler.cross_validated(*resampler.fold_plan())
    resampler.check_failures()
    return Predictions.pool_repeats(runs)


def _event_rate(fitted: FitResult) -> float:
    totals = np.array(fitted.record.statistics.class_counts)
    if fitted.sample.sampling.sampling_weights is not None:
        totals = fitted.record.family.class_totals(fitted.sample.outcome, fitted.sample.weights)
    return float(totals[1] / totals.sum())


def population_rate(fitted: FitResult) -> float | None:
    """The prevalence that the probabilities were corrected to, if any."""
    population = fitted.sample.sampling.population
    return population.event_rate if population else None


def with_calibration(fitted: FitResult, method: Recalibration | None, prevalence: float | None) -> Adjustment:
    return Adjustment.of(fitted).recalibrated(method, prevalence, _event_rate(fitted))


def with_threshold(fitted: FitResult, threshold: Threshold) -> Adjustment:
    return replace(Adjustment.of(fitted), threshold=threshold)


def apply_adjustment(
    fitted: FitResult, adjustment: Adjustment, predictions: Callable[[], Predictions]
) -> FitResult:
    """`predictions` gives those of `out_of_fold`. Earlier validated figures no longer describe the result."""
    if fitted.record.outcome.link != "binary":
        raise OddsmithError(
            "Calibration and thresholds are for two classes; with more, the likeliest is decided. To adjust "
            "one class, fit it against the rest with event= and non_event= (--event, --non-event)."
        )
    if adjustment.is_learnt:
        adjustment = adjustment.learnt(predictions())
        adjustment.check_reached(predictions())
    calibration = intrinsic(fitted.record.calibration) + adjustment.calibration
    fitted = replace(fitted, sample=fitted.sample.with_sampling(population=adjustment.population))
    return fitted.with_record(calibration=calibration, threshold=adjustment.threshold, validated=None)
