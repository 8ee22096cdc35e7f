"""Each study design after imputation, against R's fits to the same completed sets pooled by mice."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import oddsmith
from oddsmith.fitting.impute import imputation
from tests.design_data import design_data
from tests.support import reference

SURVEY = {"weights": "weight", "strata": "stratum", "cluster": "psu", "fpc": "population"}
CASES = {
    "ordinal": ("poverty", "age", (20, 45, 80), "y ~ age + gender", {"multiclass": "ordinal"}),
    "matched": ("infertility", "induced", (0, 1, 2), "y ~ spontaneous + induced", {"matched": "set"}),
    "survey": ("schools", "gcsescore", (5, 6, 7), "y ~ gender + gcsescore", SURVEY),
    "multilevel": ("contraception", "age", (-10, 0, 15), "y ~ age + urban", {"random_intercept": "group"}),
}


@pytest.mark.parametrize("design", CASES)
def test_equals_rubins_rules_in_r(design, monkeypatch):
    name, column, fills, formula, options = CASES[design]

    def known_sets(_, sample, *_arguments, **_keywords):
        for fill in fills:
            filled = np.nan_to_num(sample.columns[column], nan=fill)
            yield replace(sample, columns=sample.columns | {column: filled})

    monkeypatch.setattr(imputation, "completed_sets", known_sets)
    data = design_data(name).filter(pl.col("group") <= 20) if design == "multilevel" else design_data(name)
    data = data.with_columns(pl.when(pl.int_range(pl.len()) % 7 > 0).then(column))
    table = oddsmith.fit(data, formula=formula, imputations=len(fills), **options).coefficients()
    for figure, expected in reference("designs_pooled")[design].items():
        np.testing.assert_allclose(table[figure], expected, rtol=5e-4 if design == "multilevel" else 1e-6)
