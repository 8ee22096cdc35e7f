"""Gaps that tell, gaps that cannot be filled, indicators of gaps and auxiliary columns."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

import oddsmith
from oddsmith import OddsmithError
from tests.support import DATA, outside_data, r_data
from tests.synthetic import assert_same_table, loans

TELLING = DATA / "traps" / "informative-missing.csv"


def codes(fit):
    return [finding.code for finding in fit.findings]


def auc(fit):
    return fit.validate(folds=5, repeats=1).metrics.filter(metric="auc")["estimate"].item()


def peer(outcome, *columns):
    matrix = sm.add_constant(np.column_stack(columns).astype(float))
    return sm.GLM(np.asarray(outcome), matrix, sm.families.Binomial()).fit(tol=1e-12)


def with_blanks(data, column, is_blank):
    return data.with_columns(pl.when(~pl.Series(is_blank)).then(column).alias(column))


def assert_scored_at_their_rate(model, data, column, target="y"):
    scored = data.with_columns(model.predict(data)["probability"])
    for _, rate, predicted in (
        scored.group_by(pl.col(column).is_null()).agg(pl.mean(target, "probability")).rows()
    ):
        assert predicted == pytest.approx(rate, abs=0.01)


def test_blank_rows_score_at_their_own_rate(tmp_path):
    data, fit = pl.read_csv(TELLING), oddsmith.fit(TELLING, "y")
    fit.save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    assert_scored_at_their_rate(model, data, "debt_ratio")
    assert auc(fit) == pytest.approx(0.85, abs=0.015)
    blank = data.filter(pl.col("debt_ratio").is_null()).head(1)
    assert model.reasons(blank, toward="event")["reason_1"].item().startswith("debt_ratio = (missing)")
    assert model.explain(blank)["contribution"].sum() == pytest.approx(
        logit(model.predict(blank)["probability"][0])
    )
    whole = data.drop_nulls().head(1)
    for name in ("probability", "ci_low"):
        assert model.predict(whole.row(0, named=True))[name].item() == pytest.approx(
            model.predict(whole)[name].item()
        )


def test_the_table_and_the_effects_stay_those_of_the_imputation():
    fit, plain = (oddsmith.fit(TELLING, "y", imputations=3, safeguards=choice) for choice in (True, False))
    assert fit.coefficients().equals(plain.coefficients())
    assert fit.marginal_effects().equals(plain.marginal_effects())
    assert fit.risk_curve("income").equals(plain.risk_curve("income"))
    assert next(found for found in plain.findings if found.code == "telling_blanks").variant == "as_average"
    assert (
        plain.predict(pl.read_csv(TELLING).filter(pl.col("debt_ratio").is_null()))["probability"].mean() < 0.3
    )


def test_blanks_at_random_add_nothing():
    data = with_blanks(loans(1500), "age", np.random.default_rng(1).random(1500) < 0.2)
    assert "telling_blanks" not in codes(oddsmith.fit(data, "y", features=["age", "region"], imputations=2))


def test_a_few_telling_blanks_count_though_their_rows_were_left_out():
    data = loans(6000)
    data = with_blanks(
        data, "age", np.random.default_rng(1).random(6000) < 0.002 + 0.03 * data["y"].to_numpy()
    )
    fit = oddsmith.fit(data, "y", features=["age", "region"])
    assert "rows_dropped" in codes(fit)
    assert_scored_at_their_rate(fit, data, "age")


@pytest.mark.parametrize(
    "options",
    [{"multiclass": "softmax"}, {"multiclass": "ovr"}, {"penalty": "ridge", "multiclass": "softmax"}],
)
def test_with_several_classes(options):
    data = loans(2000)
    is_blank = np.random.default_rng(1).random(2000) < np.where(data["grade"] == "c", 0.5, 0.1)
    data = with_blanks(data, "age", is_blank)
    fit = oddsmith.fit(data, "grade", features=["age", "region"], imputations=2, **options)
    blank = data.filter(is_blank)
    assert fit.predict(blank)["probability_c"].mean() == pytest.approx(
        (blank["grade"] == "c").mean(), abs=0.02
    )


def test_hmeq():
    data = oddsmith.read(outside_data("hmeq.csv.gz"))
    fit = oddsmith.fit(data, "BAD", imputations=3)
    assert auc(fit) >= 0.90
    for column in ("DEBTINC", "VALUE"):
        assert_scored_at_their_rate(fit, data, column, "BAD")


def test_an_indicator_for_each_columns_gaps(tmp_path):
    rng = np.random.default_rng(0)
    data = with_blanks(
        with_blanks(loans(6000), "age", rng.random(6000) < 0.2), "plan", rng.random(6000) < 0.02
    )
    plans = [(data["plan"].fill_null("") == plan).to_numpy() for plan in ("plus", "pro", "")]
    right = peer(data["y"], data["age"].fill_null(0), data["age"].is_null(), *plans)
    data.write_parquet(tmp_path / "rows.parquet", row_group_size=500)
    for memory in (None, "200kB"):
        options = {"features": ["age", "plan"], "missing": "indicator", "memory": memory}
        fit = oddsmith.fit(tmp_path / "rows.parquet", "y", **options)
        assert ("streamed" in codes(fit)) == bool(memory)
        table = fit.coefficients()
        assert table["level"].to_list() == [None, None, "(Missing)", "plus", "pro", "(Missing)"]
        np.testing.assert_allclose(table["std_error"][[1, 3, 4, 5]], right.bse[[1, 3, 4, 5]], rtol=1e-6)
        np.testing.assert_allclose(fit.predict(data)["probability"], right.fittedvalues, atol=1e-8)
        assert set(fit.predict(data)["notes"]) == {""}


@pytest.mark.parametrize("features", [["pregnancies", "age", "sex"], ["pregnancies", "age"]])
def test_pregnancies_are_not_imputed_for_men(features):
    data = r_data("causaldata", "nhefs")
    known = data["pregnancies"].is_not_null()
    right = peer(data["death"], data["pregnancies"].fill_null(0), known, data.select(features[1:]).to_numpy())
    fit = oddsmith.fit(data, "death", features=features)
    assert "imputed" not in codes(fit)
    assert fit.coefficients().row(1)[2:4] == pytest.approx((right.params[1], right.bse[1]), rel=1e-6)
    assert (
        "pregnancies (sex = 0)"
        in next(found for found in fit.findings if found.code == "structural_gaps").message
    )


@pytest.mark.parametrize("column", ["age", "region"])
def test_a_column_that_is_blank_for_exactly_one_level(column):
    data = loans(1500)
    data = with_blanks(data, column, data["plan"] == "pro")
    fit = oddsmith.fit(data, "y", features=[column, "plan"])
    others = oddsmith.fit(data.drop_nulls(), "y", features=[column, "plan"])
    assert_same_table(
        fit.coefficients().filter(pl.col("level").ne_missing("pro")), others.coefficients(), 1e-6
    )
    assert fit.coefficients().filter(level="pro").height == 1
    assert_scored_at_their_rate(fit, data, column)
    assert "aliased" not in codes(fit)


def test_an_auxiliary_column_informs_the_imputation_and_is_not_in_the_model():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    whole = pl.DataFrame({"x": x, "proxy": x + rng.normal(0, 0.05, 3000), "y": rng.random(3000) < expit(x)})
    data = with_blanks(with_blanks(whole, "x", rng.random(3000) < 0.6), "proxy", rng.random(3000) < 0.02)
    right = peer(whole["y"], x)
    fit, alone = oddsmith.fit(data, "y", auxiliary="proxy"), oddsmith.fit(data, "y", features="x")
    assert fit.coefficients()["term"].to_list() == ["(Intercept)", "x"]
    assert fit.coefficients().row(1)[2:4] == pytest.approx((right.params[1], right.bse[1]), rel=0.04)
    assert alone.coefficients()["std_error"][1] > 1.25 * right.bse[1]
    assert fit.predict({"x": 1.0}).height == 1
    assert auc(fit) > 0.6


def test_a_predictor_cannot_be_auxiliary():
    with pytest.raises(OddsmithError, match="the model itself uses it"):
        oddsmith.fit(loans(), "y", features=["age"], auxiliary="age")


def test_a_stray_value_does_not_make_a_level_imputed():
    data = loans(1500)
    is_blank = (data["plan"] == "pro").to_numpy().copy()
    is_blank[np.flatnonzero(is_blank)[:2]] = False
    found = codes(oddsmith.fit(with_blanks(data, "age", is_blank), "y", features=["age", "plan"]))
    assert ("structural_gaps" in found, "imputed" in found) == (True, False)


def test_a_small_level_is_not_lost_for_its_gaps(tmp_path):
    data = loans(9000).with_columns(
        sex=pl.when(pl.row_index() % 35 == 0).then(pl.lit("m")).otherwise(pl.lit("f"))
    )
    with_blanks(data, "age", data["sex"] == "m").write_parquet(tmp_path / "rows.parquet", row_group_size=500)
    fit = oddsmith.fit(tmp_path / "rows.parquet", "y", features=["age", "sex"])
    assert fit.predict({"age": None, "sex": "m"})["probability"].item() == pytest.approx(
        data.filter(sex="m")["y"].mean()
    )
    with pytest.raises(OddsmithError, match=r"age \(sex = m\).*indicator"):
        oddsmith.fit(tmp_path / "rows.parquet", "y", features=["age", "sex"], memory="200kB")


@pytest.mark.parametrize("select", ["aic", "lasso"])
def test_selection_keeps_a_column_whose_blanks_alone_tell(select):
    rng = np.random.default_rng(0)
    (x, z), is_blank = rng.normal(size=(2, 3000)), rng.random(3000) < 0.2
    data = pl.DataFrame({"x": x, "z": z, "y": rng.random(3000) < expit(-2 + 3 * is_blank + 0.7 * z)})
    data = with_blanks(data, "x", is_blank)
    assert_scored_at_their_rate(oddsmith.fit(data, "y", select=select, imputations=5), data, "x")
