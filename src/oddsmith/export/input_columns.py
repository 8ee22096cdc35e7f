"""The columns that an export reads, and the values by which it knows their levels."""

import datetime as dt
import math
import string
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddsmith.design.variables import Variable, code_forms
from oddsmith.export.graph import Node
from oddsmith.tables.levels import Labels, label_of
from oddsmith.tables.types import ColumnKind

NO_SUCH_LEVEL = -1.0
TRUTH = {"true": 1.0, "1": 1.0, "1.0": 1.0, "false": 0.0, "0": 0.0, "0.0": 0.0}

_WIDE_DIGITS = {ord(digit): ord(digit) + 0xFEE0 for digit in string.digits}
_WIDE_LETTERS = {ord(letter): ord(letter) + 0xFEE0 for letter in string.ascii_letters}
_OTHER_SPACES = [{0x20: 0xA0}, {0x20: 0x202F}, {0x20: 0x3000}]
_LOWER_ASCII = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


@dataclass(frozen=True)
class InputColumn:
    """A column read as a number: a date in seconds since 1970, a boolean as 0 or 1, a level as its place.

    An unseen level reads as NO_SUCH_LEVEL, and any other unreadable value as infinite.

    Attributes:
        allows_gaps: Whether a row can be scored with this value missing.
        is_compared: Whether it is compared with cuts or codes. A float32 then counts as the decimal that it
            prints as, so that 0.7 is not below a cut at 0.7.
        is_offset: Whether its value is added to the log-odds, so that it is a number even if it is a category too.
    """

    variable: Variable
    allows_gaps: bool = False
    is_compared: bool = False
    is_offset: bool = False

    @property
    def name(self) -> str:
        return self.variable.name

    @cached_property
    def kind(self) -> ColumnKind:
        kind = self.variable.type.kind
        if self.is_offset:
            return "number" if kind == "text" else kind
        # Codes this long would not survive as doubles.
        is_long = any(abs(code) >= 2**53 for code in finite_numbers(self.variable.level_index))
        return "text" if kind == "number" and is_long else kind

    @cached_property
    def places(self) -> dict[float, int]:
        """The place in `levels` for each number that a category reads as."""
        values = ((self.value_of(name), place) for name, place in self.variable.level_index.items())
        return {value: place for value, place in values if value is not None}

    def value_of(self, level: str) -> float | None:
        """The number that a level reads as. None for infinity, and for pooled codes, whose level is no code."""
        if self.kind == "text":
            return float(self.variable.level_index[level])
        return _read(level, self.kind)

    @property
    def missing_words(self) -> list[str]:
        return [word.strip() for word in self.variable.type.missing]

    @cached_property
    def ignores_case(self) -> bool:
        """Whether text can be put in lower case before it is looked up."""
        index = self.variable.level_index
        folded = {_fold(name): place for name, place in index.items()}
        keeps_levels_apart = all(folded[_fold(name)] == place for name, place in index.items())
        return keeps_levels_apart and not any(_fold(word) in folded for word in self.missing_words)

    @cached_property
    def unlowered(self) -> dict[str, int]:
        """The spellings to look up as they stand, since databases disagree on the lower case of İ, Σ and others."""
        spellings = self.spellings(lowered=False)
        return {text: place for text, place in spellings.items() if any(map(_is_foreign_capital, text))}

    @cached_property
    def spellings_by_place(self) -> dict[int, list[str]]:
        """Each level's texts as SQL has them: in lower case where it `ignores_case`, but for the `unlowered`."""
        by_place: dict[int, list[str]] = {}
        for text, place in (self.spellings(lowered=self.ignores_case) | self.unlowered).items():
            by_place.setdefault(place, []).append(text)
        return by_place

    def spellings(self, *, lowered: bool) -> dict[str, int]:
        """Texts that `predict` takes for each level, for formats that can only look text up.

        `lowered` is for those that first put it in lower case, whether all letters or only A to Z.
        """
        names = list(self.variable.level_index)
        texts = [text for name in names for text in (name, name.lower(), name.upper(), name.title())]
        texts += [f"{name}.0" for name in names if label_of(f"{name}.0") == name]
        # A level's name does not show that it was trained in another form, such as full-width letters.
        is_ascii = all(name.isascii() for name in (self.name, *names))
        texts += [form for text in (names if is_ascii else texts) for form in _other_forms(text)]
        if lowered:
            texts = [form for text in texts for form in (text.lower(), text.translate(_LOWER_ASCII))]
        texts = [text for text in dict.fromkeys(texts) if text not in self.missing_words]
        labels = Labels(np.arange(len(texts)), tuple(label_of(text) or "" for text in texts))
        places = self.variable.places(labels).tolist()
        return {text: place for text, place in zip(texts, places, strict=True) if place >= 0}


def _other_forms(text: str) -> list[str]:
    """As Chinese keyboards and some file systems write it."""
    wide = _WIDE_DIGITS | _WIDE_LETTERS
    widths = (_WIDE_DIGITS, _WIDE_LETTERS, wide, wide | _OTHER_SPACES[-1], *_OTHER_SPACES)
    return [unicodedata.normalize("NFD", text), *map(text.translate, widths)]


def _fold(text: str) -> str:
    """Without the differences that any engine's lower case loses. Some turn İ into a plain i."""
    return text.replace("İ", "i").casefold()


def _is_foreign_capital(letter: str) -> bool:
    return letter != letter.lower() and not unicodedata.normalize("NFKC", letter).isascii()


def compared_codes(node: Node) -> list[float]:
    """If it asks for a code such as 999.9: that double, and the one that a float32 column makes of it."""
    if node.operation != "equal" or node.operands[1].operation != "constant":
        return []
    return code_forms(node.operands[1].data)


def finite_numbers(texts: Iterable[str]) -> list[float]:
    return [number for text in texts if (number := _read(text, "number")) is not None]


def _read(text: str, kind: ColumnKind) -> float | None:
    """The finite number that the text stands for, if any."""
    if kind == "boolean":
        return TRUTH.get(text)
    try:
        if kind == "date":
            moment = dt.datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp()
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None
