"""A scorecard's whole-number points, and the score that they add up to. Higher is safer."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.bins import Bins
from oddsmith.design.variables import Columns, Variable
from oddsmith.errors import OddsmithError
from oddsmith.measures.calibrators import Linear
from oddsmith.model.recipe import Scaling
from oddsmith.model.record import Record

# The offset's multiplier is printed in the points table, and must be the very one that is used.
_MULTIPLIER_DIGITS = 4


@dataclass(frozen=True)
class ColumnPoints:
    """`points` go with `bins.bins`. `unknown` is for a value with no bin that is scored as average."""

    variable: Variable
    bins: Bins
    points: list[int]
    unknown: int


@dataclass(frozen=True)
class Points:
    """A score is `base`, plus each column's points, plus `whole(per_offset * offset)` where there is one."""

    base: int
    columns: list[ColumnPoints]
    per_offset: float

    def scores(self, columns: Columns, count: int, offset: Floats | None = None) -> Ints:
        scores = np.full(count, self.base)
        for own in self.columns:
            places = own.bins.places(columns[own.variable.name], own.variable)
            scores += np.array([*own.points, own.unknown, own.unknown]).take(places)
        return scores if offset is None else scores + whole(self.per_offset * offset)


def whole(points: Floats) -> Ints:
    """Halves go up, as they do by hand and in every export."""
    return np.asarray(np.floor(points + 0.5), np.int64)


def scaling_of(record: Record) -> Scaling:
    if record.recipe.scaling is None:
        raise OddsmithError(
            "Only a scorecard has bins and points, and this model was made by fit. Build one with "
            "oddsmith.scorecard(data, target=...) (oddsmith scorecard), or see explain for contributions."
        )
    return record.recipe.scaling


def unrounded_score(log_odds: Floats, scaling: Scaling) -> Floats:
    """The unrounded score of these log-odds of the event."""
    return scaling.base_score - scaling.pdo * (log_odds + math.log(scaling.base_odds)) / math.log(2)


def straight_calibration(record: Record) -> tuple[float, float]:
    """The intercept and slope of the calibration that points can carry: all of it, up to an isotonic one."""
    intercept, slope = 0.0, 1.0
    for own in itertools.takewhile(lambda own: isinstance(own, Linear), record.calibration):
        assert isinstance(own, Linear)
        intercept, slope = own.apply(intercept), own.slope * slope
    return intercept, slope


def points_of(record: Record) -> Points:
    """Refuses a model that is not a scorecard. Aliased columns have no points."""
    scaling, design, coefficients = scaling_of(record), record.design, record.coefficients[0]
    intercept, slope = straight_calibration(record)
    per_log_odds = -slope * scaling.pdo / math.log(2)
    columns = []
    for position, term in enumerate(design.terms, 1):
        if position in record.aliased:
            continue
        bins = term.factors[0]
        assert isinstance(bins, Bins)
        evidence = np.array([*(own.woe for own in bins.bins), record.averages[position]])
        *points, unknown = whole(per_log_odds * coefficients[position] * evidence).tolist()
        columns.append(ColumnPoints(design.variables[bins.column], bins, points, unknown))
    base = whole(unrounded_score(intercept + slope * coefficients[0], scaling))
    return Points(int(base), columns, round(per_log_odds, _MULTIPLIER_DIGITS))
