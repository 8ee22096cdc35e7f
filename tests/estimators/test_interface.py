import ast
import pickle
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn import linear_model, metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import oddsmith
from oddsmith import LogisticRegression, LogisticRegressionCV
from tests.estimators.support import simulate
from tests.support import GERMAN

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning:sklearn")
EXACT = {"solver": "newton-cholesky", "tol": 1e-10}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [LogisticRegression(), LogisticRegressionCV()], ids=repr)
def test_scikit_learns_estimator_checks_pass(estimator):
    assert not [check for check in check_estimator(estimator) if check["status"] == "failed"]
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_scikit_learns_parameters_are_all_accepted():
    parameters = linear_model.LogisticRegression().get_params()
    assert LogisticRegression(**parameters).fit(*simulate()).coef_.shape == (1, 6)
    assert set(linear_model.LogisticRegressionCV().get_params()) < set(LogisticRegressionCV().get_params())


@pytest.mark.parametrize(
    ("named", "plain"),
    [
        ({"penalty": "l1", "C": 0.05}, {"l1_ratio": 1, "C": 0.05}),
        ({"penalty": "l2"}, {}),
        ({"penalty": "elasticnet", "l1_ratio": 0.3}, {"l1_ratio": 0.3}),
        ({"penalty": None}, {"C": np.inf}),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_penalty_may_be_named(named, plain):
    X, y = simulate()
    np.testing.assert_array_equal(
        *(LogisticRegression(**options).fit(X, y).coef_ for options in (named, plain))
    )


def test_it_searches_and_calibrates_inside_a_pipeline_as_the_original_does():
    X = pd.read_csv(GERMAN)
    y, numbers = X.pop("creditability"), list(X.select_dtypes("number"))
    columns = ColumnTransformer(
        [("numbers", StandardScaler(), numbers)], remainder=OneHotEncoder(handle_unknown="ignore")
    )

    def probabilities(model):
        search = GridSearchCV(make_pipeline(columns, model), {"logisticregression__C": [0.01, 1]}, cv=2)
        calibrated = CalibratedClassifierCV(search.fit(X, y).best_estimator_, cv=2).fit(X, y)
        return pickle.loads(pickle.dumps(calibrated)).predict_proba(X)

    expected = probabilities(linear_model.LogisticRegression(**EXACT))
    np.testing.assert_allclose(probabilities(LogisticRegression()), expected, atol=1e-6)


@pytest.mark.parametrize("solver", ["auto", "liblinear"])
def test_one_against_the_rest_equals_the_wrapper(solver):
    X, y = simulate(classes=3)
    inner = linear_model.LogisticRegression(**(EXACT | {"solver": solver} if solver != "auto" else EXACT))
    expected = OneVsRestClassifier(inner).fit(X, y).predict_proba(X)
    model = LogisticRegression(solver=solver, multi_class="ovr").fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-6)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X)), expected, atol=1e-6)
    wrapped = OneVsRestClassifier(LogisticRegression(solver=solver)).fit(X, y)
    np.testing.assert_allclose(wrapped.predict_proba(X), expected, atol=1e-6)


@pytest.mark.parametrize(
    "form",
    [np.asfortranarray, pd.DataFrame, pl.DataFrame, sparse.csc_array, sparse.coo_matrix, np.ndarray.tolist],
)
def test_every_form_of_input_gives_the_same_fit(form):
    X, y = simulate(density=0.5)
    expected = linear_model.LogisticRegression(class_weight="balanced", **EXACT).fit(X, y).predict_proba(X)
    model = LogisticRegression(class_weight="balanced").fit(form(X), np.array(["no", "yes"])[y])
    np.testing.assert_allclose(model.predict_proba(form(X)), expected, atol=1e-7)
    np.testing.assert_allclose(model.sparsify().predict_proba(form(X)), expected, atol=1e-7)


@pytest.mark.parametrize("scoring", [None, "neg_log_loss", "roc_auc_ovr"])
@pytest.mark.parametrize(("classes", "legacy"), [(2, True), (3, True), (3, False)])
def test_cross_validation_scores_and_chooses_as_the_original_does(classes, legacy, scoring):
    X, y = simulate(classes=classes)
    shared = {"Cs": [1.0, 0.001, 0.03], "cv": 3, "scoring": scoring, "use_legacy_attributes": legacy}
    weights = 1.0 + np.arange(len(y)) % 3
    expected = linear_model.LogisticRegressionCV(l1_ratios=[0], **shared, **EXACT).fit(X, y, weights)
    model = LogisticRegressionCV(l1_ratios=[0], **shared).fit(X, y, weights)
    for name in ("C_", "coef_", "intercept_", "scores_", "coefs_paths_"):
        actual, wanted = (getattr(fitted, name) for fitted in (model, expected))
        if isinstance(wanted, dict):
            assert list(actual) == list(wanted)
            actual, wanted = list(actual.values()), list(wanted.values())
        np.testing.assert_allclose(actual, wanted, atol=1e-6, strict=True)


