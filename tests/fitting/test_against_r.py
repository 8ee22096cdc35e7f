import polars as pl
import pytest

import oddsmith
from tests.support import GERMAN, assert_matches_r, outside_data, r_data, reference

WALD = {
    "estimate": "coef",
    "std_error": "se",
    "z": "z",
    "p_value": "p",
    "ci_low": "wald_lower",
    "ci_high": "wald_upper",
}
STATISTICS = {"log_likelihood": "loglik", "observations": "n", "parameters": "n_parameters"} | {
    name: name for name in ("aic", "bic", "deviance", "null_deviance", "df_residual")
}


def assert_same_fit(fit, case, rel=1e-8, **options):
    assert_matches_r(fit.coefficients(), case["coefficients"], WALD, rel, **options)
    for ours, theirs in STATISTICS.items():
        if theirs in case["fit"]:
            assert fit.statistics()[ours] == pytest.approx(case["fit"][theirs], rel=rel), ours


def test_german_credit():
    fit = oddsmith.fit(GERMAN, "creditability", event="bad")
    assert_same_fit(fit, reference("german_fit"))
    expected = reference("german_effects")["predictions"]
    rows = fit.predict(GERMAN).with_row_index("row", 1)
    assert_matches_r(
        rows, expected, {"probability": "probability", "ci_low": "lower", "ci_high": "upper"}, 1e-7, ["row"]
    )
    similar = [row["probability"] * (1 - row["probability"]) / row["probability_se"] ** 2 for row in expected]
    assert rows["similar_cases"][:5].to_list() == pytest.approx(similar, rel=1e-7)


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3"])
def test_robust_errors(kind):
    table = oddsmith.fit(GERMAN, "creditability", event="bad", covariance=kind).coefficients()
    assert_matches_r(
        table, reference("german_robust")["coefficients"], {"std_error": f"se_{kind.lower()}"}, 1e-8
    )


def housing(**options):
    """R's values are against the first level in the alphabet."""
    references = dict.fromkeys(["Infl", "Cont", *(["Sat"] if "multiclass" in options else [])], "High")
    data = r_data("MASS", "housing")
    return oddsmith.fit(data, "Sat", weights="Freq", weight_type="frequency", reference=references, **options)


def test_frequency_weights():
    case, classes = reference("housing_frequency_weights"), {"event": "High", "non_event": ["Low", "Medium"]}
    assert_same_fit(housing(**classes), case)
    robust = housing(covariance="HC0", **classes).coefficients()
    assert_matches_r(robust, case["coefficients"], {"std_error": "se_hc0"}, 1e-8)


def test_multinomial():
    assert_same_fit(
        housing(multiclass="softmax"), reference("housing_multinomial"), 1e-7, keys=("class", "term", "level")
    )


def test_sampling_weights():
    formula = "HI_CHOL ~ C(race) + agecat + C(RIAGENDR)"
    fit = oddsmith.fit(
        outside_data("nhanes.csv"), formula=formula, weights="WTMEC2YR", weight_type="sampling"
    )
    case = reference("nhanes_sampling_weights")["weights_only"]
    columns = {"estimate": "coef", "std_error": "se", "z": "t", "p_value": "p"}
    assert_matches_r(fit.coefficients(), case["coefficients"], columns, 1e-7)
    assert set(fit.coefficients()["df"]) == {case["df"]}
    assert fit.statistics()["aic"] is None


def test_offset():
    data, case = (
        r_data("MASS", "birthwt").with_columns(prior=-0.015 * pl.col("lwt")),
        reference("birthwt_offset"),
    )
    fit = oddsmith.fit(
        data, "low", features=["age", "race", "smoke", "ht"], categorical="race", offset="prior"
    )
    assert_same_fit(fit, case)
    assert fit.predict(data)["probability"][:20].to_list() == pytest.approx(case["fitted_first_20"], rel=1e-8)


def test_clusters():
    fit = oddsmith.fit(r_data("MASS", "bacteria"), "y", features=["trt", "week"], cluster="ID")
    columns = {"estimate": "coef", "std_error": "se_cluster_g"}
    assert_matches_r(fit.coefficients(), reference("bacteria_cluster")["coefficients"], columns, 1e-8)
    assert set(fit.coefficients()["df"]) == {49}


def test_events_out_of_trials():
    data = r_data("datasets", "esoph").with_columns(people=pl.col("ncases") + pl.col("ncontrols"))
    assert_same_fit(
        oddsmith.fit(data, "ncases", trials="people", exclude="ncontrols"), reference("esoph_grouped"), 1e-7
    )


def test_interactions():
    fit = oddsmith.fit(
        r_data("MASS", "birthwt"),
        formula="low ~ age + C(race) + smoke + ht + lwt + age:smoke + C(race):smoke",
    )
    assert_same_fit(fit, reference("birthwt_interaction_spline")["linear_model"], 1e-7)


def test_natural_spline():
    case = reference("birthwt_interaction_spline")
    spline = "spline(lwt, knots=[115, 132], boundary=[80, 250])"
    formula = f"low ~ age + C(race) + smoke + ht + age:smoke + C(race):smoke + {spline}"
    fit = oddsmith.fit(r_data("MASS", "birthwt"), formula=formula)
    assert_same_fit(
        fit,
        case | {"coefficients": [row for row in case["coefficients"] if not row["depends_on_basis"]]},
        1e-7,
    )
    for row in case["predictions"]:
        for data in (row, [row]):
            ours = fit.predict(data).row(0, named=True)
            assert [ours["probability"], ours["ci_low"], ours["ci_high"]] == pytest.approx(
                [row["probability"], row["lower"], row["upper"]], rel=1e-7
            )


def test_firth():
    fit, case = oddsmith.fit(outside_data("endometrial.csv"), "HG"), reference("endometrial_firth")
    assert_matches_r(fit.coefficients(), case["coefficients"], {"estimate": "coef", "std_error": "se"}, 1e-6)
    assert fit.statistics()["log_likelihood"] == pytest.approx(case["loglik"], rel=1e-6)
    assert fit.statistics()["penalised_log_likelihood"] == pytest.approx(case["penalised_loglik"], rel=1e-6)
    assert [finding.columns for finding in fit.findings if finding.code == "separation"] == [["NV"]]
    assert fit.predict(outside_data("endometrial.csv"))["probability"].mean() == pytest.approx(
        30 / 79, abs=1e-9
    )
