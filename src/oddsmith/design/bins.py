"""A column cut into bins, each standing for its weight of evidence."""

import itertools

import msgspec
import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.variables import (
    MISSING,
    MISSING_LEVEL,
    UNSEEN,
    Values,
    Variable,
    as_labels,
    as_numbers,
    is_among,
)

_CHUNK = 2**16
_MOST_IN_A_BYTE = 255


class Bin(msgspec.Struct, frozen=True):
    """One bin, with weighted counts. `woe` is ln(share of events / share of non-events), so it rises with risk.

    Under sampling weights, `unweighted` has the non-events and the events as counted.
    """

    woe: float
    events: float
    non_events: float
    unweighted: tuple[float, float] | msgspec.UnsetType = msgspec.UNSET

    @property
    def counted(self) -> tuple[float, float]:
        """The cases that are non-events, and those that are events."""
        return self.unweighted or (self.non_events, self.events)


class Bins(msgspec.Struct, frozen=True, omit_defaults=True, tag="bins", tag_field="kind"):
    """A column's bins: the ranges or groups in order, then one for each special value, then one for missing.

    A range includes its lower cut. `groups` gives the bin of each of the variable's levels. Where the user
    merged bins, `hosts` gives for each bin the one whose weight of evidence it shares.
    """

    column: str
    bins: list[Bin]
    cuts: list[float] = []
    specials: list[float] = []
    groups: list[int] = []
    has_missing_bin: bool = False
    hosts: list[int] = []

    @property
    def labels(self) -> list[str | None]:
        return [None]

    @property
    def ordinary(self) -> int:
        """How many of the bins are ranges or groups."""
        return len(self.bins) - len(self.specials) - (1 if self.has_missing_bin else 0)

    @property
    def information_values(self) -> list[float]:
        """Each bin's part of the column's information value."""
        events = sum(bin.events for bin in self.bins)
        non_events = sum(bin.non_events for bin in self.bins)
        return [(bin.events / events - bin.non_events / non_events) * bin.woe for bin in self.bins]

    def members(self, variable: Variable) -> list[list[str]]:
        """The levels in each group, with those that were merged into them."""
        members: list[list[str]] = [[] for _ in range(self.ordinary)]
        for level, place in variable.level_index.items():
            members[self.groups[place]].append(level)
        return members

    def names(self, variable: Variable) -> list[str]:
        """What each bin is called: `[12, 24)`, `free | rent`, `-999` or `(Missing)`."""
        if variable.role == "category":
            names = [" | ".join(levels) for levels in self.members(variable)]
        elif variable.type.kind == "boolean" and self.cuts == [1.0]:
            names = ["false", "true"]
        else:
            limits = itertools.pairwise(["-inf", *map(variable.number_text, self.cuts), "inf"])
            names = [f"{'(' if low == '-inf' else '['}{low}, {high})" for low, high in limits]
        names += map(variable.number_text, self.specials)
        return [*names, MISSING_LEVEL] if self.has_missing_bin else names

    def is_merged(self, place: int) -> bool:
        return bool(self.hosts) and self.hosts.count(self.hosts[place]) > 1

    def joined(self, variable: Variable) -> dict[str, list[int]]:
        """The bins by name, with those that were merged as one: `[12, 24) | (Missing)`."""
        names, by_host = self.names(variable), dict[int, list[int]]()
        for place, host in enumerate(self.hosts or range(len(self.bins))):
            by_host.setdefault(host, []).append(place)
        return {" | ".join(names[place] for place in places): places for places in by_host.values()}

    def places(self, values: Values, variable: Variable) -> Ints:
        """Each row's bin, or MISSING or UNSEEN where it has none."""
        missing = len(self.bins) - 1 if self.has_missing_bin else MISSING
        if variable.role == "category":
            labels = as_labels(values)
            return np.array([*self.groups, UNSEEN, missing])[variable.lookup(labels)][labels.codes]
        return number_places(as_numbers(values), self.cuts, self.specials, missing)

    def evidence(self, values: Values, variable: Variable) -> Floats:
        """Each row's weight of evidence; NaN for a row with no bin."""
        return np.array([*(bin.woe for bin in self.bins), np.nan, np.nan]).take(self.places(values, variable))


def number_places(numbers: Floats, cuts: list[float], specials: list[float], missing: int) -> Ints:
    """Each number's range or, after the ranges, special value. NaN is `missing`, and an infinity UNSEEN.

    Numbers are compared in their own precision, so that a float32 0.7 is not below a cut at 0.7.
    """
    places = np.zeros(len(numbers), np.int16)
    with np.errstate(over="ignore"):
        for start in range(0, len(numbers), _CHUNK):
            part, found = numbers[start : start + _CHUNK], places[start : start + _CHUNK]
            # In cache and in single bytes, counting the cuts passed is faster than a binary search.
            for first in range(0, len(cuts), _MOST_IN_A_BYTE):
                passed = np.zeros(len(part), np.uint8)
                for cut in cuts[first : first + _MOST_IN_A_BYTE]:
                    passed += (part >= cut).view(np.uint8)
                found += passed
            for index, special in enumerate(specials):
                found[is_among(part, [special])] = len(cuts) + 1 + index
            if not np.isfinite(part).all():
                found[np.isinf(part)] = UNSEEN
                found[np.isnan(part)] = missing
    return places
