"""The user's reason codes, from a table."""

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.files import FilePath
from oddsmith.tables.load import load_table

_COLUMNS = ("column", "code", "wording")


def read_reasons(path: FilePath) -> dict[str, tuple[str | None, ...]]:
    table = load_table(path, as_text=_COLUMNS)
    present = [name for name in _COLUMNS if name in table.types]
    if tuple(present[:2]) != _COLUMNS[:2]:
        raise OddsmithError("reasons_file_columns", path=str(path))
    cells = (
        table.cells.verbatim().select(present).cast(pl.String).with_columns(pl.col("column").fill_null(""))
    )
    if len(repeated := cells.filter(pl.col("column").is_duplicated())):
        raise OddsmithError("reasons_file_twice", column=repeated["column"][0])
    return {column: tuple(reason) for column, *reason in cells.iter_rows()}
