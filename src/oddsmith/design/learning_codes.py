"""Gives each column of numbers its codes, and the number that stands in for them."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
from msgspec.structs import replace

from oddsmith.arrays import add_fields
from oddsmith.design.codes import codes_among, may_hold_codes, new_codes
from oddsmith.design.sample import Sample, Summarisable
from oddsmith.design.tails import Tails
from oddsmith.design.tallies import ColumnStats, Range
from oddsmith.design.variables import THREADED_ROWS, Variable, as_numbers, code_forms, is_among
from oddsmith.findings import Finding
from oddsmith.tables.limits import limit_number
from oddsmith.threads import map_threaded

_STAND_IN_DIGITS = 3


@dataclass(frozen=True)
class _Ends:
    """A whole column's tails without its `known` codes, the rows of each of those, and its gaps."""

    tails: Tails
    known: Counter[float]
    gaps: int

    __add__ = add_fields


def learn_codes(
    variables: dict[str, Variable], stats: ColumnStats, rows: Summarisable, *, safeguards: bool
) -> tuple[dict[str, Variable], list[Finding]]:
    """A code that a variable already has was declared. Without `safeguards`, any others are only reported."""
    doubtful = [
        variable
        for name, variable in variables.items()
        if variable.role == "number"
        and (_known_codes(variable) or variable.gap_level or may_hold_codes(stats.glances[name]))
    ]
    if not doubtful:
        return variables, []
    variables, found = dict(variables), {}
    for variable, ends in zip(doubtful, rows.fold_samples(partial(_count_ends, doubtful)), strict=True):
        if not (tails := ends.tails).count:
            continue
        detected = {
            code: float(tails.counts[is_among(tails.values, [code])].sum()) for code in codes_among(tails)
        }
        limits = {code: count for code, count in ends.known.items() if count and code not in variable.codes}
        if limits or detected:
            found[variable.name] = dict(sorted((limits | detected).items()))
        codes = sorted({*variable.codes, *limits, *detected}) if safeguards else variable.codes
        gap_level = variable.gap_level if ends.gaps else None
        stand_in = _stand_in(tails.without([*chain(*map(code_forms, codes))])) if codes or gap_level else None
        variables[variable.name] = replace(variable, codes=codes, gap_level=gap_level, stand_in=stand_in)
    return variables, [_finding(variables, found, safeguards)] if found else []


def with_range(variable: Variable, span: Range, *, safeguards: bool) -> Variable:
    unseen = []
    if safeguards and variable.type.kind == "number" and span.low < span.high:
        unseen = [code for code in new_codes(span.low, span.high) if code not in variable.codes]
    if variable.type.limits and 0 in unseen:  # A zero is how a value below the limit is often typed.
        unseen.remove(0)
    return replace(variable, low=span.low, high=span.high, unseen_codes=unseen)


def _known_codes(variable: Variable) -> list[float]:
    return [*variable.codes, *map(limit_number, variable.type.limits)]


def _count_ends(variables: list[Variable], sample: Sample) -> tuple[_Ends, ...]:
    repeats = sample.individuals

    def ends_of(variable: Variable) -> _Ends:
        numbers, known = as_numbers(sample.columns[variable.name]), Counter[float]()
        gaps = int(np.count_nonzero(np.isnan(numbers)))
        for code in _known_codes(variable):
            is_code = is_among(numbers, [code])
            known[code] += int(np.count_nonzero(is_code) if repeats is None else repeats[is_code].sum())
            numbers = np.where(is_code, np.nan, numbers)
        return _Ends(Tails.of(numbers, repeats), known, gaps)

    return tuple(map_threaded(ends_of, variables, threaded=len(sample) > THREADED_ROWS))


def _stand_in(tails: Tails) -> float:
    """The mean, rounded so that it can be quoted and does not hang on the order of a sum."""
    mean, low, high = tails.mean, float(tails.values[0]), float(tails.values[-1])
    if not low < mean < high:
        return low
    return round(mean, _STAND_IN_DIGITS - 1 - math.floor(math.log10(min(mean - low, high - mean))))


def _finding(
    variables: dict[str, Variable], found: dict[str, dict[float, float]], safeguards: bool
) -> Finding:
    texts = {name: [*map(variables[name].number_text, codes)] for name, codes in found.items()}
    listed = [
        f"{name} = {text} ({count:,.0f})"
        for name, codes in found.items()
        for text, count in zip(texts[name], codes.values(), strict=True)
    ]
    by_column = {
        name: [text for text in names if text not in variables[name].type.limits]
        for name, names in texts.items()
    }
    by_column = {name: names for name, names in by_column.items() if names}
    variant = "at_face_value" if not safeguards else None if by_column else "limits"
    return Finding("codes", "warning", list(found), {"codes": listed, "by_column": by_column}, variant)
