"""`oddsmith.scorecard`."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, Unpack

from oddsmith.api.checks import input_files
from oddsmith.api.keywords import ColumnNames, merge_reading, recipe_keywords
from oddsmith.api.model import Fit
from oddsmith.files import FilePath
from oddsmith.fitting.options import recipe_of
from oddsmith.fitting.prepare.training import Training
from oddsmith.fitting.storage import read_and_prepare
from oddsmith.model.recipe import (
    Binning,
    Covariance,
    LetterCase,
    Method,
    Scaling,
    Screening,
    Selection,
    WeightType,
)
from oddsmith.scorecards.binning_options import (
    check_binning,
    check_samples,
    check_scaling,
    check_screening,
    refuse_other_keywords,
)
from oddsmith.scorecards.bins_file import bins_path, with_bins_file
from oddsmith.scorecards.development import develop_scorecard
from oddsmith.tables.types import ReadKeywords, ReadOptions


def scorecard(
    data: Any,
    target: str | None = None,
    *,
    # The data and its outcome
    event: Any = None,
    non_event: Any = None,
    trials: str | None = None,
    # Candidates
    features: ColumnNames | None = None,
    exclude: ColumnNames | None = None,
    categorical: ColumnNames | None = None,
    pool_rare: float | None = None,
    letter_case: LetterCase = "auto",
    missing: Literal["auto", "drop", "error"] = "auto",
    offset: str | None = None,
    # Samples
    date: str | None = None,
    out_of_time: Any = None,
    holdout: float | None = None,
    # Bins, selection and points
    binning: Binning | Mapping[str, Any] | FilePath | None = None,
    screening: Screening | Mapping[str, float] | None = None,
    keep: ColumnNames | None = None,
    max_terms: int | None = None,
    select: Selection | None = None,
    scaling: Scaling | Mapping[str, float] | None = None,
    # Weights and clusters
    weights: str | None = None,
    weight_type: WeightType | None = None,
    cluster: str | None = None,
    # Estimation
    method: Method = "auto",
    covariance: Covariance = "auto",
    safeguards: bool = True,
    seed: int = 0,
    # Reading
    read: ReadOptions | None = None,
    memory: str | int | None = None,
    **reading: Unpack[ReadKeywords],
) -> Fit:
    """Build a credit scorecard: a logistic regression on binned columns, with whole points for each bin.

    The other arguments and the errors are as for `fit`. A keyword of `fit` that does not apply is refused.

    Args: The data and its outcome
        data: A path, a glob, a folder, or a pandas, polars or Arrow table.
        target: The outcome column.
        event: The bad outcome's value, or values. A higher score makes it less likely.
        non_event: The good values, where there are more than two in all. Rows with any other are left out.

    Args: Candidates
        features: The candidates. By default, every other column but identifiers, dates and free text.
        missing: "auto" gives missing values a bin, "drop" leaves their rows out, and "error" stops.

    Args: Samples
        date: A column of dates or periods. The latest rows are set aside as the out-of-time sample, which the card
            never sees, and columns that drift among the earlier ones are dropped.
        out_of_time: The first date of that sample, or its share of the rows; by default about 0.25. False for none.
        holdout: A share of the other rows to set aside at random, as the test sample.

    Args: Bins, selection and points
        binning: The size, number and shape of bins, special values, and your own cuts, groups and merges. Or a file
            from `save_bins` or `learn_bins`; or a dict of options with such a `"file"` among them.
        screening: Limits on a column's information value, blanks, PSI, correlation, p-value and VIF.
        keep: Columns that are on the card whatever the limits say.
        max_terms: The most columns on the card; 20 by default.
        select: Choose further among the columns that entered, as `fit` would.
        scaling: The base score, the odds at that score, and the points that double the odds.

    Args: Weights and clusters
        weight_type: "frequency" if a weight counts identical rows, "sampling" if it undoes sampling.

    Args: Estimation
        seed: Seeds the test sample and validation.

    Args: Reading
        memory: Such as "8GB". Data that would not fit in it is refused. By default, half of what is free.

    Returns:
        An ordinary `Fit`, with `points()`, `bins()`, `screening()` and `bands()`. Its `predict` adds the `score`.

    Examples:
        >>> oddsmith.scorecard("german_credit.csv", "creditability", event="bad", scaling={"pdo": 40}).points()
    """
    scaling = check_scaling(scaling)
    out_of_time = check_samples(date, out_of_time, holdout)
    card = Fit(develop_scorecard(prepare_card(scorecard, locals())), data)
    card._state.sources += input_files(bins_path(binning))
    return card


def prepare_card(caller: Callable[..., Any], arguments: Mapping[str, Any]) -> Training:
    """The rows and the recipe, from the arguments of `scorecard` or of a function that takes some of them."""
    options, reading, binning = recipe_keywords(arguments), arguments["reading"], arguments["binning"]
    options["binning"] = check_binning(with_bins_file(binning, options))
    options["screening"] = check_screening(options.get("screening"), options.get("max_terms"))
    overrides = {name: value for name, value in reading.items() if name in ReadOptions.__struct_fields__}
    others = {name: value for name, value in reading.items() if name not in overrides}
    refuse_other_keywords(others, [name for name in arguments if name in options])
    read = merge_reading(arguments["read"], overrides, caller)
    return read_and_prepare(arguments["data"], recipe_of(options), read, arguments["memory"], None)
