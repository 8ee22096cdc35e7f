"""Ordered classes with proportional odds: one equation, and a threshold between each class and the next."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import expit

from oddsmith.arrays import Floats
from oddsmith.design.terms import Coefficient
from oddsmith.engine.cumulative import CumulativeLoss
from oddsmith.families.family import ON_ARRAYS, Arithmetic, SeveralClasses

THRESHOLD = "(Threshold)"


class Ordinal(SeveralClasses):
    name = "ordinal"
    capabilities = frozenset(
        {"likelihood", "offset", "absolute_risk", "weights", "sandwich", "order", "absorption"}
    )
    scale = "ordered"

    @property
    def loss(self) -> CumulativeLoss:
        return CumulativeLoss(len(self.classes))

    @property
    def equation_counts(self) -> tuple[int, ...]:
        return (1,)

    @property
    def is_valid(self) -> bool:
        return bool(self.nuisance) and super().is_valid and bool((np.diff(self._gaps) > 0).all())

    @property
    def _gaps(self) -> Floats:
        """From the first cut to each."""
        return np.array([0.0, *self.nuisance])

    def equation_labels(self, equations: int) -> None:
        return None

    def reference_class(self, equations: int) -> None:
        return None

    def intercepts(self) -> tuple[list[Coefficient], Floats]:
        """With the signs of R's `clm`: the log-odds of a class or lower is its threshold less the terms."""
        weights = np.eye(len(self.classes) - 1)
        weights[:, 0] = -1.0
        return [
            Coefficient(THRESHOLD, f"{lower}|{upper}") for lower, upper in pairwise(self.classes)
        ], weights

    def _middle_cut(self, outcome: Floats) -> int:
        """That which divides these rows most evenly."""
        below = self.class_totals(outcome, None).cumsum()
        return int(np.abs(below[:-1] - below[-1] / 2).argmin())

    def sides(self, outcome: Floats, contrast: int) -> tuple[Floats, Floats]:
        is_above = (outcome > self._middle_cut(outcome)).astype(np.float64)
        return is_above, 1 - is_above

    def dichotomy(self, outcome: Floats, log_odds: Floats, equation: int) -> tuple[Floats, Floats]:
        return self.sides(outcome, 0)[0], log_odds[0] - self._gaps[self._middle_cut(outcome)]

    def softmax_scores(self, log_odds: Any, arithmetic: Arithmetic) -> Any:
        """The logarithm of the product in `engine.cumulative`, which no tail cancels."""
        at_cuts = [log_odds[0] - gap for gap in self._gaps.tolist()]
        above = arithmetic.log_expit(arithmetic.stack(at_cuts))
        below = arithmetic.log_expit(arithmetic.stack([-1.0 * cut for cut in at_cuts]))
        inside = np.log(-np.expm1(-np.diff(self._gaps))).tolist()
        middle = [above[place] + below[place + 1] + share for place, share in enumerate(inside)]
        return arithmetic.stack([below[0], *middle, above[-1]])

    def risk_slopes(self, log_odds: Floats, shift: float = 0.0) -> Floats:
        at_cuts = log_odds - self._gaps[:, None]
        densities = np.pad(expit(at_cuts) * expit(-at_cuts), [(1, 1), (0, 0)])
        # A cut that moves up takes probability from the class above it, and gives it to the class below.
        transfers = np.eye(len(self.classes), len(at_cuts)) - np.eye(len(self.classes), len(at_cuts), -1)
        slopes = transfers[:, :, None] * densities[1:-1]
        slopes[:, 0] = -np.diff(densities, axis=0)
        return np.asarray(slopes)

    def scores(self, log_odds: Floats) -> Floats:
        return np.asarray(self.softmax_scores(log_odds, ON_ARRAYS))
