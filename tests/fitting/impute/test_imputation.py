import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import oddsmith
from benchmarks.simulations.coverage import TRUTH, population, with_gaps, with_outcome
from oddsmith.design.variables import is_missing
from oddsmith.fitting.impute import imputation
from oddsmith.inference.pooling import d1_df
from tests.synthetic import loans


def incomplete(rows, seed=0):
    rng = np.random.default_rng(seed)
    return with_gaps(with_outcome(*population(rng, rows), rng), rng)


def blanked(data, name, gaps):
    return data.with_columns(pl.when(pl.Series(~gaps)).then(name).alias(name))


def errors_off(fit, truth):
    table = fit.coefficients()
    return np.abs((table["estimate"].to_numpy() - truth) / table["std_error"].to_numpy())


def test_gaps_that_depend_on_the_outcome_bias_complete_rows_but_not_imputation():
    data, truth = incomplete(20_000), list(TRUTH.values())
    assert errors_off(oddsmith.fit(data, "y", imputations=8), truth).max() < 3
    assert errors_off(oddsmith.fit(data, "y", missing="drop"), truth).max() > 8


def test_the_seed_alone_decides(monkeypatch):
    data = incomplete(500)
    first = oddsmith.fit(data, "y", imputations=4).coefficients()
    monkeypatch.setenv("ODDSMITH_THREADS", "1")
    assert oddsmith.fit(data, "y", imputations=4).coefficients().equals(first)
    assert not oddsmith.fit(data, "y", imputations=4, seed=1).coefficients().equals(first)
    assert data["x"].null_count() > 0


def test_sets_keep_known_values_and_draw_the_others_from_them():
    fitted = oddsmith.fit(incomplete(400), "y", imputations=3)._fit_result
    original = fitted.sample.columns["x"]
    known = ~np.isnan(original)
    for completed in fitted.imputed:
        assert not any(is_missing(values).any() for values in completed.sample.columns.values())
        assert np.array_equal(completed.sample.columns["x"][known], original[known])
        assert np.isin(completed.sample.columns["x"], original[known]).all()


def test_pooled_tests_agree_with_the_pooled_table():
    fit = oddsmith.fit(incomplete(400).with_columns(pl.col("x") + 1000), "y", imputations=6)
    table, tests = fit.coefficients(), fit.term_tests()
    assert tests["test"].unique().to_list() == ["d1"]
    assert tests["p_value"][:2].to_list() == pytest.approx(table["p_value"][1:3].to_list())
    assert fit.contrast("(Intercept)")["ci_low"].item() == pytest.approx(table["ci_low"][0])
    assert table["missing_information"][1] > 0.1


def test_d1_against_its_definition():
    fit = oddsmith.fit(incomplete(400), "y", imputations=6)
    records = [completed.record for completed in fit._fit_result.imputed]
    estimates = np.array([record.coefficients[0, 3:] for record in records])
    inverse = np.linalg.inv(np.mean([record.covariance()[3:, 3:] for record in records], axis=0))
    increase, mean = (1 + 1 / 6) * np.trace(np.cov(estimates.T) @ inverse) / 2, estimates.mean(axis=0)
    assert fit.term_tests()["statistic"][2] == pytest.approx(mean @ inverse @ mean / 2 / (1 + increase))
    assert d1_df(0.25, 2, 6, 1e12) == pytest.approx(4 + 6 * (1 + 0.8 / 0.25) ** 2)


def test_frequency_weights_equal_repeated_individuals():
    data = incomplete(4000).select("y", "group", x=pl.col("x") > 0, z=pl.col("z") > 0)
    counted = data.group_by(pl.all(), maintain_order=True).len()
    rows = oddsmith.fit(data, "y", imputations=40).coefficients()
    fit = oddsmith.fit(counted, "y", weights="len", weight_type="frequency", imputations=40)
    assert errors_off(fit, rows["estimate"].to_numpy()).max() < 0.5
    assert fit.coefficients()["std_error"].to_list() == pytest.approx(rows["std_error"].to_list(), rel=0.15)
    assert (fit.statistics()["rows_used"], fit.statistics()["observations"]) == (len(counted), 4000)


def test_an_interaction_and_a_bend_are_not_diluted():
    rng = np.random.default_rng(2)
    x, z = rng.standard_normal(8000), rng.integers(2, size=8000)
    for formula, log_odds in {"y ~ x * z": x * (2 * z - 1), "y ~ poly(x, 2) + z": 0.6 * x**2 - 1}.items():
        data = pl.DataFrame({"x": x, "z": z, "y": rng.random(8000) < expit(log_odds)})
        fits = (
            oddsmith.fit(table, formula=formula, imputations=5)
            for table in (data, blanked(data, "x", rng.random(8000) < 0.4))
        )
        whole, imputed = (fit.odds_ratios(2, columns="x")["estimate"].to_list() for fit in fits)
        assert imputed == pytest.approx(whole, rel=0.12)


