"""Judges a fit's whole procedure on its own rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.measures.by_cluster import has_few_large_clusters, measure_by_cluster
from oddsmith.measures.folds import Cases, bootstrap_counts, stratified_folds, stratified_holdout
from oddsmith.measures.metrics import (
    MetricKey,
    allow_for_refits,
    mean_estimates,
    measure,
    point_values,
    subtract_optimism,
)
from oddsmith.measures.predictions import Predictions
from oddsmith.model.fitted import FitResult
from oddsmith.model.scoring.known_outcomes import intrinsic_predictions
from oddsmith.progress import track
from oddsmith.tables.levels import Labels, labels_of
from oddsmith.tables.table import match_names
from oddsmith.threads import single_threaded_blas
from oddsmith.validation.adjustment import Adjustment
from oddsmith.validation.evaluation import evaluate
from oddsmith.validation.named_samples import named_tests, validate_samples
from oddsmith.validation.resampling import Resampler
from oddsmith.validation.result import Resamples, Split, Validation
from oddsmith.validation.scheme import Scheme
from oddsmith.validation.split_columns import (
    LATEST_SHARE,
    SubgroupCodes,
    cluster_names,
    rows_from,
    subgroup_codes,
    training_column,
    with_dependent_trials,
)


def validate(fitted: FitResult, scheme: Scheme) -> Validation:
    is_named = named_tests(scheme.test, fitted.record.outcome.column)
    if is_named or (fitted.set_aside and scheme.method in (None, "test")):
        return validate_samples(fitted, scheme)
    if scheme.method == "test":
        alike = bool(scheme.sampled_alike)
        return evaluate(fitted.record, scheme.test, scheme.by, "average", scheme.read, sampled_alike=alike)
    seed = fitted.record.recipe.seed if scheme.seed is None else scheme.seed
    adjustment = Adjustment.of(fitted)
    by = scheme.by
    codes: SubgroupCodes = {}
    with single_threaded_blas():
        if fitted.is_sampled:
            run = _streamed_holdout(fitted, scheme, seed, codes)
            result = Validation(fitted.record, Split("holdout"), [run], measure(run), resamples=Resamples(1))
        else:
            subgroups = subgroup_codes(by, labels_of(training_column(fitted, by)), codes) if by else None
            result = _validate_by_refits(Resampler(fitted, adjustment, seed, subgroups), scheme)
    reweighted = adjustment.population is not None
    split = replace(result.split, by=by, subgroups=tuple(codes), reweighted=reweighted)
    return replace(result, split=split)


def _validate_by_refits(resampler: Resampler, scheme: Scheme) -> Validation:
    fitted, record = resampler.fitted, resampler.fitted.record
    on_training = resampler.adjustment.apply(intrinsic_predictions(record, fitted.sample))
    apparent, grouped = point_values(on_training), resampler.groups is not None
    if scheme.method in ("holdout", "date"):
        runs, split = _one_split(resampler, scheme)
        estimates = measure(runs[0])
    elif scheme.bootstrap:
        # The bootstrap corrects figures but gives no predictions, so a cross-validation gives the curves.
        for_curves = Resampler(fitted, resampler.adjustment, resampler.seed, resampler.subgroups)
        runs = for_curves.cross_validate(*for_curves.fold_plan(repeats=1))
        split = Split("bootstrap", for_curves.tally["count"], grouped=grouped)
        corrected = subtract_optimism(measure(on_training), _optimisms(resampler, scheme.bootstrap))
        estimates = allow_for_refits(corrected, apparent)
    else:
        runs = resampler.cross_validate(*resampler.fold_plan(scheme.folds, scheme.repeats))
        resampler.check_failures()
        by_cluster = (
            bool(record.recipe.grouping) and _may_pool_by_cluster(fitted) and has_few_large_clusters(runs[0])
        )
        folds = resampler.tally["count"] // len(runs)
        split = Split("cross_validation", folds, len(runs), grouped, by_cluster=by_cluster)
        if by_cluster:
            apparent = {key: estimate.value for key, estimate in measure_by_cluster(on_training).items()}
        by_repeat = [measure_by_cluster(run) if by_cluster else measure(run) for run in runs]
        estimates = allow_for_refits(mean_estimates(by_repeat), apparent)
    resamples = Resamples(**resampler.tally, failed=len(resampler.failures))
    names = cluster_names(fitted) if split.by_cluster else {}
    return Validation(record, split, runs, estimates, apparent, resamples, cluster_names=names)


def _may_pool_by_cluster(fitted: FitResult) -> bool:
    """A survey's clusters together stand for one population, and only the plain measures can be pooled."""
    return not fitted.record.recipe.is_survey and fitted.record.family.scale == "classes"


