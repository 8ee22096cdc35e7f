"""A checksum of the rows that a model was fitted on. It adds up over batches and ignores the order of rows."""

import zlib

import numpy as np
import polars as pl

from oddsmith.arrays import Ints
from oddsmith.design.sample import Sample
from oddsmith.design.variables import Values, take
from oddsmith.tables.levels import Labels
from oddsmith.threads import map_threaded

_CHUNK = 2**16
# 2^64 over the golden ratio, as in Fibonacci hashing.
_ODD = np.uint64(0x9E3779B97F4A7C15)


def checksum(sample: Sample) -> int:
    by_row = (sample.outcome, sample.sampling.frequency, sample.sampling.trials, sample.offset)
    columns = [sample.columns[name] for name in sorted(sample.columns)]
    columns += [values for values in by_row if values is not None]
    names = [_text_bits(values.names) if isinstance(values, Labels) else None for values in columns]

    def chunk_sum(start: int) -> int:
        rows = slice(start, min(start + _CHUNK, len(sample)))
        state: Ints = np.ones(rows.stop - start, np.uint64)
        spare = np.empty_like(state)
        for values, name_bits in zip(columns, names, strict=True):
            # In place, since each temporary array costs page faults on a Dask worker.
            state ^= _bits(take(values, rows), name_bits)
            state ^= np.right_shift(state, np.uint64(32), out=spare)
            state *= _ODD
        return int((state ^ (state >> np.uint64(29))).sum())

    return sum(map_threaded(chunk_sum, range(0, len(sample), _CHUNK))) % 2**64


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
