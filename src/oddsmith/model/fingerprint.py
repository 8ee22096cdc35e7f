"""A checksum of the rows that a model was fitted on. It adds up over batches and ignores the order of rows."""

import zlib
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Ints
from oddsmith.design.sample import Sample
from oddsmith.design.variables import Values, take
from oddsmith.engine.route import repays_numba
from oddsmith.tables.levels import Labels
from oddsmith.threads import map_threaded

_CHUNK = 2**15
# 2^64 over the golden ratio, as in Fibonacci hashing.
_ODD = np.uint64(0x9E3779B97F4A7C15)


def checksum(sample: Sample) -> int:
    by_row = (sample.outcome, sample.sampling.frequency, sample.sampling.trials, sample.offset)
    columns = [sample.columns[name] for name in sorted(sample.columns)]
    columns += [values for values in by_row if values is not None]
    names = [_text_bits(values.names) if isinstance(values, Labels) else None for values in columns]
    is_large = repays_numba(hashed_cells=len(sample) * len(columns))

    def chunk_sum(start: int) -> int:
        rows = slice(start, min(start + _CHUNK, len(sample)))
        state: Ints = np.ones(rows.stop - start, np.uint64)
        for values, name_bits in zip(columns, names, strict=True):
            bits = _bits(take(values, rows), name_bits)
            state = _compile_mix()(state, bits, out=state) if is_large else _mix(state, bits)
        return int((state ^ (state >> np.uint64(29))).sum())

    return sum(map_threaded(chunk_sum, range(0, len(sample), _CHUNK))) % 2**64


def _mix(state: Ints, bits: Ints) -> Ints:
    return ((state ^ bits) ^ ((state ^ bits) >> np.uint64(32))) * _ODD


@cache
def _compile_mix() -> Any:
    """As a ufunc that needs no temporary arrays, each of which costs page faults on a Dask worker."""
    import numba

    return numba.vectorize(["uint64(uint64, uint64)"], cache=True)(_mix)


def fingerprint(total: int) -> str:
    return f"{total % 2**64:016x}"


def _text_bits(texts: tuple[str, ...] | pl.Series) -> Ints:
    return np.array([*(zlib.crc32((text or "").encode()) for text in texts), 0], np.uint64)


def _bits(values: Values, name_bits: Ints | None) -> Ints:
    if isinstance(values, Labels):
        assert name_bits is not None
        return name_bits[values.codes]
    if isinstance(values, pl.Series):
        return _text_bits(values)[:-1]
    return values.astype(np.float64, copy=False).view(np.uint64)
