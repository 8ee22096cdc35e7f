"""Every measure of a set of predictions, weighted, with 95% intervals."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.measures.calibration import calibration_line, intercept_in_the_large
from oddsmith.measures.predictions import Predictions, is_of_one_event
from oddsmith.measures.ranks import auc, average_precision, kolmogorov_smirnov
from oddsmith.measures.uncertainty import UNBOUNDED, UNDEFINED, UNIT, Estimate, Statistic
from oddsmith.threads import single_threaded_blas

# A metric's name or, for a metric of one class, its name and that class.
MetricKey: TypeAlias = str | tuple[str, int]

_BOUNDS: dict[MetricKey, tuple[float, float]] = {
    "gini": (-1.0, 1.0),
    "brier": (0.0, math.inf),
    "log_loss": (0.0, math.inf),
    "calibration_slope": UNBOUNDED,
    "calibration_intercept": UNBOUNDED,
    "calibration_intercept_with_slope": UNBOUNDED,
}
# With one event, these measures of a class go by names of their own.
_EVENT_NAMES = {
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
    def of(predictions: Predictions, by_case: dict[str, Floats] | None = None) -> "Sums":
        count, weights = predictions.class_count, predictions.weights
        confusion = np.bincount(predictions.cells, weights, count**2).reshape(count, count).astype(np.float64)
        by_case = by_case or _case_values(predictions)
        return Sums(confusion, {name: float((values * weights).sum()) for name, values in by_case.items()})

    def __add__(self, other: "Sums") -> "Sums":
        totals = {name: total + other.totals[name] for name, total in self.totals.items()}
        return Sums(self.confusion + other.confusion, totals)


def measure(predictions: Predictions, sums: Sums | None = None) -> dict[MetricKey, Estimate]:
    """Every measure. Where `predictions` are a random sample of more cases, `sums` of all make exact what can be."""
    with single_threaded_blas():
        stands_for = 1.0 if sums is None else float(sums.confusion.sum() / predictions.weights.sum())
        if predictions.sampling.clusters is not None:
            stands_for **= 2  # More rows of the same clusters may add no precision.
        by_rank, by_sum = _rank_statistics(predictions, exact=True), _sum_statistics(predictions, sums)
        estimates = {key: statistic.estimate(predictions) for key, statistic in by_rank.items()}
        estimates |= {key: statistic.estimate(predictions, stands_for) for key, statistic in by_sum.items()}
    if is_of_one_event(predictions.scores):
        value, low, high, error = estimates["auc"]
        gini = Estimate(2 * value - 1, 2 * low - 1, 2 * high - 1, 2 * error)
        estimates = {"auc": estimates["auc"], "gini": gini} | estimates
        estimates |= {name: estimates[key] for name, key in _EVENT_NAMES.items()}
    return estimates


def point_values(predictions: Predictions) -> dict[MetricKey, float]:
    """The same measures without their intervals, for a fraction of the work."""
    with single_threaded_blas():
        statistics = _rank_statistics(predictions, exact=False) | _sum_statistics(predictions)
    values = {key: statistic.value for key, statistic in statistics.items()}
    if is_of_one_event(predictions.scores):
        values["gini"] = 2 * values["auc"] - 1
        values |= {name: values[key] for name, key in _EVENT_NAMES.items()}
    return values


def defined_means(samples: Sequence[Mapping[MetricKey, Any]]) -> dict[MetricKey, Any]:
    """Each measure's mean over the samples in which it is defined."""
    values = np.array([list(sample.values()) for sample in samples])
    with np.errstate(invalid="ignore"):
        means = np.nansum(values, axis=0) / np.count_nonzero(~np.isnan(values), axis=0)
    return dict(zip(samples[0], means.tolist(), strict=True))


def mean_estimates(repeats: Sequence[Mapping[MetricKey, Estimate]]) -> dict[MetricKey, Estimate]:
    """The means over repeats, which predict the same individuals and so steady an interval but do not narrow it."""
    return {key: Estimate(*means) for key, means in defined_means(repeats).items()}


def subtract_optimism(
    apparent: Mapping[MetricKey, Estimate], optimism: Mapping[MetricKey, float]
) -> dict[MetricKey, Estimate]:
    """Each estimate and its limits moved together, as far as the metric's range allows."""
    corrected = {}
    for key, (*figures, error) in apparent.items():
        value, low, high = np.clip(np.subtract(figures, optimism[key]), *_BOUNDS.get(key, UNIT)).tolist()
        corrected[key] = Estimate(value, low, high, error)
    return corrected


def paired_differences(first: Predictions, second: Predictions) -> dict[str, tuple[float, float, float]]:
    """Both models' values and the variance of their difference, from predictions for the same cases."""
    others = _paired_statistics(second)
    return {
        name: (statistic.value, other.value, first.variance(statistic.influence() - other.influence()))
        for name, statistic in _paired_statistics(first).items()
        if statistic.influence and (other := others[name]).influence
    }


