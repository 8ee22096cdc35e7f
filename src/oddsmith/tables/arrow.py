"""Arrow tables and Parquet files, with what polars would lose of them or cannot hold."""

import base64
import io
from dataclasses import replace
from functools import cache
from typing import Any

import polars as pl

from oddsmith.findings import Finding
from oddsmith.tables.table import Cells, check_columns, check_names
from oddsmith.tables.typed import ReadRequest


def open_parquet(source: Any) -> Any:
    """Buffered, so that even one huge row group is read a page at a time."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return pq.ParquetFile(source, memory_map=False, pre_buffer=False, buffer_size=1 << 18)
    except pa.ArrowException as error:
        raise OSError(str(error)) from error


def read_parquet(content: bytes, request: ReadRequest) -> Cells:
    """polars is the faster reader, so it takes the files that it reads in full."""
    with open_parquet(io.BytesIO(content)) as file:
        schema = file.schema_arrow
        check_names(schema.names)
        if _ordered_columns(schema) or any(
            _is_foreign(field.type) for field in (*schema, *_written_schema(file))
        ):
            return arrow_cells(file.read(), request)
    return _as_pandas_had_it(pl.read_parquet(content), schema, request)


def _written_schema(file: Any) -> Any:
    """The writer's own types, which polars goes by. pyarrow restores only some of them."""
    import pyarrow as pa

    if stored := (file.metadata.metadata or {}).get(b"ARROW:schema"):
        return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))
    return file.schema_arrow


def arrow_cells(table: Any, request: ReadRequest) -> Cells:
    """Of a table or a record batch."""
    check_names(table.schema.names)
    return _as_pandas_had_it(frame_of_arrow(table), table.schema, request)


def frame_of_arrow(table: Any) -> pl.DataFrame:
    ordered, names = _ordered_columns(table.schema), table.schema.names
    special = [field.name for field in table.schema if field.name in ordered or _is_foreign(field.type)]
    if not special:
        return pl.DataFrame(table)
    columns = {name: series_of_arrow(table[name], ordered=name in ordered) for name in special}
    others = pl.DataFrame(table.drop_columns(special)) if len(special) < len(names) else pl.DataFrame()
    return pl.DataFrame({name: columns[name] if name in columns else others[name] for name in names})


def series_of_arrow(array: Any, *, ordered: bool = False) -> pl.Series:
    import pyarrow as pa

    kind = array.type
    if pa.types.is_dictionary(kind) and _is_foreign(kind):
        return series_of_arrow(array.cast(kind.value_type))
    if pa.types.is_dictionary(kind) and (ordered or kind.ordered):
        chunks = getattr(array, "chunks", [array])
        levels = [level for chunk in chunks for level in chunk.dictionary.cast(pa.string()).to_pylist()]
        return pl.Series(array.cast(pa.string())).cast(pl.Enum(list(dict.fromkeys(levels))))
    if not _is_foreign(kind):
        return pl.Series(array)
    if pa.types.is_decimal(kind):
        # Through text, which gives the nearest float, as Arrow's own cast does not.
        return pl.Series(array.cast(pa.string())).cast(pl.Float64)
    if pa.types.is_timestamp(kind):
        return pl.Series(array.cast(pa.timestamp(kind.unit, "UTC")))
    return pl.Series(array.to_pylist(), dtype=pl.Object)


def _is_foreign(kind: Any) -> bool:
    """polars has no 256-bit decimals, and no time zones such as +05:30. It panics on meeting either."""
    import pyarrow as pa

    if pa.types.is_timestamp(kind):
        return bool(kind.tz) and not _is_named_zone(kind.tz)
    if pa.types.is_dictionary(kind):
        return _is_foreign(kind.value_type)
    return pa.types.is_decimal256(kind) or any(
        _is_foreign(kind.field(at).type) for at in range(kind.num_fields)
    )


@cache
def _is_named_zone(zone: str) -> bool:
    try:
        pl.Series(dtype=pl.Datetime).dt.replace_time_zone(zone)
    except pl.exceptions.PolarsError:
        return False
    return not zone.startswith(("+", "-"))


def _ordered_columns(schema: Any) -> set[str]:
    """Categories in a declared order, which any categorical from pandas has."""
    import pyarrow as pa

    dictionaries = (field for field in schema if pa.types.is_dictionary(field.type))
    return {
        field.name for field in dictionaries if field.type.ordered or b"pandas" in (schema.metadata or {})
    }


def _as_pandas_had_it(frame: pl.DataFrame, schema: Any, request: ReadRequest) -> Cells:
    """Parquet holds a categorical of numbers as plain numbers. Their declared order is lost, so they go by size."""
    cells = _without_index(frame, schema, request)
    described = (schema.pandas_metadata or {}).get("columns", [])
    declared = {
        column.get("field_name") for column in described if column.get("pandas_type") == "categorical"
    }
    coded = [name for name, dtype in cells.frame.schema.items() if name in declared and dtype.is_numeric()]
    if not coded:
        return cells
    levels = [cells.frame[name].cast(pl.String).cast(pl.Categorical) for name in coded]
    return replace(cells, frame=cells.frame.with_columns(levels), original=cells.verbatim)


def _without_index(frame: pl.DataFrame, schema: Any, request: ReadRequest) -> Cells:
    """pandas stores its index as a column. As in a frame it is none, unless an option or a model names it."""
    check_columns(frame.width)
    stored = (schema.pandas_metadata or {}).get("index_columns", [])
    index = [name for name in stored if isinstance(name, str) and name in frame]
    cells = Cells(frame, typed_source=True)
    if not index:
        return cells
    index = [name for name in index if name not in request.required_types(frame.columns)]
    unnamed = [name for name in index if name.startswith("__index_level_")]
    cells = replace(cells, frame=frame.drop(index))
    if not (named := [name for name in index if name not in unnamed]):
        return cells
    finding = Finding("pandas_index", "info", [], {"names": named})
    # It still labels the rows of an output file, where only the table's own columns may be plain text.
    labels = [pl.col(name).cast(pl.Categorical) for name in named if frame.schema[name] == pl.String]
    return replace(cells, findings=[finding], original=lambda: frame.drop(unnamed).with_columns(labels))
