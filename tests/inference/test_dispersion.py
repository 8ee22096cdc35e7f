import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit

import oddsmith
from oddsmith import OddsmithError
from tests.support import DATA

TRAP = DATA / "traps" / "overdispersed-trials.csv"
SEEDS = {"target": "germinated", "trials": "seeds"}


def batches(trials, correlation, seed=0, intercept=-1.0):
    """Beta-binomial counts on which the dose has no effect."""
    random, risk = np.random.default_rng(seed), expit(intercept)
    if correlation:
        risk = random.beta(*np.array([risk, 1 - risk]) * (1 / correlation - 1), len(trials))
    dose = random.normal(size=len(trials))
    return pl.DataFrame({"dose": dose, "seeds": trials, "germinated": random.binomial(trials, risk)})


@pytest.mark.parametrize("memory", [None, "1kB"])
def test_the_trap(memory):
    fit, plain = (oddsmith.fit(TRAP, **SEEDS, memory=memory, safeguards=on) for on in (True, False))
    assert fit.statistics()["dispersion"] == pytest.approx(18.607, abs=1e-3)
    assert fit.coefficients()["std_error"][1] == pytest.approx(0.045, abs=2e-3)
    assert fit.statistics()["aic"] is None
    assert fit.model_test()["p_value"].item() == pytest.approx(fit.coefficients()["p_value"][1])
    assert plain.coefficients()["std_error"][1] == pytest.approx(0.0105, abs=1e-4)
    assert [found.variant for found in plain.findings if found.code == "overdispersed"] == ["ignored"]


def test_equal_trials_give_the_quasi_binomial_fit():
    data = batches(np.full(30, 40), 0.1)
    counts = data.select("germinated", pl.col("seeds") - pl.col("germinated")).to_numpy()
    peer = sm.GLM(counts, sm.add_constant(data["dose"].to_numpy()), sm.families.Binomial()).fit(tol=1e-12)
    errors = peer.bse * np.sqrt(peer.pearson_chi2 / 28)
    table = oddsmith.fit(data, **SEEDS).coefficients()
    assert table["std_error"].to_numpy() == pytest.approx(errors, rel=1e-6)
    assert table["p_value"].to_numpy() == pytest.approx(
        2 * stats.t.sf(abs(peer.params) / errors, 28), rel=1e-4
    )


def test_unequal_trials_keep_the_level():
    trials = np.random.default_rng(0).lognormal(3, 1, 60).astype(int) + 1
    tests = [
        oddsmith.fit(batches(trials, 0.1, seed), **SEEDS).coefficients()["p_value"][1] for seed in range(200)
    ]
    assert np.mean(np.array(tests) < 0.05) < 0.09


@pytest.mark.parametrize(("trials", "intercept"), [(1, -1), (3, -3), (50, -1), (50, -5)])
def test_binomial_counts_are_seldom_taken_for_more(trials, intercept):
    fits = (oddsmith.fit(batches(np.full(100, trials), 0, seed, intercept), **SEEDS) for seed in range(60))
    assert sum("dispersion" in fit.statistics() for fit in fits) <= (8 if trials > 1 else 0)


def test_what_rests_on_the_likelihood_is_refused():
    fit = oddsmith.fit(TRAP, **SEEDS)
    for ask in (
        lambda: fit.coefficients(interval="profile"),
        lambda: oddsmith.fit(TRAP, **SEEDS, covariance="model"),
    ):
        with pytest.raises(OddsmithError, match=r"18\.6 times.*safeguards=False"):
            ask()


def test_selection_and_a_ridge_allow_for_it():
    kept = [
        len(oddsmith.fit(TRAP, **SEEDS, select="aic", safeguards=on).coefficients()) for on in (True, False)
    ]
    assert kept == [1, 2]
    assert oddsmith.fit(TRAP, **SEEDS, penalty="ridge").coefficients()["std_error"].null_count() == 2


def test_validation_keeps_a_row_whole():
    data = pl.read_csv(TRAP)
    named = oddsmith.fit(data.with_row_index("tray"), **SEEDS, cluster="tray")
    fit = oddsmith.fit(data, **SEEDS)
    for judge in (
        lambda model: model.validate(repeats=1),
        lambda model: model.evaluate(data.with_row_index("tray")),
    ):
        limits = [judge(model).metrics["ci_low"].drop_nulls().to_list() for model in (fit, named)]
        assert limits[0] == pytest.approx(limits[1], rel=0.05)


def test_the_checks_of_fit_allow_for_it():
    fits = [oddsmith.fit(batches(np.full(150, 60), 0.25, seed), **SEEDS) for seed in range(20)]
    assert sum(fit.linearity()["p_value"].item() < 0.05 for fit in fits) <= 3
    assert not any(found.code == "nonlinear" for fit in fits for found in fit.findings)
    assert fits[0].diagnostics().hosmer_lemeshow is None
    with pytest.raises(OddsmithError, match="overdispersed"):
        fits[0].hosmer_lemeshow()
