"""Tests and standardised differences between groups, for the rows whose value and group are both known."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from oddsmith.arrays import Floats, Ints
from oddsmith.design.sampling import SamplingDesign
from oddsmith.engine.cholesky import cholesky

# Cochran's rule: with a smaller expected count, the chi-squared distribution is not to be trusted.
_LEAST_EXPECTED = 5
# Past so many partial tables, Fisher's p-value is simulated instead, to within 0.003.
_MOST_TABLES, _SIMULATED_TABLES = 1_000_000, 100_000
# Tables whose log-probabilities differ by less are equally likely, as in R.
_TIED_WITHIN = 1e-7


class GroupTest(NamedTuple):
    """`test` is None where the rows allow none."""

    test: str | None = None
    statistic: float = math.nan
    p_value: float = math.nan


@dataclass(frozen=True)
class ComparedRows:
    """`codes` are -1 for rows that take no part, which still belong to the design."""

    codes: Ints
    count: int
    sampling: SamplingDesign

    @cached_property
    def members(self) -> Floats:
        """(rows, groups): each row's weight, in its own group. Empty groups are left out."""
        weights = np.ones(len(self.codes)) if self.sampling.weights is None else self.sampling.weights
        by_group = (self.codes == np.arange(self.count)[:, None]) * weights
        return np.asarray(by_group[by_group.any(axis=1)].T)

    @cached_property
    def totals(self) -> Floats:
        return np.asarray(self.members.sum(axis=0))

    @cached_property
    def sizes(self) -> Floats:
        """The individuals in each group."""
        weights = self.sampling.sampling_weights
        return self.totals if weights is None else np.asarray((self.members / weights[:, None]).sum(axis=0))

    def moments(self, values: Floats) -> tuple[Floats, Floats]:
        """Each group's mean and variance. With sampling weights, they are those of `svymean` and `svyvar`."""
        values = np.where(self.codes < 0, 0.0, values)
        means = values @ self.members / self.totals
        squares = np.einsum("gn,gn->g", self.members.T, (values - means[:, None]) ** 2) / self.totals
        with np.errstate(divide="ignore", invalid="ignore"):
            return means, squares * self.sizes / (self.sizes - 1)

    def covariance(self, influence: Floats) -> Floats:
        """Of totals whose (rows, k) weighted contributions these are."""
        meat, rows = self.sampling.meat(influence), len(influence)
        return meat.matrix if meat.clusters or meat.strata else meat.matrix * rows / (rows - 1)

    @property
    def df(self) -> float:
        if self.sampling.df is not None:
            return self.sampling.df
        keys = self.sampling.stratum_keys
        return len(self.codes) - (1 if keys is None else len(np.unique(keys)))


def compare_means(values: Floats, rows: ComparedRows) -> GroupTest:
    """Welch's test, which does not take the groups' variances to be equal."""
    means, variances = rows.moments(values)
    if len(means) < 2 or not (variances > 0).all():
        return GroupTest()
    if not rows.sampling.is_simple:
        return _design_wald(values, rows, "design_wald")
    count, precisions = len(means), rows.sizes / variances
    between = precisions @ (means - np.average(means, weights=precisions)) ** 2 / (count - 1)
    spread = ((1 - precisions / precisions.sum()) ** 2 / (rows.sizes - 1)).sum() / (count**2 - 1)
    statistic = between / (1 + 2 * (count - 2) * spread)
    p_value = float(special.fdtrc(count - 1, 1 / (3 * spread), statistic))
    if count > 2:
        return GroupTest("welch_anova", statistic, p_value)
    return GroupTest("welch_t", math.copysign(math.sqrt(statistic), means[0] - means[1]), p_value)


def compare_ranks(values: Floats, rows: ComparedRows) -> GroupTest:
    """Kruskal and Wallis's test, corrected for ties. For two groups it is Mann and Whitney's, as a z statistic."""
    weights = rows.members.sum(axis=1)
    places = np.unique(np.where(rows.codes < 0, 0.0, values), return_inverse=True)[1]
    ties, total = np.bincount(places, weights), weights.sum()
    if len(rows.totals) < 2 or np.count_nonzero(ties) < 2:
        return GroupTest()
    ranks = (ties.cumsum() - ties / 2)[places] / total
    if not rows.sampling.is_simple:
        return _design_wald(ranks, rows, "design_rank")
    gaps = rows.moments(ranks)[0] - 0.5
    statistic = float((total - 1) * (rows.totals @ gaps**2) / (weights @ (ranks - 0.5) ** 2))
    p_value = float(special.chdtrc(len(gaps) - 1, statistic))
    if len(gaps) > 2:
        return GroupTest("kruskal_wallis", statistic, p_value)
    return GroupTest("mann_whitney", math.copysign(math.sqrt(statistic), gaps[0]), p_value)


def _design_wald(values: Floats, rows: ComparedRows, name: str) -> GroupTest:
    """That the weighted means are equal, by F, as R's `regTermTest` has it."""
    means = rows.moments(values)[0]
    influence = rows.members * (np.where(rows.codes < 0, 0.0, values)[:, None] - means) / rows.totals
    count = len(means) - 1
    factor = cholesky(rows.covariance(np.diff(influence, axis=1)))
    if factor is None or rows.df <= count:
        return GroupTest()
    statistic = float(np.diff(means) @ factor.solve(np.diff(means))) / count
    return GroupTest(name, statistic, float(special.fdtrc(count, rows.df - count, statistic)))


