"""What every solver returns."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.separation import Separation
from oddsmith.errors import ConvergenceError

SolverStatus: TypeAlias = Literal["converged", "diverging", "stalled"]

_NO_HESSIAN = np.empty((0, 0))


class Anchor(NamedTuple):
    """The unpenalised loss near a solution, from which the next strength on a path begins at no cost.

    `wasted` counts the passes that a newer Hessian might have spared since this one was formed.
    """

    point: Floats
    evaluation: Evaluation
    wasted: int = 0


@dataclass(frozen=True)
class Solution:
    """Attributes:
    history: The objective at the start and after each iteration.
    hessian: Newton's last. The other methods leave it empty.
    aliased: For each dropped column, the columns that it repeats.
    separation: Where this is set, the coefficients are only where the search stopped.
    """

    coefficients: Floats
    loss: float
    status: SolverStatus
    history: list[float]
    hessian: Floats = field(default_factory=lambda: _NO_HESSIAN)
    anchor: Anchor | None = None
    aliased: dict[int, list[int]] = field(default_factory=dict)
    separation: Separation | None = None

    @staticmethod
    def after(history: list[float], point: Floats, *, converged: bool = False) -> "Solution":
        """With no history, it is a starting point."""
        return Solution(
            point, history[-1] if history else np.nan, "converged" if converged else "stalled", history
        )

    @property
    def converged(self) -> bool:
        return self.status == "converged"

    @property
    def iterations(self) -> int:
        return len(self.history) - 1

    def continuing(self, earlier: "Solution") -> "Solution":
        return replace(self, history=earlier.history + self.history[1:])

    def without_hessian(self) -> "Solution":
        """Only the next step of a path needs it."""
        return replace(self, hessian=_NO_HESSIAN, anchor=None)

    def require_convergence(self) -> "Solution":
        if not self.converged:
            raise ConvergenceError("not_converged", iterations=self.iterations)
        return self
