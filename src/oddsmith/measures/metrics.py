"""Every measure of a set of predictions, weighted, with 95% intervals."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.measures.calibration import calibration_line, intercept_in_the_large
from oddsmith.measures.predictions import Predictions
from oddsmith.measures.ranks import auc, average_precision, kolmogorov_smirnov
from oddsmith.measures.uncertainty import UNBOUNDED, UNDEFINED, UNIT, Estimate, Statistic
from oddsmith.threads import single_threaded_blas

# A metric's name or, for a metric of one class, its name and that class.
Key: TypeAlias = str | tuple[str, int]

_BOUNDS: dict[Key, tuple[float, float]] = {
    "gini": (-1.0, 1.0),
    "brier": (0.0, math.inf),
    "log_loss": (0.0, math.inf),
    "calibration_slope": UNBOUNDED,
    "calibration_intercept": UNBOUNDED,
    "calibration_intercept_with_slope": UNBOUNDED,
}
_OF_A_CLASS = {
    "recall": ("recall", 1),
    "specificity": ("recall", 0),
    "precision": ("precision", 1),
    "npv": ("precision", 0),
    "f1": ("f1", 1),
}


@dataclass(frozen=True)
class Sums:
    """What adds up exactly over batches of cases: the confusion matrix, and the totals behind the means."""

    confusion: Floats
    totals: dict[str, float]

    @staticmethod
    def of(scored: Predictions, by_case: dict[str, Floats] | None = None) -> "Sums":
        count, weights = scored.class_count, scored.weights
        confusion = np.bincount(scored.cells, weights, count**2).reshape(count, count).astype(np.float64)
        by_case = by_case or _case_values(scored)
        return Sums(confusion, {name: float((own * weights).sum()) for name, own in by_case.items()})

    def __add__(self, other: "Sums") -> "Sums":
        totals = {name: total + other.totals[name] for name, total in self.totals.items()}
        return Sums(self.confusion + other.confusion, totals)


def measure(scored: Predictions, sums: Sums | None = None) -> dict[Key, Estimate]:
    """Where `scored` is a random sample of more cases, `sums` of them all make exact what can be."""
    with single_threaded_blas():
        by_case = _case_values(scored)
        sums = sums or Sums.of(scored, by_case)
        stands_for = float(sums.confusion.sum() / scored.weights.sum())
        if scored.sampling.clusters is not None:
            stands_for **= 2  # More rows of the same clusters may add no precision.
        estimates = {key: own.estimate(scored) for key, own in _ranked(scored, exact=True)}
        estimates |= {key: own.estimate(scored, stands_for) for key, own in _summed(scored, sums, by_case)}
    if scored.is_binary:
        value, low, high, error = estimates["auc"]
        gini = Estimate(2 * value - 1, 2 * low - 1, 2 * high - 1, 2 * error)
        estimates = {"auc": estimates["auc"], "gini": gini} | estimates
        estimates |= {name: estimates[key] for name, key in _OF_A_CLASS.items()}
    return estimates


def point_values(scored: Predictions) -> dict[Key, float]:
    """The same measures without their intervals, for a fraction of the work."""
    with single_threaded_blas():
        by_case = _case_values(scored)
        values = {key: own.value for key, own in _ranked(scored, exact=False)}
        values |= {key: own.value for key, own in _summed(scored, Sums.of(scored, by_case), by_case)}
    if scored.is_binary:
        values["gini"] = 2 * values["auc"] - 1
        values |= {name: values[key] for name, key in _OF_A_CLASS.items()}
    return values


def defined_means(samples: Sequence[Mapping[Key, Any]]) -> dict[Key, Any]:
    """Each measure's mean over the samples in which it is defined."""
    values = np.array([list(sample.values()) for sample in samples])
    with np.errstate(invalid="ignore"):
        means = np.nansum(values, axis=0) / np.count_nonzero(~np.isnan(values), axis=0)
    return dict(zip(samples[0], means.tolist(), strict=True))


def mean_estimates(repeats: Sequence[Mapping[Key, Estimate]]) -> dict[Key, Estimate]:
    """Repeats predict the same individuals, so they steady an interval but do not narrow it."""
    return {key: Estimate(*own) for key, own in defined_means(repeats).items()}


def shift_estimate(key: Key, estimate: Estimate, by: float) -> Estimate:
    """The estimate and its limits moved together, as far as the metric's range allows."""
    value, low, high = np.clip(np.add(estimate[:3], by), *_BOUNDS.get(key, UNIT)).tolist()
    return Estimate(value, low, high, estimate.std_error)


