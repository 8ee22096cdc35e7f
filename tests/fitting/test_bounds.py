import numpy as np
import polars as pl
import pytest

import oddsmith
from oddsmith import OddsmithError, Penalty
from oddsmith.fitting import penalised
from tests.limits import BOUNDS, COLUMNS, FACTORS, FREE, HELD, SHARES, R, credit
from tests.support import GERMAN, command
from tests.synthetic import loans

DATA = credit()


def fitted(data=DATA, **options):
    return oddsmith.fit(data, **{"target": "y", "features": COLUMNS, "bounds": BOUNDS} | options)


@pytest.mark.parametrize("memory", [None, "60kB"])
def test_bounds_agree_with_glmnet_and_the_free_errors_with_glm(memory, tmp_path):
    DATA.write_parquet(tmp_path / "rows.parquet")
    fitted(tmp_path / "rows.parquet", memory=memory).save(tmp_path / "model.json")
    table = oddsmith.load(tmp_path / "model.json").coefficients()
    np.testing.assert_allclose(table["estimate"], R["bounded"], rtol=1e-5)
    np.testing.assert_allclose(table["std_error"][FREE], R["free_errors"], rtol=1e-6)
    assert table["estimate"][HELD].to_list() == [0.02, 0.0]
    assert table["p_value"].is_null().arg_true().to_list() == HELD


def test_with_an_offset():
    np.testing.assert_allclose(
        fitted(offset="prior").coefficients()["estimate"], R["bounded_offset"], rtol=1e-5
    )


@pytest.mark.parametrize("options", [{}, {"missing": "impute", "imputations": 3}, {"covariance": "HC1"}])
def test_nothing_tests_a_coefficient_on_its_bound(options):
    gappy = DATA.with_columns(credit_amount=pl.when(pl.int_range(1000) % 10 > 0).then("credit_amount"))
    fit = fitted(gappy if "missing" in options else DATA, **options)
    held = ["duration_in_month", "age_in_years"]
    assert next(finding for finding in fit.findings if finding.code == "on_bound").columns == held
    assert "aliased" not in [finding.code for finding in fit.findings]
    for effects in (fit.odds_ratios(), fit.marginal_effects()):
        assert effects.filter(pl.col("p_value").is_null())["term"].to_list() == held
    assert set(fit.term_tests()["term"]) == set(COLUMNS) - set(held)
    assert not set(fit.diagnostics().linearity["term"]) & set(held)
    assert fit.model_test()["df"].item() == 3
    with pytest.raises(OddsmithError, match="on its bound"):
        fit.compare(". - credit_amount")


def test_bounds_that_do_not_bind_change_nothing():
    loose, plain = fitted(bounds={"age_in_years": "-"}), fitted(bounds=None)
    assert loose.coefficients(interval="profile").equals(plain.coefficients(interval="profile"))


@pytest.mark.parametrize("kind", SHARES)
@pytest.mark.parametrize(("case", "bounds"), [("factors", None), ("factors_bounded", BOUNDS)])
def test_penalty_factors_agree_with_glmnet(kind, case, bounds):
    fit = fitted(penalty=Penalty(kind, 0.01), penalty_factors=FACTORS, bounds=bounds)
    np.testing.assert_allclose(fit.coefficients()["estimate"], R[case][kind], rtol=1e-5)


def test_a_level_overrules_its_term_and_a_codes_indicator_is_left_free():
    data = pl.read_csv(GERMAN).with_columns(
        age_in_years=pl.when(
            (pl.int_range(1000) % 5 == 0) & (pl.col("creditability") == "good")
            | (pl.int_range(1000) % 50 == 1)
        )
        .then(-999)
        .otherwise("age_in_years")
    )
    bounds = {"housing[rent]": (2, 2), "housing": (-0.1, 0.1), "age_in_years": "+"}
    options = {"event": "bad", "features": ["housing", "age_in_years"], "reference": {"housing": "own"}}
    table = oddsmith.fit(data, "creditability", bounds=bounds, **options).coefficients()
    estimates = {
        (term, level): value for term, level, value in table.select("term", "level", "estimate").rows()
    }
    assert (estimates["housing", "rent"], estimates["housing", "for free"]) == (2, 0.1)
    assert estimates["age_in_years", None] >= 0 > estimates["age_in_years", "-999"]


