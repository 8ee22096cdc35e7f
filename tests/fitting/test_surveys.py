import numpy as np
import polars as pl
import pytest

import oddsmith
from oddsmith import OddsmithError
from tests.design_data import design_data
from tests.support import reference

R = reference("designs")
STRATIFIED = {"weights": "weight", "strata": "stratum"}
SCHOOLS = {"formula": "y ~ gender + gcsescore", "cluster": "psu"}
CASES = {
    "election": ("election", {"formula": "y ~ gender + urban + importance", "fpc": "population"}),
    "election_women": (
        "election",
        {"formula": "y ~ urban + importance", "fpc": "population", "subpopulation": "inside"},
    ),
    "schools": ("schools", SCHOOLS | {"fpc": "population"}),
    "schools_top": ("schools", SCHOOLS | {"subpopulation": "inside"}),
    "nhanes": ("nhanes", {"formula": "y ~ agecat + RIAGENDR", "cluster": "psu"}),
    "nhanes_older": (
        "nhanes",
        {"formula": "y ~ RIAGENDR + race", "cluster": "psu", "subpopulation": "inside"},
    ),
}


def assert_equals_r(fit, case):
    table, expected = fit.coefficients(), R[case]
    np.testing.assert_allclose(table["estimate"], expected["estimate"], rtol=1e-8)
    np.testing.assert_allclose(table["std_error"], expected["std_error"], rtol=1e-7)
    assert set(table["df"]) == {expected["df"]} == {fit.statistics()["design_df"]}


@pytest.mark.parametrize("memory", [None, "50kB"], ids=["in_memory", "streamed"])
@pytest.mark.parametrize("case", CASES)
def test_equals_svyglm(case, memory, tmp_path):
    name, options = CASES[case]
    design_data(name).sample(fraction=1, shuffle=True, seed=0).write_parquet(tmp_path / "rows.parquet")
    fit = oddsmith.fit(tmp_path / "rows.parquet", memory=memory, **STRATIFIED, **options)
    assert_equals_r(fit, case)
    assert (fit.validation.method == "holdout") == bool(memory)


def test_an_ordinal_survey_equals_svyolr():
    """Its optimiser and its Hessian are good to about four digits, and it lists the thresholds last."""
    options = CASES["schools"][1] | {"formula": "grade ~ gender + gcsescore", "multiclass": "ordinal"}
    table = oddsmith.fit(design_data("schools"), **STRATIFIED, **options).coefficients()
    for name in ("estimate", "std_error"):
        np.testing.assert_allclose(np.roll(table[name], 2), R["schools_graded"][name], rtol=2e-4)


def test_a_sampling_fraction_is_as_good_as_a_population_size():
    data = design_data("schools").with_columns(population=1 / pl.col("weight"))
    assert_equals_r(oddsmith.fit(data, **STRATIFIED, **CASES["schools"][1]), "schools")


def test_rows_outside_the_subpopulation_need_no_values():
    blank = pl.when(pl.col("inside") == 1).then(pl.col("weight", "gcsescore", "y", "inside")).name.keep()
    fit = oddsmith.fit(design_data("schools").with_columns(blank), **STRATIFIED, **CASES["schools_top"][1])
    assert_equals_r(fit, "schools_top")
    assert {"outside_subpopulation", "lonely_units"} <= {found.code for found in fit.findings}
    assert fit.evaluate(design_data("schools")).rows == design_data("schools")["inside"].sum()


def test_joint_tests_are_on_the_designs_degrees_of_freedom():
    test = oddsmith.fit(design_data("schools"), **STRATIFIED, **CASES["schools"][1]).model_test()
    assert test.select("test", "df", "residual_df").row(0) == ("wald_f", 2, R["schools"]["df"] - 1)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"replicate_weights": ["a", "b"]}, "Replicate weights"),
        ({}, {"weights": ["weight", "population"]}, "Replicate weights"),
        (
            {f"repwt{n}": pl.col("weight") * n for n in range(1, 9)},
            {"formula": "y ~ ."},
            "like replicate weights",
        ),
        ({"population": pl.col("population") + pl.col("psu")}, {}, "must be the same throughout"),
        ({"population": 2}, {}, "smaller than the sample"),
        ({"population": 1}, {}, "whole population was sampled"),
        ({"stratum": pl.when(pl.col("stratum") > 1).then("stratum")}, {}, "no stratum"),
        ({}, {"subpopulation": "gender"}, "1/0"),
        ({"inside": 0}, {"subpopulation": "inside"}, "No row is in"),
        ({"psu": pl.col("stratum")}, {"fpc": None}, "No stratum has two"),
        ({}, {"weight_type": "frequency"}, "sampling weights"),
        ({}, {"weights": None}, "needs the sampling weights"),
    ],
)
def test_a_faulty_design_is_refused(change, options, message):
    with pytest.raises(OddsmithError, match=message):
        oddsmith.fit(
            design_data("schools").with_columns(**change), **STRATIFIED | CASES["schools"][1] | options
        )
