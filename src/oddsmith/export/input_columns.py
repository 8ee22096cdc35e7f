"""The columns that an export reads, and the values by which it knows their levels."""

import contextlib
import datetime as dt
import string
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddsmith.design.variables import Variable
from oddsmith.tables.levels import Labels, label_of
from oddsmith.tables.types import Kind

NO_SUCH_LEVEL = -1.0
TRUTH = {"true": 1.0, "1": 1.0, "1.0": 1.0, "false": 0.0, "0": 0.0, "0.0": 0.0}

_WIDE_DIGITS = {ord(digit): ord(digit) + 0xFEE0 for digit in string.digits}
_WIDE_LETTERS = {ord(letter): ord(letter) + 0xFEE0 for letter in string.ascii_letters}
_LOWER_ASCII = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


@dataclass(frozen=True)
class Input:
    """A column read as a number: a date in seconds since 1970, a boolean as 0 or 1, a level as its place.

    An unseen level reads as NO_SUCH_LEVEL, and any other unreadable value as infinite.

    Attributes:
        allows_gaps: Whether a row can be scored with this value missing.
        is_compared: Whether it is compared with cuts or codes. A float32 then counts as the decimal that it
            prints as, so that 0.7 is not below a cut at 0.7.
    """

    variable: Variable
    allows_gaps: bool = False
    is_compared: bool = False

    @property
    def name(self) -> str:
        return self.variable.name

    @cached_property
    def kind(self) -> Kind:
        kind = self.variable.type.kind
        # Codes this long would not survive as doubles.
        is_long = any(abs(code) >= 2**53 for code in _numbers(list(self.variable.level_index)))
        return "text" if kind == "number" and is_long else kind

    @cached_property
    def places(self) -> dict[float, int]:
        """The place in `levels` for each number that a category reads as."""
        values = ((self.value_of(name), place) for name, place in self.variable.level_index.items())
        return {value: place for value, place in values if value is not None}

    def value_of(self, level: str) -> float | None:
        """The number that a level reads as. None for pooled codes, whose level is itself no code."""
        if self.kind == "text":
            return float(self.variable.level_index[level])
        try:
            return _READERS[self.kind](level)
        except (ValueError, KeyError):
            return None

    @property
    def missing_words(self) -> list[str]:
        return [word.strip() for word in self.variable.type.missing]

    @property
    def missing_numbers(self) -> list[float]:
        return _numbers(self.missing_words) if self.kind == "number" else []

    @cached_property
    def ignores_case(self) -> bool:
        """Whether text can be put in lower case before it is looked up."""
        index = self.variable.level_index
        folded = {name.casefold(): place for name, place in index.items()}
        return all(folded[name.casefold()] == place for name, place in index.items()) and not any(
            word.casefold() in folded for word in self.missing_words
        )

    def spellings(self, *, lowered: bool) -> dict[str, int]:
        """Texts that `predict` takes for each level, for formats that can only look text up.

        `lowered` is for those that first put it in lower case, whether all letters or only A to Z.
        """
        names = list(self.variable.level_index)
        texts = [own for name in names for own in (name, name.lower(), name.upper(), name.title())]
        texts += [f"{name}.0" for name in names if label_of(f"{name}.0") == name]
        if not all(name.isascii() for name in (self.name, *names)):
            texts += [own for text in texts for own in _other_forms(text)]
        if lowered:
            texts = [own for text in texts for own in (text.lower(), text.translate(_LOWER_ASCII))]
        texts = [text for text in dict.fromkeys(texts) if text not in self.missing_words]
        labels = Labels(np.arange(len(texts)), tuple(label_of(text) or "" for text in texts))
        places = self.variable.places(labels).tolist()
        return {text: place for text, place in zip(texts, places, strict=True) if place >= 0}


def _other_forms(text: str) -> list[str]:
    """As Chinese keyboards and some file systems write it."""
    widths = (_WIDE_DIGITS, _WIDE_LETTERS, _WIDE_DIGITS | _WIDE_LETTERS, {0x20: 0xA0}, {0x20: 0x3000})
    return [unicodedata.normalize("NFD", text), *map(text.translate, widths)]


def _numbers(texts: list[str]) -> list[float]:
    numbers = []
    for text in texts:
        with contextlib.suppress(ValueError):
            numbers.append(float(text))
    return [number for number in numbers if np.isfinite(number)]


def _seconds(name: str) -> float:
    moment = dt.datetime.fromisoformat(name)
    return moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp()


_READERS: dict[Kind, Callable[[str], float]] = {
    "number": float,
    "boolean": TRUTH.__getitem__,
    "date": _seconds,
}
