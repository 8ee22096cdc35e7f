"""The covariance at an optimum: the inverse information, or a sandwich around the scores' own spread."""

from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.linalg

from oddsmith.arrays import Floats
from oddsmith.design.sampling import Meat, Membership, SamplingDesign
from oddsmith.engine.bernoulli import bernoulli
from oddsmith.engine.loss import Loss
from oddsmith.engine.matrices.group_sums import group_sums
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.optimum import Optimum, inverse_information
from oddsmith.engine.problem import Problem
from oddsmith.engine.rows import Block
from oddsmith.errors import OddsmithError
from oddsmith.inference.cluster_sizes import uses_jackknife
from oddsmith.inference.dispersion import Dispersion
from oddsmith.inference.jackknife import jackknife_covariance
from oddsmith.model.recipe import CovarianceKind
from oddsmith.model.record import Uncertainty

# Scores are written out for this many cells at a time.
_CELLS = 1_000_000
# The power of 1 - leverage that a row's squared score is divided by.
_LEVERAGE_POWERS = {"HC2": 1, "HC3": 2}
# With its leverage nearer than this to 1, a row alone determines a coefficient.
_LEAST_ROOM = 1e-10
# In squared standard errors. Firth's penalty holds a separated level back by at least a third of one.
_STRONG_PULL = 0.25


def uncertainty_of(
    optimum: Optimum, kind: CovarianceKind, observations: float
) -> tuple[Uncertainty, int | None]:
    """With the number of clusters, if any. `observations` are the rows, counted with their frequency weights."""
    covariance, df, clusters = optimum.covariance, None, None
    if kind != "model":
        covariance, df, clusters = _sandwich(optimum, kind, observations)
    return _in_layout(optimum, kind, covariance, df), clusters


def dispersed_uncertainty(optimum: Optimum, dispersion: Dispersion) -> Uncertainty:
    """Williams's variance, in which a row's trials are correlated. With equal trials it is R's `quasibinomial`."""
    meat = optimum.problem.rows.fold(partial(_dispersed_meat, optimum.coefficients, dispersion.correlation))
    return _in_layout(optimum, "dispersion", optimum.covariance @ meat @ optimum.covariance, dispersion.df)


def _dispersed_meat(coefficients: Floats, correlation: float, block: Block) -> Floats:
    variance = block.weigh(bernoulli(block.linear_predictor(coefficients), block.outcome).variance)
    return block.matrix.gram(variance * (1 + correlation * (block.sampling.trials - 1)))


def jackknife_uncertainty(optimum: Optimum) -> Uncertainty:
    """For clusters of any number."""
    meat = _meat(optimum, 0)
    return _in_layout(optimum, "cluster", _cluster_covariance(optimum, meat, by_jackknife=True), None)


def _in_layout(optimum: Optimum, kind: CovarianceKind, covariance: Floats, df: float | None) -> Uncertainty:
    if not optimum.problem.basis.is_identity:
        covariance = optimum.to_layout @ covariance @ optimum.to_layout.T
    by_coefficient = None if df is None else np.full(len(covariance), float(df))
    return Uncertainty.of(kind, covariance, optimum.problem.loss.nuisance, by_coefficient)


def _meat(optimum: Optimum, power: int) -> Meat:
    problem = optimum.problem
    return problem.rows.fold(
        partial(_block_meat, problem.loss, optimum.coefficients, optimum.covariance, power)
    )


def _cluster_covariance(optimum: Optimum, meat: Meat, *, by_jackknife: bool) -> Floats:
    bread = optimum.covariance
    covariance = jackknife_covariance(optimum) if by_jackknife else bread @ meat.matrix @ bread
    pull = meat.cluster_scores.sum(axis=0)
    if optimum.is_firth and pull @ bread @ pull > _STRONG_PULL:
        # A separated level has next to no residuals, from which a sandwich would take it to be known exactly.
        return _at_least(covariance, optimum.information)
    if len(confined := _confined(meat, optimum.problem)):
        covariance += confined.T @ inverse_information(confined @ optimum.information @ confined.T) @ confined
    return covariance


