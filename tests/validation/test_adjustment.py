import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import oddsmith
from tests.synthetic import FEATURES, loans

LOANS, FRESH = loans(2000), loans(30_000, 1)


@pytest.fixture
def fit():
    return oddsmith.fit(LOANS, "y", features=FEATURES)


def figure(result, name):
    return result.estimates[name].value


@pytest.mark.parametrize("method", ["platt", "isotonic"])
def test_the_model_file_keeps_calibration_and_threshold(fit, method, tmp_path):
    before, coefficients = fit.predict(LOANS), fit.coefficients()
    assert fit.calibrate(method).set_threshold(costs={"fp": 1, "fn": 3}) is fit
    fit.save(tmp_path / "model.json")
    saved = oddsmith.load(tmp_path / "model.json")
    after = saved.predict(LOANS)
    assert after.equals(fit.predict(LOANS)) and saved.coefficients().equals(coefficients)
    assert not np.allclose(after["probability"], before["probability"])
    assert saved.threshold == 0.25 and (after["decision"] == (after["probability"] >= 0.25).cast(int)).all()
    assert fit.calibrate("none").predict(LOANS)["probability"].equals(before["probability"])


def test_calibrating_again_replaces_rather_than_compounds(fit):
    once = fit.calibrate(prevalence=0.1).calibrate("platt").predict(LOANS)
    assert fit.calibrate("isotonic").calibrate("platt", prevalence=0.1).predict(LOANS).equals(once)


def test_a_population_rate_undoes_sampling_by_outcome():
    population = FRESH.filter((pl.col("y") == 0) | (pl.int_range(pl.len()) % 8 == 0))
    rate, fit = population["y"].mean(), oddsmith.fit(loans(8000), "y", features=FEATURES)
    assert fit.calibrate(prevalence=rate).predict(population)["probability"].mean() == pytest.approx(
        rate, rel=0.03
    )
    result = fit.validate()
    assert result.split.reweighted and figure(result, "event_rate") == pytest.approx(rate)
    assert figure(result, "calibration_intercept") == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize(("name", "target"), [("recall", 0.9), ("precision", 0.55)])
def test_a_target_holds_on_new_rows_and_survives_recalibration(fit, name, target):
    fit.set_threshold(**{name: target})
    assert figure(fit.evaluate(FRESH), name) == pytest.approx(target, abs=0.04)
    fit.calibrate(prevalence=0.45)
    assert figure(fit.validate(), name) == pytest.approx(target, abs=0.04)


def test_youden_is_near_the_event_rate_of_a_calibrated_model(fit):
    assert fit.set_threshold(youden=True).threshold == pytest.approx(LOANS["y"].mean(), abs=0.08)


def test_validation_is_not_flattered_by_what_was_learnt_out_of_fold():
    gains = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        fit = oddsmith.fit(pl.DataFrame({"x": rng.normal(size=120), "y": rng.integers(0, 2, 120)}), "y")
        result = fit.calibrate("isotonic").set_threshold(youden=True).validate(folds=5, repeats=1)
        gains.append(figure(result, "recall") + figure(result, "specificity") - 1)
    assert np.mean(gains) < 0.05


def test_earlier_validated_figures_are_renewed_in_the_same_way(fit):
    before = fit.validate(test_size=0.3)
    after = fit.set_threshold(0.1).validation
    assert after.method == "holdout" and figure(after, "recall") > figure(before, "recall")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one rule"),
        ({"value": 0.2, "youden": True}, "exactly one rule"),
        ({"value": 1.5}, "between 0 and 1"),
        ({"costs": (1, 0)}, "two numbers"),
        ({"costs": "15"}, "two numbers"),
        ({"costs": {"fp": 1, "miss": 2}}, "two numbers"),
        ({"recall": 80}, "between 0 and 1"),
    ],
)
def test_a_bad_rule_is_refused_and_changes_nothing(fit, options, message):
    with pytest.raises(oddsmith.OddsmithError, match=message):
        fit.set_threshold(**options)
    assert fit.threshold == 0.5