def test_a_value_that_belongs_to_the_cluster_stays_the_same_within_it():
    rng, site = np.random.default_rng(0), np.repeat(np.arange(60), 5)
    data = pl.DataFrame(
        {"site": site, "beds": rng.random(60)[site], "x": rng.random(300), "y": rng.random(300) < 0.4}
    )
    fit = oddsmith.fit(
        blanked(data, "beds", (site < 10) | (rng.random(300) < 0.1)), "y", cluster="site", imputations=3
    )
    for completed in fit._fit_result.imputed:
        assert np.ptp(completed.sample.columns["beds"].reshape(60, 5), axis=1).max() == 0


def test_more_levels_than_are_modelled():
    rng = np.random.default_rng(0)
    data = pl.DataFrame(
        {"town": rng.integers(30, size=3000).astype(str), "x": rng.random(3000), "y": rng.random(3000) < 0.4}
    )
    gaps = rng.random(3000) < 0.3
    fit = oddsmith.fit(blanked(data, "town", gaps), "y", categorical="town", imputations=2)
    drawn = np.bincount(fit._fit_result.imputed[0].sample.columns["town"].codes[gaps], minlength=30)
    assert drawn.min() > 8 and drawn.max() < 65


def test_separation_in_some_sets_brings_firth_to_all():
    rng = np.random.default_rng(5)
    y = rng.random(200) < 0.5
    exposed = np.where(y & (rng.random(200) < 0.1), "yes", "no")
    data = blanked(
        pl.DataFrame({"exposed": exposed, "x": rng.random(200), "y": y}), "exposed", rng.random(200) < 0.2
    )
    fit = oddsmith.fit(data, "y")
    assert {completed.record.statistics.method for completed in fit._fit_result.imputed} == {"firth"}
    assert {"separation", "firth", "imputed"} <= {finding.code for finding in fit.findings}
    assert fit.coefficients()["ci_high"].max() < 10
    with pytest.raises(oddsmith.OddsmithError, match="separation"):
        oddsmith.fit(data, "y", method="ml")


def test_a_column_that_repeats_another_is_dropped_before_imputation_hides_it():
    data = incomplete(500)
    fit = oddsmith.fit(data.with_columns(inches=pl.col("x") / 2.54), "y", imputations=3)
    assert [finding.columns for finding in fit.findings if finding.code == "aliased"] == [["inches"]]
    assert fit.coefficients().equals(oddsmith.fit(data, "y", imputations=3).coefficients())


def test_a_column_that_is_mostly_imputed_is_named():
    data = incomplete(600)
    fit = oddsmith.fit(blanked(data, "x", np.arange(600) % 6 > 0), "y")
    assert (
        next(finding for finding in fit.findings if finding.code == "missing_information").columns[0] == "x"
    )


def test_large_data_keeps_the_rows_of_only_a_few_sets(monkeypatch):
    expected = oddsmith.fit(incomplete(300), "y", imputations=8).term_tests()
    monkeypatch.setattr(imputation, "_MOST_KEPT_CELLS", 0)
    fit = oddsmith.fit(incomplete(300), "y", imputations=8)
    assert sum(bool(completed.optima) for completed in fit._fit_result.imputed) == 5
    assert fit.term_tests().equals(expected)
    assert fit.crude_odds_ratios()["crude_low"].null_count() == 0


@pytest.mark.parametrize("missing", ["impute", "drop"])
def test_the_pattern(missing):
    data = incomplete(300)
    table = oddsmith.fit(data, "y", missing=missing).missing_pattern()
    both = data.filter(pl.col("x").is_null() & pl.col("group").is_null())
    assert table["rows"].sum() == 300
    assert table.filter(missing="x, group").row(0)[1:] == pytest.approx(
        (len(both), len(both) / 300, both["y"].mean(), missing == "impute")
    )


def test_the_pattern_counts_a_frequency_weight_as_repeated_rows():
    data = incomplete(300).with_columns(count=np.arange(300) % 3 + 1)
    weighted = oddsmith.fit(data, "y", weights="count", weight_type="frequency", missing="drop")
    table = weighted.missing_pattern()
    assert table["rows"].sum() == 600
    assert table.filter(missing="")["rows"].item() == data.drop_nulls()["count"].sum()


def test_separation_that_only_a_later_set_has_brings_firths_method_to_all():
    data = loans(200).select("y", "age", flag=pl.lit("no"))
    events, others = (np.flatnonzero(data["y"] == outcome) for outcome in (1, 0))
    data[events[:40].tolist(), "flag"] = "yes"
    data[others[:60].tolist(), "flag"] = None  # A set is separated unless one of these is drawn as yes.
    for seed in range(4):
        fit = oddsmith.fit(data, "y", imputations=6, seed=seed)
        assert {part.record.statistics.method for part in fit._state.fitted.imputed} == {"firth"}
        assert fit.statistics()["imputations"] == 6
