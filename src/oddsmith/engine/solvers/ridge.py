"""Preconditioned L-BFGS for a ridge on rows in memory, with each step's length found on the rows' log-odds.

Once a direction's log-odds are known, the objective along it takes no pass over the matrix. So every step is all but
the best along its line, which spares Newton's method a third of its steps and L-BFGS its failed ones.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine import kernels
from oddsmith.engine.bernoulli import bernoulli
from oddsmith.engine.matrices.sparse import SparseMatrix
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.precision import LOSS_ROUNDING, TINY
from oddsmith.engine.problem import Problem, require_finite_sums
from oddsmith.engine.route import use_kernels
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.engine.softmax import softmax_terms, with_first, with_reference
from oddsmith.engine.solvers import costs
from oddsmith.engine.solvers.certificate import quick_excess
from oddsmith.engine.solvers.curvature import Curvature, matvec, transpose_matvec
from oddsmith.engine.solvers.ladder import Ladder
from oddsmith.engine.solvers.line_search import Secants, longest
from oddsmith.engine.solvers.schedule import Schedule, suits_schedule
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import QUADRATIC_REACH, Stopping, is_rounding
from oddsmith.threads import map_threaded

_FLAT_ENOUGH = 0.4  # Of the slope at the start of a line: Wolfe's strong condition.
_MOST_TRIES, _MOST_GROWTH = 50, 4  # Along one line, and from one try to the next.
_LEAST_EXTRA_STEPS = 5  # For a proof, a search runs as long again as it has, and these few steps more.
# Secants are kept while reading them costs less than this share of the products, within these limits.
_SECANT_SHARE, _FEWEST_SECANTS, _MOST_SECANTS = 0.5, 3, 12
_MOST_UNCACHED_SECANTS = 6
# Log-odds: so many repay threads, and the arrays of one part stay in cache.
_LEAST_THREADED_TERMS, _PART_TERMS = 100_000, 50_000
# Nanoseconds. One class's products must take so long to repay the calls that spare them.
_LEAST_SPARED = 50_000


class RowTerms(NamedTuple):
    """At some log-odds. The arrays have a row for each equation, and all but the first two are weighted."""

    log_odds: Floats
    probabilities: Floats
    loss: float
    residuals: Floats
    variances: Floats

    @staticmethod
    def at(log_odds: Floats, block: Block) -> "RowTerms":
        if log_odds.size < _LEAST_THREADED_TERMS:
            return RowTerms._of_part(log_odds, block)
        probabilities, residuals, variances = np.empty((3, *log_odds.shape))
        is_sparse_binary = len(log_odds) == 1 and isinstance(block.matrix, SparseMatrix)
        is_compiled = is_sparse_binary and use_kernels("sparse", rows=len(block))
        step = max(1, _PART_TERMS // len(log_odds))

        def fill(first: int) -> float:
            rows = slice(first, first + step)
            if not is_compiled:
                part = RowTerms._of_part(log_odds[:, rows], block[rows])
                _, probabilities[:, rows], loss, residuals[:, rows], variances[:, rows] = part
                return loss
            some, spare = block[rows], probabilities[0, rows]
            terms = spare, residuals[0, rows], variances[0, rows]
            kernels.sweep.weighted_terms(log_odds[0, rows], some.outcome, np.ones(len(some)), *terms)
            loss = float(some.weigh(spare).sum())
            np.add(residuals[0, rows], some.outcome, out=spare)
            if some.weights is not None:
                residuals[0, rows] *= some.weights
                variances[0, rows] *= some.weights
            return loss

        loss = sum(map_threaded(fill, range(0, len(block), step)))
        return RowTerms(log_odds, probabilities, loss, residuals, variances)

    @staticmethod
    def _of_part(log_odds: Floats, block: Block) -> "RowTerms":
        if len(log_odds) == 1:
            losses, residuals, variances = bernoulli(log_odds, block.outcome)
            probabilities: Floats = residuals + block.outcome
        else:
            losses, probabilities, residuals = softmax_terms(log_odds, block.outcome)
            variances = probabilities * (1 - probabilities)
        loss = float(block.weigh(losses).sum())
        return RowTerms(log_odds, probabilities, loss, block.weigh(residuals), block.weigh(variances))

    def bend(self, change: Floats, block: Block) -> float:
        """The loss's second derivative along this change in the log-odds."""
        if len(change) == 1:
            return float(np.vdot(self.variances * change, change))
        spread = change - np.einsum("kn,kn->n", self.probabilities, change)
        return float(np.vdot(block.weigh(self.probabilities * spread), spread))