def test_what_cannot_be_reached_is_refused():
    with pytest.raises(oddsmith.OddsmithError, match=r"the best is 0\.[4-7]"):
        oddsmith.fit(LOANS, "y", features="plan").set_threshold(precision=0.99)
    with pytest.raises(oddsmith.OddsmithError, match="two classes"):
        oddsmith.fit(LOANS, "grade", features=FEATURES, multiclass="softmax").calibrate()


def case_control(has_gaps=False):
    """A population with about 6% events, and all its events beside as many non-events."""
    rng = np.random.default_rng(5)
    x, group = rng.normal(size=60_000), rng.choice(["p", "q"], 60_000)
    y = rng.random(len(x)) < expit(-3.8 + 1.2 * x + 0.8 * (group == "q"))
    whole = pl.DataFrame({"x": x, "group": group, "y": y})
    if has_gaps:
        whole = whole.with_columns(x=pl.when(pl.Series(rng.random(len(x)) > 0.1 + 0.3 * y)).then("x"))
    return whole, pl.concat([whole.filter("y"), whole.filter(~pl.col("y")).head(int(y.sum()))])


def test_averages_are_those_of_the_population():
    whole, sample = case_control()
    fit = oddsmith.fit(sample, "y")
    as_sampled = fit.explain(sample)
    fit.calibrate(prevalence=whole["y"].mean())
    weights = np.where(sample["y"], whole["y"].mean(), 1 - whole["y"].mean())
    intercept, slope, step = fit.coefficients()["estimate"]
    mean, share = (np.average(column, weights=weights) for column in (sample["x"], sample["group"] == "q"))
    assert mean == pytest.approx(whole["x"].mean(), abs=0.05)

    parts = dict(
        fit.explain({"x": 0.3, "group": "new"}, unseen="average").select("term", "contribution").rows()
    )
    assert parts["(Baseline)"] == pytest.approx(
        intercept + logit(whole["y"].mean()) + slope * mean + step * share
    )
    assert parts["(Baseline)"] == pytest.approx(-3.8 + 0.8 / 2, abs=0.1)
    assert "(Calibration)" not in parts
    assert (parts["x"], parts["group"]) == pytest.approx((slope * (0.3 - mean), 0))
    # Below the sample's average, and above the population's.
    assert "above average" in fit.reasons({"x": 0.3, "group": "p"}, toward="event")["reason_1"].item()
    assert "test_is_training" in [finding.code for finding in fit.evaluate(sample).findings]
    assert fit.calibrate("none").explain(sample).equals(as_sampled)


def test_similar_cases_are_for_the_populations_probability():
    _, sample = case_control()
    row = (
        oddsmith.fit(sample, "y")
        .calibrate(prevalence=0.06)
        .predict({"x": 0.0, "group": "p"})
        .row(0, named=True)
    )
    p, error = row["probability"], (logit(row["ci_high"]) - logit(row["ci_low"])) / (2 * 1.959964)
    assert row["similar_cases"] == pytest.approx(p * (1 - p) / (p * (1 - p) * error) ** 2)


def test_a_telling_blank_keeps_its_own_rate_in_the_population():
    whole, sample = case_control(has_gaps=True)
    fit, rate = oddsmith.fit(sample, "y", imputations=2), whole["y"].mean()
    before = logit(fit.predict(sample)["probability"].to_numpy())
    fit.calibrate(prevalence=rate)
    assert logit(fit.predict(sample)["probability"].to_numpy()) == pytest.approx(before + logit(rate))
    blank = whole.filter(pl.col("x").is_null())
    assert fit.predict(blank)["probability"].mean() == pytest.approx(blank["y"].mean(), rel=0.1)


def test_a_scorecard_is_not_faulted_for_a_threshold_that_it_does_not_use():
    rows = case_control()[0].head(4000)
    for make, is_faulted in ((oddsmith.fit, True), (oddsmith.scorecard, False)):
        findings = make(rows, "y").validate(folds=3, repeats=1).findings
        assert ("rare_class_missed" in [finding.code for finding in findings]) == is_faulted
