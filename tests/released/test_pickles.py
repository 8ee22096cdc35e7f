"""Estimators that release 0.1.0 pickled open whole, and answer as they did."""

import pickle

import pytest

import oddsmith
from tests.released.cases import (
    ESTIMATOR_CASES,
    PICKLES,
    assert_close,
    estimator_predictions,
    estimator_summary,
    fitted_attributes,
    members,
    plain,
    stored_json,
    stored_rows,
)

# scikit-learn warns of any pickle made under another of its versions.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

FITTED = [name for name, case in ESTIMATOR_CASES.items() if case.target]


def unpickle(name):
    return pickle.loads(members(PICKLES)[f"{name}/estimator.pickle"])


def expected(name, part):
    return stored_json(PICKLES, f"{name}/expected.json")[part]


def test_every_stored_pickle_has_a_case():
    assert {member.split("/")[0] for member in members(PICKLES)} == {"rows", *ESTIMATOR_CASES}


@pytest.mark.parametrize("name", ESTIMATOR_CASES)
def test_the_pickle_opens_whole(name):
    estimator = unpickle(name)
    for copy in (estimator, pickle.loads(pickle.dumps(estimator))):
        assert type(copy) is getattr(oddsmith, ESTIMATOR_CASES[name].kind)
        defaults = type(copy)().get_params()  # For the parameters that were added since.
        assert plain(copy.get_params()) == plain(defaults) | expected(name, "parameters")
        assert_close(fitted_attributes(copy), expected(name, "attributes"), 0, 0, "attributes")


@pytest.mark.parametrize("name", FITTED)
def test_predictions_are_the_same(name):
    new = stored_rows(PICKLES, "rows/new.parquet")
    found = estimator_predictions(unpickle(name), ESTIMATOR_CASES[name], new)
    assert_close(found, expected(name, "predictions"), 1e-12, 1e-12, "predictions")


@pytest.mark.parametrize("name", FITTED)
def test_the_summary_or_its_refusal_is_the_same(name):
    training = stored_rows(PICKLES, "rows/training.parquet")
    found = estimator_summary(unpickle(name), ESTIMATOR_CASES[name], training)
    stored = expected(name, "summary")
    if isinstance(stored, str):  # A refusal keeps its cause; the advice after it may be reworded.
        found, stored = (str(refusal).split(". ")[0] for refusal in (found, stored))
    assert_close(found, stored, 1e-8, 1e-14, "summary")


@pytest.mark.parametrize(("name", "twin"), [("unfitted", "ridge"), ("cv-unfitted", "cv-weights")])
def test_an_unfitted_estimator_can_be_fitted(name, twin):
    case = ESTIMATOR_CASES[name]
    arguments = ESTIMATOR_CASES[twin].arguments(stored_rows(PICKLES, "rows/training.parquet"))
    fresh = getattr(oddsmith, case.kind)(**case.parameters).fit(*arguments)
    assert_close(fitted_attributes(unpickle(name).fit(*arguments)), fitted_attributes(fresh), 1e-12, 1e-12)
