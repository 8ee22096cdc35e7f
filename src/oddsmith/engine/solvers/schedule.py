"""A preconditioner that is renewed as the loss falls, which takes no pass over the rows to decide."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.matrices.array import ArrayMatrix
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.problem import Problem
from oddsmith.engine.solvers import costs
from oddsmith.engine.solvers.curvature import Curvature
from oddsmith.engine.solvers.line_search import Secants
from oddsmith.engine.solvers.preconditioners import Inverse

# It is renewed after so many steps, if the loss has fallen by this factor. That costs the secants, which new blocks
# repay sooner than a new diagonal does.
_BLOCK_RENEWAL, _DIAGONAL_RENEWAL = (3, 1.03), (4, 1.1)
_OLDEST = 30  # Steps. The curvature can drift while the loss hardly moves.


def suits_schedule(problem: Problem, matrix: Matrix) -> bool:
    """A wide softmax on a large array, where a `Ladder` would spend many dear steps in learning what it needs."""
    is_wide = problem.equations > 1 and problem.size > costs.WIDEST_NEWTON
    return is_wide and isinstance(matrix, ArrayMatrix) and not costs.is_cached(matrix)


@dataclass
class Schedule:
    """`age` counts the steps since `inverse` was formed, when the objective was `loss`."""

    inverse: Inverse = np.negative
    has_blocks: bool = False
    loss: float = 0.0
    age: int = _OLDEST

    def direction(
        self, gradient: Floats, loss: float, secants: Secants, curvature_here: Callable[[], Curvature]
    ) -> Floats:
        """L-BFGS's step. The `secants` are forgotten where the fit has moved on."""
        self.age += 1
        least_age, least_fall = _BLOCK_RENEWAL if self.has_blocks else _DIAGONAL_RENEWAL
        has_moved = self.age >= least_age and self.loss > least_fall * loss
        if has_moved:
            secants.pairs.clear()
        if has_moved or self.age > _OLDEST:
            self.inverse = np.negative  # Frees the old factors before the new ones are made.
            curvature = curvature_here()
            self.inverse, self.has_blocks = curvature.preconditioner(), curvature.has_blocks
            self.loss, self.age = loss, 0
        return secants.scaled_step(gradient, self.inverse)
