from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from scipy import sparse

import oddsmith
from oddsmith import LogisticRegression, LogisticRegressionCV, OddsmithError
from oddsmith.engine.solvers.newton import newton
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.estimators import coefficient_summary
from tests.estimators.support import simulate


def frame_and_labels(classes=2):
    X, y = simulate(classes=classes, width=3)
    return pd.DataFrame(X * [1, 100, 0.01] + [0, 5000, 0], columns=["a", "b", "c"]), y


@pytest.mark.parametrize("solver", ["auto", "lbfgs"])
@pytest.mark.parametrize("intercept", [True, False])
def test_errors_and_tests_match_statsmodels(solver, intercept):
    X, y = frame_and_labels()
    expected = sm.Logit(y, sm.add_constant(X) if intercept else X).fit(disp=0, tol=1e-12)
    table = (
        LogisticRegression(None, solver=solver, fit_intercept=intercept).fit(X, y).summary(X, y, level=0.9)
    )
    assert table["term"].to_list() == ["(Intercept)"] * intercept + ["a", "b", "c"]
    np.testing.assert_allclose(table["std_error"], expected.bse, rtol=1e-6)
    np.testing.assert_allclose(table["p_value"], expected.pvalues, rtol=1e-4)
    np.testing.assert_allclose(table["ci_low"], expected.conf_int(0.1)[0], rtol=1e-5)


@pytest.mark.parametrize(
    ("classes", "parameters", "keywords"),
    [
        (2, {}, {}),
        (2, {}, {"weights": "w", "weight_type": "frequency"}),
        (2, {}, {"weights": "w", "weight_type": "sampling"}),
        (2, {"class_weight": "balanced"}, {"class_weight": "balanced"}),
        (3, {}, {"multiclass": "softmax"}),
        (3, {"multi_class": "ovr"}, {"multiclass": "ovr"}),
    ],
)
def test_it_is_the_table_that_fit_gives(classes, parameters, keywords):
    X, y = frame_and_labels(classes)
    weights = 1.0 + np.arange(len(y)) % 3
    expected = oddsmith.fit(X.assign(y=y, w=weights), target="y", features=list(X), **keywords).coefficients()
    given = weights if "weights" in keywords else None
    model = LogisticRegression(C=np.inf, **parameters).fit(X, y, given)
    table = model.summary(X, y, given, weight_type=keywords.get("weight_type", "frequency"))
    assert_frame_equal(table, expected, rel_tol=1e-5)


def test_a_ridge_has_labelled_posterior_intervals_and_no_p_values():
    X, y = simulate()
    model = LogisticRegression(C=0.1).fit(sparse.csr_array(X), y)
    table, design = model.summary(sparse.csr_array(X), y), sm.add_constant(X)
    information = design.T @ (design * model.predict_proba(X).prod(axis=1)[:, None]) + np.diag([0] + [10] * 6)
    np.testing.assert_allclose(table["std_error"], np.sqrt(np.linalg.inv(information).diagonal()), rtol=1e-7)
    assert table["p_value"].null_count() == 7
    assert set(table["interval"]) == {"approximate posterior"}


@pytest.mark.parametrize(
    "model", [LogisticRegression(l1_ratio=1, C=0.05), LogisticRegressionCV(penalty="l1", Cs=3)]
)
def test_a_lasso_has_estimates_alone(model):
    X, y = simulate(classes=3)
    table = model.fit(X, y).summary(X, y)
    np.testing.assert_allclose(table.filter(pl.col("term") != "(Intercept)")["estimate"], model.coef_.ravel())
    assert table.select("std_error", "p_value", "ci_low").null_count().row(0) == (21, 21, 21)


@pytest.mark.filterwarnings("ignore::oddsmith.estimators.AliasingWarning")
@pytest.mark.parametrize("solver", ["auto", "lbfgs"])
def test_an_aliased_column_has_no_row(solver):
    X, y = frame_and_labels()
    wider = X.assign(twice=2 * X["a"])
    expected = LogisticRegression(None).fit(X, y).summary(X, y)
    assert_frame_equal(
        LogisticRegression(None, solver=solver).fit(wider, y).summary(wider, y), expected, rel_tol=1e-5
    )


@pytest.mark.parametrize(
    "options", [{"C": np.inf}, {}, {"l1_ratio": 1}, {"solver": "saga"}, {"solver": "liblinear"}]
)
def test_other_data_is_refused(options):
    X, y = simulate()
    model = LogisticRegression(**options).fit(X.astype(np.float32), y)
    assert len(model.summary(X.astype(np.float32), y)) == 7
    one_changed = np.append(1 - y[0], y[1:])
    for other in [(X[1:], y[1:]), (X, one_changed), (X * 1.1, y), (X, y + 1), (X, y, 1.0 + y)]:
        with pytest.raises(OddsmithError, match="fitted on"):
            model.summary(*other)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_fit_that_is_no_optimum_is_refused():
    X, y = simulate()
    with pytest.raises(OddsmithError, match="did not converge"):
        LogisticRegression(max_iter=1).fit(X, y).summary(X, y)
    with pytest.raises(OddsmithError, match="separated"):
        LogisticRegression(None).fit(X, X[:, 0] > 0).summary(X, X[:, 0] > 0)
    with pytest.raises(OddsmithError, match="refit=True"):
        LogisticRegressionCV(Cs=2, refit=False).fit(X, y).summary(X, y)
    with pytest.raises(OddsmithError, match="sampling"):
        LogisticRegression(None).fit(X, y, y + 0.5).summary(X, y, y + 0.5)


@pytest.mark.parametrize(("intercept", "code"), [(False, "singular_information"), (True, "not_converged")])
def test_a_summary_that_fails_advises_a_finite_c(intercept, code, monkeypatch):
    monkeypatch.setattr(coefficient_summary, "newton", partial(newton, stopping=Stopping(max_iterations=1)))
    X, y = simulate(width=3)
    X = np.column_stack([X, np.zeros(len(y))])
    model = LogisticRegression(C=np.inf, solver="lbfgs", fit_intercept=intercept).fit(X, y)
    with pytest.raises(oddsmith.ConvergenceError, match="a finite C") as caught:
        model.summary(X, y)
    assert caught.value.code == f"summary_{code}"
    assert caught.value.remedies == []
    assert model.set_params(C=1.0).fit(X, y).summary(X, y)["std_error"].is_finite().all()
