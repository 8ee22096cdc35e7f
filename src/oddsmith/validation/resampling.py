"""Held-out predictions from the whole procedure: the recipe, then its calibration and threshold."""

from collections import Counter
from dataclasses import replace

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.firth import evaluation_work
from oddsmith.errors import OddsmithError
from oddsmith.fitting.impute.imputation import QUICK_SETS
from oddsmith.fitting.resample import Refit, Refitter
from oddsmith.measures.folds import Cases, stratified_folds
from oddsmith.measures.predictions import Predictions
from oddsmith.model.fitted import FitResult
from oddsmith.progress import track
from oddsmith.validation.adjustment import Adjustment
from oddsmith.validation.split_columns import with_dependent_trials

_INNER_FOLDS = 5
# Past this many individuals, or for a recipe that fits many models itself, ten folds do not repay their time.
_MANY_INDIVIDUALS = 20_000
# Repeats go on until about this many individuals have been predicted: fewer where each refit is costly.
_ENOUGH_PREDICTIONS, _ENOUGH_COSTLY_PREDICTIONS = 5000, 1666
_MOST_REPEATS = 5
# In the work of `evaluation_work`: past the first a refit is costly, and repeats keep within the second.
_COSTLY_WORK, _MOST_WORK = 2e8, 2e9
# A few failed resamples are left out and counted. More than this share would leave a flattering selection.
_MOST_FAILED = 0.25


class Resampler:
    """Refits on resamples. `tally` counts those that were tried, and those that separated or lost a level."""

    def __init__(self, fitted: FitResult, adjustment: Adjustment, seed: int, subgroups: Ints | None = None):
        self.fitted = fitted = replace(fitted, sample=with_dependent_trials(fitted.record, fitted.sample))
        self.adjustment = adjustment
        self.seed = seed
        self.subgroups = subgroups
        self.tally: Counter[str] = Counter()
        self.failures: list[OddsmithError] = []
        self._refitter = Refitter.of(fitted)
        self.cases = self._refitter.cases
        self.groups = self.cases.by_case(fitted.sample.units)
        self._unscored = Predictions.of(
            fitted.sample, np.zeros(len(fitted.sample)), subgroups, fitted.record.family.scale
        )

    def fold_plan(self, folds: int | None = None, repeats: int | None = None) -> tuple[int, int]:
        """The folds and repeats that were asked for, or else those that suit the fit."""
        record = self.fitted.record
        recipe, counts, size = record.recipe, record.statistics.class_counts, record.statistics.individuals
        if folds is None and min(counts) < 2:
            raise OddsmithError("class_of_one_row", name=record.outcome.classes[int(np.argmin(counts))])
        fits_many = recipe.penalty or recipe.select or recipe.binning or self.fitted.imputed
        is_costly = bool(fits_many) or self._refit_work() > _COSTLY_WORK
        folds = folds or min(int(min(counts)), 5 if is_costly or size > _MANY_INDIVIDUALS else 10)
        enough = _ENOUGH_COSTLY_PREDICTIONS if is_costly or self.adjustment.is_learnt else _ENOUGH_PREDICTIONS
        most = np.clip(_MOST_WORK // (folds * self._refit_work()), 1, _MOST_REPEATS)
        return int(min(folds, size)), repeats or int(np.clip(enough // size, 1, most))

    def _refit_work(self) -> float:
        """That of one step of Firth's method, which any separated resample takes, in each set that it imputes."""
        optima = self.fitted.complete.optima
        work = evaluation_work(optima[0].problem) if optima else 1.0
        return work * (QUICK_SETS if self.fitted.imputed else 1)

    def cross_validate(self, folds: int, repeats: int) -> list[Predictions]:
        """Every case's held-out prediction, once for each repeat."""
        runs = []
        for repeat in range(repeats):
            split = stratified_folds(self.cases, folds, (self.seed, repeat), self.groups)
            steps = track(range(split.count), "cross_validation", split.count, "folds")
            attempts = [self.predict(split.training(fold), split.held_out_counts(fold)) for fold in steps]
            if not (parts := [part for part in attempts if part is not None]):
                raise self.failures[-1]
            runs.append(Predictions.concatenate(parts))
        return runs

    def predict(self, training: Floats, held: Floats, *, exact: bool = False) -> Predictions | None:
        """For the `held` counts of each case, from the `training` counts. None if those cannot be fitted."""
        self.tally["count"] += 1
        try:
            adjustment = self.adjustment
            if adjustment.is_learnt:
                adjustment = adjustment.learn(self._inner_predictions(training))
            predictions, refit = self._refit(training, held, exact)
        except OddsmithError as error:
            self.failures.append(error)
            return None
        self.tally.update(separated=refit.separated, lost_level=refit.lost_level)
        return adjustment.apply(predictions)

    def check_failures(self) -> None:
        failed, count = len(self.failures), self.tally["count"]
        if failed > _MOST_FAILED * count:
            raise OddsmithError("many_refits_failed", failed=failed, count=count, cause=self.failures[0])

    def _refit(self, training: Floats, held: Floats, exact: bool = False) -> tuple[Predictions, Refit]:
        if not np.bincount(self.cases.classes, training, len(self.fitted.record.outcome.classes)).all():
            raise OddsmithError("resample_lacks_class")
        wanted = held.nonzero()[0]
        refit = self._refitter.scores(training, wanted, exact=exact)
        outcomes = self._unscored if len(wanted) == len(held) else self._unscored.take(wanted)
        if self.cases.counts is not None:
            outcomes = outcomes.with_sampling(frequency=held[wanted])
        return replace(outcomes, scores=refit.scores), refit

    def _inner_predictions(self, training: Floats) -> Predictions:
        """Cross-validation within one training set, so that nothing is learnt from held-out rows."""
        present = training.nonzero()[0]
        groups = None if self.groups is None else self.groups[present]
        if groups is None and self.cases.counts is None and training.max() > 1:
            groups = present  # The copies of one individual in a bootstrap resample.
        inner = Cases(None, self.cases.classes[present], training[present])
        split = stratified_folds(inner, _INNER_FOLDS, self.seed, groups)
        parts = []
        for fold in range(split.count):
            held = np.zeros(len(training))
            held[present] = split.held_out_counts(fold)
            if held.any():
                parts.append(self._refit(training - held, held)[0].with_sampling(frequency=held[held > 0]))
        return Predictions.concatenate(parts)
