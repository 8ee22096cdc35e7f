"""The fit and the rows on which diagnostics are computed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.sample import Sample
from oddsmith.engine.bernoulli import bernoulli
from oddsmith.errors import OddsmithError
from oddsmith.measures.calibration import recalibrate_log_odds
from oddsmith.measures.calibrators import apply_calibration, intrinsic
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer

_CELLS = 600_000
_ROWS = (5000, 20_000)
_SUREST = 35.0  # In log-odds. Beyond it a working residual is only rounding.


class NotApplicableError(OddsmithError):
    """The diagnostic has no meaning for this kind of fit."""


def require_binary(record: Record, what: str) -> None:
    if record.outcome.link != "binary":
        raise NotApplicableError(
            f"{what} needs an outcome of two classes. To check one class, fit it against the rest with "
            "event= and non_event= (--event, --non-event)."
        )


def drawn_by_class(sample: Sample, most: int, seed: int) -> tuple[Ints, Floats]:
    """At most so many rows, as evenly from each class as can be, and the share drawn of each class."""
    random = np.random.default_rng(seed)
    strata = (
        sample.outcome.astype(np.int8) if sample.sampling.trials is None else np.zeros(len(sample), np.int8)
    )
    members = [np.flatnonzero(strata == index) for index in range(strata.max() + 1)]
    drawn, shares = [], np.ones(max(2, len(members)))
    for done, index in enumerate(np.argsort([len(own) for own in members], kind="stable")):
        own = members[index]
        count = min(len(own), most // (len(members) - done))
        drawn.append(random.choice(own, count, replace=False, shuffle=False))
        most -= count
        shares[index if len(members) > 1 else slice(None)] = count / max(1, len(own))
    return np.sort(np.concatenate(drawn)), shares


@dataclass(frozen=True)
class WorkingFit:
    """Rows of a binary fit. Drawing them by outcome moves the log-odds by `shift`, and nothing else."""

    record: Record
    sample: Sample
    shift: Floats | float = 0.0

    @staticmethod
    def of(fitted: FitResult) -> "WorkingFit":
        return WorkingFit(fitted.complete.record, fitted.complete.sample)

    def bounded(self) -> "WorkingFit":
        """At a cost that does not grow with the rows."""
        most = int(np.clip(_CELLS // self.record.design.width, *_ROWS))
        if len(self.sample) <= most:
            return self
        rows, shares = drawn_by_class(self.sample, most, self.record.recipe.seed)
        return replace(self, sample=self.sample.take(rows), shift=float(np.log(shares[1] / shares[0])))

    def unshrunk(self) -> "WorkingFit":
        """A penalty flattens every slope, and what that leaves over would look like a bend."""
        if not self.record.recipe.penalty:
            return self
        sample = self.sample
        own = self._log_odds - (0.0 if sample.offset is None else sample.offset)
        best = recalibrate_log_odds(own, sample.outcome, sample.weights, sample.offset)
        return replace(self, shift=self.shift + best - own)

    @cached_property
    def _log_odds(self) -> Floats:
        sample = self.sample
        log_odds = Scorer(self.record).scores(sample.columns, len(sample), sample.offset).log_odds[0]
        return apply_calibration(log_odds, intrinsic(self.record.calibration)) + self.shift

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
        variances, weights = self._residuals_and_variances[1], self.sample.weights
        return variances if weights is None else variances * weights
