"""One variable's missing values, drawn from their predictive distribution given all the others."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.linalg import solve_triangular

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.engine.bernoulli import BERNOULLI
from oddsmith.engine.cholesky import Cholesky, cholesky
from oddsmith.engine.conditioning import weighted_gram
from oddsmith.engine.layout import Layout
from oddsmith.engine.loss import Loss
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.matrices.subarray import Subarray
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.problem import ElasticNet, Problem
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.engine.softmax import MultinomialLoss, log_softmax, with_reference
from oddsmith.engine.solvers.newton import newton
from oddsmith.engine.solvers.stopping import Stopping

DONORS = 5  # As in R's mice.
_ROUGH = Stopping(step=0.3, max_iterations=12)  # Each draw takes one more Newton step.
# Where rows times coefficients squared are more than this, steps without a Hessian come first.
_COSTLY_HESSIAN, _BY_SECANTS = 1e8, Stopping(step=0.01, max_iterations=50, final_hessian=False)
_NOTABLE_LOSS = 0.5  # That of a move of one standard error.
# Priors, in rows. The first settles repeated columns, and the second those that the known rows never show.
_SEEN_PRIOR, _UNSEEN_PRIOR = 0.1, 1.0
_INTERCEPT_RIDGE, _SLOPE_RIDGE = 0.01, 0.15  # Normal priors with standard deviations of 10 and about 2.5.
_JITTER = 1e-9  # Of a diagonal. It keeps rounding from making a matrix singular.
_TIED = 1e-10  # Of the largest score. Closer scores differ by rounding.


def _noise(factor: Cholesky, rng: np.random.Generator) -> Floats:
    """A normal draw whose covariance is the inverse of what was factorised."""
    draw = rng.standard_normal(len(factor.lower))
    return np.asarray(solve_triangular(factor.lower, draw, lower=True, trans="T", check_finite=False))


def _spreads(gram: Floats, scale: Floats) -> Floats:
    """Each column's mean square, or its usual scale's where these rows do not show it."""
    spreads = gram.diagonal() / gram[0, 0]
    return np.where(spreads > 0, spreads, scale**2)


def regression_scores(
    known: MemoryRows, gram: Floats, unknown: Matrix, scale: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Predictions for the known rows by least squares, and for the unknown ones by a draw from its posterior."""

    def sums(block: Block) -> tuple[Floats, float]:
        weighted = block.weigh(block.outcome)
        return block.matrix.transpose_matvec(weighted), float(weighted @ block.outcome)

    products, squares = known.fold(sums)
    count, spreads = gram[0, 0], _spreads(gram, scale)
    prior_rows = np.where(gram.diagonal() > 0, _SEEN_PRIOR + _JITTER * count, _UNSEEN_PRIOR)
    factor = cholesky(gram + np.diag(prior_rows * spreads))
    assert factor is not None
    best = factor.solve(products)
    residual = max(float(squares - best @ products), 0.0)
    drawn = best + np.sqrt(residual / rng.chisquare(max(count - len(best), 1.0))) * _noise(factor, rng)
    return known.by_row(lambda block: block.matrix.matvec(best)), unknown.matvec(drawn)


def _order_and_ties(scores: Floats) -> tuple[Ints, Bools]:
    """The order, and where each run of tied scores starts in it.

    Ties keep their rows' order. Left to NumPy's sort or to rounding, it would depend on the processor.
    """
    order = np.argsort(scores)
    is_first = np.diff(scores[order], prepend=-np.inf) > _TIED * np.abs(scores).max(initial=0.0)
    if not is_first.all():
        order = np.sort(np.cumsum(is_first) * len(order) + order) % len(order)
    return order, is_first


def matched_donors(scores: Floats, counts: Floats, wanted: Floats, rng: np.random.Generator) -> Ints:
    """For each wanted score, one of the DONORS individuals nearest to it in rank.

    Where more than that share a score, as when all predictors are categories, the draw of coefficients has no
    say in who is chosen. A Bayesian bootstrap within the tie then carries the uncertainty instead.
    """
    order, is_first = _order_and_ties(scores)
    scores, counts = scores[order], counts[order]
    ranks = np.concatenate([[0.0], np.cumsum(counts)])
    edges = np.append(np.flatnonzero(is_first), len(scores))
    levels, group_ranks = scores[edges[:-1]], ranks[edges]
    by_wanted = _order_and_ties(wanted)[0]  # Searching in order stays in cache.
    wanted = wanted[by_wanted]
    after = np.searchsorted(levels, wanted)
    below, above = np.maximum(after - 1, 0), np.minimum(after, len(levels) - 1)
    nearest = np.where(wanted - levels[below] <= levels[above] - wanted, below, above)
    width = min(DONORS, ranks[-1])
    rank = np.clip(group_ranks[after] - width / 2, 0, ranks[-1] - width) + width * rng.random(len(wanted))
    near = np.minimum(np.searchsorted(group_ranks, rank, side="right"), len(levels)) - 1
    groups = np.where(group_ranks[nearest + 1] - group_ranks[nearest] >= DONORS, nearest, near)
    chosen, stops = edges[groups], edges[groups + 1]
    if len(levels) < len(scores):
        mass = np.concatenate([[0.0], np.cumsum(rng.standard_gamma(counts))])
        within = mass[chosen] + rng.random(len(wanted)) * (mass[stops] - mass[chosen])
        chosen = np.clip(np.searchsorted(mass, within, side="right") - 1, chosen, stops - 1)
    donors = np.empty(len(wanted), np.intp)
    donors[by_wanted] = order[chosen]
    return donors


