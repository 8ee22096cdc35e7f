"""`table_one` and `sample_size`, which need no model."""

from collections.abc import Mapping
from typing import Any, Literal, Unpack

import polars as pl

from oddsmith.api.keywords import ColumnNames, merge_reading, recipe_keywords
from oddsmith.model.recipe import WeightType
from oddsmith.tables.types import ReadKeywords, ReadOptions


def table_one(
    data: Any,
    by: str,
    *,
    features: ColumnNames | None = None,
    exclude: ColumnNames | None = None,
    categorical: ColumnNames | None = None,
    summaries: Mapping[str, Literal["mean", "median", "count"]] | None = None,
    weights: str | None = None,
    weight_type: WeightType | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    fpc: str | None = None,
    subpopulation: str | None = None,
    safeguards: bool = True,
    read: ReadOptions | None = None,
    **reading: Unpack[ReadKeywords],
) -> pl.DataFrame:
    """Returns Table 1: the groups' sizes, and then a row for each number and for each level of a category.

    It has `term`, `level`, the kind of `summary`, its text `overall` and under each group's name, the count of
    `missing` values, and the `test` with its `statistic`, `p_value` and `smd`. The other keywords are `fit`'s.

    Args:
        by: The column of groups. A number with more than five values is cut at its quartiles.
        features: The columns to describe. By default, all but identifiers, dates and free text.
        summaries: By column: "mean" for mean ± SD, "median" for median (Q1, Q3), or "count" for n (%).
            By default a number with up to five values is counted, and a skewed one has its median.

    Examples:
        >>> oddsmith.table_one("heart_disease.csv", by="disease").select("term", "level", "0", "1", "p_value")
    """
    from oddsmith.fitting.options import recipe_of
    from oddsmith.fitting.prepare.roles import code_columns
    from oddsmith.studies.characteristics import characteristics_of_table
    from oddsmith.tables.load import load_table

    recipe = recipe_of(recipe_keywords(locals()) | {"target": by})
    table = load_table(data, merge_reading(read, reading, table_one), as_text=code_columns(recipe))
    return characteristics_of_table(table, recipe, summaries or {})


def sample_size(
    *,
    coefficients: int,
    prevalence: float,
    auc: float | None = None,
    r2: float | None = None,
    shrinkage: float = 0.9,
) -> pl.DataFrame:
    """Returns the `rows` and `events` needed to develop a prediction model: by each of Riley's criteria, then in all.

    Args:
        coefficients: Of all the candidate predictors, without the intercept.
        prevalence: The share of the rows that will be events.
        auc: What the model is expected to reach in new rows.
        r2: Cox and Snell's R², in place of `auc`.
        shrinkage: The least acceptable calibration slope.

    Examples:
        >>> oddsmith.sample_size(coefficients=24, prevalence=0.174, r2=0.288)["rows"].to_list()
        [623, 662, 221, 662]
    """
    from oddsmith.studies.sample_size import sample_size_table

    return sample_size_table(coefficients, prevalence, auc, r2, shrinkage)
