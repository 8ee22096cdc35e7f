"""Profile-likelihood limits for any linear function of the coefficients and, for a Firth fit, its test."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import msgspec
import numpy as np
from scipy import sparse

from oddsmith.arrays import Floats
from oddsmith.engine.bernoulli import BERNOULLI, bernoulli
from oddsmith.engine.cholesky import LevelsFirst, cholesky
from oddsmith.engine.firth import evaluation_work, likelihood_work, with_pseudo_counts
from oddsmith.engine.layout import move_intercepts
from oddsmith.engine.loss import Loss
from oddsmith.engine.optimum import Optimum
from oddsmith.engine.peaks import has_several_peaks
from oddsmith.engine.rows import Block, OneBlock
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.engine.symmetric import DiagonalLowRank, Symmetric, as_array, quadratic_forms
from oddsmith.errors import ConvergenceError
from oddsmith.findings import Finding
from oddsmith.inference.covariance import variance_and_leverage
from oddsmith.inference.distributions import chi_square_log_p
from oddsmith.inference.intervals.allowance import UNASKED_WORK, Allowance, AllowanceSpentError
from oddsmith.inference.intervals.level_profile import LevelProfiles
from oddsmith.inference.intervals.profile_search import Goals, ProfilePoints, search
from oddsmith.inference.pooling import complete_df_by_function
from oddsmith.inference.validity import profiles_by_default, require_likelihood
from oddsmith.measures.uncertainty import critical_value
from oddsmith.messages import Option
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import ProfileLimits, Record
from oddsmith.progress import announce
from oddsmith.threads import map_threaded, single_threaded_blas

T = TypeVar("T")

# Errors allowed in a limit, in standard errors. The rough one is for Firth fits beyond _MOST_EXACT_WORK, which
# is rows times coefficients cubed: every exact step of every search then costs an information matrix.
_EXACT, _ROUGH = 1e-10, 0.01
_MOST_EXACT_WORK = 3e8
# Beyond this many standard errors the series says nothing, and p is below 1e-15 by any test.
_SERIES_REACH = 8.0
# Held leverages stand in for Firth's penalty where they miss its loss by less than this share.
_SMALL_GAP = 0.04
# The tolerance of a search with held leverages, which is about as wrong as they are.
_NEAR = 1e-3
# A limit this many times as distant as Wald's is far, and other valleys are sought at these multiples of the estimate.
_FAR = 1.1
_MULTIPLES = (0.7, 1.0, 1.5, 2.2, 3.2, 4.5)
_BRIEF = Stopping(step=0.01, final_hessian=False, max_iterations=25)
_NOTABLE_GAIN = 0.02  # In log-likelihood: more than a rough search can be wrong by.
# The usual evaluations for a goal: with held leverages, exactly by the tolerance, and from each further start.
_HELD_EVALUATIONS, _EXACT_EVALUATIONS, _VALLEY_EVALUATIONS = 6, {_EXACT: 12, _ROUGH: 2}, 25
_SOLVER_SHARE = 2.0  # The work of a solver's step, with its Hessian and retries, in evaluations.
_CELLS_AT_ONCE = 2**15
_GOALS_AT_ONCE = 384
# Threads over points repay from this many cells. Larger data has threads over its blocks.
_THREADED_CELLS = range(30_001, 1_500_000)
_THREADED_ROWS = 2000
# A walk gives up at this many standard errors, and its root finder is shown no higher rise than this.
_OUT_OF_REACH, _HIGHEST_RISE = 1e12, 1e6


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
        space = _WhitenedLoss(fitted.optima[0], Allowance(UNASKED_WORK if may_defer else math.inf))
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


def _level_by_level(space: "_WhitenedLoss", weights: Any, critical: float) -> Floats:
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
        below, above, rise = np.where(doubts[places] <= _ROUGH, found[:, places], np.nan)
        results[:, rows] = *np.where(multiples > 0, [below, above], [above, below]) * np.abs(multiples), rise
    if len(rows := np.flatnonzero(is_slope)):
        errors = np.sqrt(quadratic_forms(weights[rows], profiles.covariance))
        steps = weights[rows].toarray() @ profiles.covariance / errors[:, None]
        zeros = -(weights[rows] @ optimum.coefficients) / errors
        found, bound = _series(optimum, profiles.within, steps, zeros, critical)
        found[:2] *= errors
        results[:, rows] = np.where(bound <= _ROUGH, found, np.nan)
    return results


def _in_whole_space(space: "_WhitenedLoss", weights: Any, critical: float) -> Floats:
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


@dataclass(frozen=True)
class _WhitenedLoss:
    """The objective around its optimum, in coordinates where the information is the identity."""

    optimum: Optimum
    allowance: Allowance

    @cached_property
    def exact_work(self) -> float:
        return evaluation_work(self.optimum.problem)

    @cached_property
    def has_valleys(self) -> bool:
        return has_several_peaks(self.optimum.problem, self.optimum.coefficients)

    def charge(self, solution: Solution) -> Solution:
        self.allowance.spend(_SOLVER_SHARE * (solution.iterations + 2) * self.exact_work)
        return solution

    @cached_property
    def root(self) -> Any:
        """Of the covariance. It is sparse where a category is absorbed."""
        if isinstance(factor := cholesky(self.optimum.information), LevelsFirst):
            return factor.inverse_root()
        return np.linalg.cholesky(np.asarray(self.optimum.covariance))

    @property
    def is_rough(self) -> bool:
        count, width = self.optimum.problem.rows.shape
        return self.optimum.is_firth and count * width**3 > _MOST_EXACT_WORK

    def coefficients(self, points: Floats) -> Floats:
        return np.asarray(self.optimum.coefficients + points @ self.root.T)

    def together(self, points: Floats) -> tuple[Floats, Floats]:
        """The likelihood at all points in one pass. Firth's penalty has its leverages held as at the optimum."""
        optimum = self.optimum
        self.allowance.spend(len(points) * likelihood_work(optimum.problem))
        stack = np.vstack([optimum.coefficients, self.coefficients(points)])
        if optimum.problem.loss == BERNOULLI:
            sums = partial(_bernoulli_sums, stack, optimum.covariance if optimum.is_firth else None)
        else:
            sums = partial(_sums_point_by_point, optimum.problem.loss, stack)
        losses, gradients = optimum.problem.rows.fold(sums)
        return losses[1:] - losses[0], gradients[1:] @ self.root

    def exactly(self, points: Floats) -> tuple[Floats, Floats]:
        self.allowance.spend(len(points) * self.exact_work)
        found = self._at_each(lambda point: self.optimum.objective.evaluate(point, False)[:2], points)
        losses, gradients = map(np.array, zip(*found, strict=True))
        return losses - self.optimum.loss, gradients @ self.root

    def firth_rise(self, points: Floats) -> Floats:
        """Without the gradient, whose leverages are most of the cost."""
        likelihood = self.optimum.quick_problem
        self.allowance.spend(len(points) * self.exact_work / 2)

        def loss(point: Floats) -> float:
            plain, _, information = likelihood.evaluate(point, True)
            factor = None if information is None else cholesky(information)
            return np.inf if factor is None else plain - factor.log_determinant() / 2

        return np.asarray(np.subtract(self._at_each(loss, points), self.optimum.loss))

    def _at_each(self, function: Callable[[Floats], T], points: Floats) -> list[T]:
        count, width = self.optimum.problem.rows.shape
        return map_threaded(function, self.coefficients(points), threaded=count * width in _THREADED_CELLS)


