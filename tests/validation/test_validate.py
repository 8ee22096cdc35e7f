import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import oddsmith
from oddsmith.fitting.resample import Refitter
from oddsmith.measures.folds import bootstrap_counts
from tests.support import GERMAN, HARD_CASES
from tests.synthetic import FEATURES, loans

LOANS = loans()


def auc(result):
    return result.estimates["auc"].value


def noise(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(rng.normal(size=(rows, columns))).with_columns(y=rng.integers(0, 2, rows))


def test_leave_one_out_equals_refitting_elsewhere():
    data = LOANS[:60].select("age", "prior", "y")
    held = oddsmith.fit(data, "y").validate(folds=60, repeats=1).held_out
    x, y = data.drop("y").to_numpy(), data["y"].to_numpy()
    for row, log_odds in list(zip(held.places - 1, held.scores, strict=True))[::6]:
        peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10)
        peer.fit(np.delete(x, row, axis=0), np.delete(y, row))
        assert log_odds == pytest.approx(peer.decision_function(x[[row]])[0], abs=2e-3)


def test_on_pure_noise_the_validated_auc_is_a_half_even_after_selection():
    results = [
        oddsmith.fit(noise(200, 12, seed), "y", select=select).validate(repeats=1)
        for seed in range(5)
        for select in (None, "aic")
    ]
    assert np.mean([auc(result) for result in results]) == pytest.approx(0.5, abs=0.04)
    assert np.mean([result.apparent["auc"] for result in results]) > 0.58
    assert (
        sum("no_discrimination" in [finding.code for finding in result.findings] for result in results) >= 8
    )


def test_the_bootstrap_agrees_with_rms_and_counts_separation():
    result = oddsmith.fit(GERMAN, "creditability", event="bad").validate(bootstrap=200)
    assert auc(result) == pytest.approx(0.7929, abs=0.005)  # rms::validate(B = 200)
    assert result.apparent["auc"] == pytest.approx(0.833780952380952)
    assert (result.resamples.count, result.resamples.failed) == (200, 0)
    assert 55 < result.resamples.separated < 100


@pytest.mark.parametrize(
    "options",
    [
        {"data": GERMAN, "target": "creditability", "event": "bad", "features": None},
        {"data": HARD_CASES / "separation-complete.csv", "features": None},
        {"target": "events", "trials": "trials", "offset": "prior"},
        {"weights": "survey", "weight_type": "sampling", "method": "firth"},
    ],
)
def test_reweighting_the_matrix_equals_running_the_recipe(options):
    fitted = oddsmith.fit(**{"data": LOANS, "target": "y", "features": FEATURES, **options})._fit_result
    refitter = Refitter.of(fitted)
    cases = refitter.cases
    for seed in range(5):
        arguments = bootstrap_counts(cases, seed), np.arange(len(cases))
        quick, full = (
            refitter._reweighted_scores(refitter._matrix, *arguments),
            refitter.scores(*arguments, exact=True),
        )
        assert quick.separated == full.separated
        assert expit(quick.scores) == pytest.approx(expit(full.scores), abs=3e-3)


@pytest.mark.parametrize("kind", [pl.String, pl.Float64])
def test_a_level_or_flag_of_one_row_is_not_known_when_that_row_is_held_out(kind):
    data = LOANS.select("age", "y", flag=(pl.int_range(600) == 7).cast(pl.Int8).cast(kind))
    flipped = data.with_columns(y=pl.when(pl.int_range(600) == 7).then(1 - pl.col("y")).otherwise("y"))
    results = [oddsmith.fit(rows, "y").validate(repeats=1) for rows in (data, flipped)]
    first, second = (result.held_out.scores[result.held_out.places == 8] for result in results)
    assert first == pytest.approx(second, abs=0.3)
    assert results[0].resamples.separated == 9


def test_a_lost_level_is_counted():
    data = LOANS.with_columns(plan=pl.when(pl.int_range(600) == 7).then(pl.lit("gold")).otherwise("plan"))
    assert oddsmith.fit(data, "y", features=FEATURES).validate(repeats=3).resamples.lost_level == 3


def test_frequency_weights_and_trials_validate_as_repeated_rows():
    def metrics(data, **options):
        return (
            oddsmith.fit(data, features=FEATURES, safeguards=False, **options)
            .validate()
            .metrics.drop("metric")
            .to_numpy()
        )

    repeated = LOANS[np.repeat(np.arange(600), LOANS["count"])]
    weighted = metrics(LOANS, target="y", weights="count", weight_type="frequency")
    assert weighted == pytest.approx(metrics(repeated, target="y"), abs=1e-3)
    rows = np.repeat(np.arange(600), LOANS["trials"])
    single = LOANS.with_row_index()[rows].with_columns(
        y=pl.int_range(pl.len()).over("index") >= pl.col("trials") - pl.col("events")
    )
    assert metrics(LOANS, target="events", trials="trials") == pytest.approx(
        metrics(single, target="y"), abs=1e-3
    )


