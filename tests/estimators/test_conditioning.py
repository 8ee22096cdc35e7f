"""Wide data with a direction that is far flatter than its columns: the difference of two timestamps."""

import warnings

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

import oddsmith
from oddsmith import LogisticRegression
from oddsmith.engine.solvers import dispatch
from tests.estimators.support import simulate, violation

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
ROWS = 1500


def visits(levels, classes=2, seconds=300, gaps=False):
    """Indicators, a start and an end; the same with the duration for the end; and a class that follows it."""
    rng = np.random.default_rng(levels)
    level, is_known = rng.integers(levels, size=ROWS), rng.random(ROWS) > 0.2 * gaps
    start, length = (1.7e9 + 3e7 * rng.random(ROWS)) * is_known, rng.exponential(size=ROWS) * is_known
    pull = 1.5 * length - 1 + 0.3 * rng.normal(size=levels)[level]
    y = (np.outer(pull, np.linspace(0, 1, classes)) + rng.gumbel(size=(ROWS, classes))).argmax(axis=1)
    indicators = sparse.csr_array((np.ones(ROWS), (np.arange(ROWS), level)), shape=(ROWS, levels))
    pairs = (start, start + seconds * length), (start, seconds * length)
    X, twin = (sparse.hstack([indicators, np.column_stack(pair)], format="csr") for pair in pairs)
    return X, twin, y


def duration_score(model, X, twin, y):
    """The likelihood's slope along the duration, in standard errors, which only a lasso keeps from 0."""
    duration = twin[:, [-1]].toarray()
    residuals = (model.predict_proba(X) - (y[:, None] == model.classes_)) * duration
    return np.abs(residuals.sum(axis=0) / np.linalg.norm(residuals, axis=0)).max()


@pytest.mark.thorough
@pytest.mark.parametrize("solver", ["auto", "lbfgs", "newton-cg"])
@pytest.mark.parametrize("gaps", [False, True])
def test_a_ridge_on_timestamps_predicts_as_scikit_learn_does_on_durations(solver, gaps):
    X, twin, y = visits(620, gaps=gaps)
    # In these units the times are well scaled, and their penalty is still negligible.
    twin = twin.toarray()
    twin[:, -2] = (twin[:, -2] - twin[:, -2].mean()) / twin[:, -2].std() * 300
    expected = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(twin, y)
    fitted = LogisticRegression(solver=solver).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(fitted, expected.predict_proba(twin), atol=1e-4)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize(
    ("levels", "classes", "form", "seconds", "gaps"),
    [
        (30, 2, "dense", 10, False),
        (30, 2, "sparse", 300, True),
        (620, 2, "sparse", 300, False),
        (620, 2, "sparse", 10, True),
        (5000, 2, "sparse", 300, False),
        (200, 3, "sparse", 300, True),
    ],
)
def test_the_duration_is_found_on_every_route(levels, classes, form, seconds, gaps, l1_ratio, intercept):
    X, twin, y = visits(levels, classes, seconds, gaps)
    X = X.toarray() if form == "dense" else X
    model = LogisticRegression(l1_ratio=l1_ratio, fit_intercept=intercept).fit(X, y)
    assert duration_score(model, X, twin, y) < 0.05


def test_a_lasso_on_more_dense_columns_than_rows_finds_the_duration():
    X, twin, y = visits(1600)
    model = LogisticRegression(l1_ratio=1).fit(X.toarray(), y)
    assert duration_score(model, X, twin, y) < 0.05


@pytest.mark.parametrize("solver", ["liblinear", "sag", "saga"])
def test_a_named_solver_arrives_or_says_that_it_has_not(solver):
    X, twin, y = visits(620)
    with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as caught:
        model = LogisticRegression(solver=solver, max_iter=100).fit(X, y)
    assert caught or duration_score(model, X, twin, y) < 0.05


def test_a_path_finds_the_duration_at_every_strength():
    X, twin, y = visits(620)
    model = LogisticRegression(l1_ratio=1).fit(X, y)
    for _, slopes, intercepts in zip(*model.path(X, y, [0.1, 0.3, 1]), strict=True):
        model.coef_, model.intercept_ = slopes, intercepts
        assert duration_score(model, X, twin, y) < 0.05


