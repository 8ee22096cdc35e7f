"""A large model that its rows cannot support is spared the costly defaults, says so, and has them when asked."""

import numpy as np
import polars as pl
import pytest

import oddsmith
from oddsmith.fitting import overfitted
from oddsmith.fitting.impute import imputation
from tests.support import command


def table(cause):
    rng = np.random.default_rng(0)
    x, rows = rng.normal(size=(6, 120)), np.arange(120)
    outcomes = {"outnumbered": rows % 24 == 1, "separated": x[1] + x[2] > 0, "neither": rng.random(120) < 0.5}
    is_rare = (rows % 6 == 0) & ~outcomes[cause]
    x[0, rows % 5 == 3] = np.nan
    columns = {f"x{place}": column for place, column in enumerate(x)}
    return pl.DataFrame(columns | {"rare": is_rare, "y": outcomes[cause]}, nan_to_null=True)


def variants(fit):
    codes = ("imputations_spared", "validation_deferred")
    return {finding.code: finding.variant for finding in fit.findings if finding.code in codes}


@pytest.fixture
def all_are_costly(monkeypatch):
    monkeypatch.setattr(overfitted, "_COSTLY", 0)


@pytest.mark.usefixtures("all_are_costly")
@pytest.mark.parametrize("cause", ["outnumbered", "separated"])
def test_five_sets_are_pooled_as_if_five_had_been_asked_for(cause):
    fit = oddsmith.fit(table(cause), "y", missing="impute")
    assert variants(fit) == {"imputations_spared": cause, "validation_deferred": cause}
    assert fit.coefficients().equals(oddsmith.fit(table(cause), "y", imputations=5).coefficients())
    asked = oddsmith.fit(table(cause), "y", imputations=20)
    assert asked.statistics()["imputations"] == 20
    assert "imputations_spared" not in variants(asked)


def test_a_small_model_or_a_sound_one_is_spared_nothing(monkeypatch):
    small = oddsmith.fit(table("outnumbered"), "y", missing="impute")
    assert (variants(small), small.statistics()["imputations"]) == ({}, 20)
    monkeypatch.setattr(overfitted, "_COSTLY", 0)
    sound = oddsmith.fit(table("neither"), "y", missing="impute")
    assert sound.statistics()["method"] == "firth"
    assert (variants(sound), sound.statistics()["imputations"]) == ({}, 20)


@pytest.mark.usefixtures("all_are_costly")
def test_a_report_shows_no_measures_until_they_are_asked_for(tmp_path, capsys):
    rows, path = table("outnumbered").drop("x0"), tmp_path / "report.html"
    fit = oddsmith.fit(rows, "y")
    fit.report(path)
    assert "has not been measured" in path.read_text(encoding="utf-8")
    assert "validation_deferred" in variants(fit)
    fit.validate(folds=5)
    assert variants(fit) == {}

    rows.write_csv(tmp_path / "rows.csv")
    command(capsys, "fit", tmp_path / "rows.csv", "--target", "y", "--out", tmp_path / "out")
    saved = oddsmith.load(tmp_path / "out" / "model.json")
    assert "validation_deferred" in variants(saved)


def test_a_sound_model_that_is_slow_to_refit_keeps_its_sets_and_is_validated_when_asked(monkeypatch):
    monkeypatch.setattr(overfitted, "_MOST_UNASKED", 0)
    fit = oddsmith.fit(table("neither"), "y", missing="impute")
    assert (variants(fit), fit.statistics()["imputations"]) == ({"validation_deferred": "costly"}, 20)
    fit.validate(folds=5)
    assert variants(fit) == {}
    assert variants(oddsmith.fit(table("neither").drop("rare"), "y", missing="impute")) == {}


def test_sets_that_are_fitted_side_by_side_give_the_same_table(monkeypatch):
    monkeypatch.setenv("ODDSMITH_THREADS", "2")
    in_turn = oddsmith.fit(table("neither"), "y", imputations=6).coefficients()
    monkeypatch.setattr(imputation, "_LEAST_THREADED_WORK", 0)
    assert oddsmith.fit(table("neither"), "y", imputations=6).coefficients().equals(in_turn)


@pytest.mark.usefixtures("all_are_costly")
def test_few_sets_that_lack_other_coefficients_are_all_pooled():
    """No row of the new site has its ward, so each set leaves other cells of their interaction empty."""
    rows, rng = np.arange(120), np.random.default_rng(1)
    wards = [None if row < 4 else ward for row, ward in enumerate(rng.choice(["a", "b", "c"], 120).tolist())]
    data = table("outnumbered").with_columns(ward=pl.Series(wards), site=np.where(rows < 2, "new", "old"))
    fit = oddsmith.fit(data, formula="y ~ x0 + x1 + ward * site", missing="impute")
    assert fit.statistics()["imputations"] == 5
    assert "aliased_in_some_sets" in [finding.code for finding in fit.findings]