def _solve(root: Any, values: Floats) -> Floats:
    from scipy.sparse.linalg import spsolve

    return np.asarray(spsolve(root, values) if sparse.issparse(root) else np.linalg.solve(root, values))


def _chunks(stack: Floats, block: Block) -> list[Floats]:
    step = max(16, _CELLS_AT_ONCE // len(block)) if len(block) < _CELLS_AT_ONCE // 2 else 4
    return [stack[start : start + step] for start in range(0, len(stack), step)]


def _bernoulli_sums(stack: Floats, firth_covariance: Symmetric | None, block: Block) -> tuple[Floats, Floats]:
    if firth_covariance is not None:
        block = with_pseudo_counts(block, variance_and_leverage(block, stack[0], firth_covariance)[1])

    def sums(chunk: Floats) -> tuple[Floats, Floats]:
        loss, residual, _ = bernoulli(block.linear_predictor(chunk), block.outcome)
        return block.weigh(loss).sum(axis=1), block.matrix.transpose_matvec(block.weigh(residual))

    by_chunk = map_threaded(sums, _chunks(stack, block), threaded=len(block) > _THREADED_ROWS)
    losses, gradients = zip(*by_chunk, strict=True)
    return np.concatenate(losses), np.vstack(gradients)


def _sums_point_by_point(loss: Loss, stack: Floats, block: Block) -> tuple[Floats, Floats]:
    losses, gradients, _ = zip(
        *(loss.evaluate(OneBlock(block), point, False) for point in stack), strict=True
    )
    return np.array(losses), np.array(gradients)


def _profiles(space: _WhitenedLoss, directions: Floats, zeros: Floats, critical: float) -> Floats:
    """As `_in_whole_space`, in standard errors."""
    if not space.optimum.is_firth:
        return _search_profiles(space, directions, zeros, critical, _EXACT)
    if not space.is_rough:
        return _search_if_allowed(space, directions, zeros, critical, _EXACT)
    results, bound = _series(
        space.optimum, space.optimum.covariance, directions @ space.root.T, zeros, critical
    )
    if (loose := bound > _ROUGH).any():
        results[:, loose] = _search_if_allowed(space, directions[loose], zeros[loose], critical, _ROUGH)
    return results


def _search_if_allowed(
    space: _WhitenedLoss, directions: Floats, zeros: Floats, critical: float, tolerance: float
) -> Floats:
    """For a Firth fit. Those that the allowance would not last for, or does not, are NaN."""
    evaluations = _EXACT_EVALUATIONS[tolerance]
    if space.has_valleys:
        evaluations += _VALLEY_EVALUATIONS * (len(_MULTIPLES) if tolerance == _EXACT else 1)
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
    for chunk in _chunks(steps, block):
        change = block.matrix.matvec(chunk)
        square = change * change
        sums.append([(square * change) @ skewness, (square * square) @ variance, square @ leverage])
    return np.hstack(sums)


def _search_profiles(
    space: _WhitenedLoss, directions: Floats, zeros: Floats, critical: float, tolerance: float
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
            results[[limit, test]] = _in_one_valley(
                space, goals[limit : limit + 1], abs(zero), points[[limit, test]], results[test]
            )
    return results.reshape(3, count)


def _in_one_valley(
    space: _WhitenedLoss, goal: Goals, zero: float, points: Floats, rise: float
) -> tuple[float, float]:
    """The distance to a limit, and the rise at a `zero` on its side, from the `points` where their searches ended.

    If the interval and the test disagree, one has found a lower valley, and the other goes on from there.
    """
    optimum, direction, allowed = space.optimum, goal.directions[0], goal.rise[0]
    reach = float(points[0] @ direction)
    if rise < allowed and reach < zero - _ROUGH:
        reach = float(_walk(space, direction, allowed, np.nan, points[1])[0] @ direction)
    elif rise > allowed and reach > zero + _ROUGH:
        constraint = _solve(space.root.T, direction)[None]
        value = float(constraint[0] @ optimum.coefficients) + zero
        start = optimum.nearest(space.coefficients(points[0]), constraint, value)
        rise = min(rise, space.charge(optimum.constrained_minimum(constraint, start)).loss - optimum.loss)
    return reach, rise


def _firth_search(space: _WhitenedLoss, goals: Goals, tolerance: float) -> ProfilePoints:
    """With the leverages held, all goals are reached cheaply and nearly. The true penalty then corrects them."""
    points, rise = search(space.together, goals, goals.quadratic_points(), _NEAR)
    close = np.zeros(len(rise), bool)
    if tolerance == _ROUGH:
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


def _reach_goals(space: _WhitenedLoss, goals: Goals, tolerance: float) -> ProfilePoints:
    if space.optimum.is_firth:
        found = _firth_search(space, goals, tolerance)
    else:
        found = search(space.together, goals, goals.quadratic_points(), tolerance)
    for index in np.flatnonzero(np.isnan(found.rise)):
        goal = goals.directions[index], goals.rise[index], goals.reach[index]
        found.points[index], found.rise[index] = _walk(space, *goal)
    return _farthest_valley(space, goals, found) if space.optimum.is_firth and tolerance == _EXACT else found


def _farthest_valley(space: _WhitenedLoss, goals: Goals, found: ProfilePoints) -> ProfilePoints:
    """Under complete separation Firth's loss has several valleys, and a limit is the farthest point of any.

    The valleys run outwards from the estimate. So at each far limit, a lower loss is sought from multiples
    of the estimate, and the search goes on from wherever one is found. Limits that the allowance does not
    last for are NaN.
    """
    if not space.has_valleys:
        return found
    reach = np.einsum("ij,ij->i", goals.directions, found.points)
    far = np.flatnonzero(reach > _FAR * np.sqrt(2 * goals.rise))
    # A function's two limits go one after the other, since one is of no use alone.
    far = far[np.argsort(far % max(1, len(reach) // 3), kind="stable")]
    for done, index in enumerate(far):
        try:
            found.points[index] = _beyond_valleys(space, goals[index : index + 1], found.points[index])
        except AllowanceSpentError:
            found.points[far[done:]] = np.nan
            break
    return found


def _beyond_valleys(space: _WhitenedLoss, goal: Goals, point: Floats) -> Floats:
    """For one goal, a point that is further out than `point` and no higher, or else that one."""
    optimum, estimate, direction = space.optimum, space.optimum.coefficients, goal.directions[0]
    constraint = _solve(space.root.T, direction)
    across = constraint / optimum.objective.scale**2
    value = constraint @ estimate + direction @ point
    starts = [
        multiple * estimate + across * (value - multiple * constraint @ estimate) / (constraint @ across)
        for multiple in _MULTIPLES
    ]
    solutions = [
        space.charge(optimum.constrained_minimum(constraint[None], start, _BRIEF)) for start in starts
    ]
    best = min(solutions, key=lambda solution: solution.loss)
    if best.loss - optimum.loss < goal.rise[0] - _BRIEF.step**2:
        start = _solve(space.root, best.coefficients - estimate)[None]
        points, rise = search(space.exactly, goal, start, _EXACT)
        if not np.isnan(rise[0]) and points[0] @ direction > point @ direction:
            return np.asarray(points[0])
    return point


def _walk(
    space: _WhitenedLoss, direction: Floats, rise: float, reach: float, origin: Floats | None = None
) -> tuple[Floats, float]:
    """One goal the slow and sure way: a full fit at each step outwards, and then Brent's method.

    It sets out from the optimum, or from an `origin` that is known to lie within the limit.
    """
    from scipy.optimize import brentq

    optimum = space.optimum
    constraint = _solve(space.root.T, direction)[None]
    estimate = float(constraint[0] @ optimum.coefficients)
    inside = 0.0 if origin is None else float(origin @ direction)
    visited = {inside: optimum.coefficients if origin is None else space.coefficients(origin)}

    def rise_at(distance: float) -> float:
        """A fit that stalls has still reached its loss, so at worst a limit falls a little short."""
        nearest = sorted(visited, key=lambda known: abs(known - distance))[:2]
        first, second = visited[nearest[0]], visited[nearest[-1]]
        starts = [optimum.nearest(first, constraint, estimate + distance)]
        if len(nearest) > 1:
            # With wild values in a column the valley bends sharply, and only its own points show the way.
            starts.append(first + (second - first) * (distance - nearest[0]) / (nearest[1] - nearest[0]))
        start = min(starts, key=lambda point: optimum.objective.evaluate(point, False).loss)
        solution = space.charge(optimum.constrained_minimum(constraint, start))
        if solution.status == "converged" or solution.loss - optimum.loss < rise:
            visited[distance] = solution.coefficients
        return min(solution.loss - optimum.loss, _HIGHEST_RISE)

    if np.isnan(rise):
        solution = space.charge(optimum.minimum_at_zero(constraint))
        return reach * direction, solution.loss - optimum.loss
    if (
        origin is not None and rise_at(inside) >= rise
    ):  # It lies on the limit, to within a rough search's error.
        return origin, rise
    outside = inside + 0.01
    while rise_at(outside) < rise:
        inside, outside = outside, min(3 * outside, 1.4 * outside + 0.2)
        if outside > _OUT_OF_REACH:
            raise ConvergenceError("profile_out_of_reach")
    return brentq(lambda distance: rise_at(distance) - rise, inside, outside, xtol=1e-9) * direction, rise
