"""Proximal Newton (Lee, Sun and Saunders, 2014) for a lasso or bounds, with coordinate descent on each model.

With few coefficients the model is a Hessian matrix, which is kept from one step and one strength to the next, and
pivoting is tried first. With many, coordinate descent walks the columns of a working set (Yuan, Ho and Lin, 2012),
or until its kernels are repaid, L-BFGS takes products with them, and may leave the last steps to pivoting.
"""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine import kernels
from oddsmith.engine.bounds import Bounds
from oddsmith.engine.coordinate_sweep import ROUNDING_GAIN, sweep_gram
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.matrices.sparse import SparseMatrix, as_unsigned
from oddsmith.engine.objective import CHEAP_HESSIAN, Evaluation
from oddsmith.engine.precision import CANCELLATION, TINY, reciprocal
from oddsmith.engine.problem import Problem, require_finite_sums
from oddsmith.engine.route import expect_work, use_kernels
from oddsmith.engine.rows import block_slices
from oddsmith.engine.solvers import costs
from oddsmith.engine.solvers.certificate import LARGEST_BLOCK
from oddsmith.engine.solvers.curvature import Curvature
from oddsmith.engine.solvers.exact_block import ExactBlock
from oddsmith.engine.solvers.line_search import line_search
from oddsmith.engine.solvers.orthant import Coordinates, WorkingSet, has_few_entering, orthant_minimum
from oddsmith.engine.solvers.pivoting import pivoted_minimum
from oddsmith.engine.solvers.preconditioners import damped_inverse
from oddsmith.engine.solvers.solution import Anchor, Solution
from oddsmith.engine.solvers.stopping import Stopping, is_quadratic, is_uphill
from oddsmith.threads import map_threaded

_InnerSolver: TypeAlias = Literal["hessian", "products", "coordinates"]

SWEEPS = 4  # Of coordinate descent, before it gets help.
WIDEST_PIVOTED = 150  # Coefficients in play. With more, a sweep costs far less than a factorisation.
_FINISHING_PRICE = 3  # In passes, of a Hessian once no column wants to enter.
# So a column with no curvature moves its typical row by at most ten in log-odds. L-BFGS sees the loss, and needs less.
_RESTRAINTS = {"coordinates": 0.1, "products": 0.01}
_SLICING_PASSES = 15  # SciPy takes as long as these to cut columns out of rows and put them in order.
_JOINT_SOLVES = 6  # About so many are needed for one step.
_PIVOTS = 3  # Factorisations in one step, once few columns are entering.
# Of the diagonal. Rare columns often repeat each other, and with this even single precision factorises them.
_DAMPING = 1e-4
_NEARLY_ENTERING = 0.98  # Of its lasso. A column with such a slope may well enter within a step or two.
_STALE_VARIANCE = 0.3  # Until some row has changed its own by this share, a Hessian loses no step.
# A step by products takes about so many, and coordinate descent was measured to spare the time of so many of them.
_PRODUCTS, _SPARED_PRODUCTS = 30, 10
_STEPS_AHEAD = 20  # Worth of a first step: a lasso takes some ten, and the later have twice the columns.
# A rate is the decrement over the one before.
_SURE_RATE = 0.05  # On a path, such progress from a true optimum is proof, and spares each strength a pass.
_SLOW_RATE = 0.2  # The Hessian no longer fits.
_PASSES_WHEN_FRESH = 2  # What is still to do after a new Hessian.
_MOST_WASTED = 1.5  # Times a Hessian's cost, in passes that an old one may add along a path.
_LEAST_SECANT_RATIO, _MOST_SECANT_RATIO = 0.01, 100  # Further from the expected curvature, a secant is noise.
_MOST_ROUNDS = 200  # Of sweeps and a joint solve. An unfinished step still descends.
_SMALL_ROUND = 1e-3  # Of the gain so far. The quadratic model is no truer than this.
_MOST_STAGES = 16  # Points tried along a step, since each costs a product with the Hessian.
# Joint solves in a round that may change signs. Each later one adds a zero, so they end.
_MOST_CROSSINGS = 10
# Columns that may join the working set at once. With many rows, a further step costs more than spare columns do.
_LEAST_ENTERING, _ROWS_PER_ENTERING = 200, 15
# Columns are compressed below this density, judged on one row in so many.
_SPARSE_BELOW, _DENSITY_STRIDE = 0.25, 16


