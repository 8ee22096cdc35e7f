"""Checks the options for reading: their values, and that each means something for the data at hand."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

import msgspec

from oddsmith.errors import OddsmithError, invalid_value, unknown_name, warn_ignored
from oddsmith.messages import Message, Option
from oddsmith.tables.levels import label_of
from oddsmith.tables.paths import FileFormat
from oddsmith.tables.types import ReadOptions

NO_OVERRIDES = ReadOptions()
_TEXT = ("text", "gzip")
# The other options are about cells, which any source may hold as text.
_APPLIES_TO = {
    "encoding": (*_TEXT, "statistics"),
    "separator": _TEXT,
    "quotes": _TEXT,
    "sheet": ("workbook",),
    "header_row": (*_TEXT, "workbook"),
    "skip_rows": (*_TEXT, "workbook"),
    "footer_rows": (*_TEXT, "workbook"),
    "value_labels": ("statistics",),
}


def read_options(overrides: Mapping[str, Any]) -> ReadOptions:
    """Keywords checked and made into options. A single word or number may stand for a list of one."""
    fields = {name: value for name, value in overrides.items() if value is not None}
    for name, value in fields.items():
        if name not in ReadOptions.__struct_fields__:
            raise unknown_name("reading_option", name, ReadOptions.__struct_fields__)
        if isinstance(value, Mapping):
            fields[name] = {str(column): _missing_words(words) for column, words in value.items()}
        elif name == "missing_values":
            fields[name] = _missing_words(value)
        elif getattr(NO_OVERRIDES, name) == ():
            fields[name] = [str(column) for column in _as_list(value)]
    try:
        options = msgspec.convert(fields, ReadOptions)
        "".encode(options.encoding or "utf-8")
    except msgspec.ValidationError as error:
        raise invalid_value(error) from error
    except LookupError as error:
        raise OddsmithError("no_such_encoding", name=options.encoding) from error
    for name in ("header_row", "skip_rows", "footer_rows"):
        if (getattr(options, name) or 0) < 0:
            raise OddsmithError("negative_row_option", option=Option(name))
    return options


def _as_list(value: Any) -> list[Any]:
    several = isinstance(value, Collection) and not isinstance(value, str)
    return [item for item in (value if several else [value]) if item is not None]


def _missing_words(values: Any) -> list[str]:
    if any(isinstance(value, Mapping) for value in (values, *_as_list(values))):
        raise OddsmithError("nested_missing_values")
    words = (value if isinstance(value, str) else label_of(value) for value in _as_list(values))
    return [word for word in words if word is not None]


def check_options(options: ReadOptions, source: FileFormat | Literal["frame"]) -> None:
    """Warns of an option that has no effect on this kind of source. One that was to leave rows out is refused."""
    for name, sources in _APPLIES_TO.items():
        if source not in sources and getattr(options, name) != getattr(NO_OVERRIDES, name):
            kind = Message("source.text" if source in _TEXT else f"source.{source}")
            if name in ("skip_rows", "footer_rows") and getattr(options, name):
                raise OddsmithError("option_not_for_source", option=Option(name), source=kind)
            warn_ignored("for_source", option=Option(name), source=kind)
