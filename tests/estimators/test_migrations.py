import io
import pickle

import numpy as np
import pytest

from oddsmith import LogisticRegression, LogisticRegressionCV, Model, Penalty, TableClassifier
from tests.estimators.support import simulate


def oddsmith_classes_in(estimator):
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("oddsmith"):
                named.add((module, name))
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(estimator))).load()
    return named


@pytest.mark.filterwarnings("ignore::oddsmith.estimators.SeparationWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        LogisticRegression(None),
        LogisticRegression(multi_class="ovr"),
        LogisticRegressionCV(Cs=2),
        LogisticRegressionCV(Cs=2, refit=False),
    ],
    ids=repr,
)
def test_a_new_pickle_names_no_class_but_the_estimator(estimator):
    X, y = simulate(classes=3)
    for labels in (y, X[:, 0] > 0):
        assert oddsmith_classes_in(estimator.fit(X, labels)) == {
            (type(estimator).__module__, type(estimator).__name__)
        }


def test_a_pickled_table_classifier_holds_its_model_file_and_no_rows():
    X, y = simulate(classes=3)
    fitted = TableClassifier(penalty=Penalty("ridge", 0.1)).fit(X, y > 0)
    fitted.model_.set_threshold(0.8)
    assert oddsmith_classes_in(fitted) == {
        ("oddsmith.estimators.table_classifier", "TableClassifier"),
        ("oddsmith.model.recipe", "Penalty"),
    }
    saved = pickle.dumps(fitted)
    assert not any(value.tobytes() in saved for value in X[:20].ravel())
    opened = pickle.loads(saved)
    assert type(opened.model_) is Model and opened.get_params() == fitted.get_params()
    np.testing.assert_array_equal(opened.predict_proba(X), fitted.predict_proba(X))
    np.testing.assert_array_equal(opened.predict(X), fitted.predict(X))


def test_a_parameter_newer_than_the_pickle_takes_its_default():
    state, opened = TableClassifier().__getstate__(), TableClassifier.__new__(TableClassifier)
    del state["seed"]
    opened.__setstate__(state)
    assert opened.get_params() == TableClassifier().get_params()
