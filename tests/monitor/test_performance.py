import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from sklearn.metrics import brier_score_loss, roc_auc_score

import oddsmith
from oddsmith.monitor import drift
from tests.monitor.books import book, codes, finding
from tests.support import BUNDLED, GERMAN


def by_name(table, key):
    return table.rows_by_key(key, named=True, unique=True)


def test_the_measures_stand_beside_their_apparent_values(model, training):
    batch = book(2000, 1)
    result = model.monitor(batch)
    new, old = (model.predict(own)["probability"] for own in (batch, training))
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
        oddsmith.fit(own[:500], "creditability", event="bad").monitor(own[500:]).alarm for own in halves
    ]
    assert not any(alarms)


def test_a_few_events_where_fewer_were_due_are_no_alarm():
    fit = oddsmith.fit(book(50_000, 0, intercept=-6), "y")
    batch = book(100, 1).with_columns(y=(pl.int_range(100) < 3).cast(int))
    result = fit.monitor(batch)
    assert result.events["expected"].item() < 0.6
    assert not result.alarm


def test_the_test_of_coefficients_is_walds_on_both_fits(model, training):
    batch = book(3000, 1, slope=0.6)
    names = ["noise", "age", "debt", "plan_plus", "plan_pro"]
    old, new = (own.to_dummies("plan")[names].to_numpy() for own in (training, batch))
    first, second = (
        sm.Logit(own["y"].to_numpy(), sm.add_constant(values - old.mean(axis=0))).fit(disp=0)
        for own, values in ((training, old), (batch, new))
    )
    change, covariance = second.params - first.params, first.cov_params() + second.cov_params()
    result = model.monitor(batch)
    rows = by_name(result.coefficients, "term")
    for term, places in {"(All terms)": range(6), "(Intercept)": [0], "debt": [3], "plan": [4, 5]}.items():
        expected = change[places] @ np.linalg.solve(covariance[np.ix_(places, places)], change[places])
        assert (rows[term]["chi_square"], rows[term]["df"]) == pytest.approx(
            (expected, len(places)), rel=1e-6
        )
    assert (rows["debt"]["before"], rows["debt"]["now"]) == pytest.approx((first.params[3], second.params[3]))
    assert finding(result, "coefficients_changed").columns == ["debt"]


@pytest.mark.parametrize(("absent", "tested"), [("pro", 5), ("basic", 3)])
def test_only_coefficients_that_keep_their_meaning_are_compared(model, absent, tested):
    table = model.monitor(book(20_000, 1).filter(pl.col("plan") != absent)).coefficients
    assert table["df"][0] == tested
    assert not table["changed"].any()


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


def test_heavy_tails_are_not_taken_for_changed_coefficients():
    emails = pl.read_csv(BUNDLED / "spambase.csv", infer_schema_length=None)
    for seed in range(2):
        emails = emails.sample(fraction=1, shuffle=True, seed=seed)
        assert oddsmith.fit(emails[:2300], "type", event="spam").monitor(emails[2300:]).status == "stable"


def test_predictions_that_round_to_certainty_are_still_tested(model):
    result = model.monitor(book(500, 1).with_columns(pl.col("debt") + 1000))
    assert result.events["alarm"].item()
