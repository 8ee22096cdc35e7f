"""How much the groups differ, and each one's effect."""

import math
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
import polars as pl
from scipy.special import chdtri, ndtri

from oddsmith.engine.optimum import Optimum
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.errors import OddsmithError
from oddsmith.families.multilevel import MOST_SD
from oddsmith.inference.coefficients import odds_ratio_columns, result_table, wald_columns
from oddsmith.inference.distributions import chi_square_log_p, p_value
from oddsmith.inference.pooling import added_variance
from oddsmith.measures.predictions import Z_95
from oddsmith.model.fitted import FitResult
from oddsmith.model.group_effects import GroupEffects, GroupSpread
from oddsmith.model.record import Record
from oddsmith.threads import single_threaded_blas

_LOGISTIC_VARIANCE = math.pi**2 / 3
_PROFILE = Stopping(step=1e-4, final_hessian=False)
_WITHIN = 1e-4  # In the signed root of the likelihood ratio, which is about a standard error.
_MOST_STEPS = 30


def with_group_spread(fitted: FitResult) -> FitResult:
    """After imputation, the first set's limits are widened by what the sets add to the variance."""
    groups = fitted.record.groups
    if groups is None or groups.spread is not None:
        return fitted
    uncertainty = fitted.complete.record.uncertainty
    df = None if uncertainty is None or uncertainty.df is None else uncertainty.df[-1]
    with single_threaded_blas():
        low, high, statistic = _profile_of_sd(
            fitted.complete.optima[0], *_critical_roots(len(groups.effects), df)
        )
    if fitted.imputed:
        first, sd = fitted.complete.record.nuisance[0], fitted.record.nuisance[0]
        added = Z_95 * math.sqrt(added_variance(np.array([fit.record.nuisance[0] for fit in fitted.imputed])))
        low = max(0.0, sd - math.hypot(first - low, added)) if low else 0.0
        high = sd + math.hypot(high - first, added)
    return fitted.with_record(
        groups=msgspec.structs.replace(
            groups, spread=GroupSpread(low, high if math.isfinite(high) else None, statistic)
        )
    )


def _critical_roots(groups: int, df: float | None) -> tuple[float, float]:
    """Of the rise in deviance at the lower and the upper limit. Few groups put the estimate too low.

    The upper is then that which is exact for normal group means, and the lower that of the test of zero at 5%.
    """
    if df is None:
        return Z_95, Z_95
    ratio = chdtri(df, 0.975) / groups
    return float(ndtri(0.95)), math.sqrt(groups * (ratio - 1 - math.log(ratio)))


def _profile_of_sd(optimum: Optimum, below: float, above: float) -> tuple[float, float, float]:
    sd, constraint = float(optimum.coefficients[-1]), np.eye(len(optimum.coefficients))[-1:]

    def root(value: float) -> float:
        start = optimum.nearest(optimum.coefficients, constraint, value)
        return math.sqrt(
            max(0.0, 2 * (optimum.constrained_minimum(constraint, start, _PROFILE).loss - optimum.loss))
        )

    def limit(inside: tuple[float, float], outside: tuple[float, float], critical: float) -> float:
        """By the secant method, held between points on either side."""
        previous, latest = inside, outside
        for _ in range(_MOST_STEPS):
            slope = (latest[1] - previous[1]) / (latest[0] - previous[0])
            value = latest[0] + (critical - latest[1]) / slope if slope else math.nan
            if not min(inside[0], outside[0]) < value < max(inside[0], outside[0]):
                value = (inside[0] + outside[0]) / 2
            previous, latest = latest, (value, root(value))
            if abs(latest[1] - critical) < _WITHIN:
                break
            inside, outside = (latest, outside) if latest[1] < critical else (inside, latest)
        return latest[0]

    at_zero = root(0.0) if sd else 0.0
    reach = min(1.0, 1.2 * above * math.sqrt(optimum.covariance.diagonal()[-1]))
    while (beyond := root(sd + reach)) < above and sd + reach < 2 * MOST_SD:
        reach *= 2
    high = limit((sd, 0.0), (sd + reach, beyond), above) if beyond >= above else math.inf
    return limit((sd, 0.0), (0.0, at_zero), below) if at_zero > below else 0.0, high, at_zero**2


def spread_statistics(record: Record) -> dict[str, Any]:
    """The ICC is on the latent scale. The test is of a variance on its boundary, so half of its null is zero."""
    if (groups := record.groups) is None:
        return {}
    spread = groups.spread
    high = math.inf if spread is None or spread.high is None else spread.high
    sds = {"": record.nuisance[0]} | ({"_low": spread.low, "_high": high} if spread else {})
    scales: dict[str, Callable[[float], float]] = {
        "random_sd": lambda sd: sd,
        "random_variance": lambda sd: sd**2,
        "icc": lambda sd: 1 - _LOGISTIC_VARIANCE / (sd**2 + _LOGISTIC_VARIANCE),
        "median_odds_ratio": lambda sd: math.exp(math.sqrt(2) * ndtri(0.75) * sd),
    }
    figures = {name + end: scale(sd) for name, scale in scales.items() for end, sd in sds.items()}
    if spread:
        tail = float(p_value(chi_square_log_p(np.array(spread.statistic), np.array(1.0)) - math.log(2)))
        figures |= {"random_statistic": spread.statistic, "random_p_value": tail if spread.statistic else 1.0}
    return {"groups": len(groups.effects), **figures}


def random_effects(record: Record, level: float) -> pl.DataFrame:
    groups: GroupEffects | None = record.groups
    if groups is None or record.design.group is None:
        raise OddsmithError("needs_random_intercept")
    columns = wald_columns(groups.effects, groups.errors, level)
    figures = {name: columns[name] for name in ("estimate", "std_error", "ci_low", "ci_high")}
    numbers = {"rows": groups.sizes.round().astype(np.int64), **figures, **odds_ratio_columns(columns)}
    return result_table({"group": record.design.group.levels}, numbers)
