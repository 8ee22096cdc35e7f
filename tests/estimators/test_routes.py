"""Each route that "auto" takes by cost, held to conditions for an optimum that are worked out without the engine."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import sparse
from sklearn import linear_model
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss

from oddsmith import LogisticRegression
from oddsmith.engine import route
from oddsmith.engine.matrices.sparse import compress
from oddsmith.engine.solvers import costs, curvature, dispatch, ladder, proximal, ridge
from oddsmith.engine.solvers.pivoting import pivoted_minimum
from oddsmith.estimators import solving
from tests.estimators.support import simulate, violation

pytestmark = pytest.mark.thorough


@pytest.fixture
def no_rescue(monkeypatch):
    """Newton's method would finish any search, and so hide a wrong preconditioner."""
    monkeypatch.delattr(dispatch, "block_newton")


@pytest.fixture
def no_direct_newton(monkeypatch):
    """It would take the small dense problems from the solver under test."""
    monkeypatch.setattr(dispatch, "suits_direct_newton", lambda _: False)


@pytest.mark.usefixtures("no_rescue", "no_direct_newton")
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


@pytest.mark.usefixtures("no_rescue", "no_direct_newton")
@pytest.mark.parametrize("classes", [2, 4])
def test_rare_levels_are_among_the_rows_drawn_for_a_preconditioner(classes):
    X, y = simulate(6000, 30, classes)
    rare = np.arange(6000)[:, None] // 3 == np.arange(50)
    X = np.hstack([X, rare / rare.std(axis=0)])
    model = LogisticRegression().fit(X, y)
    assert violation(model, X, y) < 2e-3
    assert model.n_iter_[0] < 60


@pytest.fixture
def as_if_large(monkeypatch):
    """Small matrices take the routes of those that no cache holds."""
    monkeypatch.setitem(route.BREAK_EVEN, "cells", 0)
    monkeypatch.setitem(route.BREAK_EVEN, "sparse_values", 0)
    monkeypatch.setattr(costs, "_LARGEST_CACHED", 0)
    monkeypatch.setattr(ridge, "_LEAST_THREADED_TERMS", 0)
    monkeypatch.setattr(ridge, "_PART_TERMS", 700)


@pytest.mark.usefixtures("no_rescue", "as_if_large", "both_routes")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("classes", "density"), [(4, 1), (2, 0.05)])
def test_a_large_ridge_with_rare_columns_is_solved_in_few_steps(classes, density, intercept):
    X, y = simulate(3001, 300, classes, density=density)
    X[:, 250:] = 0.1 * (np.arange(3001)[:, None] == np.arange(50))
    X, weights = X if density == 1 else sparse.csr_array(X), np.arange(3001) % 3
    model = LogisticRegression(fit_intercept=intercept).fit(X, y, weights)
    assert violation(model, X, y, weights=weights) < 2e-3
    assert model.n_iter_[0] <= 50


@pytest.mark.usefixtures("as_if_large", "both_routes")
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_large_sparse_matrix_may_store_a_cell_twice_side_by_side(l1_ratio):
    X, y = simulate(2000, 300, density=0.05)
    tidy = sparse.csr_array(X)
    halves = sparse.csr_array((tidy.data.repeat(2) / 2, tidy.indices.repeat(2), 2 * tidy.indptr), X.shape)
    assert violation(LogisticRegression(l1_ratio=l1_ratio).fit(halves, y), X, y, 1.0, l1_ratio) < 2e-3


@pytest.mark.usefixtures("as_if_large", "both_routes")
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (np.inf, "infinity")])
@pytest.mark.parametrize("width", [20, 700])
@pytest.mark.parametrize(
    "options",
    [{}, {"l1_ratio": 1}, {"C": np.inf}, {"bounds": "+"}, {"solver": "liblinear", "dual": True}]
    + [{"solver": solver} for solver in ("lbfgs", "newton-cg", "saga", "gd")],
    ids=str,
)
def test_a_large_sparse_matrix_is_refused_for_a_value_that_is_not_finite(options, width, value, name):
    X, y = simulate(1000, width, density=0.05)
    X[501, 7] = value
    with pytest.raises(ValueError, match=name):
        LogisticRegression(**options).fit(sparse.csr_array(X), y, np.arange(1000) != 501)


@pytest.mark.usefixtures("no_rescue", "no_direct_newton")
@pytest.mark.parametrize(("classes", "density"), [(3, 1), (2, 1), (3, 0.04), (2, 0.04)])
def test_one_block_of_rows_is_shared_between_threads(classes, density, monkeypatch):
    monkeypatch.setattr(curvature, "_LEAST_THREADED", 0)
    monkeypatch.setattr("oddsmith.engine.matrices.sparse._LEAST_THREADED_PAIRS", 0)
    X, y = simulate(1001, 200, classes, density=density)
    X, weights = X if density == 1 else sparse.csr_array(X), np.arange(1001) % 3
    assert violation(LogisticRegression(C=30).fit(X, y, weights), X, y, 30, weights=weights) < 2e-3


