import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_info, threadpool_limits

import oddsmith
from oddsmith import OddsmithError, Penalty
from oddsmith.engine.route import BREAK_EVEN
from oddsmith.fitting import penalised
from oddsmith.fitting.job import Job
from oddsmith.fitting.pipeline import fit_data, fit_rows
from oddsmith.model.recipe import Recipe
from tests.estimators.support import events, simulate
from tests.support import BUNDLED, GERMAN, command, reference


def table(classes=2, count=300):
    X, y = simulate(count, 4, classes)
    return pl.DataFrame(X * [1, 100, 0.01, 3] + [0, 5000, 0, 0], list("abcd")).with_columns(y=y)


def slopes(fit):
    return fit.coefficients().filter(pl.col("term") != "(Intercept)")["estimate"].to_numpy()


@pytest.mark.parametrize("expected", reference("spambase_glmnet")["fits"][1::3])
def test_spambase_matches_glmnet_in_the_columns_own_units(expected):
    data = pl.read_csv(BUNDLED / "spambase.csv", infer_schema_length=None)
    penalty = Penalty("elasticnet", expected["lambda"], expected["alpha"])
    fit, X = oddsmith.fit(data, target="type", event="spam", penalty=penalty), data.drop("type").to_numpy()
    intercept, *standardised = (row["coef"] for row in expected["coefficients"])
    np.testing.assert_allclose(slopes(fit) * X.std(axis=0), standardised, atol=2e-5)
    probabilities = expit(intercept + (X - X.mean(axis=0)) / X.std(axis=0) @ standardised)
    np.testing.assert_allclose(fit.predict(data)["probability"], probabilities, atol=1e-5)
    assert np.count_nonzero(slopes(fit)) == expected["n_nonzero"]
    assert fit.coefficients().select("std_error", "p_value").null_count().row(0) == (58, 58)


@pytest.mark.parametrize(("classes", "multiclass"), [(2, None), (3, "softmax"), (3, "ovr")])
def test_ridge_matches_scikit_learn_and_survives_a_file(classes, multiclass, tmp_path):
    data = table(classes)
    X, y = data.drop("y").to_numpy(), data["y"].to_numpy()
    fit = oddsmith.fit(data, target="y", multiclass=multiclass, penalty=Penalty("ridge", 0.05))
    peer = LogisticRegression(C=1 / (0.05 * len(y)), solver="newton-cholesky", tol=1e-12)
    outcomes = [y == label for label in range(3)] if multiclass == "ovr" else [y]
    expected = np.vstack(
        [peer.fit((X - X.mean(axis=0)) / X.std(axis=0), outcome).coef_ for outcome in outcomes]
    )
    np.testing.assert_allclose(slopes(fit), (expected / X.std(axis=0)).ravel(), rtol=1e-7)
    assert fit.statistics()["method"] == "penalised"
    assert fit.coefficients()["p_value"].is_null().all()
    assert fit.coefficients()["ci_low"].is_not_null().all()
    assert {"penalised", "posterior_intervals"} <= {finding.code for finding in fit.findings}
    fit.save(tmp_path / "model.json")
    assert oddsmith.load(tmp_path / "model.json").predict(data).equals(fit.predict(data))


@pytest.mark.parametrize("kind", ["ridge", "lasso"])
def test_a_frequency_weight_equals_repeated_rows(kind):
    data = table().with_columns(w=pl.int_range(300) % 3)
    repeated = data[np.repeat(np.arange(300), data["w"])].drop("w")
    options = {"target": "y", "penalty": Penalty(kind, 0.02)}
    weighted = oddsmith.fit(data, weights="w", weight_type="frequency", **options)
    np.testing.assert_allclose(slopes(weighted), slopes(oddsmith.fit(repeated, **options)), rtol=1e-7)


def test_an_offset_enters_the_gradient():
    data = table().with_columns(shift=pl.col("a") * 2)
    fit = oddsmith.fit(data, target="y", offset="shift", penalty=Penalty("ridge", 0.1))
    X = data.select("a", "b", "c", "d").to_numpy()
    residuals = data["y"].to_numpy() - fit.predict(data)["probability"].to_numpy()
    np.testing.assert_allclose(
        residuals @ (X - X.mean(axis=0)) / 300, 0.1 * X.var(axis=0) * slopes(fit), rtol=1e-6
    )
    fitted = np.abs(1 - data["y"].to_numpy() - fit.predict(data)["probability"].to_numpy())
    assert fit.statistics()["log_likelihood"] == pytest.approx(np.log(fitted).sum())


