"""When a solver has come near enough to the optimum."""

from dataclasses import dataclass

from oddsmith.arrays import Floats
from oddsmith.engine.precision import LOSS_ROUNDING
from oddsmith.engine.problem import Problem

_ROUNDING = 1e-22  # Of the loss. A decrement below this is rounding.
QUADRATIC_REACH = 0.1  # In log-odds. Over a shorter step, no row's variance changes by more than a tenth.
# A step is trusted to leave no less than this multiple of the share that the last one left, nor less than this share.
_SHARE_MARGIN, _LEAST_SHARE = 3, 0.002
# A bound overstates the distance, so it is held to this multiple of the estimate's tolerance, and no less than this.
_PROOF_MARGIN, _LEAST_PROVEN = 10, 1e-4
_SEPARATED_LOSS = 1e-9  # Of the first. Without a penalty, a loss this small would fall for ever.


@dataclass(frozen=True)
class Stopping:
    """The tolerances and limits of a search.

    Attributes:
        step: Newton's method stops once no coefficient would move this far, in log-odds. A small step is also the
            proof that the optimum exists: under separation the decrement vanishes but the step does not.
        distance: The other methods stop at this root mean square distance from the optimum, in standard errors.
        final_hessian: Whether the Hessian at the solution is wanted, good to about `step`.
        every_hessian: Whether to form it at every step, as the textbook method does.
        in_bulk: Whether this is one of many problems. If not, a small one is solved to two more digits.
        needs_proof: Whether a method without the Hessian must bound its distance, as a mere start need not.
    """

    step: float = 2e-9
    distance: float = 1e-4
    max_iterations: int = 200
    final_hessian: bool = True
    every_hessian: bool = False
    watch_divergence: bool = False
    in_bulk: bool = False
    needs_proof: bool = True

    @property
    def proven_share(self) -> float:
        """The share of the objective below which a certificate must bound the decrement."""
        return max(_PROOF_MARGIN * self.distance, _LEAST_PROVEN) ** 2

    def enough(self, problem: Problem, loss: float) -> float:
        """The Newton decrement at which to stop. It shrinks with a small loss, and never falls below rounding."""
        return max(self.distance**2 * min(problem.size, loss), _ROUNDING * loss)

    def is_last_step(self, problem: Problem, loss: float, decrement: float, before: float) -> bool:
        """`before` is the last decrement, or 0. This step should leave about the share that the last left."""
        share = min(max(_SHARE_MARGIN * decrement / before, _LEAST_SHARE), 1.0) if before > 0 else 1.0
        return decrement * share <= self.enough(problem, loss)


def is_separated(problem: Problem, history: list[float]) -> bool:
    return problem.is_unpenalised and history[-1] <= _SEPARATED_LOSS * history[0]


def is_uphill(decrement: float, loss: float) -> bool:
    """Whether a step is no Newton step at all, as where rounding has left the Hessian indefinite."""
    return not decrement >= -LOSS_ROUNDING * loss


def is_rounding(decrement: float, loss: float) -> bool:
    return decrement <= _ROUNDING * loss and not is_uphill(decrement, loss)


def is_quadratic(problem: Problem, step: Floats, decrement: float, loss: float) -> bool:
    """Whether a quadratic holds over this step, so that its decrement is the distance left.

    One wild value can supply all the curvature of its column and lose it again a short way on.
    """
    return is_rounding(decrement, loss) or problem.longest_log_odds(step) < QUADRATIC_REACH