class _Ray(NamedTuple):
    """A direction's change in the log-odds, and the penalty along it, which is a parabola."""

    change: Floats
    penalty_slope: float
    penalty_bend: float

    def minimum(
        self, start: RowTerms, block: Block, slope: float, length: float
    ) -> tuple[float, RowTerms] | None:
        """Newton's method in one dimension from `length`, within what is known to hold the minimum."""
        short, long = 0.0, math.inf
        for _ in range(_MOST_TRIES):
            there = RowTerms.at(start.log_odds + length * self.change, block)
            rise = there.loss - start.loss + length * (self.penalty_slope + length * self.penalty_bend / 2)
            left = (
                float(np.vdot(there.residuals, self.change)) + self.penalty_slope + length * self.penalty_bend
            )
            if abs(left) <= -_FLAT_ENOUGH * slope and rise <= LOSS_ROUNDING * max(1.0, start.loss):
                return length, there
            short, long = (length, long) if left < 0 else (short, length)
            guess = length - left / max(there.bend(self.change, block) + self.penalty_bend, TINY)
            guess = min(guess, _MOST_GROWTH * length)
            length = guess if short < guess < long else short + (min(long, 2 * length) - short) / _MOST_GROWTH
        return None


class _Products(NamedTuple):
    """The two products. With `against_first`, the first class is the reference, which changes no probability."""

    rows: MemoryRows
    equations: int
    against_first: bool

    @staticmethod
    def of(rows: MemoryRows, equations: int) -> "_Products":
        is_dear = costs.both_products(rows.whole.matrix, equations) > _LEAST_SPARED * equations
        return _Products(rows, equations, equations > 1 and is_dear)

    def log_odds(self, coefficients: Floats) -> Floats:
        by_class = coefficients.reshape(self.equations, -1)
        if self.against_first:
            return with_reference(matvec(self.rows, by_class[1:] - by_class[0]))
        return matvec(self.rows, by_class)

    def gradient(self, residuals: Floats) -> Floats:
        if self.against_first:
            return with_first(transpose_matvec(self.rows, residuals[1:]), 0).ravel()
        return transpose_matvec(self.rows, residuals).ravel()


def ridge_search(problem: Problem, point: Floats, stopping: Stopping) -> Solution:
    """Every slope must have a ridge, which is what proves the result. Failing that it is "unproven"."""
    rows = problem.rows
    assert isinstance(rows, MemoryRows)
    block, ridge = rows.whole, problem.tiled_ridge
    ladder, secants = Ladder(problem, block.matrix), Secants()
    schedule = Schedule() if suits_schedule(problem, block.matrix) else None
    products, by_class = _Products.of(rows, problem.equations), problem.by_equation(point)
    has_slopes = by_class[:, 1:].any()
    log_odds = products.log_odds(point) if has_slopes else by_class[:, :1].repeat(len(block), axis=1)
    terms = RowTerms.at(log_odds if block.offset is None else log_odds + block.offset, block)
    affordable = (
        _SECANT_SHARE * costs.both_products(block.matrix, problem.equations) / (costs.SECANT * len(point))
    )
    remembered = min(max(int(affordable), _FEWEST_SECANTS), _MOST_SECANTS)
    if not costs.is_cached(block.matrix) and not schedule:  # The rows push the secants out of cache.
        remembered = min(remembered, _MOST_UNCACHED_SECANTS)
    history: list[float] = []
    step = gradient = point
    decrement, arrival = 0.0, 0
    while True:
        pull, last_gradient = ridge * point, gradient
        gradient = products.gradient(terms.residuals)
        gradient += pull
        if not problem.intercept:
            gradient[:: problem.width] = 0.0
        loss = terms.loss + float(pull.dot(point)) / 2
        if history:
            secants.learn(step, gradient - last_gradient)
            del secants.pairs[:-remembered]
        else:
            require_finite_sums(gradient, point)
        history.append(loss)
        curvature_here = partial(Curvature, problem, rows, terms.probabilities, terms.variances)
        if arrival:
            here = Evaluation(loss, gradient, None)
            if (
                not stopping.needs_proof
                or quick_excess(problem, stopping, point, here, curvature_here()) <= 1
            ):
                return Solution.at(point, history, "converged")
        if len(history) > stopping.max_iterations or (
            arrival and len(history) > 2 * arrival + _LEAST_EXTRA_STEPS
        ):
            break
        if schedule:
            direction = schedule.direction(gradient, loss, secants, curvature_here)
        else:
            direction = ladder.direction(gradient, stopping.enough(problem, loss), secants, curvature_here())
        change = products.log_odds(direction)
        line = _Ray(change, float(pull.dot(direction)), float((ridge * direction).dot(direction)))
        slope, bend = float(gradient.dot(direction)), terms.bend(change, block) + line.penalty_bend
        length = -slope / bend if slope < 0 < bend else 0.0
        # Where a step takes no time, none is saved on the strength of the last one's progress.
        decrement, before = -slope * length, 0.0 if ladder.is_free and not schedule else decrement
        reach = longest(change if block.weights is None else change * (block.weights > 0))
        is_quadratic = length * reach < QUADRATIC_REACH / min(2, len(change))
        may_be_last = is_quadratic or is_rounding(decrement, loss)
        if not arrival and may_be_last and stopping.is_last_step(problem, loss, decrement, before):
            arrival = len(history)
        if is_quadratic:
            terms = RowTerms.at(terms.log_odds + length * change, block)
        elif move := line.minimum(terms, block, slope, length):
            length, terms = move
        else:
            break
        ladder.note_step(length * reach, decrement)
        step = np.multiply(direction, length, out=direction)
        point = point + step
    return Solution.at(point, history, "unproven" if arrival else "stalled")
