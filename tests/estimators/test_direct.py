"""Newton's method for small dense problems: what it solves by itself, and what it leaves to the other solvers."""

import numpy as np
import pytest
from sklearn import linear_model

from oddsmith import LogisticRegression
from oddsmith.engine.solvers import dispatch
from tests.estimators.support import events, simulate, violation


@pytest.fixture
def alone(monkeypatch):
    for name in ("_by_ridge_search", "_by_newton", "_by_other_means"):
        monkeypatch.delattr(dispatch, name)


@pytest.mark.usefixtures("alone")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("unit", [1.0, 1e4])
@pytest.mark.parametrize(
    ("count", "width", "classes"), [(60, 3, 2), (5000, 30, 2), (90, 4, 3), (2000, 12, 5)]
)
def test_a_ridge_has_scikit_learns_coefficients(count, width, classes, unit, weighted):
    X, y = simulate(count, width, classes)
    X[:, 0] *= unit
    weights = np.arange(count) % 3 if weighted else None
    model = LogisticRegression().fit(X, y, weights)
    expected = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y, weights)
    assert model.coef_ == pytest.approx(expected.coef_, rel=1e-5, abs=1e-7)
    assert model.predict_proba(X) == pytest.approx(expected.predict_proba(X), abs=1e-6)
    assert model.n_iter_[0] <= 9


@pytest.mark.usefixtures("alone")
@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_a_lasso_on_columns_that_repeat_each_other_has_exact_zeros(l1_ratio):
    X, y = simulate(500, 20)
    X = np.column_stack([X, X[:, 0] - X[:, 1], X[:, 2], np.zeros(500)])
    model = LogisticRegression(C=0.1, l1_ratio=l1_ratio).fit(X, y)
    assert violation(model, X, y, 0.1, l1_ratio) < 1e-5
    assert np.count_nonzero(model.coef_) < 18


@pytest.mark.usefixtures("alone")
def test_a_rare_level_with_many_events_is_not_overshot():
    is_rare = np.arange(4000) < 20
    X, y = is_rare[:, None].astype(float), np.where(is_rare, np.arange(4000) % 2, np.arange(4000) % 100 == 0)
    model = LogisticRegression(C=1e9).fit(X, y)
    assert model.coef_[0, 0] == pytest.approx(-np.log(y[20:].mean() / (1 - y[20:].mean())))
    assert model.n_iter_[0] <= 7


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("wild", [1e3, 1e4, 1e6, 1e12])
def test_a_wild_value_does_not_hold_its_column_still(wild, classes):
    X, y = simulate(300, 3, classes)
    expected = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    row = np.array([[wild, 0, 0]])  # Given the class that it is sure to have, it adds nothing to the loss.
    model = LogisticRegression().fit(np.vstack([X, row]), np.append(y, expected.predict(row)))
    assert model.coef_ == pytest.approx(expected.coef_, abs=1e-3)


@pytest.mark.parametrize("unit", [1.0, 1e3, 1e9])
def test_a_small_difference_between_two_columns_is_found(unit):
    rng = np.random.default_rng(1)
    start, length = unit * rng.normal(size=3000), rng.normal(size=3000)
    X, y = np.column_stack([start, start + length, rng.normal(size=(3000, 10))]), events(length)
    model = LogisticRegression().fit(X, y)
    assert model.coef_[0, :2] == pytest.approx([-1, 1], abs=0.1)
