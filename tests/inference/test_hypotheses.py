import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import oddsmith
from oddsmith import OddsmithError
from oddsmith.inference.hypotheses import joint_wald_test
from tests.support import r_data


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


def test_clusters_get_the_adjusted_wald_f():
    data = r_data("MASS", "bacteria").with_columns(y=(pl.col("y") == "y").cast(int))
    fit = oddsmith.fit(data, "y", features=["trt", "week"], cluster="ID")
    groups = {"groups": data["ID"].rank("dense").to_numpy(), "use_correction": False}
    peer = smf.glm("y ~ trt + week", data.to_pandas(), family=sm.families.Binomial()).fit(
        cov_type="cluster", cov_kwds=groups
    )
    expected = peer.wald_test(np.eye(4)[1:3], scalar=True).statistic * 48 / 50 / 2
    assert fit.term_tests().row(0)[:5] == ("trt", "wald_f", pytest.approx(expected, rel=1e-5), 2, 48)
    assert fit.term_tests()["p_value"][1] == pytest.approx(fit.coefficients()["p_value"][3])


def test_more_constraints_than_clusters_have_no_test(birthwt):
    data = birthwt.with_columns(site=np.arange(len(birthwt)) % 3)
    assert (
        oddsmith.fit(data, formula="low ~ age + C(race) + smoke + lwt", cluster="site")
        .model_test()["p_value"]
        .item()
        is None
    )


def test_a_dropped_column_is_not_counted(birthwt):
    fit = oddsmith.fit(birthwt.with_columns(copy=2 * pl.col("age")), formula="low ~ age + copy + lwt")
    plain = oddsmith.fit(birthwt, formula="low ~ age + lwt")
    assert fit.term_tests()["statistic"].to_list() == pytest.approx(plain.term_tests()["statistic"].to_list())
    assert fit.coefficients(interval="profile")["ci_low"].to_list() == pytest.approx(
        plain.coefficients(interval="profile")["ci_low"].to_list()
    )
    with pytest.raises(OddsmithError, match="was dropped"):
        fit.contrast("copy")


def test_the_joint_wald_test_of_independent_estimates_sums_their_squared_z():
    estimates, covariance = np.array([2.0, -3.0]), np.diag([4.0, 1.0])
    assert joint_wald_test(estimates, covariance) == ("wald", pytest.approx(10), 2, None)
    assert joint_wald_test(estimates, covariance, 30) == ("wald_f", pytest.approx(5), 2, 30)
    assert np.isnan(joint_wald_test(estimates, np.ones((2, 2))).statistic)


def test_one_vs_rest_tests_each_class_by_itself(birthwt):
    table = oddsmith.fit(birthwt, formula="race ~ age + lwt", multiclass="ovr").term_tests()
    assert table.select("class", "term").rows() == [(race, term) for race in "123" for term in ("age", "lwt")]
    alone = oddsmith.fit(birthwt.with_columns(pl.col("race") == 2), formula="race ~ age + lwt").term_tests(
        "wald"
    )
    assert table["statistic"][2:4].to_list() == pytest.approx(alone["statistic"].to_list())
