"""Partial residuals, which show the shape that a term should have."""

from dataclasses import dataclass

import msgspec
import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.factors import Curve
from oddsmith.design.terms import Term
from oddsmith.design.variables import Columns, as_numbers
from oddsmith.diagnostics.linearity import Bend
from oddsmith.diagnostics.working_fit import WorkingFit, require_binary
from oddsmith.errors import OddsmithError
from oddsmith.inference.distributions import p_value
from oddsmith.measures.predictions import Z_95
from oddsmith.measures.smoothing import loess
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.tables.levels import Labels


@dataclass(frozen=True)
class PartialResiduals:
    """A term's contribution plus the working residual. If its shape is right, their smooth follows it.

    Attributes:
        points: Each `row`, its value `x`, its `residual`, and the `weight` that the smoother gives it.
        curve: Along `x`, the `fitted` contribution and the `smooth` of the residuals, with an approximate
            pointwise band, `ci_low` to `ci_high`. None for levels or bins.
        p_value: Of the test of linearity, for a term that is a straight line.
    """

    term: str
    column: str
    points: pl.DataFrame
    curve: pl.DataFrame | None
    p_value: float | None


def partial_residuals(examined: WorkingFit, name: str, found: list[Bend]) -> PartialResiduals:
    record, sample = examined.record, examined.sample
    require_binary(record, "A partial residual")
    term = record.design.term(name)
    if len(term.factors) > 1 or term.is_text:
        raise OddsmithError(
            f'Partial residuals are drawn against one column, and "{name}" is not one. Name another term.'
        )
    values, weights = sample.columns[term.columns[0]], examined.working_weights
    fitted = _contribution(record, term, sample.columns, len(sample))
    residuals = fitted + examined.working_residuals
    x = (
        pl.Series([*values.names, None]).gather(values.codes.astype(np.int32))
        if isinstance(values, Labels)
        else values
    )
    points = pl.DataFrame({"row": sample.row_numbers, "x": x, "residual": residuals, "weight": weights})
    curve = None
    if isinstance(term.factors[0], Curve):
        order = as_numbers(values).argsort()
        numbers = as_numbers(values)[order].astype(np.float64)
        if sample.sampling.sampling_weights is not None:
            weights = weights / np.average(sample.sampling.sampling_weights, weights=weights)
        at, smooth, sizes = loess(numbers, residuals[order], weights[order])
        reach = Z_95 / np.sqrt(sizes)
        line = _contribution(record, term, {term.columns[0]: at}, len(at))
        curve = pl.DataFrame(
            {"x": at, "fitted": line, "smooth": smooth, "ci_low": smooth - reach, "ci_high": smooth + reach}
        )
    tested = next((float(p_value(np.array(own.log_p))) for own in found if own.term.name == name), None)
    return PartialResiduals(name, term.columns[0], points, curve, tested)


def _contribution(record: Record, term: Term, columns: Columns, count: int) -> Floats:
    """Against its training average, without encoding any other term."""
    own = [0, *record.design.spans[term.name]]
    alone = msgspec.structs.replace(
        record,
        design=record.design.with_terms([term]),
        coefficients=record.coefficients[:, own],
        centre=record.centre[own],
        averages=record.averages[own],
        aliased=[],
    )
    return next(Scorer(alone).contributions(columns, count))[1][0]  # type: ignore[no-any-return]