def proximal_newton(
    problem: Problem, anchor: Anchor, stopping: Stopping, sweeps: int, on_path: bool = False
) -> Solution:
    """From an anchor with a Hessian, which may be approximate. `sweeps` is as for `quadratic_minimum`."""
    point, here = anchor.point, problem.add_penalty(anchor.point, anchor.evaluation)
    assert here.hessian is not None
    hessian: Floats = np.asarray(here.hessian)
    history, decrement, wasted = [here.loss], 0.0, anchor.wasted
    for _ in range(stopping.max_iterations):
        target = quadratic_minimum(problem, hessian, here.gradient, point, sweeps)
        step = target - point
        slope = problem.slope(point, here.gradient, step)
        decrement, before = -slope, decrement
        if is_uphill(decrement, here.loss):
            return Solution.at(point, history, "unproven")
        is_last = stopping.is_last_step(problem, here.loss, decrement, before)
        is_sure = on_path and decrement < _SURE_RATE * before
        if is_last and (is_sure or is_quadratic(problem, step, decrement, here.loss)):
            solution = Solution.at(target, [*history, here.loss + slope / 2], "converged")
            unpenalised = problem.remove_penalty(point, here._replace(hessian=hessian))
            return replace(solution, anchor=Anchor(point, unpenalised, wasted))
        enough = stopping.enough(problem, here.loss)
        renew = _is_worth_renewing(problem.hessian_cost, decrement, before, enough, wasted)
        if (move := line_search(problem, point, here.loss, step, slope, renew)) is None:
            break
        taken, there = move
        if there.hessian is None:
            hessian = _secant_update(hessian, taken, there.gradient - here.gradient)
            if len(history) > 1:  # The first pass is needed whatever the Hessian.
                wasted += 1
        else:
            hessian, decrement, wasted = np.asarray(there.hessian), 0.0, 0
        point, here = point + taken, there
        history.append(here.loss)
    return Solution.at(point, history)


def _is_worth_renewing(cost: float, decrement: float, before: float, enough: float, wasted: int) -> bool:
    rate = decrement / before if before else 0.0
    if cost < CHEAP_HESSIAN or rate > _SLOW_RATE or wasted > _MOST_WASTED * cost:
        return True
    return rate > 0 and bool(np.log(enough / decrement) / np.log(rate) > cost + _PASSES_WHEN_FRESH)


def _secant_update(hessian: Floats, step: Floats, change: Floats) -> Floats:
    """BFGS: the nearest matrix that explains the last change in gradient."""
    expected = hessian @ step
    seen, foreseen = float(step @ change), float(step @ expected)
    if not (foreseen > 0 and _LEAST_SECANT_RATIO < seen / foreseen < _MOST_SECANT_RATIO):
        return hessian
    correction: Floats = np.array([change / seen, -expected / foreseen]).T @ np.array([change, expected])
    return hessian + correction


def quadratic_minimum(
    problem: Problem, hessian: Floats, gradient: Floats, point: Floats, sweeps: int
) -> Floats:
    """Minimise gradient'd + d'Hd/2 + lasso'|point + d| within the bounds, and return point + d.

    Coordinate descent finds which coefficients are zero. It crawls where columns are correlated, so if it has
    not settled after `sweeps` sweeps, the coefficients that are not zero are solved for together.
    """
    lasso = problem.tiled_lasso
    may_pivot = problem.bounds is None and sweeps == SWEEPS
    if may_pivot and len(point) > WIDEST_PIVOTED:
        may_pivot = int(np.count_nonzero((point != 0) | (np.abs(gradient) > lasso))) <= WIDEST_PIVOTED
    if may_pivot and (exact := pivoted_minimum(hessian, gradient, point, lasso)) is not None:
        return exact
    box = problem.box
    target, slopes, gained = point.copy(), gradient.copy(), 0.0
    for _ in range(_MOST_ROUNDS):
        gain, last_gain = _sweep(hessian, slopes, target, lasso, box, sweeps)
        gained += gain
        if last_gain <= ROUNDING_GAIN * gained:
            break
        before = target
        if problem.loss.is_symmetric:  # Else each column in use by every class would cost a joint solve.
            target = problem.least_penalised(target)
            slopes += hessian @ (target - before)
        for attempt in itertools.count():
            moved, whole = _face_minimum(hessian, slopes, target, lasso, box, attempt < _MOST_CROSSINGS)
            slopes += hessian @ (moved - target)
            target = moved
            if whole:
                break
        leap = abs(float((target - before) @ hessian @ (target - before)))
        gained += leap
        if gain + leap <= _SMALL_ROUND * gained:
            break
        if problem.bounds is None:
            would_move = (target == 0) & (np.abs(slopes) > lasso)
        else:
            would_move = ((target == 0) | box.holds(target)) & (box.violations(target, slopes, lasso) > 0)
        if not would_move.any():
            break
    return target


