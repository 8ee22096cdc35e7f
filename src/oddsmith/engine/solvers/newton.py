"""Safeguarded Newton's method, which reuses a Hessian with secant corrections while that is the cheaper way."""

import math
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.cholesky import Factorisation, cholesky
from oddsmith.engine.objective import CHEAP_HESSIAN, Objective
from oddsmith.engine.precision import LOSS_ROUNDING, TINY
from oddsmith.engine.solvers.line_search import Secants, line_search
from oddsmith.engine.solvers.solution import Solution, SolverStatus
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.engine.symmetric import Symmetric, is_finite, plus_diagonal
from oddsmith.threads import single_threaded_blas

_LONGEST_STEP = 30.0  # Beyond doubling the coefficients. A flat tail would otherwise send the step anywhere.
_FIRST_DAMPING, _DAMPING_GROWTH = 1e-12, 100  # From just above rounding, in few factorisations.
_FAR_SIZE = 0.3  # Over a longer step the rows' variances change by a third, and the Hessian with them.
_SLOW_RATE = 0.5  # Near an optimum that exists, Newton's steps shrink much faster than this.
_GUESSED_RATE = 0.05  # That of a Hessian from a sample or an earlier fit, before any step has shown it.
_PASSES_WHEN_FRESH = 2.5  # What is still to do after a new Hessian.
_SURE_MARGIN = 10  # A step leaves about its square, give or take this factor.
# Along a weakly determined direction, rounding in the gradient keeps a step that gains nothing from shrinking.
_NOISE_SIZE, _NOISE_RATE, _NOISE_DECREMENT = 1e-4, 0.9, 1e-12
# Rounding in a loss that holds the determinant of a nearly singular matrix. It cannot judge a step that gains less.
_LOSS_NOISE = 1e-7
_STUCK_SHARE = 1e-5  # A step that such rounding cuts to this share leaves the next one the same.
# Steps above a size that gain less than its decrement are the mark of an optimum at infinity.
_RUNAWAY_SIZES_AND_DECREMENTS = ((0.5, 1e-2), (1e-6, 1e-7))


class _Progress(NamedTuple):
    """What the next step says about the search."""

    size: float  # The longest move of any coefficient, in log-odds.
    rate: float  # That over the size of the last step, or 0 at first.
    decrement: float  # Twice the gain that the step promises.
    is_fresh: bool  # Whether the Hessian was formed at this very point.


def _factorise(hessian: Symmetric, scale: Floats) -> tuple[Factorisation, bool]:
    """A factor, and whether it needed damping. That only steers the step, and never counts as converged."""
    factor = cholesky(hessian)
    is_singular = factor is None
    damping = _FIRST_DAMPING
    while factor is None:
        factor = cholesky(plus_diagonal(hessian, damping * (np.abs(hessian.diagonal()) + scale**2)))
        damping *= _DAMPING_GROWTH
    return factor, is_singular


def newton(
    objective: Objective,
    start: Floats,
    stopping: Stopping = Stopping(),  # noqa: B008
    *,
    hessian: Symmetric | None = None,
    exact_hessian: bool = True,
    rescale: bool = False,
) -> Solution:
    """Minimise from `start`. `hessian` is a guess to begin with, as from a subsample or an earlier fit.

    With `exact_hessian=False` the objective's Hessian is only a preconditioner, and secant corrections are
    kept when it is renewed. With `rescale` it is also scaled to agree with the last secant.
    """
    if not len(start):
        return Solution.at(start, [objective.evaluate(start, False).loss], "converged")
    with single_threaded_blas():
        return _iterate(objective, start, stopping, hessian, exact_hessian, rescale)


