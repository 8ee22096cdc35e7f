"""Every measure of a set of predictions, weighted, with 95% intervals."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.measures.calibration import calibration_line, intercept_in_the_large
from oddsmith.measures.concordance import matched_statistics, ordered_statistics, ranked_probability_errors
from oddsmith.measures.predictions import Z_95, Predictions, is_of_one_event
from oddsmith.measures.uncertainty import UNBOUNDED, UNDEFINED, UNIT, Estimate, Statistic
from oddsmith.threads import single_threaded_blas

# A metric's name or, for a metric of one class, its name and that class.
MetricKey: TypeAlias = str | tuple[str, int]
Estimates: TypeAlias = dict[MetricKey, Estimate]

_CALIBRATION = ("calibration_slope", "calibration_intercept", "calibration_intercept_with_slope")
_BOUNDS: dict[MetricKey, tuple[float, float]] = dict.fromkeys(_CALIBRATION, UNBOUNDED)
_BOUNDS |= {"gini": (-1.0, 1.0), "brier": (0.0, math.inf), "log_loss": (0.0, math.inf)}
# Kolmogorov's 95% point is 1.358, where the gap at one fixed cut has a standard error of at most 0.5.
_WIDEST_OF_ALL_CUTS = 1.358 / 0.5 / Z_95
# Set by the simulations in benchmarks/simulations/coverage.py.
_REFIT_STRETCH, _SHARE_OF_OPTIMISM, _MOST_FURTHER = 1.15, 0.6, 1.1
# On noise, refits lean away from the rows that they lack and so do worse than chance, which the fit itself does not.
_CHANCE: dict[MetricKey, float] = {"auc": 0.5, "gini": 0.0, "calibration_slope": 0.0}
# These describe the rows rather than judge the model, so they have no optimism.
_DESCRIPTIVE: list[MetricKey] = ["event_rate", "majority_rate", "mean_probability"]
# With one event, these measures of a class go by names of their own.
_EVENT_NAMES = {"recall": ("recall", 1), "specificity": ("recall", 0)}
_EVENT_NAMES |= {"precision": ("precision", 1), "npv": ("precision", 0), "f1": ("f1", 1)}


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


def bounds_of(key: MetricKey) -> tuple[float, float]:
    """The values that a measure can take."""
    return _BOUNDS.get(key, UNIT)


def measure(predictions: Predictions, sums: Sums | None = None) -> Estimates:
    """Every measure. Where `predictions` are a random sample of more cases, `sums` of all make exact what can be."""
    if predictions.scale == "matched":
        return {name: found.estimate(predictions) for name, found in matched_statistics(predictions).items()}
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
    if predictions.scale == "matched":
        return {name: found.value for name, found in matched_statistics(predictions).items()}
    with single_threaded_blas():
        statistics = _rank_statistics(predictions, exact=False) | _sum_statistics(predictions)
    values = {key: statistic.value for key, statistic in statistics.items()}
    if is_of_one_event(predictions.scores):
        values["gini"] = 2 * values["auc"] - 1
        values |= {name: values[key] for name, key in _EVENT_NAMES.items()}
    return values


def headline_metrics(predictions: Predictions) -> dict[str, Estimate]:
    """The few that monitoring compares: AUC, the Brier score and, for one event, the calibration slope."""
    if predictions.scale == "matched":
        return {str(name): found for name, found in measure(predictions).items() if name != "log_loss"}
    if predictions.sampling.is_simple:
        # Weights bring the sandwich variance: a few confident misses move the slope more than its model allows.
        predictions = predictions.with_sampling(sampling_weights=np.ones(len(predictions)))
    with single_threaded_blas():
        statistics = _area_and_means(predictions, brier=_squared_errors(predictions))
        if is_of_one_event(predictions.scores):
            statistics["calibration_slope"] = calibration_line(predictions)[1]
        elif predictions.scale == "ordered":
            statistics |= ordered_statistics(predictions)
        return {name: statistic.estimate(predictions) for name, statistic in statistics.items()}


def _defined_means(samples: Sequence[Mapping[MetricKey, Any]]) -> dict[MetricKey, Any]:
    """Each measure's mean over the samples in which it is defined."""
    values = np.array([list(sample.values()) for sample in samples])
    with np.errstate(invalid="ignore"):
        means = np.nansum(values, axis=0) / np.count_nonzero(~np.isnan(values), axis=0)
    return dict(zip(samples[0], means.tolist(), strict=True))


def mean_estimates(repeats: Sequence[Estimates]) -> Estimates:
    """The means over repeats, which predict the same individuals and so steady an interval but do not narrow it."""
    return {key: Estimate(*means) for key, means in _defined_means(repeats).items()}


