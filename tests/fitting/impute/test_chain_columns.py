"""The shortcuts of a chain leave its draws as they are."""

import numpy as np
import polars as pl

import oddsmith
from oddsmith.fitting.impute import chain, chain_columns, draws


def waves():
    """Columns are missing by the wave of a study, and now and then by themselves."""
    rng, count = np.random.default_rng(0), 1500
    ability, columns = rng.normal(size=count), {}
    for wave in "ab":
        is_absent = rng.random(count) < 0.35
        for place in range(4):
            is_missing = is_absent | (rng.random(count) < 0.02)
            columns[f"{wave}{place}"] = np.where(is_missing, np.nan, ability + rng.normal(size=count))
        columns[f"{wave}_kind"] = np.where(is_absent, None, rng.choice(["p", "q", "r"], count)).tolist()
    return pl.DataFrame(columns | {"y": rng.logistic(size=count) < ability}, nan_to_null=True)


def test_kept_columns_with_shared_gram_matrices_draw_as_fresh_ones_do(monkeypatch):
    def estimates():
        return oddsmith.fit(waves(), "y", imputations=3).coefficients()["estimate"]

    kept = estimates()
    monkeypatch.setattr(chain_columns, "_MOST_KEPT_CELLS", 0)
    np.testing.assert_allclose(kept, estimates(), atol=1e-9)


def test_an_indicator_that_repeats_another_goes_before_anything_is_imputed(monkeypatch):
    chains, start = [], chain._Chain.__init__
    monkeypatch.setattr(chain._Chain, "__init__", lambda *arguments: chains.append(start(*arguments)))
    rng, has_code = np.random.default_rng(1), np.arange(1500) % 9 == 0
    coded = {name: np.where(has_code, -999, rng.normal(50, 5, 1500)) for name in ("first", "second")}
    fit = oddsmith.fit(waves().select("y", "a0", "b0", **coded), "y", imputations=3)
    assert [found.columns for found in fit.findings if found.code == "shared_rows"] == [["second"]]
    assert len(chains) == 1


def test_an_indicator_that_repeats_only_once_imputed_goes_too():
    rng = np.random.default_rng(2)
    in_first, in_second, blank_in_p, blank_in_q = rng.random((4, 1500)) < 0.1
    columns = {name: np.where(in_first, -999, rng.normal(50, 5, 1500)) for name in "ab"}
    for name, is_blank in (("p", blank_in_p), ("q", blank_in_q)):
        columns[name] = np.where(in_second, -999, np.where(is_blank, np.nan, rng.normal(50, 5, 1500)))
    table = pl.DataFrame(columns | {"y": rng.random(1500) < 0.4}, nan_to_null=True)
    findings = oddsmith.fit(table, "y", imputations=3).findings
    assert [found.columns for found in findings if found.code == "shared_rows"] == [["b"], ["q"]]
    assert not {"aliased", "separation"} & {found.code for found in findings}


def test_level_models_fitted_side_by_side_do_not_depend_on_the_threads(monkeypatch):
    monkeypatch.setattr(draws, "_COSTLY_HESSIAN", 0)

    def estimates(threads):
        monkeypatch.setenv("ODDSMITH_THREADS", threads)
        return oddsmith.fit(waves(), "y", imputations=3).coefficients()["estimate"]

    np.testing.assert_array_equal(estimates("1"), estimates("3"))
