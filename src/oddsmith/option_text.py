"""An option and its value, spelt for Python and for a POSIX shell. None names it alone; `...` leaves the value open."""

import json
import shlex
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

LOCALES = Path(__file__).parent / "locales"


@cache
def _spellings() -> dict[str, dict[str, str]]:
    return tomllib.loads((LOCALES / "options.toml").read_text(encoding="utf-8"))


def spelling(name: str) -> dict[str, str]:
    """The option's `keyword` and `flag`, and its `call` if it has one."""
    return {"keyword": name, "flag": name} | _spellings().get(name, {})


def in_python(name: str, value: Any) -> str:
    keyword, call = spelling(name)["keyword"], spelling(name).get("call")
    if value is None:
        return keyword
    if value is ...:
        return f"{call}({keyword}=...)" if call else f"{keyword}="
    argument = f"{keyword}={python_literal(value)}"
    return f"{call}({argument})" if call else argument


def shell_parts(name: str, value: Any) -> list[str]:
    """The flag and its values, split where a long command may go on to its next line."""
    flag = spelling(name)["flag"].replace("_", "-")
    if value is None or value is ... or isinstance(value, bool):
        return [f"--no-{flag}" if value is False else f"--{flag}"]
    words = _words(value)
    if any(word.startswith("-") for word in words):
        # On its own, such a word would be taken for another flag.
        return [f"--{flag}={shell_literal(word)}" for word in words]
    return [" ".join([f"--{flag}", *map(shell_literal, words[:1])]), *map(shell_literal, words[1:])]


def fits_command_line(value: Any) -> bool:
    """False for an empty list, and for names that hold the signs that a flag's value is split at."""
    if not isinstance(value, Mapping):
        return not (isinstance(value, list) and not value)
    levels = [level for setting in value.values() for group in _groups(setting) for level in group]
    return not any("=" in str(key) for key in value) and not any("|" in level for level in levels)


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
    if hasattr(value, "tolist"):  # NumPy's own `repr` needs an import to be read back.
        return python_literal(value.tolist())
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
