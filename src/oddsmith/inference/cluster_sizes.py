"""What unequal clusters cost. A few large ones settle the fit, so their residuals understate its errors.

The constants are from `benchmarks/simulations/clusters.py`, where they hold null tests between 3% and 8%.
"""

from oddsmith.design.sampling import Meat, SamplingDesign
from oddsmith.engine.optimum import Optimum
from oddsmith.engine.rows import Block

# Under this many clusters, their plain sandwich is too small, and the jackknife takes its place.
FEW_CLUSTERS = 30
# From there up it needs this many, and more in proportion to their `size_spread`: some, and some per coefficient.
_EQUAL_CLUSTERS, _MORE_IF_UNEQUAL, _MORE_PER_COEFFICIENT = 25, 40, 3
# With more than this, their sizes are not worth a pass over the rows.
_AMPLE_CLUSTERS = 500
# The jackknife holds each cluster's information: 400 MB at most.
_MOST_JACKKNIFE_CELLS = 5e7
# Up to this spread, the adjusted Wald F keeps its level as it stands.
_HARMLESS_SPREAD = 0.15
# With no more degrees of freedom than this to spare, the jackknife is cautious enough by itself.
_LEAST_SPARE = 2


def size_spread(optimum: Optimum) -> float:
    """The squared coefficient of variation of the clusters' weights."""
    sizes = optimum.problem.rows.fold(_block_sizes).cluster_scores[:, 0]
    return float(sizes.var() / sizes.mean() ** 2)


def _block_sizes(block: Block) -> Meat:
    sampling: SamplingDesign = block.sampling
    return sampling.meat(block.row_weights()[:, None])


def affords_jackknife(optimum: Optimum, clusters: int) -> bool:
    return clusters * optimum.problem.size**2 <= _MOST_JACKKNIFE_CELLS


def uses_jackknife(optimum: Optimum, clusters: int) -> bool:
    """Whether the standard errors come from it."""
    if clusters < FEW_CLUSTERS:
        return True
    if clusters > _AMPLE_CLUSTERS or not affords_jackknife(optimum, clusters):
        return False
    more = _MORE_IF_UNEQUAL + _MORE_PER_COEFFICIENT * optimum.problem.size
    return clusters < _EQUAL_CLUSTERS + more * size_spread(optimum)


def joint_test_df(df: float, constraints: int, spread: float) -> float:
    """The clusters beyond those that the constraints use up count by their effective number (Kish)."""
    kept = min(df, constraints + _LEAST_SPARE)
    return kept + (df - kept) / (1 + max(0.0, spread - _HARMLESS_SPREAD))
