"""Parts of a table as one, before its columns are typed, so that all of them are read in one way."""

from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.tables.levels import is_compound
from oddsmith.tables.table import Cells


def join_parts(parts: list[Cells]) -> Cells:
    """The parts have the same columns in the same order, and their rows are numbered through."""
    frames = [part.frame for part in parts]

    def original() -> pl.DataFrame:
        verbatim = [part.verbatim() for part in parts]
        return _concat([frame[verbatim[0].columns] for frame in verbatim])

    # A column that a parser took for numbers in one file, and not in another, goes back to its text.
    if mixed := _differing(frames):
        as_typed = (part.verbatim()[mixed] if part.separator else part.frame[mixed] for part in parts)
        frames = [frame.with_columns(texts) for frame, texts in zip(frames, as_typed, strict=True)]
    joined = _concat(frames)
    partly_numbers = [name for name in mixed if any(frame.schema[name].is_numeric() for frame in frames)]
    stored_numbers = {
        name: pl.concat(_stored_numbers(part, frame[name]) for part, frame in zip(parts, frames, strict=True))
        for name in {*partly_numbers, *(name for part in parts for name in part.stored_numbers)}
        if joined.schema[name] == pl.String
    }
    findings = {msgspec.json.encode(finding): finding for part in parts for finding in part.findings}
    return replace(
        parts[0],
        frame=joined,
        findings=list(findings.values()),
        original=original,
        places=np.concatenate([part.row_numbers for part in parts]),
        decimal=next((part.decimal for part in parts if part.decimal), None),
        stored_numbers=stored_numbers,
    )


def _stored_numbers(part: Cells, column: pl.Series) -> pl.Series:
    whole_column = pl.repeat(column.dtype.is_numeric(), len(column), eager=True)
    return part.stored_numbers.get(column.name, whole_column)


def _differing(frames: list[pl.DataFrame]) -> list[str]:
    schemas = [frame.schema for frame in frames]
    return [name for name, dtype in schemas[0].items() if any(schema[name] != dtype for schema in schemas)]


def _concat(frames: list[pl.DataFrame]) -> pl.DataFrame:
    for name in _differing(frames):
        dtype = _common_dtype([frame[name] for frame in frames])
        frames = [frame.with_columns(_cast(frame[name], dtype)) for frame in frames]
    return pl.concat(frames)


def _common_dtype(columns: list[pl.Series]) -> pl.DataType:
    """Text where the parts hold different kinds of value. polars would make a date and a number one number."""
    dtypes = [column.dtype for column in columns if column.count()] or [columns[0].dtype]
    if all(dtype == dtypes[0] for dtype in dtypes):
        return dtypes[0]
    if any(map(is_compound, dtypes)):
        if all(dtype.is_nested() for dtype in dtypes):
            return pl.concat(
                [column.to_frame().clear() for column in columns], how="vertical_relaxed"
            ).dtypes[0]
        raise OddsmithError("compound_in_some_parts", column=columns[0].name)
    if len(enums := [dtype for dtype in dtypes if isinstance(dtype, pl.Enum)]) == len(dtypes):
        return pl.Enum(pl.concat(dtype.categories for dtype in enums).unique(maintain_order=True))
    if all(dtype.is_numeric() or dtype == pl.Boolean for dtype in dtypes):
        return (
            pl.Int64() if all(dtype.is_integer() or dtype == pl.Boolean for dtype in dtypes) else pl.Float64()
        )
    return pl.Datetime("us") if all(dtype in (pl.Date, pl.Datetime) for dtype in dtypes) else pl.String()


def _cast(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if not column.count():
        return pl.Series(column.name, dtype=dtype).extend_constant(None, len(column))
    if column.dtype == pl.Datetime and dtype == pl.String:
        return column.dt.to_string("%Y-%m-%dT%H:%M:%S%.f").str.strip_suffix(
            "T00:00:00"
        )  # As `label_of` has it.
    return column.cast(dtype)
