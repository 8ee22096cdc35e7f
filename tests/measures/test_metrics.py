import numpy as np
import pytest
from scipy.special import expit, log_softmax
from scipy.stats import binomtest, ks_2samp
from sklearn import metrics

from oddsmith.measures.metrics import Sums, headline_metrics, measure, point_values
from oddsmith.measures.predictions import Predictions


def of_one_event(seed=0, rows=200, **fields):
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-0.5, 1.5, rows).round(1)
    return Predictions(log_odds, (rng.random(rows) < expit(0.8 * log_odds)).astype(np.int8)).with_sampling(
        **fields
    )


def several(rows=200):
    rng = np.random.default_rng(0)
    logs = log_softmax(rng.normal(size=(3, rows)), axis=0)
    return Predictions(logs, (logs + rng.gumbel(size=logs.shape)).argmax(axis=0))


@pytest.mark.parametrize("seed", range(3))
def test_weighted_values_with_ties_match_scikit_learn(seed):
    weights = np.random.default_rng(seed).lognormal(size=200)
    predictions = of_one_event(seed, sampling_weights=weights)
    y, p, flagged = predictions.classes, predictions.probabilities, predictions.scores >= 0
    expected = {
        "auc": metrics.roc_auc_score(y, p, sample_weight=weights),
        "average_precision": metrics.average_precision_score(y, p, sample_weight=weights),
        "brier": metrics.brier_score_loss(y, p, sample_weight=weights),
        "log_loss": metrics.log_loss(y, p, sample_weight=weights),
        "accuracy": metrics.accuracy_score(y, flagged, sample_weight=weights),
        "recall": metrics.recall_score(y, flagged, sample_weight=weights),
        "specificity": metrics.recall_score(y, flagged, pos_label=0, sample_weight=weights),
        "precision": metrics.precision_score(y, flagged, sample_weight=weights),
        "npv": metrics.precision_score(y, flagged, pos_label=0, sample_weight=weights),
        "f1": metrics.f1_score(y, flagged, sample_weight=weights),
    }
    estimates = measure(predictions)
    assert {name: estimates[name].value for name in expected} == pytest.approx(expected)
    assert point_values(predictions) == pytest.approx(
        {key: e.value for key, e in estimates.items()}, abs=1e-3
    )


def test_ks_and_wilson_limits_match_scipy():
    predictions = of_one_event()
    estimates, events = measure(predictions), predictions.scores[predictions.classes == 1]
    assert estimates["ks"].value == pytest.approx(
        ks_2samp(events, predictions.scores[predictions.classes == 0]).statistic
    )
    limits = binomtest(int((events >= 0).sum()), len(events)).proportion_ci(method="wilson")
    assert estimates["recall"][1:3] == pytest.approx(limits)


