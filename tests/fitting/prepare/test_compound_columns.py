"""Columns of lists, structs and embeddings."""

import polars as pl
import pytest

import oddsmith
from oddsmith import OddsmithError


@pytest.mark.parametrize(
    "cells", [[["a"], ["b", "c"]] * 150, [{"a": 1}, {"a": 2}] * 150, [[0.5, 1.5], [2.5, 0.1]] * 150]
)
@pytest.mark.parametrize("build", [oddsmith.fit, oddsmith.scorecard])
def test_a_column_of_lists_beside_discrete_ones_is_refused_by_name(build, cells):
    data = pl.DataFrame({"age": [20, 30, 40] * 100, "tags": cells, "y": [0, 0, 1, 1, 0] * 60})
    with pytest.raises(OddsmithError, match="tags"):
        build(data, "y")
    assert oddsmith.fit(data, "y", features="age").statistics()["rows_used"] == 300
