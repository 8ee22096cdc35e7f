"""The keywords that several calls share, and the words that options may take."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import msgspec

from oddsmith.api.habits import refuse_habits
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.messages import Option
from oddsmith.model.recipe import Covariance as Covariance
from oddsmith.model.recipe import LetterCase as LetterCase
from oddsmith.model.recipe import Method as Method
from oddsmith.model.recipe import Missing as Missing
from oddsmith.model.recipe import Multiclass as Multiclass
from oddsmith.model.recipe import PenaltyKind as PenaltyKind
from oddsmith.model.recipe import Recipe
from oddsmith.model.recipe import Selection as Selection
from oddsmith.model.recipe import UpdateMethod as UpdateMethod
from oddsmith.model.recipe import WeightType as WeightType
from oddsmith.model.scoring.inputs import Unseen as Unseen
from oddsmith.model.scoring.reasons import Toward as Toward
from oddsmith.tables.calendar_periods import Every as Every
from oddsmith.tables.overrides import read_options
from oddsmith.tables.types import EVERY_COLUMN as EVERY_COLUMN
from oddsmith.tables.types import DateOrder as DateOrder
from oddsmith.tables.types import DecimalMark as DecimalMark
from oddsmith.tables.types import Percent as Percent
from oddsmith.tables.types import ReadOptions

ColumnNames: TypeAlias = str | Sequence[str]
DEFAULT_LEVEL = 0.95


def merge_reading(
    read: ReadOptions | None, keywords: Mapping[str, Any], caller: Callable[..., Any]
) -> ReadOptions | None:
    """`read` with the single keywords laid over it. Any other is refused, with the nearest that `caller` takes."""
    if not keywords:
        return read
    fields = ReadOptions.__struct_fields__
    for name in keywords.keys() - fields:
        if name in ("replicate_weights", "repweights", "replicates"):
            raise OddsmithError("replicate_weights")
        options = [
            option for option in inspect.signature(caller).parameters if option not in ("reading", "others")
        ]
        if name == "random_state" and "seed" in options:
            refuse_habits([name])
        if (call := Option(name).call) and call != caller.__name__:
            raise OddsmithError("option_of_other_call", name=name, option=Option(name, ...))
        raise unknown_name("option", name, [*options, *fields])
    return read_options(msgspec.structs.asdict(read or ReadOptions()) | dict(keywords))


def recipe_keywords(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name in Recipe.__struct_fields__}
