"""Safeguarded Newton's method, which reuses a Hessian with secant corrections while that is the cheaper way."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.cholesky import Cholesky, cholesky
from oddsmith.engine.objective import Objective
from oddsmith.engine.solvers.line_search import ROUNDING, Secants, line_search
from oddsmith.errors import ConvergenceError
from oddsmith.threads import single_threaded_blas

Status: TypeAlias = Literal["converged", "diverging", "stalled"]

# In log-odds, beyond doubling the coefficients. A flat tail would otherwise send Newton's step anywhere.
_LONGEST_STEP = 30.0


@dataclass(frozen=True)
class Stopping:
    """Stop once the Newton decrement is negligible and no coefficient would move `tolerance` log-odds.

    A small step is also the proof that the optimum exists: under separation the decrement vanishes but the
    step does not. `final_hessian` asks for the Hessian at the solution, good to about `tolerance`.
    """

    tolerance: float = 2e-9
    final_hessian: bool = True
    watch_divergence: bool = False
    most_iterations: int = 200


@dataclass(frozen=True)
class Solution:
    coefficients: Floats
    loss: float
    hessian: Floats
    status: Status
    history: list[float]

    def require_convergence(self) -> "Solution":
        if self.status != "converged":
            raise ConvergenceError(
                f"The fit did not converge in {len(self.history) - 1} iterations. Look for wildly large values "
                'or nearly duplicate columns, or pass penalty="ridge" (--penalty ridge).'
            )
        return self


@dataclass(frozen=True)
class _Curvature:
    hessian: Floats
    factor: Cholesky
    singular: bool

    @staticmethod
    def of(hessian: Floats, scale: Floats) -> "_Curvature":
        factor, damping = cholesky(hessian), 1e-12
        singular = factor is None
        while factor is None:
            # Damping only steers the step; a damped Hessian never counts as converged.
            factor = cholesky(hessian + damping * np.diag(np.abs(hessian.diagonal()) + scale**2))
            damping *= 100
        return _Curvature(hessian, factor, singular)


def newton(
    objective: Objective,
    start: Floats,
    stopping: Stopping = Stopping(),
    *,
    hessian: Floats | None = None,
    exact_hessian: bool = True,
) -> Solution:
    """Minimise from `start`. `hessian` is a guess to begin with, as from a subsample or an earlier fit.

    With `exact_hessian=False` the objective's Hessian is only a preconditioner, and secant corrections are
    kept when it is renewed.
    """
    if not len(start):
        loss = objective.evaluate(start, False).loss
        return Solution(start, loss, np.empty((0, 0)), "converged", [loss])
    with single_threaded_blas():
        return _iterate(objective, start, stopping, hessian, exact_hessian)


def _iterate(
    objective: Objective, point: Floats, stopping: Stopping, guess: Floats | None, exact: bool
) -> Solution:
    scale = objective.scale
    here = objective.evaluate(point, guess is None or not exact)
    first = guess if here.hessian is None else here.hessian
    if first is None or not (np.isfinite(first).all() and math.isfinite(here.loss)):
        return Solution(point, here.loss, np.eye(len(point)), "stalled", [here.loss])
    curvature, history, last_size = _Curvature.of(first, scale), [here.loss], math.inf
    secants = Secants()
    status: Status = "stalled"
    for _ in range(stopping.most_iterations):
        step = secants.step(here.gradient, curvature.factor.solve)
        size, decrement = float(np.abs(step * scale).max()), -float(step @ here.gradient)
        fresh, rate = here.hessian is not None, size / last_size
        if _negligible(size, decrement, rate, here.loss, stopping.tolerance) and not curvature.singular:
            if fresh or not stopping.final_hessian:
                return Solution(
                    point + step, here.loss - decrement / 2, curvature.hessian, "converged", history
                )
            renew = True
        elif stopping.watch_divergence and fresh and (curvature.singular or _runs_off(size, decrement, rate)):
            status = "diverging"
            break
        else:
            renew = curvature.singular or _worth_renewing(size, rate, fresh, objective.hessian_cost, stopping)
        share = min(1.0, (_LONGEST_STEP + float(np.abs(point * scale).max())) / max(size, 1.0))
        found = line_search(objective, point, here.loss, share * step, -share * decrement, renew)
        if found is None:
            break
        step, there = found
        secants.learn(step, there.gradient - here.gradient)
        if there.hessian is not None:
            curvature = _Curvature.of(there.hessian, scale)
            # An inexact Hessian needs its corrections only once it, and not the distance, limits the rate.
            secants = secants if not exact and size < 0.5 and rate > 3 * last_size else Secants()
        point, here, last_size = point + step, there, max(size, 1e-300)
        history.append(here.loss)
    return Solution(point, here.loss, curvature.hessian, status, history)


def _negligible(size: float, decrement: float, rate: float, loss: float, tolerance: float) -> bool:
    if size <= tolerance:
        return decrement <= max(ROUNDING, tolerance**2 * abs(loss))
    # Along a weakly determined direction, rounding in the gradient keeps the step from shrinking further.
    return size < 1e-4 and rate > 0.9 and decrement < 1e-12


def _runs_off(size: float, decrement: float, rate: float) -> bool:
    """Long steps that gain nothing are the mark of an optimum at infinity."""
    return rate > 0.5 and ((decrement < 1e-2 and size > 0.5) or (decrement < 1e-7 and size > 1e-6))


def _worth_renewing(size: float, rate: float, fresh: bool, cost: float, stopping: Stopping) -> bool:
    """Whether the next evaluation should form the Hessian."""
    if cost < 0.5:
        # Always, unless the next evaluation cannot be the last and this Hessian will serve it as well.
        return not (fresh and size < 1 and size**3 < stopping.tolerance < size**2 / 10)
    if fresh and size > 0.3:
        return True
    # A Hessian formed one step back is wrong by about that step. Before any step, guess.
    rate = size if fresh else rate or 0.05
    # A final Hessian formed one step too soon is wasted, so the dearer it is, the surer the guess must be.
    if size * rate * (1 + cost) <= stopping.tolerance:
        return stopping.final_hessian
    if rate > 0.5:
        return True
    passes_left = math.log(stopping.tolerance / size) / math.log(rate)
    return not fresh and size < 0.3 and passes_left > cost + 2.5
