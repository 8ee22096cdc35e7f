"""The validation that is handed over with a fit."""

from __future__ import annotations

from typing import TYPE_CHECKING

from oddsmith.api.model import Fit

if TYPE_CHECKING:
    from oddsmith.validation.result import Validation


def reported_validation(fit: Fit, *, has_report: bool) -> Validation | None:
    """The one that was asked for, or that of the rows which a scorecard set aside, or else what a report shows."""
    state = fit._state
    if state.scheme is None and state.fitted.set_aside:
        return fit.validate()
    return state.default_validation() if has_report or state.scheme else None
