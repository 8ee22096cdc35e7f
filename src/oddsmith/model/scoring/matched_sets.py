"""What a model of matched sets can say of new rows."""

import numpy as np
import polars as pl

from oddsmith.arrays import Bools, Floats
from oddsmith.design.variables import Columns, as_labels
from oddsmith.engine.conditional import log_shares_in_set
from oddsmith.engine.grouped_rows import Runs
from oddsmith.model.scoring.scorer import Scorer


def scores_in_sets(
    scorer: Scorer, log_odds: Floats, columns: Columns, unscored: Bools | None
) -> pl.DataFrame:
    """Each row's odds against the average training row, and its chance of being its set's one case.

    That chance is null where the set is not given, or holds a row that has no score.
    """
    group, chances = scorer.design.group, np.full(log_odds.shape[1], np.nan)
    if group and group.name in columns and len(chances):
        sets = as_labels(columns[group.name]).codes
        order = np.argsort(sets, kind="stable")
        known = log_odds[0] if unscored is None else np.where(unscored, np.nan, log_odds[0])
        chances[order] = np.exp(log_shares_in_set(known[order], Runs.of(sets[order])))
        chances[sets < 0] = np.nan
    ratios = scorer.probabilities(log_odds)[0]
    return pl.DataFrame({"odds_ratio": ratios, "probability_in_set": chances}, nan_to_null=True)
