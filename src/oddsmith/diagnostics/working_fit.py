"""The fit and the rows on which diagnostics are computed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.sample import Sample
from oddsmith.engine.bernoulli import bernoulli
from oddsmith.errors import OddsmithError
from oddsmith.measures.calibration import recalibrate_log_odds
from oddsmith.measures.subsampling import balanced_rows
from oddsmith.messages import Message
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.model.scoring.known_outcomes import intrinsic_scores

# A subsample has about this many cells, within limits on its rows that keep the tests both powerful and quick.
_CELLS, _LEAST_ROWS, _MOST_ROWS = 600_000, 5000, 20_000
_SUREST = 35.0  # In log-odds. Beyond it a working residual is only rounding.


class NotApplicableError(OddsmithError):
    """The diagnostic has no meaning for this kind of fit."""


def require_residuals(record: Record, diagnostic: str) -> None:
    if not record.family.supports("residuals"):
        name = Message(f"diagnostic.{diagnostic}")
        raise NotApplicableError(
            "diagnostic_needs_independence"
            if record.family.supports("groups")
            else "diagnostic_needs_two_classes",
            diagnostic=name,
        )


@dataclass(frozen=True)
class WorkingFit:
    """Rows of a fit that has residuals. Drawing them by outcome only moves the log-odds, by `shift`."""

    record: Record
    sample: Sample
    shift: Floats | float = 0.0

    @staticmethod
    def of(fitted: FitResult) -> "WorkingFit":
        return WorkingFit(fitted.complete.record, fitted.complete.sample)

    def subsample(self) -> "WorkingFit":
        """So few of the rows that the cost does not grow with them."""
        most = int(np.clip(_CELLS // self.record.design.width, _LEAST_ROWS, _MOST_ROWS))
        if len(self.sample) <= most:
            return self
        rows, shares = balanced_rows(self.sample, most, self.record.recipe.seed)
        return replace(self, sample=self.sample.take(rows), shift=float(np.log(shares[1] / shares[0])))

    def undo_shrinkage(self) -> "WorkingFit":
        """Recalibrated, since a penalty flattens every slope and what that leaves over would look like a curve."""
        if not self.record.recipe.penalty:
            return self
        sample = self.sample
        shrunk = self._log_odds - (0.0 if sample.offset is None else sample.offset)
        best = recalibrate_log_odds(shrunk, sample.outcome, sample.weights, sample.offset)
        return replace(self, shift=self.shift + best - shrunk)

    @cached_property
    def _log_odds(self) -> Floats:
        return intrinsic_scores(self.record, self.sample) + self.shift

    @cached_property
    def _residuals_and_variances(self) -> tuple[Floats, Floats]:
        _, excess, variance = bernoulli(np.clip(self._log_odds, -_SUREST, _SUREST), self.sample.outcome)
        return -excess, variance

    @property
    def working_residuals(self) -> Floats:
        """(y - p) / (p (1 - p)): how far each row lies from the model, in log-odds."""
        residuals, variances = self._residuals_and_variances
        return residuals / variances

    @property
    def working_weights(self) -> Floats:
        return self._residuals_and_variances[1] * self.sample.row_weights
