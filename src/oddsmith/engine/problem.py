"""The objective: loss + sum(ridge * b²) / 2 + sum(lasso * |b|), with a strength for each column.

Two classes have one row of coefficients. K classes have K rows, laid end to end, so that the penalty favours no
class. Adding one number to a column in all K rows changes no probability; unless a lasso decides otherwise, the
column is kept summing to zero, which is where a ridge puts it.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.layout import Layout
from oddsmith.engine.objective import Evaluation, Objective
from oddsmith.engine.rows import Block, Rows
from oddsmith.engine.separation import Separation
from oddsmith.engine.softmax import with_reference
from oddsmith.engine.solvers.maximum_likelihood import likelihood_of, null_start
from oddsmith.errors import OddsmithError

_WIDEST_POSTERIOR = 1000
_ROUNDING = 1e-22


class NotFiniteError(OddsmithError):
    """The rows hold NaN, infinity or numbers whose products overflow."""


def require_finite_sums(sums: Floats) -> None:
    if not np.isfinite(sums).all():
        raise NotFiniteError("The columns hold numbers too large to fit a model on. Rescale them.")


@dataclass(frozen=True)
class Penalised:
    """An `Objective` whose loss includes the lasso and whose gradient does not.

    Without `intercept`, column 0 stays at zero, and the layout must not be centred.
    """

    rows: Rows
    layout: Layout
    classes: int
    ridge: Floats
    lasso: Floats
    intercept: bool = True

    @property
    def count(self) -> int:
        """The number of rows of coefficients."""
        return 1 if self.classes == 2 else self.classes

    @property
    def size(self) -> int:
        return self.count * self.layout.width

    @cached_property
    def has_lasso(self) -> bool:
        return bool(self.lasso.any())

    @property
    def is_unpenalised(self) -> bool:
        return not (self.has_lasso or self.ridge.any())

    @cached_property
    def likelihood(self) -> Objective:
        return likelihood_of(self.rows, self.layout.scale, self.classes)

    @property
    def scale(self) -> Floats:
        return self.tile(self.layout.scale)

    @property
    def hessian_cost(self) -> float:
        return self.likelihood.hessian_cost

    def tile(self, by_column: Floats) -> Floats:
        return by_column if self.classes == 2 else np.tile(by_column, self.classes)

    def by_class(self, coefficients: Floats) -> Floats:
        return coefficients.reshape(self.count, -1)

    def against_reference(self, coefficients: Floats) -> Floats:
        """(K - 1, p): each class's log-odds against the first."""
        by_class = self.by_class(coefficients)
        return by_class if self.classes == 2 else by_class[1:] - by_class[0]

    def from_reference(self, coefficients: Floats) -> Floats:
        by_class = coefficients.reshape(self.classes - 1, -1)
        return self.project((by_class if self.classes == 2 else with_reference(by_class)).ravel())

    def project(self, coefficients: Floats) -> Floats:
        """The nearest vector that sums to zero over the classes where it should, and has no unwanted intercept."""
        if self.classes == 2 and self.intercept:
            return coefficients
        by_class = self.by_class(coefficients).copy()
        if self.classes > 2:
            by_class -= by_class.mean(axis=0) * (self.lasso == 0)
        by_class[:, 0] *= self.intercept
        return by_class.ravel()

    def longest_log_odds(self, coefficients: Floats) -> float:
        return self.rows.fold(partial(_longest_product, self.against_reference(coefficients)), max)

    def is_modelled(self, step: Floats, decrement: float, loss: float) -> bool:
        """Whether a quadratic holds over this step, so that its decrement is the distance left.

        One wild value can supply all the curvature of its column and lose it again a short way on.
        """
        return decrement <= _ROUNDING * loss or self.longest_log_odds(step) < 0.1

    def null_start(self) -> Floats:
        return self.from_reference(null_start(self.rows, self.classes))

    def evaluate(self, coefficients: Floats, hessian: bool) -> Evaluation:
        if self.classes == 2:
            found = self.likelihood.evaluate(coefficients, hessian)
        else:
            found = self._symmetric(
                self.likelihood.evaluate(self.against_reference(coefficients).ravel(), hessian)
            )
        require_finite_sums(found.gradient if found.hessian is None else found.hessian.diagonal())
        return self.with_penalty(
            coefficients, found if self.intercept else without_intercepts(found, self.layout.width)
        )

    def posterior_covariance(self, point: Floats) -> Floats | None:
        """Laplace's approximation, reading the ridge as a normal prior. A lasso or a wide model has none."""
        if self.has_lasso or self.size > _WIDEST_POSTERIOR:
            return None
        hessian = self.evaluate(point, True).hessian
        if hessian is None or (factor := cholesky(hessian)) is None:
            return None
        covariance = factor.inverse()
        for _ in range(2):
            covariance = np.array([self.project(row) for row in covariance]).T
        return covariance

    def with_penalty(self, coefficients: Floats, evaluation: Evaluation, sign: float = 1.0) -> Evaluation:
        """Adds the penalty or, with a `sign` of -1, takes it away."""
        if self.is_unpenalised:
            return evaluation
        loss, gradient, hessian = evaluation
        ridge = sign * self.tile(self.ridge)
        pull = ridge * coefficients
        loss += float(pull @ coefficients) / 2 + sign * float(self.tile(self.lasso) @ np.abs(coefficients))
        return Evaluation(loss, gradient + pull, None if hessian is None else hessian + np.diag(ridge))

    def slope(self, point: Floats, gradient: Floats, step: Floats) -> float:
        """What a step would change if all but the lasso were linear. For Newton's, minus the decrement."""
        if not self.has_lasso:
            return float(step @ gradient)
        return float(step @ gradient + self.tile(self.lasso) @ (np.abs(point + step) - np.abs(point)))

    def _symmetric(self, found: Evaluation) -> Evaluation:
        """From K - 1 rows to K: the first class's derivatives are minus the sum of the others'."""
        classes, width = self.classes, self.layout.width
        gradient = _with_first(found.gradient.reshape(-1, width), 0).ravel()
        if found.hessian is None:
            return Evaluation(found.loss, gradient, None)
        hessian = _with_first(_with_first(found.hessian.reshape(classes - 1, width, -1, width), 0), 2)
        # The loss is flat along a column's sum. Curvature there keeps Newton's steps from drifting along it.
        held = np.flatnonzero(self.lasso == 0)
        hessian[:, held, :, held] += (np.einsum("kjkj->j", hessian)[held] / classes**2)[:, None, None]
        return Evaluation(found.loss, gradient, hessian.reshape(self.size, self.size))