@pytest.mark.usefixtures("no_rescue")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("density", [1, 0.02])
def test_a_wide_lasso_with_repeated_columns_is_finished_by_pivoting(
    density, l1_ratio, intercept, monkeypatch
):
    hessians, rough_hessian = [], proximal.WorkingSet.rough_hessian
    monkeypatch.setattr(proximal, "_method", lambda *_, **__: "products")
    monkeypatch.setattr(costs, "orthant_step", lambda *_: 1e12)
    monkeypatch.setattr(
        proximal.WorkingSet, "rough_hessian", lambda it: hessians.append(it) or rough_hessian(it)
    )
    X, y = simulate(300, 700, density=density)
    X = np.hstack([X, X[:, :100]])
    X, weights = X if density == 1 else sparse.csr_array(X), np.arange(300) % 3
    model = LogisticRegression(C=5, l1_ratio=l1_ratio, fit_intercept=intercept).fit(X, y, weights)
    assert hessians
    assert violation(model, X, y, 5, l1_ratio, weights) < 2e-3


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


@pytest.mark.usefixtures("no_rescue")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("classes", "l1_ratio"), [(2, 1), (2, 0.5), (3, 1)])
@pytest.mark.parametrize("density", [1, 0.02])
def test_a_wide_lasso_needs_neither_kernels_nor_a_hessian(density, classes, l1_ratio, intercept, monkeypatch):
    monkeypatch.setattr(proximal, "_method", lambda *_, **__: "products")
    X, y = simulate(300, 900, classes, density=density)
    X, weights = X if density == 1 else sparse.csr_array(X), np.arange(300) % 3
    model = LogisticRegression(C=0.5, l1_ratio=l1_ratio, fit_intercept=intercept).fit(X, y, weights)
    assert violation(model, X, y, 0.5, l1_ratio, weights) < 2e-3


def standardised_indicators(count=1500, width=160, classes=2):
    X, y = simulate(count, width, classes, density=0.03)
    X = (X != 0).astype(float)
    return (X - X.mean(axis=0)) / X.std(axis=0), y


@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, np.float32])
@pytest.mark.parametrize(("classes", "l1_ratio"), [(2, 0), (2, 1), (3, 0)])
def test_an_array_that_is_mostly_one_value_in_each_column_is_compressed(form, classes, l1_ratio, monkeypatch):
    monkeypatch.delattr(solving, "dense_copy")
    X, y = standardised_indicators(classes=classes)
    model = LogisticRegression(l1_ratio=l1_ratio).fit(form(X), y)
    assert violation(model, form(X), y, 1.0, l1_ratio) < 2e-3


def test_a_compressed_array_gives_the_maximum_likelihood_and_its_errors():
    X, y = standardised_indicators()
    table = LogisticRegression(None).fit(X, y).summary(X, y)
    expected = sm.Logit(y, sm.add_constant(X)).fit(disp=False)
    np.testing.assert_allclose(table["estimate"], expected.params, atol=1e-6)
    np.testing.assert_allclose(table["std_error"], expected.bse, rtol=1e-5)


def test_an_array_whose_probed_rows_alone_are_empty_is_not_compressed():
    X = np.ones((1500, 200))
    X[::101] = 0.0
    assert compress(X, np.zeros(200)) is None


@pytest.mark.usefixtures("no_direct_newton")
def test_the_start_of_a_small_fit_is_the_linear_discriminant():
    X, y = simulate(400, 4)
    model = LogisticRegression(C=1e9).fit(X, y)
    discriminant = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y)
    assert model.history_[0] == pytest.approx(log_loss(y, discriminant.predict_proba(X), normalize=False))


def test_pivoting_gives_the_lasso_of_least_squares():
    X, _ = simulate(100, 12)
    y = X[:, :3].sum(axis=1) + np.random.default_rng(1).normal(size=100)
    expected = linear_model.Lasso(0.1, fit_intercept=False, tol=1e-14, max_iter=10_000).fit(X, y).coef_
    start = np.linspace(-1, 1, 12)
    found = pivoted_minimum(X.T @ X, X.T @ (X @ start - y), start, np.full(12, 10.0))
    assert found == pytest.approx(expected, abs=1e-10)
    assert np.array_equal(found == 0, expected == 0)


def test_pivoting_gives_the_least_squares_lasso_of_columns_that_repeat_each_other():
    X, _ = simulate(100, 8)
    X = np.column_stack([X, X[:, 0] + X[:, 1], X[:, 2] - X[:, 0], X[:, 2]])
    y = X[:, :3].sum(axis=1) + np.random.default_rng(1).normal(size=100)
    expected = linear_model.Lasso(0.1, fit_intercept=False, tol=1e-14, max_iter=100_000).fit(X, y).coef_
    found = pivoted_minimum(X.T @ X, -X.T @ y, np.zeros(11), np.full(11, 10.0))
    assert X @ found == pytest.approx(X @ expected, abs=1e-7)
    assert np.abs(found).sum() == pytest.approx(np.abs(expected).sum())
