"""What `fit` decides for the user, and where it stops instead."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import oddsmith
from oddsmith import OddsmithError
from tests.support import r_data
from tests.synthetic import FEATURES, assert_same_table, loans

PLAIN = loans().select(*FEATURES, "y")


def found(fit, code):
    return [finding for finding in fit.findings if finding.code == code]


def with_row(column, value, row=3):
    return PLAIN.with_columns(
        pl.when(pl.int_range(pl.len()) == row).then(pl.lit(value)).otherwise(column).alias(column)
    )


@pytest.mark.parametrize(
    ("values", "event"),
    [([False, True], None), (["No", "YES"], None), (["n", "y"], None), (["否", "是"], None), ([0.0, 1.0], "1"),
     ([1, 2], 2.0), (["1", "2"], 2), (["good", "bad"], "Bad "), ([False, True], 1), ([0, 1], True)],
)  # fmt: skip
def test_event(values, event):
    fit = oddsmith.fit(PLAIN.with_columns(y=pl.Series(values).gather(PLAIN["y"])), "y", event=event)
    assert_same_table(fit.coefficients(), oddsmith.fit(PLAIN, "y").coefficients())


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (PLAIN, {"target": "yy"}, 'no column "yy"'),
        (PLAIN, {"features": ["incme"]}, 'Did you mean "income"'),
        (PLAIN.clear(), {}, "empty"),
        (PLAIN.filter(y=1), {}, "only one class"),
        (PLAIN, {"event": 2}, 'never has the value "2"'),
        (with_row("y", 7), {"event": 1}, r'3 values.*"7" \(1 row\)'),
        (with_row("income", np.inf), {}, r'"income" has inf \(row 4\)'),
        (with_row("income", 9.99e37), {}, r'"income" has the value 9.99e\+37.*missing_values'),
        (with_row("income", 0), {"formula": "y ~ log(income)"}, r"row 4.*no finite log"),
        (with_row("age", -1), {"weights": "age", "weight_type": "sampling"}, r"row 4.*negative"),
        (with_row("age", None), {"weights": "age", "weight_type": "sampling"}, r"a blank \(row 4\)"),
        (PLAIN, {"weights": "income", "weight_type": "frequency"}, "not a whole number"),
        (PLAIN, {"weights": "age"}, "Say what the weights are"),
        (PLAIN, {"target": "age", "trials": "y"}, "more than the trials"),
        (PLAIN.head(6), {}, "6 rows cannot support"),
        (
            loans(12_000),
            {"features": "income", "categorical": "income"},
            r'"income" has 12,000 levels.*pool_rare',
        ),
        (with_row("age", None), {"missing": "error"}, r"missing in age \(1\)"),
        (PLAIN, {"reference": {"plan": "gold"}}, "Available: basic, plus, pro"),
        (PLAIN, {"method": "bayes"}, "method must be one of"),
        (PLAIN, {"features": ["y", "age"]}, "cannot also be a predictor"),
        (PLAIN, {"weights": np.ones(5), "weight_type": "sampling"}, "5 values, but the table has 600"),
        (PLAIN, {"evnt": 1}, 'Did you mean "event"'),
        (PLAIN, {"memory": "lots"}, "500MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input(data, options, words):
    with pytest.raises(OddsmithError, match=words):
        oddsmith.fit(data, **{"target": "y"} | options)


def test_reading_overrides_are_keywords_too():
    coded, blank = with_row("age", -99), with_row("age", None)
    fit, expected = oddsmith.fit(coded, "y", missing_values=-99), oddsmith.fit(blank, "y")
    assert_same_table(fit.coefficients(), expected.coefficients())
    assert expected.predict(coded, missing_values=-99).equals(expected.predict(blank))
    assert (
        oddsmith.scorecard(coded, "y", missing_values=-99)
        .points()
        .equals(oddsmith.scorecard(blank, "y").points())
    )


def test_columns_left_out():
    rows = np.arange(len(PLAIN))
    data = PLAIN.with_columns(
        line=rows + 1,
        customer_id=rows * 7 + 3,
        code=pl.Series([f"K{row}" for row in rows]),
        opened=pl.Series([dt.date(2020, 1, 1) + dt.timedelta(int(row)) for row in rows]),
        comment=pl.Series([f"this is what customer {row} wrote to us" for row in rows]),
        blank=None,
        epoch=1.7e9 + rows**2,
        paid=rows % 2,
    )
    fit = oddsmith.fit(data, "y")
    assert {finding.variant: finding.columns for finding in found(fit, "column_left_out")} == {
        "identifier": ["line", "customer_id", "code"],
        "date": ["opened"],
        "free_text": ["comment"],
        "empty": ["blank"],
    }
    assert {"epoch", "paid"} <= set(fit.coefficients()["term"])
    assert oddsmith.fit(data, "y", features=["line", "age"]).coefficients()["term"][1] == "line"


def test_thousands_of_real_levels_are_not_an_identifier():
    data = loans(60_000).select("y", shop=pl.format("shop {}", pl.int_range(pl.len()).shuffle(0) % 6000))
    with pytest.raises(OddsmithError, match=r"6,000 coefficients.*shop"):
        oddsmith.fit(data, "y")


def test_a_rare_spelling_joins_its_level():
    fit = oddsmith.fit(with_row("plan", f" {PLAIN['plan'][3].upper()} "), "y")
    assert_same_table(fit.coefficients(), oddsmith.fit(PLAIN, "y").coefficients())
    assert found(fit, "spellings_merged")


def test_rare_levels_are_pooled_without_the_outcome():
    data = PLAIN.with_columns(plan=pl.Series(["x"] * 7 + ["z"] * 8 + PLAIN["plan"][15:].to_list()))
    assert found(oddsmith.fit(data, "y"), "rare_levels")[0].columns == ["plan"]
    by_hand = data.with_columns(pl.col("plan").replace({"x": "(Other)", "z": "(Other)"}))
    pooled = oddsmith.fit(data, "y", pool_rare=10)
    assert_same_table(
        pooled.coefficients(), oddsmith.fit(by_hand, "y", reference={"plan": "basic"}).coefficients()
    )
    assert pooled.predict(data).drop("notes").equals(pooled.predict(by_hand).drop("notes"))


def test_rows_without_an_outcome_or_with_few_gaps_are_left_out():
    data = with_row("y", None).with_columns(age=with_row("age", np.nan, 9)["age"])
    fit = oddsmith.fit(data, "y")
    assert_same_table(fit.coefficients(), oddsmith.fit(data.fill_nan(None).drop_nulls(), "y").coefficients())
    assert [found(fit, code)[0].values["rows"] for code in ("missing_outcome", "rows_dropped")] == [1, 1]


@pytest.mark.parametrize(("noise", "dropped"), [(0, True), (1e-11, True), (1e-7, False)])
def test_aliasing_is_decided_at_1e_minus_9(noise, dropped):
    x, z, extra = np.random.default_rng(0).normal(size=(3, len(PLAIN)))
    fit = oddsmith.fit(PLAIN.select("y", x=x, z=z, total=x + z + noise * extra), "y")
    if dropped:
        assert [(finding.columns, finding.values["repeats"]) for finding in found(fit, "aliased")] == [
            (["total"], ["x", "z"])
        ]
        assert len(fit.predict({"x": 0.0, "z": 1.0})) == 1
    else:
        oracle = sm.Logit(PLAIN["y"].to_numpy(), sm.add_constant(np.column_stack([x, z, extra]))).fit(disp=0)
        assert fit.coefficients()["z"][3] == pytest.approx(oracle.tvalues[3], rel=1e-6)


@pytest.mark.parametrize("rows", [80, 30_000])
@pytest.mark.parametrize("ties", [False, True])
def test_separation_by_a_combination(rows, ties):
    rng = np.random.default_rng(1)
    a, b, noise = rng.integers(-20, 20, (3, rows)).astype(float)
    total = a + 2 * b + (0 if ties else 0.5)
    total[:8], a[:8] = (total[:8] * (not ties)), (-2 * b[:8] if ties else a[:8])
    data = pl.DataFrame(
        {"a": a, "noise": noise, "b": b, "y": np.where(total == 0, np.arange(rows) % 2, total > 0)}
    )
    fit = oddsmith.fit(data, "y")
    (finding,) = found(fit, "separation")
    assert (finding.columns, finding.variant) == (
        ["a", "b"],
        "quasi_together" if ties else "complete_together",
    )
    assert fit.statistics()["method"] == "firth"
    with pytest.raises(OddsmithError, match="firth"):
        oddsmith.fit(data, "y", method="ml")


@pytest.mark.parametrize(
    ("features", "variant"), [(None, "quasi"), (["wt", "gear"], "quasi"), (["wt", "copy"], "complete")]
)
def test_a_named_column_is_complete_only_by_itself(features, variant):
    """Four gears go with both transmissions, though gears and weight together divide them."""
    cars = r_data("datasets", "mtcars")
    fit = oddsmith.fit(
        cars.with_columns(copy=pl.col("am") * 3) if features else cars, "am", features=features
    )
    assert found(fit, "separation")[0].variant == variant


def test_separation_in_the_reference_level():
    data = PLAIN.with_columns(y=pl.col("y") * (pl.col("plan") != "basic"))
    assert "plan = basic" in found(oddsmith.fit(data, "y"), "separation")[0].message


@pytest.mark.parametrize("wild", [1e4, 1e8, 1e12])
def test_one_wild_value_is_not_separation(wild):
    """The row is predicted perfectly, so the fit is that of the other rows."""
    data = with_row("age", wild, int(PLAIN["y"].arg_min()))
    fit = oddsmith.fit(data, "y")
    assert fit.statistics()["method"] == "ml"
    assert_same_table(fit.coefficients(), oddsmith.fit(data.filter(pl.col("age") < wild), "y").coefficients())


@pytest.mark.parametrize("multiclass", ["softmax", "ovr"])
def test_separation_among_several_classes_stops(multiclass):
    with pytest.raises(OddsmithError, match=r"separation.*Petal.Length.*ridge"):
        oddsmith.fit(r_data("datasets", "iris"), "Species", multiclass=multiclass)


def test_one_against_the_rest_is_a_binary_fit_for_each_class():
    table = oddsmith.fit(loans(), "grade", features=FEATURES, multiclass="ovr").coefficients()
    alone = oddsmith.fit(loans(), "grade", features=FEATURES, event="b", non_event=["a", "c"]).coefficients()
    assert_same_table(table.filter(pl.col("class") == "b").drop("class"), alone)


def test_class_weights_keep_the_true_event_rate():
    data = PLAIN.filter((pl.col("y") == 0) | (pl.int_range(pl.len()) % 4 == 0))
    fit = oddsmith.fit(data, "y", class_weight="balanced")
    assert fit.predict(data)["probability"].mean() == pytest.approx(data["y"].mean(), abs=1e-10)
    assert fit.statistics()["covariance"] == "HC0"


def test_the_wildest_value_is_the_one_named():
    ages = PLAIN["age"].cast(pl.Float64).scatter([0, 1], [1e20, -1e30])
    with pytest.raises(oddsmith.OddsmithError, match=r"has the value -1e\+30"):
        oddsmith.fit(PLAIN.with_columns(ages), "y")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"formula": "y = age"}, "names no outcome"),
        ({"formula": "y ~ age, plan"}, "age, plan$"),
        ({"formula": "y ~ C(plan, Treatment('pro'))"}, "reference="),
        ({"target": "y", "reference": "pro"}, "dict from columns"),
    ],
)
def test_habits_from_other_programs_are_told_what_to_write(options, words):
    with pytest.raises(oddsmith.OddsmithError, match=words):
        oddsmith.fit(loans(), **options)