@dataclass(frozen=True)
class _WithoutHessian:
    """An `Objective` on which Newton's method keeps its first Hessian, and so becomes L-BFGS."""

    problem: Problem
    hessian_cost: float = 0.0

    @property
    def scale(self) -> Floats:
        return self.problem.scale

    def evaluate(self, coefficients: Floats, hessian: bool) -> Evaluation:
        return self.problem.evaluate(coefficients, False)


def _written_out(block: Block) -> Block:
    is_in_place = isinstance(block.matrix, Subarray)
    return replace(block, matrix=DenseMatrix(block.matrix.dense())) if is_in_place else block


def is_costly(donors: int, width: int, levels: int) -> bool:
    """Whether a `LevelModel`'s time goes to its Hessians."""
    return donors * (width * (levels - 1)) ** 2 > _COSTLY_HESSIAN


def _null_hessian(problem: Problem, gram: Floats) -> Floats:
    """With no slopes, every row has the same probabilities, so one Gram matrix serves each pair of levels."""
    intercepts = problem.by_equation(problem.null_start())[:, :1]
    shares = np.exp(log_softmax(with_reference(intercepts)))[1:, 0]
    return np.kron(np.diag(shares) - np.outer(shares, shares), gram) + np.diag(problem.tiled_ridge)


@dataclass(frozen=True)
class LevelModel:
    """A multinomial regression, with a weak ridge that keeps a level that is perfectly predicted finite.

    Attributes:
        fixed_gradient: The part of the gradient that comes from rows which no draw changes.
    """

    loss: Loss
    prior: ElasticNet
    coefficients: Floats
    factor: Cholesky
    fixed_gradient: Floats

    @staticmethod
    def of(
        known: MemoryRows, is_fixed: Bools, scale: Floats, levels: int, earlier: "LevelModel | None"
    ) -> "LevelModel":
        for_hessians = known.map_blocks(_written_out)
        gram = np.asarray(for_hessians.fold(weighted_gram))
        spreads = np.maximum(_spreads(gram, scale), scale**2)
        loss: Loss = MultinomialLoss(levels) if levels > 2 else BERNOULLI
        prior = ElasticNet.ridge_only(np.append(_INTERCEPT_RIDGE, _SLOPE_RIDGE * spreads[1:]))
        problem = Problem(for_hessians, Layout.of_scale(scale), loss, prior)
        point = problem.null_start() if earlier is None else earlier.coefficients
        in_place = _WithoutHessian(replace(problem, source=known))
        if levels > 2 and is_costly(*known.shape, levels):
            # An earlier model's Hessian is a worse guess: it is flat along the rows that it was sure of.
            guess = _null_hessian(problem, gram)
            point = newton(in_place, point, _BY_SECANTS, hessian=guess, rescale=True).coefficients
        solution = newton(problem, point, _ROUGH)
        point = solution.coefficients
        # The last step is taken on trust, and can put a row with a wild value far on the wrong side.
        if in_place.evaluate(point, False).loss > solution.history[-1] + _NOTABLE_LOSS:
            point = newton(in_place, point, _BY_SECANTS, hessian=solution.hessian).coefficients
        factor = cholesky(np.asarray(solution.hessian) + _JITTER * np.diag(solution.hessian.diagonal()))
        assert factor is not None
        fixed_gradient: Floats = np.zeros(problem.size)
        if is_fixed.any():
            fixed = replace(known, whole=replace(known.whole, weights=known.whole.row_weights() * is_fixed))
            fixed_gradient = loss.evaluate(fixed, point, False).gradient
        return LevelModel(loss, prior, point, factor, fixed_gradient)

    def draw(self, changing: MemoryRows, unknown: Matrix, scale: Floats, rng: np.random.Generator) -> Ints:
        """A level for each unknown row. One Newton step follows what other draws have changed since the fit."""
        problem = Problem(changing, Layout.of_scale(scale), self.loss, self.prior)
        gradient = self.fixed_gradient + problem.evaluate(self.coefficients, False).gradient
        coefficients = self.coefficients - self.factor.solve(gradient) + _noise(self.factor, rng)
        scores = with_reference(unknown.matvec(problem.by_equation(coefficients)))
        cumulative = np.exp(scores - scores.max(axis=0))
        for earlier, later in pairwise(cumulative):  # NumPy's cumsum is slow along a short axis.
            later += earlier
        return np.asarray((cumulative[:-1] < cumulative[-1] * rng.random(unknown.shape[0])).sum(axis=0))
