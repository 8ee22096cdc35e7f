import numpy as np
import polars as pl
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

import oddsmith
from oddsmith.monitor import drift
from tests.monitor.books import book, by_name, codes, finding
from tests.support import GERMAN


def test_the_measures_stand_beside_their_apparent_values(model, training):
    batch = book(2000, 1)
    result = model.monitor(batch)
    new, old = (model.predict(frame)["probability"] for frame in (batch, training))
    for name, measure in (("auc", roc_auc_score), ("brier", brier_score_loss)):
        row = by_name(result.metrics, "metric")[name]
        assert (row["estimate"], row["reference"]) == pytest.approx(
            (measure(batch["y"], new), measure(training["y"], old))
        )
    assert result.events.select("observed", "expected").row(0) == pytest.approx((batch["y"].sum(), new.sum()))
    assert (result.status, codes(result)) == ("stable", {"reference_apparent"})
    assert "Apparent" in str(result)


def test_a_validated_model_is_held_to_its_validated_values(training, tmp_path):
    fit = oddsmith.fit(training, "y")
    validated = by_name(fit.validate().metrics, "metric")
    fit.save(tmp_path / "model.json")
    result = oddsmith.load(tmp_path / "model.json").monitor(book(2000, 1))
    assert result.metrics["reference"].to_list() == [
        validated[name]["estimate"] for name in result.metrics["metric"]
    ]
    assert not result.findings


@pytest.mark.parametrize(
    ("change", "fired"),
    [
        ({"slope": 0.2}, "performance_fell"),
        ({"intercept": -0.5}, "events_off"),
        ({"intercept": -1.5}, "events_off"),
    ],
)
def test_a_fall_in_performance_is_an_alarm_though_no_column_has_moved(model, change, fired):
    result = model.monitor(book(3000, 1, **change))
    assert result.alarm
    assert fired in codes(result)
    assert not result.columns["alarm"].any()


def test_a_significant_but_immaterial_change_is_no_alarm():
    result = oddsmith.fit(book(100_000, 0), "y").monitor(book(100_000, 1, intercept=-0.9, slope=0.95))
    assert result.events["p_value"].item() < 1e-4
    assert not result.alarm


def test_the_optimism_of_apparent_values_is_not_taken_for_a_fall():
    german = oddsmith.read(GERMAN)
    halves = [german.sample(fraction=1, shuffle=True, seed=seed) for seed in range(12)]
    alarms = [
        oddsmith.fit(rows[:500], "creditability", event="bad").monitor(rows[500:]).alarm for rows in halves
    ]
    assert not any(alarms)


def test_a_few_events_where_fewer_were_due_are_no_alarm():
    fit = oddsmith.fit(book(50_000, 0, intercept=-6), "y")
    batch = book(100, 1).with_columns(y=(pl.int_range(100) < 3).cast(int))
    result = fit.monitor(batch)
    assert result.events["expected"].item() < 0.6
    assert not result.alarm


@pytest.mark.parametrize("outcome", [0, 1])
def test_a_batch_with_one_outcome_is_judged_as_far_as_it_can_be(model, outcome):
    result = model.monitor(book(500, 1).with_columns(y=outcome))
    assert (result.metrics["estimate"][0], result.coefficients) == (None, None)
    assert {"events_off", "coefficients_untested"} <= codes(result)


def test_outcomes_may_be_known_for_some_rows_or_none(model):
    batch = book(1000, 1)
    partly = model.monitor(batch.with_columns(pl.when(pl.int_range(1000) < 600).then("y")))
    assert partly.metrics["estimate"].to_list() == pytest.approx(
        model.monitor(batch[:600]).metrics["estimate"].to_list()
    )
    assert finding(partly, "outcomes_partial").values == {"known": 600, "rows": 1000}
    assert model.monitor(batch.with_columns(y=None)).metrics is None


def test_a_large_file_is_judged_on_a_bounded_sample_of_its_outcomes(model, tmp_path, monkeypatch):
    monkeypatch.setattr(drift, "_MOST_HELD", 100_000)
    batch = book(30_000, 1).sort("y")
    batch.write_parquet(tmp_path / "new.parquet")
    result = model.monitor(tmp_path / "new.parquet", memory="1MB")
    assert 3000 < finding(result, "outcomes_sampled").values["rows"] < 7000
    assert result.events["observed"].item() == pytest.approx(batch["y"].sum(), rel=0.1)
    assert (result.rows, result.alarm) == (30_000, False)


def test_predictions_that_round_to_certainty_are_still_tested(model):
    result = model.monitor(book(500, 1).with_columns(pl.col("debt") + 1000))
    assert result.events["alarm"].item()


@pytest.mark.parametrize("dropped", [[], ["site"]])
def test_the_luck_of_a_few_clusters_is_not_decay(dropped):
    def sites(count, seed, shift=0.0):
        site = np.repeat(np.arange(count), 50)
        intercepts = np.random.default_rng(seed).normal(shift - 1, 1.5, count)
        return book(50 * count, seed + 100, intercept=intercepts[site]).with_columns(site=site)

    fit = oddsmith.fit(sites(100, 0), "y", cluster="site")
    assert sum(fit.monitor(sites(3, seed).drop(dropped)).alarm for seed in range(1, 31)) <= 1
    assert "events_off" in codes(fit.monitor(sites(60, 1, shift=1.5).drop(dropped)))


def test_a_narrower_mix_of_cases_is_not_decay(model):
    def middling(**changes):
        return book(20_000, 1, **changes).filter(pl.col("debt").abs() < 0.6)

    batch = middling()
    result = model.monitor(batch)
    risks = model.predict(batch)["probability"].to_numpy()
    both = np.tile(risks, 2)
    due = roc_auc_score(np.repeat([1, 0], len(batch)), both, sample_weight=np.r_[risks, 1 - risks])
    auc = by_name(result.metrics, "metric")["auc"]
    assert auc["estimate"] < auc["reference"] - 0.1
    assert auc["case_mix"] == pytest.approx(due, abs=0.005)
    assert "auc_case_mix" in codes(result)
    assert not result.metrics["alarm"].any()
    assert by_name(model.monitor(middling(slope=-0.5)).metrics, "metric")["auc"]["alarm"]
