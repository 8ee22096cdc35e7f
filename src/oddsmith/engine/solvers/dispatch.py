"""Runs the method asked for or, for "auto", the fastest exact one for the shape of the data."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.conditioning import is_well_conditioned
from oddsmith.engine.loss import scores_each_class
from oddsmith.engine.matrices.array import ArrayMatrix
from oddsmith.engine.matrices.by_column import ColumnMatrix
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.matrices.sparse import SparseMatrix
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.problem import ElasticNet, Problem
from oddsmith.engine.rows import MemoryRows
from oddsmith.engine.solvers import costs
from oddsmith.engine.solvers.block_newton import block_newton, is_beyond_its_hessian
from oddsmith.engine.solvers.certificate import LARGEST_BLOCK, quick_excess
from oddsmith.engine.solvers.descent import descend, lbfgs, newton_cg
from oddsmith.engine.solvers.direct import direct_newton, suits_direct_newton
from oddsmith.engine.solvers.discriminant import discriminant_start
from oddsmith.engine.solvers.existence import decide_separation, exact_maximum
from oddsmith.engine.solvers.first_order import dual_ascent, gradient_descent, stochastic_average
from oddsmith.engine.solvers.free_columns import decide_free_separation
from oddsmith.engine.solvers.maximum_likelihood import ON_A_SAMPLE, subsamples
from oddsmith.engine.solvers.newton import newton
from oddsmith.engine.solvers.proximal import SWEEPS, WIDEST_PIVOTED, Finish, proximal_newton, working_set_step
from oddsmith.engine.solvers.ridge import ridge_search
from oddsmith.engine.solvers.row_space import RowSpace, is_worth_narrowing
from oddsmith.engine.solvers.schedule import suits_schedule
from oddsmith.engine.solvers.solution import Anchor, Solution
from oddsmith.engine.solvers.stopping import Stopping, is_separated
from oddsmith.engine.symmetric import Symmetric
from oddsmith.threads import single_threaded_blas

SolverName: TypeAlias = Literal[
    "auto", "lbfgs", "newton-cg", "newton-cholesky", "liblinear", "sag", "saga", "gd"
]

_WIDEST_UNPENALISED_NEWTON = 1500  # Only Newton's method finds aliased columns, so here it is worth more.
_WIDEST_STREAMED_NEWTON = 3000  # Each pass reads a file, so passes are what to save.
WIDEST_LASSO_HESSIAN = 1500  # One Hessian serves many steps and strengths.

_FEW_ROWS = 10  # To a column. A lasso then leaves most columns out, and their Hessian is wasted.
# Along a path, so small a Hessian is best handed on to the next strength.
_SHARED_HESSIAN_PRODUCTS = 10_000_000
_CHEAP_HESSIAN = 2  # In steps of L-BFGS.
_LONG_SPARSE_ROW_BYTES = 400  # Beside shorter ones, a line search on the log-odds costs more than it saves.
_THIN_COLUMN_BYTES = 300  # L-BFGS's memory of a coefficient costs more to read than so short a column.
_SMALL_WORK = 1_500_000  # Rows times coefficients, for which two more digits take no noticeable time.
_SPARE_DIGITS = 100
_LIBLINEAR_SWEEPS = 100  # Before coordinate descent gets help, of which liblinear gives it none.
# Iterations after which "auto" takes a search for ill-conditioned: of a Newton-type method, of L-BFGS where the whole
# Hessian is affordable, and of L-BFGS where it is not.
_NEWTON_PATIENCE, _PATIENCE, _WIDE_PATIENCE = 40, 100, 300
_WILD_CURVATURE = 100  # Times the intercept's. Typical values give a scaled column about as much as it has.

# Newton's last step, in log-odds, is many times longer than the error that it leaves. So a distance in standard
# errors, which shrink with the root of the rows, becomes a step by this reach over that root, within these limits.
_REACH, _LONGEST_REACH, _SMALL_WORK_REACH = 60, 0.1, 0.01
_SHORTEST_STEP = 1e-11  # Rounding in the gradient moves the coefficients by about this much.
_MOST_NEWTON_ITERATIONS = 200  # If it needs more, another method should finish.

# A sample gives only a start, so it is solved roughly, under a ridge worth this share of one of its rows.
_STABILISER_WORTH = 0.2
_ROUGH = Stopping(distance=1.0, max_iterations=15, in_bulk=True, needs_proof=False)


@dataclass(frozen=True)
class Solver:
    """A method and its settings. `learning_rate` is for "gd", and `seed` for those that draw rows."""

    method: SolverName = "auto"
    stopping: Stopping = Stopping(max_iterations=1000)  # noqa: RUF009
    learning_rate: float | None = None
    dual: bool = False
    seed: int = 0


def solve(problem: Problem, solver: Solver, warm: Solution | None = None) -> Solution:
    """`warm` is the solution of a like problem, in the same layout. Bounds need the method "auto"."""
    with single_threaded_blas():
        if solver.stopping.max_iterations == 0:
            point = np.zeros(problem.size) if warm is None else warm.coefficients
            point = problem.box.clip(point)
            return Solution.at(point, [problem.evaluate(point, False).loss])
        is_single = solver.method == "auto" and warm is None and not solver.stopping.in_bulk
        is_direct = is_single and suits_direct_newton(problem)
        if is_direct and (direct := direct_newton(problem, _tighten(problem, solver.stopping))):
            return direct
        if problem.bounds is not None:
            solution = _by_other_means(problem, solver, warm)
            solution = replace(solution, coefficients=problem.bounds.clip(solution.coefficients))
        elif solver.method == "auto" and _suits_ridge_search(problem, solver.stopping):
            solution = _by_ridge_search(problem, _tighten(problem, solver.stopping), warm)
        elif _uses_newton(problem, solver.method):
            solution = _by_newton(problem, solver, warm)
        else:
            solution = decide_separation(problem, _by_other_means(problem, solver, warm))
        is_decided = problem.is_unpenalised and problem.bounds is None
        return (
            solution if is_decided or solver.stopping.in_bulk else decide_free_separation(problem, solution)
        )


def solve_path(
    problems: Sequence[Problem], penalties: Iterable[ElasticNet], solver: Solver, starts: Floats | None = None
) -> Iterator[list[Solution]]:
    """The solutions of all `problems` at each penalty in turn, each begun where the one before ended.

    `starts` has the equations of all the problems, one after another.
    """
    warm: Sequence[Solution | None] = [None] * len(problems)
    if starts is not None:
        warm = [Solution.at(point, []) for point in starts.reshape(len(problems), -1)]
    for penalty in penalties:
        pairs = zip(problems, warm, strict=True)
        warm = solutions = [solve(replace(problem, penalty=penalty), solver, last) for problem, last in pairs]
        # Only the next step needs the Hessians, and a whole path of them would fill memory.
        yield [replace(solution, hessian=np.empty((0, 0)), anchor=None) for solution in solutions]


def stack_equations(solutions: Sequence[Solution], width: int) -> Floats:
    """A row for each equation of each solution."""
    return np.array([solution.coefficients for solution in solutions]).reshape(-1, width)


def _sparse_matrix(problem: Problem) -> SparseMatrix | None:
    matrix = problem.rows.whole.matrix if isinstance(problem.rows, MemoryRows) else None
    return matrix if isinstance(matrix, SparseMatrix) else None


def _is_thin(problem: Problem) -> bool:
    count, width = problem.rows.shape
    matrix = _sparse_matrix(problem)
    return matrix is not None and count * matrix.row_bytes < _THIN_COLUMN_BYTES * width


def _suits_ridge_search(problem: Problem, stopping: Stopping) -> bool:
    rows, loss = problem.rows, problem.loss
    if not isinstance(rows, MemoryRows) or not scores_each_class(loss):
        return False
    if problem.has_lasso or not _is_ridge_search_quicker(problem, rows.whole.matrix, stopping):
        return False
    has_every_class = loss.class_totals(rows.whole.outcome, rows.whole.weights).all()  # Else no optimum.
    return bool(problem.width > 1 and problem.ridge[1:].all() and has_every_class)


def _is_ridge_search_quicker(problem: Problem, matrix: Matrix, stopping: Stopping) -> bool:
    """Newton's method has less overhead, and the other methods read a large matrix only once in a step."""
    count, width = matrix.shape
    if stopping.in_bulk and max(count, problem.size) * problem.size**2 <= _SHARED_HESSIAN_PRODUCTS:
        return False
    if problem.equations > 1:
        return (
            costs.is_cached(matrix) or problem.size <= costs.WIDEST_NEWTON or suits_schedule(problem, matrix)
        )
    if isinstance(matrix, ArrayMatrix | ColumnMatrix) and width <= costs.WIDEST_NEWTON:
        return False
    step, hessian = costs.iteration(matrix, 1), costs.dense_gram(count, width) + costs.factor(width)
    # Long sparse rows are held up by their scattered columns, so that a second read adds little.
    has_long_rows = isinstance(matrix, SparseMatrix) and matrix.row_bytes > _LONG_SPARSE_ROW_BYTES
    may_read_twice = costs.is_cached(matrix) or (has_long_rows and not _is_thin(problem))
    return hessian > _CHEAP_HESSIAN * step and may_read_twice


