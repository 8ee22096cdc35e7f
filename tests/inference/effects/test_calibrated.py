"""Effects describe the fitted coefficients, in the population whose event rate was given."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit, logit

import oddsmith
from benchmarks.simulations.effects import effect_coverage
from tests.support import DATA, r_data


def test_a_two_valued_predictor_has_the_difference_as_its_marginal_effect():
    frame = pl.read_csv(DATA / "traps" / "ame-binary.csv")
    codings = {(0, 1): pl.col("smoker"), (10, 15): 10 + 15 * pl.col("smoker").cast(int)}
    for ends, smoker in codings.items():
        table = oddsmith.fit(frame.with_columns(smoker=smoker), "y").marginal_effects()
        # statsmodels' get_margeff(dummy=True).
        found = table.filter(term="smoker").select("from", "step", "estimate", "ci_low", "ci_high").row(0)
        assert found == pytest.approx((*ends, 0.431143, 0.339, 0.523), abs=5e-4)
        assert table.filter(term="x")["from"].item() is None


def test_a_code_in_a_two_valued_column_is_left_out_of_its_difference():
    counts = {"flag": [0, 0, 1, 1, -999, -999], "y": [0, 1] * 3, "n": [300, 100, 200, 200, 20, 80]}
    fit = oddsmith.fit(counts, "y", weights="n", weight_type="frequency")
    assert fit.marginal_effects()["estimate"].item() == pytest.approx(200 / 400 - 100 / 400)


@pytest.fixture(scope="module")
def case_control():
    """A population with 4% of events, and a sample of its events with as many others."""
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 100_000))
    people = pl.DataFrame({"x": x, "z": z, "y": rng.random(len(x)) < expit(-4.1 + 1.4 * x + 0.3 * z)})
    cases = people.filter("y")
    return people, pl.concat([cases, people.filter(~pl.col("y")).head(len(cases))])


def test_averages_are_of_the_population(case_control):
    people, sample = case_control
    fit = oddsmith.fit(sample, "y").calibrate(prevalence=people["y"].mean())
    risks = expit(-4.1 + 1.4 * people["x"].to_numpy() + 0.3 * people["z"].to_numpy())
    truth = np.array([1.4, 0.3]) * np.mean(risks * (1 - risks))
    assert fit.marginal_effects()["estimate"].to_numpy() == pytest.approx(truth, abs=0.002)
    assert fit.odds_ratios("sd")["step"].to_list() == pytest.approx([1, 1], abs=0.03)
    # The median of x is 0 in the population, and about 0.6 in the sample.
    curve = fit.risk_curve("z")
    assert logit(curve["probability"].to_numpy()) == pytest.approx(
        -4.1 + 0.3 * curve["value"].to_numpy(), abs=0.2
    )


def test_rows_of_trials_are_weighted_as_their_individuals_are():
    grouped = pl.DataFrame({"dose": [0, 1, 2, 3], "events": [10, 25, 45, 70], "n": [100] * 4})
    single = {"dose": [0, 1, 2, 3] * 2, "y": [1] * 4 + [0] * 4, "n": [10, 25, 45, 70, 90, 75, 55, 30]}
    fits = (
        oddsmith.fit(grouped, "events", trials="n"),
        oddsmith.fit(single, "y", weights="n", weight_type="frequency"),
    )
    assert_frame_equal(*(fit.calibrate(prevalence=0.05).marginal_effects() for fit in fits), rel_tol=1e-6)


@pytest.mark.parametrize("method", ["platt", "isotonic"])
@pytest.mark.parametrize("prevalence", [None, 0.05])
def test_a_learnt_calibration_changes_no_effect_and_narrows_no_interval(method, prevalence):
    trial = r_data("medicaldata", "indo_rct").select("outcome", "rx", "age", "risk")
    fit = oddsmith.fit(trial, "outcome", event="1_yes")
    if prevalence:
        fit.calibrate(prevalence=prevalence)

    def figures():
        return fit.marginal_effects(), fit.odds_ratios("sd"), fit.predict(trial), fit.risk_curve("age")

    before = figures()
    fit.calibrate(method)
    after = figures()
    assert_frame_equal(before[0], after[0])
    assert_frame_equal(before[1], after[1])
    for old, new in zip(before[2:], after[2:], strict=True):
        assert not old["probability"].equals(new["probability"])
        assert (new["ci_low"] <= old["ci_low"] + 1e-12).all() and (
            new["ci_high"] >= old["ci_high"] - 1e-12
        ).all()
        assert new["probability"].is_between(new["ci_low"], new["ci_high"]).all()


def test_a_given_prevalence_adds_no_error_to_a_risk_difference():
    """By Bayes's rule it depends only on the shares exposed among cases and controls, which are binomial."""
    counts = {"exposed": [1, 0, 1, 0], "y": [1, 1, 0, 0], "n": [240, 160, 180, 420]}
    fit = oddsmith.fit(counts, "y", weights="n", weight_type="frequency").calibrate(prevalence=0.05)

    def difference(shares):
        cases, controls = np.array([shares, 1 - shares]).T * [[0.05], [0.95]]
        return -np.diff(cases / (cases + controls)).item()

    shares = np.array([0.6, 0.3])
    slopes = [(difference(shares + step) - difference(shares - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
    error = np.sqrt(np.square(slopes) @ (shares * (1 - shares) / [400, 600]))
    row = fit.marginal_effects().row(0, named=True)
    assert row["estimate"] == pytest.approx(difference(shares))
    assert row["std_error"] == pytest.approx(error, rel=1e-5)


@pytest.mark.thorough
@pytest.mark.parametrize("scenario", ["platt", "prevalence"])
def test_intervals_of_effects_hold_the_truth(scenario):
    assert effect_coverage(scenario, 60).min() > 0.85
