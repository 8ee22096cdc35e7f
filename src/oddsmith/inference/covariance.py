"""The covariance at an optimum: the inverse information, or a sandwich around the scores' own spread."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.sampling import Meat, Membership, SamplingDesign
from oddsmith.engine.bernoulli import bernoulli
from oddsmith.engine.loss import Loss
from oddsmith.engine.matrices.group_sums import group_sums, sparse_group_sums
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.optimum import Optimum, inverse_information
from oddsmith.engine.rows import Block
from oddsmith.engine.symmetric import (
    DiagonalLowRank,
    Symmetric,
    bordered,
    congruence,
    in_parts,
    is_finite,
    plus_block,
    plus_low_rank,
    sandwich,
    submatrix,
    unit_columns,
)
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
_NO_SPREAD = 1e-10  # Of the information, which the clusters' squared scores would about equal.
# Up to this share of all directions, finding them one by one beats a whole eigendecomposition.
_FEW_DIRECTIONS = 0.2
_FIRST_DIRECTIONS, _RATIO_TOLERANCE = 16, 1e-12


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
    return _in_layout(optimum, "dispersion", sandwich(optimum.covariance, meat), dispersion.df)


def _dispersed_meat(coefficients: Floats, correlation: float, block: Block) -> Symmetric:
    variance = block.weigh(bernoulli(block.linear_predictor(coefficients), block.outcome).variance)
    return block.matrix.compact_gram(variance * (1 + correlation * (block.sampling.trials - 1)))


def jackknife_uncertainty(optimum: Optimum) -> Uncertainty:
    """For clusters of any number."""
    meat = _meat(optimum, 0)
    return _in_layout(optimum, "cluster", _cluster_covariance(optimum, meat, by_jackknife=True), None)


def _in_layout(
    optimum: Optimum, kind: CovarianceKind, covariance: Symmetric, df: float | None
) -> Uncertainty:
    covariance = optimum.problem.basis.covariance_in_layout(covariance, optimum.problem.equations)
    by_coefficient = None if df is None else np.full(len(covariance), float(df))
    return Uncertainty.of(kind, covariance, optimum.problem.loss.nuisance, by_coefficient)


def _meat(optimum: Optimum, power: int) -> Meat:
    problem, bread = optimum.problem, optimum.covariance
    meat = problem.rows.fold(partial(_block_meat, problem.loss, optimum.coefficients, bread, power))
    return replace(meat, levels=bread.levels) if isinstance(bread, DiagonalLowRank) else meat


def _cluster_covariance(optimum: Optimum, meat: Meat, *, by_jackknife: bool) -> Symmetric:
    bread = optimum.covariance
    covariance = jackknife_covariance(optimum) if by_jackknife else sandwich(bread, meat.compact)
    pull = meat.cluster_scores.sum(axis=0)
    if optimum.is_firth and pull @ bread @ pull > _STRONG_PULL:
        # A separated level has next to no residuals, from which a sandwich would take it to be known exactly.
        return _at_least(covariance, optimum)
    confined, constant = _confined(meat, optimum)
    if constant is not None:
        directions = np.vstack([unit_columns(len(constant), confined).T, constant])
        within = inverse_information(congruence(directions, optimum.information))
        return covariance + congruence(directions.T, within)
    if not len(confined):
        return covariance
    return plus_block(covariance, confined, inverse_information(submatrix(optimum.information, confined)))


def _confined(meat: Meat, optimum: Optimum) -> tuple[Ints, Bools | None]:
    """The places of levels that occur in one cluster alone, as when the clusters are also a predictor.

    That cluster's residuals sum to zero there, so clusters say nothing of their variance, and the model's stands in.
    So it does for what is constant within clusters that each have an intercept of their own.
    Without an intercept, the columns that stand for it may make one more such direction.
    """
    problem, scores = optimum.problem, meat.cluster_scores
    is_rounding = (scores * scores).sum(axis=0) < _NO_SPREAD * optimum.information.diagonal()
    is_confined: Any = problem.by_equation(((scores != 0).sum(axis=0) <= 1) | is_rounding)
    # Where all clusters but one have a level of their own, the intercept is the level of that one.
    is_last_left = is_confined.sum(axis=1) >= scores.shape[0] - 1
    if problem.layout.has_intercept:
        is_confined[:, 0] |= is_last_left
    places = np.flatnonzero(is_confined)
    if problem.layout.has_intercept or not (problem.layout.groups and is_last_left[0]):
        return places, None
    constant = np.isin(problem.basis.kept, problem.layout.groups[0])
    return places, constant if (constant & ~is_confined[0]).any() else None


def _at_least(covariance: Symmetric, optimum: Optimum) -> Symmetric:
    """Widened to the inverse information in any direction in which it is narrower."""
    if (leading := _leading_ratios(covariance, optimum)) is None:
        information = optimum.information
        leading = scipy.linalg.eigh(np.asarray(sandwich(information, covariance)), np.asarray(information))
    ratios, directions = leading
    return plus_low_rank(optimum.covariance, directions[:, ratios > 1], np.diag(ratios[ratios > 1] - 1))


def _leading_ratios(covariance: Symmetric, optimum: Optimum) -> tuple[Floats, Floats] | None:
    """By Lanczos's method, every direction in which it is wider, where its parts show that those must be few."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    robust, model, information = in_parts(covariance), in_parts(optimum.covariance), optimum.information
    if not (len(robust.levels) and np.array_equal(robust.levels, model.levels)):
        return None
    most = int(np.count_nonzero(robust.on_levels > model.on_levels)) + len(robust.core)
    if most > _FEW_DIRECTIONS * len(robust):
        return None
    products = (
        lambda x: information @ (covariance @ (information @ x)),
        information.__matmul__,
        model.__matmul__,
    )
    squeezed, metric, inverse = (
        LinearOperator(robust.shape, product, dtype=np.float64) for product in products
    )
    count, start = min(_FIRST_DIRECTIONS, most), np.sqrt(model.diagonal())
    while True:
        ratios, directions = eigsh(
            squeezed, count, metric, which="LA", v0=start, tol=_RATIO_TOLERANCE, Minv=inverse
        )
        if ratios.min() <= 1 or count == most:
            return ratios, directions
        count = min(2 * count, most)


