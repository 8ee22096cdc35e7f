"""Held-out predictions from the whole procedure: the recipe, then its calibration and threshold."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.errors import OddsmithError
from oddsmith.fitting.resample import Refit, Refitter
from oddsmith.measures.folds import Cases, stratified_folds
from oddsmith.measures.predictions import Predictions
from oddsmith.model.fitted import FitResult
from oddsmith.progress import track
from oddsmith.validation.adjustment import Adjustment

_INNER_FOLDS = 5
_SMALL = 20_000
# Repeats go on until about this many individuals have been predicted.
_ENOUGH_PREDICTIONS = 5000
_MOST_REPEATS = 5


@dataclass(frozen=True)
class Resampler:
    """`tally` counts the resamples that were tried, and those that separated, lost a level or failed."""

    fitted: FitResult
    adjustment: Adjustment
    seed: int
    subgroups: Ints | None = None
    tally: Counter[str] = field(default_factory=Counter)
    failures: list[OddsmithError] = field(default_factory=list)

    @cached_property
    def _refitter(self) -> Refitter:
        return Refitter.of(self.fitted)

    @property
    def cases(self) -> Cases:
        return self._refitter.cases

    @cached_property
    def groups(self) -> Ints | None:
        return self.cases.by_case(self.fitted.sample.units)

    @cached_property
    def _blank(self) -> Predictions:
        return Predictions.of(self.fitted.sample, np.zeros(len(self.fitted.sample)), self.subgroups)

    @cached_property
    def rarest(self) -> int:
        """The individuals of the rarest class, of which every training set must have one."""
        counts = self.fitted.record.statistics.class_counts
        if min(counts) < 2:
            raise OddsmithError(
                f'The class "{self.fitted.record.outcome.classes[int(np.argmin(counts))]}" has only one row, '
                "and validation needs at least two of each. Pass test= (--test) to measure the model on "
                "other rows."
            )
        return int(min(counts))

    def fold_plan(self, folds: int | None = None, repeats: int | None = None) -> tuple[int, int]:
        """The folds and repeats: fewer for much data, or for a recipe that fits many models itself."""
        recipe, size = self.fitted.record.recipe, self.fitted.record.statistics.individuals
        costly = recipe.penalty or recipe.select or recipe.binning or self.fitted.imputed
        folds = folds or min(self.rarest, 5 if costly or size > _SMALL else 10)
        enough = _ENOUGH_PREDICTIONS // size // (3 if costly or self.adjustment.is_learnt else 1)
        return int(min(folds, size)), repeats or int(np.clip(enough, 1, _MOST_REPEATS))

    def cross_validated(self, folds: int, repeats: int) -> list[Predictions]:
        """Every case's held-out prediction, once for each repeat."""
        runs = []
        for repeat in range(repeats):
            split = stratified_folds(self.cases, folds, (self.seed, repeat), self.groups)
            steps = track(range(split.count), "cross_validation", split.count, "folds")
            runs.append(
                self._pooled([self.predicted(split.training(own), split.held_out(own)) for own in steps])
            )
        return runs

    def predicted(self, training: Floats, held: Floats, *, exact: bool = False) -> Predictions | None:
        """For the `held` counts of each case, from the `training` counts. None if those cannot be fitted."""
        self.tally["count"] += 1
        try:
            adjustment = self.adjustment
            if adjustment.is_learnt:
                adjustment = adjustment.learnt(self._inner_predictions(training))
            scored, refit = self._refitted(training, held, exact)
        except OddsmithError as error:
            self.failures.append(error)
            return None
        self.tally.update(separated=refit.separated, lost_level=refit.lost_level)
        return adjustment.applied(scored)

    def check_failures(self) -> None:
        """A few are left out and counted. More would leave a flattering selection."""
        if len(self.failures) > self.tally["count"] / 4:
            raise OddsmithError(
                f"The model could not be refitted on {len(self.failures)} of {self.tally['count']} "
                f"resamples, so it cannot be validated in this way. {self.failures[0]}"
            )

    def _pooled(self, parts: Sequence[Predictions | None]) -> Predictions:
        if not (done := [part for part in parts if part is not None]):
            raise self.failures[-1]
        return Predictions.concatenate(done)

    def _refitted(self, training: Floats, held: Floats, exact: bool = False) -> tuple[Predictions, Refit]:
        cases, wanted = self.cases, held.nonzero()[0]
        if not np.bincount(cases.classes, training, len(self.fitted.record.outcome.classes)).all():
            raise OddsmithError("Its training rows lack one of the classes.")
        refit = self._refitter.scores(training, wanted, exact=exact)
        blank = self._blank if len(wanted) == len(cases) else self._blank.take(wanted)
        predictions = replace(blank, scores=refit.scores)
        return predictions if cases.counts is None else predictions.with_sampling(
            frequency=held[wanted]
        ), refit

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
            held[present] = split.held_out(fold)
            if held.any():
                parts.append(self._refitted(training - held, held)[0].with_sampling(frequency=held[held > 0]))
        return Predictions.concatenate(parts)
