"""Estimates, errors and limits for linear functions of the coefficients.

Weights are sparse rows over `Record.centred_coefficients.ravel()`, and then perhaps the nuisance parameters.
"""

from typing import Any

import numpy as np
from scipy import sparse

from oddsmith.arrays import Floats
from oddsmith.engine.objective import dense_if_narrow
from oddsmith.engine.precision import TINY
from oddsmith.engine.symmetric import quadratic_forms
from oddsmith.inference.coefficients import odds_ratio_columns, wald_columns, with_profile
from oddsmith.inference.intervals.profile import profile_limits
from oddsmith.inference.pooling import (
    added_variance,
    barnard_rubin,
    coefficients_by_set,
    complete_df_by_function,
)
from oddsmith.inference.validity import defers_limits, profiles_by_default
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import ProfileLimits

# Among columns that all but repeat each other, a variance can cancel down to this share of its terms: rounding.
_ROUNDING = 1e-14


def estimates_by_set(fitted: FitResult, weights: Any) -> Floats:
    """(sets, functions), for a fit pooled over imputations."""
    by_set = coefficients_by_set([fit.record for fit in fitted.imputed], fitted.record.centre)
    return np.asarray(weights @ by_set[:, : weights.shape[1]].T).T


def delta_columns(fitted: FitResult, estimates: Floats, gradients: Any, level: float) -> dict[str, Floats]:
    """Wald's figures for any smooth functions. `gradients` is None where no errors can be had."""
    uncertainty = fitted.record.uncertainty
    if uncertainty is None or gradients is None:
        return wald_columns(estimates, np.full(len(estimates), np.nan), level)
    gradients = sparse.csr_array(gradients)
    covariance = (
        uncertainty.whole if gradients.shape[1] > len(uncertainty.covariance) else uncertainty.covariance
    )
    variances = quadratic_forms(gradients, covariance)
    most = (abs(gradients) @ np.sqrt(np.abs(covariance.diagonal()))) ** 2
    variances[variances < _ROUNDING * most] = np.nan
    if held := fitted.record.on_bound:
        moves = gradients != 0
        held_moves = moves[:, held].sum(axis=1)
        variances[(held_moves > 0) & (held_moves == moves.sum(axis=1))] = np.nan
    df = None if uncertainty.df is None else complete_df_by_function(fitted.complete.record, gradients)
    if fitted.imputed and df is not None:
        shares = added_variance(estimates_by_set(fitted, gradients)) / np.maximum(variances, TINY)
        df = barnard_rubin(shares, len(fitted.imputed), df)
    is_tested = fitted.record.statistics.method != "penalised"
    return wald_columns(estimates, np.sqrt(variances), level, df, tested=is_tested)


def linear_columns(fitted: FitResult, weights: Any, level: float) -> dict[str, Floats]:
    """The columns of the coefficient table, by the method that it uses."""
    columns = delta_columns(fitted, weights @ fitted.record.centred_coefficients.ravel(), weights, level)
    if profiles_by_default(fitted.record):
        columns = with_profile(columns, _profile(fitted, sparse.csr_array(weights), level))
    return columns | odds_ratio_columns(columns)


def _profile(fitted: FitResult, weights: Any, level: float) -> ProfileLimits:
    """A multiple of one slope takes its limits from the record, if they are there."""
    assert fitted.record.uncertainty is not None
    stored = fitted.record.uncertainty.profile
    results = np.empty((3, weights.shape[0]))
    known, is_deferred = np.zeros((2, weights.shape[0]), bool)
    if stored is not None and stored.level == level:
        is_used = weights != 0
        known = (is_used.sum(axis=1) == 1) & (is_used[:, :1].sum(axis=1) == 0)
        slopes, multiples = is_used[known].indices, weights[known].sum(axis=1)
        limits = np.sort(multiples * np.array([stored.low[slopes], stored.high[slopes]]), axis=0)
        results[:, known] = *limits, stored.log_p[slopes]
        is_deferred[known] = np.isin(slopes, stored.deferred)
    if not known.all():
        rows = dense_if_narrow(weights[~known])
        fresh = profile_limits(fitted, rows, level, may_defer=defers_limits(fitted.record))
        results[:, ~known] = fresh.low, fresh.high, fresh.log_p
        is_deferred[np.flatnonzero(~known)[fresh.deferred]] = True
    low, high, log_p = results
    return ProfileLimits(level, low, high, log_p, np.flatnonzero(is_deferred).tolist())
