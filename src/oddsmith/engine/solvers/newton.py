"""Safeguarded Newton's method, which reuses a Hessian with secant corrections while that is the cheaper way."""

import math
from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.cholesky import Cholesky, cholesky
from oddsmith.engine.objective import Objective
from oddsmith.engine.solvers.line_search import ROUNDING, Secants, line_search
from oddsmith.engine.solvers.solution import Solution, SolverStatus
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.threads import single_threaded_blas

# In log-odds, beyond doubling the coefficients. A flat tail would otherwise send Newton's step anywhere.
_LONGEST_STEP = 30.0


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
    stopping: Stopping = Stopping(),  # noqa: B008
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
        return Solution.after([loss], start, converged=True)
    with single_threaded_blas():
        return _iterate(objective, start, stopping, hessian, exact_hessian)


def _iterate(
    objective: Objective, point: Floats, stopping: Stopping, guess: Floats | None, exact: bool
) -> Solution:
    scale = objective.scale
    cost = 0.0 if stopping.every_hessian else objective.hessian_cost
    here = objective.evaluate(point, guess is None or not exact)
    first = guess if here.hessian is None else here.hessian
    if first is None or not (np.isfinite(first).all() and math.isfinite(here.loss)):
        return Solution(point, here.loss, "stalled", [here.loss], np.eye(len(point)))
    curvature, history, last_size = _Curvature.of(first, scale), [here.loss], math.inf
    secants = Secants()
    status: SolverStatus = "stalled"
    for _ in range(stopping.max_iterations):
        step = secants.step(here.gradient, curvature.factor.solve)
        size, decrement = float(np.abs(step * scale).max()), -float(step @ here.gradient)
        fresh, rate = here.hessian is not None, size / last_size
        if _negligible(size, decrement, rate, here.loss, stopping.step) and not curvature.singular:
            if fresh or not stopping.final_hessian:
                return Solution(
                    point + step, here.loss - decrement / 2, "converged", history, curvature.hessian
                )
            renew = True
        elif stopping.watch_divergence and fresh and (curvature.singular or _runs_off(size, decrement, rate)):
            status = "diverging"
            break
        else:
            renew = curvature.singular or _worth_renewing(size, rate, fresh, cost, stopping)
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
    return Solution(point, here.loss, status, history, curvature.hessian)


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
        return not (fresh and size < 1 and size**3 < stopping.step < size**2 / 10)
    if fresh and size > 0.3:
        return True
    # A Hessian formed one step back is wrong by about that step. Before any step, guess.
    rate = size if fresh else rate or 0.05
    # A final Hessian formed one step too soon is wasted, so the dearer it is, the surer the guess must be.
    if size * rate * (1 + cost) <= stopping.step:
        return stopping.final_hessian
    if rate > 0.5:
        return True
    passes_left = math.log(stopping.step / size) / math.log(rate)
    return not fresh and size < 0.3 and passes_left > cost + 2.5
