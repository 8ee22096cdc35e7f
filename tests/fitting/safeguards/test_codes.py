"""Codes among numbers are fitted apart. The right values come from statsmodels, on columns made by hand."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit

import oddsmith
from oddsmith import OddsmithError
from tests.support import DATA, command
from tests.synthetic import assert_same_table, loans

TRAPS = DATA / "traps"


def peer(outcome, *columns):
    matrix = sm.add_constant(np.column_stack(columns).astype(float))
    return sm.GLM(np.asarray(outcome), matrix, sm.families.Binomial()).fit(tol=1e-12), matrix


def row_of(table, term, level=None):
    return table.filter(pl.col("term") == term, pl.col("level").eq_missing(level)).row(0, named=True)


def finding(fit, code):
    return next(found for found in fit.findings if found.code == code)


def coded_loans(rows=1500, seed=0):
    data = loans(rows, seed)
    is_coded = pl.Series(np.random.default_rng(seed + 1).random(rows) < 0.04 + 0.1 * data["y"].to_numpy())
    return data.with_columns(age=pl.when(is_coded).then(-999).otherwise("age"))


@pytest.mark.parametrize(
    ("trap", "column", "code", "slope"),
    [
        ("sentinel-minus-999", "bmi", "-999", 0.146),
        ("sentinel-99-refused", "drinks_per_week", "99", 0.218),
        ("zero-means-missing", "blood_pressure", "0", 0.029),
        ("below-limit", "crp", "<5", None),
    ],
)
def test_the_slope_comes_from_the_real_values(trap, column, code, slope):
    data = pl.read_csv(TRAPS / f"{trap}.csv", schema_overrides={column: pl.String})
    is_code = (data[column].str.strip_suffix(".0") == code).to_numpy()
    real = data[column].cast(pl.Float64, strict=False).fill_null(0).to_numpy() * ~is_code
    right, _ = peer(data["y"], real, is_code, data.drop("y", column).to_numpy())

    fit = oddsmith.fit(TRAPS / f"{trap}.csv", "y")
    ours = row_of(fit.coefficients(), column)
    assert (ours["estimate"], ours["std_error"]) == pytest.approx((right.params[1], right.bse[1]), rel=1e-6)
    assert slope is None or ours["estimate"] == pytest.approx(slope, abs=5e-4)
    assert row_of(fit.coefficients(), column, code)["std_error"] > 0
    predicted = fit.predict(TRAPS / f"{trap}.csv")
    np.testing.assert_allclose(predicted["probability"], right.fittedvalues, atol=1e-8)
    assert set(predicted["notes"]) == {""}
    assert f"{column} = {code} ({is_code.sum()})" in finding(fit, "codes").message
    assert "nonlinear" not in [found.code for found in fit.findings]


def test_without_safeguards_a_code_is_a_number_and_is_reported(capsys, tmp_path):
    path = TRAPS / "sentinel-minus-999.csv"
    data = pl.read_csv(path)
    right, _ = peer(data["y"], data["bmi"], data["age"])
    fit = oddsmith.fit(path, "y", safeguards=False)
    assert row_of(fit.coefficients(), "bmi")["estimate"] == pytest.approx(right.params[1])
    assert finding(fit, "codes").variant == "at_face_value"
    assert command(capsys, "fit", path, "--target", "y", "--no-safeguards", "--out", tmp_path)[0] == 0
    assert oddsmith.load(tmp_path / "model.json").coefficients().equals(fit.coefficients())


def test_the_remedy_makes_the_code_a_gap():
    path = TRAPS / "zero-means-missing.csv"
    option = finding(oddsmith.fit(path, "y"), "codes").remedies[0]
    refit = oddsmith.fit(path, "y", missing="drop", **{option.keyword: option.value})
    assert refit.statistics()["rows_used"] == len(pl.read_csv(path)) - 55
    assert "codes" not in [found.code for found in refit.findings]


@pytest.mark.parametrize("term", ["spline(age, 3)", "poly(age, 2)", "log(age)"])
def test_a_curve_is_that_of_the_real_values_alone(term):
    data = coded_loans()
    real = data.filter(pl.col("age") > 0)
    fit, alone = (oddsmith.fit(rows, formula=f"y ~ {term}") for rows in (data, real))
    assert_same_table(
        fit.coefficients().filter(pl.col("level").ne_missing("-999")), alone.coefficients(), 1e-6
    )
    rate = data.filter(age=-999)["y"].mean()
    assert fit.predict({"age": -999})["probability"].item() == pytest.approx(rate)
    assert_same_table(fit.odds_ratios("iqr").head(1), alone.odds_ratios("iqr"), 1e-6)
    assert_same_table(fit.marginal_effects(), alone.marginal_effects(), 1e-6)
    np.testing.assert_allclose(
        *(model.risk_curve("age").select("value", "probability") for model in (fit, alone)), rtol=1e-6
    )


def test_an_interaction_contains_the_plain_model():
    data = coded_loans().with_columns(pro=(pl.col("plan") == "pro").cast(pl.Float64))
    age, pro = data["age"].to_numpy(), data["pro"].to_numpy()
    right, _ = peer(data["y"], age, pro, age * pro, age < 0, (age < 0) * pro)
    fit = oddsmith.fit(data, formula="y ~ age * pro")
    np.testing.assert_allclose(fit.predict(data)["probability"], right.fittedvalues, atol=1e-8)


def test_odds_ratios_take_no_step_on_a_code():
    fit = oddsmith.fit(TRAPS / "zero-means-missing.csv", "y")
    real = pl.read_csv(TRAPS / "zero-means-missing.csv").filter(pl.col("blood_pressure") > 0)[
        "blood_pressure"
    ]
    slope, code = (row_of(fit.coefficients(), "blood_pressure", level)["estimate"] for level in (None, "0"))
    assert row_of(fit.odds_ratios(), "blood_pressure")["estimate"] == pytest.approx(slope)
    assert row_of(fit.odds_ratios("sd"), "blood_pressure")["estimate"] == pytest.approx(slope * real.std())
    against_mean = row_of(fit.odds_ratios(), "blood_pressure", "0")
    assert (against_mean["estimate"], against_mean["from"]) == pytest.approx((code, real.mean()), rel=1e-3)


def test_the_report_describes_the_real_values(tmp_path):
    data = pl.read_csv(TRAPS / "sentinel-minus-999.csv")
    real = data.filter(pl.col("bmi") > 0)["bmi"]
    oddsmith.fit(data, "y").report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"{real.mean():.2f} ± {real.std():.2f}" in page
    assert "48 (4.0%)" in page


@pytest.mark.parametrize("formula", ["y ~ age + region", "y ~ spline(age, 3) * plan + log(income)"])
def test_streamed_rows_give_the_same_model(formula, tmp_path):
    # Sorted, so that most batches have no code and one has little else.
    coded_loans(9000).sort("age").write_parquet(tmp_path / "rows.parquet", row_group_size=500)
    whole = oddsmith.fit(tmp_path / "rows.parquet", formula=formula)
    streamed = oddsmith.fit(tmp_path / "rows.parquet", formula=formula, memory="200kB")
    assert finding(streamed, "streamed")
    assert finding(streamed, "codes") == finding(whole, "codes")
    assert_same_table(streamed.coefficients(), whole.coefficients(), 1e-7)


def test_a_code_is_never_imputed():
    data = coded_loans().with_columns(age=pl.when(pl.col("count") > 1).then("age")).drop("count")
    fit = oddsmith.fit(data, "y", features=["age", "region"], imputations=3)
    for completed in fit._state.fitted.imputed:
        assert (completed.sample.columns["age"] == -999).sum() == (data["age"] == -999).sum()


def bureau(rows=4000, seed=0):
    """A fifth have no record, which is -9 in every bureau column."""
    rng = np.random.default_rng(seed)
    unknown, values = rng.random(rows) < 0.2, rng.integers(0, 60, (5, rows))
    log_odds = np.where(unknown, 0.2, -2 + 0.025 * (values - 30).sum(axis=0))
    columns = {f"b{place}": np.where(unknown, -9, column) for place, column in enumerate(values)}
    income = rng.normal(size=rows)
    return pl.DataFrame(columns | {"income": income, "y": rng.random(rows) < expit(log_odds - 0.5 * income)})


def test_one_code_in_many_columns_has_one_coefficient():
    data = bureau()
    right, _ = peer(data["y"], data.drop("y").to_numpy(), data["b0"] == -9)
    fit = oddsmith.fit(data, "y")
    assert fit.coefficients().filter(level="-9")["term"].to_list() == ["b0"]
    np.testing.assert_allclose(fit.predict(data)["probability"], right.fittedvalues, atol=1e-8)
    assert finding(fit, "shared_rows").columns == ["b1", "b2", "b3", "b4"]
    assert "aliased" not in [found.code for found in fit.findings]
    alone = oddsmith.fit(data.filter(pl.col("b0") >= 0), "y", features="b3")
    crude = row_of(fit.crude_odds_ratios(), "b3")["crude_odds_ratio"]
    assert crude == pytest.approx(row_of(alone.odds_ratios(), "b3")["odds_ratio"])


def test_a_code_that_is_a_level_of_a_later_column_leaves_that_column_in():
    data = bureau().select(
        "b0", "y", record=pl.when(pl.col("b0") < 0).then(pl.lit("no")).otherwise(pl.lit("yes"))
    )
    table = oddsmith.fit(data, "y").coefficients()
    assert table.select("term", "level").rows()[1:] == [("b0", None), ("record", "yes")]


@pytest.mark.parametrize("unknown", [-9, None])
@pytest.mark.parametrize("select", [None, "aic"])
def test_a_scorecard_counts_no_record_once(unknown, select):
    data = bureau()
    is_unknown = data["b0"] == -9
    data = data.with_columns(pl.col("^b.$").replace(-9, unknown))
    card = oddsmith.scorecard(data, "y", select=select)
    assert card.predict(data.filter(is_unknown))["probability"].mean() == pytest.approx(
        data.filter(is_unknown)["y"].mean(), abs=1e-6
    )
    points = card.points().filter(pl.col("kind").is_in(["special", "missing"]))
    assert (len(points), (points["points"] != 0).sum()) == (5, 1)
    # Each column's evidence is worth about its face value, as it is among the rows that have a record.
    assert card.coefficients().filter(pl.col("term").str.starts_with("b"))["estimate"].min() > 0.8


def test_a_scorecard_gives_a_code_its_own_bin():
    data = pl.read_csv(TRAPS / "card-undeclared-special.csv")
    card = oddsmith.scorecard(data, "y")
    own = card.bins().filter(term="bureau_score", bin="-999").row(0, named=True)
    assert (own["cases"], own["events"]) == (96, data.filter(bureau_score=-999)["y"].sum())
    coded, low = (
        card.predict({"bureau_score": score, "utilisation": 0.4})["score"].item() for score in (-999, 410)
    )
    assert coded - low == pytest.approx(70, abs=15)


@pytest.mark.parametrize("build", [oddsmith.fit, oddsmith.scorecard])
@pytest.mark.parametrize("code", [-999, -1, 999])
def test_a_new_code_is_as_an_unseen_level(build, code, tmp_path):
    data = loans(1500)
    build(data, "y", features=["age", "region"]).save(tmp_path / "model.json")
    model, row = oddsmith.load(tmp_path / "model.json"), {"age": code, "region": "east"}
    for rows in (row, pl.DataFrame([row, row])):
        with pytest.raises(OddsmithError, match=f'"age" has the value {code} .*looks like a code'):
            model.predict(rows)
    assert model.predict(row, unseen="null")["probability"].item() is None
    assert model.explain(row, unseen="average").filter(term="age")["contribution"].item() == 0
    plain = build(data, "y", features=["age", "region"], safeguards=False)
    assert plain.predict(row)["probability"].item() > 0


def test_reasons_name_the_code_and_a_number_past_a_limit_counts_as_it():
    fit = oddsmith.fit(TRAPS / "below-limit.csv", "y")
    rows = pl.DataFrame({"age": [50] * 4, "crp": ["<5", "3", "0", "5"]})
    typed, lower, zero, measured = fit.predict(rows)["probability"]
    assert typed == lower == zero == fit.predict({"age": 50, "crp": 3.0})["probability"].item() != measured
    assert fit.reasons(rows)["reason_1"][0].startswith("crp = <5: ")


@pytest.mark.parametrize("build", [oddsmith.fit, oddsmith.scorecard])
@pytest.mark.parametrize("trained_as", [pl.Float32, pl.Float64])
def test_a_code_is_the_same_in_either_precision(build, trained_as):
    single = coded_loans().select("y", pl.col("age").replace(-999, 999.9).cast(pl.Float32))
    fit, rate = build(single.cast({"age": trained_as}), "y"), single.filter(pl.col("age") > 999)["y"].mean()
    assert "age = 999.9 (" in finding(fit, "codes").message
    widened = float(np.float32(999.9))
    for rows in ({"age": 999.9}, {"age": widened}, pl.DataFrame({"age": [widened]}).cast(pl.Float32)):
        assert fit.predict(rows)["probability"].item() == pytest.approx(rate)


@pytest.mark.parametrize("order", [["b0", "b1"], ["b1", "b0"]])
def test_a_shared_code_in_only_some_columns_is_as_an_unseen_level(order):
    fit = oddsmith.fit(bureau(), "y", features=order)
    for row in ({"b0": 30, "b1": -9}, {"b0": -9, "b1": 30}):
        with pytest.raises(OddsmithError, match="never had beside this value"):
            fit.predict(row)
        parts = fit.explain(row, unseen="average")
        assert parts.filter(term=min(row, key=row.get))["contribution"].item() == 0


def test_a_scorecard_tells_apart_rows_that_lack_only_one_record():
    data = bureau(8000)
    lacks_one = pl.Series(np.arange(8000) % 70 == 0) & (data["b0"] >= 0)
    data = data.with_columns(
        b1=pl.when(lacks_one).then(-9).otherwise("b1"), y=pl.col("y") | (lacks_one & (pl.col("b2") > 5))
    )
    predicted = oddsmith.scorecard(data, "y").predict(data.filter(lacks_one))["probability"]
    assert predicted.mean() == pytest.approx(data.filter(lacks_one)["y"].mean(), abs=0.01)


def test_a_logarithm_beside_a_batch_of_nothing_but_the_code(tmp_path):
    coded_loans(9000).sort("age").write_parquet(tmp_path / "rows.parquet", row_group_size=200)
    fits = [
        oddsmith.fit(tmp_path / "rows.parquet", formula="y ~ log(age)", memory=size)
        for size in (None, "20kB")
    ]
    assert_same_table(*(fit.coefficients() for fit in fits), 1e-7)


def test_a_stricter_limit_is_within_the_known_one_unless_training_has_both(tmp_path):
    fit = oddsmith.fit(TRAPS / "below-limit.csv", "y")
    assert fit.predict({"age": 50, "crp": "<3"}).equals(fit.predict({"age": 50, "crp": "<5"}))
    with pytest.raises(OddsmithError, match="<10"):
        fit.predict({"age": 50, "crp": "<10"})
    data = pl.read_csv(TRAPS / "below-limit.csv", infer_schema=False)
    pl.concat([data] * 9 + [data.with_columns(pl.col("crp").replace("<5", "<3"))]).write_csv(
        tmp_path / "both.csv"
    )
    for memory in (None, "30kB"):
        levels = oddsmith.fit(tmp_path / "both.csv", "y", memory=memory).coefficients()["level"]
        assert levels.drop_nulls().to_list() == ["<3", "<5"]


def test_a_blank_beside_a_shared_code_is_only_a_gap():
    data = bureau()
    is_blank = pl.row_index().is_in([data["b0"].arg_min(), data["b0"].arg_max()])
    data = data.with_columns(pl.when(~is_blank).then("b0").alias("b0"))
    assert oddsmith.fit(data, "y").predict(data)["probability"].null_count() == 0


def test_a_code_that_is_declared_missing_in_one_column():
    path = TRAPS / "missing-code-per-column.csv"
    fit = oddsmith.fit(path, "y", missing_values={"blood_pressure": [0]})
    # Imputation moves the slope of the complete rows by a small part of its standard error of 0.008.
    assert row_of(fit.coefficients(), "blood_pressure")["estimate"] == pytest.approx(0.029, abs=0.0015)
    assert fit.statistics()["rows_used"] == len(pl.read_csv(path))
