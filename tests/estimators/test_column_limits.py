import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.model_selection import PredefinedSplit, cross_val_score

from oddsmith import LogisticRegression, LogisticRegressionCV, OddsmithError, SeparationWarning
from tests.estimators.support import simulate
from tests.limits import BOUNDS, COLUMNS, FACTORS, FREE, HELD, SHARES, R, credit

DATA = credit().to_pandas()
X, Y = DATA[COLUMNS], DATA["y"]


def coefficients(model):
    return np.append(model.intercept_, model.coef_)


def test_bounds_agree_with_glmnet_and_a_held_coefficient_has_no_test():
    model = LogisticRegression(None, bounds=BOUNDS).fit(X, Y)
    np.testing.assert_allclose(coefficients(model), R["bounded"], rtol=1e-5)
    assert coefficients(model)[HELD].tolist() == [0.02, 0.0]
    table = model.summary(X, Y)
    np.testing.assert_allclose(table["estimate"], R["bounded"], rtol=1e-5)
    np.testing.assert_allclose(table["std_error"][FREE], R["free_errors"], rtol=1e-6)
    assert table["p_value"].is_null().arg_true().to_list() == HELD


def test_an_offset_is_a_column_that_predictions_use_too():
    rows = DATA[[*COLUMNS, "prior"]]
    model = LogisticRegression(None, bounds=BOUNDS, offset="prior").fit(rows, Y)
    expected = np.array([*R["bounded_offset"], 1.0])
    np.testing.assert_allclose(coefficients(model), expected, rtol=1e-5)
    np.testing.assert_allclose(model.decision_function(rows), expected[0] + rows @ expected[1:], atol=1e-5)


@pytest.mark.parametrize("kind", SHARES)
def test_penalty_factors_agree_with_glmnet(kind):
    spread = X.std(ddof=0).to_numpy()
    model = LogisticRegression(C=1 / (0.01 * len(X)), l1_ratio=SHARES[kind], penalty_factors=FACTORS)
    np.testing.assert_allclose(model.fit(X / spread, Y).coef_[0] / spread, R["factors"][kind][1:], rtol=1e-5)


def test_soft_labels_agree_with_r():
    model = LogisticRegression(None, soft_labels=True).fit(X, DATA["soft"])
    table = model.summary(X, DATA["soft"])
    np.testing.assert_allclose(table["estimate"], R["soft"], rtol=1e-6)
    np.testing.assert_allclose(table["std_error"], R["soft_errors"], rtol=1e-6)


@pytest.mark.parametrize(("scoring", "expected"), R["soft_folds"].items())
def test_soft_labels_are_cross_validated_as_in_r(scoring, expected):
    folds, soft = PredefinedSplit(np.arange(1, len(X) + 1) % 3), DATA["soft"]
    chosen = LogisticRegressionCV(Cs=[0.01], cv=folds, scoring=scoring, soft_labels=True)
    np.testing.assert_allclose(chosen.fit(X, soft).scores_[1].ravel(), expected, rtol=1e-6)
    np.testing.assert_allclose(
        cross_val_score(chosen.set_params(cv=2), X, soft, cv=folds), expected, rtol=1e-6
    )
    if scoring == "accuracy":
        plain = LogisticRegression(C=0.01, soft_labels=True)
        np.testing.assert_allclose(cross_val_score(plain, X, soft, cv=folds), expected)


def test_a_weight_repeats_a_soft_label_in_the_score():
    model, times = LogisticRegression(soft_labels=True).fit(X, DATA["soft"]), np.arange(len(X)) % 3
    right = np.where(model.predict(X), DATA["soft"], 1 - DATA["soft"])
    assert model.score(X, DATA["soft"], times) == pytest.approx(np.repeat(right, times).mean())


def test_bounds_may_be_a_series():
    model = LogisticRegression(None, bounds=pd.Series(BOUNDS)).fit(X, Y)
    np.testing.assert_allclose(coefficients(model), R["bounded"], rtol=1e-5)


@pytest.mark.parametrize("share", [0.0, 0.5, 1.0])
@pytest.mark.parametrize(
    ("count", "width", "form"), [(400, 30, np.asarray), (300, 700, sparse.csr_array), (80, 1600, np.asarray)]
)
def test_the_optimum_within_bounds_meets_its_conditions(count, width, form, share):
    values, y = simulate(count, width, density=1.0 if form is np.asarray else 0.05)
    rng = np.random.default_rng(1)
    low = rng.choice([-np.inf, -0.05, 0.0, 0.01], width)
    high, factors = np.maximum(low, rng.choice([np.inf, 0.2, 0.0], width)), rng.uniform(0.5, 2, width)
    factors[:3] = 0.0
    bounds = dict(enumerate(zip(low, high, strict=True)))
    model = LogisticRegression(l1_ratio=share, bounds=bounds, penalty_factors=factors).fit(form(values), y)
    slopes, residuals = model.coef_[0], expit(model.decision_function(form(values))) - y
    moved = slopes - (residuals @ values + (1 - share) * factors * slopes)
    # At the optimum, a proximal gradient step goes nowhere.
    stepped = (np.sign(moved) * np.maximum(np.abs(moved) - share * factors, 0)).clip(low, high)
    np.testing.assert_allclose(stepped, slopes, atol=2e-3)
    assert abs(residuals.sum()) < 1e-3 and ((low <= slopes) & (slopes <= high)).all()


def test_paths_and_folds_keep_to_the_bounds():
    assert LogisticRegression(bounds="+").path(X, Y, Cs=4).coefs.min() == 0
    chosen = LogisticRegressionCV(Cs=3, bounds={"age_in_years": "+"}, use_legacy_attributes=False).fit(X, Y)
    assert chosen.coef_[0, 2] == 0 and not chosen.coefs_paths_[..., 2].any()


@pytest.mark.filterwarnings("error")
def test_only_a_column_that_nothing_holds_back_separates():
    rows = X.assign(tell=(Y == 1) & (np.arange(len(Y)) % 9 == 0)).astype(float)
    for free in ({"penalty_factors": {"tell": 0}}, {"C": np.inf, "bounds": {"tell": "+"}}):
        with pytest.warns(SeparationWarning, match="separated by tell"):
            LogisticRegression(**free).fit(rows, Y)
    assert LogisticRegression(None, bounds={"tell": (0, 12)}).fit(rows, Y).coef_[0, -1] == 12


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"bounds": {"age": "+"}}, 'no column "age"'),
        ({"bounds": {5: "+"}}, "from 0 to 4"),
        ({"bounds": (1, 0)}, "a lower and an upper"),
        ({"bounds": "+", "solver": "lbfgs"}, 'need solver="auto"'),
        ({"penalty_factors": [1, 2]}, "has 2 values, but X has 5"),
        ({"penalty_factors": {0: -1}}, "0 or more"),
        ({"soft_labels": True, "class_weight": "balanced"}, "Pass sample_weight"),
    ],
)
def test_refusals(parameters, words):
    with pytest.raises(OddsmithError, match=words):
        LogisticRegression(**parameters).fit(X, Y)


def test_a_softmax_takes_bounds_only_as_one_against_the_rest():
    values, y = simulate(classes=3)
    with pytest.raises(OddsmithError, match="ovr"):
        LogisticRegression(bounds="+").fit(values, y)
    assert LogisticRegression(bounds="+", multi_class="ovr").fit(values, y).coef_.min() == 0