def test_without_a_penalty_many_correlated_pairs_fit_as_their_differences_do():
    rng = np.random.default_rng(0)
    amounts, changes = 1e6 * rng.normal(size=(2, ROWS, 20))
    y = (rng.random(ROWS) < expit(changes[:, 0] / 1e6)).astype(int)
    X, twin = (
        sparse.csr_array(np.hstack([amounts, amounts + changes / 1e4])),
        np.hstack([amounts, changes]) / 1e6,
    )
    expected = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(twin, y)
    fitted = LogisticRegression(C=np.inf, solver="newton-cg").fit(X, y).predict_proba(X)
    np.testing.assert_allclose(fitted, expected.predict_proba(twin), atol=1e-5)


def test_several_classes_on_heavy_tails_converge_by_default():
    rng = np.random.default_rng(20)
    X = np.exp(2.5 * rng.normal(size=(700, 130)))
    y = (2 * np.arcsinh(X[:, :5]) @ rng.normal(size=(5, 4)) + rng.gumbel(size=(700, 4))).argmax(axis=1)
    assert violation(LogisticRegression().fit(X, y), X, y) < 1e-4


@pytest.mark.parametrize("kind", ["ridge", "lasso"])
def test_fit_with_a_weak_penalty_and_thousands_of_levels_finds_the_duration(kind):
    rng = np.random.default_rng(0)
    level, start, length = np.arange(9600) % 3200, 1e6 * rng.random(9600), rng.exponential(size=9600)
    y = (rng.random(9600) < expit(1.5 * length - 1)).astype(int)
    table = pl.DataFrame({"shop": level, "start": start, "end": start + 3000 * length, "y": y})
    strength = 1e-3
    fit = oddsmith.fit(table, "y", categorical=["shop"], penalty=oddsmith.Penalty(kind, strength=strength))
    slopes = dict(fit.coefficients().select("term", "estimate").rows())
    residuals = y - fit.predict(table, intervals=False)["probability"].to_numpy()
    for name in ("start", "end"):
        spread, slope = table[name].std(ddof=0), slopes[name]
        pull = residuals @ table[name].to_numpy() / len(y) / spread / strength
        if kind == "lasso" and slope == 0:
            assert abs(pull) <= 1
        else:
            assert pull == pytest.approx(slope * spread if kind == "ridge" else np.sign(slope), rel=1e-2)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_well_conditioned_data_is_proven_without_a_second_method(form, l1_ratio, monkeypatch):
    X, y = simulate(500, 1600, density=0.05)
    monkeypatch.delattr(dispatch, "block_newton")
    assert violation(LogisticRegression(l1_ratio=l1_ratio).fit(form(X), y), X, y, 1.0, l1_ratio) < 1e-3


def raw_three_classes(seed):
    """A few rows with columns of any size and origin, and a strength for the lasso."""
    rng = np.random.default_rng(seed)
    count, width = int(10 ** rng.uniform(0.9, 2.5)), rng.integers(2, 12)
    Z = rng.normal(size=(count, width)) + rng.normal(size=(count, 1)) * rng.random()
    y = (Z @ rng.normal(size=(width, 3)) * rng.random() + rng.gumbel(size=(count, 3))).argmax(axis=1)
    X = Z + rng.normal(size=width) * 10 ** rng.uniform(-1, rng.uniform(0, 6), width)
    X *= 10 ** rng.uniform(-3, rng.uniform(0, 8), width)
    if rng.random() < 0.3:
        X = X.round()
    if rng.random() < 0.3:
        X[:, 0] = 1e4 * np.exp(2 * Z[:, 0])
    return X, y, 10 ** rng.uniform(-3, 4)


@pytest.mark.parametrize("seed", [702, 14256, 24168])
def test_a_lasso_converges_where_a_class_is_all_but_ruled_out(seed):
    X, y, C = raw_three_classes(seed)
    model = LogisticRegression(C=C, l1_ratio=1).fit(X, y)
    pull = C * (model.predict_proba(X) - np.eye(3)[y]).T @ (X - np.median(X, axis=0))
    breach = np.where(model.coef_ == 0, np.abs(pull) - 1, np.abs(pull + np.sign(model.coef_)))
    assert breach.max() < 1e-3
