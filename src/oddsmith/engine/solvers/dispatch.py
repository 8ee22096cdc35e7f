"""Runs the method asked for or, for "auto", the fastest exact one for the shape of the data."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.conditioning import is_well_conditioned
from oddsmith.engine.matrices.sparse import SparseMatrix
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.problem import ElasticNet, Problem
from oddsmith.engine.rows import MemoryRows
from oddsmith.engine.solvers.descent import damped_newton, descend, lbfgs, newton_cg
from oddsmith.engine.solvers.existence import decide_separation, exact_maximum
from oddsmith.engine.solvers.first_order import dual_ascent, gradient_descent, stochastic_average
from oddsmith.engine.solvers.maximum_likelihood import ON_A_SAMPLE, subsamples
from oddsmith.engine.solvers.newton import newton
from oddsmith.engine.solvers.proximal import proximal_newton, working_set_direction
from oddsmith.engine.solvers.solution import Anchor, Solution
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.threads import single_threaded_blas

SolverName: TypeAlias = Literal[
    "auto", "lbfgs", "newton-cg", "newton-cholesky", "liblinear", "sag", "saga", "gd"
]

_WIDEST_NEWTON = 500
WIDEST_LASSO_HESSIAN = 1500
_WIDEST_STREAMED_NEWTON = 3000
_SMALL_WORK = 1_500_000
_LIBLINEAR_SWEEPS = 100
_STABILISER_WORTH = 0.2
_ROUGH = Stopping(distance=1.0, max_iterations=15, in_bulk=True)


@dataclass(frozen=True)
class Solver:
    method: SolverName = "auto"
    stopping: Stopping = Stopping(max_iterations=1000)  # noqa: RUF009
    learning_rate: float | None = None
    dual: bool = False
    seed: int = 0


def solve(problem: Problem, solver: Solver, warm: Solution | None = None) -> Solution:
    """`warm` is the solution of a like problem, in the same layout."""
    with single_threaded_blas():
        if solver.stopping.max_iterations == 0:
            point = np.zeros(problem.size) if warm is None else warm.coefficients
            return Solution.after([problem.evaluate(point, False).loss], point)
        if _uses_newton(problem, solver.method):
            return _by_newton(problem, solver, warm)
        result = _by_other_means(problem, solver, warm)
        return decide_separation(problem, result) if problem.is_unpenalised else result


def solve_path(
    problems: Sequence[Problem], penalties: Iterable[ElasticNet], solver: Solver, starts: Floats | None = None
) -> Iterator[list[Solution]]:
    """The solutions of all `problems` at each penalty in turn, each begun where the one before ended.

    `starts` has the equations of all the problems, one after another.
    """
    warm: Sequence[Solution | None] = [None] * len(problems)
    if starts is not None:
        warm = [Solution.after([], point) for point in starts.reshape(len(problems), -1)]
    for penalty in penalties:
        warm = solutions = [
            solve(replace(problem, penalty=penalty), solver, last)
            for problem, last in zip(problems, warm, strict=True)
        ]
        yield [solution.without_hessian() for solution in solutions]


def stack_equations(solutions: Sequence[Solution], width: int) -> Floats:
    """A row for each equation of each solution."""
    return np.array([solution.coefficients for solution in solutions]).reshape(-1, width)


def _is_sparse(problem: Problem) -> bool:
    return isinstance(problem.rows, MemoryRows) and isinstance(problem.rows.whole.matrix, SparseMatrix)


def _is_thin(problem: Problem) -> bool:
    """Whether there are so few values to a column that L-BFGS's memory costs more than reading them."""
    count, width = problem.rows.shape
    matrix = problem.rows.whole.matrix if isinstance(problem.rows, MemoryRows) else None
    return isinstance(matrix, SparseMatrix) and count * matrix.row_bytes < 300 * width


def _uses_newton(problem: Problem, method: SolverName) -> bool:
    if method != "auto" or problem.has_lasso:
        return method == "newton-cholesky"
    if not isinstance(problem.rows, MemoryRows):
        return problem.size <= _WIDEST_STREAMED_NEWTON
    # Only Newton's method finds aliased columns, so without a penalty it is worth more.
    exact = problem.is_unpenalised and problem.equations == 1 and problem.rows.shape[0] > problem.size
    return problem.size <= _WIDEST_NEWTON * (3 if exact else 1)


def _has_spare_digits(problem: Problem, stopping: Stopping) -> bool:
    return not stopping.in_bulk and problem.rows.shape[0] * problem.size <= _SMALL_WORK


