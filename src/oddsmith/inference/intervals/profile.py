"""Profile-likelihood limits for any linear function of the coefficients and, for a Firth fit, its test."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import numpy as np
from scipy import sparse

from oddsmith.arrays import Floats
from oddsmith.engine.firth import likelihood_work
from oddsmith.engine.layout import move_intercepts
from oddsmith.engine.optimum import Optimum
from oddsmith.engine.rows import Block
from oddsmith.engine.symmetric import DiagonalLowRank, Symmetric, as_array, quadratic_forms
from oddsmith.findings import Finding
from oddsmith.inference.covariance import variance_and_leverage
from oddsmith.inference.distributions import chi_square_log_p
from oddsmith.inference.intervals.allowance import UNASKED_WORK, Allowance, AllowanceSpentError
from oddsmith.inference.intervals.level_profile import LevelProfiles
from oddsmith.inference.intervals.profile_search import EXACT, ROUGH, Goals, ProfilePoints, search
from oddsmith.inference.intervals.profile_walk import walk
from oddsmith.inference.intervals.valleys import STARTS, farthest_valley, in_one_valley
from oddsmith.inference.intervals.whitened_loss import WhitenedLoss, chunks
from oddsmith.inference.pooling import complete_df_by_function
from oddsmith.inference.validity import profiles_by_default, require_likelihood
from oddsmith.measures.uncertainty import critical_value
from oddsmith.messages import Option
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import ProfileLimits, Record
from oddsmith.progress import announce
from oddsmith.threads import single_threaded_blas

# Beyond this many standard errors the series says nothing, and p is below 1e-15 by any test.
_SERIES_REACH = 8.0
# Held leverages stand in for Firth's penalty where they miss its loss by less than this share.
_SMALL_GAP = 0.04
# The tolerance of a search with held leverages, which is about as wrong as they are.
_NEAR = 1e-3
_NOTABLE_GAIN = 0.02  # In log-likelihood: more than a rough search can be wrong by.
# The usual evaluations for a goal: with held leverages, exactly by the tolerance, and from each further start.
_HELD_EVALUATIONS, _EXACT_EVALUATIONS, _VALLEY_EVALUATIONS = 6, {EXACT: 12, ROUGH: 2}, 25
_GOALS_AT_ONCE = 384


def with_profile_limits(fitted: FitResult, level: float = 0.95, *, may_defer: bool = False) -> FitResult:
    """The fit with the profile limits of its coefficients in its record. If it may, it defers those that take long."""
    record = fitted.record
    require_likelihood(record, "profile", Option("interval", "wald"))
    assert record.uncertainty is not None
    stored = record.uncertainty.profile
    if stored is not None and stored.level == level and (may_defer or not stored.deferred):
        return fitted
    limits, gain = _limits_and_gain(fitted, _table_weights(record), level, may_defer)
    findings = [
        finding for finding in record.findings if finding.code not in ("limits_deferred", "higher_peak")
    ]
    if gain > _NOTABLE_GAIN:
        findings.append(Finding("higher_peak", "warning", values={"gain": gain}))
    if limits.deferred:
        findings.append(_deferral_finding(record, len(limits.deferred)))
    uncertainty = msgspec.structs.replace(record.uncertainty, profile=limits)
    return fitted.with_record(uncertainty=uncertainty, findings=findings)


def _table_weights(record: Record) -> Any:
    """Each parameter as tables give it, as weights on the centred ones. They are sparse where the model is wide."""
    size, width = record.coefficients.size, record.design.width
    if (
        record.uncertainty
        and not record.nuisance
        and isinstance(record.uncertainty.covariance, DiagonalLowRank)
    ):
        intercept = sparse.csr_array(np.eye(1, width) - record.centre)
        return sparse.vstack([intercept, sparse.eye_array(width - 1, width, k=1)], "csr")
    units = np.eye(size + len(record.nuisance))
    units[:, :size] = move_intercepts(units[:, :size].reshape(-1, width), -record.centre).reshape(-1, size)
    shown = np.arange(len(units)) < (len(units) if record.family.intercepts() else size)
    return record.in_tables(units).T * shown[:, None]


def _deferral_finding(record: Record, count: int) -> Finding:
    separations = (
        found for found in record.findings if found.code in ("separation", "complete_in_combination")
    )
    causes = list(dict.fromkeys(name for found in separations for name in found.columns))
    return Finding("limits_deferred", "warning", causes, {"count": count}, "separated" if causes else "asked")


def with_default_intervals(fitted: FitResult) -> FitResult:
    """The fit with whatever its default coefficient table needs from the rows."""
    return with_profile_limits(fitted, may_defer=True) if profiles_by_default(fitted.record) else fitted


def profile_limits(
    fitted: FitResult, weights: Any, level: float, *, may_defer: bool = False
) -> ProfileLimits:
    """For each row of `weights` on the centred coefficients. A row that has no variance gets NaN."""
    return _limits_and_gain(fitted, weights, level, may_defer)[0]


def _limits_and_gain(
    fitted: FitResult, weights: Any, level: float, may_defer: bool
) -> tuple[ProfileLimits, float]:
    """Also by how much the best of the tests' fits is above the estimate, which only another peak can be."""
    criticals = _critical_roots(fitted.record, weights, level)
    with single_threaded_blas():
        space = WhitenedLoss(fitted.optima[0], Allowance(UNASKED_WORK if may_defer else math.inf))
        weights = space.optimum.in_basis(weights)
        estimates, varies = weights @ space.optimum.coefficients, abs(weights).sum(axis=1) > 0
        results = np.full((3, len(estimates)), np.nan)
        for critical in np.unique(criticals[varies]).tolist():
            rows = np.flatnonzero(varies & (criticals == critical))
            results[:, rows] = _level_by_level(space, weights[rows], critical)
            if len(rows := rows[np.isnan(results[0, rows])]):
                results[:, rows] = _in_whole_space(space, weights[rows], critical)
    below, above, rise = results
    log_p = chi_square_log_p(2 * rise, np.ones(len(rise)))
    deferred = np.flatnonzero(varies & np.isnan(below)).tolist()
    gain = -float(np.nan_to_num(rise).min(initial=0.0))
    return ProfileLimits(level, estimates - below, estimates + above, log_p, deferred), gain