def test_clusters_keep_copies_from_flattering_the_model():
    copies = noise(80, 20).with_row_index("person")[np.repeat(np.arange(80), 5)]
    assert auc(oddsmith.fit(copies, "y", exclude="person", safeguards=False).validate(repeats=1)) > 0.65
    grouped = oddsmith.fit(copies, "y", cluster="person").validate(repeats=1)
    assert grouped.split.grouped and grouped.estimates["auc"].low < 0.5


def test_a_held_out_row_is_not_imputed_from_its_outcome():
    data = noise(300, 1).with_columns(hint=pl.col("y") + pl.col("column_0") / 2).drop("column_0")
    fit = oddsmith.fit(
        data.with_columns(pl.when(pl.int_range(300) >= 150).then("hint"), gap=pl.int_range(300) < 150),
        "y",
        features="hint",
    )
    table = fit.validate(by="gap", repeats=1).subgroups.filter(metric="auc")
    assert dict(table.select("subgroup", "estimate").rows()) == pytest.approx(
        {"true": 0.5, "false": 0.92}, abs=0.15
    )


def test_several_classes_survive_resamples_that_separate():
    marked = pl.int_range(pl.len()).over("grade") == 0
    data = LOANS.with_columns(plan=pl.when(marked).then(pl.lit("gold")).otherwise("plan"))
    result = oddsmith.fit(data, "grade", features=FEATURES, multiclass="softmax").validate(repeats=1)
    assert result.rows == 600 and result.resamples.separated and not result.resamples.failed
    assert result.classes["class"].unique(maintain_order=True).to_list() == ["a", "b", "c"]
    assert result.curves is None and result.class_curves("b").operating["recall"][-1] == 1


def test_subgroups_follow_rows_that_were_left_out():
    data = LOANS.with_columns(pl.when(pl.int_range(600) % 7 > 0).then("y"), copy="y")
    table = oddsmith.fit(data, "y", features=FEATURES).validate(by="copy", repeats=1).subgroups
    assert table.filter(metric="event_rate").select("subgroup", "estimate").rows() == [("0", 0), ("1", 1)]


def test_a_holdout_is_stratified_seeded_and_kept_in_the_model(tmp_path):
    fit = oddsmith.fit(GERMAN, "creditability", event="bad")
    other, result = fit.validate(test_size=0.2, seed=1), fit.validate(test_size=0.2)
    assert (result.rows, result.estimates["event_rate"].value) == (200, 0.3)
    assert auc(other) != auc(result) and fit.validation is result
    fit.save(tmp_path / "model.json")
    saved = oddsmith.load(tmp_path / "model.json")
    assert (saved._record.validated.method, saved._record.validated.metrics["auc"].estimate) == (
        "holdout",
        auc(result),
    )
    assert saved.findings == fit.findings and fit.statistics()["rows_used"] == 1000


def test_a_streamed_fit_has_a_holdout_and_refuses_the_rest(tmp_path):
    (data := loans(20_000)).write_csv(tmp_path / "large.csv")
    fit = oddsmith.fit(tmp_path / "large.csv", "y", features=FEATURES, memory="1MB")
    result = fit.calibrate().validate(by="plan")
    assert result.method == "holdout" and auc(result) == pytest.approx(auc(fit.evaluate(data)), abs=0.03)
    with pytest.raises(oddsmith.OddsmithError, match="streamed"):
        fit.validate(bootstrap=50)


def test_a_class_of_one_row_is_refused_or_by_default_not_validated():
    fit = oddsmith.fit(pl.DataFrame({"x": [1.0, 2, 3, 4, 5], "y": [0, 0, 1, 0, 0]}), "y")
    with pytest.raises(oddsmith.OddsmithError, match="only one row"):
        fit.validate()
    assert fit.validation is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "from 2"),
        ({"bootstrap": True}, "whole number"),
        ({"test_size": 20}, "between 0 and 1"),
        ({"test_size": 0.001}, "two classes"),
        ({"bootstrap": 100, "test_size": 0.2}, "different ways"),
        ({"cutoff": 3}, "needs the date option"),
        ({"date": "plan"}, "neither dates nor numbers"),
        ({"date": "age", "cutoff": 500}, "runs from 18"),
        ({"date": "age", "cutoff": "soon"}, "must be a number"),
        ({"by": "regoin"}, 'Did you mean "region"'),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(oddsmith.OddsmithError, match=message):
        oddsmith.fit(LOANS, "y", features=FEATURES).validate(**options)


def test_a_result_and_a_nested_error_are_worded_in_the_chosen_language():
    result = oddsmith.fit(LOANS, "y", features=FEATURES).validate(test_size=0.2)
    assert repr(result).startswith("Validation (holdout) on 120 rows")
    late_events = LOANS.with_columns(day=pl.when(pl.int_range(600) < 300).then(pl.col("y")).otherwise(1))
    with pytest.raises(oddsmith.OddsmithError, match="lack one of the classes") as caught:
        oddsmith.fit(late_events, "y", features=FEATURES).validate(date="day", cutoff=1)
    oddsmith.set_language("zh")
    assert repr(result).startswith("验证结果（随机留出）") and "缺少某个类别" in str(caught.value)
