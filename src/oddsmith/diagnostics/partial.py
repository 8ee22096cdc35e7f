"""Partial residuals, which show the shape that a term should have."""

from dataclasses import dataclass

import msgspec
import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.factors import Curve
from oddsmith.design.terms import Term
from oddsmith.design.variables import Columns, as_numbers
from oddsmith.diagnostics.linearity import LinearityTest
from oddsmith.diagnostics.working_fit import WorkingFit, require_residuals
from oddsmith.errors import OddsmithError
from oddsmith.inference.distributions import p_value
from oddsmith.measures.predictions import Z_95
from oddsmith.measures.smoothing import loess
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.result_tables import brief_repr, holds_tables
from oddsmith.tables.levels import Labels


@holds_tables
@dataclass(frozen=True)
class PartialResiduals:
    """A term's contribution plus the working residual. If its shape is right, their smooth follows it.

    Attributes:
        points: Each `row`, its value `x`, its `residual`, and the `weight` that the smoother gives it.
        curve: Along `x`, the `fitted` contribution and the `smooth` of the residuals, with an approximate
            pointwise band, `ci_low` to `ci_high`. None for levels or bins.
        p_value: Of the test of linearity, for a term that is a straight line.

    Examples:
        >>> fit.partial_residuals("age").curve.select("x", "fitted", "smooth")
    """

    term: str
    column: str
    points: pl.DataFrame
    curve: pl.DataFrame | None
    p_value: float | None

    __repr__ = brief_repr


def partial_residuals(working: WorkingFit, name: str, tests: list[LinearityTest]) -> PartialResiduals:
    record, sample = working.record, working.sample
    require_residuals(record, "partial_residuals")
    term = record.design.term(name)
    if len(term.factors) > 1 or term.is_text:
        raise OddsmithError("partial_needs_one_column", term=name)
    column = term.columns[0]
    values = sample.columns[column]
    weights = working.working_weights
    residuals = _contribution(record, term, sample.columns, len(sample)) + working.working_residuals
    if isinstance(values, Labels):
        values = pl.Series([*values.names, None]).gather(values.codes.astype(np.int32))
    points = pl.DataFrame({"row": sample.row_numbers, "x": values, "residual": residuals, "weight": weights})
    curve = None
    if isinstance(term.factors[0], Curve):
        if (sampling_weights := sample.sampling.sampling_weights) is not None:
            weights = weights / np.average(sampling_weights, weights=weights)
        numbers = record.design.variables[column].quantities(as_numbers(values))
        is_quantity = ~np.isnan(numbers)
        points, order = points.filter(is_quantity), numbers.argsort()[: is_quantity.sum()]
        grid, smooth, sizes = loess(numbers[order].astype(np.float64), residuals[order], weights[order])
        reach = Z_95 / np.sqrt(sizes)
        fitted = _contribution(record, term, {column: grid}, len(grid))
        band = {"ci_low": smooth - reach, "ci_high": smooth + reach}
        curve = pl.DataFrame({"x": grid, "fitted": fitted, "smooth": smooth, **band})
    tail = next((float(p_value(np.array(test.log_p))) for test in tests if test.term == name), None)
    return PartialResiduals(name, column, points, curve, tail)


def _contribution(record: Record, term: Term, columns: Columns, count: int) -> Floats:
    """The term's log-odds against its training average, without encoding any other term."""
    positions = [0, *record.design.spans[term.name]]
    kept = {name: getattr(record, name)[..., positions] for name in ("coefficients", "centre", "averages")}
    alone = msgspec.structs.replace(record, design=record.design.with_terms([term]), aliased=[], **kept)
    return next(Scorer(alone, as_fitted=True).contributions(columns, count))[1][0]  # type: ignore[no-any-return]
