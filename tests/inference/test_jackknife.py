import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit

import oddsmith
from tests.support import assert_matches_r, r_data, reference


def clustered(clusters, width, seed, size=30):
    """No predictor has any effect."""
    random = np.random.default_rng(seed)
    ward = np.repeat(np.arange(clusters), size)
    values = random.normal(size=(len(ward), width)) + 0.5 * random.normal(size=(clusters, width))[ward]
    y = random.random(len(ward)) < expit(0.7 * random.normal(size=clusters))[ward]
    return pl.DataFrame(values).select(
        pl.all().name.prefix("x_"), y=y * 1, ward=ward, w=random.lognormal(0, 0.5, len(y))
    )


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


@pytest.mark.parametrize(("clusters", "width"), [(10, 4), (30, 15)])
def test_null_tests_keep_their_level(clusters, width):
    options = {"cluster": "ward", "weights": "w", "weight_type": "sampling"}
    fits = (oddsmith.fit(clustered(clusters, width, seed), "y", **options) for seed in range(200))
    assert 0.015 <= np.mean([fit.model_test()["p_value"].item() < 0.05 for fit in fits]) <= 0.085


@pytest.mark.parametrize(
    "options", [{"multiclass": "softmax"}, {"multiclass": "ovr"}, {"imputations": 3}], ids=str
)
def test_other_fits_have_the_adjusted_test(options):
    data = clustered(32, 8, 0)
    if "multiclass" in options:
        data = data.with_columns(y=pl.col("y") + (pl.col("w") > 1))
    else:
        data = data.with_columns(x_column_0=pl.when(pl.col("w") < 2).then("x_column_0"))
    test = oddsmith.fit(data, "y", cluster="ward", exclude="w", **options).model_test()
    assert (test["residual_df"] <= 32 - test["df"]).all()
    assert (test["p_value"] > 0.01).all()


@pytest.mark.parametrize("clusters", [12, 40])
def test_clusters_that_are_also_a_predictor_are_not_taken_as_known(clusters):
    data = clustered(clusters, 1, 0, size=60)
    errors = oddsmith.fit(data, formula="y ~ x_column_0 + C(ward)", cluster="ward").coefficients()[
        "std_error"
    ]
    columns = np.column_stack([data["x_column_0"], np.eye(clusters)[data["ward"]][:, 1:]])
    peer = sm.Logit(data["y"].to_numpy(), sm.add_constant(columns)).fit(disp=0)
    assert errors[2:].sort().to_numpy() == pytest.approx(np.sort(peer.bse[2:]), rel=0.05)


def test_a_separated_level_is_not_taken_as_known():
    data = clustered(40, 1, 0).with_columns(rare=(pl.int_range(1200) % 50 == 0) & (pl.col("y") == 0))
    found, plain = (
        oddsmith.fit(data, "y", features=["x_column_0", "rare"], cluster=name) for name in ("ward", None)
    )
    assert found.statistics()["method"] == "firth"
    assert found.coefficients()["std_error"][2] >= plain.coefficients()["std_error"][2]
