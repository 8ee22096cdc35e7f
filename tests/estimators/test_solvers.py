import warnings

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from oddsmith import LogisticRegression
from oddsmith.estimators import AliasingWarning, SeparationWarning
from tests.estimators.support import events, simulate, violation
from tests.support import BUNDLED, reference

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
SMOOTH = ["auto", "lbfgs", "newton-cg", "newton-cholesky", "sag", "saga", "gd"]
FORMS = {"dense": np.asarray, "sparse": sparse.csr_array}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("classes", "C", "intercept"), [(2, np.inf, True), (2, 0.1, False), (3, 0.5, True)])
@pytest.mark.parametrize("solver", SMOOTH)
def test_every_solver_reaches_scikit_learns_optimum(solver, classes, C, intercept, form):
    X, y = simulate(classes=classes, density=0.7)
    weights, shared = np.arange(len(y)) % 3, {"C": C, "fit_intercept": intercept}
    expected = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12, **shared).fit(
        X, y, weights
    )
    model = LogisticRegression(solver=solver, tol=1e-6, **shared).fit(FORMS[form](X), y, weights)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=2e-6)
    np.testing.assert_allclose(model.intercept_, expected.intercept_, atol=2e-6)
    logs = expected.predict_log_proba(X)[np.arange(len(y)), y]
    assert model.history_[-1] == pytest.approx(-weights @ logs + (expected.coef_**2).sum() / 2 / C)
    assert len(model.history_) == model.n_iter_[0] + 1


def test_named_solvers_take_different_roads():
    X, y = simulate()
    fits = [LogisticRegression(solver=name).fit(X, y) for name in [*SMOOTH[1:], "liblinear"]]
    assert len({tuple(model.history_[:4]) for model in fits}) == len(fits)


def test_gradient_descent_takes_the_textbook_steps():
    X, y = simulate()
    design, expected = np.column_stack([np.ones(len(y)), X]), np.zeros(7)
    for _ in range(3):
        expected += 0.3 * (y - expit(design @ expected)) @ design / len(y)
    with pytest.warns(ConvergenceWarning, match="learning_rate"):
        model = LogisticRegression(None, solver="gd", learning_rate=0.3, max_iter=3).fit(X, y)
    np.testing.assert_allclose([*model.intercept_, *model.coef_[0]], expected)


def test_gradient_descent_that_blows_up_says_so():
    with pytest.warns(ConvergenceWarning, match="learning_rate"):
        LogisticRegression(solver="gd", learning_rate=1e6).fit(*simulate())


@pytest.mark.parametrize("width", [6, 700])
@pytest.mark.parametrize("options", [{}, {"dual": True}, {"l1_ratio": 1}, {"l1_ratio": 1, "C": 0.03}])
def test_liblinear_penalises_the_intercept_as_that_library_does(options, width):
    X, y = simulate(width=width, density=0.3, seed=3)
    shared = {
        "solver": "liblinear",
        "intercept_scaling": 2.0,
        "tol": 1e-8,
        "max_iter": 5000,
        "C": 0.3,
    } | options
    expected = linear_model.LogisticRegression(random_state=0, **shared).fit(X, y)
    model = LogisticRegression(**shared).fit(sparse.csr_array(X), y)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-5)
    np.testing.assert_allclose(model.intercept_, expected.intercept_, atol=1e-5)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("l1_ratio", "intercept"), [(1.0, True), (0.4, False)])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("solver", "width"), [("auto", 12), ("auto", 600), ("saga", 12)])
@pytest.mark.usefixtures("both_routes")
def test_the_lasso_meets_its_conditions_with_exact_zeros(solver, width, classes, l1_ratio, intercept, form):
    X, y = simulate(150, width, classes, density=0.5)
    weights = 1.0 + np.arange(len(y)) % 2
    model = LogisticRegression(C=0.08, l1_ratio=l1_ratio, solver=solver, fit_intercept=intercept)
    model.fit(FORMS[form](X), y, weights)
    assert violation(model, X, y, 0.08, l1_ratio, weights) < (1e-3 if solver == "saga" else 2e-5)
    assert 0 < np.count_nonzero(model.coef_) < model.coef_.size


