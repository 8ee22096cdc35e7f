"""After a correction to a population's event rate: intervals take it as known, and no advice undoes it."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from scipy.stats import norm

import oddsmith


def table(exposed_cases, cases, exposed_controls, controls):
    counts = [exposed_cases, cases - exposed_cases, exposed_controls, controls - exposed_controls]
    return pl.DataFrame({"y": np.repeat([1, 1, 0, 0], counts), "x": np.repeat([1, 0, 1, 0], counts)})


def errors(rows):
    return ((logit(rows["ci_high"]) - logit(rows["ci_low"])) / (2 * norm.ppf(0.975))).to_list()


def test_intervals_are_those_of_a_likelihood_ratio(tmp_path):
    """The odds are the prevalence's times a ratio of two binomial shares, whose logarithm has Katz's variance."""
    fit = oddsmith.fit(table(60, 100, 50, 200), "y").calibrate(prevalence=0.04)
    katz = np.sqrt([1 / 40 - 1 / 100 + 1 / 150 - 1 / 200, 1 / 60 - 1 / 100 + 1 / 50 - 1 / 200])
    fit.save(tmp_path / "model.json")
    for model in (fit, oddsmith.load(tmp_path / "model.json")):
        assert errors(model.predict(pl.DataFrame({"x": [0, 1]}))) == pytest.approx(katz)
    assert errors(fit.risk_curve("x")) == pytest.approx(katz)
    assert errors(fit.calibrate("none").risk_curve("x"))[1] == pytest.approx(np.sqrt(1 / 60 + 1 / 50))


def test_firths_method_leaves_every_interval_a_width():
    fit = oddsmith.fit(table(3, 6, 100, 200), "y", method="firth").calibrate(prevalence=0.01)
    assert min(errors(fit.predict(pl.DataFrame({"x": np.linspace(0, 1, 21)})))) > 0


def population(seed, level=-3.5):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=10_000)
    return pl.DataFrame({"x": x, "y": (rng.random(len(x)) < expit(level + x)).astype(int)})


def sampled(seed):
    return population(seed).group_by("y", maintain_order=True).head(400)


@pytest.fixture(scope="module")
def fit():
    return oddsmith.fit(sampled(0), "y").calibrate(prevalence=0.045)


def kinds(result):
    return {(finding.code, finding.variant): finding for finding in result.findings}


SAMPLED = ("update_seems_sampled", None)


@pytest.mark.parametrize("method", ["intercept", "slope", "refit"])
def test_an_update_on_rows_that_were_sampled_alike_says_so(fit, method):
    finding = kinds(fit.update(sampled(1), method))[SAMPLED]
    assert finding.values == pytest.approx({"event_rate": 0.5, "prevalence": 0.045})
    assert "4.5%" in finding.text("en") and "4.5%" in finding.text("zh")
    assert SAMPLED not in kinds(fit.update(population(1, level=-2.8), method))


def test_a_refit_is_mended_by_the_prevalence(fit):
    refit, new = fit.update(sampled(1), "refit").calibrate(prevalence=0.045), population(2)
    assert SAMPLED not in kinds(refit)
    assert refit.predict(new)["probability"].mean() == pytest.approx(new["y"].mean(), abs=0.01)


def test_monitoring_does_not_advise_a_refit_on_them(fit):
    result = fit.monitor(sampled(1), refit=True)
    assert "refit" not in [option.name for option in kinds(result)["events_off", "sampled"].remedies]
    assert SAMPLED in kinds(result.challenger)
    assert ("events_off", None) in kinds(fit.monitor(population(1, level=-2.8)))