def _by_ridge_search(problem: Problem, stopping: Stopping, warm: Solution | None) -> Solution:
    if warm is None:
        warm = _approach(problem, lambda sample, rough: ridge_search(sample, _start(sample, rough), _ROUGH))
    start = _start(problem, warm)
    if not is_worth_narrowing(problem):
        return _finish(problem, ridge_search(problem, start, stopping), stopping)
    space = RowSpace.of(problem)
    narrow = ridge_search(space.narrow, space.narrow_point(start), stopping)
    point = space.wide_point(narrow.coefficients)
    solution = replace(narrow, coefficients=point)
    # Products of the rows square them, and may have lost a direction that the columns still show.
    if narrow.converged and quick_excess(problem, stopping, point, problem.evaluate(point, False)) <= 1:
        return solution
    left = replace(stopping, max_iterations=stopping.max_iterations - solution.iterations)
    return _finish(problem, ridge_search(problem, point, left).after(solution), stopping)


def _uses_newton(problem: Problem, method: SolverName) -> bool:
    if method != "auto" or problem.has_lasso:
        return method == "newton-cholesky"
    if not isinstance(problem.rows, MemoryRows):
        return problem.size <= _WIDEST_STREAMED_NEWTON
    if problem.is_unpenalised and problem.equations == 1 and problem.rows.shape[0] > problem.size:
        return problem.size <= _WIDEST_UNPENALISED_NEWTON
    return problem.size <= costs.WIDEST_NEWTON


