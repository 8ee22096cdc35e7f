"""`TableClassifier`, and a fitted estimator as a `Fit`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import oddsmith
from oddsmith import LogisticRegression, LogisticRegressionCV, OddsmithError, Penalty, TableClassifier
from tests.estimators.support import simulate
from tests.support import GERMAN

TABLE = pd.read_csv(GERMAN)[["creditability", "purpose", "housing", "age_in_years", "duration_in_month"]]
ROWS, LABELS = TABLE.drop(columns="creditability"), TABLE["creditability"]
X, Y = simulate(classes=3)
X = X * [1, 10, 0.1, 1, 1, 1]


def test_cross_validation_on_a_raw_frame_equals_fits_by_hand():
    rows = ROWS.assign(housing=ROWS["housing"].mask(ROWS.index == 5, "boat"))
    folds = list(StratifiedKFold(3).split(rows, LABELS))
    scores = cross_val_score(
        TableClassifier(penalty=Penalty("ridge", 0.01)), rows, LABELS, cv=folds, scoring="roc_auc"
    )
    for score, (train, test) in zip(scores, folds, strict=True):
        fit = oddsmith.fit(rows.iloc[train], LABELS.iloc[train], event="bad", penalty=Penalty("ridge", 0.01))
        risks = fit.predict(rows.iloc[test], unseen="average")["probability"]
        assert score == pytest.approx(roc_auc_score(LABELS.iloc[test] == "bad", risks))


@pytest.mark.parametrize("event", [None, "bad"])
def test_columns_follow_the_classes_whichever_is_the_event(event):
    model = pickle.loads(pickle.dumps(clone(TableClassifier(event=event)).fit(ROWS, LABELS)))
    risks = oddsmith.fit(TABLE, "creditability", event="bad").predict(TABLE)
    assert model.classes_.tolist() == ["bad", "good"]
    np.testing.assert_allclose(model.predict_proba(ROWS)[:, 0], risks["probability"])
    np.testing.assert_array_equal(model.predict(ROWS), risks["decision"])


def test_arrays_several_classes_and_weights():
    y, weights = np.array([10, 9, 100])[Y], np.arange(len(Y)) % 3
    ours, theirs = (model.fit(X, y, weights) for model in (TableClassifier(), LogisticRegression(None)))
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


def test_it_is_at_home_in_a_search_and_a_calibrator():
    grid = {"features": [["age_in_years"], ["duration_in_month", "housing"]]}
    search = GridSearchCV(TableClassifier(), grid, scoring="neg_log_loss", cv=2).fit(ROWS, LABELS)
    assert repr(search.best_estimator_) == "TableClassifier(features=['duration_in_month', 'housing'])"
    assert CalibratedClassifierCV(search.best_estimator_, cv=2).fit(ROWS, LABELS).score(ROWS, LABELS) > 0.68
    with pytest.raises(TypeError, match="C= is scikit-learn's"):
        TableClassifier(C=1)
    with pytest.raises(OddsmithError, match="C= is scikit-learn's"):
        GridSearchCV(TableClassifier(), {"C": [1]}).fit(ROWS, LABELS)


def test_labels_that_a_table_would_join_are_refused():
    with pytest.raises(OddsmithError, match="count as one class"):
        TableClassifier().fit(X, np.array(["a", "b", "b "])[Y])


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (LogisticRegression(C=0.05), Y > 0),
        (LogisticRegression(C=0.05), Y),
        (LogisticRegression(None, multi_class="ovr"), Y),
        (LogisticRegression(None, fit_intercept=False), Y > 0),
        (LogisticRegression(C=0.1, l1_ratio=0.5, bounds="+", penalty_factors={0: 0}, offset=5), Y > 0),
        (LogisticRegression(soft_labels=True), Y / 2),
        (LogisticRegressionCV(Cs=3, cv=2, penalty="l1"), np.where(Y > 0, "b", "a")),
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "weights", [None, np.arange(len(Y)) % 3, np.linspace(1, 2, len(Y))], ids=["", "whole", "any"]
)
def test_an_estimator_as_a_fit_predicts_the_same(model, y, weights):
    predicted = model.fit(X, y, weights).to_fit(X, y, weights).predict(pd.DataFrame(X).add_prefix("x"))
    ours = predicted.filter(like="probability").to_numpy()
    np.testing.assert_allclose(ours, model.predict_proba(X)[:, -ours.shape[1] :], atol=1e-5)


def test_that_fit_scores_arrays_reports_and_monitors(tmp_path):
    fit = LogisticRegression().fit(sparse.csr_array(X), Y > 0).to_fit(sparse.csr_array(X), Y > 0)
    fit.validate(folds=3, repeats=1)
    fit.report(tmp_path / "report.html")
    assert "standardise=False" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not fit.monitor(X).alarm and fit.monitor(X + 3).alarm


def test_class_weights_keep_the_slopes_and_say_what_moves():
    model = LogisticRegression(C=0.1, class_weight={False: 4, True: 1}).fit(X, Y > 0)
    with pytest.warns(UserWarning, match="same slopes"):
        fit = model.to_fit(X, Y > 0)
    np.testing.assert_allclose(fit.coefficients()["estimate"][1:], model.coef_[0], atol=1e-5)


def test_other_data_is_refused():
    model = LogisticRegression().fit(X, Y)
    for other in ((X[1:], Y[1:]), (X, Y[::-1])):
        with pytest.raises(OddsmithError, match="fitted on"):
            model.to_fit(*other)


@pytest.mark.parametrize(
    ("options", "y"),
    [({"multiclass": "ordinal", "order": [2, 1, 0]}, Y), ({"random_intercept": "centre"}, Y > 0)],
    ids=["ordinal", "random_intercept"],
)
def test_other_families_give_their_own_probabilities_and_decisions(options, y):
    rows = pd.DataFrame({"a": X[:, 0], "centre": np.digitize(X[:, 2], np.linspace(-0.2, 0.2, 12))})
    model = TableClassifier(**options).fit(rows, y)
    expected = oddsmith.fit(rows, y, **options).predict(rows)
    np.testing.assert_allclose(
        model.predict_proba(rows)[:, -1], expected.filter(regex="probability(_2)?$").iloc[:, 0]
    )
    np.testing.assert_array_equal(model.predict(rows), expected["decision"])


@pytest.mark.filterwarnings("error")
def test_the_last_step_of_a_pipeline_takes_its_names_from_a_frame():
    encoder = make_column_transformer((OneHotEncoder(), ["purpose", "housing"]))
    pipeline = make_pipeline(encoder, last := LogisticRegression()).fit(ROWS, LABELS)
    encoded = pd.DataFrame(encoder.transform(ROWS).toarray(), columns=encoder.get_feature_names_out())
    assert last.summary(encoded, LABELS)["term"][1:].to_list() == list(encoded)
    risks = last.to_fit(encoded, LABELS).predict(encoded)["probability"]
    np.testing.assert_allclose(risks, pipeline.predict_proba(ROWS)[:, 1], atol=1e-5)
    for method in (last.summary, last.to_fit):
        with pytest.raises(OddsmithError, match=r"4 columns.*last step of a Pipeline"):
            method(ROWS, LABELS)


def test_a_refit_on_an_array_forgets_the_names():
    model = TableClassifier().fit(ROWS, LABELS).fit(X, Y)
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize(
    ("options", "y", "code"),
    [
        ({}, None, "y_is_none"),
        ({}, Y * 0, "y_one_class"),
        ({"unseen": "null"}, Y, "classifier_unseen"),
        ({"weights": "x0"}, Y, "weights_twice"),
    ],
)
def test_what_no_classifier_can_do_is_refused(options, y, code):
    with pytest.raises(OddsmithError) as refusal:
        TableClassifier(**options).fit(X, y, np.ones(len(X)))
    assert refusal.value.code == code


def test_a_penalised_intercept_makes_no_fit():
    with pytest.raises(OddsmithError, match="liblinear penalises the intercept"):
        LogisticRegression(solver="liblinear").fit(X, Y > 0).to_fit(X, Y > 0)


def test_without_an_intercept_a_held_slope_leaves_the_others_their_own_errors():
    model = LogisticRegression(None, fit_intercept=False, bounds={0: (0.25, 0.25)}).fit(X, Y > 0)
    risks, free = model.predict_proba(X)[:, 1], X[:, 1:]
    errors = np.sqrt(np.linalg.inv((free.T * risks * (1 - risks)) @ free).diagonal())
    table = model.summary(X, Y > 0)
    assert table.select("estimate", "std_error").row(0) == (0.25, None)
    np.testing.assert_allclose(table["std_error"][1:], errors, rtol=1e-5)
