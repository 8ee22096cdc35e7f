"""64-bit keys for cells, equal where the cells are, on every machine. The hashes of polars change with its version."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats, Ints
from oddsmith.tables.levels import Labels, labels_of, numbers_of

# The key of a missing value, which `scramble` gives to zero alone.
BLANK = np.uint64(0)
KEY_COUNT = 2**64

# The multipliers of SplitMix64, and its increment.
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_WORD = 8
_WORD_MASKS = np.array([2 ** (8 * length) - 1 for length in range(_WORD + 1)], np.uint64)
_BLOCK = 1 << 15
_MOST_REMEMBERED = 100


def scramble(keys: Ints) -> Ints:
    """Spreads keys evenly over all 64-bit numbers, in place, and keeps different ones different."""
    for start in range(0, len(keys), _BLOCK):  # A block stays in the cache through all the steps.
        block = keys[start : start + _BLOCK]
        block ^= block >> np.uint64(30)
        block *= _FIRST
        block ^= block >> np.uint64(27)
        block *= _SECOND
        block ^= block >> np.uint64(31)
    return keys


def join_keys(first: Ints, second: Ints) -> Ints:
    """A key for each pair."""
    return scramble(first * _GOLDEN + second)


def count_distinct(keys: Ints) -> int:
    """By sorting, which for 64-bit keys is many times as fast as the hash table of `np.unique`."""
    ordered = np.sort(keys)
    return len(keys) - int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def quick_row_keys(columns: Sequence[Floats | Labels]) -> Ints:
    """A key for each row in few steps for each cell. Zeros of two signs, and NaNs of two kinds, may differ."""
    names = [_name_keys(values) if isinstance(values, Labels) else None for values in columns]
    arrays: list[Any] = [values.codes if isinstance(values, Labels) else values for values in columns]
    keys = np.zeros(len(arrays[0]), np.uint64)
    for start in range(0, len(keys), _BLOCK):
        block = keys[start : start + _BLOCK]
        for values, name_keys in zip(arrays, names, strict=True):
            cells = values[start : start + _BLOCK]
            if name_keys is None:
                bits = cells.astype(np.float64, copy=False).view(np.uint64)
                block += bits ^ (bits >> np.uint64(32))  # A round number has only its high bits set.
            else:
                block += name_keys.take(cells, mode="wrap")
            block *= _GOLDEN
    return scramble(keys)


def number_bits(numbers: Floats) -> Ints:
    """Keys that are not yet scrambled. Zero has one whatever its sign, and NaN has `BLANK`."""
    floats = np.add(numbers, 0.0, dtype=np.float64)
    is_blank = np.isnan(floats)
    bits = np.invert(floats.view(np.uint64), out=floats.view(np.uint64))
    bits[is_blank] = BLANK
    return bits


def numbers_from_bits(bits: Ints) -> Floats:
    return np.invert(bits).view(np.float64)


def whole_number_keys(numbers: Ints) -> Ints:
    """Exact where a float would round, as it does an account number of 18 digits."""
    return scramble(numbers.astype(np.int64).view(np.uint64) + _GOLDEN)


def whole_numbers_from_keys(keys: Ints) -> Ints:
    """Undoes `whole_number_keys`, step by step."""
    for shift, multiplier in ((31, _SECOND), (27, _FIRST), (30, 1)):
        keys = keys ^ (keys >> np.uint64(shift)) ^ (keys >> np.uint64(2 * shift))
        keys *= np.uint64(pow(int(multiplier), -1, KEY_COUNT))
    return (keys - _GOLDEN).view(np.int64)


def text_keys(texts: pl.Series) -> Ints:
    """Null and empty text are `BLANK`."""
    texts = texts.cast(pl.String).fill_null("")
    starts = range(0, max(len(texts), 1), _BLOCK)
    return np.concatenate([_block_text_keys(texts.slice(start, _BLOCK)) for start in starts])


def _block_text_keys(texts: pl.Series) -> Ints:
    """Each text's bytes are taken in eight at a time."""
    left = texts.str.len_bytes().to_numpy().astype(np.int64)
    content = texts.str.join("").cast(pl.Binary).item() + bytes(_WORD)
    words = np.ndarray(len(content) - _WORD + 1, "<u8", content, strides=(1,))
    keys, starts = left.astype(np.uint64), left.cumsum() - left
    rows: Ints | slice = slice(None)
    while len(left):
        keys[rows] = join_keys(keys[rows], words[starts] & _WORD_MASKS.take(left, mode="clip"))
        if len(longer := np.flatnonzero(left > _WORD)) < len(left):
            rows = longer if isinstance(rows, slice) else rows[longer]
            left, starts = left[longer], starts[longer]
        left, starts = left - _WORD, starts + _WORD
    return keys


def label_keys(labels: Labels) -> Ints:
    return _name_keys(labels)[labels.codes]


def _name_keys(labels: Labels) -> Ints:
    """By code, and so last for a missing value."""
    return (_remembered_keys if len(labels.names) <= _MOST_REMEMBERED else _keys_of_names)(labels.names)


def _keys_of_names(names: tuple[str, ...]) -> Ints:
    return np.append(text_keys(pl.Series(names, dtype=pl.String)), BLANK)


# Batch after batch has the same few levels.
_remembered_keys = lru_cache(maxsize=256)(_keys_of_names)


def cell_keys(column: pl.Series) -> Ints:
    """Of a column of single values. A whole number has one key, whether it is stored as an integer or a float."""
    if column.dtype == pl.String:
        return text_keys(column)
    if column.dtype.is_integer() and not column.null_count():
        return whole_number_keys(column.cast(pl.Int64, wrap_numerical=True).to_numpy())
    if column.dtype.is_temporal() or column.dtype == pl.Boolean:
        return scramble(number_bits(numbers_of(column.to_physical() if column.dtype == pl.Time else column)))
    if not column.dtype.is_numeric():
        return label_keys(labels_of(column))
    numbers, whole = numbers_of(column), column.cast(pl.Int64, strict=False).fill_null(0).to_numpy()
    return np.where(numbers == whole, whole_number_keys(whole), scramble(number_bits(numbers)))
