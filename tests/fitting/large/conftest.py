import polars as pl
import pytest

from tests.synthetic import FEATURES, loans


@pytest.fixture(scope="session")
def rows():
    """Sorted by outcome, with a level only in the last rows, a few gaps and a column that repeats another."""
    index = pl.int_range(pl.len())
    data = loans(16_000).sort("y")
    last = loans(40, seed=1).with_columns(plan=pl.lit("late"))
    return pl.concat([data, last]).with_columns(
        age=pl.when(index % 997 > 0).then("age"), twice=2 * pl.col("income")
    )


@pytest.fixture(scope="session")
def folder(rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("parts")
    for number, part in enumerate(rows.iter_slices(4000)):
        part.write_parquet(path / f"part-{number}.parquet")
    return path


OPTIONS = [
    {"features": [*FEATURES, "twice"]},
    {"covariance": "HC3", "offset": "prior"},
    {"cluster": "branch", "weights": "survey", "weight_type": "sampling"},
    {"target": "events", "trials": "trials", "weights": "count", "weight_type": "frequency"},
    {"target": "grade", "multiclass": "softmax"},
    {"target": "grade", "event": "a", "non_event": "b", "class_weight": "balanced"},
    {"features": None, "formula": "y ~ spline(income, 3) + poly(age, 2) * region + plan", "pool_rare": 50},
    {"method": "firth"},
    {"target": "trials", "multiclass": "ordinal"},
    {"strata": "region", "cluster": "branch", "weights": "survey"},
]


@pytest.fixture(params=OPTIONS, ids=lambda options: "+".join(options))
def options(request):
    return {"target": "y", "features": FEATURES} | request.param
