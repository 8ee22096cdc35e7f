from pathlib import Path

import formulaic
import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf

import oddsmith
from oddsmith.design import tallies
from oddsmith.design.formula import parse_formula
from oddsmith.design.tallies import Distribution
from tests.synthetic import FEATURES, loans

DATA = loans().select(*FEATURES, "y")


def terms(formula, data=DATA):
    return (
        oddsmith.fit(data, formula=formula).coefficients()["term"].unique(maintain_order=True).to_list()[1:]
    )


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ age * plan + log(income)", ["age", "plan", "log(income)", "age:plan"]),
        ("y ~ . - Region", ["age", "income", "plan"]),
        ("y ~ . + spline(age, 3)", ["age", "income", "region", "plan"]),
        ("y ~ (age + plan + region)^2 - plan:region", ["age", "plan", "region", "age:plan", "age:region"]),
        ("y ~ 1", []),
    ],
)
def test_terms(formula, expected):
    assert terms(formula) == expected


def test_the_dot_stands_for_the_features():
    fit = oddsmith.fit(DATA, formula="y ~ . + spline(age, 2)", features=["age", "income"])
    assert fit.coefficients()["term"].to_list() == ["(Intercept)", "age", "age", "income"]
    with pytest.raises(oddsmith.OddsmithError, match="dot"):
        oddsmith.fit(DATA, formula="y ~ age", features=["age", "income"])


def test_any_name():
    data = DATA.rename(
        {"y": "是否 违约", "age": "30天年龄", "income": "a b", "region": "class", "plan": "a_b"}
    )
    assert terms("`是否 违约` ~ poly(30天年龄, 2) + log(`a b`) + C(class) + `a_b`", data) == [
        "30天年龄",
        "log(a b)",
        "class",
        "a_b",
    ]


@pytest.mark.parametrize(
    ("formula", "equivalent"),
    [
        ("y ~ plan * region", None),
        ("y ~ plan:region", None),
        ("y ~ plan:age + region", None),
        ("y ~ plan / age", None),
        ("y ~ poly(age, 3) * plan", "y ~ (age + I(age**2) + I(age**3)) * plan"),
        (
            "y ~ spline(log(income), knots=[9.5, 10.5], boundary=[9, 11])",
            "y ~ cr(np.log(income), knots=[9.5, 10.5], lower_bound=9, upper_bound=11) - 1",
        ),
        ("y ~ spline(age, 3)", "y ~ cr(age, knots=np.quantile(age, [1 / 3, 2 / 3])) - 1"),
    ],
)
def test_same_fit_as_statsmodels(formula, equivalent):
    oracle = smf.logit(equivalent or formula, DATA.to_pandas()).fit(disp=0)
    fit = oddsmith.fit(DATA, formula=formula)
    np.testing.assert_allclose(fit.predict(DATA)["probability"], oracle.predict(), atol=1e-8)
    assert fit.statistics()["parameters"] == len(oracle.params)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ age + incme", r'Did you mean "income"(?s:.*)\n {14}\^{5}$'),
        ("y ~ . - incme", "incme"),
        ("y ~ splne(age, 3)", 'Did you mean "spline"'),
        ("y ~ I(age**2)", "poly"),
        ("y ~ age +* plan", r"\+\*"),
        ("y ~ spline(age)", "spline\\(x, 4\\)"),
        ("y ~ spline(age, knots=[5])", "between its boundaries"),
        ("y ~ log(plan)", "needs numbers"),
        ("y ~ log(age + income)", "neither a column"),
        ("y ~ age | plan", "could not be read"),
        ("y ~ open('made-by-formula', 'w')", 'no function "open"'),
    ],
)
def test_errors_point_at_the_cause(formula, words):
    with pytest.raises(oddsmith.OddsmithError, match=words):
        terms(formula)


@pytest.mark.parametrize(
    ("term", "words"),
    [
        *((square, r"poly\(age, 2\)") for square in ("age^2", "age**2", "(age)^2", "age:age", "age * age")),
        *((square, r"poly\(age, 2\)") for square in ("(age - 50)^2", "(age + 1)^2", "plan:age^2", "age＾２")),
        ("log(income)^3", r"poly\(log\(income\), 3\)"),
        ("age^0.5", "no power of age"),
        ("(age:income)^2", "no power of age:income"),
        ("(age + income)^1.5", "whole number"),
    ],
)
def test_a_power_of_one_term_is_refused(term, words):
    with pytest.raises(oddsmith.OddsmithError, match=words):
        terms(f"y ~ age + {term}")