def _has_spare_digits(problem: Problem, stopping: Stopping) -> bool:
    return not stopping.in_bulk and problem.rows.shape[0] * problem.size <= _SMALL_WORK


def _tighten(problem: Problem, stopping: Stopping) -> Stopping:
    if _has_spare_digits(problem, stopping):
        return replace(stopping, distance=stopping.distance / _SPARE_DIGITS)
    return stopping


def _by_other_means(problem: Problem, solver: Solver, warm: Solution | None) -> Solution:
    method, stopping = solver.method, solver.stopping
    start = None if warm is None else problem.project(warm.coefficients)
    if method == "gd":
        start = np.zeros(problem.size) if start is None else start
        return gradient_descent(problem, start, stopping, solver.learning_rate)
    if method in ("sag", "saga"):
        return stochastic_average(problem, start, stopping, method == "saga", solver.seed)
    if solver.dual:
        return dual_ascent(problem, stopping, solver.seed)
    stopping = first_try = _tighten(problem, stopping)
    if method == "auto":
        first_try = replace(stopping, max_iterations=min(stopping.max_iterations, _patience(problem)))
    solution = _by_descent(problem, method, first_try, warm)
    if solution.status == "unproven" or (method == "auto" and not is_separated(problem, solution.history)):
        return _finish(problem, solution, stopping)
    return solution


def _patience(problem: Problem) -> int:
    if not problem.is_smooth or _is_thin(problem):
        return _NEWTON_PATIENCE
    return _PATIENCE if problem.size <= LARGEST_BLOCK else _WIDE_PATIENCE


def _finish(problem: Problem, solution: Solution, stopping: Stopping) -> Solution:
    if solution.converged:
        return solution
    left = replace(stopping, max_iterations=stopping.max_iterations - solution.iterations)
    return block_newton(problem, solution.coefficients, left).after(solution)


def _by_descent(problem: Problem, method: SolverName, stopping: Stopping, warm: Solution | None) -> Solution:
    if not problem.is_smooth or method == "liblinear":
        sweeps = _LIBLINEAR_SWEEPS if method == "liblinear" else SWEEPS
        return _by_coordinates(problem, stopping, warm, sweeps)
    by_products = method == "newton-cg" or (method == "auto" and _is_thin(problem))
    run = newton_cg if by_products else lbfgs
    if warm is not None:
        return run(problem, _start(problem, warm), stopping)
    near = _approach(problem, lambda sample, rough: run(sample, _start(sample, rough), _ROUGH))
    return run(problem, near.coefficients, stopping)


def _start(problem: Problem, warm: Solution | None) -> Floats:
    start = problem.null_start() if warm is None else problem.project(warm.coefficients)
    return start if problem.bounds is None else problem.bounds.clip(start)


def _approach(problem: Problem, run: Callable[[Problem, Solution | None], Solution]) -> Solution:
    """A starting point, from ever larger samples of the rows where there are enough of them."""
    rough = None
    for sample in subsamples(problem):
        rough = run(problem.with_stabiliser(sample, _STABILISER_WORTH), rough)
    return replace(rough, status="stalled", history=[]) if rough else Solution.at(problem.null_start(), [])


def _trusted_hessian(problem: Problem, warm: Solution | None) -> Symmetric | None:
    """A Hessian from other rows or another point could hide a nearly flat direction, unless it has none."""
    if warm is None or warm.anchor is None:
        return None
    hessian = problem.add_penalty(warm.anchor.point, warm.anchor.evaluation).hessian
    return hessian if hessian is not None and is_well_conditioned(hessian) else None


