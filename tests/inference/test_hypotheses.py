import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import oddsmith
from oddsmith import OddsmithError
from tests.support import r_data

FORMULA = "low ~ age + C(race) + smoke + lwt"


@pytest.fixture(scope="module")
def fit(birthwt):
    return oddsmith.fit(birthwt, formula=FORMULA)


@pytest.fixture(scope="module")
def theirs(birthwt):
    """Its coefficients are the intercept, race 2, race 3, age, smoke and lwt."""
    return smf.logit(FORMULA, birthwt.to_pandas()).fit(disp=0, tol=1e-12)


def test_contrasts(fit, theirs):
    ours = fit.contrast(
        "race[3] - race[2]", "(Intercept) + 25*age + 1.2e2 * lwt", {"race[2]": -1, "race[1]": 1}
    )
    expected = theirs.t_test(np.array([[0, -1, 1, 0, 0, 0], [1, 0, 0, 25, 0, 120], [0, -1, 0, 0, 0, 0]]))
    assert ours["estimate"].to_numpy() == pytest.approx(expected.effect)
    assert ours["p_value"].to_numpy() == pytest.approx(expected.pvalue)
    assert ours.select("ci_low", "ci_high").to_numpy() == pytest.approx(expected.conf_int())


def test_a_joint_test_does_not_count_a_contrast_twice(fit, theirs, birthwt):
    contrasts = ("race[2]", "race[3]", "race[3] - race[2]")
    expected = theirs.wald_test(np.eye(6)[1:3], scalar=True).statistic
    assert fit.joint_test(*contrasts, test="wald").row(0)[:3] == ("wald", pytest.approx(expected), 2)
    smaller = smf.logit("low ~ age + smoke + lwt", birthwt.to_pandas()).fit(disp=0)
    for table in (fit.joint_test(*contrasts), fit.compare(". - race")):
        assert table["statistic"].item() == pytest.approx(2 * (theirs.llf - smaller.llf))


def test_names_with_signs_in_them(german):
    name = "status_of_existing_checking_account"
    table = german.coefficients().filter(term=name)
    text = f"{name}[{table['level'][1]}]-{name}[{table['level'][0]}]"
    assert german.contrast(text)["estimate"].item() == pytest.approx(
        table["estimate"][1] - table["estimate"][0]
    )


@pytest.mark.parametrize(
    ("contrast", "message"),
    [
        ("agee", 'Did you mean "age"'),
        ("age - age", "zero whatever"),
        ("race", "no coefficient"),
        ("age +", "no coefficient"),
        ({"age": "x"}, "must be a number"),
        ("", "zero whatever"),
    ],
)
def test_bad_contrasts(fit, contrast, message):
    with pytest.raises(OddsmithError, match=message):
        fit.contrast(contrast)


def test_a_line_is_nested_in_its_categories(birthwt):
    line, levels = (oddsmith.fit(birthwt, formula=f"low ~ lwt + {race}") for race in ("race", "C(race)"))
    table = line.compare(levels)
    assert table["df"].item() == 1
    assert table["statistic"].item() == pytest.approx(
        line.statistics()["deviance"] - levels.statistics()["deviance"]
    )


def test_models_that_cannot_be_compared(fit, birthwt):
    others = {
        "not nested": oddsmith.fit(birthwt, formula="low ~ log(lwt)"),
        "different rows": oddsmith.fit(birthwt[1:], formula="low ~ age"),
        "different outcomes": oddsmith.fit(birthwt, formula="low ~ age", event=0),
        'different values of "age"': oddsmith.fit(
            birthwt.with_columns(pl.col("age").reverse()), formula="low ~ age"
        ),
        "nothing to test": "lwt + smoke + age + race",
        "fit the larger model": ". + ht",
        "takes a Fit": 3,
    }
    for message, other in others.items():
        with pytest.raises(OddsmithError, match=message):
            fit.compare(other)


