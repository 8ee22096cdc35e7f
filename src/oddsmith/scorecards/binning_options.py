"""Checks a scorecard's bins and scale: first by themselves, then against the columns."""

import datetime as dt
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any, TypeVar, get_args

import msgspec
import numpy as np

from oddsmith.design.variables import MISSING_LEVEL, Variable
from oddsmith.errors import OddsmithError, invalid_value, require_choice, unknown_name
from oddsmith.messages import Message, Option, phrases
from oddsmith.model.recipe import (
    BINNING_BY_COLUMN,
    NO_OUT_OF_TIME,
    Binning,
    Scaling,
    Screening,
    Trend,
    several,
)
from oddsmith.tables.levels import label_of, match_value
from oddsmith.tables.types import EVERY_COLUMN
from oddsmith.validation.adjustment import check_share

# How `merges` names the bin of missing values.
GAPS = "missing"
_MOST_BINS = 100
_MOST_TERMS = 1000
_SCREENING_RANGES = {
    "min_iv": (0, 100),
    "max_missing": (0, 1),
    "max_psi": (0, 100),
    "max_correlation": (0, 1),
}
_SCREENING_RANGES |= {"max_p": (0, 1), "max_vif": (1, 1_000_000)}
# Beyond this, sums of points would no longer be exact in the floating-point numbers of an export.
_MOST_POINTS = 1e9

_OptionGroup = TypeVar("_OptionGroup", Binning, Scaling, Screening)


def refuse_other_keywords(others: Mapping[str, Any], known: Iterable[str]) -> None:
    """Says why a keyword of `fit` does not apply, or where an option of the bins or the scale belongs."""
    groups = {
        field: kind.__name__ for kind in (Scaling, Binning, Screening) for field in kind.__struct_fields__
    }
    for name, value in others.items():
        if group := groups.get(name):
            raise OddsmithError("scorecard_option_misplaced", name=name, keyword=group.lower(), group=group)
        if (reason := f"advice.scorecard.{name}") not in phrases():
            raise unknown_name("option", name, known)
        if value is not None:
            raise OddsmithError("not_for_scorecards", Message(reason), option=Option(name))


def check_binning(given: Binning | Mapping[str, Any] | None) -> Binning:
    fields = _fields(Binning, given)
    if not isinstance(fields.get("specials", {}), Mapping):
        fields["specials"] = {EVERY_COLUMN: fields["specials"]}
    for option in BINNING_BY_COLUMN:
        if isinstance(by_column := fields.get(option), Mapping):
            fields[option] = {str(column): _normalise(option, value) for column, value in by_column.items()}
    binning = _convert(Binning, fields)
    for share in binning.by_column("min_share").values():
        if not 0 < share <= 0.5:
            raise OddsmithError("invalid_min_share", value=share)
    for count in binning.by_column("max_bins").values():
        if not 2 <= count <= _MOST_BINS:
            raise OddsmithError("invalid_max_bins", value=count, limit=_MOST_BINS)
    if both := binning.cuts.keys() & binning.trends.keys():
        raise OddsmithError("cuts_with_trend", column=min(both))
    cuts, specials = _in_order("cuts", binning.cuts), _in_order("specials", binning.by_column("specials"))
    return msgspec.structs.replace(binning, cuts=cuts, specials=specials)


def declared_specials(binning: Binning, column: str) -> list[float]:
    """Those given for this very column. A value that is merged into another bin is special too."""
    merged = (as_number("merges", source) for source in binning.merges.get(column, ()) if source != GAPS)
    return sorted({*binning.by_column("specials").get(column, ()), *merged})


def check_screening(given: Screening | Mapping[str, Any] | None, max_terms: int | None = None) -> Screening:
    screening = _convert(Screening, _fields(Screening, given))
    for name, (least, most) in _SCREENING_RANGES.items():
        if (value := getattr(screening, name)) is not None and not least <= value <= most:
            raise OddsmithError(
                "invalid_limit", option=Option(name), least=least, most=most, value=repr(value)
            )
    is_whole = isinstance(max_terms, Integral) and not isinstance(max_terms, bool)
    if max_terms is not None and not (is_whole and 1 <= max_terms <= _MOST_TERMS):
        values = {"least": 1, "most": _MOST_TERMS, "value": repr(max_terms)}
        raise OddsmithError("invalid_count", option=Option("max_terms"), **values)
    return screening


def check_samples(date: str | None, out_of_time: object, holdout: float | None) -> str | float | None:
    """`out_of_time` as a recipe holds it: a share, or the first date as text."""
    if holdout is not None:
        check_share("holdout", holdout)
    if out_of_time is None:
        return None
    if date is None:
        raise OddsmithError("out_of_time_needs_date")
    text = NO_OUT_OF_TIME if out_of_time is False else label_of(out_of_time) or ""
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    return text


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
    if option in ("min_share", "max_bins"):
        return value
    if option == "merges":
        if not isinstance(value, Mapping):
            raise OddsmithError("invalid_merges", value=repr(value))
        return {_bin_name(source): _bin_name(target) for source, target in value.items()}
    if option == "groups":
        return [[label_of(level) for level in several(group)] for group in several(value)]
    return [as_number(option, point) for point in several(value)]


def _bin_name(value: object) -> str:
    name = label_of(value)
    return GAPS if name is None or name == MISSING_LEVEL else name


def as_number(option: str, value: Any) -> Any:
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


def for_columns(binning: Binning, columns: Collection[str]) -> Binning:
    """Without what it says of any other column."""
    options = {
        option: {name: value for name, value in given.items() if name == EVERY_COLUMN or name in columns}
        for option in BINNING_BY_COLUMN
        if isinstance(given := getattr(binning, option), dict)
    }
    return msgspec.structs.replace(binning, **options)


def named_columns(binning: Binning) -> set[str]:
    return {name for option in BINNING_BY_COLUMN for name in binning.by_column(option)} - {EVERY_COLUMN}


def without_levels(binning: Binning, is_absent: Callable[[str, str], bool]) -> Binning:
    """Without the levels of its groups that are absent from their column. Gaps that joined one stay with its group."""
    groups: dict[str, list[list[str]]] = {}
    merges = {column: dict(given) for column, given in binning.merges.items()}
    for column, given in binning.groups.items():
        groups[column] = [[level for level in group if not is_absent(column, level)] for group in given]
        target = merges.get(column, {}).get(GAPS)
        for group, left in zip(given, groups[column], strict=True):
            if target in group and not left:
                del merges[column][GAPS]
            elif target in group and target not in left:
                merges[column][GAPS] = left[0]
    return msgspec.structs.replace(binning, groups=groups, merges=merges)


def resolve_binning(binning: Binning, variables: Mapping[str, Variable], *, strict: bool) -> Binning:
    """The binning with levels spelled as in the columns. A resample is not `strict`, as it may lack a level."""
    for option in BINNING_BY_COLUMN:
        for column in binning.by_column(option):
            if column == EVERY_COLUMN and option not in ("cuts", "groups"):
                continue
            if column not in variables:
                raise unknown_name("predictor", column, variables)
            is_category = variables[column].role == "category"
            if option == "groups" and not is_category:
                raise OddsmithError("groups_of_numbers", column=column, columns=[column])
            if option in ("cuts", "specials", "trends") and is_category:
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