def test_the_square_that_r_drops_is_refused():
    with pytest.raises(oddsmith.OddsmithError, match=r"poly\(age, 2\)"):
        oddsmith.fit(Path(__file__).parents[1] / "data/traps/formula-square.csv", formula="y ~ age + age^2")


def test_a_dot_of_one_column_may_be_squared():
    assert terms("y ~ .^2", DATA.select("age", "y")) == ["age"]


@pytest.mark.parametrize(
    "right",
    ["(a + b + c + d)^3", "(a + b) * (b + c) * d", "(a + b:c + d)**2 - a:d", "(a + b):(a + c)", "a / b * c"],
)
def test_products_are_formulaics_own(right):
    expected = [[factor.expr for factor in term.factors] for term in formulaic.Formula(right)][1:]
    assert [[factor.column for factor in term] for term in parse_formula(right, str, []).terms] == expected


@pytest.mark.parametrize(
    "right", ["(.)^3", ".^50", ". * . * . * .", ".:.:.", " * ".join(f"x{j}" for j in range(40))]
)
def test_a_vast_formula_is_refused_before_it_is_expanded(right):
    with pytest.raises(oddsmith.OddsmithError, match="more than 20,000 terms"):
        parse_formula(f"y ~ {right}", str, [f"x{place}" for place in range(100)])


def test_an_order_past_the_number_of_terms_costs_nothing():
    assert len(parse_formula("y ~ .^1000000", str, list("abcdefgh")).terms) == 2**8 - 1


CHINESE = DATA.rename(
    {"y": "违约（是否）", "age": "1～3年", "income": "收入（万元）", "region": "省／市", "plan": "套餐"}
)


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("违约（是否）～收入（万元）＋省／市＊套餐", "`收入（万元）` + `省／市` * 套餐"),
        ("违约（是否）\u3000～\u3000（1～3年＋套餐）＾2－套餐", "(`1～3年` + 套餐)^2 - 套餐"),
        (
            "违约（是否） ~ log（收入（万元））：套餐 + poly(1～3年，２）",
            "log(`收入（万元）`):套餐 + poly(`1～3年`, 2)",
        ),
        ("`违约（是否）`～．－`省／市`", ". - `省／市`"),
        ("1～3年＋spline（收入（万元），df＝2）", "`1～3年` + spline(`收入（万元）`, df=2)"),
    ],
)
def test_full_width_operators_leave_names_alone(typed, plain):
    fits = [oddsmith.fit(CHINESE, "违约（是否）", formula=formula) for formula in (typed, plain)]
    assert fits[0].coefficients().equals(fits[1].coefficients())


def test_a_full_width_formula_updates_a_fit():
    fit = oddsmith.fit(DATA, formula="y ~ age + income + plan")
    assert fit.compare(".－age").equals(fit.compare(". - age"))


def test_a_misspelt_name_with_a_unit_gets_the_nearest():
    with pytest.raises(oddsmith.OddsmithError, match='Did you mean "收入（万元）"'):
        terms("违约（是否）～套餐＋收入（万）", CHINESE)


def test_a_spline_of_a_mostly_zero_column_keeps_its_columns():
    data = DATA.with_columns(income=pl.col("income") * (pl.col("age") > 68))
    assert oddsmith.fit(data, formula="y ~ spline(income, 3)").statistics()["parameters"] == 4


def test_distributions_merge_exactly(monkeypatch):
    monkeypatch.setattr(tallies, "MOST_DISTINCT", 500)
    values, shares = np.random.default_rng(0).normal(size=5000), np.array([0.1, 0.5, 0.9])
    whole, merged = Distribution.of(values), Distribution.of(values[:300]) + Distribution.of(values[300:])
    assert merged.quantiles(shares).tolist() == whole.quantiles(shares).tolist()
    np.testing.assert_allclose(whole.quantiles(shares), np.quantile(values, shares), atol=0.07)


def test_a_column_named_like_a_function_of_another_is_not_taken_for_it():
    table = {"x": [1.0, 2, 3, 4, 5, 6], "log(x)": [5.0, 1, 4, 2, 6, 3], "y": [0, 1, 0, 1, 1, 0]}
    with pytest.raises(oddsmith.OddsmithError) as raised:
        oddsmith.fit(table, formula="y ~ `log(x)` + log(x)")
    assert raised.value.code == "term_name_clash"
