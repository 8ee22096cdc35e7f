from typing import get_args

import numpy as np
import pytest

import oddsmith
from oddsmith import LogisticRegression, OddsmithError
from oddsmith.engine.solvers.dispatch import SolverName
from tests.estimators.support import simulate

X, y = simulate()
CASES = [
    ({"penalty": None, "C": 2}, X, y, "Setting penalty=None will ignore"),
    ({"penalty": "l2", "l1_ratio": 0.5}, X, y, "Inconsistent values: penalty=l2 with l1_ratio=0.5"),
    ({"penalty": None}, X, X[:, 0] > 0, "The classes are separated by x0"),
    ({"penalty": None, "fit_intercept": False}, X, X[:, 0] > 0, "The classes are separated"),
    (
        {"penalty": None},
        np.column_stack([X, X[:, 0]]),
        y,
        "These columns are constant or repeat earlier ones: x6",
    ),
    *(
        ({"solver": solver, "max_iter": 1}, X, y, "(failed to|did not) converge")
        for solver in get_args(SolverName)
    ),
]


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize(("options", "values", "labels", "opening"), CASES)
def test_a_warning_keeps_its_english_opening_and_points_at_the_call(
    options, values, labels, opening, language
):
    oddsmith.set_language(language)
    with pytest.warns(UserWarning, match=opening) as caught:
        LogisticRegression(**options).fit(values, labels)
    (warning,) = caught
    assert warning.filename == __file__
    assert str(warning.message).endswith("。" if language == "zh" else ".")


def test_an_error_has_a_code_and_both_languages():
    with pytest.raises(OddsmithError, match=r"^Solver lbfgs supports only 'l2' or None penalties") as caught:
        LogisticRegression(solver="lbfgs", l1_ratio=1).fit(X, y)
    assert caught.value.code == "solver_l2_only"
    assert caught.value.text("zh").startswith("求解器 lbfgs")


@pytest.mark.parametrize("classes", [2, 3])
def test_firths_method_is_offered_only_to_two_classes(classes):
    labels = np.digitize(X[:, 0], [0, 1][: classes - 1])
    with pytest.warns(UserWarning, match="finite C") as caught:
        model = LogisticRegression(None).fit(X, labels)
    with pytest.raises(OddsmithError, match="finite C") as refused:
        model.summary(X, labels)
    assert ("Firth" in str(caught[0].message)) == ("Firth" in str(refused.value)) == (classes == 2)
