"""A scorecard's columns as ordered rules, of which the first that holds gives a value its bin.

SQL and PMML print these as they stand, so that a reviewer can lay them beside the table of points.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal

from oddsmith.design.variables import code_forms
from oddsmith.export.graph import LARGEST_FINITE
from oddsmith.export.input_columns import InputColumn, finite_numbers
from oddsmith.model.scoring.points import ColumnPoints

# The place of a value that has no bin and is scored as average, in `ColumnPoints.earned`.
AVERAGE = -1


def points_name(column: ColumnPoints) -> str:
    return f"points_{column.variable.name}"


def reason_name(rank: int) -> str:
    return f"reason_code_{rank + 1}"


@dataclass(frozen=True)
class BinRule:
    """A `place` of None leaves the row without a score.

    A value is "blank" or, where there are `values`, one that stands for a blank; "among" the `values`; "below" or
    "above" the one value; "infinite"; or "other" than all that came before.
    """

    test: Literal["blank", "among", "below", "above", "infinite", "other"]
    place: int | None
    values: tuple[Any, ...] = ()


def bin_rules_of(column: ColumnPoints, source: InputColumn, *, by_level: bool = False) -> list[BinRule]:
    """Text is matched by every spelling or, where those have been resolved already, `by_level`."""
    variable, bins = column.variable, column.bins
    gaps = len(bins.bins) - 1 if bins.has_missing_bin else AVERAGE if variable.had_gaps else None
    blank_codes = finite_numbers(source.missing_words) if source.kind == "number" else []
    rules = [BinRule("blank", gaps, _either_precision(blank_codes))]
    return rules + (
        _level_rules(column, source, by_level) if variable.role == "category" else _number_rules(column)
    )


def _either_precision(codes: list[float]) -> tuple[float, ...]:
    return tuple(form for code in codes for form in code_forms(code))


def _level_rules(column: ColumnPoints, source: InputColumn, by_level: bool) -> list[BinRule]:
    variable, groups = column.variable, column.bins.groups
    places: dict[Any, int]
    if source.kind != "text":
        places = source.places
    elif by_level:
        places = {level: at for at, level in enumerate(variable.levels)}
    else:
        places = {text: at for at, texts in source.spellings_by_place.items() for text in texts}
    by_bin = {
        place: tuple(key for key in places if groups[places[key]] == place) for place in sorted(set(groups))
    }
    rules = [BinRule("among", place, keys) for place, keys in by_bin.items() if keys]
    if not variable.pooled_level:
        return rules
    unusable = [] if source.kind == "text" else [BinRule("infinite", None, (LARGEST_FINITE,))]
    return [*rules, *unusable, BinRule("other", groups[variable.place_of(variable.pooled_level)])]


def _number_rules(column: ColumnPoints) -> list[BinRule]:
    variable, bins = column.variable, column.bins
    specials = {special: place for place, special in enumerate(bins.specials, bins.ordinary)}
    rules = [BinRule("among", place, _either_precision([special])) for special, place in specials.items()]
    if variable.unseen_codes:
        rules.append(BinRule("among", None, _either_precision(variable.unseen_codes)))
    rules.append(BinRule("infinite", None, (LARGEST_FINITE,)))
    lower, upper = variable.outer_limits
    rules += [BinRule("below", specials[lower], (lower,))] if math.isfinite(lower) else []
    rules += [BinRule("above", specials[upper], (upper,))] if math.isfinite(upper) else []
    rules += [BinRule("below", place, (cut,)) for place, cut in enumerate(bins.cuts)]
    return [*rules, BinRule("other", len(bins.cuts))]


def points_at(column: ColumnPoints, place: int) -> int:
    return column.unknown if place == AVERAGE else column.points[place]
