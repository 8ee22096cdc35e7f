"""How a report's tables were asked for, so that its reproduction can ask again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class MethodCall(NamedTuple):
    """A call of one of the fit's methods."""

    method: str
    arguments: tuple[Any, ...]
    keywords: Mapping[str, Any]


@dataclass(frozen=True)
class TableRequest:
    """The options of the command line that differ from their defaults, and the calls that they stand for."""

    options: Mapping[str, Any] = field(default_factory=dict)
    calls: list[MethodCall] = field(default_factory=list)