def _level_by_level(space: WhitenedLoss, weights: Any, critical: float) -> Floats:
    """As `_in_whole_space`, for a Firth fit's absorbed levels and slopes. NaN where it cannot settle one."""
    optimum, results = space.optimum, np.full((3, weights.shape[0]), np.nan)
    is_wanted = optimum.problem.layout.absorbed and space.is_rough and not space.has_valleys
    if not (is_wanted and (profiles := LevelProfiles.of(optimum))):
        return results
    weights, levels = sparse.csr_array(weights), profiles.curvature.levels
    by_level, is_used = weights[:, levels], weights != 0
    is_slope = is_used[:, np.append(0, levels)].sum(axis=1) == 0
    if len(rows := np.flatnonzero((is_used.sum(axis=1) == 1) & (np.diff(by_level.indptr) == 1))):
        places, multiples = by_level[rows].indices, by_level[rows].data
        found, doubts = profiles.profiles(critical)
        below, above, rise = np.where(doubts[places] <= ROUGH, found[:, places], np.nan)
        results[:, rows] = *np.where(multiples > 0, [below, above], [above, below]) * np.abs(multiples), rise
    if len(rows := np.flatnonzero(is_slope)):
        errors = np.sqrt(quadratic_forms(weights[rows], profiles.covariance))
        steps = weights[rows].toarray() @ profiles.covariance / errors[:, None]
        zeros = -(weights[rows] @ optimum.coefficients) / errors
        found, bound = _series(optimum, profiles.within, steps, zeros, critical)
        found[:2] *= errors
        results[:, rows] = np.where(bound <= ROUGH, found, np.nan)
    return results


def _in_whole_space(space: WhitenedLoss, weights: Any, critical: float) -> Floats:
    """Rows of: the distance down to each lower limit, that up to each upper, and the loss's rise at zero."""
    problem, count = space.optimum.problem, weights.shape[0]
    # So many levels may be left that even their series would take long.
    if (
        problem.layout.absorbed
        and count * _HELD_EVALUATIONS * likelihood_work(problem) > space.allowance.left
    ):
        return np.full((3, count), np.nan)
    estimates, directions = weights @ space.optimum.coefficients, as_array(weights @ space.root)
    errors = np.linalg.norm(directions, axis=1)
    results = _profiles(space, directions / errors[:, None], -estimates / errors, critical)
    results[:2] *= errors
    return results


def _critical_roots(record: Record, weights: Any, level: float) -> Floats:
    """Of the rise in deviance. Among few groups it is n log(1 + t² / df), which is exact for normal group means."""
    if record.groups is None or record.uncertainty is None or record.uncertainty.df is None:
        return np.full(weights.shape[0], critical_value(level))
    spare = record.uncertainty.df[-1]
    df = np.maximum(complete_df_by_function(record, weights), spare)
    spent = len(record.groups.effects) - spare
    return np.asarray(np.sqrt((df + spent) * np.log1p(critical_value(level, df) ** 2 / df)))


def _profiles(space: WhitenedLoss, directions: Floats, zeros: Floats, critical: float) -> Floats:
    """As `_in_whole_space`, in standard errors."""
    if not space.optimum.is_firth:
        return _search_profiles(space, directions, zeros, critical, EXACT)
    if not space.is_rough:
        return _search_if_allowed(space, directions, zeros, critical, EXACT)
    results, bound = _series(
        space.optimum, space.optimum.covariance, directions @ space.root.T, zeros, critical
    )
    if (loose := bound > ROUGH).any():
        results[:, loose] = _search_if_allowed(space, directions[loose], zeros[loose], critical, ROUGH)
    return results