def test_several_classes_match_scikit_learn():
    predictions = several()
    y, p, estimates = predictions.classes, predictions.probabilities.T, measure(predictions)
    expected = {
        "auc": metrics.roc_auc_score(y, p, multi_class="ovr"),
        "brier": metrics.brier_score_loss(y, p),
        "log_loss": metrics.log_loss(y, p),
        "macro_f1": metrics.f1_score(y, p.argmax(axis=1), average="macro"),
        ("precision", 2): metrics.precision_score(y, p.argmax(axis=1), average=None)[2],
        "majority_rate": np.bincount(y).max() / len(y),
    }
    assert {name: estimates[name].value for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("make", [of_one_event, several])
def test_a_count_equals_repeated_cases(make):
    counts = np.random.default_rng(1).integers(1, 4, 200)
    repeated = measure(make().take(np.repeat(np.arange(200), counts)))
    for key, estimate in measure(make().with_sampling(frequency=counts.astype(float))).items():
        assert estimate == pytest.approx(repeated[key], abs=1e-8), key


def test_standard_errors_match_a_numerical_derivative_by_each_cluster_weight():
    clusters, weights = np.arange(200) // 5, np.random.default_rng(2).lognormal(0, 0.3, 200)
    predictions = of_one_event(sampling_weights=weights, clusters=clusters)
    base = measure(predictions)
    moved = [
        measure(predictions.with_sampling(sampling_weights=weights * (1 + 1e-5 * (clusters == cluster))))
        for cluster in range(40)
    ]
    for key, estimate in base.items():
        slopes = np.array([(other[key].value - estimate.value) / 1e-5 for other in moved])
        assert estimate.std_error == pytest.approx(np.sqrt(slopes @ slopes * 40 / 39), rel=2e-3), key


def test_the_scale_of_sampling_weights_changes_nothing():
    weights = np.random.default_rng(3).lognormal(size=200)
    large = measure(of_one_event(sampling_weights=1000 * weights))
    for key, estimate in measure(of_one_event(sampling_weights=weights)).items():
        assert estimate == pytest.approx(large[key], abs=1e-7), key


def test_sums_of_all_the_batches_make_a_sample_exact():
    whole = of_one_event(rows=8000)
    first, second = whole.take(np.arange(2000)), whole.take(np.arange(2000, 8000))
    exact, sampled = measure(whole), measure(first, Sums.of(first) + Sums.of(second))
    for name in ("brier", "log_loss", "accuracy", "recall"):
        assert sampled[name].value == pytest.approx(exact[name].value, rel=1e-12)
        assert sampled[name].std_error == pytest.approx(exact[name].std_error, rel=0.1)


def test_what_is_undefined_is_nan():
    one_class = measure(Predictions(np.array([-1.0, -2.0]), np.array([0, 0])))
    assert all(
        np.isnan(one_class[name].value) for name in ("auc", "ks", "calibration_intercept", "precision")
    )
    assert one_class["specificity"].value == 1 and one_class["specificity"].low < 0.5
    divided = measure(Predictions(np.array([-800.0, -1.0, 1.0, 800.0]), np.array([0, 0, 1, 1])))
    assert divided["auc"].value == 1 and np.isnan(divided["calibration_slope"].value)
    assert divided["log_loss"].value == pytest.approx(np.log1p(np.exp(-1)) / 2)


def test_scores_that_differ_by_rounding_are_tied():
    assert measure(Predictions(np.array([0.3, 0.1 + 0.2]), np.array([0, 1])))["auc"].value == 0.5


def test_intervals_use_students_t_on_the_clusters():
    brier = measure(of_one_event(clusters=np.arange(200) % 8))["brier"]
    assert (brier.high - brier.value) / brier.std_error == pytest.approx(2.364624)  # qt(0.975, 7)


def test_the_interval_of_ks_reaches_zero_on_noise():
    rng = np.random.default_rng(0)
    lows = [measure(Predictions(rng.normal(size=200), rng.integers(0, 2, 200)))["ks"].low for _ in range(100)]
    assert np.mean(np.array(lows) == 0) >= 0.85


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("centre", [-720, 720, 800])
def test_extreme_scores_are_measured_without_a_warning(centre):
    random = np.random.default_rng(0)
    predictions = Predictions(random.normal(centre, 0.3, 200), random.integers(2, size=200, dtype=np.int8))
    assert measure(predictions)["auc"].value == point_values(predictions)["auc"]
    assert headline_metrics(predictions)["brier"].value == np.mean(predictions.classes == (centre < 0))


@pytest.mark.parametrize("classes", [2, 3])
def test_the_headline_metrics_are_those_of_the_full_set(classes):
    random = np.random.default_rng(0)
    scores = random.normal(size=200) if classes == 2 else np.log(random.dirichlet(np.ones(3), 200).T)
    predictions = Predictions(scores, random.integers(classes, size=200, dtype=np.int8))
    predictions = predictions.with_sampling(sampling_weights=random.uniform(0.5, 2, 200))
    every = measure(predictions)
    expected = {name: every[name] for name in ("auc", "brier", "calibration_slope") if name in every}
    assert headline_metrics(predictions) == expected
