"""The user's reason codes, from a table."""

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.files import FilePath
from oddsmith.messages import where
from oddsmith.tables.load import load_table
from oddsmith.tables.table import match_names

_COLUMNS = ("column", "code", "wording")


def read_reasons(path: FilePath) -> dict[str, tuple[str | None, ...]]:
    table = load_table(path, as_text=_COLUMNS)
    headers = match_names(_COLUMNS, table.types)
    if not {"column", "code"} <= headers.keys():
        raise OddsmithError("reasons_file_columns", path=str(path))
    cells = (
        table.cells.verbatim()
        .select(**{name: headers[name] for name in _COLUMNS if name in headers})
        .cast(pl.String)
    )
    if cells.is_empty():
        raise OddsmithError("file_has_no_rows", source=table.source)
    if (blank := cells["column"].fill_null("").str.strip_chars() == "").any():
        raise OddsmithError("reasons_file_blank", rows=where(table.place(blank.arg_true()[0])))
    if len(repeated := cells.filter(pl.col("column").is_duplicated())):
        raise OddsmithError("reasons_file_twice", column=repeated["column"][0])
    return {column: tuple(reason) for column, *reason in cells.iter_rows()}