@pytest.mark.parametrize("labels", [(1, 2), (-1, 1)])
@pytest.mark.parametrize(
    "scoring",
    [
        *("average_precision", "f1", "recall", "roc_auc", "neg_brier_score", "neg_mean_squared_error"),
        metrics.make_scorer(metrics.fbeta_score, beta=2),
        metrics.make_scorer(metrics.average_precision_score, response_method="predict_proba"),
    ],
)
def test_cross_validation_scores_the_class_that_the_original_does(scoring, labels):
    if labels == (1, 2) and sklearn.__version__.startswith("1.8."):
        pytest.skip("scikit-learn 1.8 scores another class than its later releases, which we follow")
    X, y = simulate(120, 3)
    shared, y = {"Cs": [1.0], "cv": 2, "scoring": scoring}, np.array(labels)[y]
    expected = linear_model.LogisticRegressionCV(**shared, **EXACT).fit(X, y)
    model = LogisticRegressionCV(**shared).fit(X, y)
    np.testing.assert_allclose(model.scores_[labels[1]], expected.scores_[labels[1]], atol=1e-6)
    assert model.score(X, y) == pytest.approx(expected.score(X, y), abs=1e-6)


@pytest.mark.parametrize(
    ("scoring", "on_numbers"),
    [
        ("average_precision", "average_precision"),
        (metrics.make_scorer(metrics.recall_score), "recall"),
        (metrics.make_scorer(metrics.recall_score, pos_label="yes"), "recall"),
    ],
)
def test_cross_validation_scores_the_second_of_two_named_classes(scoring, on_numbers):
    X, y = simulate(120, 3)
    expected = linear_model.LogisticRegressionCV(Cs=[1.0], cv=2, scoring=on_numbers, **EXACT).fit(X, y)
    model = LogisticRegressionCV(Cs=[1.0], cv=2, scoring=scoring).fit(X, np.array(["no", "yes"])[y])
    np.testing.assert_allclose(model.scores_["yes"], expected.scores_[1], atol=1e-6)


def test_no_private_name_of_scikit_learn_is_imported():
    imported = [
        f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".")
        for path in Path(oddsmith.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]
    assert "sklearn.base.clone" in imported
    assert [name for name in imported if name.startswith("sklearn") and "._" in name] == []


@pytest.mark.parametrize("estimator", [LogisticRegression, LogisticRegressionCV])
def test_every_parameter_is_checked(estimator):
    for name in estimator().get_params():
        with pytest.raises(TypeError, match=f"The '{name}' parameter of {estimator.__name__} must be .* Got"):
            estimator(**{name: object()}).fit(*simulate())


def test_groups_are_routed_to_the_splitter():
    X, y = simulate()
    groups = np.arange(len(y)) % 7
    with sklearn.config_context(enable_metadata_routing=True):
        routed = LogisticRegressionCV(Cs=3, cv=GroupKFold(3)).fit(X, y, groups=groups)
    listed = LogisticRegressionCV(Cs=3, cv=list(GroupKFold(3).split(X, y, groups))).fit(X, y)
    np.testing.assert_array_equal(routed.scores_[1], listed.scores_[1])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("bad", "message"), [(np.nan, "Input X contains NaN"), (np.inf, "contains infinity")]
)
@pytest.mark.parametrize(
    ("count", "options"),
    [
        (50, {}),
        (60_000, {}),
        (60_000, {"l1_ratio": 1}),
        (60_000, {"solver": "saga"}),
        (60_000, {"solver": "gd"}),
    ],
)
def test_nan_and_infinity_are_refused_at_any_size(count, options, bad, message):
    X, y = simulate(count, 30)
    model = LogisticRegression(C=1e-3, l1_ratio=1).fit(X[:50], y[:50])
    X[-7, 11] = bad
    with pytest.raises(ValueError, match=message):
        model.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        LogisticRegression(**options).fit(X, y)


def test_other_bad_input_raises_what_scikit_learn_raises():
    X, y = simulate()
    with pytest.raises(NotFittedError):
        LogisticRegression().predict_proba(X)
    with pytest.raises(ValueError, match="only one class: 1"):
        LogisticRegression().fit(X, np.ones(len(y), int))
    with pytest.raises(ValueError, match="Unknown label type"):
        LogisticRegression().fit(X, y + 0.5)
    with pytest.raises(ValueError, match="X has 5 features, but LogisticRegression is expecting 6"):
        LogisticRegression().fit(X, y).predict(X[:, 1:])
    with pytest.raises(ValueError, match="only one class has any weight"):
        LogisticRegressionCV().fit(X, y, y)
    with pytest.raises(ValueError, match="negative"):
        LogisticRegression().fit(X, y, -np.ones(len(y)))


@pytest.mark.parametrize(
    ("name", "value"),
    [("solver", "adam"), ("C", 0), ("penalty", "l3"), ("l1_ratio", 2), ("max_iter", 1000.0)],
)
def test_an_unknown_parameter_value_is_refused(name, value):
    LogisticRegression().fit(*simulate())
    with pytest.raises(ValueError, match=f"The '{name}' parameter of LogisticRegression must be"):
        LogisticRegression(**{name: value}).fit(*simulate())


@pytest.mark.parametrize("order", "CF")
def test_a_dense_fit_needs_under_a_quarter_of_its_input(order, monkeypatch):
    monkeypatch.setenv("ODDSMITH_THREADS", "2")
    X, y = simulate(150_000, 50)
    X = np.asarray(X, order=order)
    LogisticRegression().fit(X, y)
    tracemalloc.start()
    LogisticRegression().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


def test_small_problems_never_load_numba():
    script = """
import sys, numpy as np
import oddsmith
from oddsmith import LogisticRegression, LogisticRegressionCV
from scipy import sparse
X = np.random.default_rng(0).random((1000, 48))
for values in (X, sparse.csr_array(X)):
    for model in (LogisticRegression(), LogisticRegression(solver="lbfgs"), LogisticRegressionCV(Cs=2)):
        model.fit(values, np.arange(1000) % 2).predict_proba(values[:1])
sys.exit("numba" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
