"""Which columns of a matrix are numbers and which are indicators, and where each sits and how far it spreads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oddsmith.arrays import Floats, Ints

_SAMPLED_VALUES = 255
# With fewer levels, or fewer for each of the other columns, a whole Gram matrix costs no more than its parts.
_LEAST_ABSORBED, _LEVELS_PER_COLUMN = 200, 3


@dataclass(frozen=True)
class Layout:
    """Column 0 is the intercept. The engine sees each column less its `centre`.

    A row has a 1 in at most one column of each group. `scale` is a column's typical spread, so that
    coefficient times scale is in log-odds whatever the units. Unless it `has_intercept`, column 0 is still
    in the matrix, but in no `Basis`. Among the columns of an `absorbed` group, Gram matrices are kept as a diagonal.
    """

    centre: Floats
    scale: Floats
    groups: tuple[range, ...] = ()
    has_intercept: bool = True
    absorbed: range | None = None

    @staticmethod
    def of_scale(scale: Floats) -> "Layout":
        """Numbers that are taken as they are, with no centre."""
        return Layout(np.zeros(len(scale)), scale)

    def without_intercept(self) -> "Layout":
        """Nothing would take up a centre, so each column is measured from zero."""
        return Layout(np.zeros(self.width), np.hypot(self.scale, self.centre), self.groups, False)

    def absorbing(self) -> "Layout":
        """With the largest group absorbed, if it has enough levels to repay that."""
        group = max(self.groups, key=len, default=range(0))
        is_large = len(group) >= max(_LEAST_ABSORBED, _LEVELS_PER_COLUMN * (self.width - len(group)))
        return replace(self, absorbed=group) if is_large else self

    def without_group(self, group: range) -> "Layout":
        """The layout of the other columns."""
        centre, scale = (
            np.delete(values, slice(group.start, group.stop)) for values in (self.centre, self.scale)
        )
        before = [other for other in self.groups if other.start < group.start]
        after = [other for other in self.groups if other.start >= group.stop]
        moved = [range(other.start - len(group), other.stop - len(group)) for other in after]
        return Layout(centre, scale, (*before, *moved), self.has_intercept)

    @property
    def width(self) -> int:
        return len(self.centre)

    @property
    def spans_constant(self) -> bool:
        """Without an intercept, the first group has a column for every row."""
        return self.has_intercept or bool(self.groups)

    def centre_intercepts(self, coefficients: Floats) -> Floats:
        return move_intercepts(coefficients, self.centre)

    def uncentre_intercepts(self, centred: Floats) -> Floats:
        return move_intercepts(centred, -self.centre)

    @cached_property
    def numeric(self) -> Ints:
        """Positions of the columns that are neither the intercept nor in a group."""
        is_number = np.arange(self.width) > 0
        for group in self.groups:
            is_number[group.start : group.stop] = False
        return np.flatnonzero(is_number)


def measure_layout(width: int, groups: tuple[range, ...], numbers: Sequence[Floats]) -> Layout:
    """The layout of a matrix whose numeric columns, in order, are `numbers`."""
    layout = Layout(np.zeros(width), np.ones(width), groups)
    if numbers:
        layout.centre[layout.numeric], layout.scale[layout.numeric] = centres_and_scales(numbers)
    return layout


def centres_and_scales(columns: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Medians and median deviations of a thin sample: one wild value would ruin a mean as a centre."""
    stride = len(columns[0]) // _SAMPLED_VALUES | 1
    sample = np.sort(np.array([column[::stride] for column in columns], dtype=np.float64), axis=1)
    count = sample.shape[1]
    centres = sample[:, count // 2]
    deviations = np.sort(np.abs(sample - centres[:, None]), axis=1)
    # Ties at the centre are passed over, or a column that is mostly zero would have no scale.
    tied = (deviations == 0).sum(axis=1)
    scales = deviations[np.arange(len(columns)), np.minimum((tied + count) // 2, count - 1)]
    for index in np.flatnonzero(scales == 0).tolist():
        scales[index] = np.ptp(columns[index]) or 1.0
    return centres, scales


def move_intercepts(coefficients: Floats, by: Floats) -> Floats:
    """(equations, p) coefficients with each intercept taken so much further along the columns."""
    moved = coefficients.copy()
    moved[:, 0] += dot_rows(coefficients, by)
    return moved


def dot_rows(coefficients: Floats, row: Floats) -> Floats:
    """Not through BLAS, which would share a wide model's sum among threads and round it by their number."""
    return np.asarray(np.einsum("kp,p->k", coefficients, row))