@pytest.mark.parametrize(
    "expected", reference("spambase_glmnet")["fits"], ids=lambda fit: f"{fit['alpha']}-{fit['lambda']}"
)
def test_spambase_matches_glmnet(expected):
    table = pl.read_csv(BUNDLED / "spambase.csv", infer_schema_length=None)
    X, y = table.drop("type").to_numpy(), table["type"].to_numpy()
    model = LogisticRegression(C=expected["sklearn_C"], l1_ratio=expected["sklearn_l1_ratio"])
    model.fit((X - X.mean(axis=0)) / X.std(axis=0), y)
    coefficients = [row["coef"] for row in expected["coefficients"]]
    np.testing.assert_allclose([*model.intercept_, *model.coef_[0]], coefficients, atol=2e-5)
    assert np.count_nonzero(model.coef_) == expected["n_nonzero"]
    assert model.history_[-1] / len(y) == pytest.approx(expected["objective"], rel=1e-10)


@pytest.mark.parametrize(("classes", "l1_ratio"), [(2, 0), (2, 1), (3, 0.5)])
def test_a_path_equals_separate_fits_in_the_order_given(classes, l1_ratio):
    X, y = simulate(classes=classes)
    Cs = [1.0, 0.001, 0.03, 0.04, 100.0]
    path = LogisticRegression(l1_ratio=l1_ratio).path(X, y, Cs)
    for C, slopes, intercepts in zip(*path, strict=True):
        alone = LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X, y)
        np.testing.assert_allclose(slopes, alone.coef_, atol=1e-6)
        np.testing.assert_allclose(intercepts, alone.intercept_, atol=1e-6)
    assert path.Cs.tolist() == Cs


def large(count=60_000, width=30, shift=-1.0):
    X, _ = simulate(count, width)
    return X, events(X[:, 0] - 0.5 * X[:, 1] + shift)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize(
    "case", ["raw units", "fortran", "float32", "sorted", "rare events", "rare column", "wild value"]
)
def test_defaults_reach_the_optimum_on_large_awkward_data(case, l1_ratio):
    X, y = large(shift=-7.5 if case == "rare events" else -1.0)
    if case == "raw units":
        X = (X + 1000) * 10.0 ** np.linspace(-3, 6, X.shape[1])
    elif case == "rare column":
        X[100:, 5] = X[:60, 5] = 0.0
    elif case == "wild value":
        X[5, 0], y[5] = 1e9, 1
    elif case == "sorted":
        X, y = X[np.argsort(y)], np.sort(y)
    X = np.asarray(X, np.float32 if case == "float32" else np.float64, "F" if case == "fortran" else "C")
    assert violation(LogisticRegression(l1_ratio=l1_ratio).fit(X, y), X, y, 1.0, l1_ratio) < 1e-3


@pytest.mark.parametrize("options", [{}, {"solver": "lbfgs"}, {"solver": "newton-cg"}, {"l1_ratio": 1}])
def test_one_wild_value_does_not_stall_its_column(options):
    X, y = large(2000, 5)
    rest = LogisticRegression(**options).fit(X[1:], y[1:])
    X[0, 0], y[0] = 1e11, 1  # Any positive slope fits this row perfectly.
    np.testing.assert_allclose(LogisticRegression(**options).fit(X, y).coef_, rest.coef_, atol=1e-5)


def test_a_lasso_does_not_follow_an_indefinite_hessian_uphill():
    rng = np.random.default_rng(372)
    X, y = rng.normal(size=(15, 8)) * 10.0 ** rng.integers(0, 8, 8), np.arange(15) % 3
    assert violation(LogisticRegression(C=1000, l1_ratio=1).fit(X, y), X, y, 1000, 1) < 1e-4