def _longest_product(by_class: Floats, block: Block) -> float:
    lengths = np.abs(block.matrix.matvec(by_class[0] if len(by_class) == 1 else by_class))
    return float((lengths if block.weights is None else lengths * (block.weights > 0)).max())


def without_intercepts(found: Evaluation, width: int) -> Evaluation:
    """Changes the derivatives, in place, to those of a loss that holds each intercept where it is."""
    intercepts = np.arange(0, len(found.gradient), width)
    found.gradient[intercepts] = 0.0
    if found.hessian is not None:
        found.hessian[intercepts] = found.hessian[:, intercepts] = 0.0
        found.hessian[intercepts, intercepts] = 1.0
    return found


def against_the_rest(rows: Rows, chosen: int) -> Rows:
    return rows.map_blocks(partial(_as_binary, chosen))


def _as_binary(chosen: int, block: Block) -> Block:
    return replace(block, outcome=(block.outcome == chosen).astype(np.float64))


def _with_first(values: Floats, axis: int) -> Floats:
    return np.concatenate([-values.sum(axis=axis, keepdims=True), values], axis=axis)


@dataclass(frozen=True)
class Limits:
    """`tolerance` is the root mean square distance from the optimum, in standard errors, that is near enough."""

    tolerance: float = 1e-4
    most_iterations: int = 1000
    # Small problems are otherwise solved to two more digits, which cost nothing that anyone would notice.
    in_bulk: bool = False

    def enough(self, problem: Penalised, loss: float) -> float:
        """The Newton decrement at which to stop. It shrinks with a small loss, and never falls below rounding."""
        return max(self.tolerance**2 * min(problem.size, loss), _ROUNDING * loss)

    def is_last_step(self, problem: Penalised, loss: float, decrement: float, before: float) -> bool:
        """`before` is the last decrement, or 0. This step should leave about the share that the last left."""
        share = min(max(3 * decrement / before, 0.002), 1.0) if before > 0 else 1.0
        return decrement * share <= self.enough(problem, loss)


class Anchor(NamedTuple):
    """The unpenalised loss near a solution, from which the next strength on a path begins at no cost.

    `wasted` counts the passes that a newer Hessian might have spared since this one was formed.
    """

    point: Floats
    evaluation: Evaluation
    wasted: int = 0


@dataclass(frozen=True)
class Result:
    """`history` is the objective at the start and after each iteration."""

    coefficients: Floats
    converged: bool
    history: list[float]
    anchor: Anchor | None = None
    aliased: dict[int, list[int]] = field(default_factory=dict)
    separation: Separation | None = None

    @property
    def iterations(self) -> int:
        return len(self.history) - 1

    def bare(self) -> "Result":
        """Without the Hessian, which only the next step of a path needs."""
        return self if self.anchor is None else replace(self, anchor=None)
