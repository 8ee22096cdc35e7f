"""Runs the method asked for or, for "auto", the fastest exact one for the shape of the data."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.conditioning import is_well_conditioned
from oddsmith.engine.matrices.sparse import SparseMatrix
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.problem import Anchor, Limits, Penalised, Result
from oddsmith.engine.rows import MemoryRows
from oddsmith.engine.solvers.descent import damped_newton, descend, lbfgs, newton_cg
from oddsmith.engine.solvers.existence import settled_maximum, with_separation_decided
from oddsmith.engine.solvers.first_order import dual_ascent, gradient_descent, stochastic_average
from oddsmith.engine.solvers.maximum_likelihood import subsamples
from oddsmith.engine.solvers.newton import Stopping, newton
from oddsmith.engine.solvers.proximal import proximal_newton, working_set_direction
from oddsmith.threads import single_threaded_blas

Method: TypeAlias = Literal["auto", "lbfgs", "newton-cg", "newton-cholesky", "liblinear", "sag", "saga", "gd"]

_WIDEST_NEWTON = 500
WIDEST_LASSO_HESSIAN = 1500
_WIDEST_STREAMED_NEWTON = 3000
_SMALL_WORK = 1_500_000
_LIBLINEAR_SWEEPS = 100
_ROUGH = Limits(tolerance=1.0, most_iterations=15, in_bulk=True)


@dataclass(frozen=True)
class Solver:
    method: Method = "auto"
    limits: Limits = Limits()  # noqa: RUF009
    learning_rate: float | None = None
    dual: bool = False
    seed: int = 0


def solve(problem: Penalised, solver: Solver, warm: Result | None = None) -> Result:
    """`warm` is the solution of a like problem, in the same layout."""
    with single_threaded_blas():
        if solver.limits.most_iterations == 0:
            point = np.zeros(problem.size) if warm is None else warm.coefficients
            return Result(point, False, [problem.evaluate(point, False).loss])
        if _uses_newton(problem, solver.method):
            return _by_newton(problem, solver, warm)
        result = _by_other_means(problem, solver, warm)
        return with_separation_decided(problem, result) if problem.is_unpenalised else result


def solve_path(
    problems: Iterable[Penalised], solver: Solver, start: Floats | None = None
) -> Iterator[Result]:
    """Problems that differ only in their penalties, each begun where the one before ended."""
    result = None if start is None else Result(start, False, [])
    for problem in problems:
        result = solve(problem, solver, result)
        yield result.bare()


def _is_sparse(problem: Penalised) -> bool:
    return isinstance(problem.rows, MemoryRows) and isinstance(problem.rows.whole.matrix, SparseMatrix)


def _is_thin(problem: Penalised) -> bool:
    """Whether there are so few values to a column that L-BFGS's memory costs more than reading them."""
    count, width = problem.rows.shape
    matrix = problem.rows.whole.matrix if isinstance(problem.rows, MemoryRows) else None
    return isinstance(matrix, SparseMatrix) and count * matrix.row_bytes < 300 * width


def _uses_newton(problem: Penalised, method: Method) -> bool:
    if method != "auto" or problem.has_lasso:
        return method == "newton-cholesky"
    if not isinstance(problem.rows, MemoryRows):
        return problem.size <= _WIDEST_STREAMED_NEWTON
    # Only Newton's method finds aliased columns, so without a penalty it is worth more.
    exact = problem.is_unpenalised and problem.classes == 2 and problem.rows.shape[0] > problem.size
    return problem.size <= _WIDEST_NEWTON * (3 if exact else 1)


def _has_spare_digits(problem: Penalised, limits: Limits) -> bool:
    return not limits.in_bulk and problem.rows.shape[0] * problem.size <= _SMALL_WORK


def _tightened(problem: Penalised, limits: Limits) -> Limits:
    return replace(limits, tolerance=limits.tolerance / 100) if _has_spare_digits(problem, limits) else limits


def _by_other_means(problem: Penalised, solver: Solver, warm: Result | None) -> Result:
    method, limits = solver.method, solver.limits
    start = None if warm is None else problem.project(warm.coefficients)
    if method == "gd":
        start = np.zeros(problem.size) if start is None else start
        return gradient_descent(problem, start, limits, solver.learning_rate)
    if method in ("sag", "saga"):
        return stochastic_average(problem, start, limits, method == "saga", solver.seed)
    if solver.dual:
        return dual_ascent(problem, limits, solver.seed)
    limits = _tightened(problem, limits)
    if problem.has_lasso or method == "liblinear":
        return _by_coordinates(problem, limits, warm, _LIBLINEAR_SWEEPS if method == "liblinear" else 4)
    by_products = method == "newton-cg" or (method == "auto" and _is_thin(problem))
    run = newton_cg if by_products else lbfgs
    if start is None:
        start = _approached(
            problem, lambda sample, rough: run(sample, _start(sample, rough), _ROUGH)
        ).coefficients
    return run(problem, start, limits)


def _start(problem: Penalised, warm: Result | None) -> Floats:
    return problem.null_start() if warm is None else problem.project(warm.coefficients)


