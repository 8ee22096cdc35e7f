"""The odds ratio along a restricted cubic spline, against one reference value."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.factors import Spline
from oddsmith.design.learning import with_indicators
from oddsmith.design.tallies import Distribution
from oddsmith.design.terms import Term
from oddsmith.errors import OddsmithError
from oddsmith.inference.effects.odds_ratios import Change
from oddsmith.inference.effects.predictors import finite_number
from oddsmith.messages import Message
from oddsmith.model.recipe import several
from oddsmith.studies.column_groups import quantiles_of, quantities_of
from oddsmith.studies.effect_tables import block_test, ratio_table
from oddsmith.studies.exposure import Exposure

# The share of the rows beyond each outer knot, by the number of knots.
_OUTER_SHARES = {3: 0.1, 4: 0.05, 5: 0.05, 6: 0.05, 7: 0.025}
# Under so many rows, the outer knots are at the fifth value from each end.
_FEW_ROWS, _FROM_THE_END = 100, 5
# An extreme value that this share of the rows have is a floor or a ceiling, and no place for a knot.
_HEAP = 0.05
# The curve is given between these percentiles. Beyond them it rests on a handful of rows.
_DRAWN = (0.01, 0.99)
_POINTS = 100
LEAST_VALUES = 6


def harrell_knots(distribution: Distribution, count: int) -> Floats:
    """Where R's `rcs` puts them. Ties can leave fewer."""
    values, counts = distribution.values, distribution.counts
    if len(values) <= count + 2:
        return values[1:-1]
    is_heap = counts / counts.sum() >= _HEAP
    has_floor, has_ceiling = (bool(is_heap[end]) and not is_heap[1:-1].any() for end in (0, -1))
    inside = slice(2 if has_floor else 0, -2 if has_ceiling else None)
    rest, free = Distribution(values[inside], counts[inside]), count - int(has_floor) - int(has_ceiling)
    outer = _OUTER_SHARES[count]
    knots = rest.quantiles(np.linspace(outer if free > 2 else 0.5, 1 - outer, free))
    if free > 1 and (rows := rest.counts.sum()) < _FEW_ROWS:
        ends = rest.observed_quantiles(np.array([_FROM_THE_END - 0.5, rows - _FROM_THE_END + 0.5]) / rows)
        knots[0], knots[-1] = knots[0] if has_floor else ends[0], knots[-1] if has_ceiling else ends[1]
    beside_heaps = values[[1, -2]][[has_floor, has_ceiling]]
    return np.union1d(knots, beside_heaps)


def _knots_for(exposure: Exposure, asked: int | Sequence[float]) -> list[float]:
    variable, sample = exposure.variable, exposure.sample
    if isinstance(asked, Integral):
        if asked not in _OUTER_SHARES:
            raise OddsmithError("invalid_knots", value=repr(asked))
        values = quantities_of(variable, sample.columns[variable.name])
        knots = harrell_knots(Distribution.of(values, sample.individuals, exact=True), int(asked)).tolist()
        if len(knots) < min(_OUTER_SHARES):
            raise OddsmithError("knots_tied", column=variable.name)
        return list(knots)
    knots = sorted({_value_in_range(exposure, knot) for knot in several(asked)})
    if len(knots) not in _OUTER_SHARES:
        raise OddsmithError("invalid_knots", value=repr(asked))
    return list(knots)


def _value_in_range(exposure: Exposure, value: object) -> float:
    variable = exposure.variable
    number = finite_number(value, Message("quantity.setting", column=variable.name))
    if not (variable.low or 0.0) <= number <= (variable.high or 0.0):
        raise OddsmithError(
            "outside_exposure", column=variable.name, value=number, low=variable.low, high=variable.high
        )
    return number


def dose_response(
    exposure: Exposure,
    knots: int | Sequence[float],
    reference: float | None,
    level: float,
    covariates: list[str] | None = None,
) -> pl.DataFrame:
    exposure.require_values(LEAST_VALUES)
    name, variable = exposure.name, exposure.variable
    places = _knots_for(exposure, knots)
    low, high, median = quantiles_of(variable, exposure.sample, np.array([*_DRAWN, 0.5])).tolist()
    reference = median if reference is None else _value_in_range(exposure, reference)
    covariates = exposure.covariates if covariates is None else covariates
    refits = exposure.refits.with_columns(covariates)
    curve = Term(name, [with_indicators(Spline(name, places), variable)])
    fit = refits.fit([curve, *refits.adjustment(covariates)])
    values = np.unique([*np.linspace(low, high, _POINTS), *places, reference])
    moved = values != reference
    ratios = ratio_table(fit, [Change(name, reference, value, {}) for value in values[moved].tolist()], level)
    figures = {}
    for column in ("odds_ratio", "ci_low", "ci_high"):
        figures[column] = np.ones(len(values))
        figures[column][moved] = ratios[column].to_numpy()
    # The spline's first column is the straight line.
    overall, nonlinear = (block_test(fit, range(first, len(places)))["p_value"] for first in (1, 2))
    return pl.DataFrame({"term": name, "value": values, **figures}, nan_to_null=True).with_columns(
        reference=pl.lit(reference),
        is_knot=pl.Series(np.isin(values, places)),
        p_overall=pl.lit(overall, pl.Float64),
        p_nonlinear=pl.lit(nonlinear, pl.Float64),
        method=pl.lit(fit.record.statistics.method),
    )
