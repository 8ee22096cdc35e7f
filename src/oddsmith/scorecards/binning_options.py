"""Checks a scorecard's bins and scale: first by themselves, then against the columns."""

import datetime as dt
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar, get_args

import msgspec
import numpy as np

from oddsmith.design.variables import Variable
from oddsmith.errors import OddsmithError, invalid_value, require_choice, unknown_name
from oddsmith.fitting.options import several
from oddsmith.messages import Message, Option, phrases
from oddsmith.model.recipe import BINNING_BY_COLUMN, Binning, Scaling, Trend
from oddsmith.tables.levels import label_of, match_value

_MOST_BINS = 100
# Beyond this, sums of points would no longer be exact in the floating-point numbers of an export.
_MOST_POINTS = 1e9

_OptionGroup = TypeVar("_OptionGroup", Binning, Scaling)


def refuse_other_keywords(others: Mapping[str, Any], known: Iterable[str]) -> None:
    """Says why a keyword of `fit` does not apply, or where an option of the bins or the scale belongs."""
    groups = {field: kind.__name__ for kind in (Scaling, Binning) for field in kind.__struct_fields__}
    for name, value in others.items():
        if group := groups.get(name):
            raise OddsmithError("scorecard_option_misplaced", name=name, keyword=group.lower(), group=group)
        if (reason := f"advice.scorecard.{name}") not in phrases():
            raise unknown_name("option", name, known)
        if value is not None:
            raise OddsmithError("not_for_scorecards", Message(reason), option=Option(name))


def check_binning(given: Binning | Mapping[str, Any] | None) -> Binning:
    fields = _fields(Binning, given)
    for option in BINNING_BY_COLUMN:
        if isinstance(by_column := fields.get(option), Mapping):
            fields[option] = {str(column): _normalise(option, value) for column, value in by_column.items()}
    binning = _convert(Binning, fields)
    if binning.min_share is not None and not 0 < binning.min_share <= 0.5:
        raise OddsmithError("invalid_min_share", value=binning.min_share)
    if not 2 <= binning.max_bins <= _MOST_BINS:
        raise OddsmithError("invalid_max_bins", value=binning.max_bins, limit=_MOST_BINS)
    if both := binning.cuts.keys() & binning.trends.keys():
        raise OddsmithError("cuts_with_trend", column=min(both))
    cuts, specials = _in_order("cuts", binning.cuts), _in_order("specials", binning.specials)
    return msgspec.structs.replace(binning, cuts=cuts, specials=specials)


def check_scaling(given: Scaling | Mapping[str, Any] | None) -> Scaling:
    scaling = _convert(Scaling, _fields(Scaling, given))
    if not abs(scaling.base_score) <= _MOST_POINTS:
        raise OddsmithError("invalid_base_score", value=scaling.base_score)
    if not 0 < scaling.base_odds < math.inf:
        raise OddsmithError("invalid_base_odds", value=scaling.base_odds)
    if not 1 <= scaling.pdo <= _MOST_POINTS:
        raise OddsmithError("invalid_pdo", value=scaling.pdo, limit=_MOST_POINTS)
    return scaling


def _fields(kind: type[_OptionGroup], given: Any) -> dict[str, Any]:
    if isinstance(given, kind):
        return msgspec.structs.asdict(given)
    keyword = kind.__name__.lower()
    if not isinstance(given, Mapping | None):
        found = type(given).__name__
        raise OddsmithError("scorecard_option_type", keyword=keyword, group=kind.__name__, type=found)
    if unknown := [name for name in given or () if name not in kind.__struct_fields__]:
        raise unknown_name("group_option", str(unknown[0]), kind.__struct_fields__, group=keyword)
    return dict(given or {})


def _convert(kind: type[_OptionGroup], fields: dict[str, Any]) -> _OptionGroup:
    try:
        return msgspec.convert(msgspec.to_builtins(fields, enc_hook=lambda value: value.tolist()), kind)
    except (msgspec.ValidationError, AttributeError) as error:
        raise invalid_value(error, kind.__name__.lower()) from None


def _normalise(option: str, value: Any) -> Any:
    """One column's trend, groups, cuts or special values, in the types that `Binning` declares."""
    if option == "trends":
        require_choice("trends", value, get_args(Trend))
        return value
    if option == "groups":
        return [[label_of(level) for level in several(group)] for group in several(value)]
    return [_as_number(option, point) for point in several(value)]


def _as_number(option: str, value: object) -> object:
    """Reads text and dates. A date stands for its seconds since 1970, as in a column of dates."""
    if not isinstance(value, str | dt.date | np.datetime64):
        return value
    text = label_of(value) or ""
    with suppress(ValueError):
        return float(text)
    try:
        moment = dt.datetime.fromisoformat(text)
    except ValueError:
        raise OddsmithError("bin_value_unreadable", option=Option(option), value=str(value)) from None
    return moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp()


def _in_order(option: str, by_column: dict[str, list[float]]) -> dict[str, list[float]]:
    """The distinct numbers, sorted. Infinite cuts only spell out the ends that the outer bins have anyway."""
    ordered = {}
    for column, numbers in by_column.items():
        values = {"option": Option(option), "column": column}
        if any(math.isnan(number) or (math.isinf(number) and option == "specials") for number in numbers):
            raise OddsmithError("bin_value_not_finite", **values)
        ordered[column] = sorted({number + 0.0 for number in numbers if math.isfinite(number)})
        if len(ordered[column]) > _MOST_BINS:
            raise OddsmithError("too_many_bin_values", count=len(numbers), limit=_MOST_BINS, **values)
    return ordered


def resolve_binning(binning: Binning, variables: Mapping[str, Variable], *, strict: bool) -> Binning:
    """The binning with levels spelled as in the columns. A resample is not `strict`, as it may lack a level."""
    for option in BINNING_BY_COLUMN:
        for column in getattr(binning, option):
            if column not in variables:
                raise unknown_name("predictor", column, variables)
            is_category = variables[column].role == "category"
            if option == "groups" and not is_category:
                raise OddsmithError("groups_of_numbers", column=column, columns=[column])
            if option != "groups" and is_category:
                raise OddsmithError("cuts_of_category", option=Option(option), column=column)
    groups = {name: _match_levels(given, variables[name], strict) for name, given in binning.groups.items()}
    return msgspec.structs.replace(binning, groups=groups)


def _match_levels(groups: list[list[str]], variable: Variable, strict: bool) -> list[list[str]]:
    index = variable.level_index
    spelled = []
    for group in groups:
        found = {name: name if name in index else match_value(name, index) for name in group}
        if strict and (unknown := [name for name, level in found.items() if level is None]):
            raise unknown_name("level", unknown[0], variable.levels, column=variable.name)
        spelled.append(sorted({variable.levels[index[level]] for level in found.values() if level}))
    uses = Counter(level for group in spelled for level in group)
    if strict and (repeated := [level for level, count in uses.items() if count > 1]):
        raise OddsmithError("level_in_two_groups", level=repeated[0], column=variable.name)
    return spelled
