"""Checks a scorecard's own options: first by themselves, then against the columns."""

import datetime as dt
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar, get_args

import msgspec
import numpy as np

from oddsmith.design.variables import Variable
from oddsmith.errors import OddsmithError, require_choice, unknown_name
from oddsmith.fitting.options import several
from oddsmith.fitting.prepare.outcome import match_value
from oddsmith.model.recipe import Binning, Scaling, Trend
from oddsmith.tables.levels import label_of

MOST_BINS = 100
# Beyond this, sums of points would no longer be exact in the floating-point numbers of an export.
_MOST_POINTS = 1e9

Options = TypeVar("Options", Binning, Scaling)

_NOT_FOR_SCORECARDS = {
    "formula": "it gives points to single columns. Choose them with features, or use fit",
    "text": "it gives points to bins, and free text has none. Use fit",
    "multiclass": "a score stands for the odds of one event. Group the classes with event, or use fit",
    "penalty": "its coefficients come with tests. For fewer columns, pass select, or use fit",
    "class_weight": "its points follow the true odds. Choose a cut-off from cutoffs() instead",
    "imputations": "missing is a bin of its own, so nothing is imputed",
    "reference": "every bin has its own points, so no level is a reference",
    "expected_signs": "every coefficient is positive. Set a number's direction with Binning(trends=...)",
    "client": "binning needs all the rows in memory. Build it on a sample of them",
}


def refuse_other_keywords(others: Mapping[str, Any], known: Iterable[str]) -> None:
    """Says why a keyword of `fit` does not apply, or where an option of the bins or the scale belongs."""
    for name, value in others.items():
        for kind in (Binning, Scaling):
            if name in kind.__struct_fields__:
                way = f"{kind.__name__.lower()}=oddsmith.{kind.__name__}({name}=...)"
                raise OddsmithError(f"{name} is not a keyword of its own. Pass {way}.")
        if name not in _NOT_FOR_SCORECARDS:
            raise unknown_name("option", name, known)
        if value is not None:
            raise OddsmithError(f"A scorecard cannot take {name}: {_NOT_FOR_SCORECARDS[name]}.")


def check_binning(given: Binning | Mapping[str, Any] | None) -> Binning:
    fields = _fields(Binning, given)
    for name in ("cuts", "specials", "trends", "groups"):
        if isinstance(fields.get(name), Mapping):
            fields[name] = {str(column): _entry(name, own) for column, own in fields[name].items()}
    binning = _converted(Binning, fields)
    if not 0 < binning.min_share <= 0.5:
        raise OddsmithError(
            f"min_share (--min-share) is a share of the rows, above 0 and at most 0.5, "
            f"not {binning.min_share:g}."
        )
    if not 2 <= binning.max_bins <= MOST_BINS:
        raise OddsmithError(f"max_bins (--max-bins) must be from 2 to {MOST_BINS}, not {binning.max_bins}.")
    for column in binning.cuts.keys() & binning.trends.keys():
        raise OddsmithError(f'Your cuts of "{column}" are used as they are, so it cannot also have a trend.')
    cuts, specials = _in_order("cuts", binning.cuts), _in_order("specials", binning.specials)
    return msgspec.structs.replace(binning, cuts=cuts, specials=specials)


def check_scaling(given: Scaling | Mapping[str, Any] | None) -> Scaling:
    scaling = _converted(Scaling, _fields(Scaling, given))
    if not abs(scaling.base_score) <= _MOST_POINTS:
        raise OddsmithError(
            f"base_score (--base-score) must be a number of points, such as 600, not {scaling.base_score:g}."
        )
    if not 0 < scaling.base_odds < math.inf:
        raise OddsmithError(
            f"base_odds (--base-odds) is the number of non-events to one event, such as 50, "
            f"not {scaling.base_odds:g}."
        )
    if not 1 <= scaling.pdo <= _MOST_POINTS:
        raise OddsmithError(
            f"pdo (--pdo), the points that double the odds, must be from 1 to {_MOST_POINTS:,.0f}, "
            f"not {scaling.pdo:g}. Points are whole numbers, and a higher score is always safer."
        )
    return scaling