def test_multinomial_tests_span_the_classes(housing):
    data = r_data("MASS", "housing").to_pandas()
    data = data.loc[data.index.repeat(data["Freq"])].assign(
        y=lambda rows: rows["Sat"].astype("category").cat.codes
    )
    full, without = (
        smf.mnlogit(f"y ~ {terms}", data).fit(disp=0) for terms in ("Infl + Type + Cont", "Infl + Cont")
    )
    row = housing.term_tests().filter(term="Type").row(0, named=True)
    assert (row["df"], row["statistic"]) == (6, pytest.approx(2 * (full.llf - without.llf)))
    assert housing.compare(". - Type")["statistic"].item() == pytest.approx(row["statistic"])
    assert housing.model_test()["statistic"].item() == pytest.approx(full.llr, rel=1e-5)
    slopes = full.params.loc["Cont[T.Low]"]
    assert housing.contrast("Cont[Low]")["estimate"].to_list() == pytest.approx(slopes.to_list())
    assert housing.contrast("Cont[Low]@Medium - Cont[Low]@Low")["estimate"].item() == pytest.approx(
        slopes[1] - slopes[0]
    )


def test_clusters_get_an_f_test():
    data = r_data("MASS", "bacteria").with_columns(y=(pl.col("y") == "y").cast(int))
    fit = oddsmith.fit(data, "y", features=["trt", "week"], cluster="ID")
    groups = {"groups": data["ID"].rank("dense").to_numpy(), "use_correction": False}
    theirs = smf.glm("y ~ trt + week", data.to_pandas(), family=sm.families.Binomial()).fit(
        cov_type="cluster", cov_kwds=groups
    )
    expected = theirs.wald_test(np.eye(4)[1:3], scalar=True).statistic * 49 / 50 / 2
    assert fit.term_tests().row(0)[:5] == ("trt", "wald_f", pytest.approx(expected, rel=1e-5), 2, 49)
    assert fit.term_tests()["p_value"][1] == pytest.approx(fit.coefficients()["p_value"][3])


def test_more_constraints_than_clusters_have_no_test(birthwt):
    data = birthwt.with_columns(site=np.arange(len(birthwt)) % 3)
    assert oddsmith.fit(data, formula=FORMULA, cluster="site").model_test()["p_value"].item() is None


def test_a_dropped_column_is_not_counted(birthwt):
    fit = oddsmith.fit(birthwt.with_columns(copy=2 * pl.col("age")), formula="low ~ age + copy + lwt")
    plain = oddsmith.fit(birthwt, formula="low ~ age + lwt")
    assert fit.term_tests()["statistic"].to_list() == pytest.approx(plain.term_tests()["statistic"].to_list())
    assert fit.coefficients(interval="profile")["ci_low"].to_list() == pytest.approx(
        plain.coefficients(interval="profile")["ci_low"].to_list()
    )
    with pytest.raises(OddsmithError, match="was dropped"):
        fit.contrast("copy")


@pytest.mark.parametrize(
    ("change", "other"),
    [
        (". - ht", "spline(lwt, 3) + log(age) * smoke"),
        ("low ~ . - lwt", "ht + log(age) * smoke"),
        (". + lwt", "lwt + ht + log(age) * smoke"),
        (". - smoke:log(age)", "spline(lwt, 3) + ht + log(age) + smoke"),
        (". + lwt:smoke", "spline(lwt, 3) + ht + log(age) * smoke + lwt:smoke"),
    ],
)
def test_a_dot_stands_for_the_terms_of_the_fit(birthwt, change, other):
    fit = oddsmith.fit(birthwt, formula="low ~ spline(lwt, 3) + ht + log(age) * smoke")
    gap = (
        fit.statistics()["deviance"]
        - oddsmith.fit(birthwt, formula=f"low ~ {other}").statistics()["deviance"]
    )
    assert fit.compare(change)["statistic"].item() == pytest.approx(abs(gap))
