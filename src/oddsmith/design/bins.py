"""A column cut into bins, each standing for its weight of evidence."""

import msgspec
import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.variables import MISSING, UNSEEN, Values, Variable, as_labels, as_numbers


class Bin(msgspec.Struct, frozen=True):
    woe: float
    events: float
    non_events: float


class Bins(msgspec.Struct, frozen=True, omit_defaults=True, tag="bins", tag_field="kind"):
    """`bins` are the ranges or groups in order, then one for each special value, then one for missing.

    A range includes its lower cut. `groups` gives the bin of each of the variable's levels.
    """

    column: str
    bins: list[Bin]
    cuts: list[float] = []
    specials: list[float] = []
    groups: list[int] = []
    has_missing_bin: bool = False

    @property
    def labels(self) -> list[str | None]:
        return [None]

    def places(self, values: Values, variable: Variable) -> Ints:
        """Each row's bin, or MISSING or UNSEEN where it has none."""
        missing = len(self.bins) - 1 if self.has_missing_bin else MISSING
        if variable.role == "category":
            labels = as_labels(values)
            return np.array([*self.groups, UNSEEN, missing])[variable.lookup(labels)][labels.codes]
        numbers = as_numbers(values)
        places = np.searchsorted(self.cuts, numbers, side="right")
        for index, special in enumerate(self.specials):
            places[numbers == special] = len(self.cuts) + 1 + index
        places[np.isnan(numbers)] = missing
        return places

    def evidence(self, values: Values, variable: Variable) -> Floats:
        """NaN for a row with no bin."""
        return np.array([*(own.woe for own in self.bins), np.nan, np.nan])[self.places(values, variable)]
