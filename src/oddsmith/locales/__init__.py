"""Codes and values put into words. Each TOML file here holds one area's phrases in every language."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Literal, TypeAlias, get_args

from oddsmith.errors import require_choice

Language: TypeAlias = Literal["en", "zh"]
LANGUAGES: tuple[Language, ...] = get_args(Language)
_MOST_LISTED = 10


@cache
def phrases() -> dict[str, dict[str, str]]:
    """Every phrase, by key and then by language."""
    merged: dict[str, dict[str, str]] = {}
    for path in files(__name__).iterdir():
        if path.name.endswith(".toml"):
            merged |= tomllib.loads(path.read_text(encoding="utf-8"))
    return merged


def say(key: str, language: Language, /, **values: object) -> str:
    """The phrase `key` filled with `values`. A list is joined as the language joins lists."""
    require_choice("language", language, LANGUAGES)
    filled = {
        name: join(value, language) if isinstance(value, list | tuple) else value
        for name, value in values.items()
    }
    return phrases()[key][language].format_map(filled)


def join(items: list[object] | tuple[object, ...], language: Language) -> str:
    shown = say("list.separator", language).join(map(str, items[:_MOST_LISTED]))
    if len(items) <= _MOST_LISTED:
        return shown
    return say("list.more", language, shown=shown, more=len(items) - _MOST_LISTED)
