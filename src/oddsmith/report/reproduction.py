"""The command and the Python that make a model again, written from its recipe."""

import shlex
from collections.abc import Iterator
from dataclasses import fields
from os import PathLike
from pathlib import PurePath
from typing import Any

import msgspec

from oddsmith.measures.calibrators import Isotonic
from oddsmith.model.record import Record
from oddsmith.validation.adjustment import calibration_curve
from oddsmith.validation.scheme import Scheme

_LINE = 88
_FLAGS = {"kind": "penalty", "groups": "group"}


def _given(options: Any) -> dict[str, Any]:
    """The fields of a Struct that differ from their defaults."""
    defaults = {
        own.name: own.default if own.default_factory is msgspec.NODEFAULT else own.default_factory()
        for own in msgspec.structs.fields(options)
    }
    return {name: value for name, default in defaults.items() if (value := getattr(options, name)) != default}


def _fit_keywords(record: Record) -> dict[str, Any]:
    keywords = _given(record.recipe) | ({"read": record.source.reading} if record.source.reading else {})
    return {name: own for name, own in keywords.items() if not isinstance(own, msgspec.Struct) or _given(own)}


def _calibration(record: Record, prevalence: float | None) -> dict[str, Any]:
    curve = calibration_curve(record)
    keywords = {
        "method": curve and ("isotonic" if isinstance(curve, Isotonic) else "platt"),
        "prevalence": prevalence,
    }
    return {name: own for name, own in keywords.items() if own is not None}


def _threshold(record: Record) -> dict[str, Any]:
    threshold = record.threshold
    keywords: dict[str, dict[str, Any]] = {
        "default": {},
        "given": {"value": threshold.value},
        "costs": {"costs": [1, threshold.target]},
        "youden": {"youden": True},
    }
    return keywords.get(threshold.rule, {threshold.rule: threshold.target})


class _Name(str):
    """A variable that the reader supplies."""

    def __repr__(self) -> str:
        return str(self)


def _validation(scheme: Scheme | None) -> dict[str, Any]:
    keywords = {
        own.name: value for own in fields(Scheme) if (value := getattr(scheme, own.name, None)) is not None
    }
    if "test" in keywords:
        test = keywords["test"]
        keywords["test"] = PurePath(test).name if isinstance(test, str | PathLike) else _Name("test_data")
    if "cutoff" in keywords:
        keywords["cutoff"] = str(keywords["cutoff"])
    return keywords


def python_text(record: Record, scheme: Scheme | None, prevalence: float | None) -> str:
    """A table that came from memory is called `data`."""
    name = record.source.name
    source = _Name("data") if name is None else name
    function = "scorecard" if record.recipe.scaling else "fit"
    lines = ["import oddsmith", "", _call(f"fit = oddsmith.{function}", _fit_keywords(record), repr(source))]
    for method, keywords in (
        ("calibrate", _calibration(record, prevalence)),
        ("set_threshold", _threshold(record)),
    ):
        if keywords:
            lines.append(_call(f"fit.{method}", keywords))
    return "\n".join([*lines, _call("fit.validate", _validation(scheme))])


def _call(function: str, keywords: dict[str, Any], *first: str) -> str:
    arguments = [*first, *_arguments(keywords)]
    if len(line := f"{function}({', '.join(arguments)})") <= _LINE:
        return line
    return "\n".join([f"{function}(", *(f"    {own}," for own in arguments), ")"])


def _arguments(keywords: dict[str, Any]) -> Iterator[str]:
    for name, value in keywords.items():
        if isinstance(value, msgspec.Struct):
            yield f"{name}=oddsmith.{type(value).__name__}({', '.join(_arguments(_given(value)))})"
        else:
            yield f"{name}={value[0] if isinstance(value, list) and len(value) == 1 else value!r}"


def command_text(record: Record, scheme: Scheme | None, prevalence: float | None) -> str | None:
    """For a POSIX shell. None where the command line cannot say it, as for a table that came from memory."""
    validation, name = _validation(scheme), record.source.name
    options: dict[str, Any] = {}
    for option, value in _fit_keywords(record).items():
        options |= _given(value) if isinstance(value, msgspec.Struct) else {option: value}
    options |= {
        "calibrate" if key == "method" else key: own for key, own in _calibration(record, prevalence).items()
    }
    options |= {"threshold" if key == "value" else key: own for key, own in _threshold(record).items()}
    # The command line has one seed, and reads every file in one way.
    seed, reading = validation.pop("seed", record.recipe.seed), validation.pop("read", None)
    shared = seed == record.recipe.seed and ("test" not in validation or reading == record.source.reading)
    options |= validation
    if name is None or not shared or not all(_can_be_typed(*own) for own in options.items()):
        return None
    command = "scorecard" if record.recipe.scaling else "fit"
    lines = [f"oddsmith {command} {_quoted(f'./{name}' if name.startswith('-') else name)}"]
    for words in (words for option, value in options.items() for words in _words(option, value)):
        if len(lines[-1]) + len(words) > _LINE:
            lines.append(" ")
        lines[-1] += f" {words}"
    return " \\\n".join(lines)


def _can_be_typed(option: str, value: Any) -> bool:
    if not isinstance(value, dict):
        return value != [] and not isinstance(value, _Name)
    levels = (
        [level for groups in value.values() for group in groups for level in group]
        if option == "groups"
        else []
    )
    return not any("=" in key for key in value) and not any("|" in level for level in levels)


def _words(option: str, value: Any) -> list[str]:
    flag = _FLAGS.get(option, option).replace("_", "-")
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    if option == "groups":
        value = [f"{column}={'|'.join(group)}" for column, groups in value.items() for group in groups]
    elif isinstance(value, dict):
        value = [
            f"{key}={','.join(map(str, own)) if isinstance(own, list) else own}" for key, own in value.items()
        ]
    first, *rest = texts = list(map(str, value if isinstance(value, list | tuple) else [value]))
    if any(text.startswith("-") for text in texts):
        return [f"--{flag}={_quoted(text)}" for text in texts]
    return [f"--{flag} {_quoted(first)}", *map(_quoted, rest)]


def _quoted(text: str) -> str:
    if text.isprintable():
        return shlex.quote(text)
    escaped = (own if own.isprintable() and own not in "\\'" else f"\\U{ord(own):08x}" for own in text)
    return f"$'{''.join(escaped)}'"
