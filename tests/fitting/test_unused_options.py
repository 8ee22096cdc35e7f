"""No option of `fit` is ignored without a word."""

import pytest

import oddsmith
from tests.synthetic import loans


def unused(**options):
    fit = oddsmith.fit(loans(), "y", **{"features": ["age", "income"]} | options)
    return [(finding.variant, finding.columns) for finding in fit.findings if finding.code == "option_unused"]


@pytest.mark.parametrize(
    ("options", "variant", "columns"),
    [
        ({"categorical": "count"}, "categorical", ["count"]),
        ({"text": "plan", "exclude": "plan"}, "excluded", ["plan"]),
        ({"pool_rare": 10}, "pool_rare", []),
        ({"auxiliary": "prior"}, "imputation", ["prior"]),
        ({"imputations": 5}, "imputation", []),
        ({"imputations": 5, "missing": "drop"}, "imputation", []),
    ],
)
def test_an_option_with_nothing_to_act_on_is_named(options, variant, columns):
    assert unused(**options) == [(variant, columns)]


def test_options_that_act_are_not():
    assert unused(features=["age", "count"], categorical="count", pool_rare=10) == []