def _sweep(
    hessian: Floats, slopes: Floats, target: Floats, lasso: Floats, box: Bounds, sweeps: int
) -> tuple[float, float]:
    by_coordinate = hessian.diagonal().copy(), lasso, *box
    if use_kernels("coordinate", coordinates=sweeps * len(target)):
        return kernels.coordinate.sweep_gram(hessian, slopes, target, *by_coordinate, sweeps)
    moved, bends, lassos, low, high = (values.tolist() for values in (target, *by_coordinate))
    gains = sweep_gram(hessian, slopes, moved, bends, lassos, low, high, sweeps)
    target[:] = moved
    return gains


def _face_minimum(
    hessian: Floats, slopes: Floats, point: Floats, lasso: Floats, box: Bounds, may_cross: bool
) -> tuple[Floats, bool]:
    """Newton's step with zeros, signs and the bounds that were reached held, and whether all of it could be taken."""
    is_inside = (box.low < point) & (point < box.high)
    free = np.flatnonzero(((point != 0) | (lasso == 0)) & (hessian.diagonal() > 0) & is_inside)
    if not len(free):
        return point, True
    values, pull = point[free], slopes[free] + lasso[free] * np.sign(point[free])
    face = hessian.take(free, axis=0).take(free, axis=1)
    step = -damped_inverse(face)(pull)
    moved, (low, high) = values + step, box.take(free)
    stops = np.where((lasso[free] > 0) & (values * moved < 0), 0.0, moved).clip(low, high)
    is_stopped = stops != moved
    if is_stopped.any():
        # Coefficients stop at zero or at a bound as they reach it. Any stage of that path may be the best.
        reach = np.full(len(free), np.inf)
        reach[is_stopped] = (stops - values)[is_stopped] / step[is_stopped]
        stages = np.append(np.sort(reach[is_stopped])[:: is_stopped.sum() // _MOST_STAGES + 1], 1.0)[:, None]
        ends = np.where(reach <= stages, stops, values + stages * step)
        if may_cross:  # Among correlated columns, to stop one can cost far more than its lasso does.
            ends = np.vstack([ends, (values + stages * step).clip(low, high)])
        moves, overshoot = ends - values, np.maximum(-np.sign(values) * ends, 0.0)
        changes = ((moves @ face / 2 + pull) * moves).sum(axis=1) + 2 * overshoot @ lasso[free]
        moved = ends[np.argmin(changes)]
    out = point.copy()
    out[free] = moved
    return out, not is_stopped.any()


def _working_set(problem: Problem, point: Floats, gradient: Floats) -> Ints:
    """The slopes in use, and as many again of those that most want to leave zero. Intercepts are not listed."""
    lasso = problem.tiled_lasso
    excess, in_use = np.abs(gradient) - lasso, (point != 0) | (lasso == 0)
    if problem.bounds is not None:
        excess = problem.bounds.violations(point, gradient, lasso)
    excess[in_use] = 0.0
    excess[:: problem.layout.width], in_use[:: problem.layout.width] = 0.0, False
    room = max(_LEAST_ENTERING, int(np.count_nonzero(in_use)), problem.rows.shape[0] // _ROWS_PER_ENTERING)
    entering = np.flatnonzero(excess > 0)
    if len(entering) > room:
        entering = entering[np.argpartition(-excess[entering] / lasso[entering], room)[:room]]
    in_use[entering] = True
    return np.flatnonzero(in_use)


def _by_column(matrix: Matrix, columns: Ints) -> tuple[Floats, Ints | None, Ints, Ints]:
    """At least these columns, as values, rows (None if all are there) and bounds, and the place of each."""
    from scipy import sparse

    if isinstance(matrix, SparseMatrix):
        stored, places = matrix.by_column, columns - 1
    else:
        wanted, places = np.unique(columns, return_inverse=True)
        values = np.empty((len(wanted), matrix.shape[0]))
        blocks = block_slices(matrix)
        map_threaded(lambda rows: np.copyto(values[:, rows], matrix[rows].dense(wanted).T), blocks)
        sample = values[:, ::_DENSITY_STRIDE]
        if np.count_nonzero(sample) >= _SPARSE_BELOW * sample.size:
            return values.ravel(), None, np.arange(len(wanted) + 1) * matrix.shape[0], places
        stored = sparse.csr_array(values)
    return stored.data, as_unsigned(stored.indices), stored.indptr, places


def _gram_cost(matrix: Matrix, width: int) -> float:
    count = matrix.shape[0]
    return min(costs.dense_gram(count, width), costs.stored_gram(matrix, count, width))


def _method(curvature: Curvature, columns: Ints, *, is_settled: bool) -> _InnerSolver:
    """For a step in these columns: coordinate descent once its kernels are repaid, but a Hessian for a quick finish."""
    matrix, problem, equations = curvature.matrix, curvature.problem, curvature.problem.equations
    size = equations * len(columns)
    gram = equations**2 * _gram_cost(matrix, len(columns))
    by_hessian = math.inf
    if size <= LARGEST_BLOCK:
        if is_settled and gram + costs.factor(size) < _FINISHING_PRICE * costs.iteration(matrix, equations):
            return "hessian"
        by_hessian = costs.IN_DOUBLE_PRECISION * gram + _JOINT_SOLVES * costs.factor(size)
        if isinstance(matrix, SparseMatrix):
            by_hessian += _SLICING_PASSES * costs.both_products(matrix, 1)
    product = costs.partial_product(matrix, columns[1:], equations) if problem.bounds is None else math.inf
    spared = min(by_hessian, _SPARED_PRODUCTS * product)
    if spared < math.inf:
        expect_work("working_set", nanoseconds=int(_STEPS_AHEAD * spared))
    if spared == math.inf or use_kernels("working_set", nanoseconds=int(spared)):
        return "coordinates"
    return "hessian" if by_hessian < _PRODUCTS * product else "products"


def _step_by_hessian(block: ExactBlock, gradient: Floats) -> Floats:
    at, point = block.places, block.point
    step = np.zeros_like(point)
    step[at] = quadratic_minimum(block.problem, block.hessian, gradient[at], point[at], SWEEPS) - point[at]
    return block.curvature.problem.project(step)


class _RoughHessian(NamedTuple):
    """Among `columns`, which begin with the intercept, where the rows had these `variances`."""

    columns: Ints
    variances: Floats
    values: Floats

    @staticmethod
    def of(curvature: Curvature, columns: Ints) -> "_RoughHessian":
        slopes = columns[1:]
        values = WorkingSet.of(curvature, np.zeros_like(slopes), slopes).rough_hessian()
        np.fill_diagonal(values, (1 + _DAMPING) * values.diagonal() + curvature.problem.ridge[columns])
        return _RoughHessian(columns, curvature.variances, values)

    def serves(self, curvature: Curvature, columns: Ints) -> bool:
        drift = np.abs(curvature.variances - self.variances)
        is_near = (drift <= _STALE_VARIANCE * (self.variances + self.variances.mean())).all()
        return bool(is_near and np.isin(columns, self.columns).all())


@dataclass
class Finish:
    """Ends a lasso for two classes by pivoting, where L-BFGS is likely to take too many `products` for a step."""

    products: int = 0
    hessian: _RoughHessian | None = None

    def step(self, curvature: Curvature, point: Floats, gradient: Floats, columns: Ints) -> Floats | None:
        """None where products should be cheaper, or pivoting fails."""
        problem, matrix, width = curvature.problem, curvature.matrix, len(columns)
        if problem.equations > 1 or width > LARGEST_BLOCK or not has_few_entering(point[columns[1:]]):
            return None
        price = _gram_cost(matrix, width) + _PIVOTS * costs.factor(width)
        if price > self.products * costs.orthant_step(matrix, columns[1:]):
            return None
        if self.hessian is None or not self.hessian.serves(curvature, columns):
            near = np.flatnonzero(np.abs(gradient) > _NEARLY_ENTERING * problem.lasso)
            self.hessian = _RoughHessian.of(
                curvature, np.union1d(columns, near) if len(near) < 2 * width else columns
            )
        first = 0 if problem.intercept else 1
        at, hessian = self.hessian.columns[first:], self.hessian.values[first:, first:]
        if not np.isfinite(hessian.trace()):  # Beyond the range of single precision.
            return None
        if (end := pivoted_minimum(hessian, gradient[at], point[at], problem.lasso[at])) is None:
            return None
        step = np.zeros_like(point)
        step[at] = end - point[at]
        return step


def working_set_step(
    problem: Problem, stopping: Stopping, finish: Finish, point: Floats, here: Evaluation
) -> Floats:
    """A step in the columns in play. Minimising out the intercepts centres them without filling them in."""
    curvature, gradient = Curvature.at(problem, point), here.gradient
    enough = stopping.enough(problem, here.loss)
    chosen, intercepts = _working_set(problem, point, gradient), slice(None, None, problem.layout.width)
    classes, columns = np.divmod(chosen, problem.layout.width)
    in_play = np.concatenate([[0], columns if problem.equations == 1 else np.unique(columns)])
    method = _method(curvature, in_play, is_settled=bool(point[chosen].all()))
    if method == "hessian":
        return _step_by_hessian(ExactBlock(curvature, point, in_play), gradient)
    if method == "products" and (pivoted := finish.step(curvature, point, gradient, in_play)) is not None:
        return pivoted
    probabilities = curvature.probabilities
    weights = curvature.variances if problem.equations == 1 else curvature.rows.whole.weigh(probabilities)
    if method == "products":
        working_set = WorkingSet.of(curvature, classes, columns)
        cross, squares = working_set.moments(weights)
    else:
        model = *_by_column(curvature.matrix, columns), classes, weights, probabilities
        cross, squares = kernels.coordinate.column_moments(model)
    require_finite_sums(squares)
    among = np.diag(weights.sum(axis=1)) - (weights @ probabilities.T if problem.equations > 1 else 0.0)
    ridge, lasso, box = problem.ridge[columns], problem.lasso[columns], problem.box.take(chosen)
    # A rare column may have a slope and next to no curvature, and its leap would shorten the step of all the others.
    violations = box.violations(point[chosen], gradient[chosen], lasso)
    ridge = ridge + _RESTRAINTS[method] * violations * problem.layout.scale[columns]

    def solve(inverse: Floats, pull: Floats) -> Floats:
        lean, target = cross @ inverse, point[chosen]
        diagonal = np.maximum(squares - (lean * cross).sum(axis=1), CANCELLATION * squares) + ridge
        slopes = gradient[chosen] - lean @ pull
        step = np.zeros(len(point))
        if method == "products":
            zeros = np.zeros(len(pull))
            by_slope = target, slopes, reciprocal(diagonal, TINY), ridge, lasso
            by_intercept = zeros, pull, inverse.diagonal(), zeros + problem.ridge[0], zeros
            joined = map(np.concatenate, zip(by_slope, by_intercept, strict=True))
            ends, finish.products = orthant_minimum(working_set, Coordinates._make((*joined, lean)))
            target, step[intercepts] = ends[: len(chosen)], ends[len(chosen) :]
        else:
            by_coordinate = cross, lean, diagonal, slopes, ridge, lasso, *box
            kernels.coordinate.sweep_columns(model, by_coordinate, target, enough)
            step[intercepts] = -inverse @ pull
        step[chosen] = target - point[chosen]
        step[intercepts] -= step[chosen] @ lean
        return step

    among = among + problem.ridge[0] * np.eye(problem.equations)
    inverse = (
        reciprocal(among, TINY) if len(among) == 1 else np.linalg.pinv(among, CANCELLATION, hermitian=True)
    )
    held = np.zeros_like(inverse)
    if not (problem.intercept and problem.lasso[0]):
        return solve(inverse if problem.intercept else held, gradient[intercepts])
    # A lasso on the intercept (two classes only) is a straight line on either side of zero.
    leaves_zero = abs(gradient[0]) > problem.lasso[0]
    sign = np.sign(point[0]) or (-np.sign(gradient[0]) if leaves_zero else 0.0)
    step = solve(inverse if sign else held, gradient[:1] + sign * problem.lasso[0])
    if sign * (point[0] + step[0]) >= 0:
        return step
    if point[0] == 0:
        return solve(held, gradient[:1])
    step *= -point[0] / step[0]
    step[0] = -point[0]
    return step
