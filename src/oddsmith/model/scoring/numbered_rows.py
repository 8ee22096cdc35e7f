"""Rows by the numbers that their user counts in the file, from 1."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.model.scoring.contributions import explanation_table
from oddsmith.model.scoring.inputs import Unseen
from oddsmith.model.scoring.predictor import accept_rows
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.tables.table import Table


def select_rows(table: Table, numbers: Sequence[int] | None) -> Table:
    """With no numbers, every row."""
    if table.frame.is_empty():
        raise OddsmithError("no_rows_to_explain")
    if numbers is None or len(numbers) == 0:
        return table
    if absent := np.setdiff1d(numbers, table.places).tolist():
        raise OddsmithError("no_row_number", row=absent[0], rows=len(table.frame))
    return table.take(np.searchsorted(table.places, numbers))


def numbered_contributions(scorer: Scorer, table: Table, unseen: Unseen) -> pl.DataFrame:
    contributions = explanation_table(scorer, accept_rows(scorer, table, unseen))
    return contributions.with_columns(row=pl.Series(table.places)[contributions["row"]])