def _tighten(problem: Problem, stopping: Stopping) -> Stopping:
    return (
        replace(stopping, distance=stopping.distance / 100)
        if _has_spare_digits(problem, stopping)
        else stopping
    )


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
    stopping = _tighten(problem, stopping)
    if problem.has_lasso or method == "liblinear":
        return _by_coordinates(problem, stopping, warm, _LIBLINEAR_SWEEPS if method == "liblinear" else 4)
    by_products = method == "newton-cg" or (method == "auto" and _is_thin(problem))
    run = newton_cg if by_products else lbfgs
    if start is None:
        start = _approach(
            problem, lambda sample, rough: run(sample, _start(sample, rough), _ROUGH)
        ).coefficients
    return run(problem, start, stopping)


def _start(problem: Problem, warm: Solution | None) -> Floats:
    return problem.null_start() if warm is None else problem.project(warm.coefficients)


def _approach(problem: Problem, run: Callable[[Problem, Solution | None], Solution]) -> Solution:
    """A starting point, from ever larger samples of the rows where there are enough of them."""
    rough = None
    for sample in subsamples(problem):
        rough = run(problem.with_stabiliser(sample, _STABILISER_WORTH), rough)
    if rough is None:
        return Solution.after([], problem.null_start())
    return replace(rough, status="stalled", history=[])


def _trusted_hessian(problem: Problem, warm: Solution | None) -> Floats | None:
    """A Hessian from other rows or another point could hide a nearly flat direction, unless it has none."""
    if warm is None or warm.anchor is None:
        return None
    hessian = problem.add_penalty(warm.anchor.point, warm.anchor.evaluation).hessian
    return hessian if hessian is not None and is_well_conditioned(hessian) else None


def _by_coordinates(problem: Problem, stopping: Stopping, warm: Solution | None, sweeps: int) -> Solution:
    count, width = problem.rows.shape
    widest = _WIDEST_NEWTON if _is_sparse(problem) or count < width else WIDEST_LASSO_HESSIAN
    if problem.size > widest:
        return descend(problem, _start(problem, warm), stopping, working_set_direction(problem, stopping))
    run = partial(_by_proximal_newton, sweeps=sweeps)
    if warm is None:
        warm = _approach(problem, partial(run, stopping=_ROUGH))
    if warm.converged and warm.anchor is not None:
        return proximal_newton(problem, warm.anchor, stopping, sweeps, on_path=True)
    return run(problem, warm, stopping)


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
    """Newton's last step is measured in log-odds, and is many times longer than the error that it leaves."""
    reach = 0.01 if _has_spare_digits(problem, stopping) else min(0.1, 60 / np.sqrt(problem.rows.shape[0]))
    return Stopping(
        max(stopping.distance * reach, 1e-11),
        final_hessian=False,
        every_hessian=every_hessian,
        watch_divergence=True,
        max_iterations=min(stopping.max_iterations, 200),
    )


def _has_wild_values(problem: Problem, result: Solution) -> bool:
    """Whether some column has far more curvature than its typical values would give it."""
    assert result.anchor is not None and result.anchor.evaluation.hessian is not None
    bends = problem.by_equation(result.anchor.evaluation.hessian.diagonal()) / problem.layout.scale**2
    return bool((bends > 100 * bends[:, :1]).any())


def _by_newton(problem: Problem, solver: Solver, warm: Solution | None) -> Solution:
    stopping, is_plain = solver.stopping, solver.method == "newton-cholesky"
    if warm is None:
        warm = _approach(problem, partial(_newton, stopping=ON_A_SAMPLE))
    result = _newton(problem, warm, _newton_stopping(problem, stopping, every_hessian=is_plain))
    # A nearly singular Hessian may hide an aliased column, which matters only without a penalty.
    is_sound = result.converged and not (problem.is_unpenalised and _trusted_hessian(problem, result) is None)
    if is_sound and not _has_wild_values(problem, result):
        return result
    left = stopping.max_iterations - result.iterations
    if left > 0 and not is_sound and problem.is_unpenalised and problem.intercept:
        return exact_maximum(problem, result)
    if left > 0:
        finish = lbfgs if is_sound and not is_plain else damped_newton
        rest = finish(problem, result.coefficients, _tighten(problem, replace(stopping, max_iterations=left)))
        result = replace(rest.continuing(result), anchor=result.anchor)
    return decide_separation(problem, result) if problem.is_unpenalised else result
