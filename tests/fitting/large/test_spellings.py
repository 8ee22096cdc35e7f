"""However a column's spelling changes from part to part, a streamed fit is the fit in memory, or its refusal."""

import numpy as np
import polars as pl
import pytest

import oddsmith
from tests.tables.test_precedent import WAYS

RUNS = [
    ("percent", "whole"),
    ("whole", "dollars", "euros"),
    ("whole", "dollars"),
    ("few kilograms", "other few kilograms"),
    ("whole", "below", "above"),
    ("blank", "words"),
    ("blank", "whole"),
    ("small", "top category"),
    ("three after a comma", "comma"),
]
ROWS = 3000


def write_parts(folder, ways):
    rng, frames = np.random.default_rng(0), []
    for number, way in enumerate(ways):
        z = pl.Series([WAYS[way](value) for value in rng.integers(1, 90, ROWS).tolist()], dtype=pl.String)
        frames.append(pl.DataFrame({"x": rng.normal(size=ROWS), "z": z, "y": rng.integers(0, 2, ROWS)}))
        frames[-1].write_csv(folder / f"{number}.csv")
    return frames


def model_or_refusal(data, **options):
    try:
        table = oddsmith.fit(data, "y", missing="drop", **options).coefficients()
    except oddsmith.OddsmithError as error:
        while cause := error.values.get("cause") or error.values.get("error"):
            error = cause
        return error.code
    return table.select("term", "level", pl.col("estimate").round(7)).rows()


@pytest.mark.parametrize("ways", RUNS, ids=", ".join)
def test_streamed(tmp_path, ways):
    write_parts(tmp_path, ways)
    assert model_or_refusal(tmp_path, memory="200kB") == model_or_refusal(tmp_path)
