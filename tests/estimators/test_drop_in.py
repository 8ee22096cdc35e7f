"""Other libraries take the estimators as they take scikit-learn's."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.ensemble import BaggingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from oddsmith import LogisticRegression, LogisticRegressionCV, OddsmithError, SeparationWarning
from tests.estimators.support import simulate

X, Y = simulate(classes=3)
MODELS = [
    LogisticRegression(),
    LogisticRegression(multi_class="multinomial"),
    LogisticRegression(multi_class="ovr"),
    LogisticRegression(solver="newton-cholesky"),
    LogisticRegressionCV(Cs=2, cv=2),
]


def test_they_are_instances_of_scikit_learns_classes():
    assert isinstance(LogisticRegression(), linear_model.LogisticRegression)
    assert isinstance(LogisticRegressionCV(), linear_model.LogisticRegressionCV)


@pytest.mark.parametrize("y", [Y, (Y > 0).astype(int)], ids=["three", "two"])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_skl2onnx(model, y):
    import onnxruntime
    import skl2onnx

    pipeline, rows = make_pipeline(StandardScaler(), model).fit(X, y), X.astype(np.float32)
    graph = skl2onnx.to_onnx(pipeline, rows[:1], options={"zipmap": False}).SerializeToString()
    labels, probabilities = onnxruntime.InferenceSession(graph).run(None, {"X": rows})
    np.testing.assert_allclose(probabilities, pipeline.predict_proba(X), atol=1e-5)
    np.testing.assert_array_equal(labels, pipeline.predict(X))


@pytest.mark.slow
def test_skl2onnx_may_be_imported_first_and_gives_its_usual_outputs():
    program = """
import numpy, skl2onnx, oddsmith
X = numpy.arange(4, dtype="f")[:, None]
print(*(out.name for out in skl2onnx.to_onnx(oddsmith.LogisticRegression().fit(X, [0, 1, 0, 1]), X).graph.output))
"""
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [
        b"output_label",
        b"output_probability",
    ]


@pytest.mark.parametrize("model", MODELS[2:], ids=repr)
def test_skops_needs_only_the_class_trusted(model):
    import skops.io

    saved, name = skops.io.dumps(model.fit(X, Y)), f"{type(model).__module__}.{type(model).__name__}"
    assert skops.io.get_untrusted_types(data=saved) == [name]
    loaded = skops.io.loads(saved, trusted=[name])
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


@pytest.mark.slow
def test_shap_values_add_up_to_the_log_odds():
    import shap

    model = LogisticRegression().fit(X, Y > 0)
    explained = shap.Explainer(model, X[:100])(X)
    np.testing.assert_allclose(
        explained.values.sum(axis=1) + explained.base_values, model.decision_function(X)
    )


@pytest.mark.parametrize("y", [Y, Y > 0])
def test_coefficients_set_by_hand_predict(y):
    theirs, ours = linear_model.LogisticRegression().fit(X, y), LogisticRegression()
    ours.coef_, ours.intercept_, ours.classes_ = theirs.coef_, theirs.intercept_, theirs.classes_
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    np.testing.assert_array_equal(ours.sparsify().predict(X), theirs.predict(X))
    with pytest.raises(OddsmithError, match="set by hand"):
        ours.summary(X, y)


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_sparsify_shrinks_the_pickle(kind):
    rows = sparse.hstack([sparse.csr_array(X), sparse.csr_array((len(X), 100_000))], "csr", kind)
    model = LogisticRegression(l1_ratio=1).fit(rows, Y > 0)
    table = model.summary(rows, Y > 0)
    assert len(saved := pickle.dumps(model.sparsify())) < 3000
    assert pickle.loads(saved).summary(rows, Y > 0).equals(table)


def test_bagging_survives_a_resample_without_the_rare_class():
    y = np.arange(len(X)) < 2
    with pytest.warns(SeparationWarning, match="Only one class"):
        ours = BaggingClassifier(LogisticRegression(), 20, random_state=0).fit(X, y)
    theirs = BaggingClassifier(linear_model.LogisticRegression(tol=1e-10), 20, random_state=0).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


def test_class_weight_may_name_a_class_that_a_fold_lacks_but_not_misspell_one():
    weights, rows = {0: 1, 1: 3, 2: 5}, Y < 2
    theirs = linear_model.LogisticRegression(class_weight=weights, tol=1e-10).fit(X[rows], Y[rows])
    ours = LogisticRegression(class_weight=weights).fit(X[rows], Y[rows])
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    with pytest.raises(OddsmithError, match="'1'"):
        LogisticRegression(class_weight={0: 1, "1": 3}).fit(X[rows], Y[rows])


def test_scikit_learns_default_parameters_are_taken():
    theirs = linear_model.LogisticRegressionCV().get_params()
    np.testing.assert_array_equal(
        LogisticRegressionCV(**theirs).fit(X, Y).C_, LogisticRegressionCV().fit(X, Y).C_
    )


def test_an_elastic_net_that_is_only_a_ridge_says_so():
    with pytest.warns(UserWarning, match="fits a ridge"):
        LogisticRegression("elasticnet").fit(X, Y)


def test_parameters_that_are_ignored_or_missing_are_named():
    with pytest.warns(UserWarning, match="l1_ratios parameter is only used"):
        LogisticRegressionCV(Cs=2, cv=2, penalty="l2", l1_ratios=[0.5]).fit(X, Y)
    with pytest.raises(OddsmithError, match="l1_ratios must be specified"):
        LogisticRegressionCV(penalty="elasticnet").fit(X, Y)
    with pytest.warns(UserWarning, match="ignore the C and l1_ratio"):
        LogisticRegression(None, l1_ratio=0.5).fit(X, Y)
    with pytest.warns(UserWarning, match=r"\(max_iter\)\.$"):  # Not "or lower C", which would do nothing.
        LogisticRegression(None, max_iter=1).fit(X, Y)
