"""A column as integer codes with canonical names, or as an array of numbers."""

import datetime as dt
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import compress
from typing import Any, Literal

import numpy as np
import polars as pl

from oddsmith.arrays import Floats, Ints
from oddsmith.errors import OddsmithError, require_choice
from oddsmith.findings import Finding
from oddsmith.messages import Message
from oddsmith.tables.spellings import PADDING

# Up to this many rows, Python finds the distinct values sooner than polars can start to.
_FEW_ROWS = 2_000
_BLOCK = 1 << 15
_MOST_COUNTED = 1 << 16
# Up to this many values, a comparison for each is faster than counting them all.
_MOST_COMPARED = 16
# A spelling with this share of its level's rows is no slip.
_RARE_SPELLING = 0.2
# Findings are saved with the model, and a level with fewer rows may be one person's name.
_LEAST_NAMED_ROWS = 10
# Shorter runs of letters, as in Co and CO or mPa and MPa, are symbols, whose case may matter.
_LEAST_LETTERS, _LEAST_MIXED_LETTERS = 3, 5
_SHORT_WORDS = {"an", "as", "at", "by", "de", "in", "is", "it", "no", "of", "on", "or", "to"}
_LETTERS = re.compile(r"[^\W\d_]+")
_MISSING_LOOKALIKES = {"na", "n/a", "#n/a", "<na>", "nan", "null", "?"}
_WHOLE_FLOAT = re.compile(r"-?(0|[1-9][0-9]*)\.0")
_SAME_TRUTH = {"true": "1", "1": "true", "false": "0", "0": "false"}
_TRUTH = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
_NARROW = {ord(letter) + 0xFEE0: letter for letter in string.ascii_letters + string.digits}
_NARROW |= dict.fromkeys((0xA0, 0x202F, 0x3000), " ")


@dataclass(frozen=True)
class Labels:
    """`codes` index `names`, with -1 for missing. Declared names keep their order, and may go unused."""

    codes: Ints
    names: tuple[str, ...]
    declared: bool = False