def _suits_working_set(problem: Problem, *, is_cold: bool) -> bool:
    """Else the lasso gets the Hessian of all the columns, which a path of strengths can share."""
    count, width = problem.rows.shape
    is_sparse = _sparse_matrix(problem) is not None
    if problem.size > (costs.WIDEST_NEWTON if is_sparse or count < width else WIDEST_LASSO_HESSIAN):
        return True
    has_few_rows = count < _FEW_ROWS * width and isinstance(problem.rows, MemoryRows)
    return is_cold and problem.bounds is None and problem.size > WIDEST_PIVOTED and has_few_rows


def _by_coordinates(problem: Problem, stopping: Stopping, warm: Solution | None, sweeps: int) -> Solution:
    if _suits_working_set(problem, is_cold=warm is None):
        return descend(
            problem, _start(problem, warm), stopping, partial(working_set_step, problem, stopping, Finish())
        )
    run = partial(_by_proximal_newton, sweeps=sweeps)
    if warm is None:
        warm = _approach(problem, partial(run, stopping=_ROUGH))
    if warm.converged and warm.anchor is not None:
        solution = proximal_newton(problem, warm.anchor, stopping, sweeps, on_path=True)
    else:
        solution = run(problem, warm, stopping)
    hessian = None if solution.anchor is None else solution.anchor.evaluation.hessian
    is_doubtful = hessian is not None and is_beyond_its_hessian(problem, np.asarray(hessian))
    return replace(solution, status="unproven") if is_doubtful else solution


def _by_proximal_newton(problem: Problem, warm: Solution | None, stopping: Stopping, sweeps: int) -> Solution:
    start, hessian = _start(problem, warm), _trusted_hessian(problem, warm)
    here = problem.evaluate(start, hessian is None)
    here = here if hessian is None else here._replace(hessian=hessian)
    return proximal_newton(problem, Anchor(start, problem.remove_penalty(start, here)), stopping, sweeps)


def _newton(problem: Problem, warm: Solution | None, stopping: Stopping) -> Solution:
    solution = newton(problem, _start(problem, warm), stopping, hessian=_trusted_hessian(problem, warm))
    point = solution.coefficients
    near = problem.remove_penalty(point, Evaluation(solution.loss, np.zeros_like(point), solution.hessian))
    history = [*solution.history, solution.loss] if solution.converged else solution.history
    return replace(solution, history=history, anchor=Anchor(point, near))


def _newton_stopping(problem: Problem, stopping: Stopping, every_hessian: bool) -> Stopping:
    reach = min(_LONGEST_REACH, _REACH / np.sqrt(problem.rows.shape[0]))
    if _has_spare_digits(problem, stopping):
        reach = _SMALL_WORK_REACH
    return Stopping(
        max(stopping.distance * reach, _SHORTEST_STEP),
        final_hessian=False,
        every_hessian=every_hessian,
        watch_divergence=True,
        max_iterations=min(stopping.max_iterations, _MOST_NEWTON_ITERATIONS),
    )


def _has_wild_values(problem: Problem, solution: Solution) -> bool:
    """Whether some column has far more curvature than its typical values would give it."""
    assert solution.anchor is not None and solution.anchor.evaluation.hessian is not None
    bends = problem.by_equation(solution.anchor.evaluation.hessian.diagonal()) / problem.layout.scale**2
    return bool((bends > _WILD_CURVATURE * bends[:, :1]).any())


def _by_newton(problem: Problem, solver: Solver, warm: Solution | None) -> Solution:
    """Newton's method, and then whatever it takes to finish where that could not be trusted."""
    stopping = solver.stopping
    is_textbook = solver.method == "newton-cholesky"
    # A search over strengths stops early, so another start would move the strength that it chooses.
    if warm is None and not (is_textbook or solver.stopping.in_bulk or subsamples(problem)):
        warm = discriminant_start(problem)
    if warm is None:
        warm = _approach(problem, partial(_newton, stopping=ON_A_SAMPLE))
    solution = _newton(problem, warm, _newton_stopping(problem, stopping, every_hessian=is_textbook))
    # A nearly singular Hessian may hide an aliased column, which matters only without a penalty.
    is_sound = solution.converged
    if is_sound and problem.is_unpenalised:
        is_sound = _trusted_hessian(problem, solution) is not None
    if is_sound and not _has_wild_values(problem, solution):
        return solution
    left = stopping.max_iterations - solution.iterations
    if left > 0 and not is_sound and problem.is_unpenalised and problem.intercept:
        return exact_maximum(problem, solution)
    if left > 0:
        stopping = _tighten(problem, replace(stopping, max_iterations=left))
        rest = block_newton(problem, solution.coefficients, stopping)
        solution = replace(rest.after(solution), anchor=solution.anchor)
    return decide_separation(problem, solution)
