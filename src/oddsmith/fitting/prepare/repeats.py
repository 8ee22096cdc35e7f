"""Makes clusters of rows that repeat an identifier or each other."""

import msgspec
import numpy as np

from oddsmith.arrays import Ints
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding, Severity
from oddsmith.fitting.prepare.identifiers import index_levels
from oddsmith.messages import Message, Option
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Repeats
from oddsmith.tables.keys import BLANK, cell_keys, join_keys, label_keys, whole_number_keys
from oddsmith.tables.levels import labels_of
from oddsmith.tables.table import Table, match_names

# Readers that each number their rows from 1 are told apart by the bits from this one up.
_SHARE_BITS = 40


def place_rows(row_numbers: Ints, share: int) -> Ints:
    """Numbers that no other reader gives to a row."""
    return row_numbers + (share << _SHARE_BITS)


def repeat_keys(repeats: Repeats, table: Table, share: int = 0) -> Ints:
    """Each row's cluster, by a key that is the same in every batch.

    Copies are joined whatever their outcome: clusters that depend on the predictors alone leave the errors valid
    even where rows are alike by chance. A row with no identifier takes a finer one, or else stands alone.
    """
    source = index_levels(table) if repeats.in_index else table
    columns = [source.frame[source.resolve(name)] for name in repeats.columns]
    keys: Ints = np.full(len(table.frame), BLANK)
    for place, column in enumerate(columns):
        if repeats.kind == "copies":
            keys = join_keys(keys, cell_keys(column))
        elif (is_blank := keys == BLANK).any():
            keys = np.where(is_blank, label_keys(labels_of(column)) * np.uint64(2 * place + 1), keys)
    if repeats.kind == "copies":
        return keys
    return np.where(keys == BLANK, whole_number_keys(place_rows(table.places, share)), keys)


def keys_in_new_rows(repeats: Repeats, table: Table) -> Ints | None:
    """From those of the columns that the table or its index has. None if they are too few."""
    repeats = msgspec.structs.replace(repeats, in_index=not match_names(repeats.columns, table.types))
    headers = (index_levels(table) if repeats.in_index else table).types
    present = list(match_names(repeats.columns, headers).values())
    if not present or (repeats.kind == "copies" and len(present) < len(repeats.columns)):
        return None
    return repeat_keys(msgspec.structs.replace(repeats, columns=present), table)


def repeat_codes(repeats: Repeats, table: Table) -> Ints:
    """Each row's cluster from 0. A plain identifier has the codes, and so the folds, that `cluster=` gives it."""
    if repeats.as_cluster and (codes := labels_of(table.frame[repeats.as_cluster]).codes).min() >= 0:
        return codes
    return np.unique(repeat_keys(repeats, table), return_inverse=True)[1]


def check_repeats(repeats: Repeats, recipe: Recipe) -> None:
    """Refuses what has no right answer for clusters that the user did not name."""
    if repeats.crossed:
        columns = [repeats.columns[0], *repeats.crossed]
        advice = Message("advice.reset_index") if repeats.in_index else None
        raise OddsmithError("identifiers_crossed", advice, columns=columns, first=columns[0])
    if recipe.select == "aic":
        asked, instead = Message("independence.aic"), Option("select", "lasso")
    elif recipe.covariance != "auto":
        asked, instead = (
            Message("independence.covariance", kind=recipe.covariance),
            Option("covariance", "auto"),
        )
    else:
        return
    raise OddsmithError("needs_independent_rows", asked=asked, cause=repeats.cause, instead=instead)


def repeat_finding(repeats: Repeats, *, is_applied: bool) -> Finding:
    severity: Severity = "warning" if repeats.kind == "copies" or not is_applied else "info"
    variant = "clustered" if is_applied else "ignored"
    if repeats.kind == "copies":
        return Finding("copied_rows", severity, [], {"share": repeats.share}, variant)
    if is_applied and len(repeats.columns) > 1:
        variant = "nested"
    values = {"column": repeats.columns[0], "finer": repeats.columns[1:]}
    return Finding("repeated_identifier", severity, repeats.columns[:1], values, variant)
