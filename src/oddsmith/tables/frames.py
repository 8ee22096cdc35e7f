"""Tables that are already in memory, as polars columns that share their numbers."""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.tables.arrow import arrow_cells, series_of_arrow
from oddsmith.tables.levels import label_of
from oddsmith.tables.table import Cells, check_columns, check_names
from oddsmith.tables.typed import ReadRequest
from oddsmith.threads import map_threaded

_THREADED_FROM = 100_000
_FEW_OBJECTS = 1_000
_FRACTIONAL = (float, np.floating, Decimal)
_SCALARS = (str, int, float, Decimal, dt.date, dt.time, dt.timedelta, UUID, np.generic)


def frame_cells(data: Any, request: ReadRequest) -> Cells:
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        check_columns(data.width)
        return Cells(data.clone(), typed_source=True)
    if is_pandas(data, "DataFrame"):
        return _from_pandas(data)
    if is_pandas(data, "Series"):
        data = data.to_dict()
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        keys = dict.fromkeys(key for row in data for key in row)
        return _from_mapping({key: [row.get(key) for row in data] for key in keys})
    if width := array_width(data):
        by_column = data.T if isinstance(data, np.ndarray) else zip(*data, strict=True)
        return _from_mapping(dict(zip((f"x{place}" for place in range(width)), by_column, strict=True)))
    if isinstance(data, np.ndarray) and data.ndim == 1 and not data.dtype.names:
        raise OddsmithError("array_one_dimension")
    if hasattr(data, "__arrow_c_stream__"):
        import pyarrow as pa

        return arrow_cells(pa.table(data), request)
    raise OddsmithError("not_a_table", type=type(data).__name__)


def array_width(data: object) -> int | None:
    """Of a two-dimensional array or a list of equally long rows, whose columns are named x0, x1 and so on."""
    if isinstance(data, np.ndarray):
        is_plain = data.ndim == 2 and not isinstance(data, np.matrix | np.ma.MaskedArray)
        return int(data.shape[1]) if is_plain else None
    if not (isinstance(data, list | tuple) and all(isinstance(row, list | tuple) for row in data)):
        return None
    widths = set(map(len, data))
    return widths.pop() if len(widths) == 1 else None


def is_pandas(data: object, kind: str) -> bool:
    return any(base.__name__ == kind and base.__module__.startswith("pandas") for base in type(data).__mro__)


def _names(labels: Iterable[object]) -> list[str]:
    levels = (label if isinstance(label, tuple) else [label] for label in labels)
    names = ["_".join(filter(None, map(str, parts))) for parts in levels]
    check_names(names)
    return names


def _from_mapping(data: Mapping[Any, Any]) -> Cells:
    lengths = {len(value) for value in data.values() if is_sequence(value)}
    if len(lengths) > 1:
        raise OddsmithError("column_lengths_differ", shortest=min(lengths), longest=max(lengths))
    rows = lengths.pop() if lengths else 1
    sources = [value if is_sequence(value) else [value] * rows for value in _align_series(data).values()]
    frame = pl.DataFrame(dict(zip(_names(data), map(_from_sequence, sources), strict=True)))
    return Cells(frame, typed_source=True, stored_numbers=_stored_numbers(frame, sources))


