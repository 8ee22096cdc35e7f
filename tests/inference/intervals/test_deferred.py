"""Profile limits that would take long are left to be asked for, and nothing stands in for them."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import oddsmith
from oddsmith.inference.intervals import allowance, profile, valleys, whitened_loss
from tests.support import r_data

FIGURES = ["ci_low", "ci_high", "odds_ratio_low", "odds_ratio_high", "p_value", "log10_p"]


def by_code(fit):
    return {finding.code: finding for finding in fit.findings}


def separated():
    x, z = np.random.default_rng(0).standard_normal((2, 40))
    return pl.DataFrame({"x": x, "z": z, "y": x + z > 0.2})


def test_a_panel_that_its_states_and_years_divide_names_them_and_leaves_its_limits(tmp_path):
    """No state repealed its law, so each has a year that divides its rows."""
    fit = oddsmith.fit(r_data("AER", "Guns"), "law")
    table, findings = fit.coefficients(), by_code(fit)
    assert table["estimate"].is_finite().all()
    assert table.select(FIGURES).null_count().row(0) == (62,) * len(FIGURES)
    assert fit.odds_ratios()["p_value"].null_count() == 61
    assert findings["complete_in_combination"].columns == ["state", "year"]
    assert findings["limits_deferred"].columns == ["state", "year"]
    assert "have not been asked for" in " ".join(str(fit.summary()).split())

    fit.save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    assert model.coefficients().equals(table)
    assert "fit it again" in by_code(model)["limits_deferred"].message
    assert "fit it again" not in findings["limits_deferred"].message
    with pytest.raises(oddsmith.OddsmithError, match="need the training rows"):
        model.coefficients(interval="profile")


@pytest.mark.parametrize("margin", [allowance._MARGIN, 0], ids=["expected", "spent"])
def test_deferred_limits_are_found_and_kept_when_asked_for(margin, monkeypatch):
    whole = oddsmith.fit(separated(), "y").coefficients()
    monkeypatch.setattr(profile, "UNASKED_WORK", 1e7)
    monkeypatch.setattr(allowance, "_MARGIN", margin)
    fit = oddsmith.fit(separated(), "y")
    assert "limits_deferred" in by_code(fit)
    assert fit.coefficients(level=0.9)["ci_low"].null_count() == 3
    assert fit.coefficients(interval="profile").equals(whole)
    assert fit.coefficients().equals(whole)
    assert "limits_deferred" not in by_code(fit)


def test_a_coefficient_with_ample_data_keeps_its_limits(monkeypatch):
    rng = np.random.default_rng(1)
    x, is_rare = rng.normal(size=8000), np.arange(8000) < 6
    data = pl.DataFrame({"x": x, "rare": is_rare, "y": (rng.random(8000) < expit(0.1 * x)) & ~is_rare})
    monkeypatch.setattr(whitened_loss, "_MOST_EXACT_WORK", 0)
    monkeypatch.setattr(profile, "UNASKED_WORK", 0)
    assert oddsmith.fit(data, "y").coefficients()["ci_low"].is_null().to_list() == [False, False, True]


def test_limits_that_were_settled_before_the_allowance_ran_out_are_shown(monkeypatch):
    whole = oddsmith.fit(separated(), "y").coefficients()
    beyond, calls = valleys._beyond_valleys, iter([True, True])

    def for_one_coefficient(*arguments):
        if not next(calls, False):
            raise allowance.AllowanceSpentError
        return beyond(*arguments)

    monkeypatch.setattr(valleys, "_beyond_valleys", for_one_coefficient)
    table = oddsmith.fit(separated(), "y").coefficients()
    is_shown = table["ci_low"].is_not_null()
    assert 0 < is_shown.sum() < 3
    assert table.filter(is_shown).equals(whole.filter(is_shown))
    assert table.filter(~is_shown).select(FIGURES).count().row(0) == (0,) * len(FIGURES)