def _sandwich(optimum: Optimum, kind: str, observations: float) -> tuple[Symmetric, float | None, int | None]:
    problem, bread = optimum.problem, optimum.covariance
    meat = _meat(optimum, _LEVERAGE_POWERS.get(kind, 0))
    if meat.clusters == 1:
        raise OddsmithError("one_cluster")
    if meat.strata is not None:
        if (design_df := (meat.clusters or observations) - (meat.strata.clusters or 0)) < 1:
            raise OddsmithError("no_design_df")
        if meat.clusters:
            return _cluster_covariance(optimum, meat, by_jackknife=False), design_df, meat.clusters
        return sandwich(bread, meat.compact), design_df, None
    if count := meat.clusters:
        return (
            _cluster_covariance(optimum, meat, by_jackknife=uses_jackknife(optimum, count)),
            count - 1,
            count,
        )
    covariance = sandwich(bread, meat.compact)
    if observations <= problem.size or not is_finite(covariance):
        raise OddsmithError("sandwich_undefined", kind=kind)
    lost = {"HC1": problem.size, "sampling": 1}.get(kind, 0)
    df = observations - problem.size if kind == "sampling" else None
    return covariance * (observations / (observations - lost)), df, None


def variance_and_leverage(block: Block, coefficients: Floats, bread: Symmetric) -> tuple[Floats, Floats]:
    """Each row's weighted p (1 - p), and its place on the diagonal of the hat matrix."""
    variance = block.weigh(bernoulli(block.linear_predictor(coefficients), block.outcome).variance)
    return variance, variance * np.maximum(block.matrix.compact_quadratic(bread), 0.0)


def _block_meat(loss: Loss, coefficients: Floats, bread: Symmetric, power: int, block: Block) -> Meat:
    sampling: SamplingDesign = block.sampling
    residuals = block.weigh(loss.row_terms(coefficients, block)[1])
    if power:
        leverage = variance_and_leverage(block, coefficients, bread)[1]
        room = 1 - leverage / (1.0 if sampling.frequency is None else np.maximum(sampling.frequency, 1.0))
        residuals = residuals / np.where(room > _LEAST_ROOM, room, np.nan) ** (power / 2)
    return sampling.meat(
        MatrixScores(block.matrix, residuals, loss.equations, isinstance(bread, DiagonalLowRank))
    )


class MatrixScores(NamedTuple):
    """Each row's columns times each of its first `equations` residuals, and then its other residuals as they are."""

    matrix: Matrix
    residuals: Floats
    equations: int
    is_absorbed: bool = False  # Then there is one equation, and the sums are sparse.

    def times(self, by_row: Floats) -> "MatrixScores":
        return self._replace(residuals=self.residuals * by_row)

    def sums(self, groups: Membership) -> Any:
        count = len(groups.codes)
        others = [np.bincount(groups.members, row, count) for row in self.residuals[self.equations :]]
        if self.is_absorbed:
            from scipy import sparse

            by_column = sparse_group_sums(self.matrix, groups.members, count, self.residuals[0])
            return sparse.hstack([by_column, sparse.csr_array(np.reshape(others, (-1, count)).T)], "csr")
        by_equation = group_sums(self.matrix, groups.members, count, self.residuals[: self.equations])
        return np.column_stack([*by_equation, *others])

    def squares(self) -> Symmetric:
        matrix, residuals, others = (
            self.matrix,
            self.residuals[: self.equations],
            self.residuals[self.equations :],
        )
        if self.equations == 1:  # A Gram matrix, for which no category is written out.
            gram = matrix.compact_gram(residuals[0] ** 2)
            if not len(others):
                return gram
            cross = matrix.transpose_matvec(others * residuals)
            return bordered(gram, np.hstack([cross, others @ others.T]))
        total = np.zeros((self.equations * matrix.shape[1],) * 2)
        step = max(1, _CELLS // len(total))
        for start in range(0, matrix.shape[0], step):
            values = matrix[start : start + step].dense()
            scores = np.hstack([values * row[start : start + step, None] for row in residuals])
            total += scores.T @ scores
        return total
