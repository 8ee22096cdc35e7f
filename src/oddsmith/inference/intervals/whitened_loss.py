"""The loss that profiles are searched on, with the work that they may take."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from oddsmith.arrays import Floats
from oddsmith.engine.bernoulli import BERNOULLI, bernoulli
from oddsmith.engine.cholesky import LevelsFirst, cholesky
from oddsmith.engine.firth import evaluation_work, likelihood_work, with_pseudo_counts
from oddsmith.engine.loss import Loss
from oddsmith.engine.optimum import Optimum
from oddsmith.engine.peaks import has_several_peaks
from oddsmith.engine.rows import Block, OneBlock
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.symmetric import Symmetric
from oddsmith.inference.covariance import variance_and_leverage
from oddsmith.inference.intervals.allowance import Allowance
from oddsmith.threads import map_threaded

T = TypeVar("T")

# In rows times coefficients cubed. Beyond it Firth limits are rough, as each exact step costs an information matrix.
_MOST_EXACT_WORK = 3e8
_SOLVER_SHARE = 2.0  # The work of a solver's step, with its Hessian and retries, in evaluations.
_CELLS_AT_ONCE = 2**15
# Threads over points repay from this many cells. Larger data has threads over its blocks.
_THREADED_CELLS = range(30_001, 1_500_000)
_THREADED_ROWS = 2000


@dataclass(frozen=True)
class WhitenedLoss:
    """The objective around its optimum, in coordinates where the information is the identity."""

    optimum: Optimum
    allowance: Allowance

    @cached_property
    def exact_work(self) -> float:
        return evaluation_work(self.optimum.problem)

    @cached_property
    def has_valleys(self) -> bool:
        return has_several_peaks(self.optimum.problem, self.optimum.coefficients)

    def charge(self, solution: Solution) -> Solution:
        self.allowance.spend(_SOLVER_SHARE * (solution.iterations + 2) * self.exact_work)
        return solution

    @cached_property
    def root(self) -> Any:
        """Of the covariance. It is sparse where a category is absorbed."""
        if isinstance(factor := cholesky(self.optimum.information), LevelsFirst):
            return factor.inverse_root()
        return np.linalg.cholesky(np.asarray(self.optimum.covariance))

    @property
    def is_rough(self) -> bool:
        count, width = self.optimum.problem.rows.shape
        return self.optimum.is_firth and count * width**3 > _MOST_EXACT_WORK

    def coefficients(self, points: Floats) -> Floats:
        return np.asarray(self.optimum.coefficients + points @ self.root.T)

    def point(self, coefficients: Floats) -> Floats:
        return _solve(self.root, (coefficients - self.optimum.coefficients).T).T

    def constraint(self, direction: Floats) -> Floats:
        """The weights on the coefficients that measure the distance along a direction."""
        return _solve(self.root.T, direction)

    def together(self, points: Floats) -> tuple[Floats, Floats]:
        """The likelihood at all points in one pass. Firth's penalty has its leverages held as at the optimum."""
        optimum = self.optimum
        self.allowance.spend(len(points) * likelihood_work(optimum.problem))
        stack = np.vstack([optimum.coefficients, self.coefficients(points)])
        if optimum.problem.loss == BERNOULLI:
            sums = partial(_bernoulli_sums, stack, optimum.covariance if optimum.is_firth else None)
        else:
            sums = partial(_sums_point_by_point, optimum.problem.loss, stack)
        losses, gradients = optimum.problem.rows.fold(sums)
        return losses[1:] - losses[0], gradients[1:] @ self.root

    def exactly(self, points: Floats) -> tuple[Floats, Floats]:
        self.allowance.spend(len(points) * self.exact_work)
        found = self._at_each(lambda point: self.optimum.objective.evaluate(point, False)[:2], points)
        losses, gradients = map(np.array, zip(*found, strict=True))
        return losses - self.optimum.loss, gradients @ self.root

    def firth_rise(self, points: Floats) -> Floats:
        """Without the gradient, whose leverages are most of the cost."""
        likelihood = self.optimum.quick_problem
        self.allowance.spend(len(points) * self.exact_work / 2)

        def loss(point: Floats) -> float:
            plain, _, information = likelihood.evaluate(point, True)
            factor = None if information is None else cholesky(information)
            return np.inf if factor is None else plain - factor.log_determinant() / 2

        return np.asarray(np.subtract(self._at_each(loss, points), self.optimum.loss))

    def _at_each(self, function: Callable[[Floats], T], points: Floats) -> list[T]:
        count, width = self.optimum.problem.rows.shape
        return map_threaded(function, self.coefficients(points), threaded=count * width in _THREADED_CELLS)


def _solve(root: Any, values: Floats) -> Floats:
    from scipy.sparse.linalg import spsolve

    return np.asarray(spsolve(root, values) if sparse.issparse(root) else np.linalg.solve(root, values))


def chunks(stack: Floats, block: Block) -> list[Floats]:
    step = max(16, _CELLS_AT_ONCE // len(block)) if len(block) < _CELLS_AT_ONCE // 2 else 4
    return [stack[start : start + step] for start in range(0, len(stack), step)]


def _bernoulli_sums(stack: Floats, firth_covariance: Symmetric | None, block: Block) -> tuple[Floats, Floats]:
    if firth_covariance is not None:
        block = with_pseudo_counts(block, variance_and_leverage(block, stack[0], firth_covariance)[1])

    def sums(chunk: Floats) -> tuple[Floats, Floats]:
        loss, residual, _ = bernoulli(block.linear_predictor(chunk), block.outcome)
        return block.weigh(loss).sum(axis=1), block.matrix.transpose_matvec(block.weigh(residual))

    by_chunk = map_threaded(sums, chunks(stack, block), threaded=len(block) > _THREADED_ROWS)
    losses, gradients = zip(*by_chunk, strict=True)
    return np.concatenate(losses), np.vstack(gradients)


def _sums_point_by_point(loss: Loss, stack: Floats, block: Block) -> tuple[Floats, Floats]:
    losses, gradients, _ = zip(
        *(loss.evaluate(OneBlock(block), point, False) for point in stack), strict=True
    )
    return np.array(losses), np.array(gradients)