def _paired_statistics(predictions: Predictions) -> dict[str, Statistic]:
    area = auc(predictions) if is_of_one_event(predictions.scores) else _class_areas(predictions)["auc"]
    by_sum = _sum_statistics(predictions)
    return {"auc": area, "brier": by_sum["brier"], "log_loss": by_sum["log_loss"]}


def _rank_statistics(predictions: Predictions, *, exact: bool) -> dict[MetricKey, Statistic]:
    """The measures that need all the cases at once."""
    if not is_of_one_event(predictions.scores):
        return _class_areas(predictions)
    intercept, slope = calibration_line(predictions, exact=exact)
    return {
        "auc": auc(predictions),
        "average_precision": average_precision(predictions),
        "ks": kolmogorov_smirnov(predictions),
        "calibration_slope": slope,
        "calibration_intercept": intercept_in_the_large(predictions, exact=exact),
        "calibration_intercept_with_slope": intercept,
    }


def _class_areas(predictions: Predictions) -> dict[MetricKey, Statistic]:
    areas = [auc(predictions.against_the_rest(index)) for index in range(predictions.class_count)]
    return {"auc": _macro_average(areas), **{("auc", index): area for index, area in enumerate(areas)}}


def _macro_average(by_class: Sequence[Statistic]) -> Statistic:
    """The mean over the classes for which the measure is defined."""
    defined = [(statistic.value, statistic.influence) for statistic in by_class if statistic.influence]
    if not defined:
        return UNDEFINED
    return Statistic(
        sum(value for value, _ in defined) / len(defined),
        lambda: np.asarray(sum(influence() for _, influence in defined)) / len(defined),
    )


def _case_values(predictions: Predictions) -> dict[str, Floats]:
    """What each case adds to the measures that are means."""
    scores, classes, probabilities = predictions.scores, predictions.classes, predictions.probabilities
    if is_of_one_event(predictions.scores):
        against = np.where(classes, -scores, scores)
        log_loss = np.maximum(against, 0.0) + np.log1p(np.exp(-np.abs(scores)))
        brier = (probabilities - classes) ** 2
        return {"brier": brier, "log_loss": log_loss, "mean_probability": probabilities}
    log_loss = -scores[classes, np.arange(len(predictions))]
    squares = np.einsum("ki,ki->i", probabilities, probabilities)
    return {"brier": squares - 2 * np.exp(-log_loss) + 1, "log_loss": log_loss}


def _sum_statistics(predictions: Predictions, sums: Sums | None = None) -> dict[MetricKey, Statistic]:
    """The measures that follow from `Sums`: by default, those of these very cases."""
    by_case = _case_values(predictions)
    sums = sums or Sums.of(predictions, by_case)
    cells = sums.confusion.ravel()
    weight = float(cells.sum())
    statistics: dict[MetricKey, Statistic] = {}
    for name, total in sums.totals.items():
        influence = partial(_mean_influence, by_case[name], total / weight, weight)
        statistics[name] = Statistic(total / weight, influence, _BOUNDS.get(name, UNIT))
    keys, masks = _share_masks(predictions.class_count, int(sums.confusion.sum(axis=1).argmax()))
    for place, (part, whole) in enumerate((masks @ cells).tolist()):
        influence = partial(_share_influence, predictions.cells, masks, place, part, whole)
        statistics[keys[place]] = Statistic(part / whole, influence, UNIT, whole) if whole else UNDEFINED
    if not is_of_one_event(predictions.scores):
        by_class = [statistics["f1", index] for index in range(predictions.class_count)]
        statistics["macro_f1"] = _macro_average(by_class)
    return statistics


def _mean_influence(values: Floats, mean: float, weight: float) -> Floats:
    return (values - mean) / weight


def _share_influence(cells: Ints, masks: Floats, place: int, part: float, whole: float) -> Floats:
    return np.asarray((masks[place, 0] - part / whole * masks[place, 1]) / whole).take(cells)


@lru_cache(maxsize=4)
def _share_masks(classes: int, commonest: int) -> tuple[list[MetricKey], Floats]:
    """The measures that divide some cells of the confusion matrix by others: (measures, 2, cells)."""
    occurred, decided = np.divmod(np.arange(classes**2), classes)
    every, right = occurred >= 0, occurred == decided
    shares: dict[MetricKey, tuple[Any, Any]] = {"event_rate": (occurred == 1, every)} if classes == 2 else {}
    shares |= {"accuracy": (right, every), "majority_rate": (occurred == commonest, every)}
    for index in range(classes):
        is_actual, is_decided = occurred == index, decided == index
        shares["precision", index] = (right & is_actual, is_decided)
        shares["recall", index] = (right & is_actual, is_actual)
        shares["f1", index] = (right & is_actual, is_actual / 2 + is_decided / 2)
    return list(shares), np.array(list(shares.values()), dtype=np.float64)