def test_a_repeated_column_takes_what_its_twin_cannot():
    data, pair = DATA.with_columns(twin="duration_in_month"), ["duration_in_month", "twin"]
    whole = fitted(features=pair[0], bounds=None).coefficients()["estimate"][1]
    estimates = fitted(data, features=pair, bounds=dict.fromkeys(pair, (0, 0.03))).coefficients()["estimate"]
    assert estimates[1:].to_list() == pytest.approx([0.03, whole - 0.03])


def test_separation_stops_at_a_bound_or_is_refused():
    data = DATA.with_columns(tell=pl.col("y") * (pl.int_range(1000) % 9 == 0))
    assert fitted(data, features="tell", bounds={"tell": (None, 3)}).coefficients()["estimate"][1] == 3
    with pytest.raises(OddsmithError, match='penalty="ridge"'):
        fitted(data, features="tell", bounds={"tell": "+"})
    with pytest.raises(OddsmithError, match="spares tell"):
        fitted(data, features=["tell", *COLUMNS], penalty=Penalty("ridge", 0.1), penalty_factors={"tell": 0})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"bounds": {"age": "+"}}, 'no term "age"'),
        ({"bounds": {"age_in_years[old]": "+"}}, "no coefficient"),
        ({"bounds": {"age_in_years": (1, 0)}}, "a lower and an upper"),
        (
            {"bounds": {"age_in_years": "+"}, "formula": "y ~ spline(age_in_years, 3)", "features": None},
            "curve",
        ),
        ({"method": "firth"}, "takes no bounds"),
        ({"select": "aic"}, "does not keep to bounds"),
        ({"multiclass": "softmax"}, "two classes"),
        ({"penalty_factors": FACTORS}, "there is none"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(OddsmithError, match=words):
        fitted(**options)


def test_the_flags_and_the_report(capsys, tmp_path):
    DATA.select(*COLUMNS, "y").write_csv(tmp_path / "rows.csv")
    flags = (
        "--bounds",
        "duration_in_month=,0.02",
        "age_in_years=+",
        "--target",
        "y",
        "--folds",
        3,
        "--repeats",
        1,
    )
    assert command(capsys, "fit", tmp_path / "rows.csv", *flags, "--out", tmp_path / "out")[0] == 0
    table = oddsmith.load(tmp_path / "out" / "model.json").coefficients()
    np.testing.assert_allclose(table["estimate"], R["bounded"], rtol=1e-5)
    assert "kept within given bounds" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("penalty", [None, Penalty("ridge", 1e-4)])
def test_a_bound_that_holds_in_only_some_imputed_sets_gives_no_error(penalty):
    gappy = loans().with_columns(age=pl.when(pl.row_index() % 5 > 0).then("age"))
    options = {"features": ["age", "plan"], "imputations": 6, "penalty": penalty}
    free = oddsmith.fit(gappy, "y", **options).coefficients()["estimate"][1]
    for bound in ((None, free), (free, None)):  # One of them spares the first set.
        fit = oddsmith.fit(gappy, "y", bounds={"age": bound}, **options)
        age = fit.coefficients().row(1, named=True)
        assert age["estimate"] != pytest.approx(free) and age["std_error"] is None
        findings = {finding.code: finding.columns for finding in fit.findings}
        assert findings["on_bound"] == ["age"] and "posterior_intervals" not in findings


def test_a_held_indicator_is_not_taken_for_a_repeat():
    data = loans().with_columns(plan=pl.when(pl.row_index() % 5 > 0).then("plan"), twice=2 * pl.col("age"))
    options = {"features": ["age", "twice", "plan"], "missing": "indicator"}
    table = oddsmith.fit(data, "y", bounds={"plan[(Missing)]": (1, 1)}, **options).coefficients()
    assert table.filter(level="(Missing)")["estimate"].to_list() == [1]


def test_a_streamed_model_too_wide_for_a_shared_hessian(monkeypatch):
    monkeypatch.setattr(penalised, "WIDEST_LASSO_HESSIAN", 2)
    table = fitted(DATA.lazy(), memory="60kB").coefficients()
    np.testing.assert_allclose(table["estimate"], R["bounded"], rtol=1e-5)
