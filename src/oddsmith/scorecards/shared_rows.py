"""One code, or a gap, in the same rows of several columns: no bureau record, say.

Each column's weight of evidence would count that one fact again. So its bin is made neutral in all of them, the rows
get a coefficient of their own, and that is then folded into the bin of a single column.
"""

import math
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from oddsmith.arrays import Bools
from oddsmith.design.bins import Bins
from oddsmith.design.factors import Number
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design, Term
from oddsmith.design.variables import Values, Variable, as_numbers, is_among, is_missing, take
from oddsmith.findings import Finding
from oddsmith.model.record import Record
from oddsmith.scorecards.column_bins import ColumnBins
from oddsmith.tables.types import ColumnType

_GLANCE_ROWS = 20_000
_LEAST_ROWS = 20
# Of the rows in either of two bins, the share that is in both.
_LEAST_OVERLAP = 0.9
_MOST_APART = 15


@dataclass(frozen=True)
class SharedRows:
    """`places` are the bin in each column that holds these `rows`. The first column gives them their `name`."""

    name: str
    rows: Bools
    places: dict[str, int]


def find_shared_rows(
    binned: dict[str, ColumnBins], variables: dict[str, Variable], sample: Sample
) -> list[SharedRows]:
    others = [
        (name, place)
        for name, column in binned.items()
        for place in range(column.bins.ordinary, len(column.bins.bins))
        if not column.bins.is_merged(place)
    ]
    if len(others) < 2:
        return []
    glance = slice(None, None, len(sample) // _GLANCE_ROWS | 1)
    is_in = np.array(
        [_rows_in(binned[name].bins, at, take(sample.columns[name], glance)) for name, at in others],
        np.float32,
    )
    both = is_in @ is_in.T
    sizes = both.diagonal()
    is_same = (both >= _LEAST_OVERLAP * (sizes + sizes[:, None] - both)) & (both >= _LEAST_ROWS)
    # A bin with rows of its own needs a coefficient of its own, or those rows would be scored as the others.
    is_alike = is_same & (sizes + sizes[:, None] - 2 * both <= _MOST_APART)
    groups, is_free = [], is_same.sum(axis=1) > 1
    for first in np.argsort(-is_alike.sum(axis=1), kind="stable").tolist():
        if is_free[first]:
            members = np.flatnonzero(is_alike[first] & is_free)
            is_free[members] = False
            (name, place), bins = others[first], binned[others[first][0]].bins
            rows, label = _rows_in(bins, place, sample.columns[name]), bins.names(variables[name])[place]
            groups.append(SharedRows(f"{name} = {label}", rows, dict(others[at] for at in (first, *members))))
    return groups


def _rows_in(bins: Bins, place: int, values: Values) -> Bools:
    specials = bins.specials[place - bins.ordinary :]
    return is_among(as_numbers(values), specials[:1]) if specials else is_missing(values)


def with_neutral_bins(binned: dict[str, ColumnBins], groups: list[SharedRows]) -> dict[str, ColumnBins]:
    neutral = dict(binned)
    for name, place in (member for group in groups for member in group.places.items()):
        column = neutral[name]
        neutral[name] = replace(
            column, bins=_with_woe(column.bins, place, 0.0), shared=(*column.shared, place)
        )
    return neutral


def _with_woe(bins: Bins, place: int, woe: float) -> Bins:
    cells = list(bins.bins)
    cells[place] = msgspec.structs.replace(cells[place], woe=woe)
    return msgspec.structs.replace(bins, bins=cells)


def with_indicators(design: Design, sample: Sample, groups: list[SharedRows]) -> tuple[Design, Sample]:
    """With a term, and a column, for the rows of each group."""
    if not groups:
        return design, sample
    variables = {
        group.name: Variable(group.name, "number", ColumnType("boolean"), low=0.0, high=1.0)
        for group in groups
    }
    terms = [Term(name, [Number(name)]) for name in variables]
    columns = sample.columns | {group.name: group.rows.astype(np.float64) for group in groups}
    return Design(design.variables | variables, design.terms + terms, design.offset), replace(
        sample, columns=columns
    )


def fold_into_bins(
    record: Record, groups: list[SharedRows], binned: dict[str, ColumnBins], barred: set[str]
) -> tuple[list[Term], list[Finding]]:
    """The record's terms without those indicators, and with the same log-odds for every row.

    Rows that none of its columns can carry bring in another, unless it is `barred`.
    """
    slopes = {name: float(record.coefficients[0, span.start]) for name, span in record.design.spans.items()}
    bins = {term.name: factor for term in record.design.terms if isinstance(factor := term.factors[0], Bins)}
    findings = []
    for group in (group for group in groups if slopes.get(group.name)):
        # A coefficient near 1 leaves the bin's weight of evidence near its raw one.
        if kept := [name for name in group.places if name in bins and slopes.get(name, 0.0) > 0]:
            carrier = min(kept, key=lambda name: abs(math.log(slopes[name])))
            bins[carrier] = _with_woe(
                bins[carrier], group.places[carrier], slopes[group.name] / slopes[carrier]
            )
        elif others := [name for name in group.places if name not in barred]:
            carrier = others[0]
            bins[carrier] = binned[carrier].bins
        else:
            continue
        findings.append(
            Finding("shared_bin", "info", list(group.places), {"rows": group.name, "carrier": carrier})
        )
    return [Term(name, [bins[name]]) for name in binned if name in bins], findings


def neutral_findings(design: Design, groups: list[SharedRows]) -> list[Finding]:
    """Of the card's columns in which shared rows earn nothing, where no other column carries them either."""
    bins = {term.name: factor for term in design.terms if isinstance(factor := term.factors[0], Bins)}
    columns: list[str] = []
    for group in groups:
        places = {name: place for name, place in group.places.items() if name in bins}
        if not any(bins[name].bins[place].woe for name, place in places.items()):
            columns += places
    return [Finding("shared_bin_neutral", "info", list(dict.fromkeys(columns)))] if columns else []
