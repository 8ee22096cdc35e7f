"""`oddsmith.from_coefficients`."""

from collections.abc import Mapping
from typing import Any, Unpack

from oddsmith.api.checks import input_files
from oddsmith.api.keywords import merge_reading, recipe_keywords
from oddsmith.api.model import Model
from oddsmith.model.recipe import WeightType
from oddsmith.tables.types import ReadKeywords, ReadOptions
from oddsmith.updating import given_coefficients


def from_coefficients(
    coefficients: Mapping[str, float],
    data: Any,
    target: str,
    *,
    event: Any = None,
    non_event: Any = None,
    weights: str | None = None,
    weight_type: WeightType | None = None,
    trials: str | None = None,
    cluster: str | None = None,
    safeguards: bool = True,
    read: ReadOptions | None = None,
    **reading: Unpack[ReadKeywords],
) -> Model:
    """Returns a model with exactly these coefficients, such as a paper's, to evaluate, update, score or export.

    Args:
        coefficients: Log-odds by name: "(Intercept)", "age", "log(amount)", "stage[III]" or "age:sex[male]".
            A level that is not named is the reference.
        data: Your own rows, with the predictors and the outcome. They give the columns' types, levels, ranges
            and averages, and the baseline for monitoring. Nothing is fitted to them.
        target: The outcome column. The other keywords are those of `fit`.

    Examples:
        >>> published = {"(Intercept)": -4.5, "age": 0.06, "sex[male]": 1.5}
        >>> model = oddsmith.from_coefficients(published, "heart_disease.csv", "disease")
        >>> model.update("heart_disease.csv", "slope").coefficients()
    """
    options = recipe_keywords(locals())
    read = merge_reading(read, reading, from_coefficients)
    model = Model(given_coefficients.from_coefficients(coefficients, data, options, read))
    model._state.measured_on.update(input_files(data))
    return model
