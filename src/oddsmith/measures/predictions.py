"""Predictions beside the outcomes that they are judged by, and those predictions in rank order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy.special import expit

from oddsmith.arrays import Floats, Ints
from oddsmith.design.sample import Sample
from oddsmith.design.sampling import Population, SamplingDesign
from oddsmith.measures.folds import Cases

# What the scores are of: classes with no order, ordered ones, or the odds within matched sets.
Scale: TypeAlias = Literal["classes", "ordered", "matched"]

Z_95 = 1.959963984540054
# Equal rows can differ in the last bits of their log-odds, according to their place in a BLAS call.
TIED_WITHIN = 1e-11
LEAST_SPREAD = 1e-8  # Scores that span less differ only by rounding, and have no slope.
_SLACK = 1e-12  # Sums of weights are rounded, and a target that is met exactly must count as met.


def is_of_one_event(scores: Floats) -> bool:
    """Whether the scores are one event's log-odds, rather than a row of log probabilities for each class."""
    return scores.ndim == 1


@dataclass(frozen=True)
class Ranking:
    """The distinct log-odds from highest to lowest, with the weight of each outcome at each.

    `order` sorts the cases that way, and `starts` is where each distinct score begins among them.
    """

    scores: Floats
    events: Floats
    non_events: Floats
    order: Ints
    starts: Ints

    @staticmethod
    def of(scores: Floats, classes: Ints, weights: Floats) -> "Ranking":
        order = scores.argsort()[::-1]
        ordered, weights = scores[order], weights[order]
        events = weights * classes[order]
        non_events = weights - events
        is_new = np.ones(len(order), bool)
        is_new[1:] = ordered[:-1] - ordered[1:] > TIED_WITHIN
        starts = is_new.nonzero()[0]
        if len(starts) == len(order):
            return Ranking(ordered, events, non_events, order, starts)
        events, non_events = np.add.reduceat(events, starts), np.add.reduceat(non_events, starts)
        return Ranking(ordered[starts], events, non_events, order, starts)

    @cached_property
    def true_positives(self) -> Floats:
        """The weight of events at or above each score."""
        return self.events.cumsum()

    @cached_property
    def false_positives(self) -> Floats:
        """The weight of non-events at or above each score."""
        return self.non_events.cumsum()

    @property
    def totals(self) -> tuple[float, float]:
        """The weight of all the events, and of all the non-events."""
        return float(self.true_positives[-1]), float(self.false_positives[-1])

    @property
    def youden(self) -> Floats:
        """Recall plus specificity less one, at each score."""
        events, non_events = self.totals
        return self.true_positives / events - self.false_positives / non_events

    @cached_property
    def precision(self) -> Floats:
        return self.true_positives / (self.true_positives + self.false_positives)

    @cached_property
    def ranks(self) -> Ints:
        """Each case's place among the distinct scores."""
        ranks = np.empty_like(self.order)
        ranks[self.order] = np.repeat(np.arange(len(self.starts)), np.diff(self.starts, append=len(ranks)))
        return ranks

    def threshold(self, rule: str, target: float | None) -> float:
        """The probability at which to decide the event. With no target, the one with the best `youden`.

        For "recall", it is the highest that meets the target. For "precision", it is the lowest that meets it
        or, where none does, that has the best there is.
        """
        if target is None:
            rank = self.youden.argmax()
        elif rule == "recall":
            rank = np.argmax(self.true_positives >= (target - _SLACK) * self.true_positives[-1])
        else:
            rank = np.flatnonzero(self.precision >= min(target, self.precision.max()) - _SLACK)[-1]
        # Half way to the next score, so that rounding cannot move a case across it.
        below = self.scores[rank + 1] if rank + 1 < len(self.scores) else self.scores[rank] - 1
        return float(expit((self.scores[rank] + below) / 2))


