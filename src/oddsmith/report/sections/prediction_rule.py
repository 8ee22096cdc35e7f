"""What `predict` does to the log-odds of the coefficient table, so that a reader can do the same."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from oddsmith.measures.calibrators import Isotonic
from oddsmith.report.document import TableBlock
from oddsmith.report.study import Study
from oddsmith.report.table_blocks import table_of


def prediction_note(study: Study) -> str:
    """Empty where the table gives the prediction as it stands."""
    steps = list(_steps(study))
    return study.say("prediction.steps", steps=study.say("prediction.then").join(steps)) if steps else ""


def _steps(study: Study) -> Iterator[str]:
    record = study.record
    if blanks := record.blanks:
        shifts = blanks.columns.values()
        constants = np.array(blanks.intercept) - sum(
            shift.share * np.array(shift.log_odds) for shift in shifts
        )
        yield study.say("prediction.blanks", shift=_by_class(study, constants.tolist()))
        for name, shift in blanks.columns.items():
            yield study.say("prediction.blank", column=name, shift=_by_class(study, shift.log_odds))
    for step in record.calibration:
        if isinstance(step, Isotonic):
            yield study.say("prediction.isotonic")
        else:
            yield study.say(
                f"prediction.{step.reason}", shift=f"{step.intercept:z.4f}", slope=f"{step.slope:.4f}"
            )


def _by_class(study: Study, shifts: list[float]) -> list[str]:
    if (labels := study.record.equation_labels) is None:
        return [f"{shift:z.4f}" for shift in shifts]
    return [f"{shift:z.4f} ({label})" for shift, label in zip(shifts, labels, strict=True)]


def isotonic_tables(study: Study) -> list[TableBlock]:
    curves = [step for step in study.record.calibration if isinstance(step, Isotonic)]
    title, note = study.say("table.isotonic"), study.say("prediction.isotonic.note")
    frames = (pl.DataFrame({"uncalibrated": curve.knots, "calibrated": curve.values}) for curve in curves)
    return [table_of(frame, study.language, title, note=note) for frame in frames]