def _confined(meat: Meat, problem: Problem) -> Floats:
    """The directions of levels that occur in one cluster alone, as when the clusters are also a predictor.

    That cluster's residuals sum to zero there, so clusters say nothing of their variance, and the model's stands in.
    """
    is_confined = problem.by_equation(np.count_nonzero(meat.cluster_scores, axis=0)) <= 1
    # Where all clusters but one have a level of their own, the intercept is the level of that one.
    is_last_left = is_confined.sum(axis=1) >= len(meat.cluster_scores) - 1
    if problem.layout.has_intercept:
        is_confined[:, 0] |= is_last_left
    directions: Floats = (np.flatnonzero(is_confined)[:, None] == np.arange(problem.size)).astype(np.float64)
    if problem.layout.has_intercept or not (problem.layout.groups and is_last_left[0]):
        return directions
    constant = np.isin(problem.basis.kept, problem.layout.groups[0])
    return np.vstack([directions, constant]) if (constant & ~is_confined[0]).any() else directions


def _at_least(covariance: Floats, information: Floats) -> Floats:
    """Widened to the inverse information in any direction in which it is narrower."""
    ratios, directions = scipy.linalg.eigh(information @ covariance @ information, information)
    return np.asarray((directions * np.maximum(ratios, 1.0)) @ directions.T)


def _sandwich(optimum: Optimum, kind: str, observations: float) -> tuple[Floats, float | None, int | None]:
    problem, bread = optimum.problem, optimum.covariance
    meat = _meat(optimum, _LEVERAGE_POWERS.get(kind, 0))
    if meat.clusters == 1:
        raise OddsmithError("one_cluster")
    if meat.strata is not None:
        if (design_df := (meat.clusters or observations) - (meat.strata.clusters or 0)) < 1:
            raise OddsmithError("no_design_df")
        if meat.clusters:
            return _cluster_covariance(optimum, meat, by_jackknife=False), design_df, meat.clusters
        return bread @ meat.matrix @ bread, design_df, None
    if count := meat.clusters:
        return (
            _cluster_covariance(optimum, meat, by_jackknife=uses_jackknife(optimum, count)),
            count - 1,
            count,
        )
    covariance = bread @ meat.matrix @ bread
    if observations <= problem.size or not np.isfinite(covariance).all():
        raise OddsmithError("sandwich_undefined", kind=kind)
    lost = {"HC1": problem.size, "sampling": 1}.get(kind, 0)
    df = observations - problem.size if kind == "sampling" else None
    return covariance * (observations / (observations - lost)), df, None


def variance_and_leverage(block: Block, coefficients: Floats, bread: Floats) -> tuple[Floats, Floats]:
    """Each row's weighted p (1 - p), and its place on the diagonal of the hat matrix."""
    variance = block.weigh(bernoulli(block.linear_predictor(coefficients), block.outcome).variance)
    return variance, variance * np.maximum(block.matrix.row_quadratic(bread), 0.0)


def _block_meat(loss: Loss, coefficients: Floats, bread: Floats, power: int, block: Block) -> Meat:
    sampling: SamplingDesign = block.sampling
    residuals = block.weigh(loss.row_terms(coefficients, block)[1])
    if power:
        leverage = variance_and_leverage(block, coefficients, bread)[1]
        room = 1 - leverage / (1.0 if sampling.frequency is None else np.maximum(sampling.frequency, 1.0))
        residuals = residuals / np.where(room > _LEAST_ROOM, room, np.nan) ** (power / 2)
    return sampling.meat(MatrixScores(block.matrix, residuals, loss.equations))


class MatrixScores(NamedTuple):
    """Each row's columns times each of its first `equations` residuals, and then its other residuals as they are."""

    matrix: Matrix
    residuals: Floats
    equations: int

    def times(self, by_row: Floats) -> "MatrixScores":
        return self._replace(residuals=self.residuals * by_row)

    def sums(self, groups: Membership) -> Floats:
        count = len(groups.codes)
        by_equation = group_sums(self.matrix, groups.members, count, self.residuals[: self.equations])
        others = (np.bincount(groups.members, row, count) for row in self.residuals[self.equations :])
        return np.column_stack([*by_equation, *others])

    def squares(self) -> Floats:
        matrix, residuals, others = (
            self.matrix,
            self.residuals[: self.equations],
            self.residuals[self.equations :],
        )
        if self.equations == 1:  # A Gram matrix, for which no category is written out.
            gram = matrix.gram(residuals[0] ** 2)
            if not len(others):
                return gram
            cross = matrix.transpose_matvec(others * residuals)
            return np.block([[gram, cross.T], [cross, others @ others.T]])
        total = np.zeros((self.equations * matrix.shape[1],) * 2)
        step = max(1, _CELLS // len(total))
        for start in range(0, matrix.shape[0], step):
            values = matrix[start : start + step].dense()
            scores = np.hstack([values * row[start : start + step, None] for row in residuals])
            total += scores.T @ scores
        return total
