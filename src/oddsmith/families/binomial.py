"""Two classes, the non-event and the event, with one equation for the event's log-odds."""

from typing import Any, get_args

import numpy as np
from scipy.special import expit

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.bernoulli import BERNOULLI
from oddsmith.engine.loss import Loss
from oddsmith.families.family import ON_ARRAYS, Arithmetic, Capability, Family


class Binomial(Family):
    name = "binary"
    capabilities = frozenset(get_args(Capability)) - {"order", "groups"}
    loss: Loss = BERNOULLI
    labels = None

    @property
    def equation_counts(self) -> tuple[int, ...]:
        return (1,) if len(self.classes) == 2 else ()

    @property
    def event(self) -> str:
        return self.classes[1]

    def sides(self, outcome: Floats, contrast: int) -> tuple[Floats, Floats]:
        return outcome, 1 - outcome

    def probabilities(self, log_odds: Any, arithmetic: Arithmetic = ON_ARRAYS) -> Any:
        return arithmetic.expit(log_odds)

    def scores(self, log_odds: Floats) -> Floats:
        return np.asarray(log_odds[0])

    def decide(self, probabilities: Floats, threshold: float) -> Ints:
        return np.asarray(probabilities[0] >= threshold).view(np.uint8)

    def risk_slopes(self, log_odds: Floats, shift: float = 0.0) -> Floats:
        return np.asarray((risks := expit(log_odds + shift)) * (1 - risks))[None]

    def logits(self, log_odds: Floats) -> Floats:
        return log_odds