def cross_table(levels: Ints, rows: ComparedRows) -> Floats:
    """(levels, groups) weights, without empty levels."""
    table = np.array(
        [np.bincount(np.maximum(levels, 0), column, levels.max() + 1) for column in rows.members.T]
    ).T
    return np.asarray(table[table.any(axis=1)])


def compare_shares(levels: Ints, rows: ComparedRows) -> GroupTest:
    """Pearson's test with no continuity correction, Fisher's for small counts, or Rao and Scott's for a design."""
    if len(rows.totals) < 2 or len(table := cross_table(levels, rows)) < 2:
        return GroupTest()
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    pearson = float(((table - expected) ** 2 / expected).sum())
    if not rows.sampling.is_simple:
        return _rao_scott(levels, rows, table, pearson)
    if expected.min() < _LEAST_EXPECTED:
        return fisher_test(table.round().astype(np.int64))
    df = (table.shape[0] - 1) * (table.shape[1] - 1)
    return GroupTest("chi_square", pearson, float(special.chdtrc(df, pearson)))


def _rao_scott(levels: Ints, rows: ComparedRows, table: Floats, pearson: float) -> GroupTest:
    """The second-order correction: Pearson's statistic over the sum of the generalised design effects, as an F."""
    total, shares = table.sum(), table.ravel() / table.sum()
    is_level = levels[:, None] == np.unique(levels[rows.members.any(axis=1)])
    cells = (is_level[:, :, None] * rows.members[:, None, :]).reshape(len(levels), -1)
    covariance = rows.covariance((cells - cells.sum(axis=1, keepdims=True) * shares) / total)
    interactions = np.kron(*(np.diff(np.eye(size), axis=0) for size in table.shape))
    scaled = interactions * np.divide(1, shares, out=np.zeros_like(shares), where=shares > 0)
    effects = np.linalg.pinv(scaled @ interactions.T / total) @ scaled @ covariance @ scaled.T
    if not (trace := float(np.trace(effects))) > 0:
        return GroupTest()
    df = trace**2 / float(np.trace(effects @ effects))
    return GroupTest("rao_scott", pearson / trace, float(special.fdtrc(df, df * rows.df, pearson / trace)))


def fisher_test(table: Ints) -> GroupTest:
    """The probability of the tables with these margins that are no likelier than this one."""
    observed = -special.gammaln(table + 1).sum()
    if (logs := _log_weights(table)) is not None:
        weights = np.exp(logs - logs.max())
        return GroupTest(
            "fisher", p_value=float(weights[logs <= observed + _TIED_WITHIN].sum() / weights.sum())
        )
    from scipy.stats import random_table  # Its import takes longer than most tables.

    drawn = random_table(table.sum(axis=1), table.sum(axis=0), seed=0)
    batch = max(1, _MOST_TABLES // table.size)
    batches = (drawn.rvs(min(batch, left)) for left in range(_SIMULATED_TABLES, 0, -batch))
    rarer = sum(
        int((-special.gammaln(tables + 1).sum(axis=(1, 2)) <= observed + _TIED_WITHIN).sum())
        for tables in batches
    )
    return GroupTest("fisher_simulated", p_value=(rarer + 1) / (_SIMULATED_TABLES + 1))


def _log_weights(table: Ints) -> Floats | None:
    """Of every table with these margins, up to a constant, cell by cell. None where there are too many."""
    table = table.T if table.shape[0] < table.shape[1] else table
    room = np.sort(table.sum(axis=0))[None, :]
    logs = np.zeros(1)
    # The largest row comes last, and takes what the others leave.
    for total in np.sort(table.sum(axis=1))[:-1]:
        left = np.full(len(room), total)
        for column in range(room.shape[1]):
            least = np.maximum(left - room[:, column + 1 :].sum(axis=1), 0)
            choices = np.minimum(left, room[:, column]) - least + 1
            if choices.sum() > _MOST_TABLES:
                return None
            parent = np.repeat(np.arange(len(room)), choices)
            cell = least[parent] + np.arange(len(parent)) - (choices.cumsum() - choices)[parent]
            room, left, logs = room[parent], left[parent] - cell, logs[parent] - special.gammaln(cell + 1)
            room[:, column] -= cell
    return np.asarray(logs - special.gammaln(room + 1).sum(axis=1))


def smd_of_numbers(values: Floats, rows: ComparedRows) -> float:
    """The gap between two means over the root of their mean variance; for more groups, the mean over the pairs."""
    means, variances = rows.moments(values)
    return _mean_distance(
        [np.array([mean]) for mean in means], [np.array([[spread]]) for spread in variances]
    )


def smd_of_levels(levels: Ints, rows: ComparedRows) -> float:
    """The same for the shares of all levels but one, as a Mahalanobis distance (Yang and Dalton)."""
    if len(rows.totals) < 2:
        return math.nan
    shares = list((cross_table(levels, rows) / rows.totals)[1:].T)
    return _mean_distance(shares, [np.diag(share) - np.outer(share, share) for share in shares])


def _mean_distance(means: list[Floats], covariances: list[Floats]) -> float:
    distances = []
    for first, second in itertools.combinations(range(len(means)), 2):
        gap, pooled = means[first] - means[second], (covariances[first] + covariances[second]) / 2
        if not np.isfinite(pooled).all():
            return math.nan
        solved = np.linalg.pinv(pooled) @ gap
        # Groups that do not overlap at all are no finite number of deviations apart.
        distances.append(
            math.sqrt(abs(float(gap @ solved))) if np.allclose(pooled @ solved, gap) else math.nan
        )
    return float(np.mean(distances)) if distances else math.nan
