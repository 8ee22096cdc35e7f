"""The exact conditional likelihood of matched sets: that of which rows are the cases, given how many are.

With one case it is a softmax over the set. With m, it is the rows' own likelihood over the probability that they
hold m cases, which is a Fourier coefficient of the product of their generating functions. That makes it a mixture
over a few imaginary intercepts, exact to rounding, in time that grows only with the rows.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.engine.bernoulli import bernoulli
from oddsmith.engine.grouped_rows import Runs, centred_scores, group_modes, score_covariance
from oddsmith.engine.loss import OneEquationLoss
from oddsmith.engine.matrices.group_sums import group_sums
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.rows import Block, Rows

# A term smaller than exp(-this) beside 1 is below rounding.
_NEGLIGIBLE = 41.0
# Any intercept gives the same likelihood. This near the likeliest, the number of cases is never improbable.
_NEAR_MODE = 0.3
_SAFE_EXPONENT = 30.0  # Within this, taking off each set's highest would save few digits.


@dataclass(frozen=True)
class ConditionalLoss(OneEquationLoss):
    """On `GroupedRows`, whose every set has both outcomes. The weight of a set is that of each of its rows."""

    def evaluate(self, rows: Rows, coefficients: Floats, hessian: bool) -> Evaluation:
        return Evaluation(*rows.fold(partial(_block_sums, coefficients, hessian)))

    def hessian_cost(self, rows: Rows) -> float:
        return 1 + rows.gram_cost

    def row_terms(self, coefficients: Floats, block: Block) -> tuple[Floats, Floats]:
        """A set's loss is divided equally among its rows."""
        runs = Runs.of(block.groups)
        terms = _set_terms(block.linear_predictor(coefficients), block, runs)
        return runs.by_row(terms.losses / runs.sizes), terms.residuals[None]


class _SetTerms(NamedTuple):
    """Each set's loss and each row's p - y. A mixture also has its (nodes, sets) shares and (nodes, rows) p - y."""

    losses: Floats
    residuals: Floats
    shares: Any = None
    node_residuals: Any = None


def informative_rows(outcome: Floats | Ints, sets: Ints) -> Bools:
    """Whether each row's set, coded from 0, has both a case and a control."""
    cases, sizes = np.bincount(sets, outcome), np.bincount(sets)
    return np.asarray(((cases > 0) & (cases < sizes))[sets])


def log_shares_in_set(log_odds: Floats, runs: Runs) -> Floats:
    """The log probability that each row is the case, were there one in its set."""
    is_safe = np.abs(log_odds).max() < _SAFE_EXPONENT
    shifted = log_odds if is_safe else log_odds - runs.by_row(np.maximum.reduceat(log_odds, runs.starts))
    return np.asarray(shifted - runs.by_row(np.log(runs.sums(np.exp(shifted)))))


def _set_terms(log_odds: Floats, block: Block, runs: Runs) -> _SetTerms:
    outcome = block.outcome
    if outcome.sum() > len(runs):
        return _mixture_terms(log_odds, replace(block, weights=None), runs)
    logs, cases = log_shares_in_set(log_odds, runs), np.flatnonzero(outcome > 0)
    residuals = np.exp(logs)
    residuals[cases] = 0.0
    residuals[cases] = -runs.sums(residuals)  # Which keeps its digits where the case is all but certain.
    return _SetTerms(-logs[cases], residuals)


def _mixture_terms(log_odds: Floats, block: Block, runs: Runs) -> _SetTerms:
    outcome, cases = block.outcome, runs.sums(block.outcome)
    log_odds = log_odds + runs.by_row(np.log(cases / (runs.sizes - cases)) - runs.sums(log_odds) / runs.sizes)
    log_odds += runs.by_row(group_modes(log_odds, block, runs, _NEAR_MODE, prior=0.0)[0])
    events, non_events = expit(log_odds), expit(-log_odds)
    angles, weights = _fourier_nodes(runs.sums(events * non_events), np.maximum(cases, runs.sizes - cases))
    turned = events * runs.by_row(np.exp(1j * angles))
    factors = non_events + turned
    terms = weights * np.multiply.reduceat(factors, runs.starts, axis=1) * np.exp(-1j * angles * cases)
    chances = terms.real.sum(axis=0)
    shares, node_residuals = terms / chances, np.where(outcome > 0, -non_events, turned) / factors
    residuals = (runs.by_row(shares) * node_residuals).real.sum(axis=0)
    losses = runs.sums(bernoulli(log_odds, outcome).loss) + np.log(chances)
    return _SetTerms(losses, residuals, shares, node_residuals)


def _fourier_nodes(variances: Floats, farthest: Floats) -> tuple[Floats, Floats]:
    """(nodes, sets) angles and weights, for counts of these variances that cannot be further off than `farthest`.

    N angles confuse a count with those N away, which Bernstein's inequality rules out. An odd N misses the angle
    at which a factor can be zero. Each node also stands for its conjugate, and those too small to matter are left out.
    """
    reach = _NEGLIGIBLE / 3 + np.sqrt(_NEGLIGIBLE**2 / 9 + 2 * _NEGLIGIBLE * variances)
    reach += 2 * _NEAR_MODE * np.sqrt(variances)
    counts = 2 * np.ceil(np.minimum(reach, farthest) / 2) + 1
    widest = np.arccos(1 - _NEGLIGIBLE / np.maximum(variances, _NEGLIGIBLE / 2))
    needed = np.floor(widest * counts / (2 * np.pi))
    places = np.arange(needed.max() + 1)[:, None]
    is_needed = places <= needed
    return 2 * np.pi * places * is_needed / counts, np.where(places > 0, 2.0, 1.0) * is_needed / counts


def _block_sums(coefficients: Floats, hessian: bool, block: Block) -> tuple[float, Floats, Floats | None]:
    matrix, runs = block.matrix, Runs.of(block.groups)
    terms = _set_terms(block.linear_predictor(coefficients), block, runs)
    weights = np.ones(len(runs)) if block.weights is None else block.weights[runs.starts]
    loss, gradient = (
        float((terms.losses * weights).sum()),
        matrix.transpose_matvec(block.weigh(terms.residuals)),
    )
    if not hessian:
        return loss, gradient, None
    if terms.shares is None:
        chances = np.maximum(terms.residuals + block.outcome, 0.0)
        means = group_sums(matrix, runs.members, len(runs), chances[None])
        return loss, gradient, matrix.gram(block.weigh(chances)) - score_covariance(means, weights[None])
    shares, residuals = terms.shares * weights, terms.node_residuals
    variances = (runs.by_row(shares) * residuals * (1 - 2 * block.outcome - residuals)).real.sum(axis=0)
    curvature = matrix.gram(np.maximum(variances, 0.0))
    if variances.min() < 0:
        curvature -= matrix.gram(np.maximum(-variances, 0.0))
    scores = centred_scores(matrix, runs, residuals, terms.residuals)
    # The mixture is the likelihood's denominator, so here the covariance adds.
    return loss, gradient, curvature + score_covariance(scores, shares)