def subtract_optimism(apparent: Estimates, optimisms: Sequence[Mapping[MetricKey, float]]) -> Estimates:
    """Each estimate and its limits moved by the resamples' mean optimism, as far as the metric's range allows."""
    optimism = _defined_means(optimisms) | dict.fromkeys(_DESCRIPTIVE, 0.0)
    corrected = {}
    for key, (*figures, error) in apparent.items():
        value, low, high = np.clip(np.subtract(figures, optimism[key]), *bounds_of(key)).tolist()
        corrected[key] = Estimate(value, low, high, error)
    return corrected


def allow_for_refits(estimates: Estimates, apparent: Mapping[MetricKey, float]) -> Estimates:
    """Wider limits, for measures of refits whose training rows were one another's test rows.

    That ties the cases' errors together, which a variance from the cases alone misses. And where the refits fall
    well short of the apparent figure, they are often worse than the fit itself, so the limit on that side goes further.
    """
    widened = dict(estimates)
    for key, (value, low, high, error) in estimates.items():
        if key not in _DESCRIPTIVE and not math.isnan(low + high):
            reach = np.array([low, high]) - value
            optimism = np.nan_to_num(apparent[key] - value)
            further = np.clip(_SHARE_OF_OPTIMISM * optimism, *(_MOST_FURTHER * reach))
            limits = value + np.hypot(_REFIT_STRETCH * reach, [min(further, 0), max(further, 0)]) * [-1, 1]
            low, high = np.clip(limits, *bounds_of(key)).tolist()
            widened[key] = Estimate(value, low, max(high, _CHANCE.get(key, high)), _REFIT_STRETCH * error)
    if "ks" in widened and widened["auc"].low <= _CHANCE["auc"]:
        widened["ks"] = widened["ks"]._replace(low=0.0)  # A gap in the wrong direction counts towards it too.
    return widened


def paired_differences(first: Predictions, second: Predictions) -> dict[str, tuple[float, float, float]]:
    """Both models' values and the variance of their difference, from predictions for the same cases."""
    others = _area_and_means(second, brier=_squared_errors(second), log_loss=_log_losses(second))
    statistics = _area_and_means(first, brier=_squared_errors(first), log_loss=_log_losses(first))
    return {
        name: (statistic.value, other.value, first.variance(statistic.influence() - other.influence()))
        for name, statistic in statistics.items()
        if statistic.influence and (other := others[name]).influence
    }


def _area_and_means(predictions: Predictions, **by_case: Floats) -> dict[str, Statistic]:
    if predictions.scale == "matched":
        return {
            name: found
            for name, found in matched_statistics(predictions).items()
            if name in ("auc", *by_case)
        }
    area = _auc(predictions) if is_of_one_event(predictions.scores) else _class_areas(predictions)["auc"]
    return {"auc": area, **_mean_statistics(by_case, Sums.of(predictions, by_case))}


def _rank_statistics(predictions: Predictions, *, exact: bool) -> dict[MetricKey, Statistic]:
    """The measures that need all the cases at once."""
    if not is_of_one_event(predictions.scores):
        return _class_areas(predictions)
    intercept, slope = calibration_line(predictions, exact=exact)
    has_both_outcomes = all(predictions.ranking.totals)
    return {
        "auc": _auc(predictions),
        "average_precision": _average_precision(predictions) if has_both_outcomes else UNDEFINED,
        "ks": _kolmogorov_smirnov(predictions) if has_both_outcomes else UNDEFINED,
        "calibration_slope": slope,
        "calibration_intercept": intercept_in_the_large(predictions, exact=exact),
        "calibration_intercept_with_slope": intercept,
    }


def _class_areas(predictions: Predictions) -> dict[MetricKey, Statistic]:
    areas = [_auc(predictions.against_the_rest(index)) for index in range(predictions.class_count)]
    overall = (
        ordered_statistics(predictions) if predictions.scale == "ordered" else {"auc": _macro_average(areas)}
    )
    return dict([*overall.items(), *((("auc", index), area) for index, area in enumerate(areas))])


def _macro_average(by_class: Sequence[Statistic]) -> Statistic:
    """The mean over the classes for which the measure is defined."""
    influences = [statistic.influence for statistic in by_class if statistic.influence]
    if not (count := len(influences)):
        return UNDEFINED
    total = sum(statistic.value for statistic in by_class if statistic.influence)
    return Statistic(total / count, lambda: np.asarray(sum(influence() for influence in influences)) / count)


def _by_case(predictions: Predictions, for_events: Floats, for_non_events: Floats) -> Floats:
    """Each case's value, from a value for each outcome at each distinct score."""
    places = predictions.ranking.ranks + predictions.classes.astype(np.intp) * len(for_events)
    return np.concatenate([for_non_events, for_events]).take(places)