def label_of(value: object) -> str | None:
    """The canonical name of one value, or None when it is missing."""
    if isinstance(value, str):
        text = value if value.isascii() else unicodedata.normalize("NFC", value).translate(_NARROW)
        text = text.strip(PADDING)
        if text.endswith(".0") and _WHOLE_FLOAT.fullmatch(text):
            return text[:-2]
        return _TRUTH.get(text, text) or None
    if value is None or value != value:
        return None
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating | Decimal):
        # Through `str`, so that a float32 is named by its own shortest digits.
        number = float(str(value))
        return str(int(number)) if number.is_integer() else repr(number)
    if isinstance(value, np.datetime64):
        return label_of(value.astype("datetime64[us]").item())
    if isinstance(value, dt.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return str(value)


def is_compound(dtype: pl.DataType) -> bool:
    """Whether cells hold lists, bytes or objects, and not single numbers, words or dates."""
    return dtype.is_nested() or dtype in (pl.Object, pl.Binary)


def labels_of(series: pl.Series) -> Labels:
    """Any column as levels. Values with the same canonical name are one level."""
    positions, values = _distinct(series)
    return recode(positions, [label_of(value) for value in values], isinstance(series.dtype, pl.Enum))


def codes_of(series: pl.Series) -> Ints:
    """Codes from 0 for the levels that `labels_of` would find among whole numbers, with no name made."""
    return series.rank("dense").fill_null(0).to_numpy().astype(np.int64) - 1


def recode(positions: Ints, labels: Sequence[str | None], declared: bool) -> Labels:
    """Rows that are given as positions in `labels`, which may repeat, as one code for each name."""
    present = [label for label in dict.fromkeys(labels) if label is not None]
    names = tuple(present if declared else sorted(present))
    code_of: dict[str | None, int] = {name: code for code, name in enumerate(names)}
    dtype = np.min_scalar_type(-len(names) - 1)
    if tuple(labels) == names:
        return Labels(positions.astype(dtype, copy=False), names, declared)
    lookup = np.array([code_of.get(label, -1) for label in labels] + [-1], dtype)
    codes = np.empty(len(positions), dtype)
    # In blocks, as `take` first widens its indices to 64 bits.
    for start in range(0, len(codes), _BLOCK):
        lookup.take(positions[start : start + _BLOCK], out=codes[start : start + _BLOCK], mode="wrap")
    return Labels(codes, names, declared)


def _distinct(series: pl.Series) -> tuple[Ints, Sequence[object]]:
    """Values, and each row's position among them; -1 may stand for a missing one."""
    dtype = series.dtype
    if isinstance(dtype, pl.Enum):
        physical = series.to_physical()
        physical = physical.cast(pl.Int32).fill_null(-1) if series.null_count() else physical
        names = dtype.categories.to_list()
        return physical.to_numpy().astype(np.min_scalar_type(-len(names) - 1)), names
    if len(series) <= _FEW_ROWS and dtype != pl.Float32:
        cells = series.to_list()
        seen = {value: place for place, value in enumerate(dict.fromkeys(cells))}
        return np.fromiter(map(seen.__getitem__, cells), np.int32, len(cells)), list(seen)
    if dtype == pl.String:
        return _distinct_texts(series)
    if dtype == pl.Categorical:
        positions, codes = _distinct(series.to_physical())
        return positions, pl.Series(codes, dtype=series.to_physical().dtype).cat.to(dtype).to_list()
    if counted := _distinct_whole_numbers(series):
        return counted
    values = series.drop_nulls().unique()
    ranks = series.replace_strict(values, pl.Series(np.arange(len(values))), default=-1)
    return ranks.to_numpy(), list(values.to_numpy()) if dtype == pl.Float32 else values.to_list()


def _distinct_texts(series: pl.Series) -> tuple[Ints, list[str | None]]:
    """Rows are looked up by their 64-bit hash among a sample's values: far faster than comparing texts."""
    hashes = series.hash().to_numpy()
    step = len(series) // _FEW_ROWS
    known, rows = np.unique(hashes[::step], return_index=True)
    values = series.gather(rows * step).to_list()
    # Values that share a slot, like those that the sample lacks, are found by the exact search below.
    slots: Ints = np.zeros(1 << 16, np.min_scalar_type(-len(known)))
    slots[known.astype(np.uint16)] = np.arange(len(known))
    positions: Ints = np.empty(len(series), slots.dtype)
    found = np.empty(len(series), np.bool_)
    for start in range(0, len(series), _BLOCK):
        block = slice(start, start + _BLOCK)
        positions[block] = slots.take(hashes[block].astype(np.uint16), mode="wrap")
        np.equal(known.take(positions[block], mode="wrap"), hashes[block], out=found[block])
    if found.all():
        return positions, values
    missed = np.flatnonzero(~found)
    others = series.gather(missed).fill_null("")
    rare = others.unique()
    wider = positions.astype(np.int32)
    wider[missed] = others.cast(pl.Enum(rare)).to_physical().cast(pl.Int32) + len(values)
    return wider, values + rare.to_list()


def _distinct_whole_numbers(series: pl.Series) -> tuple[Ints, list[Any]] | None:
    """Small whole numbers are their own positions, so they need no hashing."""
    dtype = series.dtype
    if series.null_count() or not (dtype.is_integer() or dtype.is_float() or dtype == pl.Boolean):
        return None
    numbers = (series.cast(pl.UInt8) if dtype == pl.Boolean else series).to_numpy()
    low, high = numbers.min(initial=0), numbers.max(initial=0)
    if not -_MOST_COUNTED < low <= high < _MOST_COUNTED:
        return None
    span = int(high) - int(low)
    positions = numbers.astype(np.min_scalar_type(-span - 1))
    if dtype.is_float() and not np.array_equal(positions, numbers):
        return None
    positions -= int(low)
    if span < _MOST_COMPARED:
        used = [bool((positions == position).any()) for position in range(span + 1)]
    else:
        used = np.bincount(positions, minlength=span + 1).tolist()
    kind = bool if dtype == pl.Boolean else int
    return positions, [kind(int(low) + position) if seen else None for position, seen in enumerate(used)]


def spelling_variants(
    column: str, counts: Mapping[str, float], *, letter_case: Literal["auto", "keep", "merge"] = "auto"
) -> tuple[dict[str, str], list[Finding]]:
    """Maps each variant in letter case or punctuation to the commonest spelling, and says what was decided."""
    require_choice("letter_case", letter_case, ("auto", "keep", "merge"))
    groups: dict[str, list[str]] = {}
    folded_names = list(map(str.casefold, map(_bare, counts)))
    # Of a hundred thousand levels, only the few that could give a finding are worth grouping.
    notable = {folded for folded, count in Counter(folded_names).items() if count > 1} | _MISSING_LOOKALIKES
    names = compress(counts, map(notable.__contains__, folded_names))
    for name in sorted(names, key=lambda name: (-counts[name], name)):
        groups.setdefault(_bare(name).casefold(), []).append(name)
    merged: dict[str, str] = {}
    for group in (group for group in groups.values() if len(group) > 1 and letter_case != "keep"):
        commonest, *variants = group
        rows = sum(counts[name] for name in group)
        doubtful = (name for name in variants if not _is_same_name(name, commonest))
        if letter_case == "auto" and any(counts[name] >= _RARE_SPELLING * rows for name in doubtful):
            spellings = [Message("tables.spelling", name=name, rows=counts[name]) for name in group]
            raise OddsmithError("letter_case_unclear", column=column, spellings=spellings)
        merged |= dict.fromkeys(variants, commonest)
    findings = []
    common = {
        group[0] for group in groups.values() if sum(counts[name] for name in group) >= _LEAST_NAMED_ROWS
    }
    if pairs := [f"{variant} → {name}" for variant, name in merged.items() if name in common]:
        findings.append(Finding("spellings_merged", "info", [column], {"pairs": pairs}))
    if unnamed := len(merged) - len(pairs):
        findings.append(Finding("spellings_merged", "info", [column], {"count": unnamed}, "rare"))
    if words := [group[0] for folded, group in groups.items() if folded in _MISSING_LOOKALIKES]:
        findings.append(Finding("missing_word_level", "warning", [column], {"words": words}))
    return merged, findings


def _bare(name: str) -> str:
    """Without a stop or a comma after it, or doubled spaces."""
    return " ".join(name.rstrip(".,;。，；、").split()) or name


def _is_same_name(one: str, other: str) -> bool:
    """Whether the two differ in the case of a plain word, and not only in symbols such as Aa and mM."""
    pairs = zip(_LETTERS.findall(one), _LETTERS.findall(other), strict=False)
    differing = [pair for pair in pairs if pair[0] != pair[1]]
    return not differing or any(all(map(_is_plain_word, pair)) for pair in differing)


def _is_plain_word(word: str) -> bool:
    if word[::2].lower() == word[1::2].lower():
        return False  # A genotype, such as AaBb.
    is_ordinary = word.islower() or word.isupper() or word.istitle()
    return (
        len(word) >= (_LEAST_LETTERS if is_ordinary else _LEAST_MIXED_LETTERS) or word.lower() in _SHORT_WORDS
    )


def numbers_of(series: pl.Series) -> Floats:
    """Contiguous floats with NaN for missing, shared with the series if possible. Times are in seconds."""
    dtype = series.dtype
    if dtype == pl.Date:
        return numbers_of(series.to_physical()) * 86_400.0
    if isinstance(dtype, pl.Datetime | pl.Duration):
        return numbers_of(series.to_physical()) / {"ms": 1e3, "us": 1e6, "ns": 1e9}[dtype.time_unit]
    if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
        raise OddsmithError("text_for_numbers", column=series.name)
    return (series if dtype in (pl.Float64, pl.Float32) else series.cast(pl.Float64)).to_numpy()


def datetime_of(seconds: float) -> dt.datetime:
    """The time that `numbers_of` gave as these seconds."""
    return dt.datetime(1970, 1, 1) + dt.timedelta(seconds=seconds)


def match_value(value: str, names: Iterable[str]) -> str | None:
    """The name that a typed value stands for, whatever its letter case or its way of writing a number."""
    known = list(names)
    folded = {name.casefold(): name for name in known} | {name: name for name in known}
    spellings = [value, value.casefold(), _SAME_TRUTH.get(value.casefold())]
    if value.removeprefix("-").replace(".", "", 1).isdecimal():
        spellings.append(label_of(float(value)))
    return next((folded[spelling] for spelling in spellings if spelling in folded), None)
