"""The one problem that every solver takes: loss + sum(ridge * b²) / 2 + sum(lasso * |b|).

Under a symmetric loss, adding one number to a column in every equation changes no probability. Unless a lasso
decides otherwise, the column is kept summing to zero, which is where a ridge puts it.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Bools, Floats
from oddsmith.engine.bounds import Bounds
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.conditioning import Basis, identity
from oddsmith.engine.layout import Layout
from oddsmith.engine.loss import Loss
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.precision import CANCELLATION
from oddsmith.engine.rows import Block, Rows
from oddsmith.engine.softmax import with_reference
from oddsmith.engine.symmetric import plus_diagonal
from oddsmith.errors import OddsmithError

_WIDEST_POSTERIOR = 1000  # Coefficients. The inverse takes time in the cube of their number.
# A class that the rows lack starts at this share of them, which keeps its intercept finite.
_LEAST_SHARE = 1e-9


class NotFiniteError(OddsmithError):
    """The rows hold NaN, infinity or numbers whose products overflow."""


def require_finite_sums(sums: Floats, coefficients: Floats | float = 0.0) -> None:
    """The rows are not to blame where the sums were taken at `coefficients` that have run off."""
    if np.count_nonzero(np.isfinite(sums)) < np.size(sums) and np.isfinite(coefficients).all():
        raise NotFiniteError("overflow")


class ElasticNet(NamedTuple):
    """The strengths of the ridge and of the lasso on each column, the same in every equation."""

    ridge: Floats
    lasso: Floats

    @staticmethod
    def ridge_only(ridge: Floats) -> "ElasticNet":
        return ElasticNet(ridge, np.zeros(len(ridge)))


@dataclass(frozen=True)
class Problem:
    """An `Objective` whose loss includes the lasso and whose gradient does not.

    Attributes:
        source: The rows, in the columns of `layout`.
        intercept: Without it, column 0 stays at zero, and the layout must not be centred. That is for the
            penalised solvers. For inference, a layout without an intercept leaves the column out instead.
        conditioning: The basis to solve in, where the layout's columns are aliased or nearly so.
        bounds: On the slopes of a loss with one equation. Only `dispatch.solve` keeps to them.
    """

    source: Rows
    layout: Layout
    loss: Loss
    penalty: ElasticNet | None = None
    intercept: bool = True
    conditioning: Basis | None = None
    bounds: Bounds | None = None

    @cached_property
    def basis(self) -> Basis:
        return self.conditioning or identity(self.layout)

    @cached_property
    def rows(self) -> Rows:
        """In the columns of `basis`, as are the coefficients and the penalty."""
        return self.basis.apply(self.source)

    @property
    def is_estimated(self) -> Bools:
        """Which of the layout's columns are not aliased."""
        return np.isin(np.arange(self.layout.width), self.basis.kept)

    @cached_property
    def width(self) -> int:
        return len(self.basis.kept)

    @cached_property
    def equations(self) -> int:
        return self.loss.equations

    @cached_property
    def size(self) -> int:
        return self.equations * self.width + self.loss.nuisance

    @cached_property
    def scale(self) -> Floats:
        return self.tile(self.basis.scale, 1.0)

    @property
    def hessian_cost(self) -> float:
        return self.loss.hessian_cost(self.rows)

    @cached_property
    def ridge(self) -> Floats:
        return np.zeros(self.width) if self.penalty is None else self.penalty.ridge

    @cached_property
    def lasso(self) -> Floats:
        return np.zeros(self.width) if self.penalty is None else self.penalty.lasso

    @cached_property
    def tiled_ridge(self) -> Floats:
        return self.tile(self.ridge)

    @cached_property
    def tiled_lasso(self) -> Floats:
        return self.tile(self.lasso)

    @cached_property
    def has_lasso(self) -> bool:
        return bool(np.count_nonzero(self.lasso))

    @property
    def is_smooth(self) -> bool:
        return not self.has_lasso and self.bounds is None

    @cached_property
    def box(self) -> Bounds:
        return self.bounds or Bounds.open(self.size)

    @cached_property
    def is_unpenalised(self) -> bool:
        return self.penalty is None or not (self.has_lasso or np.count_nonzero(self.ridge))

    def without_penalty(self) -> "Problem":
        """As maximum likelihood takes it, with the first class as the reference."""
        return replace(self, loss=self.loss.with_reference(), penalty=None)

    def with_stabiliser(self, sample: Rows, worth: float) -> "Problem":
        """On a sample, which may miss a level or be separated, with a ridge that is `worth` so many of its rows."""
        ridge = worth * self.source.shape[0] / sample.shape[0] * self.basis.scale**2
        if self.layout.has_intercept:
            ridge[0] = 0.0
        return replace(self, source=sample, penalty=ElasticNet(np.maximum(self.ridge, ridge), self.lasso))

    def tile(self, by_column: Floats, for_nuisance: float = 0.0) -> Floats:
        if self.loss.nuisance:
            return np.append(by_column, np.full(self.loss.nuisance, for_nuisance))
        return by_column if self.equations == 1 else np.concatenate([by_column] * self.equations)

    def by_equation(self, coefficients: Floats) -> Floats:
        return coefficients[: len(coefficients) - self.loss.nuisance].reshape(self.equations, -1)

    def nuisance(self, coefficients: Floats) -> Floats:
        return coefficients[len(coefficients) - self.loss.nuisance :]

    def in_layout(self, coefficients: Floats) -> Floats:
        """(equations, p) in the layout's columns."""
        by_equation = self.by_equation(coefficients)
        return self.basis.in_layout(by_equation)

    def against_reference(self, coefficients: Floats) -> Floats:
        """(K - 1, p): each class's log-odds against the first."""
        by_equation = self.by_equation(coefficients)
        return by_equation[1:] - by_equation[0] if self.loss.is_symmetric else by_equation

    def from_reference(self, by_class: Floats) -> Floats:
        return self.project((with_reference(by_class) if self.loss.is_symmetric else by_class).ravel())

    def project(self, coefficients: Floats) -> Floats:
        """The nearest vector that sums to zero over the classes where it should, and has no unwanted intercept."""
        if self.intercept and not self.loss.is_symmetric:
            return coefficients
        by_equation = self.by_equation(coefficients)
        if self.loss.is_symmetric:
            means = np.add.reduce(by_equation) / self.equations
            by_equation = by_equation - (np.where(self.lasso == 0, means, 0.0) if self.has_lasso else means)
        else:
            by_equation = by_equation.copy()
        if not self.intercept:
            by_equation[:, 0] = 0.0
        return by_equation.ravel()

    def least_penalised(self, coefficients: Floats) -> Floats:
        """The same probabilities, with each column under a lasso moved in every class to where it costs least."""
        if not self.loss.is_symmetric:
            return coefficients
        by_equation, columns = self.by_equation(coefficients).copy(), np.flatnonzero(self.lasso)
        values, lasso = by_equation[:, columns], self.lasso[columns]
        # Li and Osher's (2009) median formula. Without a ridge it is the median of the values.
        reach = lasso / np.maximum(self.ridge[columns], CANCELLATION * lasso)
        pulls = values.mean(axis=0) + np.linspace(-1, 1, self.equations + 1)[:, None] * reach
        by_equation[:, columns] -= np.median(np.vstack([values, pulls]), axis=0)
        return by_equation.ravel()

    def null_start(self) -> Floats:
        """Intercepts at the classes' shares, less the mean offset, and all else zero."""
        if not self.layout.has_intercept:
            return np.zeros(self.size)
        totals, offset = self.source.fold(partial(_block_totals, self.loss))
        totals = np.maximum(totals, _LEAST_SHARE * totals.sum())
        parameters = self.loss.null_parameters(totals)
        start = np.zeros((len(parameters) - self.loss.nuisance, self.width))
        start[:, 0] = parameters[: len(start)] - offset / totals.sum()
        return np.concatenate([self.from_reference(start), self.nuisance(parameters)])

    def longest_log_odds(self, coefficients: Floats) -> float:
        return self.rows.fold(partial(_longest_product, self.against_reference(coefficients)), max)

    def evaluate(self, coefficients: Floats, hessian: bool) -> Evaluation:
        return self.from_likelihood(coefficients, self.loss.evaluate(self.rows, coefficients, hessian))

    def from_likelihood(self, coefficients: Floats, evaluation: Evaluation) -> Evaluation:
        """The objective's derivatives from the loss's, which are changed in place."""
        _, gradient, curvature = evaluation
        require_finite_sums(gradient if curvature is None else curvature.diagonal(), coefficients)
        if self.loss.is_symmetric and curvature is not None:
            self._hold_sums(np.asarray(curvature))
        if not self.intercept:
            self._hold_intercepts(evaluation)
        return self.add_penalty(coefficients, evaluation)

    def hessian(self, coefficients: Floats) -> Floats:
        hessian = self.evaluate(coefficients, True).hessian
        assert hessian is not None
        return np.asarray(hessian)

    def add_penalty(self, coefficients: Floats, evaluation: Evaluation, sign: float = 1.0) -> Evaluation:
        if self.is_unpenalised:
            return evaluation
        loss, gradient, hessian = evaluation
        ridge = self.tiled_ridge if sign > 0 else -self.tiled_ridge
        pull = ridge * coefficients
        loss += float(pull.dot(coefficients)) / 2
        if self.has_lasso:
            loss += sign * float(self.tiled_lasso.dot(np.abs(coefficients)))
        return Evaluation(loss, gradient + pull, None if hessian is None else plus_diagonal(hessian, ridge))

    def remove_penalty(self, coefficients: Floats, evaluation: Evaluation) -> Evaluation:
        return self.add_penalty(coefficients, evaluation, -1.0)

    def slope(self, point: Floats, gradient: Floats, step: Floats) -> float:
        """What a step would change if all but the lasso were linear. For Newton's, minus the decrement."""
        if not self.has_lasso:
            return float(step.dot(gradient))
        return float(step.dot(gradient) + self.tiled_lasso.dot(np.abs(point + step) - np.abs(point)))

    def posterior_covariance(self, point: Floats) -> Floats | None:
        """Laplace's approximation, reading the ridge as a normal prior. A lasso or a wide model has none."""
        if self.has_lasso or self.size > _WIDEST_POSTERIOR or not (factor := cholesky(self.hessian(point))):
            return None
        covariance = factor.inverse()
        for _ in range(2):
            covariance = np.array([self.project(row) for row in covariance]).T
        return covariance

    def _hold_sums(self, hessian: Floats) -> None:
        """The loss is flat along a column's sum. Curvature there, added in place, keeps steps from drifting."""
        blocks = hessian.reshape(self.equations, self.width, self.equations, self.width)
        held = np.flatnonzero(self.lasso == 0)
        blocks[:, held, :, held] += (np.einsum("kjkj->j", blocks)[held] / self.equations**2)[:, None, None]

    def _hold_intercepts(self, evaluation: Evaluation) -> None:
        """Changes the derivatives, in place, to those of a loss that holds each intercept where it is."""
        intercepts = np.arange(0, self.size, self.width)
        evaluation.gradient[intercepts] = 0.0
        if isinstance(evaluation.hessian, np.ndarray):
            evaluation.hessian[intercepts] = evaluation.hessian[:, intercepts] = 0.0
            evaluation.hessian[intercepts, intercepts] = 1.0


def _block_totals(loss: Loss, block: Block) -> tuple[Floats, float]:
    offset = 0.0 if block.offset is None else float(block.weigh(block.offset).sum())
    return loss.class_totals(block.outcome, block.weights), offset


def _longest_product(by_class: Floats, block: Block) -> float:
    lengths = np.abs(block.matrix.matvec(by_class[0] if len(by_class) == 1 else by_class))
    return float((lengths if block.weights is None else np.where(block.weights > 0, lengths, 0.0)).max())