@dataclass(frozen=True)
class Predictions:
    """Each case has one class and a weight above zero.

    Attributes:
        scores: The event's log-odds (cases,) or, with several classes, log probabilities (classes, cases).
        classes: The class that occurred; the event is 1.
        decisions: The class that was decided. By default, the likeliest.
        sampling: By case. Its `frequency` is the number of individuals in each.
        places: The row of the user's table that each case came from.
        subgroups: Codes from 0.
    """

    scores: Floats
    classes: Ints
    decisions: Ints | None = None
    sampling: SamplingDesign = field(default_factory=SamplingDesign)
    places: Ints | None = None
    subgroups: Ints | None = None
    scale: Scale = "classes"

    @staticmethod
    def of(
        sample: Sample, scores: Floats, subgroups: Ints | None = None, scale: Scale = "classes"
    ) -> "Predictions":
        """From `scores` and `subgroups` by row. A row of several trials becomes a case for each outcome."""
        cases = Cases.of_sample(sample)
        sampling = sample.sampling if cases.rows is None else sample.sampling[cases.rows]
        # Performance is that on new people, whom no stratum was balanced for and no population limits.
        sampling = replace(sampling, frequency=cases.counts, trials=None, stratum_keys=None, strata=None)
        places, subgroups = cases.by_case(sample.row_numbers), cases.by_case(subgroups)
        return Predictions(cases.by_case(scores), cases.classes, None, sampling, places, subgroups, scale)

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def counts(self) -> Floats | None:
        return self.sampling.frequency

    def with_sampling(self, **changes: Any) -> "Predictions":
        return replace(self, sampling=replace(self.sampling, **changes))

    def in_population(self) -> "Predictions":
        """Weighted to the population's event rate, where one is known."""
        return replace(self, sampling=self.sampling.in_population(self.classes))

    def with_odds_shifted(self, shift: float) -> "Predictions":
        """Weighted so that the log-odds of the event among these cases moves by `shift`."""
        return self.with_sampling(population=Population(math.nan, shift)).in_population()

    def with_counts(self, counts: Floats) -> "Predictions":
        """Cases whose count is zero are left out."""
        return self.with_sampling(frequency=counts).take(counts.nonzero()[0])

    @property
    def class_count(self) -> int:
        return 2 if is_of_one_event(self.scores) else len(self.scores)

    @property
    def individuals(self) -> float:
        return float(len(self) if self.counts is None else self.counts.sum())

    @cached_property
    def weights(self) -> Floats:
        return np.ones(len(self)) if (weights := self.sampling.weights) is None else weights

    @cached_property
    def probabilities(self) -> Floats:
        return np.asarray(expit(self.scores) if is_of_one_event(self.scores) else np.exp(self.scores))

    @cached_property
    def cells(self) -> Ints:
        """Each case's place in the flattened confusion matrix, whose rows are the classes that occurred."""
        decisions: Any = self.decisions
        if decisions is None:
            decisions = self.scores >= 0 if is_of_one_event(self.scores) else self.scores.argmax(axis=0)
        return np.asarray(self.classes.astype(np.intp) * self.class_count + decisions)

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking.of(self.scores, self.classes, self.weights)

    def variance(self, influence: Floats) -> float:
        """Of a statistic that one unit of weight in each case would move by `influence`."""
        is_unweighted = self.counts is None and self.sampling.sampling_weights is None
        scores = influence if is_unweighted else self.weights * influence
        return float(self.sampling.meat(scores[:, None]).matrix[0, 0])

    def against_the_rest(self, chosen: int) -> "Predictions":
        """Of several classes, with the `chosen` one as the event."""
        log_probability = np.minimum(self.scores[chosen], -1e-300)  # Certainty has no finite log-odds.
        log_odds = log_probability - np.log(-np.expm1(log_probability))
        occurred, decided = self.classes == chosen, self.cells % self.class_count == chosen
        classes, decisions = occurred.view(np.int8), decided.view(np.int8)
        return replace(self, scores=log_odds, classes=classes, decisions=decisions, scale="classes")

    def take(self, cases: Ints) -> "Predictions":
        arrays = {name: values.take(cases, axis=-1) for name, values in self._arrays.items()}
        return Predictions(sampling=self.sampling[cases], scale=self.scale, **arrays)

    @property
    def _arrays(self) -> dict[str, Any]:
        names = ("scores", "classes", "decisions", "places", "subgroups")
        return {name: values for name in names if (values := getattr(self, name)) is not None}

    @staticmethod
    def concatenate(parts: Sequence["Predictions"]) -> "Predictions":
        if len(parts) == 1:
            return parts[0]
        pieces = [part._arrays for part in parts]
        arrays = {name: np.concatenate([piece[name] for piece in pieces], axis=-1) for name in pieces[0]}
        sampling = SamplingDesign.concatenate([part.sampling for part in parts])
        return Predictions(sampling=sampling, scale=parts[0].scale, **arrays)

    @staticmethod
    def pool_repeats(runs: Sequence["Predictions"]) -> "Predictions":
        """Several predictions for the same individuals, each of whom still counts once."""
        if len(runs) == 1:
            return runs[0]
        whole = Predictions.concatenate(runs)
        counts = np.ones(len(whole)) if whole.counts is None else whole.counts
        return whole.with_sampling(frequency=counts / len(runs))
