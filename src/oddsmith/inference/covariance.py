"""The covariance of a solution: the inverse information, or a sandwich around the scores' own spread."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.bernoulli import bernoulli
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.rows import Block
from oddsmith.engine.softmax import multinomial_terms
from oddsmith.errors import ConvergenceError, OddsmithError
from oddsmith.model.fitted import Solved
from oddsmith.model.record import CovarianceKind, Uncertainty

_CELLS = 1_000_000


def inverse_information(information: Floats) -> Floats:
    factor = cholesky(information)
    if factor is None:
        raise ConvergenceError(
            "The information matrix is singular, so there are no standard errors. Remove nearly duplicate "
            'columns, or pass penalty="ridge" (--penalty ridge).'
        )
    return factor.inverse()


def uncertainty_of(solved: Solved, kind: CovarianceKind, observations: float) -> Uncertainty:
    """`observations` are the rows, counted with their frequency weights."""
    bread, size = inverse_information(solved.information), len(solved.coefficients)
    covariance, df = bread, None
    if kind == "cluster":
        sums = solved.problem.rows.fold(partial(_cluster_sums, solved.coefficients)).merged()[1]
        if len(sums) < 2:
            raise OddsmithError("Cluster-robust errors need at least two clusters, but all rows are in one.")
        covariance, df = bread @ (sums.T @ sums) @ bread * (len(sums) / (len(sums) - 1)), len(sums) - 1.0
    elif kind != "model":
        power = {"HC2": 1, "HC3": 2}.get(kind, 0)
        meat = solved.problem.rows.fold(partial(_squared_scores, solved.coefficients, bread, power))
        lost = {"HC1": size, "sampling": 1}.get(kind, 0)
        if observations <= size or not np.isfinite(meat).all():
            raise OddsmithError(f"{kind} errors are undefined here: some row alone determines a coefficient.")
        covariance = bread @ meat @ bread * (observations / (observations - lost))
        df = observations - size if kind == "sampling" else None
    if not solved.problem.basis.is_identity:
        covariance = solved.to_centred @ covariance @ solved.to_centred.T
    return Uncertainty(kind, covariance, None if df is None else np.full(len(covariance), df))


def variance_and_leverage(block: Block, coefficients: Floats, bread: Floats) -> tuple[Floats, Floats]:
    """Each row's weighted p (1 - p), and its place on the diagonal of the hat matrix."""
    variance = block.weigh(bernoulli(block.linear_predictor(coefficients), block.outcome).variance)
    return variance, variance * np.maximum(block.matrix.row_quadratic(bread), 0.0)


def _residuals(block: Block, coefficients: Floats) -> Floats:
    """Weighted, (equations, rows)."""
    if len(coefficients) == block.matrix.shape[1]:
        return block.weigh(bernoulli(block.linear_predictor(coefficients), block.outcome).residual)[None]
    return block.weigh(multinomial_terms(coefficients.reshape(-1, block.matrix.shape[1]), block)[2])


def _scores(block: Block, residuals: Floats) -> Iterator[tuple[slice, Floats]]:
    """Each row's score written out, for a few rows at a time."""
    step = max(1, _CELLS // (len(residuals) * block.matrix.shape[1]))
    for start in range(0, len(block), step):
        rows = slice(start, start + step)
        values = block.matrix[rows].dense()
        yield rows, np.hstack([values * own[rows, None] for own in residuals])


def _squared_scores(coefficients: Floats, bread: Floats, power: int, block: Block) -> Floats:
    repeats = 1.0 if block.extras[0] is None else np.maximum(block.extras[0], 1.0)
    # Repeats are independent rows, so their squares add rather than their scores.
    residuals = _residuals(block, coefficients) / np.sqrt(repeats)
    if power:
        room = 1 - variance_and_leverage(block, coefficients, bread)[1] / repeats
        residuals = residuals / np.where(room > 1e-10, room, np.nan) ** (power / 2)
    if len(residuals) == 1:
        return block.matrix.gram(residuals[0] ** 2)
    return np.asarray(sum(scores.T @ scores for _, scores in _scores(block, residuals)))


@dataclass(frozen=True)
class _ClusterSums:
    """Scores summed by cluster. Pieces are merged only when they have doubled, which keeps the work linear."""

    pieces: list[tuple[Ints, Floats]]

    def __add__(self, other: "_ClusterSums") -> "_ClusterSums":
        joined = _ClusterSums(self.pieces + other.pieces)
        sizes = [len(clusters) for clusters, _ in joined.pieces]
        return _ClusterSums([joined.merged()]) if sum(sizes) > 2 * sizes[0] else joined

    def merged(self) -> tuple[Ints, Floats]:
        clusters = np.unique(np.concatenate([own for own, _ in self.pieces]))
        total = np.zeros((len(clusters), self.pieces[0][1].shape[1]))
        for own, sums in self.pieces:
            total[np.searchsorted(clusters, own)] += sums
        return clusters, total


def _cluster_sums(coefficients: Floats, block: Block) -> _ClusterSums:
    from scipy import sparse

    total = _ClusterSums([])
    for rows, scores in _scores(block, _residuals(block, coefficients)):
        clusters, member = np.unique(block.extras[1][rows], return_inverse=True)
        membership = sparse.csr_array((np.ones(len(member)), (member, np.arange(len(member)))))
        total += _ClusterSums([(clusters, membership @ scores)])
    return total