def _approached(problem: Penalised, run: Callable[[Penalised, Result | None], Result]) -> Result:
    """A starting point, from ever larger samples of the rows where there are enough of them."""
    rough = None
    for sample in subsamples(problem.rows, problem.classes):
        # A sample may miss a level or be separated. A ridge worth about one of its rows keeps it solvable.
        steadying = 0.2 * problem.rows.shape[0] / sample.shape[0] * problem.layout.scale**2
        steadying[0] = 0.0
        rough = run(replace(problem, rows=sample, ridge=np.maximum(problem.ridge, steadying)), rough)
    if rough is None:
        return Result(problem.null_start(), False, [])
    return replace(rough, converged=False, history=[])


def _trusted_hessian(problem: Penalised, warm: Result | None) -> Floats | None:
    """A Hessian from other rows or another point could hide a nearly flat direction, unless it has none."""
    if warm is None or warm.anchor is None:
        return None
    hessian = problem.with_penalty(warm.anchor.point, warm.anchor.evaluation).hessian
    return hessian if hessian is not None and is_well_conditioned(hessian) else None


def _by_coordinates(problem: Penalised, limits: Limits, warm: Result | None, sweeps: int) -> Result:
    count, width = problem.rows.shape
    widest = _WIDEST_NEWTON if _is_sparse(problem) or count < width else WIDEST_LASSO_HESSIAN
    if problem.size > widest:
        return descend(problem, _start(problem, warm), limits, working_set_direction(problem, limits))
    run = partial(_by_proximal_newton, sweeps=sweeps)
    if warm is None:
        warm = _approached(problem, partial(run, limits=_ROUGH))
    if warm.converged and warm.anchor is not None:
        return proximal_newton(problem, warm.anchor, limits, sweeps, on_path=True)
    return run(problem, warm, limits)


def _by_proximal_newton(problem: Penalised, warm: Result | None, limits: Limits, sweeps: int) -> Result:
    start, hessian = _start(problem, warm), _trusted_hessian(problem, warm)
    here = problem.evaluate(start, hessian is None)
    here = here if hessian is None else here._replace(hessian=hessian)
    return proximal_newton(problem, Anchor(start, problem.with_penalty(start, here, -1.0)), limits, sweeps)


@dataclass(frozen=True)
class _EveryHessian(Penalised):
    """Told that a Hessian is free, `newton` forms one at every step."""

    @property
    def hessian_cost(self) -> float:
        return 0.0


def _newton(problem: Penalised, warm: Result | None, stopping: Stopping) -> Result:
    solution = newton(problem, _start(problem, warm), stopping, hessian=_trusted_hessian(problem, warm))
    point, converged = solution.coefficients, solution.status == "converged"
    near = Evaluation(solution.loss, np.zeros_like(point), solution.hessian)
    history = [*solution.history, solution.loss] if converged else solution.history
    return Result(point, converged, history, Anchor(point, problem.with_penalty(point, near, -1.0)))


def _newton_stopping(problem: Penalised, limits: Limits) -> Stopping:
    """Newton's last step is measured in log-odds, and is many times longer than the error that it leaves."""
    reach = 0.01 if _has_spare_digits(problem, limits) else min(0.1, 60 / np.sqrt(problem.rows.shape[0]))
    return Stopping(
        max(limits.tolerance * reach, 1e-11),
        final_hessian=False,
        watch_divergence=True,
        most_iterations=min(limits.most_iterations, 200),
    )


def _has_wild_values(problem: Penalised, result: Result) -> bool:
    """Whether some column has far more curvature than its typical values would give it."""
    assert result.anchor is not None and result.anchor.evaluation.hessian is not None
    bends = problem.by_class(result.anchor.evaluation.hessian.diagonal()) / problem.layout.scale**2
    return bool((bends > 100 * bends[:, :1]).any())


def _by_newton(problem: Penalised, solver: Solver, warm: Result | None) -> Result:
    limits, is_plain = solver.limits, solver.method == "newton-cholesky"
    if warm is None:
        warm = _approached(problem, partial(_newton, stopping=Stopping(0.05, most_iterations=15)))
    objective = (
        _EveryHessian(*(getattr(problem, own.name) for own in fields(problem))) if is_plain else problem
    )
    result = _newton(objective, warm, _newton_stopping(problem, limits))
    # A nearly singular Hessian may hide an aliased column, which matters only without a penalty.
    is_sound = result.converged and not (problem.is_unpenalised and _trusted_hessian(problem, result) is None)
    if is_sound and not _has_wild_values(problem, result):
        return result
    left = limits.most_iterations - result.iterations
    if left > 0 and not is_sound and problem.is_unpenalised and problem.intercept:
        return settled_maximum(problem, result)
    if left > 0:
        finish = lbfgs if is_sound and not is_plain else damped_newton
        rest = finish(
            problem, result.coefficients, _tightened(problem, replace(limits, most_iterations=left))
        )
        result = replace(rest, history=result.history + rest.history[1:], anchor=result.anchor)
    return with_separation_decided(problem, result) if problem.is_unpenalised else result
