"""A code plus values, put into words at the edge: in English or Chinese, for Python or for the command line.

A phrase in `locales/LANGUAGE/*.toml` is a `str.format` template that may also name options, as
`locales/options.toml` describes.
"""

import ast
import json
import locale
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

Language: TypeAlias = Literal["en", "zh"]
LANGUAGES: tuple[Language, ...] = get_args(Language)

_LOCALES = Path(__file__).parent / "locales"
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

    Example:
        >>> oddsmith.Option("pool_rare", 10).in_python()
        'pool_rare=10'
    """

    name: str
    value: Any = None

    @property
    def keyword(self) -> str:
        """The name of the Python argument."""
        return _spellings().get(self.name, {}).get("keyword", self.name)

    @property
    def call(self) -> str | None:
        """The method or class that takes the keyword, where that is not the call that was made."""
        return _spellings().get(self.name, {}).get("call")

    def as_argument(self) -> str:
        """The keyword and its value, without the call that takes them."""
        return f"{self.keyword}={python_literal(self.value)}"

    def in_python(self) -> str:
        """The option as Python text."""
        if self.value is None:
            return self.keyword
        if self.value is ...:
            return f"{self.call}({self.keyword}=...)" if self.call else f"{self.keyword}="
        return f"{self.call}({self.as_argument()})" if self.call else self.as_argument()

    def on_command_line(self) -> str:
        """The option as text for a POSIX shell."""
        return " ".join(self.shell_parts())

    def shell_parts(self) -> list[str]:
        """That text, split where a long command may go on to its next line."""
        name, value = _spellings().get(self.name, {}).get("flag", self.name).replace("_", "-"), self.value
        if value is None or value is ... or isinstance(value, bool):
            return [f"--no-{name}" if value is False else f"--{name}"]
        words = _words(value)
        if any(word.startswith("-") for word in words):
            # On its own, such a word would be taken for another flag.
            return [f"--{name}={shell_literal(word)}" for word in words]
        return [" ".join([f"--{name}", *map(shell_literal, words[:1])]), *map(shell_literal, words[1:])]

    @property
    def fits_command_line(self) -> bool:
        """False for an empty list, and for names that hold the signs that a flag's value is split at."""
        if not isinstance(self.value, Mapping):
            return bool(self.value != [])
        levels = [level for setting in self.value.values() for group in _groups(setting) for level in group]
        return not any("=" in str(key) for key in self.value) and not any("|" in level for level in levels)

    def text(self, language: Language | None = None) -> str:
        """The option as its reader would write it, which is the same in every language."""
        return self.on_command_line() if audience.command_line else self.in_python()


def _words(value: Any) -> list[str]:
    """A flag's values. A mapping gives `key=value`, `key=1,2,3`, or `key=a|b` for each group of levels."""
    if not isinstance(value, Mapping):
        return list(map(str, value if isinstance(value, list | tuple) else [value]))
    return [
        f"{key}={text}"
        for key, setting in value.items()
        for text in ["|".join(group) for group in _groups(setting)] or [",".join(_words(setting))]
    ]


def _groups(setting: Any) -> list[list[str]]:
    return [group for group in setting if isinstance(group, list)] if isinstance(setting, list) else []


def shell_literal(text: str) -> str:
    """Quoted for a POSIX shell, with escapes for the characters that cannot be copied from a page."""
    if text.isprintable():
        return shlex.quote(text)
    escaped = (char if char.isprintable() and char not in "\\'" else f"\\U{ord(char):08x}" for char in text)
    return f"$'{''.join(escaped)}'"


def python_literal(value: Any) -> str:
    """As `repr`, with double quotes."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(": ".join(map(python_literal, item)) for item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(python_literal, value)) + "]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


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


def _remedies_in(value: Any) -> list[Option]:
    return [value] if isinstance(value, Option) else getattr(value, "remedies", [])


def say(key: str, language: Language | None = None, /, **values: Any) -> str:
    """The phrase `key` filled with `values`, of which lists are joined and messages and options are worded."""
    language = language or default_language()
    known = phrases(language)
    template = known.get(f"{key}@cli", known[key]) if audience.command_line else known[key]
    words = {name: _in_words(value, language) for name, value in values.items()}
    # Split before filling, so that nothing in a user's text is taken for an option.
    pieces = _OPTION.split(template)
    pieces[::2] = [piece.format_map(words) for piece in pieces[::2]]
    pieces[1::2] = [_option(piece, values).text() for piece in pieces[1::2]]
    return "".join(pieces)


def join(items: Sequence[Any], language: Language | None = None) -> str:
    """As the language joins a list, cut short when it is long."""
    shown = say("list.separator", language).join(
        str(_in_words(item, language)) for item in items[:_MOST_LISTED]
    )
    if len(items) <= _MOST_LISTED:
        return shown
    return say("list.more", language, shown=shown, more=len(items) - _MOST_LISTED)


def _in_words(value: Any, language: Language | None) -> Any:
    if isinstance(value, list | tuple):
        return join(value, language)
    return value.text(language) if hasattr(value, "text") else value


def _option(text: str, values: Mapping[str, Any]) -> Option:
    name, is_set, value = text.partition("=")
    if not value:
        return Option(name, ... if is_set else None)
    if value.startswith("{"):
        return Option(name, values[value[1:-1]])
    return Option(
        name, value if value.isidentifier() and value not in ("True", "False") else ast.literal_eval(value)
    )


def where(first_row: int, count: int = 1) -> Message:
    """Some rows of the user's table, by the number of the first."""
    return Message("where.rows" if count > 1 else "where.row", row=int(first_row), more=int(count) - 1)


@cache
def phrases(language: Language = "en") -> dict[str, str]:
    """Every phrase of a language, by key."""
    return {key: text for path in (_LOCALES / language).glob("*.toml") for key, text in _read(path).items()}


@cache
def _spellings() -> dict[str, dict[str, str]]:
    return _read(_LOCALES / "options.toml")


def _read(path: Path) -> dict[str, Any]:
    import tomllib

    return tomllib.loads(path.read_text(encoding="utf-8"))
