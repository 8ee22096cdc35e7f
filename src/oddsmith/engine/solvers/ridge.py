"""Preconditioned L-BFGS for a ridge on rows in memory, with each step's length found on the rows' log-odds.

Once a direction's log-odds are known, the objective along it takes no pass over the matrix. So every step is all but
the best along its line, which spares Newton's method a third of its steps and L-BFGS its failed ones.
"""

import math
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.bernoulli import bernoulli
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.precision import LOSS_ROUNDING, TINY
from oddsmith.engine.problem import Problem, require_finite_sums
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.engine.softmax import softmax_terms
from oddsmith.engine.solvers import costs
from oddsmith.engine.solvers.certificate import quick_excess
from oddsmith.engine.solvers.curvature import Curvature, matvec, transpose_matvec
from oddsmith.engine.solvers.ladder import Ladder
from oddsmith.engine.solvers.line_search import Secants, longest
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import QUADRATIC_REACH, Stopping, is_rounding

_FLAT_ENOUGH = 0.4  # Of the slope at the start of a line: Wolfe's strong condition.
_MOST_TRIES, _MOST_GROWTH = 50, 4  # Along one line, and from one try to the next.
_LEAST_EXTRA_STEPS = 5  # For a proof, a search runs as long again as it has, and these few steps more.
# Secants are kept while reading them costs less than this share of the products, within these limits.
_SECANT_SHARE, _FEWEST_SECANTS, _MOST_SECANTS = 0.5, 3, 12


class RowTerms(NamedTuple):
    """At some log-odds. The arrays have a row for each equation, and all but the first two are weighted."""

    log_odds: Floats
    probabilities: Floats
    loss: float
    residuals: Floats
    variances: Floats

    @staticmethod
    def at(log_odds: Floats, block: Block) -> "RowTerms":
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


def ridge_search(problem: Problem, point: Floats, stopping: Stopping) -> Solution:
    """Every slope must have a ridge, which is what proves the result. Failing that it is "unproven"."""
    rows = problem.rows
    assert isinstance(rows, MemoryRows)
    block, ridge = rows.whole, problem.tiled_ridge
    ladder, secants = Ladder(problem, block.matrix), Secants()
    log_odds = matvec(rows, problem.by_equation(point))
    terms = RowTerms.at(log_odds if block.offset is None else log_odds + block.offset, block)
    affordable = (
        _SECANT_SHARE * costs.both_products(block.matrix, problem.equations) / (costs.SECANT * len(point))
    )
    remembered = min(max(int(affordable), _FEWEST_SECANTS), _MOST_SECANTS)
    history: list[float] = []
    step = gradient = point
    decrement, arrival = 0.0, 0
    while True:
        pull, last_gradient = ridge * point, gradient
        gradient = transpose_matvec(rows, terms.residuals).ravel()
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
        curvature, enough = (
            Curvature(problem, rows, terms.probabilities, terms.variances),
            stopping.enough(problem, loss),
        )
        if arrival:
            here = Evaluation(loss, gradient, None)
            if not stopping.needs_proof or quick_excess(problem, stopping, point, here, curvature) <= 1:
                return Solution.at(point, history, "converged")
        if len(history) > stopping.max_iterations or (
            arrival and len(history) > 2 * arrival + _LEAST_EXTRA_STEPS
        ):
            break
        was_diagonal = bool(ladder.rungs) and ladder.is_diagonal
        if ladder.update(curvature, enough) and not (was_diagonal and ladder.is_diagonal):
            secants.pairs.clear()
        # Only a diagonal is far enough out of scale to repay the further solve that measures it.
        direction = (secants.scaled_step if ladder.is_diagonal else secants.step)(gradient, ladder.inverse)
        change = matvec(rows, problem.by_equation(direction))
        line = _Ray(change, float(pull.dot(direction)), float((ridge * direction).dot(direction)))
        slope, bend = float(gradient.dot(direction)), terms.bend(change, block) + line.penalty_bend
        length = -slope / bend if slope < 0 < bend else 0.0
        # Where a step takes no time, none is saved on the strength of the last one's progress.
        decrement, before = -slope * length, 0.0 if ladder.is_free else decrement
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