def _optimisms(resampler: Resampler, count: int) -> list[dict[MetricKey, float]]:
    """Efron's optimism: how much better a refit does on its resample than on the original rows."""
    pairs = (map(point_values, pair) for pair in bootstrap_predictions(resampler, count))
    return [{key: inside[key] - value for key, value in outside.items()} for inside, outside in pairs]


def bootstrap_predictions(resampler: Resampler, count: int) -> Iterator[tuple[Predictions, Predictions]]:
    """Each refit's predictions for its own resample, and for the original rows."""
    for index in track(range(count), "bootstrap", count, "resamples"):
        counts = bootstrap_counts(resampler.cases, (resampler.seed, index), resampler.groups)
        if (original := resampler.predict(counts, resampler.cases.individuals)) is not None:
            yield original.with_counts(counts), original
    resampler.check_failures()


def _one_split(resampler: Resampler, scheme: Scheme) -> tuple[list[Predictions], Split]:
    """The one run of predictions for the individuals that are held out, and how they were chosen."""
    cases = resampler.cases
    share = scheme.test_size or LATEST_SHARE
    if scheme.date:
        is_later, start = rows_from(
            training_column(resampler.fitted, scheme.date), resampler.fitted.sample, scheme.cutoff, share
        )
        held: Floats = np.where(cases.by_case(is_later), cases.individuals, 0.0)
        split = Split("date", date=scheme.date, cutoff=start)
    else:
        held = stratified_holdout(cases, share, resampler.seed, resampler.groups).held_out_counts(0)
        split = Split("holdout", grouped=resampler.groups is not None)
    if np.count_nonzero(np.bincount(cases.classes, held)) < 2:
        raise OddsmithError("holdout_one_class")
    if (run := resampler.predict(cases.individuals - held, held, exact=True)) is None:
        raise OddsmithError("holdout_refit_failed", cause=resampler.failures[0])
    return [run], split


def _streamed_holdout(fitted: FitResult, scheme: Scheme, seed: int, codes: SubgroupCodes) -> Predictions:
    if scheme.method is not None:
        raise OddsmithError("streamed_validation")
    assert fitted.refit_holdout is not None
    record, held = fitted.refit_holdout()
    held = with_dependent_trials(fitted.record, held)
    subgroups = None
    if scheme.by:
        header = match_names([scheme.by], held.columns).get(scheme.by, "")
        if not isinstance(labels := held.columns.get(header), Labels):
            raise OddsmithError("streamed_subgroups", column=scheme.by)
        subgroups = subgroup_codes(scheme.by, labels, codes)
    predictions = intrinsic_predictions(record, held, subgroups)
    if not (adjustment := Adjustment.of(fitted)).is_learnt:
        return adjustment.apply(predictions)
    # The adjustment was learnt on these very rows, so each half is judged by what the other teaches.
    halves = stratified_folds(Cases.of_sample(held), 2, seed, predictions.sampling.clusters)
    first, second = (predictions.with_counts(halves.held_out_counts(half)) for half in (0, 1))
    crossed = [adjustment.learn(second).apply(first), adjustment.learn(first).apply(second)]
    return Predictions.concatenate(crossed)
