"""What every solver returns."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.separation import Separation
from oddsmith.engine.symmetric import Symmetric
from oddsmith.errors import ConvergenceError

SolverStatus: TypeAlias = Literal["converged", "diverging", "stalled", "unproven"]


class Anchor(NamedTuple):
    """The unpenalised loss near a solution, from which the next strength on a path begins at no cost.

    `wasted` counts the passes that a newer Hessian might have spared since this one was formed.
    """

    point: Floats
    evaluation: Evaluation
    wasted: int = 0


@dataclass(frozen=True)
class Solution:
    """Where a solver stopped, and why.

    Attributes:
        history: The objective at the start and after each iteration.
        hessian: Newton's last. The other methods leave it empty.
        aliased: For each dropped column, the columns that it repeats.
        separation: Where this is set, the coefficients are only where the search stopped.
    """

    coefficients: Floats
    loss: float
    status: SolverStatus
    history: list[float]
    hessian: Symmetric = field(default_factory=lambda: np.empty((0, 0)))
    anchor: Anchor | None = None
    aliased: dict[int, list[int]] = field(default_factory=dict)
    separation: Separation | None = None

    @staticmethod
    def at(point: Floats, history: list[float], status: SolverStatus = "stalled") -> "Solution":
        """With no history, it is a starting point."""
        return Solution(point, history[-1] if history else np.nan, status, history)

    @property
    def converged(self) -> bool:
        return self.status == "converged"

    @property
    def iterations(self) -> int:
        return len(self.history) - 1

    def after(self, earlier: "Solution") -> "Solution":
        """With the history of the search that this one took over from."""
        return replace(self, history=earlier.history + self.history[1:])

    def require_convergence(self) -> "Solution":
        if not self.converged:
            raise ConvergenceError("not_converged", iterations=self.iterations)
        return self