def _auc(predictions: Predictions) -> Statistic:
    """The area under the ROC curve, where ties count as half right, with the variance of DeLong et al. (1988)."""
    ranking = predictions.ranking
    events, non_events = ranking.totals
    if not (events and non_events):
        return UNDEFINED
    outranked_by = (ranking.true_positives - ranking.events / 2) / events
    value = min(1.0, float((ranking.non_events * outranked_by).sum()) / non_events)

    def influence() -> Floats:
        outranks = 1 - (ranking.false_positives - ranking.non_events / 2) / non_events
        # DeLong takes the sample variance within each class. With clusters, `meat` makes that correction.
        bessel = [1.0, 1.0]
        if predictions.sampling.clusters is None:
            sizes = np.bincount(predictions.classes, predictions.counts, 2).tolist()
            bessel = [math.sqrt(size / (size - 1)) if size > 1 else math.nan for size in sizes]
        for_events = (outranks - value) * (bessel[1] / events)
        return _by_case(predictions, for_events, (outranked_by - value) * (bessel[0] / non_events))

    return Statistic(value, influence)


def _average_precision(predictions: Predictions) -> Statistic:
    """The mean, over the events, of the precision at each one's score."""
    ranking = predictions.ranking
    events, _ = ranking.totals
    precision = ranking.precision
    value = min(1.0, float((ranking.events * precision).sum()) / events)

    def influence() -> Floats:
        # A case also changes the precision of every event ranked with it or below it.
        reach = ranking.events / (ranking.true_positives + ranking.false_positives)
        gain, loss = ((reach * change)[::-1].cumsum()[::-1] for change in (1 - precision, precision))
        return _by_case(predictions, (precision + gain - value) / events, -loss / events)

    return Statistic(value, influence, out_of=events)


def _kolmogorov_smirnov(predictions: Predictions) -> Statistic:
    """The widest gap between the distributions of the two outcomes' scores."""
    ranking = predictions.ranking
    events, non_events = ranking.totals
    gaps = np.abs(ranking.youden)
    cut = int(gaps.argmax())

    def influence() -> Floats:
        above = np.arange(len(gaps)) <= cut
        recall, false_rate = ranking.true_positives[cut] / events, ranking.false_positives[cut] / non_events
        return _by_case(predictions, (above - recall) / events, (false_rate - above) / non_events)

    return Statistic(float(gaps[cut]), influence, lower_stretch=_WIDEST_OF_ALL_CUTS)


def _log_losses(predictions: Predictions) -> Floats:
    scores, classes = predictions.scores, predictions.classes
    if not is_of_one_event(scores):
        return -scores[classes, np.arange(len(predictions))]
    return np.asarray(np.maximum(np.where(classes, -scores, scores), 0.0) + np.log1p(np.exp(-np.abs(scores))))


def _squared_errors(predictions: Predictions) -> Floats:
    probabilities = predictions.probabilities
    if is_of_one_event(predictions.scores):
        return (probabilities - predictions.classes) ** 2
    squares = np.einsum("ki,ki->i", probabilities, probabilities)
    return np.asarray(squares - 2 * np.exp(-_log_losses(predictions)) + 1)


def _case_values(predictions: Predictions) -> dict[str, Floats]:
    """What each case adds to the measures that are means."""
    losses = {"brier": _squared_errors(predictions), "log_loss": _log_losses(predictions)}
    if is_of_one_event(predictions.scores):
        return losses | {"mean_probability": predictions.probabilities}
    if predictions.scale == "ordered":
        return losses | {"ranked_probability_score": ranked_probability_errors(predictions)}
    return losses


def _sum_statistics(predictions: Predictions, sums: Sums | None = None) -> dict[MetricKey, Statistic]:
    """The measures that follow from `Sums`: by default, those of these very cases."""
    by_case = _case_values(predictions)
    sums = sums or Sums.of(predictions, by_case)
    statistics: dict[MetricKey, Statistic] = dict(_mean_statistics(by_case, sums).items())
    keys, masks = _share_masks(predictions.class_count, int(sums.confusion.sum(axis=1).argmax()))
    for place, (part, whole) in enumerate((masks @ sums.confusion.ravel()).tolist()):
        influence = partial(_share_influence, predictions.cells, masks, place, part, whole)
        statistics[keys[place]] = Statistic(part / whole, influence, UNIT, whole) if whole else UNDEFINED
    if not is_of_one_event(predictions.scores):
        by_class = [statistics["f1", index] for index in range(predictions.class_count)]
        statistics["macro_f1"] = _macro_average(by_class)
    return statistics


def _mean_statistics(by_case: dict[str, Floats], sums: Sums) -> dict[str, Statistic]:
    weight = float(sums.confusion.sum())

    def mean(name: str) -> Statistic:
        value = sums.totals[name] / weight
        return Statistic(value, lambda: (by_case[name] - value) / weight, bounds_of(name))

    return {name: mean(name) for name in sums.totals}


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
