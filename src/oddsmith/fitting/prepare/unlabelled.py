"""New rows that have no column of outcomes, made to read as rows whose outcomes are all unknown."""

from dataclasses import replace

import msgspec
import polars as pl

from oddsmith.model.record import Record
from oddsmith.tables.load import load_table
from oddsmith.tables.table import Table, match_names


def with_column(table: Table, column: pl.Series, like: Table) -> Table:
    """The column takes its type from the table `like`."""
    faults = {name: fault for name, fault in table.faults.items() if name != column.name}
    frame = table.frame.with_columns(column)
    return replace(table, frame=frame, types=table.types | like.types, faults=faults)


def with_outcome_column(record: Record, table: Table) -> tuple[Record, Table]:
    recipe = record.recipe
    headers = match_names(recipe.roles.values(), table.types)
    if recipe.target in headers:
        return record, table
    blank = pl.Series(recipe.target, dtype=pl.Float64).extend_constant(None, table.frame.height)
    recipe = msgspec.structs.replace(recipe, trials=headers.get(recipe.trials or ""))
    return msgspec.structs.replace(record, recipe=recipe), with_column(
        table, blank, load_table(blank.to_frame())
    )
