import io
import pickle

import pytest

from oddsmith import LogisticRegression, LogisticRegressionCV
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