def test_a_year_and_its_powers_fit_as_their_centred_twins_do():
    year = np.random.default_rng(0).integers(1990, 2021, 2000).astype(float)
    y, powers = events((year - 2005) ** 2 / 100 - 1), np.arange(1, 4)
    X, twin = year[:, None] ** powers, ((year[:, None] - 2005) / 10) ** powers
    expected = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(twin, y)
    fitted = LogisticRegression(C=np.inf).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(fitted, expected.predict_proba(twin), atol=1e-7)


@pytest.mark.parametrize(
    ("count", "width", "classes", "form"),
    [(150, 3000, 2, "dense"), (2600, 600, 4, "dense"), (400, 5000, 3, "sparse")],
)
def test_wide_data_is_solved_without_a_square_matrix(count, width, classes, form):
    X, y = simulate(count, width, classes, density=0.02 if form == "sparse" else 1.0)
    assert violation(LogisticRegression(C=0.1).fit(FORMS[form](X), y), X, y, 0.1) < 2e-3


@pytest.mark.parametrize("solver", [*SMOOTH, "liblinear"])
def test_stopping_short_is_never_silent(solver):
    with pytest.warns(ConvergenceWarning):
        assert LogisticRegression(solver=solver, max_iter=1).fit(*simulate()).n_iter_ == [1]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", ["complete", "quasi"])
@pytest.mark.parametrize("solver", SMOOTH)
def test_separation_is_never_silent(solver, kind, intercept):
    X, y = simulate(100, 3)
    X[:, 2] = (2 * y - 1) * np.abs(X[:, 2]) if kind == "complete" else y * (np.arange(100) < 20)
    with pytest.warns(SeparationWarning, match="by x2" if intercept else "separated"):
        model = LogisticRegression(C=np.inf, solver=solver, fit_intercept=intercept, max_iter=200).fit(X, y)
    assert np.isfinite(model.coef_).all()


def test_wide_separation_is_never_silent():
    with pytest.warns(SeparationWarning):
        LogisticRegression(C=np.inf).fit(*simulate(50, 2000))


@pytest.mark.parametrize("solver", ["auto", "lbfgs"])
def test_steep_data_is_not_called_separated(solver):
    X = np.linspace(-100, 100, 201)[:, None]
    y = (X[:, 0] > 0).astype(int)
    y[99], y[101] = 1, 0
    with warnings.catch_warnings(action="error"):
        assert violation(LogisticRegression(C=np.inf, solver=solver).fit(X, y), X, y, np.inf) < 1e-5


def test_an_aliased_column_is_named_and_changes_no_prediction():
    X, y = simulate()
    wider = np.column_stack([X, X[:, 0] - X[:, 1]])
    with pytest.warns(AliasingWarning, match="x6"):
        model = LogisticRegression(C=np.inf).fit(wider, y)
    np.testing.assert_allclose(
        model.coef_[0], [*LogisticRegression(C=np.inf).fit(X, y).coef_[0], 0], atol=1e-7
    )


def test_the_fit_does_not_depend_on_the_number_of_threads(monkeypatch):
    X, y = large()
    found = []
    for threads in "13":
        monkeypatch.setenv("ODDSMITH_THREADS", threads)
        found.append(LogisticRegression().fit(X, y).coef_)
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("width", [2, 2000])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1}, {"solver": "newton-cg"}, {"solver": "saga"}])
def test_numbers_whose_squares_overflow_are_refused(options, width):
    X, y = simulate(20, width)
    with pytest.raises(ValueError, match="too large"):
        LogisticRegression(**options).fit(X * 1e200, y)


def test_float32_coefficients_are_not_rounded_where_that_would_spoil_them():
    rng = np.random.default_rng(0)
    days = rng.integers(0, 12, (500, 2))
    y = rng.logistic(size=500) < days[:, 0] - days[:, 1]
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(days, y)
    near, far = days.astype(np.float32), (days + 10_000_000).astype(np.float32)
    assert LogisticRegression().fit(near, y).coef_.dtype == np.float32
    scores = LogisticRegression().fit(far, y).decision_function(far)
    np.testing.assert_allclose(scores, theirs.decision_function(days), atol=1e-3)
