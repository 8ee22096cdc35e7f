"""Model files that release 0.1.0 saved mean what they meant, and the same options still give the same fit."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from scipy.stats import norm

import oddsmith
from tests.released.cases import (
    IMPUTED,
    MODEL_CASES,
    MODELS,
    assert_close,
    in_format_2,
    members,
    plain,
    stored_json,
    stored_rows,
)


def written_out(member, path):
    path.write_bytes(members(MODELS)[member])
    return path


def saved(model, path):
    model.save(path)
    return json.loads(path.read_bytes())


def without_iterations(statistics):
    """Their number describes the solver, not the solution."""
    return {name: value for name, value in statistics.items() if name != "iterations"}


def finding_codes(content):
    return sorted(finding["code"] for finding in content["findings"])


def assert_same_uncertainty(found, expected, tolerance):
    """Covariances are compared against the products of their standard errors."""
    assert (found is None) == (expected is None)
    if expected is None:
        return
    covariance = np.array(expected["covariance"])
    errors = np.sqrt(covariance.diagonal())
    assert np.shape(found["covariance"]) == covariance.shape
    assert (np.abs(found["covariance"] - covariance) <= tolerance * np.outer(errors, errors)).all()
    rest = [{name: part[name] for name in part if name != "covariance"} for part in (found, expected)]
    assert_close(*rest, 10 * tolerance, tolerance, "uncertainty")


def test_every_stored_model_has_a_case():
    assert {member.split("/")[0] for member in members(MODELS)} == {"rows", *MODEL_CASES}


@pytest.mark.parametrize("name", MODEL_CASES)
def test_the_file_opens_predicts_and_saves_whole(name, tmp_path):
    model = oddsmith.load(written_out(f"{name}/model.json", tmp_path / "model.json"))
    expected, new = (
        stored_json(MODELS, f"{name}/expected.json"),
        stored_rows(MODELS, MODEL_CASES[name].new_rows),
    )

    assert_close(plain(model.predict(new)), expected["predictions"], 1e-12, 1e-12, "predictions")
    if model.statistics()["method"] == "penalised" and "classes" in model.statistics():
        # 0.1.0 took the coefficients of a penalised softmax for log odds ratios.
        figures = expected["coefficients"]["values"]
        figures |= {name: [None] * len(values) for name, values in figures.items() if "odds_ratio" in name}
    # Versions of SciPy differ in the tenth digit of the quantiles of t.
    assert_close(plain(model.coefficients()), expected["coefficients"], 1e-8, 1e-15, "coefficients")
    assert_close(plain(model.statistics()), expected["statistics"], 1e-12, 0, "statistics")
    assert saved(model, tmp_path / "again.json") == in_format_2(stored_json(MODELS, f"{name}/model.json"))


@pytest.mark.parametrize("name", MODEL_CASES)
def test_a_new_fit_agrees(name, tmp_path):
    case = MODEL_CASES[name]
    archive = IMPUTED if "imputations" in case.options else MODELS
    stored, expected = (stored_json(archive, f"{name}/{part}.json") for part in ("model", "expected"))
    fit = case.fit(written_out(case.training_rows, tmp_path / "rows.parquet"))
    fresh = saved(fit, tmp_path / "model.json")
    # The penalised solvers stop sooner than Newton's method does.
    tolerance = 1e-5 if stored["statistics"]["method"] == "penalised" else 1e-7

    # On the scale of the log-odds, so that the slope of a column of large numbers is held as tightly.
    scale = np.maximum(np.abs(stored["averages"]), 1)
    np.testing.assert_allclose(
        fresh["coefficients"] * scale, stored["coefficients"] * scale, tolerance, tolerance, strict=True
    )
    assert_same_uncertainty(fresh["uncertainty"], stored["uncertainty"], tolerance)
    if "cluster" in stored["recipe"]:  # 0.1.0 gave clustered rows a likelihood for AIC, though not for tests.
        stored["statistics"]["has_likelihood"] = False
    statistics = [without_iterations(content["statistics"]) for content in (fresh, stored)]
    assert_close(*statistics, tolerance, tolerance, "statistics")
    # 0.1.0 gave the advice on the number of imputations within `missing_information`.
    assert [code for code in finding_codes(fresh) if code != "few_imputations"] == finding_codes(stored)

    predictions = plain(fit.predict(stored_rows(MODELS, case.new_rows)))
    is_learnt = any(step.get("reason", "platt") == "platt" for step in stored.get("calibration", []))
    if is_learnt or stored["statistics"]["method"] == "firth":
        # 0.1.0 let a learnt calibration narrow the intervals, and gave a Firth fit symmetric ones.
        for limit, outwards in (("ci_low", -1), ("ci_high", 1)):
            new, old = (
                np.array(table["values"].pop(limit), float)
                for table in (predictions, expected["predictions"])
            )
            assert not (outwards * (new - old) < -10 * tolerance).any()
    steps = stored.get("calibration", [])
    shifts = [step["intercept"] for step in steps if step.get("reason", "platt") != "platt"]
    if (
        shifts
    ):  # 0.1.0 counted similar cases at the probability before these, where they go as 1 / (p (1 - p)).
        parts = fit.explain(stored_rows(MODELS, case.new_rows)).filter(pl.col("term") != "(Calibration)")
        log_odds = (
            parts.group_by("row", maintain_order=True).agg(pl.col("contribution").sum())[:, 1].to_numpy()
        )
        log_odds = log_odds - sum(step["intercept"] for step in steps if step.get("reason") == "prevalence")
        growth = (1 + np.cosh(log_odds + sum(shifts))) / (1 + np.cosh(log_odds))
        figures = expected["predictions"]["values"]
        figures["similar_cases"] = (growth * figures["similar_cases"]).tolist()
    if name == "prevalence":  # 0.1.0 counted the sample's event rate as estimated.
        figures = expected["predictions"]["values"]
        middle, old = logit(figures["probability"]), logit(figures["ci_high"]) - logit(figures["probability"])
        fixed = sum(1 / count for count in stored["statistics"]["class_counts"])
        new = np.sqrt(old**2 - norm.ppf(0.975) ** 2 * fixed)
        figures |= {"ci_low": expit(middle - new).tolist(), "ci_high": expit(middle + new).tolist()}
        figures["similar_cases"] = ((old / new) ** 2 * figures["similar_cases"]).tolist()
    assert_close(predictions, expected["predictions"], 10 * tolerance, tolerance, "predictions")
    if case.interval:
        intervals = plain(fit.coefficients(interval=case.interval))
        assert_close(intervals, expected["intervals"], 1e-5, 1e-12, "intervals")
