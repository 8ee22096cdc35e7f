"""`oddsmith.screen` and `oddsmith.learn_bins`, which judge and bin a scorecard's candidates without a model."""

from collections.abc import Mapping
from typing import Any, Unpack

import polars as pl

from oddsmith.api.checks import input_files
from oddsmith.api.keywords import ColumnNames
from oddsmith.api.scorecard import prepare_card
from oddsmith.files import FilePath, check_not_input
from oddsmith.model.recipe import Binning, Screening, WeightType
from oddsmith.scorecards.binning_options import check_samples
from oddsmith.scorecards.bins_file import bins_path, editable_table
from oddsmith.scorecards.card_tables import screening_table
from oddsmith.scorecards.development import bin_training, screen_training, unsuitable_columns
from oddsmith.tables.types import ReadKeywords, ReadOptions
from oddsmith.tables.write import write_table


def screen(
    data: Any,
    target: str | None = None,
    *,
    event: Any = None,
    non_event: Any = None,
    date: str | None = None,
    features: ColumnNames | None = None,
    exclude: ColumnNames | None = None,
    categorical: ColumnNames | None = None,
    keep: ColumnNames | None = None,
    screening: Screening | Mapping[str, float] | None = None,
    binning: Binning | Mapping[str, Any] | FilePath | None = None,
    weights: str | None = None,
    weight_type: WeightType | None = None,
    trials: str | None = None,
    cluster: str | None = None,
    safeguards: bool = True,
    read: ReadOptions | None = None,
    memory: str | int | None = None,
    **reading: Unpack[ReadKeywords],
) -> pl.DataFrame:
    """Judge each candidate for a scorecard by itself, on all the rows. The arguments are as for `scorecard`.

    Args:
        date: A column of dates or periods. `psi` is then the largest of any period against the first.

    Returns:
        A row for each `column`: the share `missing`, `iv`, `bins`, `psi`, its closest `correlate` with their
        `correlation`, whether it is `kept`, and otherwise the `reason` that it would be dropped.

    Examples:
        >>> oddsmith.screen("german_credit.csv", "creditability", event="bad").filter(kept=False)
    """
    training = prepare_card(screen, locals())
    pool = screen_training(training)
    return screening_table(pool.candidates(pool.dropped) + unsuitable_columns(training))


def learn_bins(
    data: Any,
    target: str | None = None,
    *,
    out: FilePath | None = None,
    event: Any = None,
    non_event: Any = None,
    features: ColumnNames | None = None,
    exclude: ColumnNames | None = None,
    categorical: ColumnNames | None = None,
    date: str | None = None,
    out_of_time: Any = None,
    holdout: float | None = None,
    binning: Binning | Mapping[str, Any] | FilePath | None = None,
    weights: str | None = None,
    weight_type: WeightType | None = None,
    trials: str | None = None,
    cluster: str | None = None,
    safeguards: bool = True,
    seed: int = 0,
    read: ReadOptions | None = None,
    memory: str | int | None = None,
    **reading: Unpack[ReadKeywords],
) -> pl.DataFrame:
    """Bin every candidate, with no model. The arguments are as for `scorecard`.

    Args:
        out: A .csv, .tsv, .xlsx or .parquet file to write the bins to. Edit it, and give it back as `binning`.
        date: With `out_of_time`, `holdout` and `seed`, sets aside the same rows as `scorecard` would.

    Returns:
        A row for each range, level and special value, and for the gaps. Those with the same `bin` are one bin.

    Examples:
        >>> bins = oddsmith.learn_bins("german_credit.csv", "creditability", event="bad", out="bins.csv")
        >>> card = oddsmith.scorecard("german_credit.csv", "creditability", event="bad", binning="bins.csv")
    """
    if out is not None:
        check_not_input(out, [*input_files(data), *input_files(bins_path(binning))])
    out_of_time = check_samples(date, out_of_time, holdout)
    pool = bin_training(prepare_card(learn_bins, locals()))
    table = editable_table((pool.variables[name], column.bins) for name, column in pool.raw.items())
    if out is not None:
        write_table([table], out)
    return table
