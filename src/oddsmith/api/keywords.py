"""Reading overrides may come as one `ReadOptions`, or singly as the keywords that error messages name."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from oddsmith.errors import unknown_name
from oddsmith.tables.load import read_options
from oddsmith.tables.types import ReadOptions

READING = ReadOptions.__struct_fields__


def with_overrides(
    read: ReadOptions | None, overrides: Mapping[str, Any], caller: Callable[..., Any]
) -> ReadOptions | None:
    """Any other keyword is refused, with the nearest of the caller's own."""
    for name in overrides.keys() - READING:
        raise unknown_name("option", name, [*inspect.getfullargspec(caller).kwonlyargs, *READING])
    return (
        read_options(msgspec.structs.asdict(read or ReadOptions()) | dict(overrides)) if overrides else read
    )
