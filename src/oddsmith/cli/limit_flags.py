"""The values of `--bounds` and `--penalty-factors`. What is no number stays text, for `fit` to refuse."""

from typing import Any

from oddsmith.cli.flags import COMMAS, split_pairs


def bounds_from_flag(texts: list[str] | None) -> dict[str, Any]:
    pairs = ((name, COMMAS.split(text)) for name, text in split_pairs("--bounds", texts, "age=0,"))
    return {name: sides[0] if len(sides) == 1 else tuple(map(_number, sides)) for name, sides in pairs}


def factors_from_flag(texts: list[str] | None) -> dict[str, Any]:
    return {name: _number(text) for name, text in split_pairs("--penalty-factors", texts, "age=0")}


def _number(text: str) -> float | str | None:
    if text.strip() in ("", "None"):
        return None
    try:
        return float(text)
    except ValueError:
        return text
