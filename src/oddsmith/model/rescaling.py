"""A straight line in a model's log-odds, taken into its coefficients."""

import numpy as np
from msgspec.structs import replace

from oddsmith.measures.calibrators import Calibrator, Isotonic, Linear
from oddsmith.model.blanks import Blanks, BlankShift
from oddsmith.model.record import Record
from oddsmith.model.scoring.recalibration import shifts_of


def with_shift(record: Record, shift: float) -> Record:
    """Its final log-odds are higher by `shift`. The intercept takes that, and any learnt curve moves along."""
    curves = [_moved(curve, shift) for curve in record.calibration]
    return replace(_with_higher_intercept(record, shift), calibration=curves)


def without_shifts(record: Record) -> Record:
    """The same predictions, with no calibration but a learnt curve."""
    shifts, steps, record = shifts_of(record.calibration), record.calibration, replace(record, calibration=[])
    for step in steps:
        if isinstance(step, Linear) and step in shifts:
            record = with_shift(record, step.intercept)
        else:
            record = replace(record, calibration=[*record.calibration, step])
    return record


def with_slope(record: Record, slope: float) -> Record:
    """Its log-odds, apart from any offset, are `slope` times as large. It must have no calibration."""
    assert not record.calibration
    blanks = record.blanks and Blanks(
        [slope * value for value in record.blanks.intercept],
        {name: _scaled(shift, slope) for name, shift in record.blanks.columns.items()},
    )
    return replace(record, coefficients=slope * record.coefficients, blanks=blanks)


def _with_higher_intercept(record: Record, shift: float) -> Record:
    coefficients = record.coefficients.copy()
    coefficients[:, 0] += shift
    return replace(record, coefficients=coefficients, has_intercept=True)


def _moved(curve: Calibrator, shift: float) -> Calibrator:
    """Along the diagonal, so that what goes in and what comes out are both higher."""
    if isinstance(curve, Isotonic):
        return Isotonic(np.add(curve.knots, shift).tolist(), np.add(curve.values, shift).tolist())
    return replace(curve, intercept=curve.intercept + shift * (1 - curve.slope))


def _scaled(shift: BlankShift, slope: float) -> BlankShift:
    variances = [slope**2 * variance for variance in shift.variances]
    return BlankShift([slope * value for value in shift.log_odds], variances, shift.share)
