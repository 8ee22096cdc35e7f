"""Each route that "auto" takes by cost, held to conditions for an optimum that are worked out without the engine."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model

from oddsmith import LogisticRegression
from oddsmith.engine.solvers import dispatch, ladder
from oddsmith.engine.solvers.pivoting import pivoted_minimum
from tests.estimators.support import simulate, violation


@pytest.fixture
def no_rescue(monkeypatch):
    """Newton's method would finish any search, and so hide a wrong preconditioner."""
    monkeypatch.delattr(dispatch, "block_newton")


@pytest.mark.usefixtures("no_rescue")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("count", "width", "classes", "density", "most_steps"),
    [
        (200, 5, 3, 1, 12),
        (3000, 40, 5, 1, 25),
        (3000, 80, 2, 1, 20),
        (400, 450, 2, 1, 40),
        (200, 300, 4, 1, 50),
        (40, 2000, 2, 1, 15),
        (40, 2000, 5, 1, 30),
        (4000, 300, 2, 0.03, 30),
        (500, 3000, 3, 0.01, 60),
    ],
)
def test_a_ridge_is_solved_in_few_steps(count, width, classes, density, most_steps, intercept):
    X, y = simulate(count, width, classes, density=density)
    X, weights = X if density == 1 else sparse.csr_array(X), np.arange(count) % 3
    model = LogisticRegression(fit_intercept=intercept).fit(X, y, weights)
    assert violation(model, X, y, weights=weights) < 2e-3
    assert model.n_iter_[0] <= most_steps


@pytest.mark.usefixtures("no_rescue")
@pytest.mark.parametrize("classes", [2, 4])
def test_rare_levels_are_among_the_rows_drawn_for_a_preconditioner(classes):
    X, y = simulate(6000, 30, classes)
    rare = np.arange(6000)[:, None] // 3 == np.arange(50)
    X = np.hstack([X, rare / rare.std(axis=0)])
    model = LogisticRegression().fit(X, y)
    assert violation(model, X, y) < 2e-3
    assert model.n_iter_[0] < 60


def test_a_strong_ridge_forms_no_gram_matrix_of_many_columns(monkeypatch):
    monkeypatch.delattr(ladder, "gram_inverse")
    X, y = simulate(800, 800)
    assert violation(LogisticRegression(C=1e-3).fit(X, y), X, y, C=1e-3) < 1e-4


@pytest.mark.parametrize("unit", [1.0, 1e9])
def test_the_span_of_repeated_rows_loses_no_column_beside_a_huge_one(unit):
    X, y = simulate(30, 400)
    X, y = np.vstack([X, X[:5]]), np.append(y, 1 - y[:5])
    X[:, -1] *= unit
    assert violation(LogisticRegression().fit(X, y), X, y) < 1e-4


@pytest.mark.usefixtures("both_routes")
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("width", [20, 900])
def test_rows_out_of_order_with_cells_stored_twice_fit_as_their_sums_do(width, l1_ratio):
    X, y = simulate(200, width, density=0.1)
    X[:, 5] = 1e6 + np.arange(200) % 7
    halves = sparse.csr_array(np.hstack([X, X])[:, ::-1] / 2)
    untidy = sparse.csr_array((halves.data, (2 * width - 1 - halves.indices) % width, halves.indptr), X.shape)
    stored = untidy.indices.copy()
    assert violation(LogisticRegression(l1_ratio=l1_ratio).fit(untidy, y), X, y, 1.0, l1_ratio) < 2e-3
    assert np.array_equal(untidy.indices, stored)


def test_pivoting_gives_the_lasso_of_least_squares():
    X, _ = simulate(100, 12)
    y = X[:, :3].sum(axis=1) + np.random.default_rng(1).normal(size=100)
    expected = linear_model.Lasso(0.1, fit_intercept=False, tol=1e-14, max_iter=10_000).fit(X, y).coef_
    start = np.linspace(-1, 1, 12)
    found = pivoted_minimum(X.T @ X, X.T @ (X @ start - y), start, np.full(12, 10.0))
    assert found == pytest.approx(expected, abs=1e-10)
    assert np.array_equal(found == 0, expected == 0)