def _iterate(
    objective: Objective,
    point: Floats,
    stopping: Stopping,
    guess: Symmetric | None,
    exact: bool,
    rescale: bool,
) -> Solution:
    scale = objective.scale
    cost = 0.0 if stopping.every_hessian else objective.hessian_cost
    here = objective.evaluate(point, guess is None or not exact)
    hessian = guess if here.hessian is None else here.hessian
    if hessian is None or not (is_finite(hessian) and math.isfinite(here.loss)):
        return Solution(point, here.loss, "stalled", [here.loss], np.eye(len(point)))
    factor, is_singular = _factorise(hessian, scale)
    history, last_size = [here.loss], math.inf
    secants = Secants()
    status: SolverStatus = "stalled"
    for _ in range(stopping.max_iterations):
        step = (secants.scaled_step if rescale else secants.step)(here.gradient, factor.solve)
        # Where the loss is all but straight, the secants are rounding, and may lead uphill or overflow.
        if secants.pairs and not (np.isfinite(step).all() and step @ here.gradient <= 0):
            secants, step = Secants(), factor.solve(-here.gradient)
        size, decrement = float(np.abs(step * scale).max()), -float(step @ here.gradient)
        progress = _Progress(size, size / last_size, decrement, is_fresh=here.hessian is not None)
        has_arrived = not is_singular and _is_negligible(progress, here.loss, stopping.step)
        if has_arrived and (progress.is_fresh or not stopping.final_hessian):
            return Solution(point + step, here.loss - decrement / 2, "converged", history, hessian)
        if stopping.watch_divergence and progress.is_fresh and (is_singular or _runs_off(progress)):
            status = "diverging"
            break
        renew = has_arrived or is_singular or _is_worth_renewing(progress, cost, stopping)
        share = min(1.0, (_LONGEST_STEP + float(np.abs(point * scale).max())) / max(size, 1.0))
        leeway = _LOSS_NOISE if decrement < _LOSS_NOISE and size < _FAR_SIZE else 0.0
        move = line_search(objective, point, here.loss + leeway, share * step, -share * decrement, renew)
        if move is None:
            break
        step, there = move
        if decrement < _LOSS_NOISE and float(np.abs(step * scale).max()) < _STUCK_SHARE * size:
            break
        secants.learn(step, there.gradient - here.gradient)
        if there.hessian is not None:
            hessian = there.hessian
            factor, is_singular = _factorise(hessian, scale)
            if exact or len(history) == 1:  # The first step tells of the start, not of the optimum.
                secants = Secants()
        point, here, last_size = point + step, there, max(size, TINY)
        history.append(here.loss)
    return Solution(point, here.loss, status, history, hessian)


def _is_negligible(progress: _Progress, loss: float, tolerance: float) -> bool:
    size, rate, decrement, _ = progress
    if size <= tolerance:
        return decrement <= max(LOSS_ROUNDING, tolerance**2 * abs(loss))
    return size < _NOISE_SIZE and rate > _NOISE_RATE and decrement < _NOISE_DECREMENT


def _runs_off(progress: _Progress) -> bool:
    return progress.rate > _SLOW_RATE and any(
        progress.size > size and progress.decrement < gain for size, gain in _RUNAWAY_SIZES_AND_DECREMENTS
    )


def _is_worth_renewing(progress: _Progress, cost: float, stopping: Stopping) -> bool:
    """Whether the next evaluation should form the Hessian."""
    size, rate, _, is_fresh = progress
    if cost < CHEAP_HESSIAN:
        # Always, unless the next evaluation cannot be the last and this Hessian will serve it as well.
        return not (is_fresh and size < 1 and size**3 < stopping.step < size**2 / _SURE_MARGIN)
    if is_fresh and size > _FAR_SIZE:
        return True
    # A Hessian formed one step back is wrong by about that step.
    rate = size if is_fresh else rate or _GUESSED_RATE
    # A final Hessian formed one step too soon is wasted, so the dearer it is, the surer the guess must be.
    if size * rate * (1 + cost) <= stopping.step:
        return stopping.final_hessian
    if rate > _SLOW_RATE:
        return True
    passes_left = math.log(stopping.step / size) / math.log(rate)
    return not is_fresh and size < _FAR_SIZE and passes_left > cost + _PASSES_WHEN_FRESH
