"""A request that has no right answer stops with its own cause."""

import polars as pl
import pytest

import oddsmith
from oddsmith import OddsmithError, Penalty
from tests.synthetic import loans

LOANS = loans(200).with_columns(
    pl.col("age").alias("age:count"), age_of_non_events=pl.when(pl.col("y") == 0).then("age")
)
FORMULAS = {
    "formula_outcome": "cbind(events, trials) ~ age",
    "formula_too_deep": "y ~ log(sqrt(age))",
    "formula_one_column": "y ~ log(age, 2)",
    "formula_curve_size": "y ~ spline(age, 21)",
    "formula_boundary": "y ~ spline(age, 3, boundary=[20])",
    "formula_two_curves": "y ~ spline(age, 3) + poly(age, 2)",
    "poly_too_few_values": "y ~ poly(count, 3)",
    "term_name_clash": "y ~ age:count + `age:count`",
}
OPTIONS = {
    "formula_target_differs": {"formula": "events ~ ."},
    "invalid_strength": {"penalty": Penalty("ridge", 0)},
    "invalid_l1_ratio": {"penalty": Penalty("lasso", l1_ratio=0.5)},
    "invalid_class_weight": {"class_weight": {1: 0}},
    "class_weight_unknown": {"class_weight": {2: 1}},
    "invalid_pool_rare": {"pool_rare": -1},
    "invalid_imputations": {"imputations": 1},
    "invalid_seed": {"seed": -1},
    "class_dropped": {"features": "age_of_non_events", "missing": "drop"},
    "too_many_classes": {"target": "income", "multiclass": "softmax"},
    "event_and_non_event": {"event": 1, "non_event": [0, 1]},
    "one_sided": {"event": [0, 1]},
    "two_roles": {"offset": "count", "cluster": "count"},
    "group_as_predictor": {"matched": "plan"},
    "text_interaction": {"formula": "y ~ . + age:branch", "text": "branch"},
    "reference_not_predictor": {"reference": {"region": "east"}},
}


def causes(error):
    inner = (value for value in error.values.values() if isinstance(value, OddsmithError))
    return [error.code, *(value.code for value in inner)]


@pytest.mark.parametrize("code", FORMULAS)
def test_a_formula(code):
    with pytest.raises(OddsmithError) as caught:
        oddsmith.fit(LOANS, formula=FORMULAS[code])
    assert code in causes(caught.value)


@pytest.mark.parametrize("code", OPTIONS)
def test_an_option(code):
    with pytest.raises(OddsmithError) as caught:
        oddsmith.fit(LOANS, **{"target": "y", "features": ["age", "plan"]} | OPTIONS[code])
    assert caught.value.code == code


def test_a_comparison_or_an_evaluation_that_is_not_of_this_model():
    fit = oddsmith.fit(LOANS, "y", features=["age", "plan"])
    for code, call in {
        "formula_outcome_differs": lambda: fit.compare("events ~ age"),
        "role_in_fit": lambda: fit.compare("y ~ C(age)"),
        "outcome_unknown": lambda: fit.evaluate(LOANS.with_columns(y="count")),
    }.items():
        with pytest.raises(OddsmithError) as caught:
            call()
        assert caught.value.code == code


@pytest.mark.parametrize("design", ["matched", "random_intercept"])
def test_robust_errors_are_not_offered_as_the_way_out_where_they_are_refused_too(design):
    with pytest.raises(OddsmithError, match="model the dependence"):
        oddsmith.fit(LOANS, "y", features="age", covariance="HC3", **{design: "branch"})
