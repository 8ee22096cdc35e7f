"""Predictions beside the outcomes that they are judged by, and those predictions in rank order."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, stdtrit

from oddsmith.arrays import Floats, Ints

Z_95 = 1.959963984540054
# Equal rows can differ in the last bits of their log-odds, according to their place in a BLAS call.
_TIED_WITHIN = 1e-11


@dataclass(frozen=True)
class Ranking:
    """The distinct log-odds from highest to lowest, with the weight of each outcome at each."""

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
        is_new = np.ones(len(order), bool)
        is_new[1:] = ordered[:-1] - ordered[1:] > _TIED_WITHIN
        starts = is_new.nonzero()[0]
        if len(starts) == len(order):
            return Ranking(ordered, events, weights - events, order, starts)
        sums = (np.add.reduceat(own, starts) for own in (events, weights - events))
        return Ranking(ordered[starts], next(sums), next(sums), order, starts)

    @cached_property
    def caught(self) -> Floats:
        """The weight of events at or above each score."""
        return self.events.cumsum()

    @cached_property
    def false_alarms(self) -> Floats:
        """The weight of non-events at or above each score."""
        return self.non_events.cumsum()

    @property
    def precision(self) -> Floats:
        return self.caught / (self.caught + self.false_alarms)

    @cached_property
    def ranks(self) -> Ints:
        """Each case's place among the distinct scores."""
        ranks = np.empty_like(self.order)
        ranks[self.order] = np.repeat(np.arange(len(self.starts)), np.diff(self.starts, append=len(ranks)))
        return ranks


@dataclass(frozen=True)
class Predictions:
    """Each case has one class and a weight above zero.

    Attributes:
        scores: The event's log-odds (cases,) or, with several classes, log probabilities (classes, cases).
        classes: The class that occurred; the event is 1.
        decisions: The class that was decided. By default, the likeliest.
        counts: How many individuals each case stands for; None means one each.
        sampling: Each of those individuals' sampling weight.
        clusters: Codes from 0. Intervals then allow for dependence within a cluster.
        places: The row of the user's table that each case came from.
        subgroups: Codes from 0.
    """

    scores: Floats
    classes: Ints
    decisions: Ints | None = None
    counts: Floats | None = None
    sampling: Floats | None = None
    clusters: Ints | None = None
    places: Ints | None = None
    subgroups: Ints | None = None

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def is_binary(self) -> bool:
        return self.scores.ndim == 1

    @property
    def class_count(self) -> int:
        return 2 if self.is_binary else len(self.scores)

    @property
    def individuals(self) -> float:
        return float(len(self) if self.counts is None else self.counts.sum())

    @property
    def is_independent(self) -> bool:
        """Whether the individuals are a simple random sample."""
        return self.sampling is None and self.clusters is None

    @cached_property
    def weights(self) -> Floats:
        counts = np.ones(len(self)) if self.counts is None else self.counts
        return counts if self.sampling is None else counts * self.sampling

    @cached_property
    def probabilities(self) -> Floats:
        return np.asarray(expit(self.scores) if self.is_binary else np.exp(self.scores))

    @cached_property
    def cells(self) -> Ints:
        """Each case's place in the flattened confusion matrix, whose rows are the classes that occurred."""
        decisions: Any = self.decisions
        if decisions is None:
            decisions = self.scores >= 0 if self.is_binary else self.scores.argmax(axis=0)
        return np.asarray(self.classes.astype(np.intp) * self.class_count + decisions)

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking.of(self.scores, self.classes, self.weights)

    def variance(self, influence: Floats) -> float:
        """Of a statistic that one unit of weight in each case would move by `influence`."""
        if self.clusters is None:
            spread = self.weights if self.sampling is None else self.weights * self.sampling
            return float(np.einsum("i,i,i->", spread, influence, influence))
        sums = np.bincount(self.clusters, self.weights * influence)
        count = self._cluster_count
        return float(np.square(sums).sum() * count / (count - 1)) if count > 1 else np.nan

    @property
    def critical(self) -> float:
        """The standard errors that a 95% interval reaches: with clusters, Student's on their number less one."""
        return Z_95 if self.clusters is None else float(stdtrit(self._cluster_count - 1, 0.975))

    @cached_property
    def _cluster_count(self) -> int:
        assert self.clusters is not None
        return int(np.count_nonzero(np.bincount(self.clusters)))

    def against_the_rest(self, chosen: int) -> "Predictions":
        own = np.minimum(self.scores[chosen], -1e-300)
        return replace(
            self,
            scores=own - np.log(-np.expm1(own)),
            classes=(self.classes == chosen).view(np.int8),
            decisions=(self.cells % self.class_count == chosen).view(np.int8),
        )

    def take(self, cases: Ints) -> "Predictions":
        parts = (getattr(self, name) for name in _FIELDS)
        taken: list[Any] = [own if own is None else own.take(cases, axis=-1) for own in parts]
        return Predictions(*taken)

    @staticmethod
    def joined(parts: Sequence["Predictions"]) -> "Predictions":
        if len(parts) == 1:
            return parts[0]
        by_field = ([getattr(part, name) for part in parts] for name in _FIELDS)
        whole: list[Any] = [own[0] if own[0] is None else np.concatenate(own, axis=-1) for own in by_field]
        return Predictions(*whole)

    @staticmethod
    def averaged(runs: Sequence["Predictions"]) -> "Predictions":
        """Several predictions for the same individuals, each of whom still counts once."""
        whole = Predictions.joined(runs)
        if len(runs) == 1:
            return whole
        counts = np.ones(len(whole)) if whole.counts is None else whole.counts
        return replace(whole, counts=counts / len(runs))


_FIELDS = [own.name for own in fields(Predictions)]
