import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

import oddsmith
from benchmarks.simulations.clusters import clustered, rejections
from tests.support import assert_matches_r, r_data, reference


def wards(clusters, predictors, size=40):
    return clustered(np.random.default_rng(0), clusters, predictors, weight_spread=0.5, size=size)


@pytest.mark.parametrize("memory", [None, "2kB"])
def test_few_clusters_against_r(tmp_path, memory):
    data = r_data("MASS", "bacteria").with_columns(ward=pl.col("ID").rank("dense") % 12)
    data.write_csv(tmp_path / "rows.csv")
    fit = oddsmith.fit(tmp_path / "rows.csv", "y", features=["trt", "week"], cluster="ward", memory=memory)
    expected = reference("bacteria_few_clusters")
    assert_matches_r(
        fit.coefficients(), expected["coefficients"], {"estimate": "coef", "std_error": "se"}, 1e-7
    )
    adjusted = expected["wald"] * (12 - 3) / (11 * 3)
    assert fit.model_test().row(0)[1:5] == pytest.approx((adjusted, 3, 9, stats.f.sf(adjusted, 3, 9)))


@pytest.mark.thorough
@pytest.mark.parametrize("scenario", [(10, 4, 0.3, 0.5), (30, 15, 0.0, 0.5), (50, 8, 0.6, 0.0)], ids=str)
def test_the_model_test_keeps_its_level(scenario):
    assert 0.02 <= rejections(scenario, 150)[-1] <= 0.09


@pytest.mark.parametrize(
    "options", [{"multiclass": "softmax"}, {"multiclass": "ovr"}, {"imputations": 3}], ids=str
)
def test_other_fits_have_the_adjusted_test(options):
    data = wards(32, 8)
    if "multiclass" in options:
        data = data.with_columns(y=pl.col("y") + (pl.col("weight") > 1))
    else:
        data = data.with_columns(x1=pl.when(pl.col("weight") < 2).then("x1"))
    test = oddsmith.fit(data, "y", cluster="ward", exclude="weight", **options).model_test()
    assert (test["residual_df"] <= 32 - test["df"]).all()
    assert (test["p_value"] > 0.01).all()


@pytest.mark.parametrize("clusters", [12, 40])
def test_clusters_that_are_also_a_predictor_are_not_taken_as_known(clusters):
    data = wards(clusters, 2, size=60)
    errors = oddsmith.fit(data, formula="y ~ x1 + C(ward)", cluster="ward").coefficients()["std_error"]
    columns = np.column_stack([data["x1"], np.eye(clusters)[data["ward"]][:, 1:]])
    peer = sm.Logit(data["y"].to_numpy(), sm.add_constant(columns)).fit(disp=0)
    assert errors[2:].sort().to_numpy() == pytest.approx(np.sort(peer.bse[2:]), rel=0.05)


@pytest.mark.parametrize("clusters", [6, 40])
def test_nor_is_a_trait_of_clusters_that_are_also_a_predictor(clusters):
    """Each cluster has its own log-odds, so the model's errors are all that there is."""
    ward = np.repeat(np.arange(clusters), 40)
    y = np.random.default_rng(0).binomial(1, 0.5, len(ward))
    data = pl.DataFrame({"ward": ward, "teaches": ward % 2, "y": y})
    table = oddsmith.fit(data, formula="y ~ teaches + C(ward)", cluster="ward").coefficients()
    columns = np.column_stack([np.ones(len(y)), ward % 2, ward[:, None] == np.arange(1, clusters - 1)])
    assert table["std_error"].drop_nulls().to_list() == pytest.approx(sm.Logit(y, columns).fit(disp=0).bse)


def test_a_separated_level_is_not_taken_as_known():
    data = wards(40, 2, size=30).with_columns(rare=(pl.int_range(1200) % 50 == 0) & (pl.col("y") == 0))
    found, plain = (oddsmith.fit(data, "y", features=["x1", "rare"], cluster=name) for name in ("ward", None))
    assert found.statistics()["method"] == "firth"
    assert found.coefficients()["std_error"][2] >= plain.coefficients()["std_error"][2]