def _align_series(data: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """pandas Series are matched by their index, as pandas matches them. Any doubt about the pairs is refused."""
    series = {name: value for name, value in data.items() if hasattr(value, "reindex")}
    if not series:
        return data
    (first, leading), *others = series.items()
    index = leading.index
    has_positions = any(is_sequence(value) for name, value in data.items() if name not in series)
    aligned = dict(data)
    for name, column in others:
        if not column.index.equals(index):
            if has_positions or not (index.is_unique and index.isin(column.index).all()):
                raise OddsmithError("indexes_differ", first=str(first), second=str(name))
            aligned[name] = column.reindex(index)
    return aligned


def _stored_numbers(frame: pl.DataFrame, sources: list[Any]) -> dict[str, pl.Series]:
    """The floats among objects that had to become text."""
    found = {}
    for name, dtype, values in zip(frame.columns, frame.dtypes, sources, strict=True):
        is_text = dtype == pl.String and str(getattr(values, "dtype", "object")) == "object"
        # A long column is first searched for a point, which is quicker than a look at each object.
        may_mix = is_text and (
            len(values) < _FEW_OBJECTS or frame[name].str.contains(".", literal=True).any()
        )
        if may_mix and any(are_floats := [isinstance(value, _FRACTIONAL) for value in values]):
            found[name] = pl.Series(are_floats)
    return found


def is_sequence(value: object) -> bool:
    return isinstance(value, list | tuple | range | pl.Series) or getattr(value, "ndim", 0) > 0


def _from_sequence(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if is_pandas(values, "Series"):
        return _from_pandas_column(values.copy())
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf" and values.ndim == 1:
        return pl.Series(values.copy())
    return series_of_objects(list(values))


def series_of_objects(values: Sequence[Any]) -> pl.Series:
    """One type if the values share it, and otherwise text, which is then read as a file's would be."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {float}:
        return pl.Series(values, dtype=pl.Float64 if kinds else pl.Null)
    if kinds in ({str}, {bool}, {dt.date}):
        return pl.Series(values)
    if kinds == {int} and all(abs(value or 0) < 2**63 for value in values):
        return pl.Series(values, dtype=pl.Int64)
    present = [None if _is_missing(value) else value for value in values]
    kinds = set(map(type, present)) - {type(None)}
    if not all(issubclass(kind, _SCALARS) for kind in kinds):
        return pl.Series(values, dtype=pl.Object)
    if kinds != {int} and all(issubclass(kind, float | Decimal) or kind is int for kind in kinds):
        return pl.Series(list(map(_as_float, present)), dtype=pl.Float64)
    if len(kinds) == 1 and issubclass(next(iter(kinds)), np.number | np.bool_):
        return pl.Series(present)
    return pl.Series(list(map(_as_text, present)), dtype=pl.String)


def _as_float(value: Any) -> float | None:
    """By way of a decimal, an integer past the largest float is infinite, where `float` would raise."""
    return None if value is None else float(Decimal(value) if type(value) is int else value)


def _as_text(value: object) -> str | None:
    return value if isinstance(value, str) else label_of(value)


def _is_missing(value: object) -> bool:
    if type(value).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(value, float | Decimal | np.generic) and bool(value != value)


def _from_pandas(data: Any) -> Cells:
    import pandas as pd

    names = _names(data.columns)
    # While this copy lives, copy-on-write makes the caller's edits go to new memory instead of ours.
    held = data.copy(deep=int(pd.__version__.partition(".")[0]) < 3)
    columns = [column for _, column in held.items()]
    costly = len(held) >= _THREADED_FROM and any(column.dtype.kind == "O" for column in columns)
    converted = map_threaded(_from_pandas_column, columns, threaded=costly)
    frame = pl.DataFrame(dict(zip(names, converted, strict=True)))
    stored = _stored_numbers(frame, columns)
    return Cells(frame, typed_source=True, stored_numbers=stored, index=held.index, owner=held)


def _from_pandas_column(column: Any) -> pl.Series:
    """Values that polars has no type for stay objects, which are a fault of their column alone."""
    for convert in (_from_pandas_dtype, lambda column: series_of_objects(column.tolist())):
        with suppress(ArithmeticError, NotImplementedError, TypeError, ValueError, pl.exceptions.PolarsError):
            return convert(column)
    return pl.Series(column.tolist(), dtype=pl.Object)


def _from_pandas_dtype(column: Any) -> pl.Series:
    import pyarrow as pa
    from pandas.api.types import infer_dtype

    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf" and dtype.itemsize <= 8:
        return pl.Series(column.to_numpy().astype(dtype.newbyteorder("="), copy=False))
    if dtype.name == "category":
        return _from_codes(column.array.codes, list(dtype.categories))
    if dtype.name.startswith("Sparse"):
        return _from_pandas_column(column.sparse.to_dense())
    if dtype.name.startswith(("period", "interval", "complex")):
        return _from_pandas_column(column.astype("string"))
    if dtype.name == "object" and infer_dtype(column, skipna=True) != "string":
        return series_of_objects(column.tolist())
    return series_of_arrow(pa.array(column.array, from_pandas=True))


def _from_codes(codes: Any, categories: list[object]) -> pl.Series:
    if len(codes) and codes.max() < 0:
        return pl.Series([None] * len(codes))
    names = list(map(_as_text, categories))
    dtype = pl.Enum([name for name in dict.fromkeys(names) if name is not None])
    if len(dtype.categories) == len(names) and codes.dtype == np.int8 and codes.min(initial=0) >= 0:
        return pl.Series(codes.view(np.uint8)).cat.to(dtype)
    # polars takes negative positions in the codes' own width, which the last position may exceed.
    return pl.Series([*names, None], dtype=dtype).gather(codes.astype(np.int32))
