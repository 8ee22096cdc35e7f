"""A scorecard's whole-number points, and the score that they add up to. Higher is safer."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.bins import Bins
from oddsmith.design.variables import Columns, Variable
from oddsmith.errors import OddsmithError
from oddsmith.measures.calibrators import Linear
from oddsmith.model.recipe import Scaling
from oddsmith.model.record import Record
from oddsmith.model.scoring.unseen import mask_numbers

# The offset's multiplier is printed in the points table, and must be the very one that is used.
_MULTIPLIER_DIGITS = 4


@dataclass(frozen=True)
class ColumnPoints:
    """`points` go with `bins.bins`. `unknown` is for a value with no bin that is scored as average."""

    variable: Variable
    bins: Bins
    points: list[int]
    unknown: int

    @property
    def best(self) -> int:
        return max(self.points)

    def places(self, columns: Columns) -> Ints:
        """Each row's bin, negative where it has none."""
        values = columns[self.variable.name]
        if isinstance(values, np.ndarray):
            values = mask_numbers(self.variable, values)
        return self.bins.places(values, self.variable)

    def bin_weights(self, places: Ints, weights: Floats) -> Floats:
        """In each bin, and last in none."""
        size = len(self.points)
        return np.bincount(np.where(places < 0, size, places), weights, size + 1).astype(np.float64)

    def earned(self, places: Ints) -> Ints:
        return np.array([*self.points, self.unknown, self.unknown]).take(places)


@dataclass(frozen=True)
class Points:
    """A score is `base`, plus each column's points, plus `whole(per_offset * offset)` where there is one."""

    base: int
    columns: list[ColumnPoints]
    per_offset: float

    @property
    def extremes(self) -> tuple[int, int]:
        """The lowest and the highest score, without any offset."""
        lowest = self.base + sum(min(column.points) for column in self.columns)
        return lowest, self.base + sum(column.best for column in self.columns)

    def scores(self, columns: Columns, count: int, offset: Floats | None = None) -> Ints:
        return self.total((column.places(columns) for column in self.columns), count, offset)

    def total(self, places: Iterable[Ints], count: int, offset: Floats | None = None) -> Ints:
        scores = np.full(count, self.base)
        for column, bins in zip(self.columns, places, strict=True):
            scores += column.earned(bins)
        return scores if offset is None else scores + round_points(self.per_offset * offset)


def round_points(points: Floats) -> Ints:
    """Halves go up, as they do by hand and in every export."""
    return np.asarray(np.floor(points + 0.5), np.int64)


def scaling_of(record: Record) -> Scaling:
    if record.recipe.scaling is None:
        raise OddsmithError("scoring_needs_scorecard")
    return record.recipe.scaling


def unrounded_score(log_odds: Floats, scaling: Scaling) -> Floats:
    return scaling.base_score - scaling.pdo * (log_odds + math.log(scaling.base_odds)) / math.log(2)


def log_odds_at(scores: Floats | Ints, scaling: Scaling) -> Floats:
    return np.asarray((scaling.base_score - scores) * math.log(2) / scaling.pdo - math.log(scaling.base_odds))


def straight_calibration(record: Record) -> tuple[float, float]:
    """The intercept and slope of the calibration that points can carry: all of it, up to an isotonic one."""
    intercept, slope = 0.0, 1.0
    for step in record.calibration:
        if not isinstance(step, Linear):
            break
        intercept, slope = step.apply(intercept), step.slope * slope
    return intercept, slope


def points_of(record: Record) -> Points:
    """Refuses a model that is not a scorecard. Aliased columns have no points."""
    scaling = scaling_of(record)
    design, coefficients = record.design, record.coefficients[0]
    intercept, slope = straight_calibration(record)
    per_log_odds = -slope * scaling.pdo / math.log(2)
    columns = []
    for position, term in enumerate(design.terms, 1):
        if position in record.aliased:
            continue
        bins = term.factors[0]
        assert isinstance(bins, Bins)
        evidence = np.array([*(cell.woe for cell in bins.bins), record.averages[position]])
        *points, unknown = round_points(per_log_odds * coefficients[position] * evidence).tolist()
        columns.append(ColumnPoints(design.variables[bins.column], bins, points, unknown))
    base = round_points(unrounded_score(intercept + slope * coefficients[0], scaling))
    return Points(int(base), columns, round(per_log_odds, _MULTIPLIER_DIGITS))
