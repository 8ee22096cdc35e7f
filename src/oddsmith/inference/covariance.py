"""The covariance at an optimum: the inverse information, or a sandwich around the scores' own spread."""

from functools import partial

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.sampling import Meat, SamplingDesign
from oddsmith.engine.bernoulli import bernoulli
from oddsmith.engine.loss import Loss
from oddsmith.engine.optimum import Optimum
from oddsmith.engine.rows import Block
from oddsmith.errors import OddsmithError
from oddsmith.model.recipe import CovarianceKind
from oddsmith.model.record import Uncertainty

# Scores are written out for this many cells at a time.
_CELLS = 1_000_000
# The power of 1 - leverage that a row's squared score is divided by.
_LEVERAGE_POWERS = {"HC2": 1, "HC3": 2}
# With its leverage nearer than this to 1, a row alone determines a coefficient.
_LEAST_ROOM = 1e-10


def uncertainty_of(
    optimum: Optimum, kind: CovarianceKind, observations: float
) -> tuple[Uncertainty, int | None]:
    """With the number of clusters, if any. `observations` are the rows, counted with their frequency weights."""
    covariance, df, clusters = optimum.covariance, None, None
    if kind != "model":
        covariance, df, clusters = _sandwich(optimum, kind, observations)
    if not optimum.problem.basis.is_identity:
        covariance = optimum.to_layout @ covariance @ optimum.to_layout.T
    df_by_coefficient = None if df is None else np.full(len(covariance), float(df))
    return Uncertainty(kind, covariance, df_by_coefficient), clusters


def _sandwich(optimum: Optimum, kind: str, observations: float) -> tuple[Floats, float | None, int | None]:
    problem, bread = optimum.problem, optimum.covariance
    power = _LEVERAGE_POWERS.get(kind, 0)
    meat = problem.rows.fold(partial(_block_meat, problem.loss, optimum.coefficients, bread, power))
    covariance = bread @ meat.matrix @ bread
    if meat.clusters == 1:
        raise OddsmithError("one_cluster")
    if meat.clusters:
        return covariance, meat.clusters - 1, meat.clusters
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
    if loss.equations == 1 and sampling.clusters is None:
        # A Gram matrix, for which no category is written out.
        return Meat(block.matrix.gram(sampling.per_repeat(residuals.T)[:, 0] ** 2))
    total = Meat()
    step = max(1, _CELLS // len(coefficients))
    for start in range(0, len(block), step):
        rows = slice(start, start + step)
        values = block.matrix[rows].dense()
        total += sampling[rows].meat(np.hstack([values * residual[rows, None] for residual in residuals]))
    return total