@pytest.mark.parametrize("kind", ["ridge", "lasso"])
@pytest.mark.usefixtures("both_routes")
def test_codes_give_what_written_out_indicators_give(kind, monkeypatch):
    options = {"target": "creditability", "event": "bad", "penalty": Penalty(kind, 0.01)}
    expected = slopes(oddsmith.fit(GERMAN, **options))
    monkeypatch.setitem(BREAK_EVEN, "cells", 0)
    np.testing.assert_allclose(slopes(oddsmith.fit(GERMAN, **options)), expected, atol=1e-8)
    monkeypatch.setattr(penalised, "WIDEST_LASSO_HESSIAN", 0)
    np.testing.assert_allclose(slopes(oddsmith.fit(GERMAN, **options)), expected, atol=1e-8)


@pytest.mark.parametrize("kind", ["ridge", "lasso", "elasticnet"])
def test_cross_validation_shrinks_noise_and_spares_signal(kind):
    X = np.random.default_rng(1).normal(size=(1000, 10))
    noise, signal = (pl.DataFrame(X).with_columns(y=events(size * X[:, 0])) for size in (0, 2))
    plain, shrunk = (slopes(oddsmith.fit(noise, target="y", penalty=penalty)) for penalty in (None, kind))
    assert np.linalg.norm(shrunk) < 0.6 * np.linalg.norm(plain)
    fit = oddsmith.fit(signal, target="y", penalty=kind)
    assert slopes(fit)[0] == pytest.approx(2, abs=0.35)
    again = oddsmith.fit(signal, target="y", penalty=Penalty(kind, fit.statistics()["strength"]))
    np.testing.assert_allclose(slopes(fit), slopes(again), atol=1e-7)


def test_copies_in_one_cluster_stay_in_one_fold():
    X = np.random.default_rng(2).normal(size=(60, 30))
    copies = pl.concat([pl.DataFrame(X).with_columns(y=np.arange(60) % 2, person=np.arange(60))] * 8)
    honest = oddsmith.fit(copies, target="y", cluster="person", penalty="ridge")
    leaky = oddsmith.fit(copies, target="y", exclude=["person"], penalty="ridge", safeguards=False)
    assert honest.statistics()["strength"] > 100 * leaky.statistics()["strength"]
    with pytest.raises(OddsmithError, match="cluster"):
        oddsmith.fit(copies.with_columns(person=0), target="y", cluster="person", penalty="ridge")


def test_a_constant_column_is_named():
    fit = oddsmith.fit(table().with_columns(same=7.0), target="y", penalty="lasso")
    assert [finding.columns for finding in fit.findings if finding.code == "aliased"] == [["same"]]


def test_a_class_with_one_row_does_not_derail_the_search():
    data = table().with_columns(y=pl.when(pl.int_range(300) == 0).then(2).otherwise("y"))
    with_rare = oddsmith.fit(data, target="y", multiclass="softmax", penalty="ridge")
    assert with_rare.statistics()["strength"] < 0.3


def test_the_command_line_fits_a_lasso(capsys, tmp_path):
    arguments = ["fit", GERMAN, "--target", "creditability", "--event", "bad", "--out", tmp_path / "out"]
    assert command(capsys, *arguments, "--penalty", "lasso", "--strength", "0.03", "--no-report")[0] == 0
    assert json.loads((tmp_path / "out" / "model.json").read_text())["statistics"]["strength"] == 0.03


def test_a_refit_holds_blas_to_one_thread(monkeypatch):
    fitted = fit_data(table(), Recipe(target="y", penalty=Penalty("ridge", 0.1)))
    solve, threads = penalised.solve, set()

    def watch(*arguments):
        threads.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return solve(*arguments)

    monkeypatch.setattr(penalised, "solve", watch)
    with threadpool_limits(2, "blas"):
        fit_rows(Job.resample_of(fitted), fitted.sample)
    assert threads == {1}