def _search_if_allowed(
    space: WhitenedLoss, directions: Floats, zeros: Floats, critical: float, tolerance: float
) -> Floats:
    """For a Firth fit. Those that the allowance would not last for, or does not, are NaN."""
    evaluations = _EXACT_EVALUATIONS[tolerance]
    if space.has_valleys:
        evaluations += _VALLEY_EVALUATIONS * (STARTS if tolerance == EXACT else 1)
    by_goal = _HELD_EVALUATIONS * likelihood_work(space.optimum.problem) + evaluations * space.exact_work
    try:
        space.allowance.expect(3 * len(directions) * by_goal)
        results = _search_profiles(space, directions, zeros, critical, tolerance)
    except AllowanceSpentError:
        return np.full((3, len(directions)), np.nan)
    return np.where(np.isnan(results[:2]).any(axis=0), np.nan, results)


def _series(
    optimum: Optimum, leverage_form: Symmetric, steps: Floats, zeros: Floats, critical: float
) -> tuple[Floats, Floats]:
    """The profile as a cubic along `steps` of one standard error, and a bound on the next term of its limits.

    With d a row's change in log-odds per standard error, v its variance and h its leverage, the quartic term
    moves a limit z by at most z³ sum(v d⁴) / 6, and the penalty's curvature by at most 3 z sum(h d²) / 8.
    """
    sums = partial(_moment_sums, optimum.coefficients, leverage_form, steps)
    problem = optimum.quick_problem if isinstance(leverage_form, np.ndarray) else optimum.problem
    skew, fourth, penalty = problem.rows.fold(sums)
    lean = skew * critical**2 / 6
    rise = np.where(np.abs(zeros) <= _SERIES_REACH, zeros**2 / 2 + skew * zeros**3 / 6, np.nan)
    bound = critical**3 * fourth / 6 + 3 * critical * penalty / 8
    return np.array([critical + lean, critical - lean, rise]), bound


def _moment_sums(coefficients: Floats, covariance: Symmetric, steps: Floats, block: Block) -> Floats:
    variance, leverage = variance_and_leverage(block, coefficients, covariance)
    skewness = -variance * np.tanh(block.linear_predictor(coefficients) / 2)
    sums = []
    for chunk in chunks(steps, block):
        change = block.matrix.matvec(chunk)
        square = change * change
        sums.append([(square * change) @ skewness, (square * square) @ variance, square @ leverage])
    return np.hstack(sums)


def _search_profiles(
    space: WhitenedLoss, directions: Floats, zeros: Floats, critical: float, tolerance: float
) -> Floats:
    count = len(directions)
    kinds = 3 if space.optimum.is_firth else 2  # Each limit and, for Firth's test, the zero.
    sides = np.vstack([-directions, directions, directions][:kinds])
    rises = np.repeat([critical**2 / 2, critical**2 / 2, np.nan][:kinds], count)
    goals = Goals(sides, rises, np.tile(zeros, kinds))
    results, points = np.full(3 * count, np.nan), np.empty_like(sides)
    for start in range(0, kinds * count, _GOALS_AT_ONCE):
        announce("profile", start, kinds * count)
        part = slice(start, min(start + _GOALS_AT_ONCE, kinds * count))
        points[part], rise = _reach_goals(space, goals[part], tolerance)
        reach = np.einsum("ij,ij->i", sides[part], points[part])
        results[part] = np.where(np.isnan(rises[part]), rise, reach)
    if space.optimum.is_firth and space.has_valleys:
        for test, zero in enumerate(zeros, 2 * count):
            limit = test - (count if zero > 0 else 2 * count)  # The one on the side of zero.
            results[[limit, test]] = in_one_valley(
                space, goals[limit : limit + 1], abs(zero), points[[limit, test]], results[test]
            )
    return results.reshape(3, count)


def _firth_search(space: WhitenedLoss, goals: Goals, tolerance: float) -> ProfilePoints:
    """With the leverages held, all goals are reached cheaply and nearly. The true penalty then corrects them."""
    points, rise = search(space.together, goals, goals.quadratic_points(), _NEAR)
    close = np.zeros(len(rise), bool)
    if tolerance == ROUGH:
        # Where the two losses differ little, allowing for the difference leaves an error of about its square.
        gaps = space.firth_rise(points) - rise
        close = np.abs(gaps) < _SMALL_GAP * np.maximum(rise, 1.0)
        rise = rise + gaps
        if (moved := close & ~np.isnan(goals.rise)).any():
            lowered = replace(goals, rise=goals.rise - gaps)[moved]
            points[moved], rise[moved] = search(space.together, lowered, points[moved], tolerance)
    if (far := ~close).any():
        points[far], rise[far] = search(space.exactly, goals[far], points[far], min(tolerance, _NEAR))
    return ProfilePoints(points, rise)


def _reach_goals(space: WhitenedLoss, goals: Goals, tolerance: float) -> ProfilePoints:
    if space.optimum.is_firth:
        found = _firth_search(space, goals, tolerance)
    else:
        found = search(space.together, goals, goals.quadratic_points(), tolerance)
    for index in np.flatnonzero(np.isnan(found.rise)):
        goal = goals.directions[index], goals.rise[index], goals.reach[index]
        found.points[index], found.rise[index] = walk(space, *goal)
    return farthest_valley(space, goals, found) if space.optimum.is_firth and tolerance == EXACT else found
