import numpy as np
import polars as pl
import pytest

import oddsmith
from oddsmith.inference.pooling import rubin
from tests.support import assert_matches_r, outside_data, r_data, reference

OTHERS = "low ~ age + C(race) + smoke + ht + age:smoke + C(race):smoke"
SPLINE = f"{OTHERS} + spline(lwt, knots=[115, 132], boundary=[80, 250])"


def assert_profile(table, rows):
    by_name = {
        (row["term"], row["level"]): (row["ci_low"], row["ci_high"]) for row in table.iter_rows(named=True)
    }
    assert rows
    for row in rows:
        assert by_name[row["term"], row["level"]] == pytest.approx(
            (row["profile_lower"], row["profile_upper"]), abs=1e-7
        )


def assert_type_two(fit, rows):
    for test in ("lr", "wald"):
        columns = {"df": "df", "statistic": f"{test}_chisq", "p_value": f"{test}_p"}
        assert_matches_r(fit.term_tests(test), rows, columns, 1e-7, ["term"])


def test_german_profile_and_tests(german):
    case = reference("german_fit")
    assert_profile(german.coefficients(interval="profile"), case["coefficients"])
    assert_type_two(german, reference("german_term_tests")["type2"])
    whole = german.model_test().row(0, named=True)
    assert (whole["test"], whole["df"]) == ("lr", 48)
    assert whole["statistic"] == pytest.approx(
        case["fit"]["null_deviance"] - case["fit"]["deviance"], rel=1e-9
    )


def test_german_marginal_effects(german):
    columns = {
        "estimate": "ame",
        "std_error": "se",
        "p_value": "p",
        "ci_low": "wald_lower",
        "ci_high": "wald_upper",
    }
    # R's figure for the one number with two values is its slope, where ours is the difference.
    rows = reference("german_effects")["average_marginal_effects"]
    rows = [row for row in rows if not row["term"].startswith("number_of_people")]
    assert_matches_r(german.marginal_effects(), rows, columns, 1e-7)


def test_spline_and_interactions(birthwt):
    case = reference("birthwt_interaction_spline")
    curved, straight = oddsmith.fit(birthwt, formula=SPLINE), oddsmith.fit(birthwt, formula=f"{OTHERS} + lwt")
    assert_profile(
        curved.coefficients(interval="profile"),
        [row for row in case["coefficients"] if not row["depends_on_basis"]],
    )
    assert_type_two(curved, case["type2"])
    assert_type_two(straight, case["linear_model"]["type2"])
    expected = (
        "lwt",
        "lr",
        pytest.approx(case["nonlinearity"]["lr_chisq"], rel=1e-7),
        2,
        None,
        pytest.approx(case["nonlinearity"]["p"], rel=1e-6),
    )
    for table in (
        curved.compare(straight),
        straight.compare(curved),
        straight.compare(SPLINE),
        curved.compare(f"{OTHERS} + lwt"),
    ):
        assert table.row(0)[:6] == expected


def test_risk_curve_and_odds_ratio_on_a_spline(birthwt):
    fit, rows = oddsmith.fit(birthwt, formula=SPLINE), reference("birthwt_interaction_spline")["predictions"]
    at = {"age": 25, "race": 1, "smoke": 1, "ht": 0}
    curve = fit.risk_curve("lwt", at=at, points=18).with_columns(lwt=pl.col("value"))
    inside = [row for row in rows if 80 <= row["lwt"] <= 250]
    assert_matches_r(
        curve, inside, {"probability": "probability", "ci_low": "lower", "ci_high": "upper"}, 1e-7, ["lwt"]
    )
    link = {row["lwt"]: row["link"] for row in rows}
    ratio = fit.odds_ratios({"lwt": 50}, columns="lwt", at={"lwt": 100})
    assert ratio.select("step", "from", "estimate").row(0) == pytest.approx(
        (50, 100, link[150] - link[100]), rel=1e-7
    )


def test_events_out_of_trials():
    data = r_data("datasets", "esoph").with_columns(people=pl.col("ncases") + pl.col("ncontrols"))
    fit, case = oddsmith.fit(data, "ncases", trials="people", exclude="ncontrols"), reference("esoph_grouped")
    assert_profile(fit.coefficients(interval="profile"), case["coefficients"])
    assert_type_two(fit, case["type2"])


def test_firth_profile_is_the_default():
    fit, rows = (
        oddsmith.fit(outside_data("endometrial.csv"), "HG"),
        reference("endometrial_firth")["coefficients"],
    )
    columns = {"ci_low": "profile_lower", "ci_high": "profile_upper", "p_value": "lr_p"}
    assert_matches_r(fit.coefficients(), rows, columns, 1e-6)
    assert_matches_r(fit.odds_ratios(), rows[1:], columns, 1e-6)
    assert fit.term_tests()["p_value"].to_list() == pytest.approx([row["lr_p"] for row in rows[1:]], rel=1e-5)
    assert_matches_r(fit.coefficients(interval="wald"), rows, {"ci_low": "wald_lower", "p_value": "p"}, 1e-6)


def test_imputation_agrees_with_mice():
    data, case = r_data("modeldata", "credit_data"), reference("credit_mice")
    fit = oddsmith.fit(data, "Status", event="bad")
    by_name = {(row["term"], row["level"]): row for row in fit.coefficients().iter_rows(named=True)}
    for row in case["coefficients"]:
        pooled = by_name[row["term"], row["level"]]
        assert pooled["estimate"] == pytest.approx(row["coef"], abs=0.5 * row["se"]), row["term"]
        assert pooled["std_error"] == pytest.approx(row["se"], rel=0.2), row["term"]
    assert (fit.statistics()["rows_used"], fit.statistics()["imputations"]) == (4454, 20)
    complete = oddsmith.fit(data, "Status", event="bad", missing="drop").coefficients()
    assert_matches_r(
        complete, case["complete_case"]["coefficients"], {"estimate": "coef", "std_error": "se"}, 1e-8
    )


@pytest.mark.parametrize("case", reference("rubin_pooling")["examples"])
def test_rubins_rules(case):
    pooled = rubin(
        np.array(case["estimates"])[:, None], np.array(case["variances"])[:, None], case["df_complete"]
    )
    assert np.ravel(pooled) == pytest.approx(
        [case["total"], case["df_barnard_rubin"], case["fmi"]], rel=1e-10
    )
