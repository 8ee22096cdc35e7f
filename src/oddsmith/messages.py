"""A code plus values, put into words at the edge: in English or Chinese, for Python or for the command line.

A phrase in `locales/LANGUAGE/*.toml` is a `str.format` template that may also name options, as
`locales/options.toml` describes.
"""

import ast
import locale
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeAlias, get_args

from oddsmith.option_text import LOCALES, in_python, shell_parts, spelling

Language: TypeAlias = Literal["en", "zh"]
LANGUAGES: tuple[Language, ...] = get_args(Language)

_OPTION = re.compile(r"<([a-z][a-z0-9_]*(?:=[^<>]*)?)>")
_MOST_LISTED = 10


@dataclass
class Audience:
    """Whom the process words its messages for. With no `language`, the locale decides."""

    language: Language | None = None
    command_line: bool = False


audience = Audience()


def default_language() -> Language:
    if audience.language:
        return audience.language
    # The variables come first, as in gettext: they may name a locale that is not installed.
    names = map(os.environ.get, ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))
    name = next(filter(None, names), None) or locale.setlocale(locale.LC_CTYPE)
    return "zh" if name.startswith(("zh", "Chinese")) else "en"


@dataclass(frozen=True)
class Option:
    """An option and the value to give it: None to name it alone, or `...` to leave the value to the user.

    Attributes:
        name: The option, as the command line names it but with underscores.
        value: What to set it to.

    Examples:
        >>> oddsmith.Option("folds", 5).call
        'validate'
    """

    name: str
    value: Any = None

    @property
    def keyword(self) -> str:
        """The name of the Python argument."""
        return spelling(self.name)["keyword"]

    @property
    def call(self) -> str | None:
        """The method or class that takes the keyword, where that is not the call that was made."""
        return spelling(self.name).get("call")

    def text(self, language: Language | None = None) -> str:
        """Returns the option as Python, or as a flag at the command line. It is the same in every language.

        Examples:
            >>> oddsmith.Option("pool_rare", 10).text()
            'pool_rare=10'
        """
        if audience.command_line:
            return " ".join(shell_parts(self.name, self.value))
        return in_python(self.name, self.value)


class Message:
    """The phrase `key` with its `values`, followed by the sentences of any `advice` that is not None."""

    def __init__(self, key: str, /, *advice: "Message | None", **values: Any) -> None:
        self.key, self.advice, self.values = key, tuple(filter(None, advice)), values

    def text(self, language: Language | None = None) -> str:
        sentences = [say(self.key, language, **self.values), *(more.text(language) for more in self.advice)]
        return say("sentence.separator", language).join(filter(None, sentences))

    @property
    def remedies(self) -> list[Option]:
        """The changes of options that the words suggest."""
        named = [_option(text, self.values) for text in _OPTION.findall(phrases("en").get(self.key, ""))]
        inner = [option for part in (*self.values.values(), *self.advice) for option in _remedies_in(part)]
        return [option for option in named + inner if option.value is not None]

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return repr(self.text())


def _remedies_in(value: Any) -> list[Option]:
    return [value] if isinstance(value, Option) else getattr(value, "remedies", [])


def say(key: str, language: Language | None = None, /, **values: Any) -> str:
    """The phrase `key` filled with `values`, of which lists are joined and messages and options are worded."""
    language = language or default_language()
    known = phrases(language)
    template = known.get(f"{key}@cli", known[key]) if audience.command_line else known[key]
    # Split before filling, so that nothing in a user's text is taken for an option.
    pieces = _OPTION.split(template)
    words = _ValuesInWords(values, language)
    pieces[::2] = [piece.format_map(words) for piece in pieces[::2]]
    pieces[1::2] = [_option(piece, values).text() for piece in pieces[1::2]]
    return "".join(pieces)


@dataclass(frozen=True)
class _ValuesInWords:
    """Words only the values that a phrase shows. One that is an option's setting may have no words."""

    values: Mapping[str, Any]
    language: Language

    def __getitem__(self, name: str) -> Any:
        return _in_words(self.values[name], self.language)


def join(items: Sequence[Any], language: Language | None = None) -> str:
    """As the language joins a list, cut short when it is long."""
    words = [str(_in_words(item, language)) or '""' for item in items[:_MOST_LISTED]]
    shown = say("list.separator", language).join(words)
    if len(items) <= _MOST_LISTED:
        return shown
    return say("list.more", language, shown=shown, more=len(items) - _MOST_LISTED)


def _in_words(value: Any, language: Language | None) -> Any:
    if isinstance(value, list | tuple):
        return join(value, language)
    if isinstance(value, dict):  # From `in_every_language`.
        return value[language or default_language()]
    return value.text(language) if hasattr(value, "text") else value


def in_every_language(message: Any) -> dict[str, str]:
    """A message or an error as plain JSON, to stand among a finding's values."""
    return {language: message.text(language) for language in LANGUAGES}


def _option(text: str, values: Mapping[str, Any]) -> Option:
    name, is_set, value = text.partition("=")
    if not value:
        return Option(name, ... if is_set else None)
    if value.startswith("{"):
        return Option(name, values[value[1:-1]])
    is_word = value.isidentifier() and value not in ("True", "False")
    return Option(name, value if is_word else ast.literal_eval(value))


def where(first_row: int, count: int = 1) -> Message:
    """Some rows of the user's table, by the number of the first."""
    return Message("where.rows" if count > 1 else "where.row", row=int(first_row), more=int(count) - 1)


def most_specific(key: str, variant: str | None) -> str:
    """The key of the phrase `KEY.VARIANT`, if there is one."""
    return f"{key}.{variant}" if f"{key}.{variant}" in phrases() else key


def phrases(language: Language = "en") -> dict[str, str]:
    """Every phrase of a language, by key."""
    return _read_phrases(language)  # `cache` would keep a call with no argument apart from one with "en".


@cache
def _read_phrases(language: Language) -> dict[str, str]:
    areas = [tomllib.loads(path.read_text(encoding="utf-8")) for path in (LOCALES / language).glob("*.toml")]
    return {key: text for area in areas for key, text in area.items()}