def paired_differences(first: Predictions, second: Predictions) -> dict[str, tuple[float, float, float]]:
    """Both models' values and the variance of their difference, from predictions for the same cases."""

    def compared(scored: Predictions) -> dict[str, Statistic]:
        by_case = _case_values(scored)
        summed = dict(_summed(scored, Sums.of(scored, by_case), by_case))
        area = auc(scored) if scored.is_binary else _mean_of(_class_areas(scored))
        return {"auc": area, "brier": summed["brier"], "log_loss": summed["log_loss"]}

    others = compared(second)
    return {
        name: (own.value, other.value, first.variance(own.influence() - other.influence()))
        for name, own in compared(first).items()
        if own.influence and (other := others[name]).influence
    }


def _ranked(scored: Predictions, *, exact: bool) -> Iterator[tuple[Key, Statistic]]:
    """The measures that need all the cases at once."""
    if not scored.is_binary:
        areas = _class_areas(scored)
        yield "auc", _mean_of(areas)
        yield from ((("auc", index), area) for index, area in enumerate(areas))
        return
    yield "auc", auc(scored)
    yield "average_precision", average_precision(scored)
    yield "ks", kolmogorov_smirnov(scored)
    intercept, slope = calibration_line(scored, exact=exact)
    yield "calibration_slope", slope
    yield "calibration_intercept", intercept_in_the_large(scored, exact=exact)
    yield "calibration_intercept_with_slope", intercept


def _class_areas(scored: Predictions) -> list[Statistic]:
    return [auc(scored.against_the_rest(index)) for index in range(scored.class_count)]


def _mean_of(by_class: Sequence[Statistic]) -> Statistic:
    """Over the classes for which it is defined."""
    defined = [(own.value, own.influence) for own in by_class if own.influence]
    if not defined:
        return UNDEFINED
    return Statistic(
        sum(value for value, _ in defined) / len(defined),
        lambda: np.asarray(sum(influence() for _, influence in defined)) / len(defined),
    )


def _case_values(scored: Predictions) -> dict[str, Floats]:
    """What each case adds to the measures that are means."""
    scores, classes, probabilities = scored.scores, scored.classes, scored.probabilities
    if scored.is_binary:
        against = np.where(classes, -scores, scores)
        log_loss = np.maximum(against, 0.0) + np.log1p(np.exp(-np.abs(scores)))
        return {
            "brier": (probabilities - classes) ** 2,
            "log_loss": log_loss,
            "mean_probability": probabilities,
        }
    log_loss = -scores[classes, np.arange(len(scored))]
    squares = np.einsum("ki,ki->i", probabilities, probabilities)
    return {"brier": squares - 2 * np.exp(-log_loss) + 1, "log_loss": log_loss}


def _summed(scored: Predictions, sums: Sums, by_case: dict[str, Floats]) -> Iterator[tuple[Key, Statistic]]:
    cells = sums.confusion.ravel()
    weight = float(cells.sum())
    for name, total in sums.totals.items():
        influence = partial(_off_the_mean, by_case[name], total / weight, weight)
        yield name, Statistic(total / weight, influence, _BOUNDS.get(name, UNIT))
    keys, masks = _shares(scored.class_count, int(sums.confusion.sum(axis=1).argmax()))
    shares: dict[Key, Statistic] = {}
    for place, (part, whole) in enumerate((masks @ cells).tolist()):
        influence = partial(_off_the_share, scored, masks, place, part, whole)
        shares[keys[place]] = Statistic(part / whole, influence, UNIT, whole) if whole else UNDEFINED
    yield from shares.items()
    if not scored.is_binary:
        yield "macro_f1", _mean_of([shares["f1", index] for index in range(scored.class_count)])


def _off_the_mean(values: Floats, mean: float, weight: float) -> Floats:
    return (values - mean) / weight


def _off_the_share(scored: Predictions, masks: Floats, place: int, part: float, whole: float) -> Floats:
    return np.asarray((masks[place, 0] - part / whole * masks[place, 1]) / whole).take(scored.cells)


@lru_cache(maxsize=4)
def _shares(classes: int, commonest: int) -> tuple[list[Key], Floats]:
    """The measures that divide some cells of the confusion matrix by others: (measures, 2, cells)."""
    occurred, decided = np.divmod(np.arange(classes**2), classes)
    every, right = occurred >= 0, occurred == decided
    shares: dict[Key, tuple[Any, Any]] = {"event_rate": (occurred == 1, every)} if classes == 2 else {}
    shares |= {"accuracy": (right, every), "majority_rate": (occurred == commonest, every)}
    for index in range(classes):
        is_own, is_chosen = occurred == index, decided == index
        shares["precision", index] = (right & is_own, is_chosen)
        shares["recall", index] = (right & is_own, is_own)
        shares["f1", index] = (right & is_own, is_own / 2 + is_chosen / 2)
    return list(shares), np.array(list(shares.values()), dtype=np.float64)
