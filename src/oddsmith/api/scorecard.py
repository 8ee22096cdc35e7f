"""`oddsmith.scorecard`."""

from collections.abc import Mapping
from typing import Any, Literal, Unpack

from oddsmith.api.keywords import ColumnNames, ReadKeywords, merge_reading
from oddsmith.api.model import Fit
from oddsmith.fitting.options import recipe_of
from oddsmith.fitting.pipeline import fit_data
from oddsmith.model.recipe import (
    Binning,
    Covariance,
    LetterCase,
    Method,
    Recipe,
    Scaling,
    Selection,
    WeightType,
)
from oddsmith.scorecards.binning_options import check_binning, check_scaling, refuse_other_keywords
from oddsmith.scorecards.procedure import fit_scorecard
from oddsmith.tables.types import ReadOptions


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
    seed: int = 0,
    read: ReadOptions | None = None,
    memory: str | int | None = None,
    **reading: Unpack[ReadKeywords],
) -> Fit:
    """Build a credit scorecard: a logistic regression on binned columns, with whole points for each bin.

    Args:
        data: A path, a glob, a folder, or a pandas, polars or Arrow table.
        target: The outcome column.
        event: The bad outcome's value, or values. A higher score makes it less likely.
        non_event: The good values, where there are more than two in all. Rows with any other are left out.
        features: The predictors. By default, every other column but identifiers, dates and free text.
        exclude: Columns to leave out.
        categorical: Columns whose numbers are codes for categories.
        binning: The size, number and direction of bins, special values, and your own cuts and groups.
        scaling: The base score, the odds at that score, and the points that double the odds.
        pool_rare: Merge levels with fewer rows than this or, below 1, a smaller share of them.
        letter_case: Whether levels that differ only in letter case are kept apart or merged.
        weights: A column of weights.
        weight_type: "frequency" if a weight counts identical rows, "sampling" if it undoes sampling.
        trials: A column of trials, where the target counts the events among them.
        offset: A column added to the log-odds with a coefficient of 1.
        cluster: A column that groups dependent rows, for cluster-robust errors and grouped validation.
        missing: "auto" gives missing values a bin, "drop" leaves their rows out, and "error" stops.
        method: "auto" turns to Firth's method under separation, where "ml" stops.
        select: Choose among the binned columns, backward by AIC or by the lasso.
        covariance: "model" or a sandwich, "HC0" to "HC3". "auto" follows the weights and clusters.
        seed: Seeds validation.
        read: Overrides for reading a file. Each may also be a keyword of its own, such as `encoding`.
        memory: Such as "8GB". Data that would not fit in it is refused. By default, half of what is free.

    Returns:
        An ordinary `Fit`, with `points()`, `bins()` and `cutoffs()`. Its `predict` adds the `score`.

    Raises:
        OddsmithError: When the data or the options leave no right answer. It says what to change, and
            why a keyword of `fit` that is not among these does not apply.

    Example:
        >>> oddsmith.scorecard("german_credit.csv", "creditability", event="bad", scaling={"pdo": 40}).points()
    """
    binning = check_binning(binning)
    scaling = check_scaling(scaling)
    options = {name: value for name, value in locals().items() if name in Recipe.__struct_fields__}
    overrides = {name: value for name, value in reading.items() if name in ReadOptions.__struct_fields__}
    refuse_other_keywords({name: value for name, value in reading.items() if name not in overrides}, options)
    read = merge_reading(read, overrides, scorecard)
    return Fit(fit_data(data, recipe_of(options), read, memory, procedure=fit_scorecard))