def _fields(kind: type[Options], given: Any) -> dict[str, Any]:
    option = kind.__name__.lower()
    if isinstance(given, kind):
        return msgspec.structs.asdict(given)
    if not isinstance(given, Mapping | None):
        raise OddsmithError(
            f"{option} must be an oddsmith.{kind.__name__} or a dict, not a {type(given).__name__}."
        )
    for name in set(given or ()) - set(kind.__struct_fields__):
        raise unknown_name("group_option", str(name), kind.__struct_fields__, group=option)
    return dict(given or {})


def _converted(kind: type[Options], fields: dict[str, Any]) -> Options:
    try:
        return msgspec.convert(msgspec.to_builtins(fields, enc_hook=lambda value: value.tolist()), kind)
    except (msgspec.ValidationError, AttributeError) as error:
        problem = str(error).replace("$.", "")
        raise OddsmithError(f"A {kind.__name__.lower()} option is not valid: {problem}.") from None


def _entry(option: str, value: Any) -> Any:
    if option == "trends":
        require_choice("trends", value, get_args(Trend))
        return value
    if option == "groups":
        return [[label_of(level) for level in several(group)] for group in several(value)]
    return [
        _number(option, own) if isinstance(own, str | dt.date | np.datetime64) else own
        for own in several(value)
    ]


def _number(option: str, value: object) -> float:
    """A date stands for its seconds since 1970, as in a column of dates."""
    text = label_of(value) or ""
    with suppress(ValueError):
        return float(text)
    try:
        moment = dt.datetime.fromisoformat(text)
    except ValueError:
        raise OddsmithError(
            f'{option} (--{option}) takes numbers, or dates such as 2024-01-31, not "{value}".'
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp()


def _in_order(option: str, numbers: dict[str, list[float]]) -> dict[str, list[float]]:
    """Infinite cuts only spell out the ends that the outer bins have anyway."""
    ordered = {}
    for column, own in numbers.items():
        if any(math.isnan(number) or (math.isinf(number) and option == "specials") for number in own):
            raise OddsmithError(
                f'The {option} of "{column}" must be finite. Missing values have their own bin already.'
            )
        ordered[column] = sorted({number + 0.0 for number in own if math.isfinite(number)})
        if len(ordered[column]) > MOST_BINS:
            raise OddsmithError(f'"{column}" is given {len(own):,} {option}, and the limit is {MOST_BINS}.')
    return ordered


def resolve_binning(binning: Binning, variables: Mapping[str, Variable], *, strict: bool) -> Binning:
    """With levels spelled as the columns spell them. A resample is not `strict`, as it may lack a level."""
    for option in ("cuts", "specials", "trends", "groups"):
        for column in getattr(binning, option):
            if column not in variables:
                raise unknown_name("predictor", column, variables)
            if option == "groups" and variables[column].role != "category":
                raise OddsmithError(
                    f'groups are for categories, but "{column}" holds numbers. Give it cuts (--cuts), '
                    "or name it in categorical (--categorical)."
                )
            if option != "groups" and variables[column].role == "category":
                raise OddsmithError(
                    f'{option} are for numbers, but "{column}" is a category. Give it groups (--group).'
                )
    groups = {column: _spelled(own, variables[column], strict) for column, own in binning.groups.items()}
    return msgspec.structs.replace(binning, groups=groups)


def _spelled(groups: list[list[str]], variable: Variable, strict: bool) -> list[list[str]]:
    index, spelled = variable.level_index, []
    for group in groups:
        found = {name: name if name in index else match_value(name, index) for name in group}
        if strict and (unknown := [name for name, level in found.items() if level is None]):
            raise unknown_name("level", unknown[0], variable.levels, column=variable.name)
        spelled.append(sorted({variable.levels[index[level]] for level in found.values() if level}))
    uses = Counter(level for group in spelled for level in group)
    if strict and (repeated := [level for level, count in uses.items() if count > 1]):
        raise OddsmithError(f'The level "{repeated[0]}" of "{variable.name}" is in two of your groups.')
    return spelled
