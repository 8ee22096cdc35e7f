"""Where Firth's penalised likelihood has several peaks, the estimate, its tests and its limits agree."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from scipy.stats import chi2

import oddsmith
from oddsmith.fitting import estimate
from tests.support import r_data

NUMBERS = ["rec", "rec.s", "ae", "ae.s", "recae", "recae.s", "rel", "rel.s", "srv", "srv.s"]


def transplants(outcome):
    """Each time is censored where another ends, so ties between the times give the outcomes away."""
    data = r_data("mstate", "ebmt4")
    features = [name for name in [*NUMBERS, "year", "agecl", "proph", "match"] if name != outcome]
    return data, oddsmith.fit(data, outcome, features=features)


def penalised_log_likelihood(outcome):
    data, fit = transplants(outcome)
    table = fit.coefficients(interval="wald")
    columns = [
        data[term] if level is None else data[term] == level
        for term, level in table.select("term", "level").rows()[1:]
    ]
    x = np.column_stack([np.ones(len(data)), *(np.asarray(column, float) for column in columns)])
    return firth_log_likelihood(x, np.asarray(data[outcome]), table["estimate"].to_numpy())


def firth_log_likelihood(x, y, coefficients):
    log_odds, signs = x @ coefficients, 2 * y - 1
    information = x.T * (expit(log_odds) * expit(-log_odds)) @ x
    return log_expit(signs * log_odds).sum() + np.linalg.slogdet(information)[1] / 2


def stop_at_first_peak(monkeypatch):
    monkeypatch.setattr(estimate, "highest_peak", lambda _, solution: solution)


@pytest.mark.parametrize("outcome", ["rec.s", "ae.s", "rel.s"])
def test_the_estimate_leaves_a_lower_peak(outcome, monkeypatch):
    highest = penalised_log_likelihood(outcome)
    stop_at_first_peak(monkeypatch)
    assert highest > penalised_log_likelihood(outcome) + 0.3


@pytest.mark.parametrize(
    ("seed", "rows", "place", "side", "start"),
    [
        (27, 50, 4, "ci_high", [-0.5, -11.6, -17.6, -9.5, 8.5]),
        (34, 40, 6, "ci_low", [16.4, -5.2, 5.2, -13.0, -11.3, 8.6, -8.7]),
    ],
)
def test_a_limit_reaches_a_peak_that_lies_off_the_line_of_the_estimate(seed, rows, place, side, start):
    """SciPy profiles the likelihood at the limit from a `start` on that peak, which it came upon from random starts."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, len(start) - 1))
    if seed == 34:
        x[:, 0] = np.exp(x[:, 0])
    score = x @ rng.normal(size=x.shape[1])
    y = score > np.quantile(score, rng.uniform(0.25, 0.75))
    table = oddsmith.fit(pl.DataFrame(x).with_columns(y=y), "y").coefficients()
    x = np.column_stack([np.ones(rows), x])
    limit, highest = table[side][place], firth_log_likelihood(x, y, table["estimate"].to_numpy())
    fall = minimize(
        lambda rest: highest - firth_log_likelihood(x, y, np.insert(rest, place, limit)),
        np.delete(start, place),
    ).fun
    assert 2 * fall == pytest.approx(chi2.ppf(0.95, 1), abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("outcome", ["rec.s", "recae.s"])
def test_no_test_finds_a_higher_peak_and_each_agrees_with_its_interval(outcome):
    fit = transplants(outcome)[1]
    table = fit.coefficients(interval="profile")
    assert table["p_value"].max() < 1
    assert table.filter((pl.col("p_value") > 0.05) != (pl.col("ci_low") * pl.col("ci_high") < 0)).is_empty()
    assert "higher_peak" not in [finding.code for finding in fit.findings]


@pytest.mark.slow
def test_a_higher_peak_that_a_test_finds_is_named(monkeypatch):
    stop_at_first_peak(monkeypatch)
    assert "higher_peak" in [finding.code for finding in transplants("rec.s")[1].findings]
