"""Rubin's rules, which combine the fits to several imputed data sets."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import msgspec
import numpy as np
from scipy import sparse

from oddsmith.arrays import Floats
from oddsmith.engine.symmetric import Symmetric, plus_low_rank
from oddsmith.measures.calibrators import Linear
from oddsmith.model.group_effects import GroupEffects
from oddsmith.model.record import Record, Uncertainty, uncentre_covariance

# A smaller relative increase in variance is rounding, and would be divided by.
_NO_INCREASE = 1e-12


class PooledVariance(NamedTuple):
    variance: Floats
    df: Floats
    missing_information: Floats


def rubin(estimates: Floats, variances: Floats, complete_df: float | Floats) -> PooledVariance:
    """From a row of estimates and a row of their variances for each set."""
    added = added_variance(estimates)
    total = variances.mean(axis=0) + added
    share = np.divide(added, total, out=np.zeros_like(total), where=total > 0)
    df = barnard_rubin(share, len(estimates), complete_df)
    return PooledVariance(total, df, share + (1 - share) * 2 / (df + 3))


def added_variance(estimates: Floats) -> Floats:
    """What not knowing the missing values adds to each estimate's variance."""
    return np.asarray((1 + 1 / len(estimates)) * estimates.var(axis=0, ddof=1))


def plus_added_covariance(covariance: Symmetric, estimates: Floats, sign: float = 1.0) -> Symmetric:
    """With what not knowing the missing values adds, whose rank is below the number of sets."""
    sets = len(estimates)
    deviations = estimates - estimates.mean(axis=0)
    return plus_low_rank(covariance, deviations.T, np.eye(sets) * sign * (1 + 1 / sets) / (sets - 1))


def barnard_rubin(share: Floats, sets: int, complete_df: float | Floats) -> Floats:
    """Degrees of freedom, where `share` of the variance is due to the missing values."""
    return 1 / (share**2 / (sets - 1) + 1 / _observed_df(share, complete_df))


def _observed_df(share: Floats, complete_df: float | Floats) -> Floats:
    return (complete_df + 1) / (complete_df + 3) * complete_df * np.maximum(1 - share, _NO_INCREASE)


def d1_df(increase: float, count: int, sets: int, complete_df: float) -> float:
    """The denominator's degrees of freedom in the D1 test (Li, Raghunathan and Rubin, 1991).

    They are held below those of the complete data as Barnard and Rubin's are, and equal theirs for one constraint.
    """
    share = np.array(increase / (1 + increase))
    spread = count * (sets - 1)
    if count == 1 or increase < _NO_INCREASE:
        return float(barnard_rubin(share, sets, complete_df))
    if spread > 4:
        large = 4 + (spread - 4) * (1 + (1 - 2 / spread) / increase) ** 2
    else:
        large = spread * (1 + 1 / count) * (1 + 1 / increase) ** 2 / 2
    return float(1 / (1 / large + 1 / _observed_df(share, complete_df)))


def complete_data_df(record: Record) -> float:
    """Of the fit to one completed set. Where its coefficients differ, the least."""
    if record.uncertainty is not None and record.uncertainty.df is not None:
        return float(record.uncertainty.df[0])
    return max(1.0, record.statistics.individuals - record.statistics.parameters / len(record.coefficients))


def complete_df_by_function(record: Record, gradients: Any) -> Floats:
    """Each coefficient's degrees of freedom count by its share of the function's variance."""
    uncertainty, (count, width) = record.uncertainty, gradients.shape
    if uncertainty is None or uncertainty.df is None or np.ptp(uncertainty.df) == 0:
        return np.full(count, complete_data_df(record))
    parts = sparse.csr_array(gradients).power(2).multiply(uncertainty.whole.diagonal()[:width])
    spent = parts @ (1 / uncertainty.df[:width])
    df = np.full(count, complete_data_df(record))
    np.divide(parts.sum(axis=1), spent, out=df, where=spent > 0)
    return df


def coefficients_by_set(records: Sequence[Record], centre: Floats) -> Floats:
    """A row for each set, of its parameters with their intercepts at `centre`."""
    return np.array([record.parameters(centre) for record in records])


def pooled_uncertainty(records: Sequence[Record]) -> Uncertainty | None:
    """With the intercepts at the first record's centre."""
    first = records[0]
    if first.uncertainty is None or any(record.uncertainty is None for record in records):
        return None
    kind, nuisance = first.uncertainty.kind, len(first.nuisance)
    by_set, sets = coefficients_by_set(records, first.centre), len(records)
    within = []
    for record in records:
        assert record.uncertainty is not None
        within.append(uncentre_covariance(record.uncertainty.whole, record.centre - first.centre, nuisance))
    total = plus_added_covariance(reduce(operator.add, within) * (1 / sets), by_set)
    if first.statistics.method == "penalised":
        return Uncertainty(kind, total)
    estimates, variances = np.swapaxes([record.table_estimates() for record in records], 0, 1)
    df = first.uncertainty.df
    pooled = rubin(estimates, variances, complete_data_df(first) if df is None else df)
    uncertainty = Uncertainty.of(kind, total, nuisance, pooled.df)
    return msgspec.structs.replace(uncertainty, missing_information=pooled.missing_information)


def _pooled_groups(records: Sequence[Record]) -> GroupEffects | None:
    if not (by_set := [record.groups for record in records if record.groups]):
        return None
    effects, errors = np.swapaxes([(groups.effects, groups.errors) for groups in by_set], 0, 1)
    variances = (errors**2).mean(axis=0) + added_variance(effects)
    return GroupEffects(effects.mean(axis=0), np.sqrt(variances), by_set[0].sizes, are_few=by_set[0].are_few)


def pool_records(records: Sequence[Record], rows: int) -> Record:
    first = records[0]
    coefficients = np.mean([record.coefficients for record in records], axis=0)
    parameters = np.count_nonzero(coefficients) if first.recipe.penalty else first.statistics.parameters
    statistics = msgspec.structs.replace(
        first.statistics,
        rows_read=rows,
        rows_used=rows,
        parameters=int(parameters),
        log_likelihood=float(np.mean([record.statistics.log_likelihood for record in records])),
        penalised_log_likelihood=None,
        has_likelihood=False,
        imputations=len(records),
    )
    shifts = [shift for record in records for shift in record.calibration if isinstance(shift, Linear)]
    intercepts = [shift.intercept for shift in shifts]
    return msgspec.structs.replace(
        first,
        coefficients=coefficients,
        # A set that holds a coefficient gives it no variance, so the mean variance would be far too small.
        on_bound=sorted({place for record in records for place in record.on_bound}),
        nuisance=np.mean([record.nuisance for record in records], axis=0).tolist(),
        groups=_pooled_groups(records),
        averages=np.mean([record.averages for record in records], axis=0),
        uncertainty=pooled_uncertainty(records),
        calibration=[Linear(shifts[0].reason, float(np.mean(intercepts)))] if shifts else [],
        statistics=statistics,
    )
