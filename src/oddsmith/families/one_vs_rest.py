"""A binomial model of each class against the rest, with the probabilities scaled to sum to one."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.bernoulli import BERNOULLI
from oddsmith.engine.rows import Block, Rows
from oddsmith.engine.softmax import MultinomialLoss
from oddsmith.families.family import STANDARD, Arithmetic, SeveralClasses


class OneVsRest(SeveralClasses):
    name = "ovr"
    capabilities = STANDARD | {"leverage", "absorption"}
    loss = BERNOULLI

    def model_rows(self, rows: Rows) -> list[Rows]:
        return [rows.map_blocks(partial(_against_the_rest, index)) for index in range(len(self.classes))]

    @property
    def model_classes(self) -> list[list[str]]:
        return [[f"≠ {name}", name] for name in self.classes]

    def class_shares(self, outcome: Floats) -> Floats:
        return MultinomialLoss(len(self.classes)).class_shares(outcome)

    def class_totals(self, outcome: Floats, weights: Floats | None) -> Floats:
        return MultinomialLoss(len(self.classes)).class_totals(outcome, weights)

    def null_loss(self, class_totals: Floats) -> float:
        sides = np.column_stack([class_totals, class_totals.sum() - class_totals])
        return sum(map(super().null_loss, sides))

    @property
    def equation_counts(self) -> tuple[int, ...]:
        return (len(self.classes),)

    def model_equations(self, equations: int) -> list[range]:
        return [range(index, index + 1) for index in range(equations)]

    def sides(self, outcome: Floats, contrast: int) -> tuple[Floats, Floats]:
        is_class = (outcome == contrast).astype(np.float64)
        return is_class, 1 - is_class

    def softmax_scores(self, log_odds: Any, arithmetic: Arithmetic) -> Any:
        return arithmetic.log_expit(log_odds)


def _against_the_rest(index: int, block: Block) -> Block:
    return replace(block, outcome=(block.outcome == index).astype(np.float64))
