"""`oddsmith.scorecard`."""

from collections.abc import Mapping
from typing import Any, Literal, Unpack

from oddsmith.api.keywords import ColumnNames, merge_reading, recipe_keywords
from oddsmith.api.model import Fit
from oddsmith.fitting.options import recipe_of
from oddsmith.fitting.pipeline import fit_data
from oddsmith.model.recipe import Binning, Covariance, LetterCase, Method, Scaling, Selection, WeightType
from oddsmith.scorecards.binning_options import check_binning, check_scaling, refuse_other_keywords
from oddsmith.scorecards.procedure import fit_scorecard
from oddsmith.tables.types import ReadKeywords, ReadOptions


def scorecard(
    data: Any,
    target: str | None = None,
    *,
    event: Any = None,
    non_event: Any = None,
    features: ColumnNames | None = None,
    exclude: ColumnNames | None = None,
    categorical: ColumnNames | None = None,
    binning: Binning | Mapping[str, Any] | None = None,
    scaling: Scaling | Mapping[str, float] | None = None,
    pool_rare: float | None = None,
    letter_case: LetterCase = "auto",
    weights: str | None = None,
    weight_type: WeightType | None = None,
    trials: str | None = None,
    offset: str | None = None,
    cluster: str | None = None,
    missing: Literal["auto", "drop", "error"] = "auto",
    method: Method = "auto",
    select: Selection | None = None,
    covariance: Covariance = "auto",
    safeguards: bool = True,
    seed: int = 0,
    read: ReadOptions | None = None,
    memory: str | int | None = None,
    **reading: Unpack[ReadKeywords],
) -> Fit:
    """Build a credit scorecard: a logistic regression on binned columns, with whole points for each bin.

    The other arguments and the errors are as for `fit`. A keyword of `fit` that does not apply is refused.

    Args:
        data: A path, a glob, a folder, or a pandas, polars or Arrow table.
        event: The bad outcome's value, or values. A higher score makes it less likely.
        non_event: The good values, where there are more than two in all. Rows with any other are left out.
        binning: The size, number and direction of bins, special values, and your own cuts and groups.
        scaling: The base score, the odds at that score, and the points that double the odds.
        weight_type: "frequency" if a weight counts identical rows, "sampling" if it undoes sampling.
        missing: "auto" gives missing values a bin, "drop" leaves their rows out, and "error" stops.
        select: Choose among the binned columns, backward by AIC or by the lasso.
        seed: Seeds validation.
        memory: Such as "8GB". Data that would not fit in it is refused. By default, half of what is free.

    Returns:
        An ordinary `Fit`, with `points()`, `bins()` and `cutoffs()`. Its `predict` adds the `score`.

    Examples:
        >>> oddsmith.scorecard("german_credit.csv", "creditability", event="bad", scaling={"pdo": 40}).points()
    """
    binning = check_binning(binning)
    scaling = check_scaling(scaling)
    options = recipe_keywords(locals())
    overrides = {name: value for name, value in reading.items() if name in ReadOptions.__struct_fields__}
    refuse_other_keywords({name: value for name, value in reading.items() if name not in overrides}, options)
    read = merge_reading(read, overrides, scorecard)
    return Fit(fit_data(data, recipe_of(options), read, memory, procedure=fit_scorecard), data)
