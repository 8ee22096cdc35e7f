"""Columns that were given apart from their table, as y is from X."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.tables.frames import frame_cells, is_pandas, is_sequence
from oddsmith.tables.typed import ReadRequest
from oddsmith.tables.types import ReadOptions

_REQUEST = ReadRequest(ReadOptions(), {}, ())


def with_arrays(data: Any, arrays: Mapping[str, Any]) -> tuple[Any, dict[str, str]]:
    """The table with each array as a column, and the name of each: its own, or else its key, made unique."""
    if is_pandas(data, "Series") or isinstance(data, pl.Series):
        raise OddsmithError("series_as_table")
    if not is_pandas(data, "DataFrame"):
        data = frame_cells(data, _REQUEST).frame
    names = {}
    for key, values in arrays.items():
        values = _one_column(key, values, data)
        given = getattr(values, "name", None)
        name = given if isinstance(given, str) and given else key
        # As in `fit(frame, frame["y"])`, where a second copy would predict the first.
        is_present = name in data.columns and _as_series(data[name]).equals(_as_series(values))
        while name in data.columns and not is_present:
            name += "_"
        names[key], data = name, with_column(data, name, values)
    return data, names


def with_column(data: Any, name: str, values: Any) -> Any:
    """A copy of a pandas or polars frame, with the values in their order."""
    if isinstance(data, pl.DataFrame):
        return data.with_columns(_as_series(values).alias(name))
    values = values.to_pandas() if isinstance(values, pl.Series) else values
    data = data.copy(deep=False)
    data[name] = values.array if is_pandas(values, "Series") else values
    return data


def _one_column(key: str, values: Any, data: Any) -> Any:
    shape: Any = getattr(values, "shape", ())
    if len(shape) == 2 and shape[1] == 1:
        values = values[values.columns[0]] if hasattr(values, "columns") else np.ravel(values)
    if not is_sequence(values) or getattr(values, "ndim", 1) != 1:
        raise OddsmithError("not_one_column", name=key, shape=str(shape))
    if len(values) != len(data):
        raise OddsmithError("array_length", name=key, count=len(values), rows=len(data))
    is_paired_by_index = is_pandas(values, "Series") and is_pandas(data, "DataFrame")
    if is_paired_by_index and not values.index.equals(data.index):
        # scikit-learn would pair them by position and pandas by label, so either guess could be wrong.
        raise OddsmithError("array_index", name=key)
    return values


def _as_series(values: Any) -> pl.Series:
    return frame_cells({"values": values}, _REQUEST).frame.to_series()
