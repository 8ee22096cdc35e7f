"""Several classes in one softmax model.

Maximum likelihood has no equation for the first class, which is the reference. A penalised fit has one for every
class, so that the penalty favours none.
"""

from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.softmax import MultinomialLoss
from oddsmith.families.family import ON_ARRAYS, STANDARD, Arithmetic, SeveralClasses


class Multinomial(SeveralClasses):
    name = "softmax"
    capabilities = STANDARD | {"likelihood"}

    @property
    def loss(self) -> MultinomialLoss:
        return MultinomialLoss(len(self.classes))

    @property
    def equation_counts(self) -> tuple[int, ...]:
        return len(self.classes) - 1, len(self.classes)

    def odds_contrasts(self, equations: int) -> tuple[Floats, list[str]]:
        by_class = self.softmax_scores(np.eye(equations), ON_ARRAYS)
        return by_class[1:] - by_class[0], self.classes[1:]

    def softmax_scores(self, log_odds: Any, arithmetic: Arithmetic) -> Any:
        return log_odds if len(log_odds) == len(self.classes) else arithmetic.with_reference(log_odds)

    def risk_slopes(self, log_odds: Floats, shift: float = 0.0) -> Floats:
        probabilities, equations = self.risks(log_odds), len(log_odds)
        is_same = np.eye(len(probabilities))[:, -equations:, None]
        return np.asarray(probabilities[:, None] * (is_same - probabilities[-equations:]))

    def contributions(self, log_odds: Floats) -> Floats:
        # Against the mean of the classes, so that the reference class has reasons like any other.
        by_class = self.softmax_scores(log_odds, ON_ARRAYS)
        return np.asarray(by_class - by_class.mean(axis=0))
